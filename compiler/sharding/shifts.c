// Slices, pads and concatenations along a dimension that is cut. Each device fetches just the elements that
// its tile of the result lacks.
#include "base/integers.h"
#include "compiler/sharding/partitioner.h"

// Element i of the source, in one dimension, is element i + `offset` of the result.
typedef struct {
  Form source; // Whole in that dimension, or cut as the result is.
  int dimension;
  const Cut *cut;
  int64_t source_size;
  int64_t result_size;
  int64_t offset;
} Shift;

// By the place of a tile of the result: what it takes from one tile of the source.
typedef struct {
  int64_t *tiles;
  int64_t *starts; // In the source's tile.
  int64_t *begins; // In the result's.
  int64_t *ends;
  int64_t longest;
} Runs;

// Round 0 is a device's own tile, and each later round the next other one that it needs.
static Runs runs_of_round(Arena *arena, const Shift *shift, int64_t round) {
  int64_t count = shift->cut->count;
  bool is_whole = shift->source.layout.dimensions[shift->dimension]->count == 1;
  int64_t source_tile = shift->source.shard->shape.sizes[shift->dimension];
  int64_t result_tile = divide_up(shift->result_size, count);
  Runs runs = {ARENA_NEW(arena, int64_t, count), ARENA_NEW(arena, int64_t, count),
               ARENA_NEW(arena, int64_t, count), ARENA_NEW(arena, int64_t, count)};
  for (int64_t place = 0; place < count; place++) {
    int64_t own = is_whole ? 0 : place;
    int64_t origin = place * result_tile - shift->offset;
    int64_t low = larger(origin, 0);
    int64_t high =
        smaller(smaller(origin + result_tile, shift->result_size - shift->offset), shift->source_size);
    int64_t first = low / source_tile;
    int64_t tile = first + round - 1;
    tile = round == 0 ? own : tile + (first <= own && own <= tile);
    low = larger(low, tile * source_tile);
    high = smaller(high, (tile + 1) * source_tile);
    runs.tiles[place] = low < high ? tile : own;
    if (low < high) {
      runs.starts[place] = low - tile * source_tile;
      runs.begins[place] = low - origin;
      runs.ends[place] = high - origin;
      runs.longest = larger(runs.longest, high - low);
    }
  }
  return runs;
}

// Gives each device a piece that holds its run, and makes the starts relative to that piece.
static Value *fetch_runs(Partitioner *partitioner, const Shift *shift, Runs runs) {
  Builder *builder = &partitioner->builder;
  Arena *arena = partitioner->arena;
  Value *shard = shift->source.shard;
  VECTOR(int64_t) starts = {0};
  Values pieces = {0};
  int64_t *piece_of_place = ARENA_NEW(arena, int64_t, shift->cut->count);
  for (int64_t place = 0; place < shift->cut->count; place++) {
    if (runs.begins[place] == runs.ends[place]) {
      continue;
    }
    int64_t start = smaller(runs.starts[place], shard->shape.sizes[shift->dimension] - runs.longest);
    if (integers_find((Integers){starts.items, starts.count}, start) < 0) {
      Value *piece = build_slice_along(builder, shard, shift->dimension, start, runs.longest);
      VECTOR_PUSH(arena, starts, start);
      VECTOR_PUSH(arena, pieces,
                  build_reshape(builder, piece, integers_inserting(arena, sizes_of(piece), 0, 1)));
    }
    piece_of_place[place] = integers_find((Integers){starts.items, starts.count}, start);
    runs.starts[place] -= start;
  }
  Layout layout = shift->source.layout;
  Holders holders = holders_of(partitioner, layout);
  int64_t stride = 1;
  for (int later = shift->dimension + 1; later < layout.rank; later++) {
    stride *= layout.dimensions[later]->count;
  }
  int partitions = partitioner->cuts.partitions;
  int64_t *sources = ARENA_NEW(arena, int64_t, partitions);
  int64_t *wanted_pieces = ARENA_NEW(arena, int64_t, partitions);
  for (int partition = 0; partition < partitions; partition++) {
    int64_t place = shift->cut->places[partition];
    sources[partition] = holder_for(
        &holders, partition, holders.product->places[partition] + (runs.tiles[place] - place) * stride);
    wanted_pieces[partition] = piece_of_place[place];
  }
  Exchange exchange = exchange_of_partitions(partitioner, sources, 1, wanted_pieces);
  return element_along(builder, build_exchange(builder, build_concatenate(builder, pieces, 0), exchange), 0,
                       0);
}

static Value *place_runs(Partitioner *partitioner, const Shift *shift, Runs runs, Value *source,
                         Value *result) {
  Builder *builder = &partitioner->builder;
  Integers sizes = sizes_of(result);
  int dimension = shift->dimension;
  int64_t margin = sizes.items[dimension];
  for (int64_t place = 0; place < shift->cut->count; place++) {
    runs.starts[place] += margin - runs.begins[place];
  }
  Integers margins = integers_with(partitioner->arena, integers_filled(partitioner->arena, sizes.count, 0),
                                   dimension, margin);
  Value *padded = build_pad(builder, source, build_integer(builder, scalar_shape(source->shape.type), 0),
                            margins, margins, (Integers){0});
  Value *start = entry_at_place(partitioner, shift->cut, runs.starts);
  Value *moved =
      build_dynamic_slice(builder, padded, starts_along(builder, sizes.count, dimension, start), sizes);
  Value *is_before =
      build_is_below(builder, sizes, dimension, entry_at_place(partitioner, shift->cut, runs.begins));
  Value *is_not_after =
      build_is_below(builder, sizes, dimension, entry_at_place(partitioner, shift->cut, runs.ends));
  return build_select(builder, build_binary(builder, OP_XOR, is_before, is_not_after), moved, result);
}

// Returns `result` with the source's elements written over it.
static Value *shift_into(Partitioner *partitioner, const Shift *shift, Value *result) {
  if (is_void(shift->source.shard) || is_void(result)) {
    return result;
  }
  for (int64_t round = 0;; round++) {
    Runs runs = runs_of_round(partitioner->arena, shift, round);
    if (runs.longest > 0) {
      Value *source = round == 0 ? shift->source.shard : fetch_runs(partitioner, shift, runs);
      result = place_runs(partitioner, shift, runs, source, result);
    } else if (round > 0) {
      return result;
    }
  }
}

// ---- Ops

// Each dimension of these ops has at most one factor.
static const Cut *shifted_cut(const Choice *choice, int dimension) {
  Integers factors = choice->rule.sides.items[0].dimensions[dimension];
  bool is_shifted = factors.count > 0 && choice->rule.factors.items[factors.items[0]].kind == FACTOR_SHIFTED;
  return is_shifted && choice->factor_cuts[factors.items[0]]->count > 1
             ? choice->factor_cuts[factors.items[0]]
             : NULL;
}

// An operand that every device has in full stays so.
static Form source_form(Partitioner *partitioner, const Choice *choice, int position) {
  Value *operand = operand_at(choice->op, position);
  Layout layout = chosen_layout(partitioner, choice, position);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    Layout own = own_layout(partitioner, operand);
    if (shifted_cut(choice, dimension) && layout_product(&partitioner->cuts, own) == own.manual) {
      layout.dimensions[dimension] = partitioner->cuts.whole;
    }
  }
  return (Form){shard_of(partitioner, operand, layout), layout};
}

static Value *shift_each_dimension(Partitioner *partitioner, const Choice *choice, Form form, Value *filler,
                                   Integers offsets) {
  Shape source = operand_at(choice->op, 0)->shape;
  Shape result = result_shape(choice->op);
  form.layout = layout_copy(&partitioner->cuts, form.layout);
  FOR_EACH (offset, offsets) {
    int dimension = offset_position;
    const Cut *cut = shifted_cut(choice, dimension);
    if (cut) {
      Integers sizes = integers_with(partitioner->arena, sizes_of(form.shard), dimension,
                                     divide_up(result.sizes[dimension], cut->count));
      Shift shift = {form, dimension, cut, source.sizes[dimension], result.sizes[dimension], offset};
      form.shard = shift_into(partitioner, &shift, build_splat(&partitioner->builder, filler, sizes));
      form.layout.dimensions[dimension] = cut;
    }
  }
  return form.shard;
}

// The list, but with the items of `others` for the dimensions that are shifted.
static Integers unless_shifted(Arena *arena, const Choice *choice, Integers list, Integers others) {
  FOR_EACH (other, others) {
    list = shifted_cut(choice, other_position) ? integers_with(arena, list, other_position, other) : list;
  }
  return list;
}

static Value *shifted_slice(Partitioner *partitioner, const Choice *choice, Shape shard) {
  Builder *builder = &partitioner->builder;
  Arena *arena = partitioner->arena;
  Integers starts = choice->op->attributes.slice.starts;
  Form form = source_form(partitioner, choice, 0);
  form.shard = build_slice(builder, form.shard,
                           unless_shifted(arena, choice, starts, integers_filled(arena, shard.rank, 0)),
                           unless_shifted(arena, choice, shape_sizes(shard), sizes_of(form.shard)),
                           choice->op->attributes.slice.strides);
  int64_t offsets[MAX_RANK];
  FOR_EACH (start, starts) {
    offsets[start_position] = -start;
  }
  return shift_each_dimension(partitioner, choice, form, build_integer(builder, scalar_shape(shard.type), 0),
                              (Integers){offsets, shard.rank});
}

static Value *shifted_pad(Partitioner *partitioner, const Choice *choice, Shape shard) {
  Arena *arena = partitioner->arena;
  const Attributes *attributes = &choice->op->attributes;
  Value *filler = shard_of(partitioner, operand_at(choice->op, 1), chosen_layout(partitioner, choice, 1));
  Value *shifted = shift_each_dimension(partitioner, choice, source_form(partitioner, choice, 0), filler,
                                        attributes->pad.low);
  Integers zeros = integers_filled(arena, shard.rank, 0);
  return build_pad(&partitioner->builder, shifted, filler,
                   unless_shifted(arena, choice, attributes->pad.low, zeros),
                   unless_shifted(arena, choice, attributes->pad.high, zeros), attributes->pad.interior);
}

static Value *shifted_concatenation(Partitioner *partitioner, const Choice *choice, Shape shard) {
  int dimension = (int)choice->op->attributes.dimension;
  Shift shift = {.dimension = dimension,
                 .cut = shifted_cut(choice, dimension),
                 .result_size = result_shape(choice->op).sizes[dimension]};
  Value *result = build_integer(&partitioner->builder, shard, 0);
  FOR_EACH (operand, choice->op->operands) {
    shift.source = source_form(partitioner, choice, operand_position);
    shift.source_size = operand->shape.sizes[dimension];
    result = shift_into(partitioner, &shift, result);
    shift.offset += shift.source_size;
  }
  return result;
}

Value *build_shifted(Partitioner *partitioner, const Choice *choice) {
  Layout layout = chosen_layout(partitioner, choice, choice->rule.operand_count);
  Shape shard = shard_shape(partitioner->arena, result_shape(choice->op), layout);
  switch (choice->op->kind) {
  case OP_SLICE:
    return shifted_slice(partitioner, choice, shard);
  case OP_PAD:
    return shifted_pad(partitioner, choice, shard);
  default:
    return shifted_concatenation(partitioner, choice, shard);
  }
}
