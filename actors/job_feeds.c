#include "actors/job_feeds.h"

#include "actors/feed.h"
#include "actors/job_stopping.h"
#include "base/integers.h"
#include "base/memory.h"
#include "thunks/alarm.h"

// Longer than a launch and than most host callbacks take, and short for other work to wait behind.
enum { KERNEL_PATIENCE = 200 * 1000 };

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
  stopping_prepare(job);
  FOR_EACH (use, job->compilation->interface.feeds) {
    if (!job_is_handled(job, use.channel)) {
      FeedQueue *feed = feed_find(job->station, use.direction, use.channel);
      Shapes shapes = shape_tree_leaves(NULL, use.item);
      VECTOR_PUSH(NULL, job->feed_links, (FeedLink){feed, feed_add_user(feed, shapes)});
      memory_free(shapes.items);
    }
  }
  job->compilation->has_run = true;
}

void job_leave_feeds(Job *job) {
  FOR_EACH (link, job->feed_links) {
    feed_remove_user(link.feed, link.tag);
  }
  memory_free(job->feed_links.items);
  status_free(job->stopping.reason);
}

static bool has_device_infeed(const Job *job) {
  FOR_EACH (link, job->feed_links) {
    if (link.feed->direction == TO_DEVICE) {
      return true;
    }
  }
  return false;
}

static FeedBinding bind_feed(void *context, bool is_outfeed, int64_t channel, const ShapeTree *item) {
  const Job *job = context;
  Direction direction = is_outfeed ? TO_HOST : TO_DEVICE;
  FeedBinding binding = {.is_handled = true};
  if (!job_is_handled(job, channel)) {
    Shapes shapes = shape_tree_leaves(NULL, item);
    binding = feed_bind(feed_find(job->station, direction, channel), shapes);
    memory_free(shapes.items);
  }
  // The feed actor sees all that a run does whose items come from its handler.
  binding.is_noted = job_is_streaming(job, direction, channel) && has_device_infeed(job);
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
  if (job->stopping.reason) {
    run_stop_at_infeeds(job->run);
  }
  RunState state = run_advance(job->run);
  bool is_at_feed = state == RUN_WANTS_ITEM || state == RUN_HAS_ITEM;
  if (state == RUN_FINISHED || (is_at_feed && !run_feed(job->run)->is_on_host)) {
    hand_catch_up_with_kernels(job);
  }
  job_notice_feeds(job);
  return state;
}
