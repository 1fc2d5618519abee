// Describes one call to cuDNN as a graph of operations on tensors. A graph is used by one thread, and keeps
// its first failure, so that describing needs no checks on the way.
#pragma once

#include "base/arena.h"
#include "base/text.h"
#include "base/vector.h"
#include "device/cuda/dnn_abi.h"
#include "device/routine.h"

// Usable once `dnn_library` is loaded.
extern Dnn dnn;
extern SharedLibrary dnn_library;

Status dnn_status(int result, const char *function);
#define DNN(function, ...) dnn_status(dnn.function(__VA_ARGS__), #function)

enum { MAX_TENSOR_RANK = 2 + MAX_CONVOLUTION_RANK, MOST_BINDINGS = 20, DNN_ALIGNMENT = 16 };

// Without strides it is dense and row-major.
typedef struct {
  int rank;
  int64_t sizes[MAX_TENSOR_RANK];
  int64_t strides[MAX_TENSOR_RANK];
} TensorLayout;

typedef struct {
  DnnDescriptor descriptor;
  TensorLayout layout;
} Tensor;

// Where a tensor that is not virtual lies when the graph runs.
typedef struct {
  int64_t id;
  enum { BOUND_TO_ARGUMENT, BOUND_TO_SCRATCH, BOUND_TO_SCALAR } kind;
  int argument;
  union {
    float real;
    int32_t integer;
  } scalar;
} Binding;

typedef struct {
  int count;
  Binding items[MOST_BINDINGS];
  int64_t scratch_bytes; // It comes first in the call's workspace.
} Bindings;

typedef struct {
  Arena *arena;
  Status status;
  Text signature;                    // All that was said to cuDNN, but for the values of scalars.
  VECTOR(DnnDescriptor) descriptors; // Owned.
  VECTOR(DnnDescriptor) operations;
  Bindings bindings;
  bool forbids_tensor_cores; // They round f32 to TF32.
} DnnGraph;

void dnn_graph_destroy(DnnGraph *graph); // It frees the failure too.

// Descriptors. `dnn_finish` returns its argument.
DnnDescriptor dnn_begin(DnnGraph *graph, int kind);
// The items are left out of the signature.
void dnn_set(DnnGraph *graph, DnnDescriptor descriptor, int name, int type, int count, const void *items);
void dnn_set_number(DnnGraph *graph, DnnDescriptor descriptor, int name, int type, int number);
void dnn_set_real(DnnGraph *graph, DnnDescriptor descriptor, int name, float real);
void dnn_set_integers(DnnGraph *graph, DnnDescriptor descriptor, int name, int count,
                      const int64_t *integers);
void dnn_set_descriptor(DnnGraph *graph, DnnDescriptor descriptor, int name, DnnDescriptor value);
DnnDescriptor dnn_finish(DnnGraph *graph, DnnDescriptor descriptor);
void dnn_add_operation(DnnGraph *graph, DnnDescriptor operation); // Finishes it.

// Tensors. A graph has at most one in scratch memory, of f32.
Tensor dnn_argument(DnnGraph *graph, int argument, ElementType type, TensorLayout layout);
Tensor dnn_scratch(DnnGraph *graph, TensorLayout layout);
Tensor dnn_virtual(DnnGraph *graph, ElementType type, TensorLayout layout);
Tensor dnn_real(DnnGraph *graph, float real);
Tensor dnn_integer(DnnGraph *graph, int32_t integer);

// Operations. Each returns the `result` that it is given.
typedef struct {
  int mode;
  ElementType arithmetic;
  int64_t axis; // For an index.
} Pointwise;

Tensor dnn_pointwise(DnnGraph *graph, Pointwise pointwise, const Tensor *operands, int count, Tensor result);
Tensor dnn_reduce(DnnGraph *graph, int combiner, Tensor operand, Tensor result);
Tensor dnn_multiply_matrices(DnnGraph *graph, Tensor left, Tensor right, Tensor result);
Tensor dnn_reshape(DnnGraph *graph, Tensor operand, Tensor result);

// dnn_attention.c and dnn_convolution.c

void describe_attention(DnnGraph *graph, const Attention *attention);
void describe_attention_gradient(DnnGraph *graph, const Attention *attention);
void describe_convolution(DnnGraph *graph, const LibraryConvolution *convolution);
