#include "actors/crew.h"

#include "base/memory.h"

typedef struct Crew {
  atomic_int unfinished_jobs;
  Runtime *runtime;
  Gang *gang;
  int size;
  atomic_int unstopped_jobs;
  Future *futures[];
} Crew;

// The others may be parked, or stand at a feed, where they would not hear of it.
static void cancel_others(void *context, int failed_member, Status failure) {
  Crew *crew = context;
  // A cancel must not overtake its job.
  pthread_mutex_lock(&crew->runtime->crew_lock);
  for (int number = 0; number < crew->size; number++) {
    if (number != failed_member) {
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

void crew_submit(Job *const *jobs, int count) {
  Crew *crew = memory_allocate(sizeof *crew + sizeof(Future *) * (size_t)count);
  Runtime *runtime = jobs[0]->station->runtime;
  *crew = (Crew){count, runtime, gang_create(count, cancel_others, crew), count, count};
  for (int number = 0; number < count; number++) {
    crew->futures[number] = future_retain(jobs[number]->future);
    jobs[number]->crew = crew;
    jobs[number]->member = gang_member(crew->gang, number);
    job_admit(jobs[number]);
  }
  Status refusal = NULL;
  int sent = 0;
  pthread_mutex_lock(&runtime->crew_lock);
  while (sent < count && !refusal) {
    refusal = actor_send(&jobs[sent]->station->actor, (Message){MESSAGE_SUBMIT, .subject = jobs[sent]});
    sent += !refusal;
  }
  for (int number = sent; number < count; number++) {
    future_release(crew->futures[number]);
  }
  crew->size = sent;
  pthread_mutex_unlock(&runtime->crew_lock);
  for (int number = sent; number < count; number++) {
    job_complete(jobs[number], status_copy(refusal));
  }
  status_free(refusal);
}

void crew_leave(Job *job, Status failure) {
  Crew *crew = job->crew;
  member_fail(job->member, failure);
  if (--crew->unfinished_jobs > 0) {
    return;
  }
  for (int number = 0; number < crew->size; number++) {
    future_release(crew->futures[number]);
  }
  gang_destroy(crew->gang);
  memory_free(crew);
}
