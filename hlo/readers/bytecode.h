// What the parts of the MLIR bytecode reader share. A file is a set of tables (strings, op names, attributes,
// types, properties) and a tree of ops that index them. An entry is decoded when it is first used, and once.
// Every function here escapes on bad input, and all memory is in the program's arena.
#pragma once

#include "hlo/escape.h"
#include "hlo/readers/generic.h"

typedef enum { DIALECT_OTHER, DIALECT_BUILTIN, DIALECT_VHLO, DIALECT_SDY, DIALECT_STABLEHLO } Dialect;

typedef struct Bytecode Bytecode;

// The unread part of a stretch of the file.
typedef struct {
  Bytecode *bytecode;
  const uint8_t *next;
  const uint8_t *end;
} Cursor;

typedef struct {
  Dialect dialect;
  const char *name;              // As the generic form spells it.
  const char *const *properties; // Their names in the stored order, then NULL. NULL for an unknown op.
} OpName;

typedef struct {
  enum { STORED_VALUE, STORED_ELEMENT, STORED_TF32, STORED_NONE, STORED_FUNCTION } kind;
  const GenericType *type; // Of a value or an element.
} StoredType;

// An attribute or a type.
typedef struct {
  Cursor bytes;
  Dialect dialect;
  bool is_text; // Stored as assembly text, since its dialect has no binary form for it.
  int depth;    // How deep it nests, or zero before it is decoded.
  union {
    Attribute attribute;
    StoredType type;
  };
  struct SourceLine *source_line; // Set when it is first read as a location.
} Entry;

typedef VECTOR(Entry) Entries;

struct Bytecode {
  Escape *escape;
  GenericProgram *program;
  const uint8_t *start;
  VECTOR(const char *) strings;
  VECTOR(OpName) op_names;
  Entries attributes;
  Entries types;
  VECTOR(Cursor) properties;
  Cursor ops;
  int open_entries;  // How many entries are being decoded, each for the one before.
  int deepest_child; // Among the entries that the innermost of them has used.
};

// bytecode_cursor.c

_Noreturn void cursor_fail(const Cursor *cursor, const char *format, ...) PRINTF_LIKE(2);
_Noreturn void cursor_refuse(const Cursor *cursor, const char *format, ...) PRINTF_LIKE(2); // Unsupported.
void cursor_check(const Cursor *cursor, Status status);

size_t cursor_left(const Cursor *cursor);
Cursor cursor_take(Cursor *cursor, uint64_t size);
uint8_t cursor_byte(Cursor *cursor);
uint64_t cursor_number(Cursor *cursor);
int64_t cursor_signed_number(Cursor *cursor);
uint64_t cursor_flagged_number(Cursor *cursor, bool *out_flag);
Integers cursor_integers(Cursor *cursor);
const char *cursor_string(Cursor *cursor);
Cursor cursor_section(Cursor *cursor, int *out_id);

// The length of a list whose items follow, and take a byte or more each.
int cursor_count(Cursor *cursor);
int cursor_checked_count(const Cursor *cursor, uint64_t count);

// A position in a table of `count` items.
int cursor_index(Cursor *cursor, int count);
int cursor_checked_index(const Cursor *cursor, uint64_t index, int count);

// Decodes an entry with `decode`, unless that has been done. It refuses cycles and deep nesting.
const Entry *cursor_entry(Cursor *cursor, Entries entries, uint64_t index, void (*decode)(Cursor *, Entry *));

// bytecode_tables.c

void bytecode_read_tables(Bytecode *bytecode, Cursor file);

// bytecode_types.c

StoredType bytecode_type(Cursor *cursor);
const GenericType *bytecode_value_type(Cursor *cursor, uint64_t index);

// bytecode_attributes.c

Attribute bytecode_attribute(Cursor *cursor, uint64_t index);
Attribute bytecode_list(Cursor *cursor, AttributeKind kind); // An array or a dictionary.

// bytecode_shardy.c

Attribute shardy_attribute(Cursor *cursor);
Attribute vhlo_mesh_attribute(Cursor *cursor, uint64_t code); // Opaque for a code that is no such attribute.
const char *const *shardy_properties(const char *op_name);    // NULL if the importer reads none.

// bytecode_locations.c

Location bytecode_location(Cursor *cursor);

// vhlo_ops.c

// Takes a full name, such as "vhlo.add_v1". An unknown version keeps its name and has no properties.
OpName vhlo_op_name(Arena *arena, const char *full_name);
