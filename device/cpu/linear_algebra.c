// Factorisations and solves on OpenBLAS's LAPACK. A batch of small matrices is split over the threads.
#include <cblas.h>
#include <lapack.h>
#include <math.h>

#include "base/element.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "device/matrix_batch.h"
#include "device/shared_library.h"
#include "device/thread_pool.h"

// clang-format off
#define LAPACK_SYMBOLS(X)                                                                                    \
  X(cblas_strsm) X(cblas_dtrsm) X(cblas_ctrsm) X(cblas_ztrsm)                                                \
  X(spotrf_) X(dpotrf_) X(cpotrf_) X(zpotrf_)                                                                \
  X(sgetrf_) X(dgetrf_) X(cgetrf_) X(zgetrf_)                                                                \
  X(sgeqrf_) X(dgeqrf_) X(cgeqrf_) X(zgeqrf_)                                                                \
  X(sorgqr_) X(dorgqr_) X(cungqr_) X(zungqr_)                                                                \
  X(ssyevd_) X(dsyevd_) X(cheevd_) X(zheevd_)                                                                \
  X(sgesdd_) X(dgesdd_) X(cgesdd_) X(zgesdd_)
// clang-format on

static struct { LAPACK_SYMBOLS(SYMBOL_POINTER) } lapack;

static SharedLibrary library = OPENBLAS_LIBRARY(LAPACK_SYMBOLS, lapack);

// Each calls the function for the type of `matrices`. Fortran takes its strings' lengths last.
#define BY_PRECISION(in_single, in_double, ...)                                                              \
  (type_real_part(matrices->type) == TYPE_F32 ? lapack.in_single(__VA_ARGS__) : lapack.in_double(__VA_ARGS__))
#define BY_TYPE(f32, f64, c64, c128, ...)                                                                    \
  (is_complex(matrices) ? BY_PRECISION(c64, c128, __VA_ARGS__) : BY_PRECISION(f32, f64, __VA_ARGS__))

enum {
  ALIGNMENT = 64,
  MULTIPLIES_PER_OPERATION = 4,
  CALL_WORK = 1 << 9,             // What a call costs, however small its matrix.
  MOST_UNTHREADED_WORK = 1 << 18, // OpenBLAS uses its own threads for a larger matrix.
  LARGEST_SPECTRAL_SIDE = 20000,  // Beyond it, LAPACK's own sums of workspace sizes overflow.
};

// LAPACK's three work arrays. A `count` of -1 asks only for the best count, as the first of `numbers`.
typedef struct {
  void *numbers;
  void *reals;
  int *integers;
  int count;
  int real_count;
  int integer_count;
} Work;

typedef struct {
  Work work; // Only the counts.
  int64_t number_bytes;
  int64_t real_bytes;
  int64_t lanes; // Parts of the batch, each with its own work arrays.
} Plan;

static bool is_complex(const MatrixBatch *matrices) {
  return type_kind(matrices->type) == KIND_COMPLEX;
}

static void cholesky(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  (void)work;
  int size = (int)matrices->rows;
  BY_TYPE(spotrf_, dpotrf_, cpotrf_, zpotrf_, matrices->lower ? "L" : "U", &size, arguments[1], &size,
          arguments[2], 1);
}

static void triangular_solve(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  (void)work;
  enum CBLAS_TRANSPOSE transposition = matrices->conjugated   ? CblasConjTrans
                                       : matrices->transposed ? CblasTrans
                                                              : CblasNoTrans;
#define SOLVE(in_single, in_double, one)                                                                     \
  BY_PRECISION(in_single, in_double, CblasColMajor, matrices->left_side ? CblasLeft : CblasRight,            \
               matrices->lower ? CblasLower : CblasUpper, transposition,                                     \
               matrices->unit_diagonal ? CblasUnit : CblasNonUnit, (int)matrices->rows,                      \
               (int)matrices->columns, one, arguments[0], triangle_size(matrices), arguments[2],             \
               (int)matrices->rows)
  if (is_complex(matrices)) {
    SOLVE(cblas_ctrsm, cblas_ztrsm, one_of_type(matrices->type));
  } else {
    SOLVE(cblas_strsm, cblas_dtrsm, 1);
  }
#undef SOLVE
}

static void lu(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  (void)work;
  int rows = (int)matrices->rows;
  int columns = (int)matrices->columns;
  BY_TYPE(sgetrf_, dgetrf_, cgetrf_, zgetrf_, &rows, &columns, arguments[1], &rows, arguments[2],
          arguments[3]);
}

static void qr(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  int rows = (int)matrices->rows;
  int columns = (int)matrices->columns;
  int info = 0;
  BY_TYPE(sgeqrf_, dgeqrf_, cgeqrf_, zgeqrf_, &rows, &columns, arguments[1], &rows, arguments[2],
          work->numbers, &work->count, &info);
}

static void householder_product(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  int rows = (int)matrices->rows;
  int columns = (int)matrices->columns;
  int reflectors = (int)matrices->reflectors;
  int info = 0;
  BY_TYPE(sorgqr_, dorgqr_, cungqr_, zungqr_, &rows, &columns, &reflectors, arguments[2], &rows, arguments[1],
          work->numbers, &work->count, &info);
}

static void eigh(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  int size = (int)matrices->rows;
  const char *triangle = matrices->lower ? "L" : "U";
  if (is_complex(matrices)) {
    BY_PRECISION(cheevd_, zheevd_, "V", triangle, &size, arguments[1], &size, arguments[2], work->numbers,
                 &work->count, work->reals, &work->real_count, work->integers, &work->integer_count,
                 arguments[3], 1, 1);
  } else {
    BY_PRECISION(ssyevd_, dsyevd_, "V", triangle, &size, arguments[1], &size, arguments[2], work->numbers,
                 &work->count, work->integers, &work->integer_count, arguments[3], 1, 1);
  }
}

static void svd(const MatrixBatch *matrices, void *const *arguments, const Work *work) {
  int rows = (int)matrices->rows;
  int columns = (int)matrices->columns;
  char job = svd_job(matrices);
  void *u = matrices->with_vectors ? arguments[2] : NULL;
  void *vt = matrices->with_vectors ? arguments[3] : NULL;
  int *info = arguments[matrices->with_vectors ? 4 : 2];
  if (is_complex(matrices)) {
    BY_PRECISION(cgesdd_, zgesdd_, &job, &rows, &columns, arguments[0], &rows, arguments[1], u, &rows, vt,
                 &columns, work->numbers, &work->count, work->reals, work->integers, info, 1);
  } else {
    BY_PRECISION(sgesdd_, dgesdd_, &job, &rows, &columns, arguments[0], &rows, arguments[1], u, &rows, vt,
                 &columns, work->numbers, &work->count, work->integers, info, 1);
  }
}

static const struct {
  void (*run)(const MatrixBatch *matrices, void *const *arguments, const Work *work);
  bool has_work_arrays;
  int passes; // Roughly how many times the cost of a product of such matrices it has.
} METHODS[] = {
    [LIBRARY_CHOLESKY] = {cholesky, false, 1},
    [LIBRARY_TRIANGULAR_SOLVE] = {triangular_solve, false, 1},
    [LIBRARY_LU] = {lu, false, 1},
    [LIBRARY_QR] = {qr, true, 2},
    [LIBRARY_HOUSEHOLDER_PRODUCT] = {householder_product, true, 2},
    [LIBRARY_EIGH] = {eigh, true, 16},
    [LIBRARY_SVD] = {svd, true, 16},
};

static Status count_work_arrays(const LibraryCall *call, Work *out_work) {
  const MatrixBatch *matrices = &call->matrices;
  bool is_spectral = call->routine == LIBRARY_EIGH || call->routine == LIBRARY_SVD;
  if (is_spectral && matrices->columns > LARGEST_SPECTRAL_SIDE) {
    return status_error(STATUS_UNSUPPORTED, "on the CPU, eigh and SVD take at most %d columns",
                        LARGEST_SPECTRAL_SIDE);
  }
  // A query writes only `info`, and the first element of each work array.
  double best[2] = {0};
  double best_reals = 0;
  int best_integers = 0;
  int info = 0;
  void *arguments[MAX_MATRIX_ARGUMENTS] = {&info, &info, &info, &info, &info};
  METHODS[call->routine].run(matrices, arguments, &(Work){best, &best_reals, &best_integers, -1, -1, -1});
  // In single precision the count may have been rounded down.
  double count = ceil(element_to_double(matrices->type, best) * (1 + 0x1p-22));
  // These two bounds from LAPACK's documentation of the SVD cover an eigh too.
  double side = is_spectral ? (double)matrices->columns : 0;
  double per_column = call->routine == LIBRARY_SVD && !matrices->with_vectors
                          ? 7
                          : fmax(5 * side + 5, 2 * ((double)matrices->rows + side) + 1);
  double real_count = is_complex(matrices) ? side * per_column : 0;
  if (!(count >= 1) || fmax(count, real_count) > INT32_MAX) {
    return status_error(STATUS_UNSUPPORTED, "LAPACK would need a work array of 2^31 elements or more");
  }
  *out_work = (Work){.count = (int)count, .real_count = (int)real_count, .integer_count = 8 * (int)side};
  return NULL;
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  (void)stream;
  const LibraryCall *call = prepared->call;
  const MatrixBatch *matrices = &call->matrices;
  TRY(matrix_batch_check(matrices));
  TRY(shared_library_load(&library));
  Work work = {0};
  if (METHODS[call->routine].has_work_arrays) {
    TRY(count_work_arrays(call, &work));
  }
  int64_t depth = call->routine == LIBRARY_TRIANGULAR_SOLVE ? triangle_size(matrices)
                                                            : smaller(matrices->rows, matrices->columns);
  double product_work =
      (double)(matrices->rows * matrices->columns) * (double)depth / MULTIPLIES_PER_OPERATION;
  double all_work = (double)matrices->batch * (product_work + CALL_WORK) * METHODS[call->routine].passes;
  prepared->work = all_work < (double)INT64_MAX ? (int64_t)all_work : INT64_MAX;
  int64_t threads = product_work <= MOST_UNTHREADED_WORK ? prepared->device->target.processors : 1;
  Plan *plan = memory_allocate(sizeof *plan);
  plan->work = work;
  plan->number_bytes = round_up((int64_t)work.count * type_bytes(matrices->type), ALIGNMENT);
  plan->real_bytes =
      round_up((int64_t)work.real_count * type_bytes(type_real_part(matrices->type)), ALIGNMENT);
  plan->lanes = smaller(matrices->batch, threads);
  prepared->state = plan;
  int64_t integer_bytes = round_up((int64_t)sizeof(int) * work.integer_count, ALIGNMENT);
  prepared->workspace_bytes = plan->lanes * (plan->number_bytes + plan->real_bytes + integer_bytes);
  return NULL;
}

typedef struct {
  const PreparedCall *prepared;
  void *const *arguments;
  void *workspace;
} Job;

static void run_lanes(void *context, int64_t first, int64_t end) {
  const Job *job = context;
  const PreparedCall *prepared = job->prepared;
  const MatrixBatch *matrices = &prepared->call->matrices;
  const Plan *plan = prepared->state;
  Work work = plan->work;
  if (prepared->workspace_bytes) {
    char *start = (char *)job->workspace + prepared->workspace_bytes / plan->lanes * first;
    work.numbers = start;
    work.reals = start + plan->number_bytes;
    work.integers = (int *)(start + plan->number_bytes + plan->real_bytes);
  }
  for (int64_t item = matrices->batch * first / plan->lanes; item < matrices->batch * end / plan->lanes;
       item++) {
    void *arguments[MAX_MATRIX_ARGUMENTS];
    matrix_batch_item(matrices, job->arguments, prepared->argument_count, item, arguments);
    METHODS[prepared->call->routine].run(matrices, arguments, &work);
  }
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  const Plan *plan = prepared->state;
  Job job = {prepared, arguments, workspace};
  thread_pool_run(stream->device->threads, plan->lanes, prepared->work, run_lanes, &job);
  return NULL;
}

static void release(PreparedCall *prepared) {
  memory_free(prepared->state);
}

const Routine cpu_linear_algebra = {prepare, issue, release};
