// Times streams through the C API, and prints one figure a line. bench/streams.py sets them beside JAX's and
// PyTorch's.
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/troupe.h"
#include "base/clock.h"
#include "base/memory.h"
#include "base/text.h"
#include "bench/measuring.h"

enum {
  SMALL_FLOATS = 16,
  MEBIBYTE_FLOATS = 1 << 18,
  LARGE_FLOATS = 1 << 24,
  ROUND_TRIPS = 100000,
  PACED_TRIPS = 2000,
  PACE_NANOSECONDS = 1000 * 1000,
};

// For ever: doubles each item.
static const char DOUBLER[] = "HloModule doubler\n"
                              "always {\n"
                              "  before = token[] parameter(0)\n"
                              "  ROOT yes = pred[] constant(true)\n"
                              "}\n"
                              "step {\n"
                              "  before = token[] parameter(0)\n"
                              "  fed = (f32[%1$d], token[]) infeed(before)\n"
                              "  x = f32[%1$d] get-tuple-element(fed), index=0\n"
                              "  between = token[] get-tuple-element(fed), index=1\n"
                              "  doubled = f32[%1$d] add(x, x)\n"
                              "  ROOT after = token[] outfeed(doubled, between), outfeed_shape=f32[%1$d]\n"
                              "}\n"
                              "ENTRY main {\n"
                              "  first = token[] after-all()\n"
                              "  ROOT last = token[] while(first), condition=always, body=step\n"
                              "}";

typedef struct {
  troupe_feed *infeed;
  troupe_feed *outfeed;
  troupe_program *program;
  troupe_buffer *result;
  int64_t floats;
  troupe_array source;
  troupe_array sink;
  bool borrows; // Its items are made and read in place. As with PyTorch's pinned tensors, most bytes are left
                // alone.
  int count;
} Doubler;

static void report(const char *name, const char *detail, double value) {
  printf("%s%s: %.3f\n", name, detail, value);
  fflush(stdout);
}

static troupe_array host_array(Doubler *doubler) {
  size_t bytes = sizeof(float) * (size_t)doubler->floats;
  return (troupe_array){{TROUPE_F32, 1, &doubler->floats}, memset(memory_allocate(bytes), 1, bytes)};
}

static void start(Doubler *doubler, troupe_runtime *runtime, int floats) {
  troupe_device *device = troupe_device_at(runtime, 0);
  *doubler = (Doubler){troupe_device_feed(device, TROUPE_INFEED, 0),
                       troupe_device_feed(device, TROUPE_OUTFEED, 0), .floats = floats};
  doubler->source = host_array(doubler);
  doubler->sink = host_array(doubler);
  Text text = {0};
  text_append(&text, DOUBLER, floats);
  check(troupe_compile(runtime, text.bytes, text.length, NULL, &doubler->program));
  text_free(&text);
  check(troupe_warm_up(doubler->program, device));
  check(troupe_run(doubler->program, NULL, NULL, 0, &doubler->result, 1, NULL));
}

static void stop(Doubler *doubler) {
  troupe_feed_close(doubler->infeed);
  troupe_error_free(troupe_wait(troupe_buffer_future(doubler->result), TROUPE_FOREVER));
  troupe_feed_reset(doubler->infeed);
  troupe_buffer_free(doubler->result);
  troupe_program_free(doubler->program);
  memory_free(doubler->source.data);
  memory_free(doubler->sink.data);
}

// Each item carries its number at both ends.
static void put_item(const Doubler *doubler, int number) {
  troupe_item *item = NULL;
  check(doubler->borrows
            ? troupe_feed_borrow(doubler->infeed, &doubler->source.shape, 1, TROUPE_FOREVER, &item)
            : NULL);
  float *values = item ? item->leaves[0].data : doubler->source.data;
  values[0] = values[doubler->floats - 1] = (float)number;
  check(item ? troupe_feed_commit(item)
             : troupe_feed_put(doubler->infeed, &doubler->source, 1, TROUPE_FOREVER, NULL));
}

static void take_item(const Doubler *doubler, int number) {
  troupe_item *item = NULL;
  check(doubler->borrows ? troupe_feed_take(doubler->outfeed, TROUPE_FOREVER, &item)
                         : troupe_feed_read(doubler->outfeed, &doubler->sink, 1, TROUPE_FOREVER));
  const float *values = item ? item->leaves[0].data : doubler->sink.data;
  if (values[0] != (float)(2 * number) || values[doubler->floats - 1] != values[0]) {
    check(troupe_error_create(TROUPE_INTERNAL, "an item came back wrong"));
  }
  troupe_item_finish(item, NULL);
}

static void time_round_trips(const Doubler *doubler, const char *name, int count, int64_t pace) {
  int64_t *times = memory_allocate(sizeof *times * (size_t)count);
  int64_t first = clock_nanoseconds();
  for (int number = 0; number < count; number++) {
    while (clock_nanoseconds() < first + (number + 1) * pace) {
    }
    int64_t started = clock_nanoseconds();
    put_item(doubler, number);
    take_item(doubler, number);
    times[number] = clock_nanoseconds() - started;
  }
  report(name, ", median (us)", percentile_in_microseconds(times, count, 0.5));
  report(name, ", 99% (us)", percentile_in_microseconds(times, count, 0.99));
  report(name, ", 99.9% (us)", percentile_in_microseconds(times, count, 0.999));
  memory_free(times);
}

static void *put_items(void *context) {
  const Doubler *doubler = context;
  for (int number = 0; number < doubler->count; number++) {
    put_item(doubler, number);
  }
  return NULL;
}

// From the first put to the last take, in microseconds an item.
static double time_pipeline(Doubler *doubler, int count) {
  doubler->count = count;
  int64_t started = clock_nanoseconds();
  pthread_t writer;
  if (pthread_create(&writer, NULL, put_items, doubler) != 0) {
    check(troupe_error_create(TROUPE_UNAVAILABLE, "cannot start a thread"));
  }
  for (int number = 0; number < count; number++) {
    take_item(doubler, number);
  }
  pthread_join(writer, NULL);
  return (double)(clock_nanoseconds() - started) / 1e3 / count;
}

// The first pass pins the memory.
static void report_pipeline(Doubler *doubler, const char *name, bool borrows, int count) {
  doubler->borrows = borrows;
  time_pipeline(doubler, count / 2);
  report(name, " (us an item)", time_pipeline(doubler, count));
}

int main(void) {
  troupe_runtime *runtime;
  Doubler doubler;
  check(troupe_open(NULL, &runtime));
  start(&doubler, runtime, SMALL_FLOATS);
  time_round_trips(&doubler, "64 B in and out", ROUND_TRIPS, 0);
  report_pipeline(&doubler, "64 B pipelined", false, 5 * ROUND_TRIPS);
  time_round_trips(&doubler, "64 B at 1 kHz, polling off", PACED_TRIPS, PACE_NANOSECONDS);
  report("waiting for input", " (% of a core)", idle_load());
  stop(&doubler);
  start(&doubler, runtime, MEBIBYTE_FLOATS);
  report_pipeline(&doubler, "1 MiB borrowed", true, 3000);
  report_pipeline(&doubler, "1 MiB ordinary", false, 1000);
  stop(&doubler);
  start(&doubler, runtime, LARGE_FLOATS);
  report_pipeline(&doubler, "64 MiB borrowed", true, 150);
  report_pipeline(&doubler, "64 MiB ordinary", false, 50);
  stop(&doubler);
  troupe_close(runtime);

  check(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .busy_polling = true), &runtime));
  start(&doubler, runtime, SMALL_FLOATS);
  time_round_trips(&doubler, "64 B at 1 kHz, polling on", PACED_TRIPS, PACE_NANOSECONDS);
  stop(&doubler);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
