#include "compiler/plan/riders.h"

#include "compiler/plan/batching.h"

enum {
  MOST_WORK_OF_A_THREAD = 160, // Instructions, for all the riders of a part.
  MOST_WHOLE_BYTES = 1 << 14,
  MOST_RIDERS = 12,
  MOST_TEAMS_ON_A_PROCESSOR = 2,
};

typedef struct {
  Plan *plan;
  int *mentions; // By storage: the accesses in the whole plan.
} Seating;

static bool may_host(const Plan *plan, const Step *step) {
  if (step->kind != STEP_LAUNCH || step->parts.count != 1) {
    return false;
  }
  const Part *part = step->parts.items[0];
  return !part->has_loop && part->team == TEAM_BLOCK &&
         part->batch <= MOST_TEAMS_ON_A_PROCESSOR * plan->target->processors;
}

// The steps of a launch that could ride along, or none.
static Steps steps_to_ride(Plan *plan, const Step *launch) {
  Steps steps = {0};
  FOR_EACH (part, launch->parts) {
    FOR_EACH (step, part->steps) {
      if (part->has_loop || step->phase->kind > PHASE_REDUCE) {
        return (Steps){0};
      }
      VECTOR_PUSH(plan->arena, steps, step);
    }
  }
  return steps;
}

static int count_mentions(Steps steps, const Storage *storage) {
  int count = 0;
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      count += access->storage == storage;
    }
  }
  return count;
}

static bool feeds(Steps riders, Steps hosts) {
  FOR_EACH (rider, riders) {
    FOR_EACH (store, rider->phase->stores) {
      if (count_mentions(hosts, store->storage)) {
        return true;
      }
    }
  }
  return false;
}

// What each team computes whole must be the part's alone, since every team keeps a copy of its own.
static bool fit(const Seating *seating, const Part *part, Steps riders) {
  double work = 0;
  FOR_EACH (rider, riders) {
    work += phase_work(rider->phase) / (double)(rider->phase->batch_stride ? part->batch : 1);
    FOR_EACH (store, rider->phase->stores) {
      const Storage *storage = store->storage;
      bool is_private = storage->space == SPACE_TEMPORARY && storage_bytes(storage) <= MOST_WHOLE_BYTES &&
                        count_mentions(part->steps, storage) == seating->mentions[storage->id];
      if (!part_stride(part, storage) && !is_private) {
        return false;
      }
    }
  }
  return work <= MOST_WORK_OF_A_THREAD * part->threads;
}

static void share_for_riders(Plan *plan, Part *part, Steps hosts) {
  if (part->steps.count == hosts.count) {
    share_contiguously(plan, part);
  } else {
    share_around(plan, part, hosts);
  }
}

// `hosts` are the part's own steps, which come after its riders.
static bool try_to_seat(const Seating *seating, Part *part, Steps hosts, const Step *launch) {
  Plan *plan = seating->plan;
  Steps before = part->steps;
  Steps joined = steps_to_ride(plan, launch);
  int rider_count = joined.count + before.count - hosts.count;
  if (rider_count > MOST_RIDERS || !feeds(joined, before)) {
    return false;
  }
  FOR_EACH (step, before) {
    VECTOR_PUSH(plan->arena, joined, step);
  }
  part->steps = joined;
  if (share_around(plan, part, hosts) && fit(seating, part, (Steps){joined.items, rider_count})) {
    return true;
  }
  part->steps = before;
  share_for_riders(plan, part, hosts);
  FOR_EACH (own, launch->parts) {
    share_contiguously(plan, own);
  }
  return false;
}

// Goes backwards, so that a launch which has riders never rides itself.
static Steps seat_in(const Seating *seating, Steps steps) {
  int first_kept = steps.count;
  for (int position = steps.count - 1; position >= 0;) {
    Step *step = steps.items[position--];
    steps.items[--first_kept] = step;
    for (int branch = 0; branch < step->branches.count; branch++) {
      step->branches.items[branch] = seat_in(seating, step->branches.items[branch]);
    }
    if (may_host(seating->plan, step)) {
      Part *part = step->parts.items[0];
      Steps hosts = part->steps;
      while (position >= 0 && try_to_seat(seating, part, hosts, steps.items[position])) {
        position--;
      }
    }
  }
  return (Steps){steps.items + first_kept, steps.count - first_kept, steps.count - first_kept};
}

void seat_riders(Plan *plan) {
  Seating seating = {plan, ARENA_NEW(plan->arena, int, plan->storages.count)};
  Steps all = {0};
  collect_steps(plan->arena, plan->steps, &all);
  FOR_EACH (step, all) {
    FOR_EACH (access, step->accesses) {
      seating.mentions[access->storage->id]++;
    }
  }
  plan->steps = seat_in(&seating, plan->steps);
}
