// The ops that write part of an array at a time.
#include "compiler/plan/lowering.h"

#include <string.h>

#include "base/integers.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/patterns.h"

// Maps all of `piece` into a box of `storage`, which has the shape `whole`.
static Access *write_box(Lowering *lowering, const Value *piece, const Index **corner, Shape whole,
                         Storage *storage) {
  const Index **at = lowering->step->phase->domain.variables;
  phase_add_input(lowering, term_at(lowering, piece, at));
  for (int axis = 0; axis < whole.rank; axis++) {
    corner[axis] = index_add(lowering->indices, corner[axis], at[axis]);
  }
  Access *store = phase_store(lowering, storage,
                              index_flatten(lowering->indices, whole.rank, whole.sizes, corner), false);
  phase_end(lowering);
  return store;
}

void lower_concatenate(Lowering *lowering, const Op *op) {
  const Value *result = op->results.items[0];
  Storage *storage = storage_for(lowering, result);
  int64_t start = 0;
  FOR_EACH (piece, op->operands) {
    phase_begin(lowering, PHASE_MAP, piece->shape.rank, piece->shape.sizes);
    const Index *corner[piece->shape.rank];
    for (int axis = 0; axis < piece->shape.rank; axis++) {
      corner[axis] = index_constant(lowering->indices, axis == op->attributes.dimension ? start : 0);
    }
    Access *store = write_box(lowering, piece, corner, result->shape, storage);
    store->defines = start == 0;
    store->family = storage;
    start += piece->shape.sizes[op->attributes.dimension];
  }
  set_result_storages(lowering, op, &storage);
}

void lower_update(Lowering *lowering, const Op *op) {
  const Value *update = op->operands.items[1];
  Storage *storage = private_copy(lowering, op->operands.items[0]);
  phase_begin(lowering, PHASE_MAP, update->shape.rank, update->shape.sizes);
  const Index *corner[update->shape.rank];
  clamped_starts(lowering, op, update->shape.sizes, corner);
  write_box(lowering, update, corner, op->results.items[0]->shape, storage);
  set_result_storages(lowering, op, &storage);
}

// The operand dimension for a dimension of the window.
static int64_t operand_axis(const Indexing *indexing, int window_axis) {
  for (int64_t axis = 0;; axis++) {
    bool in_window = integers_find(indexing->collapsed_dimensions, axis) < 0 &&
                     integers_find(indexing->operand_batch_dimensions, axis) < 0;
    if (in_window && window_axis-- == 0) {
      return axis;
    }
  }
}

// Whether updates that differ along this dimension can never meet.
static bool is_independent(const Indexing *indexing, int axis) {
  if (indexing->indices_are_unique) {
    return true;
  }
  int window_axis = integers_find(indexing->offset_dimensions, axis);
  if (window_axis >= 0) {
    return integers_find(indexing->index_map, operand_axis(indexing, window_axis)) < 0;
  }
  int index_axis = 0;
  for (int earlier = 0; earlier < axis; earlier++) {
    index_axis += integers_find(indexing->offset_dimensions, earlier) < 0;
  }
  index_axis += index_axis >= indexing->index_vector_dimension;
  return integers_find(indexing->index_batch_dimensions, index_axis) >= 0;
}

// Starts a phase with the independent dimensions of the updates as its domain, and the others as `inner`.
static void begin_scatter(Lowering *lowering, const Op *op, Shape updates, const Index **out_coordinates) {
  const Indexing *indexing = &op->attributes.indexing;
  bool is_atomic = is_atomic_scatter(op, lowering->plan->target);
  int64_t independent[updates.rank + 1];
  int64_t ordered[updates.rank + 1];
  for (int axis = 0; axis < updates.rank; axis++) {
    independent[axis] = is_atomic || is_independent(indexing, axis) ? updates.sizes[axis] : 1;
    ordered[axis] = updates.sizes[axis] / independent[axis];
  }
  Phase *phase = phase_begin(lowering, PHASE_SCATTER, updates.rank, independent);
  phase->inner = axes_make(lowering->plan, updates.rank, ordered);
  phase->is_atomic = is_atomic;
  for (int axis = 0; axis < updates.rank; axis++) {
    out_coordinates[axis] =
        index_add(lowering->indices, phase->domain.variables[axis], phase->inner.variables[axis]);
  }
}

// The phase's inputs are to be combined into this element of the targets.
static void combine_into(Lowering *lowering, const Op *op, Storage **targets, const Index *flat) {
  for (int which = 0; which < op->results.count; which++) {
    VECTOR_PUSH(lowering->plan->arena, lowering->step->phase->previous,
                term_load(lowering, targets[which], flat));
    phase_store(lowering, targets[which], flat, false);
  }
  phase_set_combiner(lowering, op->regions.items[0]);
}

// Makes the updates at `at` the phase's inputs, and returns where the indices send them.
static const Index *add_updates(Lowering *lowering, const Op *op, const Index **at) {
  int count = op->results.count;
  Shape whole = op->operands.items[0]->shape;
  const Index *target[whole.rank + 1];
  indexed_coordinates(lowering, op, op->operands.items[count + 1]->shape, at,
                      &lowering->step->phase->conditions, target);
  for (int which = 0; which < count; which++) {
    phase_add_input(lowering, term_at(lowering, op->operands.items[count + 1 + which], at));
  }
  return index_flatten(lowering->indices, whole.rank, whole.sizes, target);
}

enum { PRIVATE_UPDATES = 1 << 14 };

// Whether so many atomic updates would meet in so few elements that they had better be gathered first.
static bool is_crowded(const Lowering *lowering, const Op *op) {
  enum { LARGEST_TABLE = PRIVATE_UPDATES / 4, FEWEST_UPDATES = 4 * PRIVATE_UPDATES };
  return is_atomic_scatter(op, lowering->plan->target) && !lowering->in_small_loop &&
         count_of(operand_at(op, 0)) <= LARGEST_TABLE && count_of(operand_at(op, 2)) >= FEWEST_UPDATES;
}

// Each team applies a share of the updates to a table of its own, and then that table to the targets.
static void scatter_privately(Lowering *lowering, const Op *op, Storage **targets) {
  IndexContext *context = lowering->indices;
  Shape updates = operand_at(op, 2)->shape;
  int64_t table_sizes[] = {divide_up(shape_element_count(updates), PRIVATE_UPDATES), targets[0]->count};
  Phase *phase = phase_begin(lowering, PHASE_MAP, 2, table_sizes);
  // The other atomic operations can take the same element twice.
  OpKind kind = combiner_kind(op->regions.items[0]);
  phase_add_input(lowering, kind == OP_ADD || kind == OP_XOR
                                ? term_index(lowering, updates.type, index_constant(context, 0))
                                : term_at_flat(lowering, operand_at(op, 0), phase->domain.variables[1]));
  Storage **tables = phase_end_into_new(lowering);

  phase = phase_begin(lowering, PHASE_SCATTER, 2, (int64_t[]){table_sizes[0], PRIVATE_UPDATES});
  phase->is_atomic = true;
  const Index *at[updates.rank];
  index_unflatten(
      context, require_within(lowering, &phase->conditions, phase->domain.flat, shape_element_count(updates)),
      updates.rank, updates.sizes, at);
  combine_into(
      lowering, op, tables,
      index_add_scaled(context, add_updates(lowering, op, at), phase->domain.variables[0], table_sizes[1]));
  phase_end(lowering);

  phase = phase_begin(lowering, PHASE_SCATTER, 2, table_sizes);
  phase->is_atomic = true;
  phase_add_input(lowering, term_load(lowering, tables[0], phase->domain.flat));
  combine_into(lowering, op, targets, phase->domain.variables[1]);
  phase_end(lowering);
}

// Gives the phase a store of one row for each chunk, and returns a value that stands for those rows.
static Value *add_leftover(Lowering *lowering, const Value *like, const Index *position) {
  Arena *arena = lowering->plan->arena;
  int64_t *sizes = arena_copy(arena, like->shape.sizes, like->shape.rank * sizeof *sizes);
  sizes[0] = lowering->step->phase->domain.sizes[0];
  Value *rows =
      arena_copy(arena, &(Value){{like->shape.type, like->shape.rank, sizes}, .id = -1}, sizeof *rows);
  Storage *storage = storage_for(lowering, rows);
  map_put_by_pointer(&lowering->stand_ins, rows, storage);
  phase_store(lowering, storage, position, true);
  return rows;
}

// Each chunk of the sorted updates applies the runs of equal keys that start in it. Where updates may be
// combined with each other first, a run is cut at a chunk's end, and what continues it in the next chunk is
// left over, as one update of a scatter that is many times smaller.
static void scatter_sorted(Lowering *lowering, const Op *op, Storage **targets) {
  enum { SHORTEST_CHUNK = 8, LONGEST_CHUNK = 32, WIDTH = 4 };
  int count = op->results.count;
  Shape updates = op->operands.items[count + 1]->shape;
  int64_t sizes[updates.rank];
  const Index *at[updates.rank];
  memcpy(sizes, updates.sizes, sizeof sizes);
  // Updates in a chunk wait for each other, so chunks are as short as it takes to keep the device busy.
  int64_t share = shape_element_count(updates) / WIDTH / plan_busy_threads(lowering->plan);
  int64_t chunk = smaller(larger(power_of_two_at_least(share), SHORTEST_CHUNK), LONGEST_CHUNK);
  sizes[0] = divide_up(sizes[0], chunk);
  Phase *phase = phase_begin(lowering, PHASE_SEGMENT, updates.rank, sizes);
  phase->inner = axes_make(lowering->plan, 1, updates.sizes);
  phase->chunk = chunk;
  memcpy(at, phase->domain.variables, sizeof at);
  at[0] = phase->inner.flat;
  phase->key = term_at_flat(lowering, op->operands.items[count], phase->inner.flat);
  combine_into(lowering, op, targets, add_updates(lowering, op, at));
  if (sizes[0] == 1 || combiner_kind(op->regions.items[0]) == OP_KIND_COUNT) {
    phase_end(lowering);
    return;
  }
  Value *operands[] = {op->operands.items[0], NULL, NULL};
  operands[2] = add_leftover(lowering, op->operands.items[2], phase->domain.flat);
  operands[1] = add_leftover(lowering, op->operands.items[1], phase->domain.variables[0]);
  phase_end(lowering);
  Op rest = *op;
  rest.operands = (Values){operands, COUNT_OF(operands)};
  scatter_sorted(lowering, &rest, targets);
}

void lower_scatter(Lowering *lowering, const Op *op) {
  const Indexing *indexing = &op->attributes.indexing;
  Storage **targets = storages_for(lowering, op->results);
  for (int which = 0; which < op->results.count; which++) {
    write_value(lowering, op->operands.items[which], targets[which]);
  }
  Shape updates = op->operands.items[op->results.count + 1]->shape;
  if (indexing->indices_are_sorted && !indexing->indices_are_unique) {
    scatter_sorted(lowering, op, targets);
  } else if (is_crowded(lowering, op)) {
    scatter_privately(lowering, op, targets);
  } else {
    const Index *at[updates.rank + 1];
    begin_scatter(lowering, op, updates, at);
    combine_into(lowering, op, targets, add_updates(lowering, op, at));
    phase_end(lowering);
  }
  set_result_storages(lowering, op, targets);
}
