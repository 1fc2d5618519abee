// Attributes in bytecode, of the VHLO, builtin and Shardy dialects. Those of other dialects are opaque.
#include <limits.h>

#include "base/element.h"
#include "hlo/readers/bytecode.h"
#include "hlo/readers/making.h"

enum {
  VHLO_ARRAY = 1,
  VHLO_BOOL = 2,
  VHLO_COMPARISON_DIRECTION = 3,
  VHLO_COMPARISON_TYPE = 4,
  VHLO_API_VERSION = 5,
  VHLO_DICTIONARY = 6,
  VHLO_FFT_TYPE = 7,
  VHLO_FLOAT = 8,
  VHLO_INTEGER = 9,
  VHLO_OUTPUT_OPERAND_ALIAS = 10,
  VHLO_PRECISION = 11,
  VHLO_RNG_ALGORITHM = 12,
  VHLO_RNG_DISTRIBUTION = 13,
  VHLO_STRING = 14,
  VHLO_TENSOR = 15,
  VHLO_TRANSPOSE = 16,
  VHLO_TYPE = 17,
  VHLO_BOUNDS = 18,
};

enum {
  BUILTIN_ARRAY = 0,
  BUILTIN_DICTIONARY = 1,
  BUILTIN_STRING = 2,
  BUILTIN_SYMBOL = 4,
  BUILTIN_UNIT = 7,
  BUILTIN_INTEGER = 8,
  BUILTIN_FLOAT = 9,
  BUILTIN_TENSOR = 18,
};

enum { MAX_ENUMERATORS = 6 };

static const char *const ENUMERATORS[][MAX_ENUMERATORS] = {
    [VHLO_COMPARISON_DIRECTION] = {"EQ", "NE", "GE", "GT", "LE", "LT"},
    [VHLO_COMPARISON_TYPE] = {"NOTYPE", "FLOAT", "TOTALORDER", "SIGNED", "UNSIGNED"},
    [VHLO_FFT_TYPE] = {"FFT", "IFFT", "RFFT", "IRFFT"},
    [VHLO_PRECISION] = {"DEFAULT", "HIGH", "HIGHEST"},
    [VHLO_RNG_ALGORITHM] = {"DEFAULT", "THREE_FRY", "PHILOX"},
    [VHLO_RNG_DISTRIBUTION] = {NULL, "UNIFORM", "NORMAL"},
    [VHLO_TRANSPOSE] = {NULL, "NO_TRANSPOSE", "TRANSPOSE", "ADJOINT"},
};

static const Attribute OPAQUE = {.kind = ATTRIBUTE_OPAQUE};

static Attribute read_reference(Cursor *cursor) {
  return bytecode_attribute(cursor, cursor_number(cursor));
}

static Attribute read_enumerator(Cursor *cursor, const char *const names[MAX_ENUMERATORS]) {
  uint64_t value = cursor_number(cursor);
  if (value >= MAX_ENUMERATORS || !names[value]) {
    cursor_fail(cursor, "an enumerator is out of range");
  }
  return attribute_from_string(names[value]);
}

Attribute bytecode_list(Cursor *cursor, AttributeKind kind) {
  int count = cursor_count(cursor);
  Attribute *items = ARENA_NEW(cursor->bytecode->program->arena, Attribute, count);
  for (int position = 0; position < count; position++) {
    Attribute name = kind == ATTRIBUTE_DICTIONARY ? read_reference(cursor) : attribute_from_string(NULL);
    if (name.kind != ATTRIBUTE_STRING) {
      cursor_fail(cursor, "a dictionary's key is not a string");
    }
    items[position] = read_reference(cursor);
    items[position].name = name.string;
  }
  return (Attribute){.kind = kind, .items = {items, count, count}};
}

static Attribute read_number(Cursor *cursor) {
  StoredType stored = bytecode_type(cursor);
  if (stored.kind != STORED_ELEMENT || type_kind(stored.type->shape.type) == KIND_COMPLEX) {
    return OPAQUE;
  }
  ElementType type = stored.type->shape.type;
  int64_t bits = type_bits(type) <= CHAR_BIT ? cursor_byte(cursor) : cursor_signed_number(cursor);
  Literal number;
  cursor_check(cursor, generic_literal(cursor->bytecode->program->arena, stored.type->shape, &bits,
                                       (size_t)type_bytes(type), &number));
  if (type_kind(type) == KIND_FLOAT) {
    return (Attribute){.kind = ATTRIBUTE_FLOAT, .real = element_to_double(type, number.bytes)};
  }
  return attribute_from_integer(element_to_integer(type, number.bytes));
}

static Attribute read_tensor(Cursor *cursor) {
  const GenericType *type = bytecode_value_type(cursor, cursor_number(cursor));
  Cursor data = cursor_take(cursor, cursor_number(cursor));
  Attribute tensor = {.kind = ATTRIBUTE_LITERAL};
  cursor_check(cursor, generic_literal(cursor->bytecode->program->arena, type->shape, data.next,
                                       cursor_left(&data), &tensor.literal));
  return tensor;
}

static Attribute read_type(Cursor *cursor) {
  StoredType stored = bytecode_type(cursor);
  switch (stored.kind) {
  case STORED_TF32:
    return attribute_from_string("tf32");
  case STORED_FUNCTION:
  case STORED_NONE:
    return OPAQUE;
  default:
    return (Attribute){.kind = ATTRIBUTE_TYPE, .type = stored.type};
  }
}

static Attribute read_alias(Cursor *cursor) {
  Integers result_path = cursor_integers(cursor);
  int64_t operand = cursor_signed_number(cursor);
  return attribute_from_alias(cursor->bytecode->program->arena, result_path, operand,
                              cursor_integers(cursor));
}

static Attribute read_vhlo_attribute(Cursor *cursor) {
  uint64_t code = cursor_number(cursor);
  switch (code) {
  case VHLO_ARRAY:
    return bytecode_list(cursor, ATTRIBUTE_ARRAY);
  case VHLO_DICTIONARY:
    return bytecode_list(cursor, ATTRIBUTE_DICTIONARY);
  case VHLO_BOOL:
  case VHLO_API_VERSION:
    return attribute_from_integer((int64_t)cursor_number(cursor));
  case VHLO_COMPARISON_DIRECTION:
  case VHLO_COMPARISON_TYPE:
  case VHLO_FFT_TYPE:
  case VHLO_PRECISION:
  case VHLO_RNG_ALGORITHM:
  case VHLO_RNG_DISTRIBUTION:
  case VHLO_TRANSPOSE:
    return read_enumerator(cursor, ENUMERATORS[code]);
  case VHLO_FLOAT:
  case VHLO_INTEGER:
    return read_number(cursor);
  case VHLO_OUTPUT_OPERAND_ALIAS:
    return read_alias(cursor);
  case VHLO_STRING:
    return attribute_from_string(cursor_string(cursor));
  case VHLO_TENSOR:
    return read_tensor(cursor);
  case VHLO_TYPE:
    return read_type(cursor);
  case VHLO_BOUNDS:
    return attribute_from_integers(cursor_integers(cursor));
  default:
    return vhlo_mesh_attribute(cursor, code);
  }
}

static Attribute read_builtin_attribute(Cursor *cursor) {
  switch (cursor_number(cursor)) {
  case BUILTIN_ARRAY:
    return bytecode_list(cursor, ATTRIBUTE_ARRAY);
  case BUILTIN_DICTIONARY:
    return bytecode_list(cursor, ATTRIBUTE_DICTIONARY);
  case BUILTIN_STRING:
    return attribute_from_string(cursor_string(cursor));
  case BUILTIN_SYMBOL:
    return read_reference(cursor);
  case BUILTIN_UNIT:
    return attribute_from_integer(1);
  case BUILTIN_INTEGER:
  case BUILTIN_FLOAT:
    return read_number(cursor);
  case BUILTIN_TENSOR:
    return read_tensor(cursor);
  default:
    return OPAQUE;
  }
}

static void decode_attribute(Cursor *cursor, Entry *entry) {
  if (!entry->is_text && entry->dialect == DIALECT_VHLO) {
    entry->attribute = read_vhlo_attribute(cursor);
  } else if (!entry->is_text && entry->dialect == DIALECT_BUILTIN) {
    entry->attribute = read_builtin_attribute(cursor);
  } else if (!entry->is_text && entry->dialect == DIALECT_SDY) {
    entry->attribute = shardy_attribute(cursor);
  } else {
    entry->attribute = OPAQUE;
  }
}

Attribute bytecode_attribute(Cursor *cursor, uint64_t index) {
  return cursor_entry(cursor, cursor->bytecode->attributes, index, decode_attribute)->attribute;
}
