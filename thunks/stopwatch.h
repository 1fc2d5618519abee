// Times the work on a device's stream, for profiles and traces. A stamp is a tiny kernel that reads the
// device's clock and names the timer that runs from then on. Being a kernel, it can stand in a graph's loops.
#pragma once

#include <stdatomic.h>

#include "base/trace.h"
#include "thunks/build.h"

// Where one thunk's time adds up. Any thread may read it.
typedef struct {
  const Thunk *thunk; // NULL for the timer of a program as a whole.
  const char *name;
  const char *description;
  _Atomic int64_t turns;
  _Atomic int64_t time;
} Timer;

typedef struct Stopwatch Stopwatch;

// It borrows all three, and the trace may be NULL.
Stopwatch *stopwatch_create(Device *device, KernelCache *cache, Trace *trace, int track);
void stopwatch_destroy(Stopwatch *stopwatch); // BLOCKS. Accepts NULL.

// Builds and loads the stamp, unless that has been done. BLOCKS. The caller holds the device's `spare_lock`.
Status stopwatch_prepare(Stopwatch *stopwatch);

// A script's first stamp names its program's timer, and is followed at once by another. Its last names NULL.
// The stamp ignores spans that are added to it, which can keep it in order with other commands.
Command stopwatch_stamp(const Stopwatch *stopwatch, Arena *arena, Timer *timer);

// Reads the stamps that have been made. For the thread that runs programs, which must call it once more after
// a run has finished, while the run's timers are still there.
void stopwatch_collect(Stopwatch *stopwatch);

// For work on the calling thread that began at `start` and has just ended.
void stopwatch_note_host_work(const Stopwatch *stopwatch, Timer *timer, int64_t start);
