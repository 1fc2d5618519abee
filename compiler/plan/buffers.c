#include "compiler/plan/buffers.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "compiler/plan/lifetimes.h"

enum {
  // Thunks that share memory cannot overlap, so on a GPU small temporaries keep theirs, up to a total.
  SMALL_BYTES = 1 << 20,
  UNSHARED_BYTES = 1 << 25,
  // A temporary in a result moves whenever that does, so only large ones are put there.
  LODGER_BYTES = 1 << 21,
  MOST_LODGINGS = 1024,
};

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
    int64_t bytes = storage_bytes(result) / BUFFER_ALIGNMENT * BUFFER_ALIGNMENT;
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
  Lifetime *lifetimes = find_lifetimes(plan);
  Housing housing = {plan, .heap.arena = plan->arena,
                     .homes = ARENA_NEW(plan->arena, Heap *, plan->storages.count)};
  find_lodgings(&housing, lifetimes);
  int count = 0;
  for (int id = 0; id < plan->storages.count; id++) {
    Lifetime lifetime = lifetimes[id];
    if (!lifetime.storage || lifetime.storage->space == SPACE_RESULT) {
      continue;
    }
    if (plan_is_for_gpu(plan) && lifetime.bytes <= SMALL_BYTES && housing.heap.size < UNSHARED_BYTES) {
      lifetime.storage->offset = take(&housing.heap, lifetime.bytes);
    } else {
      lifetimes[count++] = lifetime;
    }
  }
  house_in_order(&housing, lifetimes, count);
  return housing.heap.size;
}
