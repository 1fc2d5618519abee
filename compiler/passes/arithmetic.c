// Identities of elementwise ops. Each holds for every input: NaN, infinities, signed zeros and wrap-around.
#include <math.h>

#include "base/element.h"
#include "compiler/passes/rules.h"

static bool is_integral(ElementType type) {
  return type_is_integer(type) || type == TYPE_BOOL;
}

// The narrower floats lack infinities or signed zeros, each in its own way.
static bool is_ordinary_float(ElementType type) {
  return type_kind(type) == KIND_FLOAT && type_bits(type) >= type_bits(TYPE_F16);
}

static bool has_all_bits_set(const Value *value) {
  Range range = type_range(value->shape.type);
  int64_t integer;
  return range.is_known && splat_integer(value, &integer) && integer == (range.low < 0 ? -1 : range.high);
}

// Whether `x op right` is x.
static bool is_neutral(OpKind kind, const Value *right) {
  ElementType type = right->shape.type;
  if (!is_integral(type) && !is_ordinary_float(type)) {
    return false;
  }
  switch (kind) {
  case OP_ADD:
    return is_splat_of(right, -0.0);
  case OP_SUBTRACT:
  case OP_OR:
  case OP_XOR:
  case OP_SHIFT_LEFT:
  case OP_SHIFT_RIGHT_LOGICAL:
  case OP_SHIFT_RIGHT_ARITHMETIC:
    return is_splat_of(right, 0);
  case OP_MULTIPLY:
  case OP_DIVIDE:
  case OP_POWER:
    return is_splat_of(right, 1);
  case OP_AND:
    return has_all_bits_set(right);
  case OP_MAXIMUM:
    return is_splat_of(right, -INFINITY);
  case OP_MINIMUM:
    return is_splat_of(right, INFINITY);
  default:
    return false;
  }
}

// Whether `x op right` is right.
static bool is_absorbing(OpKind kind, const Value *right) {
  if (kind == OP_MULTIPLY || kind == OP_AND) {
    return is_integral(right->shape.type) && is_splat_of(right, 0);
  }
  return kind == OP_OR && has_all_bits_set(right);
}

static bool is_commutative(OpKind kind) {
  return kind == OP_ADD || (kind >= OP_MULTIPLY && kind <= OP_XOR);
}

static Value *drop_trivial_operation(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  if (op->operands.count != 2) {
    return NULL;
  }
  for (int side = 0; side <= is_commutative(op->kind); side++) {
    Value *constant = operand_at(op, 1 - side);
    if (is_neutral(op->kind, constant)) {
      return operand_at(op, side);
    }
    if (is_absorbing(op->kind, constant)) {
      return constant;
    }
  }
  return NULL;
}

// The reciprocal of a power of two is exact, unless it is out of range.
static Value *divide_by_power_of_two(Rewriter *rewriter, Op *op) {
  Shape shape = result_shape(op);
  const void *element = splat_element(operand_at(op, 1));
  if (!element || !is_ordinary_float(shape.type)) {
    return NULL;
  }
  double divisor = element_to_double(shape.type, element);
  char reciprocal[MAX_ELEMENT_BYTES];
  element_from_double(shape.type, 1 / divisor, reciprocal);
  int exponent;
  if (fabs(frexp(divisor, &exponent)) != 0.5 || element_to_double(shape.type, reciprocal) * divisor != 1) {
    return NULL;
  }
  Builder *builder = rewriter->builder;
  return build_binary(builder, OP_MULTIPLY, operand_at(op, 0), build_float(builder, shape, 1 / divisor));
}

// A real divisor divides each part by itself, and the parts' rules may then apply.
static Value *divide_complex_by_real(Rewriter *rewriter, Op *op) {
  Shape shape = result_shape(op);
  ElementType type = type_real_part(shape.type);
  const char *element = splat_element(operand_at(op, 1));
  if (!element || type == shape.type) {
    return NULL;
  }
  double real = element_to_double(type, element);
  if (!isnormal(real) || element_to_double(type, element + type_bytes(type)) != 0) {
    return NULL;
  }
  Builder *builder = rewriter->builder;
  Value *divisor = build_float(builder, shape_with_type(shape, type), real);
  Value *x = build_binary(builder, OP_DIVIDE, build_unary(builder, OP_REAL, operand_at(op, 0)), divisor);
  Value *y = build_binary(builder, OP_DIVIDE, build_unary(builder, OP_IMAG, operand_at(op, 0)), divisor);
  return build_binary(builder, OP_COMPLEX, x, y);
}

// Only the exponents for which one rounding gives the result.
static Value *expand_small_power(Rewriter *rewriter, Op *op) {
  Builder *builder = rewriter->builder;
  Shape shape = result_shape(op);
  Value *base = operand_at(op, 0);
  const Value *exponent = operand_at(op, 1);
  bool is_float = is_ordinary_float(shape.type);
  if (!is_float && !type_is_integer(shape.type)) {
    return NULL;
  }
  if (is_splat_of(exponent, 0)) {
    return build_integer(builder, shape, 1);
  }
  if (is_splat_of(exponent, 2)) {
    return build_binary(builder, OP_MULTIPLY, base, base);
  }
  if (is_float && is_splat_of(exponent, -1)) {
    return build_binary(builder, OP_DIVIDE, build_integer(builder, shape, 1), base);
  }
  if (is_float && is_splat_of(exponent, 0.5)) {
    // A square root differs at minus zero and minus infinity.
    Value *is_lowest = build_compare(builder, COMPARE_EQ, base, build_float(builder, shape, -INFINITY));
    return build_unary(builder, OP_ABS,
                       build_select(builder, is_lowest, base, build_unary(builder, OP_SQRT, base)));
  }
  return NULL;
}

static Value *select_on_constants(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  Value *predicate = operand_at(op, 0);
  if (splat_element(predicate)) {
    return operand_at(op, is_splat_of(predicate, true) ? 1 : 2);
  }
  bool is_predicate_itself = result_shape(op).type == TYPE_BOOL && is_splat_of(operand_at(op, 1), true) &&
                             is_splat_of(operand_at(op, 2), false);
  return is_predicate_itself ? predicate : NULL;
}

static Value *compare_bool_with_constant(Rewriter *rewriter, Op *op) {
  CompareDirection direction = op->attributes.compare.direction;
  Value *left = operand_at(op, 0);
  if (left->shape.type != TYPE_BOOL || !splat_element(operand_at(op, 1)) ||
      (direction != COMPARE_EQ && direction != COMPARE_NE)) {
    return NULL;
  }
  bool is_same = (direction == COMPARE_EQ) == is_splat_of(operand_at(op, 1), true);
  return is_same ? left : build_unary(rewriter->builder, OP_NOT, left);
}

const Rule constant_operand_rules[] = {
    {ANY_ELEMENTWISE, drop_trivial_operation},
    {OP_DIVIDE, divide_by_power_of_two},
    {OP_DIVIDE, divide_complex_by_real},
    {OP_POWER, expand_small_power},
    {OP_SELECT, select_on_constants},
    {OP_COMPARE, compare_bool_with_constant},
    {0},
};

static Value *undo_involution(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  const Op *inner = producer(operand_at(op, 0), op->kind);
  return inner && result_shape(op).type != TYPE_F8E8M0FNU ? operand_at(inner, 0) : NULL;
}

// For ops that give x when their last two operands are x.
static Value *same_operand_twice(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  Value *last = operand_at(op, op->operands.count - 1);
  return operand_at(op, op->operands.count - 2) == last ? last : NULL;
}

static Value *keep_own_type(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  return operand_at(op, 0)->shape.type == result_shape(op).type ? operand_at(op, 0) : NULL;
}

// Whether every value survives the conversion, and converts onwards as it would have.
static bool is_widening(ElementType from, ElementType to) {
  if (is_integral(from) && is_integral(to)) {
    Range wide = type_range(to);
    return range_is_within(type_range(from), wide.low, wide.high);
  }
  return is_ordinary_float(from) && is_ordinary_float(to) && type_bits(from) < type_bits(to);
}

static Value *convert_after_widening(Rewriter *rewriter, Op *op) {
  const Op *inner = producer(operand_at(op, 0), OP_CONVERT);
  if (!inner || !is_widening(operand_at(inner, 0)->shape.type, result_shape(inner).type)) {
    return NULL;
  }
  return build_convert(rewriter->builder, operand_at(inner, 0), result_shape(op).type);
}

// Brings a conversion back to the widening that it undoes, past reshapes and transposes.
static Value *narrow_before_view(Rewriter *rewriter, Op *op) {
  enum { MOST_VIEWS = 3 };
  const Value *source = operand_at(op, 0);
  const Op *view = source->op;
  for (int count = 0; count < MOST_VIEWS && (producer(source, OP_RESHAPE) || producer(source, OP_TRANSPOSE));
       count++) {
    source = operand_at(source->op, 0);
  }
  Shape shape = result_shape(op);
  if (source == operand_at(op, 0) || !producer(source, OP_CONVERT) ||
      operand_at(source->op, 0)->shape.type != shape.type || !is_widening(shape.type, source->shape.type)) {
    return NULL;
  }
  Value *narrowed = build_convert(rewriter->builder, operand_at(view, 0), shape.type);
  return build_op(rewriter->builder, view->kind, VALUES(narrowed), &view->attributes, &shape, 1)
      ->results.items[0];
}

static Value *bitcast_of_bitcast(Rewriter *rewriter, Op *op) {
  const Op *inner = producer(operand_at(op, 0), OP_BITCAST);
  return inner ? build_bitcast(rewriter->builder, operand_at(inner, 0), result_shape(op).type) : NULL;
}

static Value *part_of_complex(Rewriter *rewriter, Op *op) {
  (void)rewriter;
  const Op *pair = producer(operand_at(op, 0), OP_COMPLEX);
  return pair ? operand_at(pair, op->kind == OP_IMAG) : NULL;
}

const Rule arithmetic_rules[] = {
    {OP_NEGATE, undo_involution},     {OP_NOT, undo_involution},        {OP_AND, same_operand_twice},
    {OP_OR, same_operand_twice},      {OP_MAXIMUM, same_operand_twice}, {OP_MINIMUM, same_operand_twice},
    {OP_SELECT, same_operand_twice},  {OP_CONVERT, keep_own_type},      {OP_CONVERT, convert_after_widening},
    {OP_CONVERT, narrow_before_view}, {OP_BITCAST, keep_own_type},      {OP_BITCAST, bitcast_of_bitcast},
    {OP_REAL, part_of_complex},       {OP_IMAG, part_of_complex},       {0},
};
