// A cut is only ever extended, and at most as often as the count of partitions has prime factors. So each op
// is visited a bounded number of times for each of its operands and results.
#include "compiler/sharding/propagation.h"

#include "base/integers.h"
#include "compiler/passes/patterns.h"
#include "compiler/sharding/factors.h"

// Where shardings conflict, the first to arrive stays. A level is served only when those above it are idle.
typedef enum {
  LEVEL_SAME_ELEMENTS, // Ops whose operands and results are best cut alike, since moving either costs as
                       // much.
  LEVEL_PARALLEL,      // The other ops, but not their reduced factors, nor from a broadcast's small operand.
  LEVEL_ALL,
  LEVEL_COUNT,
} Level;

typedef struct Task {
  Correspondence rule;
  const Op *op; // NULL for a copy.
  Level level;
  bool is_queued;
  struct Task *next;
} Task;

// A value. A loop's state is one slot, in its regions and as its result.
typedef struct {
  Layout layout;
  bool is_annotated;
  Integers open_dimensions; // If it is annotated.
  bool is_result;           // Of main.
  VECTOR(Task *) tasks;
} Slot;

typedef struct {
  Task *first;
  Task *last;
} Queue;

typedef struct {
  Cuts *cuts;
  Builder *builder;
  Slot **slots;   // By id.
  Map named_cuts; // Those of the annotations.
  Queue queues[LEVEL_COUNT];
} Propagation;

static void enqueue(Propagation *propagation, Task *task) {
  if (task->is_queued) {
    return;
  }
  Queue *queue = &propagation->queues[task->level];
  task->is_queued = true;
  task->next = NULL;
  *(queue->first ? &queue->last->next : &queue->first) = task;
  queue->last = task;
}

static Task *dequeue(Propagation *propagation) {
  for (Queue *queue = propagation->queues; queue < propagation->queues + LEVEL_COUNT; queue++) {
    Task *task = queue->first;
    if (task) {
      queue->first = task->next;
      task->is_queued = false;
      return task;
    }
  }
  return NULL;
}

// ---- One step

static Slot *slot_of(const Propagation *propagation, Side side) {
  return propagation->slots[side.value->id];
}

static void note_change(Propagation *propagation, const Slot *slot) {
  FOR_EACH (task, slot->tasks) {
    enqueue(propagation, task);
  }
}

// What the sides want of each factor, and how much the side that decided weighs.
typedef struct {
  const Cut **cuts;
  int64_t *weights;
} Wishes;

// The larger array costs more to move. But a gather reads little of its table, so its indices decide.
static int64_t weight_of(const Task *task, int side) {
  bool is_table = task->op && task->op->kind == OP_GATHER && side == 0;
  return is_table ? 0 : count_of(task->rule.sides.items[side].value);
}

static Wishes collect_wishes(Propagation *propagation, const Task *task) {
  Cuts *cuts = propagation->cuts;
  const Correspondence *rule = &task->rule;
  Wishes wishes = {whole_factors(cuts, rule), ARENA_NEW(cuts->arena, int64_t, rule->factors.count)};
  FOR_EACH (side, rule->sides) {
    const Cut **own = cuts_of_factors(cuts, rule, side, slot_of(propagation, side)->layout);
    int64_t weight = weight_of(task, side_position);
    FOR_EACH (factor, rule->factors) {
      const Cut *wish = own[factor_position];
      const Cut *best = wishes.cuts[factor_position];
      if (wish->count == 1 || (factor.kind == FACTOR_REDUCED && task->level != LEVEL_ALL)) {
        continue;
      }
      bool weighs_more = weight > wishes.weights[factor_position];
      if (cut_begins_with(cuts, wish, best) || (weighs_more && !cut_begins_with(cuts, best, wish))) {
        wishes.cuts[factor_position] = wish;
      }
      wishes.weights[factor_position] = weighs_more ? weight : wishes.weights[factor_position];
    }
  }
  return wishes;
}

// The dimension whose wish weighs most, or -1 if there are no wishes.
static int heaviest_dimension(Side side, Layout wanted, const int64_t *weights) {
  int heaviest = -1;
  int64_t most = -1;
  for (int dimension = 0; dimension < wanted.rank; dimension++) {
    int64_t weight =
        wanted.dimensions[dimension]->count > 1 ? weights[side.dimensions[dimension].items[0]] : -1;
    heaviest = weight > most ? dimension : heaviest;
    most = weight > most ? weight : most;
  }
  return heaviest;
}

static bool may_take(const Slot *slot, Shape shape, int dimension, const Cut *cut) {
  int64_t size = shape.sizes[dimension];
  return (!slot->is_annotated || integers_find(slot->open_dimensions, dimension) >= 0) &&
         cut->count <= size && (!slot->is_result || size % cut->count == 0);
}

// The longest beginning of a cut that is a product of named ones. JAX cannot describe a result that is cut by
// part of a mesh axis, as a reshape may have it.
static const Cut *named_beginning(const Propagation *propagation, const Cut *cut) {
  Cuts *cuts = propagation->cuts;
  int64_t longest = 1;
  for (int64_t count = cut->count; count > 1 && longest < cut->count; count--) {
    if (cut->count % count == 0 &&
        map_get_by_pointer(&propagation->named_cuts, cut_major(cuts, cut, count))) {
      longest = larger(longest, count * named_beginning(propagation, cut_minor(cuts, cut, count))->count);
    }
  }
  return cut_major(cuts, cut, longest);
}

static void grant_wishes(Propagation *propagation, const Correspondence *rule, Side side, Wishes wishes) {
  Cuts *cuts = propagation->cuts;
  Slot *slot = slot_of(propagation, side);
  Layout wanted = layout_of_side(cuts, rule, side, wishes.cuts);
  const Cut *before = layout_product(cuts, slot->layout);
  const Cut *used = before;
  for (int dimension; (dimension = heaviest_dimension(side, wanted, wishes.weights)) >= 0;) {
    const Cut **cut = &slot->layout.dimensions[dimension];
    const Cut *wish = wanted.dimensions[dimension];
    if (slot->is_result) {
      wish = named_beginning(propagation, cut_extended(cuts, *cut, wish, &(const Cut *){used}));
    }
    if (may_take(slot, side.value->shape, dimension, wish)) {
      *cut = cut_extended(cuts, *cut, wish, &used);
    }
    wanted.dimensions[dimension] = cuts->whole;
  }
  if (used != before) {
    note_change(propagation, slot);
  }
}

// Scalars are left out, because the device's number is one, and belongs to all regions.
static void spread_manual_region(Propagation *propagation, const Correspondence *rule) {
  const Cut *manual = propagation->cuts->whole;
  FOR_EACH (side, rule->sides) {
    manual = finer_cut(manual, slot_of(propagation, side)->layout.manual);
  }
  FOR_EACH (side, rule->sides) {
    Slot *slot = slot_of(propagation, side);
    if (side.value->shape.rank > 0 && slot->layout.manual->count < manual->count) {
      slot->layout.manual = manual;
      note_change(propagation, slot);
    }
  }
}

static void offer_terms(Propagation *propagation, Slot *slot, const Cut *terms) {
  Layout wanted = slot->layout;
  wanted.terms = terms;
  if (!slot->is_annotated && terms->count > slot->layout.terms->count &&
      layout_product(propagation->cuts, wanted)) {
    slot->layout = wanted;
    note_change(propagation, slot);
  }
}

// What the program asks to leave unreduced is computed so, and stays so, in a loop's state too.
static void spread_terms(Propagation *propagation, const Task *task) {
  const Correspondence *rule = &task->rule;
  bool is_annotation = task->op && task->op->kind == OP_SHARDING;
  if (task->op && !is_annotation && !is_linear(task->op)) {
    return;
  }
  Slot *first = slot_of(propagation, rule->sides.items[0]);
  Slot *result = slot_of(propagation, rule->sides.items[rule->operand_count]);
  if (is_annotation) {
    offer_terms(propagation, first, result->layout.terms);
  } else if (slot_of(propagation, rule->sides.items[rule->operand_count - 1])->layout.terms ==
             first->layout.terms) {
    offer_terms(propagation, result, first->layout.terms);
  }
}

// Outside a manual region, the devices of a collective have different arrays, as when only the first has read
// a feed. Those are not copies that could be cut, so no cut may reach them from the collective's result.
static bool stops_cuts(const Propagation *propagation, const Task *task) {
  return task->op && task->op->kind == OP_EXCHANGE &&
         slot_of(propagation, task->rule.sides.items[0])->layout.manual->count == 1;
}

static void visit(Propagation *propagation, const Task *task) {
  const Correspondence *rule = &task->rule;
  if (!is_manual_edge(task->op)) {
    spread_manual_region(propagation, rule);
    spread_terms(propagation, task);
  }
  if (stops_cuts(propagation, task)) {
    return;
  }
  Wishes wishes = collect_wishes(propagation, task);
  bool is_backward = task->op && is_growing_broadcast(task->op) && task->level != LEVEL_ALL;
  for (int side = 0; side < (is_backward ? rule->operand_count : rule->sides.count); side++) {
    grant_wishes(propagation, rule, rule->sides.items[side], wishes);
  }
}

// ---- The graph

static void add_slots(Propagation *propagation, Values values) {
  FOR_EACH (value, values) {
    if (!propagation->slots[value->id]) {
      Slot slot = {whole_layout(propagation->cuts, value->shape.rank)};
      propagation->slots[value->id] = arena_copy(propagation->cuts->arena, &slot, sizeof slot);
    }
  }
}

static void add_task(Propagation *propagation, const Op *op, Correspondence rule, Level level) {
  Arena *arena = propagation->cuts->arena;
  Task *task = arena_copy(arena, &(Task){rule, op, level}, sizeof *task);
  FOR_EACH (side, rule.sides) {
    VECTOR_PUSH(arena, slot_of(propagation, side)->tasks, task);
  }
  enqueue(propagation, task);
}

static void add_copies(Propagation *propagation, Values sources, Values copies) {
  FOR_EACH (source, sources) {
    add_task(propagation, NULL,
             correspondence_of_copy(propagation->cuts, source, copies.items[source_position]),
             LEVEL_SAME_ELEMENTS);
  }
}

static void apply_annotation(Propagation *propagation, const Op *op) {
  Cuts *cuts = propagation->cuts;
  const Annotation *annotation = &op->attributes.annotation;
  Slot *operand = propagation->slots[operand_at(op, 0)->id];
  Slot *result = propagation->slots[op->results.items[0]->id];
  Layout layout = annotation_layout(cuts, annotation);
  bool is_edge = is_manual_edge(op);
  const Cut *instances = layout.manual;
  layout.manual = is_edge ? cuts->whole : instances;
  if (!instances || !layout_product(cuts, layout)) {
    propagation->builder->location = op->location;
    escape_with(propagation->builder->escape,
                status_error(STATUS_INVALID_ARGUMENT, "a sharding uses a mesh axis twice, or a manual one"));
  }
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    map_put_by_pointer(&propagation->named_cuts, layout.dimensions[dimension], op);
  }
  if (is_edge) {
    Slot *inner = has_sharding_role(op, SHARDING_ENTERS_MANUAL) ? result : operand;
    inner->layout.manual = layout.rank > 0 ? instances : inner->layout.manual;
    return;
  }
  *result = (Slot){layout, true, annotation->open_dimensions, has_sharding_role(op, SHARDING_OF_RESULT)};
  if (has_sharding_role(op, SHARDING_OF_PARAMETER)) {
    operand->layout = layout_copy(cuts, layout);
  }
}

static void add_tasks_of(Propagation *propagation, const Op *op) {
  Correspondence rule = correspondence_of(propagation->cuts, op);
  bool is_same = op_is_elementwise(op->kind) || op->kind == OP_RESHAPE || op->kind == OP_TRANSPOSE ||
                 op->kind == OP_SHARDING || (op->kind == OP_BROADCAST && !is_growing_broadcast(op));
  add_task(propagation, op, rule, is_same ? LEVEL_SAME_ELEMENTS : LEVEL_PARALLEL);
  if (!is_same) {
    add_task(propagation, op, rule, LEVEL_ALL);
  }
}

static void add_region(Propagation *propagation, const Region *region);

static void add_loop(Propagation *propagation, const Op *loop) {
  add_copies(propagation, loop->operands, loop->results);
  FOR_EACH (region, loop->regions) {
    FOR_EACH (parameter, region->parameters) {
      propagation->slots[parameter->id] = propagation->slots[loop->results.items[parameter_position]->id];
    }
    add_region(propagation, region);
  }
  add_copies(propagation, loop->regions.items[1]->results, loop->results);
}

static void add_region(Propagation *propagation, const Region *region) {
  FOR_EACH (op, region->ops) {
    add_slots(propagation, op->results);
    if (op->kind == OP_SHARDING) {
      apply_annotation(propagation, op);
    }
    if (op->kind == OP_WHILE) {
      add_loop(propagation, op);
    } else if (op->kind == OP_CASE) {
      FOR_EACH (branch, op->regions) {
        add_region(propagation, branch);
        add_copies(propagation, branch->results, op->results);
      }
    } else if (op->kind == OP_BARRIER) {
      add_copies(propagation, op->operands, op->results);
    } else if (is_made_from_nothing(op)) {
      // Each user makes its own, so it must not tie their shardings together.
      propagation->slots[op->results.items[0]->id]->is_annotated = true;
    } else {
      add_tasks_of(propagation, op);
    }
  }
}

Layout *propagate_shardings(Cuts *cuts, Builder *builder) {
  const Module *module = builder->module;
  Propagation propagation = {cuts, builder, ARENA_NEW(cuts->arena, Slot *, module->value_count),
                             .named_cuts.arena = cuts->arena};
  add_slots(&propagation, module->main->parameters);
  FOR_EACH (parameter, module->main->parameters) {
    propagation.slots[parameter->id]->is_annotated = true;
  }
  add_region(&propagation, module->main);
  for (Task *task; (task = dequeue(&propagation));) {
    visit(&propagation, task);
  }
  Layout *layouts = ARENA_NEW(cuts->arena, Layout, module->value_count);
  for (int id = 0; id < module->value_count; id++) {
    layouts[id] = propagation.slots[id] ? propagation.slots[id]->layout : (Layout){0};
  }
  return layouts;
}
