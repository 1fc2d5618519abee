// A network carries collectives between devices that do not reach each other's memory, in one process or in
// several. Each device of a circle has an endpoint, which one thread creates, uses and destroys.
//
// No function waits for a peer, but the work that they enqueue does, until its endpoint is abandoned.
#pragma once

#include "base/element_type.h"
#include "device/platform.h"

enum { TICKET_BYTES = 128 };

// Tells the devices of one circle how to find each other. It serves once.
typedef struct {
  uint8_t bytes[TICKET_BYTES];
} Ticket;

// Each network extends it.
typedef struct {
  Device *device;
} Endpoint;

// In all but the first, every device of the circle takes part, and rows go by rank.
typedef enum {
  COLLECTIVE_PARCELS,        // Rows pass between pairs of devices.
  COLLECTIVE_ALL_GATHER,     // One row becomes a row from each device.
  COLLECTIVE_ALL_REDUCE,     // One row becomes the sum of all devices' rows.
  COLLECTIVE_REDUCE_SCATTER, // A row for each device becomes the sum of those for this one.
} CollectiveKind;

// One row, to send or to receive.
typedef struct {
  int peer;
  bool is_sent;
  void *address;
} Parcel;

typedef struct {
  CollectiveKind kind;
  ElementType type; // Of a sum.
  int64_t row_bytes;
  const void *source;
  void *destination;
  VECTOR(Parcel) parcels; // Only for COLLECTIVE_PARCELS, in place of the last two.
} Collective;

struct Network {
  // Says why the network cannot be used, if so. Call it before the others. It BLOCKS the first time.
  Status (*start)(void);
  bool (*can_sum)(ElementType type);
  Status (*create_ticket)(Device *device, Ticket *out_ticket); // By the circle's first device.

  // These two only begin their work. Until `check` finds the endpoint ready, do nothing else with it but
  // abandon it, and leave the stream alone. A sum has the same bits on all devices.
  Status (*connect)(Device *device, const Ticket *ticket, int rank, int size, Endpoint **out_endpoint);
  Status (*enqueue)(Endpoint *endpoint, Stream *stream, const Collective *collective);

  // Also reports the failures of enqueued work, such as a lost peer.
  Status (*check)(Endpoint *endpoint, bool *out_is_ready);

  // Both free the endpoint, and BLOCK. The first is for one that is ready and has no work in flight. The
  // second makes its work end with void results.
  void (*disconnect)(Endpoint *endpoint);
  void (*abandon)(Endpoint *endpoint);
};
