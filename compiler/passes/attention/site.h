// A site is a softmax of the products of queries and keys, with all that a program does with its weights.
// scores.c reads it backwards from the softmax's exponential, uses.c follows it forwards to the products that
// end it, and calls.c builds what stands for those.
#pragma once

#include "compiler/passes/attention/axes.h"

// A score that lies this far under its row's greatest has no weight, whatever product is added to either.
#define HIDING_DISTANCE 0x1p24

// A select, scaling, bias or conversion between the product and the softmax.
typedef struct {
  OpKind kind; // OP_SELECT, OP_MULTIPLY, OP_ADD or OP_CONVERT.
  ElementType type;
  Array operand;  // The predicate or the bias, without its broadcasts.
  double number;  // A select's filling, the factor, or the sign of the bias.
  bool sees_true; // Whether a select keeps the score where its predicate holds.
} ScoreStep;

enum { MOST_SCORE_STEPS = 12 };

typedef enum { SINK_RESULT, SINK_QUERY_GRADIENT, SINK_KEY_GRADIENT, SINK_VALUE_GRADIENT } SinkRole;

// A dot that the library's calls replace.
typedef struct {
  struct Site *site;
  SinkRole role;
  Array result;
} Sink;

typedef struct Site {
  Space space;
  const Region *region;
  bool is_spoiled; // Something needs the weights themselves, or is not understood.

  // The axes, by role. Only `batch` and `group` may have several.
  Integers batch;
  Integers head;  // Of keys and values.
  Integers group; // The heads of queries that share those.
  Integers query;
  Integers key;
  Integers key_width;
  Integers value_width;

  // Each is in f16 or bf16.
  Array queries;
  Array keys;
  Array values;
  Array gradient; // The result's.

  VECTOR(ScoreStep) steps; // From the product on.
  double scale;
  VECTOR(Sink *) sinks; // In the program's order.

  struct Calls *calls; // What calls.c has built so far.
} Site;

// The axes of the scores, in the library's order.
static inline Integers site_score_axes(const Site *site) {
  return JOIN(site->space.arena, site->batch, site->head, site->group, site->query, site->key);
}

static inline bool is_half_float(ElementType type) {
  return type == TYPE_F16 || type == TYPE_BF16;
}

// Whether it converts among f16, bf16 and f32. A fused call leaves out such roundings.
static inline bool is_float_conversion(const Op *op) {
  if (!op || op->kind != OP_CONVERT) {
    return false;
  }
  ElementType from = operand_at(op, 0)->shape.type;
  ElementType to = result_shape(op).type;
  return (is_half_float(from) || from == TYPE_F32) && (is_half_float(to) || to == TYPE_F32);
}

// scores.c

// If the op is the exponential of scores less their rows' maxima, the site, and the axes of the op's result.
Site *site_find(Arena *arena, const Op *exponential, Integers *out_axes);

// Names a dot's operand from an array that has some of its dimensions: `own` are those that `known` has at
// `theirs`. The one that remains is the width, whose axis is added if there is none yet. Gives the
// array in f16 or bf16 of which the operand is a view or a widening, if there is one.
Array name_factor(Site *site, Value *operand, Integers own, Array known, Integers theirs, Integers *width);

// Whether it is a constant real number, or a broadcast of one.
bool splat_number(const Value *value, double *out_number);

// Whether a reduce combines by this op, from this initial value.
bool is_reduction_by(const Op *op, OpKind combiner, double initial);

// uses.c

typedef VECTOR(Site *) Sites;
Sites find_sites(Arena *arena, const Module *module);

// bands.c

// An array that has one value on some adjacent diagonals of the scores, among them the main one, and another
// elsewhere.
typedef struct {
  int64_t lowest;
  int64_t highest;
  double inside;
  double outside;
} Band;

bool band_of(const Site *site, Array array, Band *out_band);

// calls.c

// What stands for a sink's dot. The sinks of a site come in the program's order.
Value *build_sink(Builder *builder, const Sink *sink);
