// What each kind of job does on a device: taking memory, issuing work and collecting its outcome. The device
// actor decides when, and calls these on its thread. None waits for the device.
#pragma once

#include "actors/job.h"

// `{.device, .stream}` is ready for use.
typedef struct {
  Device *device;
  Stream *stream;
  // For the copies that have a source event. With one device there is none.
  Stream *early_stream;
  const Station *early_source;
  int early_copy_count;
  VECTOR(void *) addresses; // Scratch.
} Workbench;

// Destroys the streams too.
void workbench_destroy(Workbench *bench);

// About how much device memory the job ties up until it ends. Its program must have been compiled.
int64_t work_memory(const Job *job);

// Gives the job's outputs their memory. On failure the job is as it was.
Status work_allocate(Job *job);

// Allocates, and starts the job on the stream. On failure the job is as it was.
Status work_start(Workbench *bench, Job *job);

// Checks on a started job, and issues what it can.
RunState work_advance(Workbench *bench, Job *job);

// Has `function` called once, on any thread, when advancing the job may bring news.
Status work_notify(Workbench *bench, Job *job, void (*function)(void *), void *context);

// For a job with nothing in flight, started or not. Returns how its work ended.
Status work_end(Workbench *bench, Job *job);

// Counts a job that has ended, if it has succeeded, before it leaves the stream.
void work_count(const Job *job);
