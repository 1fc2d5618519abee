// What travels through a feed: some arrays in host memory, or on their way to or from the device. One thread
// at a time holds an item, but see `is_moving`.
#pragma once

#include "actors/list.h"
#include "actors/runtime.h"
#include "hlo/shape_tree.h"

typedef struct Item {
  Link by_age; // In a feed's queue, or among its spares.
  Direction direction;
  int64_t channel;
  Shapes shapes;
  void **leaves;
  void *data; // All the leaves. If they fit in a ring, they are packed for one.
  int64_t bytes;
  void *view;    // For the public interface. It is freed with the item.
  Future *taken; // NULL, or to be completed when a run has taken the item.
  struct Porter
      *lender; // Set while a feed handler has the item, which then holds a reference to the runtime.

  atomic_bool is_claimed; // By the handler that finishes it, or by the lender, whichever is first.

  // For an item of a device's feed.
  struct troupe_feed *feed;
  Allocation *pinned;  // Holds `data`, if the item is large.
  Allocation **staged; // NULL, or each leaf's memory on the device.
  Link by_move;
  Event *arrival;
  int64_t move_start; // For the trace.
  Status failure;     // Of its move.
  // Under the feed's lock. While it is moving, the feed actor has the fields from `pinned` on, and frees a
  // dropped item.
  bool is_moving;
  bool is_dropped;
  bool is_due;     // Its run has ended, so a reader must get it, however short the timeout.
  bool was_listed; // It was taken from the feed's list, and not from its ring.
  // A full outfeed has let it in, so it has no record. It comes before the record at `position`.
  bool is_extra;
  uint64_t position;
} Item;

// Copies the shapes, which must be valid. The leaves' contents are unspecified. With a device, a large item
// lies in memory that the device reaches quickly.
Status item_create(Direction direction, int64_t channel, Shapes shapes, Device *device, Item **out_item);

// Of an item with these shapes, packed for a ring.
int64_t packed_bytes(Shapes shapes);

bool item_is_small(const Item *item);
void item_free_staged(Item *item);

// Gives a lent item back to its feed actor with `status`. Any other is freed, and `taken` gets the status.
// Returns false for a lent item that its run no longer waits for.
bool item_finish(Item *item, Status status);

bool shapes_equal(Shapes left, Shapes right);

// Names both lists of shapes.
Status item_mismatch(Direction direction, Shapes given, Shapes wanted);
