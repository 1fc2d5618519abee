// Times the scheduler and collectives through the C API, and prints one figure a line.
//
//   devices [PART...]     with the parts scaling, tiny, all-reduce, serving and many; by default all
//
// It opens four devices of the default platform, or TROUPE_DEVICE_COUNT. The last part uses CPU devices.
#include <math.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "api/troupe.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"
#include "bench/measuring.h"

enum {
  USUAL_DEVICES = 4,
  MOST_DEVICES = 64,
  BATCH = 256,
  WINDOW = 256,
  SUBMITTERS = 2,
  REDUCTIONS = 2000,
  REDUCED_FLOATS = 1024,
  FLOATS_PER_GPU_PROCESSOR = 8192,
  LATE_PROGRAMS = 5,
  MILLISECOND = 1000 * 1000,
  SECOND = 1000 * MILLISECOND,
};

// Its second argument says how long it computes.
static const char WORK[] =
    "HloModule work\n"
    "goes_on {\n s = (f32[%1$d], s32[]) parameter(0)\n n = s32[] get-tuple-element(s), index=1\n"
    " zero = s32[] constant(0)\n ROOT more = pred[] compare(n, zero), direction=GT\n}\n"
    "step {\n s = (f32[%1$d], s32[]) parameter(0)\n x = f32[%1$d] get-tuple-element(s), index=0\n"
    " n = s32[] get-tuple-element(s), index=1\n one = s32[] constant(1)\n"
    " a = f32[%1$d] cosine(x)\n b = f32[%1$d] exponential(a)\n left = s32[] subtract(n, one)\n"
    " ROOT next = (f32[%1$d], s32[]) tuple(b, left)\n}\n"
    "ENTRY main {\n x = f32[%1$d] parameter(0)\n n = s32[] parameter(1)\n"
    " first = (f32[%1$d], s32[]) tuple(x, n)\n"
    " last = (f32[%1$d], s32[]) while(first), condition=goes_on, body=step\n"
    " ROOT y = f32[%1$d] get-tuple-element(last), index=0\n}";

static const char TINY[] =
    "HloModule tiny\nENTRY main {\n x = f32[%1$d] parameter(0)\n ROOT y = f32[%1$d] add(x, x)\n}";

static const char ALL_REDUCE[] =
    "HloModule all_reduce, replica_count=%1$d\n"
    "add {\n a = f32[] parameter(0)\n b = f32[] parameter(1)\n ROOT c = f32[] add(a, b)\n}\n"
    "ENTRY main {\n x = f32[1024] parameter(0)\n"
    " ROOT y = f32[1024] all-reduce(x), replica_groups={}, to_apply=add\n}";

// A dense layer. Its factor keeps the kernel cache from knowing it.
static const char LAYER[] =
    "HloModule layer\nENTRY main {\n flat = f32[%3$d] parameter(0)\n"
    " w = f32[%1$d,%1$d] reshape(flat)\n"
    " y = f32[%1$d,%1$d] dot(w, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
    " factor = f32[] constant(%2$d)\n factors = f32[%1$d,%1$d] broadcast(factor), dimensions={}\n"
    " z = f32[%1$d,%1$d] multiply(y, factors)\n ROOT t = f32[%1$d,%1$d] tanh(z)\n}";

static troupe_runtime *runtime;

static void report(const char *name, double value) {
  printf("%s: %.3f\n", name, value);
  fflush(stdout);
}

static troupe_program *compile(const char *format, int first, int second, int third) {
  Text text = {0};
  text_append(&text, format, first, second, third);
  troupe_program *program;
  check(troupe_compile(runtime, text.bytes, text.length, NULL, &program));
  text_free(&text);
  return program;
}

static void wait_and_free(troupe_buffer *buffer) {
  check(troupe_wait(troupe_buffer_future(buffer), TROUPE_FOREVER));
  troupe_buffer_free(buffer);
}

static troupe_buffer *upload(int device, troupe_array array) {
  troupe_buffer *buffer;
  check(troupe_upload(troupe_device_at(runtime, device), &array, &buffer, NULL));
  check(troupe_wait(troupe_buffer_future(buffer), TROUPE_FOREVER));
  return buffer;
}

static troupe_buffer *upload_floats(int device, int64_t count) {
  return upload(device, (troupe_array){{TROUPE_F32, 1, &count}, &(float){1}, &(int64_t){0}});
}

enum { ANY_DEVICE = -1 };

static troupe_buffer *call(troupe_program *program, int device, troupe_buffer *first, troupe_buffer *second) {
  troupe_buffer *result;
  check(troupe_run(program, &TROUPE_OPTIONS(troupe_run_options, .device = troupe_device_at(runtime, device)),
                   (troupe_buffer *[]){first, second}, second ? 2 : 1, &result, 1, NULL));
  return result;
}

// ---- Compute-bound calls

typedef struct {
  troupe_program *program;
  troupe_buffer *input;
  troupe_buffer *turns[BATCH];
} Batch;

// Each call is `stages` runs in a row, from `first_device` on in steps of `stride`.
static double time_batch(const Batch *batch, int count, int stages, int first_device, int stride) {
  troupe_buffer *results[BATCH];
  int64_t start = clock_nanoseconds();
  for (int item = 0; item < count; item++) {
    results[item] = batch->input;
    for (int stage = 0; stage < stages; stage++) {
      troupe_buffer *previous = results[item];
      results[item] = call(batch->program, first_device + stage * stride, previous, batch->turns[item]);
      troupe_buffer_free(stage ? previous : NULL);
    }
  }
  for (int item = 0; item < count; item++) {
    wait_and_free(results[item]);
  }
  return (double)(clock_nanoseconds() - start);
}

// The lengths are spread evenly on a logarithmic scale, in a shuffled order.
static void set_lengths(Batch *batch, double shortest, double spread) {
  enum { SHUFFLE = 157 };
  for (int item = 0; item < BATCH; item++) {
    int32_t turns = (int32_t)ceil(shortest * pow(spread, item * SHUFFLE % BATCH / (BATCH - 1.0)));
    troupe_buffer_free(batch->turns[item]);
    batch->turns[item] = upload(0, (troupe_array){{TROUPE_S32}, &turns});
  }
}

static void time_scaling(void) {
  enum { TRIAL_TURNS = 100, TRIAL_CALLS = 16, CPU_FLOATS = 1024, SPREAD = 100, ROOT_OF_SPREAD = 10 };
  int devices = troupe_device_count(runtime);
  const troupe_device_info *info = troupe_device_describe(troupe_device_at(runtime, 0));
  int floats = strcmp(info->platform, "cpu") == 0 ? CPU_FLOATS : info->processors * FLOATS_PER_GPU_PROCESSOR;
  Batch batch = {compile(WORK, floats, 0, 0), upload_floats(0, floats)};
  set_lengths(&batch, TRIAL_TURNS, 1);
  time_batch(&batch, TRIAL_CALLS, devices, 0, 1);
  double turns_per_millisecond =
      1.0 * MILLISECOND * TRIAL_TURNS * TRIAL_CALLS / time_batch(&batch, TRIAL_CALLS, 1, 0, 0);
  set_lengths(&batch, 2 * turns_per_millisecond, 1);
  double alone = time_batch(&batch, BATCH, 1, 0, 0);
  report("equal calls, on one device (us each)", alone / BATCH * 1e-3);
  report("equal calls, speed-up on all", alone / time_batch(&batch, BATCH, 1, ANY_DEVICE, 0));
  report("pipeline with a stage on each, speed-up",
         time_batch(&batch, BATCH / 4, devices, 0, 0) / time_batch(&batch, BATCH / 4, devices, 0, 1));
  set_lengths(&batch, turns_per_millisecond / ROOT_OF_SPREAD, SPREAD);
  double ideal = time_batch(&batch, BATCH, 1, 0, 0) / devices;
  report("lengths that vary 100-fold, time over the ideal",
         time_batch(&batch, BATCH, 1, ANY_DEVICE, 0) / ideal);
  for (int item = 0; item < BATCH; item++) {
    troupe_buffer_free(batch.turns[item]);
  }
  troupe_buffer_free(batch.input);
  troupe_program_free(batch.program);
}

// ---- Tiny calls

typedef struct {
  troupe_program *program;
  int device;
  int64_t end;
  int64_t call_count;
} Submitter;

static void *submit_tiny_calls(void *context) {
  Submitter *submitter = context;
  troupe_buffer *input = upload_floats(submitter->device == ANY_DEVICE ? 0 : submitter->device, 1);
  troupe_buffer *results[WINDOW] = {0};
  for (bool is_last = false; !is_last;) {
    is_last = clock_nanoseconds() > submitter->end;
    for (int slot = 0; slot < WINDOW; slot++) {
      if (results[slot]) {
        wait_and_free(results[slot]);
        submitter->call_count++;
      }
      results[slot] = is_last ? NULL : call(submitter->program, submitter->device, input, NULL);
    }
  }
  troupe_buffer_free(input);
  return NULL;
}

// With `names_devices`, each thread has a device of its own.
static double tiny_calls_per_second(int thread_count, bool names_devices) {
  troupe_program *program = compile(TINY, 1, 0, 0);
  for (int device = 0; device < troupe_device_count(runtime); device++) {
    check(troupe_warm_up(program, troupe_device_at(runtime, device)));
  }
  Submitter submitters[MOST_DEVICES];
  pthread_t threads[MOST_DEVICES];
  int64_t start = clock_nanoseconds();
  for (int thread = 0; thread < thread_count; thread++) {
    submitters[thread] = (Submitter){program, names_devices ? thread : ANY_DEVICE, start + SECOND / 2};
    pthread_create(&threads[thread], NULL, submit_tiny_calls, &submitters[thread]);
  }
  int64_t call_count = 0;
  for (int thread = 0; thread < thread_count; thread++) {
    pthread_join(threads[thread], NULL);
    call_count += submitters[thread].call_count;
  }
  double rate = (double)call_count * SECOND / (double)(clock_nanoseconds() - start);
  troupe_program_free(program);
  return rate;
}

static void time_tiny_calls(void) {
  report("tiny calls a second, on one named device", tiny_calls_per_second(1, true));
  report("tiny calls a second, on all by name", tiny_calls_per_second(troupe_device_count(runtime), true));
  report("tiny calls a second, through the scheduler", tiny_calls_per_second(SUBMITTERS, false));
}

// ---- Collectives

static void time_all_reduce(void) {
  int devices = troupe_device_count(runtime);
  troupe_program *program = compile(ALL_REDUCE, devices, 0, 0);
  troupe_buffer *inputs[MOST_DEVICES];
  troupe_buffer *sums[MOST_DEVICES];
  troupe_participant participants[MOST_DEVICES];
  for (int device = 0; device < devices; device++) {
    inputs[device] = upload_floats(device, REDUCED_FLOATS);
    participants[device] = (troupe_participant){NULL, &inputs[device], &sums[device]};
  }
  int64_t times[REDUCTIONS];
  for (int turn = 0; turn < REDUCTIONS; turn++) {
    int64_t start = clock_nanoseconds();
    check(troupe_run_across(program, participants, devices, 1, 1));
    for (int device = 0; device < devices; device++) {
      wait_and_free(sums[device]);
    }
    times[turn] = clock_nanoseconds() - start;
  }
  report("4 KiB all-reduce, call and wait, median (us)", percentile_in_microseconds(times, REDUCTIONS, 0.5));
  for (int device = 0; device < devices; device++) {
    troupe_buffer_free(inputs[device]);
  }
  troupe_program_free(program);
}

// ---- Serving

typedef struct {
  troupe_program *model;
  troupe_buffer *weights;
  atomic_bool stops;
  VECTOR(int64_t) times;
} Client;

static void *send_requests(void *context) {
  Client *client = context;
  while (!client->stops) {
    int64_t start = clock_nanoseconds();
    wait_and_free(call(client->model, ANY_DEVICE, client->weights, NULL));
    VECTOR_PUSH(NULL, client->times, clock_nanoseconds() - start);
  }
  return NULL;
}

// Compiles a new layer, and runs it on every device.
static troupe_program *bring_in_layer(int width, troupe_buffer **out_weights) {
  troupe_program *layer = compile(LAYER, width, (int)(clock_nanoseconds() % MILLISECOND), width * width);
  *out_weights = upload_floats(0, (int64_t)width * width);
  for (int device = 0; device < troupe_device_count(runtime); device++) {
    wait_and_free(call(layer, device, *out_weights, NULL));
  }
  return layer;
}

static void serve_beside(Client *client, int late_programs, const char *setting) {
  enum { FIRST_LATE_WIDTH = 320, WIDTH_STEP = 64, QUIET_MICROSECONDS = 300 * 1000 };
  client->stops = false;
  client->times.count = 0;
  pthread_t thread;
  pthread_create(&thread, NULL, send_requests, client);
  for (int number = 0; number < late_programs; number++) {
    troupe_buffer *weights;
    troupe_program_free(bring_in_layer(FIRST_LATE_WIDTH + number * WIDTH_STEP, &weights));
    troupe_buffer_free(weights);
  }
  usleep(late_programs ? 0 : QUIET_MICROSECONDS);
  client->stops = true;
  pthread_join(thread, NULL);
  printf("served model, %s, median / 99th percentile / longest (us): %.1f / %.1f / %.1f\n", setting,
         percentile_in_microseconds(client->times.items, client->times.count, 0.5),
         percentile_in_microseconds(client->times.items, client->times.count, 0.99),
         percentile_in_microseconds(client->times.items, client->times.count, 1));
}

static void time_serving(void) {
  enum { SERVED_WIDTH = 256 };
  Client client = {0};
  client.model = bring_in_layer(SERVED_WIDTH, &client.weights);
  serve_beside(&client, 0, "alone");
  serve_beside(&client, LATE_PROGRAMS, "while others are compiled and loaded");
  memory_free(client.times.items);
  troupe_buffer_free(client.weights);
  troupe_program_free(client.model);
}

// ---- Many CPU devices

static void time_many_devices(void) {
  troupe_runtime *others = runtime;
  const int counts[] = {USUAL_DEVICES, MOST_DEVICES};
  for (int trial = 0; trial < COUNT_OF(counts); trial++) {
    check(troupe_open(
        &TROUPE_OPTIONS(troupe_runtime_options, .platform = "cpu", .device_count = counts[trial]), &runtime));
    double rate = tiny_calls_per_second(1, false);
    printf("%d CPU devices, time of a scheduled call (us) / use of a core when idle (%%): %.2f / %.2f\n",
           counts[trial], 1e6 / rate, idle_load());
    troupe_close(runtime);
  }
  runtime = others;
}

int main(int argument_count, char **arguments) {
  static const struct {
    const char *name;
    void (*run)(void);
  } PARTS[] = {{"scaling", time_scaling},
               {"tiny", time_tiny_calls},
               {"all-reduce", time_all_reduce},
               {"serving", time_serving},
               {"many", time_many_devices}};
  int device_count = getenv("TROUPE_DEVICE_COUNT") ? 0 : USUAL_DEVICES;
  check(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .device_count = device_count), &runtime));
  if (troupe_device_count(runtime) > MOST_DEVICES) {
    check(troupe_error_create(TROUPE_INVALID_ARGUMENT, "it takes at most 64 devices"));
  }
  printf("%d devices, the first: %s\n", troupe_device_count(runtime),
         troupe_device_describe(troupe_device_at(runtime, 0))->name);
  for (int part = 0; part < COUNT_OF(PARTS); part++) {
    bool is_wanted = argument_count == 1;
    for (int position = 1; position < argument_count; position++) {
      is_wanted = is_wanted || strcmp(arguments[position], PARTS[part].name) == 0;
    }
    if (is_wanted) {
      PARTS[part].run();
    }
  }
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
