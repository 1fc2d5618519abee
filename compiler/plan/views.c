#include "compiler/plan/views.h"

#include <string.h>

#include "base/integers.h"

bool op_is_view(const Op *op) {
  return op->kind == OP_BROADCAST || op->kind == OP_RESHAPE || op->kind == OP_TRANSPOSE ||
         op->kind == OP_REVERSE || op->kind == OP_SLICE || op->kind == OP_WINDOWS;
}

void view_coordinates(IndexContext *context, const Op *view, const Index **coordinates,
                      const Index **out_coordinates) {
  Shape from = view->operands.items[0]->shape;
  Shape to = view->results.items[0]->shape;
  const Attributes *attributes = &view->attributes;
  if (view->kind == OP_RESHAPE) {
    const Index *flat = index_flatten(context, to.rank, to.sizes, coordinates);
    index_unflatten(context, flat, from.rank, from.sizes, out_coordinates);
    return;
  }
  for (int axis = 0; axis < from.rank; axis++) {
    switch (view->kind) {
    case OP_BROADCAST:
      out_coordinates[axis] = from.sizes[axis] == 1 ? index_constant(context, 0)
                                                    : coordinates[attributes->dimensions.items[axis]];
      break;
    case OP_TRANSPOSE:
      out_coordinates[attributes->dimensions.items[axis]] = coordinates[axis];
      break;
    case OP_REVERSE:
      out_coordinates[axis] = integers_find(attributes->dimensions, axis) < 0
                                  ? coordinates[axis]
                                  : index_affine(context, coordinates[axis], -1, from.sizes[axis] - 1);
      break;
    case OP_SLICE:
      out_coordinates[axis] = index_affine(context, coordinates[axis], attributes->slice.strides.items[axis],
                                           attributes->slice.starts.items[axis]);
      break;
    default:
      out_coordinates[axis] = index_add_scaled(
          context, index_affine(context, coordinates[axis], attributes->window.strides.items[axis], 0),
          coordinates[from.rank + axis], attributes->window.dilations.items[axis]);
    }
  }
}

const Value *without_reshapes(const Value *value) {
  while (value->op && value->op->kind == OP_RESHAPE) {
    value = value->op->operands.items[0];
  }
  return value;
}

// Whether a library accepts a view of an operand. It may set the strides of dimensions of size 1, which are
// free, and come as 0.
typedef bool Acceptance(Shape shape, OperandView *view);

static bool accept_matrices(Shape shape, OperandView *view) {
  int64_t rows = shape.sizes[1];
  int64_t columns = shape.sizes[2];
  int64_t *row = &view->strides[1];
  int64_t *column = &view->strides[2];
  if (columns == 1) {
    *column = rows == 1 || *row != 1 ? 1 : rows;
  }
  if (rows == 1) {
    *row = *column == 1 ? columns : 1;
  }
  bool row_major = *column == 1 && *row >= columns;
  bool column_major = *row == 1 && *column >= rows;
  return view->strides[0] >= 0 && (row_major || column_major) && larger(*row, *column) <= INT32_MAX;
}

static bool accept_heads(Shape shape, OperandView *view) {
  int last = shape.rank - 1;
  int64_t extent = shape.sizes[last];
  for (int axis = 0; axis < last; axis++) {
    bool is_aligned = view->strides[axis] > 0 && view->strides[axis] % ATTENTION_ALIGNMENT == 0;
    if (shape.sizes[axis] > 1 && !is_aligned) {
      return false;
    }
    extent = larger(extent, shape.sizes[axis] * view->strides[axis]);
  }
  for (int axis = 0; axis < last; axis++) {
    view->strides[axis] = shape.sizes[axis] > 1 ? view->strides[axis] : extent;
  }
  return view->strides[last] == 1 && view->offset % ATTENTION_ALIGNMENT == 0 && extent <= INT32_MAX;
}

static bool accept_dense(Shape shape, OperandView *view) {

  int64_t stride = 1;
  for (int axis = shape.rank - 1; axis >= 0; axis--) {
    if (shape.sizes[axis] > 1 && view->strides[axis] != stride) {
      return false;
    }
    stride *= shape.sizes[axis];
  }
  return view->offset * type_bytes(shape.type) % VECTOR_BYTES == 0;
}

static Acceptance *acceptance_for(const Op *op, int position) {
  if (op->kind == OP_DOT || op->kind == OP_DENSE_LAYER) {
    return position < 2 ? accept_matrices : accept_dense;
  }
  if (op->kind == OP_CONVOLUTION_PASS) {
    return accept_dense;
  }
  bool is_gradient = position == ATTENTION_FACTORS + scoring_operand_count(&op->attributes.scoring);
  return position < ATTENTION_FACTORS || is_gradient ? accept_heads : accept_dense;
}

// Whether `flat` is a sum of multiples of the axes.
static bool read_strides(const Index *flat, const Axes *axes, int rank, OperandView *view) {
  int moving = 0;
  for (int axis = 0; axis < rank; axis++) {
    view->strides[axis] = index_factor(flat, axes->variables[axis]);
    moving += view->strides[axis] != 0;
  }
  view->offset = flat->constant;
  return flat->count == moving;
}

OperandView operand_view(Plan *plan, const Op *op, int position) {
  enum { LONGEST_CHAIN = 8 };
  const Value *value = op->operands.items[position];
  Shape shape = value->shape;
  Axes axes = axes_make(plan, shape.rank, shape.sizes);
  const Index *coordinates[MAX_RANK];
  const Index *next[MAX_RANK];
  memcpy(coordinates, axes.variables, shape.rank * sizeof *coordinates);
  OperandView best = {0};
  for (int depth = 0;; depth++) {
    OperandView view = {.base = value};
    const Index *flat = index_flatten(&plan->indices, value->shape.rank, value->shape.sizes, coordinates);
    if (read_strides(flat, &axes, shape.rank, &view) && acceptance_for(op, position)(shape, &view)) {
      best = view;
    }
    if (!value->op || !op_is_view(value->op) || depth == LONGEST_CHAIN) {
      return best;
    }
    view_coordinates(&plan->indices, value->op, coordinates, next);
    value = value->op->operands.items[0];
    memcpy(coordinates, next, value->shape.rank * sizeof *coordinates);
  }
}
