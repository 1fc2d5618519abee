// A job moves from list to list. It arrives; is parked with whatever it must wait for, and arrives again when
// that is over; queues for room on the stream; works; and is issued. Jobs that share no buffer and no feed
// may pass each other.
// Only the device actor uses this, on its thread.
#pragma once

#include "actors/job_work.h"

typedef struct {
  Station *station;
  Workbench bench;
  Link all_jobs;
  Link arrivals;
  Link watchers; // Parked until a future of another actor's is done.
  Link queued;   // For room on the stream.
  Link working;
  Link issued; // In the stream's order.
  int jobs_on_stream;
  int64_t issued_bytes;
  bool is_short_of_memory; // Nothing starts until an issued job has ended.
  bool has_progressed;
  int64_t now; // When the poll began.
  int64_t earliest_deadline;
  int64_t next_collection;
  bool must_poll;            // The stream does not notify.
  int64_t polls_alone_until; // Short work with the stream to itself ends before a notification would pay.
  bool is_shut_down;
  Future *shutdown;
} DeviceActor;

// The job on the stream, if there is just one.
Job *flow_lone_job(DeviceActor *actor);

void flow_set_stage(DeviceActor *actor, Job *job, JobStage stage);

// Takes over the reason. The first one holds.
void flow_cancel(DeviceActor *actor, Job *job, Status reason);

// The same, but a run that answers items may first answer the one that it holds.
void flow_cancel_between_items(DeviceActor *actor, Job *job, Status reason);

// Takes over `status`, which is why the job could not start, or NULL.
void flow_finish(DeviceActor *actor, Job *job, Status status);

// Checks on the jobs on the stream, and issues what they can.
void flow_advance(DeviceActor *actor);

// Parks, queues or starts each job that has arrived, and starts the queued ones that now have room.
void flow_start_jobs(DeviceActor *actor);
