// Small parts of the generic form that several readers make.
#pragma once

#include "hlo/readers/generic.h"

// These have no name yet, and keep the pointers that they are given.
Attribute attribute_from_integer(int64_t integer);
Attribute attribute_from_integers(Integers integers);
Attribute attribute_from_string(const char *string);

// One of a custom call's `output_operand_aliases`. The paths lead through tuples.
Attribute attribute_from_alias(Arena *arena, Integers result_path, int64_t operand, Integers operand_path);
