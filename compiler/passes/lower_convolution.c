// A convolution is a dot of its kernel with the patches of its padded input. Groups are the dot's batch.
#include "compiler/passes/lowering.h"

// With a dimension split into groups and their members: the permutation to [group, the dimensions of
// `order`...].
static Integers groups_first(Arena *arena, int dimension, Integers order) {
  return JOIN(arena, INTEGERS(dimension),
              list_pick(arena, list_others(arena, order.count + 1, INTEGERS(dimension)), order));
}

static Value *split_groups(Rewriter *rewriter, Value *value, int dimension, int64_t groups, Integers order) {
  Integers sizes = sizes_of(value);
  Value *split =
      build_reshape(rewriter->builder, value,
                    JOIN(rewriter->arena, list_part(sizes, 0, dimension),
                         INTEGERS(groups, sizes.items[dimension] / groups), list_from(sizes, dimension + 1)));
  return build_transpose(rewriter->builder, split, groups_first(rewriter->arena, dimension, order));
}

Value *build_padded_input(Rewriter *rewriter, const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  const Window *window = &convolution->window;
  Value *input = operand_at(op, 0);
  int rank = input->shape.rank;
  int64_t *low = ARENA_NEW(rewriter->arena, int64_t, rank);
  int64_t *high = ARENA_NEW(rewriter->arena, int64_t, rank);
  int64_t *interior = ARENA_NEW(rewriter->arena, int64_t, rank);
  for (int axis = 0; axis < rank - 2; axis++) {
    int64_t dimension = convolution->input_order.items[2 + axis];
    int64_t size = input->shape.sizes[dimension];
    int64_t positions = result_shape(op).sizes[convolution->output_order.items[2 + axis]];
    int64_t taps = operand_at(op, 1)->shape.sizes[convolution->kernel_order.items[2 + axis]];
    int64_t covered =
        (positions - 1) * window->strides.items[axis] + (taps - 1) * window->dilations.items[axis] + 1;
    low[dimension] = window->padding_low.items[axis];
    interior[dimension] = window->base_dilations.items[axis] - 1;
    high[dimension] = covered - low[dimension] - size - (size ? size - 1 : 0) * interior[dimension];
  }
  Value *zero = build_integer(rewriter->builder, scalar_shape(input->shape.type), 0);
  return build_pad(rewriter->builder, input, zero, (Integers){low, rank}, (Integers){high, rank},
                   (Integers){interior, rank});
}

// From [group, outer, spatial..., inner] to [group, outer, window positions..., window offsets..., inner].
static Value *take_patches(Rewriter *rewriter, Value *input, Integers sizes, Integers strides,
                           Integers dilations) {
  Arena *arena = rewriter->arena;
  int rank = input->shape.rank;
  Integers inner = list_from(sizes_of(input), rank - 1);
  Value *windows = build_windows(rewriter, input, JOIN(arena, INTEGERS(1, 1), sizes, inner),
                                 JOIN(arena, INTEGERS(1, 1), strides, INTEGERS(1)),
                                 JOIN(arena, INTEGERS(1, 1), dilations, INTEGERS(1)));
  return build_reshape(rewriter->builder, windows,
                       JOIN(arena, list_part(sizes_of(windows), 0, rank - 1), sizes, inner));
}

// Gives [group, batch, positions..., taps..., feature]. In memory, whichever of batch and feature is the
// input's inner dimension stays so. For a kernel's gradient that is the batch, and its patches are then the
// very ones of the forward convolution.
static Value *grouped_patches(Rewriter *rewriter, const Op *op) {
  Arena *arena = rewriter->arena;
  const Convolution *convolution = &op->attributes.convolution;
  const Window *window = &convolution->window;
  Integers order = convolution->input_order;
  Integers spatial = list_from(order, 2);
  bool is_batch_inner = order.items[0] > order.items[1];
  Integers layout =
      JOIN(arena, list_part(order, is_batch_inner, 1), spatial, list_part(order, !is_batch_inner, 1));
  Value *input = split_groups(rewriter, build_padded_input(rewriter, op),
                              (int)order.items[convolution->batch_groups == 1],
                              convolution->batch_groups * convolution->feature_groups, layout);
  if (!is_batch_inner) {
    Integers taps = list_pick(arena, sizes_of(operand_at(op, 1)), list_from(convolution->kernel_order, 2));
    return take_patches(rewriter, input, taps, window->strides, window->dilations);
  }
  Integers positions =
      list_pick(arena, shape_sizes(result_shape(op)), list_from(convolution->output_order, 2));
  Value *patches = take_patches(rewriter, input, positions, window->dilations, window->strides);
  return build_transpose(rewriter->builder, patches,
                         JOIN(arena, INTEGERS(0, patches->shape.rank - 1),
                              integers_range(arena, 2 + spatial.count, spatial.count),
                              integers_range(arena, 2, spatial.count), INTEGERS(1)));
}

Value *build_unreversed_kernel(Rewriter *rewriter, const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  Integers order = convolution->kernel_order;
  Value *kernel = operand_at(op, 1);
  Integers reversed = {0};
  for (int axis = 0; axis < convolution->window_reversal.count; axis++) {
    if (convolution->window_reversal.items[axis]) {
      reversed = JOIN(rewriter->arena, reversed, list_part(order, 2 + axis, 1));
    }
  }
  return reversed.count ? build_reverse(rewriter->builder, kernel, reversed) : kernel;
}

// Gives [group, taps..., input feature, output feature].
static Value *grouped_kernel(Rewriter *rewriter, const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  Integers order = convolution->kernel_order;
  return split_groups(rewriter, build_unreversed_kernel(rewriter, op), (int)order.items[0],
                      convolution->batch_groups * convolution->feature_groups,
                      JOIN(rewriter->arena, list_from(order, 2), INTEGERS(order.items[1], order.items[0])));
}

static Value *lower_convolution(Rewriter *rewriter, Op *op) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  const Convolution *convolution = &op->attributes.convolution;
  int axes = convolution->input_order.count - 2;
  Value *patches = grouped_patches(rewriter, op);
  Value *kernel = grouped_kernel(rewriter, op);
  Dot dot = {INTEGERS(0), INTEGERS(0), integers_range(arena, 2 + axes, axes + 1),
             integers_range(arena, 1, axes + 1), convolution->precision};
  Value *product = build_dot(builder, patches, kernel, dot, result_shape(op).type);

  // The product is [group, batch, positions..., feature].
  Integers order = convolution->output_order;
  Integers layout = JOIN(arena, list_part(order, 0, 1), list_from(order, 2), list_part(order, 1, 1));
  product =
      build_transpose(builder, product, list_order(arena, groups_first(arena, (int)order.items[1], layout)));
  return build_reshape(builder, product, shape_sizes(result_shape(op)));
}

const Rule convolution_lowerings[] = {
    {OP_CONVOLUTION, lower_convolution},
    {0},
};
