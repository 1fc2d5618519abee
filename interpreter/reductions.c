// The ops that fold elements with a region. Each folds from left to right, starting with its initial value.
#include "hlo/combiner.h"
#include "interpreter/step.h"

// A running reduction of a step's first operands.
typedef struct {
  Step *step;
  int count;
  Scalar *values; // The state, then room for the next inputs.
  // Only where a plain sum or product is kept in a wider type than its elements'.
  const Term *widen;
  const Term *combine;
  const Term *narrow;
} Fold;

// Adding one element at a time loses far more than the trees of compiled code, so a long sum needs more bits.
static ElementType accumulator_type(OpKind reduction, OpKind combiner, ElementType type) {
  if (combiner == OP_ADD && reduction == OP_REDUCE && type_kind(type) >= KIND_FLOAT) {
    return type_kind(type) == KIND_FLOAT ? TYPE_F64 : TYPE_C128;
  }
  return (combiner == OP_ADD || combiner == OP_MULTIPLY) && is_narrow_float(type) ? TYPE_F32 : type;
}

// `cumulative` is the dimension along which every partial result is wanted, or -1.
static Fold fold_create(Step *step, int64_t cumulative) {
  int count = step->results.count;
  Fold fold = {step, count, step_allocate(step, 2 * (int64_t)count, sizeof(Scalar))};
  ElementType type = step->results.items[0]->shape.type;
  OpKind combiner = combiner_kind(step->op->regions.items[0]);
  ElementType wide = accumulator_type(step->op->kind, combiner, type);
  bool rounds_each = cumulative >= 0 && (type == TYPE_F16 || type == TYPE_BF16) &&
                     step->results.items[0]->shape.sizes[cumulative] <= LONGEST_ROUNDED_SCAN;
  if (wide != type && !rounds_each) {
    fold.widen = term_convert(step_arena(step), type, wide, term_operand(0));
    fold.combine = term_for_kind(step_arena(step), combiner, wide);
    fold.narrow = term_convert(step_arena(step), wide, type, term_operand(0));
  }
  return fold;
}

static void fold_load(Fold *fold, Scalar *values, Array *const *arrays, int64_t position) {
  for (int which = 0; which < fold->count; which++) {
    values[which] = array_get(arrays[which], position);
  }
  if (fold->widen) {
    values[0] = term_evaluate(fold->widen, values);
  }
}

static void fold_start(Fold *fold, Array *const *arrays, int64_t position) {
  fold_load(fold, fold->values, arrays, position);
}

static void fold_in(Fold *fold, Array *const *arrays, int64_t position) {
  fold_load(fold, fold->values + fold->count, arrays, position);
  if (fold->combine) {
    fold->values[0] = term_evaluate(fold->combine, fold->values);
  } else {
    block_apply(fold->step->blocks.items[0], fold->values, fold->values);
  }
}

static void fold_store(const Fold *fold, int64_t position) {
  for (int which = 0; which < fold->count; which++) {
    Scalar value = fold->narrow ? term_evaluate(fold->narrow, fold->values) : fold->values[which];
    array_set(fold->step->results.items[which], position, value);
  }
}

void run_reduce(Step *step) {
  Fold fold = fold_create(step, -1);
  Array *const *inputs = step->operands.items;
  Integers dimensions = step->op->attributes.dimensions;
  View whole;
  view_dense(&whole, inputs[0]->shape);
  View kept;
  view_clear(&kept);
  view_append_from(&kept, &whole, other_dimensions(step_arena(step), whole.rank, dimensions, (Integers){0}));
  View reduced;
  view_clear(&reduced);
  view_append_from(&reduced, &whole, dimensions);
  int64_t reduced_count = view_count(&reduced);
  for (int64_t position = 0; position < step->results.items[0]->count; position++) {
    reduced.origin = view_position(&kept, position);
    fold_start(&fold, inputs + fold.count, 0);
    for (int64_t ordinal = 0; ordinal < reduced_count; ordinal++) {
      fold_in(&fold, inputs, view_position(&reduced, ordinal));
    }
    fold_store(&fold, position);
  }
}

int64_t view_lines(View *out_view, Shape shape, int64_t dimension) {
  view_dense(out_view, shape);
  out_view->sizes[dimension] = 1;
  return out_view->strides[dimension];
}

// Stores the fold after every element of each line. `initial` may be NULL.
static void fold_lines(Fold *fold, int64_t dimension, bool backwards, Array *const *initial) {
  Array *const *inputs = fold->step->operands.items;
  int64_t size = inputs[0]->shape.sizes[dimension];
  View lines;
  int64_t stride = view_lines(&lines, inputs[0]->shape, dimension);
  for (int64_t line = 0; line < inputs[0]->count / size; line++) {
    int64_t first = view_position(&lines, line);
    if (initial) {
      fold_start(fold, initial, 0);
    }
    for (int64_t ordinal = 0; ordinal < size; ordinal++) {
      int64_t position = first + (backwards ? size - 1 - ordinal : ordinal) * stride;
      (ordinal || initial ? fold_in : fold_start)(fold, inputs, position);
      fold_store(fold, position);
    }
  }
}

void run_scan(Step *step) {
  Fold fold = fold_create(step, step->op->attributes.dimension);
  fold_lines(&fold, step->op->attributes.dimension, false, NULL);
}

int64_t window_position(const Window *window, const View *operand, const int64_t *index,
                        const int64_t *offset) {
  int64_t position = operand->origin;
  for (int dimension = 0; dimension < operand->rank; dimension++) {
    int64_t dilated = index[dimension] * window->strides.items[dimension] +
                      offset[dimension] * window->dilations.items[dimension] -
                      window->padding_low.items[dimension];
    int64_t spacing = window->base_dilations.items[dimension];
    if (dilated < 0 || dilated % spacing || dilated / spacing >= operand->sizes[dimension]) {
      return -1;
    }
    position += dilated / spacing * operand->strides[dimension];
  }
  return position;
}

// The dimension along which the windows are all the prefixes, or all the suffixes, of the lines; or -1.
static int cumulative_dimension(const Window *window, Shape operand) {
  int found = -1;
  for (int dimension = 0; dimension < operand.rank; dimension++) {
    int64_t size = window->sizes.items[dimension];
    int64_t low = window->padding_low.items[dimension];
    int64_t high = window->padding_high.items[dimension];
    bool is_dense = window->strides.items[dimension] == 1 && window->dilations.items[dimension] == 1 &&
                    window->base_dilations.items[dimension] == 1;
    bool spans = size == 1 || (found < 0 && size == operand.sizes[dimension]);
    if (!is_dense || !spans || low + high != size - 1 || (low && high)) {
      return -1;
    }
    found = size > 1 ? dimension : found;
  }
  return found;
}

// Whether folding the initial value into itself changes nothing, so that padding can be left out.
static bool padding_is_idle(Fold *fold, Array *const *initial) {
  fold_start(fold, initial, 0);
  fold_in(fold, initial, 0);
  const Scalar *before = fold->values + fold->count;
  bool is_idle = true;
  for (int which = 0; which < fold->count; which++) {
    ElementType type = initial[which]->shape.type;
    const Term *equal = term_compare(step_arena(fold->step), COMPARE_EQ, true, type);
    is_idle &= term_evaluate(equal, (Scalar[]){before[which], fold->values[which]}).integer != 0;
  }
  return is_idle;
}

void run_reduce_window(Step *step) {
  const Window *window = &step->op->attributes.window;
  Array *const *inputs = step->operands.items;
  int cumulative = cumulative_dimension(window, inputs[0]->shape);
  Fold fold = fold_create(step, cumulative);
  Array *const *initial = inputs + fold.count;
  // Taken literally, a cumulative sum is quadratic.
  if (cumulative >= 0 && padding_is_idle(&fold, initial)) {
    fold_lines(&fold, cumulative, window->padding_high.items[cumulative] > 0, initial);
    return;
  }
  View operand;
  view_dense(&operand, inputs[0]->shape);
  int64_t index[MAX_RANK] = {0};
  int64_t offset[MAX_RANK] = {0};
  int64_t position = 0;
  do {
    fold_start(&fold, initial, 0);
    do {
      int64_t source = window_position(window, &operand, index, offset);
      fold_in(&fold, source < 0 ? initial : inputs, source < 0 ? 0 : source);
    } while (next_index(offset, operand.rank, window->sizes.items));
    fold_store(&fold, position++);
  } while (next_index(index, operand.rank, step->results.items[0]->shape.sizes));
}

static Scalar apply_to_pair(Block *block, Scalar left, Scalar right) {
  Scalar values[] = {left, right};
  block_apply(block, values, values);
  return values[0];
}

// The position of the element that a window selects, or -1 if it holds only padding.
static int64_t select_in_window(Step *step, const View *view, const int64_t *index, int64_t *offset) {
  const Window *window = &step->op->attributes.window;
  const Array *operand = step->operands.items[0];
  int64_t selected = -1;
  do {
    int64_t next = window_position(window, view, index, offset);
    if (next >= 0 && (selected < 0 || !apply_to_pair(step->blocks.items[0], array_get(operand, selected),
                                                     array_get(operand, next))
                                           .integer)) {
      selected = next;
    }
  } while (next_index(offset, view->rank, window->sizes.items));
  return selected;
}

void run_select_and_scatter(Step *step) {
  const Array *source = step->operands.items[1];
  Array *result = step->results.items[0];
  array_fill(result, step->operands.items[2]->bytes);
  View view;
  view_dense(&view, result->shape);
  int64_t index[MAX_RANK] = {0};
  int64_t offset[MAX_RANK] = {0};
  for (int64_t position = 0; position < source->count; position++) {
    int64_t target = select_in_window(step, &view, index, offset);
    if (target >= 0) {
      Scalar merged =
          apply_to_pair(step->blocks.items[1], array_get(result, target), array_get(source, position));
      array_set(result, target, merged);
    }
    next_index(index, view.rank, source->shape.sizes);
  }
}
