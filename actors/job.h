// One piece of work for a device: a run or a copy. A caller fills it in and submits it. From then on the
// device actor owns it, and may lend it to a transfer or feed actor.
#pragma once

#include "actors/buffer.h"
#include "actors/compilation.h"
#include "thunks/run.h"

// Copies up to this size go through pinned memory on the device actor's own stream. Larger ones overlap with
// its work, on a transfer actor's.
enum { LARGEST_STAGED_COPY = 256 << 10 };

typedef enum {
  JOB_RUN,      // Inputs: the arguments. Outputs: the results.
  JOB_UPLOAD,   // One output.
  JOB_DOWNLOAD, // One input.
  JOB_COPY,     // One input, which may be on another device, and one output.
  JOB_MEETING,  // Only meets a stream of the host program's, after an input or before a foreign output.
} JobKind;

typedef enum {
  STAGE_WAITING, // For inputs, its program, its turn at a feed, or room on the stream. It holds no memory.
  STAGE_WORKING, // Its work is on the stream, and more may follow.
  STAGE_ISSUED,  // All its work is on the stream, so later work there may use its outputs.
  STAGE_LENT,    // A transfer or feed actor has it.
} JobStage;

// Serves a run's feeds. It takes over the item, and gives it back with `item_finish`.
struct Item;
typedef void (*FeedHandler)(void *context, struct Item *item);

typedef struct {
  Buffer *buffer;
  bool is_donated; // No handle names the buffer any more.
} JobInput;

// A feed op of a run, at its device's feed.
typedef struct {
  struct troupe_feed *feed;
  uint32_t tag;
} FeedLink;

// The item that a run has taken last, as long as it has not answered that. `{0}` is none.
typedef struct {
  const ShapeTree *op;      // Stands for the infeed op that took it.
  struct troupe_feed *feed; // NULL if it came from a handler.
  int words;                // Of its record.
  struct Item *item;        // NULL unless it was in the feed's list.
} Hand;

// How a run that answers items is brought to an end without losing one: see job_stopping.h.
typedef struct {
  bool answers_items;
  bool has_own_feed[DIRECTION_COUNT]; // It has a feed op that is not a handler's send or receive.
  Hand hand;
  _Atomic(Status) reason; // Set once, by the device actor, also while the job is lent.
  int passes_left;        // Feed ops that renew its grace.
  int64_t extra_bytes;    // That full outfeeds have let in.
  int64_t first_turn;     // The run's, when its grace began.
} Stopping;

// It holds a reference to its future, its compilation and each of its buffers.
typedef struct {
  JobKind kind;
  Station *station;
  bool is_unplaced; // Its station is only a stand-in, until the scheduler chooses one. Set it before the
                    // outputs.
  int priority;
  int charge; // What the scheduler has added to its device's load for it, or 0.
  Future *future;
  int64_t deadline;
  int input_count;
  int output_count;
  JobInput *inputs;
  Buffer **outputs;

  // For a run.
  Compilation *compilation;
  FeedHandler feed_handler;
  void *feed_context;
  struct Crew *crew; // NULL unless its program is for several devices.
  Member *member;
  bool handles_only_channels; // The handler leaves channel 0 to the device's feeds.
  VECTOR(FeedLink) feed_links;
  bool only_loads;        // It ends once its program has been loaded.
  int64_t uploaded_bytes; // Of the uploads that it is the first to read.

  // For a run or a meeting.
  Event *awaited;               // NULL, or a mark in a foreign stream, which its work follows.
  Event *signal;                // NULL, or an event of the submitter's for a meeting to record.
  Future *signalled;            // Done once it has, or never will.
  bool has_destinations;        // Some of its outputs may be foreign.
  Allocation **argument_copies; // NULL, or by input: a copy, if such an output would overwrite it.

  // For a copy.
  int64_t size;
  void *host_data;
  bool owns_host_data;
  Allocation *staging; // Pinned. A staged upload comes with it filled.

  // The rest is the device actor's, and before that the scheduler's.
  JobStage stage;
  Link by_age;     // In the list of all its jobs.
  Link by_state;   // In the list for what it is waiting for.
  Link dependents; // The jobs that wait for this one.
  Status failure;  // Set once it is sure to fail, though its work may still be in flight.
  Stopping stopping;
  Run *run;
  Event *event;               // Follows a copy on the stream.
  Event *source_event;        // For a copy that starts before its source, on another device, is done.
  struct Handover *handovers; // The questions of such copies of its outputs.
  Actor *borrower;            // While it is lent.
  const Future *watched;      // The last future of another actor's that it has waited for.
  bool follows_stream;        // It started before all its inputs were done, counting on the stream's order.
  bool has_ended;             // Nothing of it is in flight.
  int64_t started;
  int64_t bytes; // The device memory that it ties up.
  bool awaits_notification;
} Job;

// The caller goes on to set every input, and to create every output.
Job *job_create(JobKind kind, Station *station, int input_count, int output_count);

// Returns the reference for the output's handle.
Buffer *job_create_output(Job *job, int position, Shape shape);

// Gives the job away, and any failure comes through its future. It waits while the device has too many.
void job_submit(Job *job);

// Gives the job to its device actor at once. For the scheduler.
void job_dispatch(Job *job);

// Counts a job that is about to go straight to its device, once that has room for it.
void job_admit(Job *job);

// Completes the future with `status`, and frees the job.
void job_complete(Job *job, Status status);

// These give a reference to a job's future to an actor, or to its device actor, from any thread.
void future_send(Future *future, Actor *actor, MessageKind kind, Status status);
void job_send_future(Future *future, MessageKind kind);

// Asks the job with this future to end, from any thread. Takes over the reason.
void job_cancel(Future *future, Status reason);

Status time_limit_error(void);

// For lists by `by_state`. A job joins a queue behind all that have its priority or a higher one.
void job_enqueue(Link *queue, Job *job);

static inline Job *first_job(Link *list) {
  return list_is_empty(list) ? NULL : LINK_OWNER(list->next, Job, by_state);
}

// No stream reaches the memory of both its devices.
static inline bool job_crosses_platforms(const Job *job) {
  return job->kind == JOB_COPY &&
         job->inputs[0].buffer->station->device->platform != job->station->device->platform;
}

static inline bool job_has_feeds(const Job *job) {
  return job->kind == JOB_RUN && !job->only_loads && job->compilation->interface.feeds.count > 0;
}

static inline bool job_is_large_transfer(const Job *job) {
  return (job->kind == JOB_UPLOAD || job->kind == JOB_DOWNLOAD) && job->size > LARGEST_STAGED_COPY;
}
