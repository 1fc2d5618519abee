// Writes structs as protocol buffers, and reads them back, from one table for each struct:
//
//   #define RECORD_TYPE Point
//   const Layout point_layout = RECORD(FIELD(1, x, &any_integer), VECTOR_FIELD(2, names, &any_string));
//   #undef RECORD_TYPE
//
// Fields are written in the table's order, and an absent one reads as zero. So a table can grow, as long as
// its old fields keep their numbers and their order.
#pragma once

#include "base/arena.h"
#include "base/vector.h"
#include "base/wire.h"

typedef enum {
  FORM_INTEGER, // Of any width: also a bool, an enumeration, or the bits of a float.
  FORM_STRING,
  FORM_POINTER, // To one record.
  FORM_RECORD,
} Form;

// How one value is laid out.
typedef struct Layout {
  Form form;
  int64_t least; // An integer's range.
  int64_t most;
  bool may_be_null; // For a string or a pointer.
  const struct Layout *target;
  const char *name; // The rest is for a record.
  size_t size;
  const struct Field *fields;
  int field_count;
} Layout;

typedef enum {
  HOLDS_ONE,
  HOLDS_ARRAY,   // Of a fixed length.
  HOLDS_LIST,    // A pointer to values, with their count in an `int` elsewhere.
  HOLDS_BYTES,   // A pointer, with the size in 64 bits elsewhere.
  HOLDS_NOTHING, // Nothing that is saved.
} Holding;

typedef struct Field {
  int number;
  const char *name;
  size_t offset;
  size_t size;
  Holding holding;
  const Layout *layout; // Of each value.
  size_t value_size;
  size_t count_offset;
  // For a member of a union: a bit for each value of the record's first field with which it is in use.
  uint64_t cases;
} Field;

#define MEMBER(member) (((RECORD_TYPE *)NULL)->member)
#define MEMBER_PLACE(member) #member, offsetof(RECORD_TYPE, member), sizeof(__typeof__(MEMBER(member)))
#define ITEM_SIZE(member) sizeof(__typeof__(*MEMBER(member)))

// clang-format off
#define FIELD(number, member, layout) CASE_FIELD(number, member, layout, 0)
#define CASE_FIELD(number, member, layout, cases)                                                            \
  {number, MEMBER_PLACE(member), HOLDS_ONE, layout, sizeof(__typeof__(MEMBER(member))), 0, cases}
#define ARRAY_FIELD(number, member, layout)                                                                  \
  {number, MEMBER_PLACE(member), HOLDS_ARRAY, layout, ITEM_SIZE(member)}
#define LIST_FIELD(number, member, count, layout)                                                            \
  {number, MEMBER_PLACE(member), HOLDS_LIST, layout, ITEM_SIZE(member), offsetof(RECORD_TYPE, count)}
#define VECTOR_FIELD(number, member, layout)                                                                 \
  {number, MEMBER_PLACE(member), HOLDS_LIST, layout, ITEM_SIZE(member.items), offsetof(RECORD_TYPE, member.count)}
#define BYTES_FIELD(number, member, size)                                                                    \
  {number, MEMBER_PLACE(member), HOLDS_BYTES, NULL, 1, offsetof(RECORD_TYPE, size)}
#define UNSAVED(member) {0, MEMBER_PLACE(member), HOLDS_NOTHING}

#define RECORD_NAME(Type) #Type
#define RECORD_OF(Type, ...)                                                                                 \
  {FORM_RECORD, .name = RECORD_NAME(Type), .size = sizeof(Type), .fields = (const Field[]){__VA_ARGS__},     \
   .field_count = COUNT_OF(((const Field[]){__VA_ARGS__}))}
#define RECORD(...) RECORD_OF(RECORD_TYPE, __VA_ARGS__)
// clang-format on

#define CASE(value) ((uint64_t)1 << (value))
#define RANGE(first, last) (&(const Layout){FORM_INTEGER, first, last})
#define POINTER_TO(record) (&(const Layout){FORM_POINTER, .target = (record)})

extern const Layout any_integer;
extern const Layout any_bool;
extern const Layout any_count; // From 0 to 2^60, so that a few can be added.
extern const Layout any_string;
extern const Layout optional_string;
extern const Layout bytes_layout; // Of `Bytes`.

// Appends the record's fields. It fails if they could not be read back.
Status record_write(Text *message, const Layout *layout, const void *record);

// Fills a zeroed record. Its bytes are borrowed from the message, and all else is in the arena. Every integer
// is within its range, and only what may be NULL is.
Status record_read(Arena *arena, Bytes message, const Layout *layout, void *out_record);
