#include "device/cuda/dnn_graph.h"

#include "base/integers.h"
#include "device/memory.h"

enum { SCALAR_RANK = 4 };

Dnn dnn;
SharedLibrary dnn_library = SHARED_LIBRARY("libcudnn.so.9", DNN_SYMBOLS, dnn);

Status dnn_status(int result, const char *function) {
  return result == DNN_STATUS_SUCCESS
             ? NULL
             : status_error(STATUS_INTERNAL, "%s: %s", function, dnn.cudnnGetErrorString(result));
}

void dnn_graph_destroy(DnnGraph *graph) {
  FOR_EACH (descriptor, graph->descriptors) {
    dnn.cudnnBackendDestroyDescriptor(descriptor);
  }
  status_free(graph->status);
  text_free(&graph->signature);
  arena_destroy(graph->arena);
}

DnnDescriptor dnn_begin(DnnGraph *graph, int kind) {
  DnnDescriptor descriptor = NULL;
  graph->status = graph->status ? graph->status : DNN(cudnnBackendCreateDescriptor, kind, &descriptor);
  if (descriptor) {
    VECTOR_PUSH(graph->arena, graph->descriptors, descriptor);
  }
  return descriptor;
}

void dnn_set(DnnGraph *graph, DnnDescriptor descriptor, int name, int type, int count, const void *items) {
  graph->status =
      graph->status ? graph->status : DNN(cudnnBackendSetAttribute, descriptor, name, type, count, items);
  text_append(&graph->signature, "\n%d:", name);
}

void dnn_set_number(DnnGraph *graph, DnnDescriptor descriptor, int name, int type, int number) {
  dnn_set(graph, descriptor, name, type, 1, &number);
  text_append(&graph->signature, "%d", number);
}

void dnn_set_real(DnnGraph *graph, DnnDescriptor descriptor, int name, float real) {
  dnn_set(graph, descriptor, name, DNN_TYPE_FLOAT, 1, &real);
  text_append_bytes(&graph->signature, &real, sizeof real);
}

void dnn_set_integers(DnnGraph *graph, DnnDescriptor descriptor, int name, int count,
                      const int64_t *integers) {
  dnn_set(graph, descriptor, name, DNN_TYPE_INT64, count, integers);
  text_append_bytes(&graph->signature, integers, count * sizeof *integers);
}

void dnn_set_descriptor(DnnGraph *graph, DnnDescriptor descriptor, int name, DnnDescriptor value) {
  dnn_set(graph, descriptor, name, DNN_TYPE_BACKEND_DESCRIPTOR, 1, (const void *)&value);
  FOR_EACH (known, graph->descriptors) {
    if (known == value) {
      text_append(&graph->signature, "%d", known_position);
    }
  }
}

DnnDescriptor dnn_finish(DnnGraph *graph, DnnDescriptor descriptor) {
  graph->status = graph->status ? graph->status : DNN(cudnnBackendFinalize, descriptor);
  return descriptor;
}

void dnn_add_operation(DnnGraph *graph, DnnDescriptor operation) {
  VECTOR_PUSH(graph->arena, graph->operations, dnn_finish(graph, operation));
}

static void set_type(DnnGraph *graph, DnnDescriptor descriptor, int name, ElementType type) {
  static const int TYPES[TYPE_COUNT] = {[TYPE_BOOL] = DNN_DATA_BOOLEAN,
                                        [TYPE_S32] = DNN_DATA_INT32,
                                        [TYPE_F16] = DNN_DATA_HALF,
                                        [TYPE_BF16] = DNN_DATA_BFLOAT16,
                                        [TYPE_F32] = DNN_DATA_FLOAT};
  dnn_set_number(graph, descriptor, name, DNN_TYPE_DATA_TYPE, TYPES[type]);
}

static void set_flag(DnnGraph *graph, DnnDescriptor descriptor, int name) {
  dnn_set(graph, descriptor, name, DNN_TYPE_BOOLEAN, 1, &(bool){true});
}

// It is virtual unless it has a binding.
static Tensor make_tensor(DnnGraph *graph, ElementType type, TensorLayout layout, const Binding *binding) {
  int64_t stride = layout.strides[0] ? 0 : 1;
  for (int axis = layout.rank - 1; stride && axis >= 0; axis--) {
    layout.strides[axis] = stride;
    stride *= layout.sizes[axis];
  }
  DnnDescriptor tensor = dnn_begin(graph, DNN_BACKEND_TENSOR_DESCRIPTOR);
  int64_t id = graph->descriptors.count;
  set_type(graph, tensor, DNN_ATTR_TENSOR_DATA_TYPE, type);
  dnn_set_integers(graph, tensor, DNN_ATTR_TENSOR_DIMENSIONS, layout.rank, layout.sizes);
  dnn_set_integers(graph, tensor, DNN_ATTR_TENSOR_STRIDES, layout.rank, layout.strides);
  dnn_set_integers(graph, tensor, DNN_ATTR_TENSOR_UNIQUE_ID, 1, &id);
  dnn_set_integers(graph, tensor, DNN_ATTR_TENSOR_BYTE_ALIGNMENT, 1, &(int64_t){DNN_ALIGNMENT});
  if (!binding || binding->kind == BOUND_TO_SCALAR) {
    set_flag(graph, tensor, binding ? DNN_ATTR_TENSOR_IS_BY_VALUE : DNN_ATTR_TENSOR_IS_VIRTUAL);
  }
  if (binding) {
    Binding *added = &graph->bindings.items[graph->bindings.count++];
    *added = *binding;
    added->id = id;
  }
  return (Tensor){dnn_finish(graph, tensor), layout};
}

Tensor dnn_argument(DnnGraph *graph, int argument, ElementType type, TensorLayout layout) {
  return make_tensor(graph, type, layout, &(Binding){.kind = BOUND_TO_ARGUMENT, .argument = argument});
}

Tensor dnn_scratch(DnnGraph *graph, TensorLayout layout) {
  Tensor tensor = make_tensor(graph, TYPE_F32, layout, &(Binding){.kind = BOUND_TO_SCRATCH});
  int64_t count = tensor.layout.sizes[0] * tensor.layout.strides[0];
  graph->bindings.scratch_bytes = round_up(count * type_bytes(TYPE_F32), ALLOCATION_ALIGNMENT);
  return tensor;
}

Tensor dnn_virtual(DnnGraph *graph, ElementType type, TensorLayout layout) {
  return make_tensor(graph, type, layout, NULL);
}

static const TensorLayout SCALAR = {SCALAR_RANK, {1, 1, 1, 1}};

Tensor dnn_real(DnnGraph *graph, float real) {
  return make_tensor(graph, TYPE_F32, SCALAR, &(Binding){.kind = BOUND_TO_SCALAR, .scalar.real = real});
}

Tensor dnn_integer(DnnGraph *graph, int32_t integer) {
  return make_tensor(graph, TYPE_S32, SCALAR, &(Binding){.kind = BOUND_TO_SCALAR, .scalar.integer = integer});
}

Tensor dnn_pointwise(DnnGraph *graph, Pointwise pointwise, const Tensor *operands, int count, Tensor result) {
  static const int OPERANDS[] = {DNN_ATTR_OPERATION_POINTWISE_XDESC, DNN_ATTR_OPERATION_POINTWISE_BDESC,
                                 DNN_ATTR_OPERATION_POINTWISE_TDESC};
  DnnDescriptor settings = dnn_begin(graph, DNN_BACKEND_POINTWISE_DESCRIPTOR);
  dnn_set_number(graph, settings, DNN_ATTR_POINTWISE_MODE, DNN_TYPE_POINTWISE_MODE, pointwise.mode);
  set_type(graph, settings, DNN_ATTR_POINTWISE_MATH_PREC, pointwise.arithmetic);
  if (pointwise.axis) {
    dnn_set_integers(graph, settings, DNN_ATTR_POINTWISE_AXIS, 1, &pointwise.axis);
  }
  DnnDescriptor operation = dnn_begin(graph, DNN_BACKEND_OPERATION_POINTWISE_DESCRIPTOR);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_POINTWISE_PW_DESCRIPTOR,
                     dnn_finish(graph, settings));
  for (int position = 0; position < count && position < COUNT_OF(OPERANDS); position++) {
    dnn_set_descriptor(graph, operation, OPERANDS[position], operands[position].descriptor);
  }
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_POINTWISE_YDESC, result.descriptor);
  dnn_add_operation(graph, operation);
  return result;
}

Tensor dnn_reduce(DnnGraph *graph, int combiner, Tensor operand, Tensor result) {
  DnnDescriptor settings = dnn_begin(graph, DNN_BACKEND_REDUCTION_DESCRIPTOR);
  dnn_set_number(graph, settings, DNN_ATTR_REDUCTION_OPERATOR, DNN_TYPE_REDUCTION_OPERATOR_TYPE, combiner);
  set_type(graph, settings, DNN_ATTR_REDUCTION_COMP_TYPE, TYPE_F32);
  DnnDescriptor operation = dnn_begin(graph, DNN_BACKEND_OPERATION_REDUCTION_DESCRIPTOR);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_REDUCTION_DESC, dnn_finish(graph, settings));
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_REDUCTION_XDESC, operand.descriptor);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_REDUCTION_YDESC, result.descriptor);
  dnn_add_operation(graph, operation);
  return result;
}

Tensor dnn_multiply_matrices(DnnGraph *graph, Tensor left, Tensor right, Tensor result) {
  DnnDescriptor settings = dnn_begin(graph, DNN_BACKEND_MATMUL_DESCRIPTOR);
  set_type(graph, settings, DNN_ATTR_MATMUL_COMP_TYPE, TYPE_F32);
  DnnDescriptor operation = dnn_begin(graph, DNN_BACKEND_OPERATION_MATMUL_DESCRIPTOR);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_MATMUL_DESC, dnn_finish(graph, settings));
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_MATMUL_ADESC, left.descriptor);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_MATMUL_BDESC, right.descriptor);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_MATMUL_CDESC, result.descriptor);
  dnn_add_operation(graph, operation);
  return result;
}

Tensor dnn_reshape(DnnGraph *graph, Tensor operand, Tensor result) {
  DnnDescriptor operation = dnn_begin(graph, DNN_BACKEND_OPERATION_RESHAPE_DESCRIPTOR);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_RESHAPE_XDESC, operand.descriptor);
  dnn_set_descriptor(graph, operation, DNN_ATTR_OPERATION_RESHAPE_YDESC, result.descriptor);
  dnn_add_operation(graph, operation);
  return result;
}
