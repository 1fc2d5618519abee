// Ends a run that answers items without losing the one that it holds.
//
// A cancel only asks such a run to stop. It goes on until it has answered and comes to an infeed, and full
// outfeeds make room for it. If it passes no feed op for the time of a grace, it is ended where it stands. An
// item that it has then taken and not answered goes back to the front of its feed.
//
// The functions are for the actor that has the job, unless they say otherwise.
#pragma once

#include "actors/job.h"

// Before the job is submitted.
void stopping_prepare(Job *job);

// Whether a feed op carries the items that the run answers, or its answers. Host callbacks on the side do
// not.
bool job_is_streaming(const Job *job, Direction direction, int64_t channel);

// ---- For the device actor, also while the job is lent

// Takes over the reason, and makes the job's deadline the end of its grace. Returns false, and does neither,
// for a job that is to be cancelled at once.
bool stopping_begin(Job *job, Status reason);

// For a job that has come back from a feed actor.
void stopping_renew_grace(Job *job);

// For a job that is not lent, at the end of its grace. Gives it another if it has hardly looped, because
// its steps are long or the machine is busy. Returns whether it did.
bool stopping_extend_grace(Job *job);

// ---- For a run that stands at a feed

// Whether it is to end here.
bool stopping_has_arrived(const Job *job);

// Whether it is stopping, and must not wait here.
bool stopping_is_urgent(const Job *job);

// For an item that a full outfeed has let in.
void stopping_count_extra(Job *job, int64_t bytes);

// A run that comes round to the same infeed again has done with its item, answered or not.
void hand_note_arrival(Job *job);

// It has passed the feed. This takes over the item, which is one of a device's infeed, or else NULL.
void hand_note_pass(Job *job, struct Item *item);

void hand_drop(Job *job);

// ---- For a run whose kernels are not running

void hand_catch_up_with_kernels(Job *job);

// For a job that has ended with `outcome`. Returns that, saying so if an item has been put back.
Status hand_give_up(Job *job, Status outcome);
