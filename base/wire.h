// The wire format of protocol buffers: a message is a row of numbered fields, each an integer or some bytes.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/text.h"

// Borrowed.
typedef struct {
  const uint8_t *start;
  size_t size;
} Bytes;

static inline Bytes text_bytes(const Text *text) {
  return (Bytes){(const uint8_t *)text_string(text), text->length};
}

// Each takes what it reads off the front, and returns false if that is malformed.
bool wire_read_varint(Bytes *bytes, uint64_t *out_value);
// Gives a varint field's own bytes, and the contents of any other.
bool wire_read_field(Bytes *message, uint64_t *out_number, Bytes *out_value);

void wire_append_integer(Text *message, int field, uint64_t value);
void wire_append_bytes(Text *message, int field, Bytes bytes);

// What is appended between these two becomes the field's bytes. The first returns where they start.
size_t wire_begin_field(Text *message, int field);
void wire_end_field(Text *message, size_t start);
