// How partitions share arrays. A cut deals the partitions out evenly to `count` places: it is a mesh axis, a
// part of one, or a product of them. Needing no mesh, it serves for Shardy's shardings and HLO's alike, and
// for programs that mix meshes. Equal cuts are one object, and each operation on them is worked out only
// once.
#pragma once

#include "base/map.h"
#include "hlo/ir.h"

typedef struct {
  int64_t count;
  const int64_t *places; // By partition.
} Cut;

// The arena owns all its cuts.
typedef struct {
  Arena *arena;
  int partitions;
  const Cut *whole; // Into one place.
  Map by_places;
  Map products;
  Map parts;
} Cuts;

Cuts cuts_create(Arena *arena, int partitions);

// One row of an annotation.
const Cut *annotation_cut(Cuts *cuts, const Annotation *annotation, int row);

// Cuts each place of `major` by `minor`. It is NULL if the two share an axis, or if either is NULL.
const Cut *cut_product(Cuts *cuts, const Cut *major, const Cut *minor);

// The two cuts of which it is the product. `major_count` divides its count.
const Cut *cut_major(Cuts *cuts, const Cut *cut, int64_t major_count);
const Cut *cut_minor(Cuts *cuts, const Cut *cut, int64_t major_count);

bool cut_begins_with(Cuts *cuts, const Cut *cut, const Cut *major);

// Extends `current` as far towards `wanted` as it can without sharing an axis with `*used`, which includes
// `current` and gains the extension.
const Cut *cut_extended(Cuts *cuts, const Cut *current, const Cut *wanted, const Cut **used);

// How one array is held. A dimension that its cut does not divide is padded at its end, with anything.
typedef struct {
  int rank;
  const Cut **dimensions; // Copies of a layout share them, unless `layout_copy` made them.
  const Cut *terms;       // The shards along it add up to the tile.
  const Cut *manual;      // The instances of the manual region, between which nothing may pass.
} Layout;

Layout whole_layout(Cuts *cuts, int rank);
Layout layout_copy(Cuts *cuts, Layout layout);
Layout annotation_layout(Cuts *cuts, const Annotation *annotation);
bool layouts_match(Layout left, Layout right); // In their dimensions and terms.

// The product of `manual`, the dimensions and the terms, or NULL if any two share an axis.
const Cut *layout_product(Cuts *cuts, Layout layout);

// Of two views of one manual region, the one that knows more of it.
static inline const Cut *finer_cut(const Cut *left, const Cut *right) {
  return right->count > left->count ? right : left;
}

Shape shard_shape(Arena *arena, Shape whole, Layout layout);
