// Walks regions, binds values, and hands each op to its handler.
#include "hlo/import/importer.h"

#include <string.h>

#include "hlo/import/shardings.h"
#include "hlo/op_table.h"
#include "hlo/origin.h"

// Expansions make more values than the program has ops.
enum { MAX_VALUE_COUNT = 2 * MAX_PROGRAM_OPS };

void importer_try(Importer *importer, Status status) {
  if (status) {
    escape_with(importer->builder.escape, status);
  }
}

void call_fail(const Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status failure = status_error_list(STATUS_INVALID_ARGUMENT, format, arguments);
  va_end(arguments);
  escape_with(call->builder->escape, status_context(failure, "%s", call->name));
}

void call_refuse(const Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status failure = status_error_list(STATUS_UNSUPPORTED, format, arguments);
  va_end(arguments);
  escape_with(call->builder->escape, status_context(failure, "%s", call->name));
}

static const Handler *search_tables(const char *name) {
  static const Handler *const TABLES[] = {
      CORE_HANDLERS,   CONTROL_HANDLERS, EFFECT_HANDLERS,     PRODUCT_HANDLERS, EXPANSION_HANDLERS,
      CHLO_HANDLERS,   RANDOM_HANDLERS,  DYNAMIC_HANDLERS,    BOUNDED_HANDLERS, CUSTOM_CALL_HANDLERS,
      SOLVER_HANDLERS, CHECK_HANDLERS,   COLLECTIVE_HANDLERS, SHARDING_HANDLERS};
  for (int table = 0; table < COUNT_OF(TABLES); table++) {
    for (const Handler *handler = TABLES[table]; handler->name; handler++) {
      if (strcmp(handler->name, name) == 0) {
        return handler;
      }
    }
  }
  return NULL;
}

// The op table's elementwise ops need no rows of their own.
static const Handler *search_elementwise(Arena *arena, const char *name) {
  static const char CHLO[] = "chlo.";
  const char *bare = strncmp(name, CHLO, strlen(CHLO)) == 0 ? name + strlen(CHLO) : name;
  for (OpKind kind = 0; kind < OP_KIND_COUNT; kind++) {
    if (op_is_elementwise(kind) && strcmp(op_name(kind), bare) == 0) {
      Handler handler = {name, import_elementwise, op_info(kind)->operand_count, BOUNDED_BY_RULE, kind};
      return arena_copy(arena, &handler, sizeof handler);
    }
  }
  return NULL;
}

const Handler *find_handler(Importer *importer, const char *name) {
  const Handler *handler = map_get(&importer->handlers, name, strlen(name));
  if (!handler) {
    handler = search_tables(name);
    handler = handler ? handler : search_elementwise(importer->arena, name);
    map_put(&importer->handlers, name, strlen(name), handler);
  }
  return handler;
}

static bool has_tuple(GenericValues values) {
  FOR_EACH (value, values) {
    if (value->type->is_tuple) {
      return true;
    }
  }
  return false;
}

void import_as(Call *call, const char *name) {
  const Handler *handler = find_handler(call->importer, name);
  if (!handler) {
    call_refuse(call, "this op is not supported");
  }
  REQUIRE(call, handler->operand_count == ANY_OPERANDS || handler->operand_count == call->operands.count,
          "it takes %d operands, not %d", handler->operand_count, call->operands.count);
  REQUIRE(call, handler->flags & TAKES_TUPLES || !has_tuple(call->op->operands), "it does not take tuples");
  bool needs_rules = !(handler->flags & BOUNDED_ITSELF) && has_bounded_value(call->importer, call->operands);
  if (needs_rules && !(handler->flags & BOUNDED_BY_RULE)) {
    call_refuse(call, "operands with bounded dynamic sizes are not supported");
  }
  int first_op = call->builder->region->ops.count;
  call->variant = handler->variant;
  handler->import(call);
  if (needs_rules) {
    apply_bounded_rules(call, first_op);
  }
}

Value *operand_at(const Call *call, int position) {
  REQUIRE(call, position >= 0 && position < call->operands.count, "it has too few operands");
  return call->operands.items[position];
}

void yield(Call *call, Value *result) {
  VECTOR_PUSH(call->arena, call->results, result);
}

void yield_all(Call *call, Values results) {
  FOR_EACH (result, results) {
    yield(call, result);
  }
}

Shape largest_shape(Arena *arena, const GenericType *type) {
  Integers sizes = shape_sizes(type->shape);
  for (int dimension = 0; type->bounds && dimension < sizes.count; dimension++) {
    if (type->bounds[dimension] != DYNAMIC_SIZE) {
      sizes = integers_with(arena, sizes, dimension, type->bounds[dimension]);
    }
  }
  return shape_of(type->shape.type, sizes);
}

Shape declared_result(const Call *call, int position) {
  REQUIRE(call, position >= 0 && position < call->result_types.count, "it has too few results");
  return largest_shape(call->arena, call->result_types.items[position]);
}

Shape static_result(const Call *call, int position) {
  Shape shape = declared_result(call, position);
  REQUIRE(call, integers_find(shape_sizes(shape), DYNAMIC_SIZE) < 0,
          "its result needs static sizes, but is %s", shape_string(call->arena, shape));
  return shape;
}

void append_leaf_types(Arena *arena, const GenericType *type, LeafTypes *leaves) {
  if (!type->is_tuple) {
    VECTOR_PUSH(arena, *leaves, type);
  }
  for (int child = 0; child < type->child_count; child++) {
    append_leaf_types(arena, type->children[child], leaves);
  }
}

LeafTypes leaf_types_of(Arena *arena, GenericValues values) {
  LeafTypes leaves = {0};
  FOR_EACH (value, values) {
    append_leaf_types(arena, value->type, &leaves);
  }
  return leaves;
}

const GenericRegion *region_at(const Call *call, int position) {
  REQUIRE(call, position < call->op->regions.count, "it has too few regions");
  return call->op->regions.items[position];
}

const GenericRegion *function_body(const Call *call, const char *name) {
  const GenericFunction *function = map_get(&call->importer->functions, name, strlen(name));
  REQUIRE(call, function, "the function @%s is not defined", name);
  return function->body;
}

// Hands the leaves out to the generic values, whose types they must fit.
static void bind(const Call *call, const char *role, GenericValues values, LeafTypes types, Values leaves) {
  Importer *importer = call->importer;
  REQUIRE(call, leaves.count == types.count, "there are %d %ss, but %d are declared", leaves.count, role,
          types.count);
  Value **bound = ARENA_NEW(call->arena, Value *, leaves.count);
  for (int position = 0; position < leaves.count; position++) {
    Value *leaf = leaves.items[position];
    Shape declared = largest_shape(call->arena, types.items[position]);
    REQUIRE(call, shape_fits(leaf->shape, declared), "%s %d is %s, but is declared as %s", role, position,
            shape_string(call->arena, leaf->shape), shape_string(call->arena, declared));
    bound[position] = fit_real_sizes(importer, leaf, types.items[position]);
  }
  FOR_EACH (value, values) {
    importer->bindings[value->id] = (Values){bound, value->type->leaf_count};
    bound += value->type->leaf_count;
  }
}

// A reduction's region cannot see outer values, so it gets its own copies of the known ones.
static Value *make_visible(const Call *call, Value *value) {
  if (value->id >= call->importer->first_visible_id) {
    return value;
  }
  const Literal *known = known_literal(call->importer, value);
  if (!known) {
    call_refuse(call,
                "the region of a reduction, sort or scatter may use outer values only if they are constants");
  }
  return build_literal(call->builder, *known);
}

static Values leaves_of(const Call *call, const GenericValue *value) {
  Values leaves = call->importer->bindings[value->id];
  REQUIRE(call, leaves.count == value->type->leaf_count, "it uses a value from outside its function");
  return leaves;
}

static void append_visible(const Call *call, Values leaves, Values *list) {
  FOR_EACH (leaf, leaves) {
    VECTOR_PUSH(call->arena, *list, make_visible(call, leaf));
  }
}

static Values look_up(const Call *call, GenericValues values) {
  Values leaves = {0};
  FOR_EACH (value, values) {
    append_visible(call, leaves_of(call, value), &leaves);
  }
  return leaves;
}

// It has no handler, because listing all of a tuple's leaves for each of its elements would be quadratic.
static void import_tuple_element(Call *call) {
  GenericValues operands = call->op->operands;
  REQUIRE(call, operands.count == 1 && operands.items[0]->type->is_tuple, "it takes one tuple");
  const GenericType *tuple = operands.items[0]->type;
  int64_t index = get_integer(call, "index");
  REQUIRE(call, index >= 0 && index < tuple->child_count, "the index is out of range");
  Values leaves = leaves_of(call, operands.items[0]);
  append_visible(call, values_part(leaves, tuple->first_leaves[index], tuple->children[index]->leaf_count),
                 &call->results);
}

// An op without an origin has that of the op or call around it.
static Location locate(Importer *importer, const GenericOp *op, Location outer) {
  Location location = op->location;
  if (!location.origin) {
    location.origin = outer.origin;
    return location;
  }
  if (importer->call_origin) {
    location.origin = origin_within(importer->builder.module->arena, importer->call_origin, location.origin);
    return location;
  }
  const char *copy = map_get_by_pointer(&importer->copies, location.origin);
  if (!copy) {
    copy = arena_copy(importer->builder.module->arena, location.origin, strlen(location.origin) + 1);
    map_put_by_pointer(&importer->copies, location.origin, copy);
  }
  location.origin = copy;
  return location;
}

void check_value_count(const Call *call) {
  if (call->builder->module->value_count > MAX_VALUE_COUNT) {
    call_refuse(call, "the expanded program is above the limit of %d values", MAX_VALUE_COUNT);
  }
}

static void import_op(Importer *importer, const GenericOp *op) {
  Call call = {importer, &importer->builder, importer->arena, op, op->name, .attributes = op->attributes};
  LeafTypes result_types = leaf_types_of(call.arena, op->results);
  call.result_types = result_types;
  if (strcmp(op->name, "get_tuple_element") == 0) {
    import_tuple_element(&call);
  } else {
    call.operands = look_up(&call, op->operands);
    import_as(&call, op->name);
  }
  annotate_results(&call);
  bind(&call, "result", op->results, result_types, call.results);
  check_value_count(&call);
}

Values inline_region(Importer *importer, const GenericRegion *region, Values arguments) {
  Call call = {importer, &importer->builder, importer->arena, .name = "a function or region"};
  Location outer = importer->builder.location;
  bind(&call, "argument", region->parameters, leaf_types_of(call.arena, region->parameters), arguments);
  FOR_EACH (op, region->ops) {
    importer->builder.location = locate(importer, op, outer);
    import_op(importer, op);
  }
  importer->builder.location = outer;
  return look_up(&call, region->results);
}

Region *import_isolated_region(Call *call, const GenericRegion *region) {
  Importer *importer = call->importer;
  int outer_visible_id = importer->first_visible_id;
  importer->first_visible_id = call->builder->module->value_count;
  Region *outer = begin_region(call->builder);
  LeafTypes types = leaf_types_of(call->arena, region->parameters);
  FOR_EACH (type, types) {
    REQUIRE(call, type->shape.rank == 0, "its region's parameters must be scalars");
    build_parameter(call->builder, type->shape);
  }
  Values results = inline_region(importer, region, call->builder->region->parameters);
  importer->first_visible_id = outer_visible_id;
  return end_region(call->builder, outer, results);
}
