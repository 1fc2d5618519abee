// Turns cuts into the tables that exchanges take, and into values that depend on the device.
#include "compiler/sharding/partitioner.h"

Holders holders_of(Partitioner *partitioner, Layout layout) {
  int partitions = partitioner->cuts.partitions;
  const Cut *product = layout_product(&partitioner->cuts, layout);
  if (!product) {
    escape_with(
        partitioner->builder.escape,
        status_error(STATUS_INVALID_ARGUMENT, "an array in a manual region is cut along a manual axis"));
  }
  Holders holders = {product, partitions / product->count, ARENA_NEW(partitioner->arena, int64_t, partitions),
                     ARENA_NEW(partitioner->arena, int64_t, partitions)};
  int64_t *seen = ARENA_NEW(partitioner->arena, int64_t, product->count);
  for (int partition = 0; partition < partitions; partition++) {
    int64_t place = product->places[partition];
    holders.copy_of[partition] = seen[place]++;
    holders.partitions[place * holders.copies + holders.copy_of[partition]] = partition;
  }
  return holders;
}

int64_t holder_for(const Holders *holders, int partition, int64_t place) {
  return holders->partitions[place * holders->copies + holders->copy_of[partition]];
}

Groups groups_of_terms(Partitioner *partitioner, Layout layout) {
  Holders holders = holders_of(partitioner, layout);
  int partitions = partitioner->cuts.partitions;
  int size = grid_size(partitioner->builder.module);
  int64_t terms = layout.terms->count;
  int64_t *members = ARENA_NEW(partitioner->arena, int64_t, size);
  for (int device = 0; device < size; device++) {
    int partition = device % partitions;
    int64_t place = holders.product->places[partition];
    int64_t group = place / terms * holders.copies + holders.copy_of[partition];
    members[device - partition + group * terms + place % terms] = device;
  }
  return (Groups){{members, size}, (int)terms};
}

Exchange exchange_of_partitions(Partitioner *partitioner, const int64_t *sources, int64_t width,
                                const int64_t *pieces) {
  Arena *arena = partitioner->arena;
  int partitions = partitioner->cuts.partitions;
  int size = grid_size(partitioner->builder.module);
  VECTOR(int64_t) lists = {0};
  int64_t *firsts = ARENA_NEW(arena, int64_t, size);
  int64_t *device_pieces = ARENA_NEW(arena, int64_t, size);
  // Devices with the same sources share one list, as the members of a group do.
  Map firsts_by_list = {.arena = arena};
  for (int device = 0; device < size; device++) {
    int partition = device % partitions;
    Integers list =
        list_shifted(arena, (Integers){sources + partition * width, (int)width}, device - partition);
    const int64_t *first = map_get(&firsts_by_list, list.items, sizeof *list.items * (size_t)width);
    firsts[device] = first ? *first : lists.count;
    device_pieces[device] = pieces[partition];
    if (!first) {
      map_put(&firsts_by_list, list.items, sizeof *list.items * (size_t)width, &firsts[device]);
      FOR_EACH (source, list) {
        VECTOR_PUSH(arena, lists, source);
      }
    }
  }
  return (Exchange){.width = width,
                    .sources = {lists.items, lists.count},
                    .first_sources = {firsts, size},
                    .pieces = {device_pieces, size}};
}

Value *entry_at_place(Partitioner *partitioner, const Cut *cut, const int64_t *table) {
  int size = grid_size(partitioner->builder.module);
  int64_t *entries = ARENA_NEW(partitioner->arena, int64_t, size);
  for (int device = 0; device < size; device++) {
    entries[device] = table[cut->places[device % partitioner->cuts.partitions]];
  }
  return device_entry(&partitioner->builder, TYPE_S64, (Integers){entries, size});
}

Value *place_times(Partitioner *partitioner, const Cut *cut, int64_t stride) {
  int64_t *table = ARENA_NEW(partitioner->arena, int64_t, cut->count);
  for (int64_t place = 0; place < cut->count; place++) {
    table[place] = place * stride;
  }
  return entry_at_place(partitioner, cut, table);
}

Value *additive_identity(Builder *builder, ElementType type) {
  Value *zero = build_float(builder, scalar_shape(type), 0);
  bool has_signed_zero = type_kind(type) == KIND_FLOAT || type_kind(type) == KIND_COMPLEX;
  return has_signed_zero ? build_unary(builder, OP_NEGATE, zero) : zero;
}

Value *in_first_term(Partitioner *partitioner, Value *shard, const Cut *terms) {
  Builder *builder = &partitioner->builder;
  Value *is_later = build_convert(builder, place_times(partitioner, terms, 1), TYPE_BOOL);
  return build_select(builder, build_splat(builder, is_later, sizes_of(shard)),
                      build_splat(builder, additive_identity(builder, shard->shape.type), sizes_of(shard)),
                      shard);
}
