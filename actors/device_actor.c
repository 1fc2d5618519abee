// A job moves from list to list. It arrives; is parked with whatever it must wait for, and arrives again when
// that is over; queues for room on the stream; works; and is issued. Jobs that share no buffer and no feed
// may pass each other.
#include "actors/device_actor.h"

#include "actors/handover.h"
#include "actors/health.h"
#include "actors/job_stopping.h"
#include "actors/job_work.h"
#include "actors/parking.h"
#include "actors/replicas.h"
#include "base/integers.h"
#include "base/memory.h"

enum {
  // Enough to keep a device busy with tiny calls. A job at a feed does not count.
  MOST_JOBS_ON_STREAM = 64,
  // Each step of a run waits for a step of every other that has started. Two keep the device busy.
  MOST_SHORT_RUNS_AT_WORK = 2,
  // A job that would take more than is left of this waits for the issued ones, and reuses their memory.
  MOST_ISSUED_BYTES = 256 << 20,
  // Looking for freed buffers at every poll would slow down a caller who is freeing many.
  COLLECTION_NANOSECONDS = 10 * 1000,
};

typedef struct {
  Station *station;
  Workbench bench;
  Link all_jobs;
  Link arrivals;
  Link watchers; // Parked until a future of another actor's is done.
  Link queued;   // For room on the stream.
  Link working;
  Link issued; // In the stream's order.
  int jobs_on_stream;
  int64_t issued_bytes;
  bool is_short_of_memory; // Nothing starts until an issued job has ended.
  bool has_progressed;
  int64_t now; // When the poll began.
  int64_t earliest_deadline;
  int64_t next_collection;
  bool must_poll;            // The stream does not notify.
  int64_t polls_alone_until; // Short work with the stream to itself ends before a notification would pay.
  bool is_shut_down;
  Future *shutdown;
} DeviceActor;

// The job on the stream, if there is just one.
static Job *lone_job(DeviceActor *actor) {
  if (actor->jobs_on_stream != 1) {
    return NULL;
  }
  return first_job(list_is_empty(&actor->issued) ? &actor->working : &actor->issued);
}

static bool is_on_stream(JobStage stage) {
  return stage == STAGE_WORKING || stage == STAGE_ISSUED;
}

static void set_stage(DeviceActor *actor, Job *job, JobStage stage) {
  int change = is_on_stream(stage) - is_on_stream(job->stage);
  count_busy_time(&actor->station->counters, actor->jobs_on_stream, change, actor->now);
  actor->jobs_on_stream += change;
  actor->issued_bytes += job->bytes * ((stage == STAGE_ISSUED) - (job->stage == STAGE_ISSUED));
  job->stage = stage;
  actor->has_progressed = true;
  actor->polls_alone_until = actor->now + actor->station->patience;
  list_leave(&job->by_state);
  if (is_on_stream(stage)) {
    list_append(stage == STAGE_WORKING ? &actor->working : &actor->issued, &job->by_state);
  }
}

// The unfinished job of this actor's that fills a buffer, or NULL.
static Job *producer_of(const DeviceActor *actor, const Buffer *buffer) {
  return buffer->station == actor->station && !future_is_done(buffer->future) ? buffer->future->work : NULL;
}

// ---- Ending

// Marks a job as failed, and hurries it to its end.
static void doom(DeviceActor *actor, Job *job, Status reason) {
  job->failure = reason;
  if (job->stage == STAGE_WAITING) {
    list_append(&actor->arrivals, &job->by_state);
  } else if (job->stage == STAGE_LENT) {
    if (job->run) {
      actor_tell(job->borrower, (Message){MESSAGE_RECALL, .subject = job});
    }
  } else if (job->run && !job->has_ended) {
    run_cancel(job->run, status_copy(reason));
  }
}

static Status failure_of_producers(const DeviceActor *actor, const Job *job) {
  for (int position = 0; position < job->input_count; position++) {
    const Job *producer = producer_of(actor, job->inputs[position].buffer);
    if (producer && producer->failure) {
      return producer->failure;
    }
  }
  return NULL;
}

// Jobs that followed a failed one onto the stream are working on garbage. All are younger than it.
static void doom_followers(DeviceActor *actor, Job *failed) {
  if (failed->stage != STAGE_ISSUED) {
    return;
  }
  for (Link *link = failed->by_age.next; link != &actor->all_jobs; link = link->next) {
    Job *job = LINK_OWNER(link, Job, by_age);
    Status failure = job->follows_stream && !job->failure ? failure_of_producers(actor, job) : NULL;
    if (failure) {
      doom(actor, job, status_copy(failure));
    }
  }
}

// Takes over the reason. The first one holds.
static void cancel(DeviceActor *actor, Job *job, Status reason) {
  if (job->failure) {
    status_free(reason);
    return;
  }
  doom(actor, job, reason);
  doom_followers(actor, job);
}

static void cancel_between_items(DeviceActor *actor, Job *job, Status reason) {
  if (stopping_begin(job, reason)) {
    actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  } else {
    cancel(actor, job, reason);
  }
}

// Takes over `status`, which is why the job could not start, or NULL.
static void finish(DeviceActor *actor, Job *job, Status status) {
  job->has_ended = true;
  Status outcome = work_end(&actor->bench, job);
  if (!status) {
    status = outcome;
  }
  if (status_code(status) == STATUS_DEVICE_FAULT || status_code(job->failure) == STATUS_DEVICE_FAULT) {
    check_health(actor->station->runtime);
  }
  if (status && !job->failure) {
    job->failure = job->kind == JOB_RUN && status_code(status) == STATUS_OUT_OF_MEMORY
                       ? status_context(status, "running %s", job->compilation->interface.name)
                       : status;
    doom_followers(actor, job);
  } else {
    status_free(status);
  }
  actor->is_short_of_memory = false;
  handovers_drop(job);
  work_count(job);
  set_stage(actor, job, STAGE_WAITING);
  list_leave(&job->by_age);
  list_append_all(&actor->arrivals, &job->dependents);
  job_complete(job, job->failure);
}

// ---- Work on the stream

static void send_notification(void *future) {
  job_send_future(future, MESSAGE_NOTIFIED);
}

// Polling would take a core from a CPU device, so the actor has itself woken when the job's work has passed.
static void ask_for_notification(DeviceActor *actor, Job *job) {
  if (actor->must_poll || job->awaits_notification || job->has_ended) {
    return;
  }
  job->awaits_notification = true;
  Status status = work_notify(&actor->bench, job, send_notification, future_retain(job->future));
  if (status) {
    actor->must_poll = true;
    future_release(job->future);
    status_free(status);
  }
}

static void lend(DeviceActor *actor, Job *job, Actor *borrower) {
  set_stage(actor, job, STAGE_LENT);
  job->borrower = borrower;
  Status status = actor_send(borrower, (Message){MESSAGE_SERVE, .subject = job});
  if (status) {
    actor_tell(&actor->station->actor, (Message){MESSAGE_RETURN, .subject = job, .status = status});
  }
}

static bool has_unfinished_producer(const DeviceActor *actor, const Job *job) {
  for (int position = 0; job->follows_stream && position < job->input_count; position++) {
    if (producer_of(actor, job->inputs[position].buffer)) {
      return true;
    }
  }
  return false;
}

// Returns whether the job has finished.
static bool advance(DeviceActor *actor, Job *job) {
  RunState state = job->has_ended ? RUN_FINISHED : work_advance(&actor->bench, job);
  if (state == RUN_WANTS_ITEM || state == RUN_HAS_ITEM) {
    lend(actor, job, &actor->station->feed_actors[state == RUN_WANTS_ITEM ? TO_DEVICE : TO_HOST]);
    return false;
  }
  if (state == RUN_FINISHED) {
    job->has_ended = true;
    // Otherwise it lines up behind its producers, whose outcome is part of its own.
    if (!has_unfinished_producer(actor, job)) {
      finish(actor, job, NULL);
      return true;
    }
  } else if (actor->jobs_on_stream > 1 || actor->now >= actor->polls_alone_until) {
    ask_for_notification(actor, job);
  }
  if (state != RUN_WORKING && job->stage != STAGE_ISSUED) {
    set_stage(actor, job, STAGE_ISSUED);
    handovers_answer(job);
    list_append_all(&actor->arrivals, &job->dependents);
  }
  return false;
}

static void advance_all(DeviceActor *actor) {
  while (!list_is_empty(&actor->issued) && advance(actor, first_job(&actor->issued))) {
  }
  for (Link *link = actor->working.next; link != &actor->working;) {
    Job *job = LINK_OWNER(link, Job, by_state);
    link = link->next;
    advance(actor, job);
  }
}

// ---- Starting

// Returns whether the job has been parked or has ended.
static bool set_aside(DeviceActor *actor, Job *job) {
  Link *parking = find_parking(job, &actor->all_jobs, &actor->watchers);
  if (parking) {
    list_append(parking, &job->by_state);
    return true;
  }
  if (job->failure || job->only_loads) {
    finish(actor, job, NULL);
    return true;
  }
  return false;
}

// A small download of a finished buffer goes that way too if it would stand behind unrelated work.
static bool goes_to_transfer_actor(const DeviceActor *actor, const Job *job) {
  return job_is_large_transfer(job) || job_crosses_platforms(job) ||
         (job->kind == JOB_DOWNLOAD && !job->follows_stream && actor->jobs_on_stream > 0);
}

static int count_short_runs_at_work(const DeviceActor *actor) {
  int count = 0;
  for (Link *link = actor->working.next; link != &actor->working; link = link->next) {
    const Job *job = LINK_OWNER(link, Job, by_state);
    count += job->run && run_is_on_first_pass(job->run);
  }
  return count;
}

static bool has_room(const DeviceActor *actor, int64_t bytes) {
  if (actor->is_short_of_memory || actor->jobs_on_stream >= MOST_JOBS_ON_STREAM ||
      count_short_runs_at_work(actor) >= MOST_SHORT_RUNS_AT_WORK) {
    return false;
  }
  return list_is_empty(&actor->issued) || bytes <= larger(MOST_ISSUED_BYTES - actor->issued_bytes, 0);
}

// Returns false if the job must wait for room.
static bool try_to_start(DeviceActor *actor, Job *job) {
  bool is_transfer = goes_to_transfer_actor(actor, job);
  // With an empty stream there is always room, and a lone call should not pay for adding up its sizes.
  int64_t bytes = is_transfer || list_is_empty(&actor->issued) ? 0 : work_memory(job);
  if (is_transfer ? job->output_count && actor->is_short_of_memory : !has_room(actor, bytes)) {
    return false;
  }
  // A job that has been alone asks now, or its notification would stand behind this one's work.
  if (!is_transfer && lone_job(actor)) {
    ask_for_notification(actor, lone_job(actor));
  }
  buffers_collect(actor->station);
  Status status = is_transfer ? work_allocate(job) : work_start(&actor->bench, job);
  if (status_code(status) == STATUS_OUT_OF_MEMORY && replicas_drop(actor->station)) {
    status_free(status);
    return try_to_start(actor, job);
  }
  if (status_code(status) == STATUS_OUT_OF_MEMORY && !list_is_empty(&actor->issued)) {
    status_free(status);
    actor->is_short_of_memory = true;
    return false;
  }
  job->started = actor->now;
  if (status) {
    finish(actor, job, status);
  } else if (is_transfer) {
    lend(actor, job, &actor->station->transfer_actors[job->kind == JOB_DOWNLOAD ? TO_HOST : TO_DEVICE]);
  } else {
    job->bytes = bytes;
    set_stage(actor, job, STAGE_WORKING);
    advance(actor, job);
  }
  return true;
}

static void start_jobs(DeviceActor *actor) {
  Job *job;
  while ((job = first_job(&actor->queued)) && (set_aside(actor, job) || try_to_start(actor, job))) {
  }
  while ((job = first_job(&actor->arrivals))) {
    if (set_aside(actor, job)) {
      continue;
    }
    bool is_next = list_is_empty(&actor->queued) || goes_to_transfer_actor(actor, job);
    if (!is_next || !try_to_start(actor, job)) {
      job_enqueue(&actor->queued, job);
    }
  }
}

// ---- The loop

// A feed actor may be about to pass the feed, so a lent run's grace is over only if that gives it back.
static void expire(DeviceActor *actor, Job *job) {
  if (!job->stopping.reason) {
    cancel_between_items(actor, job, time_limit_error());
  } else if (job->stage == STAGE_LENT) {
    actor_tell(job->borrower, (Message){MESSAGE_RECALL, .subject = job});
  } else if (stopping_extend_grace(job)) {
    actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  } else {
    cancel(actor, job, status_copy(job->stopping.reason));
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
  advance_all(actor);
  start_jobs(actor);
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
  bool must_watch =
      actor->must_poll ? actor->jobs_on_stream > 0 : lone_job(actor) && !lone_job(actor)->awaits_notification;
  return must_watch ? ACTIVITY_WATCHING : ACTIVITY_NONE;
}

static void accept_job(DeviceActor *actor, Job *job) {
  list_append(&actor->all_jobs, &job->by_age);
  list_append(&actor->arrivals, &job->by_state);
  actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  if (actor->is_shut_down) {
    finish(actor, job, closed_runtime_error());
  } else if (actor->station->fault) {
    cancel(actor, job, status_copy(actor->station->fault));
  }
}

static void take_back_job(DeviceActor *actor, Job *job, Status status) {
  if (!job->run) {
    finish(actor, job, status);
    return;
  }
  if (job->failure) {
    status_free(status);
  } else {
    job->failure = status;
  }
  if (job->failure) {
    run_cancel(job->run, status_copy(job->failure));
  } else {
    run_pass_feed(job->run);
  }
  set_stage(actor, job, STAGE_WORKING);
  stopping_renew_grace(job);
  actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
}

// A failure ends the jobs that have waited. The next job tries again, as memory may have been freed by then.
static void take_back_compilation(DeviceActor *actor, Compilation *compilation, Status status) {
  Load *load = &compilation->loads[actor->station->index];
  load->is_loading = false;
  load->is_loaded = !status;
  while (status && !list_is_empty(&load->waiting_jobs)) {
    finish(actor, first_job(&load->waiting_jobs), status_copy(status));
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
      cancel_between_items(actor, job, status_error(STATUS_CANCELLED, "the run was interrupted"));
    }
  }
}

static void cancel_all(DeviceActor *actor, Status reason) {
  for (Link *link = actor->all_jobs.next; link != &actor->all_jobs; link = link->next) {
    cancel(actor, LINK_OWNER(link, Job, by_age), status_copy(reason));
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
      cancel_between_items(actor, future->work, message.status);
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
