#include "compiler/plan/lifetimes.h"

#include "base/integers.h"

enum { MOST_RUNNING_EXCHANGES = 8 };

typedef struct {
  Plan *plan;
  Lifetime *lifetimes; // By storage.
  VECTOR(const Step *) loops;
} Scan;

static int number_thunks(Steps steps, int position) {
  FOR_EACH (step, steps) {
    step->extent.first = position++;
    FOR_EACH (branch, step->branches) {
      position = number_thunks(branch, position);
    }
    step->extent.last = position - 1;
  }
  return position;
}

static void note_use(Scan *scan, Storage *storage, Interval when) {
  Lifetime *lifetime = &scan->lifetimes[storage->id];
  if (!lifetime->storage) {
    *lifetime = (Lifetime){storage, when, round_up(storage_bytes(storage), BUFFER_ALIGNMENT)};
  }
  // What comes from before a loop must outlast all its turns.
  FOR_EACH (loop, scan->loops) {
    if (loop->extent.first >= lifetime->span.first) {
      when.last = loop->extent.last;
      break;
    }
  }
  lifetime->span.last = (int)larger(lifetime->span.last, when.last);
}

static void note_accesses(Scan *scan, const Step *step, Interval when) {
  FOR_EACH (access, step->accesses) {
    Space space = access->storage->space;
    if ((space == SPACE_TEMPORARY || space == SPACE_RESULT) && access->storage->count) {
      note_use(scan, access->storage, when);
    }
  }
}

static bool reads_rows(const Step *step, const Step *exchange) {
  FOR_EACH (access, step->accesses) {
    if (access->storage == exchange->accesses.items[1]->storage) {
      return true;
    }
  }
  return false;
}

// Exchanges run in order, beside later work, which would have to wait if it reused their memory. So they keep
// it until a step needs their rows, or enough others have started.
static void note_running_exchanges(Scan *scan, Steps *running, Step *step) {
  int done_count = running->count - MOST_RUNNING_EXCHANGES;
  FOR_EACH (exchange, *running) {
    done_count =
        step->kind != STEP_EXCHANGE && reads_rows(step, exchange) ? exchange_position + 1 : done_count;
  }
  int kept_count = 0;
  FOR_EACH (exchange, *running) {
    if (exchange_position >= done_count) {
      note_accesses(scan, exchange, step->extent);
      running->items[kept_count++] = exchange;
    }
  }
  running->count = kept_count;
  if (step->kind == STEP_EXCHANGE) {
    VECTOR_PUSH(scan->plan->arena, *running, step);
  }
}

static void scan_steps(Scan *scan, Steps steps) {
  Steps running = {0};
  FOR_EACH (step, steps) {
    note_accesses(scan, step, step->extent);
    note_running_exchanges(scan, &running, step);
    if (step->kind == STEP_WHILE) {
      VECTOR_PUSH(scan->plan->arena, scan->loops, step);
    }
    FOR_EACH (branch, step->branches) {
      scan_steps(scan, branch);
    }
    scan->loops.count -= step->kind == STEP_WHILE;
  }
}

Lifetime *find_lifetimes(Plan *plan) {
  Scan scan = {.plan = plan, .lifetimes = ARENA_NEW(plan->arena, Lifetime, plan->storages.count)};
  number_thunks(plan->steps, 0);
  scan_steps(&scan, plan->steps);
  return scan.lifetimes;
}
