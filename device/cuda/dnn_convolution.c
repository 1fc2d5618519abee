// A convolution's pass as a graph of one operation.
#include "device/cuda/dnn_graph.h"

// cuDNN takes no fewer spatial dimensions. One of size 1 goes in front.
enum { LEAST_RANK = 2 };

enum { INPUT, FILTER, OUTPUT, ARRAY_COUNT };

static const struct {
  int kind;
  int settings;
  int alpha;
  int beta;
  int arrays[ARRAY_COUNT];
  int arguments[ARRAY_COUNT];
} PASSES[] = {
    [CONVOLUTION_FORWARD] = {DNN_BACKEND_OPERATION_CONVOLUTION_FORWARD_DESCRIPTOR,
                             DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_CONV_DESC,
                             DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_ALPHA,
                             DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_BETA,
                             {DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_X,
                              DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_W,
                              DNN_ATTR_OPERATION_CONVOLUTION_FORWARD_Y},
                             {0, 1, 2}},
    [CONVOLUTION_INPUT_GRADIENT] = {DNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_DATA_DESCRIPTOR,
                                    DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_CONV_DESC,
                                    DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_ALPHA,
                                    DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_BETA,
                                    {DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DX,
                                     DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_W,
                                     DNN_ATTR_OPERATION_CONVOLUTION_BWD_DATA_DY},
                                    {2, 1, 0}},
    [CONVOLUTION_FILTER_GRADIENT] = {DNN_BACKEND_OPERATION_CONVOLUTION_BACKWARD_FILTER_DESCRIPTOR,
                                     DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_CONV_DESC,
                                     DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_ALPHA,
                                     DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_BETA,
                                     {DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_X,
                                      DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DW,
                                      DNN_ATTR_OPERATION_CONVOLUTION_BWD_FILTER_DY},
                                     {0, 2, 1}},
};

typedef struct {
  int count;
  int64_t items[MAX_CONVOLUTION_RANK];
} SpatialList;

static SpatialList spatial_list(const LibraryConvolution *convolution, const int64_t *items,
                                int64_t in_front) {
  SpatialList list = {convolution->rank < LEAST_RANK, {in_front}};
  for (int axis = 0; axis < convolution->rank; axis++) {
    list.items[list.count++] = items[axis];
  }
  return list;
}

// cuDNN lists the features second, and the strides put them last.
static TensorLayout features_last(const LibraryConvolution *convolution, int64_t outer, const int64_t *sizes,
                                  int64_t features) {
  SpatialList spatial = spatial_list(convolution, sizes, 1);
  TensorLayout layout = {2 + spatial.count, {outer, features}, {features, 1}};
  for (int axis = spatial.count - 1; axis >= 0; axis--) {
    layout.sizes[2 + axis] = spatial.items[axis];
    layout.strides[2 + axis] = layout.strides[0];
    layout.strides[0] *= spatial.items[axis];
  }
  return layout;
}

static DnnDescriptor describe_settings(DnnGraph *graph, const LibraryConvolution *convolution) {
  SpatialList padding = spatial_list(convolution, convolution->padding, 0);
  SpatialList strides = spatial_list(convolution, convolution->strides, 1);
  SpatialList dilations = spatial_list(convolution, convolution->dilations, 1);
  DnnDescriptor settings = dnn_begin(graph, DNN_BACKEND_CONVOLUTION_DESCRIPTOR);
  dnn_set_number(graph, settings, DNN_ATTR_CONVOLUTION_COMP_TYPE, DNN_TYPE_DATA_TYPE, DNN_DATA_FLOAT);
  dnn_set_number(graph, settings, DNN_ATTR_CONVOLUTION_CONV_MODE, DNN_TYPE_CONVOLUTION_MODE,
                 DNN_CROSS_CORRELATION);
  dnn_set_integers(graph, settings, DNN_ATTR_CONVOLUTION_SPATIAL_DIMS, 1, &(int64_t){padding.count});
  dnn_set_integers(graph, settings, DNN_ATTR_CONVOLUTION_PRE_PADDINGS, padding.count, padding.items);
  dnn_set_integers(graph, settings, DNN_ATTR_CONVOLUTION_POST_PADDINGS, padding.count, padding.items);
  dnn_set_integers(graph, settings, DNN_ATTR_CONVOLUTION_FILTER_STRIDES, strides.count, strides.items);
  dnn_set_integers(graph, settings, DNN_ATTR_CONVOLUTION_DILATIONS, dilations.count, dilations.items);
  return dnn_finish(graph, settings);
}

void describe_convolution(DnnGraph *graph, const LibraryConvolution *convolution) {
  const TensorLayout layouts[] = {
      [INPUT] = features_last(convolution, convolution->batch, convolution->input_sizes,
                              convolution->input_features),
      [FILTER] = features_last(convolution, convolution->output_features, convolution->filter_sizes,
                               convolution->input_features / convolution->groups),
      [OUTPUT] = features_last(convolution, convolution->batch, convolution->output_sizes,
                               convolution->output_features),
  };
  ConvolutionPass pass = convolution->pass;
  DnnDescriptor operation = dnn_begin(graph, PASSES[pass].kind);
  for (int array = INPUT; array < ARRAY_COUNT; array++) {
    Tensor tensor = dnn_argument(graph, PASSES[pass].arguments[array], convolution->type, layouts[array]);
    dnn_set_descriptor(graph, operation, PASSES[pass].arrays[array], tensor.descriptor);
  }
  dnn_set_descriptor(graph, operation, PASSES[pass].settings, describe_settings(graph, convolution));
  dnn_set_real(graph, operation, PASSES[pass].alpha, 1);
  dnn_set_real(graph, operation, PASSES[pass].beta, 0);
  dnn_add_operation(graph, operation);
  graph->forbids_tensor_cores = convolution->type == TYPE_F32 && !convolution->allow_tf32;
}
