// Dot, convolution and FFT.
#include "interpreter/fourier_op.h"
#include "interpreter/step.h"

// A longer sum is split in halves, so that its error grows only with the logarithm of its length.
enum { LONGEST_PLAIN_SUM = 128 };

// How a step forms its sums of products: in u64, or in a float or complex type of at least single precision.
typedef struct {
  Step *step;
  ElementType type;
  const Term *add;
  const Term *multiply;
  const Term *narrow;
} Arithmetic;

static Arithmetic arithmetic_for(Step *step) {
  ElementType operand = step->operands.items[0]->shape.type;
  ElementType result = step->results.items[0]->shape.type;
  // Within a kind, and from kind to kind, later types are wider.
  ElementType type = operand > result ? operand : result;
  type = type_kind(type) < KIND_FLOAT ? TYPE_U64 : is_narrow_float(type) ? TYPE_F32 : type;
  Arena *arena = step_arena(step);
  return (Arithmetic){step, type, term_for_kind(arena, OP_ADD, type), term_for_kind(arena, OP_MULTIPLY, type),
                      term_convert(arena, type, result, term_operand(0))};
}

static Scalar sum_of_products(const Arithmetic *arithmetic, const Scalar *left, const Scalar *right,
                              int64_t count) {
  if (count > LONGEST_PLAIN_SUM) {
    int64_t half = count / 2;
    Scalar halves[] = {sum_of_products(arithmetic, left, right, half),
                       sum_of_products(arithmetic, left + half, right + half, count - half)};
    return term_evaluate(arithmetic->add, halves);
  }
  // Nearly all of the work in real programs is of this type.
  if (arithmetic->type == TYPE_F32) {
    float sum = 0;
    for (int64_t k = 0; k < count; k++) {
      sum += left[k].f32 * right[k].f32;
    }
    return (Scalar){.f32 = sum};
  }
  Scalar terms[2] = {{.tr_c128 = {0, 0}}};
  for (int64_t k = 0; k < count; k++) {
    terms[1] = term_evaluate(arithmetic->multiply, (Scalar[]){left[k], right[k]});
    terms[0] = term_evaluate(arithmetic->add, terms);
  }
  return terms[0];
}

static void store_product(const Arithmetic *arithmetic, int64_t position, const Scalar *left,
                          const Scalar *right, int64_t count) {
  Scalar sum = sum_of_products(arithmetic, left, right, count);
  array_set(arithmetic->step->results.items[0], position, term_evaluate(arithmetic->narrow, &sum));
}

// An operand's values in the type of the sums, in the order of a view of all of it.
static Scalar *widened(const Arithmetic *arithmetic, const Array *operand, const View *view) {
  Step *step = arithmetic->step;
  const Term *widen = term_convert(step_arena(step), operand->shape.type, arithmetic->type, term_operand(0));
  Scalar *values = step_allocate(step, operand->count, sizeof(Scalar));
  for (int64_t ordinal = 0; ordinal < operand->count; ordinal++) {
    values[ordinal] = term_evaluate(widen, (Scalar[]){array_get(operand, view_position(view, ordinal))});
  }
  return values;
}

// An operand of a dot, as [batch, lines, depth].
typedef struct {
  const Scalar *values;
  int64_t lines;
  int64_t depth;
} Factor;

static int64_t count_along(const View *whole, Integers dimensions) {
  View view;
  view_clear(&view);
  view_append_from(&view, whole, dimensions);
  return view_count(&view);
}

static Factor arrange_factor(const Arithmetic *arithmetic, const Array *operand, Integers batch,
                             Integers contracting) {
  Integers free_dimensions =
      other_dimensions(step_arena(arithmetic->step), operand->shape.rank, batch, contracting);
  View whole;
  view_dense(&whole, operand->shape);
  View view;
  view_clear(&view);
  view_append_from(&view, &whole, batch);
  view_append_from(&view, &whole, free_dimensions);
  view_append_from(&view, &whole, contracting);
  return (Factor){widened(arithmetic, operand, &view), count_along(&whole, free_dimensions),
                  count_along(&whole, contracting)};
}

void run_dot(Step *step) {
  const Dot *dot = &step->op->attributes.dot;
  Arithmetic arithmetic = arithmetic_for(step);
  Factor left = arrange_factor(&arithmetic, step->operands.items[0], dot->left_batch, dot->left_contracting);
  Factor right =
      arrange_factor(&arithmetic, step->operands.items[1], dot->right_batch, dot->right_contracting);
  int64_t depth = left.depth;
  for (int64_t row = 0; row < step->results.items[0]->count / right.lines; row++) {
    const Scalar *columns = right.values + row / left.lines * right.lines * depth;
    for (int64_t column = 0; column < right.lines; column++) {
      store_product(&arithmetic, row * right.lines + column, left.values + row * depth,
                    columns + column * depth, depth);
    }
  }
}

// An array's dimensions, in the order of their roles.
static void view_by_role(View *out_view, Shape shape, Integers order) {
  View whole;
  view_dense(&whole, shape);
  view_clear(out_view);
  view_append_from(out_view, &whole, order);
}

// The dimensions after the first two.
static void view_spatial(View *out_view, const View *by_role) {
  view_clear(out_view);
  for (int dimension = 2; dimension < by_role->rank; dimension++) {
    view_append(out_view, by_role->sizes[dimension], by_role->strides[dimension]);
  }
}

typedef struct {
  const Convolution *convolution;
  Arithmetic arithmetic;
  View input; // By role, as are the kernel and the output.
  View kernel;
  View output;
  const Scalar *inputs;  // In the operand's own order.
  const Scalar *weights; // As [output feature, input feature, tap].
  int64_t tap_count;
  int64_t *taps; // For one window, each tap's spatial position in the input, or -1.
  Scalar *patch; // What one group reads there, as [input feature, tap].
} Convolver;

// Computes every batch and feature at the spatial position that `taps` is for.
static void convolve_window(Convolver *convolver, int64_t output_position) {
  const Convolution *convolution = convolver->convolution;
  int64_t groups = convolution->feature_groups * convolution->batch_groups;
  int64_t batches = convolver->output.sizes[0];
  int64_t features = convolver->kernel.sizes[1];
  int64_t group_outputs = convolver->output.sizes[1] / groups;
  int64_t depth = features * convolver->tap_count;
  for (int64_t pair = 0; pair < batches * groups; pair++) {
    int64_t batch = pair / groups;
    int64_t group = pair % groups;
    int64_t first = (batch + group % convolution->batch_groups * batches) * convolver->input.strides[0] +
                    group % convolution->feature_groups * features * convolver->input.strides[1];
    Scalar *next = convolver->patch;
    for (int64_t feature = 0; feature < features; feature++) {
      for (int64_t tap = 0; tap < convolver->tap_count; tap++) {
        int64_t position = first + feature * convolver->input.strides[1] + convolver->taps[tap];
        *next++ = convolver->taps[tap] < 0 ? (Scalar){.tr_c128 = {0, 0}} : convolver->inputs[position];
      }
    }
    for (int64_t feature = group * group_outputs; feature < (group + 1) * group_outputs; feature++) {
      int64_t offset = batch * convolver->output.strides[0] + feature * convolver->output.strides[1];
      store_product(&convolver->arithmetic, output_position + offset, convolver->patch,
                    convolver->weights + feature * depth, depth);
    }
  }
}

static Convolver *convolver_create(Step *step) {
  const Convolution *convolution = &step->op->attributes.convolution;
  const Array *input = step->operands.items[0];
  const Array *kernel = step->operands.items[1];
  Convolver *convolver = ARENA_NEW(step_arena(step), Convolver, 1);
  *convolver = (Convolver){convolution, arithmetic_for(step)};
  view_dense(&convolver->input, input->shape);
  convolver->inputs = widened(&convolver->arithmetic, input, &convolver->input);
  view_by_role(&convolver->input, input->shape, convolution->input_order);
  view_by_role(&convolver->kernel, kernel->shape, convolution->kernel_order);
  view_by_role(&convolver->output, step->results.items[0]->shape, convolution->output_order);
  for (int dimension = 2; dimension < kernel->shape.rank; dimension++) {
    int64_t size = convolver->kernel.sizes[dimension];
    if (convolution->window_reversal.items[dimension - 2]) {
      view_narrow(&convolver->kernel, dimension, size - 1, size, -1);
    }
  }
  convolver->weights = widened(&convolver->arithmetic, kernel, &convolver->kernel);
  int64_t depth = kernel->count / convolver->kernel.sizes[0];
  convolver->tap_count = depth ? depth / convolver->kernel.sizes[1] : 0;
  convolver->taps = step_allocate(step, convolver->tap_count, sizeof(int64_t));
  convolver->patch = step_allocate(step, depth, sizeof(Scalar));
  return convolver;
}

void run_convolution(Step *step) {
  Convolver *convolver = convolver_create(step);
  View input;
  view_spatial(&input, &convolver->input);
  View output;
  view_spatial(&output, &convolver->output);
  int64_t index[MAX_RANK] = {0};
  int64_t offset[MAX_RANK] = {0};
  int64_t ordinal = 0;
  do {
    for (int64_t tap = 0; tap < convolver->tap_count; tap++) {
      convolver->taps[tap] = window_position(&convolver->convolution->window, &input, index, offset);
      next_index(offset, input.rank, convolver->kernel.sizes + 2);
    }
    convolve_window(convolver, view_position(&output, ordinal++));
  } while (next_index(index, output.rank, output.sizes));
}

void run_fft(Step *step) {
  FourierTransform transform = fourier_transform_of(step->op);
  const FourierPlan *plan = fourier_plan(step_arena(step), &transform);
  if (!plan) {
    escape_with(step->run->escape,
                status_error(STATUS_OUT_OF_MEMORY, "out of host memory for an FFT's plan"));
  }
  // A constant's bytes need not be aligned.
  const Array *operand = step->operands.items[0];
  void *source = step_allocate(step, operand->count, operand->element_bytes);
  memcpy(source, operand->bytes, operand->count * operand->element_bytes);
  void *workspace = step_allocate(step, fourier_workspace_bytes(plan), 1);
  fourier_run(plan, source, step->results.items[0]->bytes, 0, transform.batch, workspace);
}
