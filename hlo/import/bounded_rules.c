// How each op of the IR treats bounded dimensions: what it must do so that padding never reaches a real
// element, and what real sizes its results have. An op without a rule is refused.
#include "hlo/import/importer.h"

// A rule runs before its op is added to the region, so it can build new operands for it.
typedef struct {
  Call *call;
  Importer *importer;
  Builder *builder;
  Op *op;
  Value *sizes[MAX_RANK]; // For the results.
} Step;

static Value *operand(const Step *step, int position) {
  return step->op->operands.items[position];
}

// NULL where the size is static.
static Value *size_in(const Step *step, const Value *value, int64_t dimension) {
  Value *const *sizes = real_sizes_of(step->importer, value);
  return sizes ? sizes[dimension] : NULL;
}

// The real size that any of the first `count` operands has. Those that have one must agree.
static Value *shared_size(const Step *step, int count, int64_t dimension) {
  Value *size = NULL;
  for (int position = 0; !size && position < count; position++) {
    size = size_in(step, operand(step, position), dimension);
  }
  return size;
}

static void keep_sizes(Step *step, int count) {
  for (int dimension = 0; dimension < operand(step, 0)->shape.rank; dimension++) {
    step->sizes[dimension] = shared_size(step, count, dimension);
  }
}

static _Noreturn void refuse(const Step *step) {
  call_refuse(step->call, "this use of a bounded dynamic size is not supported");
}

static void require_static(const Step *step, const Value *value, int64_t dimension) {
  if (size_in(step, value, dimension)) {
    refuse(step);
  }
}

// Fills the padding of one dimension with a scalar. `size` may be NULL.
static Value *fill(Builder *builder, Value *value, int64_t dimension, Value *size, Value *filler) {
  if (!size) {
    return value;
  }
  return build_select(builder, build_is_below(builder, shape_sizes(value->shape), dimension, size), value,
                      build_splat(builder, filler, shape_sizes(value->shape)));
}

static Value *zero_like(Builder *builder, const Value *value) {
  return build_integer(builder, scalar_shape(value->shape.type), 0);
}

// Makes the op return `value`, which has its result's shape.
static void replace_op(Step *step, Value *value) {
  *step->op = (Op){OP_RESHAPE, values_join(step->builder->module->arena, VALUES(value), (Values){0}),
                   step->op->results, .location = step->op->location};
}

// A real size, after some arithmetic that s32 might not hold.
static Value *wide(Step *step, Value *size) {
  return build_convert(step->builder, size, TYPE_S64);
}

static void set_size(Step *step, int dimension, Value *size) {
  step->sizes[dimension] = clamp_size(step->call, size, step->op->results.items[0]->shape.sizes[dimension]);
}

static void rule_broadcast(Step *step) {
  Integers dimensions = step->op->attributes.dimensions;
  for (int dimension = 0; dimension < dimensions.count; dimension++) {
    int64_t target = dimensions.items[dimension];
    if (operand(step, 0)->shape.sizes[dimension] == step->op->results.items[0]->shape.sizes[target]) {
      step->sizes[target] = size_in(step, operand(step, 0), dimension);
    }
  }
}

static void rule_transpose(Step *step) {
  Integers permutation = step->op->attributes.dimensions;
  for (int dimension = 0; dimension < permutation.count; dimension++) {
    step->sizes[dimension] = size_in(step, operand(step, 0), permutation.items[dimension]);
  }
}

// Reversing the whole array puts the padding first, so a slice moves the real elements back.
static void rule_reverse(Step *step) {
  Builder *builder = step->builder;
  Integers dimensions = step->op->attributes.dimensions;
  Integers bounds = shape_sizes(operand(step, 0)->shape);
  keep_sizes(step, 1);
  Value *value = build_reverse(builder, operand(step, 0), dimensions);
  FOR_EACH (dimension, dimensions) {
    Value *size = step->sizes[dimension];
    if (size) {
      Value *start = build_binary(builder, OP_SUBTRACT,
                                  build_integer(builder, size->shape, bounds.items[dimension]), size);
      Value *twice = build_concatenate(builder, VALUES(value, value), dimension);
      value = build_dynamic_slice(builder, twice, starts_along(builder, bounds.count, (int)dimension, start),
                                  bounds);
    }
  }
  replace_op(step, value);
}

// How many of the positions `first`, `first + stride`, ... lie below `size`.
static Value *count_below(Step *step, Value *size, int64_t first, int64_t stride) {
  Value *span = build_with_integer(step->builder, OP_ADD, size, stride - 1 - first);
  return build_with_integer(step->builder, OP_DIVIDE, span, stride);
}

static void rule_slice(Step *step) {
  const Attributes *attributes = &step->op->attributes;
  for (int dimension = 0; dimension < operand(step, 0)->shape.rank; dimension++) {
    Value *size = size_in(step, operand(step, 0), dimension);
    if (size) {
      set_size(step, dimension,
               count_below(step, wide(step, size), attributes->slice.starts.items[dimension],
                           attributes->slice.strides.items[dimension]));
    }
  }
}

static Value *padded_size(Step *step, Value *size, int64_t edges, int64_t interior) {
  Builder *builder = step->builder;
  Value *gaps = build_with_integer(builder, OP_MAXIMUM,
                                   build_with_integer(builder, OP_SUBTRACT, wide(step, size), 1), 0);
  Value *spread = build_binary(builder, OP_ADD, wide(step, size),
                               build_with_integer(builder, OP_MULTIPLY, gaps, interior));
  return build_with_integer(builder, OP_ADD, spread, edges);
}

static void rule_pad(Step *step) {
  const Attributes *attributes = &step->op->attributes;
  Value *input = operand(step, 0);
  for (int dimension = 0; dimension < input->shape.rank; dimension++) {
    Value *size = size_in(step, input, dimension);
    if (size) {
      step->op->operands.items[0] = fill(step->builder, operand(step, 0), dimension, size, operand(step, 1));
      int64_t edges = attributes->pad.low.items[dimension] + attributes->pad.high.items[dimension];
      set_size(step, dimension, padded_size(step, size, edges, attributes->pad.interior.items[dimension]));
    }
  }
}

// Each operand is written over the padding of the one before.
static void rule_concatenate(Step *step) {
  Builder *builder = step->builder;
  int along = (int)step->op->attributes.dimension;
  keep_sizes(step, step->op->operands.count);
  if (!step->sizes[along]) {
    return;
  }
  Value *result = build_integer(builder, step->op->results.items[0]->shape, 0);
  Value *offset = build_integer(builder, scalar_shape(TYPE_S64), 0);
  FOR_EACH (part, step->op->operands) {
    result = build_dynamic_update_slice(builder, result, part,
                                        starts_along(builder, part->shape.rank, along, offset));
    offset = build_binary(builder, OP_ADD, offset, wide(step, real_size(step->importer, part, along)));
  }
  set_size(step, along, offset);
  replace_op(step, result);
}

// Clamps the starts, which follow `first`, so that a window of these sizes lies within the real elements.
static void clamp_starts(Step *step, int first, Integers window) {
  Builder *builder = step->builder;
  for (int dimension = 0; dimension < window.count; dimension++) {
    Value *size = size_in(step, operand(step, 0), dimension);
    Value *start = operand(step, first + dimension);
    if (size) {
      Value *last = build_with_integer(builder, OP_SUBTRACT, wide(step, size), window.items[dimension]);
      last = build_with_integer(builder, OP_MAXIMUM, last, 0);
      ElementType type = start->shape.type == TYPE_U64 ? TYPE_U64 : TYPE_S64;
      step->op->operands.items[first + dimension] = build_binary(
          builder, OP_MINIMUM, build_convert(builder, start, type), build_convert(builder, last, type));
    }
  }
}

static void rule_dynamic_slice(Step *step) {
  Shape result = step->op->results.items[0]->shape;
  clamp_starts(step, 1, shape_sizes(result));
  for (int dimension = 0; dimension < result.rank; dimension++) {
    Value *size = size_in(step, operand(step, 0), dimension);
    if (size) {
      set_size(step, dimension, size);
    }
  }
}

static void rule_dynamic_update_slice(Step *step) {
  Shape update = operand(step, 1)->shape;
  for (int dimension = 0; dimension < update.rank; dimension++) {
    // A bounded update must span the dimension, so that its padding falls on padding.
    if (update.sizes[dimension] != operand(step, 0)->shape.sizes[dimension] ||
        !size_in(step, operand(step, 0), dimension)) {
      require_static(step, operand(step, 1), dimension);
    }
  }
  clamp_starts(step, 2, shape_sizes(update));
  keep_sizes(step, 1);
}

// Limits one component of the indices, so that its slices lie within the real elements.
static void clamp_component(Step *step, int component, Value *size, int64_t slice_size) {
  Builder *builder = step->builder;
  int64_t vector = step->op->attributes.indexing.index_vector_dimension;
  ElementType type = operand(step, 1)->shape.type == TYPE_U64 ? TYPE_U64 : TYPE_S64;
  Value *indices = build_convert(builder, operand(step, 1), type);
  Value *last = build_with_integer(builder, OP_MAXIMUM,
                                   build_with_integer(builder, OP_SUBTRACT, wide(step, size), slice_size), 0);
  Value *clamped =
      build_binary(builder, OP_MINIMUM, indices,
                   build_splat(builder, build_convert(builder, last, type), shape_sizes(indices->shape)));
  if (vector < indices->shape.rank) {
    Value *is_chosen = build_compare(builder, COMPARE_EQ, build_iota(builder, indices->shape, vector),
                                     build_integer(builder, indices->shape, component));
    clamped = build_select(builder, is_chosen, clamped, indices);
  }
  step->op->operands.items[1] = clamped;
  step->op->attributes.indexing.indices_are_sorted = false;
}

static void rule_gather(Step *step) {
  const Indexing *indexing = &step->op->attributes.indexing;
  Value *input = operand(step, 0);
  Value *indices = operand(step, 1);
  int in_input = 0;
  int in_indices = 0;
  for (int dimension = 0; dimension < step->op->results.items[0]->shape.rank; dimension++) {
    if (integers_find(indexing->offset_dimensions, dimension) < 0) {
      in_indices += in_indices == indexing->index_vector_dimension;
      step->sizes[dimension] = size_in(step, indices, in_indices++);
      continue;
    }
    while (integers_find(indexing->collapsed_dimensions, in_input) >= 0 ||
           integers_find(indexing->operand_batch_dimensions, in_input) >= 0) {
      in_input++;
    }
    Value *size = size_in(step, input, in_input++);
    if (size) {
      set_size(step, dimension, size);
    }
  }
  for (int component = 0; component < indexing->index_map.count; component++) {
    int64_t dimension = indexing->index_map.items[component];
    if (size_in(step, input, dimension)) {
      clamp_component(step, component, size_in(step, input, dimension),
                      indexing->slice_sizes.items[dimension]);
    }
  }
}

// The padding of the indices is sent out of range, where its updates are dropped.
static void rule_scatter(Step *step) {
  Builder *builder = step->builder;
  Indexing *indexing = &step->op->attributes.indexing;
  int count = step->op->operands.count / 2;
  Value *indices = operand(step, count);
  Value *updates = operand(step, count + 1);
  FOR_EACH (dimension, indexing->offset_dimensions) {
    require_static(step, updates, dimension);
  }
  FOR_EACH (dimension, indexing->index_map) {
    if (integers_find(indexing->collapsed_dimensions, dimension) < 0) {
      require_static(step, operand(step, 0), dimension);
    }
  }
  keep_sizes(step, count);
  Value *filled = build_convert(builder, indices, TYPE_S64);
  for (int dimension = 0; dimension < indices->shape.rank; dimension++) {
    if (indexing->index_map.count == 0) {
      require_static(step, indices, dimension);
    }
    filled = fill(builder, filled, dimension, size_in(step, indices, dimension),
                  build_integer(builder, scalar_shape(TYPE_S64), -1));
  }
  step->op->operands.items[count] = filled;
  indexing->indices_are_sorted = false;
  indexing->indices_are_unique = false;
}

// Fills the inputs' padding in one dimension with their initial values.
static void fill_inputs(Step *step, int64_t dimension, Value *size) {
  int count = step->op->operands.count / 2;
  for (int position = 0; position < count; position++) {
    step->op->operands.items[position] =
        fill(step->builder, operand(step, position), dimension, size, operand(step, count + position));
  }
}

static void rule_reduce(Step *step) {
  keep_sizes(step, step->op->operands.count / 2);
  int kept = 0;
  for (int dimension = 0; dimension < operand(step, 0)->shape.rank; dimension++) {
    if (integers_find(step->op->attributes.dimensions, dimension) >= 0) {
      fill_inputs(step, dimension, step->sizes[dimension]);
    } else {
      step->sizes[kept++] = step->sizes[dimension];
    }
  }
}

static Value *window_count(Step *step, const Window *window, int dimension, Value *size) {
  int64_t edges = window->padding_low.items[dimension] + window->padding_high.items[dimension];
  Value *padded = padded_size(step, size, edges, window->base_dilations.items[dimension] - 1);
  int64_t last_offset = (window->sizes.items[dimension] - 1) * window->dilations.items[dimension];
  return count_below(step, padded, last_offset, window->strides.items[dimension]);
}

static void rule_reduce_window(Step *step) {
  keep_sizes(step, step->op->operands.count / 2);
  for (int dimension = 0; dimension < operand(step, 0)->shape.rank; dimension++) {
    Value *size = step->sizes[dimension];
    if (size) {
      fill_inputs(step, dimension, size);
      set_size(step, dimension, window_count(step, &step->op->attributes.window, dimension, size));
    }
  }
}

// Sorts by one more key first, which puts the padding last.
static void rule_sort(Step *step) {
  Builder *builder = step->builder;
  Op *op = step->op;
  keep_sizes(step, op->operands.count);
  Value *size = step->sizes[op->attributes.dimension];
  if (!size) {
    return;
  }
  Value *key = build_is_below(builder, shape_sizes(operand(step, 0)->shape), op->attributes.dimension, size);
  VECTOR_PUSH(builder->module->arena, op->operands, key);
  op_add_result(builder->module, builder->region, op, key->shape);
  Builder inner = *builder;
  inner.region = op->regions.items[0];
  Value *left_is_real = build_parameter(&inner, scalar_shape(TYPE_BOOL));
  Value *right_is_real = build_parameter(&inner, scalar_shape(TYPE_BOOL));
  Value *goes_first =
      build_binary(&inner, OP_OR, inner.region->results.items[0], build_unary(&inner, OP_NOT, right_is_real));
  inner.region->results.items[0] = build_binary(&inner, OP_AND, left_is_real, goes_first);
}

static void rule_top_k(Step *step) {
  require_static(step, operand(step, 0), operand(step, 0)->shape.rank - 1);
  keep_sizes(step, 1);
}

static void rule_dot(Step *step) {
  const Dot *dot = &step->op->attributes.dot;
  Value *sides[] = {operand(step, 0), operand(step, 1)};
  Integers batch[] = {dot->left_batch, dot->right_batch};
  Integers contracting[] = {dot->left_contracting, dot->right_contracting};
  int rank = batch[0].count;
  for (int side = 0; side < 2; side++) {
    for (int dimension = 0; dimension < sides[side]->shape.rank; dimension++) {
      Value *size = size_in(step, sides[side], dimension);
      int batch_position = integers_find(batch[side], dimension);
      int contracted = integers_find(contracting[side], dimension);
      if (batch_position >= 0) {
        step->sizes[batch_position] = size ? size : step->sizes[batch_position];
      } else if (contracted < 0) {
        step->sizes[rank++] = size;
      }
      // Both sides are filled, because zero times an infinity is not zero.
      for (int filled = 0; contracted >= 0 && filled < 2; filled++) {
        step->op->operands.items[filled] =
            fill(step->builder, operand(step, filled), contracting[filled].items[contracted], size,
                 zero_like(step->builder, sides[side]));
      }
    }
  }
}

static void rule_convolution(Step *step) {
  const Convolution *convolution = &step->op->attributes.convolution;
  Value *input = operand(step, 0);
  const int64_t *input_order = convolution->input_order.items;
  const int64_t *output_order = convolution->output_order.items;
  if (real_sizes_of(step->importer, operand(step, 1)) || convolution->batch_groups > 1 ||
      shape_element_count(operand(step, 1)->shape) == 0) {
    refuse(step);
  }
  require_static(step, input, input_order[1]);
  step->sizes[output_order[0]] = size_in(step, input, input_order[0]);
  for (int role = 2; role < input->shape.rank; role++) {
    Value *size = size_in(step, input, input_order[role]);
    if (size) {
      step->op->operands.items[0] =
          fill(step->builder, operand(step, 0), input_order[role], size, zero_like(step->builder, input));
      set_size(step, (int)output_order[role], window_count(step, &convolution->window, role - 2, size));
    }
  }
}

static void rule_elementwise(Step *step) {
  keep_sizes(step, step->op->operands.count);
}

static void (*const RULES[OP_KIND_COUNT])(Step *step) = {
    [OP_BROADCAST] = rule_broadcast,
    [OP_TRANSPOSE] = rule_transpose,
    [OP_REVERSE] = rule_reverse,
    [OP_SLICE] = rule_slice,
    [OP_PAD] = rule_pad,
    [OP_CONCATENATE] = rule_concatenate,
    [OP_DYNAMIC_SLICE] = rule_dynamic_slice,
    [OP_DYNAMIC_UPDATE_SLICE] = rule_dynamic_update_slice,
    [OP_GATHER] = rule_gather,
    [OP_SCATTER] = rule_scatter,
    [OP_REDUCE] = rule_reduce,
    [OP_REDUCE_WINDOW] = rule_reduce_window,
    [OP_SORT] = rule_sort,
    [OP_TOP_K] = rule_top_k,
    [OP_DOT] = rule_dot,
    [OP_CONVOLUTION] = rule_convolution,
};

static void apply_rule(Call *call, Op *op) {
  Importer *importer = call->importer;
  Step step = {call, importer, call->builder, op};
  if (op->kind == OP_BARRIER) {
    FOR_EACH (result, op->results) {
      map_put_by_pointer(&importer->real_sizes, result,
                         real_sizes_of(importer, operand(&step, result->position)));
    }
    return;
  }
  void (*rule)(Step *) = op_is_elementwise(op->kind) ? rule_elementwise : RULES[op->kind];
  if (!rule) {
    refuse(&step);
  }
  rule(&step);
  FOR_EACH (result, op->results) {
    set_real_sizes(importer, result, step.sizes);
  }
}

void apply_bounded_rules(Call *call, int first_op) {
  Region *region = call->builder->region;
  int count = region->ops.count - first_op;
  Op **ops = count ? arena_copy(call->arena, region->ops.items + first_op, sizeof(Op *) * count) : NULL;
  region->ops.count = first_op;
  for (int position = 0; position < count; position++) {
    Op *op = ops[position];
    // A loop or a branch may use a bounded value that is not its operand.
    if (has_bounded_value(call->importer, op->operands) || op->kind == OP_WHILE || op->kind == OP_CASE) {
      apply_rule(call, op);
    }
    VECTOR_PUSH(call->builder->module->arena, region->ops, op);
  }
}
