// Sends linear algebra that is not small to a library, which reads matrices column by column. A row-major
// matrix read that way is its transpose, and some routines give the wanted answer from that directly.
#include <math.h>

#include "base/integers.h"
#include "compiler/passes/lowering.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/tiny_eigh.h"

enum {
  LARGEST_GENERATED_SIDE = 64,
  LARGEST_LONE_SIDE = 32, // For one matrix, outside any loop.
  LARGEST_GENERATED_BYTES = 40 << 10,
  TINY_TRIANGLE = 16, // A thread solves for each column, however many there are.
};

static int64_t longer_side(Shape matrices) {
  return larger(matrices.sizes[matrices.rank - 2], matrices.sizes[matrices.rank - 1]);
}

static int64_t matrix_elements(Shape matrices) {
  return matrices.sizes[matrices.rank - 2] * matrices.sizes[matrices.rank - 1];
}

bool is_small_factorisation(const Op *op) {
  if (op->kind != OP_CHOLESKY && op->kind != OP_TRIANGULAR_SOLVE && op->kind != OP_LU) {
    return false;
  }
  if (op->kind == OP_TRIANGULAR_SOLVE && longer_side(operand_at(op, 0)->shape) <= TINY_TRIANGLE) {
    return true;
  }
  int64_t bytes = 0;
  FOR_EACH (operand, op->operands) {
    bytes += matrix_elements(operand->shape) * type_bytes(operand->shape.type);
  }
  return longer_side(operand_at(op, 0)->shape) <= LARGEST_GENERATED_SIDE && bytes <= LARGEST_GENERATED_BYTES;
}

static bool is_generated(const Rewriter *rewriter, const Op *op) {
  Shape shape = operand_at(op, 0)->shape;
  bool is_lone = shape_element_count(shape) == matrix_elements(shape) && !rewriter->scope->loop;
  return is_small_factorisation(op) && (!is_lone || longer_side(shape) <= LARGEST_LONE_SIDE);
}

// Values of another rank than `rank` are not matrices, and stay as they are.
static Values transpose_matrices(Rewriter *rewriter, Values values, int rank) {
  Integers permutation =
      JOIN(rewriter->arena, integers_range(rewriter->arena, 0, rank - 2), INTEGERS(rank - 1, rank - 2));
  Values results = values_make(rewriter, values.count);
  for (int position = 0; position < values.count; position++) {
    Value *value = values.items[position];
    results.items[position] =
        value->shape.rank == rank ? build_transpose(rewriter->builder, value, permutation) : value;
  }
  return results;
}

// The op as a library takes it, on other operands. A library's SVD wants no more columns than rows, and that
// of the transpose has the two sets of vectors exchanged.
static Values build_column_major(Rewriter *rewriter, const Op *op, Values operands) {
  Attributes attributes = op->attributes;
  attributes.linear_algebra.column_major = true;
  int rank = operands.items[0]->shape.rank;
  const int64_t *sizes = operands.items[0]->shape.sizes;
  if (op->kind != OP_SVD || sizes[rank - 2] > sizes[rank - 1]) {
    Values transposed = transpose_matrices(rewriter, operands, rank);
    return transpose_matrices(rewriter, build_with_region(rewriter, op->kind, transposed, attributes, NULL),
                              rank);
  }
  Values built = build_with_region(rewriter, op->kind, operands, attributes, NULL);
  Values results = values_make(rewriter, built.count);
  for (int position = 0; position < built.count; position++) {
    bool is_vectors = built.items[position]->shape.rank == rank;
    results.items[position] = built.items[is_vectors ? 3 - position : position];
  }
  return results;
}

// Where the row compares so with the column.
static Value *build_triangle(Builder *builder, Shape matrices, CompareDirection direction) {
  Shape indices = shape_with_type(matrices, index_type_for(longer_side(matrices)));
  return build_compare(builder, direction, build_iota(builder, indices, matrices.rank - 2),
                       build_iota(builder, indices, matrices.rank - 1));
}

// For each matrix, whether all that the op reads of it is finite.
static Value *build_all_finite(Builder *builder, const Op *op) {
  Value *matrices = operand_at(op, 0);
  Shape shape = matrices->shape;
  Value *finite = NULL;
  if (type_kind(shape.type) == KIND_COMPLEX) {
    Value *real = build_unary(builder, OP_IS_FINITE, build_unary(builder, OP_REAL, matrices));
    Value *imaginary = build_unary(builder, OP_IS_FINITE, build_unary(builder, OP_IMAG, matrices));
    finite = build_binary(builder, OP_AND, real, imaginary);
  } else {
    finite = build_unary(builder, OP_IS_FINITE, matrices);
  }
  if (op->kind == OP_EIGH) {
    Value *unread =
        build_triangle(builder, shape, op->attributes.linear_algebra.lower ? COMPARE_LT : COMPARE_GT);
    finite = build_binary(builder, OP_OR, finite, unread);
  }
  Value *yes = build_integer(builder, scalar_shape(TYPE_BOOL), 1);
  return build_reduce(builder, OP_AND, finite, yes, INTEGERS(shape.rank - 2, shape.rank - 1));
}

// Each item of a batch where its flag is set, and otherwise `filler`.
static Value *build_keep_items(Rewriter *rewriter, Value *flags, Value *items, double filler) {
  Builder *builder = rewriter->builder;
  Integers batch = integers_range(rewriter->arena, 0, flags->shape.rank);
  Value *kept = build_broadcast(builder, flags, shape_sizes(items->shape), batch);
  return build_select(builder, kept, items, build_float(builder, items->shape, filler));
}

// On a NaN or an infinity the iterative routines may print, never converge, or fail the whole batch. So such
// a matrix is replaced by zeros, and then gets NaNs and an `info` of 1.
static Values lower_iterative(Rewriter *rewriter, const Op *op) {
  Value *finite = build_all_finite(rewriter->builder, op);
  Value *matrices = build_keep_items(rewriter, finite, operand_at(op, 0), 0);
  bool is_tiny = op->kind == OP_EIGH && rewriter->target->kind == TARGET_GPU &&
                 type_kind(matrices->shape.type) == KIND_FLOAT &&
                 longer_side(matrices->shape) <= LARGEST_TINY_EIGH;
  Values found = is_tiny ? build_tiny_eigh(rewriter, matrices, op->attributes.linear_algebra.lower)
                         : build_column_major(rewriter, op, VALUES(matrices));
  Values results = values_make(rewriter, found.count);
  for (int position = 0; position < found.count; position++) {
    bool is_info = position == found.count - 1;
    results.items[position] = build_keep_items(rewriter, finite, found.items[position], is_info ? 1 : NAN);
  }
  return results;
}

// Ones on the diagonal, zeros above it, and `below` below it.
static Value *build_unit_lower(Builder *builder, Value *below) {
  Shape shape = below->shape;
  Value *diagonal = build_convert(builder, build_triangle(builder, shape, COMPARE_EQ), shape.type);
  return build_select(builder, build_triangle(builder, shape, COMPARE_GT), below, diagonal);
}

// Sums over a dimension of each matrix of `left`, and over the rows of `right`.
static Value *build_exact_product(Rewriter *rewriter, Value *left, int dimension, Value *right) {
  int rows = left->shape.rank - 2;
  Integers batch = integers_range(rewriter->arena, 0, rows);
  Dot dot = {batch, batch, INTEGERS(dimension), INTEGERS(rows), PRECISION_HIGHEST};
  return build_dot(rewriter->builder, left, right, dot, left->shape.type);
}

// No library forms a batch of these at once, but products and solves do batch. With the reflectors as the
// columns of V, and W = diag(taus) V^H, their product is I - V (I + strict upper triangle of W V)^-1 W.
static Value *lower_batched_householder_product(Rewriter *rewriter, Op *op) {
  Builder *builder = rewriter->builder;
  Value *taus = operand_at(op, 1);
  Shape shape = result_shape(op);
  if (shape_element_count(shape) == matrix_elements(shape) || op->attributes.linear_algebra.column_major) {
    return NULL;
  }
  int rows = shape.rank - 2;
  int columns = shape.rank - 1;
  Value *stored = build_slice_along(builder, operand_at(op, 0), columns, 0, taus->shape.sizes[rows]);
  Value *v = build_unit_lower(builder, stored);
  Integers beside_rows = list_others(rewriter->arena, shape.rank, INTEGERS(rows));
  Value *w_transposed = build_binary(builder, OP_MULTIPLY, build_conjugate(builder, v),
                                     build_broadcast(builder, taus, shape_sizes(v->shape), beside_rows));
  Value *wanted = build_slice_along(builder, w_transposed, rows, 0, shape.sizes[columns]);
  Value *sides = transpose_matrices(rewriter, VALUES(wanted), shape.rank).items[0];
  Attributes upper = {.linear_algebra = {.left_side = true, .unit_diagonal = true}};
  Value *triangle = build_exact_product(rewriter, w_transposed, rows, v);
  Value *solved =
      build_with_region(rewriter, OP_TRIANGULAR_SOLVE, VALUES(triangle, sides), upper, NULL).items[0];
  Value *identity = build_convert(builder, build_triangle(builder, shape, COMPARE_EQ), shape.type);
  return build_binary(builder, OP_SUBTRACT, identity, build_exact_product(rewriter, v, columns, solved));
}

static Values lower_linear_algebra(Rewriter *rewriter, Op *op) {
  LinearAlgebra algebra = op->attributes.linear_algebra;
  if (algebra.column_major || is_generated(rewriter, op)) {
    return NO_VALUES;
  }
  algebra.column_major = true;
  // The transposed problem has the other triangle, and a solve the other side. cuSOLVER factorises its upper
  // triangle so much more slowly that transposing is the cheaper way there.
  bool is_slow_triangle = algebra.lower && rewriter->target->kind == TARGET_GPU;
  if (op->kind == OP_TRIANGULAR_SOLVE || (op->kind == OP_CHOLESKY && !is_slow_triangle)) {
    algebra.lower = !algebra.lower;
    algebra.left_side = op->kind == OP_TRIANGULAR_SOLVE && !algebra.left_side;
    op->attributes.linear_algebra = algebra;
    return NO_VALUES;
  }
  bool is_iterative = op->kind == OP_EIGH || op->kind == OP_SVD;
  return is_iterative ? lower_iterative(rewriter, op) : build_column_major(rewriter, op, op->operands);
}

const Rule linear_algebra_lowerings[] = {
    {OP_HOUSEHOLDER_PRODUCT, lower_batched_householder_product},
    {ANY_LINEAR_ALGEBRA, .all_results = lower_linear_algebra},
    {0},
};
