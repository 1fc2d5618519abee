// Evaluates a phase's terms, once its variables are bound to those of the generated code.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>
#include <string.h>

#include "base/element.h"
#include "base/integers.h"
#include "compiler/plan/batching.h"
#include "interpreter/scalar_source.h"

// An index that is an element of an array.
static const Index *clamped_variable(Substitution *substitution, const Atom *variable) {
  Point *point = (Point *)substitution;
  Emitter *emitter = point->emitter;
  const Term *term = variable->term;
  bool is_unsigned = type_kind(term->type) == KIND_UNSIGNED;
  if (term->kind == TERM_CONSTANT) {
    int64_t number = element_to_integer(term->type, term->element);
    number = is_unsigned && number < 0 ? variable->high : number;
    return index_constant(&emitter->indices, larger(variable->low, smaller(number, variable->high)));
  }
  const char *value = point_value(point, term);
  const char *type = index_type(emitter, variable->high);
  const char *clamped = spell(emitter, "%s > %" PRId64 " ? %" PRId64 " : (%s)%s", value, variable->high,
                              variable->high, type, value);
  if (!is_unsigned) {
    clamped =
        spell(emitter, "%s < %" PRId64 " ? %" PRId64 " : %s", value, variable->low, variable->low, clamped);
  }
  if (emitter->on_gpu) {
    // The program's own arithmetic may hold a negative factor: see `address_text`.
    clamped = spell(emitter, "TR_OPAQUE((%s)(%s))", type, clamped);
  }
  return named_index(emitter, define(emitter, type, clamped, false), variable->low, variable->high);
}

static Point *point_create(Emitter *emitter) {
  Point *point = ARENA_NEW(emitter->arena, Point, 1);
  point->substitution = substitution_make(&emitter->indices);
  point->substitution.resolve = clamped_variable;
  point->emitter = emitter;
  point->phase = emitter->step->phase;
  point->values = ARENA_NEW(emitter->arena, const char *, point->phase->term_count);
  return point;
}

Point *point_at(Emitter *emitter, const Index *local, const Index *inner) {
  Point *point = point_create(emitter);
  const Phase *phase = point->phase;
  axes_bind(&point->substitution, &phase->domain,
            shared_position(&emitter->indices, emitter->part->batch, larger(phase->batch_stride, 0),
                            emitter->team, local));
  if (inner) {
    axes_bind(&point->substitution, &phase->inner, inner);
  }
  return point;
}

const char *point_conditions(Point *point, Indices conditions) {
  Emitter *emitter = point->emitter;
  const char *text = NULL;
  FOR_EACH (condition, conditions) {
    const Index *index = substitute(&point->substitution, condition);
    if (index->high < 0) {
      return "0";
    }
    if (index->low < 0) {
      const char *test = spell(emitter, "(%s >= 0)", index_text(emitter, index));
      text = text ? spell(emitter, "%s & %s", text, test) : test;
    }
  }
  return text ? spell(emitter, "(%s)", text) : "1";
}

static const char *choice_value(Point *point, const Term *term) {
  const char *test = point_conditions(point, term->conditions);
  if (test[0] != '(') {
    return point_value(point, term->operands[test[0] == '0']);
  }
  const char *chosen = point_value(point, term->operands[0]);
  const char *otherwise = point_value(point, term->operands[1]);
  return define(point->emitter, scalar_value_type(term->type),
                spell(point->emitter, "%s ? %s : %s", test, chosen, otherwise), false);
}

static const char *index_value(Point *point, const Term *term) {
  Emitter *emitter = point->emitter;
  const Index *index = substitute(&point->substitution, term->index);
  ElementType from = term->index->high < INT32_MAX ? TYPE_S32 : TYPE_S64;
  const char *value = spell(emitter, "(%s)%s", scalar_value_type(from), index_text(emitter, index));
  return define(emitter, scalar_value_type(term->type),
                scalar_convert(emitter->arena, from, term->type, value), false);
}

// C compilers turn x + x into 2 * x and fuse that with the next addition, which hides an overflow.
// They leave x - (0 - x) alone, and it is the same for every x.
static const char *doubled(Emitter *emitter, ElementType type, const char *value) {
  static const char ZERO[MAX_ELEMENT_BYTES];
  const char *zero = scalar_constant(emitter->arena, type, ZERO);
  const char *negated = scalar_apply(emitter->arena, OP_SUBTRACT, type, (const char *[]){zero, value});
  return scalar_apply(emitter->arena, OP_SUBTRACT, type, (const char *[]){value, negated});
}

static const char *op_value(Point *point, const Term *term) {
  Emitter *emitter = point->emitter;
  const char *operands[COUNT_OF(term->operands)] = {0};
  for (int position = 0; position < term->op->operands.count; position++) {
    operands[position] = point_value(point, term->operands[position]);
  }
  bool can_fuse = type_real_part(term->type) == TYPE_F32 || type_real_part(term->type) == TYPE_F64;
  bool doubles = can_fuse && term->op->kind == OP_ADD && operands[0] == operands[1];
  return define(emitter, scalar_value_type(term->type),
                doubles ? doubled(emitter, term->type, operands[0])
                        : scalar_expression(emitter->arena, term->op, operands),
                false);
}

static const char *evaluate(Point *point, const Term *term) {
  Emitter *emitter = point->emitter;
  switch (term->kind) {
  case TERM_CONSTANT:
    return scalar_constant(emitter->arena, term->type, term->element);
  case TERM_INDEX:
    return index_value(point, term);
  case TERM_LOAD:
    return emit_load(emitter, term->access, substitute(&point->substitution, term->access->index));
  case TERM_CHOICE:
    return choice_value(point, term);
  default:
    return op_value(point, term);
  }
}

const char *point_value(Point *point, const Term *term) {
  if (!point->values[term->id]) {
    point->values[term->id] = evaluate(point, term);
  }
  return point->values[term->id];
}

Tuple point_values(Point *point, Terms terms) {
  Tuple values = ARENA_NEW(point->emitter->arena, const char *, terms.count);
  FOR_EACH (term, terms) {
    values[term_position] = point_value(point, term);
  }
  return values;
}

void point_store(Point *point, const Access *store, const char *value) {
  const Index *index = substitute(&point->substitution, store->index);
  emit_stores(point->emitter, store, 1, &index, &value);
}

void store_run(Point **points, Accesses stores, Tuple *tuples, int width) {
  FOR_EACH (store, stores) {
    const Index *indices[width];
    const char *values[width];
    for (int lane = 0; lane < width; lane++) {
      indices[lane] = substitute(&points[lane]->substitution, store->index);
      values[lane] = tuples[lane][store_position];
    }
    emit_stores(points[0]->emitter, store, width, indices, values);
  }
}

void store_if_wanted(Point *point, Tuple values) {
  open_scope(point->emitter, "if (%s)", point_conditions(point, point->phase->conditions));
  store_run(&point, point->phase->stores, &values, 1);
  close_scope(point->emitter);
}

Tuple declare_tuple(Emitter *emitter, Tuple values) {
  Terms inputs = emitter->step->phase->inputs;
  Tuple variables = ARENA_NEW(emitter->arena, const char *, inputs.count);
  FOR_EACH (input, inputs) {
    variables[input_position] = declare(emitter, scalar_value_type(input->type), values[input_position]);
  }
  return variables;
}

Tuple declare_zeros(Emitter *emitter) {
  int count = emitter->step->phase->inputs.count;
  Tuple zeros = ARENA_NEW(emitter->arena, const char *, count);
  for (int which = 0; which < count; which++) {
    zeros[which] = "{0}";
  }
  return declare_tuple(emitter, zeros);
}

void assign_tuple(Emitter *emitter, Tuple variables, Tuple values) {
  for (int which = 0; which < emitter->step->phase->inputs.count; which++) {
    line(emitter, "%s = %s;", variables[which], values[which]);
  }
}

Tuple choose_tuple(Emitter *emitter, const char *test, Tuple chosen, Tuple otherwise) {
  Tuple values = ARENA_NEW(emitter->arena, const char *, emitter->step->phase->inputs.count);
  for (int which = 0; which < emitter->step->phase->inputs.count; which++) {
    values[which] = spell(emitter, "%s ? %s : %s", test, chosen[which], otherwise[which]);
  }
  return values;
}

Tuple combine(Emitter *emitter, Tuple left, Tuple right) {
  Point *point = point_create(emitter);
  const Combiner *combiner = &point->phase->combiner;
  // The arguments may be variables, whose names say nothing about their present values.
  left = declare_tuple(emitter, left);
  right = declare_tuple(emitter, right);
  for (int which = 0; which < combiner->left.count; which++) {
    point->values[combiner->left.items[which]->id] = left[which];
    point->values[combiner->right.items[which]->id] = right[which];
  }
  return point_values(point, combiner->results);
}

bool is_uniform(Emitter *emitter, const Phase *phase) {
  FOR_EACH (store, phase->stores) {
    if (emitter->part->threads > 1 && placement_of(emitter, store->storage)->place == PLACE_PRIVATE) {
      return true;
    }
  }
  return false;
}
