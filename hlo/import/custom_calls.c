// Custom calls: how they find their handlers, and those that are not linear algebra.
#include <string.h>

#include "hlo/import/importer.h"
#include "hlo/readers/making.h"

// In a polymorphic program, some operands only give the results' shapes.
static void take_shape_operands(Call *call) {
  Integers indices = get_integers(call, "indices_of_shape_operands");
  if (indices.count == 0) {
    return;
  }
  Values others = {0};
  for (int position = 0; position < call->operands.count; position++) {
    int result = integers_find(indices, position);
    if (result >= 0) {
      set_result_sizes(call, result, operand_at(call, position));
    } else {
      VECTOR_PUSH(call->arena, others, operand_at(call, position));
    }
  }
  call->operands = others;
}

// LAPACK's routines share a handler: "lapack_spotrf_ffi" is "@lapack_?potrf_ffi".
static const char *handler_name(Arena *arena, const char *target) {
  static const char LAPACK[] = "@lapack_";
  char *name = arena_format(arena, "@%s", target);
  size_t letter = strlen(LAPACK);
  if (strncmp(name, LAPACK, letter) == 0 && name[letter] && strchr("sdcz", name[letter])) {
    name[letter] = '?';
  }
  return name;
}

static void import_custom_call(Call *call) {
  static const char MHLO[] = "mhlo.";
  const char *target = get_string(call, "call_target_name");
  call->name = arena_format(call->arena, "custom call @%s", target);
  take_shape_operands(call);
  const ImportOptions *options = call->importer->options;
  if (options->has_function && options->has_function(options->functions, target)) {
    import_host_function(call, target);
    return;
  }
  set_attributes(call, get_items(call, "backend_config"));
  set_attributes(call, get_items(call, "mhlo.backend_config"));
  set_attributes(call, get_items(call, "mhlo.attributes"));
  const char *name = handler_name(call->arena, target);
  const Handler *handler = find_handler(call->importer, name);
  if (!handler && strncmp(target, MHLO, strlen(MHLO)) == 0) {
    // Older exports carry special functions this way.
    name = target + strlen(MHLO);
    handler = find_handler(call->importer, name);
    handler = handler && handler->import == import_elementwise ? handler : NULL;
  }
  if (!handler) {
    call_refuse(call, "this target is not supported, and no function is registered for it");
  }
  import_as(call, name);
}

const GenericRegion *called_computation(const Call *call) {
  if (call->op->regions.count > 0) {
    return region_at(call, 0);
  }
  AttributeList names = get_items(call, "called_computations");
  REQUIRE(call, names.count == 1 && names.items[0].kind == ATTRIBUTE_STRING,
          "it needs one called computation");
  return function_body(call, names.items[0].string);
}

static void import_top_k(Call *call) {
  Shape values = declared_result(call, 0);
  if (!has_attribute(call, "k") && values.rank > 0) {
    set_attribute(call, "k", attribute_from_integer(values.sizes[values.rank - 1]));
  }
  import_as(call, "chlo.top_k");
}

// The exact answer is the best approximation. The operands are arrays, then their initial values.
static void import_approximate_top_k(Call *call) {
  bool has_known_k = call->variant;
  int64_t k = has_known_k ? get_integer(call, "top_k") : take_known_integer(call, "k");
  int dimension = get_dimension(call, "reduction_dim", operand_at(call, 0)->shape.rank);
  // Without aggregation, the result may hold more candidates than k.
  Shape declared = declared_result(call, 0);
  if (dimension < declared.rank && declared.sizes[dimension] != DYNAMIC_SIZE) {
    k = declared.sizes[dimension];
  }
  call->operands.count /= 2;
  yield_sort(call, called_computation(call), dimension);
  for (int position = 0; position < call->results.count; position++) {
    call->results.items[position] =
        build_slice_along(call->builder, call->results.items[position], dimension, 0, k);
  }
}

static void import_allocation(Call *call) {
  for (int position = 0; position < call->result_types.count; position++) {
    yield(call, build_integer(call->builder, static_result(call, position), 0));
  }
}

enum { ANNOTATION = TAKES_TUPLES | BOUNDED_ITSELF };

const Handler CUSTOM_CALL_HANDLERS[] = {
    {"custom_call", import_custom_call, ANY_OPERANDS, ANNOTATION},
    {"@TopK", import_top_k, 1, BOUNDED_ITSELF},
    {"@mhlo.topk", import_top_k, 1, BOUNDED_ITSELF},
    {"@ApproxTopK", import_approximate_top_k, ANY_OPERANDS, 0, true},
    {"@stablehlo.dynamic_approx_top_k", import_approximate_top_k, ANY_OPERANDS, 0, false},
    {"@AllocateBuffer", import_allocation, 0},
    {"@dce_sink", import_nothing, ANY_OPERANDS, ANNOTATION},
    // Where an array lies, and in what layout, changes no value.
    {"@Sharding", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@LayoutConstraint", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@annotate_device_placement", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@MoveToHost", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@MoveToDevice", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@xla.sdy.FuncResultSharding", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@xla.sdy.PropagationBarrier", import_identity, ANY_OPERANDS, ANNOTATION},
    {"@xla.sdy.ShardingGroup", import_nothing, ANY_OPERANDS, ANNOTATION},
    {NULL},
};
