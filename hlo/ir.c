#include "hlo/ir.h"

Module *module_create(void) {
  Arena *arena = arena_create();
  Module *module = ARENA_NEW(arena, Module, 1);
  module->arena = arena;
  module->name = "main";
  module->file_name = "program";
  module->replica_count = 1;
  module->partition_count = 1;
  module->main = region_create(module);
  return module;
}

void module_destroy(Module *module) {
  if (module) {
    arena_destroy(module->arena);
  }
}

Region *region_create(Module *module) {
  return ARENA_NEW(module->arena, Region, 1);
}

static Value *add_value(Module *module, Region *region, Op *op, Values *list, Shape shape) {
  Value *value = ARENA_NEW(module->arena, Value, 1);
  value->shape = shape_make(module->arena, shape.type, shape.rank, shape.sizes);
  value->op = op;
  value->region = region;
  value->position = list->count;
  value->id = module->value_count++;
  VECTOR_PUSH(module->arena, *list, value);
  return value;
}

Value *region_add_parameter(Module *module, Region *region, Shape shape) {
  return add_value(module, region, NULL, &region->parameters, shape);
}

Op *region_add_op(Module *module, Region *region, OpKind kind, Location location) {
  Op *op = ARENA_NEW(module->arena, Op, 1);
  op->kind = kind;
  op->location = location;
  VECTOR_PUSH(module->arena, region->ops, op);
  return op;
}

Value *op_add_result(Module *module, Region *region, Op *op, Shape shape) {
  return add_value(module, region, op, &op->results, shape);
}

bool op_has_effects(const Op *op) {
  FOR_EACH (region, op->regions) {
    FOR_EACH (inner, region->ops) {
      if (op_has_effects(inner)) {
        return true;
      }
    }
  }
  return op->kind == OP_INFEED || op->kind == OP_OUTFEED ||
         (op->kind == OP_CUSTOM_CALL && op->attributes.custom_call->has_effects);
}
