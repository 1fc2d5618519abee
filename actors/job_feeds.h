// Ties a run to the feeds of its device that it uses, from its submission to its end.
#pragma once

#include "actors/job.h"

// Whether its handler serves a channel, and not the device's feed.
bool job_is_handled(const Job *job, int64_t channel);

// Whether the two must take turns. Runs with handlers do, so that their effects on the host keep their order.
bool jobs_share_a_feed(const Job *one, const Job *other);

void job_join_feeds(Job *job);
void job_leave_feeds(Job *job);

// For the actor that has the run: wakes the callers for whom its kernel has made news.
void job_notice_feeds(const Job *job);

// The rest are for the device actor. Binding comes once the run has been made.
void job_bind_feeds(Job *job);
RunState job_advance_with_feeds(Job *job);
