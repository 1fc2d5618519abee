#include "hlo/collectives.h"

#include "base/integers.h"

// From this size on, a reduction saves more by moving less than it pays for a second exchange.
enum { LEAST_SHARED_REDUCTION_BYTES = 256 << 10 };

Groups members_at(Arena *arena, Groups groups, int position) {
  int count = groups.members.count / groups.size;
  int64_t *members = ARENA_NEW(arena, int64_t, count);
  for (int group = 0; group < count; group++) {
    members[group] = groups.members.items[group * groups.size + position];
  }
  return (Groups){{members, count}, 1};
}

Value *device_number(Builder *builder) {
  Module *module = builder->module;
  if (grid_size(module) == 1) {
    return build_integer(builder, scalar_shape(TYPE_S32), 0);
  }
  if (!module->takes_device_number) {
    module->takes_device_number = true;
    region_add_parameter(module, module->main, scalar_shape(TYPE_S32));
  }
  return module->main->parameters.items[module->main->parameters.count - 1];
}

Value *device_entry(Builder *builder, ElementType type, Integers table) {
  FOR_EACH (entry, table) {
    if (entry != table.items[0]) {
      return take_along(builder, build_integers(builder, type, table), 0, device_number(builder));
    }
  }
  return build_integer(builder, scalar_shape(type), table.items[0]);
}

// For each device, where it stands among all the members, or NO_DEVICE.
static int64_t *places_in(const Module *module, Groups groups) {
  int64_t *places = (int64_t *)integers_filled(module->arena, grid_size(module), NO_DEVICE).items;
  FOR_EACH (member, groups.members) {
    if (member != NO_DEVICE) {
      places[member] = member_position;
    }
  }
  return places;
}

Value *device_position(Builder *builder, Groups groups) {
  Integers places = {places_in(builder->module, groups), grid_size(builder->module)};
  return build_with_integer(builder, OP_REMAINDER, device_entry(builder, TYPE_S32, places), groups.size);
}

// ---- Rows

// An array seen with a dimension for the parts before each one that is cut.
typedef struct {
  VECTOR(int64_t) sizes;
  Integers parts_first; // The permutation that brings the added dimensions to the front.
} Tiled;

static Tiled tiled_view(Arena *arena, Integers tile, Integers counts) {
  Tiled view = {0};
  VECTOR(int64_t) parts = {0}, others = {0};
  FOR_EACH (count, counts) {
    if (count > 1) {
      VECTOR_PUSH(arena, parts, view.sizes.count);
      VECTOR_PUSH(arena, view.sizes, count);
    }
    VECTOR_PUSH(arena, others, view.sizes.count);
    VECTOR_PUSH(arena, view.sizes, tile.items[count_position]);
  }
  view.parts_first =
      integers_join(arena, (Integers){parts.items, parts.count}, (Integers){others.items, others.count});
  return view;
}

Value *split_into_rows(Builder *builder, Value *value, Integers counts) {
  Arena *arena = builder->module->arena;
  int64_t tile[MAX_RANK];
  int64_t row_count = 1;
  FOR_EACH (count, counts) {
    tile[count_position] = value->shape.sizes[count_position] / count;
    row_count *= count;
  }
  Integers tile_sizes = {tile, counts.count};
  Tiled view = tiled_view(arena, tile_sizes, counts);
  Value *split = build_reshape(builder, value, (Integers){view.sizes.items, view.sizes.count});
  return build_reshape(builder, build_transpose(builder, split, view.parts_first),
                       integers_inserting(arena, tile_sizes, 0, row_count));
}

Value *join_rows(Builder *builder, Value *rows, Integers counts) {
  Arena *arena = builder->module->arena;
  Integers tile = integers_without(arena, shape_sizes(rows->shape), 0);
  Tiled view = tiled_view(arena, tile, counts);
  int64_t stacked[MAX_RANK];
  int64_t order[MAX_RANK];
  FOR_EACH (dimension, view.parts_first) {
    stacked[dimension_position] = view.sizes.items[dimension];
    order[dimension] = dimension_position;
  }
  int64_t joined[MAX_RANK];
  FOR_EACH (count, counts) {
    joined[count_position] = tile.items[count_position] * count;
  }
  Value *tiles = build_reshape(builder, rows, (Integers){stacked, view.sizes.count});
  return build_reshape(builder, build_transpose(builder, tiles, (Integers){order, view.sizes.count}),
                       (Integers){joined, counts.count});
}

static Value *as_one_row(Builder *builder, Value *value) {
  return build_reshape(builder, value,
                       integers_inserting(builder->module->arena, shape_sizes(value->shape), 0, 1));
}

// ---- Exchanges

// Whether every device gets one piece of its own.
static bool stays_at_home(Exchange exchange) {
  FOR_EACH (first, exchange.first_sources) {
    int64_t source = exchange.sources.items[first];
    if (source != first_position && source != NO_DEVICE) {
      return false;
    }
  }
  return exchange.width == 1;
}

Value *build_exchange(Builder *builder, Value *pieces, Exchange exchange) {
  Shape shape = pieces->shape;
  if (shape_element_count(shape) == 0) {
    int64_t row_count = exchange.sums ? 1 : exchange.width;
    shape.sizes = integers_with(builder->module->arena, shape_sizes(shape), 0, row_count).items;
    return build_integer(builder, shape, 0);
  }
  if (stays_at_home(exchange)) {
    return as_one_row(builder,
                      take_along(builder, pieces, 0, device_entry(builder, TYPE_S32, exchange.pieces)));
  }
  Attributes attributes = {.exchange = exchange};
  return build_inferred(builder, OP_EXCHANGE, VALUES(pieces), &attributes, NULL, 0, (Shape){0})
      ->results.items[0];
}

static Value *gather_or_sum(Builder *builder, Value *value, Groups senders, Groups receivers, bool sums) {
  Arena *arena = builder->module->arena;
  int size = grid_size(builder->module);
  // A device that receives nothing reads its own second piece.
  enum { VALUE_PIECE, ZERO_PIECE };
  int64_t *firsts = places_in(builder->module, receivers);
  int64_t *pieces = ARENA_NEW(arena, int64_t, size);
  for (int device = 0; device < size; device++) {
    bool receives = firsts[device] != NO_DEVICE;
    pieces[device] = receives ? VALUE_PIECE : ZERO_PIECE;
    firsts[device] = receives ? firsts[device] / receivers.size * senders.size : senders.members.count;
  }
  Exchange exchange = {.width = senders.size,
                       .sources = senders.members,
                       .first_sources = {firsts, size},
                       .pieces = {pieces, size},
                       .sums = sums};
  Value *row = as_one_row(builder, value);
  if (integers_find(exchange.pieces, ZERO_PIECE) >= 0) {
    exchange.sources =
        integers_join(arena, exchange.sources, integers_filled(arena, senders.size, NO_DEVICE));
    row = build_concatenate(builder, VALUES(row, build_integer(builder, row->shape, 0)), 0);
  }
  return build_exchange(builder, row, exchange);
}

Value *gather_rows(Builder *builder, Value *value, Groups senders, Groups receivers) {
  return gather_or_sum(builder, value, senders, receivers, false);
}

static Value *trade_or_sum(Builder *builder, Value *rows, Groups groups, bool sums) {
  int size = grid_size(builder->module);
  int64_t *firsts = places_in(builder->module, groups);
  int64_t *pieces = ARENA_NEW(builder->module->arena, int64_t, size);
  for (int device = 0; device < size; device++) {
    pieces[device] = firsts[device] % groups.size;
    firsts[device] -= pieces[device];
  }
  return build_exchange(builder, rows,
                        (Exchange){.width = groups.size,
                                   .sources = groups.members,
                                   .first_sources = {firsts, size},
                                   .pieces = {pieces, size},
                                   .sums = sums});
}

Value *trade_rows(Builder *builder, Value *rows, Groups groups) {
  return trade_or_sum(builder, rows, groups, false);
}

Value *value_of_member(Builder *builder, Value *value, Groups groups, int position) {
  if (value->shape.type == TYPE_TOKEN) {
    return value;
  }
  Groups senders = members_at(builder->module->arena, groups, position);
  return element_along(builder, gather_rows(builder, value, senders, groups), 0, 0);
}

// ---- Reductions

static Value *combine(Builder *builder, Value *rows, Reduction reduction) {
  return reduction.combine ? reduction.combine(reduction.context, rows, reduction.groups)
                           : element_along(builder, rows, 0, 0);
}

Value *reduce_scatter(Builder *builder, Value *rows, Reduction reduction) {
  return combine(builder, trade_or_sum(builder, rows, reduction.groups, !reduction.combine), reduction);
}

Value *reduce_at_once(Builder *builder, Value *value, Reduction reduction) {
  Value *rows = gather_or_sum(builder, value, reduction.groups, reduction.groups, !reduction.combine);
  return combine(builder, rows, reduction);
}

Value *reduce_in_shares(Builder *builder, Value *value, Reduction reduction) {
  Groups groups = reduction.groups;
  int64_t count = shape_element_count(value->shape);
  int64_t share_count = divide_up(count, groups.size);
  Value *padded = build_pad(builder, build_reshape(builder, value, INTEGERS(count)),
                            build_integer(builder, scalar_shape(value->shape.type), 0), (Integers){0},
                            INTEGERS(share_count * groups.size - count), (Integers){0});
  Value *share =
      reduce_scatter(builder, build_reshape(builder, padded, INTEGERS(groups.size, share_count)), reduction);
  Value *whole = join_rows(builder, gather_rows(builder, share, groups, groups), INTEGERS(groups.size));
  return build_reshape(builder, build_slice_along(builder, whole, 0, 0, count), shape_sizes(value->shape));
}

bool is_worth_sharing(const Value *value, Groups groups) {
  return groups.size > 2 && shape_bytes(value->shape) >= LEAST_SHARED_REDUCTION_BYTES &&
         integers_find(groups.members, NO_DEVICE) < 0;
}

bool is_sum_at_once(const Op *op, Groups *out_groups) {
  const Exchange *exchange = &op->attributes.exchange;
  if (!exchange->sums || op->operands.items[0]->shape.sizes[0] > 1 ||
      exchange->sources.count != exchange->first_sources.count) {
    return false;
  }
  FOR_EACH (first, exchange->first_sources) {
    if (integers_find((Integers){exchange->sources.items + first, (int)exchange->width}, first_position) <
        0) {
      return false;
    }
  }
  *out_groups = (Groups){exchange->sources, (int)exchange->width};
  return true;
}
