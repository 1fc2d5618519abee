#include "actors/job_feeds.h"

#include "actors/feed.h"
#include "base/integers.h"
#include "base/memory.h"
#include "thunks/alarm.h"

// Longer than a launch and than most host callbacks take, and short for other work to wait behind.
enum { KERNEL_PATIENCE = 200 * 1000 };

enum { CANCEL_GRACE = 250 * NANOSECONDS_PER_MILLISECOND };

bool job_is_handled(const Job *job, int64_t channel) {
  return channel == ALARM_CHANNEL || (job->feed_handler && (channel != 0 || !job->handles_only_channels));
}

bool jobs_share_a_feed(const Job *one, const Job *other) {
  FOR_EACH (link, one->feed_links) {
    FOR_EACH (other_link, other->feed_links) {
      if (link.feed == other_link.feed) {
        return true;
      }
    }
  }
  return one->feed_handler && other->feed_handler;
}

void job_join_feeds(Job *job) {
  FOR_EACH (use, job->compilation->interface.feeds) {
    if (!job_is_handled(job, use.channel)) {
      FeedQueue *feed = feed_find(job->station, use.direction, use.channel);
      Shapes shapes = shape_tree_leaves(NULL, use.item);
      VECTOR_PUSH(NULL, job->feed_links, (FeedLink){feed, feed_add_user(feed, shapes)});
      memory_free(shapes.items);
    }
  }
}

void job_leave_feeds(Job *job) {
  FOR_EACH (link, job->feed_links) {
    feed_remove_user(link.feed, link.tag);
  }
  memory_free(job->feed_links.items);
  status_free(job->deferred_cancel);
}

static FeedBinding bind_feed(void *context, bool is_outfeed, int64_t channel, const ShapeTree *item) {
  const Job *job = context;
  if (job_is_handled(job, channel)) {
    return (FeedBinding){.is_handled = true};
  }
  Shapes shapes = shape_tree_leaves(NULL, item);
  FeedBinding binding = feed_bind(feed_find(job->station, is_outfeed ? TO_HOST : TO_DEVICE, channel), shapes);
  memory_free(shapes.items);
  return binding;
}

// A kernel's time slice bounds its waiting in any case.
void job_bind_feeds(Job *job) {
  const Station *station = job->station;
  int64_t patience =
      station->runtime->settings.polls ? INT32_MAX : smaller(station->patience, KERNEL_PATIENCE);
  run_bind_feeds(job->run, (FeedBinder){bind_feed, job, (int)patience});
}

void job_notice_feeds(const Job *job) {
  FOR_EACH (link, job->feed_links) {
    feed_notice(link.feed);
  }
}

RunState job_advance_with_feeds(Job *job) {
  if (job->deferred_cancel) {
    run_stop_at_infeeds(job->run);
  }
  RunState state = run_advance(job->run);
  if (state == RUN_WANTS_ITEM && job->deferred_cancel && !job->failure) {
    job->failure = status_copy(job->deferred_cancel);
    run_cancel(job->run, status_copy(job->failure));
    state = run_advance(job->run);
  }
  job_notice_feeds(job);
  return state;
}

static bool answers_items(const Job *job) {
  bool uses[DIRECTION_COUNT] = {false};
  FOR_EACH (link, job->feed_links) {
    uses[link.feed->direction] = true;
  }
  return uses[TO_DEVICE] && uses[TO_HOST] && !job->feed_handler && !job->crew;
}

bool job_defer_cancel(Job *job, Status reason) {
  if (!job->run || job->failure || job->stage == STAGE_ISSUED || !answers_items(job)) {
    return false;
  }
  status_free(job->deferred_cancel);
  job->deferred_cancel = reason;
  job->deadline = smaller(job->deadline, deadline_after(CANCEL_GRACE));
  if (job->stage == STAGE_LENT && job->borrower == &job->station->feed_actors[TO_DEVICE]) {
    actor_tell(job->borrower, (Message){MESSAGE_RECALL, .subject = job});
  }
  return true;
}
