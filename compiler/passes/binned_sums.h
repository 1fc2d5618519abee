// Sums of f32 that do not depend on the order of their terms. Each term goes, as an integer, into the bin for
// its sign and range of exponents. Integer sums are exact, so only adding up the bins rounds.
#pragma once

#include "hlo/builder.h"

enum { SUM_BINS = 36, MOST_BINNED_TERMS = 1 << 25 };

typedef struct {
  Value *bins;    // u32, below SUM_BINS.
  Value *amounts; // u64.
} BinnedTerms;

BinnedTerms build_binned_terms(Builder *builder, Value *terms);

// From f32[count] and the sums of amounts, u64[SUM_BINS, count], to f32[count].
Value *build_sum_of_bins(Builder *builder, Value *initial, Value *sums);
