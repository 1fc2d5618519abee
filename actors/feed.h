// A device's feed: a bounded queue of items. At one end are callers, who may wait. At the other is one run at
// a time: its kernel, or between launches a feed actor, which never waits and gets a message when the queue
// has changed. Callable from any thread.
//
// Every item has a record in the feed's ring, which thus keeps the order. A small item is its record. Any
// other stands in a list, and its record has the tag 0, which no kernel takes.
#pragma once

#include "actors/formats.h"
#include "thunks/run.h"

// The public interface hands these out as `troupe_feed`.
typedef struct troupe_feed {
  Station *station;
  Direction direction;
  int64_t channel;
  atomic_int waiters;  // Callers who sleep, and `ready`. A kernel cannot wake them: see `feed_notice`.
  atomic_uint changes; // Counts the host's, so that a caller can spin without the lock.

  pthread_mutex_t lock; // Guards the rest.
  pthread_cond_t changed;
  Allocation *ring_memory; // Made on first use.
  FeedRing *ring;
  Formats formats;
  Link items;
  int64_t bytes; // Of the large items in the list, and of those borrowed.
  int borrowed;  // Items that a writer is filling, for which the ring keeps room.
  int64_t promised_words;
  Link spares; // Small items, for reuse.
  int spare_count;
  Future *ready;
  Status refusal; // Of the oldest item that was dropped at its turn, and has not been reported.
  int64_t later_refusals;
  bool is_closed;
  bool is_abandoned; // The runtime has closed.
  bool is_watched;   // The feed actor has found it empty or full.
} FeedQueue;

// Creates it on first use.
FeedQueue *feed_find(Station *station, Direction direction, int64_t channel);

// ---- For writers and readers. The feed actor gives a timeout of 0.

// Waits for room, and lends an item to fill. On success, committing takes it back.
Status feed_borrow(FeedQueue *feed, Shapes shapes, int64_t timeout, Item **out_item);
Status feed_commit(Item *item);
void feed_withdraw(Item *item); // Takes it back uncommitted.

// The same, from an outfeed that may be full. No kernel may be writing to it.
Status feed_borrow_extra(FeedQueue *feed, Shapes shapes, Item **out_item);

// With `wanted`, an item of other shapes is an error, and stays.
Status feed_take(FeedQueue *feed, const Shapes *wanted, int64_t timeout, Item **out_item);

// Takes back an item that was taken, and gives `status` to its `taken` future.
void feed_recycle(Item *item, Status status);

// Takes back an infeed's item of the wrong shapes. The reason goes to its future, or is kept for callers.
void feed_refuse(Item *item, Status reason);

// Makes what was taken last from an infeed its first item again: a record of so many words, and the item if
// that was listed. No kernel may be reading. Returns false if the feed has been reset since.
bool feed_put_back(FeedQueue *feed, int words, Item *item);

// ---- For callers

// Gives away what `feed_refuse` has kept, or NULL.
Status feed_take_refusal(FeedQueue *feed);

// A reference to a future that is done once a call would not have to wait.
Future *feed_when_ready(FeedQueue *feed);

void feed_close(FeedQueue *feed);
void feed_reset(FeedQueue *feed);

// ---- For runs

// Notes that a feed op of a submitted run has these shapes, until the run ends. Returns their tag.
uint32_t feed_add_user(FeedQueue *feed, Shapes shapes);
void feed_remove_user(FeedQueue *feed, uint32_t tag);

// For such an op inside a kernel.
FeedBinding feed_bind(FeedQueue *feed, Shapes shapes);

// Wakes the callers whom a kernel has given an item or room. Cheap when there are none.
void feed_notice(FeedQueue *feed);

// ---- For the feed actor

typedef enum {
  TURN_LATER,  // The actor will get MESSAGE_QUEUE_CHANGED.
  TURN_KERNEL, // The kernel that has stopped with `tag` can go on by itself.
  TURN_ACTOR,
  TURN_EXTRA, // The outfeed is full, and the actor is to add an extra item.
} Turn;

// Says who can pass the next item. Fails at the end of the stream. An urgent run needs no room in an
// outfeed, and does not leave the waiting to its kernel.
Status feed_next_turn(FeedQueue *feed, uint32_t tag, bool is_urgent, Turn *out_turn);

// Ends the move of a committed item.
void feed_item_arrived(Item *item);

// ---- For the runtime

// Ends every wait on the device's feeds, and drops their items.
void feeds_abandon(Station *station);
void feeds_destroy(Station *station);
