// Attention and its gradient as plain loops. Like a library, it reads nothing that lies outside the band.
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "tests/shim/shim.h"

// One query of one head.
typedef struct {
  const Attention *attention;
  void *const *arguments;
  void *const *further; // The arguments after the scoring's.
  int64_t batch;
  int64_t head;
  int64_t query;
} Row;

static HeadStrides dense_strides(int64_t positions, int64_t heads, int64_t width) {
  return (HeadStrides){positions * heads * width, heads * width, width};
}

static int64_t query_place(const Row *row, HeadStrides strides) {
  return row->batch * strides.batch + row->query * strides.position + row->head * strides.head;
}

static int64_t key_place(const Row *row, HeadStrides strides, int64_t key) {
  int64_t head = row->head / (row->attention->rows.heads / row->attention->key_heads);
  return row->batch * strides.batch + key * strides.position + head * strides.head;
}

static int64_t row_place(const Row *row, RowSizes sizes) {
  return (row->batch % sizes.batch * sizes.heads + row->head % sizes.heads) * sizes.queries + row->query;
}

static double inner_product(ElementType type, const void *left, int64_t left_place, const void *right,
                            int64_t right_place, int64_t width) {
  double sum = 0;
  for (int64_t step = 0; step < width; step++) {
    sum += load_real(type, left, left_place + step) * load_real(type, right, right_place + step);
  }
  return sum;
}

static void add_multiple(float *sums, double factor, ElementType type, const void *array, int64_t place,
                         int64_t width) {
  for (int64_t step = 0; step < width; step++) {
    sums[step] += (float)(factor * load_real(type, array, place + step));
  }
}

static float score_of(const Row *row, int64_t key) {
  const Attention *attention = row->attention;
  const Scoring *scoring = &attention->scoring;
  void *const *operands = row->arguments + ATTENTION_FACTORS;
  float score =
      (float)(scoring->scale *
              inner_product(attention->type, row->arguments[ATTENTION_QUERIES],
                            query_place(row, attention->query_strides), row->arguments[ATTENTION_KEYS],
                            key_place(row, attention->key_strides, key), attention->key_width));
  if (scoring->has_bias) {
    int64_t place = row_place(row, attention->bias_rows);
    score += ((const float *)operands[scoring->has_limits])[place * attention->keys + key];
    score += ((const float *)operands[scoring->has_limits + 1])[place];
  }
  if (scoring->has_limits) {
    int64_t place = row_place(row, attention->limit_rows) * attention->keys + key;
    score = fminf(score, (float)load_real(attention->type, operands[0], place));
  }
  return score;
}

static int64_t first_key(const Row *row) {
  return larger(0, row->query + row->attention->scoring.lowest_diagonal);
}

static int64_t end_key(const Row *row) {
  return smaller(row->attention->keys, row->query + row->attention->scoring.highest_diagonal + 1);
}

static HeadStrides result_strides(const Attention *attention) {
  return dense_strides(attention->rows.queries, attention->rows.heads, attention->value_width);
}

static void attend(const Row *row, float *const *sums) {
  const Attention *attention = row->attention;
  float greatest = -INFINITY;
  for (int64_t key = first_key(row); key < end_key(row); key++) {
    greatest = fmaxf(greatest, score_of(row, key));
  }
  float total = 0;
  for (int64_t key = first_key(row); key < end_key(row); key++) {
    total += expf(score_of(row, key) - greatest);
  }
  float statistic = greatest + logf(total);
  ((float *)row->further[1])[row_place(row, attention->rows)] = statistic;
  for (int64_t key = first_key(row); key < end_key(row); key++) {
    add_multiple(sums[0] + query_place(row, result_strides(attention)), expf(score_of(row, key) - statistic),
                 attention->type, row->arguments[ATTENTION_VALUES],
                 key_place(row, attention->value_strides, key), attention->value_width);
  }
}

static void differentiate(const Row *row, float *const *sums) {
  const Attention *attention = row->attention;
  ElementType type = attention->type;
  int64_t width = attention->key_width;
  int64_t value_width = attention->value_width;
  const void *gradient = row->further[0];
  int64_t place = query_place(row, attention->gradient_strides);
  double mean = inner_product(type, gradient, place, row->further[1],
                              query_place(row, result_strides(attention)), value_width);
  float statistic = ((const float *)row->further[2])[row_place(row, attention->rows)];
  for (int64_t key = first_key(row); key < end_key(row); key++) {
    double weight = expf(score_of(row, key) - statistic);
    double of_weight = inner_product(type, gradient, place, row->arguments[ATTENTION_VALUES],
                                     key_place(row, attention->value_strides, key), value_width);
    double of_product = weight * (of_weight - mean) * attention->scoring.scale;
    add_multiple(sums[ATTENTION_QUERIES] +
                     query_place(row, dense_strides(attention->rows.queries, attention->rows.heads, width)),
                 of_product, type, row->arguments[ATTENTION_KEYS],
                 key_place(row, attention->key_strides, key), width);
    add_multiple(sums[ATTENTION_KEYS] +
                     key_place(row, dense_strides(attention->keys, attention->key_heads, width), key),
                 of_product, type, row->arguments[ATTENTION_QUERIES],
                 query_place(row, attention->query_strides), width);
    add_multiple(sums[ATTENTION_VALUES] +
                     key_place(row, dense_strides(attention->keys, attention->key_heads, value_width), key),
                 weight, type, gradient, place, value_width);
  }
}

// The results that are summed in the workspace first.
typedef struct {
  int first_argument;
  int count;
  int64_t items[ATTENTION_FACTORS]; // How many elements each has.
} Results;

static Results results_of(const PreparedCall *prepared) {
  const Attention *attention = &prepared->call->attention;
  int64_t rows = attention->rows.batch * attention->rows.heads * attention->rows.queries;
  int64_t key_rows = attention->rows.batch * attention->key_heads * attention->keys;
  if (prepared->call->routine == LIBRARY_ATTENTION) {
    return (Results){prepared->argument_count - 2, 1, {rows * attention->value_width}};
  }
  return (Results){
      prepared->argument_count - ATTENTION_FACTORS,
      ATTENTION_FACTORS,
      {rows * attention->key_width, key_rows * attention->key_width, key_rows * attention->value_width}};
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  (void)stream;
  Results results = results_of(prepared);
  FOR_EACH (count, results) {
    prepared->workspace_bytes += count * type_bytes(TYPE_F32);
  }
  return NULL;
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  (void)stream;
  const Attention *attention = &prepared->call->attention;
  Results results = results_of(prepared);
  float *sums[ATTENTION_FACTORS] = {memset(workspace, 0, prepared->workspace_bytes)};
  sums[1] = sums[0] + results.items[0];
  sums[2] = sums[1] + results.items[1];
  RowSizes rows = attention->rows;
  Row row = {attention, arguments,
             arguments + ATTENTION_FACTORS + scoring_operand_count(&attention->scoring)};
  for (int64_t position = 0; position < rows.batch * rows.heads * rows.queries; position++) {
    row.batch = position / rows.queries / rows.heads;
    row.head = position / rows.queries % rows.heads;
    row.query = position % rows.queries;
    (prepared->call->routine == LIBRARY_ATTENTION ? attend : differentiate)(&row, sums);
  }
  FOR_EACH (count, results) {
    for (int64_t position = 0; position < count; position++) {
      store_real(attention->type, arguments[results.first_argument + count_position], position,
                 sums[count_position][position]);
    }
  }
  return NULL;
}

const Routine shim_attention = {.prepare = prepare, .issue = issue};
