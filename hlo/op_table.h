// What each kind of op is called, takes and carries. It drives import, verification, printing and the
// comparison of attributes. Callable from any thread.
#pragma once

#include <stddef.h>

#include "hlo/ir.h"

typedef enum {
  FIELD_END,
  FIELD_BOOL,
  FIELD_ENUM,
  FIELD_INTEGER,
  FIELD_INTEGERS,
  FIELD_REAL,
  FIELD_LITERAL,
  FIELD_TREE,
  FIELD_CUSTOM_CALL
} FieldKind;

// One member of `Attributes`, under StableHLO's name for it where it has one.
typedef struct {
  FieldKind kind;
  const char *name;
  size_t offset;
  const char *const *enumerators; // Ends with NULL.
} Field;

enum { ANY_COUNT = -1 };

struct Check;

typedef struct {
  const char *name; // As in StableHLO or CHLO, without the dialect.
  int operand_count;
  int region_count;
  unsigned element_kinds; // A bit for each ElementKind that the first operand may have, or 0 for no rule.
  const Field *fields;    // Ends with FIELD_END.
  void (*rule)(struct Check *check);
} OpInfo;

const OpInfo *op_info(OpKind kind);

// Where a field lies. It may be written if the attributes may.
static inline void *field_in(const Attributes *attributes, const Field *field) {
  return (char *)attributes + field->offset;
}

// Of ops of one kind. Constants compare by shape and bits. Operands, results and regions play no part.
bool op_attributes_equal(const Op *left, const Op *right);
uint64_t op_attributes_hash(const Op *op);

// Copies the lists, but not a literal's bytes or a feed's item.
Attributes attributes_copy(Arena *arena, OpKind kind, const Attributes *attributes);
