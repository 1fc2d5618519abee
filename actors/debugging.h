// What a runtime does to show its work: the trace, the timing of thunks, and the search for NaNs.
#pragma once

#include "base/trace.h"
#include "queues/mailbox.h"

typedef struct {
  const char *trace_path; // Or NULL.
  bool profiles;
  bool finds_nan;
} DebugSettings;

// It does not change once the runtime has been handed out.
typedef struct {
  Trace *trace; // Or NULL.
  bool finds_nan;
} Debugging;

struct troupe_runtime;
struct troupe_device;

// Before any actor has started. Gives each device a stopwatch if thunks are to be timed.
Status debugging_start(struct troupe_runtime *runtime, DebugSettings settings);

// Once all actors have stopped. It also follows a start that failed, or none.
void debugging_end(struct troupe_runtime *runtime);

// An arrow goes from the sending of a message to its handling, which began at `start`.
void trace_sending(Trace *trace, const void *receiver, Message message);
void trace_handling(Trace *trace, const void *receiver, Message message, int64_t start);

// For a run or a copy that has just ended on a device, and has overlapped with others.
void trace_device_work(const struct troupe_device *station, const char *category, const char *name,
                       int64_t bytes, int64_t start);
