#include "actors/job_stopping.h"

#include "actors/crew.h"
#include "actors/feed.h"
#include "actors/job_feeds.h"
#include "base/integers.h"
#include "thunks/alarm.h"

enum {
  GRACE = 250 * NANOSECONDS_PER_MILLISECOND,
  // A run that never stops feeding out may add this much to full outfeeds, and one item more.
  MOST_EXTRA_BYTES = 256 << 20,
  LEAST_COUNTED_BYTES = 4096,
  LEAST_GRACE_TURNS = 4,
};

static bool is_own_feed(const Job *job, int64_t channel) {
  return channel == 0 || !job_is_handled(job, channel);
}

// Among a handler's channels, a send and then a receive are a callback, and the reverse is a stream.
void stopping_prepare(Job *job) {
  Stopping *stopping = &job->stopping;
  bool uses[DIRECTION_COUNT] = {false};
  FOR_EACH (use, job->compilation->interface.feeds) {
    stopping->answers_items |= use.direction == TO_HOST && uses[TO_DEVICE];
    stopping->has_own_feed[use.direction] |= is_own_feed(job, use.channel);
    uses[use.direction] = true;
  }
  stopping->answers_items |= stopping->has_own_feed[TO_DEVICE] && uses[TO_HOST];
  // A kernel may come back to the host once for each op without having passed it.
  stopping->passes_left = 2 * job->compilation->interface.feeds.count;
}

bool job_is_streaming(const Job *job, Direction direction, int64_t channel) {
  return job->stopping.answers_items && channel != ALARM_CHANNEL &&
         (is_own_feed(job, channel) || !job->stopping.has_own_feed[direction]);
}

static bool stands_in_stream(const Job *job, Direction direction) {
  const Feed *feed = run_feed(job->run);
  return feed->is_outfeed == (direction == TO_HOST) && job_is_streaming(job, direction, feed->channel);
}

// A lent run gets a new grace when it comes back.
static void start_grace(Job *job) {
  job->deadline = deadline_after(GRACE);
  if (job->stage != STAGE_LENT) {
    job->stopping.first_turn = run_count_turns(job->run);
  }
}

bool stopping_begin(Job *job, Status reason) {
  bool is_under_way = job->run && !job->failure && job->stage != STAGE_ISSUED;
  if (!is_under_way || !job->stopping.answers_items || (job->member && member_failure(job->member))) {
    return false;
  }
  if (job->stopping.reason) {
    status_free(reason);
    return true;
  }
  job->stopping.reason = reason;
  start_grace(job);
  if (job->stage == STAGE_LENT) {
    actor_tell(job->borrower, (Message){MESSAGE_QUEUE_CHANGED});
  }
  if (job->crew) {
    crew_cancel_others(job, reason);
  }
  return true;
}

void stopping_renew_grace(Job *job) {
  if (job->stopping.reason && job->stopping.passes_left > 0) {
    job->stopping.passes_left--;
    start_grace(job);
  }
}

bool stopping_extend_grace(Job *job) {
  if (run_may_hang(job->run) || run_count_turns(job->run) - job->stopping.first_turn >= LEAST_GRACE_TURNS) {
    return false;
  }
  job->deadline = deadline_after(GRACE);
  return true;
}

// With an item in hand, this infeed brings the rest of what the answer needs.
bool stopping_has_arrived(const Job *job) {
  const Stopping *stopping = &job->stopping;
  return stopping->reason && stands_in_stream(job, TO_DEVICE) &&
         (!stopping->hand.op || !stopping->passes_left);
}

bool stopping_is_urgent(const Job *job) {
  return job->stopping.reason && job->stopping.extra_bytes < MOST_EXTRA_BYTES;
}

void stopping_count_extra(Job *job, int64_t bytes) {
  job->stopping.extra_bytes += larger(bytes, LEAST_COUNTED_BYTES);
}

// ---- The item in hand

void hand_drop(Job *job) {
  Hand *hand = &job->stopping.hand;
  if (hand->item) {
    feed_recycle(hand->item, NULL);
  }
  *hand = (Hand){0};
}

void hand_note_arrival(Job *job) {
  if (stands_in_stream(job, TO_DEVICE) && run_feed(job->run)->item == job->stopping.hand.op) {
    hand_drop(job);
  }
}

// The run has its own copy by now, or the item's memory on the device.
static void keep_listed_item(Hand *hand, Item *item) {
  item_free_staged(item);
  if (item->taken) {
    future_complete(item->taken, NULL);
    future_release(item->taken);
    item->taken = NULL;
  }
  hand->item = item;
}

void hand_note_pass(Job *job, Item *item) {
  Hand *hand = &job->stopping.hand;
  bool takes = stands_in_stream(job, TO_DEVICE);
  if (takes || stands_in_stream(job, TO_HOST)) {
    hand_drop(job);
    hand->op = takes ? run_feed(job->run)->item : NULL;
  }
  if (takes && item) {
    hand->feed = item->feed;
    hand->words = ring_record_length(item->was_listed ? 0 : item->bytes);
  }
  if (takes && item && item->was_listed) {
    keep_listed_item(hand, item);
  } else if (item) {
    feed_recycle(item, NULL);
  }
}

static FeedQueue *find_infeed(const Job *job, int64_t channel) {
  FOR_EACH (link, job->feed_links) {
    if (link.feed->direction == TO_DEVICE && link.feed->channel == channel) {
      return link.feed;
    }
  }
  return NULL;
}

void hand_catch_up_with_kernels(Job *job) {
  KernelPass pass = run_take_last_pass(job->run);
  if (pass.item) {
    hand_drop(job);
  }
  if (pass.item && !pass.is_outfeed) {
    job->stopping.hand = (Hand){pass.item, find_infeed(job, pass.channel), pass.words};
  }
}

// A crew's member can be ended at once by another's failure.
Status hand_give_up(Job *job, Status outcome) {
  Hand hand = job->stopping.hand;
  if (!outcome || !hand.feed || !(job->stopping.reason || job->crew)) {
    hand_drop(job);
    return outcome;
  }
  return feed_put_back(hand.feed, hand.words, hand.item)
             ? status_context(outcome, "the item that the run had not answered is back in its infeed")
             : outcome;
}
