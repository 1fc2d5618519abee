// Ops that choose elements: select_and_scatter and top_k.
#include "base/integers.h"
#include "compiler/passes/lowering.h"
#include "compiler/passes/sort_keys.h"

enum { NO_INDEX = -1, LONGEST_SORTED_ROW = 128, LEAST_GROUP = 4 };

// Reduces to the (value, index) that `keeps_earlier` prefers, passing over those at NO_INDEX. The region
// always sees the value of lower index first, in whatever order the reduction goes.
static Values build_choice(Rewriter *rewriter, Values candidates, Integers dimensions,
                           const Region *keeps_earlier) {
  Builder inner = builder_for_combiner(rewriter, candidates);
  Value *const *parameters = inner.region->parameters.items;
  Value *left_is_earlier = build_compare(&inner, COMPARE_LT, parameters[1], parameters[3]);
  Value *earlier = build_select(&inner, left_is_earlier, parameters[0], parameters[2]);
  Value *later = build_select(&inner, left_is_earlier, parameters[2], parameters[0]);
  Value *earlier_index = build_binary(&inner, OP_MINIMUM, parameters[1], parameters[3]);
  Value *later_index = build_binary(&inner, OP_MAXIMUM, parameters[1], parameters[3]);
  Value *is_kept =
      build_binary(&inner, OP_AND, build_compare_with(&inner, COMPARE_NE, earlier_index, NO_INDEX),
                   build_application(&inner, keeps_earlier, VALUES(earlier, later)).items[0]);
  Value *value = build_select(&inner, is_kept, earlier, later);
  build_return(&inner, VALUES(value, build_select(&inner, is_kept, earlier_index, later_index)));
  Value *no_value = build_integer(rewriter->builder, value->shape, 0);
  Value *no_index = build_integer(rewriter->builder, later_index->shape, NO_INDEX);
  return build_reduction(rewriter, candidates, VALUES(no_value, no_index), dimensions, inner.region);
}

// Each element's row-major position, leaving out the dimensions in which every element has its own window.
static Value *number_elements(Rewriter *rewriter, const Op *op) {
  Builder *builder = rewriter->builder;
  Shape shape = shape_with_type(result_shape(op), index_type_for(shape_element_count(result_shape(op))));
  Value *number = build_integer(builder, shape, 0);
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (op->attributes.window.sizes.items[dimension] == 1 &&
        op->attributes.window.strides.items[dimension] == 1) {
      continue;
    }
    number = build_with_integer(builder, OP_MULTIPLY, number, shape.sizes[dimension]);
    number = build_binary(builder, OP_ADD, number, build_iota(builder, shape, dimension));
  }
  return number;
}

static Value *padded_windows(Rewriter *rewriter, const Window *window, Value *value, int64_t filler) {
  Builder *builder = rewriter->builder;
  Value *padded = build_pad(builder, value, build_integer(builder, scalar_shape(value->shape.type), filler),
                            window->padding_low, window->padding_high, (Integers){0});
  return build_windows(rewriter, padded, window->sizes, window->strides, window->dilations);
}

// From a value for each window to [element..., candidate...]: the values of the windows that may cover each
// element of the operand. With each value repeated `stride` times, those lie a stride apart.
static Value *spread_over_elements(Rewriter *rewriter, const Op *op, Value *values, int64_t filler) {
  Arena *arena = rewriter->arena;
  const Window *window = &op->attributes.window;
  int rank = values->shape.rank;
  int64_t *pairs = ARENA_NEW(arena, int64_t, 2 * rank);
  int64_t *even = ARENA_NEW(arena, int64_t, rank);
  int64_t *sizes = ARENA_NEW(arena, int64_t, rank);
  int64_t *candidates = ARENA_NEW(arena, int64_t, rank);
  int64_t *low = ARENA_NEW(arena, int64_t, rank);
  int64_t *high = ARENA_NEW(arena, int64_t, rank);
  for (int64_t dimension = 0; dimension < rank; dimension++) {
    int64_t stride = window->strides.items[dimension];
    even[dimension] = 2 * dimension;
    pairs[2 * dimension] = values->shape.sizes[dimension];
    pairs[2 * dimension + 1] = stride;
    sizes[dimension] = values->shape.sizes[dimension] * stride;
    candidates[dimension] = divide_up(window->sizes.items[dimension], stride);
    int64_t reach = (candidates[dimension] - 1) * stride;
    low[dimension] = reach - window->padding_low.items[dimension];
    high[dimension] = result_shape(op).sizes[dimension] + reach - low[dimension] - sizes[dimension];
  }
  Value *repeated =
      build_broadcast(rewriter->builder, values, (Integers){pairs, 2 * rank}, (Integers){even, rank});
  Window covering = {.sizes = {candidates, rank},
                     .strides = integers_filled(arena, rank, 1),
                     .dilations = window->strides,
                     .padding_low = {low, rank},
                     .padding_high = {high, rank}};
  return padded_windows(rewriter, &covering,
                        build_reshape(rewriter->builder, repeated, (Integers){sizes, rank}), filler);
}

// Reduces to (the combination of the values that count, whether any does).
static Values combine_where(Rewriter *rewriter, Value *values, Value *counts, Integers dimensions,
                            const Region *region) {
  Builder inner = builder_for_combiner(rewriter, VALUES(values, counts));
  Value *const *parameters = inner.region->parameters.items;
  Value *both = build_application(&inner, region, VALUES(parameters[0], parameters[2])).items[0];
  Value *with_left = build_select(&inner, parameters[3], both, parameters[0]);
  Value *value = build_select(&inner, parameters[1], with_left, parameters[2]);
  build_return(&inner, VALUES(value, build_binary(&inner, OP_OR, parameters[1], parameters[3])));
  Value *no_value = build_integer(rewriter->builder, value->shape, 0);
  Value *none = build_integer(rewriter->builder, scalar_shape(TYPE_BOOL), false);
  return build_reduction(rewriter, VALUES(values, counts), VALUES(no_value, none), dimensions, inner.region);
}

// Each element gathers from the windows that chose it, so no writes collide.
static Value *lower_select_and_scatter(Rewriter *rewriter, Op *op) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  const Window *window = &op->attributes.window;
  int rank = window->sizes.count;
  Integers offsets = integers_range(arena, rank, rank);
  Value *numbers = number_elements(rewriter, op);
  Value *window_values = padded_windows(rewriter, window, operand_at(op, 0), 0);
  Value *window_numbers = padded_windows(rewriter, window, numbers, NO_INDEX);
  Value *chosen =
      build_choice(rewriter, VALUES(window_values, window_numbers), offsets, op->regions.items[0]).items[1];

  chosen = spread_over_elements(rewriter, op, chosen, NO_INDEX);
  Value *own = build_broadcast(builder, numbers, sizes_of(chosen), integers_range(arena, 0, rank));
  Value *is_chosen = build_compare(builder, COMPARE_EQ, chosen, own);
  Value *sources = spread_over_elements(rewriter, op, operand_at(op, 1), 0);
  Values gathered = combine_where(rewriter, sources, is_chosen, offsets, op->regions.items[1]);
  Value *initial = build_splat(builder, operand_at(op, 2), shape_sizes(result_shape(op)));
  Value *updated =
      build_application(builder, op->regions.items[1], VALUES(initial, gathered.items[0])).items[0];
  return build_select(builder, gathered.items[1], updated, initial);
}

// From [row, choice, rest...] and [row, pick] to [row, pick, rest...].
static Value *take_in_rows(Rewriter *rewriter, Value *rows, Value *picks) {
  Arena *arena = rewriter->arena;
  Indexing indexing = {.offset_dimensions = integers_range(arena, 2, rows->shape.rank - 2),
                       .collapsed_dimensions = INTEGERS(1),
                       .operand_batch_dimensions = INTEGERS(0),
                       .index_batch_dimensions = INTEGERS(0),
                       .index_map = INTEGERS(1),
                       .index_vector_dimension = 2,
                       .slice_sizes = JOIN(arena, INTEGERS(1, 1), list_from(sizes_of(rows), 2))};
  return build_gather(rewriter->builder, rows, picks, indexing);
}

static Value *find_greatest(Rewriter *rewriter, Value *keys, Value *positions) {
  Builder inner = builder_for_combiner(rewriter, VALUES(keys));
  Value *const *parameters = inner.region->parameters.items;
  build_return(&inner, VALUES(build_compare(&inner, COMPARE_GE, parameters[0], parameters[1])));
  Value *best = build_choice(rewriter, VALUES(keys, positions), INTEGERS(1), inner.region).items[1];
  return build_reshape(rewriter->builder, best, INTEGERS(keys->shape.sizes[0], 1));
}

static Value *top_positions(Rewriter *rewriter, Value *keys, int64_t k, int64_t highest);

// The k groups of neighbours with the greatest maxima hold all of the top k. Taken in their order, they keep
// ties in order too.
static Value *top_positions_by_groups(Rewriter *rewriter, Value *keys, int64_t k, int64_t highest,
                                      int64_t group) {
  Builder *builder = rewriter->builder;
  int64_t rows = keys->shape.sizes[0];
  int64_t groups = divide_up(keys->shape.sizes[1], group);
  Value *lowest = build_integer(builder, scalar_shape(keys->shape.type), 0);
  Value *padded = build_pad(builder, keys, lowest, (Integers){0},
                            INTEGERS(0, groups * group - keys->shape.sizes[1]), (Integers){0});
  Value *grouped = build_reshape(builder, padded, INTEGERS(rows, groups, group));
  Value *best =
      top_positions(rewriter, build_reduce(builder, OP_MAXIMUM, grouped, lowest, INTEGERS(2)), k, highest);
  best = build_sort(rewriter, VALUES(best), COMPARE_LT, groups - 1).items[0];
  Value *candidates =
      build_reshape(builder, take_in_rows(rewriter, grouped, best), INTEGERS(rows, k * group));
  Value *chosen = top_positions(rewriter, candidates, k, highest);
  Value *first = take_in_rows(rewriter, build_with_integer(builder, OP_MULTIPLY, best, group),
                              build_with_integer(builder, OP_DIVIDE, chosen, group));
  return build_binary(builder, OP_ADD, first, build_with_integer(builder, OP_REMAINDER, chosen, group));
}

// In each row of unsigned keys, for which `highest` is as for `build_sort`.
static Value *top_positions(Rewriter *rewriter, Value *keys, int64_t k, int64_t highest) {
  int64_t length = keys->shape.sizes[1];
  Value *positions = build_iota(rewriter->builder, shape_with_type(keys->shape, TYPE_S32), 1);
  if (k == 1) {
    return find_greatest(rewriter, keys, positions);
  }
  // There should be about as many groups as candidates.
  int64_t group = 1;
  while (2 * k * group * group <= length) {
    group *= 2;
  }
  if (length > LONGEST_SORTED_ROW && group >= LEAST_GROUP) {
    return top_positions_by_groups(rewriter, keys, k, highest, group);
  }
  Value *sorted = build_sort(rewriter, VALUES(keys, positions), COMPARE_GT, highest).items[1];
  return build_slice_along(rewriter->builder, sorted, 1, 0, k);
}

static Values lower_top_k(Rewriter *rewriter, Op *op) {
  Builder *builder = rewriter->builder;
  Shape shape = operand_at(op, 0)->shape;
  int64_t length = shape.sizes[shape.rank - 1];
  Value *rows =
      build_reshape(builder, operand_at(op, 0), INTEGERS(shape_element_count(shape) / length, length));
  int bits = ordered_bit_count(shape.type);
  Value *positions =
      top_positions(rewriter, build_ordered_bits(builder, rows), result_shape(op).sizes[shape.rank - 1],
                    bits < type_bits(TYPE_U32) ? (1 << bits) - 1 : 0);
  Values results = values_make(rewriter, 2);
  results.items[0] =
      build_reshape(builder, take_in_rows(rewriter, rows, positions), shape_sizes(result_shape(op)));
  results.items[1] = build_reshape(builder, positions, shape_sizes(result_shape(op)));
  return results;
}

const Rule selection_lowerings[] = {
    {OP_SELECT_AND_SCATTER, lower_select_and_scatter},
    {OP_TOP_K, .all_results = lower_top_k},
    {0},
};
