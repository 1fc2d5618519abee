// The layers that the compiler makes for a GPU's libraries.
#include "hlo/rules/rules.h"

static void check_operand_count(Check *check, int count) {
  CHECK(check, check->op->operands.count == count, "it takes %d operands", count);
}

void rule_dense_layer(Check *check) {
  const Epilogue *epilogue = &check->op->attributes.dense_layer.epilogue;
  check_operand_count(check, 2 + epilogue->adds_bias + epilogue->adds_matrix);
  Shape left = operand_shape(check, 0);
  Shape right = operand_shape(check, 1);
  CHECK(check,
        left.rank == 3 && right.rank == 3 && left.sizes[0] == right.sizes[0] &&
            left.sizes[2] == right.sizes[1],
        "the factors are not batches of matrices that fit");
  check_yield(check, shape_of(check->given.type, INTEGERS(left.sizes[0], left.sizes[1], right.sizes[2])));
}

static void check_attention(Check *check, int further_operands) {
  int scoring_operands = scoring_operand_count(&check->op->attributes.scoring);
  check_operand_count(check, ATTENTION_FACTORS + scoring_operands + further_operands);
  for (int position = 0; position < ATTENTION_FACTORS + scoring_operands; position++) {
    CHECK(check, operand_shape(check, position).rank == ATTENTION_RANK, "operand %d is not of rank %d",
          position, ATTENTION_RANK);
  }
  const int64_t *queries = operand_shape(check, ATTENTION_QUERIES).sizes;
  const int64_t *keys = operand_shape(check, ATTENTION_KEYS).sizes;
  const int64_t *values = operand_shape(check, ATTENTION_VALUES).sizes;
  CHECK(check,
        queries[ATTENTION_BATCH] == keys[ATTENTION_BATCH] &&
            queries[ATTENTION_WIDTH] == keys[ATTENTION_WIDTH] && keys[ATTENTION_HEAD] &&
            queries[ATTENTION_HEAD] % keys[ATTENTION_HEAD] == 0 &&
            keys[ATTENTION_BATCH] == values[ATTENTION_BATCH] &&
            keys[ATTENTION_POSITION] == values[ATTENTION_POSITION] &&
            keys[ATTENTION_HEAD] == values[ATTENTION_HEAD],
        "the queries, keys and values do not fit");
}

void rule_attention(Check *check) {
  check_attention(check, 0);
  Shape queries = operand_shape(check, ATTENTION_QUERIES);
  const int64_t *sizes = queries.sizes;
  int64_t width = operand_shape(check, ATTENTION_VALUES).sizes[ATTENTION_WIDTH];
  check_yield(check, shape_of(queries.type, INTEGERS(sizes[ATTENTION_BATCH], sizes[ATTENTION_POSITION],
                                                     sizes[ATTENTION_HEAD], width)));
  check_yield(check, shape_of(TYPE_F32, INTEGERS(sizes[ATTENTION_BATCH], sizes[ATTENTION_HEAD],
                                                 sizes[ATTENTION_POSITION])));
}

void rule_attention_gradient(Check *check) {
  check_attention(check, 3);
  for (int position = ATTENTION_QUERIES; position <= ATTENTION_VALUES; position++) {
    check_yield(check, operand_shape(check, position));
  }
}

void rule_convolution_pass(Check *check) {
  int rank = check->given.rank;
  CHECK(check, rank > 2 && rank <= 2 + MAX_CONVOLUTION_RANK, "it takes 1 to %d spatial dimensions",
        MAX_CONVOLUTION_RANK);
  CHECK(check, operand_shape(check, 0).rank == rank && operand_shape(check, 1).rank == rank,
        "the arrays differ in rank");
  check_list(check, "strides", check->op->attributes.convolution_pass.strides, rank - 2, 1);
  check_list(check, "dilations", check->op->attributes.convolution_pass.dilations, rank - 2, 1);
  check_list(check, "padding", check->op->attributes.convolution_pass.padding, rank - 2, 0);
  check_yield(check, check->given);
}
