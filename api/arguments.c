#include "api/arguments.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

const char *read_variable(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

Status read_switch(const char *name, bool *setting) {
  const char *variable = read_variable(name);
  if (variable && strcmp(variable, "0") != 0 && strcmp(variable, "1") != 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s is \"%s\", not 0 or 1", name, variable);
  }
  *setting = *setting || (variable && *variable == '1');
  return NULL;
}

Status read_options(const void *given, void *options, size_t size) {
  if (!given) {
    return NULL;
  }
  size_t given_size = *(const size_t *)given;
  if (given_size < sizeof given_size) {
    return status_error(STATUS_INVALID_ARGUMENT, "the options have no `struct_size`: use TROUPE_OPTIONS");
  }
  for (size_t position = size; position < given_size; position++) {
    if (((const char *)given)[position]) {
      return status_error(STATUS_UNSUPPORTED,
                          "an option is set that Troupe " TROUPE_VERSION " does not have");
    }
  }
  memcpy(options, given, given_size < size ? given_size : size);
  return NULL;
}

Status array_check(const troupe_array *array) {
  Shape shape = shape_from_public(array->shape);
  if ((unsigned)shape.type >= TYPE_COUNT) {
    return status_error(STATUS_INVALID_ARGUMENT, "%d is not an element type", (int)shape.type);
  }
  if (shape.rank < 0 || (shape.rank > 0 && (!shape.sizes || shape.type == TYPE_TOKEN))) {
    return status_error(STATUS_INVALID_ARGUMENT, "an array of %s has a rank of %d, but no valid sizes",
                        type_name(shape.type), shape.rank);
  }
  TRY(shape_check(shape, MAX_PROGRAM_RANK));
  if (!array->data && shape_bytes(shape) > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "an array's data is NULL");
  }
  return NULL;
}

// Returns how many dimensions are left once the dense ones at the end are taken as runs of bytes.
static int split_into_runs(const troupe_array *array, int64_t *out_run_bytes) {
  const int64_t *sizes = array->shape.sizes;
  int rank = array->shape.rank;
  int64_t bytes = type_bytes((ElementType)array->shape.type);
  while (rank > 0 &&
         (!array->byte_strides || sizes[rank - 1] == 1 || array->byte_strides[rank - 1] == bytes)) {
    bytes *= sizes[--rank];
  }
  *out_run_bytes = bytes;
  return rank;
}

static bool is_narrow_integer(troupe_type type) {
  return type_is_integer((ElementType)type) && type_bits((ElementType)type) < CHAR_BIT;
}

void array_extend_integers(troupe_shape shape, void *data) {
  if (!is_narrow_integer(shape.type)) {
    return;
  }
  unsigned range = 1U << type_bits((ElementType)shape.type);
  unsigned sign = type_kind((ElementType)shape.type) == KIND_SIGNED ? range / 2 : 0;
  uint8_t *elements = data;
  size_t count = troupe_shape_bytes(shape);
  for (size_t position = 0; position < count; position++) {
    elements[position] = (uint8_t)(((elements[position] & (range - 1)) ^ sign) - sign);
  }
}

bool array_is_plain(const troupe_array *array) {
  int64_t run_bytes;
  return split_into_runs(array, &run_bytes) == 0 && !is_narrow_integer(array->shape.type);
}

// Inlined with a constant size, the copy is one load and one store.
static inline void gather_runs(char *to, const char *from, int64_t count, int64_t stride, size_t run_bytes) {
  for (int64_t index = 0; index < count; index++) {
    memcpy(to + (size_t)index * run_bytes, from + index * stride, run_bytes);
  }
}

static void gather_row(char *to, const char *from, int64_t count, int64_t stride, size_t run_bytes) {
  if (run_bytes == sizeof(uint32_t)) {
    gather_runs(to, from, count, stride, sizeof(uint32_t));
  } else if (run_bytes == sizeof(uint64_t)) {
    gather_runs(to, from, count, stride, sizeof(uint64_t));
  } else {
    gather_runs(to, from, count, stride, run_bytes);
  }
}

// Returns the end of what it wrote.
static char *gather(char *to, const char *from, Integers sizes, const int64_t *strides, size_t run_bytes) {
  if (sizes.count == 1) {
    gather_row(to, from, sizes.items[0], strides[0], run_bytes);
    return to + (size_t)sizes.items[0] * run_bytes;
  }
  Integers inner_sizes = {sizes.items + 1, sizes.count - 1};
  for (int64_t index = 0; index < sizes.items[0]; index++) {
    to = gather(to, from + index * strides[0], inner_sizes, strides + 1, run_bytes);
  }
  return to;
}

void array_gather(const troupe_array *array, void *plain) {
  if (troupe_shape_bytes(array->shape) == 0) {
    return;
  }
  int64_t run_bytes;
  int rank = split_into_runs(array, &run_bytes);
  if (rank == 0) {
    memcpy(plain, array->data, (size_t)run_bytes);
  } else {
    gather(plain, array->data, (Integers){array->shape.sizes, rank}, array->byte_strides, (size_t)run_bytes);
  }
  array_extend_integers(array->shape, plain);
}
