// Lowers regions, loops, branches and feeds.
#include "compiler/plan/lowering.h"

#include <stdlib.h>

#include "base/integers.h"
#include "compiler/passes/loops.h"
#include "compiler/plan/feeds.h"
#include "compiler/plan/fusion.h"
#include "compiler/plan/lanes.h"
#include "compiler/plan/stacks.h"
#include "compiler/plan/views.h"

static void lower_region(Lowering *lowering, const Region *region);

static void add_step(Lowering *lowering, Step *step) {
  VECTOR_PUSH(lowering->plan->arena, *lowering->steps, step);
}

static void add_branch(Lowering *lowering, Step *step, Steps branch) {
  VECTOR_PUSH(lowering->plan->arena, step->branches, branch);
}

static void add_carried(Lowering *lowering, Step *step, Storage *storage) {
  Access *access = ARENA_NEW(lowering->plan->arena, Access, 1);
  access->storage = storage;
  VECTOR_PUSH(lowering->plan->arena, step->carried, access);
}

static void bind_parameters(Lowering *lowering, const Region *region, Storage **storages) {
  FOR_EACH (parameter, region->parameters) {
    lowering->storages[parameter->id] = storages[parameter_position];
  }
}

// Whether generated code can do all of an op, with no library. A kernel has its own way with feeds.
static bool is_self_contained(const Op *op) {
  if (op->kind == OP_WHILE || op->kind == OP_CASE) {
    FOR_EACH (region, op->regions) {
      FOR_EACH (inner, region->ops) {
        if (!is_self_contained(inner)) {
          return false;
        }
      }
    }
    return true;
  }
  if (op->kind >= OP_CHOLESKY && op->kind <= OP_SVD) {
    return !op->attributes.linear_algebra.column_major;
  }
  return !op_reads_views(op) && op->kind != OP_FFT && op->kind != OP_EXCHANGE && op->kind != OP_CUSTOM_CALL;
}

// Whether a kernel that runs the loop should keep this state to itself, and not in the caller's memory.
static bool belongs_inside(const Lowering *lowering, const Value *next) {
  enum { LARGEST_STACK = 1024, LARGEST_STATE = 1 << 22 };
  return shape_element_count(next->shape) <=
         (lowering->updated_in_place[next->id] ? LARGEST_STACK : LARGEST_STATE);
}

static void lower_condition(Lowering *lowering, const Op *loop, Storage **state, Storage *predicate) {
  const Region *condition = loop->regions.items[0];
  const Op *outer_lanes = lowering->any_lane;
  lowering->any_lane = lowering->in_small_loop ? find_lane_condition(lowering->plan->arena, loop) : NULL;
  bind_parameters(lowering, condition, state);
  lower_region(lowering, condition);
  write_value(lowering, condition->results.items[0], predicate)->phase->pin = PIN_PREDICATE;
  lowering->any_lane = outer_lanes;
}

// Those that are only copied go last, so that nothing reads their sources afterwards and the copies can go.
static void write_results(Lowering *lowering, Values results, Storage **storages) {
  for (int copies = 0; copies <= 1; copies++) {
    FOR_EACH (result, results) {
      const Value *source = without_reshapes(result);
      if ((!source->op || lowering->stored[source->id]) == copies) {
        write_value(lowering, result, storages[result_position]);
      }
    }
  }
}

static void lower_body(Lowering *lowering, const Region *body, Storage **state) {
  bind_parameters(lowering, body, state);
  lower_region(lowering, body);
  // All of the next state is complete before any of the old is overwritten.
  Storage **next = storages_for(lowering, body->results);
  write_results(lowering, body->results, next);
  for (int position = 0; position < body->results.count; position++) {
    copy_storage(lowering, next[position], state[position]);
  }
}

static Step *lower_loop_step(Lowering *lowering, const Op *op, Storage **state, Storage *predicate) {
  Steps *outer = lowering->steps;
  Steps body = {0};
  lowering->steps = &body;
  lower_body(lowering, op->regions.items[1], state);
  lower_condition(lowering, op, state, predicate);
  lowering->steps = outer;
  lowering->op = op;
  Step *loop = step_create(lowering, STEP_WHILE);
  loop->trip_count = count_loop(op).trip_count;
  step_add_access(lowering, loop, (Access){.storage = predicate});
  add_branch(lowering, loop, body);
  for (int position = 0; position < op->results.count; position++) {
    add_carried(lowering, loop, state[position]);
  }
  return loop;
}

static void lower_while(Lowering *lowering, const Op *op) {
  Steps *outer = lowering->steps;
  bool was_small = lowering->in_small_loop;
  bool is_small = is_self_contained(op) && !map_get_by_pointer(&lowering->plan->loop_rules->large_loops, op);
  Values next = op->regions.items[1]->results;
  Steps nest = {0};
  Storage **state = storages_for(lowering, op->operands);
  const bool *is_stack = find_stacks(lowering->plan->arena, op);
  FOR_EACH (initial, op->operands) {
    bool inside = is_small && belongs_inside(lowering, next.items[initial_position]);

    lowering->steps = inside ? &nest : outer;
    if (is_stack[initial_position] && !inside && !was_small) {
      begin_life(lowering, state[initial_position]);
    } else {
      write_value(lowering, initial, state[initial_position])->phase->pin = inside ? PIN_BORDER : PIN_NONE;
    }
  }
  lowering->steps = &nest;
  lowering->in_small_loop = is_small;
  Storage *predicate = plan_add_storage(lowering->plan, TYPE_BOOL, 1);
  lower_condition(lowering, op, state, predicate);
  add_step(lowering, lower_loop_step(lowering, op, state, predicate));
  FOR_EACH (result, op->results) {
    if (is_small && lowering->used[result->id] && belongs_inside(lowering, next.items[result_position])) {
      Storage *outside = storage_for(lowering, result);
      copy_storage(lowering, state[result_position], outside)->phase->pin = PIN_BORDER;
      state[result_position] = outside;
    }
  }
  set_result_storages(lowering, op, state);
  lowering->steps = outer;
  lowering->in_small_loop = was_small;
  Step *step = step_create(lowering, STEP_NEST);
  step->is_small = is_small;
  add_branch(lowering, step, nest);
  add_step(lowering, step);
}

static void lower_case(Lowering *lowering, const Op *op) {
  Step *step = step_create(lowering, STEP_CASE);
  Storage *index = storage_for(lowering, op->operands.items[0]);
  write_value(lowering, op->operands.items[0], index)->phase->pin = PIN_PREDICATE;
  step_add_access(lowering, step, (Access){.storage = index});
  Storage **results = storages_for(lowering, op->results);
  set_result_storages(lowering, op, results);
  for (int position = 0; position < op->results.count; position++) {
    add_carried(lowering, step, results[position]);
  }
  Steps *outer = lowering->steps;
  FOR_EACH (region, op->regions) {
    Steps branch = {0};
    lowering->steps = &branch;
    lower_region(lowering, region);
    write_results(lowering, region->results, results);
    add_branch(lowering, step, branch);
  }
  lowering->steps = outer;
  add_step(lowering, step);
}

// What the host sees must be in memory. A copy of it lets a kernel keep the rest of its state to itself.
static Storage *kept_apart(Lowering *lowering, Storage *storage) {
  enum { LARGEST = 1024 };
  if (!lowering->in_small_loop || !storage->count || storage->count > LARGEST) {
    return storage;
  }
  Storage *copy = plan_add_storage(lowering->plan, storage->type, storage->count);
  copy_storage(lowering, storage, copy)->phase->pin = PIN_BORDER;
  return copy;
}

static void lower_feed(Lowering *lowering, const Op *op) {
  Step *step = step_create(lowering, op->kind == OP_INFEED ? STEP_INFEED : STEP_OUTFEED);
  bool gives_away = step_passes_ownership(step);
  FOR_EACH (operand, op->operands) {
    Storage *storage = gives_away ? private_copy(lowering, operand) : readable_storage(lowering, operand);
    step_add_access(lowering, step,
                    (Access){.storage = kept_apart(lowering, storage), .written = gives_away});
  }
  FOR_EACH (result, op->results) {
    Storage *storage = lowering->storages[result->id] = storage_for(lowering, result);
    step_add_access(lowering, step, (Access){.storage = storage, .written = true, .defines = true});
  }
  add_step(lowering, step);
  FOR_EACH (result, op->results) {
    lowering->storages[result->id] = kept_apart(lowering, lowering->storages[result->id]);
  }
}

static void lower_exchange(Lowering *lowering, const Op *op) {
  Step *step = step_create(lowering, STEP_EXCHANGE);
  step_add_access(lowering, step, (Access){.storage = readable_storage(lowering, op->operands.items[0])});
  Storage *rows = storage_for(lowering, op->results.items[0]);
  step_add_access(lowering, step, (Access){.storage = rows, .written = true, .defines = true});
  set_result_storages(lowering, op, &rows);
  add_step(lowering, step);
}

static void lower_map(Lowering *lowering, const Op *op) {
  const Value *value = op->results.items[0];
  if (lowering->stored[value->id]) {
    const Phase *phase = phase_begin(lowering, PHASE_MAP, value->shape.rank, value->shape.sizes);
    phase_add_input(lowering, term_compute(lowering, value, phase->domain.variables));
    set_result_storages(lowering, op, phase_end_into_new(lowering));
  }
}

static void lower_op(Lowering *lowering, const Op *op) {
  static void (*const LOWER[OP_KIND_COUNT])(Lowering *, const Op *) = {
      [OP_CONCATENATE] = lower_concatenate,
      [OP_DYNAMIC_UPDATE_SLICE] = lower_update,
      [OP_REDUCE] = lower_reduce,
      [OP_SCAN] = lower_scan,
      [OP_SCATTER] = lower_scatter,
      [OP_SORT] = lower_sort,
      [OP_DOT] = lower_product,
      [OP_DENSE_LAYER... OP_CONVOLUTION_PASS] = lower_product,
      [OP_FFT... OP_SVD] = lower_linear_algebra,
      [OP_WHILE] = lower_while,
      [OP_CASE] = lower_case,
      [OP_INFEED] = lower_feed,
      [OP_OUTFEED] = lower_feed,
      [OP_EXCHANGE] = lower_exchange,
      [OP_CUSTOM_CALL] = lower_linear_algebra,
  };
  lowering->op = op;
  (op_can_inline(op) && op != lowering->any_lane ? lower_map : LOWER[op->kind])(lowering, op);
}

typedef struct {
  const Op *op;
  int round;
  int position;
} Turn;

static int compare_turns(const void *left_turn, const void *right_turn) {
  const Turn *left = left_turn;
  const Turn *right = right_turn;
  return left->round != right->round ? left->round - right->round : left->position - right->position;
}

// Updates in place go in odd rounds, after all the other work that can do without them, since that work may
// read what they overwrite. Loops, branches and feeds stay behind everything that stood before them.
static Turn *order_ops(Lowering *lowering, const Region *region) {
  Turn *turns = ARENA_NEW(lowering->plan->arena, Turn, region->ops.count);
  int latest = 0;
  FOR_EACH (op, region->ops) {
    int round = op->kind >= OP_WHILE ? latest : 0;
    FOR_EACH (operand, op->operands) {
      if (operand->op && operand->region == region) {
        round = (int)larger(round, lowering->rounds[operand->id]);
      }
    }
    round += round % 2 != op_updates_in_place(op);
    FOR_EACH (result, op->results) {
      lowering->rounds[result->id] = round;
    }
    latest = (int)larger(latest, round);
    turns[op_position] = (Turn){op, round, op_position};
  }
  qsort(turns, region->ops.count, sizeof *turns, compare_turns);
  return turns;
}

static void lower_region(Lowering *lowering, const Region *region) {
  Turn *turns = order_ops(lowering, region);
  for (int position = 0; position < region->ops.count; position++) {
    lower_op(lowering, turns[position].op);
  }
}

static Storage *outer_storage(Lowering *lowering, const Value *value, Space space, int index) {
  Storage *storage = storage_for(lowering, value);
  storage->space = space;
  storage->index = index;
  return storage;
}

void lower_module(Plan *plan) {
  const Region *main = plan->module->main;
  ValueFlags flags = choose_stored_values(plan);
  Lowering lowering = {.plan = plan,
                       .indices = &plan->indices,
                       .stored = flags.stored,
                       .used = flags.used,
                       .updated_in_place = flags.updated_in_place,
                       .storages = ARENA_NEW(plan->arena, Storage *, plan->module->value_count),
                       .rounds = ARENA_NEW(plan->arena, int, plan->module->value_count),
                       .constants.arena = plan->arena,
                       .stand_ins.arena = plan->arena,
                       .steps = &plan->steps};
  FOR_EACH (parameter, main->parameters) {
    VECTOR_PUSH(plan->arena, plan->parameters,
                outer_storage(&lowering, parameter, SPACE_PARAMETER, parameter_position));
  }
  bind_parameters(&lowering, main, plan->parameters.items);
  lower_region(&lowering, main);
  FOR_EACH (result, main->results) {
    VECTOR_PUSH(plan->arena, plan->results, outer_storage(&lowering, result, SPACE_RESULT, result_position));
  }
  write_results(&lowering, main->results, plan->results.items);
}
