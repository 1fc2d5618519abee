#include "hlo/import/grid.h"

#include <inttypes.h>

void set_grid(const Call *call, int64_t replicas, int64_t partitions) {
  REQUIRE(call, replicas > 0 && partitions > 0, "the counts of replicas and partitions must be positive");
  if (replicas > MAX_GRID_SIZE || partitions > MAX_GRID_SIZE / replicas) {
    call_refuse(call, "%" PRId64 " replicas of %" PRId64 " partitions are above the limit of %d devices",
                replicas, partitions, MAX_GRID_SIZE);
  }
  call->builder->module->replica_count = (int)replicas;
  call->builder->module->partition_count = (int)partitions;
}

static int64_t declared_count(const Call *call, int option, const char *name) {
  const Attribute *count = attribute_find(call->importer->program->attributes, name);
  int64_t declared = count && count->kind == ATTRIBUTE_INTEGER ? count->integer : 1;
  return option ? option : declared;
}

void set_declared_grid(const Call *call) {
  const ImportOptions *options = call->importer->options;
  set_grid(call, declared_count(call, options->replica_count, "mhlo.num_replicas"),
           declared_count(call, options->partition_count, "mhlo.num_partitions"));
}

Groups whole_grid(const Call *call) {
  int size = grid_size(call->builder->module);
  return (Groups){integers_range(call->arena, 0, size), size};
}

Op *build_on_device(const Call *call, int device, Region *branch) {
  Builder *builder = call->builder;
  Region *outer = begin_region(builder);
  Values zeros = {0};
  FOR_EACH (result, branch->results) {
    VECTOR_PUSH(call->arena, zeros, build_integer(builder, result->shape, 0));
  }
  Region *branches[] = {branch, end_region(builder, outer, zeros)};
  Value *index = build_with_integer(builder, OP_SUBTRACT, device_number(builder), device);
  return build_inferred(builder, OP_CASE, VALUES(index), NULL, branches, COUNT_OF(branches), (Shape){0});
}
