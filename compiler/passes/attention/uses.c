// Follows what a program computes from a softmax's exponentials. Frameworks and their automatic
// differentiation spell the weights and their gradient in many ways, so each value is kept as a polynomial in
//
//   e   the exponentials
//   z   their sums over the keys
//   g   the gradient of the weights, which is the product of the result's gradient and the values
//   r   the sums of e * g
//
// The weights are then e / z, and the gradient of the scores is e * g / z - e * r / z^2.
#include <math.h>
#include <string.h>

#include "compiler/passes/attention/site.h"

enum { EXPONENTIALS, SUMS, GRADIENTS, GRADIENT_SUMS, VARIABLE_COUNT };
enum { MOST_TERMS = 4, HIGHEST_POWER = 4 };

typedef struct {
  double coefficient;
  int powers[VARIABLE_COUNT];
} Term;

typedef struct {
  Site *site;
  Array array;
  int term_count;
  Term terms[MOST_TERMS];
  unsigned masks; // A bit for each of the site's steps whose select has zeroed what it hides.
} Formula;

typedef struct {
  Arena *arena;
  const Formula **formulas; // By value id.
  bool *is_needed_wide;     // By value id: some use does not round it to a narrow float.
  Sites sites;
} Search;

// Polynomials.

static bool add_term(Formula *formula, Term term) {
  for (Term *known = formula->terms; known < formula->terms + formula->term_count; known++) {
    if (memcmp(known->powers, term.powers, sizeof term.powers) == 0) {
      known->coefficient += term.coefficient;
      if (known->coefficient == 0) {
        *known = formula->terms[--formula->term_count];
      }
      return true;
    }
  }
  if (formula->term_count == MOST_TERMS) {
    return false;
  }
  formula->terms[formula->term_count++] = term;
  return true;
}

static bool add_multiple(Formula *sum, const Formula *addend, Term factor) {
  for (int position = 0; position < addend->term_count; position++) {
    Term term = addend->terms[position];
    term.coefficient *= factor.coefficient;
    for (int variable = 0; variable < VARIABLE_COUNT; variable++) {
      term.powers[variable] += factor.powers[variable];
      if (term.powers[variable] > HIGHEST_POWER || term.powers[variable] < -HIGHEST_POWER) {
        return false;
      }
    }
    if (!add_term(sum, term)) {
      return false;
    }
  }
  return true;
}

// Only the sums are sure not to be 0.
static bool divide(Formula *quotient, const Formula *dividend, const Formula *divisor) {
  const Term *term = divisor->terms;
  return divisor->term_count == 1 && !term->powers[EXPONENTIALS] && !term->powers[GRADIENTS] &&
         !term->powers[GRADIENT_SUMS] &&
         add_multiple(quotient, dividend, (Term){1 / term->coefficient, {[SUMS] = -term->powers[SUMS]}});
}

static bool combine(OpKind kind, const Formula *left, const Formula *right, Formula *result) {
  if (kind == OP_ADD || kind == OP_SUBTRACT) {
    result->masks = left->masks & right->masks;
    return add_multiple(result, left, (Term){1}) &&
           add_multiple(result, right, (Term){kind == OP_ADD ? 1 : -1});
  }
  result->masks = left->masks | right->masks;
  if (kind == OP_DIVIDE) {
    return divide(result, left, right);
  }
  for (int position = 0; position < right->term_count; position++) {
    if (!add_multiple(result, left, right->terms[position])) {
      return false;
    }
  }
  return true;
}

static bool has_term(const Formula *formula, Term wanted) {
  const double tolerance = 1e-6;
  for (const Term *term = formula->terms; term < formula->terms + formula->term_count; term++) {
    if (memcmp(term->powers, wanted.powers, sizeof wanted.powers) == 0) {
      return fabs(term->coefficient / wanted.coefficient - 1) < tolerance;
    }
  }
  return false;
}

static bool is_weights(const Formula *formula) {
  return formula->term_count == 1 && !formula->masks &&
         has_term(formula, (Term){1, {[EXPONENTIALS] = 1, [SUMS] = -1}});
}

static bool is_product_gradient(const Formula *formula) {
  const Site *site = formula->site;
  FOR_EACH (step, site->steps) {
    if (step.kind == OP_SELECT && !(formula->masks >> step_position & 1)) {
      return false;
    }
  }
  return formula->term_count == 2 &&
         has_term(formula, (Term){site->scale, {[EXPONENTIALS] = 1, [SUMS] = -1, [GRADIENTS] = 1}}) &&
         has_term(formula, (Term){-site->scale, {[EXPONENTIALS] = 1, [SUMS] = -2, [GRADIENT_SUMS] = 1}});
}

// Dots.

// Whether `found` is the site's array in this role, which it becomes if there is none yet.
static bool agrees(const Site *site, Array *role, Array found) {
  if (found.value && !role->value && found.value->shape.type == site->queries.value->shape.type) {
    *role = found;
  }
  return found.value && arrays_are_same(*role, found);
}

static bool has_shared_batch(const Site *site, Array array, Integers dimensions) {
  Integers axes;
  return array_axes_in(&site->space, array, dimensions, &axes) &&
         axes_are_same_set(&site->space, axes, JOIN(site->space.arena, site->batch, site->head));
}

static bool is_weight_gradient(Site *site, Array array) {
  Arena *arena = site->space.arena;
  array = array_unviewed(&site->space, array, false);
  if (is_float_conversion(array.value->op)) {
    array = array_unviewed(&site->space, array_operand(array, 0), false);
  }
  const Op *op = producer(array.value, OP_DOT);
  if (!op) {
    return false;
  }
  Integers batch = integers_range(arena, 0, op->attributes.dot.left_batch.count);
  int first_free = batch.count;
  bool is_found = has_shared_batch(site, array, batch);
  for (int side = 0; is_found && side < 2; side++) {
    DotFactor roles = dot_factor(arena, op, side);
    Integers free = integers_range(arena, first_free, roles.free.count);
    first_free += free.count;
    Array factor = name_factor(site, operand_at(op, side), JOIN(arena, roles.batch, roles.free), array,
                               JOIN(arena, batch, free), &site->value_width);
    bool has_keys = integers_find(factor.axes, site->key.items[0]) >= 0;
    int own_count = has_keys ? 1 : 1 + site->group.count;
    is_found = factor.axes.count == site->batch.count + site->head.count + own_count + 1 &&
               agrees(site, has_keys ? &site->values : &site->gradient, factor);
  }
  return is_found;
}

// The library rounds the weights, the scores' gradient and its results to a narrow float. The program must
// round the weights and the results too, and must not ask for more than the default precision.
static bool allows_rounding(const Search *search, const Op *op, SinkRole role) {
  bool is_rounded = is_half_float(operand_at(op, 0)->shape.type);
  bool takes_weights = role == SINK_RESULT || role == SINK_VALUE_GRADIENT;
  return (is_rounded || (!takes_weights && op->attributes.dot.precision == PRECISION_DEFAULT)) &&
         (is_half_float(result_shape(op).type) || !search->is_needed_wide[op->results.items[0]->id]);
}

static bool add_sink(Search *search, const Op *op, int side, const Formula *formula) {
  Site *site = formula->site;
  Space *space = &site->space;
  DotFactor own = dot_factor(space->arena, op, side);
  DotFactor other = dot_factor(space->arena, op, !side);
  DotFactor axes;
  if (!has_shared_batch(site, formula->array, own.batch) ||
      (!is_weights(formula) && !is_product_gradient(formula))) {
    return false;
  }
  array_axes_in(space, formula->array, own.batch, &axes.batch);
  array_axes_in(space, formula->array, own.free, &axes.free);
  array_axes_in(space, formula->array, own.contracting, &axes.contracting);
  bool sums_keys = integers_equal(axes.contracting, site->key);
  SinkRole role = is_weights(formula) ? (sums_keys ? SINK_RESULT : SINK_VALUE_GRADIENT)
                                      : (sums_keys ? SINK_QUERY_GRADIENT : SINK_KEY_GRADIENT);
  Array *const factors[] = {[SINK_RESULT] = &site->values,
                            [SINK_QUERY_GRADIENT] = &site->keys,
                            [SINK_KEY_GRADIENT] = &site->queries,
                            [SINK_VALUE_GRADIENT] = &site->gradient};
  Integers *width = is_weights(formula) ? &site->value_width : &site->key_width;
  Array factor = name_factor(site, operand_at(op, !side), JOIN(space->arena, other.batch, other.contracting),
                             formula->array, JOIN(space->arena, own.batch, own.contracting), width);
  if (formula->array.axes.count != site_score_axes(site).count ||
      (!sums_keys && !integers_equal(axes.free, site->key)) || !agrees(site, factors[role], factor) ||
      !allows_rounding(search, op, role)) {
    return false;
  }
  Integers free = side ? JOIN(space->arena, *width, axes.free) : JOIN(space->arena, axes.free, *width);
  Sink sink = {site, role, {op->results.items[0], JOIN(space->arena, axes.batch, free)}};
  VECTOR_PUSH(space->arena, site->sinks, (Sink *)arena_copy(space->arena, &sink, sizeof sink));
  return true;
}

// Other ops.

// The formula of an elementwise op's operand, given that of another.
static bool find_formula(const Search *search, Value *value, const Formula *known, Formula *out_formula) {
  if (search->formulas[value->id]) {
    *out_formula = *search->formulas[value->id];
    return out_formula->site == known->site && integers_equal(out_formula->array.axes, known->array.axes);
  }
  *out_formula = (Formula){.term_count = 1, .terms = {{1}}};
  if (splat_number(value, &out_formula->terms->coefficient)) {
    out_formula->term_count = out_formula->terms->coefficient != 0;
    return isfinite(out_formula->terms->coefficient);
  }
  out_formula->terms->powers[GRADIENTS] = 1;
  return known->array.axes.count == site_score_axes(known->site).count &&
         is_weight_gradient(known->site, (Array){value, known->array.axes});
}

// Whether it holds flags as numbers, or counts of them.
static bool is_count(const Value *value) {
  while (producer(value, OP_RESHAPE) || is_float_conversion(value->op) ||
         is_reduction_by(value->op, OP_ADD, 0)) {
    value = operand_at(value->op, 0);
  }
  return producer(value, OP_CONVERT) && operand_at(value->op, 0)->shape.type == TYPE_BOOL;
}

static bool follow_arithmetic(const Search *search, const Op *op, const Formula *known, Formula *result) {
  // A softmax that does not stop the gradient of its maxima shares that among the greatest scores. It is 0.
  if (!known->term_count && (op->kind == OP_MULTIPLY || op->kind == OP_DIVIDE) &&
      is_count(operand_at(op, 1))) {
    return true;
  }
  Formula left;
  Formula right;
  return find_formula(search, operand_at(op, 0), known, &left) &&
         find_formula(search, operand_at(op, 1), known, &right) && combine(op->kind, &left, &right, result);
}

// Only a broadcast of sums along the keys.
static bool follow_broadcast(const Op *op, const Formula *known, Formula *result) {
  const Site *site = known->site;
  const Space *space = &site->space;
  Shape shape = result_shape(op);
  Integers non_units = list_non_units(space->arena, shape_sizes(shape));
  result->array.axes = (Integers){0};
  FOR_EACH (dimension, non_units) {
    int source = integers_find(op->attributes.dimensions, dimension);
    Integers axes = site->key;
    if ((source >= 0 && !array_axes_in(space, known->array, INTEGERS(source), &axes)) ||
        space_extent(space, axes) != shape.sizes[dimension]) {
      return false;
    }
    result->array.axes = JOIN(space->arena, result->array.axes, axes);
  }
  return axes_are_same_set(space, site_score_axes(site), result->array.axes);
}

static bool follow_sum(const Op *op, const Formula *known, Formula *result) {
  const Site *site = known->site;
  Integers summed;
  if (!is_reduction_by(op, OP_ADD, 0) || known->masks ||
      !array_axes_in(&site->space, known->array, op->attributes.dimensions, &summed) ||
      !integers_equal(summed, site->key)) {
    return false;
  }
  result->array.axes = axes_without(&site->space, known->array.axes, summed);
  for (int position = 0; position < known->term_count; position++) {
    Term term = known->terms[position];
    if (term.powers[EXPONENTIALS] != 1 || term.powers[GRADIENTS] > 1) {
      return false;
    }
    term.powers[term.powers[GRADIENTS] ? GRADIENT_SUMS : SUMS]++;
    term.powers[EXPONENTIALS] = term.powers[GRADIENTS] = 0;
    add_term(result, term);
  }
  return true;
}

// The gradient of one of the site's own selects.
static bool follow_select(const Op *op, int position, const Formula *known, Formula *result) {
  const Site *site = known->site;
  Array predicate = array_unviewed(&site->space, (Array){operand_at(op, 0), known->array.axes}, true);
  unsigned masks = 0;
  FOR_EACH (step, site->steps) {
    bool is_same = step.kind == OP_SELECT && arrays_are_same(step.operand, predicate);
    masks |= (unsigned)(is_same && step.sees_true == (position == 1)) << step_position;
  }
  result->masks |= masks;
  return masks && known->term_count == 2 && is_splat_of(operand_at(op, 3 - position), 0);
}

// `known` is the formula of the operand at `position`.
static bool follow(const Search *search, const Op *op, int position, const Formula *known, Formula *result) {
  *result = *known;
  result->array.value = op->results.items[0];
  switch (op->kind) {
  case OP_CONVERT:
    return is_float_conversion(op);
  case OP_RESHAPE:
  case OP_TRANSPOSE:
    result->array = array_viewed(&known->site->space, known->array, op);
    return result->array.value != NULL;
  case OP_BROADCAST:
    return follow_broadcast(op, known, result);
  case OP_SELECT:
    return follow_select(op, position, known, result);
  case OP_NEGATE:
    result->term_count = 0;
    return add_multiple(result, known, (Term){-1});
  case OP_REDUCE:
    result->term_count = 0;
    return follow_sum(op, known, result);
  case OP_ADD:
  case OP_SUBTRACT:
  case OP_MULTIPLY:
  case OP_DIVIDE:
    result->term_count = 0;
    return follow_arithmetic(search, op, known, result);
  default:
    return false;
  }
}

static void remember(Search *search, const Formula *formula) {
  search->formulas[formula->array.value->id] = arena_copy(search->arena, formula, sizeof *formula);
}

static void spoil_sites(const Search *search, Values values) {
  FOR_EACH (value, values) {
    if (search->formulas[value->id]) {
      search->formulas[value->id]->site->is_spoiled = true;
    }
  }
}

static bool is_understood(Search *search, const Region *region, const Op *op) {
  int position = 0;
  while (position < op->operands.count && !search->formulas[operand_at(op, position)->id]) {
    position++;
  }
  if (position == op->operands.count) {
    return true;
  }
  const Formula *known = search->formulas[operand_at(op, position)->id];
  if (known->site->region != region || known->site->is_spoiled || op->results.count != 1) {
    return false;
  }
  if (op->kind == OP_DOT) {
    return !search->formulas[operand_at(op, !position)->id] && add_sink(search, op, position, known);
  }
  Formula result;
  if (!follow(search, op, position, known, &result)) {
    return false;
  }
  remember(search, &result);
  return true;
}

static void search_region(Search *search, const Region *region) {
  FOR_EACH (op, region->ops) {
    if (!is_understood(search, region, op)) {
      spoil_sites(search, op->operands);
    }
    FOR_EACH (inner, op->regions) {
      search_region(search, inner);
    }
    Formula formula = {.term_count = 1, .terms = {{1, {[EXPONENTIALS] = 1}}}};
    formula.site = op->kind == OP_EXPONENTIAL ? site_find(search->arena, op, &formula.array.axes) : NULL;
    if (formula.site) {
      formula.array.value = op->results.items[0];
      remember(search, &formula);
      VECTOR_PUSH(search->arena, search->sites, formula.site);
    }
  }
  spoil_sites(search, region->results);
}

static void find_wide_uses(Search *search, const Region *region) {
  FOR_EACH (result, region->results) {
    search->is_needed_wide[result->id] = true;
  }
  for (int position = region->ops.count - 1; position >= 0; position--) {
    const Op *op = region->ops.items[position];
    FOR_EACH (inner, op->regions) {
      find_wide_uses(search, inner);
    }
    bool is_view = op->kind == OP_RESHAPE || op->kind == OP_TRANSPOSE;
    bool is_narrowing = op->kind == OP_CONVERT && is_half_float(result_shape(op).type);
    FOR_EACH (operand, op->operands) {
      search->is_needed_wide[operand->id] |=
          is_view ? search->is_needed_wide[op->results.items[0]->id] : !is_narrowing;
    }
  }
}

Sites find_sites(Arena *arena, const Module *module) {
  Search search = {arena, ARENA_NEW(arena, const Formula *, module->value_count),
                   ARENA_NEW(arena, bool, module->value_count)};
  find_wide_uses(&search, module->main);
  search_region(&search, module->main);
  return search.sites;
}
