// Reads a softmax's argument back to the product of queries and keys.
#include <math.h>

#include "base/element.h"
#include "compiler/passes/attention/site.h"

typedef struct {
  Site *site;
  Array product;
  int visits; // Either side of a sum may hold the product, so this bounds the search.
} Trace;

bool splat_number(const Value *value, double *out_number) {
  const void *element = splat_element(value);
  if (!element || type_kind(value->shape.type) == KIND_COMPLEX) {
    return false;
  }
  *out_number = element_to_double(value->shape.type, element);
  return true;
}

bool is_reduction_by(const Op *op, OpKind combiner, double initial) {
  return op && op->kind == OP_REDUCE && combiner_kind(op->regions.items[0]) == combiner &&
         is_splat_of(operand_at(op, 1), initial);
}

static Array half_source(const Site *site, Array factor) {
  factor = array_unviewed(&site->space, factor, false);
  if (factor.value->shape.type == TYPE_F32 && is_float_conversion(factor.value->op)) {
    factor = array_unviewed(&site->space, array_operand(factor, 0), false);
  }
  return is_half_float(factor.value->shape.type) ? factor : NO_ARRAY;
}

Array name_factor(Site *site, Value *operand, Integers own, Array known, Integers theirs, Integers *width) {
  Space *space = &site->space;
  Array array = {operand};
  Integers non_units = list_non_units(space->arena, sizes_of(operand));
  Integers unpaired = axes_without(space, non_units, own);
  if (unpaired.count != 1) {
    return NO_ARRAY;
  }
  int64_t size = operand->shape.sizes[unpaired.items[0]];
  if (!width->count) {
    *width = integers_range(space->arena, space_add_axis(space, size), 1);
  }
  FOR_EACH (dimension, non_units) {
    int position = integers_find(own, dimension);
    Integers axes = *width;
    if (position >= 0 && !array_axes_in(space, known, list_part(theirs, position, 1), &axes)) {
      return NO_ARRAY;
    }
    array.axes = JOIN(space->arena, array.axes, axes);
  }
  return space_extent(space, *width) == size ? half_source(site, array) : NO_ARRAY;
}

static Array trace_scores(Trace *trace, Value *value);

static Array name_product(Trace *trace, Value *value) {
  Space *space = &trace->site->space;
  space->sizes.count = 0;
  trace->site->steps.count = 0;
  Integers sizes = sizes_of(value);
  FOR_EACH (size, sizes) {
    if (size != 1) {
      space_add_axis(space, size);
    }
  }
  trace->product = (Array){value, integers_range(space->arena, 0, space->sizes.count)};
  return trace->product;
}

// For an elementwise op with the scores at `position`. `other` is the position of the step's operand, or -1.
static Array trace_step(Trace *trace, const Op *op, int position, int other, ScoreStep step) {
  Site *site = trace->site;
  Array scores = trace_scores(trace, operand_at(op, position));
  if (!scores.value || site->steps.count == MOST_SCORE_STEPS) {
    return NO_ARRAY;
  }
  step.type = result_shape(op).type;
  if (other >= 0) {
    step.operand = array_unviewed(&site->space, (Array){operand_at(op, other), scores.axes}, true);
  }
  VECTOR_PUSH(site->space.arena, site->steps, step);
  return (Array){op->results.items[0], scores.axes};
}

static Array trace_select(Trace *trace, const Op *op) {
  ScoreStep step = {OP_SELECT};
  step.sees_true = splat_number(operand_at(op, 2), &step.number);
  if (!step.sees_true && !splat_number(operand_at(op, 1), &step.number)) {
    return NO_ARRAY;
  }
  return trace_step(trace, op, step.sees_true ? 1 : 2, 0, step);
}

static Array trace_scaling(Trace *trace, const Op *op) {
  ScoreStep step = {OP_MULTIPLY};
  if (splat_number(operand_at(op, 1), &step.number)) {
    step.number = op->kind == OP_DIVIDE ? 1 / step.number : step.number;
    return trace_step(trace, op, 0, -1, step);
  }
  bool is_scaled = op->kind == OP_MULTIPLY && splat_number(operand_at(op, 0), &step.number);
  return is_scaled ? trace_step(trace, op, 1, -1, step) : NO_ARRAY;
}

static Array trace_scores(Trace *trace, Value *value) {
  enum { MOST_VISITS = 64 };
  const Op *op = value->op;
  if (!op || ++trace->visits > MOST_VISITS) {
    return NO_ARRAY;
  }
  Array scores = NO_ARRAY;
  switch (op->kind) {
  case OP_DOT:
    return name_product(trace, value);
  case OP_RESHAPE:
  case OP_TRANSPOSE:
    scores = trace_scores(trace, operand_at(op, 0));
    return scores.value ? array_viewed(&trace->site->space, scores, op) : NO_ARRAY;
  case OP_CONVERT:
    return is_float_conversion(op) ? trace_step(trace, op, 0, -1, (ScoreStep){OP_CONVERT}) : NO_ARRAY;
  case OP_MULTIPLY:
  case OP_DIVIDE:
    return trace_scaling(trace, op);
  case OP_SELECT:
    return trace_select(trace, op);
  case OP_ADD:
    scores = trace_step(trace, op, 0, 1, (ScoreStep){OP_ADD, .number = 1});
    return scores.value ? scores : trace_step(trace, op, 1, 0, (ScoreStep){OP_ADD, .number = 1});
  case OP_SUBTRACT:
    return trace_step(trace, op, 0, 1, (ScoreStep){OP_ADD, .number = -1});
  default:
    return NO_ARRAY;
  }
}

// Finds the axis along which `maxima` holds the greatest of the scores.
static bool find_key_axis(Site *site, Array scores, Array maxima) {
  maxima = array_unviewed(&site->space, maxima, true);
  const Op *reduce = maxima.value->op;
  if (!is_reduction_by(reduce, OP_MAXIMUM, -INFINITY)) {
    return false;
  }
  while (scores.value && scores.value != operand_at(reduce, 0)) {
    scores = array_under_view(&site->space, scores);
  }
  return scores.value && array_axes_in(&site->space, scores, reduce->attributes.dimensions, &site->key) &&
         site->key.count == 1 &&
         integers_equal(maxima.axes, axes_without(&site->space, scores.axes, site->key));
}

// `out_free` gets the axes that the product's other operand lacks.
static Array name_side(Site *site, Array product, int side, Integers *out_free) {
  Arena *arena = site->space.arena;
  DotFactor factor = dot_factor(arena, product.value->op, side);
  int first_free = side ? product.value->shape.rank - factor.free.count : factor.batch.count;
  Integers free = integers_range(arena, first_free, factor.free.count);
  array_axes_in(&site->space, product, free, out_free);
  return name_factor(site, factor.value, JOIN(arena, factor.batch, factor.free), product,
                     JOIN(arena, integers_range(arena, 0, factor.batch.count), free), &site->key_width);
}

// The longest of the queries' own axes is taken for their positions, and the innermost shared one for heads.
static void assign_roles(Site *site, Integers query_axes) {
  Space *space = &site->space;
  Integers by_size = list_order(space->arena, space_sizes(space, query_axes));
  site->query = list_part(query_axes, (int)by_size.items[by_size.count - 1], 1);
  site->group = axes_without(space, axes_among(space, site->queries.axes, query_axes), site->query);
  Integers shared = axes_without(space, site->queries.axes, JOIN(space->arena, query_axes, site->key_width));
  int head_count = shared.count > 1;
  site->batch = list_part(shared, 0, shared.count - head_count);
  site->head = list_from(shared, shared.count - head_count);
}

static bool find_factors(Site *site, Array product) {
  Integers free[2];
  Array factors[] = {name_side(site, product, 0, &free[0]), name_side(site, product, 1, &free[1])};
  int key_side = integers_equal(free[1], site->key);
  site->keys = factors[key_side];
  site->queries = factors[!key_side];
  if (!site->keys.value || !site->queries.value || !integers_equal(free[key_side], site->key) ||
      !free[!key_side].count || site->keys.value->shape.type != site->queries.value->shape.type) {
    return false;
  }
  assign_roles(site, free[!key_side]);
  return true;
}

// Whether the scale is one that a library takes, and each select's filling hides a score.
static bool find_scale(Site *site) {
  site->scale = 1;
  for (int position = site->steps.count - 1; position >= 0; position--) {
    const ScoreStep *step = &site->steps.items[position];
    bool is_negative = step->kind == OP_MULTIPLY && step->number < 0;
    if (is_negative || (step->kind == OP_SELECT && !(step->number * site->scale < -2 * HIDING_DISTANCE))) {
      return false;
    }
    site->scale *= step->kind == OP_MULTIPLY ? step->number : 1;
  }
  return isnormal((float)site->scale);
}

Site *site_find(Arena *arena, const Op *exponential, Integers *out_axes) {
  const Op *difference = producer(operand_at(exponential, 0), OP_SUBTRACT);
  ElementType type = result_shape(exponential).type;
  if (!difference || (type != TYPE_F32 && !is_half_float(type))) {
    return NULL;
  }
  Site site = {.space.arena = arena, .region = exponential->results.items[0]->region};
  Trace trace = {&site};
  Array scores = trace_scores(&trace, operand_at(difference, 0));
  if (!scores.value || !find_key_axis(&site, scores, (Array){operand_at(difference, 1), scores.axes}) ||
      !find_factors(&site, trace.product) || !find_scale(&site)) {
    return NULL;
  }
  *out_axes = scores.axes;
  return arena_copy(arena, &site, sizeof site);
}
