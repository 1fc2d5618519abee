// Copies between devices whose sources are still being made. The kernels of device 0 stand still until the
// test lets them go, so a copy that is on a stream by then has not waited for the host to see them end.
#include <stdatomic.h>
#include <unistd.h>

#include "device/cpu/cpu.h"
#include "tests/api/harness.h"

static atomic_bool is_held;
static atomic_bool fails;
static atomic_int event_waits;

static Status launch(Device *device, const Kernel *kernel, void *entry, void *const *arguments) {
  while (is_held) {
    usleep(100);
  }
  return fails ? status_error(STATUS_INTERNAL, "the kernel has failed")
               : cpu_launch(device, kernel, entry, arguments);
}

static Status open_device(int ordinal, int count, Device **out_device) {
  TRY(cpu_platform.open(ordinal, count, out_device));
  CpuDevice *device = (CpuDevice *)*out_device;
  device->immediate_work = 0;
  device->launch = ordinal == 0 ? launch : cpu_launch;
  return NULL;
}

static Status wait_for_event(Stream *stream, Event *event) {
  event_waits++;
  return cpu_wait_for_event(stream, event);
}

__attribute__((constructor)) static void register_platform(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "held";
  platform.open = open_device;
  platform.wait_for_event = wait_for_event;
  platform_register(&platform);
}

static troupe_runtime *runtime;
static troupe_program *add_one;

// Returns once the move of a held result of 42 is on a stream of device 1.
static troupe_buffer *start_move(bool source_fails) {
  is_held = true;
  fails = source_fails;
  event_waits = 0;
  runtime = open_platform("held", 2);
  add_one = compile(runtime, ADD_ONE);
  troupe_buffer *moved;
  ASSERT_OK(
      troupe_move(call_on(add_one, troupe_device_at(runtime, 0), 41), troupe_device_at(runtime, 1), &moved));
  while (event_waits == 0) {
    usleep(100);
  }
  return moved;
}

static void end_test(void) {
  troupe_program_free(add_one);
  close_runtime(runtime);
}

TEST(a_move_waits_on_the_device_and_holds_up_nothing_else) {
  troupe_buffer *moved = start_move(false);
  CU_ASSERT_EQUAL(take_scalar(call_on(add_one, troupe_device_at(runtime, 1), 1)), 2);
  CU_ASSERT_FALSE(troupe_future_is_done(troupe_buffer_future(moved)));
  troupe_buffer *next = call(add_one, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true}), moved);
  is_held = false;
  CU_ASSERT_EQUAL(take_scalar(next), 43);
  end_test();
}

TEST(a_move_that_has_started_fails_with_its_source) {
  troupe_buffer *moved = start_move(true);
  is_held = false;
  ASSERT_FAILS_WITH(take_outcome(moved), "the kernel has failed");
  end_test();
}
