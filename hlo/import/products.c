// Matrix products and convolutions. In the IR, both operands have one type, and the result has that type or a
// wider one of its kind.
#include "hlo/import/importer.h"

static Precision get_precision(const Call *call) {
  static const char *const NAMES[] = {"DEFAULT", "HIGH", "HIGHEST", NULL};
  AttributeList items = get_items(call, "precision_config");
  REQUIRE(call, items.count <= 2, "precision_config may have an entry for each operand");
  Precision highest = PRECISION_DEFAULT;
  FOR_EACH (item, items) {
    Precision precision = enumerator_of(call, "precision_config", &item, NAMES);
    highest = precision > highest ? precision : highest;
  }
  return highest;
}

// A type in which both can be multiplied.
static ElementType common_type(ElementType left, ElementType right, ElementType result) {
  if (left == right) {
    return left;
  }
  if (number_class(left) != number_class(right)) {
    return number_class(left) > number_class(right) ? left : right;
  }
  if (type_is_integer(left)) {
    return type_is_integer(result) ? result : TYPE_S64;
  }
  ElementType wider = type_bits(left) > type_bits(right) ? left : right;
  return type_bits(wider) < type_bits(TYPE_F32) ? TYPE_F32 : wider;
}

// Converts the operands, and returns the type that the product is to have before its last conversion.
static ElementType unify_operands(Call *call, ElementType result) {
  ElementType type = common_type(operand_at(call, 0)->shape.type, operand_at(call, 1)->shape.type, result);
  if (type_kind(type) != type_kind(result) && number_class(type) <= number_class(result)) {
    type = result;
  }
  for (int side = 0; side < 2; side++) {
    call->operands.items[side] = build_convert(call->builder, operand_at(call, side), type);
  }
  if (type == result || (type_kind(type) == type_kind(result) && type_bits(type) < type_bits(result))) {
    return result;
  }
  return type_kind(type) == KIND_FLOAT && type_bits(type) < type_bits(TYPE_F32) ? TYPE_F32 : type;
}

// TYPE_TOKEN when it is absent, or is tf32.
static ElementType get_algorithm_type(const Call *call, const char *name) {
  const Attribute *attribute = attribute_find(call->attributes, name);
  return attribute && attribute->kind == ATTRIBUTE_TYPE ? attribute->type->shape.type : TYPE_TOKEN;
}

// An algorithm names the types to round to and to add in. One that splits each operand into several
// narrow parts approximates the plain product, which takes its place. Returns the type of the sums.
static ElementType apply_algorithm(Call *call, Precision *precision) {
  static const char *const OPERAND_TYPES[] = {"lhs_precision_type", "rhs_precision_type"};
  ElementType accumulator = get_algorithm_type(call, "accumulation_type");
  if (accumulator == TYPE_TOKEN || type_kind(operand_at(call, 0)->shape.type) == KIND_COMPLEX) {
    *precision = accumulator == TYPE_TOKEN ? *precision : PRECISION_HIGHEST;
    return declared_result(call, 0).type;
  }
  REQUIRE(call, *precision == PRECISION_DEFAULT, "with an algorithm, the precision must be DEFAULT");
  bool is_split = get_integer_or(call, "num_primitive_operations", 1) > 1;
  for (int side = 0; side < 2; side++) {
    ElementType type = get_algorithm_type(call, OPERAND_TYPES[side]);
    bool is_tf32 = type == TYPE_TOKEN;
    call->operands.items[side] =
        build_convert(call->builder, operand_at(call, side), is_split || is_tf32 ? accumulator : type);
    if (is_split || (!is_tf32 && type_bits(type) >= type_bits(TYPE_F32))) {
      *precision = PRECISION_HIGHEST;
    }
  }
  return accumulator;
}

static void yield_dot(Call *call, Dot dot) {
  dot.precision = get_precision(call);
  ElementType type = unify_operands(call, apply_algorithm(call, &dot.precision));
  Value *product = build_dot(call->builder, operand_at(call, 0), operand_at(call, 1), dot, type);
  yield(call, build_convert(call->builder, product, declared_result(call, 0).type));
}

static void import_dot_general(Call *call) {
  yield_dot(call, get_fields(call, OP_DOT, false).dot);
}

static void import_dot(Call *call) {
  int rank = operand_at(call, 0)->shape.rank;
  REQUIRE(call, rank <= 2 && operand_at(call, 1)->shape.rank <= 2, "it takes vectors and matrices");
  yield_dot(call, (Dot){.left_contracting = INTEGERS(rank - 1), .right_contracting = INTEGERS(0)});
}

static Integers get_order(const Call *call, const char *first, const char *second, const char *spatial) {
  return integers_join(call->arena, INTEGERS(get_integer_or(call, first, 0), get_integer_or(call, second, 0)),
                       get_integers(call, spatial));
}

static void import_convolution(Call *call) {
  Attributes attributes = get_fields(call, OP_CONVOLUTION, false);
  Convolution *convolution = &attributes.convolution;
  convolution->input_order =
      get_order(call, "input_batch_dimension", "input_feature_dimension", "input_spatial_dimensions");
  convolution->kernel_order = get_order(call, "kernel_output_feature_dimension",
                                        "kernel_input_feature_dimension", "kernel_spatial_dimensions");
  convolution->output_order =
      get_order(call, "output_batch_dimension", "output_feature_dimension", "output_spatial_dimensions");
  convolution->feature_groups = get_integer_or(call, "feature_group_count", 1);
  convolution->batch_groups = get_integer_or(call, "batch_group_count", 1);
  convolution->precision = get_precision(call);

  Shape kernel = operand_at(call, 1)->shape;
  int spatial_rank = convolution->kernel_order.count - 2;
  int64_t *sizes = ARENA_NEW(call->arena, int64_t, spatial_rank);
  for (int spatial = 0; spatial < spatial_rank; spatial++) {
    int64_t dimension = convolution->kernel_order.items[2 + spatial];
    REQUIRE(call, dimension >= 0 && dimension < kernel.rank,
            "a spatial dimension of the kernel is out of range");
    sizes[spatial] = kernel.sizes[dimension];
  }
  convolution->window.sizes = (Integers){sizes, spatial_rank};
  convolution->window_reversal = get_integers_or(call, "window_reversal", spatial_rank, 0);
  complete_window(call, &convolution->window, spatial_rank);

  ElementType result = declared_result(call, 0).type;
  Shape given = scalar_shape(unify_operands(call, result));
  Op *op = build_inferred(call->builder, OP_CONVOLUTION, call->operands, &attributes, NULL, 0, given);
  yield(call, build_convert(call->builder, op->results.items[0], result));
}

// A ragged product, as a loop over its groups.
typedef struct {
  Value *left;
  Value *right;
  Value *group_sizes; // s64, with the groups last.
  int ragged;         // The left operand's dimension that is cut into groups.
  Dot dot;
  ElementType type;
  Loop loop; // The state is the result, and where the group starts.
  Value *end;
} Ragged;

// Keeps the elements in this turn's group along `dimension`, and takes the others from `others`.
// `prefix` says where the dimensions of the group sizes lie in the value.
static Value *select_group(Builder *builder, const Ragged *ragged, Value *value, int dimension,
                           Integers prefix, Value *others) {
  Integers sizes = shape_sizes(value->shape);
  Value *position = build_iota(builder, shape_of(TYPE_S64, sizes), dimension);
  Value *start = build_broadcast(builder, ragged->loop.state.items[1], sizes, prefix);
  Value *end = build_broadcast(builder, ragged->end, sizes, prefix);
  Value *is_inside = build_binary(builder, OP_AND, build_compare(builder, COMPARE_GE, position, start),
                                  build_compare(builder, COMPARE_LT, position, end));
  return build_select(builder, is_inside, value, others ? others : build_integer(builder, value->shape, 0));
}

static void begin_groups(Builder *builder, Ragged *ragged, Shape result) {
  Shape sizes = ragged->group_sizes->shape;
  int last = sizes.rank - 1;
  Values initial = VALUES(build_integer(builder, result, 0),
                          build_integer(builder, (Shape){TYPE_S64, last, sizes.sizes}, 0));
  ragged->loop = begin_loop(builder, sizes.sizes[last], initial);
  Value *size = take_along(builder, ragged->group_sizes, last, ragged->loop.index);
  ragged->end = build_binary(builder, OP_ADD, ragged->loop.state.items[1], size);
}

static Value *end_groups(Builder *builder, const Ragged *ragged, Value *result) {
  return end_loop(builder, &ragged->loop, VALUES(result, ragged->end)).items[0];
}

// Asks the builder, in a region that is then dropped.
static Shape product_shape(Builder *builder, const Ragged *ragged, Shape right) {
  Builder trial = builder_for_new_region(builder);
  return build_dot(&trial, ragged->left, build_parameter(&trial, right), ragged->dot, ragged->type)->shape;
}

static Integers renumber_without(const Call *call, Integers dimensions, int64_t removed) {
  int64_t *items = ARENA_NEW(call->arena, int64_t, dimensions.count);
  for (int position = 0; position < dimensions.count; position++) {
    REQUIRE(call, dimensions.items[position] != removed, "the group dimension can have no other role");
    items[position] = dimensions.items[position] - (dimensions.items[position] > removed);
  }
  return (Integers){items, dimensions.count};
}

// Group sizes have the prefix's dimensions, or none.
static Integers used_prefix(const Ragged *ragged, Integers prefix) {
  return ragged->group_sizes->shape.rank == 1 ? (Integers){0} : prefix;
}

// Each group of rows meets its own slice of the right operand.
static Value *multiply_ragged_rows(Call *call, Ragged *ragged) {
  Builder *builder = call->builder;
  Shape right = ragged->right->shape;
  Shape sizes = ragged->group_sizes->shape;
  Integers groups = get_integers(call, "rhs_group_dimensions");
  REQUIRE(call, groups.count == 1 && groups.items[0] >= 0 && groups.items[0] < right.rank,
          "it needs one group dimension on the right");
  int group = (int)groups.items[0];
  REQUIRE(call, right.sizes[group] == sizes.sizes[sizes.rank - 1], "each group needs one size");
  ragged->dot.right_batch = renumber_without(call, ragged->dot.right_batch, group);
  ragged->dot.right_contracting = renumber_without(call, ragged->dot.right_contracting, group);
  int rows = ragged->dot.left_batch.count;
  for (int dimension = 0; dimension < ragged->ragged; dimension++) {
    rows += integers_find(ragged->dot.left_batch, dimension) < 0 &&
            integers_find(ragged->dot.left_contracting, dimension) < 0;
  }
  Shape result = product_shape(
      builder, ragged, shape_of(right.type, integers_without(call->arena, shape_sizes(right), group)));
  if (right.sizes[group] == 0) {
    return build_integer(builder, result, 0);
  }
  begin_groups(builder, ragged, result);
  Value *slice = take_along(builder, ragged->right, group, ragged->loop.index);
  Value *product = build_dot(builder, ragged->left, slice, ragged->dot, ragged->type);
  Integers prefix = used_prefix(ragged, integers_range(call->arena, 0, rows));
  return end_groups(builder, ragged,
                    select_group(builder, ragged, product, rows, prefix, ragged->loop.state.items[0]));
}

// Each group of the contracted dimension gives a product of its own.
static Value *multiply_ragged_depth(Call *call, Ragged *ragged, int position) {
  Builder *builder = call->builder;
  Shape sizes = ragged->group_sizes->shape;
  Shape each = product_shape(builder, ragged, ragged->right->shape);
  Shape result =
      shape_of(each.type, integers_inserting(call->arena, shape_sizes(each), 0, sizes.sizes[sizes.rank - 1]));
  if (result.sizes[0] == 0) {
    return build_integer(builder, result, 0);
  }
  const Dot *dot = &ragged->dot;
  Integers left_prefix =
      integers_join(call->arena, dot->left_batch, (Integers){dot->left_contracting.items, position});
  Integers right_prefix =
      integers_join(call->arena, dot->right_batch, (Integers){dot->right_contracting.items, position});
  begin_groups(builder, ragged, result);
  Value *left =
      select_group(builder, ragged, ragged->left, ragged->ragged, used_prefix(ragged, left_prefix), NULL);
  Value *right = select_group(builder, ragged, ragged->right, (int)dot->right_contracting.items[position],
                              used_prefix(ragged, right_prefix), NULL);
  Value *product = build_dot(builder, left, right, *dot, ragged->type);
  return end_groups(builder, ragged,
                    put_along(builder, ragged->loop.state.items[0], 0, ragged->loop.index, product));
}

static void import_ragged_dot(Call *call) {
  Value *sizes = operand_at(call, 2);
  REQUIRE(call, sizes->shape.rank > 0 && type_is_integer(sizes->shape.type),
          "the group sizes must be a list of integers");
  ElementType result = declared_result(call, 0).type;
  Ragged ragged = {.type = unify_operands(call, result), .dot = get_fields(call, OP_DOT, false).dot};
  ragged.left = operand_at(call, 0);
  ragged.right = operand_at(call, 1);
  ragged.group_sizes = build_convert(call->builder, sizes, TYPE_S64);
  ragged.dot.precision = get_precision(call);
  Integers dimensions = get_integers(call, "lhs_ragged_dimensions");
  REQUIRE(call,
          dimensions.count == 1 && dimensions.items[0] >= 0 && dimensions.items[0] < ragged.left->shape.rank,
          "it needs one ragged dimension on the left");
  ragged.ragged = (int)dimensions.items[0];
  int contracted = integers_find(ragged.dot.left_contracting, ragged.ragged);
  Value *product = NULL;
  if (integers_find(ragged.dot.left_batch, ragged.ragged) >= 0) {
    product = build_dot(call->builder, ragged.left, ragged.right, ragged.dot, ragged.type);
  } else {
    product = contracted >= 0 ? multiply_ragged_depth(call, &ragged, contracted)
                              : multiply_ragged_rows(call, &ragged);
  }
  yield(call, build_convert(call->builder, product, result));
}

const Handler PRODUCT_HANDLERS[] = {
    {"dot_general", import_dot_general, 2, BOUNDED_BY_RULE},
    {"dot", import_dot, 2, BOUNDED_BY_RULE},
    {"convolution", import_convolution, 2, BOUNDED_BY_RULE},
    {"chlo.ragged_dot", import_ragged_dot, 3},
    {NULL},
};
