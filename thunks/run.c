// A run issues steps until one needs the device's answer. It then sets a fence, which is an event after all
// that it has issued, and does the second half of that step once the fence has been passed.
#include "thunks/run.h"

#include "base/clock.h"
#include "base/memory.h"
#include "thunks/run_state.h"

static void note(Run *run, Status status) {
  status_keep_first(&run->failure, status);
}

static const Step *current_step(const Run *run) {
  return run->loaded->steps.items[run->position];
}

static bool is_over(const Run *run) {
  return run->failure || run->position == run->loaded->steps.count;
}

// Returns whether the exchange has been issued.
static bool trade(Run *run, const Step *step) {
  bool is_done = false;
  note(run, trader_exchange(run->trader, step, &is_done));
  run->phase = is_done || run->failure ? PHASE_ISSUING : PHASE_AT_EXCHANGE;
  run->position += is_done;
  return is_done;
}

static Status copy_undonated_arguments(Run *run) {
  const Executable *executable = run->loaded->executable;
  void *const *arguments = run->bases + FIRST_PARAMETER_BASE;
  void *const *results = arguments + executable->parameters.count;
  FOR_EACH (result, executable->results) {
    if (result.donor >= 0 && results[result_position] != arguments[result.donor]) {
      TRY(run->platform->copy(run->stream, results[result_position], arguments[result.donor],
                              shape_bytes(result.shape)));
    }
  }
  return NULL;
}

static Status fetch_choice(Run *run, const Step *step) {
  Span span = step->script.commands.items[0].spans.items[0];
  signals_of(run)->choice = 0; // A bool fills only its low byte.
  return run->platform->copy(run->stream, &signals_of(run)->choice, span_address(span, run->bases),
                             span.size);
}

static Status resume(Run *run, const Step *step) {
  if (step->feeds.count) {
    run->ports = run->ports ? run->ports : ports_create(run->loaded->device, run->binder);
    TRY(ports_prepare(run->ports, step, signals_of(run), run->stops_at_infeeds));
  }
  return run->platform->replay(run->stream, step->recording, run->bases);
}

static void count_turn(Run *run, const Step *step) {
  run->turns = run->turns ? run->turns : memory_allocate(run->loaded->steps.count * sizeof *run->turns);
  int64_t *turns = &run->turns[run->position];
  *turns = *turns < step->thunk->turns ? *turns + 1 : 0;
  run->position = step->targets.items[*turns > 0];
}

// `packed` is the item in host memory, or NULL.
static void describe_feed(Run *run, const Step *step, char *packed) {
  run->feed_step = step;
  run->leaves.count = 0;
  int64_t packed_bytes = 0;
  FOR_EACH (span, step->script.commands.items[0].spans) {
    void *address =
        packed ? packed + ring_pack_leaf(&packed_bytes, span.size) : span_address(span, run->bases);
    bool is_exchangeable = !packed && span.written && span.base >= run->loaded->first_item_base;
    VECTOR_PUSH(NULL, run->leaves, (FeedLeaf){address, span.size, is_exchangeable});
  }
  run->feed = (Feed){step->kind == STEP_OUTFEED,
                     step->thunk->feed.channel,
                     step->thunk->feed.item,
                     run->leaves.count,
                     run->leaves.items,
                     packed != NULL,
                     run->stopped_port ? run->stopped_port->tag : 0};
}

static void stand_at_feed(Run *run, const Step *step) {
  describe_feed(run, step, NULL);
  run->phase = PHASE_AT_FEED;
}

// Returns whether the next step can be issued at once.
static bool begin_step(Run *run, const Step *step) {
  switch (step->kind) {
  case STEP_SEGMENT:
    note(run, run->platform->replay(run->stream, step->recording, run->bases));
    run->position++;
    return true;
  case STEP_JUMP:
    run->turn_count += step->targets.items[0] < run->position;
    run->position = step->targets.items[0];
    return true;
  case STEP_RESUMABLE:
    note(run, resume(run, step));
    return false;
  case STEP_EXCHANGE:
    return trade(run, step);
  case STEP_AWAIT:
    note(run, trader_await(run->trader, step->lag));
    run->position++;
    return true;
  case STEP_COUNT:
    count_turn(run, step);
    return true;
  case STEP_INFEED:
    // A member catches up first, or its wait for an item would count as one for its peers.
    if (!run->member && item_leaves_renew(&run->item_leaves, step)) {
      stand_at_feed(run, step);
    }
    return false;
  case STEP_CHOOSE:
    note(run, fetch_choice(run, step));
    return false;
  default:
    return false;
  }
}

static void set_fence(Run *run) {
  note(run, run->trader ? trader_await(run->trader, 0) : NULL);
  Status status = run->platform->record_event(run->stream, run->fence);
  run->phase = PHASE_FENCED;
  if (status) {
    // Nothing else can tell when the run's memory is free. A device in this state answers at once.
    note(run, status);
    note(run, run->platform->synchronize(run->stream));
  }
}

static void issue_steps(Run *run) {
  for (bool goes_on = true; goes_on && !is_over(run);) {
    goes_on = begin_step(run, current_step(run));
  }
  if (run->phase != PHASE_AT_EXCHANGE && !run->feed_step) {
    set_fence(run);
  }
}

static void end_resumable(Run *run, const Step *step) {
  run->turn_count += signals_of(run)->control.unfinished != 0;
  run->position += signals_of(run)->control.unfinished ? 0 : 1;
  signals_of(run)->control.unfinished = 0;
  const Step *stop = ports_find_stop(step, signals_of(run), &run->stopped_port);
  if (stop) {
    run->stopped_port->has_passed = true;
    stand_at_feed(run, stop);
  }
}

// Returns whether the current step's kernel wants a feed handled.
static bool take_call(Run *run) {
  bool may_call = run->ports && !is_over(run) && current_step(run)->feeds.count;
  const Step *feed = may_call ? ports_next_call(run->ports, current_step(run)) : NULL;
  if (feed) {
    describe_feed(run, feed, ports_item(run->ports));
  }
  return feed;
}

static void end_step(Run *run, const Step *step) {
  item_leaves_settle(&run->item_leaves);
  run->phase = PHASE_ISSUING;
  if (step->kind == STEP_RESUMABLE) {
    end_resumable(run, step);
  } else if (step->kind == STEP_CHOOSE) {
    run->position = step->targets.items[branch_taken(signals_of(run)->choice, step->targets.count)];
  } else if (step->kind == STEP_INFEED || step->kind == STEP_OUTFEED) {
    stand_at_feed(run, step);
  } else if (run->errand) {
    errand_pass_feed(run->errand);
    run->phase = PHASE_ON_ERRAND;
  } else {
    note(run, errand_start(run->loaded, step, run->bases, run->member, &run->errand));
    run->phase = run->errand ? PHASE_ON_ERRAND : PHASE_ISSUING;
  }
}

static void check_fence(Run *run) {
  bool done = false;
  note(run, run->phase == PHASE_FENCED ? run->platform->query_event(run->fence, &done) : NULL);
  if (done && run->member && !run->errand) {
    note(run, trader_catch_up(run->trader));
  }
  // After the query, so that no call of a kernel that has ended is missed.
  if (take_call(run)) {
    return;
  }
  if (done && (!is_over(run) || run->errand)) {
    end_step(run, current_step(run));
  }
  // Another fence would stand behind other runs' work.
  if (done && is_over(run) && !run->errand && !run->feed_step) {
    run->phase = PHASE_FINISHED;
  }
}

static RunState check_errand(Run *run) {
  RunState state = errand_state(run->errand, &run->feed);
  if (state == RUN_FINISHED) {
    note(run, errand_destroy(run->errand));
    run->errand = NULL;
    run->position++;
    run->phase = PHASE_ISSUING;
  } else if (state != RUN_WORKING && run->failure) {
    set_fence(run);
  } else {
    return state;
  }
  return RUN_WORKING;
}

static RunState advance(Run *run) {
  if (run->phase == PHASE_NEW) {
    note(run, run->failure ? NULL : copy_undonated_arguments(run));
    run->phase = PHASE_ISSUING;
  }
  if (run->failure) {
    run->feed_step = NULL;
  }
  if (run->phase == PHASE_FENCED && !run->feed_step) {
    check_fence(run);
  }
  if (run->phase == PHASE_ON_ERRAND) {
    RunState state = check_errand(run);
    if (run->phase == PHASE_ON_ERRAND) {
      return state;
    }
  }
  // Once in each advance, so that a loop whose work is always done at once cannot keep the thread.
  if (run->phase == PHASE_ISSUING || (run->phase == PHASE_AT_FEED && run->failure)) {
    issue_steps(run);
    check_fence(run);
  }
  if (run->feed_step) {
    return run->feed_step->kind == STEP_INFEED ? RUN_WANTS_ITEM : RUN_HAS_ITEM;
  }
  if (run->phase == PHASE_FINISHED) {
    return RUN_FINISHED;
  }
  return run->phase == PHASE_FENCED && is_over(run) && !run->failure ? RUN_ISSUED : RUN_WORKING;
}

// The gang's failure and the run's become one.
static void share_failure(Run *run) {
  member_fail(run->member, run->failure);
  if (!run->failure && member_failure(run->member)) {
    run_cancel(run, status_copy(member_failure(run->member)));
  }
}

RunState run_advance(Run *run) {
  if (!run->member) {
    return advance(run);
  }
  share_failure(run);
  if (trader_is_busy(run->trader)) {
    return RUN_WORKING;
  }
  if (run->phase == PHASE_AT_EXCHANGE) {
    run->phase = PHASE_ISSUING;
  }
  RunState state = advance(run);
  share_failure(run);
  if (state == RUN_FINISHED && member_stop(run->member)) {
    share_failure(run);
    return RUN_FINISHED;
  }
  return state == RUN_FINISHED || state == RUN_ISSUED ? RUN_WORKING : state;
}

Status run_notify(Run *run, void (*function)(void *), void *context) {
  if (run->member && (run->phase == PHASE_AT_EXCHANGE || run->phase == PHASE_FINISHED)) {
    member_notify(run->member, (Notice){function, context});
    return NULL;
  }
  if (run->phase != PHASE_ON_ERRAND) {
    return run->platform->notify(run->stream, function, context);
  }
  errand_notify(run->errand, (Notice){function, context});
  return NULL;
}

Event *run_last_event(const Run *run) {
  return run->fence;
}

bool run_is_on_first_pass(const Run *run) {
  return run->phase == PHASE_FENCED && run->turn_count == 0 && !run->member && !run->ports;
}

int64_t run_count_turns(const Run *run) {
  return run->turn_count;
}

bool run_may_hang(const Run *run) {
  const Step *step = is_over(run) ? NULL : current_step(run);
  return run->member || !step || step->kind == STEP_INTERPRET ||
         (step->kind == STEP_RESUMABLE && step->thunk->kind == THUNK_WHILE);
}

const Feed *run_feed(const Run *run) {
  return &run->feed;
}

void run_bind_feeds(Run *run, FeedBinder binder) {
  run->binder = binder;
}

void run_stop_at_infeeds(Run *run) {
  run->stops_at_infeeds = true;
}

KernelPass run_take_last_pass(Run *run) {
  return run->ports ? ports_take_last_pass(run->ports) : (KernelPass){0};
}

Allocation *run_exchange_leaf(Run *run, int leaf, Allocation *memory) {
  int base = run->feed_step->script.commands.items[0].spans.items[leaf].base;
  return item_leaves_exchange(&run->item_leaves, base, memory);
}

void run_retry_feed(Run *run) {
  run->stopped_port->has_passed = false;
}

bool run_pass_to_next_call(Run *run, int64_t patience) {
  ports_answer_call(run->ports, current_step(run));
  int64_t deadline = clock_nanoseconds() + patience;
  while (!take_call(run)) {
    if (clock_nanoseconds() > deadline) {
      return false;
    }
  }
  return true;
}

void run_pass_feed(Run *run) {
  if (run->errand) {
    set_fence(run); // The errand is not on the stream, so it waits for the copies there.
  } else if (run->feed.is_on_host) {
    ports_answer_call(run->ports, current_step(run));
  } else {
    run->position += run->stopped_port ? 0 : 1;
    run->phase = PHASE_ISSUING;
  }
  run->feed_step = NULL;
  run->stopped_port = NULL;
}

void run_cancel(Run *run, Status reason) {
  note(run, reason);
  if (run->signals) {
    __atomic_store_n(&signals_of(run)->control.cancel, 1, __ATOMIC_RELAXED);
  }
}
