#include "interpreter/scalar_source.h"

#include <ctype.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/element.h"
#include "interpreter/term.h"

enum { F64_MANTISSA_BITS = 52, LARGEST_DECIMAL_FLOAT = 1 << 24 };

const char *scalar_storage_type(ElementType type) {
  if (type_kind(type) == KIND_COMPLEX) {
    return type == TYPE_C64 ? "tr_c64" : "tr_c128";
  }
  if (is_narrow_float(type) || type_bits(type) < 8) {
    return type_kind(type) == KIND_SIGNED ? "s8" : type_bits(type) == 16 ? "u16" : "u8";
  }
  return type_name(type);
}

const char *scalar_value_type(ElementType type) {
  return is_narrow_float(type) ? "f32" : scalar_storage_type(type);
}

static bool is_name(const char *expression) {
  while (isalnum((unsigned char)*expression) || *expression == '_') {
    expression++;
  }
  return !*expression;
}

static void print_term(Text *text, const Term *term, const char *const *operands);

static void print_call(Text *text, const Term *term, const char *const *operands) {
  text_append(text, "%s(", term->function->name);
  for (int position = 0; position < term->function->argument_count; position++) {
    text_append(text, "%s", position ? ", " : "");
    print_term(text, term->arguments[position], operands);
  }
  text_append(text, ")");
}

static void print_spelling(Text *text, const Term *term, const char *const *operands) {
  const char *rest = term->function->spelling;
  for (const char *mark = strchr(rest, '$'); mark; mark = strchr(rest, '$')) {
    text_append_bytes(text, rest, (size_t)(mark - rest));
    print_term(text, term->arguments[mark[1] - '0'], operands);
    rest = mark + 2;
  }
  text_append(text, "%s", rest);
}

// What it prints can stand beside any operator.
static void print_term(Text *text, const Term *term, const char *const *operands) {
  if (term->kind == TERM_INTEGER) {
    text_append(text, term->number < 0 ? "(%d)" : "%d", term->number);
  } else if (term->kind == TERM_OPERAND) {
    text_append(text, is_name(operands[term->number]) ? "%s" : "(%s)", operands[term->number]);
  } else if (term->function->spelling) {
    print_spelling(text, term, operands);
  } else {
    print_call(text, term, operands);
  }
}

// An op without a meaning becomes a name that the kernel's compiler reports.
static const char *spell(Arena *arena, const Term *term, const char *const *operands) {
  if (!term) {
    return "op_is_not_defined_for_this_type";
  }
  Text text = {0};
  print_term(&text, term, operands);
  const char *expression = arena_copy(arena, text.bytes, text.length + 1);
  text_free(&text);
  return expression;
}

const char *scalar_from_storage(Arena *arena, ElementType type, const char *stored) {
  return spell(arena, term_from_storage(arena, type, term_operand(0)), &stored);
}

const char *scalar_to_storage(Arena *arena, ElementType type, const char *value) {
  return spell(arena, term_to_storage(arena, type, term_operand(0)), &value);
}

const char *scalar_expression(Arena *arena, const Op *op, const char *const *operands) {
  return spell(arena, term_for_op(arena, op), operands);
}

const char *scalar_convert(Arena *arena, ElementType from, ElementType to, const char *value) {
  return spell(arena, term_convert(arena, from, to, term_operand(0)), &value);
}

const char *scalar_apply(Arena *arena, OpKind kind, ElementType type, const char *const *operands) {
  return spell(arena, term_for_kind(arena, kind, type), operands);
}

// Exact, and without printf's float formats, which follow the host program's locale.
static const char *finite_constant(Arena *arena, double value, const char *suffix) {
  double size = fabs(value);
  const char *digits = NULL;
  if (size <= LARGEST_DECIMAL_FLOAT && size == floor(size)) {
    digits = arena_format(arena, "%d.0%s", (int)size, suffix);
  } else {
    int exponent = 0;
    uint64_t mantissa = (uint64_t)ldexp(frexp(size, &exponent), F64_MANTISSA_BITS + 1);
    int zeros = __builtin_ctzll(mantissa);
    exponent += zeros - (F64_MANTISSA_BITS + 1);
    digits = arena_format(arena, "0x%" PRIx64 "p%d%s", mantissa >> zeros, exponent, suffix);
  }
  return signbit(value) ? arena_format(arena, "(-%s)", digits) : digits;
}

static const char *float_constant(Arena *arena, ElementType type, const void *element) {
  uint64_t bits = 0;
  memcpy(&bits, element, type_bytes(type));
  double value = element_to_double(type, element);
  if (isfinite(value)) {
    return finite_constant(arena, value, type == TYPE_F64 ? "" : "f");
  }
  return arena_format(arena, "tr_from_bits_%s(0x%" PRIx64 "u)", type_name(type), bits);
}

static const char *integer_constant(Arena *arena, ElementType type, int64_t value) {
  if (type == TYPE_U32 || type == TYPE_U64) {
    return arena_format(arena, "%" PRIu64 "%s", (uint64_t)value, type == TYPE_U64 ? "ull" : "u");
  }
  const char *suffix = type == TYPE_S64 ? "ll" : "";
  if (value == (type == TYPE_S64 ? INT64_MIN : INT32_MIN)) {
    // C has no negative literals, and the type cannot hold this one's magnitude.
    return arena_format(arena, "(%" PRId64 "%s - 1)", value + 1, suffix);
  }
  return arena_format(arena, value < 0 ? "(%" PRId64 "%s)" : "%" PRId64 "%s", value, suffix);
}

const char *scalar_constant(Arena *arena, ElementType type, const void *element) {
  ElementType part = type_real_part(type);
  switch (type_kind(type)) {
  case KIND_TOKEN:
    return "0";
  case KIND_FLOAT:
    return float_constant(arena, type, element);
  case KIND_COMPLEX:
    return arena_format(arena, "tr_complex_%s(%s, %s)", type_name(part), float_constant(arena, part, element),
                        float_constant(arena, part, (const char *)element + type_bytes(part)));
  default:
    return integer_constant(arena, type, element_to_integer(type, element));
  }
}

void scalar_append_prelude(Text *text, const char *source) {
  prelude_append(text, source);
}
