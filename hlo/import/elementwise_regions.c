// The test for an elementwise region, which several expansions share.
#include "hlo/import/importer.h"

static bool are_local_and_alike(const Region *region, Values values) {
  FOR_EACH (value, values) {
    if (value->region != region ||
        !integers_equal(shape_sizes(value->shape), shape_sizes(region->parameters.items[0]->shape))) {
      return false;
    }
  }
  return true;
}

bool is_elementwise_region(const Region *region) {
  if (region->parameters.count == 0) {
    return false;
  }
  FOR_EACH (op, region->ops) {
    const Literal *literal = op->kind == OP_CONSTANT ? &op->attributes.literal : NULL;
    bool is_splat =
        literal && literal->shape.type != TYPE_TOKEN && (literal->is_splat || literal->shape.rank == 0);
    if (!is_splat && !(op_is_elementwise(op->kind) && are_local_and_alike(region, op->operands))) {
      return false;
    }
  }
  return are_local_and_alike(region, region->parameters) && are_local_and_alike(region, region->results);
}
