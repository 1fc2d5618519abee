// Ops that the IR has, too. Import reads their attributes, fills in defaults and makes conversions explicit.
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "hlo/import/importer.h"

void yield_op(Call *call, OpKind kind, const Attributes *attributes, Region *const *regions, int region_count,
              Shape given) {
  yield_all(
      call,
      build_inferred(call->builder, kind, call->operands, attributes, regions, region_count, given)->results);
}

void import_elementwise(Call *call) {
  Attributes attributes = get_fields(call, call->variant, true);
  yield_op(call, call->variant, &attributes, NULL, 0, declared_result(call, 0));
}

// For ops that need nothing but the op table. The variant is the kind.
static void import_plain(Call *call) {
  Attributes attributes = get_fields(call, call->variant, true);
  yield_op(call, call->variant, &attributes, NULL, 0, (Shape){0});
}

static void import_constant(Call *call) {
  yield(call, build_literal(call->builder, get_literal(call, "value")));
}

static void import_iota(Call *call) {
  yield(call, build_iota(call->builder, static_result(call, 0), get_integer(call, "iota_dimension")));
}

static bool is_comparison_for(const char *name, ElementKind kind) {
  if (strcmp(name, "SIGNED") == 0) {
    return kind == KIND_SIGNED;
  }
  if (strcmp(name, "UNSIGNED") == 0) {
    return kind == KIND_UNSIGNED || kind == KIND_BOOL;
  }
  if (strcmp(name, "FLOAT") == 0) {
    return kind == KIND_FLOAT || kind == KIND_COMPLEX;
  }
  return strcmp(name, "NOTYPE") == 0 || (strcmp(name, "TOTALORDER") == 0 && kind == KIND_FLOAT);
}

static void import_compare(Call *call) {
  const char *comparison = get_string_or(call, "compare_type", "NOTYPE");
  ElementType type = operand_at(call, 0)->shape.type;
  REQUIRE(call, is_comparison_for(comparison, type_kind(type)), "%s cannot be compared as %s",
          type_name(type), comparison);
  Attributes attributes = get_fields(call, OP_COMPARE, true);
  attributes.compare.total_order = strcmp(comparison, "TOTALORDER") == 0;
  yield_op(call, OP_COMPARE, &attributes, NULL, 0, (Shape){0});
}

static Value *splat_if_scalar(Call *call, Value *value, const Value *like) {
  return value->shape.rank == 0 ? build_splat(call->builder, value, shape_sizes(like->shape)) : value;
}

static void import_select(Call *call) {
  Value *predicate = splat_if_scalar(call, operand_at(call, 0), operand_at(call, 1));
  yield(call, build_select(call->builder, predicate, operand_at(call, 1), operand_at(call, 2)));
}

static void import_clamp(Call *call) {
  Value *operand = operand_at(call, 1);
  Value *raised =
      build_binary(call->builder, OP_MAXIMUM, operand, splat_if_scalar(call, operand_at(call, 0), operand));
  yield(call,
        build_binary(call->builder, OP_MINIMUM, raised, splat_if_scalar(call, operand_at(call, 2), operand)));
}

static void import_broadcast_in_dim(Call *call) {
  yield(call, build_broadcast(call->builder, operand_at(call, 0), shape_sizes(static_result(call, 0)),
                              get_integers(call, "broadcast_dimensions")));
}

static void import_broadcast(Call *call) {
  Value *operand = operand_at(call, 0);
  Integers leading = get_integers(call, "broadcast_sizes");
  yield(call, build_broadcast(call->builder, operand,
                              integers_join(call->arena, leading, shape_sizes(operand->shape)),
                              integers_range(call->arena, leading.count, operand->shape.rank)));
}

static void import_slice(Call *call) {
  Shape shape = operand_at(call, 0)->shape;
  Integers starts = get_integers(call, "start_indices");
  Integers limits = get_integers(call, "limit_indices");
  Integers strides = get_integers_or(call, "strides", shape.rank, 1);
  REQUIRE(call, starts.count == shape.rank && limits.count == shape.rank,
          "it needs a start and a limit for each of %d dimensions", shape.rank);
  int64_t *sizes = ARENA_NEW(call->arena, int64_t, shape.rank);
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    int64_t start = starts.items[dimension];
    int64_t limit = limits.items[dimension];
    int64_t stride = strides.items[dimension];
    REQUIRE(call, 0 <= start && start <= limit && limit <= shape.sizes[dimension],
            "%" PRId64 ":%" PRId64 " is out of range in dimension %d of %s", start, limit, dimension,
            shape_string(call->arena, shape));
    REQUIRE(call, stride > 0 && stride <= MAX_ELEMENT_COUNT,
            "a stride is not positive, or is above the limit");
    sizes[dimension] = divide_up(limit - start, stride);
  }
  yield(call,
        build_slice(call->builder, operand_at(call, 0), starts, (Integers){sizes, shape.rank}, strides));
}

static void require_one_index_type(const Call *call, int first) {
  for (int position = first + 1; position < call->operands.count; position++) {
    REQUIRE(call, operand_at(call, position)->shape.type == operand_at(call, first)->shape.type,
            "the start indices must have one type");
  }
}

static void import_dynamic_slice(Call *call) {
  require_one_index_type(call, 1);
  yield_op(call, OP_DYNAMIC_SLICE, NULL, NULL, 0, shape_of(TYPE_TOKEN, get_integers(call, "slice_sizes")));
}

static void import_dynamic_update_slice(Call *call) {
  require_one_index_type(call, 2);
  yield_op(call, OP_DYNAMIC_UPDATE_SLICE, NULL, NULL, 0, (Shape){0});
}

static void import_gather(Call *call) {
  Attributes attributes = get_fields(call, OP_GATHER, false);
  yield_op(call, OP_GATHER, &attributes, NULL, 0, (Shape){0});
}

// A combiner may work in wider types than its inputs have. Converts `count` operands to them.
static void promote(Call *call, int first, int count, const Region *combiner) {
  for (int position = 0; position < count && position < combiner->parameters.count; position++) {
    Value *operand = operand_at(call, first + position);
    ElementType from = operand->shape.type;
    ElementType to = combiner->parameters.items[position]->shape.type;
    REQUIRE(call, number_class(from) == number_class(to) && type_bits(from) <= type_bits(to),
            "operand %d has elements of %s, but its region takes %s", first + position, type_name(from),
            type_name(to));
    call->operands.items[first + position] = build_convert(call->builder, operand, to);
  }
}

// The inputs are the first half of the operands. Their initial values or updates are the last.
static Region *import_combiner(Call *call, const GenericRegion *generic) {
  Region *combiner = import_isolated_region(call, generic);
  int count = call->operands.count / 2;
  int second = call->operands.count - count;
  for (int position = 0; position < count; position++) {
    REQUIRE(call, operand_at(call, position)->shape.type == operand_at(call, second + position)->shape.type,
            "operands %d and %d must have the same element type", position, second + position);
  }
  promote(call, 0, count, combiner);
  promote(call, second, count, combiner);
  return combiner;
}

static int compare_integers(const void *left, const void *right) {
  return (*(const int64_t *)left > *(const int64_t *)right) -
         (*(const int64_t *)left < *(const int64_t *)right);
}

static void import_reduce(Call *call) {
  Region *combiner = import_combiner(call, region_at(call, 0));
  Integers dimensions = integers_copy(call->arena, get_integers(call, "dimensions"));
  qsort((void *)dimensions.items, dimensions.count, sizeof(int64_t), compare_integers);
  yield_op(call, OP_REDUCE, &(Attributes){.dimensions = dimensions}, &combiner, 1, (Shape){0});
}

static Attributes get_window(const Call *call) {
  Attributes attributes = get_fields(call, OP_REDUCE_WINDOW, false);
  complete_window(call, &attributes.window, operand_at(call, 0)->shape.rank);
  return attributes;
}

void yield_reduce_window(Call *call, const GenericRegion *reducer) {
  Region *combiner = import_combiner(call, reducer);
  Attributes attributes = get_window(call);
  yield_op(call, OP_REDUCE_WINDOW, &attributes, &combiner, 1, (Shape){0});
}

static void import_reduce_window(Call *call) {
  yield_reduce_window(call, region_at(call, 0));
}

// A selector for promoted elements, which converts them back.
static Region *widen_selector(Call *call, const Region *selector, ElementType type) {
  Region *outer = begin_region(call->builder);
  Values arguments = {0};
  FOR_EACH (narrow, selector->parameters) {
    Value *wide = build_parameter(call->builder, scalar_shape(type));
    VECTOR_PUSH(call->arena, arguments, build_convert(call->builder, wide, narrow->shape.type));
  }
  return end_region(call->builder, outer,
                    build_inline(call->builder, selector, arguments, &(Map){.arena = call->arena}));
}

static void import_select_and_scatter(Call *call) {
  Region *regions[] = {import_isolated_region(call, region_at(call, 0)),
                       import_isolated_region(call, region_at(call, 1))};
  ElementType type = operand_at(call, 0)->shape.type;
  FOR_EACH (parameter, regions[0]->parameters) {
    REQUIRE(call, parameter->shape.type == type, "its selector must take the operand's elements");
  }
  for (int position = 0; position < call->operands.count; position++) {
    REQUIRE(call, operand_at(call, position)->shape.type == type, "the operands must have one element type");
    promote(call, position, 1, regions[1]);
  }
  if (operand_at(call, 0)->shape.type != type) {
    regions[0] = widen_selector(call, regions[0], operand_at(call, 0)->shape.type);
  }
  Attributes attributes = get_window(call);
  Integers ones = integers_filled(call->arena, operand_at(call, 0)->shape.rank, 1);
  REQUIRE(call,
          integers_equal(attributes.window.dilations, ones) &&
              integers_equal(attributes.window.base_dilations, ones),
          "its window cannot be dilated");
  yield_op(call, OP_SELECT_AND_SCATTER, &attributes, regions, COUNT_OF(regions), (Shape){0});
}

static void import_scatter(Call *call) {
  Region *combiner = import_combiner(call, region_at(call, 0));
  Attributes attributes = get_fields(call, OP_SCATTER, false);
  yield_op(call, OP_SCATTER, &attributes, &combiner, 1, (Shape){0});
}

void yield_sort(Call *call, const GenericRegion *comparator, int64_t dimension) {
  Region *region = import_isolated_region(call, comparator);
  Attributes attributes = {.dimension =
                               dimension < 0 ? dimension + operand_at(call, 0)->shape.rank : dimension};
  yield_op(call, OP_SORT, &attributes, &region, 1, (Shape){0});
}

static void import_sort(Call *call) {
  yield_sort(call, region_at(call, 0), get_integer_or(call, "dimension", -1));
}

const Handler CORE_HANDLERS[] = {
    {"constant", import_constant, 0},
    {"iota", import_iota, 0},
    {"compare", import_compare, 2, BOUNDED_BY_RULE},
    {"select", import_select, 3, BOUNDED_BY_RULE},
    {"clamp", import_clamp, 3, BOUNDED_BY_RULE},
    {"broadcast_in_dim", import_broadcast_in_dim, 1, BOUNDED_BY_RULE},
    {"broadcast", import_broadcast, 1, BOUNDED_BY_RULE},
    {"transpose", import_plain, 1, BOUNDED_BY_RULE, OP_TRANSPOSE},
    {"reverse", import_plain, 1, BOUNDED_BY_RULE, OP_REVERSE},
    {"slice", import_slice, 1, BOUNDED_BY_RULE},
    {"pad", import_plain, 2, BOUNDED_BY_RULE, OP_PAD},
    {"concatenate", import_plain, ANY_OPERANDS, BOUNDED_BY_RULE, OP_CONCATENATE},
    {"dynamic_slice", import_dynamic_slice, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"dynamic_update_slice", import_dynamic_update_slice, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"gather", import_gather, 2, BOUNDED_BY_RULE},
    {"reduce", import_reduce, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"reduce_window", import_reduce_window, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"select_and_scatter", import_select_and_scatter, 3},
    {"scatter", import_scatter, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"sort", import_sort, ANY_OPERANDS, BOUNDED_BY_RULE},
    {"fft", import_plain, 1, 0, OP_FFT},
    {"optimization_barrier", import_plain, ANY_OPERANDS, TAKES_TUPLES | BOUNDED_BY_RULE, OP_BARRIER},
    {NULL},
};
