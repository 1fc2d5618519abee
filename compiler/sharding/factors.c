// Translates between the cuts of dimensions and those of factors.
#include "compiler/sharding/factors.h"

#include "base/integers.h"

const Cut **whole_factors(Cuts *cuts, const Correspondence *rule) {
  return whole_layout(cuts, rule->factors.count).dimensions;
}

// The major part of `rest` that falls to a factor.
static const Cut *share_of(Cuts *cuts, const Factor *factor, const Cut *rest) {
  if (factor->fixed) {
    return cut_begins_with(cuts, rest, factor->fixed) ? factor->fixed : cuts->whole;
  }
  return factor->may_pad ? rest : cut_major(cuts, rest, common_divisor(rest->count, factor->size));
}

const Cut **cuts_of_factors(Cuts *cuts, const Correspondence *rule, Side side, Layout layout) {
  const Cut **factor_cuts = whole_factors(cuts, rule);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    const Cut *rest = layout.dimensions[dimension];
    FOR_EACH (index, side.dimensions[dimension]) {
      const Factor *factor = &rule->factors.items[index];
      const Cut *share = share_of(cuts, factor, rest);
      factor_cuts[index] = share;
      rest = share->count == factor->size ? cut_minor(cuts, rest, share->count) : cuts->whole;
    }
  }
  return factor_cuts;
}

const Cut *cut_of_dimension(Cuts *cuts, const Correspondence *rule, Integers factors,
                            const Cut *const *factor_cuts) {
  const Cut *cut = cuts->whole;
  FOR_EACH (index, factors) {
    const Factor *factor = &rule->factors.items[index];
    const Cut *share = factor->fixed ? factor->fixed : factor_cuts[index];
    const Cut *product = cut_product(cuts, cut, share);
    cut = product ? product : cut;
    if (!product || share->count != factor->size) {
      break;
    }
  }
  return cut;
}

// Returns whether it dropped any.
static bool drop_in_dimension(Cuts *cuts, const Correspondence *rule, Integers factors,
                              const Cut **factor_cuts) {
  bool is_hidden = false;
  bool has_dropped = false;
  FOR_EACH (index, factors) {
    const Factor *factor = &rule->factors.items[index];
    if (is_hidden && factor_cuts[index]->count > 1) {
      factor_cuts[index] = cuts->whole;
      has_dropped = true;
    }
    is_hidden |= !factor->fixed && factor_cuts[index]->count != factor->size;
  }
  return has_dropped;
}

void drop_hidden_cuts(Cuts *cuts, const Correspondence *rule, const Cut **factor_cuts) {
  for (bool has_dropped = true; has_dropped;) {
    has_dropped = false;
    FOR_EACH (side, rule->sides) {
      for (int dimension = 0; dimension < side.value->shape.rank; dimension++) {
        has_dropped |= drop_in_dimension(cuts, rule, side.dimensions[dimension], factor_cuts);
      }
    }
  }
}

Layout layout_of_side(Cuts *cuts, const Correspondence *rule, Side side, const Cut *const *factor_cuts) {
  Layout layout = whole_layout(cuts, side.value->shape.rank);
  for (int dimension = 0; dimension < layout.rank; dimension++) {
    layout.dimensions[dimension] = cut_of_dimension(cuts, rule, side.dimensions[dimension], factor_cuts);
  }
  return layout;
}
