// Attention as the graphs in which cuDNN recognises it. It is strict about their shape: an operation that
// looks needless here is one that it expects. Its tensors are [batch, heads, rows, columns].
#include <math.h>

#include "device/cuda/dnn_graph.h"

enum { ROW_AXIS = 2, COLUMN_AXIS = 3, RANK = 4 };

typedef struct {
  DnnGraph *graph;
  const Attention *attention;
  int next_argument;
  Tensor queries;
  Tensor transposed_keys;
  Tensor scale;
} Description;

static TensorLayout rows_of(RowSizes rows, int64_t columns) {
  return (TensorLayout){RANK, {rows.batch, rows.heads, rows.queries, columns}};
}

static RowSizes key_rows(const Attention *attention) {
  return (RowSizes){attention->rows.batch, attention->key_heads, attention->keys};
}

static TensorLayout strided(RowSizes rows, int64_t width, HeadStrides strides) {
  return (TensorLayout){RANK,
                        {rows.batch, rows.heads, rows.queries, width},
                        {strides.batch, strides.head, strides.position, 1}};
}

// [batch, positions, heads, width] in memory.
static TensorLayout interleaved(RowSizes rows, int64_t width) {
  return strided(rows, width, (HeadStrides){rows.queries * rows.heads * width, rows.heads * width, width});
}

static TensorLayout transposed(TensorLayout layout) {
  TensorLayout result = layout;
  result.sizes[ROW_AXIS] = layout.sizes[COLUMN_AXIS];
  result.sizes[COLUMN_AXIS] = layout.sizes[ROW_AXIS];
  result.strides[ROW_AXIS] = layout.strides[COLUMN_AXIS];
  result.strides[COLUMN_AXIS] = layout.strides[ROW_AXIS];
  return result;
}

static Tensor next_argument(Description *description, ElementType type, TensorLayout layout) {
  return dnn_argument(description->graph, description->next_argument++, type, layout);
}

static Tensor next_factor(Description *description, TensorLayout layout) {
  return next_argument(description, description->attention->type, layout);
}

static Tensor like(DnnGraph *graph, ElementType type, Tensor model) {
  const int64_t *sizes = model.layout.sizes;
  return dnn_virtual(graph, type, (TensorLayout){RANK, {sizes[0], sizes[1], sizes[2], sizes[3]}});
}

static Tensor unary(DnnGraph *graph, int mode, Tensor operand) {
  return dnn_pointwise(graph, (Pointwise){mode, TYPE_F32}, &operand, 1, like(graph, TYPE_F32, operand));
}

static Tensor binary_into(DnnGraph *graph, int mode, Tensor left, Tensor right, Tensor result) {
  return dnn_pointwise(graph, (Pointwise){mode, TYPE_F32}, (Tensor[]){left, right}, 2, result);
}

static Tensor binary(DnnGraph *graph, int mode, Tensor left, Tensor right) {
  return binary_into(graph, mode, left, right, like(graph, TYPE_F32, left));
}

static Tensor transpose(DnnGraph *graph, ElementType type, Tensor operand) {
  return dnn_reshape(graph, operand, dnn_virtual(graph, type, transposed(operand.layout)));
}

static Tensor per_row(const Description *description, int64_t columns) {
  return dnn_virtual(description->graph, TYPE_F32, rows_of(description->attention->rows, columns));
}

// The scores' positions along an axis, plus `shift`.
static Tensor positions(DnnGraph *graph, Tensor scores, int axis, int64_t shift) {
  Tensor indices = dnn_pointwise(graph, (Pointwise){DNN_POINTWISE_GEN_INDEX, TYPE_F32, axis}, &scores, 1,
                                 like(graph, TYPE_S32, scores));
  if (!shift) {
    return indices;
  }
  Tensor addend = dnn_integer(graph, (int32_t)shift);
  return dnn_pointwise(graph, (Pointwise){DNN_POINTWISE_ADD, TYPE_S32, COLUMN_AXIS},
                       (Tensor[]){indices, addend}, 2, like(graph, TYPE_S32, scores));
}

static Tensor keep_where(DnnGraph *graph, Tensor scores, int comparison, Tensor left, Tensor right) {
  Tensor is_seen = dnn_pointwise(graph, (Pointwise){comparison, TYPE_BOOL}, (Tensor[]){left, right}, 2,
                                 like(graph, TYPE_BOOL, scores));
  Tensor filling = dnn_real(graph, -INFINITY);
  return dnn_pointwise(graph, (Pointwise){DNN_POINTWISE_BINARY_SELECT, TYPE_F32},
                       (Tensor[]){scores, filling, is_seen}, 3, like(graph, TYPE_F32, scores));
}

static Tensor keep_band(DnnGraph *graph, const Scoring *scoring, Tensor scores) {
  if (scoring->highest_diagonal != ANY_DIAGONAL) {
    Tensor last_keys = positions(graph, scores, ROW_AXIS, scoring->highest_diagonal);
    scores =
        keep_where(graph, scores, DNN_POINTWISE_CMP_GE, last_keys, positions(graph, scores, COLUMN_AXIS, 0));
  }
  if (scoring->lowest_diagonal != -ANY_DIAGONAL) {
    Tensor rows = positions(graph, scores, ROW_AXIS, 0);
    Tensor ends = positions(graph, scores, COLUMN_AXIS, 1 - scoring->lowest_diagonal);
    scores = keep_where(graph, scores, DNN_POINTWISE_CMP_GT, ends, rows);
  }
  return scores;
}

// cuDNN works on whole tiles of keys. In the gradient, those past the end can get infinite weights.
static Tensor keep_real_keys(DnnGraph *graph, const Attention *attention, Tensor scores) {
  enum { TILE = 128 };
  int64_t last_seen = attention->rows.queries - 1 + attention->scoring.highest_diagonal;
  if (attention->keys % TILE == 0 || last_seen < attention->keys) {
    return scores;
  }
  Tensor columns = positions(graph, scores, COLUMN_AXIS, 0);
  return keep_where(graph, scores, DNN_POINTWISE_CMP_LT, columns,
                    dnn_integer(graph, (int32_t)attention->keys));
}

static Description begin_description(DnnGraph *graph, const Attention *attention) {
  Description description = {graph, attention};
  int64_t width = attention->key_width;
  description.queries = next_factor(&description, strided(attention->rows, width, attention->query_strides));
  description.transposed_keys =
      next_factor(&description, transposed(strided(key_rows(attention), width, attention->key_strides)));
  description.scale = dnn_real(graph, (float)attention->scoring.scale);
  return description;
}

// All but the band. cuDNN's minimum ignores a NaN.
static Tensor describe_scores(Description *description) {
  DnnGraph *graph = description->graph;
  const Attention *attention = description->attention;
  Tensor scores = dnn_multiply_matrices(graph, description->queries, description->transposed_keys,
                                        per_row(description, attention->keys));
  scores = binary(graph, DNN_POINTWISE_MUL, scores, description->scale);
  Tensor limits = {0};
  if (attention->scoring.has_limits) {
    limits = next_factor(description, rows_of(attention->limit_rows, attention->keys));
  }
  if (attention->scoring.has_bias) {
    Tensor bias = next_argument(description, TYPE_F32, rows_of(attention->bias_rows, attention->keys));
    Tensor shift = next_argument(description, TYPE_F32, rows_of(attention->bias_rows, 1));
    scores = binary(graph, DNN_POINTWISE_ADD, binary(graph, DNN_POINTWISE_ADD, scores, bias), shift);
  }
  return attention->scoring.has_limits ? binary(graph, DNN_POINTWISE_MIN, scores, limits) : scores;
}

static TensorLayout value_layout(const Attention *attention) {
  return strided(key_rows(attention), attention->value_width, attention->value_strides);
}

void describe_attention(DnnGraph *graph, const Attention *attention) {
  Description description = begin_description(graph, attention);
  Tensor values = next_factor(&description, value_layout(attention));
  Tensor scores = keep_band(graph, &attention->scoring, describe_scores(&description));
  Tensor result = next_factor(&description, interleaved(attention->rows, attention->value_width));
  Tensor statistics = next_argument(&description, TYPE_F32, rows_of(attention->rows, 1));

  Tensor maxima = dnn_reduce(graph, DNN_REDUCE_TENSOR_MAX, scores, per_row(&description, 1));
  Tensor exponentials = unary(graph, DNN_POINTWISE_EXP, binary(graph, DNN_POINTWISE_SUB, scores, maxima));
  Tensor sums = dnn_reduce(graph, DNN_REDUCE_TENSOR_ADD, exponentials, per_row(&description, 1));
  binary_into(graph, DNN_POINTWISE_ADD, maxima, unary(graph, DNN_POINTWISE_LOG, sums), statistics);
  Tensor weights =
      binary_into(graph, DNN_POINTWISE_DIV, exponentials, sums, like(graph, attention->type, scores));
  dnn_multiply_matrices(graph, weights, values, result);
}

// result = transposed(scores) x factor, summed over the heads that share one of keys.
static void sum_over_queries(const Description *description, Tensor scores, Tensor factor, Tensor result) {
  DnnGraph *graph = description->graph;
  const Attention *attention = description->attention;
  Tensor left = transpose(graph, attention->type, scores);
  if (attention->key_heads == attention->rows.heads) {
    dnn_multiply_matrices(graph, left, factor, result);
    return;
  }
  RowSizes rows = {attention->rows.batch, attention->rows.heads, attention->keys};
  Tensor terms = dnn_virtual(graph, attention->type, rows_of(rows, result.layout.sizes[COLUMN_AXIS]));
  dnn_reduce(graph, DNN_REDUCE_TENSOR_ADD, dnn_multiply_matrices(graph, left, factor, terms), result);
}

// The queries' gradient is the direct result of its product. With a sum in f32 between, cuDNN would use
// atomics, and say so in no note.
void describe_attention_gradient(DnnGraph *graph, const Attention *attention) {
  Description description = begin_description(graph, attention);
  RowSizes rows = attention->rows;
  Tensor transposed_values = next_factor(&description, transposed(value_layout(attention)));
  Tensor scores = describe_scores(&description);
  Tensor gradient =
      next_factor(&description, strided(rows, attention->value_width, attention->gradient_strides));
  Tensor result = next_factor(&description, interleaved(rows, attention->value_width));
  Tensor statistics = next_argument(&description, TYPE_F32, rows_of(rows, 1));
  Tensor of_queries = next_factor(&description, interleaved(rows, attention->key_width));
  Tensor of_keys = next_factor(&description, interleaved(key_rows(attention), attention->key_width));
  Tensor of_values = next_factor(&description, interleaved(key_rows(attention), attention->value_width));

  Tensor terms = binary(graph, DNN_POINTWISE_MUL, gradient, result);
  Tensor sums = dnn_reduce(graph, DNN_REDUCE_TENSOR_ADD, terms, per_row(&description, 1));
  Tensor one = dnn_real(graph, 1);
  sums = binary_into(graph, DNN_POINTWISE_MUL, sums, one, dnn_scratch(graph, rows_of(rows, 1)));

  scores = binary(graph, DNN_POINTWISE_SUB, scores, statistics);
  scores = keep_band(graph, &attention->scoring, keep_real_keys(graph, attention, scores));
  Tensor weights = unary(graph, DNN_POINTWISE_EXP, scores);
  sum_over_queries(&description, weights, gradient, of_values);

  Tensor of_weights =
      dnn_multiply_matrices(graph, gradient, transposed_values, per_row(&description, attention->keys));
  Tensor of_scores =
      binary(graph, DNN_POINTWISE_MUL, binary(graph, DNN_POINTWISE_SUB, of_weights, sums), weights);
  Tensor of_products = binary(graph, DNN_POINTWISE_MUL, of_scores, description.scale);
  sum_over_queries(&description, of_products, description.queries, of_keys);
  dnn_multiply_matrices(graph, of_products, transpose(graph, TYPE_F32, description.transposed_keys),
                        of_queries);
}
