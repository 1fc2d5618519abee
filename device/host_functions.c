#include "device/host_functions.h"

#include <stdatomic.h>
#include <string.h>

#include "base/memory.h"

void host_function_add(Device *device, const char *name, HostFunction function) {
  HostFunction *added = memory_allocate(sizeof *added);
  *added = function;
  added->name = memory_copy_string(name);
  added->next = device->functions;
  while (!atomic_compare_exchange_weak(&device->functions, &added->next, added)) {
  }
}

static HostFunction *find(Device *device, const char *name) {
  HostFunction *function = device->functions;
  while (function && strcmp(function->name, name) != 0) {
    function = function->next;
  }
  return function;
}

bool host_function_exists(void *device, const char *name) {
  return find(device, name);
}

void host_functions_forget(Device *device) {
  while (device->functions) {
    HostFunction *function = device->functions;
    device->functions = function->next;
    memory_free(function->name);
    memory_free(function);
  }
}

static Status missing_function_error(const CustomCall *call) {
  return status_error(STATUS_UNSUPPORTED, "no function is registered for the custom call @%s", call->target);
}

typedef struct {
  const HostFunction *function;
  Invocation invocation;
  Status outcome;
} Attempt;

static void make_attempt(void *context) {
  Attempt *attempt = context;
  attempt->outcome = attempt->function->invoke(attempt->function, &attempt->invocation);
}

static Status invoke(Device *device, const HostFunction *function, Invocation invocation) {
  Attempt attempt = {function, invocation};
  device_call_out(device, (Notice){make_attempt, &attempt});
  return status_context(attempt.outcome, "custom call @%s", function->name);
}

Status host_function_call(Device *device, const CustomCall *call, void *const *addresses) {
  const HostFunction *function = find(device, call->target);
  return function ? invoke(device, function, (Invocation){call, addresses, device->ordinal})
                  : missing_function_error(call);
}

// Where functions do their work themselves, a recording calls them anew on each replay.
static Status prepare(PreparedCall *prepared, Stream *stream) {
  (void)stream;
  HostFunction *function = find(prepared->device, prepared->call->custom->target);
  if (!function) {
    return missing_function_error(prepared->call->custom);
  }
  prepared->state = function;
  prepared->needs_host = prepared->device->platform->native_stream && !function->is_recordable;
  return NULL;
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  (void)workspace;
  Device *device = prepared->device;
  void *native = device->platform->native_stream ? device->platform->native_stream(stream) : NULL;
  return invoke(device, prepared->state,
                (Invocation){prepared->call->custom, arguments, device->ordinal, native});
}

const Routine host_function_routine = {prepare, issue};
