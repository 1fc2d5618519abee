#include "base/text.h"

#include <stdio.h>
#include <string.h>

#include "base/memory.h"

static void reserve(Text *text, size_t extra) {
  size_t wanted = text->length + extra + 1;
  if (wanted > text->capacity) {
    size_t capacity = wanted + wanted / 2 + 64;
    text->bytes = memory_resize(text->bytes, capacity);
    text->capacity = capacity;
  }
}

void text_append_list(Text *text, const char *format, va_list arguments) {
  reserve(text, 0);
  va_list again;
  va_copy(again, arguments);
  size_t room = text->capacity - text->length;
  size_t length = (size_t)vsnprintf(text->bytes + text->length, room, format, arguments);
  if (length >= room) {
    reserve(text, length);
    vsnprintf(text->bytes + text->length, length + 1, format, again);
  }
  va_end(again);
  text->length += length;
}

void text_append(Text *text, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  text_append_list(text, format, arguments);
  va_end(arguments);
}

void text_append_bytes(Text *text, const void *bytes, size_t length) {
  reserve(text, length);
  if (length) {
    memcpy(text->bytes + text->length, bytes, length);
  }
  text->length += length;
  text->bytes[text->length] = '\0';
}

const char *text_string(const Text *text) {
  return text->bytes ? text->bytes : "";
}

void text_free(Text *text) {
  memory_free(text->bytes);
  *text = (Text){0};
}
