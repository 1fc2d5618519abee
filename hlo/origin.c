#include "hlo/origin.h"

#include <inttypes.h>
#include <stdbool.h>
#include <string.h>

#include "base/escaping.h"

enum { LONGEST_NAME = 200, LONGEST_PATH = 400 };

static const char BETWEEN[] = " at ";

typedef struct {
  int name_length;   // From the origin's start.
  const char *place; // Or NULL.
} Parts;

static Parts split(const char *origin) {
  const char *colon = strrchr(origin, ':');
  bool has_place = colon && colon[1] && strspn(colon + 1, "0123456789") == strlen(colon + 1);
  if (!has_place) {
    return (Parts){(int)strlen(origin)};
  }
  const char *between = strstr(origin, BETWEEN);
  return between ? (Parts){(int)(between - origin), between + strlen(BETWEEN)} : (Parts){0, origin};
}

const char *origin_make(Arena *arena, const char *name, const char *file, int64_t line) {
  const char *plain_name = name ? plain_text(arena, name, LONGEST_NAME) : NULL;
  if (!file) {
    return plain_name;
  }
  return arena_format(arena, "%s%s%s:%" PRId64, name ? plain_name : "", name ? BETWEEN : "",
                      plain_text(arena, file, LONGEST_PATH), line);
}

const char *origin_within(Arena *arena, const char *call, const char *op) {
  Parts outer = split(call);
  Parts inner = split(op);
  const char *place = inner.place ? inner.place : outer.place;
  // Some writers give every op its whole name.
  bool is_whole = strncmp(op, call, strcspn(call, "/") + 1) == 0;
  bool joins = !is_whole && outer.name_length > 0 && outer.name_length + inner.name_length < LONGEST_NAME;
  bool has_name = joins || inner.name_length > 0;
  return arena_format(arena, "%.*s%s%.*s%s%s", joins ? outer.name_length : 0, call,
                      joins && inner.name_length > 0 ? "/" : "", inner.name_length, op,
                      has_name && place ? BETWEEN : "", place ? place : "");
}

const char *origin_shorten(Arena *arena, const char *origin) {
  const char *place = split(origin).place;
  const char *last_slash = place ? strrchr(place, '/') : NULL;
  return last_slash ? arena_format(arena, "%.*s%s", (int)(place - origin), origin, last_slash + 1) : origin;
}
