// Who can pass a feed, and the waiting for that. The caller of each function holds the feed's lock.
#pragma once

#include "actors/feed.h"

// A feed is full once its ring is, or its large items have this many bytes.
enum { RING_WORDS = 1 << 14, MOST_BYTES = 256 << 20 };

static inline Item *first_item(Link *list) {
  return list_is_empty(list) ? NULL : LINK_OWNER(list->next, Item, by_age);
}

bool feed_is_empty(const FeedQueue *feed);
bool feed_can_write(const FeedQueue *feed);

// Only the ring's reader may ask. The tag is 0 if the next item is the list's first.
bool feed_can_read(FeedQueue *feed, uint32_t *out_tag);

Status feed_check_end(FeedQueue *feed, bool is_writer);

// Lets go of the lock while it waits.
Status feed_wait_to_pass(FeedQueue *feed, bool is_writer, int64_t timeout);

// Both wake the callers who can now pass. The second also tells the feed actor, if that is watching.
void feed_unlock_for_callers(FeedQueue *feed);
void feed_unlock_changed(FeedQueue *feed);
