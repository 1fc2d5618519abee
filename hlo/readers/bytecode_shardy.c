// Shardy's attributes in bytecode, and VHLO's own for meshes. Each becomes a dictionary of the members that
// the importer reads.
#include <string.h>

#include "hlo/readers/bytecode.h"
#include "hlo/readers/making.h"

typedef enum {
  AS_STRING,
  AS_BOOL,
  AS_NUMBER,
  AS_NUMBERS,
  AS_ATTRIBUTE,
  AS_OPTIONAL,  // An attribute's index, with a flag in it.
  AS_ANNOUNCED, // A flag, and then if that is set an attribute.
  AS_LIST,
} Encoding;

typedef struct {
  const char *name;
  Encoding encoding;
} Member;

enum { MOST_MEMBERS = 5 };

#define SHARDING                                                                                             \
  {"mesh", AS_ATTRIBUTE}, {"dimensions", AS_LIST}, {                                                         \
    "replicated_axes", AS_LIST                                                                               \
  }

// By the attribute's code.
static const Member SHARDY_LAYOUTS[][MOST_MEMBERS + 1] = {
    [0] = {{"names", AS_LIST}},
    [1] = {{"name", AS_STRING}, {"size", AS_NUMBER}},
    [2] = {{"axes", AS_LIST}, {"device_ids", AS_NUMBERS}},
    [3] = {{"pre_size", AS_NUMBER}, {"size", AS_NUMBER}},
    [4] = {{"name", AS_STRING}, {"sub_axis_info", AS_OPTIONAL}},
    [5] = {{"axes", AS_LIST}, {"is_closed", AS_BOOL}},
    [6] = {SHARDING},
    [7] = {{"shardings", AS_LIST}},
    [15] = {SHARDING, {"unreduced_axes", AS_LIST}},
    [16] = {{"shardings", AS_LIST}},
    [17] = {SHARDING, {"unreduced_axes", AS_LIST}, {"reduction", AS_NUMBER}},
};

static const Member VHLO_LAYOUTS[][MOST_MEMBERS + 1] = {
    [21] = {{"pre_size", AS_NUMBER}, {"size", AS_NUMBER}},
    [22] = {{"name", AS_ATTRIBUTE}, {"sub_axis_info", AS_ANNOUNCED}},
    [23] = {{"mesh", AS_ATTRIBUTE}, {"axes", AS_ATTRIBUTE}},
    [24] = {{"name", AS_ATTRIBUTE}, {"size", AS_NUMBER}},
    [25] = {{"axes", AS_ATTRIBUTE}, {"device_ids", AS_OPTIONAL}},
};

static const Attribute ABSENT = {.kind = ATTRIBUTE_ARRAY};

static Attribute read_member(Cursor *cursor, Encoding encoding) {
  switch (encoding) {
  case AS_STRING:
    return attribute_from_string(cursor_string(cursor));
  case AS_BOOL:
    return attribute_from_integer(cursor_byte(cursor));
  case AS_NUMBER:
    return attribute_from_integer(cursor_signed_number(cursor));
  case AS_NUMBERS:
    return attribute_from_integers(cursor_integers(cursor));
  case AS_ATTRIBUTE:
    return bytecode_attribute(cursor, cursor_number(cursor));
  case AS_OPTIONAL: {
    bool is_present;
    uint64_t index = cursor_flagged_number(cursor, &is_present);
    return is_present ? bytecode_attribute(cursor, index) : ABSENT;
  }
  case AS_ANNOUNCED:
    return cursor_number(cursor) ? bytecode_attribute(cursor, cursor_number(cursor)) : ABSENT;
  default:
    return bytecode_list(cursor, ATTRIBUTE_ARRAY);
  }
}

static Attribute read_members(Cursor *cursor, const Member *members) {
  if (!members || !members->name) {
    return (Attribute){.kind = ATTRIBUTE_OPAQUE};
  }
  Attribute dictionary = {.kind = ATTRIBUTE_DICTIONARY};
  for (const Member *member = members; member->name; member++) {
    Attribute item = read_member(cursor, member->encoding);
    item.name = member->name;
    VECTOR_PUSH(cursor->bytecode->program->arena, dictionary.items, item);
  }
  return dictionary;
}

Attribute shardy_attribute(Cursor *cursor) {
  uint64_t code = cursor_number(cursor);
  return read_members(cursor, code < COUNT_OF(SHARDY_LAYOUTS) ? SHARDY_LAYOUTS[code] : NULL);
}

Attribute vhlo_mesh_attribute(Cursor *cursor, uint64_t code) {
  return read_members(cursor, code < COUNT_OF(VHLO_LAYOUTS) ? VHLO_LAYOUTS[code] : NULL);
}

const char *const *shardy_properties(const char *op_name) {
  static const char *const OPS[][MOST_MEMBERS] = {
      {"sdy.mesh", "mesh", "sym_name"},
      {"sdy.manual_computation", "in_shardings", "manual_axes", "out_shardings"},
      {"sdy.sharding_constraint", "sharding"},
      {"sdy.reshard", "sharding"},
  };
  for (int op = 0; op < COUNT_OF(OPS); op++) {
    if (strcmp(OPS[op][0], op_name) == 0) {
      return &OPS[op][1];
    }
  }
  return NULL;
}
