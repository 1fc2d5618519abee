// Builds a site's two library calls, and around them what keeps the program's meaning where a library's
// differs: in rows that see no key, and where a key that is hidden has no finite value.
#include <math.h>

#include "base/integers.h"
#include "compiler/passes/attention/site.h"

typedef struct Calls {
  Builder *builder;
  const Site *site;
  const Space *space;
  Scoring scoring;
  bool has_band;
  bool adds_band;  // The band comes of a bias, which hides no NaN.
  Array flat_rows; // Where a select's filling wins the softmax, so that the products play no part.
  Values operands;
  Value *statistics;
  Array results[SINK_VALUE_GRADIENT + 1];
} Calls;

// Arrays in the library's layouts.

static Integers query_axes(const Site *site, Integers width) {
  return JOIN(site->space.arena, site->batch, site->query, site->head, site->group, width);
}

static Integers key_axes(const Site *site, Integers width) {
  return JOIN(site->space.arena, site->batch, site->key, site->head, width);
}

static Value *along(const Calls *calls, Array array, Integers axes) {
  return build_along(calls->builder, calls->space, array, axes);
}

static int64_t extent_among(const Calls *calls, Integers axes, Integers role) {
  return space_extent(calls->space, axes_among(calls->space, axes, role));
}

static Integers all_heads(const Site *site) {
  return JOIN(site->space.arena, site->head, site->group);
}

// [batch, positions, heads, width]
static Value *as_factor(const Calls *calls, Array array, Integers axes) {
  const Site *site = calls->site;
  Integers positions = JOIN(calls->space->arena, site->query, site->key);
  return build_reshape(calls->builder, along(calls, array, axes),
                       INTEGERS(extent_among(calls, axes, site->batch), extent_among(calls, axes, positions),
                                extent_among(calls, axes, all_heads(site)),
                                space_extent(calls->space, list_from(axes, axes.count - 1))));
}

// [batch or 1, heads or 1, queries, keys or 1]
static Value *as_scores(const Calls *calls, Value *value, Integers axes) {
  const Site *site = calls->site;
  return build_reshape(
      calls->builder, value,
      INTEGERS(extent_among(calls, axes, site->batch), extent_among(calls, axes, all_heads(site)),
               extent_among(calls, axes, site->query), extent_among(calls, axes, site->key)));
}

static Value *replace_where(const Calls *calls, Value *predicate, double number, Value *otherwise) {
  return build_select(calls->builder, predicate, build_float(calls->builder, otherwise->shape, number),
                      otherwise);
}

static Array any_over(const Calls *calls, Array flags, Integers axes) {
  Builder *builder = calls->builder;
  Integers reduced = axes_among(calls->space, flags.axes, axes);
  Value *any = build_reduce(builder, OP_OR, along(calls, flags, flags.axes),
                            build_integer(builder, scalar_shape(TYPE_BOOL), false),
                            list_positions(calls->space->arena, flags.axes, reduced));
  return (Array){any, axes_without(calls->space, flags.axes, axes)};
}

// Masks and biases.

// Whether the selects and biases together do no more than hide what lies outside a band.
static bool find_band(Calls *calls) {
  const Site *site = calls->site;
  int64_t lowest = -ANY_DIAGONAL;
  int64_t highest = ANY_DIAGONAL;
  double later_scale = site->scale;
  bool adds_band = false;
  FOR_EACH (step, site->steps) {
    later_scale /= step.kind == OP_MULTIPLY ? step.number : 1;
    if (!step.operand.value) {
      continue;
    }
    Band band;
    if (!band_of(site, step.operand, &band) ||
        !(step.kind == OP_SELECT
              ? band.inside == step.sees_true && band.outside != step.sees_true
              : band.inside == 0 && band.outside * step.number * later_scale < -2 * HIDING_DISTANCE)) {
      return false;
    }
    adds_band |= step.kind == OP_ADD;
    lowest = larger(lowest, band.lowest);
    highest = smaller(highest, band.highest);
  }
  int64_t queries = space_extent(calls->space, site->query);
  int64_t keys = space_extent(calls->space, site->key);
  lowest = lowest > 1 - queries ? lowest : -ANY_DIAGONAL;
  highest = highest < keys - 1 ? highest : ANY_DIAGONAL;
  // Libraries take a window only as a part of a causal mask.
  if (lowest != -ANY_DIAGONAL && (highest != 0 || queries > keys)) {
    return false;
  }
  calls->scoring.lowest_diagonal = lowest;
  calls->scoring.highest_diagonal = highest;
  calls->has_band = highest != ANY_DIAGONAL;
  calls->adds_band = adds_band;
  return true;
}

// The axes that the masks and biases need. A library broadcasts along all of the batch or heads, or none. It
// must not broadcast along the queries: cuDNN then gives wrong gradients.
static Integers varying_axes(const Calls *calls) {
  const Site *site = calls->site;
  Arena *arena = calls->space->arena;
  Integers used = {0};
  FOR_EACH (step, site->steps) {
    used = JOIN(arena, used, step.operand.axes);
  }
  bool uses_batch = axes_among(calls->space, site->batch, used).count;
  bool uses_heads = axes_among(calls->space, all_heads(site), used).count;
  return JOIN(arena, uses_batch ? site->batch : (Integers){0}, uses_heads ? all_heads(site) : (Integers){0},
              site->query, site->key);
}

// The scores that products of 0 would have, in f32. `out_hidden` gets where a select fills them, or NULL.
static Value *replay_steps(Calls *calls, Integers axes, Value **out_hidden) {
  Builder *builder = calls->builder;
  const Site *site = calls->site;
  Value *scores = build_float(builder, shape_of(TYPE_F32, space_sizes(calls->space, axes)), 0);
  *out_hidden = NULL;
  FOR_EACH (step, site->steps) {
    scores = build_convert(builder, scores, step.type);
    if (step.kind == OP_MULTIPLY) {
      scores = build_convert(builder, scores, TYPE_F32);
      scores = build_binary(builder, OP_MULTIPLY, scores, build_float(builder, scores->shape, step.number));
    } else if (step.kind == OP_ADD) {
      scores = build_binary(builder, step.number > 0 ? OP_ADD : OP_SUBTRACT, scores,
                            along(calls, step.operand, axes));
      calls->scoring.has_bias = true;
    } else if (step.kind == OP_SELECT) {
      Value *hidden = along(calls, step.operand, axes);
      hidden = step.sees_true ? build_unary(builder, OP_NOT, hidden) : hidden;
      scores = replace_where(calls, hidden, step.number, scores);
      *out_hidden = *out_hidden ? build_binary(builder, OP_OR, *out_hidden, hidden) : hidden;
    }
  }
  return build_convert(builder, scores, TYPE_F32);
}

static void add_operand(Calls *calls, Value *operand) {
  VECTOR_PUSH(calls->space->arena, calls->operands, operand);
}

// A query of zeros makes a flat row's weights equal, and keeps the row out of the keys' gradient. If the
// filling is infinite, the weights are NaN, and so is the query.
static void flatten_queries(Calls *calls, Array greatest) {
  Builder *builder = calls->builder;
  Integers axes = query_axes(calls->site, calls->site->key_width);
  Value *queries = calls->operands.items[ATTENTION_QUERIES];
  greatest.value = build_convert(builder, build_with_integer(builder, OP_MULTIPLY, greatest.value, 0),
                                 queries->shape.type);
  calls->operands.items[ATTENTION_QUERIES] = build_select(builder, as_factor(calls, calls->flat_rows, axes),
                                                          as_factor(calls, greatest, axes), queries);
}

// A library's softmax cannot take huge finite scores. So those far under their row's greatest become minus
// infinity, and the others are shifted after they have absorbed what they would of the product.
static void add_scoring_operands(Calls *calls) {
  Builder *builder = calls->builder;
  Integers axes = varying_axes(calls);
  Value *hidden = NULL;
  Value *scores = replay_steps(calls, axes, &hidden);
  Array greatest = {build_reduce(builder, OP_MAXIMUM, scores,
                                 build_float(builder, scalar_shape(TYPE_F32), -INFINITY),
                                 INTEGERS(axes.count - 1)),
                    list_part(axes, 0, axes.count - 1)};
  Value *distance = build_binary(builder, OP_SUBTRACT, along(calls, greatest, axes), scores);
  Value *is_far =
      build_compare(builder, COMPARE_GT, distance, build_float(builder, scores->shape, HIDING_DISTANCE));
  if (hidden) {
    Shape shape = shape_with_type(scores->shape, calls->site->queries.value->shape.type);
    Value *limits = replace_where(calls, build_binary(builder, OP_AND, hidden, is_far), -INFINITY,
                                  build_float(builder, shape, INFINITY));
    add_operand(calls, as_scores(calls, limits, axes));
    calls->scoring.has_limits = true;
    Value *wins = build_binary(builder, OP_AND, hidden, build_unary(builder, OP_NOT, is_far));
    calls->flat_rows = any_over(calls, (Array){wins, axes}, calls->site->key);
    flatten_queries(calls, greatest);
  }
  if (calls->scoring.has_bias) {
    add_operand(calls, as_scores(calls, replace_where(calls, is_far, -INFINITY, scores), axes));
    add_operand(calls, as_scores(calls, build_unary(builder, OP_NEGATE, greatest.value), greatest.axes));
  }
}

// The calls.

// A library skips what lies outside the band, where the program multiplies by 0. That gives NaN for a factor
// that is not finite, so this makes NaN of the finite elements whose sums over `axes` hold one.
static void spread_nan(const Calls *calls, Array *result, Array factor, Integers axes) {
  Builder *builder = calls->builder;
  factor.value = build_unary(builder, OP_NOT, build_unary(builder, OP_IS_FINITE, factor.value));
  Value *is_spoiled = as_factor(calls, any_over(calls, factor, axes), result->axes);
  Value *is_finite = build_unary(builder, OP_IS_FINITE, result->value);
  result->value =
      replace_where(calls, build_binary(builder, OP_AND, is_spoiled, is_finite), NAN, result->value);
}

static Values build_call(const Calls *calls, OpKind kind, Values operands) {
  Attributes attributes = {.scoring = calls->scoring};
  return build_inferred(calls->builder, kind, operands, &attributes, NULL, 0, (Shape){0})->results;
}

static void build_forward(Calls *calls) {
  const Site *site = calls->site;
  calls->scoring = (Scoring){site->scale, -ANY_DIAGONAL, ANY_DIAGONAL};
  add_operand(calls, as_factor(calls, site->queries, query_axes(site, site->key_width)));
  add_operand(calls, as_factor(calls, site->keys, key_axes(site, site->key_width)));
  add_operand(calls, as_factor(calls, site->values, key_axes(site, site->value_width)));
  if (!find_band(calls)) {
    add_scoring_operands(calls);
  }
  Values results = build_call(calls, OP_ATTENTION, calls->operands);
  Array *result = &calls->results[SINK_RESULT];
  *result = (Array){results.items[0], query_axes(site, site->value_width)};
  calls->statistics = results.items[1];
  if (calls->has_band) {
    spread_nan(calls, result, site->values, site->key);
  }
  if (calls->has_band && calls->adds_band) {
    spread_nan(calls, result, site->keys, JOIN(calls->space->arena, site->key, site->key_width));
  }
}

static void spread_nan_in_gradients(Calls *calls) {
  const Site *site = calls->site;
  Integers rows = JOIN(calls->space->arena, site->group, site->query);
  Array statistics = {calls->statistics, axes_without(calls->space, site_score_axes(site), site->key)};
  spread_nan(calls, &calls->results[SINK_QUERY_GRADIENT], site->keys, site->key);
  spread_nan(calls, &calls->results[SINK_KEY_GRADIENT], site->queries, rows);
  spread_nan(calls, &calls->results[SINK_VALUE_GRADIENT], site->gradient, rows);
  spread_nan(calls, &calls->results[SINK_VALUE_GRADIENT], statistics, rows);
}

static void build_backward(Calls *calls) {
  const Site *site = calls->site;
  Value *gradient = as_factor(calls, site->gradient, query_axes(site, site->value_width));
  Values further = VALUES(gradient, calls->results[SINK_RESULT].value, calls->statistics);
  Values gradients =
      build_call(calls, OP_ATTENTION_GRADIENT, values_join(calls->space->arena, calls->operands, further));
  Array *of_queries = &calls->results[SINK_QUERY_GRADIENT];
  *of_queries = (Array){gradients.items[ATTENTION_QUERIES], query_axes(site, site->key_width)};
  calls->results[SINK_KEY_GRADIENT] =
      (Array){gradients.items[ATTENTION_KEYS], key_axes(site, site->key_width)};
  calls->results[SINK_VALUE_GRADIENT] =
      (Array){gradients.items[ATTENTION_VALUES], key_axes(site, site->value_width)};
  if (calls->flat_rows.value) {
    of_queries->value =
        replace_where(calls, as_factor(calls, calls->flat_rows, of_queries->axes), 0, of_queries->value);
  }
  if (calls->has_band) {
    spread_nan_in_gradients(calls);
  }
}

Value *build_sink(Builder *builder, const Sink *sink) {
  Site *site = sink->site;
  if (!site->calls) {
    site->calls = ARENA_NEW(site->space.arena, Calls, 1);
    *site->calls = (Calls){builder, site, &site->space};
    build_forward(site->calls);
  }
  if (!site->calls->results[sink->role].value) {
    build_backward(site->calls);
  }
  Value *result = along(site->calls, site->calls->results[sink->role], sink->result.axes);
  return build_convert(builder, result, sink->result.value->shape.type);
}
