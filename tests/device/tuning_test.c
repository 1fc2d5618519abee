// Tuning among made-up algorithms that copy an array, on a made-up clock.
#include <stdlib.h>

#include "device/tuning.h"
#include "tests/device/each_device.h"

enum { BYTES = 4000, WORKSPACE_BYTES = 256 };

typedef enum {
  FAITHFUL,
  OTHER_BITS,
  INCOMPLETE,
  BEFORE_RESULT,
  AFTER_RESULT,
  AFTER_WORKSPACE,
  FAILING
} Conduct;

typedef struct {
  Conduct conduct;
  int64_t nanoseconds;
} Algorithm;

static int64_t now;

static int64_t read_clock(void) {
  return now;
}

static Status issue(void *context, int candidate, Stream *stream, void *const *arguments, void *workspace) {
  Algorithm algorithm = ((const Algorithm *)context)[candidate];
  now += algorithm.nanoseconds;
  if (algorithm.conduct == FAILING) {
    return status_error(STATUS_INTERNAL, "it fails");
  }
  char *result = arguments[1];
  char *const spoiled[] = {
      [FAITHFUL] = workspace,          [OTHER_BITS] = result + BYTES / 2,
      [INCOMPLETE] = workspace,        [BEFORE_RESULT] = result - sizeof(float),
      [AFTER_RESULT] = result + BYTES, [AFTER_WORKSPACE] = (char *)workspace + WORKSPACE_BYTES};
  const Platform *platform = stream->device->platform;
  TRY(platform->copy(stream, result, arguments[0], algorithm.conduct == INCOMPLETE ? BYTES / 2 : BYTES));
  return platform->copy(stream, spoiled[algorithm.conduct], arguments[0], sizeof(float));
}

static Candidates candidates_of(const PreparedCall *call, const Algorithm *algorithms, int count) {
  Candidates candidates = {
      call, TYPE_F32, count, .issue = issue, .context = (void *)algorithms, .clock = read_clock};
  for (int position = 0; position < count; position++) {
    candidates.workspace_bytes[position] = WORKSPACE_BYTES;
  }
  return candidates;
}

static const PreparedCall CALL = {.argument_count = 2, .argument_bytes = {BYTES, BYTES}};

DEVICE_TEST(the_quickest_wins_of_those_that_give_the_same_bits_and_keep_to_their_memory) {
  const Algorithm algorithms[] = {{FAITHFUL, 900},    {OTHER_BITS, 1},   {INCOMPLETE, 2},
                                  {BEFORE_RESULT, 3}, {AFTER_RESULT, 4}, {AFTER_WORKSPACE, 5},
                                  {FAILING, 6},       {FAITHFUL, 700}};
  Candidates candidates = candidates_of(&CALL, algorithms, COUNT_OF(algorithms));
  CU_ASSERT_EQUAL(tuning_choose(&candidates, stream), 7);
  candidates.count--;
  CU_ASSERT_EQUAL(tuning_choose(&candidates, stream), 0);
}

DEVICE_TEST(a_slight_gain_keeps_the_first) {
  const Algorithm algorithms[] = {{FAITHFUL, 1000}, {FAITHFUL, 990}};
  Candidates candidates = candidates_of(&CALL, algorithms, COUNT_OF(algorithms));
  CU_ASSERT_EQUAL(tuning_choose(&candidates, stream), 0);
}

DEVICE_TEST(a_cached_choice_runs_nothing) {
  setenv("TROUPE_CACHE_DIR", "", true);
  PreparedCall call = CALL;
  call.cache = kernel_cache_create();
  const Algorithm algorithms[] = {{FAITHFUL, 900}, {FAITHFUL, 300}, {FAITHFUL, 500}};
  Candidates candidates = candidates_of(&call, algorithms, COUNT_OF(algorithms));
  CU_ASSERT_EQUAL(tuning_recall_or_choose(&candidates, (Digest){1}, stream), 1);
  int64_t before = now;
  CU_ASSERT_EQUAL(tuning_recall_or_choose(&candidates, (Digest){1}, stream), 1);
  CU_ASSERT_EQUAL(now, before);
  kernel_cache_destroy(call.cache);
}
