// A timeline in the JSON format of trace events, which Perfetto opens. Events go to the file in batches, so
// memory stays bounded, and after each batch the file is whole. Callable from any thread.
//
// A NULL trace is one that is off. Every function accepts it, and does nothing.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/clock.h"
#include "base/status.h"

typedef struct Trace Trace;

// Fails if another trace has the file.
Status trace_create(const char *path, Trace **out_trace);
void trace_destroy(Trace *trace);

// Writes out what it holds, and lets go of the file. Later events are dropped.
void trace_close(Trace *trace);

// Writes out what it holds, and says why events have been left out, if any have.
Status trace_flush(Trace *trace);

// For a thread with nothing to do. Writes out what it holds, if that has waited for `age` nanoseconds.
void trace_flush_older_than(Trace *trace, int64_t age);

// The other tracks are threads, by their ids, all of which are lower than the first device's.
enum { THIS_THREAD_TRACK = 0, FIRST_DEVICE_TRACK = 1 << 23 };

void trace_name_track(Trace *trace, int track, const char *name);

// Its strings may hold anything.
typedef struct {
  const char *category;
  const char *name;
  const char *detail; // Or NULL.
  int64_t start;      // By `clock_nanoseconds`.
  int64_t end;        // With 0, now.
  int track;
  uint64_t flow; // If not 0, an arrow goes from the slice that starts this flow to the next that has it.
  bool starts_flow;
} TraceEvent;

// The slices of a track must nest.
void trace_slice(Trace *trace, TraceEvent event);

// For work that overlaps with other work. It has no track and no flow.
void trace_span(Trace *trace, TraceEvent event);

static inline int64_t trace_now(const Trace *trace) {
  return trace ? clock_nanoseconds() : 0;
}
