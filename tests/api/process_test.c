// Several processes. Here each is a runtime with a thread, and their store is in memory. Real processes, and
// NCCL, are in tests/python/test_processes.py.
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/vector.h"
#include "tests/api/harness.h"
#include "tests/api/unequal_platform.h"

enum { PROCESSES = 2, DEVICES_EACH = 2, SIZE = 4, MOST_ENTRIES = 16, TEXT_CAPACITY = 512 };

static struct {
  pthread_mutex_t lock;
  int count;
  char keys[MOST_ENTRIES][TEXT_CAPACITY];
  char values[MOST_ENTRIES][TEXT_CAPACITY];
} store = {PTHREAD_MUTEX_INITIALIZER};

static troupe_error *put(void *context, const char *key, const char *value) {
  (void)context;
  pthread_mutex_lock(&store.lock);
  snprintf(store.keys[store.count], TEXT_CAPACITY, "%s", key);
  snprintf(store.values[store.count++], TEXT_CAPACITY, "%s", value);
  pthread_mutex_unlock(&store.lock);
  return NULL;
}

static bool try_to_get(const char *key, char *out_value, size_t capacity) {
  bool is_found = false;
  pthread_mutex_lock(&store.lock);
  for (int entry = 0; entry < store.count && !is_found; entry++) {
    is_found = strcmp(store.keys[entry], key) == 0;
    snprintf(out_value, capacity, "%s", store.values[entry]);
  }
  pthread_mutex_unlock(&store.lock);
  return is_found;
}

static troupe_error *get(void *context, const char *key, int64_t timeout, char *out_value, size_t capacity) {
  (void)context;
  for (int64_t start = clock_nanoseconds(); !try_to_get(key, out_value, capacity); usleep(1000)) {
    if (clock_nanoseconds() - start > timeout) {
      return troupe_error_create(TROUPE_TIMED_OUT, "the key has not come");
    }
  }
  return NULL;
}

typedef struct {
  troupe_runtime_options options;
  troupe_runtime *runtime;
  troupe_error *error;
} Process;

static Process processes[PROCESSES];

static void *open_process(void *context) {
  Process *process = context;
  process->error = troupe_open(&process->options, &process->runtime);
  return NULL;
}

static troupe_runtime_options options_for(int index, const char *platform) {
  return TROUPE_OPTIONS(troupe_runtime_options, .platform = platform, .device_count = DEVICES_EACH,
                        .process_index = index, .process_count = PROCESSES, .store = {put, get});
}

static void open_both(troupe_runtime_options first, troupe_runtime_options second) {
  store.count = 0;
  processes[0] = (Process){first};
  processes[1] = (Process){second};
  pthread_t thread;
  pthread_create(&thread, NULL, open_process, &processes[1]);
  open_process(&processes[0]);
  pthread_join(thread, NULL);
}

static void open_job(void) {
  open_both(options_for(0, "networked"), options_for(1, "networked"));
  ASSERT_OK(processes[0].error);
  ASSERT_OK(processes[1].error);
}

static void close_job(void) {
  close_runtime(processes[0].runtime);
  close_runtime(processes[1].runtime);
}

#define PROGRAM(body)                                                                                        \
  "HloModule grid, replica_count=4\n"                                                                        \
  "add {\n a = s32[] parameter(0)\n b = s32[] parameter(1)\n ROOT c = s32[] add(a, b)\n}\n"                  \
  "add_floats {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b)\n}\n"           \
  "ENTRY main {\n x = s32[] parameter(0)\n f = f32[] convert(x)\n zero = f32[] constant(0)\n" body "}"

static const char SUM[] = PROGRAM("ROOT y = s32[] all-reduce(x), replica_groups={}, to_apply=add\n");
static const int IN_ORDER[SIZE] = {0, 1, 2, 3};

// Starts one process's part. Participant i takes 10 to the power of i, and its result goes to `results[i]`.
static troupe_error *start_part(int process, const char *text, const int ids[SIZE], troupe_buffer **results) {
  troupe_runtime *runtime = processes[process].runtime;
  troupe_program *program = compile(runtime, text);
  troupe_buffer *arguments[SIZE];
  troupe_participant participants[SIZE];
  int count = 0;
  for (int number = 0, value = 1; number < SIZE; number++, value *= 10) {
    const troupe_global_device *device = troupe_global_device_at(runtime, ids[number]);
    if (device && device->process_index == process) {
      ASSERT_OK(troupe_warm_up(program, troupe_device_at(runtime, device->index)));
      arguments[count] = upload(troupe_device_at(runtime, device->index), SCALAR(value));
      participants[count] = (troupe_participant){NULL, &arguments[count], &results[number]};
      count++;
    }
  }
  troupe_error *error = troupe_run_across_processes(program, ids, participants, count, 1, 1);
  while (count > 0) {
    troupe_buffer_free(arguments[--count]);
  }
  troupe_program_free(program);
  return error;
}

static void expect_results(const char *text, const int ids[SIZE], const int32_t expected[SIZE]) {
  troupe_buffer *results[SIZE];
  ASSERT_OK(start_part(0, text, ids, results));
  ASSERT_OK(start_part(1, text, ids, results));
  for (int number = 0; number < SIZE; number++) {
    CU_ASSERT_EQUAL(take_scalar(results[number]), expected[number]);
  }
}

// For one process, with the ids in order.
static void expect_failures(troupe_buffer **results, const char *cause) {
  for (int number = 0; number < DEVICES_EACH; number++) {
    ASSERT_FAILS_WITH(take_outcome(results[number]), cause);
  }
}

TEST(each_process_knows_the_devices_of_all) {
  troupe_runtime_options larger = options_for(0, "cpu");
  larger.device_count = 3;
  open_both(larger, options_for(1, "cpu"));
  for (const Process *process = processes; process < processes + PROCESSES; process++) {
    ASSERT_OK(process->error);
    CU_ASSERT_EQUAL(troupe_global_device_count(process->runtime), 5);
    const troupe_global_device *last = troupe_global_device_at(process->runtime, 4);
    CU_ASSERT(last->process_index == 1 && last->index == 1 && strstr(last->name, "CPU"));
    CU_ASSERT_PTR_NULL(troupe_global_device_at(process->runtime, 5));
  }
  troupe_buffer *results[SIZE];
  ASSERT_FAILS_WITH(start_part(0, SUM, IN_ORDER, results), "only whole cards reach other processes");
  close_job();
}

TEST(a_process_may_open_only_some_devices) {
  troupe_runtime_options options =
      TROUPE_OPTIONS(troupe_runtime_options, .platform = "unequal", .device_count = 4,
                     .chosen_devices = (int[]){3, 3, 4}, .chosen_device_count = 1);
  troupe_runtime *runtime;
  ASSERT_OK(troupe_open(&options, &runtime));
  CU_ASSERT_EQUAL(troupe_device_count(runtime), 1);
  CU_ASSERT_EQUAL(troupe_device_describe(troupe_device_at(runtime, 0))->memory_bytes, SMALL_MEMORY_BYTES);
  close_runtime(runtime);
  options.chosen_device_count = 2;
  ASSERT_FAILS_WITH(troupe_open(&options, &runtime), "device 3 is chosen twice");
  options.chosen_devices++;
  ASSERT_FAILS_WITH(troupe_open(&options, &runtime), "there is no device 4 among its 4");
}

TEST(every_kind_of_collective_crosses_processes) {
  static const struct {
    const char *text;
    int32_t expected[SIZE];
  } CASES[] = {
      {SUM, {1111, 1111, 1111, 1111}},
      {PROGRAM(
           "s = f32[] all-reduce(f), replica_groups={}, to_apply=add_floats\n ROOT y = s32[] convert(s)\n"),
       {1111, 1111, 1111, 1111}},
      {PROGRAM("ROOT y = s32[] all-reduce(x), replica_groups={{0,3},{2,1}}, to_apply=add\n"),
       {1001, 110, 110, 1001}},
      {PROGRAM("ROOT y = s32[] collective-permute(x), source_target_pairs={{0,2},{2,1},{1,0}}\n"),
       {10, 100, 1, 0}},
      {PROGRAM("one = s32[1] reshape(x)\n all = s32[4] all-gather(one), replica_groups={}, dimensions={0}\n"
               "places = s32[4] iota(), iota_dimension=0\n"
               "ROOT y = s32[] dot(all, places), lhs_contracting_dims={0}, rhs_contracting_dims={0}\n"),
       {3210, 3210, 3210, 3210}},
      {PROGRAM("many = f32[4] broadcast(f), dimensions={}\n places = f32[4] iota(), iota_dimension=0\n"
               "own = f32[4] multiply(many, places)\n"
               "s = f32[1] reduce-scatter(own), replica_groups={}, dimensions={0}, to_apply=add_floats\n"
               "t = s32[1] convert(s)\n ROOT y = s32[] reshape(t)\n"),
       {0, 1111, 2222, 3333}},
      // More than a socket holds.
      {PROGRAM("many = f32[400001] broadcast(f), dimensions={}\n"
               "s = f32[400001] all-reduce(many), replica_groups={}, to_apply=add_floats\n"
               "t = s32[400001] convert(s)\n none = s32[] constant(0)\n"
               "ROOT y = s32[] reduce(t, none), dimensions={0}, to_apply=add\n"),
       {444401111, 444401111, 444401111, 444401111}},
  };
  open_job();
  for (int position = 0; position < COUNT_OF(CASES); position++) {
    expect_results(CASES[position].text, IN_ORDER, CASES[position].expected);
    expect_results(CASES[position].text, (int[]){3, 0, 2, 1}, CASES[position].expected);
  }
  close_job();
}

TEST(a_peer_that_has_gone_is_an_error_from_then_on) {
  open_job();
  expect_results(SUM, IN_ORDER, (int32_t[]){1111, 1111, 1111, 1111});
  close_runtime(processes[1].runtime);
  troupe_buffer *results[SIZE];
  ASSERT_OK(start_part(0, SUM, IN_ORDER, results));
  expect_failures(results, "a peer has closed its connection");
  ASSERT_OK(start_part(0, SUM, IN_ORDER, results));
  expect_failures(results, "out of step since an earlier failure");
  troupe_program *add_one = compile(processes[0].runtime, ADD_ONE);
  CU_ASSERT_EQUAL(take_scalar(call_on(add_one, troupe_device_at(processes[0].runtime, 0), 1)), 2);
  troupe_program_free(add_one);
  close_runtime(processes[0].runtime);
}

TEST(a_peer_that_does_not_come_is_an_error_after_the_timeout) {
  for (int absent = 0; absent < PROCESSES; absent++) {
    troupe_runtime_options options[] = {options_for(0, "networked"), options_for(1, "networked")};
    options[1 - absent].peer_timeout = MILLISECONDS(50);
    // It has opened already, as far as the other can tell.
    open_job();
    close_job();
    processes[1 - absent] = (Process){options[1 - absent]};
    open_process(&processes[1 - absent]);
    ASSERT_OK(processes[1 - absent].error);
    troupe_buffer *results[SIZE];
    ASSERT_OK(start_part(1 - absent, SUM, IN_ORDER, results));
    expect_failures(results + (absent ? 0 : DEVICES_EACH), "has not reached a collective within 0.05 s");
    close_runtime(processes[1 - absent].runtime);
  }
}

TEST(a_peer_that_falls_silent_is_an_error_after_the_timeout) {
  troupe_runtime_options impatient = options_for(1, "networked");
  impatient.peer_timeout = MILLISECONDS(2000);
  open_both(options_for(0, "networked"), impatient);
  ASSERT_OK(processes[0].error);
  ASSERT_OK(processes[1].error);
  // It starts last, so here it waits for nothing but the connections.
  expect_results(SUM, IN_ORDER, (int32_t[]){1111, 1111, 1111, 1111});
  troupe_buffer *results[SIZE];
  ASSERT_OK(start_part(1, SUM, IN_ORDER, results));
  expect_failures(results + DEVICES_EACH, "has not reached a collective within 2 s");
  close_job();
}

TEST(a_cancel_fails_the_peers_but_not_the_calls_before_it) {
  open_job();
  troupe_buffer *first[SIZE];
  troupe_buffer *second[SIZE];
  ASSERT_OK(start_part(0, SUM, IN_ORDER, first));
  ASSERT_OK(start_part(0, SUM, IN_ORDER, second));
  troupe_cancel(troupe_buffer_future(second[0]));
  ASSERT_OK(start_part(1, SUM, IN_ORDER, first));
  for (int number = 0; number < SIZE; number++) {
    CU_ASSERT_EQUAL(take_scalar(first[number]), 1111);
  }
  expect_failures(second, "cancelled");
  ASSERT_OK(start_part(1, SUM, IN_ORDER, second));
  expect_failures(second + DEVICES_EACH, "a peer has closed its connection");
  close_job();
}

TEST(closing_ends_a_wait_for_peers) {
  open_job();
  troupe_buffer *results[SIZE];
  ASSERT_OK(start_part(1, SUM, IN_ORDER, results));
  troupe_error_free(troupe_wait(troupe_buffer_future(results[SIZE - 1]), MILLISECONDS(200)));
  troupe_close(processes[1].runtime);
  expect_failures(results + DEVICES_EACH, "closed");
  close_runtime(processes[0].runtime);
}

TEST(bad_settings_and_calls_are_refused) {
  troupe_runtime *runtime;
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .process_count = 2), &runtime),
                    "need a store");
  troupe_runtime_options options = options_for(2, "cpu");
  ASSERT_FAILS_WITH(troupe_open(&options, &runtime), "there is no process 2 among 2");
  store.count = 0;
  options.process_index = 0;
  options.peer_timeout = MILLISECONDS(10);
  ASSERT_FAILS_WITH(troupe_open(&options, &runtime), "process 1: the key has not come");
  open_both(options_for(0, "cpu"), options_for(1, "networked"));
  ASSERT_FAILS_WITH(processes[0].error, "process 1: it is \"one of 2 processes on networked");
  ASSERT_FAILS_WITH(processes[1].error, "process 0: it is \"one of 2 processes on cpu");
  open_job();
  troupe_buffer *results[SIZE];
  ASSERT_FAILS_WITH(start_part(0, SUM, (int[]){0, 1, 2, 4}, results), "no device with the global id 4");
  ASSERT_FAILS_WITH(start_part(0, SUM, (int[]){0, 1, 2, 2}, results), "the global id 2 is given twice");
  troupe_program *sum = compile(processes[0].runtime, SUM);
  ASSERT_FAILS_WITH(troupe_run_across_processes(sum, IN_ORDER, NULL, 0, 1, 1),
                    "2 of the devices are in this process, but the call has 0");
  troupe_program_free(sum);
  close_job();
}
