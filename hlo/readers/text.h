// What the parts of the StableHLO text reader share. It reads MLIR's generic syntax and the ops' own.
#pragma once

#include "hlo/readers/generic.h"
#include "hlo/readers/scanner.h"

// A debug location, as far as messages need it. An alias is made when it is first named, which is usually
// before its definition.
typedef struct Origin {
  const char *name;
  const char *file;
  int64_t line;
  const struct Origin *inner; // What a name wraps, the callee of a call site, or the first of several.
  const char *description;    // Once it has been asked for.
} Origin;

typedef struct {
  Location *location;
  Origin *origin;
} PendingOrigin;

// What "%name" stands for now.
typedef struct {
  GenericValues values;
  const GenericRegion *region;
} Meaning;

typedef struct {
  Meaning *meaning;
  Meaning before;
} HiddenMeaning;

typedef VECTOR(const GenericType *) GenericTypes;

typedef struct {
  Scanner scanner;
  GenericProgram *program;
  Arena *arena;   // The program's.
  Arena *scratch; // For the maps and lists below.
  Map types;      // Equal types are one object.
  Map type_aliases;
  Map attribute_aliases;
  Map origin_aliases;
  Map names; // Of ops and attributes, so that each is stored once.
  Map meanings;
  VECTOR(HiddenMeaning) hidden; // To be restored as regions end.
  VECTOR(PendingOrigin) pending_origins;
} TextReader;

// text_types.c
bool sees_type(TextReader *reader);
const GenericType *parse_type(TextReader *reader);
GenericTypes parse_result_types(TextReader *reader); // One type, or a list in parentheses.
const GenericType *static_type(TextReader *reader, Shape shape);

// text_attributes.c
const char *intern(TextReader *reader, Word word);
const char *parse_symbol(TextReader *reader);
Attribute parse_attribute(TextReader *reader);
Attribute parse_untyped_attribute(TextReader *reader); // A ": type" after a number is not its own.
void add_attribute(TextReader *reader, AttributeList *list, const char *name, Attribute attribute);
void parse_entries(TextReader *reader, const char *closing, AttributeList *list); // "name = value, ..."
void parse_optional_dictionary(TextReader *reader, AttributeList *list);
void parse_convolution_dimensions(TextReader *reader, AttributeList *list);

// text_shardy.c
bool sees_axis_part(const TextReader *reader);
Attribute parse_axis_part(TextReader *reader);          // (2)4
Attribute parse_shardy_mesh(TextReader *reader);        // <["x"=2]>
Attribute parse_shardy_sharding(TextReader *reader);    // <@mesh, [{"x"}]>
Attribute parse_shardy_shardings(TextReader *reader);   // A list of those in square brackets.
Attribute parse_shardy_manual_axes(TextReader *reader); // {"x"}
// What follows "#name". Returns whether it was one of those four.
bool parse_shardy_attribute(TextReader *reader, const char *name, Attribute *out_attribute);

// text_locations.c
void parse_optional_location(TextReader *reader, Location *location); // `location` may be NULL.
void parse_origin_alias(TextReader *reader, Word name);
void resolve_origins(TextReader *reader);

// A region's parameter, named before the region begins.
typedef struct {
  Word name;
  const GenericType *type;
} Declaration;

typedef VECTOR(Declaration) Declarations;

// An op while it is being read.
typedef struct {
  GenericOp *op;
  int result_count; // As many as it names.
  GenericTypes result_types;
} Draft;

// text.c
Word parse_value_name(TextReader *reader);
const GenericValue *parse_operand(TextReader *reader);
Declaration parse_declaration(TextReader *reader, AttributeList *attributes); // "%name: type {attributes}"
const GenericRegion *parse_region(TextReader *reader, Declarations parameters);
void parse_region_list(TextReader *reader, GenericOp *op); // After the opening parenthesis.
void parse_signature(TextReader *reader, Draft *draft);    // What follows an op's colon.

// text_pretty.c
void parse_pretty_op(TextReader *reader, Draft *draft);
const char *plain_op_name(TextReader *reader, Word name);
