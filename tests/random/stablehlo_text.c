// Writes the ops that the generator builds as StableHLO, in the generic syntax.
#include <inttypes.h>

#include "base/element.h"
#include "hlo/op_table.h"
#include "tests/random/shardings.h"
#include "tests/random/steps.h"
#include "tests/support/tensor_type.h"

typedef enum { NAMES = 1, TYPES = 2 } Parts;

static void write_values(Text *text, Values values, Parts parts) {
  for (int position = 0; position < values.count; position++) {
    text_append(text, position ? ", " : "");
    if (parts & NAMES) {
      text_append(text, "%%v%d%s", values.items[position]->id, parts & TYPES ? ": " : "");
    }
    if (parts & TYPES) {
      write_tensor_type(text, values.items[position]->shape);
    }
  }
}

static void write_list(Text *text, Integers list) {
  for (int position = 0; position < list.count; position++) {
    text_append(text, "%s%" PRId64, position ? ", " : "", list.items[position]);
  }
}

// An attribute, or a member of one, is written with a comma before it unless it is the first.
static void write_name(Text *text, const char *name) {
  char last = text->bytes[text->length - 1];
  text_append(text, "%s%s = ", last == '{' || last == '<' ? "" : ", ", name);
}

static void write_array(Text *text, const char *name, Integers list) {
  write_name(text, name);
  text_append(text, list.count ? "array<i64: " : "array<i64");
  write_list(text, list);
  text_append(text, ">");
}

static void write_element(Text *text, ElementType type, const unsigned char *element) {
  if (type_kind(type) == KIND_COMPLEX) {
    text_append(text, "(");
    write_element(text, type_real_part(type), element);
    text_append(text, ", ");
    write_element(text, type_real_part(type), element + type_bytes(type) / 2);
    text_append(text, ")");
  } else if (type_kind(type) == KIND_FLOAT) {
    text_append(text, "0x");
    for (int byte = type_bytes(type) - 1; byte >= 0; byte--) {
      text_append(text, "%02X", element[byte]);
    }
  } else if (type == TYPE_BOOL) {
    text_append(text, *element ? "true" : "false");
  } else {
    text_append(text, type == TYPE_U64 ? "%" PRIu64 : "%" PRId64, element_to_integer(type, element));
  }
}

static void write_elements(Text *text, const Literal *literal, int dimension, int64_t position) {
  if (dimension == literal->shape.rank || literal->is_splat) {
    write_element(text, literal->shape.type, literal_element(literal, position));
    return;
  }
  text_append(text, "[");
  for (int64_t index = 0; index < literal->shape.sizes[dimension]; index++) {
    text_append(text, index ? ", " : "");
    write_elements(text, literal, dimension + 1, position * literal->shape.sizes[dimension] + index);
  }
  text_append(text, "]");
}

static void write_field(Text *text, const Op *op, const Field *field, bool is_member) {
  const void *member = (const char *)&op->attributes + field->offset;
  if (field->kind == FIELD_INTEGERS && !is_member) {
    write_array(text, field->name, *(const Integers *)member);
    return;
  }
  write_name(text, field->name);
  if (field->kind == FIELD_INTEGERS) {
    text_append(text, "[");
    write_list(text, *(const Integers *)member);
    text_append(text, "]");
  } else if (field->kind == FIELD_INTEGER) {
    const char *type = op->kind == OP_REDUCE_PRECISION ? " : i32" : " : i64";
    text_append(text, "%" PRId64 "%s", *(const int64_t *)member, is_member ? "" : type);
  } else if (field->kind == FIELD_BOOL) {
    text_append(text, *(const bool *)member ? "true" : "false");
  } else {
    const char *dialect_name = op->kind == OP_TRIANGULAR_SOLVE ? "transpose" : field->name;
    text_append(text, "#stablehlo<%s %s>", dialect_name, field->enumerators[*(const int *)member]);
  }
}

// The op table's fields at these positions.
static void write_fields(Text *text, const Op *op, Integers positions, bool are_members) {
  FOR_EACH (position, positions) {
    write_field(text, op, &op_info(op->kind)->fields[position], are_members);
  }
}

static void write_numbers(Text *text, const Op *op, const char *name, const char *mnemonic,
                          Integers positions) {
  write_name(text, name);
  text_append(text, "#stablehlo.%s<", mnemonic);
  write_fields(text, op, positions, true);
  text_append(text, ">");
}

static void write_padding(Text *text, const Window *window) {
  int count = window->sizes.count;
  write_name(text, "padding");
  text_append(text, count ? "dense<[" : "dense<");
  for (int axis = 0; axis < count; axis++) {
    text_append(text, "%s[%" PRId64 ", %" PRId64 "]", axis ? ", " : "", window->padding_low.items[axis],
                window->padding_high.items[axis]);
  }
  text_append(text, "%s> : tensor<%dx2xi64>", count ? "]" : "", count);
}

static void write_layout(Text *text, Integers order, const char *letters) {
  for (int dimension = 0; dimension < order.count; dimension++) {
    int role = integers_find(order, dimension);
    text_append(text, "%s%c", dimension ? ", " : "[", role < 2 ? letters[role] : '0' + role - 2);
  }
  text_append(text, "]");
}

static void write_convolution(Text *text, const Op *op) {
  const Convolution *convolution = &op->attributes.convolution;
  write_fields(text, op, INTEGERS(1, 2, 3, 10, 11), false);
  write_padding(text, &convolution->window);
  text_append(text, ", window_reversal = array<i1");
  for (int axis = 0; axis < convolution->window_reversal.count; axis++) {
    text_append(text, "%s%s", axis ? ", " : ": ",
                convolution->window_reversal.items[axis] ? "true" : "false");
  }
  text_append(text, ">, dimension_numbers = #stablehlo.conv<");
  write_layout(text, convolution->input_order, "bf");
  text_append(text, "x");
  write_layout(text, convolution->kernel_order, "oi");
  text_append(text, "->");
  write_layout(text, convolution->output_order, "bf");
  text_append(text, ">");
}

static void write_slice(Text *text, const Op *op) {
  Shape shape = result_shape(op);
  int64_t limits[MAX_RANK];
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    int64_t span = (shape.sizes[dimension] - 1) * op->attributes.slice.strides.items[dimension] + 1;
    limits[dimension] = op->attributes.slice.starts.items[dimension] + larger(0, span);
  }
  write_fields(text, op, INTEGERS(0, 1), false);
  write_array(text, "limit_indices", (Integers){limits, shape.rank});
}

// LAPACK's name for what StableHLO has no op for, or NULL. Only LU comes with complex numbers.
static const char *routine_name(OpKind kind) {
  static const char *const names[OP_KIND_COUNT] = {[OP_LU] = "getrf",
                                                   [OP_QR] = "geqrf",
                                                   [OP_HOUSEHOLDER_PRODUCT] = "orgqr",
                                                   [OP_EIGH] = "syevd",
                                                   [OP_SVD] = "gesdd"};
  return names[kind];
}

static void write_library_call(Text *text, const Op *op) {
  text_append(text, "call_target_name = \"lapack_%c%s_ffi\", api_version = 4 : i32, backend_config = {",
              "sdcz"[operand_at(op, 0)->shape.type - TYPE_F32], routine_name(op->kind));
  if (op->kind == OP_EIGH) {
    text_append(text, "mode = %d : ui8, uplo = %d : ui8", 'V',
                op->attributes.linear_algebra.lower ? 'L' : 'U');
  } else if (op->kind == OP_SVD) {
    text_append(text, "mode = %d : ui8", 'S');
  }
  text_append(text, "}");
}

static void write_attributes(Text *text, const Op *op) {
  const Attributes *attributes = &op->attributes;
  switch (op->kind) {
  case OP_CONSTANT:
    text_append(text, "value = dense<");
    if (!is_void(op->results.items[0])) {
      write_elements(text, &attributes->literal, 0, 0);
    }
    text_append(text, "> : ");
    write_tensor_type(text, result_shape(op));
    return;
  case OP_COMPARE:
    write_fields(text, op, INTEGERS(0), false);
    text_append(text, attributes->compare.total_order
                          ? ", compare_type = #stablehlo<comparison_type TOTALORDER>"
                          : "");
    return;
  case OP_SLICE:
    write_slice(text, op);
    return;
  case OP_DYNAMIC_SLICE:
    write_array(text, "slice_sizes", shape_sizes(result_shape(op)));
    return;
  case OP_GATHER:
    write_numbers(text, op, "dimension_numbers", "gather", INTEGERS(0, 1, 2, 3, 4, 6));
    write_fields(text, op, INTEGERS(5), false);
    return;
  case OP_SCATTER:
    write_numbers(text, op, "scatter_dimension_numbers", "scatter", INTEGERS(0, 1, 2, 3, 4, 5));
    write_fields(text, op, INTEGERS(6, 7), false);
    return;
  case OP_REDUCE_WINDOW:
  case OP_SELECT_AND_SCATTER:
    write_fields(text, op, op->kind == OP_REDUCE_WINDOW ? INTEGERS(0, 1, 2, 3) : INTEGERS(0, 1), false);
    write_padding(text, &attributes->window);
    return;
  case OP_SORT:
    text_append(text, "dimension = %" PRId64 " : i64, is_stable = true", attributes->dimension);
    return;
  case OP_TOP_K:
    text_append(text, "k = %" PRId64 " : i64", result_shape(op).sizes[result_shape(op).rank - 1]);
    return;
  case OP_DOT:
    write_numbers(text, op, "dot_dimension_numbers", "dot", INTEGERS(0, 1, 2, 3));
    if (attributes->dot.precision == PRECISION_HIGHEST) {
      text_append(text,
                  ", precision_config = [#stablehlo<precision HIGHEST>, #stablehlo<precision HIGHEST>]");
    }
    return;
  case OP_CONVOLUTION:
    write_convolution(text, op);
    return;
  case OP_CHOLESKY:
  case OP_TRIANGULAR_SOLVE:
    write_fields(text, op, op->kind == OP_CHOLESKY ? INTEGERS(0) : INTEGERS(0, 1, 2, 3), false);
    return;
  default:
    if (routine_name(op->kind)) {
      write_library_call(text, op);
      return;
    }
    for (const Field *field = op_info(op->kind)->fields; field->kind != FIELD_END; field++) {
      write_field(text, op, field, false);
    }
  }
}

static void write_body(Text *text, const RandomProgram *program, const Region *region, int depth);

static void write_regions(Text *text, const RandomProgram *program, const Op *op, int depth) {
  for (int position = 0; position < op->regions.count; position++) {
    const Region *region = op->regions.items[position];
    text_append(text, position ? ", {\n" : " ({\n");
    if (region->parameters.count) {
      text_append(text, "%*s^bb0(", 2 * depth, "");
      write_values(text, region->parameters, NAMES | TYPES);
      text_append(text, "):\n");
    }
    write_body(text, program, region, depth + 1);
    text_append(text, "%*s}%s", 2 * depth, "", position + 1 == op->regions.count ? ")" : "");
  }
}

static void write_op(Text *text, const RandomProgram *program, const Op *op, int depth) {
  // StableHLO's Cholesky has no `info`, and LAPACK's SVD first gives its operand back.
  Values results = {op->results.items, op->kind == OP_CHOLESKY ? 1 : op->results.count};
  text_append(text, "%*s", 2 * depth, "");
  if (op->kind == OP_SVD) {
    text_append(text, "%%overwritten%d, ", results.items[0]->id);
  }
  write_values(text, results, NAMES);
  text_append(text, " = \"%s.%s\"(", op->kind == OP_TOP_K ? "chlo" : "stablehlo",
              routine_name(op->kind) ? "custom_call" : op_name(op->kind));
  write_values(text, op->operands, NAMES);
  text_append(text, ")");
  write_regions(text, program, op, depth);
  text_append(text, " {");
  write_attributes(text, op);
  if (op->kind != OP_SVD) {
    write_random_sharding(text, program, results, true, op->kind);
  }
  text_append(text, "} : (");
  write_values(text, op->operands, TYPES);
  text_append(text, ") -> (");
  if (op->kind == OP_SVD) {
    write_values(text, op->operands, TYPES);
    text_append(text, ", ");
  }
  write_values(text, results, TYPES);
  text_append(text, ")\n");
}

static void write_body(Text *text, const RandomProgram *program, const Region *region, int depth) {
  FOR_EACH (op, region->ops) {
    write_op(text, program, op, depth);
  }
  text_append(text, "%*s%sreturn ", 2 * depth, "", depth > 1 ? "stablehlo." : "");
  write_values(text, region->results, NAMES);
  text_append(text, " : ");
  write_values(text, region->results, TYPES);
  text_append(text, "\n");
}

void write_stablehlo(Text *text, const RandomProgram *program) {
  const Region *main = program->module->main;
  if (program->partition_count > 1) {
    text_append(text, "module attributes {mhlo.num_partitions = %d} {\n", program->partition_count);
    write_mesh(text, program);
  }
  text_append(text, "func.func @main(");
  for (int position = 0; position < main->parameters.count; position++) {
    text_append(text, position ? ", " : "");
    write_values(text, VALUES(main->parameters.items[position]), NAMES | TYPES);
    Argument argument = program->arguments.items[position];
    text_append(text, argument.is_donated ? " {jax.buffer_donor = true" : " {");
    write_random_sharding(text, program, VALUES(main->parameters.items[position]), false,
                          hash_bytes(argument.bytes, shape_bytes(argument.shape), 0));
    text_append(text, "}");
  }
  text_append(text, ") -> (");
  FOR_EACH (result, main->results) {
    text_append(text, result_position ? ", " : "");
    write_values(text, VALUES(result), TYPES);
    text_append(text, " {");
    write_random_sharding(text, program, VALUES(result), false, result->op ? result->op->kind : 0);
    text_append(text, "}");
  }
  text_append(text, ") {\n");
  write_body(text, program, main, 1);
  text_append(text, program->partition_count > 1 ? "}\n}\n" : "}\n");
}
