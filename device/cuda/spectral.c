// Eigh and SVD on a GPU. They iterate, and but for batches of small matrices the host decides when to stop.
#include "device/cuda/data_type.h"
#include "device/cuda/solvers.h"
#include "device/cuda/support_kernels.h"
#include "device/memory.h"

enum {
  LARGEST_BATCHED_JACOBI_SIDE = 32,
  LARGEST_JACOBI_SIDE = 1024, // Beyond it the QR algorithm is quicker.
  // cuSOLVER refuses much larger batches, and wants a good deal of workspace for each matrix.
  MOST_SMALL_MATRICES = 1 << 14,
  MOST_LARGE_MATRICES = 1 << 8,
};

static cudaDataType matrix_type(const SolverCall *call) {
  return data_type(call->matrices->type);
}

static cudaDataType value_type(const SolverCall *call) {
  return data_type(type_real_part(call->matrices->type));
}

// Each of these macros is the arguments that a routine shares with the function that measures it.

#define EIGH_ARGUMENTS                                                                                       \
  call->context->solver, call->context->parameters, CUSOLVER_EIG_MODE_VECTOR, fill_mode(call->matrices),     \
      call->rows, matrix_type(call), call->arguments[1], call->rows, value_type(call), call->arguments[2],   \
      matrix_type(call)

static Status measure_eigh(SolverCall *call) {
  return CUSOLVER(cusolverDnXsyevd_bufferSize, EIGH_ARGUMENTS, &call->needs.work_bytes,
                  &call->needs.host_bytes);
}

static Status eigh(const SolverCall *call) {
  return CUSOLVER(cusolverDnXsyevd, EIGH_ARGUMENTS, call->work, call->needs.work_bytes, call->host_work,
                  call->needs.host_bytes, call->arguments[3]);
}

static Status measure_batched_eigh(SolverCall *call) {
  return CUSOLVER(cusolverDnXsyevBatched_bufferSize, EIGH_ARGUMENTS, &call->needs.work_bytes,
                  &call->needs.host_bytes, call->count);
}

static Status batched_eigh(const SolverCall *call) {
  return CUSOLVER(cusolverDnXsyevBatched, EIGH_ARGUMENTS, call->work, call->needs.work_bytes, call->host_work,
                  call->needs.host_bytes, call->arguments[3], call->count);
}

#define JACOBI_EIGH_ARGUMENTS                                                                                \
  CUSOLVER_EIG_MODE_VECTOR, fill_mode(call->matrices), call->rows, call->arguments[1], call->rows,           \
      call->arguments[2]

static Status measure_jacobi_eigh(SolverCall *call) {
  return TYPED_CUSOLVER(syevjBatched_bufferSize, heevjBatched_bufferSize, JACOBI_EIGH_ARGUMENTS,
                        &call->needs.work_count, call->context->eigh_parameters, call->count);
}

static Status jacobi_eigh(const SolverCall *call) {
  return TYPED_CUSOLVER(syevjBatched, heevjBatched, JACOBI_EIGH_ARGUMENTS, call->work, call->needs.work_count,
                        call->arguments[3], call->context->eigh_parameters, call->count);
}

const SolverMethod *eigh_method(const MatrixBatch *matrices) {
  static const SolverMethod SINGLE = {measure_eigh, eigh, 1, .needs_host = true};
  static const SolverMethod BATCHED = {measure_batched_eigh, batched_eigh, MOST_LARGE_MATRICES,
                                       .needs_host = true};
  static const SolverMethod JACOBI = {measure_jacobi_eigh, jacobi_eigh, MOST_SMALL_MATRICES};
  if (matrices->batch == 1) {
    return &SINGLE;
  }
  return matrices->rows <= LARGEST_BATCHED_JACOBI_SIDE ? &JACOBI : &BATCHED;
}

static int *svd_info(const SolverCall *call) {
  return call->arguments[call->prepared->argument_count - 1];
}

static void *svd_vectors(const SolverCall *call, int argument) {
  return call->matrices->with_vectors ? call->arguments[argument] : NULL;
}

#define SVD_ARGUMENTS                                                                                        \
  call->context->solver, call->context->parameters, svd_job(call->matrices), svd_job(call->matrices),        \
      call->rows, call->columns, matrix_type(call), call->arguments[0], call->rows, value_type(call),        \
      call->arguments[1], matrix_type(call), svd_vectors(call, 2), call->rows, matrix_type(call),            \
      svd_vectors(call, 3), call->columns, matrix_type(call)

static Status measure_svd(SolverCall *call) {
  return CUSOLVER(cusolverDnXgesvd_bufferSize, SVD_ARGUMENTS, &call->needs.work_bytes,
                  &call->needs.host_bytes);
}

static Status svd(const SolverCall *call) {
  return CUSOLVER(cusolverDnXgesvd, SVD_ARGUMENTS, call->work, call->needs.work_bytes, call->host_work,
                  call->needs.host_bytes, svd_info(call));
}

// Jacobi's SVD wants room for the vectors even when it is not to find them, gives V in place of its adjoint,
// and in a batch always gives all of U. So both go to scratch first, V after U.
static int64_t v_offset(const SolverCall *call) {
  int64_t count = (int64_t)call->count * call->rows * call->rows;
  return round_up(count * type_bytes(call->matrices->type), ALLOCATION_ALIGNMENT);
}

static void *v_scratch(const SolverCall *call) {
  return call->scratch ? call->scratch + v_offset(call) : NULL;
}

static void measure_vectors(SolverCall *call) {
  int64_t count = (int64_t)call->count * call->columns * call->columns;
  call->needs.scratch_bytes = v_offset(call) + count * type_bytes(call->matrices->type);
}

// Takes the first columns of each of the square matrices in scratch, or of their adjoints.
static Status copy_vectors(const SolverCall *call, int argument, const char *from, int side, bool adjoint) {
  ElementType type = call->matrices->type;
  int64_t item_count = call->matrices->item_bytes[argument] / type_bytes(type);
  return SUPPORT_LAUNCH(call->prepared, call->stream, "support_copy_columns", item_count * call->count,
                        (uintptr_t)from, (uintptr_t)call->arguments[argument], item_count * call->count,
                        item_count, side, type_bytes(type) / sizeof(uint32_t), adjoint,
                        adjoint && type_kind(type) == KIND_COMPLEX);
}

static Status finish_vectors(const SolverCall *call) {
  if (!call->matrices->with_vectors) {
    return NULL;
  }
  TRY(copy_vectors(call, 2, call->scratch, call->rows, false));
  return copy_vectors(call, 3, v_scratch(call), call->columns, true);
}

static cusolverEigMode_t jacobi_job(const SolverCall *call) {
  return call->matrices->with_vectors ? CUSOLVER_EIG_MODE_VECTOR : CUSOLVER_EIG_MODE_NOVECTOR;
}

#define JACOBI_SVD_ARGUMENTS                                                                                 \
  call->rows, call->columns, call->arguments[0], call->rows, call->arguments[1], (void *)call->scratch,      \
      call->rows, v_scratch(call), call->columns

static Status measure_jacobi_svd(SolverCall *call) {
  measure_vectors(call);
  return TYPED_CUSOLVER(gesvdj_bufferSize, gesvdj_bufferSize, jacobi_job(call),
                        !call->matrices->full_matrices, JACOBI_SVD_ARGUMENTS, &call->needs.work_count,
                        call->context->svd_parameters);
}

static Status jacobi_svd(const SolverCall *call) {
  TRY(TYPED_CUSOLVER(gesvdj, gesvdj, jacobi_job(call), !call->matrices->full_matrices, JACOBI_SVD_ARGUMENTS,
                     call->work, call->needs.work_count, svd_info(call), call->context->svd_parameters));
  return finish_vectors(call);
}

static Status measure_batched_svd(SolverCall *call) {
  measure_vectors(call);
  return TYPED_CUSOLVER(gesvdjBatched_bufferSize, gesvdjBatched_bufferSize, jacobi_job(call),
                        JACOBI_SVD_ARGUMENTS, &call->needs.work_count, call->context->svd_parameters,
                        call->count);
}

static Status batched_svd(const SolverCall *call) {
  TRY(TYPED_CUSOLVER(gesvdjBatched, gesvdjBatched, jacobi_job(call), JACOBI_SVD_ARGUMENTS, call->work,
                     call->needs.work_count, svd_info(call), call->context->svd_parameters, call->count));
  return finish_vectors(call);
}

const SolverMethod *svd_method(const MatrixBatch *matrices) {
  static const SolverMethod SINGLE = {measure_svd, svd, 1, .needs_host = true};
  static const SolverMethod JACOBI = {measure_jacobi_svd, jacobi_svd, 1, .needs_host = true};
  static const SolverMethod BATCHED = {measure_batched_svd, batched_svd, MOST_SMALL_MATRICES};
  if (matrices->batch > 1 && matrices->rows <= LARGEST_BATCHED_JACOBI_SIDE) {
    return &BATCHED;
  }
  // Jacobi's error grows with the side, and on complex numbers passes 100 epsilons before a side of 40.
  return matrices->rows <= LARGEST_JACOBI_SIDE && type_kind(matrices->type) == KIND_FLOAT ? &JACOBI : &SINGLE;
}
