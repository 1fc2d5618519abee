// One run of a loaded executable, as a state machine that never waits for the device. All runs of one loaded
// executable use the same stream, from one thread. Any number of runs may share a stream.
#pragma once

#include "thunks/gang.h"
#include "thunks/load.h"
#include "thunks/ring.h"

typedef struct Run Run;

typedef enum {
  RUN_WORKING,    // Device work is in flight, and more may follow it.
  RUN_ISSUED,     // All its work is on the stream, so later work on that stream may use the results.
  RUN_WANTS_ITEM, // It is at an infeed: fill the leaves, then `run_pass_feed`.
  RUN_HAS_ITEM,   // It is at an outfeed: read the leaves, then `run_pass_feed`.
  RUN_FINISHED,   // Nothing is in flight, whether it succeeded or not.
} RunState;

typedef struct {
  void *address;
  int64_t size;
  bool is_exchangeable; // See `run_exchange_leaf`.
} FeedLeaf;

typedef struct {
  bool is_outfeed;
  int64_t channel;
  const ShapeTree *item;
  int leaf_count;
  const FeedLeaf *leaves;
  // The leaves are in host memory, and not the device's. In either case no work in flight uses them.
  bool is_on_host;
  uint32_t tag; // If not 0, a kernel has stopped here that can pass records with this tag by itself.
} Feed;

// How a small feed op inside a kernel gets its items. With neither a handler nor a tag, the kernel stops.
typedef struct {
  bool is_handled; // Each item makes the run stand at the feed.
  FeedRing *ring;  // Otherwise the kernel works this side of the ring by itself.
  uint32_t tag;
  bool is_noted; // For `run_take_last_pass`.
} FeedBinding;

// A feed op that a kernel has done by itself. `{0}` is none.
typedef struct {
  const ShapeTree *item;
  bool is_outfeed;
  int64_t channel;
  int words; // Of its record.
} KernelPass;

typedef struct {
  FeedBinding (*bind)(void *context, bool is_outfeed, int64_t channel, const ShapeTree *item);
  void *context;
  int patience; // Nanoseconds for which a kernel waits for an item or for room.
} FeedBinder;

// Takes the run's temporary memory, and issues nothing yet. The addresses are copied; each is device memory
// aligned to 256, which the caller keeps until the run has finished. The arguments must be ready, or be made
// by earlier work on `stream`. To donate an argument, give its address for the result that names it as donor;
// with any other address there, the run copies the argument first.
Status run_create(LoadedExecutable *loaded, Stream *stream, void *const *arguments, void *const *results,
                  Run **out_run);

// Makes a new run a member of a gang. Its arguments must be ready, and it is never RUN_ISSUED. If the program
// takes its device's number, the run supplies that argument. After a failure, only destroy it.
Status run_join(Run *run, Member *member);

// Before the first advance. Without it, all feeds are handled.
void run_bind_feeds(Run *run, FeedBinder binder);

// From their next launch on, its kernels take no items by themselves.
void run_stop_at_infeeds(Run *run);

// The last noted op that its kernels have done since the previous call. None of them may be running.
KernelPass run_take_last_pass(Run *run);

// Checks on the device and issues what it can. Call it until the run has finished. Long loops come back here
// every few milliseconds, so that other work gets its turn.
RunState run_advance(Run *run);

// For a run that is RUN_WORKING or RUN_ISSUED. Calls `function` once, on any thread, when advancing it may
// have news; see the platform's `notify`. The run may be destroyed meanwhile. At most one call may be
// outstanding.
Status run_notify(Run *run, void (*function)(void *), void *context);

// For a run that is RUN_ISSUED: lends the event that follows all its work.
Event *run_last_event(const Run *run);

// Whether it waits for nothing but its stream, and has not yet come back to a step: it may well end soon.
bool run_is_on_first_pass(const Run *run);

// How often it has come back to a step, as a long loop does every few milliseconds.
int64_t run_count_turns(const Run *run);

// Whether only a cancel may end its work in flight: a graph's loop, the interpreter, or a wait for its gang.
bool run_may_hang(const Run *run);

// The feed at which the run stands. Valid until `run_pass_feed`.
const Feed *run_feed(const Run *run);

// Gives the run other device memory of the same size for a leaf, and returns the memory that it had.
Allocation *run_exchange_leaf(Run *run, int leaf, Allocation *memory);

// For a feed with a tag: makes `run_pass_feed` leave the op to the kernel.
void run_retry_feed(Run *run);

// For a feed that is on the host: passes it, and returns true if within `patience` nanoseconds the kernel
// reaches another such feed, at which the run then stands. Otherwise `run_pass_feed` is still due.
bool run_pass_to_next_call(Run *run, int64_t patience);

// Call it when the copies to or from the leaves are done, or enqueued on the run's stream.
void run_pass_feed(Run *run);

// Asks the run to finish soon with `reason`, which it takes over; its results are then void. A run at a feed
// is past it at the next advance, so let copies on other streams end first.
void run_cancel(Run *run, Status reason);

// For a run that has finished or was never advanced. Frees it, and returns how it ended.
Status run_destroy(Run *run);
