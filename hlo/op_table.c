#include "hlo/op_table.h"

#include "hlo/rules/rules.h"

enum {
  BOOLS = 1 << KIND_BOOL,
  SIGNED = 1 << KIND_SIGNED,
  WHOLE = SIGNED | 1 << KIND_UNSIGNED,
  BITS = BOOLS | WHOLE,
  FLOATS = 1 << KIND_FLOAT,
  INEXACT = FLOATS | 1 << KIND_COMPLEX,
  NUMBERS = WHOLE | INEXACT,
  ARRAYS = BOOLS | NUMBERS,
};

static const char *const DIRECTIONS[] = {"EQ", "NE", "GE", "GT", "LE", "LT", NULL};
static const char *const PRECISIONS[] = {"DEFAULT", "HIGH", "HIGHEST", NULL};
static const char *const TRANSPOSITIONS[] = {"NO_TRANSPOSE", "TRANSPOSE", "ADJOINT", NULL};
static const char *const FFT_KINDS[] = {"FFT", "IFFT", "RFFT", "IRFFT", NULL};
static const char *const SHARDING_ROLES[] = {"VALUE", "PARAMETER", "RESULT", "ENTER", "LEAVE", NULL};
static const char *const ACTIVATIONS[] = {"NONE", "RELU", "GELU", NULL};
static const char *const CONVOLUTION_PASSES[] = {"FORWARD", "INPUT_GRADIENT", "FILTER_GRADIENT", NULL};

#define AT(member) offsetof(Attributes, member)

static const Field NO_FIELDS[] = {{FIELD_END}};
static const Field CONSTANT[] = {{FIELD_LITERAL, "value", AT(literal)}, {FIELD_END}};
static const Field IOTA[] = {{FIELD_INTEGER, "iota_dimension", AT(dimension)}, {FIELD_END}};
static const Field DIMENSION[] = {{FIELD_INTEGER, "dimension", AT(dimension)}, {FIELD_END}};
static const Field DIMENSIONS[] = {{FIELD_INTEGERS, "dimensions", AT(dimensions)}, {FIELD_END}};
static const Field BROADCAST[] = {{FIELD_INTEGERS, "broadcast_dimensions", AT(dimensions)}, {FIELD_END}};
static const Field TRANSPOSE[] = {{FIELD_INTEGERS, "permutation", AT(dimensions)}, {FIELD_END}};

static const Field REDUCE_PRECISION[] = {
    {FIELD_INTEGER, "exponent_bits", AT(precision.exponent_bits)},
    {FIELD_INTEGER, "mantissa_bits", AT(precision.mantissa_bits)},
    {FIELD_END},
};

static const Field COMPARE[] = {
    {FIELD_ENUM, "comparison_direction", AT(compare.direction), DIRECTIONS},
    {FIELD_BOOL, "total_order", AT(compare.total_order)},
    {FIELD_END},
};

static const Field SLICE[] = {
    {FIELD_INTEGERS, "start_indices", AT(slice.starts)},
    {FIELD_INTEGERS, "strides", AT(slice.strides)},
    {FIELD_END},
};

static const Field PAD[] = {
    {FIELD_INTEGERS, "edge_padding_low", AT(pad.low)},
    {FIELD_INTEGERS, "edge_padding_high", AT(pad.high)},
    {FIELD_INTEGERS, "interior_padding", AT(pad.interior)},
    {FIELD_END},
};

static const Field GATHER[] = {
    {FIELD_INTEGERS, "offset_dims", AT(indexing.offset_dimensions)},
    {FIELD_INTEGERS, "collapsed_slice_dims", AT(indexing.collapsed_dimensions)},
    {FIELD_INTEGERS, "operand_batching_dims", AT(indexing.operand_batch_dimensions)},
    {FIELD_INTEGERS, "start_indices_batching_dims", AT(indexing.index_batch_dimensions)},
    {FIELD_INTEGERS, "start_index_map", AT(indexing.index_map)},
    {FIELD_INTEGERS, "slice_sizes", AT(indexing.slice_sizes)},
    {FIELD_INTEGER, "index_vector_dim", AT(indexing.index_vector_dimension)},
    {FIELD_BOOL, "indices_are_sorted", AT(indexing.indices_are_sorted)},
    {FIELD_BOOL, "unique_indices", AT(indexing.indices_are_unique)},
    {FIELD_END},
};

static const Field SCATTER[] = {
    {FIELD_INTEGERS, "update_window_dims", AT(indexing.offset_dimensions)},
    {FIELD_INTEGERS, "inserted_window_dims", AT(indexing.collapsed_dimensions)},
    {FIELD_INTEGERS, "input_batching_dims", AT(indexing.operand_batch_dimensions)},
    {FIELD_INTEGERS, "scatter_indices_batching_dims", AT(indexing.index_batch_dimensions)},
    {FIELD_INTEGERS, "scatter_dims_to_operand_dims", AT(indexing.index_map)},
    {FIELD_INTEGER, "index_vector_dim", AT(indexing.index_vector_dimension)},
    {FIELD_BOOL, "indices_are_sorted", AT(indexing.indices_are_sorted)},
    {FIELD_BOOL, "unique_indices", AT(indexing.indices_are_unique)},
    {FIELD_END},
};

static const Field WINDOW[] = {
    {FIELD_INTEGERS, "window_dimensions", AT(window.sizes)},
    {FIELD_INTEGERS, "window_strides", AT(window.strides)},
    {FIELD_INTEGERS, "window_dilations", AT(window.dilations)},
    {FIELD_INTEGERS, "base_dilations", AT(window.base_dilations)},
    {FIELD_INTEGERS, "padding_low", AT(window.padding_low)},
    {FIELD_INTEGERS, "padding_high", AT(window.padding_high)},
    {FIELD_END},
};

static const Field DOT[] = {
    {FIELD_INTEGERS, "lhs_batching_dimensions", AT(dot.left_batch)},
    {FIELD_INTEGERS, "rhs_batching_dimensions", AT(dot.right_batch)},
    {FIELD_INTEGERS, "lhs_contracting_dimensions", AT(dot.left_contracting)},
    {FIELD_INTEGERS, "rhs_contracting_dimensions", AT(dot.right_contracting)},
    {FIELD_ENUM, "precision", AT(dot.precision), PRECISIONS},
    {FIELD_END},
};

static const Field CONVOLUTION[] = {
    {FIELD_INTEGERS, "window_dimensions", AT(convolution.window.sizes)},
    {FIELD_INTEGERS, "window_strides", AT(convolution.window.strides)},
    {FIELD_INTEGERS, "rhs_dilation", AT(convolution.window.dilations)},
    {FIELD_INTEGERS, "lhs_dilation", AT(convolution.window.base_dilations)},
    {FIELD_INTEGERS, "padding_low", AT(convolution.window.padding_low)},
    {FIELD_INTEGERS, "padding_high", AT(convolution.window.padding_high)},
    {FIELD_INTEGERS, "window_reversal", AT(convolution.window_reversal)},
    {FIELD_INTEGERS, "input_order", AT(convolution.input_order)},
    {FIELD_INTEGERS, "kernel_order", AT(convolution.kernel_order)},
    {FIELD_INTEGERS, "output_order", AT(convolution.output_order)},
    {FIELD_INTEGER, "feature_group_count", AT(convolution.feature_groups)},
    {FIELD_INTEGER, "batch_group_count", AT(convolution.batch_groups)},
    {FIELD_ENUM, "precision", AT(convolution.precision), PRECISIONS},
    {FIELD_END},
};

static const Field DENSE_LAYER[] = {
    {FIELD_BOOL, "adds_bias", AT(dense_layer.epilogue.adds_bias)},
    {FIELD_BOOL, "adds_matrix", AT(dense_layer.epilogue.adds_matrix)},
    {FIELD_ENUM, "activation", AT(dense_layer.epilogue.activation), ACTIVATIONS},
    {FIELD_ENUM, "precision", AT(dense_layer.precision), PRECISIONS},
    {FIELD_END},
};

static const Field SCORING[] = {
    {FIELD_REAL, "scale", AT(scoring.scale)},
    {FIELD_INTEGER, "lowest_diagonal", AT(scoring.lowest_diagonal)},
    {FIELD_INTEGER, "highest_diagonal", AT(scoring.highest_diagonal)},
    {FIELD_BOOL, "has_limits", AT(scoring.has_limits)},
    {FIELD_BOOL, "has_bias", AT(scoring.has_bias)},
    {FIELD_END},
};

static const Field CONVOLUTION_PASS[] = {
    {FIELD_ENUM, "pass", AT(convolution_pass.pass), CONVOLUTION_PASSES},
    {FIELD_INTEGERS, "strides", AT(convolution_pass.strides)},
    {FIELD_INTEGERS, "dilations", AT(convolution_pass.dilations)},
    {FIELD_INTEGERS, "padding", AT(convolution_pass.padding)},
    {FIELD_INTEGER, "groups", AT(convolution_pass.groups)},
    {FIELD_ENUM, "precision", AT(convolution_pass.precision), PRECISIONS},
    {FIELD_END},
};

static const Field FFT[] = {
    {FIELD_ENUM, "fft_type", AT(fft.kind), FFT_KINDS},
    {FIELD_INTEGERS, "fft_length", AT(fft.lengths)},
    {FIELD_END},
};

static const Field LINEAR_ALGEBRA[] = {
    {FIELD_BOOL, "lower", AT(linear_algebra.lower)},
    {FIELD_BOOL, "left_side", AT(linear_algebra.left_side)},
    {FIELD_BOOL, "unit_diagonal", AT(linear_algebra.unit_diagonal)},
    {FIELD_ENUM, "transpose_a", AT(linear_algebra.transposition), TRANSPOSITIONS},
    {FIELD_BOOL, "full_matrices", AT(linear_algebra.full_matrices)},
    {FIELD_BOOL, "with_vectors", AT(linear_algebra.with_vectors)},
    {FIELD_BOOL, "column_major", AT(linear_algebra.column_major)},
    {FIELD_END},
};

static const Field CUSTOM_CALL[] = {
    {FIELD_CUSTOM_CALL, "call_target_name", AT(custom_call)},
    {FIELD_END},
};

static const Field FEED[] = {
    {FIELD_INTEGER, "channel_id", AT(feed.channel)},
    {FIELD_TREE, "item", AT(feed.item)},
    {FIELD_END},
};

static const Field EXCHANGE[] = {
    {FIELD_INTEGER, "number", AT(exchange.number)},
    {FIELD_INTEGER, "width", AT(exchange.width)},
    {FIELD_INTEGERS, "sources", AT(exchange.sources)},
    {FIELD_INTEGERS, "first_sources", AT(exchange.first_sources)},
    {FIELD_INTEGERS, "pieces", AT(exchange.pieces)},
    {FIELD_BOOL, "sums", AT(exchange.sums)},
    {FIELD_END},
};

static const Field SHARDING[] = {
    {FIELD_ENUM, "role", AT(annotation.role), SHARDING_ROLES},
    {FIELD_INTEGERS, "counts", AT(annotation.counts)},
    {FIELD_INTEGERS, "places", AT(annotation.places)},
    {FIELD_INTEGERS, "open_dimensions", AT(annotation.open_dimensions)},
    {FIELD_END},
};

static const OpInfo OPS[OP_KIND_COUNT] = {
    [OP_CONSTANT] = {"constant", 0, 0, 0, CONSTANT, rule_constant},
    [OP_IOTA] = {"iota", 0, 0, 0, IOTA, rule_iota},
    [OP_ABS] = {"abs", 1, 0, SIGNED | INEXACT, NO_FIELDS, rule_real_part},
    [OP_NEGATE] = {"negate", 1, 0, NUMBERS, NO_FIELDS, rule_same},
    [OP_SIGN] = {"sign", 1, 0, SIGNED | INEXACT, NO_FIELDS, rule_same},
    [OP_NOT] = {"not", 1, 0, BITS, NO_FIELDS, rule_same},
    [OP_POPCNT] = {"popcnt", 1, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_COUNT_LEADING_ZEROS] = {"count_leading_zeros", 1, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_FLOOR] = {"floor", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_CEIL] = {"ceil", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ROUND_NEAREST_AFZ] = {"round_nearest_afz", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ROUND_NEAREST_EVEN] = {"round_nearest_even", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_IS_FINITE] = {"is_finite", 1, 0, FLOATS, NO_FIELDS, rule_is_finite},
    [OP_REAL] = {"real", 1, 0, INEXACT, NO_FIELDS, rule_real_part},
    [OP_IMAG] = {"imag", 1, 0, INEXACT, NO_FIELDS, rule_real_part},
    [OP_CONVERT] = {"convert", 1, 0, ARRAYS, NO_FIELDS, rule_convert},
    [OP_BITCAST] = {"bitcast_convert", 1, 0, ARRAYS, NO_FIELDS, rule_bitcast},
    [OP_REDUCE_PRECISION] = {"reduce_precision", 1, 0, FLOATS, REDUCE_PRECISION, rule_reduce_precision},
    [OP_SQRT] = {"sqrt", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_RSQRT] = {"rsqrt", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_CBRT] = {"cbrt", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_EXPONENTIAL] = {"exponential", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_EXPONENTIAL_MINUS_ONE] = {"exponential_minus_one", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_LOG] = {"log", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_LOG_PLUS_ONE] = {"log_plus_one", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_LOGISTIC] = {"logistic", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_SINE] = {"sine", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_COSINE] = {"cosine", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_TAN] = {"tan", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_TANH] = {"tanh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ASIN] = {"asin", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ACOS] = {"acos", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ATAN] = {"atan", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_SINH] = {"sinh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_COSH] = {"cosh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ASINH] = {"asinh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ACOSH] = {"acosh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ATANH] = {"atanh", 1, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_ERF] = {"erf", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ERFC] = {"erfc", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ERF_INV] = {"erf_inv", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_LGAMMA] = {"lgamma", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_DIGAMMA] = {"digamma", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_BESSEL_I1E] = {"bessel_i1e", 1, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ZETA] = {"zeta", 2, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_POLYGAMMA] = {"polygamma", 2, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_ATAN2] = {"atan2", 2, 0, INEXACT, NO_FIELDS, rule_same},
    [OP_POWER] = {"power", 2, 0, NUMBERS, NO_FIELDS, rule_same},
    [OP_DIVIDE] = {"divide", 2, 0, NUMBERS, NO_FIELDS, rule_same},
    [OP_REMAINDER] = {"remainder", 2, 0, WHOLE | FLOATS, NO_FIELDS, rule_same},
    [OP_ADD] = {"add", 2, 0, ARRAYS, NO_FIELDS, rule_same},
    [OP_SUBTRACT] = {"subtract", 2, 0, NUMBERS, NO_FIELDS, rule_same},
    [OP_MULTIPLY] = {"multiply", 2, 0, ARRAYS, NO_FIELDS, rule_same},
    [OP_MULTIPLY_HIGH] = {"mulhi", 2, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_MAXIMUM] = {"maximum", 2, 0, ARRAYS, NO_FIELDS, rule_same},
    [OP_MINIMUM] = {"minimum", 2, 0, ARRAYS, NO_FIELDS, rule_same},
    [OP_AND] = {"and", 2, 0, BITS, NO_FIELDS, rule_same},
    [OP_OR] = {"or", 2, 0, BITS, NO_FIELDS, rule_same},
    [OP_XOR] = {"xor", 2, 0, BITS, NO_FIELDS, rule_same},
    [OP_SHIFT_LEFT] = {"shift_left", 2, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_SHIFT_RIGHT_LOGICAL] = {"shift_right_logical", 2, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_SHIFT_RIGHT_ARITHMETIC] = {"shift_right_arithmetic", 2, 0, WHOLE, NO_FIELDS, rule_same},
    [OP_NEXT_AFTER] = {"next_after", 2, 0, FLOATS, NO_FIELDS, rule_same},
    [OP_COMPLEX] = {"complex", 2, 0, FLOATS, NO_FIELDS, rule_complex},
    [OP_COMPARE] = {"compare", 2, 0, ARRAYS, COMPARE, rule_compare},
    [OP_SELECT] = {"select", 3, 0, BOOLS, NO_FIELDS, rule_select},
    [OP_BROADCAST] = {"broadcast_in_dim", 1, 0, ARRAYS, BROADCAST, rule_broadcast},
    [OP_RESHAPE] = {"reshape", 1, 0, ARRAYS, NO_FIELDS, rule_reshape},
    [OP_TRANSPOSE] = {"transpose", 1, 0, ARRAYS, TRANSPOSE, rule_transpose},
    [OP_REVERSE] = {"reverse", 1, 0, ARRAYS, DIMENSIONS, rule_reverse},
    [OP_SLICE] = {"slice", 1, 0, ARRAYS, SLICE, rule_slice},
    [OP_PAD] = {"pad", 2, 0, ARRAYS, PAD, rule_pad},
    [OP_CONCATENATE] = {"concatenate", ANY_COUNT, 0, ARRAYS, DIMENSION, rule_concatenate},
    [OP_DYNAMIC_SLICE] = {"dynamic_slice", ANY_COUNT, 0, ARRAYS, NO_FIELDS, rule_dynamic_slice},
    [OP_DYNAMIC_UPDATE_SLICE] = {"dynamic_update_slice", ANY_COUNT, 0, ARRAYS, NO_FIELDS,
                                 rule_dynamic_update_slice},
    [OP_GATHER] = {"gather", 2, 0, ARRAYS, GATHER, rule_gather},
    [OP_WINDOWS] = {"windows", 1, 0, ARRAYS, WINDOW, rule_windows},
    [OP_REDUCE] = {"reduce", ANY_COUNT, 1, ARRAYS, DIMENSIONS, rule_reduce},
    [OP_REDUCE_WINDOW] = {"reduce_window", ANY_COUNT, 1, ARRAYS, WINDOW, rule_reduce_window},
    [OP_SELECT_AND_SCATTER] = {"select_and_scatter", 3, 2, ARRAYS, WINDOW, rule_select_and_scatter},
    [OP_SCAN] = {"scan", ANY_COUNT, 1, ARRAYS, DIMENSION, rule_scan},
    [OP_SCATTER] = {"scatter", ANY_COUNT, 1, ARRAYS, SCATTER, rule_scatter},
    [OP_SORT] = {"sort", ANY_COUNT, 1, ARRAYS, DIMENSION, rule_sort},
    [OP_TOP_K] = {"top_k", 1, 0, BITS | FLOATS, NO_FIELDS, rule_top_k},
    [OP_DOT] = {"dot_general", 2, 0, ARRAYS, DOT, rule_dot},
    [OP_CONVOLUTION] = {"convolution", 2, 0, ARRAYS, CONVOLUTION, rule_convolution},
    [OP_DENSE_LAYER] = {"dense_layer", ANY_COUNT, 0, FLOATS, DENSE_LAYER, rule_dense_layer},
    [OP_ATTENTION] = {"attention", ANY_COUNT, 0, FLOATS, SCORING, rule_attention},
    [OP_ATTENTION_GRADIENT] = {"attention_gradient", ANY_COUNT, 0, FLOATS, SCORING, rule_attention_gradient},
    [OP_CONVOLUTION_PASS] = {"convolution_pass", 2, 0, FLOATS, CONVOLUTION_PASS, rule_convolution_pass},
    [OP_FFT] = {"fft", 1, 0, INEXACT, FFT, rule_fft},
    [OP_CHOLESKY] = {"cholesky", 1, 0, INEXACT, LINEAR_ALGEBRA, rule_cholesky},
    [OP_TRIANGULAR_SOLVE] = {"triangular_solve", 2, 0, INEXACT, LINEAR_ALGEBRA, rule_triangular_solve},
    [OP_LU] = {"lu", 1, 0, INEXACT, LINEAR_ALGEBRA, rule_lu},
    [OP_QR] = {"qr", 1, 0, INEXACT, LINEAR_ALGEBRA, rule_qr},
    [OP_HOUSEHOLDER_PRODUCT] = {"householder_product", 2, 0, INEXACT, LINEAR_ALGEBRA,
                                rule_householder_product},
    [OP_EIGH] = {"eigh", 1, 0, INEXACT, LINEAR_ALGEBRA, rule_eigh},
    [OP_SVD] = {"svd", 1, 0, INEXACT, LINEAR_ALGEBRA, rule_svd},
    [OP_WHILE] = {"while", ANY_COUNT, 2, 0, NO_FIELDS, rule_while},
    [OP_CASE] = {"case", 1, ANY_COUNT, 0, NO_FIELDS, rule_case},
    [OP_INFEED] = {"infeed", 0, 0, 0, FEED, rule_infeed},
    [OP_OUTFEED] = {"outfeed", ANY_COUNT, 0, 0, FEED, rule_outfeed},
    [OP_EXCHANGE] = {"exchange", 1, 0, 0, EXCHANGE, rule_exchange},
    [OP_CUSTOM_CALL] = {"custom_call", ANY_COUNT, 0, 0, CUSTOM_CALL, rule_custom_call},
    [OP_BARRIER] = {"optimization_barrier", ANY_COUNT, 0, 0, NO_FIELDS, rule_barrier},
    [OP_SHARDING] = {"sharding", 1, 0, ARRAYS, SHARDING, rule_sharding},
};

const OpInfo *op_info(OpKind kind) {
  return &OPS[kind];
}

const char *op_name(OpKind kind) {
  return OPS[kind].name;
}
