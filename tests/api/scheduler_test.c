// Calls that name no device.
#include <stdlib.h>
#include <string.h>

#include "base/vector.h"
#include "tests/api/harness.h"
#include "tests/api/unequal_platform.h"

enum { DEVICES = 2, TABLE_LENGTH = 6 << 20, TABLE_BYTES = TABLE_LENGTH * 4 };

static const char LOOK_UP[] = "HloModule look_up\nENTRY main {\n table = s32[6291456] parameter(0)\n"
                              " index = s32[] parameter(1)\n"
                              " one = s32[1] dynamic-slice(table, index), dynamic_slice_sizes={1}\n"
                              " ROOT entry = s32[] reshape(one)\n}";

static troupe_counters counters_of(troupe_runtime *runtime, int index) {
  troupe_counters counters = {.struct_size = sizeof counters};
  bytes_in_use(troupe_device_at(runtime, index));
  ASSERT_OK(troupe_device_counters(troupe_device_at(runtime, index), &counters));
  return counters;
}

static troupe_buffer *upload_table(troupe_device *device) {
  int32_t *entries = malloc(TABLE_BYTES);
  for (int32_t index = 0; index < TABLE_LENGTH; index++) {
    entries[index] = 3 * index;
  }
  troupe_buffer *table = upload(device, &(troupe_array){SHAPE(TROUPE_S32, TABLE_LENGTH), entries});
  free(entries);
  return table;
}

static troupe_buffer *look_up(troupe_program *program, troupe_device *device, troupe_buffer *table,
                              int32_t index) {
  troupe_buffer *arguments[] = {table, upload(device, SCALAR(index))};
  troupe_run_options options =
      TROUPE_OPTIONS(troupe_run_options, .device = device, .donate = (bool[]){false, true});
  troupe_buffer *entry = NULL;
  ASSERT_OK(troupe_run(program, &options, arguments, 2, &entry, 1, NULL));
  return entry;
}

// The scheduler has given each device an endless run, so for a while it holds back all others.
typedef struct {
  troupe_runtime *runtime;
  troupe_program *collatz;
  troupe_buffer *endless[DEVICES];
} Occupied;

static Occupied occupy(troupe_runtime *runtime) {
  Occupied occupied = {runtime, compile(runtime, COLLATZ_STEPS)};
  for (int index = 0; index < DEVICES; index++) {
    occupied.endless[index] = call_on(occupied.collatz, troupe_device_at(runtime, 0), 0);
  }
  for (int index = 0; index < DEVICES; index++) {
    while (counters_of(runtime, index).busy_time < MILLISECONDS(20) ||
           !counters_of(runtime, index).queue_depth) {
      troupe_error_free(troupe_wait(troupe_buffer_future(occupied.endless[index]), MILLISECONDS(1)));
    }
  }
  return occupied;
}

static void vacate(Occupied occupied) {
  for (int index = 0; index < DEVICES; index++) {
    troupe_cancel(troupe_buffer_future(occupied.endless[index]));
    ASSERT_FAILS_WITH(take_outcome(occupied.endless[index]), "cancelled");
  }
  troupe_program_free(occupied.collatz);
}

TEST(unfinished_results_feed_runs_copies_and_downloads_on_any_device) {
  troupe_runtime *runtime = open_runtime(DEVICES);
  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_buffer *value = upload(troupe_device_at(runtime, 0), SCALAR(0));
  for (int turn = 0; turn < 90; turn++) {
    troupe_device *named = turn % 3 ? NULL : troupe_device_at(runtime, turn % DEVICES);
    value =
        call(add_one, &TROUPE_OPTIONS(troupe_run_options, .device = named, .donate = (bool[]){true}), value);
    CU_ASSERT(!named || troupe_buffer_device(value) == named);
    if (turn % 7 == 0) {
      ASSERT_OK(troupe_move(value, troupe_device_at(runtime, 1), &value));
    }
  }
  CU_ASSERT_EQUAL(take_scalar(value), 90);
  CU_ASSERT_EQUAL(counters_of(runtime, 0).finished_runs + counters_of(runtime, 1).finished_runs, 90);
  troupe_program_free(add_one);
  close_runtime(runtime);
}

TEST(a_held_run_can_be_cancelled_or_time_out_and_takes_its_dependents_along) {
  Occupied occupied = occupy(open_runtime(DEVICES));
  troupe_buffer *argument = upload(troupe_device_at(occupied.runtime, 0), SCALAR(0));
  troupe_buffer *cancelled = call(occupied.collatz, NULL, argument);
  troupe_buffer *dependent = call(occupied.collatz, NULL, cancelled);
  troupe_buffer *late =
      call(occupied.collatz, &TROUPE_OPTIONS(troupe_run_options, .time_limit = MILLISECONDS(5)), argument);
  troupe_cancel(troupe_buffer_future(cancelled));
  ASSERT_FAILS_WITH(take_outcome(cancelled), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(dependent), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(late), "time limit");
  vacate(occupied);
  troupe_buffer_free(argument);
  close_runtime(occupied.runtime);
}

TEST(endless_runs_do_not_keep_others_out_for_ever) {
  Occupied occupied = occupy(open_runtime(DEVICES));
  CU_ASSERT_EQUAL(take_scalar(call_on(occupied.collatz, troupe_device_at(occupied.runtime, 0), 6)), 8);
  vacate(occupied);
  close_runtime(occupied.runtime);
}

TEST(the_highest_priority_gets_the_first_free_device) {
  Occupied occupied = occupy(open_runtime(DEVICES));
  troupe_device *device = troupe_device_at(occupied.runtime, 0);
  troupe_buffer *zero = upload(device, SCALAR(0));
  troupe_buffer *six = upload(device, SCALAR(6));
  ASSERT_OK(troupe_wait(troupe_buffer_future(six), TROUPE_FOREVER));
  // Were they placed first, they would hold it up for minutes.
  troupe_buffer *ordinary[400];
  for (int number = 0; number < COUNT_OF(ordinary); number++) {
    ordinary[number] = call(occupied.collatz, NULL, zero);
  }
  troupe_buffer *urgent = call(occupied.collatz, &TROUPE_OPTIONS(troupe_run_options, .priority = 1), six);
  troupe_cancel(troupe_buffer_future(occupied.endless[1]));
  ASSERT_OK(troupe_wait(troupe_buffer_future(urgent), MILLISECONDS(20 * 1000)));
  CU_ASSERT_EQUAL(take_scalar(urgent), 8);
  for (int number = COUNT_OF(ordinary) - 1; number >= 0; number--) {
    troupe_cancel(troupe_buffer_future(ordinary[number]));
    ASSERT_FAILS_WITH(take_outcome(ordinary[number]), "cancelled");
  }
  vacate(occupied);
  troupe_buffer_free(zero);
  troupe_buffer_free(six);
  close_runtime(occupied.runtime);
}

TEST(weights_are_copied_once_and_their_replica_goes_with_them) {
  troupe_runtime *runtime = open_runtime(DEVICES);
  troupe_program *program = compile(runtime, LOOK_UP);
  troupe_buffer *table = upload_table(troupe_device_at(runtime, 0));
  for (int32_t index = 0; index < 5; index++) {
    CU_ASSERT_EQUAL(take_scalar(look_up(program, troupe_device_at(runtime, 1), table, index)), 3 * index);
  }
  CU_ASSERT_EQUAL(counters_of(runtime, 1).bytes_moved, TABLE_BYTES);
  CU_ASSERT(counters_of(runtime, 1).bytes_in_use >= TABLE_BYTES);
  troupe_buffer_free(table);
  counters_of(runtime, 0);
  CU_ASSERT(counters_of(runtime, 1).bytes_in_use < TABLE_BYTES);
  CU_ASSERT(counters_of(runtime, 1).peak_bytes_in_use >= TABLE_BYTES);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(a_run_stays_with_a_large_argument) {
  troupe_runtime *runtime = open_runtime(DEVICES);
  troupe_program *program = compile(runtime, LOOK_UP);
  troupe_buffer *arguments[] = {upload_table(troupe_device_at(runtime, 1)),
                                upload(troupe_device_at(runtime, 0), SCALAR(5))};
  troupe_buffer *entry = NULL;
  ASSERT_OK(troupe_run(program, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true, true}),
                       arguments, 2, &entry, 1, NULL));
  CU_ASSERT_PTR_EQUAL(troupe_buffer_device(entry), troupe_device_at(runtime, 1));
  CU_ASSERT_EQUAL(take_scalar(entry), 15);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(replicas_give_way_and_lack_of_memory_fails_one_call_alone) {
  _Static_assert(SMALL_MEMORY_BYTES / TABLE_BYTES == 2, "the small device holds two tables");
  troupe_runtime *runtime = open_platform("unequal", DEVICES);
  troupe_device *small = troupe_device_at(runtime, 1);
  troupe_program *program = compile(runtime, LOOK_UP);
  troupe_buffer *tables[3];
  for (int number = 0; number < 3; number++) {
    tables[number] = upload_table(troupe_device_at(runtime, 0));
    CU_ASSERT_EQUAL(take_scalar(look_up(program, small, tables[number], number)), 3 * number);
  }
  troupe_buffer *residents[] = {upload_table(small), upload_table(small)};
  ASSERT_FAILS_WITH(take_outcome(look_up(program, small, tables[0], 1)), "out of device memory");
  CU_ASSERT_EQUAL(take_scalar(look_up(program, small, residents[0], 1)), 3);
  troupe_buffer_free(residents[0]);
  troupe_buffer_free(residents[1]);
  for (int number = 0; number < 3; number++) {
    CU_ASSERT_EQUAL(take_scalar(look_up(program, small, tables[number], 2)), 6);
    troupe_buffer_free(tables[number]);
  }
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(a_lasting_fault_ends_every_wait_and_shows_in_the_health) {
  troupe_runtime *runtime = open_platform("unequal", DEVICES);
  troupe_device *first = troupe_device_at(runtime, 0);
  troupe_device *second = troupe_device_at(runtime, 1);
  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  troupe_buffer *at_feed = call_on(add_infeed, second, 1);
  troupe_buffer *dependent = call(add_one, NULL, at_feed);
  ASSERT_OK(troupe_device_health(second));
  set_unequal_fault(true);
  ASSERT_FAILS_WITH(take_outcome(call_on(add_one, first, 1)), "the hardware is broken");
  ASSERT_FAILS_WITH(take_outcome(at_feed), "the hardware is broken");
  ASSERT_FAILS_WITH(take_outcome(dependent), "the hardware is broken");
  troupe_item *item;
  ASSERT_FAILS_WITH(troupe_feed_take(troupe_device_feed(second, TROUPE_OUTFEED, 0), TROUPE_FOREVER, &item),
                    "the hardware is broken");
  ASSERT_FAILS_WITH(troupe_device_health(second), "device 1 has failed: the hardware is broken");
  ASSERT_FAILS_WITH(take_outcome(call_on(add_one, first, 1)), "device 0 has failed");
  set_unequal_fault(false);
  troupe_program_free(add_one);
  troupe_program_free(add_infeed);
  troupe_close(runtime);
}

TEST(a_cpu_device_serves_beside_others) {
  const char *platform = getenv("TROUPE_PLATFORM");
  troupe_runtime *runtime =
      open_platform(platform && strcmp(platform, "cuda") == 0 ? "cuda,cpu" : "unequal,cpu", 1);
  CU_ASSERT_STRING_EQUAL(troupe_device_describe(troupe_device_at(runtime, 1))->platform, "cpu");
  troupe_program *program = compile(runtime, LOOK_UP);
  for (int home = 0; home < DEVICES; home++) {
    troupe_buffer *table = upload_table(troupe_device_at(runtime, home));
    CU_ASSERT_EQUAL(take_scalar(look_up(program, troupe_device_at(runtime, 1 - home), table, 7)), 21);
    troupe_buffer_free(table);
  }
  vacate(occupy(runtime));
  troupe_program_free(program);
  close_runtime(runtime);
}
