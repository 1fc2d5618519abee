#include "pjrt/shardings.h"

#include "base/wire.h"

// OpSharding's fields, and the kinds that its first and last can have.
enum { FIELD_KIND = 1, FIELD_TILES = 3, FIELD_DEVICES = 4, FIELD_LAST_IS_COPIES = 6, FIELD_LAST_KINDS = 8 };
enum { KIND_REPLICATED = 0, KIND_TILED = 3, KIND_UNREDUCED = 6 };

static void append_tiling(Text *message, troupe_sharding sharding, int rank, int partition_count) {
  int64_t copies = partition_count / sharding.terms;
  wire_append_integer(message, FIELD_KIND, KIND_TILED);
  for (int dimension = 0; dimension < rank; dimension++) {
    wire_append_integer(message, FIELD_TILES, (uint64_t)sharding.tiles[dimension]);
    copies /= sharding.tiles[dimension];
  }
  if (copies > 1) {
    wire_append_integer(message, FIELD_TILES, (uint64_t)copies);
    if (sharding.terms > 1) {
      wire_append_integer(message, FIELD_LAST_KINDS, KIND_REPLICATED);
    } else {
      wire_append_integer(message, FIELD_LAST_IS_COPIES, true);
    }
  }
  if (sharding.terms > 1) {
    wire_append_integer(message, FIELD_TILES, (uint64_t)sharding.terms);
    wire_append_integer(message, FIELD_LAST_KINDS, KIND_UNREDUCED);
  }
  for (int position = 0; position < partition_count; position++) {
    wire_append_integer(message, FIELD_DEVICES, (uint64_t)sharding.order[position]);
  }
}

ShardingList shardings_encode(Arena *arena, troupe_leaves leaves, const troupe_sharding *shardings,
                              int partition_count) {
  if (leaves.count == 0) {
    return (ShardingList){0}; // jaxlib refuses an empty list, but accepts none.
  }
  ShardingList list = {ARENA_NEW(arena, const char *, leaves.count), ARENA_NEW(arena, size_t, leaves.count)};
  for (int leaf = 0; leaf < leaves.count; leaf++) {
    Text message = {0};
    if (!shardings[leaf].order) {
      wire_append_integer(&message, FIELD_KIND, KIND_REPLICATED);
    } else if (shardings[leaf].terms == partition_count) {
      wire_append_integer(&message, FIELD_KIND, KIND_UNREDUCED);
    } else {
      append_tiling(&message, shardings[leaf], leaves.shapes[leaf].rank, partition_count);
    }
    list.messages[leaf] = arena_copy(arena, message.bytes, message.length);
    list.sizes[leaf] = message.length;
    text_free(&message);
  }
  return list;
}
