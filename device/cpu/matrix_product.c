// Matrix products on OpenBLAS.
#include <cblas.h>
#include <string.h>

#include "device/cpu/cpu.h"
#include "device/matrix_layout.h"
#include "device/shared_library.h"
#include "device/thread_pool.h"

#define BLAS_SYMBOLS(X)                                                                                      \
  X(cblas_sgemm) X(cblas_dgemm) X(cblas_cgemm) X(cblas_zgemm) X(cblas_sgemv) X(cblas_dgemv)

static struct { BLAS_SYMBOLS(SYMBOL_POINTER) } blas;

static SharedLibrary library = OPENBLAS_LIBRARY(BLAS_SYMBOLS, blas);

enum {
  MULTIPLIES_PER_OPERATION = 8,   // They are quicker than what `work` counts.
  MOST_UNTHREADED_WORK = 1 << 15, // OpenBLAS uses its own threads for a larger product.
};

typedef struct {
  const char *elements;
  enum CBLAS_TRANSPOSE transposition;
  int leading;
} Operand;

typedef struct {
  const MatrixProduct *product;
  void *const *arguments;
} Batch;

static Operand operand_at(const char *elements, ElementType type, MatrixStrides strides, int64_t columns,
                          int64_t item) {
  MatrixLayout layout = matrix_layout(strides, columns);
  return (Operand){elements + item * strides.batch * type_bytes(type),
                   layout.is_transposed ? CblasTrans : CblasNoTrans, (int)layout.leading};
}

static Operand transposed(Operand operand) {
  operand.transposition = operand.transposition == CblasTrans ? CblasNoTrans : CblasTrans;
  return operand;
}

// result[rows] = matrix[rows, depth] x vector[depth, 1], for real types.
static void multiply_by_vector(ElementType type, int rows, int depth, Operand matrix, Operand vector,
                               void *result) {
  int stored_rows = matrix.transposition == CblasTrans ? depth : rows;
  int stored_columns = matrix.transposition == CblasTrans ? rows : depth;
  int step = vector.transposition == CblasTrans ? 1 : vector.leading;
  memset(result, 0, (size_t)rows * type_bytes(type)); // Some versions would scale a NaN in it by 0.
  if (type == TYPE_F32) {
    blas.cblas_sgemv(CblasRowMajor, matrix.transposition, stored_rows, stored_columns, 1,
                     (const float *)matrix.elements, matrix.leading, (const float *)vector.elements, step, 1,
                     result, 1);
  } else {
    blas.cblas_dgemv(CblasRowMajor, matrix.transposition, stored_rows, stored_columns, 1,
                     (const double *)matrix.elements, matrix.leading, (const double *)vector.elements, step,
                     1, result, 1);
  }
}

static void multiply_matrices(const MatrixProduct *product, Operand left, Operand right, void *result) {
  int rows = (int)product->rows;
  int columns = (int)product->columns;
  int depth = (int)product->depth;
#define GEMM(function, one, zero)                                                                            \
  blas.function(CblasRowMajor, left.transposition, right.transposition, rows, columns, depth, one,           \
                (const void *)left.elements, left.leading, (const void *)right.elements, right.leading,      \
                zero, result, columns)
  if (product->operand_type == TYPE_F32) {
    GEMM(cblas_sgemm, 1, 0);
  } else if (product->operand_type == TYPE_F64) {
    GEMM(cblas_dgemm, 1, 0);
  } else if (product->operand_type == TYPE_C64) {
    GEMM(cblas_cgemm, (float[2]){1}, (float[2]){0});
  } else {
    GEMM(cblas_zgemm, (double[2]){1}, (double[2]){0});
  }
#undef GEMM
}

static void multiply_items(void *context, int64_t first, int64_t end) {
  const Batch *batch = context;
  const MatrixProduct *product = batch->product;
  ElementType type = product->operand_type;
  bool is_real = type_kind(type) == KIND_FLOAT;
  for (int64_t item = first; item < end; item++) {
    Operand left = operand_at(batch->arguments[0], type, product->left, product->depth, item);
    Operand right = operand_at(batch->arguments[1], type, product->right, product->columns, item);
    char *result = (char *)batch->arguments[2] + item * product->rows * product->columns * type_bytes(type);
    if (is_real && product->columns == 1) {
      multiply_by_vector(type, (int)product->rows, (int)product->depth, left, right, result);
    } else if (is_real && product->rows == 1) {
      multiply_by_vector(type, (int)product->columns, (int)product->depth, transposed(right),
                         transposed(left), result);
    } else {
      multiply_matrices(product, left, right, result);
    }
  }
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  (void)stream;
  const MatrixProduct *product = &prepared->call->product;
  if (matrix_layout(product->left, product->depth).leading > INT32_MAX ||
      matrix_layout(product->right, product->columns).leading > INT32_MAX) {
    return status_error(STATUS_UNSUPPORTED, "a matrix's rows lie more than 2^31 elements apart");
  }
  double work = (double)(product->batch * product->rows * product->columns) * (double)product->depth /
                MULTIPLIES_PER_OPERATION;
  prepared->work = work < (double)INT64_MAX ? (int64_t)work + 1 : INT64_MAX;
  return shared_library_load(&library);
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  (void)workspace;
  Batch batch = {&prepared->call->product, arguments};
  int64_t count = batch.product->batch;
  int64_t divisible_work = prepared->work / count <= MOST_UNTHREADED_WORK ? prepared->work : 0;
  thread_pool_run(stream->device->threads, count, divisible_work, multiply_items, &batch);
  return NULL;
}

const Routine cpu_matrix_product = {.prepare = prepare, .issue = issue};
