// Options of the layers that a GPU's libraries run in one call. The IR's ops and library calls share them.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  ACTIVATION_NONE,
  ACTIVATION_RELU,
  ACTIVATION_GELU, // The approximation by tanh.
} Activation;

// What is done to a matrix product before it is rounded, in this order.
typedef struct {
  bool adds_bias;   // [columns]
  bool adds_matrix; // Like the result.
  Activation activation;
} Epilogue;

// Attention's first operands, and the dimensions of each.
enum { ATTENTION_QUERIES, ATTENTION_KEYS, ATTENTION_VALUES, ATTENTION_FACTORS };
enum { ATTENTION_BATCH, ATTENTION_POSITION, ATTENTION_HEAD, ATTENTION_WIDTH, ATTENTION_RANK };

// In place of a bound on diagonals, with either sign.
#define ANY_DIAGONAL INT32_MAX

// How attention makes a score, in f32, of the product of a query and a key:
//
//   minimum(product * scale + bias + shift, limit)
//
// A limit is infinite, and minus infinity hides even a product that is NaN. So does the band: a key is seen
// only if its position less the query's lies between the two diagonals, which include 0. Every query sees
// some key, and what no query nearby sees may not be read at all.
typedef struct {
  double scale; // Positive.
  int64_t lowest_diagonal;
  int64_t highest_diagonal;
  bool has_limits; // [batch or 1, heads or 1, queries, keys], in the type of the queries.
  bool has_bias;   // Of such sizes too, in f32. With it comes a shift for each of its rows.
} Scoring;

static inline int scoring_operand_count(const Scoring *scoring) {
  return scoring->has_limits + 2 * scoring->has_bias;
}

// Each gives one of a convolution's three arrays from the two others.
typedef enum {
  CONVOLUTION_FORWARD,         // (input, filter) -> output
  CONVOLUTION_INPUT_GRADIENT,  // (output, filter) -> input
  CONVOLUTION_FILTER_GRADIENT, // (input, output) -> filter
} ConvolutionPass;

enum { MAX_CONVOLUTION_RANK = 3 };
