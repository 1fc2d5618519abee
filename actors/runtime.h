// A runtime: its devices, the actors that serve each, the scheduler, and the compile actors.
#pragma once

#include "actors/actor.h"
#include "actors/counters.h"
#include "actors/debugging.h"
#include "actors/list.h"
#include "actors/world.h"
#include "device/kernel_cache.h"
#include "device/memory.h"
#include "queues/future.h"

typedef struct troupe_runtime Runtime;
typedef struct troupe_buffer Buffer;

typedef enum { TO_DEVICE, TO_HOST, DIRECTION_COUNT } Direction;

// A device with the actors that serve it. The public interface hands these out as `troupe_device`.
typedef struct troupe_device {
  Runtime *runtime;
  Device *device;
  int index;
  int kind;              // The index of the first device that runs the same code.
  _Atomic(Status) fault; // NULL while it is healthy.
  int64_t patience;      // How long those who wait for it spin before they sleep.
  int64_t feed_patience; // The same, for the device actor, the feed actors and the feeds' callers.
  Actor actor;
  Actor loader;
  Actor transfer_actors[DIRECTION_COUNT];
  Actor feed_actors[DIRECTION_COUNT];
  // Under the runtime's lock.
  VECTOR(struct troupe_feed *) feeds;
  Link replicas; // Under the runtime's `replica_lock`.
  Counters counters;
  struct Stopwatch *stopwatch; // NULL unless thunks are timed.
  atomic_int unfinished_jobs;
  // Buffers that nobody holds any more. The device actor collects them, so a free wakes nobody.
  _Atomic(Buffer *) discarded;
} Station;

typedef struct {
  Actor actor;
  atomic_int backlog; // Messages sent to it and not yet handled.
} CompileActor;

// For the device actors and the feed actors.
typedef struct {
  bool polls;           // They never sleep, and neither do the callers of feeds.
  cpu_set_t processors; // Those that they keep to, if any.
} LatencySettings;

// The public interface hands these out as `troupe_runtime`. The opener holds a reference, and so does each
// handle that may be freed after closing. Actors hold none, as they end first.
struct troupe_runtime {
  LatencySettings settings;
  Debugging debugging;
  PostOffice *office;
  KernelCache *kernel_cache;
  Devices devices;
  World *world;      // The opener sets it.
  Station *stations; // One for each device.
  Actor scheduler;
  CompileActor *compile_actors;
  int compile_actor_count;
  bool has_allocator; // The host program's, for device memory.
  atomic_bool is_closing;
  void *device_descriptions; // For the public interface. They are freed with the runtime.
  pthread_mutex_t lock;
  Link readers; // The compilations that have feeds. Under the lock.
  pthread_mutex_t replica_lock;
  pthread_mutex_t crew_lock;  // Held while a crew's jobs are sent.
  char reference_padding[64]; // Callers write `references` while actors read the fields above.
  atomic_long references;
  atomic_int scheduled_jobs; // The unfinished ones that have been sent to the scheduler.
};

Status runtime_open(DeviceChoice choice, const LatencySettings *settings, Runtime **out_runtime);

// Applies the settings to an actor that has not started.
void runtime_tune_actor(const Station *station, Actor *actor);

// Cancels all work, joins the actors, and drops the opener's reference. Not from an actor's thread.
void runtime_close(Runtime *runtime);

void runtime_retain(Runtime *runtime, int count);
void runtime_release(Runtime *runtime, int count);
