#include "compiler/plan/library_calls.h"

#include "interpreter/fourier_op.h"

static const LibraryRoutine ROUTINES[OP_KIND_COUNT] = {
    [OP_CHOLESKY] = LIBRARY_CHOLESKY,
    [OP_TRIANGULAR_SOLVE] = LIBRARY_TRIANGULAR_SOLVE,
    [OP_LU] = LIBRARY_LU,
    [OP_QR] = LIBRARY_QR,
    [OP_HOUSEHOLDER_PRODUCT] = LIBRARY_HOUSEHOLDER_PRODUCT,
    [OP_EIGH] = LIBRARY_EIGH,
    [OP_SVD] = LIBRARY_SVD,
};

static MatrixStrides matrix_strides(const OperandView *view) {
  return (MatrixStrides){view->strides[0], view->strides[1], view->strides[2]};
}

static MatrixProduct product_of(const Op *op, const OperandView *views) {
  Shape left = op->operands.items[0]->shape;
  Shape result = op->results.items[0]->shape;
  bool is_plain = op->kind == OP_DOT;
  Precision precision = is_plain ? op->attributes.dot.precision : op->attributes.dense_layer.precision;
  return (MatrixProduct){.operand_type = left.type,
                         .result_type = result.type,
                         .batch = result.sizes[0],
                         .rows = result.sizes[1],
                         .columns = result.sizes[2],
                         .depth = left.sizes[2],
                         .left = matrix_strides(&views[0]),
                         .right = matrix_strides(&views[1]),
                         .allow_tf32 = precision == PRECISION_DEFAULT,
                         .epilogue = is_plain ? (Epilogue){0} : op->attributes.dense_layer.epilogue};
}

static HeadStrides head_strides(const OperandView *view) {
  const int64_t *strides = view->strides;
  return (HeadStrides){strides[ATTENTION_BATCH], strides[ATTENTION_POSITION], strides[ATTENTION_HEAD]};
}

static RowSizes row_sizes(const Value *value) {
  return (RowSizes){value->shape.sizes[0], value->shape.sizes[1], value->shape.sizes[2]};
}

static Attention attention_of(const Op *op, const OperandView *views) {
  Value *const *operands = op->operands.items;
  const int64_t *queries = operands[ATTENTION_QUERIES]->shape.sizes;
  const int64_t *values = operands[ATTENTION_VALUES]->shape.sizes;
  const Scoring *scoring = &op->attributes.scoring;
  Attention attention = {
      .type = operands[ATTENTION_QUERIES]->shape.type,
      .rows = {queries[ATTENTION_BATCH], queries[ATTENTION_HEAD], queries[ATTENTION_POSITION]},
      .key_heads = values[ATTENTION_HEAD],
      .keys = values[ATTENTION_POSITION],
      .key_width = queries[ATTENTION_WIDTH],
      .value_width = values[ATTENTION_WIDTH],
      .scoring = *scoring,
      .query_strides = head_strides(&views[ATTENTION_QUERIES]),
      .key_strides = head_strides(&views[ATTENTION_KEYS]),
      .value_strides = head_strides(&views[ATTENTION_VALUES]),
  };
  if (scoring->has_limits) {
    attention.limit_rows = row_sizes(operands[ATTENTION_FACTORS]);
  }
  if (scoring->has_bias) {
    attention.bias_rows = row_sizes(operands[ATTENTION_FACTORS + scoring->has_limits]);
  }
  if (op->kind == OP_ATTENTION_GRADIENT) {
    attention.gradient_strides = head_strides(&views[ATTENTION_FACTORS + scoring_operand_count(scoring)]);
  }
  return attention;
}

static LibraryConvolution convolution_of(const Op *op) {
  ConvolutionPass pass = op->attributes.convolution_pass.pass;
  Shape first = op->operands.items[0]->shape;
  Shape second = op->operands.items[1]->shape;
  Shape result = op->results.items[0]->shape;
  Shape input = pass == CONVOLUTION_INPUT_GRADIENT ? result : first;
  Shape filter = pass == CONVOLUTION_FILTER_GRADIENT ? result : second;
  Shape output = pass == CONVOLUTION_FORWARD ? result : pass == CONVOLUTION_INPUT_GRADIENT ? first : second;
  LibraryConvolution convolution = {
      .pass = pass,
      .type = result.type,
      .allow_tf32 = op->attributes.convolution_pass.precision == PRECISION_DEFAULT,
      .rank = result.rank - 2,
      .batch = input.sizes[0],
      .groups = op->attributes.convolution_pass.groups,
      .input_features = input.sizes[input.rank - 1],
      .output_features = filter.sizes[0],
  };
  for (int axis = 0; axis < convolution.rank; axis++) {
    convolution.input_sizes[axis] = input.sizes[1 + axis];
    convolution.filter_sizes[axis] = filter.sizes[1 + axis];
    convolution.output_sizes[axis] = output.sizes[1 + axis];
    convolution.strides[axis] = op->attributes.convolution_pass.strides.items[axis];
    convolution.dilations[axis] = op->attributes.convolution_pass.dilations.items[axis];
    convolution.padding[axis] = op->attributes.convolution_pass.padding.items[axis];
  }
  return convolution;
}

LibraryCall library_call_with_views(const Op *op, const OperandView *views) {
  switch (op->kind) {
  case OP_ATTENTION:
    return (LibraryCall){LIBRARY_ATTENTION, .attention = attention_of(op, views)};
  case OP_ATTENTION_GRADIENT:
    return (LibraryCall){LIBRARY_ATTENTION_GRADIENT, .attention = attention_of(op, views)};
  case OP_CONVOLUTION_PASS:
    return (LibraryCall){LIBRARY_CONVOLUTION, .convolution = convolution_of(op)};
  default:
    return (LibraryCall){LIBRARY_MATRIX_PRODUCT, .product = product_of(op, views)};
  }
}

static MatrixBatch matrix_batch_of(const Op *op) {
  const LinearAlgebra *options = &op->attributes.linear_algebra;
  Shape shape = op->operands.items[op->kind == OP_TRIANGULAR_SOLVE]->shape;
  MatrixBatch matrices = {
      .type = shape.type,
      .batch = shape_element_count((Shape){shape.type, shape.rank - 2, shape.sizes}),
      .rows = shape.sizes[shape.rank - 1],
      .columns = shape.sizes[shape.rank - 2],
      .lower = options->lower,
      .left_side = options->left_side,
      .unit_diagonal = options->unit_diagonal,
      .transposed = options->transposition != TRANSPOSE_NONE,
      .conjugated = options->transposition == TRANSPOSE_ADJOINT && type_kind(shape.type) == KIND_COMPLEX,
      .full_matrices = options->full_matrices,
      .with_vectors = options->with_vectors,
  };
  if (op->kind == OP_HOUSEHOLDER_PRODUCT) {
    matrices.reflectors = op->operands.items[1]->shape.sizes[shape.rank - 2];
  }
  int64_t *item_bytes = matrices.item_bytes;
  FOR_EACH (operand, op->operands) {
    *item_bytes++ = shape_bytes(operand->shape) / matrices.batch;
  }
  FOR_EACH (result, op->results) {
    *item_bytes++ = shape_bytes(result->shape) / matrices.batch;
  }
  return matrices;
}

LibraryCall library_call_for(const Op *op) {
  if (op->kind == OP_CUSTOM_CALL) {
    return (LibraryCall){LIBRARY_CUSTOM_CALL, .custom = op->attributes.custom_call};
  }
  if (op->kind == OP_FFT) {
    return (LibraryCall){LIBRARY_FFT, .transform = fourier_transform_of(op)};
  }
  return (LibraryCall){ROUTINES[op->kind], .matrices = matrix_batch_of(op)};
}

int library_overwritten_operand(const Op *op, int result) {
  if (op->kind == OP_CUSTOM_CALL) {
    const CustomCall *call = op->attributes.custom_call;
    return call->arrays.items[call->operand_count + result].alias;
  }
  if (result != 0 || op->kind == OP_FFT || op->kind == OP_SVD) {
    return -1;
  }
  return op->kind == OP_TRIANGULAR_SOLVE ? 1 : 0;
}

bool library_destroys_operand(const Op *op, int operand) {
  bool is_real_inverse = op->kind == OP_FFT && op->attributes.fft.kind == FFT_REAL_INVERSE;
  return operand == 0 && (op->kind == OP_SVD || is_real_inverse);
}
