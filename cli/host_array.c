#include "cli/host_array.h"

#include <stdlib.h>
#include <string.h>

#include "base/element.h"
#include "base/integers.h"
#include "base/memory.h"
#include "cli/arrays/print.h"

enum {
  RANDOM_INTEGER_LIMIT = 8,
  // Drawing numbers is slow, so a large array repeats them. The period is prime, which keeps its rows
  // distinct.
  RANDOM_PERIOD = 262139,
};

static Status allocate(troupe_shape shape, troupe_array *out_array) {
  *out_array = (troupe_array){shape, memory_try_allocate(troupe_shape_bytes(shape))};
  if (!out_array->data) {
    return status_error(STATUS_OUT_OF_MEMORY, "not enough host memory for %s", shape_name(shape).text);
  }
  return NULL;
}

Status host_array_download(troupe_buffer *buffer, troupe_array *out_array) {
  *out_array = (troupe_array){0};
  troupe_shape shape;
  TRY(troupe_buffer_shape(buffer, &shape));
  TRY(allocate(shape, out_array));
  return troupe_download(buffer, out_array->data, troupe_shape_bytes(shape), NULL);
}

static void fill_at_random(const troupe_array *array, unsigned short seed[3]) {
  ElementType type = type_real_part((ElementType)array->shape.type);
  bool is_float = type_kind(type) == KIND_FLOAT;
  size_t bytes = troupe_shape_bytes(array->shape);
  size_t drawn = smaller(bytes, RANDOM_PERIOD * type_bytes(type));
  for (size_t offset = 0; offset < drawn; offset += type_bytes(type)) {
    char *element = (char *)array->data + offset;
    if (is_float) {
      element_from_double(type, erand48(seed), element);
    } else {
      element_from_integer(type, nrand48(seed) % (type == TYPE_BOOL ? 2 : RANDOM_INTEGER_LIMIT), element);
    }
  }
  for (size_t offset = drawn; offset < bytes; offset += drawn) {
    memcpy((char *)array->data + offset, array->data, smaller(drawn, bytes - offset));
  }
}

Status host_array_draw(troupe_shape shape, int seed, troupe_array *out_array) {
  TRY(allocate(shape, out_array));
  fill_at_random(out_array, (unsigned short[3]){1, seed, seed});
  return NULL;
}
