// HLO's replica groups, as the table or the mesh axes that StableHLO has.
#include "base/integers.h"
#include "hlo/readers/hlo_text.h"
#include "hlo/readers/making.h"

static Attribute make_table(Scanner *scanner, int64_t rows, int64_t columns, int64_t **out_ids) {
  if (rows < 0 || columns < 0 || rows > MAX_GRID_SIZE || columns > MAX_GRID_SIZE) {
    scan_fail(scanner, "replica groups are above the limit of %d devices", MAX_GRID_SIZE);
  }
  *out_ids = ARENA_NEW(scanner->arena, int64_t, rows * columns);
  Shape shape = shape_make(scanner->arena, TYPE_S64, 2, (int64_t[]){rows, columns});
  return (Attribute){.kind = ATTRIBUTE_LITERAL, .literal = {shape, *out_ids}};
}

// As in "{{0,1},{2}}".
static Attribute scan_listed_groups(Scanner *scanner) {
  VECTOR(Integers) groups = {0};
  int64_t longest = 0;
  scan_expect(scanner, "{");
  while (scan_list_goes_on(scanner, "}", groups.count)) {
    VECTOR_PUSH(scanner->arena, groups, scan_integers(scanner, "{", "}"));
    longest = larger(longest, groups.items[groups.count - 1].count);
  }
  int64_t *ids;
  Attribute table = make_table(scanner, groups.count, longest, &ids);
  FOR_EACH (group, groups) {
    for (int position = 0; position < longest; position++) {
      *ids++ = position < group.count ? group.items[position] : -1;
    }
  }
  return table;
}

Integers scan_hlo_counted_ids(Scanner *scanner) {
  Integers sizes = scan_integers(scanner, "[", "]");
  Integers order = scan_accept(scanner, "T") ? scan_integers(scanner, "(", ")")
                                             : integers_range(scanner->arena, 0, sizes.count);
  Shape shape = shape_of(TYPE_S32, sizes);
  scan_try(scanner, shape_check(shape, MAX_PROGRAM_RANK));
  int64_t count = shape_element_count(shape);
  bool fits = order.count == sizes.count && count > 0;
  for (int dimension = 0; dimension < sizes.count; dimension++) {
    fits = fits && integers_find(order, dimension) >= 0;
  }
  if (!fits) {
    scan_fail(scanner, "the sizes of a list of devices do not fit together");
  }
  if (count > MAX_GRID_SIZE) {
    scan_fail(scanner, "a list of devices is above the limit of %d", MAX_GRID_SIZE);
  }
  int64_t *ids = ARENA_NEW(scanner->arena, int64_t, count);
  int64_t period = count;
  FOR_EACH (dimension, order) {
    Integers later = {sizes.items + dimension + 1, sizes.count - (int)dimension - 1};
    int64_t stride = shape_element_count(shape_of(TYPE_S32, later));
    period /= sizes.items[dimension];
    for (int64_t position = 0; position < count; position++) {
      ids[position] += position / period % sizes.items[dimension] * stride;
    }
  }
  return (Integers){ids, (int)count};
}

// As in "[2,4]<=[4,2]T(1,0)".
static Attribute scan_counted_groups(Scanner *scanner) {
  Integers grouping = scan_integers(scanner, "[", "]");
  scan_expect(scanner, "<=");
  Integers members = scan_hlo_counted_ids(scanner);
  int64_t *ids;
  Attribute table = make_table(scanner, grouping.count == 2 ? grouping.items[0] : 0,
                               grouping.count == 2 ? grouping.items[1] : 0, &ids);
  if (members.count != shape_element_count(table.literal.shape)) {
    scan_fail(scanner, "the sizes of replica groups do not fit together");
  }
  table.literal.bytes = members.items;
  return table;
}

static void add_member(Scanner *scanner, Attribute *list, const char *name, Attribute member) {
  member.name = name;
  VECTOR_PUSH(scanner->arena, list->items, member);
}

// As in "['a'=2,'b'=4]" for a mesh, or "{'a','b':(2)2}" for some of its axes.
static Attribute scan_axes(Scanner *scanner, const char *opening, const char *closing) {
  Attribute axes = {.kind = ATTRIBUTE_ARRAY};
  scan_expect(scanner, opening);
  while (scan_list_goes_on(scanner, closing, axes.items.count)) {
    Attribute axis = {.kind = ATTRIBUTE_DICTIONARY};
    scan_expect(scanner, "'");
    add_member(scanner, &axis, "name",
               attribute_from_string(word_copy(scanner->arena, scan_word(scanner, "-"))));
    scan_expect(scanner, "'");
    if (scan_accept(scanner, "=")) {
      add_member(scanner, &axis, "size", attribute_from_integer(scan_size(scanner)));
    } else if (scan_accept(scanner, ":(")) {
      Attribute part = {.kind = ATTRIBUTE_DICTIONARY};
      add_member(scanner, &part, "pre_size", attribute_from_integer(scan_size(scanner)));
      scan_expect(scanner, ")");
      add_member(scanner, &part, "size", attribute_from_integer(scan_size(scanner)));
      add_member(scanner, &axis, "sub_axis_info", part);
    }
    add_member(scanner, &axes, NULL, axis);
  }
  return axes;
}

// As in "([2,2]T(1,0))" or "(0,2,1,3)".
static Integers scan_device_ids(Scanner *scanner) {
  if (!scan_sees(scanner, "([")) {
    return scan_integers(scanner, "(", ")");
  }
  scan_expect(scanner, "(");
  Integers ids = scan_hlo_counted_ids(scanner);
  scan_expect(scanner, ")");
  return ids;
}

// As in "['a'=2,'b'=2], device_ids=(0,2,1,3) {'a'}". It gives the dictionary that StableHLO has.
static Attribute scan_mesh_groups(Scanner *scanner) {
  Attribute mesh = {.kind = ATTRIBUTE_DICTIONARY};
  add_member(scanner, &mesh, "axes", scan_axes(scanner, "[", "]"));
  if (scan_accept(scanner, ",")) {
    scan_expect(scanner, "device_ids=");
    add_member(scanner, &mesh, "device_ids", attribute_from_integers(scan_device_ids(scanner)));
  }
  Attribute groups = {.kind = ATTRIBUTE_DICTIONARY};
  add_member(scanner, &groups, "mesh", mesh);
  add_member(scanner, &groups, "axes", scan_axes(scanner, "{", "}"));
  return groups;
}

Attribute scan_hlo_groups(Scanner *scanner) {
  if (scan_accept(scanner, "mesh")) {
    return scan_mesh_groups(scanner);
  }
  if (scan_sees(scanner, "{")) {
    return scan_listed_groups(scanner);
  }
  if (scan_sees(scanner, "[")) {
    return scan_counted_groups(scanner);
  }
  skip_hlo_value(scanner);
  return (Attribute){.kind = ATTRIBUTE_OPAQUE};
}
