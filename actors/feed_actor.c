#include "actors/feed_actor.h"

#include "actors/crew.h"
#include "actors/feed.h"
#include "actors/item_moves.h"
#include "actors/job_feeds.h"
#include "actors/job_stopping.h"
#include "base/memory.h"
#include "thunks/alarm.h"

// About how long a GPU takes to get an item and to ask for the next.
enum { NEXT_CALL_NANOSECONDS = 15 * 1000 };

// They last until the next call.
static Shapes wanted_shapes(Porter *porter, const Job *job) {
  porter->shapes.count = 0;
  shape_tree_append_leaves(NULL, run_feed(job->run)->item, &porter->shapes);
  return porter->shapes;
}

// Each of the next two is called when the feed is ready. A caller may close or reset it meanwhile.

static Status pass_outfeed(Porter *porter, Visit visit, bool is_extra) {
  Item *item;
  Shapes shapes = wanted_shapes(porter, visit.job);
  TRY(is_extra ? feed_borrow_extra(visit.feed, shapes, &item) : feed_borrow(visit.feed, shapes, 0, &item));
  int64_t bytes = item->bytes;
  Status status = fill_item_from_run(porter, item, visit.job->run);
  status = status ? status : feed_commit(item);
  if (status) {
    feed_withdraw(item);
    return status;
  }
  if (is_extra) {
    stopping_count_extra(visit.job, bytes);
  }
  hand_note_pass(visit.job, NULL);
  return NULL;
}

// Leaves `out_passed` alone if the run must try again.
static Status pass_infeed(Porter *porter, Visit visit, bool *out_passed) {
  Item *item;
  Status status = feed_take(visit.feed, NULL, 0, &item);
  if (status_code(status) == STATUS_TIMED_OUT) {
    status_free(status);
    return NULL;
  }
  TRY(status);
  Shapes wanted = wanted_shapes(porter, visit.job);
  if (!shapes_equal(item->shapes, wanted)) {
    hand_drop(visit.job); // Only the item that was taken last can be put back.
    feed_refuse(item, item_mismatch(TO_DEVICE, item->shapes, wanted));
    return NULL;
  }
  status = give_item_to_run(porter, item, visit.job->run);
  if (status) {
    feed_recycle(item, status_copy(status));
    return status;
  }
  hand_note_pass(visit.job, item);
  *out_passed = true;
  return NULL;
}

// For a run that has come to its stop. Returns whether the job has been returned.
static bool stop(Porter *porter, Visit *visit) {
  visit->feed = NULL;
  bool may_end = !visit->job->crew || crew_note_stop(visit->job);
  if (may_end) {
    porter_return(porter, visit->job, status_copy(visit->job->stopping.reason));
  }
  return may_end;
}

// Returns whether the job has been returned.
static bool try_feed(Porter *porter, Visit *visit) {
  Job *job = visit->job;
  bool is_infeed = porter->direction == TO_DEVICE;
  bool has_passed = false;
  Status status = NULL;
  while (!status && !has_passed) {
    bool is_urgent = stopping_is_urgent(job);
    if (stopping_has_arrived(job)) {
      return stop(porter, visit);
    }
    Turn turn;
    status = feed_next_turn(visit->feed, run_feed(job->run)->tag, is_urgent, &turn);
    if (is_infeed && is_urgent && (status || turn == TURN_LATER)) {
      status_free(status);
      return stop(porter, visit);
    }
    if (status) {
      break;
    }
    if (turn == TURN_LATER) {
      return false;
    }
    if (turn == TURN_KERNEL) {
      run_retry_feed(job->run);
      break;
    }
    has_passed = !is_infeed;
    status = is_infeed ? pass_infeed(porter, *visit, &has_passed)
                       : pass_outfeed(porter, *visit, turn == TURN_EXTRA);
  }
  // The rest of its crew may have yet to answer their last items.
  if (is_infeed && job->crew && status_code(status) == STATUS_END_OF_STREAM) {
    job_cancel(job->future, status);
    return false;
  }
  porter_return(porter, job, status);
  return true;
}

static void call_handler(Porter *porter, Job *job) {
  const Feed *feed = run_feed(job->run);
  Item *item = NULL;
  Status status = item_create(feed->is_outfeed ? TO_HOST : TO_DEVICE, feed->channel,
                              wanted_shapes(porter, job), NULL, &item);
  if (!status && feed->is_outfeed) {
    status = fill_item_from_run(porter, item, job->run);
  }
  if (!status && feed->channel == ALARM_CHANNEL) {
    status = status_error(STATUS_INVALID_ARGUMENT, "%.*s", (int)item->bytes, (const char *)item->data);
  }
  if (status) {
    if (item) {
      item_finish(item, NULL);
    }
    porter_return(porter, job, status);
    return;
  }
  runtime_retain(porter->station->runtime, 1);
  item->lender = porter;
  VECTOR_PUSH(NULL, porter->visits, (Visit){job, .item = item});
  job->feed_handler(job->feed_context, item);
}

static void serve(Porter *porter, Job *job) {
  int64_t channel = run_feed(job->run)->channel;
  Visit visit = {job};
  hand_note_arrival(job);
  if (!job_is_handled(job, channel)) {
    visit.feed = feed_find(porter->station, porter->direction, channel);
  } else if (!stopping_has_arrived(job)) {
    call_handler(porter, job);
    return;
  }
  if (!(visit.feed ? try_feed(porter, &visit) : stop(porter, &visit))) {
    VECTOR_PUSH(NULL, porter->visits, visit);
  }
}

static void end_visit(Porter *porter, int position) {
  porter->visits.items[position] = porter->visits.items[--porter->visits.count];
}

static void retry_feeds(Porter *porter) {
  for (int position = porter->visits.count - 1; position >= 0; position--) {
    Visit *visit = &porter->visits.items[position];
    if (visit->feed && try_feed(porter, visit)) {
      end_visit(porter, position);
    }
  }
}

// The position of the visit with this job or this item, or -1.
static int find_visit(const Porter *porter, const void *subject) {
  FOR_EACH (visit, porter->visits) {
    if (visit.job == subject || visit.item == subject) {
      return visit_position;
    }
  }
  return -1;
}

static void recall(Porter *porter, Job *job) {
  int position = find_visit(porter, job);
  Visit *visit = position < 0 ? NULL : &porter->visits.items[position];
  if (visit && visit->item && atomic_exchange(&visit->item->is_claimed, true)) {
    visit->is_recalled = true;
  } else if (visit) {
    end_visit(porter, position);
    Status reason = job->stopping.reason;
    porter_return(porter, job,
                  reason ? status_copy(reason) : status_error(STATUS_CANCELLED, "the work was cancelled"));
  }
}

// A kernel's calls tend to come in a row. Whichever their direction, they are served here, which spares the
// run two trips through the device actor for each.
static void go_on_with_run(Porter *porter, Job *job) {
  int64_t patience = porter->station->device->is_host ? 0 : NEXT_CALL_NANOSECONDS;
  if (run_feed(job->run)->is_on_host && run_pass_to_next_call(job->run, patience)) {
    job_notice_feeds(job);
    serve(porter, job);
  } else {
    porter_return(porter, job, NULL);
  }
}

// The run may have been recalled while its handler had the item.
static void take_back_item(Porter *porter, Item *item, Status status) {
  int position = find_visit(porter, item);
  if (position < 0) {
    item_finish(item, status);
    return;
  }
  Visit visit = porter->visits.items[position];
  end_visit(porter, position);
  if (!status && item->direction == TO_DEVICE) {
    status = give_item_to_run(porter, item, visit.job->run);
  }
  item_finish(item, NULL);
  hand_note_pass(visit.job, NULL);
  if (status || visit.is_recalled || visit.job->stopping.reason) {
    porter_return(porter, visit.job, status);
  } else {
    go_on_with_run(porter, visit.job);
  }
}

static void receive(void *state, Message message) {
  Porter *porter = state;
  switch (message.kind) {
  case MESSAGE_SERVE:
    serve(porter, message.subject);
    break;
  case MESSAGE_RECALL:
    recall(porter, message.subject);
    break;
  case MESSAGE_QUEUE_CHANGED:
    retry_feeds(porter);
    break;
  case MESSAGE_MOVE:
    start_move(porter, message.subject);
    break;
  default:
    take_back_item(porter, message.subject, message.status);
  }
}

static Activity poll(void *state, int64_t *alarm) { // NOLINT(readability-non-const-parameter): a Role's.
  (void)alarm;
  Porter *porter = state;
  if (finish_moves(porter)) {
    retry_feeds(porter);
    return ACTIVITY_PROGRESS;
  }
  return list_is_empty(&porter->moving) ? ACTIVITY_NONE : ACTIVITY_WATCHING;
}

void feed_actor_destroy(Station *station, Direction direction) {
  Porter *porter = station->feed_actors[direction].state;
  if (porter->bus_stream) {
    station->device->platform->destroy_stream(porter->bus_stream);
  }
  finish_moves(porter);
  porter_destroy(&station->feed_actors[direction]);
}

void feed_actor_init(Station *station, Direction direction) {
  static const Role roles[] = {
      [TO_DEVICE] = {"troupe-infeed", receive, poll},
      [TO_HOST] = {"troupe-outfeed", receive, poll},
  };
  porter_init(&station->feed_actors[direction], &roles[direction], station, direction);
  runtime_tune_actor(station, &station->feed_actors[direction]);
}
