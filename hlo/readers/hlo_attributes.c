// The attributes that follow an HLO instruction's operands, translated to their generic names and forms.
// An unknown one is refused, since it might change what the instruction means.
#include <string.h>

#include "base/integers.h"
#include "hlo/readers/hlo_text.h"
#include "hlo/readers/making.h"
#include "hlo/readers/readers.h"

enum { MAX_ATTRIBUTES = 64 };

Word scan_hlo_name(Scanner *scanner) {
  scan_accept(scanner, "%");
  Word name = scan_word(scanner, "-");
  if (name.length == 0) {
    scan_fail_expecting(scanner, "a name");
  }
  return name;
}

// A value is a run of words, strings and bracketed groups with no space between, as in "[2,4]<=[8]T(1,0)".
void skip_hlo_value(Scanner *scanner) {
  do {
    char first = scan_peek(scanner);
    if (first == '"') {
      scan_raw_string(scanner, &(size_t){0});
    } else if (first == '{' || first == '(' || first == '[') {
      scan_skip_group(scanner);
    } else if (scan_word(scanner, "%+-<=>").length == 0) {
      scan_fail_expecting(scanner, "a value");
    }
  } while (scanner->next < scanner->end && !strchr(" \t\r\n,})/", *scanner->next));
}

void add_hlo_attribute(HloReader *reader, GenericOp *op, const char *name, Attribute attribute) {
  if (op->attributes.count == MAX_ATTRIBUTES) {
    scan_fail(&reader->scanner, "an instruction has more than %d attributes", MAX_ATTRIBUTES);
  }
  attribute.name = name;
  VECTOR_PUSH(reader->scanner.arena, op->attributes, attribute);
}

static Attribute scan_integer_value(Scanner *scanner) {
  return attribute_from_integer(scan_integer(scanner));
}

static Attribute scan_bool_value(Scanner *scanner) {
  if (scan_accept(scanner, "true")) {
    return attribute_from_integer(1);
  }
  scan_expect(scanner, "false");
  return attribute_from_integer(0);
}

static Attribute scan_float_value(Scanner *scanner) {
  return (Attribute){.kind = ATTRIBUTE_FLOAT, .real = scan_float(scanner)};
}

static Attribute scan_list_value(Scanner *scanner) {
  return attribute_from_integers(scan_integers(scanner, "{", "}"));
}

static Attribute scan_pairs(Scanner *scanner) {
  VECTOR(int64_t) all = {0};
  scan_expect(scanner, "{");
  while (scan_list_goes_on(scanner, "}", all.count)) {
    Integers pair = scan_integers(scanner, "{", "}");
    FOR_EACH (member, pair) {
      VECTOR_PUSH(scanner->arena, all, member);
    }
  }
  return attribute_from_integers((Integers){all.items, all.count});
}

static Attribute scan_string_value(Scanner *scanner) {
  return attribute_from_string(scan_string(scanner));
}

// HLO spells some in lower case, and those of the random ops with a prefix, as in "rng_three_fry".
static Attribute scan_enumerator(Scanner *scanner) {
  static const char PREFIX[] = "RNG_";
  Word word = scan_word(scanner, "");
  char *name = arena_allocate(scanner->arena, word.length + 1);
  for (int position = 0; position < word.length; position++) {
    char letter = word.bytes[position];
    name[position] = (char)(letter >= 'a' && letter <= 'z' ? letter - 'a' + 'A' : letter);
  }
  return attribute_from_string(strncmp(name, PREFIX, strlen(PREFIX)) == 0 ? name + strlen(PREFIX) : name);
}

static Attribute scan_enumerators(Scanner *scanner) {
  Attribute list = {.kind = ATTRIBUTE_ARRAY};
  scan_expect(scanner, "{");
  while (scan_list_goes_on(scanner, "}", list.items.count)) {
    VECTOR_PUSH(scanner->arena, list.items, scan_enumerator(scanner));
  }
  return list;
}

// Those that become one generic attribute, under the same name unless another is given.
static const struct {
  const char *key;
  Attribute (*scan)(Scanner *scanner);
  const char *name;
} SIMPLE_ATTRIBUTES[] = {
    {"batch_group_count", scan_integer_value},
    {"channel_id", scan_integer_value},
    {"collapsed_slice_dims", scan_list_value},
    {"custom_call_target", scan_string_value, "call_target_name"},
    {"direction", scan_enumerator, "comparison_direction"},
    {"distribution", scan_enumerator, "rng_distribution"},
    {"dynamic_slice_sizes", scan_list_value, "slice_sizes"},
    {"epsilon", scan_float_value},
    {"exponent_bits", scan_integer_value},
    {"feature_group_count", scan_integer_value},
    {"feature_index", scan_integer_value},
    {"fft_length", scan_list_value},
    {"fft_type", scan_enumerator},
    {"index", scan_integer_value},
    {"custom_call_has_side_effect", scan_bool_value, "has_side_effect"},
    {"index_vector_dim", scan_integer_value},
    {"indices_are_sorted", scan_bool_value},
    {"input_batching_dims", scan_list_value},
    {"inserted_window_dims", scan_list_value},
    {"iota_dimension", scan_integer_value},
    {"is_associative", scan_bool_value},
    {"is_host_transfer", scan_bool_value},
    {"is_reverse", scan_bool_value},
    {"k", scan_integer_value},
    {"largest", scan_bool_value},
    {"left_side", scan_bool_value},
    {"lhs_batch_dims", scan_list_value, "lhs_batching_dimensions"},
    {"lhs_contracting_dims", scan_list_value, "lhs_contracting_dimensions"},
    {"lhs_ragged_dims", scan_list_value, "lhs_ragged_dimensions"},
    {"lower", scan_bool_value},
    {"mantissa_bits", scan_integer_value},
    {"replica_groups", scan_hlo_groups},
    {"num_carries", scan_integer_value},
    {"offset_dims", scan_list_value},
    {"operand_batching_dims", scan_list_value},
    {"operand_precision", scan_enumerators, "precision_config"},
    {"rhs_batch_dims", scan_list_value, "rhs_batching_dimensions"},
    {"rhs_contracting_dims", scan_list_value, "rhs_contracting_dimensions"},
    {"rhs_group_dims", scan_list_value, "rhs_group_dimensions"},
    {"scatter_dims_to_operand_dims", scan_list_value},
    {"scatter_indices_batching_dims", scan_list_value},
    {"slice_sizes", scan_list_value},
    {"source_target_pairs", scan_pairs},
    {"start_index_map", scan_list_value},
    {"start_indices_batching_dims", scan_list_value},
    {"transpose_a", scan_enumerator},
    {"type", scan_enumerator, "compare_type"},
    {"unique_indices", scan_bool_value},
    {"unit_diagonal", scan_bool_value},
    {"update_window_dims", scan_list_value},
    {"use_global_device_ids", scan_bool_value},
};

// These say nothing about the values that one device computes.
static const char *const IGNORED_ATTRIBUTES[] = {
    "api_version",
    "async_execution_thread",
    "called_computations",
    "constrain_layout",
    "control-predecessors",
    "cross_program_prefetch_index",
    "domain",
    "frontend_attributes",
    "inferred_dimension",
    "infeed_config",
    "is_composite",
    "is_stable",
    "kind",
    "origin",
    "outfeed_config",
    "outfeed_shape",
    "parameter_replication",
    "result_accuracy",
    "schedule",
    "statistics",
};

// Those that name a computation, with its place among the op's regions.
static const struct {
  const char *key;
  int position;
} REGION_ATTRIBUTES[] = {
    {"to_apply", 0}, {"calls", 0},   {"condition", 0},        {"body", 1},
    {"select", 0},   {"scatter", 1}, {"true_computation", 0}, {"false_computation", 1},
};

static void read_callee(HloReader *reader, Instruction *instruction, int position) {
  Scanner start = reader->scanner;
  Word name = scan_hlo_name(&reader->scanner);
  const Computation *callee = map_get(&reader->computations, name.bytes, name.length);
  if (!callee) {
    scan_fail_expecting(&start, "the name of an earlier computation");
  }
  if (callee->depth >= MAX_NESTING) {
    scan_fail(&start, "the nesting of calls is above the limit of %d", MAX_NESTING);
  }
  reader->computation->depth = (int)larger(reader->computation->depth, callee->depth + 1);
  while (instruction->op.regions.count <= position) {
    VECTOR_PUSH(start.arena, instruction->op.regions, NULL);
  }
  instruction->op.regions.items[position] = &callee->region;
}

static void read_branches(HloReader *reader, Instruction *instruction) {
  scan_expect(&reader->scanner, "{");
  for (int count = 0; scan_list_goes_on(&reader->scanner, "}", count); count++) {
    read_callee(reader, instruction, count);
  }
}

static bool has_opcode(const Instruction *instruction, const char *opcode) {
  return strcmp(instruction->opcode, opcode) == 0;
}

// HLO's one name stands for several of StableHLO's, among them a lone `dimension`.
static void read_dimensions(HloReader *reader, Instruction *instruction) {
  Attribute list = scan_list_value(&reader->scanner);
  const char *name = "dimensions";
  if (has_opcode(instruction, "broadcast")) {
    name = "broadcast_dimensions";
  } else if (has_opcode(instruction, "transpose")) {
    name = "permutation";
  } else if (list.integers.count == 1) {
    add_hlo_attribute(reader, &instruction->op, "dimension", attribute_from_integer(list.integers.items[0]));
  }
  add_hlo_attribute(reader, &instruction->op, name, list);
}

static void read_order(HloReader *reader, Instruction *instruction) {
  if (scan_accept(&reader->scanner, "TOTAL")) {
    add_hlo_attribute(reader, &instruction->op, "compare_type", attribute_from_string("TOTALORDER"));
  } else {
    scan_expect(&reader->scanner, "PARTIAL");
  }
}

static Attribute type_attribute(Scanner *scanner, ElementType element) {
  if (element == TYPE_TOKEN) {
    return attribute_from_string("tf32");
  }
  Attribute attribute = {.kind = ATTRIBUTE_TYPE};
  scan_try(scanner, generic_array_type(scanner->arena, scalar_shape(element), NULL, &attribute.type));
  return attribute;
}

static void read_algorithm(HloReader *reader, Instruction *instruction) {
  // TYPE_TOKEN stands for tf32, which also holds every float8.
  static const struct {
    const char *name;
    ElementType operands;
    ElementType sums;
    int passes;
  } PRODUCTS[] = {
      {"dot_any_f8_any_f8_f32", TYPE_TOKEN, TYPE_F32, 1},
      {"dot_any_f8_any_f8_f32_fast_accum", TYPE_TOKEN, TYPE_F32, 1},
      {"dot_f16_f16_f16", TYPE_F16, TYPE_F16, 1},
      {"dot_f16_f16_f32", TYPE_F16, TYPE_F32, 1},
      {"dot_bf16_bf16_bf16", TYPE_BF16, TYPE_BF16, 1},
      {"dot_bf16_bf16_f32", TYPE_BF16, TYPE_F32, 1},
      {"dot_bf16_bf16_f32_x3", TYPE_BF16, TYPE_F32, 3},
      {"dot_bf16_bf16_f32_x6", TYPE_BF16, TYPE_F32, 6},
      {"dot_bf16_bf16_f32_x9", TYPE_BF16, TYPE_F32, 9},
      {"dot_tf32_tf32_f32", TYPE_TOKEN, TYPE_F32, 1},
      {"dot_tf32_tf32_f32_x3", TYPE_TOKEN, TYPE_F32, 3},
      {"dot_f32_f32_f32", TYPE_F32, TYPE_F32, 1},
      {"dot_f64_f64_f64", TYPE_F64, TYPE_F64, 1},
  };
  Scanner *scanner = &reader->scanner;
  GenericOp *op = &instruction->op;
  if (has_opcode(instruction, "rng-bit-generator")) {
    add_hlo_attribute(reader, op, "rng_algorithm", scan_enumerator(scanner));
    return;
  }
  for (int row = 0; row < COUNT_OF(PRODUCTS); row++) {
    if (scan_accept(scanner, PRODUCTS[row].name)) {
      add_hlo_attribute(reader, op, "lhs_precision_type", type_attribute(scanner, PRODUCTS[row].operands));
      add_hlo_attribute(reader, op, "rhs_precision_type", type_attribute(scanner, PRODUCTS[row].operands));
      add_hlo_attribute(reader, op, "accumulation_type", type_attribute(scanner, PRODUCTS[row].sums));
      add_hlo_attribute(reader, op, "num_primitive_operations", attribute_from_integer(PRODUCTS[row].passes));
      return;
    }
  }
  scan_expect(scanner, "unset");
}

// A custom call's is an MLIR dictionary, bare or in quotes. Other forms stay text.
static void read_backend_config(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  const char *text = NULL;
  size_t length = 0;
  if (scan_sees(scanner, "\"")) {
    text = scan_string(scanner);
    length = strlen(text);
  } else {
    text = scanner->next;
    skip_hlo_value(scanner);
    length = scanner->next - text;
  }
  if (!has_opcode(instruction, "custom-call")) {
    return;
  }
  Attribute config;
  Status status = read_mlir_attribute(text, length, reader->program, &config);
  if (status) {
    config = attribute_from_string(arena_format(scanner->arena, "%.*s", (int)length, text));
  }
  add_hlo_attribute(reader, &instruction->op, "backend_config", config);
  status_free(status);
}

// As in {{0}: (1, {})}.
static void read_operand_aliases(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  Attribute aliases = {.kind = ATTRIBUTE_ARRAY};
  scan_expect(scanner, "{");
  while (!scan_accept(scanner, "}")) {
    Integers result_path = scan_integers(scanner, "{", "}");
    scan_expect(scanner, ":");
    scan_expect(scanner, "(");
    int64_t operand = scan_size(scanner);
    scan_expect(scanner, ",");
    Integers operand_path = scan_integers(scanner, "{", "}");
    scan_expect(scanner, ")");
    scan_accept(scanner, ",");
    VECTOR_PUSH(scanner->arena, aliases.items,
                attribute_from_alias(scanner->arena, result_path, operand, operand_path));
  }
  add_hlo_attribute(reader, &instruction->op, "output_operand_aliases", aliases);
}

// With these constraints, the layouts of the results bind too.
static void read_layout_constraints(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  bool is_permuted = instruction->layout.is_permuted;
  scan_expect(scanner, "{");
  while (!scan_accept(scanner, "}")) {
    Layout layout;
    scan_hlo_shape(scanner, &layout);
    is_permuted |= layout.is_permuted;
    scan_accept(scanner, ",");
  }
  add_hlo_attribute(reader, &instruction->op, "has_permuted_layouts", attribute_from_integer(is_permuted));
}

static void read_sharding(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  const char *text = scanner->next;
  skip_hlo_value(scanner);
  if (!reader->is_scheduled) {
    const char *copy = arena_format(scanner->arena, "%.*s", (int)(scanner->next - text), text);
    add_hlo_attribute(reader, &instruction->op, "mhlo.sharding", attribute_from_string(copy));
  }
}

static const struct {
  const char *key;
  void (*read)(HloReader *reader, Instruction *instruction);
} SPECIAL_ATTRIBUTES[] = {
    {"metadata", read_hlo_metadata},
    {"dimensions", read_dimensions},
    {"algorithm", read_algorithm},
    {"backend_config", read_backend_config},
    {"branch_computations", read_branches},
    {"dim_labels", read_hlo_dimension_labels},
    {"operand_layout_constraints", read_layout_constraints},
    {"order", read_order},
    {"output_to_operand_aliasing", read_operand_aliases},
    {"padding", read_hlo_padding},
    {"sharding", read_sharding},
    {"slice", read_hlo_slice},
    {"window", read_hlo_window},
};

// Returns whether the key is known.
static bool read_value(HloReader *reader, Instruction *instruction, Word key) {
  for (int row = 0; row < COUNT_OF(SPECIAL_ATTRIBUTES); row++) {
    if (word_is(key, SPECIAL_ATTRIBUTES[row].key)) {
      SPECIAL_ATTRIBUTES[row].read(reader, instruction);
      return true;
    }
  }
  for (int row = 0; row < COUNT_OF(SIMPLE_ATTRIBUTES); row++) {
    if (word_is(key, SIMPLE_ATTRIBUTES[row].key)) {
      const char *name =
          SIMPLE_ATTRIBUTES[row].name ? SIMPLE_ATTRIBUTES[row].name : SIMPLE_ATTRIBUTES[row].key;
      add_hlo_attribute(reader, &instruction->op, name, SIMPLE_ATTRIBUTES[row].scan(&reader->scanner));
      return true;
    }
  }
  for (int row = 0; row < COUNT_OF(REGION_ATTRIBUTES); row++) {
    if (word_is(key, REGION_ATTRIBUTES[row].key)) {
      read_callee(reader, instruction, REGION_ATTRIBUTES[row].position);
      return true;
    }
  }
  for (int row = 0; row < COUNT_OF(IGNORED_ATTRIBUTES); row++) {
    if (word_is(key, IGNORED_ATTRIBUTES[row])) {
      skip_hlo_value(&reader->scanner);
      return true;
    }
  }
  return false;
}

void read_hlo_attributes(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  while (scan_accept(scanner, ",")) {
    Scanner start = *scanner;
    Word key = scan_hlo_name(scanner);
    scan_expect(scanner, "=");
    if (!read_value(reader, instruction, key)) {
      scan_try(&start, status_error(STATUS_UNSUPPORTED, "the attribute '%.*s' of %s is not supported",
                                    key.length, key.bytes, instruction->opcode));
    }
  }
  FOR_EACH (region, instruction->op.regions) {
    if (!region) {
      scan_fail(scanner, "the %s before this lacks one of its computations", instruction->opcode);
    }
  }
}
