// A scalar op on given types, as a tree of calls into the prelude. The interpreter evaluates the tree and
// kernels print it, so the two cannot differ. Terms are immutable, and live in the arena that is passed.
// A term is NULL where an op has no meaning for a type; a verified op always has one.
#pragma once

#include "base/narrow_float.h"
#include "base/prelude/prelude.h"
#include "hlo/ir.h"

typedef enum { TERM_OPERAND, TERM_INTEGER, TERM_CALL } TermKind;

typedef struct Term {
  TermKind kind;
  int number; // An operand's position, or the integer.
  const PreludeFunction *function;
  const struct Term *arguments[MAX_PRELUDE_ARGUMENTS];
} Term;

const Term *term_operand(int position);

// These take and give values. The value of a narrow float is an f32.
const Term *term_convert(Arena *arena, ElementType from, ElementType to, const Term *value);
const Term *term_for_kind(Arena *arena, OpKind kind, ElementType type); // For an op without attributes.
const Term *term_compare(Arena *arena, CompareDirection direction, bool total_order, ElementType type);
const Term *term_for_op(Arena *arena, const Op *op); // For any elementwise op.

// Between an element as it is in memory, and its value.
const Term *term_from_storage(Arena *arena, ElementType type, const Term *stored);
const Term *term_to_storage(Arena *arena, ElementType type, const Term *value);

Scalar term_evaluate(const Term *term, const Scalar *operands);
