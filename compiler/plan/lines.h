// What the ops that work along one dimension share: scans and sorts.
#pragma once

#include "compiler/passes/sort_keys.h"
#include "compiler/plan/lowering.h"

enum { OUTER, ALONG, INNER, LINE_RANK };

// A tuple of arrays, seen as [outer, along, inner].
typedef struct {
  int count;
  Storage **storages;   // One that is NULL stands for
  Value *const *values; // the value at its position.
  const Region *region; // The combiner or comparator.
  int64_t sizes[LINE_RANK];
  bool is_shifted; // Each element is the one before it, and the first is 0.
} Lines;

// The op's operands.
Lines lines_of(Lowering *lowering, const Op *op);

// Of one element of each array together.
int64_t line_element_bytes(const Lines *lines);

// New storages with the types of the arrays, and `count` elements each.
Storage **storages_like(Lowering *lowering, const Lines *lines, int64_t count);

const Index *line_position(Lowering *lowering, const Lines *lines, const Index *outer, const Index *along,
                           const Index *inner);
Terms line_elements(Lowering *lowering, const Lines *lines, const Index *flat);

// Ends the phase with a store of each of its inputs, all at one position.
void end_storing_at(Lowering *lowering, Storage **storages, const Index *flat);

// Writes the running combinations along the lines (lower_scan.c).
void scan_lines(Lowering *lowering, const Lines *lines, Storage **to);

enum { LONGEST_KEYED_ROW = 1 << 29 }; // Sums of a few positions fit 32 bits.

// Each of these sorts lines whose `inner` is 1, stably, and returns new storages (lower_key_sort.c).
// The arrays that the key reads must be stored, so that it is the same each time that it is computed.
Storage **sort_by_counting(Lowering *lowering, const Lines *rows, const SortKey *key);
Storage **sort_by_digits(Lowering *lowering, const Lines *rows, const SortKey *key);
