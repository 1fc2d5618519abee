// Where a job meets the host program's own streams and memory. The device actor calls these.
#pragma once

#include "actors/job.h"

// Gives memory to copies of the arguments that a run's foreign results would overwrite, and puts their
// addresses in `arguments`. It may be called again after the run has failed to start.
Status job_set_arguments_apart(Job *job, void **arguments);

// Issues what must come before a run's work: the wait for a foreign stream, and those copies.
Status job_issue_preamble(Job *job, Stream *stream);

// Issues a JOB_MEETING.
Status job_meet(Job *job, Stream *stream);

// For any job that has ended, on any thread.
void job_end_meetings(Job *job);
