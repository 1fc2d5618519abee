#include "hlo/printer.h"

#include <inttypes.h>

#include "base/element.h"
#include "base/integers.h"
#include "hlo/op_table.h"

enum { MAX_SHOWN_ELEMENTS = 8, INDENT = 2, FLOAT_DIGITS = 9, DOUBLE_DIGITS = 17 };

static void print_element(Text *text, ElementType type, const char *element) {
  ElementType part = type_real_part(type);
  switch (type_kind(type)) {
  case KIND_TOKEN:
    break;
  case KIND_COMPLEX:
    text_append(text, "(");
    print_element(text, part, element);
    text_append(text, ", ");
    print_element(text, part, element + type_bytes(part));
    text_append(text, ")");
    break;
  case KIND_FLOAT:
    text_append(text, "%.*g", type == TYPE_F64 ? DOUBLE_DIGITS : FLOAT_DIGITS,
                element_to_double(type, element));
    break;
  case KIND_UNSIGNED:
    text_append(text, "%" PRIu64, (uint64_t)element_to_integer(type, element));
    break;
  default:
    text_append(text, "%" PRId64, element_to_integer(type, element));
  }
}

static void print_literal(Text *text, const Literal *literal) {
  if (literal->is_splat) {
    print_element(text, literal->shape.type, literal->bytes);
    return;
  }
  int64_t count = shape_element_count(literal->shape);
  text_append(text, "[");
  for (int64_t position = 0; position < smaller(count, MAX_SHOWN_ELEMENTS); position++) {
    text_append(text, "%s", position ? ", " : "");
    print_element(text, literal->shape.type, literal_element(literal, position));
  }
  text_append(text, "%s]", count > MAX_SHOWN_ELEMENTS ? ", ..." : "");
}

static void print_integers(Text *text, Integers integers) {
  text_append(text, "[");
  for (int position = 0; position < integers.count; position++) {
    text_append(text, "%s%" PRId64, position ? "," : "", integers.items[position]);
  }
  text_append(text, "]");
}

static void print_tree(Text *text, const ShapeTree *tree) {
  if (!tree->is_tuple) {
    shape_print(text, tree->leaf);
    return;
  }
  text_append(text, "(");
  for (int child = 0; child < tree->child_count; child++) {
    text_append(text, "%s", child ? ", " : "");
    print_tree(text, &tree->children[child]);
  }
  text_append(text, ")");
}

// Flags that are off and empty lists are left out.
static void print_field(Text *text, const Field *field, const void *member) {
  if (field->kind == FIELD_BOOL) {
    if (*(const bool *)member) {
      text_append(text, " %s", field->name);
    }
    return;
  }
  if (field->kind == FIELD_INTEGERS && ((const Integers *)member)->count == 0) {
    return;
  }
  text_append(text, " %s=", field->name);
  switch (field->kind) {
  case FIELD_ENUM:
    text_append(text, "%s", field->enumerators[*(const int *)member]);
    break;
  case FIELD_INTEGERS:
    print_integers(text, *(const Integers *)member);
    break;
  case FIELD_REAL:
    text_append(text, "%.9g", *(const double *)member);
    break;
  case FIELD_LITERAL:
    print_literal(text, member);
    break;
  case FIELD_CUSTOM_CALL:
    text_append(text, "%s", (*(const CustomCall *const *)member)->target);
    break;
  case FIELD_TREE:
    print_tree(text, *(const ShapeTree *const *)member);
    break;
  default:
    text_append(text, "%" PRId64, *(const int64_t *)member);
  }
}

static void print_values(Text *text, Values values, bool with_shapes) {
  for (int position = 0; position < values.count; position++) {
    text_append(text, "%s%%%d", position ? ", " : "", values.items[position]->id);
    if (with_shapes) {
      text_append(text, ": ");
      shape_print(text, values.items[position]->shape);
    }
  }
}

static void print_region(Text *text, const Region *region, int depth) {
  text_append(text, " (");
  print_values(text, region->parameters, true);
  text_append(text, ") {\n");
  FOR_EACH (op, region->ops) {
    op_print(text, op, depth + 1);
  }
  text_append(text, "%*sreturn%s", INDENT * (depth + 1), "", region->results.count ? " " : "");
  print_values(text, region->results, false);
  text_append(text, "\n%*s}", INDENT * depth, "");
}

void op_print(Text *text, const Op *op, int depth) {
  text_append(text, "%*s", INDENT * depth, "");
  print_values(text, op->results, true);
  text_append(text, "%s%s(", op->results.count ? " = " : "", op_name(op->kind));
  print_values(text, op->operands, false);
  text_append(text, ")");
  for (const Field *field = op_info(op->kind)->fields; field->kind != FIELD_END; field++) {
    print_field(text, field, field_in(&op->attributes, field));
  }
  FOR_EACH (region, op->regions) {
    print_region(text, region, depth);
  }
  text_append(text, "\n");
}

void module_print(Text *text, const Module *module) {
  text_append(text, "%s", module->name);
  print_region(text, module->main, 0);
  text_append(text, "\n");
}
