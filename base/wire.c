#include "base/wire.h"

#include <string.h>

enum { WIRE_VARINT = 0, WIRE_FIXED64 = 1, WIRE_BYTES = 2, WIRE_FIXED32 = 5, WIRE_TYPE_BITS = 3 };
enum { VARINT_BITS = 7, VARINT_CONTINUES = 1 << VARINT_BITS, WORD_BITS = 64, LONGEST_VARINT = 10 };

bool wire_read_varint(Bytes *bytes, uint64_t *out_value) {
  *out_value = 0;
  for (int shift = 0; shift < WORD_BITS && bytes->size > 0; shift += VARINT_BITS) {
    uint8_t byte = *bytes->start++;
    bytes->size--;
    *out_value |= (uint64_t)(byte % VARINT_CONTINUES) << shift;
    if (byte < VARINT_CONTINUES) {
      return true;
    }
  }
  return false;
}

bool wire_read_field(Bytes *message, uint64_t *out_number, Bytes *out_value) {
  uint64_t tag;
  if (!wire_read_varint(message, &tag)) {
    return false;
  }
  *out_number = tag >> WIRE_TYPE_BITS;
  uint64_t wire_type = tag % (1 << WIRE_TYPE_BITS);
  uint64_t size = wire_type == WIRE_FIXED64 ? sizeof(uint64_t) : sizeof(uint32_t);
  if (wire_type == WIRE_VARINT) {
    Bytes rest = *message;
    if (!wire_read_varint(&rest, &size)) {
      return false;
    }
    size = message->size - rest.size;
  } else if (wire_type == WIRE_BYTES) {
    if (!wire_read_varint(message, &size)) {
      return false;
    }
  } else if (wire_type != WIRE_FIXED64 && wire_type != WIRE_FIXED32) {
    return false;
  }
  if (size > message->size) {
    return false;
  }
  *out_value = (Bytes){message->start, size};
  *message = (Bytes){message->start + size, message->size - size};
  return true;
}

// Returns its length.
static size_t encode_varint(uint64_t value, uint8_t bytes[LONGEST_VARINT]) {
  size_t length = 0;
  do {
    bytes[length++] = value % VARINT_CONTINUES + (value >= VARINT_CONTINUES ? VARINT_CONTINUES : 0);
    value >>= VARINT_BITS;
  } while (value);
  return length;
}

static void append_varint(Text *message, uint64_t value) {
  uint8_t bytes[LONGEST_VARINT];
  text_append_bytes(message, bytes, encode_varint(value, bytes));
}

void wire_append_integer(Text *message, int field, uint64_t value) {
  append_varint(message, (uint64_t)field << WIRE_TYPE_BITS | WIRE_VARINT);
  append_varint(message, value);
}

void wire_append_bytes(Text *message, int field, Bytes bytes) {
  append_varint(message, (uint64_t)field << WIRE_TYPE_BITS | WIRE_BYTES);
  append_varint(message, bytes.size);
  text_append_bytes(message, bytes.start, bytes.size);
}

size_t wire_begin_field(Text *message, int field) {
  append_varint(message, (uint64_t)field << WIRE_TYPE_BITS | WIRE_BYTES);
  return message->length;
}

void wire_end_field(Text *message, size_t start) {
  size_t size = message->length - start;
  uint8_t prefix[LONGEST_VARINT];
  size_t prefix_size = encode_varint(size, prefix);
  text_append_bytes(message, prefix, prefix_size); // Only makes room.
  memmove(message->bytes + start + prefix_size, message->bytes + start, size);
  memcpy(message->bytes + start, prefix, prefix_size);
}
