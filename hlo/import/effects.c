// Tokens and feeds.
#include "hlo/import/grid.h"
#include "hlo/import/shardings.h"
#include "hlo/shape_tree.h"

Value *build_token(Builder *builder) {
  return build_integer(builder, scalar_shape(TYPE_TOKEN), 0);
}

static void require_token(const Call *call, int position) {
  REQUIRE(call, operand_at(call, position)->shape.type == TYPE_TOKEN, "operand %d must be a token", position);
}

static void import_after_all(Call *call) {
  for (int position = 0; position < call->operands.count; position++) {
    require_token(call, position);
  }
  yield(call, build_token(call->builder));
}

enum { FEED_PLAIN, FEED_ON_CHANNEL };

static int64_t get_channel(const Call *call) {
  if (call->variant == FEED_PLAIN) {
    return 0;
  }
  if (!get_integer_or(call, "is_host_transfer", 0)) {
    call_refuse(call, "transfers between devices are not supported, only those with is_host_transfer");
  }
  int64_t channel = get_integer(call, "channel_id");
  REQUIRE(call, channel > 0, "its channel's handle must be positive");
  return channel;
}

// All but the last of a tuple's children, which is the token: as a tuple, unless there is just one.
static const GenericType *item_type(const Call *call, GenericValues values) {
  LeafTypes types = {0};
  FOR_EACH (value, values) {
    VECTOR_PUSH(call->arena, types, value->type);
  }
  if (types.count == 1 && types.items[0]->is_tuple) {
    types = (LeafTypes){(const GenericType **)types.items[0]->children, types.items[0]->child_count};
  }
  const GenericType *last = types.count > 0 ? types.items[types.count - 1] : NULL;
  REQUIRE(call, last && !last->is_tuple && last->shape.type == TYPE_TOKEN, "a token must follow its data");
  const GenericType *item = types.items[0];
  if (types.count != 2) {
    importer_try(call->importer, generic_tuple_type(call->arena, types.items, types.count - 1, &item));
  }
  return item;
}

// Where the grid stands for one device, the first alone does the feed, and passes on what it gets.
static Values build_feed(Call *call, OpKind kind, Values operands, const Attributes *attributes,
                         Shapes results) {
  Builder *builder = call->builder;
  if (!is_logically_one_device(call)) {
    return build_op(builder, kind, operands, attributes, results.items, results.count)->results;
  }
  Region *outer = begin_region(builder);
  Region *first = end_region(
      builder, outer, build_op(builder, kind, operands, attributes, results.items, results.count)->results);
  Op *choice = build_on_device(call, 0, first);
  Values leaves = {0};
  FOR_EACH (leaf, choice->results) {
    VECTOR_PUSH(call->arena, leaves, value_of_member(builder, leaf, whole_grid(call), 0));
  }
  return leaves;
}

static void import_infeed(Call *call) {
  require_token(call, 0);
  const GenericType *item = item_type(call, call->op->results);
  Shape *shapes = ARENA_NEW(call->arena, Shape, item->leaf_count);
  for (int leaf = 0; leaf < item->leaf_count; leaf++) {
    if (call->result_types.items[leaf]->bounds) {
      call_refuse(call, "items with bounded dynamic sizes are not supported");
    }
    shapes[leaf] = static_result(call, leaf);
  }
  Attributes attributes = {.feed = {get_channel(call), declared_tree(call->builder->module->arena, item)}};
  yield_all(call, build_feed(call, OP_INFEED, (Values){0}, &attributes, (Shapes){shapes, item->leaf_count}));
  yield(call, build_token(call->builder));
}

static void import_outfeed(Call *call) {
  const GenericType *item = item_type(call, call->op->operands);
  Values leaves = values_part(call->operands, 0, item->leaf_count);
  Attributes attributes = {
      .feed = {get_channel(call), tree_of_leaves(call->builder->module->arena, item, leaves)}};
  build_feed(call, OP_OUTFEED, leaves, &attributes, (Shapes){0});
  yield(call, build_token(call->builder));
}

const Handler EFFECT_HANDLERS[] = {
    {"after_all", import_after_all, ANY_OPERANDS},
    {"create_token", import_after_all, 0},
    {"infeed", import_infeed, 1, 0, FEED_PLAIN},
    {"recv", import_infeed, 1, 0, FEED_ON_CHANNEL},
    {"outfeed", import_outfeed, ANY_OPERANDS, TAKES_TUPLES, FEED_PLAIN},
    {"send", import_outfeed, ANY_OPERANDS, TAKES_TUPLES, FEED_ON_CHANNEL},
    {NULL},
};
