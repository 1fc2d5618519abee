#include "base/escaping.h"

#include <stdbool.h>
#include <string.h>

#include "base/vector.h"

enum { FIRST_CONTINUATION = 0x80, LAST_CONTINUATION = 0xbf };

// UTF-8's well-formed sequences, by their first two bytes, without the control characters.
static const struct {
  unsigned char lowest_first;
  unsigned char highest_first;
  unsigned char lowest_second;
  unsigned char highest_second;
  int length;
} SEQUENCES[] = {
    {0x20, 0x7e, 0x00, 0xff, 1}, {0xc2, 0xc2, 0xa0, 0xbf, 2}, {0xc3, 0xdf, 0x80, 0xbf, 2},
    {0xe0, 0xe0, 0xa0, 0xbf, 3}, {0xe1, 0xec, 0x80, 0xbf, 3}, {0xed, 0xed, 0x80, 0x9f, 3},
    {0xee, 0xef, 0x80, 0xbf, 3}, {0xf0, 0xf0, 0x90, 0xbf, 4}, {0xf1, 0xf3, 0x80, 0xbf, 4},
    {0xf4, 0xf4, 0x80, 0x8f, 4},
};

static bool continues(const unsigned char *bytes, int length) {
  for (int position = 2; position < length; position++) {
    if (bytes[position] < FIRST_CONTINUATION || bytes[position] > LAST_CONTINUATION) {
      return false;
    }
  }
  return true;
}

// Of the character at the start of a string that is not empty, or 0 if that cannot be printed.
static int printable_length(const unsigned char *bytes) {
  for (int row = 0; row < COUNT_OF(SEQUENCES); row++) {
    if (bytes[0] >= SEQUENCES[row].lowest_first && bytes[0] <= SEQUENCES[row].highest_first &&
        bytes[1] >= SEQUENCES[row].lowest_second && bytes[1] <= SEQUENCES[row].highest_second) {
      return continues(bytes, SEQUENCES[row].length) ? SEQUENCES[row].length : 0;
    }
  }
  return 0;
}

// Viewers put both formats into web pages, so HTML's own characters are spelled out too.
static void append_ascii(Text *text, char character, Syntax syntax) {
  if (syntax == SYNTAX_PLAIN || !strchr("\"\\<>&", character)) {
    text_append_bytes(text, &character, 1);
  } else if (character == '"' || character == '\\') {
    text_append(text, "\\%c", character);
  } else if (syntax == SYNTAX_JSON) {
    text_append(text, "\\u%04x", character);
  } else {
    text_append(text, "&#%d;", character);
  }
}

void text_append_escaped(Text *text, const char *string, Syntax syntax) {
  while (*string) {
    int length = printable_length((const unsigned char *)string);
    if (length == 0) {
      append_ascii(text, '\\', syntax);
      text_append(text, "x%02x", (unsigned char)*string);
    } else if (length == 1) {
      append_ascii(text, *string, syntax);
    } else {
      text_append_bytes(text, string, (size_t)length);
    }
    string += length ? length : 1;
  }
}

const char *plain_text(Arena *arena, const char *string, int most_bytes) {
  Text text = {0};
  text_append_escaped(&text, arena_format(arena, "%.*s", most_bytes, string), SYNTAX_PLAIN);
  const char *plain = arena_format(arena, "%s", text_string(&text));
  text_free(&text);
  return plain;
}
