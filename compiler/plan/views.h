// Views: ops whose every element is one element of their operand, found without looking at any data.
#pragma once

#include "compiler/plan/plan.h"

bool op_is_view(const Op *op);

// Where the element at `coordinates` of a view's result lies in its operand.
void view_coordinates(IndexContext *context, const Op *view, const Index **coordinates,
                      const Index **out_coordinates);

// The value that remains when reshapes are taken off.
const Value *without_reshapes(const Value *value);

// Whether a library runs it, and reads its operands in place through views.
static inline bool op_reads_views(const Op *op) {
  return op->kind == OP_DOT || op_is_layer(op->kind);
}

// An operand of such an op, as strides into the value furthest back whose layout the library accepts.
typedef struct {
  const Value *base;
  int64_t offset;
  int64_t strides[2 + MAX_CONVOLUTION_RANK];
} OperandView;

OperandView operand_view(Plan *plan, const Op *op, int position);
