// Products, transforms and factorisations: library calls, or phases when the matrices are small.
#include "compiler/plan/lowering.h"

#include <string.h>

#include "base/integers.h"
#include "compiler/plan/library_calls.h"
#include "compiler/plan/views.h"

static void add_result_access(Lowering *lowering, Step *step, const Value *result, Storage *overwritten) {
  Storage *storage = overwritten ? overwritten : storage_for(lowering, result);
  lowering->storages[result->id] = storage;
  step_add_access(lowering, step, (Access){.storage = storage, .written = true, .defines = !overwritten});
}

void lower_product(Lowering *lowering, const Op *op) {
  Step *step = step_create(lowering, STEP_LIBRARY);
  OperandView *views = ARENA_NEW(lowering->plan->arena, OperandView, op->operands.count);
  for (int position = 0; position < op->operands.count; position++) {
    OperandView view = views[position] = operand_view(lowering->plan, op, position);
    step_add_access(lowering, step,
                    (Access){.storage = lowering->storages[view.base->id], .offset = view.offset});
  }
  step->call = library_call_with_views(op, views);
  FOR_EACH (result, op->results) {
    add_result_access(lowering, step, result, NULL);
  }
  VECTOR_PUSH(lowering->plan->arena, *lowering->steps, step);
}

static bool is_overwritten(const Op *op, int operand) {
  for (int result = 0; result < op->results.count; result++) {
    if (library_overwritten_operand(op, result) == operand) {
      return true;
    }
  }
  return library_destroys_operand(op, operand);
}

static void lower_library_call(Lowering *lowering, const Op *op) {
  Step *step = step_create(lowering, STEP_LIBRARY);
  step->call = library_call_for(op);
  FOR_EACH (operand, op->operands) {
    bool written = is_overwritten(op, operand_position);
    Storage *storage = (written ? private_copy : readable_storage)(lowering, operand);
    step_add_access(lowering, step, (Access){.storage = storage, .written = written});
  }
  FOR_EACH (result, op->results) {
    int operand = library_overwritten_operand(op, result_position);
    add_result_access(lowering, step, result, operand < 0 ? NULL : step->accesses.items[operand]->storage);
  }
  VECTOR_PUSH(lowering->plan->arena, *lowering->steps, step);
}

// Coordinates in the matrix that the phase is at.
static const Index **in_matrix(Lowering *lowering, Shape shape, const Index *row, const Index *column,
                               bool swap) {
  const Index **coordinates = ARENA_NEW(lowering->plan->arena, const Index *, shape.rank);
  memcpy(coordinates, lowering->step->phase->domain.variables, (shape.rank - 2) * sizeof *coordinates);
  coordinates[shape.rank - 2] = swap ? column : row;
  coordinates[shape.rank - 1] = swap ? row : column;
  return coordinates;
}

static void store_result(Lowering *lowering, const Value *result, const Index *flat) {
  lowering->storages[result->id] = storage_for(lowering, result);
  phase_store(lowering, lowering->storages[result->id], flat, true);
}

static void lower_factorisation(Lowering *lowering, const Op *op) {
  IndexContext *context = lowering->indices;
  Shape shape = op->operands.items[0]->shape;
  Phase *phase =
      phase_begin(lowering, op->kind == OP_LU ? PHASE_LU : PHASE_CHOLESKY, shape.rank - 2, shape.sizes);
  phase->inner = axes_make(lowering->plan, 2, shape.sizes + shape.rank - 2);
  const Index *row = phase->inner.variables[0];
  // The upper factor of a matrix is the transposed lower factor of its transpose.
  bool swap = op->kind == OP_CHOLESKY && !op->attributes.linear_algebra.lower;
  const Index **at = in_matrix(lowering, shape, row, phase->inner.variables[1], swap);
  phase_add_input(lowering, term_at(lowering, op->operands.items[0], at));
  store_result(lowering, op->results.items[0], index_flatten(context, shape.rank, shape.sizes, at));
  if (op->kind == OP_LU) {
    int64_t pivots = smaller(phase->inner.sizes[0], phase->inner.sizes[1]);
    const Index *pivot = index_assume(context, row, 0, pivots - 1);
    store_result(lowering, op->results.items[1],
                 index_add_scaled(context, pivot, phase->domain.flat, pivots));
  }
  store_result(lowering, op->results.items[op->results.count - 1], phase->domain.flat);
  phase_end(lowering);
}

// Every kind of solve is forward substitution, seen through transposed or reversed coordinates.
static void lower_solve(Lowering *lowering, const Op *op) {
  const LinearAlgebra *form = &op->attributes.linear_algebra;
  const Value *triangle = op->operands.items[0];
  Shape shape = op->results.items[0]->shape;
  int64_t size = triangle->shape.sizes[shape.rank - 1];
  int64_t sizes[shape.rank];
  memcpy(sizes, shape.sizes, sizeof sizes);
  sizes[shape.rank - 2] = shape.sizes[shape.rank - (form->left_side ? 1 : 2)];
  Phase *phase = phase_begin(lowering, PHASE_SOLVE, shape.rank - 1, sizes);
  phase->inner = axes_make(lowering->plan, 2, (int64_t[]){size, size});
  phase->unit_diagonal = form->unit_diagonal;
  phase->conjugate = form->transposition == TRANSPOSE_ADJOINT;
  bool swap = (form->transposition != TRANSPOSE_NONE) == form->left_side;
  const Index *row = phase->inner.variables[0];
  const Index *column = phase->inner.variables[1];
  if (form->lower == swap) {
    row = index_affine(lowering->indices, row, -1, size - 1);
    column = index_affine(lowering->indices, column, -1, size - 1);
  }
  phase_add_input(lowering, term_at(lowering, triangle, in_matrix(lowering, shape, row, column, swap)));
  const Index **at =
      in_matrix(lowering, shape, row, phase->domain.variables[shape.rank - 2], !form->left_side);
  phase_add_input(lowering, term_at(lowering, op->operands.items[1], at));
  store_result(lowering, op->results.items[0], index_flatten(lowering->indices, shape.rank, shape.sizes, at));
  phase_end(lowering);
}

void lower_linear_algebra(Lowering *lowering, const Op *op) {
  if (op->kind == OP_FFT || op->kind == OP_CUSTOM_CALL || op->attributes.linear_algebra.column_major) {
    lower_library_call(lowering, op);
  } else if (op->kind == OP_TRIANGULAR_SOLVE) {
    lower_solve(lowering, op);
  } else {
    lower_factorisation(lowering, op);
  }
}
