// Arrays whose axes have names, so that a pattern holds however a program orders and groups its dimensions.
#pragma once

#include "compiler/passes/lists.h"
#include "compiler/passes/patterns.h"
#include "hlo/builder.h"

// An axis is a position in `sizes`. None has size 1.
typedef struct {
  Arena *arena;
  VECTOR(int64_t) sizes;
} Space;

// The value's elements run over these axes in row-major order, so a reshape changes nothing. A dimension may
// hold several axes, or none. Without a value it means that there is no such array.
typedef struct {
  Value *value;
  Integers axes;
} Array;

#define NO_ARRAY ((Array){0})

int64_t space_add_axis(Space *space, int64_t size);
Integers space_sizes(const Space *space, Integers axes);
int64_t space_extent(const Space *space, Integers axes);

// Those of `axes` that are among `others`, or that are not, in their order.
Integers axes_among(const Space *space, Integers axes, Integers others);
Integers axes_without(const Space *space, Integers axes, Integers others);
bool axes_are_same_set(const Space *space, Integers left, Integers right);

// The axes that some dimensions hold. It fails if a dimension of the array ends within an axis.
bool array_axes_in(const Space *space, Array array, Integers dimensions, Integers *out_axes);

// What a reshape, transpose or broadcast reads.
Array array_under_view(const Space *space, Array array);

// An operand of the elementwise op that makes the array.
static inline Array array_operand(Array array, int position) {
  return (Array){operand_at(array.value->op, position), array.axes};
}

// What remains without reshapes and transposes, and optionally without broadcasts.
Array array_unviewed(const Space *space, Array array, bool through_broadcasts);

// The result of a reshape or transpose of `operand`.
Array array_viewed(const Space *space, Array operand, const Op *view);

static inline bool arrays_are_same(Array left, Array right) {
  return left.value == right.value && integers_equal(left.axes, right.axes);
}

// The array with a dimension for each of `axes`, which include its own.
Value *build_along(Builder *builder, const Space *space, Array array, Integers axes);
