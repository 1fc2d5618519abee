#include "compiler/passes/sort_keys.h"

#include "base/integers.h"
#include "compiler/passes/lowering.h"
#include "hlo/op_table.h"

enum { MOST_COMPARATOR_OPS = 200 };

static int64_t low_mask(int bits) {
  return (int64_t)(UINT64_MAX >> (64 - bits));
}

// Floats of less than 16 bits do not all keep their sign in the same way, so they are widened.
static ElementType ordered_type(ElementType type) {
  return is_narrow_float(type) && type_bits(type) < type_bits(TYPE_F16) ? TYPE_F32 : type;
}

int ordered_bit_count(ElementType type) {
  return type_bits(ordered_type(type));
}

static ElementType key_type(int bits) {
  return bits > type_bits(TYPE_U32) ? TYPE_U64 : TYPE_U32;
}

Value *build_ordered_bits(Builder *builder, Value *value) {
  ElementType type = ordered_type(value->shape.type);
  int bits = type_bits(type);
  int64_t sign_bit = (int64_t)((uint64_t)1 << (bits - 1));
  if (type_kind(type) != KIND_FLOAT) {
    Value *key = build_convert(builder, value, key_type(bits));
    return type_kind(type) == KIND_SIGNED ? build_with_integer(builder, OP_ADD, key, sign_bit) : key;
  }
  Value *word = build_bitcast(builder, build_convert(builder, value, type),
                              bits == type_bits(TYPE_U16) ? TYPE_U16 : key_type(bits));
  word = build_convert(builder, word, key_type(bits));
  // A select here could become a branch, which random signs would defeat.
  Value *sign = build_with_integer(builder, OP_SHIFT_RIGHT_LOGICAL, word, bits - 1);
  Value *flipped = build_low_bits(builder, build_unary(builder, OP_NEGATE, sign), bits);
  return build_binary(builder, OP_XOR, word, build_with_integer(builder, OP_OR, flipped, sign_bit));
}

Value *build_low_bits(Builder *builder, Value *integer, int bits) {
  return build_with_integer(builder, OP_AND, integer, low_mask(bits));
}

// Whether `right` is to the comparator's second element what `left` is to its first. `twins` remembers.
static bool mirrors(Map *twins, const Value *left, const Value *right) {
  if (!left->op || !right->op) {
    return !left->op && !right->op && left->position % 2 == 0 && right->position == left->position + 1;
  }
  if (map_get_by_pointer(twins, left) == right) {
    return true;
  }
  bool matches = left->op->kind == right->op->kind && shape_equal(left->shape, right->shape) &&
                 op_attributes_equal(left->op, right->op);
  for (int position = 0; matches && position < left->op->operands.count; position++) {
    matches = mirrors(twins, operand_at(left->op, position), operand_at(right->op, position));
  }
  if (matches) {
    map_put_by_pointer(twins, left, (void *)right);
  }
  return matches;
}

// Clones a value with all that it needs, and makes a parameter for each element that it reads.
static Value *clone_key(Builder *builder, Map *clones, Value *value, Integers *operands) {
  if (map_get_by_pointer(clones, value)) {
    return replacement_of(clones, value);
  }
  if (!value->op) {
    map_put_by_pointer(clones, value, build_parameter(builder, value->shape));
    *operands = JOIN(builder->module->arena, *operands, INTEGERS(value->position / 2));
  } else {
    FOR_EACH (operand, value->op->operands) {
      clone_key(builder, clones, operand, operands);
    }
    build_clone(builder, value->op, clones);
  }
  return replacement_of(clones, value);
}

// For an integer that is masked with a positive constant: the bits that it can have. Otherwise 0.
static int masked_bits(const Value *value) {
  int64_t mask = 0;
  for (int position = 0; producer(value, OP_AND) && position < 2; position++) {
    if (splat_integer(operand_at(value->op, position), &mask) && mask > 0) {
      return bits_needed(mask);
    }
  }
  return 0;
}

static bool is_strict_total_order(const Op *compare) {
  CompareDirection direction = compare->attributes.compare.direction;
  ElementKind kind = type_kind(operand_at(compare, 0)->shape.type);
  return (direction == COMPARE_LT || direction == COMPARE_GT) && kind != KIND_COMPLEX &&
         (kind != KIND_FLOAT || compare->attributes.compare.total_order);
}

SortKey find_sort_key(Module *module, const Op *sort) {
  const Region *comparator = sort->regions.items[0];
  const Op *compare = producer(comparator->results.items[0], OP_COMPARE);
  if (!compare || !is_strict_total_order(compare) || comparator->ops.count > MOST_COMPARATOR_OPS) {
    return (SortKey){0};
  }
  Map twins = {.arena = module->arena};
  bool is_swapped = !mirrors(&twins, operand_at(compare, 0), operand_at(compare, 1));
  if (is_swapped && !mirrors(&twins, operand_at(compare, 1), operand_at(compare, 0))) {
    return (SortKey){0};
  }
  Builder builder = builder_for_new_region(&(Builder){.module = module});
  SortKey key = {.region = builder.region};
  Value *value =
      clone_key(&builder, &(Map){.arena = module->arena}, operand_at(compare, is_swapped), &key.operands);
  key.bits = masked_bits(value);
  if (key.bits) {
    value = build_convert(&builder, value, key_type(key.bits));
  } else {
    key.bits = ordered_bit_count(value->shape.type);
    value = build_ordered_bits(&builder, value);
  }
  if ((compare->attributes.compare.direction == COMPARE_GT) != is_swapped) {
    value = build_with_integer(&builder, OP_XOR, value, low_mask(key.bits));
  }
  build_return(&builder, VALUES(value));
  return key;
}
