// The ops of StableHLO's self-checking programs. Such a program returns its checks in place of its results,
// three arrays for each: an f64[4] that describes it, the actual values and the expected ones.
// The description holds the kind of check, its line, and the least and greatest difference that it allows.
#include <string.h>

#include "hlo/import/grid.h"

enum { CHECK_EQUAL, CHECK_ALMOST_EQUAL, CHECK_CLOSE };

// The ops have tighter defaults than the custom calls of the same names.
static const double OP_TOLERANCE = 1e-4;
static const double CUSTOM_CALL_TOLERANCE = 1e-3;
enum { OP_ULPS = 1, CUSTOM_CALL_ULPS = 3 };

static void add_check(Call *call, double tolerance, int64_t ulps) {
  Importer *importer = call->importer;
  Module *module = call->builder->module;
  if (call->builder->region != module->main) {
    call_refuse(call, "a check inside a loop, a branch or a reduction is not supported");
  }
  Value *actual = operand_at(call, 0);
  Value *expected = call->operands.count > 1 ? operand_at(call, 1)
                                             : build_literal(call->builder, get_literal(call, "value"));
  REQUIRE(call, shape_equal(actual->shape, expected->shape), "it compares %s with %s",
          shape_string(call->arena, actual->shape), shape_string(call->arena, expected->shape));
  double description[] = {call->variant, call->builder->location.line, 0, 0};
  if (call->variant == CHECK_CLOSE) {
    description[2] = (double)(uint64_t)get_integer_or(call, "min_ulp_difference", 0);
    description[3] = (double)(uint64_t)get_integer_or(call, "max_ulp_difference", ulps);
  } else if (call->variant == CHECK_ALMOST_EQUAL) {
    description[3] = get_float_or(call, "tolerance", tolerance);
  }
  Literal literal = {shape_of(TYPE_F64, INTEGERS(COUNT_OF(description))),
                     arena_copy(module->arena, description, sizeof description)};
  VECTOR_PUSH(call->arena, importer->checks, build_literal(call->builder, literal));
  VECTOR_PUSH(call->arena, importer->checks, actual);
  VECTOR_PUSH(call->arena, importer->checks, expected);
}

static void import_check(Call *call) {
  add_check(call, OP_TOLERANCE, OP_ULPS);
}

static void import_custom_check(Call *call) {
  add_check(call, CUSTOM_CALL_TOLERANCE, CUSTOM_CALL_ULPS);
}

static const GenericRegion *named_function(const Call *call, const Attribute *name) {
  REQUIRE(call, name->kind == ATTRIBUTE_STRING, "it takes the names of functions");
  return function_body(call, name->string);
}

// The functions of `interpreter.run_parallel`, by device. Their grid becomes the program's.
static AttributeList get_processes(const Call *call) {
  AttributeList replicas = get_items(call, "programs");
  AttributeList names = {0};
  FOR_EACH (replica, replicas) {
    REQUIRE(call, replica.kind == ATTRIBUTE_ARRAY && replica.items.count == replicas.items[0].items.count,
            "its programs must form a grid");
    FOR_EACH (name, replica.items) {
      named_function(call, &name);
      VECTOR_PUSH(call->arena, names, name);
    }
  }
  REQUIRE(call, names.count > 0, "it needs a program");
  if (grid_size(call->builder->module) == 1) {
    set_grid(call, replicas.count, names.count / replicas.count);
  } else if (grid_size(call->builder->module) != names.count ||
             call->builder->module->replica_count != replicas.count) {
    call_refuse(call, "all grids of one program must be alike");
  }
  return names;
}

// One copy of the function serves all devices, so that its collectives are the same ops on each.
static void run_one_function(Call *call, const GenericRegion *body) {
  Builder *builder = call->builder;
  int size = grid_size(call->builder->module);
  int count = call->operands.count / size;
  REQUIRE(call, count * size == call->operands.count, "its operands must divide among its programs");
  Values arguments = {0};
  for (int position = 0; position < count; position++) {
    Values choices = {0};
    for (int device = 0; device < size; device++) {
      VECTOR_PUSH(call->arena, choices, operand_at(call, device * count + position));
    }
    Value *first = choices.items[0];
    VECTOR_PUSH(
        call->arena, arguments,
        size == 1 || first->shape.type == TYPE_TOKEN
            ? first
            : take_along(builder, stack_last(builder, choices), first->shape.rank, device_number(builder)));
  }
  Values results = inline_region(call->importer, body, arguments);
  Value **rows = ARENA_NEW(call->arena, Value *, results.count);
  FOR_EACH (result, results) {
    if (result->shape.type != TYPE_TOKEN) {
      rows[result_position] = gather_rows(builder, result, whole_grid(call), whole_grid(call));
    }
  }
  for (int device = 0; device < size; device++) {
    check_value_count(call);
    FOR_EACH (result, results) {
      yield(call, rows[result_position] ? element_along(builder, rows[result_position], 0, device) : result);
    }
  }
}

// Each device takes its own branch, and then passes its results to all. They can meet only at the host.
static void run_separate_functions(Call *call, AttributeList names) {
  Builder *builder = call->builder;
  int taken = 0;
  Values results = {0};
  VECTOR(int) owners = {0};
  FOR_EACH (name, names) {
    const GenericRegion *body = named_function(call, &name);
    int count = leaf_types_of(call->arena, body->parameters).count;
    REQUIRE(call, taken + count <= call->operands.count, "it has too few operands");
    Region *outer = begin_region(builder);
    Region *own = end_region(builder, outer,
                             inline_region(call->importer, body, values_part(call->operands, taken, count)));
    taken += count;
    Op *choice = build_on_device(call, name_position, own);
    FOR_EACH (result, choice->results) {
      VECTOR_PUSH(call->arena, results, result);
      VECTOR_PUSH(call->arena, owners, name_position);
    }
  }
  FOR_EACH (result, results) {
    yield(call, value_of_member(builder, result, whole_grid(call), owners.items[result_position]));
  }
}

// Every device runs the rest of the program, and gets all processes' results. The items for the infeed are
// first fed out, for the host to hand back.
static void import_run_parallel(Call *call) {
  AttributeList names = get_processes(call);
  AttributeList items = get_items(call, "infeed");
  if (items.count > 0 && names.count > 1) {
    call_refuse(call, "an infeed that several processes share is not supported");
  }
  FOR_EACH (item, items) {
    Values leaves = inline_region(call->importer, named_function(call, &item), (Values){0});
    Attributes attributes = {.feed.item = flat_tree(call->builder->module->arena, leaves)};
    build_op(call->builder, OP_OUTFEED, leaves, &attributes, NULL, 0);
  }
  FOR_EACH (name, names) {
    if (strcmp(name.string, names.items[0].string) != 0) {
      run_separate_functions(call, names);
      return;
    }
  }
  run_one_function(call, named_function(call, &names.items[0]));
}

const Handler CHECK_HANDLERS[] = {
    {"check.expect_eq", import_check, 2, 0, CHECK_EQUAL},
    {"check.expect_eq_const", import_check, 1, 0, CHECK_EQUAL},
    {"check.expect_almost_eq", import_check, 2, 0, CHECK_ALMOST_EQUAL},
    {"check.expect_almost_eq_const", import_check, 1, 0, CHECK_ALMOST_EQUAL},
    {"check.expect_close", import_check, 2, 0, CHECK_CLOSE},
    {"@check.expect_eq", import_custom_check, 2, 0, CHECK_EQUAL},
    {"@check.expect_almost_eq", import_custom_check, 2, 0, CHECK_ALMOST_EQUAL},
    {"@check.expect_close", import_custom_check, 2, 0, CHECK_CLOSE},
    {"interpreter.run_parallel", import_run_parallel, ANY_OPERANDS, TAKES_TUPLES},
    {NULL},
};
