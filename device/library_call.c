#include "device/library_call.h"

#include <inttypes.h>

static void summarise_product(Text *text, const MatrixProduct *product) {
  static const char *const ACTIVATIONS[] = {
      [ACTIVATION_NONE] = "", [ACTIVATION_RELU] = ", ReLU", [ACTIVATION_GELU] = ", GELU"};
  text_append(text, " product of %s, batch %" PRId64 ", %" PRId64 " x %" PRId64 " x %" PRId64 "%s%s%s",
              type_name(product->operand_type), product->batch, product->rows, product->depth,
              product->columns, product->epilogue.adds_bias ? ", plus a bias" : "",
              product->epilogue.adds_matrix ? ", plus a matrix" : "",
              ACTIVATIONS[product->epilogue.activation]);
}

static void summarise_attention(Text *text, const char *name, const Attention *attention) {
  const Scoring *scoring = &attention->scoring;
  bool has_band = scoring->lowest_diagonal != -ANY_DIAGONAL || scoring->highest_diagonal != ANY_DIAGONAL;
  text_append(text,
              " %s of %s, batch %" PRId64 ", %" PRId64 " heads, %" PRId64 " queries, %" PRId64 " keys%s%s%s",
              name, type_name(attention->type), attention->rows.batch, attention->rows.heads,
              attention->rows.queries, attention->keys, has_band ? ", in a band" : "",
              scoring->has_limits ? ", masked" : "", scoring->has_bias ? ", with a bias" : "");
}

static void append_sizes(Text *text, const char *name, const int64_t *sizes, int rank) {
  for (int axis = 0; axis < rank; axis++) {
    text_append(text, "%s %" PRId64, axis ? " x" : name, sizes[axis]);
  }
}

static void summarise_convolution(Text *text, const LibraryConvolution *convolution) {
  static const char *const PASSES[] = {[CONVOLUTION_FORWARD] = "convolution",
                                       [CONVOLUTION_INPUT_GRADIENT] = "input gradient of a convolution",
                                       [CONVOLUTION_FILTER_GRADIENT] = "filter gradient of a convolution"};
  text_append(text, " %s of %s, batch %" PRId64 ", %" PRId64 " to %" PRId64 " features,",
              PASSES[convolution->pass], type_name(convolution->type), convolution->batch,
              convolution->input_features, convolution->output_features);
  append_sizes(text, " input", convolution->input_sizes, convolution->rank);
  append_sizes(text, ", filter", convolution->filter_sizes, convolution->rank);
}

void library_call_summarise(Text *text, const LibraryCall *call) {
  if (call->routine == LIBRARY_MATRIX_PRODUCT) {
    summarise_product(text, &call->product);
  } else if (call->routine == LIBRARY_ATTENTION) {
    summarise_attention(text, "attention", &call->attention);
  } else if (call->routine == LIBRARY_ATTENTION_GRADIENT) {
    summarise_attention(text, "gradient of attention", &call->attention);
  } else if (call->routine == LIBRARY_CONVOLUTION) {
    summarise_convolution(text, &call->convolution);
  }
}
