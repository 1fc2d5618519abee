// A platform is a table of functions that drive one kind of device.
//
// Any thread may use a device. A stream, an event or a recording is used by one thread at a time. Only the
// functions marked BLOCKS wait for the device, or may stall until its running kernels end.
#pragma once

#include <pthread.h>

#include "base/status.h"
#include "base/text.h"
#include "base/vector.h"
#include "device/command.h"
#include "device/target.h"

typedef struct Platform Platform;
typedef struct Network Network;

typedef enum {
  MEMORY_DEVICE,
  MEMORY_PINNED, // Host memory that copies and kernels also reach, at the same address.
  MEMORY_KIND_COUNT,
} MemoryKind;

// Each platform extends these four with its own state.
typedef struct Device {
  const Platform *platform;
  Target target;
  char name[128];       // Such as "NVIDIA H200".
  int ordinal;          // Among the devices that were opened together.
  int64_t memory_bytes; // How much the hardware has.
  bool is_host;         // The host may touch its memory, and `copy` accepts ordinary memory.
  bool reaches_peers;   // Its platform's other devices are like it, and its recordings may read their memory.
  bool is_stand_in;     // Programs compile for it, but do not load.
  int64_t pooled_from;  // Smaller allocations are reserved and released one by one.
  const Network *network; // NULL unless one can carry its collectives.

  int dlpack_type; // DLPack's name for its memory, and which of those it is.
  int card;
  _Atomic int64_t bytes_received; // From other devices.

  // `devices_open` adds these.
  struct Device *next_opened; // They form a ring.
  struct Pool *pools[MEMORY_KIND_COUNT];
  struct ThreadPool *threads; // Shared by the devices that were opened together.
  pthread_mutex_t spare_lock; // Held for work that blocks. It guards the next three.
  struct Stream *spare_stream;
  struct Stream *side_stream; // For exchanges. It is made when the first program that has any is loaded.
  void *modules;
  _Atomic(struct HostFunction *) functions; // See device/host_functions.h.
} Device;

// Runs its work in order.
typedef struct Stream {
  Device *device;
} Stream;

// Marks a point in a stream's work.
typedef struct Event {
  Device *device;
  _Atomic int other_holders; // Besides the first.
} Event;

// Commands made ready to run many times, at any addresses.
typedef struct Recording {
  Device *device;
} Recording;

typedef struct {
  void (*function)(void *context);
  void *context;
} Notice;

struct Platform {
  const char *name;

  // Devices. Use `devices_open` and `devices_close`. `count` gives how many there are to begin with, or
  // says why there is none. `open` makes one of `count` devices, which may be more than that.
  Status (*count)(int *out_count);
  Status (*open)(int ordinal, int count, Device **out_device);
  void (*close)(Device *device);
  // Optional. Gives the fault, if the device has had one from which it cannot recover.
  Status (*find_fault)(Device *device);

  // Large pieces of memory, for device/memory.h to divide. NULL when there is not enough.
  void *(*reserve)(Device *device, MemoryKind kind, int64_t size);
  void (*release)(Device *device, MemoryKind kind, void *piece); // BLOCKS.

  // Optional. How much device memory the hardware has left, for all who share it.
  int64_t (*free_bytes)(Device *device);

  // Optional, for the host program's own memory, streams and code. A foreign stream is the platform's native
  // handle. Without these, the host program's work is done when it hands memory over, and it is given no
  // stream.
  Status (*check_foreign_memory)(Device *device, const void *address, int64_t size);
  Status (*mark_foreign_stream)(Device *device, void *foreign_stream,
                                Event **out_event);                  // A new, recorded event.
  Status (*hold_foreign_stream)(void *foreign_stream, Event *event); // The event may be destroyed at once.
  void *(*native_stream)(Stream *stream);
  void (*call_in_context)(Device *device, Notice call); // As the host program's code expects to be called.

  Status (*create_stream)(Device *device, Stream **out_stream); // BLOCKS.
  void (*destroy_stream)(Stream *stream);                       // BLOCKS until its work is done.
  Status (*synchronize)(Stream *stream);                        // BLOCKS until its work is done.
  // Calls `function` on another thread once the work so far is done. It must be quick and leave the device
  // alone. After a device fault it may never be called.
  Status (*notify)(Stream *stream, void (*function)(void *), void *context);

  // An event may be recorded again, or destroyed, once it is done and the waits for it have passed.
  Status (*create_event)(Device *device, Event **out_event);
  void (*destroy_event)(Event *event);
  Status (*record_event)(Stream *stream, Event *event);
  // A failure is a device fault, or that of work since the stream's previous event, and means done.
  Status (*query_event)(Event *event, bool *out_done);
  void (*synchronize_event)(Event *event); // BLOCKS until `query_event` would say done.
  // Holds back the stream's later work. The event may be of any device of this platform.
  Status (*wait_for_event)(Stream *stream, Event *event);

  // Each side is pinned memory, or device memory of this platform. See also device/transfer.h.
  Status (*copy)(Stream *stream, void *destination, const void *source, int64_t size);

  // Optional. Describes a device that need not be here, by its architecture.
  Status (*find_target)(const char *architecture, Target *out_target);
  // Says why the device cannot execute the instructions of a target of this platform, if it cannot.
  Status (*check_target)(const Device *device, const Target *target);

  // Kernels. `describe_compiler` appends all that a binary depends on besides its source.
  Status (*describe_compiler)(const Target *target, Text *description);
  Status (*compile)(const Target *target, const char *source, Text *binary);
  Status (*load_module)(Device *device, const void *binary, size_t size, void **out_module);   // BLOCKS.
  void (*unload_module)(Device *device, void *module);                                         // BLOCKS.
  Status (*load_kernel)(Device *device, void *module, const Kernel *kernel, void **out_entry); // BLOCKS.
  // Optional. Kernels of its own that the platform needs for copies, fills, loops and branches.
  const char *support_source;

  // NULL when the platform has no such routine.
  const Routine *(*find_routine)(LibraryRoutine routine);
  // Optional. Checks a call that does not know that it needs the host. BLOCKS, and may use `stream`.
  bool (*can_record)(Stream *stream, const PreparedCall *call);

  // `record` BLOCKS, may use `stream`, and borrows the script for the recording's life. `replay` copies
  // `bases`, and is given another stream only when its earlier replays are done.
  Status (*record)(Stream *stream, const Script *script, Recording **out_recording);
  Status (*replay)(Stream *stream, Recording *recording, void *const *bases);
  void (*destroy_recording)(Recording *recording); // BLOCKS. Its replays must be done.
};

// Calls the host program's code on this thread.
static inline void device_call_out(Device *device, Notice call) {
  if (device->platform->call_in_context) {
    device->platform->call_in_context(device, call);
  } else {
    call.function(call.context);
  }
}

// For an event that threads share, which must not be recorded again. The last release destroys it.
static inline Event *event_retain(Event *event) {
  event->other_holders++;
  return event;
}

static inline void event_release(Event *event) {
  if (event && (event->other_holders == 0 || event->other_holders-- == 0)) {
    event->other_holders = 0;
    event->device->platform->destroy_event(event);
  }
}

enum { MOST_DEVICES = 1024 }; // Of one platform, in one runtime.

typedef VECTOR(Device *) Devices;

// Opens `count` devices, or with 0 as many as the platform has. The names are "cuda", "cpu" and
// "interpreter"; NULL means cuda where it works, and otherwise cpu. With ",cpu" after a name, a CPU device
// follows the others. With a target after a name, as in "cuda:sm_90", the devices are stand-ins.
Status devices_open(const char *platform_name, int count, Devices *out_devices);

// What `devices_open` takes. With indices, only those of the platform's devices are opened.
typedef struct {
  const char *platform_name;
  int count;
  const int *indices;
  int index_count;
} DeviceChoice;

Status devices_open_chosen(DeviceChoice choice, Devices *out_devices);

// Everything made on them must have been destroyed or freed.
void devices_close(Devices *devices);

// Fails unless `devices_open` knows a platform of this name.
Status platform_check_name(const char *name);

// Adds a platform to those that `devices_open` knows. Only before any is opened.
void platform_register(const Platform *platform);
