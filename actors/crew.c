#include "actors/crew.h"

#include "base/memory.h"
#include "hlo/limits.h"
#include "thunks/exchange_step.h"

typedef struct {
  Future *future; // NULL for a participant that has no job here.
  Buffer *shown;  // NULL, or an argument that the others may read even if the job never starts.
} Berth;

typedef struct Crew {
  atomic_int holders; // Its unfinished jobs, and its submitter.
  Runtime *runtime;
  Gang *gang;
  bool spans_processes;
  int size;
  atomic_int unstopped_jobs;
  Berth berths[]; // By participant.
} Crew;

// The others may be parked, or stand at a feed, where they would not hear of it.
static void cancel_others(void *context, int failed_member, Status failure) {
  Crew *crew = context;
  // A cancel must not overtake its job.
  pthread_mutex_lock(&crew->runtime->crew_lock);
  for (int number = 0; number < crew->size; number++) {
    if (number != failed_member && crew->berths[number].future) {
      job_cancel(crew->berths[number].future, status_copy(failure));
    }
  }
  pthread_mutex_unlock(&crew->runtime->crew_lock);
}

void crew_cancel_others(const Job *job, Status reason) {
  cancel_others(job->crew, member_number(job->member), reason);
}

bool crew_note_stop(const Job *job) {
  return --job->crew->unstopped_jobs == 0;
}

// Returns the number of the first participant whose job could not be sent, and why.
static int send_jobs(Crew *crew, Job *const *jobs, Status *out_refusal) {
  int number = 0;
  pthread_mutex_lock(&crew->runtime->crew_lock);
  for (; number < crew->size; number++) {
    Job *job = jobs[number];
    Future *future = job ? future_retain(job->future) : NULL;
    *out_refusal = job ? actor_send(&job->station->actor, (Message){MESSAGE_SUBMIT, .subject = job}) : NULL;
    if (*out_refusal) {
      future_release(future);
      break;
    }
    crew->berths[number].future = future;
  }
  pthread_mutex_unlock(&crew->runtime->crew_lock);
  return number;
}

static void release_crew(Crew *crew) {
  if (--crew->holders > 0) {
    return;
  }
  for (int number = 0; number < crew->size; number++) {
    future_release(crew->berths[number].future);
    if (crew->berths[number].shown) {
      buffer_release(crew->berths[number].shown);
    }
  }
  gang_destroy(crew->gang);
  memory_free(crew);
}

// The exchange of an argument with which the job's program begins, or NULL.
static const Thunk *opening_exchange(const Job *job) {
  const Future *compiled = job->compilation->future;
  if (!job->station->device->reaches_peers || !future_is_done(compiled) || compiled->error) {
    return NULL;
  }
  const Executable *executable = job->compilation->executable;
  const Thunk *first = executable->root->children.count ? executable->root->children.items[0] : NULL;
  return first && first->kind == THUNK_EXCHANGE && first->slices.items[0].space == SPACE_PARAMETER &&
                 exchange_has_fixed_pieces(executable, first)
             ? first
             : NULL;
}

// If those arguments are ready, each device can start when its job arrives, and need not wait for the last.
static void show_opening_pieces(Crew *crew, Job *const *jobs) {
  const Thunk *opening = opening_exchange(jobs[0]);
  if (!opening) {
    return;
  }
  Slice slice = opening->slices.items[0];
  const void *pieces[MAX_GRID_SIZE];
  for (int number = 0; number < crew->size; number++) {
    const Buffer *argument = jobs[number]->inputs[slice.index].buffer;
    // A destination may overlap the argument.
    if (!future_is_done(argument->future) || argument->future->error || jobs[number]->has_destinations) {
      return;
    }
    pieces[number] = (char *)argument->allocation->address + slice.offset;
  }
  for (int number = 0; number < crew->size; number++) {
    crew->berths[number].shown = buffer_retain(jobs[number]->inputs[slice.index].buffer);
  }
  gang_show_pieces(crew->gang, opening->exchange, pieces);
}

void crew_submit(Job *const *jobs, int count, Conference *conference) {
  Crew *crew = memory_allocate(sizeof *crew + sizeof(Berth) * (size_t)count);
  *crew = (Crew){.holders = 1, .gang = gang_create(count, conference, cancel_others, crew), .size = count};
  for (int number = 0; number < count; number++) {
    Job *job = jobs[number];
    crew->spans_processes |= !job;
    if (job) {
      crew->holders++;
      crew->unstopped_jobs++;
      crew->runtime = job->station->runtime;
      job->crew = crew;
      job->member = gang_member(crew->gang, number);
      job_admit(job);
    }
  }
  if (!conference) {
    show_opening_pieces(crew, jobs);
  }
  Status refusal = NULL;
  for (int number = send_jobs(crew, jobs, &refusal); number < count; number++) {
    if (jobs[number]) {
      job_complete(jobs[number], status_copy(refusal));
    }
  }
  status_free(refusal);
  release_crew(crew);
}

bool crew_spans_processes(const Crew *crew) {
  return crew->spans_processes;
}

void crew_leave(Job *job, Status failure) {
  member_fail(job->member, failure);
  release_crew(job->crew);
}
