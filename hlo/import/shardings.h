// Sharding annotations, Shardy's and HLO's, become `sharding` ops for the partitioner. With one partition
// they are not even read.
#pragma once

#include "hlo/collectives.h"
#include "hlo/import/importer.h"

// An annotation while it is read. Its rows are those of an `Annotation`.
typedef struct Tiling {
  int rank;
  int partitions;
  int64_t *counts;
  int64_t *places;
  VECTOR(int64_t) open_dimensions;
} Tiling;

static inline int terms_row(const Tiling *tiling) {
  return tiling->rank;
}

static inline int manual_row(const Tiling *tiling) {
  return tiling->rank + 1;
}

static inline Integers row_places(const Tiling *tiling, int row) {
  return (Integers){tiling->places + (ptrdiff_t)row * tiling->partitions, tiling->partitions};
}

// ---- shardings.c

Tiling whole_tiling(const Call *call, int rank);

// Cuts each part of a row into `count` more, of which `places` gives each partition one.
void cut_row(const Call *call, Tiling *tiling, int row, int64_t count, const int64_t *places);

// `attributes` are those of a parameter or a result of the entry function, and `leaf` counts within it.
Value *annotate_parameter(Call *call, Value *parameter, AttributeList attributes, int leaf);
Value *annotate_result(Call *call, Value *result, AttributeList attributes, int leaf);

// Gives the call's results the shardings that its op has, if any.
void annotate_results(Call *call);

// Whether all devices run the op as one logical device, so that only the first may reach the host.
bool is_logically_one_device(const Call *call);

// ---- shardy.c

// With `manual_axes`, which names some of the mesh's axes, the others do not count.
Tiling read_shardy_tiling(const Call *call, const Attribute *sharding, int rank,
                          const AttributeList *manual_axes);

// Cuts a row by the named axes of the sharding's mesh.
void cut_by_named_axes(const Call *call, const Attribute *sharding, AttributeList names, Tiling *tiling,
                       int row);

// The groups of partitions along the `axes` of a `mesh`, which are a dictionary's members.
Groups read_mesh_groups(const Call *call, const Attribute *dictionary);

// The members of a list with a sharding for each value.
AttributeList get_shardy_list(const Call *call, const char *name);

// ---- hlo_shardings.c

// The text of each leaf's sharding, in one such as "{{replicated}, {devices=[2,1]<=[2]}}". A lone sharding
// stands for all leaves.
typedef VECTOR(const char *) HloShardings;
HloShardings split_hlo_sharding(const Call *call, const char *text);

Tiling read_hlo_tiling(const Call *call, const char *text, int rank);
