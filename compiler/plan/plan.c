#include "compiler/plan/plan.h"

#include <math.h>

#include "base/integers.h"

Plan *plan_create(Module *module, const Target *target, LoopRules *loop_rules) {
  Arena *arena = arena_create();
  Plan *plan = ARENA_NEW(arena, Plan, 1);
  *plan = (Plan){.arena = arena,
                 .module = module,
                 .target = target,
                 .loop_rules = loop_rules,
                 .indices.table.arena = arena};
  return plan;
}

void plan_destroy(Plan *plan) {
  arena_destroy(plan->arena);
}

bool plan_is_for_gpu(const Plan *plan) {
  return plan->target->kind == TARGET_GPU;
}

int64_t plan_busy_threads(const Plan *plan) {
  return (int64_t)plan->target->processors * 2 * MOST_BLOCK_THREADS;
}

Storage *plan_add_storage(Plan *plan, ElementType type, int64_t count) {
  Storage *storage = ARENA_NEW(plan->arena, Storage, 1);
  *storage = (Storage){.id = plan->storages.count, .type = type, .count = count, .space = SPACE_TEMPORARY};
  VECTOR_PUSH(plan->arena, plan->storages, storage);
  return storage;
}

int64_t storage_bytes(const Storage *storage) {
  return storage->count * type_bytes(storage->type);
}

Axes axes_make(Plan *plan, int rank, const int64_t *sizes) {
  Axes axes = {.rank = rank,
               .sizes = arena_copy(plan->arena, sizes, sizeof(int64_t) * rank),
               .variables = ARENA_NEW(plan->arena, const Index *, rank),
               .count = 1};
  for (int axis = 0; axis < rank; axis++) {
    axes.variables[axis] = index_variable(&plan->indices, (Atom){.high = sizes[axis] - 1});
    axes.count *= sizes[axis];
  }
  axes.flat = index_flatten(&plan->indices, rank, sizes, axes.variables);
  return axes;
}

const Index *axes_innermost(const Axes *axes) {
  for (int axis = axes->rank - 1; axis >= 0; axis--) {
    if (axes->sizes[axis] > 1) {
      return axes->variables[axis];
    }
  }
  return NULL;
}

void axes_bind(Substitution *substitution, const Axes *axes, const Index *flat) {
  const Index *coordinates[axes->rank + 1];
  index_unflatten(substitution->context, flat, axes->rank, axes->sizes, coordinates);
  for (int axis = 0; axis < axes->rank; axis++) {
    substitution_bind(substitution, axes->variables[axis], coordinates[axis]);
  }
  substitution_bind(substitution, axes->flat, flat);
}

void collect_steps(Arena *arena, Steps steps, Steps *out_all) {
  FOR_EACH (step, steps) {
    VECTOR_PUSH(arena, *out_all, step);
    FOR_EACH (branch, step->branches) {
      collect_steps(arena, branch, out_all);
    }
    FOR_EACH (part, step->parts) {
      collect_steps(arena, part->steps, out_all);
    }
  }
}

bool step_is_feed(const Step *step) {
  return step->kind == STEP_INFEED || step->kind == STEP_OUTFEED;
}

bool access_is_in_step(const Phase *phase, const Access *access) {
  return access->index == phase->domain.flat && access->storage->count == phase->domain.count;
}

Storage *step_copied_storage(const Step *step) {
  const Phase *phase = step->phase;
  if (step->kind != STEP_PHASE || phase->kind != PHASE_MAP || phase->inputs.count != 1) {
    return NULL;
  }
  const Term *input = phase->inputs.items[0];
  bool copies = input->kind == TERM_LOAD && access_is_in_step(phase, input->access) &&
                access_is_in_step(phase, phase->stores.items[0]);
  return copies ? input->access->storage : NULL;
}

double phase_work(const Phase *phase) {
  double points = (double)phase->domain.count;
  switch (phase->kind) {
  case PHASE_SEGMENT:
    return points * phase->weight * (double)phase->chunk;
  case PHASE_MERGE:
    return points * phase->weight * ((double)phase->chunk + log2((double)phase->run_length));
  case PHASE_CHOLESKY:
  case PHASE_LU:
    return points * (double)phase->inner.count * (double)(phase->weight + phase->inner.sizes[0]);
  default:
    return points * (double)phase->inner.count * phase->weight;
  }
}

int tile_height(int64_t tiled_rows) {
  return (int)smaller(WARP_THREADS, power_of_two_at_least(tiled_rows));
}

int64_t touched_bytes(const Step *step, const Access *access) {
  int64_t points = step->phase->domain.count * step->phase->inner.count;
  return smaller(points, access->storage->count) * type_bytes(access->storage->type);
}

int64_t part_blocks(const Part *part) {
  if (part->tiled_rows) {
    int64_t matrices = part->batch / part->tiled_rows / part->tiled_columns;
    int height = tile_height(part->tiled_rows);
    return matrices * divide_up(part->tiled_rows, height) *
           divide_up(part->tiled_columns, TILE_THREADS / height);
  }
  return divide_up((part->batch - part->first_team) * part->threads, part->block_threads);
}

int64_t part_stride(const Part *part, const Storage *storage) {
  const int64_t *stride = map_get_by_pointer(&part->strides, storage);
  return stride ? larger(*stride, 0) : 0;
}

const char *team_name(TeamKind team) {
  static const char *const NAMES[] = {"thread", "warp", "block", "cluster", "grid"};
  return NAMES[team];
}
