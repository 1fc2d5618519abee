#include "compiler/sharding/cuts.h"

#include "base/integers.h"
#include "hlo/limits.h"

// Remembers that a product does not exist.
static const Cut NO_PRODUCT;

// NULL unless every place has as many partitions.
static const Cut *make_cut(Cuts *cuts, int64_t count, const int64_t *places) {
  if (cuts->partitions % count) {
    return NULL;
  }
  int tally[MAX_GRID_SIZE] = {0};
  for (int partition = 0; partition < cuts->partitions; partition++) {
    if (++tally[places[partition]] > cuts->partitions / count) {
      return NULL;
    }
  }
  size_t size = sizeof *places * (size_t)cuts->partitions;
  const Cut *cut = map_get(&cuts->by_places, places, size);
  if (!cut) {
    cut = arena_copy(cuts->arena, &(Cut){count, arena_copy(cuts->arena, places, size)}, sizeof *cut);
    map_put(&cuts->by_places, places, size, cut);
  }
  return cut;
}

Cuts cuts_create(Arena *arena, int partitions) {
  Map empty = {.arena = arena};
  Cuts cuts = {arena, partitions, NULL, empty, empty, empty};
  cuts.whole = make_cut(&cuts, 1, ARENA_NEW(arena, int64_t, partitions));
  return cuts;
}

const Cut *annotation_cut(Cuts *cuts, const Annotation *annotation, int row) {
  int64_t count = annotation->counts.items[row];
  return count == 1 ? cuts->whole
                    : make_cut(cuts, count, annotation->places.items + (ptrdiff_t)row * cuts->partitions);
}

const Cut *cut_product(Cuts *cuts, const Cut *major, const Cut *minor) {
  if (!major || !minor) {
    return NULL;
  }
  if (major->count == 1 || minor->count == 1) {
    return finer_cut(major, minor);
  }
  const Cut *key[] = {major, minor};
  const Cut *product = map_get(&cuts->products, (const void *)key, sizeof key);
  if (!product) {
    int64_t places[MAX_GRID_SIZE];
    for (int partition = 0; partition < cuts->partitions; partition++) {
      places[partition] = major->places[partition] * minor->count + minor->places[partition];
    }
    product = make_cut(cuts, major->count * minor->count, places);
    product = product ? product : &NO_PRODUCT;
    map_put(&cuts->products, (const void *)key, sizeof key, product);
  }
  return product == &NO_PRODUCT ? NULL : product;
}

// The cut whose places are this one's, divided by `stride`, modulo `count`.
static const Cut *part_of(Cuts *cuts, const Cut *cut, int64_t stride, int64_t count) {
  if (count == 1 || count == cut->count) {
    return count == 1 ? cuts->whole : cut;
  }
  int64_t key[] = {(intptr_t)cut, stride, count};
  const Cut *part = map_get(&cuts->parts, key, sizeof key);
  if (!part) {
    int64_t places[MAX_GRID_SIZE];
    for (int partition = 0; partition < cuts->partitions; partition++) {
      places[partition] = cut->places[partition] / stride % count;
    }
    part = make_cut(cuts, count, places);
    map_put(&cuts->parts, key, sizeof key, part);
  }
  return part;
}

const Cut *cut_major(Cuts *cuts, const Cut *cut, int64_t major_count) {
  return part_of(cuts, cut, cut->count / major_count, major_count);
}

const Cut *cut_minor(Cuts *cuts, const Cut *cut, int64_t major_count) {
  return part_of(cuts, cut, 1, cut->count / major_count);
}

bool cut_begins_with(Cuts *cuts, const Cut *cut, const Cut *major) {
  return cut->count % major->count == 0 && cut_major(cuts, cut, major->count) == major;
}

const Cut *cut_extended(Cuts *cuts, const Cut *current, const Cut *wanted, const Cut **used) {
  if (!cut_begins_with(cuts, wanted, current)) {
    return current;
  }
  const Cut *rest = cut_minor(cuts, wanted, current->count);
  for (int64_t count = rest->count; count > 1; count--) {
    const Cut *product = rest->count % count ? NULL : cut_product(cuts, *used, cut_major(cuts, rest, count));
    if (product) {
      *used = product;
      return cut_major(cuts, wanted, current->count * count);
    }
  }
  return current;
}

// ---- Layouts

Layout whole_layout(Cuts *cuts, int rank) {
  Layout layout = {rank, ARENA_NEW(cuts->arena, const Cut *, rank), cuts->whole, cuts->whole};
  for (int dimension = 0; dimension < rank; dimension++) {
    layout.dimensions[dimension] = cuts->whole;
  }
  return layout;
}

Layout layout_copy(Cuts *cuts, Layout layout) {
  const Cut **dimensions = ARENA_NEW(cuts->arena, const Cut *, layout.rank);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    dimensions[dimension] = layout.dimensions[dimension];
  }
  layout.dimensions = dimensions;
  return layout;
}

Layout annotation_layout(Cuts *cuts, const Annotation *annotation) {
  Layout layout = whole_layout(cuts, annotation->counts.count - ROWS_AFTER_DIMENSIONS);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    layout.dimensions[dimension] = annotation_cut(cuts, annotation, dimension);
  }
  layout.terms = annotation_cut(cuts, annotation, layout.rank);
  layout.manual = annotation_cut(cuts, annotation, layout.rank + 1);
  return layout;
}

bool layouts_match(Layout left, Layout right) {
  for (int dimension = 0; dimension < left.rank; dimension++) {
    if (left.dimensions[dimension] != right.dimensions[dimension]) {
      return false;
    }
  }
  return left.terms == right.terms;
}

const Cut *layout_product(Cuts *cuts, Layout layout) {
  const Cut *product = layout.manual;
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    product = cut_product(cuts, product, layout.dimensions[dimension]);
  }
  return cut_product(cuts, product, layout.terms);
}

Shape shard_shape(Arena *arena, Shape whole, Layout layout) {
  int64_t *sizes = ARENA_NEW(arena, int64_t, whole.rank);
  for (int dimension = 0; dimension < whole.rank; dimension++) {
    sizes[dimension] = divide_up(whole.sizes[dimension], layout.dimensions[dimension]->count);
  }
  return (Shape){whole.type, whole.rank, sizes};
}
