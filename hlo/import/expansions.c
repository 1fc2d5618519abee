// StableHLO's composite ops: map, batch normalisation, and bitcasts that change the width.
#include "hlo/import/importer.h"

// For a computation that is not elementwise on its face.
static Value *map_by_loop(Call *call, const Region *computation) {
  Builder *builder = call->builder;
  Shape shape = shape_with_type(operand_at(call, 0)->shape, computation->results.items[0]->shape.type);
  int64_t count = shape_element_count(shape);
  if (count == 0) {
    return build_integer(builder, shape, 0);
  }
  Values inputs = {0};
  FOR_EACH (operand, call->operands) {
    VECTOR_PUSH(call->arena, inputs, build_reshape(builder, operand, INTEGERS(count)));
  }
  Loop loop =
      begin_loop(builder, count, VALUES(build_integer(builder, shape_of(shape.type, INTEGERS(count)), 0)));
  Values elements = {0};
  FOR_EACH (input, inputs) {
    VECTOR_PUSH(call->arena, elements, take_along(builder, input, 0, loop.index));
  }
  Value *element = build_inline(builder, computation, elements, &(Map){.arena = call->arena}).items[0];
  Value *flat =
      end_loop(builder, &loop, VALUES(put_along(builder, loop.state.items[0], 0, loop.index, element)))
          .items[0];
  return build_reshape(builder, flat, shape_sizes(shape));
}

Value *map_operands(Call *call, Region *computation) {
  if (!is_elementwise_region(computation)) {
    return map_by_loop(call, computation);
  }
  Integers sizes = shape_sizes(operand_at(call, 0)->shape);
  return build_inline_elementwise(call->builder, computation, call->operands, sizes).items[0];
}

static void import_map(Call *call) {
  Integers sizes = shape_sizes(operand_at(call, 0)->shape);
  REQUIRE(call, integers_equal(get_integers(call, "dimensions"), integers_range(call->arena, 0, sizes.count)),
          "dimensions must list all of the operands', in order");
  Region *computation = import_isolated_region(call, region_at(call, 0));
  REQUIRE(call, computation->parameters.count == call->operands.count,
          "its region needs a parameter for each operand");
  FOR_EACH (parameter, computation->parameters) {
    REQUIRE(call,
            shape_equal(operand_at(call, parameter->position)->shape, shape_of(parameter->shape.type, sizes)),
            "operand %d must have the first one's sizes, and its parameter's type", parameter->position);
  }
  REQUIRE(call, computation->results.count == 1 && computation->results.items[0]->shape.rank == 0,
          "its region must return one scalar");
  yield(call, map_operands(call, computation));
}

// What the three batch normalisations share. They compute in f32 at least.
typedef struct {
  Builder *builder;
  Value *operand;
  ElementType declared_type;
  int feature;
  Integers others;
  double epsilon;
  double count; // Of the elements of each feature.
} Batch;

// Operands from 1 to `vector_count` have one element for each feature.
static Batch read_batch(Call *call, int vector_count) {
  Shape shape = operand_at(call, 0)->shape;
  REQUIRE(call, type_kind(shape.type) == KIND_FLOAT, "it takes floats");
  REQUIRE(call, has_attribute(call, "epsilon"), "it needs the attribute epsilon");
  int feature = get_dimension(call, "feature_index", shape.rank);
  Shape vector = {shape.type, 1, &shape.sizes[feature]};
  for (int position = 0; position < call->operands.count; position++) {
    Shape wanted = position >= 1 && position <= vector_count ? vector : shape;
    REQUIRE(call, shape_equal(operand_at(call, position)->shape, wanted), "operand %d must be %s", position,
            shape_string(call->arena, wanted));
    call->operands.items[position] = build_convert(call->builder, operand_at(call, position),
                                                   shape.type == TYPE_F64 ? TYPE_F64 : TYPE_F32);
  }
  Integers others = integers_without(call->arena, integers_range(call->arena, 0, shape.rank), feature);
  int64_t count =
      shape_element_count(shape_of(shape.type, integers_without(call->arena, shape_sizes(shape), feature)));
  return (Batch){
      call->builder, operand_at(call, 0), shape.type, feature, others, get_float_or(call, "epsilon", 0),
      (double)count};
}

// Combines an array with a vector of features.
static Value *by_feature(const Batch *batch, OpKind kind, Value *array, Value *vector) {
  Value *spread =
      build_broadcast(batch->builder, vector, shape_sizes(array->shape), INTEGERS(batch->feature));
  return build_binary(batch->builder, kind, array, spread);
}

static Value *feature_sums(const Batch *batch, Value *array) {
  Value *zero = build_float(batch->builder, scalar_shape(array->shape.type), 0);
  return build_reduce(batch->builder, OP_ADD, array, zero, batch->others);
}

static Value *per_element(const Batch *batch, Value *sums) {
  return build_binary(batch->builder, OP_DIVIDE, sums,
                      build_float(batch->builder, sums->shape, batch->count));
}

static Value *deviation(const Batch *batch, Value *variance) {
  Value *epsilon = build_float(batch->builder, variance->shape, batch->epsilon);
  return build_unary(batch->builder, OP_SQRT, build_binary(batch->builder, OP_ADD, variance, epsilon));
}

static Value *normalise(const Batch *batch, Value *mean, Value *variance) {
  return by_feature(batch, OP_DIVIDE, by_feature(batch, OP_SUBTRACT, batch->operand, mean),
                    deviation(batch, variance));
}

static void yield_narrowed(Call *call, const Batch *batch, Values results) {
  FOR_EACH (result, results) {
    yield(call, build_convert(call->builder, result, batch->declared_type));
  }
}

static void yield_normalised(Call *call, const Batch *batch, Value *mean, Value *variance) {
  Value *scaled = by_feature(batch, OP_MULTIPLY, normalise(batch, mean, variance), operand_at(call, 1));
  yield_narrowed(call, batch, VALUES(by_feature(batch, OP_ADD, scaled, operand_at(call, 2))));
}

static void import_batch_norm_inference(Call *call) {
  Batch batch = read_batch(call, 4);
  yield_normalised(call, &batch, operand_at(call, 3), operand_at(call, 4));
}

static void import_batch_norm_training(Call *call) {
  Batch batch = read_batch(call, 2);
  Value *mean = per_element(&batch, feature_sums(&batch, batch.operand));
  Value *centred = by_feature(&batch, OP_SUBTRACT, batch.operand, mean);
  Value *variance =
      per_element(&batch, feature_sums(&batch, build_binary(call->builder, OP_MULTIPLY, centred, centred)));
  yield_normalised(call, &batch, mean, variance);
  yield_narrowed(call, &batch, VALUES(mean, variance));
}

static void import_batch_norm_grad(Call *call) {
  Builder *builder = call->builder;
  Batch batch = read_batch(call, 3);
  Value *variance = operand_at(call, 3);
  Value *gradient = operand_at(call, 4);
  Value *normalised = normalise(&batch, operand_at(call, 2), variance);
  Value *for_offset = feature_sums(&batch, gradient);
  Value *for_scale = feature_sums(&batch, build_binary(builder, OP_MULTIPLY, gradient, normalised));
  Value *centred = by_feature(&batch, OP_SUBTRACT, gradient, per_element(&batch, for_offset));
  Value *along_input = by_feature(&batch, OP_MULTIPLY, normalised, per_element(&batch, for_scale));
  Value *gain = build_binary(builder, OP_DIVIDE, operand_at(call, 1), deviation(&batch, variance));
  Value *for_operand =
      by_feature(&batch, OP_MULTIPLY, build_binary(builder, OP_SUBTRACT, centred, along_input), gain);
  yield_narrowed(call, &batch, VALUES(for_operand, for_scale, for_offset));
}

ElementType bits_type(const Call *call, ElementType type) {
  for (ElementType bits = TYPE_BOOL; bits < TYPE_COUNT; bits++) {
    if (type_bits(bits) == type_bits(type) && (bits == TYPE_BOOL || type_kind(bits) == KIND_UNSIGNED)) {
      return bits;
    }
  }
  call_refuse(call, "elements of %s are not supported", type_name(type));
}

Value *reinterpret(Builder *builder, Value *value, ElementType type) {
  return value->shape.type == type ? value : build_bitcast(builder, value, type);
}

// How far each narrow part lies from the low end of its wide element. The parts are the last dimension.
static Value *part_offsets(Builder *builder, Shape shape, int part_bits) {
  return build_with_integer(builder, OP_MULTIPLY, build_iota(builder, shape, shape.rank - 1), part_bits);
}

static Value *split_bits(Call *call, Value *value, ElementType type) {
  Builder *builder = call->builder;
  Shape shape = value->shape;
  Integers sizes =
      integers_join(call->arena, shape_sizes(shape), INTEGERS(type_bits(shape.type) / type_bits(type)));
  Value *wide = reinterpret(builder, value, bits_type(call, shape.type));
  Value *copies = build_broadcast(builder, wide, sizes, integers_range(call->arena, 0, shape.rank));
  Value *parts = build_binary(builder, OP_SHIFT_RIGHT_LOGICAL, copies,
                              part_offsets(builder, copies->shape, type_bits(type)));
  if (type == TYPE_BOOL) {
    parts = build_with_integer(builder, OP_AND, parts, 1);
  }
  return reinterpret(builder, build_convert(builder, parts, bits_type(call, type)), type);
}

static Value *join_bits(Call *call, Value *value, ElementType type) {
  Builder *builder = call->builder;
  Shape shape = value->shape;
  ElementType wide = bits_type(call, type);
  Value *parts = build_convert(builder, reinterpret(builder, value, bits_type(call, shape.type)), wide);
  Value *placed =
      build_binary(builder, OP_SHIFT_LEFT, parts, part_offsets(builder, parts->shape, type_bits(shape.type)));
  Value *zero = build_integer(builder, scalar_shape(wide), 0);
  return reinterpret(builder, build_reduce(builder, OP_OR, placed, zero, INTEGERS(shape.rank - 1)), type);
}

Value *stack_last(Builder *builder, Values values) {
  Arena *arena = builder->module->arena;
  Shape shape = values.items[0]->shape;
  Integers sizes = integers_join(arena, shape_sizes(shape), INTEGERS(1));
  Values columns = {0};
  FOR_EACH (value, values) {
    VECTOR_PUSH(arena, columns, build_reshape(builder, value, sizes));
  }
  return build_concatenate(builder, columns, shape.rank);
}

// The parts of a c128 are the bits of two c64s.
static Value *recast_complex(Call *call, Value *value) {
  Builder *builder = call->builder;
  Value *parts =
      stack_last(builder, VALUES(build_unary(builder, OP_REAL, value), build_unary(builder, OP_IMAG, value)));
  parts =
      value->shape.type == TYPE_C128 ? split_bits(call, parts, TYPE_F32) : join_bits(call, parts, TYPE_F64);
  int last = parts->shape.rank - 1;
  return build_binary(builder, OP_COMPLEX, element_along(builder, parts, last, 0),
                      element_along(builder, parts, last, 1));
}

static void import_bitcast_convert(Call *call) {
  Value *operand = operand_at(call, 0);
  Shape shape = operand->shape;
  ElementType type = declared_result(call, 0).type;
  int from = type_bits(shape.type);
  int to = type_bits(type);
  if (from == to) {
    yield(call, build_bitcast(call->builder, operand, type));
    return;
  }
  bool is_complex = type_kind(type) == KIND_COMPLEX;
  REQUIRE(call,
          from > 0 && to > 0 && (from % to == 0 || to % from == 0) &&
              is_complex == (type_kind(shape.type) == KIND_COMPLEX),
          "it cannot make %s of %s", type_name(type), type_name(shape.type));
  REQUIRE(call, from > to || (shape.rank > 0 && shape.sizes[shape.rank - 1] == to / from),
          "the operand's last dimension must have size %d", to / from);
  if (is_complex) {
    yield(call, recast_complex(call, operand));
  } else {
    yield(call, from > to ? split_bits(call, operand, type) : join_bits(call, operand, type));
  }
}

static void import_quantization(Call *call) {
  call_refuse(call, "quantized types are not supported");
}

const Handler EXPANSION_HANDLERS[] = {
    {"map", import_map, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"batch_norm_inference", import_batch_norm_inference, 5, BOUNDED_BY_RULE},
    {"batch_norm_training", import_batch_norm_training, 3},
    {"batch_norm_grad", import_batch_norm_grad, 5},
    {"bitcast_convert", import_bitcast_convert, 1, BOUNDED_BY_RULE},
    {"uniform_quantize", import_quantization, ANY_OPERANDS},
    {"uniform_dequantize", import_quantization, ANY_OPERANDS},
    {NULL},
};
