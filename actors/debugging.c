#include "actors/debugging.h"

#include <inttypes.h>
#include <stdio.h>

#include "actors/runtime.h"
#include "base/map.h"
#include "thunks/stopwatch.h"

enum { LONGEST_LINE = 192 };

static const char *const MESSAGE_NAMES[] = {
    [MESSAGE_SUBMIT] = "submit",
    [MESSAGE_CANCEL] = "cancel",
    [MESSAGE_INTERRUPT] = "interrupt",
    [MESSAGE_RETURN] = "return",
    [MESSAGE_LOADED] = "loaded",
    [MESSAGE_RECHECK] = "recheck",
    [MESSAGE_NOTIFIED] = "notified",
    [MESSAGE_SETTLE] = "settle",
    [MESSAGE_SHUT_DOWN] = "shut down",
    [MESSAGE_COLLECT] = "collect",
    [MESSAGE_FAULT] = "fault",
    [MESSAGE_ASK_EVENT] = "ask event",
    [MESSAGE_EVENT] = "event",
    [MESSAGE_FINISHED] = "finished",
    [MESSAGE_COMPILE] = "compile",
    [MESSAGE_BUILD] = "build",
    [MESSAGE_LOAD] = "load",
    [MESSAGE_UNLOAD] = "unload",
    [MESSAGE_SERVE] = "serve",
    [MESSAGE_RECALL] = "recall",
    [MESSAGE_QUEUE_CHANGED] = "queue changed",
    [MESSAGE_MOVE] = "move",
    [MESSAGE_ITEM_FINISHED] = "item finished",
};

Status debugging_start(Runtime *runtime, DebugSettings settings) {
  Debugging *debugging = &runtime->debugging;
  debugging->finds_nan = settings.finds_nan;
  TRY(settings.trace_path ? trace_create(settings.trace_path, &debugging->trace) : NULL);
  post_office_set_trace(runtime->office, debugging->trace);
  for (int index = 0; (debugging->trace || settings.profiles) && index < runtime->devices.count; index++) {
    Station *station = &runtime->stations[index];
    int track = FIRST_DEVICE_TRACK + index;
    char name[LONGEST_LINE];
    snprintf(name, sizeof name, "device %d: %s", index, station->device->name);
    trace_name_track(debugging->trace, track, name);
    station->stopwatch = stopwatch_create(station->device, runtime->kernel_cache, debugging->trace, track);
  }
  return NULL;
}

void debugging_end(Runtime *runtime) {
  for (int index = 0; index < runtime->devices.count; index++) {
    stopwatch_destroy(runtime->stations[index].stopwatch);
  }
  trace_destroy(runtime->debugging.trace);
}

static TraceEvent message_event(const char *category, const void *receiver, Message message, int64_t start) {
  const char *name = message.kind < COUNT_OF(MESSAGE_NAMES) ? MESSAGE_NAMES[message.kind] : NULL;
  uintptr_t identity[] = {(uintptr_t)receiver, (uintptr_t)message.subject, message.kind, message.number};
  return (TraceEvent){category, name ? name : "message", .start = start,
                      .flow = hash_bytes(identity, sizeof identity, 0)};
}

void trace_sending(Trace *trace, const void *receiver, Message message) {
  TraceEvent event = message_event("send", receiver, message, clock_nanoseconds());
  event.starts_flow = true;
  trace_slice(trace, event);
}

void trace_handling(Trace *trace, const void *receiver, Message message, int64_t start) {
  trace_slice(trace, message_event("message", receiver, message, start));
}

void trace_device_work(const Station *station, const char *category, const char *name, int64_t bytes,
                       int64_t start) {
  Trace *trace = station->runtime->debugging.trace;
  if (trace) {
    char detail[LONGEST_LINE];
    snprintf(detail, sizeof detail, bytes ? "device %d, %" PRId64 " bytes" : "device %d", station->index,
             bytes);
    trace_span(trace, (TraceEvent){category, name, detail, start});
  }
}
