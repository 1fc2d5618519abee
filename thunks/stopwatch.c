#include "thunks/stopwatch.h"

#include "base/integers.h"
#include "base/memory.h"
#include "base/quoting.h"
#include "device/clock_source.h"
#include "device/transfer.h"
#include "thunks/ring.h"
#include "thunks/steps.h"

enum {
  LOG_WORDS = 1 << 20, // For some 200,000 stamps between two collections.
  // The two clocks are taken to drift apart by at most a nanosecond in so many.
  DRIFT_PERIOD = 10 * 1000,
};

// A record of the log, whose tag counts the stamps before it that found no room.
typedef struct {
  Timer *timer;
  int64_t time;
} Stamp;

typedef struct {
  Stamp stamp;
  uint32_t lost;
} Reading;

// What the kernel keeps in the device's memory, so that it seldom has to read over the bus.
#define WRITER_DEFINITION                                                                                    \
  typedef struct {                                                                                           \
    unsigned long long position;                                                                             \
    unsigned long long limit;                                                                                \
    unsigned long long mask;                                                                                 \
    unsigned long long lost;                                                                                 \
  } StampWriter;

WRITER_DEFINITION

// clang-format off
static const char STAMP_SOURCE[] = CLOCK_SOURCE TEXT_OF(
  RING_DEFINITIONS
  WRITER_DEFINITION

  TR_KERNEL(stamp, 3, 1) {
    const u64 time = tr_clock();
    const u64 timer = (u64)TR_ARGUMENT(2);
    StampWriter *writer = (StampWriter *)TR_ARGUMENT(0);
    FeedRing *log = (FeedRing *)TR_ARGUMENT(1);
    StampWriter state = *writer;
    const u32 record[5] = {(u32)state.lost, (u32)timer, (u32)(timer >> 32), (u32)time, (u32)(time >> 32)};
    if (state.position + 5 > state.limit) {
      state.limit = *(volatile u64 *)&log->read + state.mask + 1;
    }
    if (state.position + 5 > state.limit) {
      writer->lost++;
      return;
    }
    for (int i = 0; i < 5; i++, state.position++) {
      ((volatile u64 *)(log + 1))[state.position & state.mask] = (state.position + 1) << 32 | record[i];
    }
    *writer = state;
  }
);
// clang-format on

static const Kernel STAMP_KERNEL = {"stamp", STAMP_SOURCE, .blocks = 1, .threads = 1, .cluster_blocks = 1};

struct Stopwatch {
  Device *device;
  KernelCache *cache;
  Trace *trace;
  int track;

  // Set under the device's `spare_lock`, before the first program with stamps is run.
  LoadedModule *module;
  void *entry;
  Allocation *writer;
  Allocation *log;
  atomic_bool is_prepared;

  // The collecting thread's.
  Stamp latest; // Both stamps here are by the host's clock.
  int64_t latest_on_device;
  uint32_t lost;
  Stamp script_start;
  int64_t stamp_time;   // What a stamp adds to the time between its neighbours.
  int64_t clock_offset; // From the device's clock to the host's.
  int64_t offset_checked;
  VECTOR(Reading) readings; // Scratch.
};

Stopwatch *stopwatch_create(Device *device, KernelCache *cache, Trace *trace, int track) {
  Stopwatch *stopwatch = memory_allocate(sizeof *stopwatch);
  *stopwatch = (Stopwatch){device, cache, trace, track, .stamp_time = INT64_MAX};
  return stopwatch;
}

void stopwatch_destroy(Stopwatch *stopwatch) {
  if (!stopwatch) {
    return;
  }
  if (stopwatch->module) {
    pthread_mutex_lock(&stopwatch->device->spare_lock);
    module_release(stopwatch->device, stopwatch->module);
    pthread_mutex_unlock(&stopwatch->device->spare_lock);
  }
  device_free(stopwatch->writer);
  device_free(stopwatch->log);
  memory_free(stopwatch->readings.items);
  memory_free(stopwatch);
}

static Status load_module(Stopwatch *stopwatch) {
  Device *device = stopwatch->device;
  Kernel kernel = STAMP_KERNEL;
  Executable executable = {
      .target = device->target, .kernels = {&kernel, 1}, .root = &(Thunk){THUNK_SEQUENCE}};
  Build *build = NULL;
  TRY(build_create(&executable, device->platform, stopwatch->cache, 1, &build));
  Status status = build_job_count(build) ? build_run_job(build, 0) : NULL;
  status = status ? status : module_acquire(device, build_kernel_binary(build, 0), &stopwatch->module);
  build_destroy(build);
  return status;
}

// After a failure, it goes on where it stopped.
Status stopwatch_prepare(Stopwatch *stopwatch) {
  Device *device = stopwatch->device;
  if (stopwatch->is_prepared) {
    return NULL;
  }
  StampWriter writer = {.limit = LOG_WORDS, .mask = LOG_WORDS - 1};
  TRY(stopwatch->module ? NULL : load_module(stopwatch));
  TRY(device->platform->load_kernel(device, stopwatch->module->handle, &STAMP_KERNEL, &stopwatch->entry));
  TRY(stopwatch->log ? NULL : ring_allocate(device, LOG_WORDS, &stopwatch->log));
  TRY(stopwatch->writer ? NULL : device_allocate(device, MEMORY_DEVICE, sizeof writer, &stopwatch->writer));
  TRY(transfer_to_device(device->spare_stream, stopwatch->writer->address, &writer, sizeof writer));
  stopwatch->is_prepared = true;
  return NULL;
}

static Span span_at(const void *address, int64_t size) {
  return (Span){ABSOLUTE_BASE, (int64_t)(uintptr_t)address, size, true};
}

Command stopwatch_stamp(const Stopwatch *stopwatch, Arena *arena, Timer *timer) {
  Command command = {COMMAND_KERNEL, .launch = {&STAMP_KERNEL, stopwatch->entry}};
  VECTOR_PUSH(arena, command.spans, span_at(stopwatch->writer->address, sizeof(StampWriter)));
  VECTOR_PUSH(arena, command.spans, span_at(stopwatch->log->address, 0));
  VECTOR_PUSH(arena, command.spans, span_at(timer, 0));
  return command;
}

static void show(const Stopwatch *stopwatch, const Timer *timer, int64_t start, int64_t end, int track) {
  trace_slice(stopwatch->trace, (TraceEvent){timer->thunk ? thunk_kind_name(timer->thunk->kind) : "program",
                                             timer->name, timer->description, start, end, track});
}

static void add_turn(Timer *timer, int64_t time) {
  timer->turns++;
  timer->time += time;
}

void stopwatch_note_host_work(const Stopwatch *stopwatch, Timer *timer, int64_t start) {
  int64_t end = clock_nanoseconds();
  add_turn(timer, end - start);
  show(stopwatch, timer, start, end, THIS_THREAD_TRACK);
}

// A stamp is read after it was made, so each reading bounds the offset between the clocks. The device is
// polled, so the least bound is close.
static void compare_clocks(Stopwatch *stopwatch, int64_t time_on_device, int64_t now) {
  int64_t bound = now - time_on_device;
  int64_t drift = (now - stopwatch->offset_checked) / DRIFT_PERIOD;
  if (!stopwatch->offset_checked || bound < stopwatch->clock_offset + drift) {
    stopwatch->clock_offset = bound;
    stopwatch->offset_checked = now;
  }
}

// Within a script the offset stands still, which keeps the times between its stamps.
static int64_t time_on_host(const Stopwatch *stopwatch, int64_t time_on_device, int64_t now) {
  int64_t time = stopwatch->script_start.timer
                     ? stopwatch->latest.time + time_on_device - stopwatch->latest_on_device
                     : time_on_device + stopwatch->clock_offset;
  return smaller(larger(time, stopwatch->latest.time), now);
}

static void take_stamp(Stopwatch *stopwatch, Stamp on_device, int64_t now) {
  Stamp previous = stopwatch->latest;
  Stamp stamp = {on_device.timer, time_on_host(stopwatch, on_device.time, now)};
  int64_t elapsed = on_device.time - stopwatch->latest_on_device;
  if (previous.timer && previous.timer->thunk) {
    add_turn(previous.timer, larger(elapsed - stopwatch->stamp_time, 0));
    show(stopwatch, previous.timer, previous.time, stamp.time, stopwatch->track);
  } else if (previous.timer) {
    stopwatch->stamp_time = smaller(stopwatch->stamp_time, elapsed);
  }
  Stamp *start = &stopwatch->script_start;
  if (start->timer && !stamp.timer) {
    show(stopwatch, start->timer, start->time, stamp.time, stopwatch->track);
  }
  if (!stamp.timer || !stamp.timer->thunk) {
    *start = stamp;
  }
  stopwatch->latest = stamp;
  stopwatch->latest_on_device = on_device.time;
}

static void read_log(Stopwatch *stopwatch) {
  FeedRing *log = stopwatch->log->address;
  int most = LOG_WORDS / ring_record_length(sizeof(Stamp));
  stopwatch->readings.count = 0;
  Reading reading;
  while (stopwatch->readings.count < most && ring_peek(log, &reading.lost) &&
         ring_holds(log, sizeof(Stamp))) {
    ring_read(log, &reading.stamp, sizeof(Stamp));
    VECTOR_PUSH(NULL, stopwatch->readings, reading);
  }
}

void stopwatch_collect(Stopwatch *stopwatch) {
  if (!stopwatch->is_prepared) {
    return;
  }
  read_log(stopwatch);
  int count = stopwatch->readings.count;
  int64_t now = clock_nanoseconds();
  if (count > 0 && !stopwatch->device->is_host) {
    compare_clocks(stopwatch, stopwatch->readings.items[count - 1].stamp.time, now);
  }
  FOR_EACH (reading, stopwatch->readings) {
    if (reading.lost != stopwatch->lost) {
      stopwatch->lost = reading.lost;
      stopwatch->latest.timer = NULL;
      stopwatch->script_start.timer = NULL;
    }
    take_stamp(stopwatch, reading.stamp, now);
  }
}
