// An op on shards. Most are themselves, at a smaller size. The rest must know where their shard lies, or
// combine their parts.
#include "base/integers.h"
#include "compiler/sharding/partitioner.h"

// One op while it is built.
typedef struct {
  Partitioner *partitioner;
  Builder *builder;
  Arena *arena;
  const Choice *choice;
  const Op *op;
  Values operands; // The shards.
  Attributes attributes;
  Shape *shapes; // Of the results' shards.
  Form *results;
} ShardOp;

static Layout operand_layout(const ShardOp *work, int position) {
  return chosen_layout(work->partitioner, work->choice, position);
}

static void build_plain(ShardOp *work) {
  Op *op = build_op(work->builder, work->op->kind, work->operands, &work->attributes, work->shapes,
                    work->op->results.count);
  op->regions = work->op->regions;
  FOR_EACH (result, op->results) {
    work->results[result_position].shard = result;
  }
}

static void build_constant(ShardOp *work) {
  Literal literal = work->attributes.literal;
  if (literal.is_splat) {
    literal.shape = work->shapes[0];
  } else {
    work->results[0].layout = whole_layout(&work->partitioner->cuts, literal.shape.rank);
  }
  work->results[0].shard = build_literal(work->builder, literal);
}

static void build_offset_iota(ShardOp *work) {
  Builder *builder = work->builder;
  Shape shape = work->shapes[0];
  int64_t dimension = work->attributes.dimension;
  const Cut *cut = work->results[0].layout.dimensions[dimension];
  if (cut->count == 1) {
    build_plain(work);
    return;
  }
  ElementType type = shape.sizes[dimension] * cut->count <= INT32_MAX ? TYPE_S32 : TYPE_S64;
  Value *offset = build_convert(builder, place_times(work->partitioner, cut, shape.sizes[dimension]), type);
  Value *positions =
      build_binary(builder, OP_ADD, build_iota(builder, shape_with_type(shape, type), dimension),
                   build_splat(builder, offset, shape_sizes(shape)));
  work->results[0].shard = build_convert(builder, positions, shape.type);
}

static void build_manual_edge(ShardOp *work) {
  work->results[0].shard = work->operands.items[0];
  if (!shape_equal(work->results[0].shard->shape, work->shapes[0])) {
    escape_with(work->builder->escape, status_error(STATUS_INVALID_ARGUMENT,
                                                    "the shardings of a manual region do not fit together"));
  }
}

// ---- Reduced factors

// Which elements of an operand's shard are not padding in a reduced factor. NULL if all are.
static Value *find_real_elements(const ShardOp *work, int position) {
  Side side = work->choice->rule.sides.items[position];
  Integers sizes = sizes_of(work->operands.items[position]);
  Value *are_real = NULL;
  FOR_EACH (size, sizes) {
    Integers factors = side.dimensions[size_position];
    if (factors.count == 0) {
      continue;
    }
    Factor factor = work->choice->rule.factors.items[factors.items[0]];
    const Cut *cut = work->choice->factor_cuts[factors.items[0]];
    if (factor.kind == FACTOR_REDUCED && factor.size % cut->count) {
      Value *left =
          build_with_integer(work->builder, OP_ADD, place_times(work->partitioner, cut, -size), factor.size);
      Value *fits = build_is_below(work->builder, sizes, size_position, left);
      are_real = are_real ? build_binary(work->builder, OP_AND, are_real, fits) : fits;
    }
  }
  return are_real;
}

static void fill_padding(ShardOp *work, int position, Value *filler) {
  Value **operand = &work->operands.items[position];
  Value *are_real = find_real_elements(work, position);
  if (are_real) {
    *operand = build_select(work->builder, are_real, *operand,
                            build_splat(work->builder, filler, sizes_of(*operand)));
  }
}

static void build_product(ShardOp *work) {
  FOR_EACH (operand, work->operands) {
    fill_padding(work, operand_position, build_integer(work->builder, scalar_shape(operand->shape.type), 0));
  }
  build_plain(work);
}

// What a sum starts from must count only once.
static void start_once(ShardOp *work, int position) {
  if (work->choice->new_terms->count > 1 && !is_splat_of(operand_at(work->op, position), 0)) {
    Value **operand = &work->operands.items[position];
    *operand = in_first_term(work->partitioner, *operand, work->choice->new_terms);
  }
}

// The combiner, for values that each come with a flag. One without its flag set is left out.
static Region *with_flags(const ShardOp *work, const Region *combiner) {
  Builder inner = builder_for_new_region(work->builder);
  int count = combiner->results.count;
  Values arguments = {0};
  Value *flags[2];
  for (int side = 0; side < COUNT_OF(flags); side++) {
    FOR_EACH (result, combiner->results) {
      VECTOR_PUSH(work->arena, arguments, build_parameter(&inner, result->shape));
    }
    flags[side] = build_parameter(&inner, scalar_shape(TYPE_BOOL));
  }
  Values combined = build_inline(&inner, combiner, arguments, &(Map){.arena = work->arena});
  FOR_EACH (both, combined) {
    Value *with_left = build_select(&inner, flags[1], both, arguments.items[both_position]);
    build_return(&inner,
                 VALUES(build_select(&inner, flags[0], with_left, arguments.items[count + both_position])));
  }
  build_return(&inner, VALUES(build_binary(&inner, OP_OR, flags[0], flags[1])));
  return inner.region;
}

static Values reduce_by(const ShardOp *work, const Region *combiner, Values inputs, Values initials,
                        Integers dimensions) {
  Region *region = region_clone(work->builder->module, combiner, &(Map){.arena = work->arena});
  return build_inferred(work->builder, OP_REDUCE, values_join(work->arena, inputs, initials),
                        &(Attributes){.dimensions = dimensions}, &region, 1, (Shape){0})
      ->results;
}

static Values with_flag(const ShardOp *work, Values scalars, bool flag) {
  return values_join(work->arena, scalars,
                     VALUES(build_integer(work->builder, scalar_shape(TYPE_BOOL), flag)));
}

// Each device reduces its shard, and then what all have got. Unless the initial values may be combined any
// number of times, flags keep them and the padding out of the first step.
static void reduce_twice(ShardOp *work, const Region *combiner) {
  int count = work->op->results.count;
  OpKind kind = combiner_kind(combiner);
  Values inputs = values_part(work->operands, 0, count);
  Values first_initials = values_part(work->operands, count, count);
  Values last_initials = first_initials;
  if (kind == OP_MAXIMUM || kind == OP_MINIMUM || kind == OP_AND || kind == OP_OR) {
    fill_padding(work, 0, first_initials.items[0]);
  } else {
    Value *are_real = find_real_elements(work, 0);
    Shape flags = shape_with_type(inputs.items[0]->shape, TYPE_BOOL);
    inputs = values_join(work->arena, inputs,
                         VALUES(are_real ? are_real : build_integer(work->builder, flags, 1)));
    combiner = with_flags(work, combiner);
    first_initials = with_flag(work, first_initials, false);
    last_initials = with_flag(work, last_initials, true);
  }
  Values parts = reduce_by(work, combiner, inputs, first_initials, work->attributes.dimensions);
  Groups groups = groups_of_terms(work->partitioner, work->results[0].layout);
  Values rows = {0};
  FOR_EACH (part, parts) {
    VECTOR_PUSH(work->arena, rows, gather_rows(work->builder, part, groups, groups));
  }
  Values totals = reduce_by(work, combiner, rows, last_initials, INTEGERS(0));
  for (int position = 0; position < count; position++) {
    work->results[position].shard = totals.items[position];
    work->results[position].layout.terms = work->partitioner->cuts.whole;
  }
}

// The result is left unreduced.
static void sum_shard(ShardOp *work, const Region *combiner) {
  fill_padding(work, 0, additive_identity(work->builder, work->operands.items[0]->shape.type));
  start_once(work, 1);
  work->results[0].shard = reduce_by(work, combiner, values_part(work->operands, 0, 1),
                                     values_part(work->operands, 1, 1), work->attributes.dimensions)
                               .items[0];
}

// As on one device, narrow floats are added and multiplied in f32, and rounded once.
static void reduce_in_f32(ShardOp *work, OpKind kind) {
  FOR_EACH (operand, work->operands) {
    work->operands.items[operand_position] = build_convert(work->builder, operand, TYPE_F32);
  }
  (kind == OP_ADD ? sum_shard : reduce_twice)(work, build_combiner(work->builder, kind, TYPE_F32));
  Form *result = &work->results[0];
  if (result->layout.terms->count > 1) {
    Reduction sum = {groups_of_terms(work->partitioner, result->layout)};
    result->shard = reduce_at_once(work->builder, result->shard, sum);
    result->layout.terms = work->partitioner->cuts.whole;
  }
  result->shard = build_convert(work->builder, result->shard, work->shapes[0].type);
}

static void build_reduction(ShardOp *work) {
  const Region *combiner = work->op->regions.items[0];
  OpKind kind = combiner_kind(combiner);
  if (work->choice->new_terms->count == 1) {
    build_plain(work);
  } else if ((kind == OP_ADD || kind == OP_MULTIPLY) && is_narrow_float(work->shapes[0].type)) {
    reduce_in_f32(work, kind);
  } else {
    (kind == OP_ADD ? sum_shard : reduce_twice)(work, combiner);
  }
}

// ---- Indices into a dimension that is cut

static bool indexes_a_cut(const ShardOp *work) {
  Layout layout = operand_layout(work, 0);
  FOR_EACH (dimension, work->attributes.indexing.index_map) {
    if (layout.dimensions[dimension]->count > 1) {
      return true;
    }
  }
  return false;
}

// As s64s, with a dimension for the index vector.
static Value *widen_indices(const ShardOp *work, Value *indices) {
  if (indices->shape.type == TYPE_U64) {
    indices = build_with_integer(work->builder, OP_MINIMUM, indices, INT64_MAX);
  }
  if (work->attributes.indexing.index_vector_dimension == indices->shape.rank) {
    indices = build_reshape(work->builder, indices, JOIN(work->arena, sizes_of(indices), INTEGERS(1)));
  }
  return build_convert(work->builder, indices, TYPE_S64);
}

static Value *for_each_index(const ShardOp *work, Value *vector, const Value *indices) {
  return build_broadcast(work->builder, vector, sizes_of(indices),
                         INTEGERS(work->attributes.indexing.index_vector_dimension));
}

static Value *relative_to_tile(const ShardOp *work, Value *indices) {
  Layout layout = operand_layout(work, 0);
  Values offsets = {0};
  FOR_EACH (dimension, work->attributes.indexing.index_map) {
    Value *offset = place_times(work->partitioner, layout.dimensions[dimension],
                                work->operands.items[0]->shape.sizes[dimension]);
    VECTOR_PUSH(work->arena, offsets, build_reshape(work->builder, offset, INTEGERS(1)));
  }
  return build_binary(work->builder, OP_SUBTRACT, indices,
                      for_each_index(work, build_concatenate(work->builder, offsets, 0), indices));
}

// Clamps a gather's indices as it would in an array of this shape.
static Value *clamp_indices(const ShardOp *work, Value *indices, Shape array) {
  const Indexing *indexing = &work->attributes.indexing;
  int64_t limits[MAX_RANK];
  FOR_EACH (dimension, indexing->index_map) {
    limits[dimension_position] = array.sizes[dimension] - indexing->slice_sizes.items[dimension];
  }
  Value *highest = build_integers(work->builder, TYPE_S64, (Integers){limits, indexing->index_map.count});
  return build_binary(work->builder, OP_MINIMUM, build_with_integer(work->builder, OP_MAXIMUM, indices, 0),
                      for_each_index(work, highest, indices));
}

// Each slice is in one device's tile. The others give what adds nothing.
static void gather_from_tile(ShardOp *work) {
  Builder *builder = work->builder;
  Indexing *indexing = &work->attributes.indexing;
  Value *wide = widen_indices(work, work->operands.items[1]);
  Value *indices = relative_to_tile(work, clamp_indices(work, wide, operand_at(work->op, 0)->shape));
  Value *fits = build_compare(builder, COMPARE_EQ, indices,
                              clamp_indices(work, indices, work->operands.items[0]->shape));
  Value *is_here = build_reduce(builder, OP_AND, fits, build_integer(builder, scalar_shape(TYPE_BOOL), 1),
                                INTEGERS(indexing->index_vector_dimension));
  work->operands.items[1] = indices;
  build_plain(work);
  Value *slices = work->results[0].shard;
  Integers index_dimensions = list_others(work->arena, slices->shape.rank, indexing->offset_dimensions);
  work->results[0].shard =
      build_select(builder, build_broadcast(builder, is_here, sizes_of(slices), index_dimensions), slices,
                   build_splat(builder, additive_identity(builder, slices->shape.type), sizes_of(slices)));
}

static void build_shard_gather(ShardOp *work) {
  Indexing *indexing = &work->attributes.indexing;
  Shape array = work->operands.items[0]->shape;
  int64_t *sizes = ARENA_NEW(work->arena, int64_t, array.rank);
  FOR_EACH (size, indexing->slice_sizes) {
    sizes[size_position] = smaller(size, array.sizes[size_position]);
  }
  indexing->slice_sizes.items = sizes;
  // Padding and clamping keep neither promise.
  indexing->indices_are_sorted = false;
  indexing->indices_are_unique = false;
  (indexes_a_cut(work) ? gather_from_tile : build_plain)(work);
}

// An update for another device's tile is out of range, and so dropped.
static void build_shard_scatter(ShardOp *work) {
  int position = work->op->results.count;
  Value **indices = &work->operands.items[position];
  work->attributes.indexing.indices_are_sorted &=
      shape_equal((*indices)->shape, operand_at(work->op, position)->shape);
  if (indexes_a_cut(work)) {
    *indices = relative_to_tile(work, widen_indices(work, *indices));
  }
  start_once(work, 0);
  build_plain(work);
}

static void (*const BUILDERS[OP_KIND_COUNT])(ShardOp *work) = {
    [OP_CONSTANT] = build_constant,   [OP_IOTA] = build_offset_iota,      [OP_SHARDING] = build_manual_edge,
    [OP_DOT] = build_product,         [OP_CONVOLUTION] = build_product,   [OP_REDUCE] = build_reduction,
    [OP_GATHER] = build_shard_gather, [OP_SCATTER] = build_shard_scatter,
};

static bool shifts_a_cut(const Choice *choice) {
  FOR_EACH (factor, choice->rule.factors) {
    if (factor.kind == FACTOR_SHIFTED && choice->factor_cuts[factor_position]->count > 1) {
      return true;
    }
  }
  return false;
}

void build_shard_op(Partitioner *partitioner, const Choice *choice, Form *results) {
  const Op *op = choice->op;
  Arena *arena = partitioner->arena;
  ShardOp work = {partitioner,
                  &partitioner->builder,
                  arena,
                  choice,
                  op,
                  .attributes = op->attributes,
                  .shapes = ARENA_NEW(arena, Shape, op->results.count),
                  .results = results};
  FOR_EACH (result, op->results) {
    results[result_position].layout =
        chosen_layout(partitioner, choice, op->operands.count + result_position);
    work.shapes[result_position] = shard_shape(arena, result->shape, results[result_position].layout);
  }
  if (shifts_a_cut(choice)) {
    results[0].shard = build_shifted(partitioner, choice);
    return;
  }
  FOR_EACH (operand, op->operands) {
    VECTOR_PUSH(arena, work.operands,
                shard_of(partitioner, operand, operand_layout(&work, operand_position)));
  }
  (BUILDERS[op->kind] ? BUILDERS[op->kind] : build_plain)(&work);
}
