// The rules of control flow, feeds, exchanges and shardings.
#include "hlo/rules/rules.h"

static void check_shapes(Check *check, const char *name, Values values, Values wanted) {
  CHECK(check, values.count == wanted.count, "there must be %d %ss, not %d", wanted.count, name,
        values.count);
  for (int position = 0; position < values.count; position++) {
    Shape shape = values.items[position]->shape;
    Shape wanted_shape = wanted.items[position]->shape;
    CHECK(check, shape_equal(shape, wanted_shape), "%s %d must be %s, not %s", name, position,
          shape_string(check->arena, wanted_shape), shape_string(check->arena, shape));
  }
}

static void yield_like(Check *check, Values values) {
  FOR_EACH (value, values) {
    check_yield(check, value->shape);
  }
}

void rule_while(Check *check) {
  Values state = check->op->operands;
  const Region *condition = check->op->regions.items[0];
  const Region *body = check->op->regions.items[1];
  check_shapes(check, "condition parameter", condition->parameters, state);
  CHECK(check, condition->results.count == 1, "the condition must return one value");
  check_scalar(check, "the condition", condition->results.items[0]->shape, TYPE_BOOL);
  check_shapes(check, "body parameter", body->parameters, state);
  check_shapes(check, "body result", body->results, state);
  yield_like(check, state);
}

void rule_case(Check *check) {
  check_scalar(check, "the index", operand_shape(check, 0), TYPE_S32);
  CHECK(check, check->op->regions.count > 0, "it needs a branch");
  Values results = check->op->regions.items[0]->results;
  FOR_EACH (branch, check->op->regions) {
    CHECK(check, branch->parameters.count == 0, "a branch has no parameters");
    check_shapes(check, "branch result", branch->results, results);
  }
  yield_like(check, results);
}

static Shapes item_leaves(Check *check) {
  CHECK(check, check->op->attributes.feed.item, "it needs an item");
  return shape_tree_leaves(check->arena, check->op->attributes.feed.item);
}

void rule_infeed(Check *check) {
  Shapes leaves = item_leaves(check);
  FOR_EACH (leaf, leaves) {
    check_yield(check, leaf);
  }
}

void rule_outfeed(Check *check) {
  Shapes leaves = item_leaves(check);
  CHECK(check, leaves.count == check->op->operands.count, "its item has %d leaves", leaves.count);
  for (int position = 0; position < leaves.count; position++) {
    CHECK(check, shape_equal(leaves.items[position], operand_shape(check, position)),
          "operand %d differs from its item's leaf", position);
  }
}

void rule_exchange(Check *check) {
  const Exchange *exchange = &check->op->attributes.exchange;
  Shape pieces = operand_shape(check, 0);
  CHECK(check, pieces.rank > 0 && exchange->width > 0, "it needs rows");
  check_list(check, "pieces", exchange->pieces, exchange->first_sources.count, 0);
  FOR_EACH (first, exchange->first_sources) {
    CHECK(check,
          first >= 0 && first + exchange->width <= exchange->sources.count &&
              exchange->pieces.items[first_position] < pieces.sizes[0],
          "device %d reads out of range", first_position);
  }
  int64_t row_count = exchange->sums ? 1 : exchange->width;
  check_yield(check, shape_of(pieces.type, integers_with(check->arena, shape_sizes(pieces), 0, row_count)));
}

void rule_barrier(Check *check) {
  yield_like(check, check->op->operands);
}

void rule_sharding(Check *check) {
  const Annotation *annotation = &check->op->attributes.annotation;
  Shape shape = operand_shape(check, 0);
  check_list(check, "counts", annotation->counts, shape.rank + ROWS_AFTER_DIMENSIONS, 1);
  check_dimensions(check, "open_dimensions", annotation->open_dimensions, shape.rank, &(DimensionSet){0});
  int64_t sizes[MAX_RANK];
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    int64_t count = annotation->counts.items[dimension];
    sizes[dimension] = shape.sizes[dimension];
    if (annotation->role == SHARDING_ENTERS_MANUAL) {
      CHECK(check, sizes[dimension] % count == 0, "%s does not divide evenly among its devices",
            shape_string(check->arena, shape));
      sizes[dimension] /= count;
    } else if (annotation->role == SHARDING_LEAVES_MANUAL) {
      sizes[dimension] *= count;
    }
  }
  check_yield(check, (Shape){shape.type, shape.rank, sizes});
}

static Shape call_array_shape(CallArray array) {
  return (Shape){array.type, array.rank, array.sizes};
}

void rule_custom_call(Check *check) {
  const CustomCall *call = check->op->attributes.custom_call;
  CHECK(check, call->operand_count == check->op->operands.count, "it takes %d operands", call->operand_count);
  FOR_EACH (array, call->arrays) {
    if (array_position < call->operand_count) {
      CHECK(check, shape_equal(call_array_shape(array), operand_shape(check, array_position)),
            "operand %d has changed its shape", array_position);
    } else {
      check_yield(check, call_array_shape(array));
    }
  }
}
