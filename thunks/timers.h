// The timers of a loaded executable, and the stamps that drive them. Its arena owns them.
#pragma once

#include "base/map.h"
#include "thunks/load.h"
#include "thunks/stopwatch.h"

typedef struct Timers {
  Stopwatch *stopwatch;
  VECTOR(Timer *) list; // In program order.
  Map by_thunk;
} Timers;

// Before the first run. Records the steps anew with stamps between their commands, which then run one at a
// time. BLOCKS. After a failure, only unload the executable.
Status timers_attach(LoadedExecutable *loaded, Stopwatch *stopwatch);

// For a step that the calling thread has done since `start`. It does nothing without timers.
void timers_note_host_step(const LoadedExecutable *loaded, const Thunk *thunk, int64_t start);
