#include "hlo/verifier.h"

typedef struct {
  const Module *module;
  Arena *arena;
  // A scope is a region together with the loops and branches in it. This has, for each value, the scope
  // that can see it now, or 0.
  int *scopes;
  int scope_count;
} Verifier;

enum { MAIN_SCOPE = 1 };

Status status_at(Status status, const char *file_name, Location location) {
  if (location.origin) {
    status = status_context(status, "from %s", location.origin);
  }
  if (location.line == 0) {
    return status_context(status, "%s", file_name);
  }
  return status_context(status, "%s:%d:%d", file_name, location.line, location.column);
}

static bool has_valid_id(const Verifier *verifier, const Value *value) {
  return value && value->id >= 0 && value->id < verifier->module->value_count;
}

static Status define(Verifier *verifier, Values values, const Op *op, const Region *region, int scope) {
  for (int position = 0; position < values.count; position++) {
    const Value *value = values.items[position];
    if (!has_valid_id(verifier, value) || verifier->scopes[value->id]) {
      return status_error(STATUS_INTERNAL, "a value is defined twice, or has a bad id");
    }
    if (value->op != op || value->region != region || value->position != position) {
      return status_error(STATUS_INTERNAL, "%%%d has the wrong op, region or position", value->id);
    }
    verifier->scopes[value->id] = scope;
  }
  return NULL;
}

static void forget(Verifier *verifier, Values values) {
  FOR_EACH (value, values) {
    verifier->scopes[value->id] = 0;
  }
}

static Status check_visible(const Verifier *verifier, Values values, int scope) {
  FOR_EACH (value, values) {
    if (!has_valid_id(verifier, value) || verifier->scopes[value->id] != scope) {
      return status_error(STATUS_INTERNAL, "%%%d is used where it is not defined", value ? value->id : -1);
    }
  }
  return NULL;
}

static Status check_results(Arena *arena, const Op *op) {
  Shapes shapes = {0};
  TRY(infer_results(arena, op, op->results.count ? op->results.items[0]->shape : (Shape){0}, &shapes));
  if (shapes.count != op->results.count) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s has %d results, not %d", op_name(op->kind), shapes.count,
                        op->results.count);
  }
  FOR_EACH (result, op->results) {
    Shape shape = shapes.items[result->position];
    if (!shape_equal(result->shape, shape)) {
      return status_error(STATUS_INVALID_ARGUMENT, "result %d of %s is %s, not %s", result->position,
                          op_name(op->kind), shape_string(arena, shape), shape_string(arena, result->shape));
    }
  }
  return NULL;
}

static Status verify_op(Verifier *verifier, const Op *op, const Region *region, int scope) {
  if ((op->kind == OP_INFEED || op->kind == OP_OUTFEED || op->kind == OP_EXCHANGE) && scope != MAIN_SCOPE) {
    return status_error(STATUS_INVALID_ARGUMENT, "a %s cannot be part of a reduction, sort or scatter",
                        op->kind == OP_EXCHANGE ? "collective" : "feed");
  }
  if (op->kind == OP_CUSTOM_CALL && scope != MAIN_SCOPE) {
    return status_error(STATUS_UNSUPPORTED, "a custom call cannot be part of a reduction, sort or scatter");
  }
  TRY(check_visible(verifier, op->operands, scope));
  TRY(define(verifier, op->results, op, region, scope));
  return check_results(verifier->arena, op);
}

static Status verify_region(Verifier *verifier, const Region *region, int scope) {
  TRY(define(verifier, region->parameters, NULL, region, scope));
  FOR_EACH (op, region->ops) {
    bool sees_outside = op->kind == OP_WHILE || op->kind == OP_CASE;
    FOR_EACH (inner, op->regions) {
      TRY(verify_region(verifier, inner, sees_outside ? scope : ++verifier->scope_count));
    }
    TRY(status_at(verify_op(verifier, op, region, scope), verifier->module->file_name, op->location));
  }
  TRY(status_context(check_visible(verifier, region->results, scope), "a region's results"));
  forget(verifier, region->parameters);
  FOR_EACH (op, region->ops) {
    forget(verifier, op->results);
  }
  return NULL;
}

Status verify_module(const Module *module) {
  Arena *arena = arena_create();
  Verifier verifier = {module, arena, ARENA_NEW(arena, int, module->value_count), MAIN_SCOPE};
  Status status = verify_region(&verifier, module->main, MAIN_SCOPE);
  arena_destroy(arena);
  return status;
}
