#include "compiler/passes/lowering.h"

#include "base/integers.h"
#include "compiler/passes/passes.h"
#include "compiler/passes/sort_keys.h"

enum {
  MOST_WORK_IN_SMALL_LOOP = 1 << 21,
  // Many rows against one small matrix divide among teams that each keep the matrix near.
  MOST_WORK_WITH_SMALL_MATRIX = 1 << 25,
  SMALL_MATRIX = 1 << 14,
};

Values build_with_region(Rewriter *rewriter, OpKind kind, Values operands, Attributes attributes,
                         Region *region) {
  return build_inferred(rewriter->builder, kind, operands, &attributes, &region, region != NULL, (Shape){0})
      ->results;
}

Value *build_windows(Rewriter *rewriter, Value *operand, Integers sizes, Integers strides,
                     Integers dilations) {
  Integers zeros = integers_filled(rewriter->arena, sizes.count, 0);
  Window window = {sizes, strides, dilations, integers_filled(rewriter->arena, sizes.count, 1), zeros, zeros};
  return build_with_region(rewriter, OP_WINDOWS, VALUES(operand), (Attributes){.window = window}, NULL)
      .items[0];
}

Values build_reduction(Rewriter *rewriter, Values inputs, Values initials, Integers dimensions,
                       Region *region) {
  return build_with_region(rewriter, OP_REDUCE, values_join(rewriter->arena, inputs, initials),
                           (Attributes){.dimensions = dimensions}, region);
}

Builder builder_for_combiner(Rewriter *rewriter, Values like) {
  Builder inner = builder_for_new_region(rewriter->builder);
  for (int position = 0; position < 2 * like.count; position++) {
    build_parameter(&inner, scalar_shape(like.items[position % like.count]->shape.type));
  }
  return inner;
}

Values build_sort(Rewriter *rewriter, Values operands, CompareDirection direction, int64_t highest) {
  Builder inner = builder_for_new_region(rewriter->builder);
  for (int position = 0; position < 2 * operands.count; position++) {
    build_parameter(&inner, scalar_shape(operands.items[position / 2]->shape.type));
  }
  Value *sides[2];
  for (int side = 0; side < COUNT_OF(sides); side++) {
    Value *key = inner.region->parameters.items[side];
    sides[side] = highest ? build_low_bits(&inner, key, bits_needed(highest)) : key;
  }
  build_return(&inner, VALUES(build_total_compare(&inner, direction, sides[0], sides[1])));
  Attributes attributes = {.dimension = operands.items[0]->shape.rank - 1};
  return build_with_region(rewriter, OP_SORT, operands, attributes, inner.region);
}

Value *build_compare_with(Builder *builder, CompareDirection direction, Value *left, int64_t right) {
  return build_compare(builder, direction, left, build_integer(builder, left->shape, right));
}

Value *build_total_compare(Builder *builder, CompareDirection direction, Value *left, Value *right) {
  Value *result = build_compare(builder, direction, left, right);
  result->op->attributes.compare.total_order = type_kind(left->shape.type) == KIND_FLOAT;
  return result;
}

Values build_application(Builder *builder, const Region *region, Values arguments) {
  return build_inline_elementwise(builder, region, arguments, sizes_of(arguments.items[0]));
}

double product_work(const Op *op) {
  double work = (double)shape_element_count(result_shape(op));
  const Value *right = operand_at(op, 1);
  if (op->kind == OP_CONVOLUTION) {
    return work * (double)count_of(right) /
           (double)right->shape.sizes[op->attributes.convolution.kernel_order.items[0]];
  }
  FOR_EACH (dimension, op->attributes.dot.right_contracting) {
    work *= (double)right->shape.sizes[dimension];
  }
  return work;
}

// An update in place, or a loop's state, may be large though little of it is touched in a turn.
static bool is_small_op(const Op *op) {
  if (op->kind == OP_WHILE || op->kind == OP_CASE) {
    FOR_EACH (region, op->regions) {
      FOR_EACH (inner, region->ops) {
        if (!is_small_op(inner)) {
          return false;
        }
      }
    }
    return true;
  }
  if (op->kind == OP_DOT || op->kind == OP_CONVOLUTION) {
    bool has_small_matrix =
        op->kind == OP_DOT &&
        smaller(count_of(operand_at(op, 0)), count_of(operand_at(op, 1))) <= SMALL_MATRIX &&
        shape_element_count(result_shape(op)) > SMALL_MATRIX;
    return product_work(op) <= (has_small_matrix ? MOST_WORK_WITH_SMALL_MATRIX : MOST_WORK_IN_SMALL_LOOP);
  }
  if (op_is_layer(op->kind)) {
    return false;
  }
  if (op->kind == OP_FFT || is_linear_algebra(op->kind)) {
    return is_small_factorisation(op);
  }
  bool reads_all = op_is_elementwise(op->kind) || (op->regions.count && op->kind != OP_SCATTER);
  return !reads_all || count_of(operand_at(op, 0)) <= MOST_WORK_IN_SMALL_LOOP;
}

bool is_in_small_loop(Rewriter *rewriter) {
  Scope *loop = rewriter->scope->loop;
  if (loop && loop->smallness == SMALLNESS_UNKNOWN) {
    loop->smallness = is_small_op(loop->owner) ? SMALLNESS_YES : SMALLNESS_NO;
  }
  return loop && loop->smallness == SMALLNESS_YES;
}
