#include "actors/crew.h"

#include "base/memory.h"

typedef struct Crew {
  atomic_int holders; // Its unfinished jobs, and its submitter.
  Runtime *runtime;
  Gang *gang;
  bool spans_processes;
  int size;
  atomic_int unstopped_jobs;
  Future *futures[]; // By participant. NULL for one that has no job here.
} Crew;

// The others may be parked, or stand at a feed, where they would not hear of it.
static void cancel_others(void *context, int failed_member, Status failure) {
  Crew *crew = context;
  // A cancel must not overtake its job.
  pthread_mutex_lock(&crew->runtime->crew_lock);
  for (int number = 0; number < crew->size; number++) {
    if (number != failed_member && crew->futures[number]) {
      job_cancel(crew->futures[number], status_copy(failure));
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
    crew->futures[number] = future;
  }
  pthread_mutex_unlock(&crew->runtime->crew_lock);
  return number;
}

static void release_crew(Crew *crew) {
  if (--crew->holders > 0) {
    return;
  }
  for (int number = 0; number < crew->size; number++) {
    future_release(crew->futures[number]);
  }
  gang_destroy(crew->gang);
  memory_free(crew);
}

void crew_submit(Job *const *jobs, int count, Conference *conference) {
  Crew *crew = memory_allocate(sizeof *crew + sizeof(Future *) * (size_t)count);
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
