#include "actors/world.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/integers.h"
#include "base/map.h"
#include "base/memory.h"

enum { MOST_DEVICES_IN_A_PROCESS = MOST_DEVICES + 1, DECIMAL = 10 };

typedef struct {
  Circle *circle; // NULL if there is no network, and the devices can do without.
} CircleEntry;

struct World {
  WorldSettings settings;
  Devices local_devices;
  int first_id;
  VECTOR(GlobalDevice) devices;
  pthread_mutex_t lock; // Guards the rest.
  Arena *arena;
  Map circle_entries; // By the list of ids.
  VECTOR(Circle *) circles;
};

// ---- Joining

// A process's entry in the store is this, its count of devices, a space and their name.
static const char *entry_heading(const World *world) {
  return arena_format(world->arena, "one of %d processes on %s, with ", world->settings.process_count,
                      world->local_devices.items[0]->platform->name);
}

static const char *entry_key(const World *world, int process) {
  return arena_format(world->arena, "troupe/process/%d", process);
}

static Status add_remote_devices(World *world, int process, int64_t timeout) {
  const Store *store = &world->settings.store;
  char *entry = ARENA_NEW(world->arena, char, STORE_TEXT_CAPACITY + 1);
  TRY(store->get(store->context, entry_key(world, process), timeout, entry, STORE_TEXT_CAPACITY));
  const char *heading = entry_heading(world);
  char *rest = entry;
  long count = strncmp(entry, heading, strlen(heading)) ? 0 : strtol(entry + strlen(heading), &rest, DECIMAL);
  if (count < 1 || count > MOST_DEVICES_IN_A_PROCESS || *rest != ' ') {
    return status_error(STATUS_INVALID_ARGUMENT, "it is \"%s\", and this one is \"%s...\"", entry, heading);
  }
  for (int index = 0; index < count; index++) {
    VECTOR_PUSH(world->arena, world->devices, (GlobalDevice){process, index, rest + 1});
  }
  return NULL;
}

static Status gather_devices(World *world) {
  const WorldSettings *settings = &world->settings;
  Devices local = world->local_devices;
  if (settings->process_count > 1) {
    const char *entry =
        arena_format(world->arena, "%s%d %s", entry_heading(world), local.count, local.items[0]->name);
    TRY(settings->store.put(settings->store.context, entry_key(world, settings->process_index), entry));
  }
  int64_t start = clock_nanoseconds();
  for (int process = 0; process < settings->process_count; process++) {
    if (process == settings->process_index) {
      world->first_id = world->devices.count;
      FOR_EACH (device, local) {
        VECTOR_PUSH(world->arena, world->devices, (GlobalDevice){process, device_position, device->name});
      }
    } else {
      int64_t time_left = larger(settings->timeout - (clock_nanoseconds() - start), 0);
      TRY(status_context(add_remote_devices(world, process, time_left), "process %d", process));
    }
  }
  return NULL;
}

Status world_join(const WorldSettings *settings, Devices devices, World **out_world) {
  Arena *arena = arena_create();
  World *world = ARENA_NEW(arena, World, 1);
  *world = (World){*settings, devices, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena,
                   .circle_entries.arena = arena};
  Status status = gather_devices(world);
  if (status) {
    world_destroy(world);
    return status_context(status, "cannot join the other processes");
  }
  *out_world = world;
  return NULL;
}

void world_leave(World *world) {
  for (int position = 0; world && position < world->circles.count; position++) {
    circle_disconnect(world->circles.items[position]);
  }
}

void world_destroy(World *world) {
  if (world) {
    FOR_EACH (circle, world->circles) {
      circle_destroy(circle);
    }
    arena_destroy(world->arena);
  }
}

const GlobalDevice *world_device(const World *world, int id) {
  return id >= 0 && id < world->devices.count ? &world->devices.items[id] : NULL;
}

int world_device_count(const World *world) {
  return world->devices.count;
}

int world_first_id(const World *world) {
  return world->first_id;
}

bool world_is_local(const World *world, int id) {
  return id >= world->first_id && id < world->first_id + world->local_devices.count;
}

// ---- Circles

// NULL for one of another process.
static Device *local_device(const World *world, int id) {
  return world_is_local(world, id) ? world->local_devices.items[id - world->first_id] : NULL;
}

// Under the lock.
static Status add_circle(World *world, const int *ids, int count, const Network *network,
                         Circle **out_circle) {
  TRY(network->start());
  Device **devices = ARENA_NEW(world->arena, Device *, count);
  for (int rank = 0; rank < count; rank++) {
    devices[rank] = local_device(world, ids[rank]);
  }
  const char *key = arena_format(world->arena, "troupe/circle/%016" PRIx64,
                                 hash_bytes(ids, sizeof *ids * (size_t)count, 0));
  Rendezvous rendezvous = {world->settings.store, key, world->settings.timeout};
  *out_circle = circle_create(devices, count, &rendezvous);
  VECTOR_PUSH(world->arena, world->circles, *out_circle);
  return NULL;
}

// What the devices of a call have in common.
typedef struct {
  bool spans_processes;
  const Network *network;
  const Device *without_network;
} Survey;

static Survey survey_devices(const World *world, const int *ids, int count) {
  Survey survey = {0};
  for (int rank = 0; rank < count; rank++) {
    const Device *device = local_device(world, ids[rank]);
    if (!device) {
      survey.spans_processes = true;
    } else if (device->network) {
      survey.network = device->network;
    } else {
      survey.without_network = device;
    }
  }
  return survey;
}

// Under the lock. In one process, copies stand in for a network that does not start.
static Status find_circle(World *world, const int *ids, int count, Survey survey, Circle **out_circle) {
  size_t ids_size = sizeof *ids * (size_t)count;
  CircleEntry *entry = map_get(&world->circle_entries, ids, ids_size);
  if (!entry) {
    Circle *circle = NULL;
    Status status = add_circle(world, ids, count, survey.network, &circle);
    if (status && survey.spans_processes) {
      return status_context(status, "cannot reach other processes");
    }
    status_free(status);
    entry = arena_copy(world->arena, &(CircleEntry){circle}, sizeof *entry);
    map_put(&world->circle_entries, ids, ids_size, entry);
  }
  *out_circle = entry->circle;
  return NULL;
}

Status world_confer(World *world, const int *ids, int count, Conference **out_conference) {
  *out_conference = NULL;
  Survey survey = survey_devices(world, ids, count);
  if (survey.without_network && survey.spans_processes) {
    return status_error(STATUS_UNSUPPORTED, "only whole cards reach other processes, and \"%s\" is not one",
                        survey.without_network->name);
  }
  if (survey.without_network) {
    return NULL;
  }
  Circle *circle = NULL;
  pthread_mutex_lock(&world->lock);
  Status status = find_circle(world, ids, count, survey, &circle);
  pthread_mutex_unlock(&world->lock);
  *out_conference = circle ? conference_create(circle) : NULL;
  return status;
}
