#include "base/record.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

enum { DEEPEST_RECORD = 1024, WORD_BITS = 64 };

const Layout any_integer = {FORM_INTEGER, INT64_MIN, INT64_MAX};
const Layout any_bool = {FORM_INTEGER, false, true};
const Layout any_count = {FORM_INTEGER, 0, (int64_t)1 << 60};
const Layout any_string = {FORM_STRING};
const Layout optional_string = {FORM_STRING, .may_be_null = true};

#define RECORD_TYPE Bytes
const Layout bytes_layout = RECORD(BYTES_FIELD(1, start, size));
#undef RECORD_TYPE

// The low bytes of a value, taken as signed.
static int64_t narrowed(int64_t value, size_t size) {
  int unused_bits = WORD_BITS - CHAR_BIT * (int)size;
  return (int64_t)((uint64_t)value << unused_bits) >> unused_bits;
}

static int64_t load_integer(const void *place, size_t size) {
  int64_t value = 0;
  memcpy(&value, place, size);
  return narrowed(value, size);
}

static bool is_in_use(const Layout *layout, const Field *field, const char *record) {
  const Field *first = layout->fields;
  return field->holding != HOLDS_NOTHING &&
         (!field->cases || (field->cases & CASE(load_integer(record + first->offset, first->size))));
}

static Status field_error(const Field *field, const char *problem) {
  return status_error(STATUS_INVALID_ARGUMENT, "the field `%s` %s", field->name, problem);
}

static Status check_range(const Field *field, int64_t value) {
  if (value < field->layout->least || value > field->layout->most ||
      value != narrowed(value, field->value_size)) {
    return status_error(STATUS_INVALID_ARGUMENT, "the field `%s` cannot be %" PRId64, field->name, value);
  }
  return NULL;
}

static Status check_absence(const Field *field) {
  return field->layout->may_be_null ? NULL : field_error(field, "is missing");
}

static Status check_depth(int depth) {
  return depth > DEEPEST_RECORD ? status_error(STATUS_UNSUPPORTED, "records are nested too deeply") : NULL;
}

// ---- Writing

static Status write_record(Text *message, const Layout *layout, const char *record, int depth);

static Status write_nested(Text *message, int number, const Layout *layout, const void *record, int depth) {
  size_t start = wire_begin_field(message, number);
  TRY(write_record(message, layout, record, depth + 1));
  wire_end_field(message, start);
  return NULL;
}

// The sign goes in the lowest bit, which keeps small negative numbers short.
static Status write_integer(Text *message, const Field *field, int64_t value) {
  TRY(check_range(field, value));
  if (value || field->holding != HOLDS_ONE) {
    wire_append_integer(message, field->number, (uint64_t)value << 1 ^ (uint64_t)(value >> (WORD_BITS - 1)));
  }
  return NULL;
}

static Status write_value(Text *message, const Field *field, const void *place, int depth) {
  const Layout *layout = field->layout;
  if (layout->form == FORM_INTEGER) {
    return write_integer(message, field, load_integer(place, field->value_size));
  }
  if (layout->form == FORM_RECORD) {
    return write_nested(message, field->number, layout, place, depth);
  }
  const void *pointer = *(const void *const *)place;
  if (!pointer) {
    return check_absence(field);
  }
  if (layout->form == FORM_POINTER) {
    return write_nested(message, field->number, layout->target, pointer, depth);
  }
  wire_append_bytes(message, field->number, (Bytes){pointer, strlen(pointer)});
  return NULL;
}

static Status write_field(Text *message, const Field *field, const char *record, int depth) {
  const char *values = record + field->offset;
  size_t count = field->size / field->value_size;
  if (field->holding == HOLDS_BYTES) {
    Bytes bytes = {*(const uint8_t *const *)values, *(const size_t *)(record + field->count_offset)};
    wire_append_bytes(message, field->number, bytes);
    return NULL;
  }
  if (field->holding == HOLDS_LIST) {
    values = *(const char *const *)values;
    count = *(const int *)(record + field->count_offset);
  }
  for (size_t position = 0; position < count; position++) {
    TRY(write_value(message, field, values + position * field->value_size, depth));
  }
  return NULL;
}

static Status write_record(Text *message, const Layout *layout, const char *record, int depth) {
  TRY(check_depth(depth));
  for (const Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
    TRY(is_in_use(layout, field, record) ? write_field(message, field, record, depth) : NULL);
  }
  return NULL;
}

Status record_write(Text *message, const Layout *layout, const void *record) {
  return write_record(message, layout, record, 0);
}

// ---- Reading

static Status read_record(Arena *arena, Bytes message, const Layout *layout, char *record, int depth);

// Takes the message's next field, if it is this one. Otherwise the result has no `start`.
static Bytes take_field(Bytes *message, const Field *field) {
  Bytes rest = *message;
  uint64_t number = 0;
  Bytes value = {0};
  if (!wire_read_field(&rest, &number, &value) || number != (uint64_t)field->number) {
    return (Bytes){0};
  }
  *message = rest;
  return value;
}

static Status read_integer(Bytes bytes, const Field *field, void *place) {
  uint64_t bits = 0;
  if (bytes.start && (!wire_read_varint(&bytes, &bits) || bytes.size > 0)) {
    return field_error(field, "is not an integer");
  }
  int64_t value = (int64_t)(bits >> 1 ^ -(bits & 1));
  TRY(check_range(field, value));
  memcpy(place, &value, field->value_size);
  return NULL;
}

static Status read_value(Arena *arena, Bytes bytes, const Field *field, void *place, int depth) {
  const Layout *layout = field->layout;
  if (layout->form == FORM_INTEGER) {
    return read_integer(bytes, field, place);
  }
  if (layout->form == FORM_RECORD) {
    return read_record(arena, bytes, layout, place, depth + 1);
  }
  if (!bytes.start) {
    return check_absence(field);
  }
  char *target = arena_allocate(arena, layout->form == FORM_STRING ? bytes.size + 1 : layout->target->size);
  *(char **)place = target;
  if (layout->form == FORM_POINTER) {
    return read_record(arena, bytes, layout->target, target, depth + 1);
  }
  memcpy(target, bytes.start, bytes.size);
  return NULL;
}

static int count_values(Bytes message, const Field *field) {
  int count = 0;
  while (count < INT_MAX && take_field(&message, field).start) {
    count++;
  }
  return count;
}

static Status read_field(Arena *arena, Bytes *message, const Field *field, char *record, int depth) {
  char *values = record + field->offset;
  size_t count = field->size / field->value_size;
  if (field->holding == HOLDS_BYTES) {
    Bytes bytes = take_field(message, field);
    *(const uint8_t **)values = bytes.start;
    *(size_t *)(record + field->count_offset) = bytes.size;
    return NULL;
  }
  if (field->holding == HOLDS_LIST) {
    count = count_values(*message, field);
    *(int *)(record + field->count_offset) = (int)count;
    char *items = count ? arena_allocate(arena, count * field->value_size) : NULL;
    *(char **)values = items;
    values = items;
  }
  for (size_t position = 0; position < count; position++) {
    TRY(read_value(arena, take_field(message, field), field, values + position * field->value_size, depth));
  }
  return NULL;
}

static Status read_record(Arena *arena, Bytes message, const Layout *layout, char *record, int depth) {
  TRY(check_depth(depth));
  for (const Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
    TRY(is_in_use(layout, field, record) ? read_field(arena, &message, field, record, depth) : NULL);
  }
  if (message.size > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "a record of the type %s has an unknown or malformed field",
                        layout->name);
  }
  return NULL;
}

Status record_read(Arena *arena, Bytes message, const Layout *layout, void *out_record) {
  return read_record(arena, message, layout, out_record, 0);
}
