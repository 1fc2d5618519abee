#include "actors/parking.h"

#include "actors/crew.h"
#include "actors/handover.h"
#include "actors/job_feeds.h"

enum { MOST_UPLOADED_AHEAD = 1 << 30 };

static void send_recheck(void *context, const struct troupe_error *error) {
  (void)error;
  Station *station = context;
  actor_tell(&station->actor, (Message){MESSAGE_RECHECK});
}

static Link *watch(Link *watchers, Job *job, Future *future) {
  if (job->watched != future) {
    job->watched = future;
    future_listen(future, send_recheck, job->station);
  }
  return watchers;
}

// Each `wait_for` function returns the list in which the job must be parked, or NULL, and may fail the job.

static Link *wait_for_program(Job *job, Link *watchers) {
  Compilation *compilation = job->compilation;
  Load *load = &compilation->loads[job->station->index];
  if (load->is_loaded) {
    return NULL;
  }
  if (!future_is_done(compilation->future)) {
    return watch(watchers, job, compilation->future);
  }
  job->failure = status_copy(compilation->future->error);
  if (!job->failure && !load->is_loading) {
    Message message = {MESSAGE_LOAD, .subject = compilation_retain(compilation)};
    job->failure = actor_send(&job->station->loader, message);
    load->is_loading = !job->failure;
    if (job->failure) {
      compilation_release(compilation);
    }
  }
  return job->failure ? NULL : &load->waiting_jobs;
}

static Link *wait_for_other_device(Job *job, Future *source, Link *watchers) {
  if (job->source_event) {
    return NULL;
  }
  if (job->kind == JOB_COPY && job->watched != source && !job_crosses_platforms(job)) {
    handover_ask(job);
  }
  return watch(watchers, job, source);
}

static Link *wait_for_inputs(Job *job, Link *watchers) {
  // Transfer and feed actors, and the rest of a crew, read on streams of their own.
  bool can_follow = !job_is_large_transfer(job) && !job_has_feeds(job) && !job->crew;
  bool follows = false;
  // The last inputs tend to be ready last, so this order parks a job less often.
  for (int position = job->input_count - 1; position >= 0; position--) {
    Buffer *input = job->inputs[position].buffer;
    if (future_is_done(input->future)) {
      if (input->future->error) {
        job->failure = status_copy(input->future->error);
        return NULL;
      }
    } else if (input->station != job->station) {
      return wait_for_other_device(job, input->future, watchers);
    } else {
      Job *producer = input->future->work;
      if (!can_follow || producer->stage != STAGE_ISSUED || producer->failure) {
        return &producer->dependents;
      }
      follows = true;
    }
  }
  job->follows_stream = follows;
  return NULL;
}

static Link *wait_for_turn_at_feeds(const Job *job, const Link *all_jobs) {
  for (Link *link = job->by_age.previous; link != all_jobs; link = link->previous) {
    Job *older = LINK_OWNER(link, Job, by_age);
    if (job_has_feeds(older) && jobs_share_a_feed(job, older)) {
      return &older->dependents;
    }
  }
  return NULL;
}

static Link *wait_for_older_crews(const Job *job, const Link *all_jobs) {
  for (Link *link = job->by_age.previous; link != all_jobs; link = link->previous) {
    Job *older = LINK_OWNER(link, Job, by_age);
    if (older->crew) {
      return &older->dependents;
    }
  }
  return NULL;
}

// A caller who uploads a batch for each of many slow calls would otherwise fill the device with batches.
static Link *wait_for_uploads_to_be_used(const Job *job, const Link *all_jobs) {
  int64_t unused_bytes = 0;
  for (Link *link = job->by_age.previous; link != all_jobs; link = link->previous) {
    Job *older = LINK_OWNER(link, Job, by_age);
    if (older->stage == STAGE_WAITING && unused_bytes > MOST_UPLOADED_AHEAD && older->uploaded_bytes > 0) {
      return &older->dependents;
    }
    unused_bytes += older->stage == STAGE_WAITING ? older->uploaded_bytes : 0;
  }
  return NULL;
}

Link *find_parking(Job *job, const Link *all_jobs, Link *watchers) {
  Link *parking = NULL;
  if (!job->failure && job->kind == JOB_RUN) {
    parking = wait_for_program(job, watchers);
  }
  if (!job->failure && !parking) {
    parking = wait_for_inputs(job, watchers);
  }
  if (!job->failure && !parking && job_has_feeds(job)) {
    parking = wait_for_turn_at_feeds(job, all_jobs);
  }
  if (!parking && job->crew && (!job->failure || crew_spans_processes(job->crew))) {
    parking = wait_for_older_crews(job, all_jobs);
  }
  if (!job->failure && job->kind == JOB_UPLOAD && job_is_large_transfer(job)) {
    parking = wait_for_uploads_to_be_used(job, all_jobs);
  }
  return parking;
}
