#include "actors/feed_state.h"

#include <inttypes.h>

#include "base/integers.h"

// A spinning caller looks under the lock this often, in case a record's words arrive after its count.
enum { TURNS_BETWEEN_LOOKS = 64 };

static const char *feed_name(const FeedQueue *feed) {
  return feed->direction == TO_DEVICE ? "infeed" : "outfeed";
}

bool feed_is_empty(const FeedQueue *feed) {
  return list_is_empty(&feed->items) && (!feed->ring || ring_room(feed->ring) >= RING_WORDS);
}

// An infeed's writers stay clear of the record that was read last, which may be put back.
bool feed_can_write(const FeedQueue *feed) {
  int64_t words = (feed->direction == TO_DEVICE ? 2 : 1) * (int64_t)LONGEST_RECORD;
  return feed->bytes < MOST_BYTES && (!feed->ring || ring_room(feed->ring) - feed->promised_words >= words);
}

bool feed_can_read(FeedQueue *feed, uint32_t *out_tag) {
  if (!feed->ring) {
    return false;
  }
  ring_skip_dropped(feed->ring);
  const Item *first = first_item(&feed->items);
  if (first && first->is_extra && first->position <= ring_read_position(feed->ring)) {
    *out_tag = 0;
  } else if (!ring_peek(feed->ring, out_tag)) {
    return false;
  }
  return *out_tag ? ring_holds(feed->ring, format_of(&feed->formats, *out_tag)->bytes)
                  : first && !first->is_moving;
}

static bool can_pass(FeedQueue *feed, bool is_writer) {
  uint32_t tag;
  return is_writer ? feed_can_write(feed) : feed_can_read(feed, &tag);
}

static bool has_ended(FeedQueue *feed, bool is_writer) {
  return feed->is_abandoned ||
         (feed->is_closed && (is_writer || (!can_pass(feed, false) && feed_is_empty(feed))));
}

Status feed_check_end(FeedQueue *feed, bool is_writer) {
  if (feed->is_abandoned) {
    return feed->station->fault ? status_copy(feed->station->fault) : closed_runtime_error();
  }
  return has_ended(feed, is_writer)
             ? status_error(STATUS_END_OF_STREAM, "end of stream: the %s of channel %" PRId64 " is closed",
                            feed_name(feed), feed->channel)
             : NULL;
}

static bool must_wait(FeedQueue *feed, bool is_writer) {
  return !can_pass(feed, is_writer) && !has_ended(feed, is_writer);
}

static bool callers_must_wait(FeedQueue *feed) {
  return must_wait(feed, feed->direction == TO_DEVICE);
}

static void sleep_once(FeedQueue *feed, bool is_writer, int64_t deadline) {
  feed->waiters++;
  if (must_wait(feed, is_writer)) {
    struct timespec limit = deadline_as_timespec(deadline);
    pthread_cond_timedwait(&feed->changed, &feed->lock, &limit);
  }
  feed->waiters--;
}

// Differs once the host or a kernel has changed the feed. It needs no lock.
static int64_t sign_of_state(const FeedQueue *feed, const FeedRing *ring) {
  return (int64_t)feed->changes * (2 * RING_WORDS) + (ring ? ring_room(ring) : 0);
}

// Returns false once the spinner's patience has run out.
static bool spin_unlocked(FeedQueue *feed, int64_t sign, Spinner *spinner) {
  const FeedRing *ring = feed->ring;
  bool is_patient = true;
  pthread_mutex_unlock(&feed->lock);
  for (int turn = 0; is_patient && turn < TURNS_BETWEEN_LOOKS && sign_of_state(feed, ring) == sign; turn++) {
    is_patient = spinner_turn(spinner);
  }
  pthread_mutex_lock(&feed->lock);
  return is_patient;
}

Status feed_wait_to_pass(FeedQueue *feed, bool is_writer, int64_t timeout) {
  Spinner spinner = {.patience = smaller(feed->station->feed_patience, timeout)};
  for (int64_t deadline = 0;;) {
    int64_t sign = sign_of_state(feed, feed->ring);
    TRY(feed_check_end(feed, is_writer));
    if (can_pass(feed, is_writer)) {
      return NULL;
    }
    const Item *next = is_writer ? NULL : first_item(&feed->items);
    deadline = deadline ? deadline : deadline_after(timeout);
    int64_t limit = next && next->is_due ? NO_DEADLINE : deadline;
    if (clock_nanoseconds() >= limit) {
      return status_error(STATUS_TIMED_OUT, "the wait timed out: the %s is %s", feed_name(feed),
                          is_writer ? "full" : "empty");
    }
    if (!spin_unlocked(feed, sign, &spinner)) {
      sleep_once(feed, is_writer, limit);
    }
  }
}

void feed_unlock_for_callers(FeedQueue *feed) {
  Future *ready = NULL;
  if (feed->waiters && !callers_must_wait(feed)) {
    pthread_cond_broadcast(&feed->changed);
    ready = feed->ready;
    feed->ready = NULL;
    feed->waiters -= ready != NULL;
  }
  pthread_mutex_unlock(&feed->lock);
  if (ready) {
    future_complete(ready, NULL);
    future_release(ready);
  }
}

void feed_unlock_changed(FeedQueue *feed) {
  bool was_watched = feed->is_watched;
  feed->is_watched = false;
  feed->changes++;
  feed_unlock_for_callers(feed);
  if (was_watched) {
    actor_tell(&feed->station->feed_actors[feed->direction], (Message){MESSAGE_QUEUE_CHANGED});
  }
}
