// Reads the ops' own syntax. Nearly all of it is one form: operands, "keyword = value" and a dictionary,
// then a colon and the types. Only the loop and the reduction need more.
#include <string.h>

#include "hlo/readers/making.h"
#include "hlo/readers/text.h"

// The attribute that a keyword gives, where the names differ. A row without an op holds for all the others.
static const struct {
  const char *op;
  const char *keyword;
  const char *attribute;
} KEYWORDS[] = {
    {"iota", "dim", "iota_dimension"},
    {"dynamic_iota", "dim", "iota_dimension"},
    {NULL, "dim", "dimension"},
    {"transpose", "dims", "permutation"},
    {"reverse", "dims", "dimensions"},
    {NULL, "dims", "broadcast_dimensions"},
    {"broadcast", "sizes", "broadcast_sizes"},
    {NULL, "sizes", "slice_sizes"},
    {"rng_bit_generator", "algorithm", "rng_algorithm"},
    {NULL, "distribution", "rng_distribution"},
    {NULL, "low", "edge_padding_low"},
    {NULL, "high", "edge_padding_high"},
    {NULL, "interior", "interior_padding"},
    {NULL, "type", "fft_type"},
    {NULL, "length", "fft_length"},
    {NULL, "precision", "precision_config"},
    {NULL, "stride", "window_strides"},
    {NULL, "pad", "padding"},
    {NULL, "lhs_dilate", "lhs_dilation"},
    {NULL, "rhs_dilate", "rhs_dilation"},
    {NULL, "reverse", "window_reversal"},
};

static bool is_named(const GenericOp *op, const char *name) {
  return strcmp(op->name, name) == 0;
}

static bool is_shardy(const GenericOp *op) {
  return strncmp(op->name, "sdy.", strlen("sdy.")) == 0;
}

static const char *attribute_name(TextReader *reader, const GenericOp *op, Word keyword) {
  for (int row = 0; row < COUNT_OF(KEYWORDS); row++) {
    if (word_is(keyword, KEYWORDS[row].keyword) && (!KEYWORDS[row].op || is_named(op, KEYWORDS[row].op))) {
      return KEYWORDS[row].attribute;
    }
  }
  return intern(reader, keyword);
}

const char *plain_op_name(TextReader *reader, Word name) {
  static const char *const PREFIXES[] = {"stablehlo.", "mhlo.", "func.", "builtin."};
  for (int position = 0; position < COUNT_OF(PREFIXES); position++) {
    int length = (int)strlen(PREFIXES[position]);
    if (name.length > length && memcmp(name.bytes, PREFIXES[position], length) == 0) {
      return intern(reader, (Word){name.bytes + length, name.length - length});
    }
  }
  if (word_is(name, "chlo.constant") || word_is(name, "arith.constant")) {
    return "constant";
  }
  return word_is(name, "sdy.return") ? "return" : intern(reader, name);
}

static void add_integers(TextReader *reader, GenericOp *op, const char *name, Integers integers) {
  add_attribute(reader, &op->attributes, name, attribute_from_integers(integers));
}

// As in "[0] x [1]".
static void parse_dimension_pairs(TextReader *reader, GenericOp *op, const char *left, const char *right) {
  add_integers(reader, op, left, scan_integers(&reader->scanner, "[", "]"));
  scan_expect(&reader->scanner, "x");
  add_integers(reader, op, right, scan_integers(&reader->scanner, "[", "]"));
}

// As in "e5m10".
static void parse_float_format(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  static const char *const NAMES[] = {"exponent_bits", "mantissa_bits"};
  for (int part = 0; part < COUNT_OF(NAMES); part++) {
    if (scan_peek(scanner) != NAMES[part][0]) {
      scan_fail_expecting(scanner, "a format such as e5m10");
    }
    scanner->next++;
    add_attribute(reader, &op->attributes, NAMES[part], attribute_from_integer(scan_size(scanner)));
  }
}

// As in "[0:8:2, 1:3]".
static void parse_slice_ranges(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  VECTOR(int64_t) starts = {0}, limits = {0}, strides = {0};
  scan_expect(scanner, "[");
  while (scan_list_goes_on(scanner, "]", starts.count)) {
    VECTOR_PUSH(reader->arena, starts, scan_integer(scanner));
    scan_expect(scanner, ":");
    VECTOR_PUSH(reader->arena, limits, scan_integer(scanner));
    VECTOR_PUSH(reader->arena, strides, scan_accept(scanner, ":") ? scan_integer(scanner) : 1);
  }
  add_integers(reader, op, "start_indices", (Integers){starts.items, starts.count});
  add_integers(reader, op, "limit_indices", (Integers){limits.items, limits.count});
  add_integers(reader, op, "strides", (Integers){strides.items, strides.count});
}

static void parse_window(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  scan_expect(scanner, "{");
  for (int count = 0; scan_list_goes_on(scanner, "}", count); count++) {
    const char *name = attribute_name(reader, op, scan_word(scanner, ""));
    scan_expect(scanner, "=");
    add_attribute(reader, &op->attributes, name, parse_attribute(reader));
  }
}

static void parse_keyword_value(TextReader *reader, GenericOp *op, Word keyword) {
  Scanner *scanner = &reader->scanner;
  if (word_is(keyword, "batching_dims")) {
    parse_dimension_pairs(reader, op, "lhs_batching_dimensions", "rhs_batching_dimensions");
  } else if (word_is(keyword, "contracting_dims")) {
    parse_dimension_pairs(reader, op, "lhs_contracting_dimensions", "rhs_contracting_dimensions");
  } else if (word_is(keyword, "format")) {
    parse_float_format(reader, op);
  } else if (word_is(keyword, "dim_numbers")) {
    parse_convolution_dimensions(reader, &op->attributes);
  } else if (word_is(keyword, "window")) {
    parse_window(reader, op);
  } else if (word_is(keyword, "in_shardings") || word_is(keyword, "out_shardings")) {
    add_attribute(reader, &op->attributes, intern(reader, keyword), parse_shardy_shardings(reader));
  } else if (word_is(keyword, "manual_axes")) {
    add_attribute(reader, &op->attributes, intern(reader, keyword), parse_shardy_manual_axes(reader));
  } else if (scan_accept(scanner, "<")) {
    parse_entries(reader, ">", &op->attributes);
  } else {
    add_attribute(reader, &op->attributes, attribute_name(reader, op, keyword),
                  parse_untyped_attribute(reader));
  }
}

// Returns whether the word was a constant with its type, after which an op has no signature.
static bool parse_word_item(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  Word word = scan_word(scanner, "");
  if (word.length > 0 && scan_accept(scanner, "=")) {
    parse_keyword_value(reader, op, word);
  } else if (word.length > 0 && scan_peek(scanner) == '<') {
    *scanner = start;
    add_attribute(reader, &op->attributes, "value", parse_attribute(reader));
    return true;
  } else if (word.length > 0 && is_named(op, "compare")) {
    const char *name = op->operands.count ? "compare_type" : "comparison_direction";
    add_attribute(reader, &op->attributes, name, attribute_from_string(intern(reader, word)));
  } else if (!word_is(word, "inits") && !word_is(word, "attributes")) {
    scan_fail_expecting(&start, "an operand or an attribute");
  }
  return false;
}

static bool sees_region(const TextReader *reader) {
  Scanner ahead = reader->scanner;
  return scan_accept(&ahead, "{") && (scan_peek(&ahead) == '^' || scan_peek(&ahead) == '%');
}

static bool sees_declaration(const TextReader *reader) {
  Scanner ahead = reader->scanner;
  return scan_accept(&ahead, "%") && scan_word(&ahead, "-").length > 0 && scan_peek(&ahead) == ':';
}

static void parse_bracketed_item(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  if (is_named(op, "slice")) {
    parse_slice_ranges(reader, op);
  } else if (is_named(op, "get_tuple_element")) {
    scan_expect(scanner, "[");
    add_attribute(reader, &op->attributes, "index", attribute_from_integer(scan_integer(scanner)));
    scan_expect(scanner, "]");
  } else if (is_named(op, "sdy.sharding_constraint") || is_named(op, "sdy.reshard")) {
    add_attribute(reader, &op->attributes, "sharding", parse_shardy_sharding(reader));
  } else {
    scan_skip_group(scanner);
  }
}

// Reads operands and keywords, separated by commas. Returns whether the last was a constant with its type.
static bool parse_arguments(TextReader *reader, GenericOp *op) {
  do {
    if (scan_peek(&reader->scanner) == '%') {
      VECTOR_PUSH(reader->arena, op->operands, parse_operand(reader));
    } else if (parse_word_item(reader, op)) {
      return true;
    }
  } while (scan_accept(&reader->scanner, ","));
  return false;
}

static void parse_parenthesised_item(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  Scanner ahead = *scanner;
  // Shardy's computations have operands, and later the parameters of a region. Both may be empty.
  bool is_empty_declaration = is_shardy(op) && scan_accept(&ahead, ")") && scan_peek(&ahead) == '{';
  if (scan_peek(scanner) == '{') {
    parse_region_list(reader, op);
  } else if (sees_declaration(reader) || is_empty_declaration) {
    Declarations parameters = {0};
    while (scan_list_goes_on(scanner, ")", parameters.count)) {
      VECTOR_PUSH(reader->scratch, parameters, parse_declaration(reader, NULL));
    }
    VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, parameters));
  } else if (!scan_accept(scanner, ")")) {
    parse_arguments(reader, op);
    scan_expect(scanner, ")");
  }
}

// Reads an item that starts with punctuation, and returns whether there was one.
static bool parse_marked_item(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  char next = scan_peek(scanner);
  if (scan_accept(scanner, "(")) {
    parse_parenthesised_item(reader, op);
  } else if (next == '@') {
    const char *name = is_named(op, "custom_call") ? "call_target_name" : "callee";
    add_attribute(reader, &op->attributes, name, attribute_from_string(parse_symbol(reader)));
  } else if (next == '"') {
    add_attribute(reader, &op->attributes, "name", attribute_from_string(scan_string(scanner)));
  } else if (next == '[' || next == '<') {
    parse_bracketed_item(reader, op);
  } else if (sees_region(reader)) {
    VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, (Declarations){0}));
  } else if (next == '{') {
    parse_optional_dictionary(reader, &op->attributes);
  } else {
    return false;
  }
  return true;
}

static void finish_after_constant(TextReader *reader, Draft *draft) {
  GenericOp *op = draft->op;
  while (scan_accept(&reader->scanner, ",")) {
    parse_word_item(reader, op);
  }
  parse_optional_dictionary(reader, &op->attributes);
  const Attribute *value = attribute_find(op->attributes, "value");
  if (draft->result_count > 0 && value->kind == ATTRIBUTE_LITERAL) {
    VECTOR_PUSH(reader->scratch, draft->result_types, static_type(reader, value->literal.shape));
  }
}

static void parse_common_form(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  GenericOp *op = draft->op;
  bool follows_arguments = false;
  while (!scan_accept(scanner, ":")) {
    if (parse_marked_item(reader, op)) {
      follows_arguments = false;
      continue;
    }
    if (follows_arguments && !is_shardy(op) && !scan_sees(scanner, "attributes")) {
      scan_fail_expecting(scanner, "',' or ':'");
    }
    if (parse_arguments(reader, op)) {
      finish_after_constant(reader, draft);
      return;
    }
    follows_arguments = true;
  }
  parse_signature(reader, draft);
}

static void parse_optional_attributes(TextReader *reader, GenericOp *op) {
  if (scan_accept(&reader->scanner, "attributes")) {
    parse_optional_dictionary(reader, &op->attributes);
  }
}

static void parse_while(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  GenericOp *op = draft->op;
  Declarations state = {0};
  scan_expect(scanner, "(");
  while (scan_list_goes_on(scanner, ")", state.count)) {
    Word name = parse_value_name(reader);
    scan_expect(scanner, "=");
    const GenericValue *initial = parse_operand(reader);
    VECTOR_PUSH(reader->arena, op->operands, initial);
    VECTOR_PUSH(reader->scratch, state, (Declaration){name, initial->type});
  }
  if (scan_accept(scanner, ":")) {
    parse_signature(reader, draft);
  }
  parse_optional_attributes(reader, op);
  scan_expect(scanner, "cond");
  VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, state));
  scan_expect(scanner, "do");
  VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, state));
}

// The region that "applies stablehlo.add" stands for.
static const GenericRegion *applied_region(TextReader *reader, const GenericOp *reduce, const char *name) {
  const GenericType *type = static_type(reader, scalar_shape(reduce->operands.items[0]->type->shape.type));
  GenericRegion *region = ARENA_NEW(reader->arena, GenericRegion, 1);
  GenericOp *op = ARENA_NEW(reader->arena, GenericOp, 1);
  *op = (GenericOp){.name = name, .location = reduce->location};
  VECTOR_PUSH(reader->arena, op->operands, generic_value(reader->program, type));
  VECTOR_PUSH(reader->arena, op->operands, generic_value(reader->program, type));
  VECTOR_PUSH(reader->arena, op->results, generic_value(reader->program, type));
  region->parameters = op->operands;
  region->results = op->results;
  VECTOR_PUSH(reader->arena, region->ops, op);
  return region;
}

// The text pairs each input's two parameters, while the region has all the first ones first.
static const GenericRegion *parse_reducer(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  Declarations firsts = {0};
  Declarations seconds = {0};
  scan_expect(scanner, "reducer");
  while (scan_accept(scanner, "(")) {
    VECTOR_PUSH(reader->scratch, firsts, parse_declaration(reader, NULL));
    scan_expect(scanner, ",");
    VECTOR_PUSH(reader->scratch, seconds, parse_declaration(reader, NULL));
    scan_expect(scanner, ")");
  }
  FOR_EACH (second, seconds) {
    VECTOR_PUSH(reader->scratch, firsts, second);
  }
  return parse_region(reader, firsts);
}

static void parse_reduce(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  GenericOp *op = draft->op;
  GenericValues initials = {0};
  do {
    scan_expect(scanner, "(");
    VECTOR_PUSH(reader->arena, op->operands, parse_operand(reader));
    scan_expect(scanner, "init");
    scan_expect(scanner, ":");
    VECTOR_PUSH(reader->scratch, initials, parse_operand(reader));
    scan_expect(scanner, ")");
  } while (scan_accept(scanner, ",") || scan_sees(scanner, "("));
  FOR_EACH (initial, initials) {
    VECTOR_PUSH(reader->arena, op->operands, initial);
  }
  const char *applied =
      scan_accept(scanner, "applies") ? plain_op_name(reader, scan_word(scanner, "")) : NULL;
  scan_expect(scanner, "across");
  parse_common_form(reader, draft);
  VECTOR_PUSH(reader->arena, op->regions,
              applied ? applied_region(reader, op, applied) : parse_reducer(reader));
}

// Without operands, these have no colon.
static bool is_bare(TextReader *reader, const GenericOp *op) {
  Scanner ahead = reader->scanner;
  if (!is_named(op, "return") && !is_named(op, "optimization_barrier")) {
    return false;
  }
  if (scan_peek(&ahead) == '{') {
    scan_skip_group(&ahead);
  }
  if (scan_peek(&ahead) == '%') {
    return false;
  }
  if (scan_accept(&ahead, "(")) {
    scan_expect(&ahead, ")");
  }
  reader->scanner = ahead;
  return true;
}

static void parse_mesh(TextReader *reader, GenericOp *op) {
  add_attribute(reader, &op->attributes, "sym_name", attribute_from_string(parse_symbol(reader)));
  scan_expect(&reader->scanner, "=");
  add_attribute(reader, &op->attributes, "mesh", parse_shardy_mesh(reader));
  parse_optional_dictionary(reader, &op->attributes);
}

void parse_pretty_op(TextReader *reader, Draft *draft) {
  GenericOp *op = draft->op;
  if (is_named(op, "while")) {
    parse_while(reader, draft);
  } else if (is_named(op, "reduce")) {
    parse_reduce(reader, draft);
  } else if (is_named(op, "sdy.mesh")) {
    parse_mesh(reader, op);
  } else if (!is_bare(reader, op)) {
    parse_common_form(reader, draft);
  }
}
