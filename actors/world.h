// The processes that work together, their devices, and the circles in which those do collectives. A process
// on its own is a world too. Callable from any thread.
#pragma once

#include "thunks/circle.h"

typedef struct {
  int process_index;
  int process_count;
  Store store;     // Only for several processes.
  int64_t timeout; // The longest wait for another.
} WorldSettings;

// As `troupe_global_device`.
typedef struct {
  int process_index;
  int index;
  const char *name;
} GlobalDevice;

typedef struct World World;

// Waits for the other processes. It borrows the devices.
Status world_join(const WorldSettings *settings, Devices devices, World **out_world);

// Disconnects, and is done with the store. All conferences must be over. Both accept NULL.
void world_leave(World *world);
void world_destroy(World *world);

// Global ids count through the devices of each process in turn. NULL when out of range.
const GlobalDevice *world_device(const World *world, int id);
int world_device_count(const World *world);
int world_first_id(const World *world); // Of this process.
bool world_is_local(const World *world, int id);

// For a call on distinct devices, of which some are local. It gives NULL if they need no network.
Status world_confer(World *world, const int *ids, int count, Conference **out_conference);
