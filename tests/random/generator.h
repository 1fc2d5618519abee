// Makes random programs whose results any correct platform must agree on.
//
// Every value inside a program is exact: it has the same bits everywhere, up to a NaN's sign and payload.
// Floats are first rounded to so few bits that sums in any order, and fused multiply-adds, make no error.
// Ops that do round differently come only last, on results that carry a bound.
#pragma once

#include "base/text.h"
#include "hlo/ir.h"
#include "tests/random/compare.h"

enum { MOST_NUMBERED_VALUES = 1024 };

// What shrinking does to one of the values, which are numbered in the order that they are made.
typedef enum { CUT_NOTHING, CUT_TO_EARLIER_VALUE, CUT_TO_PARAMETER } Cut;

// With only a seed, the whole program. The other fields leave parts out, and change no random choice.
typedef struct {
  uint64_t seed;
  int64_t largest_size; // If not 0, the program's favourite sizes are cut down to this.
  int only_result;      // If not 0, the number of the one value to return.
  uint64_t dropped_results;
  bool is_shrunk;  // Unused parameters go.
  bool is_sharded; // It gets random shardings, over up to MOST_PARTITIONS devices.
  unsigned char cuts[MOST_NUMBERED_VALUES];
} Recipe;

typedef struct {
  Shape shape;
  const void *bytes;
  bool is_donated;
} Argument;

typedef struct {
  Shape shape;
  Tolerance tolerance;
} Result;

typedef struct {
  Module *module; // Its arena holds the lists.
  Text text;      // StableHLO.
  VECTOR(Argument) arguments;
  VECTOR(Result) results;
  int value_count;
  const char *disabled_passes;
  int partition_count;
  uint64_t sharding_seed;
} RandomProgram;

// Fails only if the recipe leaves no result, or the generator has a fault. Free the program either way.
Status random_program_create(const Recipe *recipe, RandomProgram *out_program);
void random_program_free(RandomProgram *program);
