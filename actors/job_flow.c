#include "actors/job_flow.h"

#include "actors/handover.h"
#include "actors/health.h"
#include "actors/job_stopping.h"
#include "actors/parking.h"
#include "actors/replicas.h"
#include "base/integers.h"

enum {
  // Enough to keep a device busy with tiny calls. A job at a feed does not count.
  MOST_JOBS_ON_STREAM = 64,
  // Each step of a run waits for a step of every other that has started. Two keep the device busy.
  MOST_SHORT_RUNS_AT_WORK = 2,
  // A job that would take more than is left of this waits for the issued ones, and reuses their memory.
  MOST_ISSUED_BYTES = 256 << 20,
};

Job *flow_lone_job(DeviceActor *actor) {
  if (actor->jobs_on_stream != 1) {
    return NULL;
  }
  return first_job(list_is_empty(&actor->issued) ? &actor->working : &actor->issued);
}

static bool is_on_stream(JobStage stage) {
  return stage == STAGE_WORKING || stage == STAGE_ISSUED;
}

void flow_set_stage(DeviceActor *actor, Job *job, JobStage stage) {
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

void flow_cancel(DeviceActor *actor, Job *job, Status reason) {
  if (job->failure) {
    status_free(reason);
    return;
  }
  doom(actor, job, reason);
  doom_followers(actor, job);
}

void flow_cancel_between_items(DeviceActor *actor, Job *job, Status reason) {
  if (stopping_begin(job, reason)) {
    actor->earliest_deadline = smaller(actor->earliest_deadline, job->deadline);
  } else {
    flow_cancel(actor, job, reason);
  }
}

void flow_finish(DeviceActor *actor, Job *job, Status status) {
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
  flow_set_stage(actor, job, STAGE_WAITING);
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
  flow_set_stage(actor, job, STAGE_LENT);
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
      flow_finish(actor, job, NULL);
      return true;
    }
  } else if (actor->jobs_on_stream > 1 || actor->now >= actor->polls_alone_until) {
    ask_for_notification(actor, job);
  }
  if (state != RUN_WORKING && job->stage != STAGE_ISSUED) {
    flow_set_stage(actor, job, STAGE_ISSUED);
    handovers_answer(job);
    list_append_all(&actor->arrivals, &job->dependents);
  }
  return false;
}

void flow_advance(DeviceActor *actor) {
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
    flow_finish(actor, job, NULL);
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
  if (!is_transfer && flow_lone_job(actor)) {
    ask_for_notification(actor, flow_lone_job(actor));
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
    flow_finish(actor, job, status);
  } else if (is_transfer) {
    lend(actor, job, &actor->station->transfer_actors[job->kind == JOB_DOWNLOAD ? TO_HOST : TO_DEVICE]);
  } else {
    job->bytes = bytes;
    flow_set_stage(actor, job, STAGE_WORKING);
    advance(actor, job);
  }
  return true;
}

void flow_start_jobs(DeviceActor *actor) {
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
