// A call to a function of the host program's, as plain data.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/element_type.h"
#include "base/vector.h"

enum { MAX_CUSTOM_CALL_ARRAYS = 64 };

// An operand or a result: dense and row-major.
typedef struct {
  ElementType type;
  int rank;
  const int64_t *sizes;
  int alias; // For a result: the operand whose memory it is. Otherwise -1.
} CallArray;

// A constant array. A string is a list of u8.
typedef struct {
  const char *name;
  CallArray array;
  const int64_t *words; // Its bytes, and then at least one that is zero.
  int word_count;
} CallAttribute;

typedef struct {
  const char *target;
  int operand_count;
  VECTOR(CallArray) arrays; // The operands, then the results.
  VECTOR(CallAttribute) attributes;
  bool has_effects;
} CustomCall;
