// Devices that do collectives over a network. Some may be in other processes. Each one here has a thread that
// owns its endpoint, makes the calls that block, and watches for lost peers while work is in flight.
//
// After a failure, the devices may disagree about what has been sent, so the circle breaks: all endpoints are
// abandoned. In one process the next call connects anew. Processes cannot know that they have failed at the
// same call, so a circle that spans several stays broken.
#pragma once

#include "device/network.h"
#include "thunks/store.h"

typedef struct Circle Circle;

// One call's use of a circle. A device takes part in one at a time.
typedef struct Conference Conference;

typedef struct {
  Store store;     // For a circle that spans processes.
  const char *key; // Under which its ticket goes.
  int64_t timeout; // The longest wait for a peer.
} Rendezvous;

// The devices go by rank, with NULL for those of other processes. Their network must have started.
Circle *circle_create(Device *const *devices, int size, const Rendezvous *rendezvous);

// Call it once, when no conference is open and none will be opened. BLOCKS.
void circle_disconnect(Circle *circle);

// It must have disconnected, and have no conferences.
void circle_destroy(Circle *circle);

Conference *conference_create(Circle *circle);
void conference_destroy(Conference *conference); // Accepts NULL.

bool conference_is_remote(const Conference *conference, int rank);

// From any thread. Borrows the failure. The conference's work on the network then ends soon.
void conference_fail(Conference *conference, Status failure);

// The rest never wait, and are for one thread for each rank.

// Starts to connect, if need be. All ranks call it before their first collective.
Status conference_open(Conference *conference, int rank);

// Lends the collective and the stream to the rank's thread, until `conference_is_enqueuing` is false.
void conference_enqueue(Conference *conference, int rank, Stream *stream, const Collective *collective);
bool conference_is_enqueuing(const Conference *conference, int rank);

// Says that the stream has done all the collectives that it was given.
void conference_catch_up(Conference *conference, int rank);

// A failure means that the results of its collectives may be void.
Status conference_check(Conference *conference);
