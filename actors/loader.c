#include "actors/loader.h"
#include "thunks/steps.h"
#include "thunks/timers.h"

static void unload(Compilation *compilation, const Station *station) {
  executable_unload(compilation->loads[station->index].executable);
  compilation->loads[station->index].executable = NULL;
}

void loader_retire(Compilation *compilation) {
  Runtime *runtime = compilation->runtime;
  for (int index = 0; index < runtime->devices.count; index++) {
    if (!compilation->loads[index].executable) {
      continue;
    }
    Station *station = &runtime->stations[index];
    Status refusal = actor_send(&station->loader, (Message){MESSAGE_UNLOAD, .subject = compilation});
    if (!refusal) {
      return;
    }
    // The runtime has closed, so nothing runs that this could stall.
    status_free(refusal);
    unload(compilation, station);
  }
  compilation_destroy(compilation);
}

static Status attach_timers(Compilation *compilation, const Station *station) {
  Load *load = &compilation->loads[station->index];
  Status status = timers_attach(load->executable, station->stopwatch);
  if (status) {
    unload(compilation, station);
    return status;
  }
  load->timers = load->executable->timers;
  return NULL;
}

static Status load(Compilation *compilation, const Station *station) {
  if (station->runtime->is_closing) {
    return closed_runtime_error();
  }
  TRY(executable_load(compilation->build, station->device, &compilation->loads[station->index].executable));
  return station->stopwatch ? attach_timers(compilation, station) : NULL;
}

static void receive(void *state, Message message) {
  Station *station = state;
  Compilation *compilation = message.subject;
  if (message.kind == MESSAGE_LOAD) {
    int64_t start = clock_nanoseconds();
    Status status = load(compilation, station);
    compilation_trace(compilation, "load", start);
    actor_tell(&station->actor, (Message){MESSAGE_LOADED, .subject = compilation, .status = status});
  } else if (message.kind == MESSAGE_UNLOAD) {
    unload(compilation, station);
    loader_retire(compilation);
  } else {
    future_complete(message.subject, NULL);
    future_release(message.subject);
  }
}

void loader_init(Station *station) {
  static const Role role = {"troupe-loader", receive};
  actor_init(&station->loader, &role, station, station->runtime->office, 0);
}
