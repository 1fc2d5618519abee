#include "compiler/passes/binned_sums.h"

#include <math.h>

#include "compiler/passes/lowering.h"

enum {
  FRACTION_BITS = 23,
  HIGHEST_EXPONENT = 255,
  UNIT_EXPONENT = 150, // That of a float whose last bit is worth 1.
  SHIFT_BITS = 4,      // The low bits of an exponent shift the amount, and the others pick the bin.
  BINS_OF_A_SIGN = (HIGHEST_EXPONENT + 1) >> SHIFT_BITS,
};

// These only count their terms. Positive zeros matter because a sum is -0 only if all its terms are.
enum { INFINITY_BIN = 2 * BINS_OF_A_SIGN, NEGATIVE_INFINITY_BIN, NAN_BIN, ZERO_BIN };

static Value *choose_bin(Builder *builder, Value *test, int bin, Value *otherwise) {
  return build_select(builder, test, build_integer(builder, otherwise->shape, bin), otherwise);
}

static Value *equals(Builder *builder, Value *terms, double number) {
  return build_compare(builder, COMPARE_EQ, terms, build_float(builder, terms->shape, number));
}

BinnedTerms build_binned_terms(Builder *builder, Value *terms) {
  Value *word = build_bitcast(builder, terms, TYPE_U32);
  Value *bins = build_with_integer(builder, OP_SHIFT_RIGHT_LOGICAL, word, FRACTION_BITS + SHIFT_BITS);
  Value *is_positive_zero = build_compare_with(builder, COMPARE_EQ, word, 0);
  bins = choose_bin(builder, is_positive_zero, ZERO_BIN, bins);
  bins = choose_bin(builder, equals(builder, terms, INFINITY), INFINITY_BIN, bins);
  bins = choose_bin(builder, equals(builder, terms, -INFINITY), NEGATIVE_INFINITY_BIN, bins);
  bins = choose_bin(builder, build_compare(builder, COMPARE_NE, terms, terms), NAN_BIN, bins);

  Value *exponent = build_with_integer(
      builder, OP_AND, build_with_integer(builder, OP_SHIFT_RIGHT_LOGICAL, word, FRACTION_BITS),
      HIGHEST_EXPONENT);
  Value *fraction = build_with_integer(builder, OP_AND, word, (1 << FRACTION_BITS) - 1);
  // A subnormal number has no leading one, and the scale of the next exponent.
  Value *mantissa = build_select(builder, build_compare_with(builder, COMPARE_EQ, exponent, 0),
                                 build_with_integer(builder, OP_MULTIPLY, fraction, 2),
                                 build_with_integer(builder, OP_OR, fraction, 1 << FRACTION_BITS));
  mantissa = build_binary(builder, OP_OR, mantissa, build_convert(builder, is_positive_zero, TYPE_U32));
  Value *shift = build_with_integer(builder, OP_AND, exponent, (1 << SHIFT_BITS) - 1);
  return (BinnedTerms){bins, build_binary(builder, OP_SHIFT_LEFT, build_convert(builder, mantissa, TYPE_U64),
                                          build_convert(builder, shift, TYPE_U64))};
}

// What an amount of 1 is worth in each bin.
static Value *build_units(Builder *builder) {
  double *units = ARENA_NEW(builder->module->arena, double, SUM_BINS);
  for (int bin = 0; bin < BINS_OF_A_SIGN; bin++) {
    units[bin] = ldexp(1, (bin << SHIFT_BITS) - UNIT_EXPONENT);
    units[BINS_OF_A_SIGN + bin] = -units[bin];
  }
  units[INFINITY_BIN] = INFINITY;
  units[NEGATIVE_INFINITY_BIN] = -INFINITY;
  units[NAN_BIN] = NAN;
  units[ZERO_BIN] = 0;
  return build_literal(builder, (Literal){.shape = shape_of(TYPE_F64, INTEGERS(SUM_BINS)), .bytes = units});
}

Value *build_sum_of_bins(Builder *builder, Value *initial, Value *sums) {
  Value *units = build_broadcast(builder, build_units(builder), sizes_of(sums), INTEGERS(0));
  Value *worths = build_binary(builder, OP_MULTIPLY, build_convert(builder, sums, TYPE_F64), units);
  Value *nothing = build_float(builder, scalar_shape(TYPE_F64), -0.0);
  worths = build_select(builder, build_compare_with(builder, COMPARE_EQ, sums, 0),
                        build_splat(builder, nothing, sizes_of(sums)), worths);
  Value *total = build_reduce(builder, OP_ADD, worths, nothing, INTEGERS(0));
  return build_convert(
      builder, build_binary(builder, OP_ADD, build_convert(builder, initial, TYPE_F64), total), TYPE_F32);
}
