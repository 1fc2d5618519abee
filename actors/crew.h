// The jobs that carry out one call of a program for several devices, one on each. All devices get crews in
// the same order, and run them one at a time, so calls from racing threads cannot wait for each other.
#pragma once

#include "actors/job.h"

// Gives the jobs away, in the order of the program's grid, with NULL for a participant in another process. It
// takes over the conference, which may be NULL, and waits while a device has too many jobs.
void crew_submit(Job *const *jobs, int count, Conference *conference);

// A failure of such a crew breaks its circle, so it must not come before the earlier crews have ended.
bool crew_spans_processes(const struct Crew *crew);

// For a job that has ended. A failure, which it borrows, ends the others too.
void crew_leave(Job *job, Status failure);

// Asks the rest of the job's crew to end. It borrows the reason.
void crew_cancel_others(const Job *job, Status reason);

// For a job that is stopping, and has come to its stop. Returns whether all have.
bool crew_note_stop(const Job *job);
