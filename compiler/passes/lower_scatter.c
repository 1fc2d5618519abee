// Leaves each scatter in a form that gives the same bits on every run. A window that is partly out of range
// is dropped whole.
#include "base/integers.h"
#include "compiler/passes/binned_sums.h"
#include "compiler/passes/lowering.h"
#include "compiler/passes/passes.h"

enum {
  MOST_MASKED_CHOICES = 16,
  MOST_SERIAL_INDICES = 32,     // On a GPU, sorting more is quicker than applying them in turn.
  SORTING_COST = 32,            // For each key, against filling one element.
  FREELY_FILLED_KEYS = 1 << 20, // That takes no longer than a sort's launches.
};

// A scatter's parts. "Sites" are the dimensions of the indices other than that of the index vectors.
typedef struct {
  Rewriter *rewriter;
  const Op *op;
  const Indexing *indexing;
  Values inputs;
  Value *indices;
  Values updates;
  Integers site_dimensions; // Of the indices.
  Integers site_sizes;
  Integers window_sizes; // For every dimension of the inputs.
} Scatter;

static Scatter scatter_of(Rewriter *rewriter, const Op *op) {
  Arena *arena = rewriter->arena;
  const Indexing *indexing = &op->attributes.indexing;
  int count = op->results.count;
  Scatter scatter = {rewriter,
                     op,
                     indexing,
                     values_part(op->operands, 0, count),
                     operand_at(op, count),
                     values_part(op->operands, count + 1, count)};
  scatter.site_dimensions =
      list_others(arena, scatter.indices->shape.rank, INTEGERS(indexing->index_vector_dimension));
  scatter.site_sizes = list_pick(arena, sizes_of(scatter.indices), scatter.site_dimensions);
  int rank = result_shape(op).rank;
  Integers spanned = list_others(
      arena, rank, JOIN(arena, indexing->collapsed_dimensions, indexing->operand_batch_dimensions));
  scatter.window_sizes = integers_filled(arena, rank, 1);
  for (int position = 0; position < spanned.count; position++) {
    int64_t size = scatter.updates.items[0]->shape.sizes[indexing->offset_dimensions.items[position]];
    scatter.window_sizes = integers_with(arena, scatter.window_sizes, (int)spanned.items[position], size);
  }
  return scatter;
}

// Gives [site, window...], with every dimension of the inputs in the window.
static Value *update_by_site(const Scatter *scatter, Value *update) {
  Arena *arena = scatter->rewriter->arena;
  Integers offsets = scatter->indexing->offset_dimensions;
  Value *ordered = build_transpose(scatter->rewriter->builder, update,
                                   JOIN(arena, list_others(arena, update->shape.rank, offsets), offsets));
  return build_reshape(scatter->rewriter->builder, ordered,
                       JOIN(arena, INTEGERS(list_product(scatter->site_sizes)), scatter->window_sizes));
}

// A signed type that holds every index, and `largest`. A u64 that it does not hold turns negative, and so
// stays out of range.
static ElementType position_type(const Scatter *scatter, int64_t largest) {
  bool is_narrow = range_is_within(type_range(scatter->indices->shape.type), INT32_MIN, INT32_MAX);
  return is_narrow ? index_type_for(largest) : TYPE_S64;
}

// Where each site's window starts in one dimension of the inputs.
static Value *window_start(const Scatter *scatter, int dimension, ElementType type) {
  Builder *builder = scatter->rewriter->builder;
  const Indexing *indexing = scatter->indexing;
  Shape shape = shape_of(type, scatter->site_sizes);
  int batch = integers_find(indexing->operand_batch_dimensions, dimension);
  int component = integers_find(indexing->index_map, dimension);
  if (batch >= 0) {
    return build_iota(builder, shape,
                      integers_find(scatter->site_dimensions, indexing->index_batch_dimensions.items[batch]));
  }
  if (component < 0) {
    return build_integer(builder, shape, 0);
  }
  Value *start = scatter->indices;
  if (indexing->index_vector_dimension < start->shape.rank) {
    start = build_slice_along(builder, start, (int)indexing->index_vector_dimension, component, 1);
  }
  return build_convert(builder, build_reshape(builder, start, scatter->site_sizes), type);
}

static Value *windows_in_range(const Scatter *scatter, ElementType type) {
  Builder *builder = scatter->rewriter->builder;
  Value *fits = build_integer(builder, shape_of(TYPE_BOOL, scatter->site_sizes), true);
  FOR_EACH (dimension, scatter->indexing->index_map) {
    Value *start = window_start(scatter, (int)dimension, type);
    int64_t last = result_shape(scatter->op).sizes[dimension] - scatter->window_sizes.items[dimension];
    fits = build_binary(builder, OP_AND, fits, build_compare_with(builder, COMPARE_GE, start, 0));
    fits = build_binary(builder, OP_AND, fits, build_compare_with(builder, COMPARE_LE, start, last));
  }
  return fits;
}

// Out of range, the clamped window is written back as it was.
static Values update_one_window(const Scatter *scatter) {
  Rewriter *rewriter = scatter->rewriter;
  Builder *builder = rewriter->builder;
  Integers sizes = scatter->window_sizes;
  ElementType type = position_type(scatter, shape_element_count(result_shape(scatter->op)));
  Values starts = values_make(rewriter, sizes.count);
  for (int dimension = 0; dimension < sizes.count; dimension++) {
    starts.items[dimension] = build_reshape(builder, window_start(scatter, dimension, type), (Integers){0});
  }
  Value *fits =
      build_splat(builder, build_reshape(builder, windows_in_range(scatter, type), (Integers){0}), sizes);
  int count = scatter->inputs.count;
  Values arguments = values_make(rewriter, 2 * count);
  for (int position = 0; position < count; position++) {
    arguments.items[position] = build_dynamic_slice(builder, scatter->inputs.items[position], starts, sizes);
    arguments.items[count + position] = build_reshape(builder, scatter->updates.items[position], sizes);
  }
  Values results = build_application(builder, scatter->op->regions.items[0], arguments);
  for (int position = 0; position < count; position++) {
    Value *window = build_select(builder, fits, results.items[position], arguments.items[position]);
    results.items[position] =
        build_dynamic_update_slice(builder, scatter->inputs.items[position], window, starts);
  }
  return results;
}

// For a scatter with one site in each batch: spreads [site..., `spanned`...] over the shape of the inputs.
static Value *spread_over_inputs(const Scatter *scatter, Value *value, Integers spanned) {
  Arena *arena = scatter->rewriter->arena;
  Builder *builder = scatter->rewriter->builder;
  const Indexing *indexing = scatter->indexing;
  Integers sizes = shape_sizes(result_shape(scatter->op));
  Integers batch = list_pick(arena, indexing->operand_batch_dimensions,
                             list_order(arena, indexing->index_batch_dimensions));
  Integers places = JOIN(arena, batch, spanned);
  return build_broadcast(builder, build_reshape(builder, value, list_pick(arena, sizes, places)), sizes,
                         places);
}

// Whether each batch has one site, which names a whole slice, and going over every element costs no more than
// scattering: the inputs would have to be filled first, as for the gradient of picking a label, or are short.
static bool suits_masking(const Scatter *scatter) {
  Arena *arena = scatter->rewriter->arena;
  const Indexing *indexing = scatter->indexing;
  Shape shape = result_shape(scatter->op);
  int64_t choices = list_product(list_pick(arena, shape_sizes(shape), indexing->index_map));
  return count_of(scatter->updates.items[0]) * choices == shape_element_count(shape) &&
         list_is_all(list_pick(arena, scatter->window_sizes, indexing->index_map), 1) &&
         (choices <= MOST_MASKED_CHOICES || splat_scalar(scatter->inputs.items[0]));
}

// An index that is out of range equals no position.
static Values update_by_masking(const Scatter *scatter) {
  Rewriter *rewriter = scatter->rewriter;
  Builder *builder = rewriter->builder;
  const Indexing *indexing = scatter->indexing;
  Shape shape = result_shape(scatter->op);
  ElementType type = position_type(scatter, shape_element_count(shape));
  Value *is_named = build_integer(builder, shape_with_type(shape, TYPE_BOOL), true);
  FOR_EACH (dimension, indexing->index_map) {
    Value *named = spread_over_inputs(scatter, window_start(scatter, (int)dimension, type), (Integers){0});
    Value *own = build_iota(builder, named->shape, dimension);
    is_named = build_binary(builder, OP_AND, is_named, build_compare(builder, COMPARE_EQ, own, named));
  }
  Integers spanned =
      list_others(rewriter->arena, shape.rank,
                  JOIN(rewriter->arena, indexing->index_map, indexing->operand_batch_dimensions));
  Values updates = values_make(rewriter, scatter->updates.count);
  for (int position = 0; position < updates.count; position++) {
    updates.items[position] =
        spread_over_inputs(scatter, update_by_site(scatter, scatter->updates.items[position]), spanned);
  }
  Values results = build_application(builder, scatter->op->regions.items[0],
                                     values_join(rewriter->arena, scatter->inputs, updates));
  for (int position = 0; position < results.count; position++) {
    results.items[position] =
        build_select(builder, is_named, results.items[position], scatter->inputs.items[position]);
  }
  return results;
}

// The same scatter, with the indexed and batch dimensions of its inputs merged into one, and a key into that
// dimension for each row of the updates. Rows with different keys never overlap.
typedef struct {
  Values inputs;
  Value *keys; // One that is out of range equals `key_count`.
  Values updates;
  int dimension;
  int64_t key_count;
  Integers order; // Of the inputs' dimensions, before they were merged.
} KeyedScatter;

// Gives [site and position in the window along `keyed`].
static Value *make_keys(const Scatter *scatter, Integers keyed, int64_t key_count) {
  Arena *arena = scatter->rewriter->arena;
  Builder *builder = scatter->rewriter->builder;
  ElementType key_type = index_type_for(key_count);
  Integers sites = integers_range(arena, 0, scatter->site_sizes.count);
  Shape shape =
      shape_of(key_type, JOIN(arena, scatter->site_sizes, list_pick(arena, scatter->window_sizes, keyed)));
  Value *keys = build_integer(builder, shape, 0);
  for (int position = 0; position < keyed.count; position++) {
    int dimension = (int)keyed.items[position];
    Value *start =
        build_broadcast(builder, window_start(scatter, dimension, key_type), shape_sizes(shape), sites);
    Value *place = build_binary(builder, OP_ADD, start, build_iota(builder, shape, sites.count + position));
    keys = build_with_integer(builder, OP_MULTIPLY, keys, result_shape(scatter->op).sizes[dimension]);
    keys = build_binary(builder, OP_ADD, keys, place);
  }
  Value *fits = windows_in_range(scatter, position_type(scatter, key_count));
  fits = build_broadcast(builder, fits, shape_sizes(shape), sites);
  keys = build_select(builder, fits, keys, build_integer(builder, shape, key_count));
  return build_reshape(builder, keys, INTEGERS(shape_element_count(shape)));
}

static KeyedScatter key_scatter(const Scatter *scatter) {
  Rewriter *rewriter = scatter->rewriter;
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  Integers sizes = shape_sizes(result_shape(scatter->op));
  Integers rest =
      list_others(arena, sizes.count,
                  JOIN(arena, scatter->indexing->index_map, scatter->indexing->operand_batch_dimensions));
  Integers keyed = list_others(arena, sizes.count, rest);
  KeyedScatter result = {.inputs = values_make(rewriter, scatter->inputs.count),
                         .updates = values_make(rewriter, scatter->inputs.count),
                         .dimension = (int)keyed.items[0],
                         .key_count = list_product(list_pick(arena, sizes, keyed))};
  Integers before = list_part(rest, 0, result.dimension);
  Integers after = list_from(rest, result.dimension);
  result.order = JOIN(arena, before, keyed, after);
  result.keys = make_keys(scatter, keyed, result.key_count);
  Integers merged = JOIN(arena, list_pick(arena, sizes, before), INTEGERS(result.key_count),
                         list_pick(arena, sizes, after));
  Integers update_order = JOIN(arena, INTEGERS(0), list_shifted(arena, JOIN(arena, keyed, rest), 1));
  Integers rows = JOIN(arena, sizes_of(result.keys), list_pick(arena, scatter->window_sizes, rest));
  for (int position = 0; position < scatter->inputs.count; position++) {
    Value *input = build_transpose(builder, scatter->inputs.items[position], result.order);
    Value *update =
        build_transpose(builder, update_by_site(scatter, scatter->updates.items[position]), update_order);
    result.inputs.items[position] = build_reshape(builder, input, merged);
    result.updates.items[position] = build_reshape(builder, update, rows);
  }
  return result;
}

// Indexes one dimension of an array by a column of keys.
static Indexing row_indexing(Arena *arena, int rank, int dimension) {
  Integers indexed = integers_range(arena, dimension, 1);
  return (Indexing){.offset_dimensions = integers_range(arena, 1, rank - 1),
                    .collapsed_dimensions = indexed,
                    .index_map = indexed,
                    .index_vector_dimension = 1};
}

static Value *as_column(Builder *builder, Value *keys) {
  return build_reshape(builder, keys, INTEGERS(count_of(keys), 1));
}

static Value *take_rows(Rewriter *rewriter, Value *array, Value *rows) {
  Indexing indexing = row_indexing(rewriter->arena, array->shape.rank, 0);
  indexing.slice_sizes = integers_with(rewriter->arena, sizes_of(array), 0, 1);
  return build_gather(rewriter->builder, array, as_column(rewriter->builder, rows), indexing);
}

static Value *number_rows(Builder *builder, const Value *keys) {
  return build_iota(builder, shape_with_type(keys->shape, index_type_for(count_of(keys))), 0);
}

// Updates of one element go along with their keys. Longer ones are fetched afterwards.
static void sort_rows(Rewriter *rewriter, KeyedScatter *keyed) {
  bool are_single = keyed->updates.items[0]->shape.rank == 1;
  Values payload = are_single ? keyed->updates : VALUES(number_rows(rewriter->builder, keyed->keys));
  Values sorted = build_sort(rewriter, values_join(rewriter->arena, VALUES(keyed->keys), payload), COMPARE_LT,
                             keyed->key_count);
  keyed->keys = sorted.items[0];
  FOR_EACH (update, keyed->updates) {
    keyed->updates.items[update_position] =
        are_single ? sorted.items[1 + update_position] : take_rows(rewriter, update, sorted.items[1]);
  }
}

static Value *scatter_elements(Rewriter *rewriter, OpKind combiner, Value *table, Value *places,
                               Value *updates) {
  return build_with_region(rewriter, OP_SCATTER, VALUES(table, as_column(rewriter->builder, places), updates),
                           (Attributes){.indexing = row_indexing(rewriter->arena, 1, 0)},
                           build_combiner(rewriter->builder, combiner, table->shape.type))
      .items[0];
}

// For each key, the last row that has it, or -1.
static Value *find_last_rows(Rewriter *rewriter, const KeyedScatter *keyed) {
  Value *rows = number_rows(rewriter->builder, keyed->keys);
  Value *none = build_integer(rewriter->builder, shape_of(rows->shape.type, INTEGERS(keyed->key_count)), -1);
  return scatter_elements(rewriter, OP_MAXIMUM, none, keyed->keys, rows);
}

// Puts the keys of all other rows out of range.
static void keep_last_of_each_key(Rewriter *rewriter, KeyedScatter *keyed) {
  Builder *builder = rewriter->builder;
  Value *rows = number_rows(builder, keyed->keys);
  Value *last = find_last_rows(rewriter, keyed);
  Value *is_last = build_compare(builder, COMPARE_EQ, take_rows(rewriter, last, keyed->keys), rows);
  keyed->keys = build_select(builder, is_last, keyed->keys,
                             build_integer(builder, keyed->keys->shape, keyed->key_count));
}

static void keep_last_of_each_run(Builder *builder, KeyedScatter *keyed) {
  Value *keys = keyed->keys;
  Value *beyond = build_integer(builder, scalar_shape(keys->shape.type), keyed->key_count);
  Value *next = build_pad(builder, keys, beyond, INTEGERS(-1), INTEGERS(1), (Integers){0});
  Value *is_last = build_compare(builder, COMPARE_NE, keys, next);
  keyed->keys = build_select(builder, is_last, keys, build_splat(builder, beyond, sizes_of(keys)));
}

static bool only_overwrites(const Region *region) {
  int count = region->results.count;
  for (int position = 0; position < count; position++) {
    if (region->results.items[position] != region->parameters.items[count + position]) {
      return false;
    }
  }
  return true;
}

// Sets the flags that say how the runs of equal keys are left.
static void group_collisions(const Scatter *scatter, KeyedScatter *keyed, Indexing *indexing) {
  Rewriter *rewriter = scatter->rewriter;
  const Region *region = scatter->op->regions.items[0];
  bool is_sorted = scatter->indexing->indices_are_sorted && scatter->indexing->index_map.count == 1 &&
                   !scatter->indexing->operand_batch_dimensions.count && scatter->site_sizes.count == 1 &&
                   count_of(keyed->keys) == scatter->site_sizes.items[0];
  indexing->indices_are_unique = only_overwrites(region);
  indexing->indices_are_sorted = !indexing->indices_are_unique;
  if (!is_sorted && indexing->indices_are_unique &&
      keyed->key_count <= SORTING_COST * count_of(keyed->keys) + FREELY_FILLED_KEYS) {
    keep_last_of_each_key(rewriter, keyed);
    return;
  }
  if (!is_sorted) {
    sort_rows(rewriter, keyed);
  }
  if (indexing->indices_are_unique) {
    keep_last_of_each_run(rewriter->builder, keyed);
  }
}

static bool is_worth_sorting(const Rewriter *rewriter, int64_t index_count) {
  return rewriter->target->kind == TARGET_GPU && index_count > MOST_SERIAL_INDICES;
}

// Bins cost time and memory for each key, and with few keys the atomic additions would wait for each other.
static bool suits_bins(const Scatter *scatter, const KeyedScatter *keyed) {
  enum { FEWEST_KEYS = 2048, FEWEST_TERMS_PER_KEY = 16 };
  const Value *terms = keyed->updates.items[0];
  return scatter->rewriter->target->kind == TARGET_GPU && !scatter->indexing->indices_are_sorted &&
         combiner_kind(scatter->op->regions.items[0]) == OP_ADD && terms->shape.type == TYPE_F32 &&
         terms->shape.rank == 1 && keyed->key_count >= FEWEST_KEYS &&
         count_of(terms) >= FEWEST_TERMS_PER_KEY * keyed->key_count && count_of(terms) <= MOST_BINNED_TERMS;
}

static Values add_in_bins(Rewriter *rewriter, const KeyedScatter *keyed) {
  Builder *builder = rewriter->builder;
  BinnedTerms terms = build_binned_terms(builder, keyed->updates.items[0]);
  // Few bins see much use, and with each in one piece those stay in the cache.
  Value *bins = build_convert(builder, terms.bins, keyed->keys->shape.type);
  Value *places = build_binary(builder, OP_ADD,
                               build_with_integer(builder, OP_MULTIPLY, bins, keyed->key_count), keyed->keys);
  places = build_select(builder, build_compare_with(builder, COMPARE_LT, keyed->keys, keyed->key_count),
                        places, build_integer(builder, places->shape, -1));
  Value *empty = build_integer(builder, shape_of(TYPE_U64, INTEGERS(keyed->key_count * SUM_BINS)), 0);
  Value *sums = scatter_elements(rewriter, OP_ADD, empty, places, terms.amounts);
  Values results = values_make(rewriter, 1);
  results.items[0] = build_sum_of_bins(builder, keyed->inputs.items[0],
                                       build_reshape(builder, sums, INTEGERS(SUM_BINS, keyed->key_count)));
  return results;
}

// Whether going over all the elements costs less than storing single ones here and there.
static bool suits_gathering(const Scatter *scatter, const KeyedScatter *keyed) {
  enum { SCATTERING_COST = 8 };
  int64_t count = count_of(keyed->keys);
  return is_worth_sorting(scatter->rewriter, count) && only_overwrites(scatter->op->regions.items[0]) &&
         keyed->updates.items[0]->shape.rank == 1 && keyed->key_count <= SCATTERING_COST * count;
}

static Values gather_last_updates(Rewriter *rewriter, const KeyedScatter *keyed) {
  Value *last = find_last_rows(rewriter, keyed);
  Value *is_updated = build_compare_with(rewriter->builder, COMPARE_GE, last, 0);
  Values results = values_make(rewriter, keyed->inputs.count);
  FOR_EACH (input, keyed->inputs) {
    Value *update = take_rows(rewriter, keyed->updates.items[input_position], last);
    results.items[input_position] = build_select(rewriter->builder, is_updated, update, input);
  }
  return results;
}

static Values scatter_rows(const Scatter *scatter, KeyedScatter *keyed) {
  Rewriter *rewriter = scatter->rewriter;
  Arena *arena = rewriter->arena;
  Indexing indexing = row_indexing(arena, keyed->inputs.items[0]->shape.rank, keyed->dimension);
  if (is_worth_sorting(rewriter, count_of(keyed->keys))) {
    group_collisions(scatter, keyed, &indexing);
  }
  Values operands =
      values_join(arena, values_join(arena, keyed->inputs, VALUES(as_column(rewriter->builder, keyed->keys))),
                  keyed->updates);
  Values results = build_with_region(rewriter, OP_SCATTER, operands, (Attributes){.indexing = indexing},
                                     scatter->op->regions.items[0]);
  facts_of(rewriter, results.items[0])->is_final = true;
  return results;
}

static Values scatter_by_keys(const Scatter *scatter) {
  Rewriter *rewriter = scatter->rewriter;
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  KeyedScatter keyed = key_scatter(scatter);
  Values merged = suits_bins(scatter, &keyed)        ? add_in_bins(rewriter, &keyed)
                  : suits_gathering(scatter, &keyed) ? gather_last_updates(rewriter, &keyed)
                                                     : scatter_rows(scatter, &keyed);
  Integers sizes = list_pick(arena, shape_sizes(result_shape(scatter->op)), keyed.order);
  Values results = values_make(rewriter, merged.count);
  for (int position = 0; position < results.count; position++) {
    results.items[position] = build_transpose(builder, build_reshape(builder, merged.items[position], sizes),
                                              list_order(arena, keyed.order));
  }
  return results;
}

// The sum of floats depends on their order, and so does which of two NaNs wins unless they are f32.
bool is_atomic_scatter(const Op *op, const Target *target) {
  OpKind kind = combiner_kind(op->regions.items[0]);
  ElementType type = result_shape(op).type;
  if (target->kind != TARGET_GPU || op->attributes.indexing.indices_are_unique || kind == OP_KIND_COUNT) {
    return false;
  }
  if (type == TYPE_F32) {
    return kind == OP_MAXIMUM || kind == OP_MINIMUM;
  }
  return type_is_integer(type) && type_bits(type) >= type_bits(TYPE_S32) && kind != OP_MULTIPLY;
}

static Values lower_scatter(Rewriter *rewriter, Op *op) {
  Scatter scatter = scatter_of(rewriter, op);
  Indexing *indexing = &op->attributes.indexing;
  int64_t site_count = list_product(scatter.site_sizes);
  if (site_count == 1) {
    return update_one_window(&scatter);
  }
  // Sites in different batches never collide.
  if (site_count ==
      list_product(list_pick(rewriter->arena, sizes_of(scatter.indices), indexing->index_batch_dimensions))) {
    if (suits_masking(&scatter)) {
      return update_by_masking(&scatter);
    }
    indexing->indices_are_unique = true;
  }
  bool may_overlap_partly =
      !list_is_all(list_pick(rewriter->arena, scatter.window_sizes, indexing->index_map), 1);
  if (!indexing->indices_are_unique && !is_atomic_scatter(op, rewriter->target) &&
      (may_overlap_partly || is_worth_sorting(rewriter, site_count))) {
    return scatter_by_keys(&scatter);
  }
  indexing->indices_are_sorted = false;
  return NO_VALUES;
}

const Rule scatter_lowerings[] = {
    {OP_SCATTER, .all_results = lower_scatter},
    {0},
};
