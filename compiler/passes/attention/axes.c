#include "compiler/passes/attention/axes.h"

int64_t space_add_axis(Space *space, int64_t size) {
  VECTOR_PUSH(space->arena, space->sizes, size);
  return space->sizes.count - 1;
}

Integers space_sizes(const Space *space, Integers axes) {
  return list_pick(space->arena, (Integers){space->sizes.items, space->sizes.count}, axes);
}

int64_t space_extent(const Space *space, Integers axes) {
  return list_product(space_sizes(space, axes));
}

static Integers filtered(const Space *space, Integers axes, Integers others, bool keeps_common) {
  int64_t *kept = ARENA_NEW(space->arena, int64_t, axes.count);
  int count = 0;
  FOR_EACH (axis, axes) {
    if ((integers_find(others, axis) >= 0) == keeps_common) {
      kept[count++] = axis;
    }
  }
  return (Integers){kept, count};
}

Integers axes_among(const Space *space, Integers axes, Integers others) {
  return filtered(space, axes, others, true);
}

Integers axes_without(const Space *space, Integers axes, Integers others) {
  return filtered(space, axes, others, false);
}

bool axes_are_same_set(const Space *space, Integers left, Integers right) {
  return left.count == right.count && axes_without(space, left, right).count == 0;
}

bool array_axes_in(const Space *space, Array array, Integers dimensions, Integers *out_axes) {
  Shape shape = array.value->shape;
  Integers *groups = ARENA_NEW(space->arena, Integers, shape.rank);
  int next = 0;
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    int first = next;
    int64_t extent = 1;
    while (extent < shape.sizes[dimension] && next < array.axes.count) {
      extent *= space->sizes.items[array.axes.items[next++]];
    }
    if (extent != shape.sizes[dimension]) {
      return false;
    }
    groups[dimension] = list_part(array.axes, first, next - first);
  }
  *out_axes = (Integers){0};
  FOR_EACH (dimension, dimensions) {
    *out_axes = JOIN(space->arena, *out_axes, groups[dimension]);
  }
  return true;
}

Array array_under_view(const Space *space, Array array) {
  const Op *op = array.value->op;
  if (!op || (op->kind != OP_RESHAPE && op->kind != OP_TRANSPOSE && op->kind != OP_BROADCAST)) {
    return NO_ARRAY;
  }
  Array source = array_operand(array, 0);
  if (op->kind == OP_RESHAPE) {
    return source;
  }
  Integers dimensions = op->attributes.dimensions;
  if (op->kind == OP_TRANSPOSE) {
    dimensions = list_order(space->arena, dimensions);
  } else {
    dimensions = list_pick(space->arena, dimensions, list_non_units(space->arena, sizes_of(source.value)));
  }
  return array_axes_in(space, array, dimensions, &source.axes) ? source : NO_ARRAY;
}

Array array_unviewed(const Space *space, Array array, bool through_broadcasts) {
  enum { LONGEST_CHAIN = 8 };
  for (int count = 0; count < LONGEST_CHAIN; count++) {
    Array source = array_under_view(space, array);
    if (!source.value || (!through_broadcasts && source.axes.count < array.axes.count)) {
      break;
    }
    array = source;
  }
  return array;
}

Array array_viewed(const Space *space, Array operand, const Op *view) {
  Array result = {view->results.items[0], operand.axes};
  bool is_known =
      view->kind == OP_RESHAPE || array_axes_in(space, operand, view->attributes.dimensions, &result.axes);
  return is_known ? result : NO_ARRAY;
}

Value *build_along(Builder *builder, const Space *space, Array array, Integers axes) {
  Value *split = build_reshape(builder, array.value, space_sizes(space, array.axes));
  return build_broadcast(builder, split, space_sizes(space, axes),
                         list_positions(space->arena, axes, array.axes));
}
