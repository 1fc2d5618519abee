// Jacobi's method, with an array for each entry. It converges quadratically, so a fixed few sweeps will do.
#include "compiler/passes/tiny_eigh.h"

#include "compiler/passes/lowering.h"
#include "hlo/regions.h"

enum { SWEEPS = 8, MOST_STATE = 2 * LARGEST_TINY_EIGH * LARGEST_TINY_EIGH };

typedef struct {
  Builder *builder;
  int side;
  Value *entries[LARGEST_TINY_EIGH][LARGEST_TINY_EIGH]; // Only where the row is at most the column.
  Value *vectors[LARGEST_TINY_EIGH][LARGEST_TINY_EIGH]; // Each is a row here.
} Jacobi;

typedef struct {
  Value *cosine;
  Value *sine;
} Rotation;

static Value **entry(Jacobi *jacobi, int row, int column) {
  return row < column ? &jacobi->entries[row][column] : &jacobi->entries[column][row];
}

static Value *times(Builder *builder, Value *left, Value *right) {
  return build_binary(builder, OP_MULTIPLY, left, right);
}

// sqrt(1 + x^2)
static Value *hypotenuse(Builder *builder, Value *x) {
  return build_unary(builder, OP_SQRT, build_with_integer(builder, OP_ADD, times(builder, x, x), 1));
}

// Of the smaller rotation that removes the coupling. Where anything overflows, that is rightly 0.
static Value *tangent_for(Builder *builder, Value *first, Value *second, Value *coupling) {
  Value *half = build_float(builder, first->shape, 0.5);
  Value *gap = build_binary(builder, OP_SUBTRACT, times(builder, second, half), times(builder, first, half));
  Value *cotangent = build_binary(builder, OP_DIVIDE, gap, coupling);
  Value *root = hypotenuse(builder, cotangent);
  root = build_select(builder, build_compare_with(builder, COMPARE_LT, cotangent, 0),
                      build_unary(builder, OP_NEGATE, root), root);
  Value *tangent = build_binary(builder, OP_DIVIDE, build_integer(builder, first->shape, 1),
                                build_binary(builder, OP_ADD, cotangent, root));
  return build_select(builder, build_compare_with(builder, COMPARE_EQ, coupling, 0), coupling, tangent);
}

static void rotate(Builder *builder, Rotation rotation, Value **first, Value **second) {
  Value *old = *first;
  *first = build_binary(builder, OP_SUBTRACT, times(builder, rotation.cosine, old),
                        times(builder, rotation.sine, *second));
  *second = build_binary(builder, OP_ADD, times(builder, rotation.sine, old),
                         times(builder, rotation.cosine, *second));
}

static void decouple(Jacobi *jacobi, int first, int second) {
  Builder *builder = jacobi->builder;
  Value **upper = entry(jacobi, first, first);
  Value **lower = entry(jacobi, second, second);
  Value **coupling = entry(jacobi, first, second);
  Value *tangent = tangent_for(builder, *upper, *lower, *coupling);
  Value *cosine = build_binary(builder, OP_DIVIDE, build_integer(builder, tangent->shape, 1),
                               hypotenuse(builder, tangent));
  Rotation rotation = {cosine, times(builder, tangent, cosine)};
  Value *shift = times(builder, tangent, *coupling);
  *upper = build_binary(builder, OP_SUBTRACT, *upper, shift);
  *lower = build_binary(builder, OP_ADD, *lower, shift);
  *coupling = build_integer(builder, shift->shape, 0);
  for (int other = 0; other < jacobi->side; other++) {
    if (other != first && other != second) {
      rotate(builder, rotation, entry(jacobi, other, first), entry(jacobi, other, second));
    }
    rotate(builder, rotation, &jacobi->vectors[first][other], &jacobi->vectors[second][other]);
  }
}

// Lists the places of all the arrays, and returns how many there are.
static int list_state(Jacobi *jacobi, Value ***out_places) {
  int count = 0;
  for (int row = 0; row < jacobi->side; row++) {
    for (int column = 0; column < jacobi->side; column++) {
      out_places[count++] = &jacobi->vectors[row][column];
      if (row <= column) {
        out_places[count++] = &jacobi->entries[row][column];
      }
    }
  }
  return count;
}

static Values get_state(Rewriter *rewriter, Jacobi *jacobi) {
  Value **places[MOST_STATE];
  Values state = values_make(rewriter, list_state(jacobi, places));
  for (int position = 0; position < state.count; position++) {
    state.items[position] = *places[position];
  }
  return state;
}

static void set_state(Jacobi *jacobi, Values state) {
  Value **places[MOST_STATE];
  int count = list_state(jacobi, places);
  for (int position = 0; position < count; position++) {
    *places[position] = state.items[position];
  }
}

static void diagonalise(Rewriter *rewriter, Jacobi *jacobi) {
  Loop loop = begin_loop(jacobi->builder, SWEEPS, get_state(rewriter, jacobi));
  set_state(jacobi, loop.state);
  for (int first = 0; first < jacobi->side; first++) {
    for (int second = first + 1; second < jacobi->side; second++) {
      decouple(jacobi, first, second);
    }
  }
  set_state(jacobi, end_loop(jacobi->builder, &loop, get_state(rewriter, jacobi)));
}

static void swap_where(Builder *builder, Value *test, Value **first, Value **second) {
  Value *old = *first;
  *first = build_select(builder, test, *second, old);
  *second = build_select(builder, test, old, *second);
}

static void sort_by_value(Jacobi *jacobi) {
  for (int first = 0; first < jacobi->side; first++) {
    for (int second = first + 1; second < jacobi->side; second++) {
      Value **earlier = entry(jacobi, first, first);
      Value **later = entry(jacobi, second, second);
      Value *is_reversed = build_compare(jacobi->builder, COMPARE_GT, *earlier, *later);
      swap_where(jacobi->builder, is_reversed, earlier, later);
      for (int component = 0; component < jacobi->side; component++) {
        swap_where(jacobi->builder, is_reversed, &jacobi->vectors[first][component],
                   &jacobi->vectors[second][component]);
      }
    }
  }
}

// Each array is [matrix, 1].
static Jacobi take_apart(Builder *builder, Value *matrices, bool lower) {
  int side = (int)matrices->shape.sizes[matrices->shape.rank - 1];
  Value *flat =
      build_reshape(builder, matrices, INTEGERS(count_of(matrices) / side / side, (int64_t)side * side));
  Jacobi jacobi = {builder, side};
  for (int row = 0; row < side; row++) {
    for (int column = row; column < side; column++) {
      Value *element =
          build_slice_along(builder, flat, 1, lower ? column * side + row : row * side + column, 1);
      jacobi.entries[row][column] = element;
      jacobi.vectors[row][column] = jacobi.vectors[column][row] =
          build_integer(builder, element->shape, row == column);
    }
  }
  return jacobi;
}

Values build_tiny_eigh(Rewriter *rewriter, Value *matrices, bool lower) {
  Builder *builder = rewriter->builder;
  Jacobi jacobi = take_apart(builder, matrices, lower);
  diagonalise(rewriter, &jacobi);
  sort_by_value(&jacobi);
  Values components = {0};
  Values values = {0};
  for (int row = 0; row < jacobi.side; row++) {
    VECTOR_PUSH(rewriter->arena, values, jacobi.entries[row][row]);
    for (int column = 0; column < jacobi.side; column++) {
      VECTOR_PUSH(rewriter->arena, components, jacobi.vectors[column][row]);
    }
  }
  Integers sizes = sizes_of(matrices);
  Value *info = build_integer(builder, shape_of(TYPE_S32, list_part(sizes, 0, sizes.count - 2)), 0);
  Values results = VALUES(
      build_reshape(builder, build_concatenate(builder, components, 1), sizes),
      build_reshape(builder, build_concatenate(builder, values, 1), list_part(sizes, 0, sizes.count - 1)),
      info);
  return values_join(rewriter->arena, results, NO_VALUES);
}
