// Spells out one element of a value as a term, inlining everything that is not stored.
#include "compiler/plan/lowering.h"

#include <string.h>

#include "compiler/plan/fusion.h"
#include "compiler/plan/views.h"

enum { LOAD_WEIGHT = 2, COSTLY_WEIGHT = 10 };

static int weight_of(const Term *term) {
  switch (term->kind) {
  case TERM_LOAD:
    return LOAD_WEIGHT;
  case TERM_OP:
    return op_is_costly(term->op->kind) ? COSTLY_WEIGHT : 1;
  default:
    return term->kind == TERM_CHOICE || term->kind == TERM_INDEX;
  }
}

const Term *term_make(Lowering *lowering, Term term) {
  Phase *phase = lowering->step->phase;
  term.id = phase->term_count++;
  phase->weight += weight_of(&term);
  phase->uses_coordinates |= term.kind == TERM_INDEX || term.kind == TERM_CHOICE;
  return arena_copy(lowering->plan->arena, &term, sizeof term);
}

const Term *term_load(Lowering *lowering, Storage *storage, const Index *index) {
  const void *key[] = {storage, index};
  const Term *term = map_get(&lowering->terms, key, sizeof key);
  if (!term) {
    Access *access = step_add_access(lowering, lowering->step, (Access){.storage = storage, .index = index});
    term = term_make(lowering, (Term){.kind = TERM_LOAD, .type = storage->type, .access = access});
    map_put(&lowering->terms, key, sizeof key, term);
  }
  return term;
}

const Term *term_index(Lowering *lowering, ElementType type, const Index *index) {
  return term_make(lowering, (Term){.kind = TERM_INDEX, .type = type, .index = index});
}

static bool can_hold(Indices conditions) {
  FOR_EACH (condition, conditions) {
    if (condition->high < 0) {
      return false;
    }
  }
  return true;
}

const Term *term_choice(Lowering *lowering, Indices conditions, const Term *chosen, const Term *otherwise) {
  if (!conditions.count || !can_hold(conditions)) {
    return conditions.count ? otherwise : chosen;
  }
  return term_make(lowering, (Term){.kind = TERM_CHOICE,
                                    .type = chosen->type,
                                    .operands = {chosen, otherwise},
                                    .conditions = conditions});
}

static const Term *constant_term(Lowering *lowering, const Literal *literal, int64_t position) {
  return term_make(lowering, (Term){.kind = TERM_CONSTANT,
                                    .type = literal->shape.type,
                                    .element = literal_element(literal, position)});
}

Terms term_apply(Lowering *lowering, const Region *region, Terms left, Terms right) {
  Map terms = {.arena = lowering->plan->arena};
  FOR_EACH (parameter, region->parameters) {
    bool is_left = parameter_position < left.count;
    map_put_by_pointer(&terms, parameter,
                       is_left ? left.items[parameter_position]
                               : right.items[parameter_position - left.count]);
  }
  FOR_EACH (op, region->ops) {
    const Value *result = op->results.items[0];
    Term term = {.kind = TERM_OP, .type = result->shape.type, .op = op};
    FOR_EACH (operand, op->operands) {
      term.operands[operand_position] = map_get_by_pointer(&terms, operand);
    }
    map_put_by_pointer(&terms, result,
                       op->kind == OP_CONSTANT ? constant_term(lowering, &op->attributes.literal, 0)
                                               : term_make(lowering, term));
  }
  Terms results = {0};
  FOR_EACH (result, region->results) {
    VECTOR_PUSH(lowering->plan->arena, results, map_get_by_pointer(&terms, result));
  }
  return results;
}

const Index *term_as_index(Lowering *lowering, const Term *term, int64_t low, int64_t high) {
  // An iota that fits its type stays visible, so that batched indexing is seen to stay in its batch.
  if (term->kind == TERM_INDEX && term->index->low >= low && term->index->high <= high &&
      term->index->high >> (type_bits(term->type) - 1) == 0) {
    return term->index;
  }
  int64_t key[] = {(intptr_t)term, low, high};
  const Index *index = map_get(&lowering->terms, key, sizeof key);
  if (!index) {
    index = index_variable(lowering->indices, (Atom){.low = low, .high = high, .term = term});
    map_put(&lowering->terms, key, sizeof key, index);
  }
  return index;
}

static void require_not_negative(Lowering *lowering, Indices *conditions, const Index *index) {
  if (index->low < 0) {
    VECTOR_PUSH(lowering->plan->arena, *conditions, index);
  }
}

const Index *require_within(Lowering *lowering, Indices *conditions, const Index *index, int64_t size) {
  require_not_negative(lowering, conditions, index);
  require_not_negative(lowering, conditions, index_affine(lowering->indices, index, -1, size - 1));
  return index_assume(lowering->indices, index, 0, size - 1);
}

void clamped_starts(Lowering *lowering, const Op *op, const int64_t *sizes, const Index **out_starts) {
  Shape whole = op->operands.items[0]->shape;
  for (int axis = 0; axis < whole.rank; axis++) {
    int64_t highest = whole.sizes[axis] - sizes[axis];
    const Value *start = op->operands.items[op->operands.count - whole.rank + axis];
    out_starts[axis] = highest ? term_as_index(lowering, term_at(lowering, start, NULL), 0, highest)
                               : index_constant(lowering->indices, 0);
  }
}

int reduced_sizes(const Op *op, int64_t *out_sizes) {
  Integers dimensions = op->attributes.dimensions;
  for (int position = 0; position < dimensions.count; position++) {
    out_sizes[position] = op->operands.items[0]->shape.sizes[dimensions.items[position]];
  }
  return dimensions.count;
}

void reduced_coordinates(const Op *reduce, const Index **kept, const Index **reduced,
                         const Index **out_coordinates) {
  for (int axis = 0; axis < reduce->operands.items[0]->shape.rank; axis++) {
    out_coordinates[axis] = integers_find(reduce->attributes.dimensions, axis) >= 0 ? *reduced++ : *kept++;
  }
}

// The coordinates in the indices, but for the one along the index vector.
static void index_coordinates(const Indexing *indexing, int rank, const Index **coordinates,
                              const Index **out_coordinates) {
  int position = 0;
  for (int axis = 0; axis < rank; axis++) {
    if (integers_find(indexing->offset_dimensions, axis) < 0) {
      position += position == indexing->index_vector_dimension;
      out_coordinates[position++] = coordinates[axis];
    }
  }
}

void indexed_coordinates(Lowering *lowering, const Op *op, Shape shape, const Index **coordinates,
                         Indices *conditions, const Index **out_coordinates) {
  const Indexing *indexing = &op->attributes.indexing;
  Shape operand = op->operands.items[0]->shape;
  const Value *indices = op->operands.items[op->results.count];
  const Index *in_indices[indices->shape.rank + 1];
  index_coordinates(indexing, shape.rank, coordinates, in_indices);
  const int64_t *next_offset = indexing->offset_dimensions.items;
  for (int axis = 0; axis < operand.rank; axis++) {
    int batch = integers_find(indexing->operand_batch_dimensions, axis);
    if (batch >= 0) {
      out_coordinates[axis] = in_indices[indexing->index_batch_dimensions.items[batch]];
      continue;
    }
    int64_t window = 1;
    out_coordinates[axis] = index_constant(lowering->indices, 0);
    if (integers_find(indexing->collapsed_dimensions, axis) < 0) {
      window = shape.sizes[*next_offset];
      out_coordinates[axis] = coordinates[*next_offset++];
    }
    int component = integers_find(indexing->index_map, axis);
    if (component < 0) {
      continue;
    }
    in_indices[indexing->index_vector_dimension] = index_constant(lowering->indices, component);
    const Term *term = term_at(lowering, indices, in_indices);
    int64_t starts = operand.sizes[axis] - window + 1;
    const Index *start =
        conditions ? require_within(lowering, conditions, term_as_index(lowering, term, -1, starts), starts)
                   : term_as_index(lowering, term, 0, starts - 1);
    out_coordinates[axis] = index_add(lowering->indices, out_coordinates[axis], start);
  }
}

static const Term *constant_at(Lowering *lowering, const Value *value, const Index **coordinates) {
  const Literal *literal = &value->op->attributes.literal;
  const Index *flat = index_flatten(lowering->indices, value->shape.rank, value->shape.sizes, coordinates);
  if (literal->is_splat || !flat->count) {
    return constant_term(lowering, literal, flat->constant);
  }
  Storage *storage = map_get_by_pointer(&lowering->constants, literal);
  if (!storage) {
    storage = storage_for(lowering, value);
    storage->space = SPACE_CONSTANT;
    storage->literal = literal;
    map_put_by_pointer(&lowering->constants, literal, storage);
  }
  return term_load(lowering, storage, flat);
}

static const Term *pad_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  IndexContext *context = lowering->indices;
  const Value *operand = op->operands.items[0];
  const Index *inside[operand->shape.rank + 1];
  Indices conditions = {0};
  for (int axis = 0; axis < operand->shape.rank; axis++) {
    int64_t step = operand->shape.sizes[axis] > 1 ? op->attributes.pad.interior.items[axis] + 1 : 1;
    const Index *shifted = index_affine(context, coordinates[axis], 1, -op->attributes.pad.low.items[axis]);
    require_not_negative(lowering, &conditions,
                         index_affine(context, index_remainder(context, shifted, step), -1, 0));
    inside[axis] = require_within(lowering, &conditions, index_divide(context, shifted, step),
                                  operand->shape.sizes[axis]);
  }
  const Term *padding = term_at(lowering, op->operands.items[1], NULL);
  return can_hold(conditions) ? term_choice(lowering, conditions, term_at(lowering, operand, inside), padding)
                              : padding;
}

static const Term *concatenate_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  Shape shape = op->results.items[0]->shape;
  int64_t axis = op->attributes.dimension;
  const Index *inside[shape.rank];
  memcpy(inside, coordinates, sizeof inside);
  const Term *term = NULL;
  int64_t start = 0;
  FOR_EACH (piece, op->operands) {
    Indices conditions = {0};
    const Index *shifted = index_affine(lowering->indices, coordinates[axis], 1, -start);
    inside[axis] = require_within(lowering, &conditions, shifted, piece->shape.sizes[axis]);
    start += piece->shape.sizes[axis];
    if (can_hold(conditions)) {
      const Term *element = term_at(lowering, piece, inside);
      term = term ? term_choice(lowering, conditions, element, term) : element;
    }
  }
  return term;
}

static const Term *dynamic_slice_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  Shape shape = op->results.items[0]->shape;
  const Index *inside[shape.rank + 1];
  clamped_starts(lowering, op, shape.sizes, inside);
  for (int axis = 0; axis < shape.rank; axis++) {
    inside[axis] = index_add(lowering->indices, inside[axis], coordinates[axis]);
  }
  return term_at(lowering, op->operands.items[0], inside);
}

static const Term *updated_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  const Value *update = op->operands.items[1];
  const Index *inside[update->shape.rank + 1];
  clamped_starts(lowering, op, update->shape.sizes, inside);
  Indices conditions = {0};
  for (int axis = 0; axis < update->shape.rank; axis++) {
    const Index *shifted = index_add_scaled(lowering->indices, coordinates[axis], inside[axis], -1);
    inside[axis] = require_within(lowering, &conditions, shifted, update->shape.sizes[axis]);
  }
  const Term *changed = term_at(lowering, update, inside);
  return term_choice(lowering, conditions, changed, term_at(lowering, op->operands.items[0], coordinates));
}

static const Term *reduced_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  const Value *operand = op->operands.items[0];
  Integers dimensions = op->attributes.dimensions;
  int64_t sizes[dimensions.count + 1];
  reduced_sizes(op, sizes);
  const Term *total = term_at(lowering, op->operands.items[1], NULL);
  for (int64_t position = 0; position < reduced_count(op); position++) {
    const Index *reduced[dimensions.count + 1];
    const Index *inside[operand->shape.rank + 1];
    index_unflatten(lowering->indices, index_constant(lowering->indices, position), dimensions.count, sizes,
                    reduced);
    reduced_coordinates(op, coordinates, reduced, inside);
    const Term *element = term_at(lowering, operand, inside);
    total = term_apply(lowering, op->regions.items[0], (Terms){&total, 1}, (Terms){&element, 1}).items[0];
  }
  return total;
}

// For a view or a gather.
static const Term *moved_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  const Value *operand = op->operands.items[0];
  const Index *inside[operand->shape.rank + 1];
  if (op->kind == OP_GATHER) {
    indexed_coordinates(lowering, op, op->results.items[0]->shape, coordinates, NULL, inside);
  } else {
    view_coordinates(lowering->indices, op, coordinates, inside);
  }
  return term_at(lowering, operand, inside);
}

static const Term *elementwise_at(Lowering *lowering, const Op *op, const Index **coordinates) {
  Term term = {.kind = TERM_OP, .type = op->results.items[0]->shape.type, .op = op};
  FOR_EACH (operand, op->operands) {
    term.operands[operand_position] = term_at(lowering, operand, coordinates);
  }
  return term_make(lowering, term);
}

const Term *term_compute(Lowering *lowering, const Value *value, const Index **coordinates) {
  const Op *op = value->op;
  switch (op->kind) {
  case OP_CONSTANT:
    return constant_at(lowering, value, coordinates);
  case OP_IOTA:
    return term_index(lowering, value->shape.type, coordinates[op->attributes.dimension]);
  case OP_PAD:
    return pad_at(lowering, op, coordinates);
  case OP_CONCATENATE:
    return concatenate_at(lowering, op, coordinates);
  case OP_DYNAMIC_SLICE:
    return dynamic_slice_at(lowering, op, coordinates);
  case OP_DYNAMIC_UPDATE_SLICE:
    return updated_at(lowering, op, coordinates);
  case OP_REDUCE:
    return reduced_at(lowering, op, coordinates);
  default:
    return op_is_elementwise(op->kind) ? elementwise_at(lowering, op, coordinates)
                                       : moved_at(lowering, op, coordinates);
  }
}

const Term *term_at(Lowering *lowering, const Value *value, const Index **coordinates) {
  const Index *flat = index_flatten(lowering->indices, value->shape.rank, value->shape.sizes, coordinates);
  if (value->id < 0) {
    return term_load(lowering, map_get_by_pointer(&lowering->stand_ins, value), flat);
  }
  if (!value->op || lowering->stored[value->id]) {
    return term_load(lowering, lowering->storages[value->id], flat);
  }
  const void *key[] = {value, flat};
  const Term *term = map_get(&lowering->terms, key, sizeof key);
  if (!term) {
    term = term_compute(lowering, value, coordinates);
    map_put(&lowering->terms, key, sizeof key, term);
  }
  return term;
}

const Term *term_at_flat(Lowering *lowering, const Value *value, const Index *flat) {
  const Index *coordinates[value->shape.rank + 1];
  index_unflatten(lowering->indices, flat, value->shape.rank, value->shape.sizes, coordinates);
  return term_at(lowering, value, coordinates);
}
