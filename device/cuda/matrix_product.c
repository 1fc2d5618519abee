// Matrix products on cuBLASLt. It is column-major, and so sees each row-major matrix transposed: it is asked
// for result' = right' x left'.
#include <cublasLt.h>

#include "base/integers.h"
#include "base/memory.h"
#include "device/cuda/cuda.h"
#include "device/cuda/data_type.h"
#include "device/matrix_layout.h"
#include "device/tuning.h"

// clang-format off
#define CUBLAS_LT_SYMBOLS(X) \
  X(cublasLtCreate) X(cublasLtDestroy) X(cublasLtGetStatusString) X(cublasLtMatmul) \
  X(cublasLtMatmulDescInit_internal) X(cublasLtMatmulDescSetAttribute) \
  X(cublasLtMatrixLayoutInit_internal) X(cublasLtMatrixLayoutSetAttribute) \
  X(cublasLtMatmulPreferenceInit_internal) X(cublasLtMatmulPreferenceSetAttribute) \
  X(cublasLtMatmulAlgoGetHeuristic) X(cublasLtGetVersion)
// clang-format on

static struct { CUBLAS_LT_SYMBOLS(SYMBOL_POINTER) } cublas;

static SharedLibrary library =
    SHARED_LIBRARY("libcublasLt.so." CUDA_MAJOR_VERSION, CUBLAS_LT_SYMBOLS, cublas);

#define CUBLAS(function, ...) cublas_status(cublas.function(__VA_ARGS__), #function)
#define SET_ATTRIBUTE(function, object, name, Type, value)                                                   \
  CUBLAS(function, object, name, &(Type){value}, sizeof(Type))

enum { LEFT, RIGHT, RESULT };
enum { BIAS_ARGUMENT = 2 };
enum { MOST_WORKSPACE_BYTES = 32 << 20, TUNED_CANDIDATES = 4 };

// Multiply-adds from which a product repays its tuning. cuBLASLt's first choice is seldom beaten, and each
// further algorithm takes milliseconds to load.
#define LEAST_TUNED_WORK 0x1p36

typedef struct {
  cublasLtMatmulDescOpaque_t operation;
  cublasLtMatrixLayoutOpaque_t layouts[RESULT + 1];
  cublasLtMatmulHeuristicResult_t algorithm;
} Plan;

static Status cublas_status(cublasStatus_t result, const char *function) {
  if (result == CUBLAS_STATUS_SUCCESS) {
    return NULL;
  }
  return status_error(result == CUBLAS_STATUS_ALLOC_FAILED ? STATUS_OUT_OF_MEMORY : STATUS_INTERNAL, "%s: %s",
                      function, cublas.cublasLtGetStatusString(result));
}

static bool is_double(const MatrixProduct *product) {
  return type_real_part(product->operand_type) == TYPE_F64;
}

static cublasLtEpilogue_t epilogue_of(const Epilogue *epilogue) {
  static const cublasLtEpilogue_t EPILOGUES[][2] = {
      [ACTIVATION_NONE] = {CUBLASLT_EPILOGUE_DEFAULT, CUBLASLT_EPILOGUE_BIAS},
      [ACTIVATION_RELU] = {CUBLASLT_EPILOGUE_RELU, CUBLASLT_EPILOGUE_RELU_BIAS},
      [ACTIVATION_GELU] = {CUBLASLT_EPILOGUE_GELU, CUBLASLT_EPILOGUE_GELU_BIAS},
  };
  return EPILOGUES[epilogue->activation][epilogue->adds_bias];
}

static Status describe_operation(const MatrixProduct *product, cublasLtMatmulDesc_t operation) {
  bool is_narrow = type_bits(product->operand_type) < type_bits(TYPE_F32);
  cublasComputeType_t arithmetic =
      product->allow_tf32 && !is_narrow ? CUBLAS_COMPUTE_32F_FAST_TF32 : CUBLAS_COMPUTE_32F;
  TRY(CUBLAS(cublasLtMatmulDescInit_internal, operation, sizeof *operation,
             is_double(product) ? CUBLAS_COMPUTE_64F : arithmetic,
             data_type(is_narrow ? TYPE_F32 : product->operand_type)));
  TRY(SET_ATTRIBUTE(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_EPILOGUE, uint32_t,
                    epilogue_of(&product->epilogue)));
  TRY(SET_ATTRIBUTE(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSA, int32_t,
                    matrix_layout(product->right, product->columns).is_transposed ? CUBLAS_OP_T
                                                                                  : CUBLAS_OP_N));
  return SET_ATTRIBUTE(cublasLtMatmulDescSetAttribute, operation, CUBLASLT_MATMUL_DESC_TRANSB, int32_t,
                       matrix_layout(product->left, product->depth).is_transposed ? CUBLAS_OP_T
                                                                                  : CUBLAS_OP_N);
}

typedef struct {
  ElementType type;
  int64_t rows;
  int64_t columns;
  MatrixStrides strides;
} Matrix;

static Matrix matrix_of(const MatrixProduct *product, int argument) {
  if (argument == LEFT) {
    return (Matrix){product->operand_type, product->rows, product->depth, product->left};
  }
  if (argument == RIGHT) {
    return (Matrix){product->operand_type, product->depth, product->columns, product->right};
  }
  return (Matrix){product->result_type,
                  product->rows,
                  product->columns,
                  {product->rows * product->columns, product->columns, 1}};
}

static Status describe_matrix(Matrix matrix, int64_t batch, cublasLtMatrixLayout_t description) {
  MatrixLayout layout = matrix_layout(matrix.strides, matrix.columns);
  TRY(CUBLAS(cublasLtMatrixLayoutInit_internal, description, sizeof *description, data_type(matrix.type),
             layout.is_transposed ? matrix.rows : matrix.columns,
             layout.is_transposed ? matrix.columns : matrix.rows, layout.leading));
  if (batch == 1) {
    return NULL;
  }
  TRY(SET_ATTRIBUTE(cublasLtMatrixLayoutSetAttribute, description, CUBLASLT_MATRIX_LAYOUT_BATCH_COUNT,
                    int32_t, batch));
  return SET_ATTRIBUTE(cublasLtMatrixLayoutSetAttribute, description,
                       CUBLASLT_MATRIX_LAYOUT_STRIDED_BATCH_OFFSET, int64_t, matrix.strides.batch);
}

// The matrix that is added lies just before the result. Without one, the result stands in for it.
static int addend_argument(const PreparedCall *prepared) {
  return prepared->argument_count - 1 - prepared->call->product.epilogue.adds_matrix;
}

// What every matrix of an argument's batch has.
static uint32_t alignment_of(const PreparedCall *prepared, int argument) {
  const MatrixProduct *product = &prepared->call->product;
  Matrix matrix = matrix_of(product, argument);
  int64_t step = product->batch > 1 ? matrix.strides.batch * type_bytes(matrix.type) : 0;
  return common_divisor(prepared->alignments[argument], step);
}

static Status describe_preference(const PreparedCall *prepared, cublasLtMatmulPreference_t preference) {
  TRY(CUBLAS(cublasLtMatmulPreferenceInit_internal, preference, sizeof *preference));
  const struct {
    cublasLtMatmulPreferenceAttributes_t name;
    uint32_t value;
  } settings[] = {
      // Partial sums then go through the workspace, in a fixed order and at full precision.
      {CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_A_BYTES, alignment_of(prepared, RIGHT)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_B_BYTES, alignment_of(prepared, LEFT)},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_C_BYTES, alignment_of(prepared, addend_argument(prepared))},
      {CUBLASLT_MATMUL_PREF_MIN_ALIGNMENT_D_BYTES, alignment_of(prepared, prepared->argument_count - 1)},
  };
  for (int position = 0; position < COUNT_OF(settings); position++) {
    TRY(SET_ATTRIBUTE(cublasLtMatmulPreferenceSetAttribute, preference, settings[position].name, uint32_t,
                      settings[position].value));
  }
  return SET_ATTRIBUTE(cublasLtMatmulPreferenceSetAttribute, preference,
                       CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES, uint64_t, MOST_WORKSPACE_BYTES);
}

static void destroy_context(void *handle) {
  cublas.cublasLtDestroy(handle);
}

static Status start_context(LibraryContext *context) {
  TRY(shared_library_load(&library));
  if (context->handle) {
    return NULL;
  }
  context->destroy = destroy_context;
  return CUBLAS(cublasLtCreate, (cublasLtHandle_t *)&context->handle);
}

static Status multiply(const PreparedCall *prepared, const cublasLtMatmulHeuristicResult_t *algorithm,
                       Stream *stream, void *const *arguments, void *workspace) {
  // Each serves as a real number and as a complex one.
  static const float FLOAT_ONE[2] = {1};
  static const double DOUBLE_ONE[2] = {1};
  static const double ZERO[2] = {0};
  USE_CONTEXT(stream->device);
  const MatrixProduct *product = &prepared->call->product;
  Plan *plan = prepared->state;
  cublasLtMatmulDescOpaque_t operation = plan->operation; // Threads may issue one call at once.
  if (product->epilogue.adds_bias) {
    TRY(SET_ATTRIBUTE(cublasLtMatmulDescSetAttribute, &operation, CUBLASLT_MATMUL_DESC_BIAS_POINTER, void *,
                      arguments[BIAS_ARGUMENT]));
  }
  const void *one = is_double(product) ? (const void *)DOUBLE_ONE : FLOAT_ONE;
  return CUBLAS(cublasLtMatmul, ((CudaDevice *)stream->device)->products.handle, &operation, one,
                arguments[RIGHT], &plan->layouts[RIGHT], arguments[LEFT], &plan->layouts[LEFT],
                product->epilogue.adds_matrix ? one : ZERO, arguments[addend_argument(prepared)],
                &plan->layouts[RESULT], arguments[prepared->argument_count - 1], &plan->layouts[RESULT],
                &algorithm->algo, workspace, algorithm->workspaceSize, cuda_stream(stream));
}

typedef struct {
  const PreparedCall *prepared;
  int count;
  cublasLtMatmulHeuristicResult_t items[MOST_CANDIDATES];
} Algorithms;

static Status list_algorithms(const PreparedCall *prepared, int wanted, Algorithms *out_algorithms) {
  Plan *plan = prepared->state;
  *out_algorithms = (Algorithms){prepared};
  cublasLtMatmulPreferenceOpaque_t preference;
  TRY(describe_preference(prepared, &preference));
  TRY(CUBLAS(cublasLtMatmulAlgoGetHeuristic, ((CudaDevice *)prepared->device)->products.handle,
             &plan->operation, &plan->layouts[RIGHT], &plan->layouts[LEFT], &plan->layouts[RESULT],
             &plan->layouts[RESULT], &preference, wanted, out_algorithms->items, &out_algorithms->count));
  return out_algorithms->count
             ? NULL
             : status_error(STATUS_UNSUPPORTED, "cuBLASLt has no algorithm for this product");
}

static Status issue_candidate(void *context, int candidate, Stream *stream, void *const *arguments,
                              void *workspace) {
  const Algorithms *algorithms = context;
  return multiply(algorithms->prepared, &algorithms->items[candidate], stream, arguments, workspace);
}

static bool repays_tuning(const MatrixProduct *product) {
  double work = (double)(product->batch * product->rows * product->columns) * (double)product->depth;
  return work >= LEAST_TUNED_WORK && type_kind(product->operand_type) == KIND_FLOAT;
}

// The choice is cached under the product and the list, so it is always one of today's candidates.
static int choose_algorithm(Algorithms *algorithms, Stream *stream) {
  const PreparedCall *prepared = algorithms->prepared;
  Candidates candidates = {prepared, prepared->call->product.operand_type, algorithms->count,
                           .issue = issue_candidate, .context = algorithms};
  Text description = {0};
  text_append(&description, "cuBLASLt %zu on %s:", cublas.cublasLtGetVersion(), prepared->device->name);
  library_call_summarise(&description, prepared->call);
  FOR_EACH (algorithm, *algorithms) {
    candidates.workspace_bytes[algorithm_position] = (int64_t)algorithm.workspaceSize;
    text_append_bytes(&description, &algorithm.algo, sizeof algorithm.algo);
  }
  Digest key = digest_of(description.bytes, description.length);
  text_free(&description);
  return tuning_recall_or_choose(&candidates, key, stream);
}

static Status make_plan(PreparedCall *prepared, Stream *stream) {
  Plan *plan = prepared->state;
  TRY(start_context(&((CudaDevice *)prepared->device)->products));
  const MatrixProduct *product = &prepared->call->product;
  TRY(describe_operation(product, &plan->operation));
  // A slice has fewer multiprocessors than the library finds on its card.
  TRY(SET_ATTRIBUTE(cublasLtMatmulDescSetAttribute, &plan->operation, CUBLASLT_MATMUL_DESC_SM_COUNT_TARGET,
                    int32_t, prepared->device->target.processors));
  for (int argument = LEFT; argument <= RESULT; argument++) {
    TRY(describe_matrix(matrix_of(product, argument), product->batch, &plan->layouts[argument]));
  }
  Algorithms algorithms;
  TRY(list_algorithms(prepared, repays_tuning(product) ? TUNED_CANDIDATES : 1, &algorithms));
  plan->algorithm = algorithms.items[algorithms.count > 1 ? choose_algorithm(&algorithms, stream) : 0];
  prepared->workspace_bytes = (int64_t)plan->algorithm.workspaceSize;
  return NULL;
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  USE_CONTEXT(stream->device);
  prepared->state = memory_allocate(sizeof(Plan));
  Status status = make_plan(prepared, stream);
  if (status) {
    memory_free(prepared->state);
  }
  return status;
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  const Plan *plan = prepared->state;
  return multiply(prepared, &plan->algorithm, stream, arguments, workspace);
}

static void release(PreparedCall *prepared) {
  memory_free(prepared->state);
}

const Routine cuda_matrix_product = {prepare, issue, release, &library};
