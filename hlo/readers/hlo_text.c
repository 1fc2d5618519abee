// Reads HLO text, as XLA prints it before and after optimisation: the module and its computations.
#include "hlo/readers/hlo_text.h"

#include <inttypes.h>
#include <string.h>

#include "hlo/readers/making.h"
#include "hlo/readers/readers.h"

static const char KEYWORD[] = "HloModule";

typedef struct {
  int64_t number;
  const GenericValue *value;
  AttributeList attributes;
} Parameter;

typedef VECTOR(Parameter) Parameters;

// An entry of `input_output_alias` or `buffer_donor`. Paths lead through tuples.
typedef struct {
  Scanner place;
  int64_t parameter;
  Integers parameter_path;
  bool has_result;
  Integers result_path;
} Alias;

typedef VECTOR(Alias) Aliases;

static void read_operands(HloReader *reader, Instruction *instruction) {
  Scanner *scanner = &reader->scanner;
  while (scan_list_goes_on(scanner, ")", instruction->op.operands.count)) {
    if (scan_sees_hlo_shape(scanner)) {
      scan_hlo_shape(scanner, &(Layout){0});
    }
    Scanner start = *scanner;
    Word name = scan_hlo_name(scanner);
    const NamedValue *operand = map_get(&reader->values, name.bytes, name.length);
    if (!operand) {
      scan_fail(&start, "'%.*s' is not defined", name.length, name.bytes);
    }
    if (instruction->op.operands.count == 0) {
      instruction->operand_layout = operand->layout;
    }
    VECTOR_PUSH(scanner->arena, instruction->op.operands, operand->value);
  }
}

// Reads what follows the "=".
static NamedValue read_definition(HloReader *reader, Location location, Parameters *parameters) {
  Scanner *scanner = &reader->scanner;
  Instruction instruction = {.op.location = location};
  instruction.type = scan_hlo_shape(scanner, &instruction.layout);
  instruction.opcode = word_copy(scanner->arena, scan_hlo_name(scanner));
  scan_expect(scanner, "(");
  const GenericValue *value = NULL;
  bool is_parameter = strcmp(instruction.opcode, "parameter") == 0;
  if (is_parameter) {
    value = generic_value(reader->program, instruction.type);
    VECTOR_PUSH(scanner->arena, *parameters, (Parameter){scan_size(scanner), value});
    scan_expect(scanner, ")");
  } else if (strcmp(instruction.opcode, "constant") == 0) {
    value = read_hlo_constant(reader, instruction.type);
    scan_expect(scanner, ")");
  } else {
    read_operands(reader, &instruction);
  }
  read_hlo_attributes(reader, &instruction);
  if (is_parameter) {
    parameters->items[parameters->count - 1].attributes = instruction.op.attributes;
  }
  value = value ? value : emit_hlo_instruction(reader, &instruction);
  // An instruction that starts some work has another shape than it declares.
  Layout layout = instruction.type->is_tuple ? (Layout){0} : instruction.layout;
  return (NamedValue){value, layout, instruction.op.attributes};
}

static NamedValue read_instruction(HloReader *reader, Parameters *parameters) {
  Scanner *scanner = &reader->scanner;
  Scanner start = *scanner;
  Location location = scan_location(scanner);
  Word name = scan_hlo_name(scanner);
  if (map_get(&reader->values, name.bytes, name.length)) {
    scan_fail(&start, "'%.*s' is defined twice", name.length, name.bytes);
  }
  scan_expect(scanner, "=");
  NamedValue named = read_definition(reader, location, parameters);
  map_put(&reader->values, name.bytes, name.length, arena_copy(scanner->arena, &named, sizeof named));
  return named;
}

static Attribute dictionary_of(AttributeList attributes) {
  return (Attribute){.kind = ATTRIBUTE_DICTIONARY, .items = attributes};
}

static void order_parameters(Scanner *scanner, Parameters parameters, Computation *computation) {
  int count = parameters.count;
  GenericValues ordered = {ARENA_NEW(scanner->arena, const GenericValue *, count), count, count};
  AttributeList dictionaries = {ARENA_NEW(scanner->arena, Attribute, count), count, count};
  FOR_EACH (parameter, parameters) {
    if (parameter.number >= count || ordered.items[parameter.number]) {
      scan_fail(scanner, "parameter %" PRId64 " is repeated or leaves a gap", parameter.number);
    }
    ordered.items[parameter.number] = parameter.value;
    dictionaries.items[parameter.number] = dictionary_of(parameter.attributes);
  }
  computation->region.parameters = ordered;
  computation->parameter_attributes = dictionaries;
}

// Without a ROOT, the last instruction gives the result.
static void read_body(HloReader *reader, Computation *computation) {
  Scanner *scanner = &reader->scanner;
  Parameters parameters = {0};
  NamedValue result = {0};
  bool has_root = false;
  scan_expect(scanner, "{");
  do {
    bool is_root = scan_accept(scanner, "ROOT");
    if (is_root && has_root) {
      scan_fail(scanner, "a computation has two roots");
    }
    NamedValue last = read_instruction(reader, &parameters);
    result = has_root ? result : last;
    has_root |= is_root;
  } while (!scan_sees(scanner, "}"));
  order_parameters(scanner, parameters, computation);
  VECTOR_PUSH(scanner->arena, computation->region.results, result.value);
  VECTOR_PUSH(scanner->arena, computation->result_attributes, dictionary_of(result.attributes));
  scan_expect(scanner, "}");
}

static const Computation *read_computation(HloReader *reader) {
  Scanner *scanner = &reader->scanner;
  Word name = scan_hlo_name(scanner);
  if (map_get(&reader->computations, name.bytes, name.length)) {
    scan_fail(scanner, "the computation '%.*s' is defined twice", name.length, name.bytes);
  }
  // The signature repeats what the instructions say.
  if (scan_sees(scanner, "(")) {
    scan_skip_group(scanner);
    scan_expect(scanner, "->");
    scan_hlo_shape(scanner, &(Layout){0});
  }
  reader->computation = ARENA_NEW(scanner->arena, Computation, 1);
  reader->values = (Map){.arena = scanner->arena};
  read_body(reader, reader->computation);
  if (scan_accept(scanner, ",")) {
    scan_expect(scanner, "execution_thread");
    scan_expect(scanner, "=");
    skip_hlo_value(scanner);
  }
  map_put(&reader->computations, name.bytes, name.length, reader->computation);
  return reader->computation;
}

// Reads a list such as { {1}: (0, {}, may-alias) }, or without results, { (0, {}) }.
static void read_aliases(Scanner *scanner, bool has_results, Aliases *aliases) {
  scan_expect(scanner, "{");
  for (int count = 0; scan_list_goes_on(scanner, "}", count); count++) {
    Alias alias = {.place = *scanner, .has_result = has_results};
    if (has_results) {
      alias.result_path = scan_integers(scanner, "{", "}");
      scan_expect(scanner, ":");
    }
    scan_expect(scanner, "(");
    alias.parameter = scan_size(scanner);
    scan_expect(scanner, ",");
    alias.parameter_path = scan_integers(scanner, "{", "}");
    if (scan_accept(scanner, ",")) {
      skip_hlo_value(scanner);
    }
    scan_expect(scanner, ")");
    VECTOR_PUSH(scanner->arena, *aliases, alias);
  }
}

static void read_device_count(HloReader *reader, const char *name) {
  Attribute count = attribute_from_integer(scan_size(&reader->scanner));
  count.name = name;
  VECTOR_PUSH(reader->scanner.arena, reader->program->attributes, count);
}

static Aliases read_header(HloReader *reader) {
  Scanner *scanner = &reader->scanner;
  Aliases aliases = {0};
  scan_expect(scanner, KEYWORD);
  reader->program->name = word_copy(scanner->arena, scan_hlo_name(scanner));
  while (scan_accept(scanner, ",")) {
    Word key = scan_hlo_name(scanner);
    scan_expect(scanner, "=");
    if (word_is(key, "input_output_alias") || word_is(key, "buffer_donor")) {
      read_aliases(scanner, word_is(key, "input_output_alias"), &aliases);
    } else if (word_is(key, "replica_count")) {
      read_device_count(reader, "mhlo.num_replicas");
    } else if (word_is(key, "num_partitions")) {
      read_device_count(reader, "mhlo.num_partitions");
    } else if (word_is(key, "is_scheduled") && scan_accept(scanner, "true")) {
      reader->is_scheduled = true;
    } else {
      skip_hlo_value(scanner);
    }
  }
  return aliases;
}

static int find_leaf(Alias *alias, const GenericType *type, Integers path) {
  int leaf = 0;
  for (int step = 0; step < path.count; step++) {
    if (path.items[step] < 0 || path.items[step] >= type->child_count) {
      scan_fail(&alias->place, "this alias names a part that does not exist");
    }
    leaf += type->first_leaves[path.items[step]];
    type = type->children[path.items[step]];
  }
  if (type->is_tuple) {
    scan_fail(&alias->place, "this alias names a tuple, not an array");
  }
  return leaf;
}

static void add_donations(HloReader *reader, const GenericRegion *entry, Aliases aliases) {
  Scanner *scanner = &reader->scanner;
  VECTOR(const GenericType *) types = {0};
  FOR_EACH (parameter, entry->parameters) {
    VECTOR_PUSH(scanner->arena, types, parameter->type);
  }
  const GenericType *parameters = NULL;
  scan_try(scanner, generic_tuple_type(scanner->arena, types.items, types.count, &parameters));
  FOR_EACH (alias, aliases) {
    if (alias.parameter >= types.count) {
      scan_fail(&alias.place, "this alias names a parameter that does not exist");
    }
    Donation donation = {
        parameters->first_leaves[alias.parameter] +
            find_leaf(&alias, types.items[alias.parameter], alias.parameter_path),
        alias.has_result ? find_leaf(&alias, entry->results.items[0]->type, alias.result_path) : -1,
    };
    VECTOR_PUSH(scanner->arena, reader->program->donations, donation);
  }
}

// Without an ENTRY, the last computation is the entry.
static void read_module_text(Escape *escape, void *context) {
  HloReader *reader = context;
  Scanner *scanner = &reader->scanner;
  scanner->escape = escape;
  Aliases aliases = read_header(reader);
  read_hlo_source_tables(reader);
  GenericFunction *entry = ARENA_NEW(scanner->arena, GenericFunction, 1);
  bool has_entry = false;
  do {
    Location location = scan_location(scanner);
    bool is_entry = scan_accept(scanner, "ENTRY");
    if (is_entry && has_entry) {
      scan_fail(scanner, "the module has two entries");
    }
    const Computation *computation = read_computation(reader);
    if (!has_entry) {
      *entry = (GenericFunction){.name = "main",
                                 .body = &computation->region,
                                 .parameter_attributes = computation->parameter_attributes,
                                 .result_attributes = computation->result_attributes,
                                 .location = location};
    }
    has_entry |= is_entry;
  } while (!scan_at_end(scanner));
  VECTOR_PUSH(scanner->arena, reader->program->functions, entry);
  add_donations(reader, entry->body, aliases);
}

bool is_hlo_text(const char *bytes, size_t size) {
  Scanner scanner = scanner_start(NULL, NULL, NULL, bytes, size);
  return scan_sees(&scanner, KEYWORD);
}

Status read_hlo_text(const char *bytes, size_t size, GenericProgram *program) {
  HloReader reader = {
      .scanner = scanner_start(NULL, program->arena, program->file_name, bytes, size),
      .program = program,
      .computations = {.arena = program->arena},
  };
  return escape_run(read_module_text, &reader);
}
