// Keeps text that comes from a user's program from being read as anything but text.
#pragma once

#include "base/arena.h"
#include "base/text.h"

typedef enum {
  SYNTAX_PLAIN, // One line for a terminal.
  SYNTAX_JSON,  // The inside of a string.
  SYNTAX_DOT,   // The inside of a quoted label of Graphviz's.
} Syntax;

// A reader of the syntax gets the string back as valid UTF-8. Control characters and bytes that are not UTF-8
// come back spelled out, as in \x1b.
void text_append_escaped(Text *text, const char *string, Syntax syntax);

// The string in SYNTAX_PLAIN, cut to `most_bytes` first.
const char *plain_text(Arena *arena, const char *string, int most_bytes);
