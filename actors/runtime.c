#include "actors/runtime.h"

#include <string.h>

#include "actors/buffer.h"
#include "actors/compilation.h"
#include "actors/device_actor.h"
#include "actors/feed.h"
#include "actors/feed_actor.h"
#include "actors/loader.h"
#include "actors/porter.h"
#include "actors/replicas.h"
#include "actors/scheduler.h"
#include "actors/transfer_actor.h"
#include "base/integers.h"
#include "base/memory.h"
#include "base/thread.h"

enum {
  MOST_COMPILE_ACTORS = 16,
  // A thread that spins takes a core from a CPU device's work, but nothing from a GPU's.
  HOST_PATIENCE = 30 * 1000,
  GPU_PATIENCE = 2 * 1000 * 1000,
};

void runtime_tune_actor(const Station *station, Actor *actor) {
  const cpu_set_t *processors = &station->runtime->settings.processors;
  actor->patience = station->feed_patience;
  actor->processors = CPU_COUNT(processors) ? processors : NULL;
}

static bool run_the_same_code(const Device *one, const Device *other) {
  const Target *left = &one->target;
  const Target *right = &other->target;
  return one->platform == other->platform && strcmp(left->architecture, right->architecture) == 0 &&
         left->processors == right->processors && left->shared_bytes == right->shared_bytes &&
         left->largest_cluster == right->largest_cluster;
}

static void create_station(Runtime *runtime, int index) {
  Station *station = &runtime->stations[index];
  station->runtime = runtime;
  station->device = runtime->devices.items[index];
  station->index = index;
  while (!run_the_same_code(runtime->devices.items[station->kind], station->device)) {
    station->kind++;
  }
  list_init(&station->replicas);
  station->patience = station->device->is_host ? HOST_PATIENCE : GPU_PATIENCE;
  station->feed_patience = runtime->settings.polls ? INT64_MAX : station->patience;
  device_actor_init(station);
  runtime_tune_actor(station, &station->actor);
  loader_init(station);
  for (Direction direction = 0; direction < DIRECTION_COUNT; direction++) {
    transfer_actor_init(station, direction);
    feed_actor_init(station, direction);
  }
}

static void destroy_station(Station *station) {
  buffers_collect(station);
  for (Direction direction = 0; direction < DIRECTION_COUNT; direction++) {
    porter_destroy(&station->transfer_actors[direction]);
    feed_actor_destroy(station, direction);
  }
  feeds_destroy(station);
  actor_destroy(&station->loader);
  device_actor_destroy(station);
  status_free(station->fault);
}

Status runtime_open(DeviceChoice choice, const LatencySettings *settings, Runtime **out_runtime) {
  Devices devices = {0};
  sigset_t signals;
  signals_block(&signals); // A GPU's driver starts threads.
  Status status = devices_open_chosen(choice, &devices);
  pthread_sigmask(SIG_SETMASK, &signals, NULL);
  TRY(status);
  PostOffice *office;
  status = post_office_create(&office);
  if (status) {
    devices_close(&devices);
    return status;
  }
  Runtime *runtime = memory_allocate(sizeof *runtime);
  atomic_init(&runtime->references, 1);
  pthread_mutex_init(&runtime->lock, NULL);
  pthread_mutex_init(&runtime->crew_lock, NULL);
  runtime->settings = *settings;
  pthread_mutex_init(&runtime->replica_lock, NULL);
  list_init(&runtime->readers);
  runtime->office = office;
  runtime->devices = devices;
  runtime->kernel_cache = kernel_cache_create();
  runtime->compile_actor_count = (int)smaller(processor_count(), MOST_COMPILE_ACTORS);
  runtime->compile_actors = memory_allocate(sizeof(CompileActor) * (size_t)runtime->compile_actor_count);
  for (int index = 0; index < runtime->compile_actor_count; index++) {
    compile_actor_init(&runtime->compile_actors[index], office);
  }
  runtime->stations = memory_allocate(sizeof(Station) * (size_t)devices.count);
  for (int index = 0; index < devices.count; index++) {
    create_station(runtime, index);
  }
  scheduler_actor_init(runtime);
  for (int index = 0; index < devices.count && !status; index++) {
    status = device_actor_open(&runtime->stations[index]);
  }
  if (status) {
    runtime_close(runtime);
  } else {
    *out_runtime = runtime;
  }
  return status;
}

// Jobs end while all actors still run. Then each actor stops before those that it answers.
void runtime_close(Runtime *runtime) {
  runtime->is_closing = true;
  if (runtime->devices.count > 1) {
    status_free(actor_ask(&runtime->scheduler, MESSAGE_SHUT_DOWN));
  }
  for (int index = 0; index < runtime->devices.count; index++) {
    status_free(actor_ask(&runtime->stations[index].actor, MESSAGE_SHUT_DOWN));
    feeds_abandon(&runtime->stations[index]);
  }
  actor_stop(&runtime->scheduler);
  for (int index = 0; index < runtime->compile_actor_count; index++) {
    actor_stop(&runtime->compile_actors[index].actor);
  }
  for (int index = 0; index < runtime->devices.count; index++) {
    Station *station = &runtime->stations[index];
    actor_stop(&station->loader);
    for (Direction direction = 0; direction < DIRECTION_COUNT; direction++) {
      actor_stop(&station->transfer_actors[direction]);
      actor_stop(&station->feed_actors[direction]);
    }
    actor_stop(&station->actor);
    replicas_drop(station);
  }
  trace_close(runtime->debugging.trace);
  world_leave(runtime->world);
  runtime_release(runtime, 1);
}

void runtime_retain(Runtime *runtime, int count) {
  atomic_fetch_add_explicit(&runtime->references, count, memory_order_relaxed);
}

void runtime_release(Runtime *runtime, int count) {
  if (atomic_fetch_sub_explicit(&runtime->references, count, memory_order_acq_rel) != count) {
    return;
  }
  for (int index = 0; index < runtime->devices.count; index++) {
    destroy_station(&runtime->stations[index]);
  }
  debugging_end(runtime);
  for (int index = 0; index < runtime->compile_actor_count; index++) {
    actor_destroy(&runtime->compile_actors[index].actor);
  }
  scheduler_actor_destroy(runtime);
  world_destroy(runtime->world);
  devices_close(&runtime->devices);
  kernel_cache_destroy(runtime->kernel_cache);
  post_office_destroy(runtime->office);
  pthread_mutex_destroy(&runtime->lock);
  pthread_mutex_destroy(&runtime->crew_lock);
  pthread_mutex_destroy(&runtime->replica_lock);
  memory_free(runtime->device_descriptions);
  memory_free(runtime->compile_actors);
  memory_free(runtime->stations);
  memory_free(runtime);
}
