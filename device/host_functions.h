// The host program's functions, which custom calls reach by name. Each device has its own list, which only
// grows. Callable from any thread.
#pragma once

#include "base/custom_call.h"
#include "device/platform.h"

typedef struct {
  const CustomCall *call;
  void *const *addresses; // One for each of the call's arrays.
  int device_ordinal;
  void *stream; // The platform's native handle, or NULL.
} Invocation;

typedef struct HostFunction {
  Status (*invoke)(const struct HostFunction *function, const Invocation *invocation);
  void (*code)(void); // These two are for `invoke`.
  void *context;
  bool is_recordable; // What it enqueues may be recorded, and replayed without it.
  char *name;
  struct HostFunction *next;
} HostFunction;

// Keeps a copy of the function, under a copy of the name.
void host_function_add(Device *device, const char *name, HostFunction function);

// `device` is a Device.
bool host_function_exists(void *device, const char *name);

// Looks the function up and calls it, on a device that has no native streams.
Status host_function_call(Device *device, const CustomCall *call, void *const *addresses);

// For a device that is being closed.
void host_functions_forget(Device *device);

// Every platform's routine for LIBRARY_CUSTOM_CALL.
extern const Routine host_function_routine;
