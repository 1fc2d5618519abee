// Calls into a platform's numerical libraries, as plain data.
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/custom_call.h"
#include "base/element_type.h"
#include "base/fourier.h"
#include "base/layers.h"
#include "base/text.h"

typedef enum {
  LIBRARY_MATRIX_PRODUCT,
  LIBRARY_CHOLESKY,
  LIBRARY_TRIANGULAR_SOLVE,
  LIBRARY_LU,
  LIBRARY_QR,
  LIBRARY_HOUSEHOLDER_PRODUCT,
  LIBRARY_EIGH,
  LIBRARY_SVD,
  LIBRARY_FFT,
  LIBRARY_ATTENTION,
  LIBRARY_ATTENTION_GRADIENT,
  LIBRARY_CONVOLUTION,
  LIBRARY_CUSTOM_CALL,
} LibraryRoutine;

// In elements. One of `row` and `column` is 1, and the other is at least the size that it steps over.
// `batch` may be 0. The first element may have any alignment that its type allows.
typedef struct {
  int64_t batch;
  int64_t row;
  int64_t column;
} MatrixStrides;

// result[batch, rows, columns] = left[batch, rows, depth] x right[batch, depth, columns], with the result
// dense and row-major. No size is 0 or above INT32_MAX. Arguments: left, right, those of the
// epilogue, result.
// Every platform takes f32, f64, c64 and c128. A GPU also takes f16 and bf16, which it accumulates in f32,
// with a result of the same type or f32.
typedef struct {
  ElementType operand_type;
  ElementType result_type;
  int64_t batch;
  int64_t rows;
  int64_t columns;
  int64_t depth;
  MatrixStrides left;
  MatrixStrides right;
  bool allow_tf32;
  Epilogue epilogue; // Only on a GPU, for real types but f64. Its arrays are dense, of the result's type.
} MatrixProduct;

// In elements, of which a head's are adjacent. The strides and the first element's offset are multiples of
// ATTENTION_ALIGNMENT, and so are the widths.
typedef struct {
  int64_t batch;
  int64_t position;
  int64_t head;
} HeadStrides;

enum { ATTENTION_ALIGNMENT = 8 };

// The sizes before the keys', of an array that is broadcast to the scores. Each is the scores' own, or 1.
typedef struct {
  int64_t batch;
  int64_t heads;
  int64_t queries;
} RowSizes;

// Attention or its gradient, as hlo/ir.h has them, in f16 or bf16. Arrays without strides here are dense.
typedef struct {
  ElementType type;
  RowSizes rows;
  int64_t key_heads;
  int64_t keys;
  int64_t key_width;
  int64_t value_width;
  Scoring scoring;
  RowSizes limit_rows;
  RowSizes bias_rows;
  HeadStrides query_strides;
  HeadStrides key_strides;
  HeadStrides value_strides;
  HeadStrides gradient_strides; // Of the result's gradient.
} Attention;

// A pass over dense arrays in f16, bf16 or f32, each of under 2^31 elements, which is accumulated in f32:
//
//   input   [batch, input sizes..., input features]
//   filter  [output features, filter sizes..., input features / groups]
//   output  [batch, output sizes..., output features]
typedef struct {
  ConvolutionPass pass;
  ElementType type;
  bool allow_tf32;
  int rank;
  int64_t batch;
  int64_t groups;
  int64_t input_features;
  int64_t output_features;
  int64_t input_sizes[MAX_CONVOLUTION_RANK];
  int64_t filter_sizes[MAX_CONVOLUTION_RANK];
  int64_t output_sizes[MAX_CONVOLUTION_RANK]; // As many windows as fit.
  int64_t strides[MAX_CONVOLUTION_RANK];
  int64_t dilations[MAX_CONVOLUTION_RANK];
  int64_t padding[MAX_CONVOLUTION_RANK]; // Zeros on both sides of the input.
} LibraryConvolution;

enum { MAX_MATRIX_ARGUMENTS = 5 };

// A factorisation or a solve, as hlo/ir.h has them, for each of a batch of dense column-major matrices in
// f32, f64, c64 or c128. No size is 0. An SVD has rows >= columns, and it and an eigh get only finite
// numbers.
typedef struct {
  ElementType type;
  int64_t batch;
  int64_t rows; // Of the matrix that is overwritten, which for a solve is the right-hand sides.
  int64_t columns;
  int64_t reflectors;                       // For a Householder product.
  int64_t item_bytes[MAX_MATRIX_ARGUMENTS]; // How far apart each argument's items are.
  bool lower;
  bool left_side;
  bool unit_diagonal;
  bool transposed;
  bool conjugated; // Only if transposed, and complex.
  bool full_matrices;
  bool with_vectors;
} MatrixBatch;

// A call's arguments are its op's operands, then its results. An operand that the routine overwrites has
// the address of the result that replaces it.
typedef struct {
  LibraryRoutine routine;
  union {
    MatrixProduct product;
    MatrixBatch matrices;
    Attention attention;
    LibraryConvolution convolution;
    const CustomCall *custom;
    FourierTransform transform; // A real inverse destroys its operand.
  };
} LibraryCall;

// Whether it may run beside other calls on a GPU. The rest need a library's context to themselves, or so
// large a workspace that they had better share one.
static inline bool library_call_overlaps(const LibraryCall *call) {
  return call->routine == LIBRARY_MATRIX_PRODUCT || call->routine == LIBRARY_ATTENTION ||
         call->routine == LIBRARY_CONVOLUTION;
}

// Appends a few words, after a space, about a product or a layer. Nothing for other calls.
void library_call_summarise(Text *text, const LibraryCall *call);
