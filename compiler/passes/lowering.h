// Pieces that several lowerings build.
#pragma once

#include "compiler/passes/rules.h"

// An op whose results follow from its operands. It takes over the region, which may be NULL.
Values build_with_region(Rewriter *rewriter, OpKind kind, Values operands, Attributes attributes,
                         Region *region);

Value *build_windows(Rewriter *rewriter, Value *operand, Integers sizes, Integers strides,
                     Integers dilations);

// `inputs` reduced with as many `initials`.
Values build_reduction(Rewriter *rewriter, Values inputs, Values initials, Integers dimensions,
                       Region *region);

// A builder for a region in a reduce's form: a scalar parameter like each of `like`, twice over.
Builder builder_for_combiner(Rewriter *rewriter, Values like);

// Sorts operands along their last dimension, by the first in total order. If `highest` is not 0, the first
// are integers from 0 to that.
Values build_sort(Rewriter *rewriter, Values operands, CompareDirection direction, int64_t highest);

Value *build_compare_with(Builder *builder, CompareDirection direction, Value *left, int64_t right);
Value *build_total_compare(Builder *builder, CompareDirection direction, Value *left, Value *right);

// A region's ops, applied to arrays like the first argument.
Values build_application(Builder *builder, const Region *region, Values arguments);

// The narrower of s32 and s64 that holds `largest`.
static inline ElementType index_type_for(int64_t largest) {
  return largest <= INT32_MAX ? TYPE_S32 : TYPE_S64;
}

// Whether the op being swept is in a loop that holds only work which one kernel can do well.
bool is_in_small_loop(Rewriter *rewriter);

// Turns the product of a dot's right and left operands, in that order, into the dot's result.
Value *swap_factors(Rewriter *rewriter, Value *product, const Op *op);

// A convolution's input, padded to exactly the extent that the windows cover.
Value *build_padded_input(Rewriter *rewriter, const Op *op);

// Whether a convolution, or the one whose filter's gradient it is, gives each feature a few taps of its own.
bool is_short_depthwise(Arena *arena, const Op *op);

// A convolution's kernel, with its window reversal applied.
Value *build_unreversed_kernel(Rewriter *rewriter, const Op *op);

// The type in which a dot or a convolution sums.
static inline ElementType accumulator_type(const Op *op) {
  return is_narrow_float(result_shape(op).type) ? TYPE_F32 : result_shape(op).type;
}

// Multiply-adds.
double product_work(const Op *op);
