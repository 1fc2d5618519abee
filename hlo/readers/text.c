// Reads the structure of StableHLO text: modules, functions, regions, ops and the names of values.
#include "hlo/readers/text.h"

#include <inttypes.h>
#include <string.h>

#include "hlo/readers/making.h"
#include "hlo/readers/readers.h"

Word parse_value_name(TextReader *reader) {
  scan_expect(&reader->scanner, "%");
  Word name = scan_word(&reader->scanner, "-");
  if (name.length == 0) {
    scan_fail_expecting(&reader->scanner, "a value's name");
  }
  return name;
}

const GenericValue *parse_operand(TextReader *reader) {
  Scanner start = reader->scanner;
  Word name = parse_value_name(reader);
  const Meaning *meaning = map_get(&reader->meanings, name.bytes, name.length);
  if (!meaning || !meaning->region) {
    scan_fail(&start, "%%%.*s is not defined", name.length, name.bytes);
  }
  int64_t position = scan_accept(&reader->scanner, "#") ? scan_size(&reader->scanner) : 0;
  if (position >= meaning->values.count) {
    scan_fail(&start, "%%%.*s has no result %" PRId64, name.length, name.bytes, position);
  }
  return meaning->values.items[position];
}

// Gives a name to `count` of `values`, from `first` on.
static void define(TextReader *reader, const GenericRegion *region, Word name, GenericValues values,
                   int first, int count) {
  Meaning *meaning = map_get(&reader->meanings, name.bytes, name.length);
  if (!meaning) {
    meaning = ARENA_NEW(reader->scratch, Meaning, 1);
    map_put(&reader->meanings, name.bytes, name.length, meaning);
  }
  if (meaning->region == region) {
    scan_fail(&reader->scanner, "%%%.*s is defined twice", name.length, name.bytes);
  }
  VECTOR_PUSH(reader->scratch, reader->hidden, (HiddenMeaning){meaning, *meaning});
  *meaning = (Meaning){{values.items + first, count}, region};
}

Declaration parse_declaration(TextReader *reader, AttributeList *attributes) {
  Declaration declaration = {parse_value_name(reader)};
  scan_expect(&reader->scanner, ":");
  declaration.type = parse_type(reader);
  if (attributes) {
    parse_optional_dictionary(reader, attributes);
  }
  parse_optional_location(reader, NULL);
  return declaration;
}

static void check_types(Scanner *at, const char *role, GenericValues values, GenericTypes types) {
  if (values.count != types.count) {
    scan_fail(at, "there are %d %ss, but %d types for them", values.count, role, types.count);
  }
  for (int position = 0; position < types.count; position++) {
    const GenericType *type = values.items[position]->type;
    if (type != types.items[position]) {
      scan_fail(at, "%s %d is %s, but is declared as %s", role, position,
                generic_type_string(at->arena, type), generic_type_string(at->arena, types.items[position]));
    }
  }
}

void parse_signature(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  GenericOp *op = draft->op;
  parse_optional_dictionary(reader, &op->attributes);
  GenericTypes types = parse_result_types(reader);
  while (scan_accept(scanner, ",")) {
    VECTOR_PUSH(reader->scratch, types, parse_type(reader));
  }
  if (scan_accept(scanner, "->")) {
    check_types(&start, "operand", op->operands, types);
    draft->result_types = parse_result_types(reader);
    return;
  }
  // A short signature has the operands' types or some of them, and ends with the results'.
  if (types.count == op->operands.count && strcmp(op->name, "tuple") != 0) {
    check_types(&start, "operand", op->operands, types);
  }
  if (types.count >= draft->result_count) {
    draft->result_types =
        (GenericTypes){types.items + types.count - draft->result_count, draft->result_count};
  }
}

void parse_region_list(TextReader *reader, GenericOp *op) {
  for (int count = 0; scan_list_goes_on(&reader->scanner, ")", count); count++) {
    VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, (Declarations){0}));
  }
}

static void parse_generic_op(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  GenericOp *op = draft->op;
  scan_expect(scanner, "(");
  while (scan_list_goes_on(scanner, ")", op->operands.count)) {
    VECTOR_PUSH(reader->arena, op->operands, parse_operand(reader));
  }
  if (scan_accept(scanner, "<")) {
    parse_optional_dictionary(reader, &op->attributes);
    scan_expect(scanner, ">");
  }
  if (scan_accept(scanner, "(")) {
    parse_region_list(reader, op);
  }
  parse_optional_dictionary(reader, &op->attributes);
  scan_expect(scanner, ":");
  parse_signature(reader, draft);
}

// Makes the members of dimension numbers and the like attributes of the op itself.
static void flatten_attributes(TextReader *reader, GenericOp *op) {
  enum { MAX_MEMBERS = 32 };
  static const char *const STRUCTURES[] = {"dimension_numbers",
                                           "dot_dimension_numbers",
                                           "scatter_dimension_numbers",
                                           "ragged_dot_dimension_numbers",
                                           "algorithm",
                                           "channel_handle"};
  for (int position = 0; position < COUNT_OF(STRUCTURES); position++) {
    const Attribute *structure = attribute_find(op->attributes, STRUCTURES[position]);
    AttributeList members =
        structure && structure->kind == ATTRIBUTE_DICTIONARY ? structure->items : (AttributeList){0};
    if (members.count > MAX_MEMBERS) {
      scan_fail(&reader->scanner, "%s has too many members", structure->name);
    }
    FOR_EACH (member, members) {
      const char *name = strcmp(member.name, "handle") == 0 ? "channel_id" : member.name;
      add_attribute(reader, &op->attributes, strcmp(name, "type") == 0 ? "channel_type" : name, member);
    }
  }
}

static void parse_function(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  if (scan_peek(scanner) != '@') {
    add_attribute(reader, &op->attributes, "sym_visibility",
                  attribute_from_string(intern(reader, scan_word(scanner, ""))));
  }
  add_attribute(reader, &op->attributes, "sym_name", attribute_from_string(parse_symbol(reader)));
  Declarations parameters = {0};
  Attribute dictionaries = {.kind = ATTRIBUTE_ARRAY};
  scan_expect(scanner, "(");
  while (scan_list_goes_on(scanner, ")", parameters.count)) {
    Attribute dictionary = {.kind = ATTRIBUTE_DICTIONARY};
    VECTOR_PUSH(reader->scratch, parameters, parse_declaration(reader, &dictionary.items));
    add_attribute(reader, &dictionaries.items, NULL, dictionary);
  }
  add_attribute(reader, &op->attributes, "arg_attrs", dictionaries);
  Scanner at_results = *scanner;
  GenericTypes results = {0};
  Attribute result_dictionaries = {.kind = ATTRIBUTE_ARRAY};
  if (scan_accept(scanner, "->")) {
    bool is_list = scan_accept(scanner, "(");
    while (is_list ? scan_list_goes_on(scanner, ")", results.count) : results.count == 0) {
      VECTOR_PUSH(reader->scratch, results, parse_type(reader));
      if (is_list) {
        Attribute dictionary = {.kind = ATTRIBUTE_DICTIONARY};
        parse_optional_dictionary(reader, &dictionary.items);
        add_attribute(reader, &result_dictionaries.items, NULL, dictionary);
      }
    }
  }
  add_attribute(reader, &op->attributes, "res_attrs", result_dictionaries);
  if (scan_accept(scanner, "attributes")) {
    parse_optional_dictionary(reader, &op->attributes);
  }
  VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, parameters));
  check_types(&at_results, "result", op->regions.items[0]->results, results);
}

static void parse_module(TextReader *reader, GenericOp *op) {
  Scanner *scanner = &reader->scanner;
  if (scan_peek(scanner) == '@') {
    add_attribute(reader, &op->attributes, "sym_name", attribute_from_string(parse_symbol(reader)));
  }
  if (scan_accept(scanner, "attributes")) {
    parse_optional_dictionary(reader, &op->attributes);
  }
  VECTOR_PUSH(reader->arena, op->regions, parse_region(reader, (Declarations){0}));
}

static const char *string_named(const GenericOp *op, const char *name) {
  const Attribute *attribute = attribute_find(op->attributes, name);
  return attribute && attribute->kind == ATTRIBUTE_STRING ? attribute->string : NULL;
}

static AttributeList array_named(const GenericOp *op, const char *name) {
  const Attribute *attribute = attribute_find(op->attributes, name);
  return attribute && attribute->kind == ATTRIBUTE_ARRAY ? attribute->items : (AttributeList){0};
}

static void add_mesh(TextReader *reader, const GenericOp *op, Scanner *start) {
  const Attribute *mesh = attribute_find(op->attributes, "mesh");
  const char *name = string_named(op, "sym_name");
  if (!mesh || !name) {
    scan_fail(start, "a mesh needs a name and axes");
  }
  add_attribute(reader, &reader->program->meshes, name, *mesh);
}

static void add_function(TextReader *reader, const GenericOp *op, Scanner *start) {
  const char *visibility = string_named(op, "sym_visibility");

  GenericFunction *function = ARENA_NEW(reader->arena, GenericFunction, 1);
  function->name = string_named(op, "sym_name");
  if (!function->name || op->regions.count != 1) {
    scan_fail(start, "a function needs a name and a body");
  }
  function->is_private = visibility && strcmp(visibility, "private") == 0;
  function->body = op->regions.items[0];
  function->location = op->location;
  function->parameter_attributes = array_named(op, "arg_attrs");
  function->result_attributes = array_named(op, "res_attrs");
  VECTOR_PUSH(reader->arena, reader->program->functions, function);
}

typedef struct {
  Word name;
  int count;
} ResultName;

typedef VECTOR(ResultName) ResultNames;

static ResultNames parse_result_names(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  ResultNames names = {0};
  if (scan_peek(scanner) != '%') {
    return names;
  }
  while (scan_list_goes_on(scanner, "=", names.count)) {
    Word name = parse_value_name(reader);
    int64_t count = scan_accept(scanner, ":") ? scan_size(scanner) : 1;
    if (count < 1 || count > MAX_TUPLE_SIZE - draft->result_count) {
      scan_fail(scanner, "an op may name from 1 to %d results", MAX_TUPLE_SIZE);
    }
    draft->result_count += (int)count;
    VECTOR_PUSH(reader->scratch, names, (ResultName){name, (int)count});
  }
  return names;
}

static void define_results(TextReader *reader, const GenericRegion *region, Draft *draft, ResultNames names,
                           Scanner *start) {
  GenericOp *op = draft->op;
  if (names.count > 0 && draft->result_count != draft->result_types.count) {
    scan_fail(start, "%s names %d results, but has types for %d", op->name, draft->result_count,
              draft->result_types.count);
  }
  FOR_EACH (type, draft->result_types) {
    VECTOR_PUSH(reader->arena, op->results, generic_value(reader->program, type));
  }
  Scanner end = reader->scanner;
  reader->scanner = *start;
  int first = 0;
  FOR_EACH (name, names) {
    define(reader, region, name.name, op->results, first, name.count);
    first += name.count;
  }
  reader->scanner = end;
}

static void parse_op_body(TextReader *reader, Draft *draft) {
  Scanner *scanner = &reader->scanner;
  GenericOp *op = draft->op;
  bool is_generic = scan_accept(scanner, "\"");
  Word name = scan_word(scanner, "");
  if (name.length == 0) {
    scan_fail_expecting(scanner, "an op");
  }
  op->name = plain_op_name(reader, name);
  if (is_generic) {
    scan_expect(scanner, "\"");
    parse_generic_op(reader, draft);
  } else if (strcmp(op->name, "func") == 0) {
    parse_function(reader, op);
  } else if (strcmp(op->name, "module") == 0) {
    parse_module(reader, op);
  } else if (memchr(name.bytes, '.', name.length) || word_is(name, "return") || word_is(name, "call")) {
    parse_pretty_op(reader, draft);
  } else {
    scanner->next = name.bytes;
    scan_fail_expecting(scanner, "an op");
  }
}

// Returns whether it was the region's terminator.
static bool parse_op(TextReader *reader, GenericRegion *region) {
  GenericOp *op = ARENA_NEW(reader->arena, GenericOp, 1);
  op->location = scan_location(&reader->scanner);
  Scanner start = reader->scanner;
  Draft draft = {op};
  ResultNames names = parse_result_names(reader, &draft);
  parse_op_body(reader, &draft);
  parse_optional_location(reader, &op->location);
  flatten_attributes(reader, op);
  define_results(reader, region, &draft, names, &start);
  bool is_terminator = strcmp(op->name, "return") == 0;
  bool is_function = strcmp(op->name, "func") == 0;
  bool is_module = strcmp(op->name, "module") == 0;
  if ((is_terminator || is_function || is_module) && op->results.count > 0) {
    scan_fail(&start, "%s has no results", op->name);
  }
  if (is_terminator) {
    region->results = op->operands;
  } else if (is_function) {
    add_function(reader, op, &start);
  } else if (is_module) {
    reader->program->name = string_named(op, "sym_name");
    reader->program->attributes = op->attributes;
  } else if (strcmp(op->name, "sdy.mesh") == 0 && op->results.count == 0) {
    add_mesh(reader, op, &start);
  } else {
    VECTOR_PUSH(reader->arena, region->ops, op);
  }
  return is_terminator;
}

static void parse_block_header(TextReader *reader, Declarations *parameters) {
  Scanner *scanner = &reader->scanner;
  scan_word(scanner, "");
  if (scan_accept(scanner, "(")) {
    for (int count = 0; scan_list_goes_on(scanner, ")", count); count++) {
      VECTOR_PUSH(reader->scratch, *parameters, parse_declaration(reader, NULL));
    }
  }
  scan_expect(scanner, ":");
}

const GenericRegion *parse_region(TextReader *reader, Declarations parameters) {
  Scanner *scanner = &reader->scanner;
  GenericRegion *region = ARENA_NEW(reader->arena, GenericRegion, 1);
  int outer_names = reader->hidden.count;
  scan_enter(scanner);
  scan_expect(scanner, "{");
  if (scan_accept(scanner, "^")) {
    parse_block_header(reader, &parameters);
  }
  FOR_EACH (parameter, parameters) {
    VECTOR_PUSH(reader->arena, region->parameters, generic_value(reader->program, parameter.type));
    define(reader, region, parameter.name, region->parameters, region->parameters.count - 1, 1);
  }
  while (!scan_sees(scanner, "}") && !parse_op(reader, region)) {
  }
  scan_expect(scanner, "}");
  scan_leave(scanner);
  while (reader->hidden.count > outer_names) {
    HiddenMeaning hidden = reader->hidden.items[--reader->hidden.count];
    *hidden.meaning = hidden.before;
  }
  return region;
}

static void parse_attribute_alias(TextReader *reader) {
  Word name = scan_word(&reader->scanner, "");
  scan_expect(&reader->scanner, "=");
  if (scan_sees(&reader->scanner, "loc")) {
    parse_origin_alias(reader, name);
    return;
  }
  Attribute attribute = parse_attribute(reader);
  map_put(&reader->attribute_aliases, name.bytes, name.length,
          arena_copy(reader->scratch, &attribute, sizeof attribute));
}

static void parse_file(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  GenericRegion outermost = {0};
  while (!scan_at_end(scanner)) {
    if (scan_accept(scanner, "#")) {
      parse_attribute_alias(reader);
    } else if (scan_accept(scanner, "!")) {
      Word name = scan_word(scanner, "");
      scan_expect(scanner, "=");
      map_put(&reader->type_aliases, name.bytes, name.length, parse_type(reader));
    } else if (scan_sees(scanner, "{-#")) {
      scan_skip_group(scanner);
    } else if (scan_peek(scanner) == '%') {
      scan_fail_expecting(scanner, "a module or a function");
    } else {
      parse_op(reader, &outermost);
    }
  }
  resolve_origins(reader);
}

typedef struct {
  TextReader reader;
  const char *bytes;
  size_t size;
  Attribute *attribute; // Set when the text is one attribute.
} Job;

static void do_job(Escape *escape, void *context) {
  Job *job = context;
  TextReader *reader = &job->reader;
  reader->scanner = scanner_start(escape, reader->arena, reader->program->file_name, job->bytes, job->size);
  if (job->attribute) {
    *job->attribute = parse_attribute(reader);
  } else {
    parse_file(reader);
  }
  if (!scan_at_end(&reader->scanner)) {
    scan_fail_expecting(&reader->scanner, "the end");
  }
}

static Status read_text(const char *bytes, size_t size, GenericProgram *program, Attribute *out_attribute) {
  Arena *scratch = arena_create();
  Map empty = {.arena = scratch};
  TextReader reader = {.program = program,
                       .arena = program->arena,
                       .scratch = scratch,
                       .types = empty,
                       .type_aliases = empty,
                       .attribute_aliases = empty,
                       .origin_aliases = empty,
                       .names = empty,
                       .meanings = empty};
  Status status = escape_run(do_job, &(Job){reader, bytes, size, out_attribute});
  arena_destroy(scratch);
  return status;
}

Status read_stablehlo_text(const char *bytes, size_t size, GenericProgram *program) {
  return read_text(bytes, size, program, NULL);
}

Status read_mlir_attribute(const char *bytes, size_t size, GenericProgram *program,
                           Attribute *out_attribute) {
  return read_text(bytes, size, program, out_attribute);
}
