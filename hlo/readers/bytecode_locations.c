// Finds the framework's name for an op, and the user's source line, in a tree of locations.
// JAX writes the op's name around a call stack of the user's frames, the innermost first.
#include <string.h>

#include "hlo/origin.h"
#include "hlo/readers/bytecode.h"
#include "hlo/readers/making.h"

enum {
  LOCATION_CALL_SITE = 10,
  LOCATION_FILE_LINE_COLUMN = 11,
  LOCATION_FUSED = 12,
  LOCATION_FUSED_WITH_METADATA = 13,
  LOCATION_NAME = 14,
  LOCATION_FILE_RANGE = 22,
};

typedef struct SourceLine {
  const char *name; // Each string may be NULL.
  const char *file;
  int64_t line;
  const char *origin; // The three together, made when an op first asks.
} SourceLine;

static SourceLine *read_source_line(Cursor *cursor, int depth);

static const char *read_string(Cursor *cursor) {
  Attribute attribute = bytecode_attribute(cursor, cursor_number(cursor));
  if (attribute.kind != ATTRIBUTE_STRING) {
    cursor_fail(cursor, "a location's name is not a string");
  }
  return attribute.string;
}

// Takes the first of `count` locations that has a file, and the first name up to there.
static SourceLine first_with_file(Cursor *cursor, int count, int depth) {
  SourceLine found = {0};
  for (int position = 0; position < count && !found.file; position++) {
    const SourceLine *part = read_source_line(cursor, depth);
    found = (SourceLine){found.name ? found.name : part->name, part->file, part->line};
  }
  return found;
}

// JAX's outermost name, as in "add:", gives only the kind of op. The name within says more.
static SourceLine read_named(Cursor *cursor, int depth) {
  enum { LONGEST_KIND = 64 };
  const char *name = read_string(cursor);
  SourceLine found = first_with_file(cursor, 1, depth);
  size_t length = strnlen(name, LONGEST_KIND);
  if (length > 0 && name[length - 1] != ':') {
    found.name = name;
  }
  return found;
}

static SourceLine read_file_line(Cursor *cursor, bool is_range) {
  const char *file = read_string(cursor);
  bool has_line = !is_range || cursor_number(cursor) > 0;
  return (SourceLine){.file = file, .line = has_line ? (int64_t)cursor_number(cursor) : 0};
}

static SourceLine decode_source_line(Cursor cursor, int depth) {
  switch (cursor_number(&cursor)) {
  case LOCATION_CALL_SITE:
    return first_with_file(&cursor, 2, depth);
  case LOCATION_FUSED:
  case LOCATION_FUSED_WITH_METADATA:
    return first_with_file(&cursor, cursor_count(&cursor), depth);
  case LOCATION_NAME:
    return read_named(&cursor, depth);
  case LOCATION_FILE_LINE_COLUMN:
    return read_file_line(&cursor, false);
  case LOCATION_FILE_RANGE:
    return read_file_line(&cursor, true);
  default:
    return (SourceLine){0};
  }
}

// A location is only a help, so one that is too deep or contains itself reads as unknown.
static SourceLine *read_source_line(Cursor *cursor, int depth) {
  Bytecode *bytecode = cursor->bytecode;
  int index = cursor_index(cursor, bytecode->attributes.count);
  Entry *entry = &bytecode->attributes.items[index];
  if (!entry->source_line) {
    entry->source_line = ARENA_NEW(bytecode->program->arena, SourceLine, 1);
    if (entry->dialect == DIALECT_BUILTIN && !entry->is_text && depth < MAX_NESTING) {
      *entry->source_line = decode_source_line(entry->bytes, depth + 1);
    }
  }
  return entry->source_line;
}

Location bytecode_location(Cursor *cursor) {
  SourceLine *source = read_source_line(cursor, 0);
  if (!source->origin) {
    source->origin = origin_make(cursor->bytecode->program->arena, source->name, source->file, source->line);
  }
  return (Location){.origin = source->origin};
}
