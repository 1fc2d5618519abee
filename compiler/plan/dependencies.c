#include "compiler/plan/dependencies.h"

#include "base/integers.h"
#include "compiler/plan/batching.h"

typedef struct {
  int step;
  const Access *access;
  int64_t batch; // -1 until it is needed.
} Visit;

typedef VECTOR(Visit *) Visits;

typedef struct {
  Visits before_family; // What the last write had to wait for, as must the rest of its family.
  Visits writes;        // The last one, with its family.
  Visits reads;         // Since then.
} History;

typedef struct {
  Plan *plan;
  Steps steps;
  bool with_batches;
  Map histories;
  StepLinks *links;
} Linker;

static bool are_one_family(const Access *left, const Access *right) {
  return left->family && left->family == right->family;
}

static int64_t visit_batch(Linker *linker, Visit *visit) {
  const Phase *phase = linker->steps.items[visit->step]->phase;
  if (visit->batch < 0) {
    visit->batch = !phase || !linker->with_batches ? 0
                   : phase->stays_apart            ? 1
                                                   : access_batch(linker->plan, phase, visit->access);
  }
  return visit->batch;
}

static void add_link(Linker *linker, Dependencies *list, Visit *earlier, Visit *later) {
  if (earlier->step == later->step) {
    return;
  }
  int64_t batch = 0;
  if (linker->steps.items[later->step]->phase && visit_batch(linker, earlier)) {
    batch = common_divisor(earlier->batch, visit_batch(linker, later));
  }
  VECTOR_PUSH(linker->plan->arena, *list, (Dependency){earlier->step, batch});
}

static void visit_access(Linker *linker, int step, const Access *access) {
  enum { LARGE_BYTES = 1 << 16 };
  Arena *arena = linker->plan->arena;
  History *history = map_get_by_pointer(&linker->histories, access->storage);
  if (!history) {
    history = ARENA_NEW(arena, History, 1);
    map_put_by_pointer(&linker->histories, access->storage, history);
  }
  Visit *visit = arena_copy(arena, &(Visit){step, access, -1}, sizeof *visit);
  StepLinks *links = &linker->links[step];
  bool joins_family = history->writes.count && !history->reads.count &&
                      are_one_family(history->writes.items[0]->access, access);
  for (int write = 0; write < history->writes.count && !joins_family; write++) {
    add_link(linker, &links->before, history->writes.items[write], visit);
  }
  if (!access->written) {
    if (history->reads.count && access->storage && storage_bytes(access->storage) >= LARGE_BYTES) {
      add_link(linker, &links->siblings, history->reads.items[history->reads.count - 1], visit);
    }
    VECTOR_PUSH(arena, history->reads, visit);
    return;
  }
  if (joins_family) {
    FOR_EACH (earlier, history->before_family) {
      add_link(linker, &links->before, earlier, visit);
    }
  } else {
    FOR_EACH (read, history->reads) {
      add_link(linker, &links->before, read, visit);
    }
    history->before_family = history->reads;
    FOR_EACH (write, history->writes) {
      VECTOR_PUSH(arena, history->before_family, write);
    }
    history->reads = (Visits){0};
    history->writes.count = 0;
  }
  VECTOR_PUSH(arena, history->writes, visit);
}

StepLinks *link_steps(Plan *plan, Steps steps, bool with_batches) {
  // Feeds and exchanges keep their order by all writing to no storage.
  static const Access HOST = {.written = true};
  Linker linker = {
      plan, steps, with_batches, {.arena = plan->arena}, ARENA_NEW(plan->arena, StepLinks, steps.count)};
  FOR_EACH (step, steps) {
    Steps inside = {0};
    collect_steps(plan->arena, (Steps){&step, 1}, &inside);
    FOR_EACH (inner, inside) {
      FOR_EACH (access, inner->accesses) {
        visit_access(&linker, step_position, access);
      }
      if (step_is_feed(inner) || inner->kind == STEP_EXCHANGE) {
        visit_access(&linker, step_position, &HOST);
      }
    }
  }
  return linker.links;
}
