#include "hlo/regions.h"

Region *begin_region(Builder *builder) {
  Region *outer = builder->region;
  builder->region = region_create(builder->module);
  return outer;
}

Region *end_region(Builder *builder, Region *outer, Values results) {
  build_return(builder, results);
  Region *region = builder->region;
  builder->region = outer;
  return region;
}

static Values add_parameters_like(Builder *builder, Values values) {
  FOR_EACH (value, values) {
    build_parameter(builder, value->shape);
  }
  return builder->region->parameters;
}

Loop begin_loop(Builder *builder, int64_t count, Values initial) {
  Value *zero = build_integer(builder, scalar_shape(TYPE_S64), 0);
  Loop loop = {.initial = values_join(builder->module->arena, VALUES(zero), initial)};
  loop.outer = begin_region(builder);
  Value *counter = add_parameters_like(builder, loop.initial).items[0];
  Value *goes_on = build_compare(builder, COMPARE_LT, counter, build_integer(builder, counter->shape, count));
  loop.condition = end_region(builder, loop.outer, VALUES(goes_on));
  begin_region(builder);
  Values parameters = add_parameters_like(builder, loop.initial);
  loop.index = parameters.items[0];
  loop.state = values_part(parameters, 1, initial.count);
  return loop;
}

Values end_loop(Builder *builder, const Loop *loop, Values next) {
  Value *following = build_with_integer(builder, OP_ADD, loop->index, 1);
  Region *body =
      end_region(builder, loop->outer, values_join(builder->module->arena, VALUES(following), next));
  Op *op = build_inferred(builder, OP_WHILE, loop->initial, NULL, (Region *[]){loop->condition, body}, 2,
                          (Shape){0});
  return values_part(op->results, 1, next.count);
}
