// Gives a convolution to a GPU's library where its patches would be large. The library has its features
// innermost, pads both sides alike, and dilates no input. It has passes of its own for the two gradients,
// which programs spell as convolutions with dilated inputs or with kernels as large as the input.
#include "base/integers.h"
#include "compiler/passes/lowering.h"

// Tensor cores take this many features at once. A library pads fewer, and is then slower than patches.
enum { FEATURES_AT_ONCE = 8 };

#define LARGEST_PREFERRED_PATCH_BYTES ((int64_t)1 << 30)

// The op's three arrays, each as [outer, spatial..., inner] by the roles that the op gives them.
typedef struct {
  Rewriter *rewriter;
  const Convolution *convolution;
  int rank;      // Of spatial dimensions.
  Value *input;  // [batch, ..., feature]
  Value *kernel; // [output feature, ..., input feature], not reversed any more
  Shape result;  // [batch, ..., feature]
} Arrays;

// A pass, as the op's attributes have it.
typedef struct {
  ConvolutionPass pass;
  Integers strides;
  Integers dilations;
  int64_t padding[MAX_CONVOLUTION_RANK];
} Pass;

static Integers spatial_sizes(Shape shape) {
  return list_part(shape_sizes(shape), 1, shape.rank - 2);
}

static int64_t inner_size(Shape shape) {
  return shape.sizes[shape.rank - 1];
}

static Integers features_last(Arena *arena, Integers order) {
  return JOIN(arena, list_part(order, 0, 1), list_from(order, 2), list_part(order, 1, 1));
}

static Value *swap_outer_and_inner(const Arrays *arrays, Value *value) {
  Arena *arena = arrays->rewriter->arena;
  return build_transpose(
      arrays->rewriter->builder, value,
      JOIN(arena, INTEGERS(arrays->rank + 1), integers_range(arena, 1, arrays->rank), INTEGERS(0)));
}

static int64_t span_of(int64_t taps, int64_t dilation) {
  return (taps - 1) * dilation + 1;
}

static Value *pad_spatially(const Arrays *arrays, Value *value, const int64_t *low, const int64_t *high,
                            const int64_t *interior) {
  Arena *arena = arrays->rewriter->arena;
  Builder *builder = arrays->rewriter->builder;
  Integers lists[] = {{low, arrays->rank}, {high, arrays->rank}, {interior, arrays->rank}};
  bool changes = false;
  for (int position = 0; position < COUNT_OF(lists); position++) {
    changes |= !list_is_all(lists[position], 0);
    lists[position] = JOIN(arena, INTEGERS(0), lists[position], INTEGERS(0));
  }
  Value *zero = build_integer(builder, scalar_shape(value->shape.type), 0);
  return changes ? build_pad(builder, value, zero, lists[0], lists[1], lists[2]) : value;
}

// Sets the pass's padding, and does to the input what that leaves, so that `counts` windows of `taps` fit.
static Value *pad_input(const Arrays *arrays, Value *input, Pass *pass, Integers taps, Integers counts) {
  const Window *window = &arrays->convolution->window;
  int64_t low[MAX_CONVOLUTION_RANK] = {0};
  int64_t high[MAX_CONVOLUTION_RANK] = {0};
  int64_t interior[MAX_CONVOLUTION_RANK] = {0};
  for (int axis = 0; axis < arrays->rank; axis++) {
    int64_t stride = pass->strides.items[axis];
    int64_t span = span_of(taps.items[axis], pass->dilations.items[axis]);
    int64_t size = span_of(input->shape.sizes[1 + axis], window->base_dilations.items[axis]);
    int64_t before = window->padding_low.items[axis];
    int64_t after = (counts.items[axis] - 1) * stride + span - before - size;
    after = before >= after && before < after + stride ? before : after; // Too little for another window.
    pass->padding[axis] = larger(0, smaller(smaller(before, after), span - 1));
    low[axis] = before - pass->padding[axis];
    high[axis] = after - pass->padding[axis];
    interior[axis] = window->base_dilations.items[axis] - 1;
  }
  return pad_spatially(arrays, input, low, high, interior);
}

// NULL if an array is empty, or too large for the library.
static Value *build_pass(const Arrays *arrays, const Pass *pass, Value *first, Value *second,
                         Integers sizes) {
  const Convolution *convolution = arrays->convolution;
  Shape shape = shape_of(first->shape.type, sizes);
  if (is_void(first) || larger(larger(count_of(first), count_of(second)), list_product(sizes)) > INT32_MAX) {
    return NULL;
  }
  Attributes attributes = {.convolution_pass = {pass->pass,
                                                pass->strides,
                                                pass->dilations,
                                                {pass->padding, arrays->rank},
                                                convolution->feature_groups * convolution->batch_groups,
                                                convolution->precision}};
  return build_inferred(arrays->rewriter->builder, OP_CONVOLUTION_PASS, VALUES(first, second), &attributes,
                        NULL, 0, shape)
      ->results.items[0];
}

static Value *build_forward(const Arrays *arrays) {
  const Window *window = &arrays->convolution->window;
  Pass pass = {CONVOLUTION_FORWARD, window->strides, window->dilations};
  Value *input = pad_input(arrays, arrays->input, &pass, spatial_sizes(arrays->kernel->shape),
                           spatial_sizes(arrays->result));
  return build_pass(arrays, &pass, input, arrays->kernel, shape_sizes(arrays->result));
}

// The kernel is the gradient of an output, and the result's positions are the taps of a filter.
static Value *build_filter_gradient(const Arrays *arrays) {
  const Window *window = &arrays->convolution->window;
  Pass pass = {CONVOLUTION_FILTER_GRADIENT, window->dilations, window->strides};
  Integers taps = spatial_sizes(arrays->result);
  Value *input = swap_outer_and_inner(arrays, arrays->input);
  input = pad_input(arrays, input, &pass, taps, spatial_sizes(arrays->kernel->shape));
  Value *filter = build_pass(arrays, &pass, input, swap_outer_and_inner(arrays, arrays->kernel),
                             JOIN(arrays->rewriter->arena, INTEGERS(inner_size(arrays->result)), taps,
                                  INTEGERS(arrays->result.sizes[0])));
  return filter ? swap_outer_and_inner(arrays, filter) : NULL;
}

// The filter of the convolution whose input's gradient this is: reversed, and transposed within each group.
static Value *forward_filter(const Arrays *arrays) {
  Arena *arena = arrays->rewriter->arena;
  Builder *builder = arrays->rewriter->builder;
  Shape shape = arrays->kernel->shape;
  int64_t groups = arrays->convolution->feature_groups;
  Value *filter = build_reverse(builder, arrays->kernel, integers_range(arena, 1, arrays->rank));
  filter =
      build_reshape(builder, filter,
                    JOIN(arena, INTEGERS(groups, shape.sizes[0] / groups), list_from(shape_sizes(shape), 1)));
  filter = build_transpose(
      builder, filter,
      JOIN(arena, INTEGERS(0, shape.rank), integers_range(arena, 2, arrays->rank), INTEGERS(1)));
  return build_reshape(builder, filter,
                       JOIN(arena, INTEGERS(groups * inner_size(shape)), spatial_sizes(shape),
                            INTEGERS(shape.sizes[0] / groups)));
}

// The input is the gradient of an output. Where no padding gives the result's sizes, it is cut or padded
// after.
static Value *build_input_gradient(const Arrays *arrays) {
  const Window *window = &arrays->convolution->window;
  Pass pass = {CONVOLUTION_INPUT_GRADIENT, window->base_dilations, window->dilations};
  Integers sizes = shape_sizes(arrays->result);
  int64_t low[MAX_CONVOLUTION_RANK] = {0};
  int64_t high[MAX_CONVOLUTION_RANK] = {0};
  for (int axis = 0; axis < arrays->rank; axis++) {
    int64_t stride = pass.strides.items[axis];
    int64_t span = span_of(arrays->kernel->shape.sizes[1 + axis], pass.dilations.items[axis]);
    int64_t covered = (arrays->input->shape.sizes[1 + axis] - 1) * stride + span;
    int64_t wanted = sizes.items[1 + axis];
    int64_t before = span - 1 - window->padding_low.items[axis];
    int64_t after = covered - before - wanted;
    int64_t unread = before >= after && before < after + stride && before < span ? before - after : 0;
    pass.padding[axis] = larger(0, smaller(smaller(before, after + unread), span - 1));
    int64_t size = covered - 2 * pass.padding[axis] + unread;
    sizes = integers_with(arrays->rewriter->arena, sizes, 1 + axis, size);
    low[axis] = pass.padding[axis] - before;
    high[axis] = wanted - size - low[axis];
  }
  Value *result = build_pass(arrays, &pass, arrays->input, forward_filter(arrays), sizes);
  return result ? pad_spatially(arrays, result, low, high, (int64_t[MAX_CONVOLUTION_RANK]){0}) : NULL;
}

static Arrays arrays_of(Rewriter *rewriter, const Op *op) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  const Convolution *convolution = &op->attributes.convolution;
  Shape shape = result_shape(op);
  return (Arrays){rewriter,
                  convolution,
                  shape.rank - 2,
                  build_transpose(builder, operand_at(op, 0), features_last(arena, convolution->input_order)),
                  build_transpose(builder, build_unreversed_kernel(rewriter, op),
                                  features_last(arena, convolution->kernel_order)),
                  shape_of(shape.type, list_pick(arena, shape_sizes(shape),
                                                 features_last(arena, convolution->output_order)))};
}

static ConvolutionPass pass_for(const Arrays *arrays) {
  const Convolution *convolution = arrays->convolution;
  bool has_large_kernel =
      list_product(spatial_sizes(arrays->kernel->shape)) > list_product(spatial_sizes(arrays->result));
  if (convolution->batch_groups > 1 || (convolution->feature_groups == 1 && has_large_kernel)) {
    return CONVOLUTION_FILTER_GRADIENT;
  }
  bool is_transposed =
      !list_is_all(convolution->window.base_dilations, 1) && list_is_all(convolution->window.strides, 1);
  return is_transposed ? CONVOLUTION_INPUT_GRADIENT : CONVOLUTION_FORWARD;
}

// A library is slow with few features, except that it has kernels for large windows of them in f32.
static bool has_too_few_features(const Arrays *arrays, ConvolutionPass pass) {
  enum { MOST_F32_PATCH_PER_OUTPUT = 2 };
  Shape kernel = arrays->kernel->shape;
  int64_t outputs = kernel.sizes[0];
  if (arrays->convolution->feature_groups * arrays->convolution->batch_groups > 1 ||
      outputs < FEATURES_AT_ONCE) {
    return false;
  }
  if (pass == CONVOLUTION_FILTER_GRADIENT) {
    return arrays->result.sizes[0] < FEATURES_AT_ONCE;
  }
  int64_t patch = count_of(arrays->kernel) / outputs;
  return inner_size(kernel) < FEATURES_AT_ONCE &&
         (kernel.type != TYPE_F32 || patch <= MOST_F32_PATCH_PER_OUTPUT * outputs);
}

// Patches that are no larger than the input cost at most a copy, and then make a plain product.
static bool beats_patches(const Arrays *arrays, ConvolutionPass pass, const Op *op) {
  int64_t groups = arrays->convolution->feature_groups * arrays->convolution->batch_groups;
  double patches = product_work(op) * (double)groups / (double)inner_size(arrays->result);
  bool is_huge = patches * type_bytes(arrays->result.type) > LARGEST_PREFERRED_PATCH_BYTES;
  return patches >= (double)arrays->rewriter->target->layers.least_patch_elements &&
         patches > (double)count_of(arrays->input) && (is_huge || !has_too_few_features(arrays, pass));
}

// The library's sizes, strides and padding are of 32 bits.
static bool has_moderate_window(const Window *window) {
  enum { LARGEST = 1 << 14 };
  const Integers lists[] = {window->strides, window->dilations, window->base_dilations, window->padding_low,
                            window->padding_high};
  for (int position = 0; position < COUNT_OF(lists); position++) {
    FOR_EACH (item, lists[position]) {
      if (item > LARGEST || item < -LARGEST) {
        return false;
      }
    }
  }
  return true;
}

static Value *call_library(Rewriter *rewriter, Op *op) {
  static Value *(*const BUILD[])(const Arrays *) = {[CONVOLUTION_FORWARD] = build_forward,
                                                    [CONVOLUTION_INPUT_GRADIENT] = build_input_gradient,
                                                    [CONVOLUTION_FILTER_GRADIENT] = build_filter_gradient};
  Shape shape = result_shape(op);
  bool is_usable = (shape.type == TYPE_F16 || shape.type == TYPE_BF16 || shape.type == TYPE_F32) &&
                   operand_at(op, 0)->shape.type == shape.type && operand_at(op, 1)->shape.type == shape.type;
  // In one dimension, sums of slices are several times as quick.
  bool suits_slices = shape.rank == 3 && is_short_depthwise(rewriter->arena, op);
  if (!is_usable || suits_slices || shape.rank == 2 || shape.rank > 2 + MAX_CONVOLUTION_RANK ||
      !has_moderate_window(&op->attributes.convolution.window)) {
    return NULL;
  }
  Arrays arrays = arrays_of(rewriter, op);
  ConvolutionPass pass = pass_for(&arrays);
  Value *result = beats_patches(&arrays, pass, op) ? BUILD[pass](&arrays) : NULL;
  Integers order = features_last(rewriter->arena, arrays.convolution->output_order);
  return result ? build_transpose(rewriter->builder, result, list_order(rewriter->arena, order)) : NULL;
}

const Rule library_convolution_rules[] = {
    {OP_CONVOLUTION, call_library},
    {0},
};
