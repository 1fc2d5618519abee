// How library calls are laid out in a file.
#include "thunks/saved/layouts.h"

#define ELEMENT_TYPE RANGE(0, TYPE_COUNT - 1)
#define SIZE RANGE(1, INT64_MAX)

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
    FIELD(9, allow_tf32, &any_bool));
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

#define RECORD_TYPE LibraryCall
const Layout library_call_layout = RECORD(
    FIELD(1, routine, RANGE(0, LIBRARY_FFT)),
    CASE_FIELD(2, product, &product_layout, CASE(LIBRARY_MATRIX_PRODUCT)),
    CASE_FIELD(3, matrices, &matrix_batch_layout, MATRIX_ROUTINES),
    CASE_FIELD(4, transform, &transform_layout, CASE(LIBRARY_FFT)));
#undef RECORD_TYPE
// clang-format on
