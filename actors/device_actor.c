#include "actors/device_actor.h"

#include "actors/handover.h"
#include "actors/job_flow.h"
#include "actors/job_stopping.h"
#include "base/integers.h"
#include "base/memory.h"

// Looking for freed buffers at every poll would slow down a caller who is freeing many.
enum { COLLECTION_NANOSECONDS = 10 * 1000 };

// A feed actor may be about to pass the feed, so a lent run's grace is over only if that gives it back.
static void expire(DeviceActor *actor, Job *job) {
  if (!job->stopping.reason) {
    flow_cancel_between_items(actor, job, time_limit_error());
  } else if (job->stage == STAGE_LENT) {
    actor_tell(job->borrower, (Message){MESSAGE_RECALL, .subject = job});
  } else if (stopping_extend_grace(job)) {
    actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  } else {
    flow_cancel(actor, job, status_copy(job->stopping.reason));
  }
}

static void expire_jobs(DeviceActor *actor) {
  actor->earliest_deadline = NO_DEADLINE;
  for (Link *link = actor->all_jobs.next; link != &actor->all_jobs; link = link->next) {
    Job *job = LINK_OWNER(link, Job, by_age);
    if (job->deadline <= actor->now) {
      expire(actor, job);
    } else {
      actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
    }
  }
}

static Activity poll(void *state, int64_t *alarm) {
  DeviceActor *actor = state;
  actor->has_progressed = false;
  actor->now = clock_nanoseconds();
  if (actor->now >= actor->earliest_deadline) {
    expire_jobs(actor);
  }
  *alarm = actor->earliest_deadline;
  flow_advance(actor);
  flow_start_jobs(actor);
  if (actor->now >= actor->next_collection) {
    buffers_collect(actor->station);
    actor->next_collection = actor->now + COLLECTION_NANOSECONDS;
  }
  if (actor->shutdown && list_is_empty(&actor->all_jobs)) {
    future_complete(actor->shutdown, NULL);
    future_release(actor->shutdown);
    actor->shutdown = NULL;
  }
  if (actor->has_progressed) {
    return ACTIVITY_PROGRESS;
  }
  bool must_watch = actor->must_poll ? actor->jobs_on_stream > 0
                                     : flow_lone_job(actor) && !flow_lone_job(actor)->awaits_notification;
  return must_watch ? ACTIVITY_WATCHING : ACTIVITY_NONE;
}

static void accept_job(DeviceActor *actor, Job *job) {
  list_append(&actor->all_jobs, &job->by_age);
  list_append(&actor->arrivals, &job->by_state);
  actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  if (actor->is_shut_down) {
    flow_finish(actor, job, closed_runtime_error());
  } else if (actor->station->fault) {
    flow_cancel(actor, job, status_copy(actor->station->fault));
  }
}

static void take_back_job(DeviceActor *actor, Job *job, Status status) {
  if (!job->run) {
    flow_finish(actor, job, status);
    return;
  }
  status_keep_first(&job->failure, status);
  if (job->failure) {
    run_cancel(job->run, status_copy(job->failure));
  } else {
    run_pass_feed(job->run);
  }
  flow_set_stage(actor, job, STAGE_WORKING);
  stopping_renew_grace(job);
  actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
}

// A failure ends the jobs that have waited. The next job tries again, as memory may have been freed by then.
static void take_back_compilation(DeviceActor *actor, Compilation *compilation, Status status) {
  Load *load = &compilation->loads[actor->station->index];
  load->is_loading = false;
  load->is_loaded = !status;
  while (status && !list_is_empty(&load->waiting_jobs)) {
    flow_finish(actor, first_job(&load->waiting_jobs), status_copy(status));
  }
  list_append_all(&actor->arrivals, &load->waiting_jobs);
  status_free(status);
  compilation_release(compilation);
}

static void take_event(DeviceActor *actor, Handover *answer) {
  Job *copy = handover_accept(&actor->bench, answer);
  if (copy) {
    list_append(&actor->arrivals, &copy->by_state);
  }
}

static void interrupt(DeviceActor *actor, int64_t age) {
  int64_t latest_start = clock_nanoseconds() - age;
  for (Link *link = actor->all_jobs.next; link != &actor->all_jobs; link = link->next) {
    Job *job = LINK_OWNER(link, Job, by_age);
    if (job->run && job->stage != STAGE_ISSUED && job->started <= latest_start) {
      flow_cancel_between_items(actor, job, status_error(STATUS_CANCELLED, "the run was interrupted"));
    }
  }
}

static void cancel_all(DeviceActor *actor, Status reason) {
  for (Link *link = actor->all_jobs.next; link != &actor->all_jobs; link = link->next) {
    flow_cancel(actor, LINK_OWNER(link, Job, by_age), status_copy(reason));
  }
  status_free(reason);
}

static void shut_down(DeviceActor *actor, Future *done) {
  actor->is_shut_down = true;
  actor->shutdown = done;
  cancel_all(actor, closed_runtime_error());
}

static void receive(void *state, Message message) {
  DeviceActor *actor = state;
  Future *future = message.subject;
  switch (message.kind) {
  case MESSAGE_SUBMIT:
    accept_job(actor, message.subject);
    break;
  case MESSAGE_CANCEL:
    if (future_is_done(future)) {
      status_free(message.status);
    } else {
      flow_cancel_between_items(actor, future->work, message.status);
    }
    future_release(future);
    break;
  case MESSAGE_INTERRUPT:
    interrupt(actor, (int64_t)message.number * NANOSECONDS_PER_MILLISECOND);
    break;
  case MESSAGE_RETURN:
    take_back_job(actor, message.subject, message.status);
    break;
  case MESSAGE_LOADED:
    take_back_compilation(actor, message.subject, message.status);
    break;
  case MESSAGE_RECHECK:
    list_append_all(&actor->arrivals, &actor->watchers);
    break;
  case MESSAGE_NOTIFIED:
    if (!future_is_done(future)) {
      ((Job *)future->work)->awaits_notification = false;
    }
    future_release(future);
    break;
  case MESSAGE_ASK_EVENT:
    handover_consider(message.subject);
    break;
  case MESSAGE_EVENT:
    take_event(actor, message.subject);
    break;
  case MESSAGE_FAULT:
    cancel_all(actor, status_copy(actor->station->fault));
    break;
  case MESSAGE_COLLECT:
    buffers_collect(actor->station);
    break;
  case MESSAGE_SETTLE:
    buffers_collect(actor->station);
    future_complete(future, NULL);
    future_release(future);
    break;
  default:
    shut_down(actor, future);
  }
}

void device_actor_init(Station *station) {
  static const Role role = {"troupe-device", receive, poll};
  DeviceActor *actor = memory_allocate(sizeof *actor);
  actor->station = station;
  actor->bench.device = station->device;
  actor->earliest_deadline = NO_DEADLINE;
  actor->must_poll = !station->device->is_host;
  Link *lists[] = {&actor->all_jobs, &actor->arrivals, &actor->watchers,
                   &actor->queued,   &actor->working,  &actor->issued};
  for (int position = 0; position < COUNT_OF(lists); position++) {
    list_init(lists[position]);
  }
  actor_init(&station->actor, &role, actor, station->runtime->office, station->patience);
}

Status device_actor_open(Station *station) {
  DeviceActor *actor = station->actor.state;
  Device *device = station->device;
  TRY(device->platform->create_stream(device, &actor->bench.stream));
  bool has_peers = station->runtime->devices.count > 1;
  return has_peers ? device->platform->create_stream(device, &actor->bench.early_stream) : NULL;
}

void device_actor_destroy(Station *station) {
  DeviceActor *actor = station->actor.state;
  workbench_destroy(&actor->bench);
  actor_destroy(&station->actor);
  memory_free(actor);
}
