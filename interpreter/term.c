#include "interpreter/term.h"

#include "base/integers.h"

// Wider than any format's exponent or mantissa.
enum { AMPLE_BITS = 64 };

static const Term OPERANDS[MAX_PRELUDE_ARGUMENTS] = {{TERM_OPERAND, 0}, {TERM_OPERAND, 1}, {TERM_OPERAND, 2}};

const Term *term_operand(int position) {
  return &OPERANDS[position];
}

static const Term *integer(Arena *arena, int number) {
  return arena_copy(arena, &(Term){TERM_INTEGER, number}, sizeof(Term));
}

// Uses as many of the arguments as the function takes.
static const Term *call(Arena *arena, const PreludeFunction *function, const Term *first, const Term *second,
                        const Term *third) {
  Term term = {TERM_CALL, 0, function, {first, second, third}};
  for (int position = 0; function && position < function->argument_count; position++) {
    if (!term.arguments[position]) {
      return NULL;
    }
  }
  return function ? arena_copy(arena, &term, sizeof term) : NULL;
}

static const PreludeFunction *find(const char *stem, ElementType type) {
  return prelude_find(stem, type_name(type));
}

static const Term *unary(Arena *arena, const char *stem, ElementType type, const Term *value) {
  return call(arena, find(stem, type), value, NULL, NULL);
}

// The narrowest type that has arithmetic and holds all of a type's values.
static ElementType promoted(ElementType type) {
  if (type_bits(type) >= 32) {
    return type;
  }
  return type_kind(type) == KIND_FLOAT ? TYPE_F32 : type_kind(type) == KIND_SIGNED ? TYPE_S32 : TYPE_U32;
}

// The type whose function serves where nothing depends on an integer's width or sign.
static ElementType carrier(ElementType type) {
  return type_kind(type) < KIND_FLOAT ? TYPE_S64 : promoted(type);
}

// Whose function to use for an op that has none of this type's own.
static ElementType stand_in(ElementType type) {
  switch (type) {
  case TYPE_S32:
    return TYPE_U32;
  case TYPE_U32:
    return TYPE_S32;
  case TYPE_S64:
    return TYPE_U64;
  case TYPE_U64:
    return TYPE_S64;
  case TYPE_F32:
    return TYPE_F64;
  case TYPE_C64:
    return TYPE_C128;
  default:
    return promoted(type);
  }
}

static const Term *wrap(Arena *arena, ElementType type, const Term *value) {
  if (type_bits(type) >= 8) {
    return unary(arena, "wrap", type, value);
  }
  const Term *wide = unary(arena, "wrap", promoted(type), value);
  return call(arena, find("extend", promoted(type)), wide, integer(arena, type_bits(type)), NULL);
}

static const Term *saturate(Arena *arena, ElementType from, ElementType to, const Term *value) {
  ElementType wide = promoted(to);
  value = unary(arena, arena_format(arena, "%s_saturated", type_name(wide)), promoted(from), value);
  if (wide == to) {
    return value;
  }
  bool is_signed = type_kind(to) == KIND_SIGNED;
  int largest = (1 << (type_bits(to) - is_signed)) - 1;
  if (is_signed) {
    value = call(arena, find("maximum", wide), value, integer(arena, -largest - 1), NULL);
  }
  return wrap(arena, to, call(arena, find("minimum", wide), value, integer(arena, largest), NULL));
}

static const Term *convert_to_float(Arena *arena, ElementType from, ElementType to, const Term *value) {
  if (is_narrow_float(to) && type_bits(from) >= 32 && from != TYPE_F32) {
    value = unary(arena, "odd_f32_from", from, value);
  } else if (promoted(from) != promoted(to)) {
    ElementType source = from == TYPE_U64 ? from : carrier(from);
    value = unary(arena, to == TYPE_F64 ? "f64_from" : "f32_from", source, value);
  }
  return is_narrow_float(to) ? unary(arena, "round", to, value) : value;
}

static const Term *convert_to_complex(Arena *arena, ElementType from, ElementType to, const Term *value) {
  if (type_kind(from) == KIND_COMPLEX) {
    return unary(arena, to == TYPE_C64 ? "c64_from" : "c128_from", from, value);
  }
  ElementType part = type_real_part(to);
  const Term *zero = term_convert(arena, TYPE_S32, part, integer(arena, 0));
  return call(arena, find("complex", part), term_convert(arena, from, part, value), zero, NULL);
}

const Term *term_convert(Arena *arena, ElementType from, ElementType to, const Term *value) {
  if (from == to) {
    return value;
  }
  if (type_kind(to) == KIND_COMPLEX) {
    return convert_to_complex(arena, from, to, value);
  }
  if (type_kind(from) == KIND_COMPLEX) {
    return term_convert(arena, type_real_part(from), to, unary(arena, "real", from, value));
  }
  if (type_kind(to) == KIND_FLOAT) {
    return convert_to_float(arena, from, to, value);
  }
  if (to == TYPE_BOOL) {
    return unary(arena, "is_nonzero", carrier(from), value);
  }
  return type_kind(from) == KIND_FLOAT ? saturate(arena, from, to, value) : wrap(arena, to, value);
}

const Term *term_from_storage(Arena *arena, ElementType type, const Term *stored) {
  return is_narrow_float(type) ? unary(arena, "from_bits", type, stored) : stored;
}

const Term *term_to_storage(Arena *arena, ElementType type, const Term *value) {
  return is_narrow_float(type) ? unary(arena, "to_bits", type, value) : value;
}

static const Term *bitcast(Arena *arena, ElementType from, ElementType to) {
  if (from == to) {
    return term_operand(0);
  }
  const Term *bits = type_is_integer(from) ? term_operand(0) : unary(arena, "to_bits", from, term_operand(0));
  return type_is_integer(to) ? wrap(arena, to, bits) : unary(arena, "from_bits", to, bits);
}

// The type whose function computes an op on `type`.
static ElementType working_type(const char *stem, ElementType type) {
  ElementType working = find(stem, type) ? type : promoted(type);
  return find(stem, working) ? working : stand_in(working);
}

static const Term *widened_operand(Arena *arena, int position, ElementType type, ElementType working) {
  return term_convert(arena, type, working, term_operand(position));
}

// Whether an op, done in f32, gives a value of the narrow type. The smaller formats lack too many values.
static bool needs_no_rounding(OpKind kind, ElementType type) {
  bool is_exact = (kind >= OP_ABS && kind <= OP_IMAG) || kind == OP_MAXIMUM || kind == OP_MINIMUM;
  return is_exact && (type == TYPE_F16 || type == TYPE_BF16);
}

const Term *term_for_kind(Arena *arena, OpKind kind, ElementType type) {
  if (kind == OP_SELECT) {
    return call(arena, find("select", carrier(type)), term_operand(0), term_operand(1), term_operand(2));
  }
  if (kind == OP_NOT && type == TYPE_BOOL) {
    return call(arena, find("equal", TYPE_S32), term_operand(0), integer(arena, 0), NULL);
  }
  ElementType working = working_type(op_name(kind), type);
  // An integer function may take the true width after its operands.
  const Term *width = integer(arena, type_bits(type));
  const Term *first = widened_operand(arena, 0, type, working);
  const Term *second = kind < OP_ZETA ? width : widened_operand(arena, 1, type, working);
  const Term *result = call(arena, find(op_name(kind), working), first, second, width);
  if (kind == OP_IS_FINITE || kind == OP_COMPLEX || needs_no_rounding(kind, type)) {
    return result;
  }
  if (kind == OP_ABS || kind == OP_REAL || kind == OP_IMAG) {
    return term_convert(arena, type_real_part(working), type_real_part(type), result);
  }
  return term_convert(arena, working, type, result);
}

const Term *term_compare(Arena *arena, CompareDirection direction, bool total_order, ElementType type) {
  static const char *const STEMS[] = {
      [COMPARE_EQ] = "equal",   [COMPARE_NE] = "not_equal", [COMPARE_GE] = "at_least",
      [COMPARE_GT] = "greater", [COMPARE_LE] = "at_most",   [COMPARE_LT] = "less",
  };
  ElementType working = promoted(type);
  const Term *left = widened_operand(arena, 0, type, working);
  const Term *right = widened_operand(arena, 1, type, working);
  if (total_order && type_kind(type) == KIND_FLOAT) {
    left = unary(arena, "order_key", working, left);
    right = unary(arena, "order_key", working, right);
    working = TYPE_S64;
  }
  return call(arena, find(STEMS[direction], working), left, right, NULL);
}

static const Term *reduce_precision(Arena *arena, const Op *op, ElementType type) {
  ElementType working = working_type(op_name(op->kind), type);
  const Term *exponent = integer(arena, (int)smaller(op->attributes.precision.exponent_bits, AMPLE_BITS));
  const Term *mantissa = integer(arena, (int)smaller(op->attributes.precision.mantissa_bits, AMPLE_BITS));
  const Term *result = call(arena, find(op_name(op->kind), working), term_operand(0), exponent, mantissa);
  return term_convert(arena, working, type, result);
}

const Term *term_for_op(Arena *arena, const Op *op) {
  ElementType type = op->operands.items[op->operands.count - 1]->shape.type;
  ElementType result_type = op->results.items[0]->shape.type;
  switch (op->kind) {
  case OP_CONVERT:
    return term_convert(arena, type, result_type, term_operand(0));
  case OP_BITCAST:
    return bitcast(arena, type, result_type);
  case OP_COMPARE:
    return term_compare(arena, op->attributes.compare.direction, op->attributes.compare.total_order, type);
  case OP_REDUCE_PRECISION:
    return reduce_precision(arena, op, type);
  default:
    return term_for_kind(arena, op->kind, type);
  }
}

Scalar term_evaluate(const Term *term, const Scalar *operands) {
  if (term->kind != TERM_CALL) {
    return term->kind == TERM_OPERAND ? operands[term->number] : (Scalar){.integer = term->number};
  }
  Scalar arguments[MAX_PRELUDE_ARGUMENTS];
  for (int position = 0; position < term->function->argument_count; position++) {
    const Term *argument = term->arguments[position];
    // Sparing the call for the commonest case makes the interpreter much quicker.
    arguments[position] =
        argument->kind == TERM_OPERAND ? operands[argument->number] : term_evaluate(argument, operands);
  }
  return term->function->call(arguments);
}
