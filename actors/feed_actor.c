#include "actors/feed_actor.h"

#include "actors/feed.h"
#include "actors/item_moves.h"
#include "actors/job_feeds.h"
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

// Each of the next two is called when the feed is ready, and leaves `out_passed` alone if the run must try
// again. A caller may close or reset the feed meanwhile.

static Status pass_outfeed(Porter *porter, Visit visit, bool *out_passed) {
  Item *item;
  *out_passed = true;
  TRY(feed_borrow(visit.feed, wanted_shapes(porter, visit.job), 0, &item));
  Status status = fill_item_from_run(porter, item, visit.job->run);
  status = status ? status : feed_commit(item);
  if (status) {
    feed_withdraw(item);
  }
  return status;
}

static Status pass_infeed(Porter *porter, Visit visit, bool *out_passed) {
  Item *item;
  Status status = feed_take(visit.feed, NULL, 0, &item);
  if (status_code(status) == STATUS_TIMED_OUT) {
    status_free(status);
    return NULL;
  }
  TRY(status);
  Shapes wanted = wanted_shapes(porter, visit.job);
  status = shapes_equal(item->shapes, wanted) ? NULL : item_mismatch(TO_DEVICE, item->shapes, wanted);
  if (status && item->taken) {
    feed_recycle(item, status);
    return NULL;
  }
  status = status ? status : give_item_to_run(porter, item, visit.job->run);
  feed_recycle(item, status_copy(status));
  *out_passed = true;
  return status;
}

// Returns whether the job has been returned.
static bool try_feed(Porter *porter, Visit visit) {
  bool has_passed = false;
  Status status = NULL;
  while (!status && !has_passed) {
    Turn turn;
    status = feed_next_turn(visit.feed, run_feed(visit.job->run)->tag, &turn);
    if (status) {
      break;
    }
    if (turn == TURN_LATER) {
      return false;
    }
    if (turn == TURN_KERNEL) {
      run_retry_feed(visit.job->run);
      break;
    }
    status = (porter->direction == TO_DEVICE ? pass_infeed : pass_outfeed)(porter, visit, &has_passed);
  }
  porter_return(porter, visit.job, status);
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
  if (job_is_handled(job, run_feed(job->run)->channel)) {
    call_handler(porter, job);
    return;
  }
  Visit visit = {job, feed_find(porter->station, porter->direction, run_feed(job->run)->channel)};
  if (!try_feed(porter, visit)) {
    VECTOR_PUSH(NULL, porter->visits, visit);
  }
}

static void end_visit(Porter *porter, int position) {
  porter->visits.items[position] = porter->visits.items[--porter->visits.count];
}

static void retry_feeds(Porter *porter) {
  for (int position = porter->visits.count - 1; position >= 0; position--) {
    Visit visit = porter->visits.items[position];
    if (visit.feed && try_feed(porter, visit)) {
      end_visit(porter, position);
    }
  }
}

// Ends the visit with this job or this item, and returns its job, or NULL if there is no such visit.
static Job *end_visit_of(Porter *porter, const void *subject) {
  for (int position = 0; position < porter->visits.count; position++) {
    Visit visit = porter->visits.items[position];
    if (visit.job == subject || visit.item == subject) {
      end_visit(porter, position);
      return visit.job;
    }
  }
  return NULL;
}

// A kernel's calls tend to come in a row. Whichever their direction, they are served here, which spares the
// run two trips through the device actor for each.
static void go_on_with_run(Porter *porter, Job *job, Status status) {
  int64_t patience = porter->station->device->is_host ? 0 : NEXT_CALL_NANOSECONDS;
  if (!status && run_feed(job->run)->is_on_host && run_pass_to_next_call(job->run, patience)) {
    job_notice_feeds(job);
    call_handler(porter, job);
  } else {
    porter_return(porter, job, status);
  }
}

// The run may have been recalled while its handler had the item.
static void take_back_item(Porter *porter, Item *item, Status status) {
  Job *job = end_visit_of(porter, item);
  if (job && !status && item->direction == TO_DEVICE) {
    status = give_item_to_run(porter, item, job->run);
  }
  item_finish(item, NULL);
  if (job) {
    go_on_with_run(porter, job, status);
  } else {
    status_free(status);
  }
}

static void receive(void *state, Message message) {
  Porter *porter = state;
  switch (message.kind) {
  case MESSAGE_SERVE:
    serve(porter, message.subject);
    break;
  case MESSAGE_RECALL:
    if (end_visit_of(porter, message.subject)) {
      porter_return(porter, message.subject, status_error(STATUS_CANCELLED, "the work was cancelled"));
    }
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
