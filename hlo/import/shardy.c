// Shardy's meshes and shardings, in the form that the readers of bytecode and of text both give them.
#include <string.h>

#include "hlo/import/shardings.h"

// The call, with a dictionary for its attributes.
static Call fields_of(const Call *call, const Attribute *dictionary) {
  REQUIRE(call, dictionary && dictionary->kind == ATTRIBUTE_DICTIONARY,
          "a sharding, or its mesh, is missing or malformed");
  Call fields = *call;
  fields.attributes = dictionary->items;
  return fields;
}

static Call mesh_of(const Call *sharding) {
  const Attribute *mesh = attribute_find(sharding->attributes, "mesh");
  if (mesh && mesh->kind == ATTRIBUTE_STRING) {
    mesh = attribute_find(sharding->importer->program->meshes, mesh->string);
  }
  return fields_of(sharding, mesh);
}

static bool lists_name(AttributeList names, const char *name) {
  FOR_EACH (item, names) {
    if (item.kind == ATTRIBUTE_STRING && strcmp(item.string, name) == 0) {
      return true;
    }
  }
  return false;
}

// Cuts a row by an axis whose neighbours stand `stride` apart in the mesh.
static void cut_by_stride(const Call *mesh, Tiling *tiling, int row, int64_t count, int64_t stride) {
  Integers ids = get_integers(mesh, "device_ids");
  int64_t *places = ARENA_NEW(mesh->arena, int64_t, tiling->partitions);
  for (int partition = 0; partition < tiling->partitions; partition++) {
    int position = ids.count ? integers_find(ids, partition) : partition;
    REQUIRE(mesh, position >= 0 && (ids.count == 0 || ids.count == tiling->partitions),
            "a mesh must list each partition once");
    places[partition] = position / stride % count;
  }
  cut_row(mesh, tiling, row, count, places);
}

// `part` is empty for the whole axis.
static void cut_by_axis(const Call *mesh, const char *name, AttributeList part, Tiling *tiling, int row) {
  int64_t rest = tiling->partitions;
  AttributeList axes = get_items(mesh, "axes");
  FOR_EACH (item, axes) {
    Call axis = fields_of(mesh, &item);
    int64_t size = get_integer(&axis, "size");
    REQUIRE(mesh, size > 0 && rest % size == 0, "a mesh does not fit %d partitions", tiling->partitions);
    if (strcmp(get_string(&axis, "name"), name) != 0) {
      rest /= size;
      continue;
    }
    axis.attributes = part;
    int64_t before = get_integer_or(&axis, "pre_size", 1);
    int64_t taken = get_integer_or(&axis, "size", size);
    REQUIRE(mesh, before > 0 && taken > 0 && size % before == 0 && size / before % taken == 0,
            "a part of a mesh axis does not fit in it");
    cut_by_stride(mesh, tiling, row, taken, rest / before / taken);
    return;
  }
  call_fail(mesh, "the mesh has no axis \"%s\"", name);
}

static void cut_by_references(const Call *mesh, AttributeList references, const AttributeList *manual_axes,
                              Tiling *tiling, int row) {
  FOR_EACH (item, references) {
    Call reference = fields_of(mesh, &item);
    const char *name = get_string(&reference, "name");
    if (!manual_axes || lists_name(*manual_axes, name)) {
      cut_by_axis(mesh, name, get_items(&reference, "sub_axis_info"), tiling, row);
    }
  }
}

Tiling read_shardy_tiling(const Call *call, const Attribute *sharding, int rank,
                          const AttributeList *manual_axes) {
  Call fields = fields_of(call, sharding);
  Call mesh = mesh_of(&fields);
  AttributeList dimensions = get_items(&fields, "dimensions");
  REQUIRE(call, dimensions.count == 0 || dimensions.count == rank, "a sharding's rank is not its array's");
  Tiling tiling = whole_tiling(call, rank);
  FOR_EACH (item, dimensions) {
    Call dimension = fields_of(call, &item);
    cut_by_references(&mesh, get_items(&dimension, "axes"), manual_axes, &tiling, item_position);
    if (!get_integer_or(&dimension, "is_closed", 1)) {
      VECTOR_PUSH(call->arena, tiling.open_dimensions, item_position);
    }
  }
  cut_by_references(&mesh, get_items(&fields, "unreduced_axes"), manual_axes, &tiling, terms_row(&tiling));
  if (tiling.counts[terms_row(&tiling)] > 1 && get_integer_or(&fields, "reduction", 0)) {
    call_refuse(call, "an unreduced array is supported only as a sum");
  }
  return tiling;
}

void cut_by_named_axes(const Call *call, const Attribute *sharding, AttributeList names, Tiling *tiling,
                       int row) {
  Call fields = fields_of(call, sharding);
  Call mesh = mesh_of(&fields);
  AttributeList axes = get_items(&mesh, "axes");
  FOR_EACH (item, axes) {
    Call axis = fields_of(call, &item);
    const char *name = get_string(&axis, "name");
    if (lists_name(names, name)) {
      cut_by_axis(&mesh, name, (AttributeList){0}, tiling, row);
    }
  }
}

Groups read_mesh_groups(const Call *call, const Attribute *dictionary) {
  Call fields = fields_of(call, dictionary);
  Call mesh = mesh_of(&fields);
  Integers ids = get_integers(&mesh, "device_ids");
  // Without the ids, the places are by position in the mesh, in whose order the groups lie.
  set_attribute(&mesh, "device_ids", (Attribute){.kind = ATTRIBUTE_INTEGERS});
  Tiling tiling = whole_tiling(call, 1);
  cut_by_references(&mesh, get_items(&fields, "axes"), NULL, &tiling, 0);
  REQUIRE(call, ids.count == 0 || ids.count == tiling.partitions, "a mesh must list each partition once");
  int64_t size = tiling.counts[0];
  int64_t *members = ARENA_NEW(call->arena, int64_t, tiling.partitions);
  int64_t *seen = ARENA_NEW(call->arena, int64_t, size);
  Integers places = row_places(&tiling, 0);
  FOR_EACH (place, places) {
    int64_t group = seen[place]++;
    REQUIRE(call, group < tiling.partitions / size, "its groups use a mesh axis twice");
    members[group * size + place] = ids.count ? ids.items[place_position] : place_position;
  }
  return (Groups){{members, tiling.partitions}, (int)size};
}

AttributeList get_shardy_list(const Call *call, const char *name) {
  Call list = fields_of(call, attribute_find(call->attributes, name));
  return get_items(&list, "shardings");
}
