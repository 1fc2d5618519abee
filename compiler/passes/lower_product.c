// A dot goes to a library in its canonical form if it is large enough to repay the call. Any other becomes
// broadcasts, a multiply and a reduce, which fuse with their neighbours.
#include "base/integers.h"
#include "compiler/passes/lowering.h"

enum {
  LEAST_GPU_WORK = 1 << 17, // Multiply-adds, as are the next three.
  LEAST_CPU_WORK = 1 << 14,
  LEAST_WORK_OF_ONE_MATRIX = 1 << 12,
  LEAST_PADDED_WORK = 1 << 27,
  LEAST_DEPTH = 4,
  TINY_RESULT = 256,
  GREAT_DEPTH = 2048,
  LEAST_USES_OF_A_PATCH = 8,
  TENSOR_CORE_MULTIPLE = 8,
  TENSOR_CORE_BYTES = 16,
  LEAST_PADDED_SIZE = 64,
  LEAST_PADDED_F32_SIZE = 256,
};

#define LARGEST_GPU_PATCH_BYTES ((int64_t)1 << 32)
#define LARGEST_CPU_PATCH_BYTES ((int64_t)1 << 30)

static Integers sizes_in(Rewriter *rewriter, const DotFactor *factor, Integers dimensions) {
  return list_pick(rewriter->arena, sizes_of(factor->value), dimensions);
}

static int64_t extent(Rewriter *rewriter, const DotFactor *factor, Integers dimensions) {
  return list_product(sizes_in(rewriter, factor, dimensions));
}

// Rewrites a factor in terms of what it is a transpose of, perhaps with dimensions of size 1 added since.
static bool undo_transpose(Rewriter *rewriter, DotFactor *factor) {
  Arena *arena = rewriter->arena;
  int rank = factor->value->shape.rank;
  Expansion expansion = expansion_of(rewriter, factor->value);
  if (!expansion.source || !producer(factor->value, OP_RESHAPE)) {
    expansion = (Expansion){factor->value, integers_range(arena, 0, rank)};
  }
  const Op *transpose = producer(expansion.source, OP_TRANSPOSE);
  if (!transpose) {
    return false;
  }
  Value *source = operand_at(transpose, 0);
  Integers added = list_others(arena, rank, expansion.dimensions);
  Integers places =
      list_pick(arena, expansion.dimensions, list_order(arena, transpose->attributes.dimensions));
  places = JOIN(arena, added, places);
  *factor =
      (DotFactor){build_reshape(rewriter->builder, source, sizes_in(rewriter, factor, places)),
                  list_positions(arena, places, factor->batch), list_positions(arena, places, factor->free),
                  list_positions(arena, places, factor->contracting)};
  return true;
}

// Lets the lowering see the order in which an operand's dimensions lie in memory.
static Value *look_through_transposes(Rewriter *rewriter, Op *op) {
  Arena *arena = rewriter->arena;
  DotFactor factors[] = {dot_factor(rewriter->arena, op, 0), dot_factor(rewriter->arena, op, 1)};
  bool is_left_undone = undo_transpose(rewriter, &factors[0]);
  if (!undo_transpose(rewriter, &factors[1]) && !is_left_undone) {
    return NULL;
  }
  Integers permutation = integers_range(arena, 0, factors[0].batch.count);
  for (const DotFactor *factor = factors; factor < factors + 2; factor++) {
    Integers ranks = list_order(arena, list_order(arena, factor->free));
    permutation = JOIN(arena, permutation, list_shifted(arena, ranks, permutation.count));
  }
  Dot dot = {factors[0].batch, factors[1].batch, factors[0].contracting, factors[1].contracting,
             op->attributes.dot.precision};
  Value *product =
      build_dot(rewriter->builder, factors[0].value, factors[1].value, dot, result_shape(op).type);
  return build_transpose(rewriter->builder, product, permutation);
}

const Rule product_operand_rules[] = {
    {OP_DOT, look_through_transposes},
    {0},
};

// The contracted dimensions may go in any order, if it is the same on both sides.
static void follow_larger_factor(Rewriter *rewriter, DotFactor *left, DotFactor *right) {
  const DotFactor *guide = count_of(left->value) >= count_of(right->value) ? left : right;
  Integers order = list_order(rewriter->arena, guide->contracting);
  left->contracting = list_pick(rewriter->arena, left->contracting, order);
  right->contracting = list_pick(rewriter->arena, right->contracting, order);
}

static Value *generate_product(Rewriter *rewriter, const Op *op, const DotFactor *factors) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  Shape shape = result_shape(op);
  Integers sizes = JOIN(arena, shape_sizes(shape), sizes_in(rewriter, factors, factors->contracting));
  Integers summed = integers_range(arena, shape.rank, factors->contracting.count);
  Value *terms[2];
  int first_free = factors->batch.count;
  for (int side = 0; side < 2; side++) {
    const DotFactor *factor = &factors[side];
    Integers places = JOIN(arena, integers_range(arena, 0, factor->batch.count),
                           integers_range(arena, first_free, factor->free.count), summed);
    Integers roles = list_order(arena, JOIN(arena, factor->batch, factor->free, factor->contracting));
    Value *widened = build_convert(builder, factor->value, accumulator_type(op));
    terms[side] = build_broadcast(builder, widened, sizes, list_pick(arena, places, roles));
    first_free += factor->free.count;
  }
  Value *products = build_binary(builder, OP_MULTIPLY, terms[0], terms[1]);
  Value *zero = build_integer(builder, scalar_shape(accumulator_type(op)), 0);
  return build_convert(builder, build_reduce(builder, OP_ADD, products, zero, summed), shape.type);
}

// The type in which the library takes the operands.
static ElementType library_type(const Op *op, const Target *target) {
  ElementType type = operand_at(op, 0)->shape.type;
  if (target->kind != TARGET_GPU || !is_narrow_float(type) || accumulator_type(op) != TYPE_F32) {
    return accumulator_type(op);
  }
  return type == TYPE_F16 ? TYPE_F16 : TYPE_BF16; // Which holds every narrower float exactly.
}

// A library needs a convolution's patches in memory, where generated code reads the input as it is.
static bool has_wasteful_patches(const DotFactor *factor, int64_t uses, const Target *target) {
  const Value *value = factor->value;
  while (producer(value, OP_RESHAPE) || producer(value, OP_TRANSPOSE)) {
    value = operand_at(value->op, 0);
  }
  int64_t largest = target->kind == TARGET_GPU ? LARGEST_GPU_PATCH_BYTES : LARGEST_CPU_PATCH_BYTES;
  return producer(value, OP_WINDOWS) && (uses < LEAST_USES_OF_A_PATCH || shape_bytes(value->shape) > largest);
}

static bool suits_library(Rewriter *rewriter, const Op *op, const DotFactor *left, const DotFactor *right) {
  const Target *target = rewriter->target;
  ElementKind kind = type_kind(result_shape(op).type);
  int64_t batch = extent(rewriter, left, left->batch);
  int64_t rows = extent(rewriter, left, left->free);
  int64_t columns = extent(rewriter, right, right->free);
  int64_t depth = extent(rewriter, left, left->contracting);
  double work = product_work(op);
  if ((kind != KIND_FLOAT && kind != KIND_COMPLEX) || depth < LEAST_DEPTH ||
      larger(larger(batch, depth), larger(rows, columns)) > INT32_MAX - TENSOR_CORE_MULTIPLE ||
      work / (double)batch < LEAST_WORK_OF_ONE_MATRIX || has_wasteful_patches(left, columns, target) ||
      has_wasteful_patches(right, rows, target)) {
    return false;
  }
  bool has_vector = rows == 1 || columns == 1;
  if (target->kind == TARGET_GPU) {
    // A library gives each matrix of a batch to one block, however deep it is.
    bool leaves_card_idle =
        batch > 1 && batch < target->processors && rows * columns <= TINY_RESULT && depth >= GREAT_DEPTH;
    return !has_vector && !leaves_card_idle && work >= LEAST_GPU_WORK && !is_in_small_loop(rewriter);
  }
  // With a vector, converting the matrix first would cost more than the product.
  bool is_converted = library_type(op, target) != left->value->shape.type;
  return work >= LEAST_CPU_WORK && rows + columns > 2 && !(has_vector && is_converted);
}

// Whether the product is only read through a transpose that puts a dimension of the left factor last.
static bool is_wanted_transposed(Rewriter *rewriter, const Op *op, const DotFactor *left) {
  const Facts *facts = facts_of(rewriter, op->results.items[0]);
  if (facts->use_count != 1 || !facts->first_user || facts->first_user->kind != OP_TRANSPOSE) {
    return false;
  }
  Integers permutation = facts->first_user->attributes.dimensions;
  int64_t last = permutation.items[permutation.count - 1] - left->batch.count;
  return last >= 0 && last < left->free.count;
}

static bool holds_last_dimension(const DotFactor *factor, Integers dimensions) {
  return integers_find(dimensions, factor->value->shape.rank - 1) >= 0;
}

// Pads the largest of these dimensions with zeros until their extent is aligned, unless that adds much.
static void align(Rewriter *rewriter, DotFactor *factor, Integers dimensions) {
  enum { MOST_ADDED_PART = 6 };
  Arena *arena = rewriter->arena;
  Shape shape = factor->value->shape;
  Integers sizes = sizes_in(rewriter, factor, dimensions);
  int64_t extent = list_product(sizes);
  if (extent < LEAST_PADDED_SIZE) {
    return;
  }
  int largest = (int)list_order(arena, sizes).items[sizes.count - 1];
  int64_t size = sizes.items[largest];
  int64_t multiple = TENSOR_CORE_BYTES / type_bytes(shape.type);
  int64_t added = round_up(size, multiple / common_divisor(multiple, extent / size)) - size;
  if (added && added * MOST_ADDED_PART <= size) {
    Integers high =
        integers_with(arena, integers_filled(arena, shape.rank, 0), (int)dimensions.items[largest], added);
    Value *zero = build_integer(rewriter->builder, scalar_shape(shape.type), 0);
    factor->value = build_pad(rewriter->builder, factor->value, zero, (Integers){0}, high, (Integers){0});
  }
}

// In f32, only a product whose time goes to arithmetic gains more than the copies cost.
static bool repays_padding(Rewriter *rewriter, const Op *op, const DotFactor *left, const DotFactor *right) {
  ElementType type = left->value->shape.type;
  int64_t shortest =
      smaller(extent(rewriter, left, left->contracting),
              smaller(extent(rewriter, left, left->free), extent(rewriter, right, right->free)));
  bool is_tf32 = type == TYPE_F32 && rewriter->target->kind == TARGET_GPU &&
                 op->attributes.dot.precision == PRECISION_DEFAULT;
  return product_work(op) >= LEAST_PADDED_WORK &&
         (is_narrow_float(type) || (is_tf32 && shortest >= LEAST_PADDED_F32_SIZE));
}

// Tensor cores want each matrix's contiguous extent to be aligned, the result's too.
static void align_factors(Rewriter *rewriter, DotFactor *left, DotFactor *right) {
  if (holds_last_dimension(left, left->contracting) || holds_last_dimension(right, right->contracting)) {
    align(rewriter, left, left->contracting);
    align(rewriter, right, right->contracting);
  }
  if (holds_last_dimension(left, left->free)) {
    align(rewriter, left, left->free);
  }
  align(rewriter, right, right->free);
}

// Where strides cannot express the matrices they are copied, and that copy keeps the innermost dimension.
static Value *as_matrices(Rewriter *rewriter, const DotFactor *factor, Integers rows, Integers columns) {
  Builder *builder = rewriter->builder;
  bool is_column_major = holds_last_dimension(factor, rows);
  Integers outer = is_column_major ? columns : rows;
  Integers inner = is_column_major ? rows : columns;
  Value *ordered =
      build_transpose(builder, factor->value, JOIN(rewriter->arena, factor->batch, outer, inner));
  Value *matrices = build_reshape(builder, ordered,
                                  INTEGERS(extent(rewriter, factor, factor->batch),
                                           extent(rewriter, factor, outer), extent(rewriter, factor, inner)));
  return is_column_major ? build_transpose(builder, matrices, INTEGERS(0, 2, 1)) : matrices;
}

// Gives the dimensions of a dot of `left` and `right`, in that order.
static Value *call_library(Rewriter *rewriter, const Op *op, DotFactor left, DotFactor right) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  ElementType type = library_type(op, rewriter->target);
  Integers batch_sizes = sizes_in(rewriter, &left, left.batch);
  Integers sizes =
      JOIN(arena, batch_sizes, sizes_in(rewriter, &left, left.free), sizes_in(rewriter, &right, right.free));
  left.value = build_convert(builder, left.value, type);
  right.value = build_convert(builder, right.value, type);
  if (repays_padding(rewriter, op, &left, &right)) {
    align_factors(rewriter, &left, &right);
  }
  Dot dot = {INTEGERS(0), INTEGERS(0), INTEGERS(2), INTEGERS(1), op->attributes.dot.precision};
  Value *left_matrices = as_matrices(rewriter, &left, left.free, left.contracting);
  Value *right_matrices = as_matrices(rewriter, &right, right.contracting, right.free);
  Value *product = build_dot(builder, left_matrices, right_matrices, dot,
                             type == result_shape(op).type ? type : accumulator_type(op));
  facts_of(rewriter, product)->is_final = true;
  product = build_reshape(
      builder, product,
      JOIN(arena, batch_sizes, sizes_in(rewriter, &left, left.free), sizes_in(rewriter, &right, right.free)));
  if (!integers_equal(sizes_of(product), sizes)) {
    product = build_slice(builder, product, integers_filled(arena, sizes.count, 0), sizes, (Integers){0});
  }
  return build_convert(builder, product, result_shape(op).type);
}

Value *swap_factors(Rewriter *rewriter, Value *product, const Op *op) {
  Arena *arena = rewriter->arena;
  int batch = op->attributes.dot.left_batch.count;
  int left_free = dot_factor(rewriter->arena, op, 0).free.count;
  int right_free = dot_factor(rewriter->arena, op, 1).free.count;
  return build_transpose(rewriter->builder, product,
                         JOIN(arena, integers_range(arena, 0, batch),
                              integers_range(arena, batch + right_free, left_free),
                              integers_range(arena, batch, right_free)));
}

static Value *lower_dot(Rewriter *rewriter, Op *op) {
  DotFactor factors[] = {dot_factor(rewriter->arena, op, 0), dot_factor(rewriter->arena, op, 1)};
  DotFactor *left = &factors[0];
  DotFactor *right = &factors[1];
  follow_larger_factor(rewriter, left, right);
  if (!suits_library(rewriter, op, left, right)) {
    return generate_product(rewriter, op, factors);
  }
  if (!is_wanted_transposed(rewriter, op, left)) {
    return call_library(rewriter, op, *left, *right);
  }
  // This transpose and the user's cancel.
  return swap_factors(rewriter, call_library(rewriter, op, *right, *left), op);
}

const Rule product_lowerings[] = {
    {OP_DOT, lower_dot},
    {0},
};
