#include "compiler/plan/buffers.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"

enum {
  ALIGNMENT = 256,
  // Thunks that share memory cannot overlap, so on a GPU small temporaries keep theirs, up to a total.
  SMALL_BYTES = 1 << 20,
  UNSHARED_BYTES = 1 << 25,
  // A temporary in a result moves whenever that does, so only large ones are put there.
  LODGER_BYTES = 1 << 21,
  MOST_LODGINGS = 1024,
  MOST_RUNNING_EXCHANGES = 8,
};

typedef struct {
  Storage *storage;
  Interval span;
  int64_t bytes;
} Lifetime;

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
    *lifetime = (Lifetime){storage, when, round_up(storage_bytes(storage), ALIGNMENT)};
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

typedef struct {
  int64_t offset;
  int64_t bytes;
} Gap;

typedef struct {
  Arena *arena;
  VECTOR(Gap) gaps; // By offset.
  int64_t size;
} Heap;

static void remove_gap(Heap *heap, int position) {
  heap->gaps.count--;
  memmove(&heap->gaps.items[position], &heap->gaps.items[position + 1],
          (heap->gaps.count - position) * sizeof(Gap));
}

// The tightest gap that fits; failing that, the heap grows, from its last gap if that is at its end.
static int64_t take(Heap *heap, int64_t bytes) {
  int best = -1;
  FOR_EACH (gap, heap->gaps) {
    bool is_last_resort = best < 0 && gap.offset + gap.bytes == heap->size;
    if (is_last_resort || (gap.bytes >= bytes && (best < 0 || gap.bytes < heap->gaps.items[best].bytes))) {
      best = gap_position;
    }
  }
  int64_t offset = best < 0 ? heap->size : heap->gaps.items[best].offset;
  if (best >= 0 && heap->gaps.items[best].bytes > bytes) {
    heap->gaps.items[best] = (Gap){offset + bytes, heap->gaps.items[best].bytes - bytes};
  } else if (best >= 0) {
    remove_gap(heap, best);
  }
  heap->size = larger(heap->size, offset + bytes);
  return offset;
}

static void give_back(Heap *heap, Gap freed) {
  VECTOR_PUSH(heap->arena, heap->gaps, freed);
  Gap *gaps = heap->gaps.items;
  int position = heap->gaps.count - 1;
  for (; position > 0 && gaps[position - 1].offset > freed.offset; position--) {
    gaps[position] = gaps[position - 1];
  }
  gaps[position] = freed;
  for (int left = position; left >= 0 && left >= position - 1; left--) {
    if (left + 1 < heap->gaps.count && gaps[left].offset + gaps[left].bytes == gaps[left + 1].offset) {
      gaps[left].bytes += gaps[left + 1].bytes;
      remove_gap(heap, left + 1);
    }
  }
}

static int by_start(const void *left_lifetime, const void *right_lifetime) {
  const Lifetime *left = left_lifetime;
  const Lifetime *right = right_lifetime;
  return left->span.first != right->span.first ? left->span.first - right->span.first
                                               : left->storage->id - right->storage->id;
}

static int by_end(const void *left_lifetime, const void *right_lifetime) {
  int difference =
      ((const Lifetime *)left_lifetime)->span.last - ((const Lifetime *)right_lifetime)->span.last;
  return difference ? difference : by_start(left_lifetime, right_lifetime);
}

// A result's memory, which serves temporaries until the result is first written.
typedef struct {
  Heap heap;
  int result;
  int free_until; // The position of that write.
} Lodging;

typedef struct {
  Plan *plan;
  Heap heap;
  VECTOR(Lodging) lodgings;
  Heap **homes; // By storage.
} Housing;

static bool is_donated_to(const Plan *plan, const Storage *result) {
  FOR_EACH (parameter, plan->parameters) {
    if (parameter->merged_into == result) {
      return true;
    }
  }
  return false;
}

// Where the outermost step that holds a position starts, since a loop comes back to its earlier steps.
static int outermost_start(Steps steps, int position) {
  FOR_EACH (step, steps) {
    if (step->extent.last >= position) {
      return step->extent.first;
    }
  }
  return position;
}

static void find_lodgings(Housing *housing, const Lifetime *lifetimes) {
  Plan *plan = housing->plan;
  FOR_EACH (result, plan->results) {
    Lifetime lifetime = lifetimes[result->id];
    int64_t bytes = storage_bytes(result) / ALIGNMENT * ALIGNMENT;
    if (!lifetime.storage || bytes < LODGER_BYTES || housing->lodgings.count == MOST_LODGINGS ||
        is_donated_to(plan, result)) {
      continue;
    }
    Lodging lodging = {{.arena = plan->arena, .size = bytes},
                       result->index,
                       outermost_start(plan->steps, lifetime.span.first)};
    give_back(&lodging.heap, (Gap){0, bytes});
    VECTOR_PUSH(plan->arena, housing->lodgings, lodging);
  }
}

static bool has_room(const Heap *heap, int64_t bytes) {
  FOR_EACH (gap, heap->gaps) {
    if (gap.bytes >= bytes) {
      return true;
    }
  }
  return false;
}

// Of those that would do, the one that is free for the shortest time. NULL if there is none.
static Lodging *choose_lodging(Housing *housing, const Lifetime *lifetime) {
  Lodging *best = NULL;
  for (int position = 0; position < housing->lodgings.count && lifetime->bytes >= LODGER_BYTES; position++) {
    Lodging *lodging = &housing->lodgings.items[position];
    bool is_better = !best || lodging->free_until < best->free_until;
    if (is_better && lodging->free_until > lifetime->span.last && has_room(&lodging->heap, lifetime->bytes)) {
      best = lodging;
    }
  }
  return best;
}

static void house(Housing *housing, const Lifetime *lifetime) {
  Storage *storage = lifetime->storage;
  Lodging *lodging = has_room(&housing->heap, lifetime->bytes) ? NULL : choose_lodging(housing, lifetime);
  if (lodging) {
    storage->space = SPACE_RESULT;
    storage->index = lodging->result;
  }
  housing->homes[storage->id] = lodging ? &lodging->heap : &housing->heap;
  storage->offset = take(housing->homes[storage->id], lifetime->bytes);
}

static void house_in_order(Housing *housing, Lifetime *starts, int count) {
  Lifetime *ends = arena_copy(housing->plan->arena, starts, count * sizeof *ends);
  qsort(starts, count, sizeof *starts, by_start);
  qsort(ends, count, sizeof *ends, by_end);
  for (int started = 0; started < count; started++) {
    for (; ends->span.last < starts[started].span.first; ends++) {
      give_back(housing->homes[ends->storage->id], (Gap){ends->storage->offset, ends->bytes});
    }
    house(housing, &starts[started]);
  }
}

int64_t assign_buffers(Plan *plan) {
  Scan scan = {.plan = plan, .lifetimes = ARENA_NEW(plan->arena, Lifetime, plan->storages.count)};
  number_thunks(plan->steps, 0);
  scan_steps(&scan, plan->steps);
  Housing housing = {plan, .heap.arena = plan->arena,
                     .homes = ARENA_NEW(plan->arena, Heap *, plan->storages.count)};
  find_lodgings(&housing, scan.lifetimes);
  int count = 0;
  for (int id = 0; id < plan->storages.count; id++) {
    Lifetime lifetime = scan.lifetimes[id];
    if (!lifetime.storage || lifetime.storage->space == SPACE_RESULT) {
      continue;
    }
    if (plan_is_for_gpu(plan) && lifetime.bytes <= SMALL_BYTES && housing.heap.size < UNSHARED_BYTES) {
      lifetime.storage->offset = take(&housing.heap, lifetime.bytes);
    } else {
      scan.lifetimes[count++] = lifetime;
    }
  }
  house_in_order(&housing, scan.lifetimes, count);
  return housing.heap.size;
}
