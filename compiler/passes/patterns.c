#include "compiler/passes/patterns.h"

#include <string.h>

#include "base/element.h"
#include "compiler/passes/lists.h"

Value *splat_scalar(const Value *value) {
  if (producer(value, OP_BROADCAST)) {
    value = operand_at(value->op, 0);
  }
  return value->shape.rank == 0 ? (Value *)value : NULL;
}

const void *splat_element(const Value *value) {
  const Value *scalar = splat_scalar(value);
  const Op *constant = scalar ? producer(scalar, OP_CONSTANT) : NULL;
  return constant && !is_void(scalar) ? constant->attributes.literal.bytes : NULL;
}

bool splat_integer(const Value *value, int64_t *out_integer) {
  ElementType type = value->shape.type;
  const void *element = splat_element(value);
  if (!element || !(type_is_integer(type) || type == TYPE_BOOL)) {
    return false;
  }
  *out_integer = element_to_integer(type, element);
  return type != TYPE_U64 || *out_integer >= 0;
}

bool is_splat_of(const Value *value, double number) {
  const void *element = splat_element(value);
  if (!element) {
    return false;
  }
  ElementType type = value->shape.type;
  char wanted[MAX_ELEMENT_BYTES];
  element_from_double(type, number, wanted);
  return element_to_double(type, wanted) == number && memcmp(element, wanted, type_bytes(type)) == 0;
}

double rounded_to(ElementType type, double number) {
  char element[MAX_ELEMENT_BYTES];
  element_from_double(type, number, element);
  return element_to_double(type, element);
}

DotFactor dot_factor(Arena *arena, const Op *dot, int side) {
  const Dot *numbers = &dot->attributes.dot;
  DotFactor factor = {.value = operand_at(dot, side),
                      .batch = side ? numbers->right_batch : numbers->left_batch,
                      .contracting = side ? numbers->right_contracting : numbers->left_contracting};
  factor.free = list_others(arena, factor.value->shape.rank, JOIN(arena, factor.batch, factor.contracting));
  return factor;
}

CompareDirection mirrored_direction(CompareDirection direction) {
  static const CompareDirection mirrored[] = {
      [COMPARE_EQ] = COMPARE_EQ, [COMPARE_NE] = COMPARE_NE, [COMPARE_GE] = COMPARE_LE,
      [COMPARE_GT] = COMPARE_LT, [COMPARE_LE] = COMPARE_GE, [COMPARE_LT] = COMPARE_GT,
  };
  return mirrored[direction];
}

bool is_short_half_scan(const Op *op) {

  Shape shape = result_shape(op);
  return op->kind == OP_SCAN && (shape.type == TYPE_F16 || shape.type == TYPE_BF16) &&
         shape.sizes[op->attributes.dimension] <= LONGEST_ROUNDED_SCAN;
}

const Op *first_unfit_op(const Op *op) {
  FOR_EACH (region, op->regions) {
    FOR_EACH (inner, region->ops) {
      if ((inner->kind != OP_CONSTANT && !op_is_elementwise(inner->kind)) || result_shape(inner).rank) {
        return inner;
      }
    }
  }
  return NULL;
}

Range type_range(ElementType type) {
  int bits = type_bits(type);
  switch (type_kind(type)) {
  case KIND_SIGNED:
    return (Range){true, INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)};
  case KIND_BOOL:
  case KIND_UNSIGNED:
    return bits == 64 ? (Range){false, 0, INT64_MAX} : (Range){true, 0, ((int64_t)1 << bits) - 1};
  default:
    return (Range){0};
  }
}
