// On a CPU device whose work seems to take as long as the test likes, and can be made to fail.
#include <stdatomic.h>

#include "device/cpu/cpu.h"
#include "tests/api/harness.h"

static atomic_bool is_stalled;
static atomic_int faults_to_come;

static Status open_device(int ordinal, int count, Device **out_device) {
  TRY(cpu_platform.open(ordinal, count, out_device));
  (*out_device)->is_host = false;
  return NULL;
}

// Only the device actor's stream stalls: the others are waited for, not polled.
static _Thread_local bool has_synchronized;

static void synchronize_event(Event *event) {
  has_synchronized = true;
  cpu_platform.synchronize_event(event);
}

static Status query_event(Event *event, bool *out_done) {
  if (is_stalled && !has_synchronized) {
    *out_done = false;
    return NULL;
  }
  TRY(cpu_platform.query_event(event, out_done));
  if (*out_done && faults_to_come > 0) {
    faults_to_come--;
    return status_error(STATUS_DEVICE_FAULT, "a fault was injected");
  }
  return NULL;
}

__attribute__((constructor)) static void register_platform(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "unreliable";
  platform.open = open_device;
  platform.synchronize_event = synchronize_event;
  platform.query_event = query_event;
  platform_register(&platform);
}

typedef struct {
  troupe_runtime *runtime;
  troupe_device *device;
  troupe_program *add_one;
  troupe_buffer *chain[3]; // Each is the one before plus one, and follows it on the stream.
  troupe_buffer *bystander;
} Stalled;

static Stalled issue_chain(void) {
  Stalled stalled = {open_platform("unreliable", 1)};
  stalled.device = troupe_device_at(stalled.runtime, 0);
  stalled.add_one = compile(stalled.runtime, ADD_ONE);
  troupe_buffer *one = call_on(stalled.add_one, stalled.device, 0);
  ASSERT_OK(troupe_wait(troupe_buffer_future(one), TROUPE_FOREVER));
  int64_t bytes_of_one = bytes_in_use(stalled.device);

  is_stalled = true;
  for (int link = 0; link < 3; link++) {
    stalled.chain[link] = call(stalled.add_one, NULL, link ? stalled.chain[link - 1] : one);
  }
  stalled.bystander = call(stalled.add_one, NULL, one);
  // All four have started, though none has ended.
  CU_ASSERT(bytes_in_use(stalled.device) >= 5 * bytes_of_one);
  CU_ASSERT_FALSE(troupe_future_is_done(troupe_buffer_future(stalled.chain[0])));
  troupe_buffer_free(one);
  return stalled;
}

static void expect_bystander_unharmed(Stalled stalled) {
  CU_ASSERT_EQUAL(take_scalar(stalled.bystander), 2);
  troupe_program_free(stalled.add_one);
  close_runtime(stalled.runtime);
}

TEST(a_fault_reaches_the_calls_that_followed_on_the_stream) {
  Stalled stalled = issue_chain();
  int32_t value;
  troupe_future *downloaded;
  ASSERT_OK(troupe_download(stalled.chain[2], &value, sizeof value, &downloaded));
  faults_to_come = 1;
  is_stalled = false;
  ASSERT_FAILS_WITH(troupe_wait(downloaded, TROUPE_FOREVER), "a fault was injected");
  troupe_future_free(downloaded);
  for (int link = 0; link < 3; link++) {
    ASSERT_FAILS_WITH(take_outcome(stalled.chain[link]), "a fault was injected");
  }
  expect_bystander_unharmed(stalled);
}

TEST(a_cancel_reaches_the_calls_that_followed_on_the_stream_but_not_those_before) {
  Stalled stalled = issue_chain();
  troupe_cancel(troupe_buffer_future(stalled.chain[1]));
  troupe_buffer *late = call(stalled.add_one, NULL, stalled.chain[2]);
  bytes_in_use(stalled.device); // The actor has then seen the cancel.
  is_stalled = false;
  CU_ASSERT_EQUAL(take_scalar(stalled.chain[0]), 2);
  ASSERT_FAILS_WITH(take_outcome(stalled.chain[1]), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(stalled.chain[2]), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(late), "cancelled");
  expect_bystander_unharmed(stalled);
}

TEST(large_transfers_pass_unrelated_work) {
  Stalled stalled = issue_chain();
  static int32_t large[1 << 17] = {7};
  troupe_buffer *uploaded = upload(stalled.device, &(troupe_array){SHAPE(TROUPE_S32, 1 << 17), large});
  large[0] = 0;
  ASSERT_OK(troupe_download(uploaded, large, sizeof large, NULL));
  CU_ASSERT_EQUAL(large[0], 7);
  troupe_buffer_free(uploaded);
  is_stalled = false;
  for (int link = 0; link < 3; link++) {
    CU_ASSERT_EQUAL(take_scalar(stalled.chain[link]), link + 2);
  }
  expect_bystander_unharmed(stalled);
}
