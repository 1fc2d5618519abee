#include "hlo/shape.h"

#include <inttypes.h>
#include <string.h>

#include "base/vector.h"
#include "hlo/limits.h"

Integers integers_copy(Arena *arena, Integers integers) {
  return (Integers){arena_copy(arena, integers.items, sizeof(int64_t) * integers.count), integers.count};
}

Integers integers_filled(Arena *arena, int count, int64_t value) {
  int64_t *items = ARENA_NEW(arena, int64_t, count);
  for (int position = 0; position < count; position++) {
    items[position] = value;
  }
  return (Integers){items, count};
}

Integers integers_range(Arena *arena, int64_t first, int count) {
  int64_t *items = ARENA_NEW(arena, int64_t, count);
  for (int position = 0; position < count; position++) {
    items[position] = first + position;
  }
  return (Integers){items, count};
}

Integers integers_join(Arena *arena, Integers first, Integers second) {
  int count = first.count + second.count;
  int64_t *items = ARENA_NEW(arena, int64_t, count);
  for (int position = 0; position < count; position++) {
    items[position] = position < first.count ? first.items[position] : second.items[position - first.count];
  }
  return (Integers){items, count};
}

Integers integers_with(Arena *arena, Integers integers, int position, int64_t value) {
  int64_t *items = arena_copy(arena, integers.items, sizeof(int64_t) * integers.count);
  items[position] = value;
  return (Integers){items, integers.count};
}

Integers integers_without(Arena *arena, Integers integers, int position) {
  return integers_join(arena, (Integers){integers.items, position},
                       (Integers){integers.items + position + 1, integers.count - position - 1});
}

Integers integers_inserting(Arena *arena, Integers integers, int position, int64_t value) {
  int64_t *items = ARENA_NEW(arena, int64_t, integers.count + 1);
  for (int source = 0; source < integers.count; source++) {
    items[source + (source >= position)] = integers.items[source];
  }
  items[position] = value;
  return (Integers){items, integers.count + 1};
}

bool integers_equal(Integers left, Integers right) {
  return left.count == right.count &&
         (!left.count || memcmp(left.items, right.items, sizeof(int64_t) * left.count) == 0);
}

int integers_find(Integers integers, int64_t wanted) {
  for (int position = 0; position < integers.count; position++) {
    if (integers.items[position] == wanted) {
      return position;
    }
  }
  return -1;
}

Shape shape_make(Arena *arena, ElementType type, int rank, const int64_t *sizes) {
  return (Shape){type, rank, rank ? integers_copy(arena, (Integers){sizes, rank}).items : NULL};
}

Shape shape_with_type(Shape shape, ElementType type) {
  shape.type = type;
  return shape;
}

int64_t shape_element_count(Shape shape) {
  // Unsigned, because the sizes before a zero may overflow.
  uint64_t count = 1;
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    count *= (uint64_t)shape.sizes[dimension];
  }
  return (int64_t)count;
}

int64_t shape_bytes(Shape shape) {
  return shape_element_count(shape) * type_bytes(shape.type);
}

bool shape_equal(Shape left, Shape right) {
  return left.type == right.type &&
         integers_equal((Integers){left.sizes, left.rank}, (Integers){right.sizes, right.rank});
}

bool shape_fits(Shape shape, Shape declared) {
  if (shape.type != declared.type || shape.rank != declared.rank) {
    return false;
  }
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (declared.sizes[dimension] != DYNAMIC_SIZE && declared.sizes[dimension] != shape.sizes[dimension]) {
      return false;
    }
  }
  return true;
}

void shape_print(Text *text, Shape shape) {
  text_append(text, "%s[", type_name(shape.type));
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    const char *separator = dimension ? "," : "";
    if (shape.sizes[dimension] == DYNAMIC_SIZE) {
      text_append(text, "%s?", separator);
    } else {
      text_append(text, "%s%" PRId64, separator, shape.sizes[dimension]);
    }
  }
  text_append(text, "]");
}

const char *shape_string(Arena *arena, Shape shape) {
  Text text = {0};
  shape_print(&text, shape);
  const char *string = arena_copy(arena, text_string(&text), text.length + 1);
  text_free(&text);
  return string;
}

Status shape_check(Shape shape, int max_rank) {
  if (shape.rank > max_rank) {
    return status_error(STATUS_UNSUPPORTED, "rank %d is above the limit of %d", shape.rank, max_rank);
  }
  // Zeros are left out, so that no product of sizes overflows.
  int64_t count = 1;
  FOR_EACH (size, shape_sizes(shape)) {
    if (size < 0) {
      return status_error(STATUS_INVALID_ARGUMENT, "size %" PRId64 " is negative", size);
    }
    if (__builtin_mul_overflow(count, size ? size : 1, &count) || count > MAX_ELEMENT_COUNT) {
      return status_error(STATUS_UNSUPPORTED, "the number of elements is above the limit of %" PRId64,
                          MAX_ELEMENT_COUNT);
    }
  }
  return NULL;
}

const void *literal_element(const Literal *literal, int64_t position) {
  return (const char *)literal->bytes + (literal->is_splat ? 0 : position * type_bytes(literal->shape.type));
}
