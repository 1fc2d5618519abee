// Calls, tuples, loops and branches.
#include <string.h>

#include "hlo/import/importer.h"

enum { PASSES_ON = TAKES_TUPLES | BOUNDED_ITSELF };

void import_identity(Call *call) {
  yield_all(call, call->operands);
}

void import_nothing(Call *call) {
  (void)call;
}

static void import_tuple(Call *call) {
  GenericValues results = call->op->results;
  REQUIRE(call,
          results.count == 1 && results.items[0]->type->is_tuple &&
              results.items[0]->type->child_count == call->op->operands.count,
          "its result must be a tuple of its operands");
  import_identity(call);
}

static void inline_call(Call *call, const GenericRegion *body) {
  Importer *importer = call->importer;
  const char *outer_origin = importer->call_origin;
  importer->call_origin = call->builder->location.origin;
  yield_all(call, inline_region(importer, body, call->operands));
  importer->call_origin = outer_origin;
}

static void import_call(Call *call) {
  bool has_body = call->op->regions.count > 0;
  const GenericRegion *body = has_body ? region_at(call, 0) : function_body(call, get_string(call, "callee"));
  inline_call(call, body);
}

// Exports wrap CHLO's ops in composites. The op itself is faster and more accurate than its decomposition.
static void import_composite(Call *call) {
  const char *name = get_string(call, "name");
  const Handler *handler =
      strncmp(name, "chlo.", strlen("chlo.")) == 0 ? find_handler(call->importer, name) : NULL;
  bool is_scan = strcmp(name, "chlo.scan") == 0 && call->op->regions.count == 1;
  if (handler && (handler->import == import_elementwise || is_scan || strcmp(name, "chlo.top_k") == 0)) {
    set_attributes(call, get_items(call, "composite_attributes"));
    import_as(call, name);
    return;
  }
  const GenericRegion *body = function_body(call, get_string(call, "decomposition"));
  inline_call(call, body);
}

// Gives the builder's region parameters like `state`, and fills it from one of the loop's regions.
static Values import_loop_region(Call *call, int position, Values state) {
  FOR_EACH (value, state) {
    build_parameter(call->builder, value->shape);
  }
  Values arguments = attach_real_sizes(call->importer, call->builder->region->parameters, call->result_types);
  return inline_region(call->importer, region_at(call, position), arguments);
}

static void import_while(Call *call) {
  Builder *builder = call->builder;
  Values state = append_real_sizes(call, call->operands, call->result_types);
  Region *outer = begin_region(builder);
  Region *condition = end_region(builder, outer, import_loop_region(call, 0, state));
  begin_region(builder);
  Values next = append_real_sizes(call, import_loop_region(call, 1, state), call->result_types);
  Region *regions[] = {condition, end_region(builder, outer, next)};
  Op *loop = build_inferred(builder, OP_WHILE, state, NULL, regions, COUNT_OF(regions), (Shape){0});
  yield_all(call, attach_real_sizes(call->importer, loop->results, call->result_types));
}

// In HLO, each branch has an operand of its own.
static Values *branch_arguments(const Call *call) {
  const GenericOp *op = call->op;
  Values *arguments = ARENA_NEW(call->arena, Values, op->regions.count);
  if (op->operands.count == 1) {
    REQUIRE(call, call->operands.count == 1, "it takes one operand");
    return arguments;
  }
  REQUIRE(call, op->operands.count == op->regions.count + 1 && !op->operands.items[0]->type->is_tuple,
          "it takes one operand");
  int first = 1;
  for (int branch = 0; branch < op->regions.count; branch++) {
    arguments[branch] = values_part(call->operands, first, op->operands.items[branch + 1]->type->leaf_count);
    first += arguments[branch].count;
  }
  return arguments;
}

static void yield_case(Call *call, Value *index) {
  Importer *importer = call->importer;
  int count = call->op->regions.count;
  REQUIRE(call, count > 0, "it needs a branch");
  REQUIRE(call, shape_equal(index->shape, scalar_shape(TYPE_S32)), "the index must be s32[], not %s",
          shape_string(call->arena, index->shape));
  Values *arguments = branch_arguments(call);
  // The branches for other platforms may hold ops that exist only there.
  const Literal *known = importer->has_platform_index ? known_literal(importer, index) : NULL;
  if (known) {
    int64_t chosen = literal_integers(call, "the index", known).items[0];
    int branch = chosen >= 0 && chosen < count ? (int)chosen : count - 1;
    yield_all(call, inline_region(importer, region_at(call, branch), arguments[branch]));
    return;
  }
  Region **branches = ARENA_NEW(call->arena, Region *, count);
  for (int branch = 0; branch < count; branch++) {
    Region *outer = begin_region(call->builder);
    Values results = inline_region(importer, region_at(call, branch), arguments[branch]);
    branches[branch] = end_region(call->builder, outer, append_real_sizes(call, results, call->result_types));
  }
  Op *op = build_inferred(call->builder, OP_CASE, VALUES(index), NULL, branches, count, (Shape){0});
  yield_all(call, attach_real_sizes(importer, op->results, call->result_types));
}

static void import_case(Call *call) {
  yield_case(call, operand_at(call, 0));
}

static void import_if(Call *call) {
  Value *predicate = operand_at(call, 0);
  REQUIRE(call, shape_equal(predicate->shape, scalar_shape(TYPE_BOOL)),
          "the predicate must be pred[], not %s", shape_string(call->arena, predicate->shape));
  REQUIRE(call, call->op->regions.count == 2, "it takes two branches");
  yield_case(call, build_convert(call->builder, build_unary(call->builder, OP_NOT, predicate), TYPE_S32));
}

const Handler CONTROL_HANDLERS[] = {
    {"tuple", import_tuple, ANY_OPERANDS, PASSES_ON},
    {"copy", import_identity, ANY_OPERANDS, PASSES_ON},
    {"call", import_call, ANY_OPERANDS, PASSES_ON},
    {"composite", import_composite, ANY_OPERANDS, PASSES_ON},
    {"while", import_while, ANY_OPERANDS, PASSES_ON},
    {"case", import_case, ANY_OPERANDS, PASSES_ON},
    {"if", import_if, ANY_OPERANDS, PASSES_ON},
    {"async_start", import_call, ANY_OPERANDS, PASSES_ON},
    {"async_done", import_identity, ANY_OPERANDS, PASSES_ON},
    // These annotations of Shardy's change no value.
    {"sdy.propagation_barrier", import_identity, 1, PASSES_ON},
    {"sdy.sharding_group", import_nothing, 1, PASSES_ON},
    {"sdy.named_computation", import_call, ANY_OPERANDS, PASSES_ON},
    {NULL},
};
