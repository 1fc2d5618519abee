// How library calls are laid out in a file.
#include "thunks/saved/layouts.h"

#define ELEMENT_TYPE RANGE(0, TYPE_COUNT - 1)
#define SIZE RANGE(1, INT64_MAX)
#define EXTENT RANGE(0, INT32_MAX)

#define MATRIX_ROUTINES                                                                                      \
  (CASE(LIBRARY_CHOLESKY) | CASE(LIBRARY_TRIANGULAR_SOLVE) | CASE(LIBRARY_LU) | CASE(LIBRARY_QR) |           \
   CASE(LIBRARY_HOUSEHOLDER_PRODUCT) | CASE(LIBRARY_EIGH) | CASE(LIBRARY_SVD))

// clang-format off
#define RECORD_TYPE MatrixStrides
static const Layout strides_layout = RECORD(
    FIELD(1, batch, &any_count),
    FIELD(2, row, &any_count),
    FIELD(3, column, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE Epilogue
static const Layout epilogue_layout = RECORD(
    FIELD(1, adds_bias, &any_bool),
    FIELD(2, adds_matrix, &any_bool),
    FIELD(3, activation, RANGE(0, ACTIVATION_GELU)));
#undef RECORD_TYPE

#define RECORD_TYPE MatrixProduct
static const Layout product_layout = RECORD(
    FIELD(1, operand_type, ELEMENT_TYPE),
    FIELD(2, result_type, ELEMENT_TYPE),
    FIELD(3, batch, SIZE),
    FIELD(4, rows, SIZE),
    FIELD(5, columns, SIZE),
    FIELD(6, depth, SIZE),
    FIELD(7, left, &strides_layout),
    FIELD(8, right, &strides_layout),
    FIELD(9, allow_tf32, &any_bool),
    FIELD(10, epilogue, &epilogue_layout));
#undef RECORD_TYPE

#define RECORD_TYPE MatrixBatch
static const Layout matrix_batch_layout = RECORD(
    FIELD(1, type, ELEMENT_TYPE),
    FIELD(2, batch, SIZE),
    FIELD(3, rows, SIZE),
    FIELD(4, columns, SIZE),
    FIELD(5, reflectors, &any_count),
    ARRAY_FIELD(6, item_bytes, &any_count),
    FIELD(7, lower, &any_bool),
    FIELD(8, left_side, &any_bool),
    FIELD(9, unit_diagonal, &any_bool),
    FIELD(10, transposed, &any_bool),
    FIELD(11, conjugated, &any_bool),
    FIELD(12, full_matrices, &any_bool),
    FIELD(13, with_vectors, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE FourierTransform
static const Layout transform_layout = RECORD(
    FIELD(1, source_type, ELEMENT_TYPE),
    FIELD(2, result_type, ELEMENT_TYPE),
    FIELD(3, inverse, &any_bool),
    FIELD(4, rank, RANGE(1, MAX_FOURIER_RANK)),
    ARRAY_FIELD(5, lengths, &any_count),
    FIELD(6, batch, SIZE));
#undef RECORD_TYPE

#define RECORD_TYPE HeadStrides
static const Layout head_strides_layout = RECORD(
    FIELD(1, batch, &any_count),
    FIELD(2, position, &any_count),
    FIELD(3, head, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE RowSizes
static const Layout row_sizes_layout = RECORD(
    FIELD(1, batch, &any_count),
    FIELD(2, heads, &any_count),
    FIELD(3, queries, &any_count));
#undef RECORD_TYPE

#define RECORD_TYPE Scoring
static const Layout scoring_layout = RECORD(
    FIELD(1, scale, &any_integer),
    FIELD(2, lowest_diagonal, RANGE(-ANY_DIAGONAL, 0)),
    FIELD(3, highest_diagonal, RANGE(0, ANY_DIAGONAL)),
    FIELD(4, has_limits, &any_bool),
    FIELD(5, has_bias, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE Attention
static const Layout attention_layout = RECORD(
    FIELD(1, type, RANGE(TYPE_F16, TYPE_BF16)),
    FIELD(2, rows, &row_sizes_layout),
    FIELD(3, key_heads, SIZE),
    FIELD(4, keys, SIZE),
    FIELD(5, key_width, SIZE),
    FIELD(6, value_width, SIZE),
    FIELD(7, scoring, &scoring_layout),
    FIELD(8, limit_rows, &row_sizes_layout),
    FIELD(9, bias_rows, &row_sizes_layout),
    FIELD(10, query_strides, &head_strides_layout),
    FIELD(11, key_strides, &head_strides_layout),
    FIELD(12, value_strides, &head_strides_layout),
    FIELD(13, gradient_strides, &head_strides_layout));
#undef RECORD_TYPE

#define RECORD_TYPE LibraryConvolution
static const Layout convolution_layout = RECORD(
    FIELD(1, pass, RANGE(0, CONVOLUTION_FILTER_GRADIENT)),
    FIELD(2, type, RANGE(TYPE_F16, TYPE_F32)),
    FIELD(3, allow_tf32, &any_bool),
    FIELD(4, rank, RANGE(1, MAX_CONVOLUTION_RANK)),
    FIELD(5, batch, SIZE),
    FIELD(6, groups, SIZE),
    FIELD(7, input_features, SIZE),
    FIELD(8, output_features, SIZE),
    ARRAY_FIELD(9, input_sizes, EXTENT),
    ARRAY_FIELD(10, filter_sizes, EXTENT),
    ARRAY_FIELD(11, output_sizes, EXTENT),
    ARRAY_FIELD(12, strides, EXTENT),
    ARRAY_FIELD(13, dilations, EXTENT),
    ARRAY_FIELD(14, padding, EXTENT));
#undef RECORD_TYPE

#define RECORD_TYPE CallArray
static const Layout call_array_layout = RECORD(
    FIELD(1, type, ELEMENT_TYPE),
    LIST_FIELD(2, sizes, rank, &any_count),
    FIELD(3, alias, RANGE(-1, MAX_CUSTOM_CALL_ARRAYS - 1)));
#undef RECORD_TYPE

#define RECORD_TYPE CallAttribute
static const Layout call_attribute_layout = RECORD(
    FIELD(1, name, &any_string),
    FIELD(2, array, &call_array_layout),
    LIST_FIELD(3, words, word_count, &any_integer));
#undef RECORD_TYPE

#define RECORD_TYPE CustomCall
static const Layout custom_call_layout = RECORD(
    FIELD(1, target, &any_string),
    FIELD(2, operand_count, RANGE(0, MAX_CUSTOM_CALL_ARRAYS)),
    VECTOR_FIELD(3, arrays, &call_array_layout),
    VECTOR_FIELD(4, attributes, &call_attribute_layout),
    FIELD(5, has_effects, &any_bool));
#undef RECORD_TYPE

#define RECORD_TYPE LibraryCall
const Layout library_call_layout = RECORD(
    FIELD(1, routine, RANGE(0, LIBRARY_CUSTOM_CALL)),
    CASE_FIELD(2, product, &product_layout, CASE(LIBRARY_MATRIX_PRODUCT)),
    CASE_FIELD(3, matrices, &matrix_batch_layout, MATRIX_ROUTINES),
    CASE_FIELD(4, transform, &transform_layout, CASE(LIBRARY_FFT)),
    CASE_FIELD(5, attention, &attention_layout, CASE(LIBRARY_ATTENTION) | CASE(LIBRARY_ATTENTION_GRADIENT)),
    CASE_FIELD(6, convolution, &convolution_layout, CASE(LIBRARY_CONVOLUTION)),
    CASE_FIELD(7, custom, POINTER_TO(&custom_call_layout), CASE(LIBRARY_CUSTOM_CALL)));
#undef RECORD_TYPE
// clang-format on
