// The bits of floats narrower than f32, by the prelude's rules.
#pragma once

#include <stdint.h>

#include "base/element_type.h"

static inline bool is_narrow_float(ElementType type) {
  return type_kind(type) == KIND_FLOAT && type_bits(type) < type_bits(TYPE_F32);
}

// Rounds once, to nearest even.
uint16_t narrow_float_encode(ElementType type, double value);
float narrow_float_decode(ElementType type, uint16_t bits);
