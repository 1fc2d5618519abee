// Each kind of op has one rule, which checks it and infers its results. The op table names the rules, and
// `infer_results` applies them, once it has checked the counts of operands and regions.
#pragma once

#include "hlo/escape.h"
#include "hlo/verifier.h"

typedef struct Check {
  Escape *escape;
  Arena *arena;
  const Op *op;
  Shape given;
  Shapes *results;
} Check;

_Noreturn void check_fail(Check *check, const char *format, ...) PRINTF_LIKE(2);

// The message's arguments are evaluated only on failure.
#define CHECK(check, condition, ...) ((condition) ? (void)0 : check_fail(check, __VA_ARGS__))

static inline Shape operand_shape(const Check *check, int position) {
  return check->op->operands.items[position]->shape;
}

// Appends a result, and copies its sizes.
void check_yield(Check *check, Shape shape);

// A set of an array's dimensions. `{0}` is empty.
typedef struct {
  bool holds[MAX_RANK];
} DimensionSet;

// Adds dimensions, which must be below `rank` and new to the set.
void check_dimensions(Check *check, const char *name, Integers dimensions, int rank, DimensionSet *set);
void check_dimension(Check *check, int64_t dimension, int rank);
void check_ascending(Check *check, const char *name, Integers dimensions);

// The list has `count` entries, from `least` to MAX_ELEMENT_COUNT.
void check_list(Check *check, const char *name, Integers list, int count, int64_t least);
void check_scalar(Check *check, const char *name, Shape shape, ElementType type);

// Operands `first` to `first + count - 1` are arrays of equal sizes.
void check_same_sizes(Check *check, int first, int count);

// The region takes two scalars for each of the first `count` operands, and returns one.
void check_combiner(Check *check, const Region *region, int count);

// The size of a dimension with `interior` elements between its own, and `low` and `high` around them.
int64_t check_padded_size(Check *check, int64_t size, int64_t low, int64_t high, int64_t interior);

// How many places a window has in a dimension of its operand.
int64_t check_window_count(Check *check, const Window *window, int dimension, int64_t size);
void check_window(Check *check, const Window *window, int rank, int64_t least_size);

typedef void Rule(Check *check);

Rule rule_constant, rule_iota, rule_same, rule_real_part, rule_is_finite, rule_convert, rule_bitcast;
Rule rule_reduce_precision, rule_complex, rule_compare, rule_select;

Rule rule_broadcast, rule_reshape, rule_transpose, rule_reverse, rule_slice, rule_pad, rule_concatenate;
Rule rule_dynamic_slice, rule_dynamic_update_slice, rule_gather, rule_scatter;

Rule rule_reduce, rule_scan, rule_sort, rule_top_k, rule_windows, rule_reduce_window, rule_select_and_scatter;
Rule rule_while, rule_case, rule_infeed, rule_outfeed, rule_custom_call, rule_exchange, rule_barrier,
    rule_sharding;

Rule rule_dot, rule_convolution, rule_fft, rule_cholesky, rule_triangular_solve, rule_lu, rule_qr;
Rule rule_householder_product, rule_eigh, rule_svd;

Rule rule_dense_layer, rule_attention, rule_attention_gradient, rule_convolution_pass;
