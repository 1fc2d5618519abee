#include "api/processes.h"

#include <stdlib.h>

#include "actors/runtime.h"
#include "api/arguments.h"

enum { USUAL_TIMEOUT_SECONDS = 300, LONGEST_TIMEOUT_SECONDS = 1000 * 1000 * 1000 };

_Static_assert(sizeof(GlobalDevice) == sizeof(troupe_global_device), "one is handed out as the other");

static Status choose_timeout(int64_t given, int64_t *out_timeout) {
  if (given < 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "the peer timeout is negative");
  }
  const char *variable = given ? NULL : read_variable("TROUPE_PEER_TIMEOUT");
  char *end = NULL;
  double seconds = variable ? strtod(variable, &end) : USUAL_TIMEOUT_SECONDS;
  if (variable && (*end || !(seconds > 0 && seconds <= LONGEST_TIMEOUT_SECONDS))) {
    return status_error(STATUS_INVALID_ARGUMENT, "TROUPE_PEER_TIMEOUT is \"%s\", not a number of seconds",
                        variable);
  }
  *out_timeout = given ? given : (int64_t)(seconds * NANOSECONDS_PER_SECOND);
  return NULL;
}

Status read_world_settings(const troupe_runtime_options *options, WorldSettings *out_settings) {
  int count = options->process_count ? options->process_count : 1;
  if (options->process_index < 0 || options->process_index >= count) {
    return status_error(STATUS_INVALID_ARGUMENT, "there is no process %d among %d", options->process_index,
                        count);
  }
  const troupe_store *store = &options->store;
  if (count > 1 && (!store->put || !store->get)) {
    return status_error(STATUS_INVALID_ARGUMENT, "several processes need a store, with `put` and `get`");
  }
  *out_settings = (WorldSettings){options->process_index, count, {store->put, store->get, store->context}};
  return choose_timeout(options->peer_timeout, &out_settings->timeout);
}

int troupe_global_device_count(const troupe_runtime *runtime) {
  return world_device_count(runtime->world);
}

const troupe_global_device *troupe_global_device_at(const troupe_runtime *runtime, int id) {
  return (const troupe_global_device *)world_device(runtime->world, id);
}
