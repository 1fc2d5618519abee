// The passes of a convolution as plain loops. It refuses sizes that cuDNN would.
#include <string.h>

#include "tests/shim/shim.h"

enum { INPUT, FILTER, OUTPUT, ARRAY_COUNT };

// The two arrays that a pass reads, and the one that it writes.
static const int ROLES[][ARRAY_COUNT] = {[CONVOLUTION_FORWARD] = {INPUT, FILTER, OUTPUT},
                                         [CONVOLUTION_INPUT_GRADIENT] = {OUTPUT, FILTER, INPUT},
                                         [CONVOLUTION_FILTER_GRADIENT] = {INPUT, OUTPUT, FILTER}};

static int64_t volume(const LibraryConvolution *convolution, const int64_t *sizes) {
  int64_t product = 1;
  for (int axis = 0; axis < convolution->rank; axis++) {
    product *= sizes[axis];
  }
  return product;
}

static int64_t result_count(const LibraryConvolution *convolution) {
  const int64_t counts[] = {
      [INPUT] =
          convolution->batch * volume(convolution, convolution->input_sizes) * convolution->input_features,
      [FILTER] = convolution->output_features * volume(convolution, convolution->filter_sizes) *
                 convolution->input_features / convolution->groups,
      [OUTPUT] =
          convolution->batch * volume(convolution, convolution->output_sizes) * convolution->output_features,
  };
  return counts[ROLES[convolution->pass][2]];
}

// The pixel of the input that a tap of a window reads, or -1 in the padding. Windows run on through the
// batch.
static int64_t input_pixel(const LibraryConvolution *convolution, int64_t window, int64_t tap) {
  int64_t pixel = 0;
  int64_t stride = 1;
  for (int axis = convolution->rank - 1; axis >= 0; axis--) {
    int64_t coordinate = window % convolution->output_sizes[axis] * convolution->strides[axis] +
                         tap % convolution->filter_sizes[axis] * convolution->dilations[axis] -
                         convolution->padding[axis];
    if (coordinate < 0 || coordinate >= convolution->input_sizes[axis]) {
      return -1;
    }
    pixel += coordinate * stride;
    stride *= convolution->input_sizes[axis];
    window /= convolution->output_sizes[axis];
    tap /= convolution->filter_sizes[axis];
  }
  return window * stride + pixel;
}

static void add_tap(const LibraryConvolution *convolution, void *const *arguments, int64_t window,
                    int64_t tap, float *sums) {
  const int *roles = ROLES[convolution->pass];
  int64_t pixel = input_pixel(convolution, window, tap);
  int64_t depth = convolution->input_features / convolution->groups;
  int64_t taps = volume(convolution, convolution->filter_sizes);
  for (int64_t output = 0; pixel >= 0 && output < convolution->output_features; output++) {
    int64_t group = output / (convolution->output_features / convolution->groups);
    for (int64_t step = 0; step < depth; step++) {
      const int64_t places[] = {[INPUT] = pixel * convolution->input_features + group * depth + step,
                                [FILTER] = (output * taps + tap) * depth + step,
                                [OUTPUT] = window * convolution->output_features + output};
      sums[places[roles[2]]] += (float)(load_real(convolution->type, arguments[0], places[roles[0]]) *
                                        load_real(convolution->type, arguments[1], places[roles[1]]));
    }
  }
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  (void)stream;
  const LibraryConvolution *convolution = &prepared->call->convolution;
  for (int axis = 0; axis < convolution->rank; axis++) {
    int64_t span = (convolution->filter_sizes[axis] - 1) * convolution->dilations[axis] + 1;
    int64_t room = convolution->input_sizes[axis] + 2 * convolution->padding[axis] - span;
    if (room < 0 || room / convolution->strides[axis] + 1 != convolution->output_sizes[axis]) {
      return status_error(STATUS_INTERNAL, "a convolution's output is not as many windows as fit");
    }
  }
  prepared->workspace_bytes = result_count(convolution) * type_bytes(TYPE_F32);
  return NULL;
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  (void)stream;
  const LibraryConvolution *convolution = &prepared->call->convolution;
  float *sums = memset(workspace, 0, prepared->workspace_bytes);
  int64_t windows = convolution->batch * volume(convolution, convolution->output_sizes);
  for (int64_t window = 0; window < windows; window++) {
    for (int64_t tap = 0; tap < volume(convolution, convolution->filter_sizes); tap++) {
      add_tap(convolution, arguments, window, tap, sums);
    }
  }
  for (int64_t position = 0; position < result_count(convolution); position++) {
    store_real(convolution->type, arguments[2], position, sums[position]);
  }
  return NULL;
}

const Routine shim_convolution = {.prepare = prepare, .issue = issue};
