#include "interpreter/array.h"

#include <inttypes.h>

#include "base/memory.h"

struct Storage {
  int references;
  _Alignas(16) char bytes[];
};

Array array_describe(Arena *arena, Shape shape) {
  Array array = {shape, shape_element_count(shape), type_bytes(shape.type)};
  if (type_kind(shape.type) == KIND_SIGNED && shape.type != TYPE_S64) {
    array.sign_bit = (int64_t)1 << (8 * array.element_bytes - 1);
  }
  if (is_narrow_float(shape.type)) {
    array.from_storage = term_from_storage(arena, shape.type, term_operand(0));
    array.to_storage = term_to_storage(arena, shape.type, term_operand(0));
  }
  return array;
}

Status array_allocate(Array *array) {
  array_release(array);
  int64_t bytes = array->count * array->element_bytes;
  array->storage = memory_try_allocate(sizeof *array->storage + (size_t)bytes);
  if (!array->storage) {
    return status_error(STATUS_OUT_OF_MEMORY, "out of host memory for an array of %" PRId64 " bytes", bytes);
  }
  array->storage->references = 1;
  array->bytes = array->storage->bytes;
  return NULL;
}

void array_share(Array *array, const Array *source) {
  struct Storage *storage = source->storage;
  char *bytes = source->bytes;
  if (storage) {
    storage->references++;
  }
  array_release(array);
  array->storage = storage;
  array->bytes = bytes;
}

void array_release(Array *array) {
  if (array->storage && --array->storage->references == 0) {
    memory_free(array->storage);
  }
  array->storage = NULL;
  array->bytes = NULL;
}

bool array_is_unshared(const Array *array) {
  return array->storage && array->storage->references == 1;
}

void array_fill(Array *array, const void *element) {
  for (int64_t position = 0; position < array->count; position++) {
    copy_element(array->bytes + position * array->element_bytes, element, array->element_bytes);
  }
}

int64_t array_index(const Array *array, int64_t position) {
  int64_t index = array_get(array, position).integer;
  return index < 0 && array->shape.type == TYPE_U64 ? INT64_MAX : index;
}

void view_dense(View *out_view, Shape shape) {
  out_view->origin = 0;
  out_view->rank = shape.rank;
  // The other sizes of an empty array may have any product.
  int64_t stride = shape_element_count(shape) ? 1 : 0;
  for (int dimension = shape.rank - 1; dimension >= 0; dimension--) {
    out_view->sizes[dimension] = shape.sizes[dimension];
    out_view->strides[dimension] = stride;
    stride *= shape.sizes[dimension];
  }
}

void view_clear(View *out_view) {
  out_view->origin = 0;
  out_view->rank = 0;
}

void view_append(View *view, int64_t size, int64_t stride) {
  view->sizes[view->rank] = size;
  view->strides[view->rank++] = stride;
}

void view_append_from(View *view, const View *source, Integers dimensions) {
  FOR_EACH (dimension, dimensions) {
    view_append(view, source->sizes[dimension], source->strides[dimension]);
  }
}

void view_narrow(View *view, int dimension, int64_t start, int64_t size, int64_t step) {
  view->origin += size ? start * view->strides[dimension] : 0;
  view->sizes[dimension] = size;
  // A step that is never taken may be large enough to overflow.
  view->strides[dimension] *= size > 1 ? step : 0;
}

int64_t view_count(const View *view) {
  return shape_element_count((Shape){.rank = view->rank, .sizes = view->sizes});
}

int64_t view_position(const View *view, int64_t ordinal) {
  int64_t position = view->origin;
  for (int dimension = view->rank - 1; dimension > 0; dimension--) {
    position += ordinal % view->sizes[dimension] * view->strides[dimension];
    ordinal /= view->sizes[dimension];
  }
  return view->rank ? position + ordinal * view->strides[0] : position;
}

void view_copy(Array *to, const View *to_view, const Array *from, const View *from_view) {
  int64_t count = view_count(from_view);
  int last = from_view->rank - 1;
  int bytes = to->element_bytes;
  int64_t row_size = last < 0 ? 1 : from_view->sizes[last];
  int64_t to_step = last < 0 ? 0 : to_view->strides[last] * bytes;
  int64_t from_step = last < 0 ? 0 : from_view->strides[last] * bytes;
  for (int64_t first = 0; first < count; first += row_size) {
    char *to_row = to->bytes + view_position(to_view, first) * bytes;
    const char *from_row = from->bytes + view_position(from_view, first) * bytes;
    for (int64_t column = 0; column < row_size; column++) {
      copy_element(to_row + column * to_step, from_row + column * from_step, bytes);
    }
  }
}

void view_read(Array *to, const Array *from, const View *from_view) {
  View dense;
  view_dense(&dense, (Shape){.rank = from_view->rank, .sizes = from_view->sizes});
  view_copy(to, &dense, from, from_view);
}

bool next_index(int64_t *index, int rank, const int64_t *sizes) {
  for (int dimension = rank - 1; dimension >= 0; dimension--) {
    if (++index[dimension] < sizes[dimension]) {
      return true;
    }
    index[dimension] = 0;
  }
  return false;
}

Integers other_dimensions(Arena *arena, int rank, Integers first, Integers second) {
  int64_t *others = ARENA_NEW(arena, int64_t, rank);
  int count = 0;
  for (int dimension = 0; dimension < rank; dimension++) {
    if (integers_find(first, dimension) < 0 && integers_find(second, dimension) < 0) {
      others[count++] = dimension;
    }
  }
  return (Integers){others, count};
}
