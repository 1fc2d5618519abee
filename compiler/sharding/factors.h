// How the dimensions of an op's operands and results correspond. Each op has one rule that says so, in
// `factor_rules.c`, and both propagation and the partitioner go by it.
//
// A factor is a range that the op's work runs over, as a letter of an einsum is. A dimension is made of
// factors, from major to minor. What they leave of it cannot be cut, so an op without a rule gathers all.
#pragma once

#include "compiler/sharding/cuts.h"

typedef enum {
  FACTOR_PARALLEL, // Each part of it is independent work.
  FACTOR_REDUCED,  // Only operands have it. The results of its parts are combined.
  FACTOR_SHIFTED,  // Operands and results have it at different offsets, so elements pass between its parts.
} FactorKind;

typedef struct {
  FactorKind kind;
  int64_t size;
  bool may_pad;     // It is all of each dimension that has it, and can be cut unevenly.
  const Cut *fixed; // For the manual axes at the edge of a manual region, and otherwise NULL.
} Factor;

// An operand or a result.
typedef struct {
  Value *value;
  Integers *dimensions; // The factors of each.
} Side;

typedef struct {
  VECTOR(Factor) factors;
  VECTOR(Side) sides; // The operands, then the results.
  int operand_count;
} Correspondence;

// ---- factor_rules.c. Results live in the arena of `cuts`.

// Not for loops, branches or barriers, which only pass values on.
Correspondence correspondence_of(Cuts *cuts, const Op *op);
Correspondence correspondence_of_copy(Cuts *cuts, Value *source, Value *copy);

// Whether any device can make any part of the op's result by itself.
bool is_made_from_nothing(const Op *op);

bool is_growing_broadcast(const Op *op);

// Whether the op may be done on each term of its operands.
bool is_linear(const Op *op);

// For these two, the op may be NULL.
bool has_sharding_role(const Op *op, ShardingRole role);
bool is_manual_edge(const Op *op);

// ---- factors.c. A list of cuts has one for each factor.

const Cut **whole_factors(Cuts *cuts, const Correspondence *rule);

// The cuts that a side's layout amounts to. Factors that the side lacks are whole.
const Cut **cuts_of_factors(Cuts *cuts, const Correspondence *rule, Side side, Layout layout);

// The cut of a dimension with these factors. A factor counts only if those before it are cut to the end.
const Cut *cut_of_dimension(Cuts *cuts, const Correspondence *rule, Integers factors,
                            const Cut *const *factor_cuts);

// Makes whole the factors that do not count in some dimension.
void drop_hidden_cuts(Cuts *cuts, const Correspondence *rule, const Cut **factor_cuts);

// Without terms, and outside manual regions.
Layout layout_of_side(Cuts *cuts, const Correspondence *rule, Side side, const Cut *const *factor_cuts);
