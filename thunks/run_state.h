// The inside of a run, for run.c and run_resources.c.
#pragma once

#include "thunks/errand.h"
#include "thunks/item_leaves.h"
#include "thunks/ports.h"
#include "thunks/run.h"
#include "thunks/steps.h"
#include "thunks/trader.h"

// In pinned memory.
typedef struct {
  RunControl control;
  int32_t choice;
  int32_t device_number;
} Signals;

_Static_assert(sizeof(Signals) <= FIRST_PORT_OFFSET, "the ports follow the signals");

typedef enum {
  PHASE_NEW,
  PHASE_ISSUING,
  PHASE_FENCED,
  PHASE_AT_FEED,
  PHASE_AT_EXCHANGE,
  PHASE_ON_ERRAND,
  PHASE_FINISHED,
} Phase;

struct Run {
  LoadedExecutable *loaded;
  const Platform *platform;
  Stream *stream;
  Phase phase;
  int position;       // Among the steps.
  int64_t turn_count; // How often it has come back to a step.
  Status failure;
  Event *fence;
  Allocation *temporary;
  Allocation *signals;
  Member *member; // NULL for a run on its own.
  Trader *trader; // Likewise.
  Allocation *device_number;
  Errand *errand;
  int64_t *turns; // By step, for those that count: how many have begun.
  ItemLeaves item_leaves;
  FeedBinder binder;
  bool stops_at_infeeds;
  Ports *ports;
  const Step *feed_step;  // While it stands at a feed, which may be one inside the current step.
  FeedPort *stopped_port; // In that case, if the kernel has ended there.
  Feed feed;
  VECTOR(FeedLeaf) leaves;
  void *bases[];
};

static inline Signals *signals_of(const Run *run) {
  return run->signals->address;
}
