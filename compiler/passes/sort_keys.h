// Orders as unsigned integers, which can be sorted digit by digit.
#pragma once

#include "hlo/builder.h"

// A u32 or u64 for each bool, integer or float, which compares as they do in total order.
Value *build_ordered_bits(Builder *builder, Value *value);
int ordered_bit_count(ElementType type); // The low bits that it uses.

// What a sort's comparator compares, where that is one function of each side's elements.
typedef struct {
  const Region *region; // Gives the key, which is to ascend. NULL if the comparator has another form.
  Integers operands;    // The sort's operands whose elements the region takes.
  int bits;             // No key has a higher one set.
} SortKey;

// The key lives as long as the module.
SortKey find_sort_key(Module *module, const Op *sort);

// The lowest bits of an integer. A comparator that compares these tells that its key has no others.
Value *build_low_bits(Builder *builder, Value *integer, int bits);
