// Builds regions and counted loops with the builder of the region around them.
#pragma once

#include "hlo/builder.h"

// The builder adds to a new region from the first of these to the second, which returns that region.
Region *begin_region(Builder *builder); // Returns `outer`.
Region *end_region(Builder *builder, Region *outer, Values results);

// A loop that counts from 0. The builder adds to its body between the two calls.
typedef struct {
  Value *index; // An s64.
  Values state;
  Values initial;
  Region *outer;
  Region *condition;
} Loop;

Loop begin_loop(Builder *builder, int64_t count, Values initial);
Values end_loop(Builder *builder, const Loop *loop, Values next);
