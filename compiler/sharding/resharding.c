// Moves an array from one layout into another. One exchange does any mixture of slicing, gathering, trading
// and permuting tiles, or a sum that leaves each device a part. Only what that cannot do takes more steps.
#include "base/integers.h"
#include "compiler/sharding/partitioner.h"

static Layout with_terms(Layout layout, const Cut *terms) {
  layout.terms = terms;
  return layout;
}

// Whether each tile of the coarser cut is made of whole tiles of the finer.
static bool tiles_nest(int64_t size, const Cut *from, const Cut *to) {
  return from->count == 1 || to->count == 1 ||
         (larger(from->count, to->count) % smaller(from->count, to->count) == 0 &&
          round_up(size, from->count) == round_up(size, to->count));
}

static double shard_bytes(Shape shape, Layout layout) {
  double bytes = (double)type_bytes(shape.type);
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    bytes *= (double)divide_up(shape.sizes[dimension], layout.dimensions[dimension]->count);
  }
  return bytes;
}

// How much of its shard under `to` every device has under `from`.
static double share_at_home(Cuts *cuts, Shape shape, Layout from, Layout to) {
  double share = 1;
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    const Cut *before = from.dimensions[dimension];
    const Cut *after = to.dimensions[dimension];
    if (!tiles_nest(shape.sizes[dimension], before, after)) {
      return 0;
    }
    if (cut_begins_with(cuts, before, after)) {
      share *= (double)after->count / (double)before->count;
    } else if (!cut_begins_with(cuts, after, before)) {
      return 0;
    }
  }
  return share;
}

static double summing_cost(Shape shape, Layout layout) {
  return 2 * shard_bytes(shape, layout) * (1 - 1 / (double)layout.terms->count);
}

// Of summing straight into a finer layout. It is negative if no one exchange can.
static double scattering_cost(Cuts *cuts, Shape shape, Layout from, Layout to) {
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    const Cut *before = from.dimensions[dimension];
    const Cut *after = to.dimensions[dimension];
    if (after->count < before->count || !tiles_nest(shape.sizes[dimension], before, after)) {
      return -1;
    }
  }
  return shard_bytes(shape, to) * ((double)from.terms->count - share_at_home(cuts, shape, from, to));
}

static double moving_cost(Cuts *cuts, Shape shape, Layout from, Layout to) {
  return shard_bytes(shape, to) * (1 - share_at_home(cuts, shape, from, to));
}

static bool is_better_scattered(Cuts *cuts, Shape shape, Layout from, Layout to) {
  double cost = scattering_cost(cuts, shape, from, to);
  return cost >= 0 && cost < summing_cost(shape, from) + moving_cost(cuts, shape, from, to);
}

double resharding_cost(Cuts *cuts, Shape shape, Layout from, Layout to) {
  if (from.terms->count == 1 || from.terms == to.terms) {
    return moving_cost(cuts, shape, from, to);
  }
  return is_better_scattered(cuts, shape, from, to)
             ? scattering_cost(cuts, shape, from, to)
             : summing_cost(shape, from) + moving_cost(cuts, shape, from, to);
}

// ---- One exchange

// Pads or trims the dimensions that a layout leaves whole to what another needs.
static Value *fit_whole_dimensions(Partitioner *partitioner, Value *shard, Shape shape, Layout own,
                                   Layout other) {
  int64_t growth[MAX_RANK] = {0};
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (own.dimensions[dimension]->count == 1) {
      growth[dimension] = round_up(shape.sizes[dimension], other.dimensions[dimension]->count) -
                          shard->shape.sizes[dimension];
    }
  }
  Integers high = {growth, shape.rank};
  if (list_is_all(high, 0)) {
    return shard;
  }
  Builder *builder = &partitioner->builder;
  return build_pad(builder, shard, build_integer(builder, scalar_shape(shard->shape.type), 0), (Integers){0},
                   high, (Integers){0});
}

// For each dimension, how many tiles of `fine` make up one of `coarse`, or 1.
static Integers tile_ratios(Arena *arena, Layout fine, Layout coarse) {
  int64_t *ratios = ARENA_NEW(arena, int64_t, fine.rank);
  for (int dimension = 0; dimension < fine.rank; dimension++) {
    ratios[dimension] = larger(1, fine.dimensions[dimension]->count / coarse.dimensions[dimension]->count);
  }
  return (Integers){ratios, fine.rank};
}

// A shard is split into pieces where the new cut is finer, and put together from rows where it is coarser.
typedef struct {
  Layout from;
  Layout to;
  Integers pieces;
  Integers rows;
} Move;

static int64_t piece_for(const Move *move, int partition) {
  int64_t piece = 0;
  FOR_EACH (count, move->pieces) {
    piece = piece * count + move->to.dimensions[count_position]->places[partition] % count;
  }
  return piece;
}

// The place, among the old tiles of the partition's manual instance, of the one that a row comes from.
static int64_t tile_for(const Move *move, int partition, int64_t row) {
  int64_t tile = move->from.manual->places[partition];
  int64_t later_rows = list_product(move->rows);
  FOR_EACH (count, move->rows) {
    int dimension = count_position;
    later_rows /= count;
    int64_t first = move->to.dimensions[dimension]->places[partition] * count / move->pieces.items[dimension];
    tile = tile * move->from.dimensions[dimension]->count + first + row / later_rows % count;
  }
  return tile;
}

// If the move sums the terms, they are its only rows.
static Exchange exchange_for(Partitioner *partitioner, const Move *move) {
  int partitions = partitioner->cuts.partitions;
  const Cut *terms = move->from.terms;
  bool sums = terms != move->to.terms;
  int64_t width = sums ? terms->count : list_product(move->rows);
  Holders holders = holders_of(partitioner, move->from);
  int64_t *sources = ARENA_NEW(partitioner->arena, int64_t, partitions * width);
  int64_t *pieces = ARENA_NEW(partitioner->arena, int64_t, partitions);
  for (int partition = 0; partition < partitions; partition++) {
    pieces[partition] = piece_for(move, partition);
    for (int64_t row = 0; row < width; row++) {
      int64_t tile = tile_for(move, partition, sums ? 0 : row);
      int64_t term = sums ? row : terms->places[partition];
      sources[partition * width + row] = holder_for(&holders, partition, tile * terms->count + term);
    }
  }
  Exchange exchange = exchange_of_partitions(partitioner, sources, width, pieces);
  exchange.sums = sums;
  return exchange;
}

static Form move_tiles(Partitioner *partitioner, Shape shape, Form form, Layout to) {
  Builder *builder = &partitioner->builder;
  Layout from = form.layout;
  Move move = {from, to, tile_ratios(partitioner->arena, to, from),
               tile_ratios(partitioner->arena, from, to)};
  Value *padded = fit_whole_dimensions(partitioner, form.shard, shape, from, to);
  Value *rows = build_exchange(builder, split_into_rows(builder, padded, move.pieces),
                               exchange_for(partitioner, &move));
  Value *joined = join_rows(builder, rows, move.rows);
  return (Form){fit_whole_dimensions(partitioner, joined, shape, to, to), to};
}

// ---- Steps

static Form sum_terms(Partitioner *partitioner, Shape shape, Form form, Layout to) {
  if (is_better_scattered(&partitioner->cuts, shape, form.layout, to)) {
    return move_tiles(partitioner, shape, form, to);
  }
  Reduction sum = {groups_of_terms(partitioner, form.layout)};
  return (Form){reduce_at_once(&partitioner->builder, form.shard, sum), with_terms(form.layout, to.terms)};
}

// The dimension whose cut ends with `terms`, or -1.
static int dimension_ending_with(Cuts *cuts, Shape shape, Layout layout, const Cut *terms) {
  for (int dimension = 0; dimension < shape.rank && terms->count > 1; dimension++) {
    const Cut *cut = layout.dimensions[dimension];
    if (cut->count % terms->count == 0 && shape.sizes[dimension] % cut->count == 0 &&
        cut_minor(cuts, cut, cut->count / terms->count) == terms) {
      return dimension;
    }
  }
  return -1;
}

// Nothing moves: each tile, with zeros around it, is a term of the larger tile.
static Form tiles_as_terms(Partitioner *partitioner, Form form, int dimension, const Cut *terms) {
  Builder *builder = &partitioner->builder;
  int64_t size = form.shard->shape.sizes[dimension];
  Integers sizes = integers_with(partitioner->arena, sizes_of(form.shard), dimension, size * terms->count);
  Value *zeros = build_splat(builder, additive_identity(builder, form.shard->shape.type), sizes);
  Values starts = starts_along(builder, sizes.count, dimension, place_times(partitioner, terms, size));
  Layout layout = with_terms(layout_copy(&partitioner->cuts, form.layout), terms);
  const Cut **cut = &layout.dimensions[dimension];
  *cut = cut_major(&partitioner->cuts, *cut, (*cut)->count / terms->count);
  return (Form){build_dynamic_update_slice(builder, zeros, form.shard, starts), layout};
}

Form reshard_towards(Partitioner *partitioner, Shape shape, Form form, Layout wanted) {
  Cuts *cuts = &partitioner->cuts;
  Layout from = form.layout;
  wanted.manual = from.manual;
  if (from.terms->count > 1 && from.terms != wanted.terms) {
    return sum_terms(partitioner, shape, form, with_terms(wanted, cuts->whole));
  }
  int ending = dimension_ending_with(cuts, shape, from, wanted.terms);
  if (ending >= 0) {
    return tiles_as_terms(partitioner, form, ending, wanted.terms);
  }
  Layout next = with_terms(wanted, from.terms);
  if (layouts_match(from, next)) {
    return (Form){in_first_term(partitioner, form.shard, wanted.terms), wanted};
  }
  Layout gathered = layout_copy(cuts, from);
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (!tiles_nest(shape.sizes[dimension], from.dimensions[dimension], wanted.dimensions[dimension])) {
      gathered.dimensions[dimension] = cuts->whole;
      next = gathered;
    }
  }
  return move_tiles(partitioner, shape, form, next);
}
