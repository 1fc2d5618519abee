#include "actors/job.h"

#include "actors/crew.h"
#include "actors/job_feeds.h"
#include "actors/job_stopping.h"
#include "actors/meetings.h"
#include "actors/scheduler.h"
#include "base/memory.h"

enum { MOST_UNFINISHED_JOBS = 4096 };

Job *job_create(JobKind kind, Station *station, int input_count, int output_count) {
  size_t list_bytes = sizeof(JobInput) * (size_t)input_count + sizeof(Buffer *) * (size_t)output_count;
  Job *job = memory_allocate(sizeof *job + list_bytes);
  job->kind = kind;
  job->station = station;
  job->deadline = NO_DEADLINE;
  job->input_count = input_count;
  job->output_count = output_count;
  job->inputs = (JobInput *)(job + 1);
  job->outputs = (Buffer **)(job->inputs + input_count);
  // The outputs' references are counted here at once, which saves an atomic operation for each.
  job->future = future_create(1 + output_count, station->patience);
  job->future->owner = station;
  job->future->work = job;
  list_init(&job->by_age);
  list_init(&job->by_state);
  list_init(&job->dependents);
  return job;
}

Buffer *job_create_output(Job *job, int position, Shape shape) {
  job->outputs[position] = buffer_create(job->station, shape, job->future);
  job->outputs[position]->is_unplaced = job->is_unplaced;
  return job->outputs[position];
}

// A callback that submits work is let through: its thread may be the one that would make room.
static void take_room(atomic_int *count) {
  for (int seen; (seen = *count) >= MOST_UNFINISHED_JOBS && !on_actor_thread();) {
    word_sleep(count, seen, NO_DEADLINE);
  }
  (*count)++;
}

static void give_back_room(atomic_int *count) {
  if ((*count)-- == MOST_UNFINISHED_JOBS) {
    word_wake(count);
  }
}

void job_admit(Job *job) {
  take_room(&job->station->unfinished_jobs);
  if (job_has_feeds(job)) {
    job_join_feeds(job);
  }
}

static void send_job(Job *job, Actor *actor) {
  Status status = actor_send(actor, (Message){MESSAGE_SUBMIT, .subject = job});
  if (status) {
    status_free(job->failure);
    job_complete(job, status);
  }
}

void job_dispatch(Job *job) {
  job->station->unfinished_jobs++;
  send_job(job, &job->station->actor);
}

void job_submit(Job *job) {
  Runtime *runtime = job->station->runtime;
  if (!needs_scheduler(job)) {
    job_admit(job);
    send_job(job, &job->station->actor);
    return;
  }
  take_room(&runtime->scheduled_jobs);
  job->future->owner = NULL;
  job->future->router = &runtime->scheduler;
  send_job(job, &runtime->scheduler);
}

static void give_back_places(const Job *job) {
  Runtime *runtime = job->station->runtime;
  if (job->future->owner || !job->future->router) {
    give_back_room(&job->station->unfinished_jobs);
  }
  if (job->future->router) {
    give_back_room(&runtime->scheduled_jobs);
  }
  if (job->charge) {
    actor_tell(&runtime->scheduler, (Message){MESSAGE_FINISHED, job->charge, job->station});
  }
}

void job_complete(Job *job, Status status) {
  if (job->crew) {
    crew_leave(job, status);
  }
  status = hand_give_up(job, status);
  job_leave_feeds(job);
  // Early, so that the waiter goes on while this thread tidies up.
  future_complete(job->future, status);
  give_back_places(job);
  future_release(job->future);
  for (int position = 0; position < job->input_count; position++) {
    buffer_release(job->inputs[position].buffer);
  }
  for (int position = 0; position < job->output_count; position++) {
    buffer_release(job->outputs[position]);
  }
  compilation_release(job->compilation);
  device_free(job->staging);
  job_end_meetings(job);
  if (job->owns_host_data) {
    memory_free(job->host_data);
  }
  memory_free(job);
}

void future_send(Future *future, Actor *actor, MessageKind kind, Status status) {
  Status refusal = actor_send(actor, (Message){kind, .subject = future, .status = status});
  if (refusal) {
    status_free(refusal);
    status_free(status);
    future_release(future);
  }
}

void job_send_future(Future *future, MessageKind kind) {
  future_send(future, &((Station *)future->owner)->actor, kind, NULL);
}

void job_cancel(Future *future, Status reason) {
  if ((future->router || future->owner) && !future_is_done(future)) {
    Actor *actor = future->router ? future->router : &((Station *)future->owner)->actor;
    future_send(future_retain(future), actor, MESSAGE_CANCEL, reason);
  } else {
    status_free(reason);
  }
}

Status time_limit_error(void) {
  return status_error(STATUS_TIMED_OUT, "the run passed its time limit");
}

void job_enqueue(Link *queue, Job *job) {
  list_leave(&job->by_state);
  Link *behind = queue;
  if (!list_is_empty(queue) && LINK_OWNER(queue->previous, Job, by_state)->priority < job->priority) {
    for (behind = queue->next; LINK_OWNER(behind, Job, by_state)->priority >= job->priority;) {
      behind = behind->next;
    }
  }
  list_append(behind, &job->by_state);
}
