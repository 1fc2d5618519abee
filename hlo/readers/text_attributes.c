// Reads MLIR's attributes. Those that the importer has no use for are skipped by their brackets.
#include <string.h>

#include "base/element.h"
#include "hlo/readers/making.h"
#include "hlo/readers/text.h"

static const Attribute OPAQUE = {.kind = ATTRIBUTE_OPAQUE};

const char *intern(TextReader *reader, Word word) {
  const char *name = map_get(&reader->names, word.bytes, word.length);
  if (!name) {
    name = word_copy(reader->arena, word);
    map_put(&reader->names, word.bytes, word.length, name);
  }
  return name;
}

static const char *parse_name(TextReader *reader, const char *more) {
  Scanner *scanner = &reader->scanner;
  if (scan_peek(scanner) == '"') {
    return scan_string(scanner);
  }
  Word word = scan_word(scanner, more);
  if (word.length == 0) {
    scan_fail_expecting(scanner, "a name");
  }
  return intern(reader, word);
}

const char *parse_symbol(TextReader *reader) {
  scan_expect(&reader->scanner, "@");
  return parse_name(reader, "-");
}

void add_attribute(TextReader *reader, AttributeList *list, const char *name, Attribute attribute) {
  attribute.name = name;
  VECTOR_PUSH(reader->arena, *list, attribute);
}

void parse_entries(TextReader *reader, const char *closing, AttributeList *list) {
  for (int count = 0; scan_list_goes_on(&reader->scanner, closing, count); count++) {
    const char *name = parse_name(reader, "");
    // A name alone is a flag.
    Attribute value =
        scan_accept(&reader->scanner, "=") ? parse_attribute(reader) : attribute_from_integer(1);
    add_attribute(reader, list, name, value);
  }
}

void parse_optional_dictionary(TextReader *reader, AttributeList *list) {
  if (scan_accept(&reader->scanner, "{")) {
    parse_entries(reader, "}", list);
  }
}

static Attribute parse_dictionary(TextReader *reader, const char *closing) {
  Attribute dictionary = {.kind = ATTRIBUTE_DICTIONARY};
  parse_entries(reader, closing, &dictionary.items);
  return dictionary;
}

static Attribute parse_array(TextReader *reader) {
  Attribute array = {.kind = ATTRIBUTE_ARRAY};
  while (scan_list_goes_on(&reader->scanner, "]", array.items.count)) {
    add_attribute(reader, &array.items, NULL, parse_attribute(reader));
  }
  return array;
}

static Literal parse_hexadecimal_literal(Scanner *scanner, Shape shape) {
  size_t length = 0;
  const char *digits = scan_raw_string(scanner, &length);
  if (length < 2 || length % 2 || memcmp(digits, "0x", 2) != 0) {
    scan_fail(scanner, "a constant's string must be \"0x\" and pairs of hexadecimal digits");
  }
  size_t size = length / 2 - 1;
  Arena *scratch = arena_create();
  unsigned char *bytes = arena_try_allocate(scratch, size);
  Status status = bytes ? NULL : status_error(STATUS_OUT_OF_MEMORY, "there is no memory for this constant");
  for (size_t position = 0; !status && position < size; position++) {
    int high = digit_value(digits[2 * position + 2]);
    int low = digit_value(digits[2 * position + 3]);
    bytes[position] = (unsigned char)(high << 4 | low);
    if (high == NOT_A_DIGIT || low == NOT_A_DIGIT) {
      status = status_error(STATUS_INVALID_ARGUMENT, "the constant has a digit that is not hexadecimal");
    }
  }
  Literal literal = {0};
  if (!status) {
    status = generic_literal(scanner->arena, shape, bytes, size, &literal);
  }
  arena_destroy(scratch);
  scan_try(scanner, status);
  return literal;
}

// The type comes after the elements, so they are read on a second visit.
static Attribute parse_dense(TextReader *reader) {
  Scanner elements = reader->scanner;
  scan_expect(&elements, "<");
  scan_skip_group(&reader->scanner);
  scan_expect(&reader->scanner, ":");
  const GenericType *type = parse_type(reader);
  Attribute attribute = {.kind = ATTRIBUTE_LITERAL};
  if (type->is_tuple) {
    scan_fail(&elements, "a constant cannot be a tuple");
  }
  if (scan_sees(&elements, ">")) {
    scan_try(&elements, generic_literal(reader->arena, type->shape, NULL, 0, &attribute.literal));
  } else if (scan_peek(&elements) == '"') {
    attribute.literal = parse_hexadecimal_literal(&elements, type->shape);
  } else {
    attribute.literal = scan_literal(&elements, type->shape, "[", "]");
  }
  scan_expect(&elements, ">");
  return attribute;
}

static Attribute parse_dense_array(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  scan_expect(scanner, "<");
  if (type_kind(parse_type(reader)->shape.type) == KIND_FLOAT) {
    *scanner = start;
    scan_skip_group(scanner);
    return OPAQUE;
  }
  return attribute_from_integers(scan_accept(scanner, ">") ? (Integers){0}
                                                           : scan_integers(scanner, ":", ">"));
}

static Attribute parse_number(TextReader *reader, bool may_have_type) {
  Scanner *scanner = &reader->scanner;
  Scanner number = *scanner;
  Word word = scan_word(scanner, "+-");
  ElementType type = memchr(word.bytes, '.', word.length) ? TYPE_F64 : TYPE_S64;
  if (may_have_type && scan_accept(scanner, ":")) {
    type = parse_type(reader)->shape.type;
  }
  const char *end = word.bytes + word.length;
  Attribute attribute = {.kind = type_kind(type) == KIND_FLOAT ? ATTRIBUTE_FLOAT : ATTRIBUTE_INTEGER};
  if (attribute.kind == ATTRIBUTE_FLOAT) {
    char element[MAX_ELEMENT_BYTES];
    scan_element(&number, type, element);
    attribute.real = element_to_double(type, element);
  } else {
    attribute.integer = scan_integer(&number);
  }
  if (number.next != end) {
    scan_fail_expecting(&number, "the end of the number");
  }
  return attribute;
}

// One list such as "[b, 0, 1, f]". `letters` are its two roles, and `names` theirs and the spatial list's.
static void parse_dimension_roles(TextReader *reader, AttributeList *list, const char *const *letters,
                                  const char *const *names) {
  Scanner *scanner = &reader->scanner;
  int64_t spatial[MAX_PROGRAM_RANK];
  memset(spatial, -1, sizeof spatial);
  int spatial_count = 0;
  scan_expect(scanner, "[");
  for (int dimension = 0; scan_list_goes_on(scanner, "]", dimension); dimension++) {
    if (scan_accept(scanner, letters[0])) {
      add_attribute(reader, list, names[0], attribute_from_integer(dimension));
    } else if (scan_accept(scanner, letters[1])) {
      add_attribute(reader, list, names[1], attribute_from_integer(dimension));
    } else {
      int64_t role = scan_size(scanner);
      if (role >= MAX_PROGRAM_RANK || spatial[role] >= 0) {
        scan_fail(scanner, "a spatial dimension is out of range, or repeated");
      }
      spatial[role] = dimension;
      spatial_count++;
    }
  }
  Integers dimensions = integers_copy(reader->arena, (Integers){spatial, spatial_count});
  add_attribute(reader, list, names[2], attribute_from_integers(dimensions));
}

void parse_convolution_dimensions(TextReader *reader, AttributeList *list) {
  static const char *const DATA_LETTERS[] = {"b", "f"};
  static const char *const KERNEL_LETTERS[] = {"i", "o"};
  static const char *const NAMES[][3] = {
      {"input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions"},
      {"kernel_input_feature_dimension", "kernel_output_feature_dimension", "kernel_spatial_dimensions"},
      {"output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions"},
  };
  parse_dimension_roles(reader, list, DATA_LETTERS, NAMES[0]);
  scan_expect(&reader->scanner, "x");
  parse_dimension_roles(reader, list, KERNEL_LETTERS, NAMES[1]);
  scan_expect(&reader->scanner, "->");
  parse_dimension_roles(reader, list, DATA_LETTERS, NAMES[2]);
}

// What follows the dot in "#stablehlo.gather", for the dialects of StableHLO's family. Else NULL.
static const char *family_member(const char *name) {
  static const char *const DIALECTS[] = {"stablehlo", "chlo", "mhlo"};
  for (int position = 0; position < COUNT_OF(DIALECTS); position++) {
    size_t length = strlen(DIALECTS[position]);
    if (strncmp(name, DIALECTS[position], length) == 0 && (name[length] == '.' || !name[length])) {
      return name + length + (name[length] == '.');
    }
  }
  return NULL;
}

static Attribute parse_dialect_attribute(TextReader *reader, const char *name) {
  static const char *const STRUCTURES[] = {
      "gather", "scatter",   "dot",      "dot_algorithm",           "channel_handle",      "ragged_dot",
      "mesh",   "mesh_axis", "axis_ref", "replica_group_mesh_axes", "output_operand_alias"};
  Scanner *scanner = &reader->scanner;
  const char *member = family_member(name);
  if (member && !*member) {
    // As in "#stablehlo<precision HIGH>".
    scan_expect(scanner, "<");
    scan_word(scanner, "");
    Attribute enumerator = attribute_from_string(parse_name(reader, ""));
    scan_expect(scanner, ">");
    return enumerator;
  }
  if (member && strcmp(member, "conv") == 0) {
    scan_expect(scanner, "<");
    if (scan_accept(scanner, "raw")) {
      return parse_dictionary(reader, ">");
    }
    Attribute dictionary = {.kind = ATTRIBUTE_DICTIONARY};
    parse_convolution_dimensions(reader, &dictionary.items);
    scan_expect(scanner, ">");
    return dictionary;
  }
  for (int position = 0; member && position < COUNT_OF(STRUCTURES); position++) {
    if (strcmp(member, STRUCTURES[position]) == 0) {
      scan_expect(scanner, "<");
      return parse_dictionary(reader, ">");
    }
  }
  Attribute attribute = OPAQUE;
  if (!parse_shardy_attribute(reader, name, &attribute)) {
    scan_skip_group(scanner);
  }
  return attribute;
}

static Attribute parse_hash_attribute(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  Word name = scan_word(scanner, "");
  if (scan_peek(scanner) == '<') {
    return parse_dialect_attribute(reader, intern(reader, name));
  }
  const Attribute *alias = map_get(&reader->attribute_aliases, name.bytes, name.length);
  if (!alias && !memchr(name.bytes, '.', name.length) &&
      !map_get(&reader->origin_aliases, name.bytes, name.length)) {
    scan_fail(&start, "the attribute #%.*s is not defined", name.length, name.bytes);
  }
  return alias ? *alias : OPAQUE;
}

static Attribute parse_keyword_attribute(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  if (sees_type(reader)) {
    return (Attribute){.kind = ATTRIBUTE_TYPE, .type = parse_type(reader)};
  }
  Word word = scan_word(scanner, "");
  if (word.length == 0) {
    scan_fail_expecting(scanner, "an attribute");
  }
  if (word_is(word, "true") || word_is(word, "false") || word_is(word, "unit")) {
    return attribute_from_integer(!word_is(word, "false"));
  }
  if (word_is(word, "dense")) {
    return parse_dense(reader);
  }
  if (word_is(word, "array")) {
    return parse_dense_array(reader);
  }
  if (word_is(word, "dense_resource") || word_is(word, "sparse")) {
    scan_try(scanner,
             status_error(STATUS_UNSUPPORTED, "%.*s constants are not supported", word.length, word.bytes));
  }
  if (scan_peek(scanner) == '<' || word_is(word, "loc")) {
    scan_skip_group(scanner);
    return OPAQUE;
  }
  return attribute_from_string(intern(reader, word));
}

static Attribute parse_any(TextReader *reader, bool may_have_type) {
  Scanner *scanner = &reader->scanner;
  char next = scan_peek(scanner);
  if (next == '-' || (next >= '0' && next <= '9')) {
    return parse_number(reader, may_have_type);
  }
  if (next == '"') {
    return attribute_from_string(scan_string(scanner));
  }
  if (next == '@') {
    return attribute_from_string(parse_symbol(reader));
  }
  if (sees_axis_part(reader)) {
    return parse_axis_part(reader);
  }
  if (next == '(') {
    // A function's type.
    parse_result_types(reader);
    scan_expect(scanner, "->");
    parse_result_types(reader);
    return OPAQUE;
  }
  if (scan_accept(scanner, "[")) {
    return parse_array(reader);
  }
  if (scan_accept(scanner, "{")) {
    return parse_dictionary(reader, "}");
  }
  return scan_accept(scanner, "#") ? parse_hash_attribute(reader) : parse_keyword_attribute(reader);
}

Attribute parse_attribute(TextReader *reader) {
  scan_enter(&reader->scanner);
  Attribute attribute = parse_any(reader, true);
  scan_leave(&reader->scanner);
  return attribute;
}

Attribute parse_untyped_attribute(TextReader *reader) {
  return parse_any(reader, false);
}
