// Compares, hashes and copies attributes, by the op table's description of them.
#include <string.h>

#include "base/map.h"
#include "hlo/op_table.h"

typedef struct {
  const void *bytes;
  size_t size;
} Bytes;

// The bytes that tell one value of a field from another, but for a literal's shape.
static Bytes field_bytes(const Op *op, const Field *field) {
  const void *member = field_in(&op->attributes, field);
  const Integers *integers = member;
  const Literal *literal = member;
  switch (field->kind) {
  case FIELD_BOOL:
    return (Bytes){member, sizeof(bool)};
  case FIELD_ENUM:
    return (Bytes){member, sizeof(int)};
  case FIELD_INTEGERS:
    return (Bytes){integers->items, sizeof(int64_t) * integers->count};
  case FIELD_LITERAL:
    return (Bytes){literal->bytes,
                   literal->is_splat ? type_bytes(literal->shape.type) : shape_bytes(literal->shape)};
  case FIELD_TREE:
  case FIELD_CUSTOM_CALL:
    return (Bytes){member, sizeof(void *)};
  default:
    return (Bytes){member, sizeof(int64_t)};
  }
}

bool op_attributes_equal(const Op *left, const Op *right) {
  if (left->kind == OP_CONSTANT &&
      !shape_equal(left->attributes.literal.shape, right->attributes.literal.shape)) {
    return false;
  }
  for (const Field *field = op_info(left->kind)->fields; field->kind != FIELD_END; field++) {
    Bytes first = field_bytes(left, field);
    Bytes second = field_bytes(right, field);
    if (first.size != second.size) {
      return false;
    }
    if (first.size && first.bytes != second.bytes && memcmp(first.bytes, second.bytes, first.size) != 0) {
      return false;
    }
  }
  return true;
}

uint64_t op_attributes_hash(const Op *op) {
  uint64_t hash = op->kind;
  for (const Field *field = op_info(op->kind)->fields; field->kind != FIELD_END; field++) {
    Bytes bytes = field_bytes(op, field);
    hash = hash_bytes(bytes.bytes, bytes.size, hash);
  }
  return hash;
}

Attributes attributes_copy(Arena *arena, OpKind kind, const Attributes *attributes) {
  Attributes copy = *attributes;
  for (const Field *field = op_info(kind)->fields; field->kind != FIELD_END; field++) {
    if (field->kind == FIELD_INTEGERS) {
      Integers *integers = field_in(&copy, field);
      *integers = integers->count ? integers_copy(arena, *integers) : (Integers){0};
    } else if (field->kind == FIELD_LITERAL) {
      Shape shape = copy.literal.shape;
      copy.literal.shape = shape_make(arena, shape.type, shape.rank, shape.sizes);
    }
  }
  return copy;
}
