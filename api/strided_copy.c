#include "api/strided_copy.h"

#include <inttypes.h>

#include "actors/runtime.h"
#include "api/arguments.h"
#include "base/text.h"
#include "device/memory.h"
#include "hlo/limits.h"

// The bytes that the array's elements span, from its `data`.
typedef struct {
  int64_t first;
  int64_t end;
} Extent;

static Status find_extent(const troupe_array *array, Extent *extent) {
  *extent = (Extent){0, (int64_t)troupe_type_bytes(array->shape.type)};
  for (int dimension = 0; dimension < array->shape.rank; dimension++) {
    int64_t reach = 0;
    if (__builtin_mul_overflow(array->byte_strides[dimension], array->shape.sizes[dimension] - 1, &reach) ||
        reach > MAX_ELEMENT_COUNT || reach < -MAX_ELEMENT_COUNT) {
      return status_error(STATUS_INVALID_ARGUMENT, "the stride of dimension %d is too large", dimension);
    }
    *(reach < 0 ? &extent->first : &extent->end) += reach;
  }
  return NULL;
}

// A gather, whose indices the compiler works out as it goes.
static void write_program(Text *text, const troupe_array *array, int64_t flat_size, int64_t start) {
  Arena *arena = arena_create();
  Shape shape = shape_from_public(array->shape);
  const char *places = shape_string(arena, (Shape){TYPE_S64, shape.rank, shape.sizes});
  text_append(text, "HloModule strided_copy\nENTRY main {\n");
  text_append(text, "flat = %s parameter(0)\n", shape_string(arena, (Shape){shape.type, 1, &flat_size}));
  text_append(text, "start = s64[] constant(%" PRId64 ")\n", start);
  text_append(text, "place0 = %s broadcast(start), dimensions={}\n", places);
  for (int axis = 0; axis < shape.rank; axis++) {
    text_append(text, "stride%d = s64[] constant(%" PRId64 ")\n", axis,
                array->byte_strides[axis] / type_bytes(shape.type));
    text_append(text, "strides%d = %s broadcast(stride%d), dimensions={}\n", axis, places, axis);
    text_append(text, "index%d = %s iota(), iota_dimension=%d\n", axis, places, axis);
    text_append(text, "step%d = %s multiply(index%d, strides%d)\n", axis, places, axis, axis);
    text_append(text, "place%d = %s add(place%d, step%d)\n", axis + 1, places, axis, axis);
  }
  text_append(text,
              "ROOT dense = %s gather(flat, place%d), offset_dims={}, collapsed_slice_dims={0}, "
              "start_index_map={0}, index_vector_dim=%d, slice_sizes={1}\n}\n",
              shape_string(arena, shape), shape.rank, shape.rank);
  arena_destroy(arena);
}

troupe_error *strided_copy_compile(troupe_device *device, const troupe_array *array, troupe_array *out_flat,
                                   int64_t *out_flat_size, troupe_program **out_program) {
  int64_t element_bytes = (int64_t)troupe_type_bytes(array->shape.type);
  if ((uintptr_t)array->data % element_bytes != 0) {
    return status_error(STATUS_UNSUPPORTED, "the array is not aligned to the size of its elements");
  }
  Extent extent;
  TRY(find_extent(array, &extent));
  extent.first -= (int64_t)(((uintptr_t)array->data + extent.first) % ALLOCATION_ALIGNMENT);
  *out_flat_size = (extent.end - extent.first) / element_bytes;
  *out_flat =
      (troupe_array){{array->shape.type, 1, out_flat_size}, (void *)((uintptr_t)array->data + extent.first)};
  Text text = {0};
  write_program(&text, array, *out_flat_size, -extent.first / element_bytes);
  Status status = troupe_compile(device->runtime, text.bytes, text.length, NULL, out_program);
  text_free(&text);
  return status;
}
