// What transfer actors and feed actors have in common. Each copies in one direction between ordinary memory
// and a device, on a stream of its own, for jobs that the device actor lends it.
#pragma once

#include "actors/job.h"

// A job that stands at a feed.
typedef struct {
  Job *job;
  struct troupe_feed *feed; // The device's feed at which it waits, or NULL.
  struct Item *item;        // Otherwise, the item that its handler has. With neither, it waits for its crew.
  bool is_recalled;         // While the handler's answer was on its way.
} Visit;

typedef struct Porter {
  Station *station;
  Direction direction;
  Stream *stream; // Made on first use.

  // For a feed actor.
  VECTOR(Visit) visits;
  Stream *bus_stream; // Made on first use. Nobody waits for it.
  Link moving;        // The items that it carries, in order.
  Shapes shapes;      // Scratch.
} Porter;

// The porter becomes the actor's state.
void porter_init(Actor *actor, const Role *role, Station *station, Direction direction);
void porter_destroy(Actor *actor);

// Makes one of its streams, unless that has been done.
Status porter_open(const Porter *porter, Stream **stream);

// Waits until the copy is done.
Status porter_copy(Porter *porter, void *device_address, void *host_address, int64_t size);

// Gives the job back to the device actor, with the status.
void porter_return(Porter *porter, Job *job, Status status);
