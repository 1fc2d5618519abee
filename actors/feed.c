#include "actors/feed.h"

#include <inttypes.h>

#include "actors/feed_state.h"
#include "actors/readers.h"
#include "base/integers.h"
#include "base/memory.h"

enum {
  MOST_SPARES = 8,
  ENDING_NANOSECONDS = 50 * NANOSECONDS_PER_MILLISECOND,
  MOST_IDLE_FORMATS = 16,
};

static FeedQueue *create_feed(Station *station, Direction direction, int64_t channel) {
  FeedQueue *feed = memory_allocate(sizeof *feed);
  *feed = (FeedQueue){station, direction, channel,
                      .is_abandoned = station->runtime->is_closing || station->fault};
  list_init(&feed->items);
  list_init(&feed->spares);
  // It is held so briefly that sleeping for it would cost more than spinning.
  feed->lock = (pthread_mutex_t)PTHREAD_ADAPTIVE_MUTEX_INITIALIZER_NP;
  pthread_condattr_t attributes;
  pthread_condattr_init(&attributes);
  pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
  pthread_cond_init(&feed->changed, &attributes);
  pthread_condattr_destroy(&attributes);
  return feed;
}

FeedQueue *feed_find(Station *station, Direction direction, int64_t channel) {
  FeedQueue *found = NULL;
  pthread_mutex_lock(&station->runtime->lock);
  FOR_EACH (feed, station->feeds) {
    if (feed->direction == direction && feed->channel == channel) {
      found = feed;
    }
  }
  if (!found) {
    found = create_feed(station, direction, channel);
    VECTOR_PUSH(NULL, station->feeds, found);
  }
  pthread_mutex_unlock(&station->runtime->lock);
  return found;
}

// ---- With the lock held

static Status make_ring(FeedQueue *feed) {
  if (!feed->ring) {
    TRY(ring_allocate(feed->station->device, RING_WORDS, &feed->ring_memory));
    feed->ring = feed->ring_memory->address;
    ring_set_closed(feed->ring, feed->is_closed);
  }
  return NULL;
}

// Tags stay the same while any record, borrowed item or run may have one.
static void forget_old_formats(FeedQueue *feed) {
  if (feed->formats.list.count > MOST_IDLE_FORMATS && !feed->formats.users && !feed->borrowed &&
      feed_is_empty(feed)) {
    formats_clear(&feed->formats);
  }
}

// NULL if there is none with these shapes.
static Item *take_spare(FeedQueue *feed, Shapes shapes) {
  for (Link *link = feed->spares.next; link != &feed->spares; link = link->next) {
    Item *item = LINK_OWNER(link, Item, by_age);
    if (shapes_equal(item->shapes, shapes)) {
      list_leave(link);
      feed->spare_count--;
      return item;
    }
  }
  return NULL;
}

// For a small item that nobody waits for.
static void keep_spare(FeedQueue *feed, Item *item) {
  list_append(&feed->spares, &item->by_age);
  if (++feed->spare_count > MOST_SPARES) {
    Item *oldest = first_item(&feed->spares);
    list_leave(&oldest->by_age);
    feed->spare_count--;
    item_finish(oldest, NULL);
  }
}

// A large item takes one word of the ring, and counts towards the feed's bytes.
static void promise_room(FeedQueue *feed, int64_t bytes, int count) {
  bool is_small = bytes <= LARGEST_RING_ITEM;
  feed->borrowed += count;
  feed->promised_words += (int64_t)count * ring_record_length(is_small ? bytes : 0);
  feed->bytes += is_small ? 0 : count * smaller(bytes, MOST_BYTES);
}

static int64_t counted_bytes(const Item *item) {
  return item_is_small(item) ? 0 : smaller(packed_bytes(item->shapes), MOST_BYTES);
}

// The item may be for the next run, and the last one about to end: its final answer comes before its end.
static Status check_use(FeedQueue *feed, Shapes shapes, int64_t timeout) {
  if (!feed->formats.users) {
    return readers_check(feed->station, feed->channel, shapes);
  }
  Status status = formats_check_use(&feed->formats, shapes);
  int64_t deadline = status ? deadline_after(smaller(timeout, ENDING_NANOSECONDS)) : 0;
  while (status && !feed->is_watched && clock_nanoseconds() < deadline) {
    status_free(status);
    struct timespec limit = deadline_as_timespec(deadline);
    feed->waiters++;
    pthread_cond_timedwait(&feed->changed, &feed->lock, &limit);
    feed->waiters--;
    status = formats_check_use(&feed->formats, shapes);
  }
  return status;
}

static Status reserve_room(FeedQueue *feed, Shapes shapes, int64_t timeout, bool is_extra) {
  TRY(feed->direction == TO_DEVICE ? check_use(feed, shapes, timeout) : NULL);
  TRY(is_extra ? NULL : feed_wait_to_pass(feed, true, timeout));
  TRY(make_ring(feed));
  forget_old_formats(feed);
  promise_room(feed, packed_bytes(shapes), 1);
  return NULL;
}

static Status take_next(FeedQueue *feed, const Shapes *wanted, Item **out_item) {
  uint32_t tag = 0;
  feed_can_read(feed, &tag);
  Item *item = tag ? NULL : first_item(&feed->items);
  Shapes shapes = item ? item->shapes : format_of(&feed->formats, tag)->shapes;
  if (wanted && !shapes_equal(shapes, *wanted)) {
    return item_mismatch(feed->direction, shapes, *wanted);
  }
  if (item) {
    list_leave(&item->by_age);
    feed->bytes -= counted_bytes(item);
  } else if (!(item = take_spare(feed, shapes))) {
    TRY(item_create(feed->direction, feed->channel, shapes, NULL, &item));
    item->feed = feed;
  }
  if (!item->is_extra) {
    ring_read(feed->ring, item->data, tag ? item->bytes : 0);
  }
  item->was_listed = !tag;
  item->is_extra = false;
  *out_item = item;
  return NULL;
}

// ---- Writing and reading

static Status borrow(FeedQueue *feed, Shapes shapes, int64_t timeout, bool is_extra, Item **out_item) {
  pthread_mutex_lock(&feed->lock);
  Status status = reserve_room(feed, shapes, timeout, is_extra);
  Item *item = status ? NULL : take_spare(feed, shapes);
  pthread_mutex_unlock(&feed->lock);
  TRY(status);
  // Outside the lock, since pinning memory is slow.
  status = item ? NULL : item_create(feed->direction, feed->channel, shapes, feed->station->device, &item);
  if (status) {
    pthread_mutex_lock(&feed->lock);
    promise_room(feed, packed_bytes(shapes), -1);
    feed_unlock_changed(feed);
    return status;
  }
  item->feed = feed;
  item->is_extra = is_extra;
  *out_item = item;
  return NULL;
}

Status feed_borrow(FeedQueue *feed, Shapes shapes, int64_t timeout, Item **out_item) {
  return borrow(feed, shapes, timeout, false, out_item);
}

Status feed_borrow_extra(FeedQueue *feed, Shapes shapes, Item **out_item) {
  return borrow(feed, shapes, 0, true, out_item);
}

Status feed_commit(Item *item) {
  FeedQueue *feed = item->feed;
  // An infeed's item has yet to get device memory, and an outfeed's has been given some.
  bool moves =
      feed->direction == TO_DEVICE ? item->pinned && !feed->station->device->is_host : item->staged != NULL;
  pthread_mutex_lock(&feed->lock);
  Status status = feed_check_end(feed, true);
  if (status) {
    pthread_mutex_unlock(&feed->lock);
    return status;
  }
  promise_room(feed, packed_bytes(item->shapes), -1);
  if (item_is_small(item) && !item->taken && !item->is_extra) {
    ring_write(feed->ring, formats_tag(&feed->formats, item->shapes), item->data, item->bytes);
    keep_spare(feed, item);
  } else {
    item->is_moving = moves;
    list_append(&feed->items, &item->by_age);
    feed->bytes += counted_bytes(item);
    item->position = ring_write_position(feed->ring);
    if (!item->is_extra) {
      ring_write(feed->ring, 0, NULL, 0);
    }
  }
  feed_unlock_changed(feed);
  status = moves ? actor_send(&feed->station->feed_actors[feed->direction],
                              (Message){MESSAGE_MOVE, .subject = item})
                 : NULL;
  if (status) {
    item->failure = status;
    feed_item_arrived(item);
  }
  return NULL;
}

void feed_withdraw(Item *item) {
  FeedQueue *feed = item->feed;
  pthread_mutex_lock(&feed->lock);
  promise_room(feed, packed_bytes(item->shapes), -1);
  feed_unlock_changed(feed);
  item_finish(item, NULL);
}

Status feed_take(FeedQueue *feed, const Shapes *wanted, int64_t timeout, Item **out_item) {
  Item *item = NULL;
  pthread_mutex_lock(&feed->lock);
  Status status = feed_wait_to_pass(feed, false, timeout);
  status = status ? status : take_next(feed, wanted, &item);
  if (!item) {
    pthread_mutex_unlock(&feed->lock);
    return status;
  }
  feed_unlock_changed(feed);
  *out_item = item;
  return NULL;
}

void feed_recycle(Item *item, Status status) {
  FeedQueue *feed = item->feed;
  if (!item_is_small(item) || item->taken) {
    item_finish(item, status);
    return;
  }
  status_free(status);
  pthread_mutex_lock(&feed->lock);
  keep_spare(feed, item);
  pthread_mutex_unlock(&feed->lock);
}

void feed_refuse(Item *item, Status reason) {
  FeedQueue *feed = item->feed;
  if (!item->taken) {
    pthread_mutex_lock(&feed->lock);
    feed->later_refusals += feed->refusal != NULL;
    feed->refusal = feed->refusal ? feed->refusal : status_copy(reason);
    pthread_mutex_unlock(&feed->lock);
  }
  feed_recycle(item, reason);
}

bool feed_put_back(FeedQueue *feed, int words, Item *item) {
  pthread_mutex_lock(&feed->lock);
  bool is_back = ring_unread(feed->ring, words);
  if (is_back && item) {
    list_append(feed->items.next, &item->by_age);
    feed->bytes += counted_bytes(item);
  }
  feed_unlock_changed(feed);
  if (!is_back && item) {
    item_finish(item, NULL);
  }
  return is_back;
}

// ---- Callers

Status feed_take_refusal(FeedQueue *feed) {
  pthread_mutex_lock(&feed->lock);
  Status refusal = feed->refusal;
  int64_t count = feed->later_refusals + 1;
  feed->refusal = NULL;
  feed->later_refusals = 0;
  pthread_mutex_unlock(&feed->lock);
  return count == 1 ? status_context(refusal, "an item was refused at its turn")
                    : status_context(
                          refusal, "%" PRId64 " items were refused at their turns, the first because", count);
}

Future *feed_when_ready(FeedQueue *feed) {
  pthread_mutex_lock(&feed->lock);
  if (!feed->ready) {
    feed->ready = future_create(1, 0);
    feed->waiters++;
  }
  Future *ready = future_retain(feed->ready);
  feed_unlock_for_callers(feed);
  return ready;
}

static void set_closed(FeedQueue *feed, bool is_closed) {
  feed->is_closed = is_closed;
  if (feed->ring) {
    ring_set_closed(feed->ring, is_closed);
  }
}

void feed_close(FeedQueue *feed) {
  pthread_mutex_lock(&feed->lock);
  set_closed(feed, true);
  feed_unlock_changed(feed);
}

static Status dropped_error(void) {
  return status_error(STATUS_CANCELLED, "the item was dropped before a program took it");
}

static void drop_items(FeedQueue *feed, bool abandon) {
  VECTOR(Item *) dropped = {0};
  VECTOR(Future *) futures = {0};
  pthread_mutex_lock(&feed->lock);
  for (Item *item; (item = first_item(&feed->items));) {
    list_leave(&item->by_age);
    feed->bytes -= counted_bytes(item);
    if (item->taken) {
      VECTOR_PUSH(NULL, futures, item->taken);
      item->taken = NULL;
    }
    item->is_dropped = true;
    if (!item->is_moving) {
      VECTOR_PUSH(NULL, dropped, item);
    }
  }
  if (feed->ring) {
    ring_drop_all(feed->ring);
    // Otherwise a kernel may be reading, and the run skips them before its next launch.
    if (feed->direction == TO_HOST || !feed->formats.users) {
      ring_skip_dropped(feed->ring);
    }
  }
  set_closed(feed, false);
  feed->is_abandoned |= abandon;
  feed_unlock_changed(feed);
  FOR_EACH (item, dropped) {
    item_finish(item, NULL);
  }
  FOR_EACH (future, futures) {
    future_complete(future, dropped_error());
    future_release(future);
  }
  memory_free(dropped.items);
  memory_free(futures.items);
}

void feed_reset(FeedQueue *feed) {
  drop_items(feed, false);
}

// ---- Runs and the feed actor

uint32_t feed_add_user(FeedQueue *feed, Shapes shapes) {
  pthread_mutex_lock(&feed->lock);
  forget_old_formats(feed);
  uint32_t tag = formats_tag(&feed->formats, shapes);
  format_of(&feed->formats, tag)->users++;
  feed->formats.users++;
  pthread_mutex_unlock(&feed->lock);
  return tag;
}

void feed_remove_user(FeedQueue *feed, uint32_t tag) {
  pthread_mutex_lock(&feed->lock);
  format_of(&feed->formats, tag)->users--;
  for (Link *link = feed->items.next; feed->direction == TO_HOST && link != &feed->items; link = link->next) {
    LINK_OWNER(link, Item, by_age)->is_due = true;
  }
  if (--feed->formats.users == 0 && feed->ring) {
    ring_skip_dropped(feed->ring);
  }
  feed_unlock_for_callers(feed);
}

// Without a ring the kernel stops, and the feed actor comes upon the same failure.
FeedBinding feed_bind(FeedQueue *feed, Shapes shapes) {
  pthread_mutex_lock(&feed->lock);
  status_free(make_ring(feed));
  FeedBinding binding = {.ring = feed->ring, .tag = feed->ring ? formats_tag(&feed->formats, shapes) : 0};
  pthread_mutex_unlock(&feed->lock);
  return binding;
}

void feed_notice(FeedQueue *feed) {
  if (feed->waiters) {
    pthread_mutex_lock(&feed->lock);
    feed_unlock_for_callers(feed);
  }
}

static Turn next_turn(FeedQueue *feed, uint32_t tag, bool is_urgent) {
  uint32_t next_tag = tag;
  if (feed->direction == TO_HOST ? feed_can_write(feed) : feed_can_read(feed, &next_tag)) {
    return tag && next_tag == tag ? TURN_KERNEL : TURN_ACTOR;
  }
  if (is_urgent) {
    return feed->direction == TO_HOST ? TURN_EXTRA : TURN_LATER;
  }
  // With busy polling, it is the kernel that waits.
  bool lacks_only_a_caller = list_is_empty(&feed->items);
  return tag && feed->station->runtime->settings.polls && lacks_only_a_caller ? TURN_KERNEL : TURN_LATER;
}

Status feed_next_turn(FeedQueue *feed, uint32_t tag, bool is_urgent, Turn *out_turn) {
  pthread_mutex_lock(&feed->lock);
  Status status = feed_check_end(feed, feed->direction == TO_HOST);
  *out_turn = next_turn(feed, tag, is_urgent);
  feed->is_watched = !status && *out_turn == TURN_LATER;
  feed_unlock_for_callers(feed);
  return status;
}

void feed_item_arrived(Item *item) {
  FeedQueue *feed = item->feed;
  pthread_mutex_lock(&feed->lock);
  item->is_moving = false;
  bool is_dropped = item->is_dropped;
  feed_unlock_changed(feed);
  if (is_dropped) {
    item_finish(item, NULL);
  }
}

// ---- The runtime

// Dropping runs callbacks, which may look up feeds, so it is done outside the runtime's lock.
void feeds_abandon(Station *station) {
  for (int position = 0;; position++) {
    pthread_mutex_lock(&station->runtime->lock);
    FeedQueue *feed = position < station->feeds.count ? station->feeds.items[position] : NULL;
    pthread_mutex_unlock(&station->runtime->lock);
    if (!feed) {
      return;
    }
    drop_items(feed, true);
  }
}

void feeds_destroy(Station *station) {
  FOR_EACH (feed, station->feeds) {
    for (Item *item; (item = first_item(&feed->spares));) {
      list_leave(&item->by_age);
      item_finish(item, NULL);
    }
    formats_clear(&feed->formats);
    status_free(feed->refusal);
    device_free(feed->ring_memory);
    pthread_cond_destroy(&feed->changed);
    pthread_mutex_destroy(&feed->lock);
    memory_free(feed);
  }
  memory_free(station->feeds.items);
}
