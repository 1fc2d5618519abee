// Every step gets a level. A phase joins the level of the latest steps that it needs if it can be in one
// group with all of those, and otherwise starts a group one level on. Since nothing needs another group of
// its own level, no merge within a level can close a cycle.
#include "compiler/plan/grouping.h"

#include <math.h>
#include <stdlib.h>

#include "base/integers.h"
#include "compiler/plan/costs.h"
#include "compiler/plan/dependencies.h"
#include "compiler/plan/riders.h"
#include "compiler/plan/teams.h"

enum { MOST_TERMS = 3000, MOST_ACCESSES = 900 };

typedef struct Group {
  struct Group *merged_into;
  int level;
  int64_t batch; // 0 for a step that is no phase.
  double work;
  int phases;
  int terms;
  int accesses;
  int order; // The position at which it can run soonest without running ahead of the program.
  int marked_by;
  Dependencies after;
  Step *step; // What it becomes.
} Group;

typedef VECTOR(Group *) Groups;

typedef struct {
  Plan *plan;
  bool merge;
  Steps steps;
  StepLinks *links;
  Group *groups; // One for each step, at first.
  int mark;
} Grouping;

static Group *group_of(const Grouping *grouping, int step) {
  Group *group = &grouping->groups[step];
  while (group->merged_into) {
    Group *next = group->merged_into;
    group->merged_into = next->merged_into ? next->merged_into : next;
    group = next;
  }
  return group;
}

static void add_totals(Group *total, const Group *group) {
  total->batch = common_divisor(total->batch, group->batch);
  total->work += group->work;
  total->phases += group->phases;
  total->terms += group->terms;
  total->accesses += group->accesses;
}

// In nanoseconds, without the launch.
static double group_time(const Plan *plan, const Group *group) {
  enum { GPU_RATE = 60, GPU_PHASE_TIME = 200 };
  double processors = (double)smaller(group->batch, plan->target->processors);
  if (plan_is_for_gpu(plan)) {
    return group->work / GPU_RATE / processors + group->phases * GPU_PHASE_TIME;
  }
  return fmin(group->work / CPU_VECTOR_RATE, group->work / CPU_VECTOR_RATE / processors + CPU_THREADS_TIME);
}

// Merging saves launches and traffic, but can leave too few teams to fill the device.
static bool merge_pays(const Plan *plan, Groups groups, const Group *total) {
  enum { SAVED_LAUNCH_TIME = 1500, LONGEST_NARROW_KERNEL = 8000 };
  static const double TRAFFIC_SAVED = 1.3;
  double apart = 0;
  double longest = 0;
  FOR_EACH (group, groups) {
    apart += group_time(plan, group);
    longest = fmax(longest, group_time(plan, group));
  }
  double together = group_time(plan, total);
  bool is_narrow = plan_is_for_gpu(plan) && 2 * total->batch < plan->target->processors;
  if (is_narrow && together > fmax(LONGEST_NARROW_KERNEL, 1.1 * longest)) {
    return false;
  }
  return total->terms <= MOST_TERMS && total->accesses <= MOST_ACCESSES &&
         together <= TRAFFIC_SAVED * apart + SAVED_LAUNCH_TIME;
}

// Merges a group with all those that its links reach at `level`, or with none.
static bool try_merge(Grouping *grouping, Group *group, Dependencies links, int level) {
  Groups members = {0};
  Group total = {.level = level};
  group->marked_by = ++grouping->mark;
  VECTOR_PUSH(grouping->plan->arena, members, group);
  add_totals(&total, group);
  FOR_EACH (link, links) {
    Group *other = group_of(grouping, link.step);
    if (other->level != level || other == group) {
      continue;
    }
    if (!link.batch) {
      return false;
    }
    total.batch = common_divisor(total.batch, link.batch);
    if (other->marked_by != grouping->mark) {
      other->marked_by = grouping->mark;
      VECTOR_PUSH(grouping->plan->arena, members, other);
      add_totals(&total, other);
    }
  }
  if (!grouping->merge || members.count == 1 || !merge_pays(grouping->plan, members, &total)) {
    return false;
  }
  FOR_EACH (member, members) {
    member->merged_into = members.items[1];
  }
  *members.items[1] = total;
  return true;
}

static void place_step(Grouping *grouping, int position) {
  const Step *step = grouping->steps.items[position];
  const StepLinks *links = &grouping->links[position];
  Group *group = &grouping->groups[position];
  if (step->phase) {
    *group = (Group){.batch = step->phase->domain.count,
                     .work = phase_work(step->phase),
                     .phases = 1,
                     .terms = step->phase->term_count,
                     .accesses = step->accesses.count};
  }
  int latest = -1;
  FOR_EACH (link, links->before) {
    latest = (int)larger(latest, group_of(grouping, link.step)->level);
  }
  group->level = latest + 1;
  try_merge(grouping, group, links->before, latest);
  FOR_EACH (sibling, links->siblings) {
    group = group_of(grouping, position);
    if (sibling.batch > 1) {
      try_merge(grouping, group, (Dependencies){&sibling, 1}, group->level);
    }
  }
}

// The levels put each phase as early as possible. A group may do better with those that first need it.
static void sink_groups(Grouping *grouping) {
  for (int position = 0; position < grouping->steps.count; position++) {
    FOR_EACH (link, grouping->links[position].before) {
      VECTOR_PUSH(grouping->plan->arena, group_of(grouping, link.step)->after,
                  (Dependency){position, link.batch});
    }
  }
  for (int position = grouping->steps.count - 1; position >= 0; position--) {
    Group *group = &grouping->groups[position];
    int soonest = INT32_MAX;
    FOR_EACH (link, group->after) {
      const Group *next = group_of(grouping, link.step);
      soonest = next == group ? soonest : (int)smaller(soonest, next->level);
    }
    if (!group->merged_into && group->batch && soonest < INT32_MAX) {
      try_merge(grouping, group, group->after, soonest);
    }
  }
}

static int by_level(const void *left_group, const void *right_group) {
  const Group *left = *(Group *const *)left_group;
  const Group *right = *(Group *const *)right_group;
  return left->level != right->level ? left->level - right->level : (left > right) - (left < right);
}

static int by_order(const void *left_group, const void *right_group) {
  int difference = (*(Group *const *)left_group)->order - (*(Group *const *)right_group)->order;
  return difference ? difference : by_level(left_group, right_group);
}

// Gives each group its step, and returns them by level.
static Groups make_steps(Grouping *grouping) {
  Arena *arena = grouping->plan->arena;
  Groups groups = {0};
  FOR_EACH (step, grouping->steps) {
    Group *group = group_of(grouping, step_position);
    if (!group->step) {
      group->order = step_position;
      group->step = step;
      VECTOR_PUSH(arena, groups, group);
    }
    if (group->step == step && step->phase) {
      group->step = arena_copy(arena, &(Step){.kind = STEP_LAUNCH}, sizeof(Step));
      VECTOR_PUSH(arena, group->step->parts, arena_copy(arena, &(Part){.batch = group->batch}, sizeof(Part)));
    }
    if (step->phase) {
      VECTOR_PUSH(arena, group->step->parts.items[0]->steps, step);
    }
  }
  qsort(groups.items, groups.count, sizeof *groups.items, by_level);
  return groups;
}

// Running a part early must not hold much memory, and one launch must not serve very unlike parts.
static bool may_share_launch(const Plan *plan, const Part *part) {
  enum { SMALL_BYTES = 1 << 20, SMALL_CPU_WORK = 1 << 14 };
  int64_t held = 0;
  double work = 0;
  FOR_EACH (step, part->steps) {
    work += phase_work(step->phase);
    FOR_EACH (store, step->phase->stores) {
      held += store->storage->space == SPACE_TEMPORARY ? storage_bytes(store->storage) : 0;
    }
  }
  if (!plan_is_for_gpu(plan)) {
    return work <= SMALL_CPU_WORK;
  }
  return held <= SMALL_BYTES || (part->team == TEAM_THREAD && !held);
}

static void share_launches(Grouping *grouping, Groups groups) {
  Group *open[MOST_BLOCK_THREADS / WARP_THREADS + 1] = {0};
  FOR_EACH (group, groups) {
    if (!group->batch) {
      continue;
    }
    Part *part = group->step->parts.items[0];
    choose_team(grouping->plan, part);
    if (!grouping->merge || !may_share_launch(grouping->plan, part)) {
      continue;
    }
    Group **slot = &open[part->block_threads / WARP_THREADS];
    Group *host = *slot;
    if (host && host->level == group->level && host->terms + group->terms <= MOST_TERMS &&
        host->accesses + group->accesses <= MOST_ACCESSES) {
      add_totals(host, group);
      host->order = (int)smaller(host->order, group->order);
      group->merged_into = host;
      VECTOR_PUSH(grouping->plan->arena, host->step->parts, part);
    } else {
      *slot = group;
    }
  }
}

// Stays as near to the program's own order as the dependencies allow, which keeps memory use down.
static Steps order_groups(Grouping *grouping, Groups groups) {
  Arena *arena = grouping->plan->arena;
  FOR_EACH (group, groups) {
    group->after = (Dependencies){0};
  }
  for (int position = 0; position < grouping->steps.count; position++) {
    FOR_EACH (link, grouping->links[position].before) {
      VECTOR_PUSH(arena, group_of(grouping, link.step)->after, (Dependency){position, 0});
    }
  }
  FOR_EACH (group, groups) {
    FOR_EACH (link, group->after) {
      Group *next = group_of(grouping, link.step);
      next->order = (int)larger(next->order, group->order);
    }
  }
  qsort(groups.items, groups.count, sizeof *groups.items, by_order);
  Steps ordered = {0};
  FOR_EACH (group, groups) {
    if (!group->merged_into) {
      VECTOR_PUSH(arena, ordered, group->step);
    }
  }
  return ordered;
}

static Steps group_steps(Plan *plan, Steps steps, bool merge) {
  if (!steps.count) {
    return steps;
  }
  Grouping grouping = {plan, merge, steps, link_steps(plan, steps, true),
                       ARENA_NEW(plan->arena, Group, steps.count)};
  FOR_EACH (step, steps) {
    place_step(&grouping, step_position);
    for (int branch = 0; branch < step->branches.count; branch++) {
      step->branches.items[branch] = group_steps(plan, step->branches.items[branch], merge);
    }
  }
  sink_groups(&grouping);
  Groups groups = make_steps(&grouping);
  share_launches(&grouping, groups);
  return order_groups(&grouping, groups);
}

static void claim_storages(Steps steps, const Part *part, bool *seen) {
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      Storage *storage = access->storage;
      bool is_only_user = storage->space == SPACE_TEMPORARY && (!seen[storage->id] || storage->user == part);
      storage->user = is_only_user && !step_is_feed(step) ? part : NULL;
      seen[storage->id] = true;
    }
    FOR_EACH (branch, step->branches) {
      claim_storages(branch, part, seen);
    }
    FOR_EACH (inner, step->parts) {
      claim_storages(inner->steps, inner, seen);
    }
  }
}

void form_launches(Plan *plan, bool merge) {
  plan->steps = group_steps(plan, plan->steps, merge);
  if (merge && plan_is_for_gpu(plan)) {
    seat_riders(plan);
  }
  claim_storages(plan->steps, NULL, ARENA_NEW(plan->arena, bool, plan->storages.count));
}
