// The rule of each op: which of its dimensions correspond.
#include "base/integers.h"
#include "compiler/passes/lists.h"
#include "compiler/passes/patterns.h"
#include "compiler/sharding/factors.h"
#include "hlo/builder.h"

typedef struct {
  Cuts *cuts;
  Arena *arena;
  const Op *op;
  Correspondence rule;
} Draft;

static Shape side_shape(const Draft *draft, int side) {
  return draft->rule.sides.items[side].value->shape;
}

static int first_result(const Draft *draft) {
  return draft->rule.operand_count;
}

// Makes the newest factor the most minor of a dimension.
static void bind(Draft *draft, int side, int64_t dimension) {
  Integers *factors = &draft->rule.sides.items[side].dimensions[dimension];
  *factors = integers_join(draft->arena, *factors, INTEGERS(draft->rule.factors.count - 1));
}

static void add_factor(Draft *draft, Factor factor, int side, int64_t dimension) {
  VECTOR_PUSH(draft->arena, draft->rule.factors, factor);
  bind(draft, side, dimension);
}

// A factor that is all of a dimension.
static void add_dimension(Draft *draft, FactorKind kind, int side, int64_t dimension) {
  add_factor(draft, (Factor){kind, side_shape(draft, side).sizes[dimension], true}, side, dimension);
}

// The same, for a dimension that has one number in all sides that are not scalars.
static void add_shared(Draft *draft, FactorKind kind, int dimension) {
  add_dimension(draft, kind, 0, dimension);
  for (int side = 1; side < draft->rule.sides.count; side++) {
    if (dimension < side_shape(draft, side).rank) {
      bind(draft, side, dimension);
    }
  }
}

static void add_shared_but(Draft *draft, Integers excepted) {
  for (int dimension = 0; dimension < side_shape(draft, 0).rank; dimension++) {
    if (integers_find(excepted, dimension) < 0) {
      add_shared(draft, FACTOR_PARALLEL, dimension);
    }
  }
}

static void add_leading(Draft *draft, int count) {
  for (int dimension = 0; dimension < count; dimension++) {
    add_shared(draft, FACTOR_PARALLEL, dimension);
  }
}

// Partial results in a type of fewer bits would lose too much, and some such types have no zero.
static bool can_add_parts(ElementType type) {
  return !is_narrow_float(type) || type_bits(type) >= type_bits(TYPE_F16);
}

bool is_made_from_nothing(const Op *op) {
  return op->kind == OP_CONSTANT || op->kind == OP_IOTA ||
         (op->kind == OP_BROADCAST && operand_at(op, 0)->shape.rank == 0);
}

bool is_growing_broadcast(const Op *op) {
  return op->kind == OP_BROADCAST && count_of(op->results.items[0]) > count_of(operand_at(op, 0));
}

bool is_linear(const Op *op) {
  return op->kind == OP_ADD || op->kind == OP_TRANSPOSE || op->kind == OP_RESHAPE;
}

bool has_sharding_role(const Op *op, ShardingRole role) {
  return op && op->kind == OP_SHARDING && op->attributes.annotation.role == role;
}

bool is_manual_edge(const Op *op) {
  return has_sharding_role(op, SHARDING_ENTERS_MANUAL) || has_sharding_role(op, SHARDING_LEAVES_MANUAL);
}

// ---- Ops that move elements

static void all_dimensions(Draft *draft) {
  add_shared_but(draft, (Integers){0});
}

static void broadcast(Draft *draft) {
  Shape result = result_shape(draft->op);
  for (int dimension = 0; dimension < result.rank; dimension++) {
    add_dimension(draft, FACTOR_PARALLEL, first_result(draft), dimension);
    int source =
        draft->op->kind == OP_BROADCAST ? integers_find(draft->op->attributes.dimensions, dimension) : -1;
    if (source >= 0 && side_shape(draft, 0).sizes[source] == result.sizes[dimension]) {
      bind(draft, 0, source);
    }
  }
}

static void transpose(Draft *draft) {
  FOR_EACH (source, draft->op->attributes.dimensions) {
    add_dimension(draft, FACTOR_PARALLEL, 0, source);
    bind(draft, 1, source_position);
  }
}

// One side of a reshape, while it is walked from major to minor.
typedef struct {
  Shape shape;
  int dimension;
  int64_t rest;   // What is left of that dimension.
  int64_t passed; // The product of all before that.
} Walk;

static void advance(Walk *walk, int64_t size) {
  walk->passed *= size;
  walk->rest /= size;
  while (walk->rest == 1 && walk->dimension + 1 < walk->shape.rank) {
    walk->rest = walk->shape.sizes[++walk->dimension];
  }
}

static void reshape(Draft *draft) {
  if (is_void(operand_at(draft->op, 0))) {
    return;
  }
  Walk from = {side_shape(draft, 0), -1, 1, 1};
  Walk to = {side_shape(draft, 1), -1, 1, 1};
  advance(&from, 1);
  advance(&to, 1);
  while (from.rest > 1) {
    int64_t size = common_divisor(from.rest, to.rest);
    if (size > 1) {
      bool is_all = size == from.shape.sizes[from.dimension] && size == to.shape.sizes[to.dimension];
      add_factor(draft, (Factor){FACTOR_PARALLEL, size, is_all}, 0, from.dimension);
      bind(draft, 1, to.dimension);
      advance(&from, size);
      advance(&to, size);
      continue;
    }
    // Nothing corresponds until both are at the end of a dimension again.
    do {
      Walk *behind = from.passed <= to.passed ? &from : &to;
      advance(behind, behind->rest);
    } while (from.passed != to.passed);
  }
}

static void reverse(Draft *draft) {
  add_shared_but(draft, draft->op->attributes.dimensions);
}

static void slice(Draft *draft) {
  FOR_EACH (stride, draft->op->attributes.slice.strides) {
    bool is_all = side_shape(draft, 0).sizes[stride_position] == side_shape(draft, 1).sizes[stride_position];
    if (is_all || stride == 1) {
      add_shared(draft, is_all ? FACTOR_PARALLEL : FACTOR_SHIFTED, stride_position);
    }
  }
}

static void pad(Draft *draft) {
  const Attributes *attributes = &draft->op->attributes;
  FOR_EACH (interior, attributes->pad.interior) {
    bool has_edges =
        attributes->pad.low.items[interior_position] || attributes->pad.high.items[interior_position];
    if (interior == 0) {
      add_shared(draft, has_edges ? FACTOR_SHIFTED : FACTOR_PARALLEL, interior_position);
    }
  }
}

// Shifting costs every element of the result a choice for each operand.
static void concatenate(Draft *draft) {
  enum { MOST_SHIFTED_OPERANDS = 16 };
  add_shared_but(draft, INTEGERS(draft->op->attributes.dimension));
  if (draft->op->operands.count <= MOST_SHIFTED_OPERANDS) {
    add_shared(draft, FACTOR_SHIFTED, (int)draft->op->attributes.dimension);
  }
}

// A start in a dimension that is taken in full is clamped to 0, in a shard too.
static void dynamic_slice(Draft *draft) {
  Shape array = side_shape(draft, 0);
  Shape part = side_shape(draft, draft->op->kind == OP_DYNAMIC_SLICE ? first_result(draft) : 1);
  for (int dimension = 0; dimension < array.rank; dimension++) {
    if (array.sizes[dimension] == part.sizes[dimension]) {
      add_shared(draft, FACTOR_PARALLEL, dimension);
    }
  }
}

// ---- Gather and scatter

// Sides in a row.
typedef struct {
  int first;
  int count;
} Sides;

// A scatter's arrays are its inputs and its results. The slices are its updates, or a gather's result.
typedef struct {
  Sides inputs;
  Sides outputs;
  int indices;
  Sides slices;
} IndexingSides;

static void bind_all(Draft *draft, Sides sides, int64_t dimension) {
  for (int side = sides.first; side < sides.first + sides.count; side++) {
    bind(draft, side, dimension);
  }
}

static void add_array_dimension(Draft *draft, IndexingSides sides, FactorKind kind, int64_t dimension) {
  add_dimension(draft, kind, 0, dimension);
  bind_all(draft, (Sides){1, sides.inputs.count - 1}, dimension);
  bind_all(draft, sides.outputs, dimension);
}

static void add_index_dimensions(Draft *draft, IndexingSides sides) {
  const Indexing *indexing = &draft->op->attributes.indexing;
  Shape indices = side_shape(draft, sides.indices);
  Integers in_slices =
      list_others(draft->arena, side_shape(draft, sides.slices.first).rank, indexing->offset_dimensions);
  FOR_EACH (in_slice, in_slices) {
    int dimension = in_slice_position + (in_slice_position >= indexing->index_vector_dimension);
    int batch = integers_find(indexing->index_batch_dimensions, dimension);
    if (batch >= 0) {
      add_array_dimension(draft, sides, FACTOR_PARALLEL, indexing->operand_batch_dimensions.items[batch]);
      bind(draft, sides.indices, dimension);
    } else if (draft->op->kind == OP_GATHER) {
      add_dimension(draft, FACTOR_PARALLEL, sides.indices, dimension);
    } else if (combiner_kind(draft->op->regions.items[0]) == OP_ADD &&
               can_add_parts(side_shape(draft, 0).type)) {
      add_factor(draft, (Factor){FACTOR_REDUCED, indices.sizes[dimension]}, sides.indices, dimension);
    } else {
      continue;
    }
    bind_all(draft, sides.slices, in_slice);
  }
}

static void add_window_dimensions(Draft *draft, IndexingSides sides) {
  const Indexing *indexing = &draft->op->attributes.indexing;
  Shape array = side_shape(draft, 0);
  Integers dropped = JOIN(draft->arena, indexing->collapsed_dimensions, indexing->operand_batch_dimensions);
  Integers kept = list_others(draft->arena, array.rank, dropped);
  FOR_EACH (in_slice, indexing->offset_dimensions) {
    int64_t dimension = kept.items[in_slice_position];
    if (side_shape(draft, sides.slices.first).sizes[in_slice] == array.sizes[dimension] &&
        integers_find(indexing->index_map, dimension) < 0) {
      add_array_dimension(draft, sides, FACTOR_PARALLEL, dimension);
      bind_all(draft, sides.slices, in_slice);
    }
  }
}

// Where an index picks one element, each device serves the indices that fall in its own tile.
static void add_indexed_dimensions(Draft *draft, IndexingSides sides, FactorKind kind) {
  const Indexing *indexing = &draft->op->attributes.indexing;
  if (is_void(operand_at(draft->op, 0)) || integers_find(indexing->slice_sizes, 0) >= 0) {
    return;
  }
  FOR_EACH (dimension, indexing->index_map) {
    if (integers_find(indexing->collapsed_dimensions, dimension) >= 0) {
      add_array_dimension(draft, sides, kind, dimension);
    }
  }
}

static void gather(Draft *draft) {
  IndexingSides sides = {.inputs = {0, 1}, .indices = 1, .slices = {2, 1}};
  add_index_dimensions(draft, sides);
  add_window_dimensions(draft, sides);
  if (can_add_parts(side_shape(draft, 0).type)) {
    add_indexed_dimensions(draft, sides, FACTOR_REDUCED);
  }
}

static void scatter(Draft *draft) {
  int count = draft->op->results.count;
  IndexingSides sides = {{0, count}, {first_result(draft), count}, count, {count + 1, count}};
  add_index_dimensions(draft, sides);
  add_window_dimensions(draft, sides);
  add_indexed_dimensions(draft, sides, FACTOR_PARALLEL);
}

// ---- Reductions and products

// A combiner that may not commute keeps its order only if its first dimension is the one that is cut.
static void reduce(Draft *draft) {
  const Op *op = draft->op;
  Integers reduced = op->attributes.dimensions;
  bool commutes = combiner_kind(op->regions.items[0]) != OP_KIND_COUNT;
  int kept_count = 0;
  for (int dimension = 0; dimension < side_shape(draft, 0).rank; dimension++) {
    int position = integers_find(reduced, dimension);
    if (position > 0 && !commutes) {
      continue;
    }
    add_dimension(draft, position < 0 ? FACTOR_PARALLEL : FACTOR_REDUCED, 0, dimension);
    bind_all(draft, (Sides){1, op->results.count - 1}, dimension);
    if (position < 0) {
      bind_all(draft, (Sides){first_result(draft), op->results.count}, kept_count++);
    }
  }
}

static void windowed(Draft *draft) {
  const Window *window = &draft->op->attributes.window;
  FOR_EACH (size, window->sizes) {
    int dimension = size_position;
    if (size == 1 && window->strides.items[dimension] == 1 && window->base_dilations.items[dimension] == 1 &&
        window->padding_low.items[dimension] == 0 && window->padding_high.items[dimension] == 0) {
      add_shared(draft, FACTOR_PARALLEL, dimension);
    }
  }
}

static void along_one_dimension(Draft *draft) {
  add_shared_but(draft, INTEGERS(draft->op->attributes.dimension));
}

static void top_k(Draft *draft) {
  add_leading(draft, side_shape(draft, 0).rank - 1);
}

static void fft(Draft *draft) {
  add_leading(draft, side_shape(draft, 0).rank - draft->op->attributes.fft.lengths.count);
}

static void factorisation(Draft *draft) {
  add_leading(draft, side_shape(draft, 0).rank - 2);
}

// The right-hand sides are independent.
static void triangular_solve(Draft *draft) {
  factorisation(draft);
  int dimension = side_shape(draft, 1).rank - (draft->op->attributes.linear_algebra.left_side ? 1 : 2);
  add_dimension(draft, FACTOR_PARALLEL, 1, dimension);
  bind(draft, 2, dimension);
}

enum { LEFT, RIGHT, PRODUCT };

// Returns the result's next dimension.
static int add_free_dimensions(Draft *draft, int side, Integers batch, Integers contracting, int next) {
  Integers free_dimensions =
      list_others(draft->arena, side_shape(draft, side).rank, JOIN(draft->arena, batch, contracting));
  FOR_EACH (dimension, free_dimensions) {
    add_dimension(draft, FACTOR_PARALLEL, side, dimension);
    bind(draft, PRODUCT, next++);
  }
  return next;
}

static void add_contraction(Draft *draft, int64_t left, int64_t right) {
  if (can_add_parts(result_shape(draft->op).type)) {
    add_dimension(draft, FACTOR_REDUCED, LEFT, left);
    bind(draft, RIGHT, right);
  }
}

static void dot(Draft *draft) {
  const Dot *numbers = &draft->op->attributes.dot;
  FOR_EACH (dimension, numbers->left_batch) {
    add_dimension(draft, FACTOR_PARALLEL, LEFT, dimension);
    bind(draft, RIGHT, numbers->right_batch.items[dimension_position]);
    bind(draft, PRODUCT, dimension_position);
  }
  int next = numbers->left_batch.count;
  next = add_free_dimensions(draft, LEFT, numbers->left_batch, numbers->left_contracting, next);
  add_free_dimensions(draft, RIGHT, numbers->right_batch, numbers->right_contracting, next);
  FOR_EACH (dimension, numbers->left_contracting) {
    add_contraction(draft, dimension, numbers->right_contracting.items[dimension_position]);
  }
}

// The gradient of a kernel is a convolution whose features are the batch.
static void convolution(Draft *draft) {
  enum { BATCH = 0, FEATURE = 1, OUTPUT_FEATURE = 0 };
  const Convolution *numbers = &draft->op->attributes.convolution;
  if (numbers->batch_groups == 1) {
    add_dimension(draft, FACTOR_PARALLEL, LEFT, numbers->input_order.items[BATCH]);
    bind(draft, PRODUCT, numbers->output_order.items[BATCH]);
  }
  if (numbers->batch_groups == 1 && numbers->feature_groups == 1) {
    add_dimension(draft, FACTOR_PARALLEL, RIGHT, numbers->kernel_order.items[OUTPUT_FEATURE]);
    bind(draft, PRODUCT, numbers->output_order.items[FEATURE]);
  }
  if (numbers->feature_groups == 1) {
    add_contraction(draft, numbers->input_order.items[FEATURE], numbers->kernel_order.items[FEATURE]);
  }
}

// ---- Manual regions

static void exchange(Draft *draft) {
  add_shared_but(draft, INTEGERS(0));
}

// Outside, a dimension is its manual axes and then the dimension inside.
static void sharding(Draft *draft) {
  const Annotation *annotation = &draft->op->attributes.annotation;
  if (!is_manual_edge(draft->op)) {
    all_dimensions(draft);
    return;
  }
  int outer = annotation->role == SHARDING_LEAVES_MANUAL;
  Shape inner = side_shape(draft, 1 - outer);
  for (int dimension = 0; dimension < inner.rank; dimension++) {
    const Cut *axes = annotation_cut(draft->cuts, annotation, dimension);
    add_factor(draft, (Factor){FACTOR_PARALLEL, axes->count, false, axes}, outer, dimension);
    add_factor(draft, (Factor){FACTOR_PARALLEL, inner.sizes[dimension], axes->count == 1}, outer, dimension);
    bind(draft, 1 - outer, dimension);
  }
}

static void (*const RULES[OP_KIND_COUNT])(Draft *draft) = {
    [OP_CONSTANT] = broadcast,
    [OP_IOTA] = broadcast,
    [OP_BROADCAST] = broadcast,
    [OP_RESHAPE] = reshape,
    [OP_TRANSPOSE] = transpose,
    [OP_REVERSE] = reverse,
    [OP_SLICE] = slice,
    [OP_PAD] = pad,
    [OP_CONCATENATE] = concatenate,
    [OP_DYNAMIC_SLICE] = dynamic_slice,
    [OP_DYNAMIC_UPDATE_SLICE] = dynamic_slice,
    [OP_GATHER] = gather,
    [OP_REDUCE] = reduce,
    [OP_REDUCE_WINDOW] = windowed,
    [OP_SELECT_AND_SCATTER] = windowed,
    [OP_SCAN] = along_one_dimension,
    [OP_SCATTER] = scatter,
    [OP_SORT] = along_one_dimension,
    [OP_TOP_K] = top_k,
    [OP_DOT] = dot,
    [OP_CONVOLUTION] = convolution,
    [OP_FFT] = fft,
    [OP_CHOLESKY] = factorisation,
    [OP_TRIANGULAR_SOLVE] = triangular_solve,
    [OP_LU] = factorisation,
    [OP_QR] = factorisation,
    [OP_HOUSEHOLDER_PRODUCT] = factorisation,
    [OP_EIGH] = factorisation,
    [OP_SVD] = factorisation,
    [OP_EXCHANGE] = exchange,
    [OP_SHARDING] = sharding,
};

static Draft begin_draft(Cuts *cuts, const Op *op, Values operands, Values results) {
  Draft draft = {cuts, cuts->arena, op, {.operand_count = operands.count}};
  Values values = values_join(cuts->arena, operands, results);
  FOR_EACH (value, values) {
    VECTOR_PUSH(cuts->arena, draft.rule.sides,
                (Side){value, ARENA_NEW(cuts->arena, Integers, value->shape.rank)});
  }
  return draft;
}

Correspondence correspondence_of(Cuts *cuts, const Op *op) {
  Draft draft = begin_draft(cuts, op, op->operands, op->results);
  if (op_is_elementwise(op->kind)) {
    all_dimensions(&draft);
  } else if (RULES[op->kind]) {
    RULES[op->kind](&draft);
  }
  return draft.rule;
}

Correspondence correspondence_of_copy(Cuts *cuts, Value *source, Value *copy) {
  Draft draft = begin_draft(cuts, NULL, VALUES(source), VALUES(copy));
  all_dimensions(&draft);
  return draft.rule;
}
