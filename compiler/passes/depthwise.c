// A convolution that filters each feature by itself with a few taps is a sum of shifted slices, which fuses
// with its neighbours. Its filter's gradient is a sum over each of those slices.
#include "compiler/passes/lowering.h"

enum { MOST_TAPS = 9 };

// The slices of a padded input. Taps run over `counts`, `steps` apart, and each slice has `sizes` elements
// that lie `strides` apart.
typedef struct {
  Rewriter *rewriter;
  Value *input;
  Integers order; // The input's.
  Integers counts;
  Integers steps;
  Integers sizes;
  Integers strides;
} Taps;

static Integers spatial_sizes(Arena *arena, Shape shape, Integers order) {
  return list_pick(arena, shape_sizes(shape), list_from(order, 2));
}

static Value *slice_for(const Taps *taps, int64_t tap) {
  Arena *arena = taps->rewriter->arena;
  Integers sizes = sizes_of(taps->input);
  Integers starts = integers_filled(arena, sizes.count, 0);
  Integers strides = integers_filled(arena, sizes.count, 1);
  for (int axis = taps->counts.count - 1; axis >= 0; axis--) {
    int dimension = (int)taps->order.items[2 + axis];
    starts =
        integers_with(arena, starts, dimension, tap % taps->counts.items[axis] * taps->steps.items[axis]);
    sizes = integers_with(arena, sizes, dimension, taps->sizes.items[axis]);
    strides = integers_with(arena, strides, dimension, taps->strides.items[axis]);
    tap /= taps->counts.items[axis];
  }
  return build_slice(taps->rewriter->builder, taps->input, starts, sizes, strides);
}

// Moves each dimension from where one order has its role to where another has.
static Value *reorder(Rewriter *rewriter, Value *value, Integers from, Integers to) {
  return build_transpose(rewriter->builder, value,
                         list_pick(rewriter->arena, from, list_order(rewriter->arena, to)));
}

static Value *multiply_wide(Builder *builder, const Op *op, Value *left, Value *right) {
  return build_binary(builder, OP_MULTIPLY, build_convert(builder, left, accumulator_type(op)),
                      build_convert(builder, right, accumulator_type(op)));
}

static Value *sum_slices(const Taps *taps, const Op *op) {
  Rewriter *rewriter = taps->rewriter;
  Builder *builder = rewriter->builder;
  const Convolution *convolution = &op->attributes.convolution;
  int64_t count = list_product(taps->counts);
  Value *kernel = build_transpose(builder, build_unreversed_kernel(rewriter, op), convolution->kernel_order);
  kernel = build_reshape(builder, kernel, INTEGERS(convolution->feature_groups, count));
  Value *sum = NULL;
  for (int64_t tap = 0; tap < count; tap++) {
    Value *slice = slice_for(taps, tap);
    Value *weights = build_reshape(builder, build_slice_along(builder, kernel, 1, tap, 1),
                                   list_part(sizes_of(kernel), 0, 1));
    Value *term = multiply_wide(
        builder, op, slice, build_broadcast(builder, weights, sizes_of(slice), list_part(taps->order, 1, 1)));
    sum = build_binary(builder, OP_ADD, sum ? sum : build_integer(builder, term->shape, 0), term);
  }
  return reorder(rewriter, sum, taps->order, convolution->output_order);
}

static Value *sum_each_slice(const Taps *taps, const Op *op) {
  Rewriter *rewriter = taps->rewriter;
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  const Convolution *convolution = &op->attributes.convolution;
  Value *gradient =
      reorder(rewriter, build_unreversed_kernel(rewriter, op), convolution->kernel_order, taps->order);
  Value *zero = build_integer(builder, scalar_shape(accumulator_type(op)), 0);
  Integers summed = list_others(arena, taps->order.count, list_part(taps->order, 0, 1));
  Values sums = values_make(rewriter, (int)list_product(taps->counts));
  for (int tap = 0; tap < sums.count; tap++) {
    sums.items[tap] = build_reduce(builder, OP_ADD,
                                   multiply_wide(builder, op, slice_for(taps, tap), gradient), zero, summed);
  }
  Value *joined = build_reshape(builder, build_concatenate(builder, sums, 0),
                                JOIN(arena, INTEGERS(1), taps->counts, INTEGERS(convolution->batch_groups)));
  Integers order =
      JOIN(arena, INTEGERS(0, taps->order.count - 1), integers_range(arena, 1, taps->counts.count));
  return reorder(rewriter, joined, order, convolution->output_order);
}

bool is_short_depthwise(Arena *arena, const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  Shape input = operand_at(op, 0)->shape;
  Shape kernel = operand_at(op, 1)->shape;
  bool is_gradient = convolution->batch_groups > 1;
  int64_t groups = convolution->batch_groups * convolution->feature_groups;
  Integers taps = is_gradient ? spatial_sizes(arena, result_shape(op), convolution->output_order)
                              : spatial_sizes(arena, kernel, convolution->kernel_order);
  return groups > 1 && groups == input.sizes[convolution->input_order.items[!is_gradient]] &&
         groups == kernel.sizes[convolution->kernel_order.items[0]] && type_kind(input.type) == KIND_FLOAT &&
         list_product(taps) <= MOST_TAPS && list_is_all(convolution->window.base_dilations, 1);
}

static Value *expand_taps(Rewriter *rewriter, Op *op) {
  if (!is_short_depthwise(rewriter->arena, op)) {
    return NULL;
  }
  const Convolution *convolution = &op->attributes.convolution;
  const Window *window = &convolution->window;
  Integers kernel_sizes = spatial_sizes(rewriter->arena, operand_at(op, 1)->shape, convolution->kernel_order);
  Integers positions = spatial_sizes(rewriter->arena, result_shape(op), convolution->output_order);
  Value *input = build_padded_input(rewriter, op);
  Integers order = convolution->input_order;
  Taps of_kernel = {rewriter, input, order, kernel_sizes, window->dilations, positions, window->strides};
  Taps of_result = {rewriter, input, order, positions, window->strides, kernel_sizes, window->dilations};
  Value *result = convolution->batch_groups > 1 ? sum_each_slice(&of_result, op) : sum_slices(&of_kernel, op);
  return build_convert(rewriter->builder, result, result_shape(op).type);
}

const Rule depthwise_rules[] = {
    {OP_CONVOLUTION, expand_taps},
    {0},
};
