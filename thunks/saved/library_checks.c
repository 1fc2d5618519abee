// Checks that a saved library call stays within its arguments. Sizes are multiplied as doubles, which cannot
// overflow, and are exact for any array that a device can hold.
#include "base/integers.h"
#include "device/matrix_batch.h"
#include "device/matrix_layout.h"
#include "thunks/saved/checks.h"

enum { MOST_USES = 12 }; // Attention's gradient has that many.

// What a call does with one argument.
typedef struct {
  ElementType type;
  double elements;
  bool written;
} Use;

typedef struct {
  int count;
  Use items[MOST_USES];
} Uses;

#define USES(...) ((Uses){COUNT_OF(((Use[]){__VA_ARGS__})), {__VA_ARGS__}})

static void add_use(Uses *uses, bool is_there, Use use) {
  if (is_there) {
    uses->items[uses->count++] = use;
  }
}

static Status check_use(Use use, Slice slice) {
  int64_t element_bytes = type_bytes(use.type);
  EXPECT(use.elements * (double)element_bytes <= (double)slice.size && slice.offset % element_bytes == 0 &&
             (slice.written || !use.written),
         "a library call does not fit its arguments");
  return NULL;
}

static Status check_uses(Uses uses, Slices arguments) {
  EXPECT(arguments.count == uses.count, "a library call has the wrong number of arguments");
  FOR_EACH (slice, arguments) {
    TRY(check_use(uses.items[slice_position], slice));
  }
  return NULL;
}

static bool is_library_type(ElementType type) {
  return type_real_part(type) == TYPE_F32 || type_real_part(type) == TYPE_F64;
}

// ---- Products

static bool is_matrix(MatrixStrides strides, int64_t rows, int64_t columns) {
  MatrixLayout layout = matrix_layout(strides, columns);
  return layout.leading <= INT32_MAX &&
         (!layout.is_transposed || (strides.row == 1 && strides.column >= rows));
}

static double reach(MatrixStrides strides, int64_t batch, int64_t rows, int64_t columns) {
  return (double)(batch - 1) * (double)strides.batch + (double)(rows - 1) * (double)strides.row +
         (double)(columns - 1) * (double)strides.column + 1;
}

static Status check_product(const MatrixProduct *product, Slices arguments) {
  ElementType type = product->operand_type;
  bool is_half = type == TYPE_F16 || type == TYPE_BF16;
  EXPECT((is_half || is_library_type(type)) &&
             (product->result_type == type || (is_half && product->result_type == TYPE_F32)),
         "a product has types that no library takes");
  EXPECT(larger(larger(product->batch, product->depth), larger(product->rows, product->columns)) <=
                 INT32_MAX &&
             is_matrix(product->left, product->rows, product->depth) &&
             is_matrix(product->right, product->depth, product->columns),
         "a product has sizes that no library takes");
  double results = (double)product->batch * (double)product->rows * (double)product->columns;
  Uses uses = USES({type, reach(product->left, product->batch, product->rows, product->depth)},
                   {type, reach(product->right, product->batch, product->depth, product->columns)});
  add_use(&uses, product->epilogue.adds_bias, (Use){product->result_type, (double)product->columns});
  add_use(&uses, product->epilogue.adds_matrix, (Use){product->result_type, results});
  add_use(&uses, true, (Use){product->result_type, results, true});
  return check_uses(uses, arguments);
}

// ---- Factorisations and solves

// For one matrix of the batch.
static Uses matrix_uses(LibraryRoutine routine, const MatrixBatch *matrices) {
  ElementType type = matrices->type;
  double rows = (double)matrices->rows;
  double columns = (double)matrices->columns;
  double shorter = rows < columns ? rows : columns;
  double side = triangle_size(matrices);
  Use matrix = {type, rows * columns, true};
  Use values = {type_real_part(type), shorter, true};
  Use info = {TYPE_S32, 1, true};
  switch (routine) {
  case LIBRARY_CHOLESKY:
    return USES(matrix, matrix, info);
  case LIBRARY_TRIANGULAR_SOLVE:
    return USES({type, side * side}, matrix, matrix);
  case LIBRARY_LU:
    return USES(matrix, matrix, {TYPE_S32, shorter, true}, info);
  case LIBRARY_QR:
    return USES(matrix, matrix, {type, shorter, true});
  case LIBRARY_HOUSEHOLDER_PRODUCT:
    return USES(matrix, {type, (double)matrices->reflectors}, matrix);
  case LIBRARY_EIGH:
    return USES(matrix, matrix, values, info);
  default:
    if (!matrices->with_vectors) {
      return USES(matrix, values, info);
    }
    return USES(matrix, values, {type, rows * (matrices->full_matrices ? rows : columns), true},
                {type, columns * columns, true}, info);
  }
}

static bool has_valid_sizes(LibraryRoutine routine, const MatrixBatch *matrices) {
  if (routine == LIBRARY_CHOLESKY || routine == LIBRARY_EIGH) {
    return matrices->rows == matrices->columns;
  }
  bool is_tall = routine == LIBRARY_SVD || routine == LIBRARY_HOUSEHOLDER_PRODUCT;
  return (!is_tall || matrices->rows >= matrices->columns) && matrices->reflectors <= matrices->columns;
}

static Status check_matrices(LibraryRoutine routine, const MatrixBatch *matrices, Slices arguments) {
  TRY(matrix_batch_check(matrices));
  EXPECT(is_library_type(matrices->type) && has_valid_sizes(routine, matrices),
         "a factorisation has a type or sizes that no library takes");
  Uses uses = matrix_uses(routine, matrices);
  for (int position = 0; position < uses.count; position++) {
    Use *use = &uses.items[position];
    EXPECT((double)matrices->item_bytes[position] == use->elements * type_bytes(use->type),
           "a factorisation's matrices are not dense");
    use->elements *= (double)matrices->batch;
  }
  return check_uses(uses, arguments);
}

// ---- Fourier transforms

static Status check_transform(const FourierTransform *transform, Slices arguments) {
  ElementType source = transform->source_type;
  ElementType result = transform->result_type;
  EXPECT(is_library_type(source) && type_real_part(source) == type_real_part(result) &&
             type_kind(transform->inverse ? source : result) == KIND_COMPLEX,
         "a Fourier transform has the wrong types");
  double elements = (double)transform->batch;
  for (int axis = 0; axis < transform->rank; axis++) {
    elements *= (double)transform->lengths[axis];
  }
  EXPECT(elements > 0, "a Fourier transform is empty");
  int64_t length = transform->lengths[transform->rank - 1];
  int64_t half_length = length / 2 + 1;
  double frequencies = source == result ? elements : elements / (double)length * (double)half_length;
  if (transform->inverse) {
    return check_uses(USES({source, frequencies, source != result}, {result, elements, true}), arguments);
  }
  return check_uses(USES({source, elements}, {result, frequencies, true}), arguments);
}

// ---- Attention and convolutions

static double row_count(RowSizes rows) {
  return (double)rows.batch * (double)rows.heads * (double)rows.queries;
}

static bool broadcasts_to(RowSizes own, RowSizes whole) {
  return (own.batch == 1 || own.batch == whole.batch) && (own.heads == 1 || own.heads == whole.heads) &&
         (own.queries == 1 || own.queries == whole.queries);
}

static Use strided_heads(ElementType type, HeadStrides strides, RowSizes rows, int64_t width) {
  MatrixStrides outer = {strides.batch, strides.position, strides.head};
  return (Use){type, reach(outer, rows.batch, rows.queries, rows.heads) + (double)(width - 1)};
}

static Status check_attention(const Attention *attention, bool is_gradient, Slices arguments) {
  ElementType type = attention->type;
  Scoring scoring = attention->scoring;
  RowSizes queries = attention->rows;
  RowSizes keys = {queries.batch, attention->key_heads, attention->keys};
  EXPECT(row_count(queries) > 0 && queries.heads % keys.heads == 0 && scoring.scale > 0 &&
             (!scoring.has_limits || broadcasts_to(attention->limit_rows, queries)) &&
             (!scoring.has_bias || broadcasts_to(attention->bias_rows, queries)),
         "an attention has sizes that no library takes");
  double key_width = (double)attention->key_width;
  double value_width = (double)attention->value_width;
  Uses uses = USES(strided_heads(type, attention->query_strides, queries, attention->key_width),
                   strided_heads(type, attention->key_strides, keys, attention->key_width),
                   strided_heads(type, attention->value_strides, keys, attention->value_width));
  add_use(&uses, scoring.has_limits, (Use){type, row_count(attention->limit_rows) * (double)keys.queries});
  add_use(&uses, scoring.has_bias, (Use){TYPE_F32, row_count(attention->bias_rows) * (double)keys.queries});
  add_use(&uses, scoring.has_bias, (Use){TYPE_F32, row_count(attention->bias_rows)});
  add_use(&uses, is_gradient,
          strided_heads(type, attention->gradient_strides, queries, attention->value_width));
  add_use(&uses, true, (Use){type, row_count(queries) * value_width, !is_gradient});
  add_use(&uses, true, (Use){TYPE_F32, row_count(queries), !is_gradient});
  add_use(&uses, is_gradient, (Use){type, row_count(queries) * key_width, true});
  add_use(&uses, is_gradient, (Use){type, row_count(keys) * key_width, true});
  add_use(&uses, is_gradient, (Use){type, row_count(keys) * value_width, true});
  return check_uses(uses, arguments);
}

// The library checks that the three arrays' sizes agree.
static Status check_convolution(const LibraryConvolution *convolution, Slices arguments) {
  int64_t group_features = convolution->input_features / convolution->groups;
  double outputs = (double)convolution->output_features;
  ConvolutionPass pass = convolution->pass;
  Use input = {convolution->type, (double)convolution->batch * (double)convolution->input_features,
               pass == CONVOLUTION_INPUT_GRADIENT};
  Use filter = {convolution->type, outputs * (double)group_features, pass == CONVOLUTION_FILTER_GRADIENT};
  Use output = {convolution->type, (double)convolution->batch * outputs, pass == CONVOLUTION_FORWARD};
  for (int axis = 0; axis < convolution->rank; axis++) {
    input.elements *= (double)convolution->input_sizes[axis];
    filter.elements *= (double)convolution->filter_sizes[axis];
    output.elements *= (double)convolution->output_sizes[axis];
  }
  EXPECT(input.elements > 0 && filter.elements > 0 && output.elements > 0, "a convolution is empty");
  if (pass == CONVOLUTION_FORWARD) {
    return check_uses(USES(input, filter, output), arguments);
  }
  return check_uses(input.written ? USES(output, filter, input) : USES(input, output, filter), arguments);
}

// ---- Custom calls

static double count_elements(CallArray array) {
  double elements = 1;
  for (int dimension = 0; dimension < array.rank && elements > 0; dimension++) {
    elements = array.sizes[dimension] ? elements * (double)array.sizes[dimension] : 0;
  }
  return elements;
}

static Status check_custom_call(const CustomCall *call, Slices arguments) {
  EXPECT(arguments.count == call->arrays.count && call->operand_count <= arguments.count &&
             arguments.count <= MAX_CUSTOM_CALL_ARRAYS,
         "a custom call has the wrong number of arguments");
  FOR_EACH (array, call->arrays) {
    EXPECT(array.type != TYPE_TOKEN, "a custom call has a token");
    Use use = {array.type, count_elements(array), array_position >= call->operand_count};
    TRY(check_use(use, arguments.items[array_position]));
  }
  FOR_EACH (attribute, call->attributes) {
    double bytes = count_elements(attribute.array) * type_bytes(attribute.array.type);
    EXPECT(bytes < (double)attribute.word_count * sizeof(int64_t) &&
               ((const char *)attribute.words)[(int64_t)bytes] == 0,
           "a custom call's attribute is cut short");
  }
  return NULL;
}

Status check_library_call(const LibraryCall *call, Slices arguments) {
  switch (call->routine) {
  case LIBRARY_CUSTOM_CALL:
    return check_custom_call(call->custom, arguments);
  case LIBRARY_MATRIX_PRODUCT:
    return check_product(&call->product, arguments);
  case LIBRARY_ATTENTION:
  case LIBRARY_ATTENTION_GRADIENT:
    return check_attention(&call->attention, call->routine == LIBRARY_ATTENTION_GRADIENT, arguments);
  case LIBRARY_CONVOLUTION:
    return check_convolution(&call->convolution, arguments);
  case LIBRARY_FFT:
    return check_transform(&call->transform, arguments);
  case LIBRARY_CHOLESKY:
  case LIBRARY_TRIANGULAR_SOLVE:
  case LIBRARY_LU:
  case LIBRARY_QR:
  case LIBRARY_HOUSEHOLDER_PRODUCT:
  case LIBRARY_EIGH:
  case LIBRARY_SVD:
    break;
  }
  return check_matrices(call->routine, &call->matrices, arguments);
}
