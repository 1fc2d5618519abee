// HLO's replica groups, as the table that StableHLO has.
#include "base/integers.h"
#include "hlo/readers/hlo_text.h"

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

Attribute scan_hlo_groups(Scanner *scanner) {
  if (scan_sees(scanner, "{")) {
    return scan_listed_groups(scanner);
  }
  if (scan_sees(scanner, "[")) {
    return scan_counted_groups(scanner);
  }
  skip_hlo_value(scanner);
  return (Attribute){.kind = ATTRIBUTE_OPAQUE};
}
