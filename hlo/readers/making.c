#include "hlo/readers/making.h"

Attribute attribute_from_integer(int64_t integer) {
  return (Attribute){.kind = ATTRIBUTE_INTEGER, .integer = integer};
}

Attribute attribute_from_integers(Integers integers) {
  return (Attribute){.kind = ATTRIBUTE_INTEGERS, .integers = integers};
}

Attribute attribute_from_string(const char *string) {
  return (Attribute){.kind = ATTRIBUTE_STRING, .string = string};
}

Attribute attribute_from_alias(Arena *arena, Integers result_path, int64_t operand, Integers operand_path) {
  Attribute items[] = {{"output_tuple_indices", ATTRIBUTE_INTEGERS, .integers = result_path},
                       {"operand_index", ATTRIBUTE_INTEGER, .integer = operand},
                       {"operand_tuple_indices", ATTRIBUTE_INTEGERS, .integers = operand_path}};
  AttributeList list = {arena_copy(arena, items, sizeof items), COUNT_OF(items), COUNT_OF(items)};
  return (Attribute){.kind = ATTRIBUTE_DICTIONARY, .items = list};
}
