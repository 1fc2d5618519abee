// Memory, threads and descriptors stay flat. TROUPE_TEST_IN_FULL=1 makes a million calls and a thousand
// cycles.
#include <inttypes.h>
#include <stdio.h>

#include "tests/api/harness.h"
#include "tests/api/streamed_platform.h"
#include "tests/endurance/faults.h"
#include "tests/endurance/scenarios.h"
#include "tests/support/usage.h"

// Lists grow to the most that has been in flight at once, which varies a little.
enum { SLACK_ALLOCATIONS = 16, SLACK_BYTES = 64 << 10, SLACK_MAPPINGS = 16, SLACK_RESIDENT_BYTES = 8 << 20 };

typedef struct {
  Usage usage;
  int64_t allocations;
  int64_t host_bytes;
  int64_t device_bytes;
} Level;

static Level measure(troupe_runtime *runtime, const char *when) {
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  for (int pass = 0; runtime && pass < 2 * troupe_device_count(runtime); pass++) {
    troupe_device *device = troupe_device_at(runtime, pass % troupe_device_count(runtime));
    ASSERT_OK(troupe_device_trim(device));
    ASSERT_OK(troupe_device_memory(device, &statistics));
  }
  Level level = {usage_now(), live_allocation_count(), live_allocation_bytes(), statistics.bytes_reserved};
  printf("\n    %-6s %" PRId64 " allocations of %" PRId64 " KiB, %" PRId64 " KiB resident, %" PRId64
         " KiB on the device, %d threads, %d descriptors, %d mappings",
         when, level.allocations, level.host_bytes >> 10, level.usage.resident_bytes >> 10,
         level.device_bytes >> 10, level.usage.threads, level.usage.descriptors, level.usage.mappings);
  return level;
}

typedef void Round(void *context, int number);

// The first quarter of the rounds brings the runtime to its steady state. `cache_bytes` may still fill after
// it.
static void expect_flat(troupe_runtime *runtime, Round *round, void *context, int count,
                        int64_t cache_bytes) {
  for (int number = 0; number < count / 4; number++) {
    round(context, number);
  }
  Level before = measure(runtime, "before");
  for (int number = 0; number < count; number++) {
    round(context, count / 4 + number);
  }
  Level after = measure(runtime, "after");
  CU_ASSERT(cache_bytes || after.allocations <= before.allocations + SLACK_ALLOCATIONS);
  CU_ASSERT(after.host_bytes <= before.host_bytes + SLACK_BYTES + cache_bytes);
  CU_ASSERT(after.device_bytes <= before.device_bytes);
  // Actors start at first need, so a late one is no leak. A leak would be one in each round.
  int late_actors = count / 10 < 4 ? count / 10 : 4;
  CU_ASSERT(threads_fall_to(before.usage.threads + late_actors));
  CU_ASSERT(after.usage.descriptors <= before.usage.descriptors + 2 * late_actors);
#ifndef TROUPE_SANITIZER // The sanitizers hold on to freed memory.
  CU_ASSERT(after.usage.mappings <= before.usage.mappings + SLACK_MAPPINGS);
  CU_ASSERT(after.usage.resident_bytes <= before.usage.resident_bytes + SLACK_RESIDENT_BYTES);
#endif
}

typedef struct {
  troupe_device *device;
  troupe_program *add_one;
} Caller;

enum { CALLS_IN_A_ROUND = 100 };

static void make_calls(void *context, int number) {
  const Caller *caller = context;
  troupe_buffer *value = upload(caller->device, SCALAR(number));
  for (int turn = 0; turn < CALLS_IN_A_ROUND; turn++) {
    bool donates = turn % 2;
    troupe_buffer *next =
        call(caller->add_one, &TROUPE_OPTIONS(troupe_run_options, .donate = &donates), value);
    troupe_buffer_free(donates ? NULL : value);
    value = next;
  }
  CU_ASSERT_EQUAL_FATAL(take_scalar(value), number + CALLS_IN_A_ROUND);
}

TEST(calls_leave_nothing_behind) {
  troupe_runtime *runtime = open_runtime(0);
  Caller caller = {troupe_device_at(runtime, 0), compile(runtime, ADD_ONE)};
  expect_flat(runtime, make_calls, &caller, (is_in_full() ? 1000000 : 20000) / CALLS_IN_A_ROUND, 0);
  troupe_program_free(caller.add_one);
  close_runtime(runtime);
}

static void compile_run_and_free(troupe_runtime *runtime, int addend) {
  char text[256];
  snprintf(text, sizeof text,
           "HloModule add\nENTRY main {\nx = s32[] parameter(0)\nc = s32[] constant(%d)\nROOT y = s32[] "
           "add(x, c)\n}",
           addend);
  troupe_program *program = compile(runtime, text);
  CU_ASSERT_EQUAL_FATAL(take_scalar(call_on(program, troupe_device_at(runtime, 0), 1)), 1 + addend);
  troupe_program_free(program);
}

static void cycle_through_a_few(void *runtime, int number) {
  compile_run_and_free(runtime, 1 + number % 3);
}

static void cycle_through_new_ones(void *runtime, int number) {
  compile_run_and_free(runtime, 10 + number);
}

TEST(cycles_of_known_programs_leave_nothing_behind) {
  troupe_runtime *runtime = open_runtime(0);
  expect_flat(runtime, cycle_through_a_few, runtime, is_in_full() ? 1000 : 200, 0);
  close_runtime(runtime);
}

TEST(cycles_of_new_programs_leave_only_the_kernel_cache) {
  enum { KERNEL_CACHE_BYTES = 3 << 20 };
  troupe_runtime *runtime = open_runtime(0);
  expect_flat(runtime, cycle_through_new_ones, runtime, is_in_full() ? 1000 : 12, KERNEL_CACHE_BYTES);
  close_runtime(runtime);
}

typedef struct {
  const Scenario *scenario;
  Scene scene;
} Play;

static void act_again(void *context, int number) {
  (void)number;
  Play *play = context;
  if (!play->scene.runtime) {
    scene_close(&play->scene);
    ASSERT_OK(scene_open(&play->scene, NULL, play->scenario));
  }
  ASSERT_OK(play->scenario->act(&play->scene));
  scene_clear(&play->scene);
  CU_ASSERT_FALSE(play->scene.gave_wrong_values);
}

TEST(no_scenario_leaves_anything_behind) {
  troupe_runtime *bystander = open_runtime(0); // It keeps a GPU's context alive, which is slow to make.
  for (const Scenario *scenario = SCENARIOS; scenario->name; scenario++) {
    printf("\n  %s", scenario->name);
    Play play = {scenario};
    act_again(&play, 0);
    expect_flat(play.scene.runtime, act_again, &play, is_in_full() ? 200 : 24, 0);
    scene_close(&play.scene);
  }
  troupe_close(bystander);
}
