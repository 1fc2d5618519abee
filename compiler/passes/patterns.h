// Questions that rules ask about values and regions.
#pragma once

#include "base/narrow_float.h"
#include "hlo/combiner.h"

static inline Value *operand_at(const Op *op, int position) {
  return op->operands.items[position];
}

static inline Shape result_shape(const Op *op) {
  return op->results.items[0]->shape;
}

static inline Integers sizes_of(const Value *value) {
  return shape_sizes(value->shape);
}

static inline int64_t count_of(const Value *value) {
  return shape_element_count(value->shape);
}

// The op that defines the value, if it is of this kind.
static inline const Op *producer(const Value *value, OpKind kind) {
  return value->op && value->op->kind == kind ? value->op : NULL;
}

// Whether it is a token or an array without elements.
static inline bool is_void(const Value *value) {
  return value->shape.type == TYPE_TOKEN || count_of(value) == 0;
}

static inline bool is_linear_algebra(OpKind kind) {
  return kind >= OP_CHOLESKY && kind <= OP_SVD;
}

// The scalar that a value is a broadcast of, or the value itself at rank 0, or NULL.
Value *splat_scalar(const Value *value);

// The one element of a constant whose elements are all alike, or NULL.
const void *splat_element(const Value *value);

// Whether it is such a constant, and a bool or an integer that fits.
bool splat_integer(const Value *value, int64_t *out_integer);

// Whether it is such a constant, with exactly the bits of this number. A zero's sign counts.
bool is_splat_of(const Value *value, double number);

// The nearest number that the type has.
double rounded_to(ElementType type, double number);

// A dot's operand, with its dimensions by role.
typedef struct {
  Value *value;
  Integers batch;
  Integers free;
  Integers contracting;
} DotFactor;

DotFactor dot_factor(Arena *arena, const Op *dot, int side);

// The direction that gives the same answer for swapped operands.
CompareDirection mirrored_direction(CompareDirection direction);

// Whether it scans few elements of f16 or bf16. Every target does that in order, so it can round after each
// element as the program says.
bool is_short_half_scan(const Op *op);

// The first op in this one's regions that is not a scalar constant or a scalar elementwise op, or NULL.
const Op *first_unfit_op(const Op *op);

// Bounds on the elements of a bool or integer array, both included.
typedef struct {
  bool is_known;
  int64_t low;
  int64_t high;
} Range;

// For a u64 it is not known, and the bounds are those of the part that fits.
Range type_range(ElementType type);

static inline bool range_is_within(Range range, int64_t low, int64_t high) {
  return range.is_known && range.low >= low && range.high <= high;
}
