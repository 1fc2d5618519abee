// Chooses how an op's factors are cut. Each candidate serves one operand or the result first, and then the
// others as far as it can. The one that moves the fewest bytes wins, but a product is first spread as widely
// as any candidate spreads it.
#include "base/integers.h"
#include "compiler/sharding/partitioner.h"

// Bounds the work on an op with very many operands.
enum { MOST_LEADING_OPERANDS = 3 };

double multiply_adds(const Op *op) {
  if (op->kind != OP_DOT && op->kind != OP_CONVOLUTION) {
    return 0;
  }
  Shape right = operand_at(op, 1)->shape;
  Integers summed = op->kind == OP_DOT ? op->attributes.dot.right_contracting
                                       : list_from(op->attributes.convolution.kernel_order, 1);
  double count = (double)count_of(op->results.items[0]);
  FOR_EACH (dimension, summed) {
    count *= (double)right.sizes[dimension];
  }
  return count;
}

static const Annotation *manual_edge(const Op *op) {
  return is_manual_edge(op) ? &op->attributes.annotation : NULL;
}

Layout chosen_layout(Partitioner *partitioner, const Choice *choice, int side) {
  Cuts *cuts = &partitioner->cuts;
  Side own = choice->rule.sides.items[side];
  bool is_result = side >= choice->rule.operand_count;
  Layout layout = layout_of_side(cuts, &choice->rule, own, choice->factor_cuts);
  layout.terms = is_result ? finer_cut(choice->kept_terms, choice->new_terms) : choice->kept_terms;
  layout.manual = choice->manual;
  const Annotation *edge = manual_edge(choice->op);
  if (edge && is_result == (edge->role == SHARDING_LEAVES_MANUAL)) {
    layout.terms = annotation_cut(cuts, edge, layout.rank);
    layout.manual = partitioner->layouts[own.value->id].manual;
  }
  return layout;
}

static Layout preferred_layout(const Partitioner *partitioner, const Correspondence *rule, int side) {
  const Value *value = rule->sides.items[side].value;
  return side < rule->operand_count ? own_layout(partitioner, value) : partitioner->layouts[value->id];
}

typedef struct {
  Choice choice;
  const Cut *used;
} Candidate;

static Candidate begin_candidate(Cuts *cuts, Choice base, const Cut *kept_terms) {
  base.factor_cuts = whole_factors(cuts, &base.rule);
  base.kept_terms = kept_terms;
  base.new_terms = cuts->whole;
  return (Candidate){base, cut_product(cuts, base.manual, kept_terms)};
}

static void serve_side(Partitioner *partitioner, Candidate *candidate, int side) {
  Cuts *cuts = &partitioner->cuts;
  const Correspondence *rule = &candidate->choice.rule;
  const Cut **wishes =
      cuts_of_factors(cuts, rule, rule->sides.items[side], preferred_layout(partitioner, rule, side));
  FOR_EACH (factor, rule->factors) {
    const Cut **cut = &candidate->choice.factor_cuts[factor_position];
    if (!factor.fixed) {
      *cut = cut_extended(cuts, *cut, wishes[factor_position], &candidate->used);
    }
  }
}

static void serve_sides(Partitioner *partitioner, Candidate *candidate, int first, int end) {
  for (int side = first; side < end; side++) {
    serve_side(partitioner, candidate, side);
  }
}

static double cost_of(Partitioner *partitioner, const Choice *choice) {
  double cost = 0;
  FOR_EACH (side, choice->rule.sides) {
    Shape shape = side.value->shape;
    Layout layout = chosen_layout(partitioner, choice, side_position);
    if (side_position >= choice->rule.operand_count) {
      cost += resharding_cost(&partitioner->cuts, shape, layout, partitioner->layouts[side.value->id]);
    } else {
      cost += cost_of_having(partitioner, side.value, layout);
    }
  }
  return cost;
}

typedef struct {
  Choice choice;
  int64_t spread; // Of a product: over how many devices.
  double cost;
} Best;

static void consider(Partitioner *partitioner, Best *best, Choice choice) {
  drop_hidden_cuts(&partitioner->cuts, &choice.rule, choice.factor_cuts);
  int64_t spread = 1;
  FOR_EACH (factor, choice.rule.factors) {
    const Cut *cut = choice.factor_cuts[factor_position];
    spread *= multiply_adds(choice.op) > 0 ? cut->count : 1;
    if (factor.kind == FACTOR_REDUCED) {
      choice.new_terms = cut_product(&partitioner->cuts, choice.new_terms, cut);
    }
  }
  double cost = cost_of(partitioner, &choice);
  if (spread > best->spread || (spread == best->spread && cost < best->cost)) {
    *best = (Best){choice, spread, cost};
  }
}

static void consider_all(Partitioner *partitioner, Best *best, Choice base, const Cut *kept_terms) {
  int operand_count = base.rule.operand_count;
  int side_count = base.rule.sides.count;
  Candidate results_alone = begin_candidate(&partitioner->cuts, base, kept_terms);
  serve_sides(partitioner, &results_alone, operand_count, side_count);
  consider(partitioner, best, results_alone.choice);
  for (int leader = -1; leader < smaller(operand_count, MOST_LEADING_OPERANDS); leader++) {
    Candidate candidate = begin_candidate(&partitioner->cuts, base, kept_terms);
    if (leader >= 0) {
      serve_side(partitioner, &candidate, leader);
    }
    serve_sides(partitioner, &candidate, operand_count, side_count);
    serve_sides(partitioner, &candidate, 0, operand_count);
    consider(partitioner, best, candidate.choice);
  }
}

// Two unreduced arrays are better added first. Other linear ops leave terms alone only where asked to.
static const Cut *terms_to_keep(Partitioner *partitioner, const Choice *base) {
  const Op *op = base->op;
  const Cut *whole = partitioner->cuts.whole;
  if (!is_linear(op)) {
    return whole;
  }
  const Cut *terms = own_layout(partitioner, operand_at(op, 0)).terms;
  bool is_worthwhile = op->operands.count == 2
                           ? own_layout(partitioner, operand_at(op, 1)).terms == terms
                           : partitioner->layouts[op->results.items[0]->id].terms == terms;
  return is_worthwhile && cut_product(&partitioner->cuts, base->manual, terms) ? terms : whole;
}

static const Cut *manual_region_of(Partitioner *partitioner, const Op *op, const Correspondence *rule) {
  const Annotation *edge = manual_edge(op);
  if (edge) {
    return annotation_cut(&partitioner->cuts, edge, edge->counts.count - 1);
  }
  const Cut *manual = partitioner->cuts.whole;
  FOR_EACH (side, rule->sides) {
    Layout layout = preferred_layout(partitioner, rule, side_position);
    bool counts = side.value->shape.rank > 0 || (is_linear(op) && layout.terms->count > 1);
    manual = counts ? finer_cut(manual, layout.manual) : manual;
  }
  return manual;
}

Choice choose_cuts(Partitioner *partitioner, const Op *op) {
  Cuts *cuts = &partitioner->cuts;
  Choice base = {op, correspondence_of(cuts, op)};
  base.manual = manual_region_of(partitioner, op, &base.rule);
  // Outside a manual region, the devices of a collective would have different tiles.
  if (op->kind == OP_EXCHANGE && base.manual->count == 1) {
    return begin_candidate(cuts, base, cuts->whole).choice;
  }
  Best best = {0};
  const Cut *terms = terms_to_keep(partitioner, &base);
  if (terms->count > 1) {
    consider_all(partitioner, &best, base, terms);
  }
  consider_all(partitioner, &best, base, cuts->whole);
  return best.choice;
}
