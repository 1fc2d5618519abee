// Work that is cut short or never ends, and runtimes that close under it.
#include <semaphore.h>
#include <stdatomic.h>
#include <time.h>

#include "base/clock.h"
#include "tests/api/harness.h"
#include "tests/support/usage.h"

enum { STEPS_FROM_27 = 111 };

TEST(endless_and_waiting_programs_leave_room_for_others_and_can_be_cancelled) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *collatz = compile(runtime, COLLATZ_STEPS);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  troupe_buffer *endless = call_on(collatz, device, 0);
  troupe_buffer *waiting = call_on(add_infeed, device, 0);
  CU_ASSERT_EQUAL(take_scalar(call_on(collatz, device, 27)), STEPS_FROM_27);

  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_buffer *dependent = call(add_one, NULL, endless);
  CU_ASSERT_EQUAL(take_scalar(call_on(add_one, device, 1)), 2);
  ASSERT_FAILS_WITH(troupe_wait(troupe_buffer_future(endless), MILLISECONDS(1)), "timed out");

  troupe_cancel(troupe_buffer_future(endless));
  troupe_cancel(troupe_buffer_future(waiting));
  ASSERT_FAILS_WITH(take_outcome(dependent), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(endless), "cancelled");
  ASSERT_FAILS_WITH(take_outcome(waiting), "cancelled");
  CU_ASSERT_EQUAL(take_scalar(call_on(collatz, device, 27)), STEPS_FROM_27);
  troupe_program_free(add_one);
  troupe_program_free(add_infeed);
  troupe_program_free(collatz);
  close_runtime(runtime);
}

TEST(a_time_limit_ends_a_run_that_loops_waits_or_is_parked) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *collatz = compile(runtime, COLLATZ_STEPS);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  CU_ASSERT_EQUAL(take_scalar(call_on(collatz, device, 27)), STEPS_FROM_27);
  ASSERT_OK(troupe_wait(troupe_program_future(add_infeed), TROUPE_FOREVER));
  troupe_run_options limited = TROUPE_OPTIONS(troupe_run_options, .time_limit = MILLISECONDS(20));
  troupe_buffer *zero = upload(device, SCALAR(0));
  ASSERT_FAILS_WITH(take_outcome(call(collatz, &limited, zero)), "time limit");
  ASSERT_FAILS_WITH(take_outcome(call(add_infeed, &limited, zero)), "time limit");

  troupe_buffer *waiting = call(add_infeed, NULL, zero);
  ASSERT_FAILS_WITH(take_outcome(call(collatz, &limited, waiting)), "time limit");
  ASSERT_OK(troupe_feed_put(troupe_device_feed(device, TROUPE_INFEED, 0), SCALAR(5), 1, 0, NULL));
  CU_ASSERT_EQUAL(take_scalar(waiting), 5);
  troupe_buffer_free(zero);
  troupe_program_free(add_infeed);
  troupe_program_free(collatz);
  close_runtime(runtime);
}

TEST(an_interrupt_spares_runs_that_are_younger_than_it_says) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *collatz = compile(runtime, COLLATZ_STEPS);
  troupe_buffer *endless = call_on(collatz, device, 0);
  CU_ASSERT_EQUAL(take_scalar(call_on(collatz, device, 27)), STEPS_FROM_27);
  troupe_device_interrupt(device, TROUPE_FOREVER);
  ASSERT_FAILS_WITH(troupe_wait(troupe_buffer_future(endless), MILLISECONDS(20)), "timed out");
  troupe_device_interrupt(device, MILLISECONDS(1));
  ASSERT_FAILS_WITH(take_outcome(endless), "interrupted");
  troupe_program_free(collatz);
  close_runtime(runtime);
}

static int64_t processor_time(void) {
  struct timespec used;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
  return (int64_t)used.tv_sec * NANOSECONDS_PER_SECOND + used.tv_nsec;
}

// A busy machine can only lower the time used, so it cannot fail this.
TEST(a_runtime_whose_program_waits_for_input_uses_no_processor) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *program = compile(runtime, ADD_INFEED);
  ASSERT_OK(troupe_feed_put(troupe_device_feed(device, TROUPE_INFEED, 0), SCALAR(5), 1, 0, NULL));
  CU_ASSERT_EQUAL(take_scalar(call_on(program, device, 1)), 6);
  troupe_buffer *waiting = call_on(program, device, 1);
  int64_t before = processor_time();
  ASSERT_FAILS_WITH(troupe_wait(troupe_buffer_future(waiting), MILLISECONDS(300)), "timed out");
  CU_ASSERT(processor_time() - before < MILLISECONDS(60));
  troupe_program_free(program);
  troupe_close(runtime);
  ASSERT_FAILS_WITH(take_outcome(waiting), "the runtime was closed");
}

static void count_failure(void *count, const troupe_error *error) {
  *(atomic_int *)count += troupe_error_code(error) == TROUPE_CANCELLED;
}

// With `is_warm`, the calls are under way at the close. Without, their programs are still being compiled.
static void close_in_mid_flight(bool is_warm) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *programs[] = {compile(runtime, COLLATZ_STEPS), compile(runtime, ADD_INFEED)};
  troupe_buffer *results[4] = {call_on(programs[0], device, 0), call_on(programs[1], device, 0)};
  results[2] = call(programs[0], NULL, results[0]);
  ASSERT_OK(troupe_copy(results[1], device, &results[3]));
  troupe_future *never_taken;
  ASSERT_OK(troupe_feed_put(troupe_device_feed(device, TROUPE_INFEED, 9), SCALAR(1), 1, 0, &never_taken));
  if (is_warm) {
    CU_ASSERT_EQUAL(take_scalar(call_on(programs[0], device, 27)), STEPS_FROM_27);
  }
  atomic_int failures = 0;
  troupe_when_done(never_taken, count_failure, &failures);
  troupe_future_free(never_taken);
  for (int index = 0; index < 4; index++) {
    troupe_when_done(troupe_buffer_future(results[index]), count_failure, &failures);
  }
  troupe_program_free(programs[1]);

  troupe_close(runtime);
  CU_ASSERT_EQUAL(failures, 5);
  CU_ASSERT(troupe_future_is_done(troupe_program_future(programs[0])));
  for (int index = 0; index < 4; index++) {
    ASSERT_FAILS_WITH(take_outcome(results[index]), "the runtime was closed");
  }
  troupe_program_free(programs[0]);
}

TEST(closing_in_mid_flight_ends_all_work_and_leaves_no_descriptor_behind) {
  close_in_mid_flight(true);
  int descriptors = usage_now().descriptors;
  CU_ASSERT(descriptors > 0);
  close_in_mid_flight(false);
  close_in_mid_flight(true);
  CU_ASSERT_EQUAL(usage_now().descriptors, descriptors);
}

typedef struct {
  troupe_program *program;
  troupe_buffer *latest;
  int remaining;
  sem_t finished;
} Relay;

static void run_next_leg(void *context, const troupe_error *error) {
  Relay *relay = context;
  troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true});
  troupe_buffer *argument = relay->latest;
  if (error || relay->remaining-- == 0 ||
      troupe_run(relay->program, &options, &argument, 1, &relay->latest, 1, NULL)) {
    sem_post(&relay->finished);
    return;
  }
  troupe_when_done(troupe_buffer_future(relay->latest), run_next_leg, relay);
}

TEST(a_callback_can_start_the_next_call) {
  troupe_runtime *runtime = open_runtime(0);
  Relay relay = {compile(runtime, ADD_ONE), upload(troupe_device_at(runtime, 0), SCALAR(0)), 50};
  sem_init(&relay.finished, 0, 0);
  run_next_leg(&relay, NULL);
  sem_wait(&relay.finished);
  CU_ASSERT_EQUAL(take_scalar(relay.latest), 50);
  troupe_program_free(relay.program);
  close_runtime(runtime);
  sem_destroy(&relay.finished);
}
