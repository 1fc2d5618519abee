// Products, and factorisations and transforms whose true results are whole numbers, to which they are
// rounded.
#include "tests/random/steps.h"

enum {
  LONGEST_EXACT_SUM = 1 << 17, // Of products of small whole numbers, in f32.
  LARGEST_SIDE = 80,
  DIAGONAL = 128, // It outweighs the rest of its row, whose elements are at most 1 in each part.
};

// Devices that share a product round their parts of it, so there a narrow one is asked for in f32.
static ElementType summing_type(const Generator *generator, ElementType type) {
  return generator->recipe->is_sharded && is_narrow_float(type) ? TYPE_F32 : type;
}

Value *exact_dot(Generator *generator, Value *left, Value *right, Dot dot) {
  ElementType type = left->shape.type;
  if (chance(generator, 30)) {
    type = is_narrow_float(type) ? TYPE_F32 : type == TYPE_S8 ? TYPE_S32 : type;
  }
  dot.precision = ONE_OF(generator, PRECISION_DEFAULT, PRECISION_HIGHEST);
  left = small_whole_numbers(generator, left);
  right = small_whole_numbers(generator, right);
  Value *product = build_dot(generator->builder, left, right, dot, summing_type(generator, type));
  return without_minus_zero(generator, build_convert(generator->builder, product, type));
}

static void dot(Generator *generator) {
  Arena *arena = generator->arena;
  Value *value = any_value(generator, 1);
  Integers roles = draw_permutation(generator, value->shape.rank);
  int summed = (int)smaller(roles.count, ONE_OF(generator, 0, 1, 1, 1, 1, 1, 1, 2));
  int batch = (int)smaller(roles.count - summed, ONE_OF(generator, 0, 0, 0, 1, 2));
  Integers shared = list_pick(arena, sizes_of(value), list_part(roles, 0, summed + batch));
  int64_t depth = bulk(list_part(shared, 0, summed));
  if (depth > LONGEST_EXACT_SUM) {
    return;
  }
  int64_t count = bulk(sizes_of(value));
  int64_t room = smaller(2 * generator->element_limit / larger(count / depth + 1, bulk(shared)),
                         MOST_PRODUCT_WORK / generator->repeats / count);
  Integers sizes =
      JOIN(arena, shared, draw_sizes(generator, (int)ONE_OF(generator, 0, 1, 1, 1, 2), larger(1, room)));
  Integers order = draw_permutation(generator, sizes.count);
  Value *other = value_like(generator, shape_of(value->shape.type, list_pick(arena, sizes, order)));
  Integers sides[] = {roles, list_order(arena, order)};
  bool swaps = chance(generator, 50);
  Dot numbers = {list_part(sides[swaps], summed, batch), list_part(sides[!swaps], summed, batch),
                 list_part(sides[swaps], 0, summed), list_part(sides[!swaps], 0, summed)};
  Value *product = exact_dot(generator, swaps ? other : value, swaps ? value : other, numbers);
  if (chance(generator, 25)) {
    product = build_transpose(generator->builder, product, draw_permutation(generator, product->shape.rank));
  }
  keep(generator, product);
}

static Integers draw_each(Generator *generator, int count, Integers options) {
  int64_t *items = ARENA_NEW(generator->arena, int64_t, count);
  for (int position = 0; position < count; position++) {
    items[position] = draw_from(generator, options);
  }
  return (Integers){items, count};
}

static Value *value_by_roles(Generator *generator, ElementType type, Integers sizes, Integers order) {
  Integers placed = list_pick(generator->arena, sizes, list_order(generator->arena, order));
  return small_whole_numbers(generator, value_like(generator, shape_of(type, placed)));
}

static void convolution(Generator *generator) {
  Arena *arena = generator->arena;
  int axes = (int)ONE_OF(generator, 0, 1, 1, 2, 2, 2);
  bool is_large = generator->element_limit / generator->repeats > 1000 && chance(generator, 50);
  int64_t groups = ONE_OF(generator, 1, 1, 2, 3);
  bool groups_batch = chance(generator, 30);
  Convolution numbers = {.window = {draw_each(generator, axes, INTEGERS(1, 2, 3, 3)),
                                    draw_each(generator, axes, INTEGERS(1, 1, 2, 3)),
                                    draw_each(generator, axes, INTEGERS(1, 1, 1, 2)),
                                    draw_each(generator, axes, INTEGERS(1, 1, 1, 2)),
                                    draw_each(generator, axes, INTEGERS(0, 1, 1, 2, -1)),
                                    draw_each(generator, axes, INTEGERS(0, 1, 1, 2, -1))},
                         .window_reversal = draw_each(generator, axes, INTEGERS(0, 0, 1)),
                         .input_order = draw_permutation(generator, axes + 2),
                         .kernel_order = draw_permutation(generator, axes + 2),
                         .output_order = draw_permutation(generator, axes + 2),
                         .feature_groups = groups_batch ? 1 : groups,
                         .batch_groups = groups_batch ? groups : 1};
  int64_t features = is_large ? draw(generator, 8, 16) : draw(generator, 1, 3);
  int64_t outputs = is_large ? draw(generator, 8, 20) : draw(generator, 1, 3);
  Integers spatial = draw_each(generator, axes, is_large ? INTEGERS(9, 12, 16) : INTEGERS(2, 4, 5, 7));
  Integers input_sizes =
      JOIN(arena, INTEGERS(draw(generator, 1, 3) * numbers.batch_groups, features * numbers.feature_groups),
           spatial);
  ElementType type = draw_type(generator);
  Value *input = value_by_roles(generator, type, input_sizes, numbers.input_order);
  Value *kernel =
      value_by_roles(generator, type, JOIN(arena, INTEGERS(outputs * groups, features), numbers.window.sizes),
                     numbers.kernel_order);
  const Op *op = build_inferred(generator->builder, OP_CONVOLUTION, VALUES(input, kernel),
                                &(Attributes){.convolution = numbers}, NULL, 0,
                                scalar_shape(summing_type(generator, type)));
  keep(generator,
       without_minus_zero(generator, build_convert(generator->builder, op->results.items[0], type)));
}

static void transform_and_back(Generator *generator) {
  Value *value = any_value(generator, 1);
  if (!is_complex(value)) {
    value = build_convert(generator->builder, value, ONE_OF(generator, TYPE_F32, TYPE_F64));
  }
  Integers lengths = list_from(sizes_of(value),
                               (int)draw(generator, larger(0, value->shape.rank - 3), value->shape.rank - 1));
  FftKind kinds[] = {is_complex(value) ? FFT_FORWARD : FFT_REAL_FORWARD,
                     is_complex(value) ? FFT_INVERSE : FFT_REAL_INVERSE};
  value = small_whole_numbers(generator, value);
  for (int turn = 0; turn < COUNT_OF(kinds) && count_of(value); turn++) {
    value =
        apply(generator, OP_FFT, VALUES(value), (Attributes){.fft = {kinds[turn], lengths}}, NULL).items[0];
  }
  keep(generator, rounded(generator, value));
}

// [batch..., rows, columns], with sides on both sides of the sizes at which libraries take over.
static Shape draw_matrices(Generator *generator, bool may_be_complex, bool is_square) {
  Integers sides = INTEGERS(1, 2, 3, 4, 6, 8, 13, 16, 17, 32, 33, 48, 64, 65, LARGEST_SIDE);
  sides.count = generator->element_limit / generator->repeats > 200 ? sides.count : 7;
  int64_t rows = draw_from(generator, sides);
  int64_t columns = is_square ? rows : draw_from(generator, sides);
  int64_t room = smaller(generator->element_limit, MOST_PRODUCT_WORK / LARGEST_SIDE / generator->repeats) /
                 (rows * columns);
  Integers batch = draw_sizes(generator, (int)ONE_OF(generator, 0, 0, 1, 1, 2), larger(2, room));
  ElementType type = may_be_complex && chance(generator, 25)
                         ? ONE_OF(generator, TYPE_C64, TYPE_C128)
                         : ONE_OF(generator, TYPE_F32, TYPE_F32, TYPE_F64);
  return shape_of(type, JOIN(generator->arena, batch, INTEGERS(rows, columns)));
}

// With elements of -1, 0 and 1 in each part.
static Value *signs_like(Generator *generator, Shape shape) {
  Builder *builder = generator->builder;
  if (type_kind(shape.type) == KIND_COMPLEX) {
    Value *real = signs_like(generator, shape_with_type(shape, type_real_part(shape.type)));
    return build_binary(builder, OP_COMPLEX, real, signs_like(generator, real->shape));
  }
  Value *whole = value_like(generator, shape_with_type(shape, TYPE_S32));
  return build_convert(builder, build_with_integer(builder, OP_REMAINDER, whole, 2), shape.type);
}

// `matrices` where row and column compare so, and `otherwise` elsewhere.
static Value *where(Builder *builder, CompareDirection direction, Value *matrices, Value *otherwise) {
  Shape shape = shape_with_type(matrices->shape, TYPE_S32);
  Value *rows = build_iota(builder, shape, shape.rank - 2);
  return build_select(builder,
                      build_compare(builder, direction, rows, build_iota(builder, shape, shape.rank - 1)),
                      matrices, otherwise);
}

static Value *triangle(Generator *generator, Shape shape, bool lower, double diagonal) {
  Builder *builder = generator->builder;
  Value *rest =
      where(builder, COMPARE_EQ, build_float(builder, shape, diagonal), build_integer(builder, shape, 0));
  return where(builder, lower ? COMPARE_GT : COMPARE_LT, signs_like(generator, shape), rest);
}

static Value *transposed(Generator *generator, Value *matrices, Transposition transposition) {
  Builder *builder = generator->builder;
  int rank = matrices->shape.rank;
  if (transposition == TRANSPOSE_ADJOINT && is_complex(matrices)) {
    Value *imaginary = build_unary(builder, OP_NEGATE, build_unary(builder, OP_IMAG, matrices));
    matrices = build_binary(builder, OP_COMPLEX, build_unary(builder, OP_REAL, matrices), imaginary);
  }
  Integers order =
      JOIN(generator->arena, integers_range(generator->arena, 0, rank - 2), INTEGERS(rank - 1, rank - 2));
  return transposition == TRANSPOSE_NONE ? matrices : build_transpose(builder, matrices, order);
}

static Value *times(Generator *generator, Value *left, Value *right) {
  int rank = left->shape.rank;
  Integers batch = integers_range(generator->arena, 0, rank - 2);
  Dot numbers = {batch, batch, INTEGERS(rank - 1), INTEGERS(rank - 2), PRECISION_HIGHEST};
  return build_dot(generator->builder, left, right, numbers, left->shape.type);
}

static Values factorise(Generator *generator, OpKind kind, Values operands, LinearAlgebra options) {
  return apply(generator, kind, operands, (Attributes){.linear_algebra = options}, NULL);
}

// The triangle that an op must not read is filled with other numbers.
static Value *spoil(Generator *generator, Value *matrices, bool lower) {
  return where(generator->builder, lower ? COMPARE_GE : COMPARE_LE, matrices,
               new_parameter(generator, matrices->shape));
}

static void cholesky(Generator *generator) {
  Value *factor = triangle(generator, draw_matrices(generator, true, true), true, DIAGONAL);
  bool lower = chance(generator, 70);
  Value *matrices =
      spoil(generator, times(generator, factor, transposed(generator, factor, TRANSPOSE_ADJOINT)), lower);
  keep(generator,
       rounded(generator,
               factorise(generator, OP_CHOLESKY, VALUES(matrices), (LinearAlgebra){lower}).items[0]));
}

static void triangular_solve(Generator *generator) {
  Builder *builder = generator->builder;
  Shape shape = draw_matrices(generator, true, true);
  LinearAlgebra options = {chance(generator, 50), chance(generator, 50), chance(generator, 30),
                           draw(generator, TRANSPOSE_NONE, TRANSPOSE_ADJOINT)};
  Value *matrices = triangle(generator, shape, options.lower, DIAGONAL);
  matrices = build_binary(builder, OP_MULTIPLY, matrices,
                          build_float(builder, shape, 1.0 / (options.unit_diagonal ? DIAGONAL : 1)));
  Integers sizes = integers_with(generator->arena, shape_sizes(shape),
                                 shape.rank - (options.left_side ? 1 : 2), ONE_OF(generator, 1, 1, 2, 5, 40));
  Value *solution = signs_like(generator, shape_of(shape.type, sizes));
  Value *applied = transposed(generator, matrices, options.transposition);
  Value *sides =
      options.left_side ? times(generator, applied, solution) : times(generator, solution, applied);
  matrices = spoil(generator, matrices, options.lower);
  keep(generator,
       rounded(generator,
               factorise(generator, OP_TRIANGULAR_SOLVE, VALUES(matrices, sides), options).items[0]));
}

// The rows are turned round, and each column's pivot is far larger than its rivals.
static void lu(Generator *generator) {
  Builder *builder = generator->builder;
  Shape shape = draw_matrices(generator, true, true);
  Value *lower = triangle(generator, shape, true, DIAGONAL);
  Value *product = times(generator, lower, triangle(generator, shape, false, DIAGONAL));
  Value *matrices = build_reverse(builder, product, INTEGERS(shape.rank - 2));
  Values results = factorise(generator, OP_LU, VALUES(matrices), (LinearAlgebra){0});
  Value *scaled = build_with_integer(builder, OP_MULTIPLY, results.items[0], DIAGONAL);
  keep(generator, rounded(generator, where(builder, COMPARE_GT, scaled, results.items[0])));
  keep_all(generator, VALUES(results.items[1], results.items[2]));
}

static Value *scale_columns(Generator *generator, Value *matrices, Value *scales) {
  int rank = matrices->shape.rank;
  Value *spread = build_broadcast(generator->builder, scales, sizes_of(matrices),
                                  list_others(generator->arena, rank, INTEGERS(rank - 2)));
  return build_binary(generator->builder, OP_MULTIPLY, matrices, spread);
}

// Signs and bases are the library's choice, so these three multiply their factors together again.
static void qr(Generator *generator) {
  Builder *builder = generator->builder;
  Value *matrices = signs_like(generator, draw_matrices(generator, false, false));
  int rank = matrices->shape.rank;
  int64_t side = smaller(matrices->shape.sizes[rank - 2], matrices->shape.sizes[rank - 1]);
  Values packed = factorise(generator, OP_QR, VALUES(matrices), (LinearAlgebra){0});
  Value *reflectors = build_slice_along(builder, packed.items[0], rank - 1, 0, side);
  Value *q =
      factorise(generator, OP_HOUSEHOLDER_PRODUCT, VALUES(reflectors, packed.items[1]), (LinearAlgebra){0})
          .items[0];
  Value *r = build_slice_along(builder, packed.items[0], rank - 2, 0, side);
  keep(generator,
       rounded(generator,
               times(generator, q, where(builder, COMPARE_LE, r, build_integer(builder, r->shape, 0)))));
}

static void eigh(Generator *generator) {
  Value *matrices = signs_like(generator, draw_matrices(generator, false, true));
  Values results = factorise(generator, OP_EIGH, VALUES(matrices), (LinearAlgebra){chance(generator, 50)});
  Value *scaled = scale_columns(generator, results.items[0], results.items[1]);
  keep(generator, rounded(generator, times(generator, scaled,
                                           transposed(generator, results.items[0], TRANSPOSE_PLAIN))));
}

static void svd(Generator *generator) {
  Value *matrices = signs_like(generator, draw_matrices(generator, false, false));
  Values results = factorise(generator, OP_SVD, VALUES(matrices), (LinearAlgebra){.with_vectors = true});
  Value *scaled = scale_columns(generator, results.items[1], results.items[0]);
  keep(generator, rounded(generator, times(generator, scaled, results.items[2])));
}

static void other_factorisation(Generator *generator) {
  void (*const steps[])(Generator *) = {lu, lu, qr, eigh, svd, transform_and_back, transform_and_back};
  steps[draw(generator, 0, COUNT_OF(steps) - 1)](generator);
}

const Step algebra_steps[] = {
    {dot, 8}, {convolution, 2}, {cholesky, 1}, {triangular_solve, 1}, {other_factorisation, 2}, {0},
};
