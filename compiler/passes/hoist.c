// Moves work that a loop repeats unchanged to before the loop. A sweep hoists every such op; the last sweep
// then gives each region its own copy of the ones that cost less to compute than to read.
#include "base/integers.h"
#include "compiler/passes/lowering.h"

enum {
  MOST_RECOMPUTED_OPS = 16,
  LARGEST_HOISTED_BYTES = 1 << 28, // Of a result that is larger than what it is computed from.
  LEAST_HOISTED_SIDE = 8,
  LEAST_HOISTED_WORK = 1 << 17,
};

Scope *hoisted_scope(Rewriter *rewriter, const Op *op) {
  // A loop might not end, and the regions of both may read values that vary.
  if (op->kind == OP_WHILE || op->kind == OP_CASE) {
    return rewriter->scope;
  }
  Scope *scope = rewriter->scope->outermost;
  FOR_EACH (operand, op->operands) {
    Scope *home = facts_of(rewriter, operand)->scope;
    scope = home->depth > scope->depth ? home : scope;
  }
  return scope;
}

static bool is_outside(Rewriter *rewriter, const Value *value) {
  return facts_of(rewriter, value)->scope != rewriter->scope;
}

// The one dimension along which a dynamic slice takes a single step, taking all of the others, or -1.
static int stepped_dimension(Rewriter *rewriter, const Op *slice) {
  Integers whole = sizes_of(operand_at(slice, 0));
  for (int dimension = 0; dimension < whole.count; dimension++) {
    if (whole.items[dimension] > 1 && integers_equal(integers_with(rewriter->arena, whole, dimension, 1),
                                                     shape_sizes(result_shape(slice)))) {
      return dimension;
    }
  }
  return -1;
}

static Value *move_to_front(Rewriter *rewriter, Value *value, int dimension) {
  Integers others = list_others(rewriter->arena, value->shape.rank, INTEGERS(dimension));
  return build_transpose(rewriter->builder, value, JOIN(rewriter->arena, INTEGERS(dimension), others));
}

// Gives [step, batch..., the step's free dimensions..., the other factor's...].
static Value *multiply_all_steps(Rewriter *rewriter, const Op *op, int side, Value *steps) {
  Arena *arena = rewriter->arena;
  Dot old = op->attributes.dot;
  Dot dot = {list_shifted(arena, side ? old.right_batch : old.left_batch, 1),
             side ? old.left_batch : old.right_batch,
             list_shifted(arena, side ? old.right_contracting : old.left_contracting, 1),
             side ? old.left_contracting : old.right_contracting, old.precision};
  Value *product = build_dot(rewriter->builder, steps, operand_at(op, 1 - side), dot, result_shape(op).type);
  return move_to_front(rewriter, product, dot.left_batch.count);
}

static bool repays_hoisting(Rewriter *rewriter, const Op *op, int side, int64_t step_count) {
  const Dot *dot = &op->attributes.dot;
  Integers left_sizes = sizes_of(operand_at(op, 0));
  int64_t depth = list_product(list_pick(rewriter->arena, left_sizes, dot->left_contracting));
  int64_t batch = list_product(list_pick(rewriter->arena, left_sizes, dot->left_batch));
  int64_t width = count_of(operand_at(op, 1 - side)) / batch / depth;
  double elements = (double)step_count * (double)shape_element_count(result_shape(op));
  return rewriter->scope->count.trip_count >= (step_count + 1) / 2 && depth >= LEAST_HOISTED_SIDE &&
         width >= LEAST_HOISTED_SIDE && elements * (double)depth >= LEAST_HOISTED_WORK &&
         elements * type_bytes(result_shape(op).type) <= LARGEST_HOISTED_BYTES;
}

// x[t] @ w becomes (x @ w)[t], and the sweep hoists that product. Both clamp t alike.
static Value *multiply_before_slicing(Rewriter *rewriter, const Op *op, int side) {
  Arena *arena = rewriter->arena;
  Builder *builder = rewriter->builder;
  const Value *step = operand_at(op, side);
  const Op *slice = producer(producer(step, OP_RESHAPE) ? operand_at(step->op, 0) : step, OP_DYNAMIC_SLICE);
  if (!slice || is_outside(rewriter, step) || !is_outside(rewriter, operand_at(slice, 0)) ||
      !is_outside(rewriter, operand_at(op, 1 - side))) {
    return NULL;
  }
  Value *sequence = operand_at(slice, 0);
  int dimension = stepped_dimension(rewriter, slice);
  if (dimension < 0 || !repays_hoisting(rewriter, op, side, sequence->shape.sizes[dimension])) {
    return NULL;
  }
  Value *steps = move_to_front(rewriter, sequence, dimension);
  steps = build_reshape(builder, steps, JOIN(arena, INTEGERS(steps->shape.sizes[0]), sizes_of(step)));
  Value *products = multiply_all_steps(rewriter, op, side, steps);
  Values starts = values_make(rewriter, products->shape.rank);
  starts.items[0] = operand_at(slice, 1 + dimension);
  for (int position = 1; position < starts.count; position++) {
    starts.items[position] = build_integer(builder, starts.items[0]->shape, 0);
  }
  Value *product =
      build_dynamic_slice(builder, products, starts, integers_with(arena, sizes_of(products), 0, 1));
  product = build_reshape(builder, product, list_from(sizes_of(product), 1));
  return side ? swap_factors(rewriter, product, op) : product;
}

static Value *hoist_product_of_steps(Rewriter *rewriter, Op *op) {
  if (rewriter->scope->loop != rewriter->scope) {
    return NULL;
  }
  Value *product = multiply_before_slicing(rewriter, op, 0);
  return product ? product : multiply_before_slicing(rewriter, op, 1);
}

const Rule loop_product_rules[] = {
    {OP_DOT, hoist_product_of_steps},
    {0},
};

// A library reads its operands from memory, so they are best computed once.
static bool is_library_call(const Op *op) {
  return op->kind == OP_DOT || op->kind == OP_CUSTOM_CALL || op_is_layer(op->kind) || op->kind == OP_FFT ||
         (is_linear_algebra(op->kind) && op->attributes.linear_algebra.column_major);
}

static Values copy_cheap_operands(Rewriter *rewriter, Op *op) {
  for (int position = 0; !is_library_call(op) && position < op->operands.count; position++) {
    const Value *operand = operand_at(op, position);
    if (is_outside(rewriter, operand) && facts_of(rewriter, operand)->recomputed_ops) {
      const Op *source = operand->op;
      const Op *copy = build_op(rewriter->builder, source->kind, source->operands, &source->attributes,
                                &operand->shape, 1);
      op->operands.items[position] = settle(rewriter, copy->results.items[0]);
    }
  }
  return NO_VALUES;
}

static bool is_cheaper_to_compute(const Op *op, int64_t input_bytes) {
  Shape shape = result_shape(op);
  if (op_is_elementwise(op->kind)) {
    return input_bytes < shape_bytes(shape) &&
           (!op_is_costly(op->kind) || shape_bytes(shape) > LARGEST_HOISTED_BYTES);
  }
  if (op->kind == OP_CONCATENATE || op->kind == OP_PAD) {
    return input_bytes == 0 && op->operands.count <= MOST_RECOMPUTED_OPS;
  }
  return (op->kind == OP_CONSTANT && shape.rank == 0) || op->kind == OP_IOTA || op->kind == OP_WINDOWS ||
         (op->kind >= OP_BROADCAST && op->kind <= OP_SLICE);
}

static Values note_cheap_result(Rewriter *rewriter, Op *op) {
  int ops = 1;
  int64_t input_bytes = 0;
  for (int position = 0; position < op->operands.count && position < MOST_RECOMPUTED_OPS; position++) {
    const Value *operand = operand_at(op, position);
    const Facts *facts = facts_of(rewriter, operand);
    int64_t bytes = facts->recomputed_ops ? facts->input_bytes : shape_bytes(operand->shape);
    ops += facts->recomputed_ops;
    input_bytes += smaller(bytes, shape_bytes(result_shape(op)));
  }
  if (ops <= MOST_RECOMPUTED_OPS && is_cheaper_to_compute(op, input_bytes)) {
    Facts *facts = facts_of(rewriter, op->results.items[0]);
    facts->recomputed_ops = ops;
    facts->input_bytes = input_bytes;
  }
  return NO_VALUES;
}

const Rule recompute_rules[] = {
    {ANY_OP, .all_results = copy_cheap_operands},
    {ANY_OP, .all_results = note_cheap_result},
    {0},
};
