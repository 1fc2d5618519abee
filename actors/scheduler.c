// A job arrives; waits until all its inputs have a device, and, if it has none itself, until they are ready;
// queues for room on some device; and is passed on. One that fails here is passed on all the same, and its
// device actor ends it.
#include "actors/scheduler.h"

#include "actors/placement.h"
#include "actors/replicas.h"
#include "base/integers.h"
#include "base/memory.h"

typedef struct {
  Floor floor;
  Link all_jobs;
  Link arrivals;
  Link ready; // By priority, and then by when they became ready.
  int64_t earliest_deadline;
  bool is_shut_down;
} Scheduler;

bool needs_scheduler(const Job *job) {
  if (job->station->runtime->devices.count == 1) {
    return false;
  }
  for (int position = 0; position < job->input_count; position++) {
    const Station *station = buffer_settled_station(job->inputs[position].buffer);
    if (!station || (job->kind == JOB_RUN && station != job->station)) {
      return true;
    }
  }
  return job->is_unplaced;
}

// The job with this future, if the scheduler still has it. One that could not be sent here is done already.
static Job *held_job(const Future *future) {
  return future->router && !future->owner && !future_is_done(future) ? future->work : NULL;
}

// ---- Passing on

static Buffer *start_copy(Buffer *original, Station *station) {
  Job *job = job_create(JOB_COPY, station, 1, 1);
  job->inputs[0].buffer = buffer_retain(original);
  job->size = shape_bytes(original->shape);
  Buffer *copy = job_create_output(job, 0, original->shape);
  job_dispatch(job);
  return copy;
}

// A donated argument moves. Any other gets a replica, unless the host program may change it between runs.
static void fetch_input(JobInput *input, Station *station) {
  Buffer *original = input->buffer;
  original->read_count++;
  if (original->station == station) {
    return;
  }
  input->buffer = replica_find(original, station);
  if (!input->buffer) {
    input->buffer = start_copy(original, station);
    if (!input->is_donated && !original->is_foreign) {
      replica_keep(original, input->buffer);
    }
  }
  buffer_release(original);
}

static void give_station(Job *job, Station *station) {
  job->station = station;
  for (int position = 0; position < job->output_count; position++) {
    job->outputs[position]->station = station;
  }
  if (job->compilation) {
    Compilation *first = job->compilation;
    job->compilation = compilation_retain(compilation_for(first, station));
    compilation_release(first);
  }
}

static void pass_on(Scheduler *scheduler, Job *job, Station *station) {
  if (job->is_unplaced) {
    give_station(job, station);
  }
  if (job->kind == JOB_RUN && !job->failure) {
    for (int position = 0; position < job->input_count; position++) {
      fetch_input(&job->inputs[position], station);
    }
    if (job->is_unplaced) {
      floor_charge(&scheduler->floor, job);
    }
  }
  list_leave(&job->by_age);
  list_leave(&job->by_state);
  list_append_all(&scheduler->arrivals, &job->dependents);
  job->future->owner = station;
  job_dispatch(job);
}

// Takes over the reason. The first one holds.
static void fail(Scheduler *scheduler, Job *job, Status reason) {
  status_keep_first(&job->failure, reason);
  list_append(&scheduler->arrivals, &job->by_state);
}

// ---- Waiting

static void send_recheck(void *future, const struct troupe_error *error) {
  (void)error;
  future_send(future, ((Future *)future)->router, MESSAGE_RECHECK, NULL);
}

// Returns whether the job has been set aside for this future, or has failed with it.
static bool must_wait(Scheduler *scheduler, Job *job, Future *future) {
  if (!future_is_done(future)) {
    list_leave(&job->by_state);
    future_listen(future, send_recheck, future_retain(job->future));
    return true;
  }
  if (future->error) {
    fail(scheduler, job, status_copy(future->error));
  }
  return future->error != NULL;
}

// The one device on which all of a job's unfinished inputs are being made, or NULL.
static Station *only_producer(const Job *job) {
  Station *station = NULL;
  for (int position = 0; position < job->input_count; position++) {
    const Buffer *input = job->inputs[position].buffer;
    if (!future_is_done(input->future)) {
      if (station && station != input->station) {
        return NULL;
      }
      station = input->station;
    }
  }
  return station;
}

static void examine_run(Scheduler *scheduler, Job *job) {
  for (const Compilation *kind = job->compilation; kind; kind = kind->next_kind) {
    if (must_wait(scheduler, job, kind->future)) {
      return;
    }
  }
  Station *producer = is_short_run(job) ? only_producer(job) : NULL;
  if (producer && floor_has_room(&scheduler->floor, producer)) {
    pass_on(scheduler, job, producer);
    return;
  }
  for (int position = job->input_count - 1; position >= 0; position--) {
    if (must_wait(scheduler, job, job->inputs[position].buffer->future)) {
      return;
    }
  }
  job_enqueue(&scheduler->ready, job);
}

static void examine(Scheduler *scheduler, Job *job) {
  for (int position = job->input_count - 1; position >= 0 && !job->failure; position--) {
    Job *producer = held_job(job->inputs[position].buffer->future);
    if (producer) {
      list_append(&producer->dependents, &job->by_state);
      return;
    }
  }
  if (job->failure || !job->is_unplaced) {
    pass_on(scheduler, job, job->station);
  } else if (job->kind == JOB_DOWNLOAD) {
    pass_on(scheduler, job, job->inputs[0].buffer->station);
  } else {
    examine_run(scheduler, job);
  }
}

// ---- The loop

static void expire_jobs(Scheduler *scheduler, int64_t now) {
  scheduler->earliest_deadline = NO_DEADLINE;
  for (Link *link = scheduler->all_jobs.next; link != &scheduler->all_jobs; link = link->next) {
    Job *job = LINK_OWNER(link, Job, by_age);
    if (job->deadline <= now) {
      fail(scheduler, job, time_limit_error());
    } else {
      scheduler->earliest_deadline = smaller(scheduler->earliest_deadline, job->deadline);
    }
  }
}

static bool take_step(Scheduler *scheduler) {
  Job *job = first_job(&scheduler->arrivals);
  if (job) {
    examine(scheduler, job);
    return true;
  }
  job = first_job(&scheduler->ready);
  Station *station = job ? floor_choose(&scheduler->floor, job) : NULL;
  if (station) {
    pass_on(scheduler, job, station);
  }
  return station != NULL;
}

static Activity poll(void *state, int64_t *alarm) {
  Scheduler *scheduler = state;
  if (list_is_empty(&scheduler->all_jobs)) {
    return ACTIVITY_NONE;
  }
  int64_t now = clock_nanoseconds();
  if (now >= scheduler->earliest_deadline) {
    expire_jobs(scheduler, now);
  }
  *alarm = smaller(scheduler->earliest_deadline, now + STALL_TIME / 4);
  floor_survey(&scheduler->floor, now);
  Activity activity = ACTIVITY_NONE;
  while (take_step(scheduler)) {
    activity = ACTIVITY_PROGRESS;
  }
  return activity;
}

static void accept_job(Scheduler *scheduler, Job *job) {
  list_append(&scheduler->all_jobs, &job->by_age);
  list_append(&scheduler->arrivals, &job->by_state);
  scheduler->earliest_deadline = smaller(scheduler->earliest_deadline, job->deadline);
  if (scheduler->is_shut_down) {
    job->failure = closed_runtime_error();
  }
}

static void shut_down(Scheduler *scheduler) {
  scheduler->is_shut_down = true;
  for (Link *link = scheduler->all_jobs.next; link != &scheduler->all_jobs; link = link->next) {
    fail(scheduler, LINK_OWNER(link, Job, by_age), closed_runtime_error());
  }
  while (take_step(scheduler)) {
  }
}

static void receive(void *state, Message message) {
  Scheduler *scheduler = state;
  Future *future = message.subject;
  switch (message.kind) {
  case MESSAGE_SUBMIT:
    accept_job(scheduler, message.subject);
    return;
  case MESSAGE_FINISHED:
    floor_discharge(&scheduler->floor, message.subject, message.number);
    return;
  case MESSAGE_CANCEL:
    if (!held_job(future)) {
      future_send(future, &((Station *)future->owner)->actor, MESSAGE_CANCEL, message.status);
      return;
    }
    fail(scheduler, held_job(future), message.status);
    break;
  case MESSAGE_RECHECK:
    if (held_job(future)) {
      list_append(&scheduler->arrivals, &held_job(future)->by_state);
    }
    break;
  default:
    shut_down(scheduler);
    future_complete(future, NULL);
  }
  future_release(future);
}

void scheduler_actor_init(Runtime *runtime) {
  static const Role role = {"troupe-schedule", receive, poll};
  Scheduler *scheduler = memory_allocate(sizeof *scheduler);
  scheduler->floor = floor_create(runtime);
  scheduler->earliest_deadline = NO_DEADLINE;
  list_init(&scheduler->all_jobs);
  list_init(&scheduler->arrivals);
  list_init(&scheduler->ready);
  actor_init(&runtime->scheduler, &role, scheduler, runtime->office, runtime->stations[0].patience);
}

void scheduler_actor_destroy(Runtime *runtime) {
  Scheduler *scheduler = runtime->scheduler.state;
  memory_free(scheduler->floor.seats);
  memory_free(scheduler);
  actor_destroy(&runtime->scheduler);
}
