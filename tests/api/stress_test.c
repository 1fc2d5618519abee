// Threads make seeded random calls, copies, cancels and frees on shared programs and devices. Each knows what
// its buffers must hold, unless it has cancelled something that they depend on.
#include <stdlib.h>
#include <string.h>

#include "base/thread.h"
#include "tests/api/harness.h"

enum { THREADS = 4, ACTIONS = 1500, SLOTS = 6 };

typedef struct {
  troupe_buffer *buffer;
  int32_t expected;
  bool may_be_cancelled;
} Slot;

typedef struct {
  troupe_runtime *runtime;
  troupe_program *add_one;
  troupe_program *collatz;
  unsigned seed;
  Slot slots[SLOTS];
  int checked;
} Worker;

static int choose(Worker *worker, int count) {
  return rand_r(&worker->seed) % count;
}

static troupe_device *choose_device(Worker *worker) {
  return troupe_device_at(worker->runtime, choose(worker, troupe_device_count(worker->runtime)));
}

static void replace(Slot *slot, Slot contents) {
  troupe_buffer_free(slot->buffer);
  *slot = contents;
}

static Status refill(Worker *worker, Slot *slot) {
  Slot fresh = {.expected = 1 + choose(worker, 1000)};
  TRY(troupe_upload(choose_device(worker), SCALAR(fresh.expected), &fresh.buffer, NULL));
  replace(slot, fresh);
  return NULL;
}

static Status check(Worker *worker, const Slot *slot) {
  int32_t value;
  Status status = troupe_download(slot->buffer, &value, sizeof value, NULL);
  if (slot->may_be_cancelled && status_code(status) == STATUS_CANCELLED) {
    status_free(status);
    return NULL;
  }
  TRY(status);
  worker->checked++;
  return value == slot->expected ? NULL
                                 : status_error(STATUS_INTERNAL, "got %d for %d", value, slot->expected);
}

static int32_t collatz_steps(int32_t number) {
  int32_t steps = 0;
  for (; number != 1; steps++) {
    number = number % 2 ? 3 * number + 1 : number / 2;
  }
  return steps;
}

static Status add_one(troupe_program *program, Slot *from, Slot *to) {
  bool donate = from == to;
  Slot result = {NULL, from->expected + 1, from->may_be_cancelled};
  TRY(troupe_run(program, &TROUPE_OPTIONS(troupe_run_options, .donate = &donate), &from->buffer, 1,
                 &result.buffer, 1, NULL));
  if (donate) {
    from->buffer = NULL;
  }
  replace(to, result);
  return NULL;
}

static Status add_one_with_new_program(Worker *worker, Slot *from, Slot *to) {
  troupe_program *program;
  TRY(troupe_compile(worker->runtime, ADD_ONE, strlen(ADD_ONE), NULL, &program));
  Status status = add_one(program, from, to);
  troupe_program_free(program);
  return status;
}

// From 0 the loop never ends, so it is cancelled.
static Status count_steps(Worker *worker, const Slot *from, Slot *to) {
  bool is_endless = from->expected == 0;
  Slot result = {NULL, is_endless ? 1 : collatz_steps(from->expected), from->may_be_cancelled || is_endless};
  TRY(troupe_run(worker->collatz, NULL, &from->buffer, 1, &result.buffer, 1, NULL));
  if (is_endless) {
    troupe_cancel(troupe_buffer_future(result.buffer));
  }
  replace(to, result);
  return NULL;
}

static Status copy(Worker *worker, const Slot *from, Slot *to) {
  Slot result = *from;
  TRY(troupe_copy(from->buffer, choose_device(worker), &result.buffer));
  replace(to, result);
  return NULL;
}

static void cancel(Worker *worker, const Slot *slot) {
  troupe_cancel(troupe_buffer_future(slot->buffer));
  for (int index = 0; index < SLOTS; index++) {
    worker->slots[index].may_be_cancelled = true;
  }
}

static Status act(Worker *worker) {
  Slot *from = &worker->slots[choose(worker, SLOTS)];
  Slot *to = &worker->slots[choose(worker, SLOTS)];
  int percent = choose(worker, 100);
  if (percent < 2) {
    cancel(worker, from);
    return NULL;
  }
  if (percent < 4) {
    return add_one_with_new_program(worker, from, to);
  }
  if (percent < 14) {
    return count_steps(worker, from, to);
  }
  if (percent < 28) {
    return copy(worker, from, to);
  }
  if (percent < 38) {
    return check(worker, from);
  }
  if (percent < 55) {
    return refill(worker, to);
  }
  return add_one(worker->add_one, from, percent < 75 ? from : to);
}

static Status work(Worker *worker) {
  for (int index = 0; index < SLOTS; index++) {
    TRY(refill(worker, &worker->slots[index]));
  }
  for (int action = 0; action < ACTIONS; action++) {
    TRY(act(worker));
  }
  return NULL;
}

static void *run_worker(void *context) {
  Worker *worker = context;
  Status status = work(worker);
  for (int index = 0; index < SLOTS; index++) {
    troupe_buffer_free(worker->slots[index].buffer);
  }
  return status;
}

// The runtime closes with whatever the threads have left in flight.
static void stress(troupe_runtime *runtime) {
  Worker shared = {runtime, compile(runtime, ADD_ONE), compile(runtime, COLLATZ_STEPS)};
  Worker workers[THREADS];
  pthread_t threads[THREADS];
  for (int index = 0; index < THREADS; index++) {
    workers[index] = shared;
    workers[index].seed = (unsigned)index + 1;
    ASSERT_OK(thread_start("worker", run_worker, &workers[index], &threads[index]));
  }
  for (int index = 0; index < THREADS; index++) {
    void *status;
    pthread_join(threads[index], &status);
    CU_ASSERT(test_succeeded(status));
    CU_ASSERT(workers[index].checked > ACTIONS / 50);
  }
  troupe_program_free(shared.add_one);
  troupe_program_free(shared.collatz);
  troupe_close(runtime);
}

TEST(random_calls_on_one_device_give_the_values_of_a_serial_run) {
  stress(open_runtime(1));
}

TEST(random_calls_on_three_devices_give_the_values_of_a_serial_run) {
  stress(open_runtime(3));
}
