// Shardy's attributes in text. Each becomes the dictionary that `bytecode_shardy.c` makes of it.
#include <string.h>

#include "hlo/readers/making.h"
#include "hlo/readers/text.h"

typedef Attribute ItemParser(TextReader *reader);

static const Attribute DICTIONARY = {.kind = ATTRIBUTE_DICTIONARY};

static Attribute dictionary_of(TextReader *reader, const char *name, Attribute member) {
  Attribute dictionary = DICTIONARY;
  add_attribute(reader, &dictionary.items, name, member);
  return dictionary;
}

static Attribute parse_list(TextReader *reader, const char *opening, const char *closing, ItemParser *parse) {
  Attribute list = {.kind = ATTRIBUTE_ARRAY};
  scan_expect(&reader->scanner, opening);
  while (scan_list_goes_on(&reader->scanner, closing, list.items.count)) {
    add_attribute(reader, &list.items, NULL, parse(reader));
  }
  return list;
}

static Attribute parse_axis_name(TextReader *reader) {
  return attribute_from_string(scan_string(&reader->scanner));
}

// As in `"x"=4`.
static Attribute parse_mesh_axis(TextReader *reader) {
  Attribute axis = dictionary_of(reader, "name", parse_axis_name(reader));
  scan_expect(&reader->scanner, "=");
  add_attribute(reader, &axis.items, "size", attribute_from_integer(scan_size(&reader->scanner)));
  return axis;
}

Attribute parse_shardy_mesh(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  scan_expect(scanner, "<");
  Attribute mesh = dictionary_of(reader, "axes", parse_list(reader, "[", "]", parse_mesh_axis));
  if (scan_accept(scanner, ",")) {
    scan_expect(scanner, "device_ids");
    scan_expect(scanner, "=");
    add_attribute(reader, &mesh.items, "device_ids",
                  attribute_from_integers(scan_integers(scanner, "[", "]")));
  }
  scan_expect(scanner, ">");
  return mesh;
}

bool sees_axis_part(const TextReader *reader) {
  Scanner ahead = reader->scanner;
  return scan_accept(&ahead, "(") && scan_peek(&ahead) >= '0' && scan_peek(&ahead) <= '9';
}

Attribute parse_axis_part(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  scan_expect(scanner, "(");
  Attribute part = dictionary_of(reader, "pre_size", attribute_from_integer(scan_size(scanner)));
  scan_expect(scanner, ")");
  add_attribute(reader, &part.items, "size", attribute_from_integer(scan_size(scanner)));
  return part;
}

// As in `"x"`, or `"x":(2)4` for a part of it.
static Attribute parse_axis_reference(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  Attribute reference = dictionary_of(reader, "name", parse_axis_name(reader));
  if (scan_accept(scanner, ":")) {
    add_attribute(reader, &reference.items, "sub_axis_info", parse_axis_part(reader));
  }
  return reference;
}

// As in `{"x", ?}p1`. The priority is not kept.
static Attribute parse_dimension(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  Attribute axes = {.kind = ATTRIBUTE_ARRAY};
  bool is_closed = true;
  scan_expect(scanner, "{");
  for (int count = 0; scan_list_goes_on(scanner, "}", count); count++) {
    if (scan_accept(scanner, "?")) {
      is_closed = false;
    } else {
      add_attribute(reader, &axes.items, NULL, parse_axis_reference(reader));
    }
  }
  scan_word(scanner, "");
  Attribute dimension = dictionary_of(reader, "axes", axes);
  add_attribute(reader, &dimension.items, "is_closed", attribute_from_integer(is_closed));
  return dimension;
}

Attribute parse_shardy_sharding(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  scan_expect(scanner, "<");
  Attribute mesh =
      scan_accept(scanner, "mesh") ? parse_shardy_mesh(reader) : attribute_from_string(parse_symbol(reader));
  Attribute sharding = dictionary_of(reader, "mesh", mesh);
  scan_expect(scanner, ",");
  add_attribute(reader, &sharding.items, "dimensions", parse_list(reader, "[", "]", parse_dimension));
  while (scan_accept(scanner, ",")) {
    const char *name = scan_accept(scanner, "replicated") ? "replicated_axes" : "unreduced_axes";
    scan_accept(scanner, "unreduced");
    scan_expect(scanner, "=");
    Word reduction = scan_word(scanner, "");
    if (reduction.length > 0 && !word_is(reduction, "sum")) {
      add_attribute(reader, &sharding.items, "reduction", attribute_from_integer(1));
    }
    add_attribute(reader, &sharding.items, name, parse_list(reader, "{", "}", parse_axis_reference));
  }
  scan_expect(scanner, ">");
  return sharding;
}

Attribute parse_shardy_shardings(TextReader *reader) {
  return dictionary_of(reader, "shardings", parse_list(reader, "[", "]", parse_shardy_sharding));
}

Attribute parse_shardy_manual_axes(TextReader *reader) {
  return dictionary_of(reader, "names", parse_list(reader, "{", "}", parse_axis_name));
}

bool parse_shardy_attribute(TextReader *reader, const char *name, Attribute *out_attribute) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  if (strcmp(name, "sdy.mesh") == 0) {
    *out_attribute = parse_shardy_mesh(reader);
  } else if (strcmp(name, "sdy.sharding") == 0) {
    *out_attribute = parse_shardy_sharding(reader);
  } else if (strcmp(name, "sdy.sharding_per_value") == 0 && scan_accept(scanner, "<")) {
    *out_attribute = parse_shardy_shardings(reader);
    scan_expect(scanner, ">");
  } else if (strcmp(name, "sdy") == 0 && scan_accept(scanner, "<") && scan_accept(scanner, "manual_axes")) {
    *out_attribute = parse_shardy_manual_axes(reader);
    scan_expect(scanner, ">");
  } else {
    *scanner = start;
    return false;
  }
  return true;
}
