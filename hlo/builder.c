#include "hlo/builder.h"

#include "base/element.h"
#include "hlo/op_table.h"
#include "hlo/verifier.h"

Builder builder_for_new_region(const Builder *outer) {
  Builder builder = *outer;
  builder.region = region_create(outer->module);
  return builder;
}

Value *build_parameter(Builder *builder, Shape shape) {
  return region_add_parameter(builder->module, builder->region, shape);
}

void build_return(Builder *builder, Values results) {
  FOR_EACH (result, results) {
    VECTOR_PUSH(builder->module->arena, builder->region->results, result);
  }
}

Op *build_op(Builder *builder, OpKind kind, Values operands, const Attributes *attributes,
             const Shape *results, int result_count) {
  Arena *arena = builder->module->arena;
  Op *op = region_add_op(builder->module, builder->region, kind, builder->location);
  FOR_EACH (operand, operands) {
    VECTOR_PUSH(arena, op->operands, operand);
  }
  if (attributes) {
    op->attributes = attributes_copy(arena, kind, attributes);
  }
  for (int position = 0; position < result_count; position++) {
    op_add_result(builder->module, builder->region, op, results[position]);
  }
  return op;
}

Op *build_inferred(Builder *builder, OpKind kind, Values operands, const Attributes *attributes,
                   Region *const *regions, int region_count, Shape given) {
  Arena *arena = builder->module->arena;
  Op *op = build_op(builder, kind, operands, attributes, NULL, 0);
  for (int position = 0; position < region_count; position++) {
    VECTOR_PUSH(arena, op->regions, regions[position]);
  }
  Shape room_for_one;
  Shapes results = {&room_for_one, 0, 1};
  Status failure = infer_results(arena, op, given, &results);
  if (failure && builder->escape) {
    escape_with(builder->escape, failure);
  }
  if (failure && results.count == 0) {
    VECTOR_PUSH(arena, results, given);
  }
  status_free(failure);
  FOR_EACH (shape, results) {
    op_add_result(builder->module, builder->region, op, shape);
  }
  return op;
}

static Value *build(Builder *builder, OpKind kind, Values operands, const Attributes *attributes,
                    Shape given) {
  return build_inferred(builder, kind, operands, attributes, NULL, 0, given)->results.items[0];
}

Value *build_literal(Builder *builder, Literal literal) {
  return build(builder, OP_CONSTANT, (Values){0}, &(Attributes){.literal = literal}, literal.shape);
}

Value *build_float(Builder *builder, Shape shape, double value) {
  void *element = arena_allocate(builder->module->arena, MAX_ELEMENT_BYTES);
  element_from_double(shape.type, value, element);
  return build_literal(builder, (Literal){shape, element, true});
}

Value *build_integer(Builder *builder, Shape shape, int64_t value) {
  void *element = arena_allocate(builder->module->arena, MAX_ELEMENT_BYTES);
  element_from_integer(shape.type, value, element);
  return build_literal(builder, (Literal){shape, element, true});
}

Value *build_integers(Builder *builder, ElementType type, Integers values) {
  size_t size = type_bytes(type);
  char *bytes = arena_allocate(builder->module->arena, size * values.count);
  for (int position = 0; position < values.count; position++) {
    element_from_integer(type, values.items[position], bytes + size * position);
  }
  return build_literal(builder, (Literal){shape_of(type, INTEGERS(values.count)), bytes, false});
}

Value *build_iota(Builder *builder, Shape shape, int64_t dimension) {
  return build(builder, OP_IOTA, (Values){0}, &(Attributes){.dimension = dimension}, shape);
}

Value *build_unary(Builder *builder, OpKind kind, Value *operand) {
  return build(builder, kind, VALUES(operand), NULL, operand->shape);
}

Value *build_binary(Builder *builder, OpKind kind, Value *left, Value *right) {
  return build(builder, kind, VALUES(left, right), NULL, left->shape);
}

Value *build_with_integer(Builder *builder, OpKind kind, Value *left, int64_t right) {
  return build_binary(builder, kind, left, build_integer(builder, left->shape, right));
}

Value *build_compare(Builder *builder, CompareDirection direction, Value *left, Value *right) {
  return build(builder, OP_COMPARE, VALUES(left, right), &(Attributes){.compare = {direction}}, left->shape);
}

Value *build_select(Builder *builder, Value *predicate, Value *on_true, Value *on_false) {
  return build(builder, OP_SELECT, VALUES(predicate, on_true, on_false), NULL, on_true->shape);
}

Value *build_convert(Builder *builder, Value *operand, ElementType type) {
  if (operand->shape.type == type) {
    return operand;
  }
  return build(builder, OP_CONVERT, VALUES(operand), NULL, shape_with_type(operand->shape, type));
}

Value *build_conjugate(Builder *builder, Value *value) {
  if (type_kind(value->shape.type) != KIND_COMPLEX) {
    return value;
  }
  Value *imaginary = build_unary(builder, OP_NEGATE, build_unary(builder, OP_IMAG, value));
  return build_binary(builder, OP_COMPLEX, build_unary(builder, OP_REAL, value), imaginary);
}

Value *build_bitcast(Builder *builder, Value *operand, ElementType type) {
  return build(builder, OP_BITCAST, VALUES(operand), NULL, shape_with_type(operand->shape, type));
}

static bool is_identity(Integers dimensions, const Value *operand) {
  for (int position = 0; position < dimensions.count; position++) {
    if (dimensions.items[position] != position) {
      return false;
    }
  }
  return dimensions.count == operand->shape.rank;
}

Value *build_broadcast(Builder *builder, Value *operand, Integers sizes, Integers dimensions) {
  if (is_identity(dimensions, operand) && integers_equal(sizes, shape_sizes(operand->shape))) {
    return operand;
  }
  return build(builder, OP_BROADCAST, VALUES(operand), &(Attributes){.dimensions = dimensions},
               shape_of(operand->shape.type, sizes));
}

Value *build_reshape(Builder *builder, Value *operand, Integers sizes) {
  if (integers_equal(sizes, shape_sizes(operand->shape))) {
    return operand;
  }
  return build(builder, OP_RESHAPE, VALUES(operand), NULL, shape_of(operand->shape.type, sizes));
}

Value *build_transpose(Builder *builder, Value *operand, Integers permutation) {
  if (is_identity(permutation, operand)) {
    return operand;
  }
  return build(builder, OP_TRANSPOSE, VALUES(operand), &(Attributes){.dimensions = permutation},
               operand->shape);
}

Value *build_splat(Builder *builder, Value *scalar, Integers sizes) {
  return build_broadcast(builder, scalar, sizes, (Integers){0});
}

Value *build_reverse(Builder *builder, Value *operand, Integers dimensions) {
  return build(builder, OP_REVERSE, VALUES(operand), &(Attributes){.dimensions = dimensions}, operand->shape);
}

static Integers or_filled(Builder *builder, Integers list, const Value *operand, int64_t filler) {
  return list.count ? list : integers_filled(builder->module->arena, operand->shape.rank, filler);
}

Value *build_slice(Builder *builder, Value *operand, Integers starts, Integers sizes, Integers strides) {
  Attributes attributes = {.slice = {starts, or_filled(builder, strides, operand, 1)}};
  return build(builder, OP_SLICE, VALUES(operand), &attributes, shape_of(operand->shape.type, sizes));
}

Value *build_slice_along(Builder *builder, Value *operand, int dimension, int64_t start, int64_t size) {
  Arena *arena = builder->module->arena;
  Integers starts = integers_with(arena, integers_filled(arena, operand->shape.rank, 0), dimension, start);
  Integers sizes = integers_with(arena, shape_sizes(operand->shape), dimension, size);
  return build_slice(builder, operand, starts, sizes, (Integers){0});
}

Value *build_pad(Builder *builder, Value *operand, Value *filler, Integers low, Integers high,
                 Integers interior) {
  Attributes attributes = {.pad = {or_filled(builder, low, operand, 0), or_filled(builder, high, operand, 0),
                                   or_filled(builder, interior, operand, 0)}};
  return build(builder, OP_PAD, VALUES(operand, filler), &attributes, operand->shape);
}

Value *build_concatenate(Builder *builder, Values operands, int64_t dimension) {
  return build(builder, OP_CONCATENATE, operands, &(Attributes){.dimension = dimension}, (Shape){0});
}

Values values_join(Arena *arena, Values first, Values second) {
  Values joined = {0};
  FOR_EACH (value, first) {
    VECTOR_PUSH(arena, joined, value);
  }
  FOR_EACH (value, second) {
    VECTOR_PUSH(arena, joined, value);
  }
  return joined;
}

Value *build_dynamic_slice(Builder *builder, Value *operand, Values starts, Integers sizes) {
  Values operands = values_join(builder->module->arena, VALUES(operand), starts);
  return build(builder, OP_DYNAMIC_SLICE, operands, NULL, shape_of(operand->shape.type, sizes));
}

Value *build_dynamic_update_slice(Builder *builder, Value *operand, Value *update, Values starts) {
  Values operands = values_join(builder->module->arena, VALUES(operand, update), starts);
  return build(builder, OP_DYNAMIC_UPDATE_SLICE, operands, NULL, operand->shape);
}

Value *build_is_below(Builder *builder, Integers sizes, int64_t dimension, Value *limit) {
  Value *positions = build_iota(builder, shape_of(limit->shape.type, sizes), dimension);
  return build_compare(builder, COMPARE_LT, positions, build_splat(builder, limit, sizes));
}

Values starts_along(Builder *builder, int rank, int dimension, Value *index) {
  Value *zero = build_integer(builder, index->shape, 0);
  Values starts = {0};
  while (starts.count < rank) {
    VECTOR_PUSH(builder->module->arena, starts, starts.count == dimension ? index : zero);
  }
  return starts;
}

Value *take_along(Builder *builder, Value *array, int dimension, Value *index) {
  Arena *arena = builder->module->arena;
  Integers sizes = shape_sizes(array->shape);
  Value *slice = build_dynamic_slice(builder, array, starts_along(builder, sizes.count, dimension, index),
                                     integers_with(arena, sizes, dimension, 1));
  return build_reshape(builder, slice, integers_without(arena, sizes, dimension));
}

Value *put_along(Builder *builder, Value *array, int dimension, Value *index, Value *slice) {
  Integers sizes = integers_inserting(builder->module->arena, shape_sizes(slice->shape), dimension, 1);
  return build_dynamic_update_slice(builder, array, build_reshape(builder, slice, sizes),
                                    starts_along(builder, array->shape.rank, dimension, index));
}

Value *element_along(Builder *builder, Value *array, int dimension, int64_t index) {
  return build_reshape(builder, build_slice_along(builder, array, dimension, index, 1),
                       integers_without(builder->module->arena, shape_sizes(array->shape), dimension));
}

Value *build_gather(Builder *builder, Value *operand, Value *indices, Indexing indexing) {
  return build(builder, OP_GATHER, VALUES(operand, indices), &(Attributes){.indexing = indexing},
               operand->shape);
}

Region *build_combiner(Builder *builder, OpKind kind, ElementType type) {
  Builder inner = builder_for_new_region(builder);
  Value *left = build_parameter(&inner, scalar_shape(type));
  Value *right = build_parameter(&inner, scalar_shape(type));
  build_return(&inner, VALUES(build_binary(&inner, kind, left, right)));
  return inner.region;
}

Value *build_reduce(Builder *builder, OpKind combiner, Value *operand, Value *initial, Integers dimensions) {
  Region *region = build_combiner(builder, combiner, operand->shape.type);
  Op *op = build_inferred(builder, OP_REDUCE, VALUES(operand, initial),
                          &(Attributes){.dimensions = dimensions}, &region, 1, operand->shape);
  return op->results.items[0];
}

Value *build_dot(Builder *builder, Value *left, Value *right, Dot dot, ElementType result_type) {
  return build(builder, OP_DOT, VALUES(left, right), &(Attributes){.dot = dot}, scalar_shape(result_type));
}
