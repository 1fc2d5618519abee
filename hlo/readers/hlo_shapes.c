// Shapes in HLO text: "f32[2,<=3]{1,0}", "token[]", and tuples of them in parentheses.
#include "hlo/readers/hlo_text.h"

static ElementType scan_element_type(Scanner *scanner) {
  Scanner start = *scanner;
  Word name = scan_word(scanner, "");
  for (ElementType type = 0; type < TYPE_COUNT; type++) {
    if (word_is(name, type_name(type))) {
      return type;
    }
  }
  scan_fail_expecting(&start, "a supported element type");
}

// A computation's body can also follow a shape, but starts with a name.
static bool sees_layout(Scanner *scanner) {
  Scanner ahead = *scanner;
  if (!scan_accept(&ahead, "{")) {
    return false;
  }
  char first = scan_peek(&ahead);
  return (first >= '0' && first <= '9') || first == ':' || first == '}';
}

// After the colon come letters with arguments. Only "S", the memory space, leaves the elements in place.
static bool scan_layout_details(Scanner *scanner) {
  bool is_dense = true;
  while (!scan_sees(scanner, "}")) {
    if (!scan_sees(scanner, "(")) {
      Word letters = scan_word(scanner, "#*");
      if (letters.length == 0) {
        scan_fail_expecting(scanner, "'}'");
      }
      is_dense &= word_is(letters, "S");
    }
    if (scan_sees(scanner, "(")) {
      scan_skip_group(scanner);
    }
  }
  return is_dense;
}

static Layout scan_layout(Scanner *scanner, int rank) {
  VECTOR(int64_t) order = {0};
  bool is_listed[MAX_PROGRAM_RANK] = {false};
  scan_expect(scanner, "{");
  while (order.count < rank) {
    if (order.count > 0) {
      scan_expect(scanner, ",");
    }
    int64_t dimension = scan_size(scanner);
    if (dimension >= rank || is_listed[dimension]) {
      scan_fail(scanner, "a layout must list each dimension once");
    }
    is_listed[dimension] = true;
    VECTOR_PUSH(scanner->arena, order, dimension);
  }
  bool is_dense = !scan_accept(scanner, ":") || scan_layout_details(scanner);
  scan_expect(scanner, "}");
  bool is_permuted = false;
  FOR_EACH (dimension, order) {
    is_permuted |= dimension != rank - 1 - dimension_position;
  }
  return (Layout){{order.items, order.count}, is_dense, is_permuted};
}

static const GenericType *scan_array_shape(Scanner *scanner, Layout *out_layout) {
  int64_t sizes[MAX_PROGRAM_RANK];
  int64_t bounds[MAX_PROGRAM_RANK];
  Shape shape = {scan_element_type(scanner), 0, sizes};
  scan_expect(scanner, "[");
  for (; scan_list_goes_on(scanner, "]", shape.rank); shape.rank++) {
    if (shape.rank == MAX_PROGRAM_RANK) {
      scan_fail(scanner, "the rank is above the limit of %d", MAX_PROGRAM_RANK);
    }
    bool is_bounded = scan_accept(scanner, "<=");
    bounds[shape.rank] = is_bounded ? scan_size(scanner) : DYNAMIC_SIZE;
    sizes[shape.rank] = is_bounded || scan_accept(scanner, "?") ? DYNAMIC_SIZE : scan_size(scanner);
  }
  const GenericType *type = NULL;
  scan_try(scanner, generic_array_type(scanner->arena, shape, bounds, &type));
  if (sees_layout(scanner)) {
    *out_layout = scan_layout(scanner, shape.rank);
  }
  return type;
}

const GenericType *scan_hlo_shape(Scanner *scanner, Layout *out_layout) {
  *out_layout = (Layout){.is_dense = true};
  if (!scan_accept(scanner, "(")) {
    return scan_array_shape(scanner, out_layout);
  }
  VECTOR(const GenericType *) children = {0};
  scan_enter(scanner);
  while (scan_list_goes_on(scanner, ")", children.count)) {
    Layout child_layout;
    VECTOR_PUSH(scanner->arena, children, scan_hlo_shape(scanner, &child_layout));
    out_layout->is_permuted |= child_layout.is_permuted;
  }
  scan_leave(scanner);
  const GenericType *type = NULL;
  scan_try(scanner, generic_tuple_type(scanner->arena, children.items, children.count, &type));
  return type;
}

bool scan_sees_hlo_shape(Scanner *scanner) {
  Scanner ahead = *scanner;
  return scan_sees(&ahead, "(") || (scan_word(&ahead, "").length > 0 && scan_sees(&ahead, "["));
}
