// The shapes of a feed's items, each with the tag that stands for it in the feed's ring. The feed's lock
// guards them.
#pragma once

#include "actors/item.h"

typedef struct {
  Shapes shapes;
  int64_t bytes; // Packed for a ring.
  int users;     // Feed ops of unfinished runs.
} Format;

// `{0}` is empty. A format's tag is its position plus 1.
typedef struct {
  Arena *arena;
  VECTOR(Format) list;
  int users; // Of them all.
} Formats;

// Adds the format if it is new.
uint32_t formats_tag(Formats *formats, Shapes shapes);

// Fails if runs use the feed, and none of them with these shapes.
Status formats_check_use(const Formats *formats, Shapes shapes);

void formats_clear(Formats *formats);

static inline Format *format_of(const Formats *formats, uint32_t tag) {
  return &formats->list.items[tag - 1];
}
