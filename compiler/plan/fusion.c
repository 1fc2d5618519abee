// A backward sweep finds how each value is used, and stores every one that would be computed twice.
// A forward sweep then takes that back for values that cost less to compute again than to write and read.
#include "compiler/plan/fusion.h"

#include <math.h>

#include "base/integers.h"
#include "compiler/plan/views.h"

enum {
  MOST_CONTEXTS = 6,
  LARGEST_PHASE = 600, // Ops. With the next, this bounds both compile time and recursion.
  DEEPEST_PHASE = 200,
  LONGEST_INLINE_REDUCTION = 4,
  MOST_UNROLLED_COPIES = 16,
  COSTLY_WEIGHT = 8,
  LARGE_COUNT = 1 << 20,
};

// One way in which a stored value reaches another: the same key means the same element at the same time.
typedef struct {
  uint64_t key;
  const Value *root;
  double evaluations;
  int copies; // Made by unrolled reductions.
  int depth;
} Context;

typedef struct {
  VECTOR(Context) contexts;
  bool overflowed;
  bool in_deeper_loop;
  bool required; // Stored whatever it costs.
  bool is_region_result;
  bool is_overwritten;
  int loop_depth;
  int phase_size; // Ops inlined into it.
  double weight;  // Instructions for one element, back to stored values.
  double traffic; // Bytes that those read for one element.
} Usage;

typedef struct {
  Plan *plan;
  Usage *usages;
  bool *stored;
  bool *updated_in_place;
  uint64_t next_key;
} Fusion;

static double count_of(const Value *value) {
  return (double)shape_element_count(value->shape);
}

int64_t reduced_count(const Op *reduce) {
  return shape_element_count(reduce->operands.items[0]->shape) /
         shape_element_count(reduce->results.items[0]->shape);
}

bool op_updates_in_place(const Op *op) {
  // A tiny array, or one that mostly changes, is better rebuilt by a select.
  enum { TINY = 16 };
  if (op->kind == OP_DYNAMIC_UPDATE_SLICE) {
    double count = count_of(op->operands.items[0]);
    return count > TINY && 2 * count_of(op->operands.items[1]) <= count;
  }
  return op->kind == OP_SCATTER;
}

static bool is_free(const Op *op) {
  return op_is_view(op) || op->kind == OP_CONSTANT || op->kind == OP_IOTA;
}

static bool joins_slices(const Op *concatenate) {
  FOR_EACH (piece, concatenate->operands) {
    if (piece->op && piece->op->kind != OP_SLICE) {
      return false;
    }
  }
  return true;
}

bool op_can_inline(const Op *op) {
  enum { FEW_PIECES = 4, TINY = 64, LARGE = 1 << 15 };
  switch (op->kind) {
  case OP_CONCATENATE: {
    // Every piece is computed for every element, and all but one are thrown away.
    double count = count_of(op->results.items[0]);
    return count <= TINY || (op->operands.count <= FEW_PIECES && (count < LARGE || joins_slices(op)));
  }
  case OP_REDUCE:
    return op->results.count == 1 && reduced_count(op) <= LONGEST_INLINE_REDUCTION;
  case OP_DYNAMIC_UPDATE_SLICE:
    return !op_updates_in_place(op);
  default:
    return is_free(op) || op_is_elementwise(op->kind) || op->kind == OP_PAD || op->kind == OP_DYNAMIC_SLICE ||
           op->kind == OP_GATHER;
  }
}

static void add_context(Fusion *fusion, const Value *value, Context context) {
  Usage *usage = &fusion->usages[value->id];
  for (int position = 0; position < usage->contexts.count; position++) {
    Context *known = &usage->contexts.items[position];
    if (known->key == context.key) {
      known->depth = (int)larger(known->depth, context.depth);
      return;
    }
  }
  if (usage->contexts.count == MOST_CONTEXTS) {
    usage->overflowed = true;
  } else {
    VECTOR_PUSH(fusion->plan->arena, usage->contexts, context);
  }
}

static void add_root_use(Fusion *fusion, const Value *value, Context context, int loop_depth) {
  add_context(fusion, value, context);
  fusion->usages[value->id].in_deeper_loop |= loop_depth > fusion->usages[value->id].loop_depth;
}

// A use by a phase of its own, which goes over the value `passes` times.
static void add_own_use(Fusion *fusion, const Value *value, double passes, int loop_depth) {
  add_root_use(fusion, value, (Context){fusion->next_key++, value, passes * count_of(value), 1, 0},
               loop_depth);
}

// Hands an inlined op's context on to its operands.
static void pass_context(Fusion *fusion, const Op *op, Context context, int loop_depth) {
  fusion->usages[context.root->id].phase_size++;
  context.depth++;
  FOR_EACH (operand, op->operands) {
    Context passed = context;
    bool same_position = op_is_elementwise(op->kind) || op->kind == OP_RESHAPE ||
                         (op->kind == OP_DYNAMIC_UPDATE_SLICE && operand_position == 0);
    if (!same_position) {
      int path[] = {op->results.items[0]->id, operand_position};
      passed.key = hash_bytes(path, sizeof path, context.key);
    }
    if (op->kind == OP_REDUCE) {
      passed.evaluations *= (double)reduced_count(op);
      passed.copies = (int)smaller(passed.copies * reduced_count(op), INT16_MAX);
    }
    add_root_use(fusion, operand, passed, loop_depth);
  }
}

// How many times a stored op's phases go over an operand.
static double passes_over(const Op *op, int position) {
  const Value *operand = op->operands.items[position];
  if (op->kind == OP_SCATTER && position == op->results.count) {
    return count_of(op->operands.items[position + 1]) / count_of(operand);
  }
  if (op->kind == OP_TRIANGULAR_SOLVE && position == 0 && !op->attributes.linear_algebra.column_major) {
    Shape matrix = operand->shape;
    return count_of(op->operands.items[1]) / count_of(operand) * (double)matrix.sizes[matrix.rank - 1];
  }
  bool is_start = op->kind == OP_DYNAMIC_UPDATE_SLICE && position > 1;
  if (is_start || (op->kind == OP_REDUCE && position >= op->results.count)) {
    return count_of(is_start ? op->operands.items[1] : op->results.items[0]);
  }
  return op->kind == OP_SCAN ? 2 : 1;
}

static void use_operands_of_step(Fusion *fusion, const Op *op, int loop_depth) {
  FOR_EACH (operand, op->operands) {
    if (count_of(operand) == 0) {
      continue;
    }
    if (op_reads_views(op)) {
      fusion->usages[operand_view(fusion->plan, op, operand_position).base->id].required = true;
    } else {
      add_own_use(fusion, operand, passes_over(op, operand_position), loop_depth);
    }
  }
}

// How many times each element would be computed if the value were inlined.
static double repetition(const Usage *usage, const Value *value) {
  double evaluations = 0;
  FOR_EACH (context, usage->contexts) {
    evaluations += context.evaluations;
  }
  return evaluations / count_of(value);
}

// A small read of an array that is about to be overwritten is taken first, so that the array can die.
static bool must_read_early(const Fusion *fusion, const Op *op) {
  if (op->kind != OP_SLICE && op->kind != OP_DYNAMIC_SLICE && op->kind != OP_GATHER) {
    return false;
  }
  const Value *source = without_reshapes(op->operands.items[0]);
  return fusion->usages[source->id].is_overwritten && 2 * count_of(op->results.items[0]) <= count_of(source);
}

static bool makes_phase_too_large(const Fusion *fusion, const Op *op) {
  FOR_EACH (context, fusion->usages[op->results.items[0]->id].contexts) {
    bool too_wide = fusion->usages[context.root->id].phase_size > LARGEST_PHASE && !is_free(op);
    bool too_unrolled = op->kind == OP_REDUCE && context.copies * reduced_count(op) > MOST_UNROLLED_COPIES;
    if (op->operands.count && (too_wide || too_unrolled || context.depth > DEEPEST_PHASE)) {
      return true;
    }
  }
  return false;
}

static bool would_be_repeated(const Usage *usage, const Value *value) {
  if (usage->contexts.count > 1 || usage->overflowed || usage->in_deeper_loop) {
    return true;
  }
  // A few repetitions cost less than a large array would.
  return repetition(usage, value) > (count_of(value) >= LARGE_COUNT ? 4 : 1.25);
}

static void decide_backward(Fusion *fusion, const Op *op, int loop_depth) {
  const Value *value = op->results.items[0];
  Usage *usage = &fusion->usages[value->id];
  usage->required |= must_read_early(fusion, op) || makes_phase_too_large(fusion, op);
  if (usage->required || (!is_free(op) && would_be_repeated(usage, value))) {
    fusion->stored[value->id] = true;
    pass_context(fusion, op, (Context){fusion->next_key++, value, count_of(value), 1, 0}, loop_depth);
    return;
  }
  FOR_EACH (context, usage->contexts) {
    pass_context(fusion, op, context, loop_depth);
  }
  FOR_EACH (operand, op->operands) {
    fusion->usages[operand->id].overflowed |= usage->overflowed;
    fusion->usages[operand->id].in_deeper_loop |= usage->in_deeper_loop;
  }
}

static bool is_control(const Op *op) {
  return op->kind == OP_WHILE || op->kind == OP_CASE;
}

static void find_updates(bool *updated, const Region *region) {
  FOR_EACH (op, region->ops) {
    FOR_EACH (result, op->results) {
      updated[result->id] =
          op->kind == OP_RESHAPE ? updated[op->operands.items[0]->id] : op_updates_in_place(op);
    }
    for (int inner = 0; inner < op->regions.count && is_control(op); inner++) {
      const Region *source = op->regions.items[inner];
      find_updates(updated, source);
      bool gives_results = op->kind == OP_CASE || inner == 1;
      for (int position = 0; position < op->results.count && gives_results; position++) {
        updated[op->results.items[position]->id] |= updated[source->results.items[position]->id];
      }
    }
  }
}

static void sweep_backward(Fusion *fusion, const Region *region, int loop_depth) {
  FOR_EACH (op, region->ops) {
    FOR_EACH (result, op->results) {
      fusion->usages[result->id].loop_depth = loop_depth;
    }
    FOR_EACH (result, op->results) {
      if (op->kind != OP_CASE && op->kind != OP_RESHAPE && fusion->updated_in_place[result->id]) {
        fusion->usages[without_reshapes(op->operands.items[result_position])->id].is_overwritten = true;
      }
    }
  }
  FOR_EACH (result, region->results) {
    fusion->usages[without_reshapes(result)->id].is_region_result = true;
    add_own_use(fusion, result, 1, loop_depth);
  }
  for (int position = region->ops.count - 1; position >= 0; position--) {
    const Op *op = region->ops.items[position];
    if (op_can_inline(op)) {
      decide_backward(fusion, op, loop_depth);
      continue;
    }
    for (int inner = 0; inner < op->regions.count && is_control(op); inner++) {
      sweep_backward(fusion, op->regions.items[inner], loop_depth + (op->kind == OP_WHILE));
    }
    FOR_EACH (result, op->results) {
      fusion->stored[result->id] = true;
    }
    use_operands_of_step(fusion, op, loop_depth);
  }
}

static void measure(Fusion *fusion, const Op *op) {
  const Value *value = op->results.items[0];
  Usage *usage = &fusion->usages[value->id];
  double times = op->kind == OP_REDUCE ? (double)reduced_count(op) : 1;
  usage->weight = is_free(op) ? 0 : times * (op_is_costly(op->kind) ? COSTLY_WEIGHT : 1);
  FOR_EACH (operand, op->operands) {
    if (operand_position && operand == op->operands.items[0] && op_is_elementwise(op->kind)) {
      continue;
    }
    const Usage *source = &fusion->usages[operand->id];
    bool is_loaded = !operand->op || fusion->stored[operand->id] || operand->op->kind == OP_CONSTANT;
    double share = fmin(times, count_of(operand) / count_of(value));
    usage->traffic += share * (is_loaded ? type_bytes(operand->shape.type) : source->traffic);
    usage->weight += is_loaded ? 0 : times * source->weight;
  }
}

static bool is_cheaper_inlined(const Fusion *fusion, const Value *value) {
  enum { OFTEN = 6, WEIGHT_IF_OFTEN = 4, CPU_WEIGHT = 6, GPU_WEIGHT = 16, UNCACHED_GPU_WEIGHT = 40 };
  const Usage *usage = &fusion->usages[value->id];
  if (usage->required || usage->is_region_result || usage->in_deeper_loop) {
    return false;
  }
  // A large array goes all the way to memory and back, in which time a GPU does much single-precision work.
  bool is_uncached = count_of(value) >= LARGE_COUNT && type_bytes(value->shape.type) <= 4;
  int most_weight = !plan_is_for_gpu(fusion->plan) ? CPU_WEIGHT
                    : is_uncached                  ? UNCACHED_GPU_WEIGHT
                                                   : GPU_WEIGHT;
  if (usage->overflowed || repetition(usage, value) > OFTEN) {
    // Each repetition would read all the operands, where it could read one element.
    return usage->weight <= WEIGHT_IF_OFTEN && usage->traffic <= 1.5 * type_bytes(value->shape.type) &&
           value->op->kind != OP_GATHER;
  }
  int uses = usage->contexts.count;
  return usage->weight <= most_weight &&
         (uses - 1) * usage->traffic <= (uses + 1) * type_bytes(value->shape.type);
}

static void sweep_forward(Fusion *fusion, const Region *region) {
  FOR_EACH (op, region->ops) {
    for (int inner = 0; inner < op->regions.count && is_control(op); inner++) {
      sweep_forward(fusion, op->regions.items[inner]);
    }
    if (op_can_inline(op)) {
      const Value *value = op->results.items[0];
      measure(fusion, op);
      fusion->stored[value->id] = fusion->stored[value->id] && !is_cheaper_inlined(fusion, value);
    }
  }
}

ValueFlags choose_stored_values(Plan *plan) {
  Fusion fusion = {.plan = plan,
                   .usages = ARENA_NEW(plan->arena, Usage, plan->module->value_count),
                   .stored = ARENA_NEW(plan->arena, bool, plan->module->value_count)};
  fusion.updated_in_place = ARENA_NEW(plan->arena, bool, plan->module->value_count);
  find_updates(fusion.updated_in_place, plan->module->main);
  sweep_backward(&fusion, plan->module->main, 0);
  sweep_forward(&fusion, plan->module->main);
  bool *used = ARENA_NEW(plan->arena, bool, plan->module->value_count);
  for (int id = 0; id < plan->module->value_count; id++) {
    used[id] = fusion.usages[id].contexts.count || fusion.usages[id].required;
  }
  return (ValueFlags){fusion.stored, used, fusion.updated_in_place};
}
