// Reads MLIR's debug locations, which give ops their origins.
#include "hlo/origin.h"
#include "hlo/readers/making.h"
#include "hlo/readers/text.h"

// Aliases may form a cycle.
enum { MAX_ORIGIN_STEPS = 32 };

static Origin *alias_named(TextReader *reader, Word name) {
  Origin *origin = map_get(&reader->origin_aliases, name.bytes, name.length);
  if (!origin) {
    origin = ARENA_NEW(reader->scratch, Origin, 1);
    map_put(&reader->origin_aliases, name.bytes, name.length, origin);
  }
  return origin;
}

static Origin *parse_origin(TextReader *reader);

// A name with what it wraps, or a place such as "train.py":12:4 to :20.
static void parse_quoted_origin(TextReader *reader, Origin *origin) {
  Scanner *scanner = &reader->scanner;
  const char *string = scan_string(scanner);
  if (scan_accept(scanner, ":")) {
    origin->file = string;
    origin->line = scan_size(scanner);
    while (scan_accept(scanner, ":") || scan_accept(scanner, "to")) {
      if (!scan_sees(scanner, ":")) {
        scan_size(scanner);
      }
    }
    return;
  }
  origin->name = string;
  if (scan_accept(scanner, "(")) {
    origin->inner = parse_origin(reader);
    scan_expect(scanner, ")");
  }
}

static void parse_fused_origin(TextReader *reader, Origin *origin) {
  Scanner *scanner = &reader->scanner;
  if (scan_peek(scanner) == '<') {
    scan_skip_group(scanner);
  }
  scan_expect(scanner, "[");
  for (int count = 0; scan_list_goes_on(scanner, "]", count); count++) {
    const Origin *part = parse_origin(reader);
    origin->inner = count == 0 ? part : origin->inner;
  }
}

static Origin *parse_origin(TextReader *reader) {
  Scanner *scanner = &reader->scanner;
  if (scan_accept(scanner, "#")) {
    return alias_named(reader, scan_word(scanner, ""));
  }
  Origin *origin = ARENA_NEW(reader->scratch, Origin, 1);
  scan_enter(scanner);
  if (scan_peek(scanner) == '"') {
    parse_quoted_origin(reader, origin);
  } else if (scan_accept(scanner, "callsite")) {
    scan_expect(scanner, "(");
    origin->inner = parse_origin(reader);
    scan_expect(scanner, "at");
    parse_origin(reader);
    scan_expect(scanner, ")");
  } else if (scan_accept(scanner, "fused")) {
    parse_fused_origin(reader, origin);
  } else if (!scan_accept(scanner, "unknown")) {
    scan_fail_expecting(scanner, "a location");
  }
  scan_leave(scanner);
  return origin;
}

static Origin *parse_location(TextReader *reader) {
  scan_expect(&reader->scanner, "loc");
  scan_expect(&reader->scanner, "(");
  Origin *origin = parse_origin(reader);
  scan_expect(&reader->scanner, ")");
  return origin;
}

void parse_optional_location(TextReader *reader, Location *location) {
  if (!scan_sees(&reader->scanner, "loc")) {
    return;
  }
  Origin *origin = parse_location(reader);
  if (location) {
    VECTOR_PUSH(reader->scratch, reader->pending_origins, (PendingOrigin){location, origin});
  }
}

void parse_origin_alias(TextReader *reader, Word name) {
  alias_named(reader, name)->inner = parse_location(reader);
}

static const char *describe(Arena *arena, const Origin *origin) {
  const char *name = NULL;
  for (int step = 0; origin && step < MAX_ORIGIN_STEPS; step++, origin = origin->inner) {
    name = name ? name : origin->name;
    if (origin->file) {
      return origin_make(arena, name, origin->file, origin->line);
    }
  }
  return origin_make(arena, name, NULL, 0);
}

void resolve_origins(TextReader *reader) {
  FOR_EACH (pending, reader->pending_origins) {
    if (!pending.origin->description) {
      pending.origin->description = describe(reader->arena, pending.origin);
    }
    pending.location->origin = pending.origin->description;
  }
}
