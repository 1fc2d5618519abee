// Moves a bias, a sum with another matrix and an activation into the library's product that they follow,
// where nothing else reads what lies between. The product is then rounded once, at the end.
#include <math.h>

#include "compiler/passes/rules.h"

// A bias or an activation is for one matrix, with no more rows than this.
enum { MOST_ROWS = 1 << 20 };

// The library's product of which a value is a reshape, with its epilogue so far.
typedef struct {
  const Op *op;
  Epilogue epilogue;
  Precision precision;
  Value *bias;
  Value *matrix;
} Product;

static int use_count(Rewriter *rewriter, const Value *value) {
  return facts_of(rewriter, value)->use_count;
}

// The value may have `uses` uses, all of which the caller takes over.
static bool find_product(Rewriter *rewriter, const Value *value, int uses, Product *out_product) {
  if (producer(value, OP_RESHAPE) && use_count(rewriter, value) <= uses) {
    value = operand_at(value->op, 0);
    uses = 1;
  }
  const Op *op = value->op;
  ElementType type = value->shape.type;
  if (!op || (op->kind != OP_DOT && op->kind != OP_DENSE_LAYER) || use_count(rewriter, value) > uses ||
      value->region != rewriter->scope->region || operand_at(op, 0)->shape.type != type ||
      (type != TYPE_F32 && !is_narrow_float(type))) {
    return false;
  }
  if (op->kind == OP_DOT) {
    *out_product = (Product){op, .precision = op->attributes.dot.precision};
    return true;
  }
  Epilogue epilogue = op->attributes.dense_layer.epilogue;
  *out_product = (Product){op, epilogue, op->attributes.dense_layer.precision,
                           epilogue.adds_bias ? operand_at(op, 2) : NULL,
                           epilogue.adds_matrix ? operand_at(op, op->operands.count - 1) : NULL};
  return epilogue.activation == ACTIVATION_NONE;
}

static bool is_one_matrix(const Product *product) {
  const int64_t *sizes = result_shape(product->op).sizes;
  return sizes[0] == 1 && sizes[1] <= MOST_ROWS;
}

static Value *build_layer(Rewriter *rewriter, const Product *product, const Op *replaced) {
  Values operands = values_part(product->op->operands, 0, 2);
  operands = product->bias ? values_join(rewriter->arena, operands, VALUES(product->bias)) : operands;
  operands = product->matrix ? values_join(rewriter->arena, operands, VALUES(product->matrix)) : operands;
  Epilogue epilogue = {product->bias != NULL, product->matrix != NULL, product->epilogue.activation};
  Attributes attributes = {.dense_layer = {epilogue, product->precision}};
  rewriter->builder->location = product->op->location;
  const Op *layer = build_inferred(rewriter->builder, OP_DENSE_LAYER, operands, &attributes, NULL, 0,
                                   result_shape(replaced));
  return build_reshape(rewriter->builder, layer->results.items[0], shape_sizes(result_shape(replaced)));
}

// What the addend repeats in each row of the product, or NULL.
static Value *bias_in(Rewriter *rewriter, const Value *addend, const Product *product) {
  int64_t columns = result_shape(product->op).sizes[2];
  Expansion expansion = expansion_of(rewriter, addend);
  if (!expansion.dimensions.count || count_of(expansion.source) != columns ||
      !list_is_ascending(expansion.dimensions) ||
      list_product(list_from(sizes_of(addend), (int)expansion.dimensions.items[0])) != columns) {
    return NULL;
  }
  return build_reshape(rewriter->builder, expansion.source, INTEGERS(columns));
}

// Whether it is in memory in any case. A loop's state is better updated in place.
static bool is_stored_anyway(Rewriter *rewriter, const Value *value) {
  bool is_shared = use_count(rewriter, value) > 1;
  if (producer(value, OP_RESHAPE)) {
    value = operand_at(value->op, 0);
  }
  if (!value->op) {
    return !rewriter->scope->loop;
  }
  OpKind kind = value->op->kind;
  return kind == OP_DOT || op_is_layer(kind) || (is_shared && op_is_elementwise(kind));
}

static Value *add_in_product(Rewriter *rewriter, Op *op) {
  // The later product goes first, since it can wait for the earlier one.
  for (int side = 1; side >= 0; side--) {
    Value *addend = operand_at(op, !side);
    Product product;
    if (!find_product(rewriter, operand_at(op, side), 1, &product)) {
      continue;
    }
    Value *bias = product.bias || !is_one_matrix(&product) ? NULL : bias_in(rewriter, addend, &product);
    if (bias) {
      product.bias = bias;
      return build_layer(rewriter, &product, op);
    }
    if (!product.matrix && is_stored_anyway(rewriter, addend)) {
      product.matrix = build_reshape(rewriter->builder, addend, shape_sizes(result_shape(product.op)));
      return build_layer(rewriter, &product, op);
    }
  }
  return NULL;
}

static Value *activate(Rewriter *rewriter, const Op *op, const Value *argument, int uses,
                       Activation activation) {
  Product product;
  if (!find_product(rewriter, argument, uses, &product) || !is_one_matrix(&product)) {
    return NULL;
  }
  product.epilogue.activation = activation;
  return build_layer(rewriter, &product, op);
}

static bool is_rounding_of(const Value *value, double number) {
  return is_splat_of(value, rounded_to(value->shape.type, number));
}

static Value *relu_in_product(Rewriter *rewriter, Op *op) {
  int side = is_splat_of(operand_at(op, 0), 0);
  return is_splat_of(operand_at(op, !side), 0)
             ? activate(rewriter, op, operand_at(op, side), 1, ACTIVATION_RELU)
             : NULL;
}

// The next three look into a value that is read once. They accept NULL, and give it for no match.

static const Op *private_op(Rewriter *rewriter, const Value *value, OpKind kind) {
  return value && use_count(rewriter, value) == 1 ? producer(value, kind) : NULL;
}

static const Value *beside_number(Rewriter *rewriter, const Value *value, OpKind kind, double number) {
  const Op *op = private_op(rewriter, value, kind);
  int side = op && is_rounding_of(operand_at(op, 0), number);
  return op && is_rounding_of(operand_at(op, !side), number) ? operand_at(op, side) : NULL;
}

static const Value *beside_value(Rewriter *rewriter, const Value *value, OpKind kind, const Value *known) {
  const Op *op = private_op(rewriter, value, kind);
  int side = op && operand_at(op, 0) == known;
  return op && operand_at(op, !side) == known ? operand_at(op, side) : NULL;
}

// Whether it is (1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3))) / 2.
static bool is_gelu_factor(Rewriter *rewriter, const Value *value, const Value *x) {
  const double cubic_weight = 0.044715;
  value = beside_number(rewriter, value, OP_MULTIPLY, 0.5);
  const Op *tanh = private_op(rewriter, beside_number(rewriter, value, OP_ADD, 1), OP_TANH);
  value = tanh ? beside_number(rewriter, operand_at(tanh, 0), OP_MULTIPLY, sqrt(M_2_PI)) : NULL;
  value = beside_number(rewriter, beside_value(rewriter, value, OP_ADD, x), OP_MULTIPLY, cubic_weight);
  return beside_value(rewriter, beside_value(rewriter, value, OP_MULTIPLY, x), OP_MULTIPLY, x) == x;
}

// The library's tanh is good for narrow floats only.
static Value *gelu_in_product(Rewriter *rewriter, Op *op) {
  enum { USES_OF_X = 5 };
  for (int side = 0; side < 2 && is_narrow_float(result_shape(op).type); side++) {
    if (is_gelu_factor(rewriter, operand_at(op, !side), operand_at(op, side))) {
      return activate(rewriter, op, operand_at(op, side), USES_OF_X, ACTIVATION_GELU);
    }
  }
  return NULL;
}

const Rule epilogue_rules[] = {
    {OP_ADD, add_in_product},
    {OP_MAXIMUM, relu_in_product},
    {OP_MULTIPLY, gelu_in_product},
    {0},
};
