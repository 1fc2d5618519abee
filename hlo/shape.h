// Array shapes, shape trees and literals. All are immutable, and borrow their memory from an arena.
// Arrays are dense and row-major everywhere.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/arena.h"
#include "base/element_type.h"
#include "base/text.h"

// Programs may use ranks up to 64. Rewrites double a rank and add a few dimensions.
enum { MAX_PROGRAM_RANK = 64, MAX_RANK = 2 * MAX_PROGRAM_RANK + 8 };

// An open size in a program's declared types. The IR has none.
enum { DYNAMIC_SIZE = -1 };

typedef struct {
  const int64_t *items;
  int count;
} Integers;

// A list that lives as long as the enclosing block.
#define INTEGERS(...) ((Integers){(const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / 8})

Integers integers_copy(Arena *arena, Integers integers);
Integers integers_filled(Arena *arena, int count, int64_t value);
Integers integers_range(Arena *arena, int64_t first, int count); // first, first + 1, ...
Integers integers_join(Arena *arena, Integers first, Integers second);
Integers integers_with(Arena *arena, Integers integers, int position, int64_t value); // A changed copy.
Integers integers_without(Arena *arena, Integers integers, int position);
Integers integers_inserting(Arena *arena, Integers integers, int position, int64_t value);
bool integers_equal(Integers left, Integers right);
int integers_find(Integers integers, int64_t wanted); // The position, or -1.

// A token is a TYPE_TOKEN of rank 0, and takes no bytes.
typedef struct {
  ElementType type;
  int rank;
  const int64_t *sizes;
} Shape;

Shape shape_make(Arena *arena, ElementType type, int rank, const int64_t *sizes); // Copies the sizes.
Shape shape_with_type(Shape shape, ElementType type);
int64_t shape_element_count(Shape shape);
int64_t shape_bytes(Shape shape);
bool shape_equal(Shape left, Shape right);
bool shape_fits(Shape shape, Shape declared); // Equal, but for sizes that are declared open.
void shape_print(Text *text, Shape shape);    // As in "f32[2,3]".
const char *shape_string(Arena *arena, Shape shape);

// Whether the sizes are static, and they and the rank lie within the limits.
Status shape_check(Shape shape, int max_rank);

static inline Integers shape_sizes(Shape shape) {
  return (Integers){shape.sizes, shape.rank};
}

// Borrows the sizes.
static inline Shape shape_of(ElementType type, Integers sizes) {
  return (Shape){type, sizes.count, sizes.items};
}

static inline Shape scalar_shape(ElementType type) {
  return (Shape){.type = type};
}

// How a list of arrays nests in tuples. The IR itself has no tuples: it sees the leaves, in order.
typedef struct ShapeTree {
  bool is_tuple;
  Shape leaf;
  int child_count;
  const struct ShapeTree *children;
} ShapeTree;

typedef struct {
  Shape shape;
  const void *bytes;
  bool is_splat; // `bytes` holds one element, which stands for all.
} Literal;

// The element at a row-major position.
const void *literal_element(const Literal *literal, int64_t position);
