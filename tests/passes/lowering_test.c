// The forms that windows, selections, products and scatters are lowered to.
#include "tests/passes/harness.h"

// Along one dimension of a rank-1 array.
typedef struct {
  int64_t size, stride, dilation, base_dilation, low, high;
} Extent;

static Attributes window_of(Extent extent) {
  Arena *arena = program()->module->arena;
  return (Attributes){
      .window = {integers_filled(arena, 1, extent.size), integers_filled(arena, 1, extent.stride),
                 integers_filled(arena, 1, extent.dilation), integers_filled(arena, 1, extent.base_dilation),
                 integers_filled(arena, 1, extent.low), integers_filled(arena, 1, extent.high)}};
}

static Values window_sums(Value *x, Extent extent, double initial) {
  return apply(OP_REDUCE_WINDOW, VALUES(x, number(x->shape.type, initial)), window_of(extent),
               build_combiner(program(), OP_ADD, x->shape.type));
}

TEST(cumulative_ops_become_scans) {
  EXPECT(window_sums(INPUT(TYPE_S32, 50), (Extent){50, 1, 1, 1, 49, 0}, 0), .becomes = "scan");
  EXPECT(window_sums(INPUT(TYPE_S32, 50), (Extent){50, 1, 1, 1, 0, 49}, 0),
         .becomes = "reverse scan reverse");
  EXPECT(window_sums(INPUT(TYPE_S32, 50), (Extent){50, 3, 1, 1, 49, 0}, 0), .shows = "scan");
  EXPECT(window_sums(INPUT(TYPE_S32, 50), (Extent){50, 1, 1, 1, 49, 0}, 1), .lacks = "scan");
  EXPECT(window_sums(WHOLE_INPUT(TYPE_BF16, 500), (Extent){500, 1, 1, 1, 499, 0}, 0),
         .shows = "f32[500] = scan");
}

TEST(wide_windows_take_two_scans) {
  EXPECT(window_sums(INPUT(TYPE_S32, 300), (Extent){40, 1, 1, 1, 0, 0}, 0), .shows = "scan",
         .lacks = "windows");
  EXPECT(window_sums(INPUT(TYPE_S32, 300), (Extent){70, 2, 3, 2, -5, 33}, 0), .shows = "scan");
  EXPECT(window_sums(INPUT(TYPE_S32, 300), (Extent){40, 40, 1, 1, 0, 0}, 0), .becomes = "windows reduce");
  EXPECT(window_sums(INPUT(TYPE_S32, 30), (Extent){3, 2, 2, 2, 1, -1}, 5), .becomes = "pad windows reduce");
}

// Associative, but not commutative.
static Region *last_that_is_not_zero(void) {
  Value *zero = number(TYPE_S4, 0);
  Value *const *own = begin_nested(VALUES(zero, zero)).items;
  Value *is_zero = build_compare(program(), COMPARE_EQ, own[1], number(TYPE_S4, 0));
  return end_nested(VALUES(build_select(program(), is_zero, own[0], own[1])));
}

TEST(scanned_windows_keep_their_order) {
  Values operands = VALUES(INPUT(TYPE_S4, 200), number(TYPE_S4, 0));
  EXPECT(apply(OP_REDUCE_WINDOW, operands, window_of((Extent){33, 1, 1, 1, 7, 7}), last_that_is_not_zero()),
         .shows = "scan");
}

TEST(narrow_sums_are_done_in_f32) {
  EXPECT(
      VALUES(build_reduce(program(), OP_ADD, WHOLE_INPUT(TYPE_BF16, 999), number(TYPE_BF16, 0), INTEGERS(0))),
      .shows = "f32[] = reduce");
  BECOMES(build_reduce(program(), OP_MAXIMUM, INPUT(TYPE_BF16, 99), number(TYPE_BF16, 0), INTEGERS(0)),
          "reduce");
}

static Values unpool(Extent extent, CompareDirection direction, OpKind scatter) {
  Value *x = INPUT(TYPE_F32, 23);
  Value *source = build_parameter(program(), window_sums(x, extent, 0).items[0]->shape);
  Value *initial = number(TYPE_F32, 3);
  Value *const *own = begin_nested(VALUES(initial, initial)).items;
  Region *regions[] = {end_nested(VALUES(build_compare(program(), direction, own[0], own[1]))),
                       build_combiner(program(), scatter, TYPE_F32)};
  Attributes attributes = window_of(extent);
  source = build_convert(program(), build_convert(program(), source, TYPE_S8), TYPE_F32);
  return build_inferred(program(), OP_SELECT_AND_SCATTER, VALUES(x, source, initial), &attributes, regions, 2,
                        (Shape){0})
      ->results;
}

TEST(select_and_scatter_needs_no_scatter) {
  EXPECT(unpool((Extent){2, 2, 1, 1, 0, 0}, COMPARE_GE, OP_ADD), .lacks = "scatter");
  EXPECT(unpool((Extent){5, 2, 1, 1, 2, 3}, COMPARE_LT, OP_ADD), .lacks = "scatter");
  EXPECT(unpool((Extent){2, 3, 1, 1, 4, 5}, COMPARE_GE, OP_MAXIMUM), .lacks = "scatter");
  EXPECT(unpool((Extent){1, 2, 1, 1, -1, 0}, COMPARE_GE, OP_MULTIPLY), .lacks = "scatter");
}

static Values top_k(Value *x, int64_t k) {
  return build_inferred(program(), OP_TOP_K, VALUES(x), NULL, NULL, 0,
                        shape_of(x->shape.type, INTEGERS(2, k)))
      ->results;
}

TEST(top_k_sorts_no_more_than_it_must) {
  EXPECT(top_k(INPUT(TYPE_F32, 2, 9), 1), .lacks = "sort");
  EXPECT(top_k(INPUT(TYPE_S4, 2, 130), 4), .shows = "u32[2,17,8]");
  EXPECT(top_k(INPUT(TYPE_F16, 2, 20), 20), .lacks = "reduce");
  EXPECT(top_k(INPUT(TYPE_S8, 2, 3100), 20), .shows = "u32[2,194,16]");
}

static Value *product(ElementType type, ElementType result, int64_t rows, int64_t depth, int64_t columns) {
  Value *left = WHOLE_INPUT(type, rows, depth);
  Dot dot = {.left_contracting = INTEGERS(1), .right_contracting = INTEGERS(0)};
  return build_dot(program(), left, WHOLE_INPUT(type, depth, columns), dot, result);
}

TEST(only_products_that_repay_it_go_to_a_library) {
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 64, 32, 64)), .shows = "dot_general");
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 32, 32, 32)), .lacks = "dot_general");
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 32, 32, 32)), .shows = "dot_general", .is_on_cpu = true);
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 4096, 4096, 1)), .lacks = "dot_general", .skips_values = true);
  EXPECT(VALUES(product(TYPE_S8, TYPE_S32, 64, 32, 64)), .lacks = "dot_general");
}

TEST(work_beyond_the_limits_is_refused) {
  int64_t huge = (int64_t)1 << 23;
  ASSERT_FAILS_WITH(lower_program(VALUES(product(TYPE_S32, TYPE_S32, huge, huge, huge))),
                    "cannot be lowered");
  Extent extent = {huge << 20, 1, 1, 1, huge << 20, huge << 20};
  ASSERT_FAILS_WITH(lower_program(window_sums(INPUT(TYPE_S32, 3), extent, 1)), "cannot be lowered");
}

TEST(narrow_products_accumulate_in_f32) {
  EXPECT(VALUES(product(TYPE_BF16, TYPE_BF16, 2, 900, 2)), .shows = "f32[2,2] = reduce");
  EXPECT(VALUES(product(TYPE_BF16, TYPE_BF16, 64, 32, 64)), .shows = "bf16[1,64,64] = dot_general");
  EXPECT(VALUES(product(TYPE_F8E5M2, TYPE_F16, 64, 32, 64)), .shows = "f32[1,64,64] = dot_general");
  EXPECT(VALUES(product(TYPE_F16, TYPE_F16, 64, 32, 64)), .shows = "f32[1,64,64] = dot_general",
         .is_on_cpu = true);
}

TEST(large_unaligned_products_are_padded) {
  EXPECT(VALUES(product(TYPE_BF16, TYPE_F32, 513, 515, 517)), .shows = "f32[1,513,520] = dot_general");
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 513, 515, 513)), .shows = "f32[1,513,516] = dot_general",
         .skips_values = true);
  EXPECT(VALUES(product(TYPE_F32, TYPE_F32, 33, 4099, 4099)), .lacks = "pad", .skips_values = true);
}

TEST(a_transposed_product_swaps_its_factors) {
  EXPECT(VALUES(build_transpose(program(), product(TYPE_F32, TYPE_F32, 64, 32, 80), INTEGERS(1, 0))),
         .shows = "f32[1,80,64] = dot_general");
}

static Value *convolve(Integers input_sizes, Integers kernel_sizes, int64_t feature_groups,
                       int64_t batch_groups) {
  Value *input =
      build_convert(program(), build_parameter(program(), shape_of(TYPE_S4, input_sizes)), TYPE_F32);
  Value *kernel =
      build_convert(program(), build_parameter(program(), shape_of(TYPE_S4, kernel_sizes)), TYPE_F32);
  Attributes attributes = {.convolution = {window_of((Extent){kernel_sizes.items[0], 2, 2, 3, 4, -1}).window,
                                           INTEGERS(1), INTEGERS(0, 2, 1), INTEGERS(2, 1, 0),
                                           INTEGERS(0, 2, 1), feature_groups, batch_groups}};
  return build_inferred(program(), OP_CONVOLUTION, VALUES(input, kernel), &attributes, NULL, 0, input->shape)
      ->results.items[0];
}

TEST(convolutions_are_products_of_patches) {
  EXPECT(VALUES(convolve(INTEGERS(4, 50, 32), INTEGERS(3, 16, 32), 2, 1)), .shows = "dot_general");
  EXPECT(VALUES(convolve(INTEGERS(6, 50, 16), INTEGERS(3, 16, 48), 1, 3)), .shows = "dot_general");
  EXPECT(VALUES(convolve(INTEGERS(4, 500, 32), INTEGERS(5, 1, 32), 32, 1)), .lacks = "dot_general");
  EXPECT(VALUES(convolve(INTEGERS(256, 9000, 512), INTEGERS(9, 512, 64), 1, 1)), .lacks = "dot_general",
         .skips_values = true);
}

// Windows of `height` rows, at the rows that `indices` name.
static Values scatter_rows(Value *indices, int64_t height, int64_t width, OpKind combiner) {
  Attributes attributes = {.indexing = {.offset_dimensions = INTEGERS(1, 2),
                                        .index_map = INTEGERS(0),
                                        .index_vector_dimension = 1}};
  Values operands =
      VALUES(INPUT(TYPE_S32, 200, width), indices, INPUT(TYPE_S32, indices->shape.sizes[0], height, width));
  return apply(OP_SCATTER, operands, attributes, build_combiner(program(), combiner, TYPE_S32));
}

TEST(one_window_is_an_update_that_is_dropped_out_of_range) {
  FOR_EACH (row, INTEGERS(-1, 0, 197, 198)) {
    Values results = scatter_rows(build_integers(program(), TYPE_S32, INTEGERS(row)), 3, 2, OP_ADD);
    EXPECT(results, .lacks = "select", .shows = row == 0 || row == 197 ? "add" : NULL);
  }
  FOR_EACH (type, INTEGERS(TYPE_S8, TYPE_U8, TYPE_S32, TYPE_U32, TYPE_S64, TYPE_U64)) {
    EXPECT(scatter_rows(INPUT(type, 1), 3, 2, OP_SUBTRACT), .shows = "dynamic_update_slice",
           .lacks = "scatter");
  }
}

TEST(colliding_scatters_are_grouped_on_a_gpu) {
  EXPECT(scatter_rows(bounded_input(INTEGERS(99), -3, 20), 1, 32, OP_MULTIPLY),
         .shows = "indices_are_sorted");
  EXPECT(scatter_rows(bounded_input(INTEGERS(99), 180, 203), 1, 2, OP_MULTIPLY),
         .shows = "indices_are_sorted");
  EXPECT(scatter_rows(bounded_input(INTEGERS(99), 180, 203), 4, 2, OP_SUBTRACT),
         .shows = "indices_are_sorted");
  EXPECT(scatter_rows(bounded_input(INTEGERS(99), 0, 9), 1, 2, OP_ADD), .lacks = "sort", .is_on_cpu = true);
  EXPECT(scatter_rows(bounded_input(INTEGERS(9), 0, 9), 3, 2, OP_MULTIPLY), .lacks = "sort");
  EXPECT(scatter_rows(bounded_input(INTEGERS(99), -3, 20), 3, 2, OP_ADD), .lacks = "sort");
  FOR_EACH (type, INTEGERS(TYPE_S8, TYPE_U8, TYPE_U32, TYPE_S64, TYPE_U64)) {
    EXPECT(scatter_rows(INPUT(type, 40), 2, 1, OP_MULTIPLY), .shows = "sort");
  }
}

// One element for each position in the last two dimensions.
static Values scatter_in_batches(Value *input) {
  Attributes attributes = {.indexing = {.collapsed_dimensions = INTEGERS(0),
                                        .operand_batch_dimensions = INTEGERS(1, 2),
                                        .index_batch_dimensions = INTEGERS(2, 0),
                                        .index_map = INTEGERS(0),
                                        .index_vector_dimension = 3}};
  Values operands =
      VALUES(input, bounded_input(INTEGERS(3, 1, 2), -1, input->shape.sizes[0]), INPUT(TYPE_S32, 3, 1, 2));
  return apply(OP_SCATTER, operands, attributes, build_combiner(program(), OP_SUBTRACT, TYPE_S32));
}

TEST(one_index_in_each_batch_is_a_mask_or_a_unique_scatter) {
  EXPECT(scatter_in_batches(build_splat(program(), scalar_input(TYPE_S32), INTEGERS(40, 2, 3))),
         .lacks = "scatter");
  EXPECT(scatter_in_batches(INPUT(TYPE_S32, 5, 2, 3)), .lacks = "scatter");
  EXPECT(scatter_in_batches(INPUT(TYPE_S32, 40, 2, 3)), .shows = "unique_indices");
}

TEST(keys_are_wide_enough_for_a_huge_table) {
  Attributes attributes = {.indexing = {.collapsed_dimensions = INTEGERS(0, 1),
                                        .index_map = INTEGERS(0, 1),
                                        .index_vector_dimension = 1}};
  Values operands = VALUES(INPUT(TYPE_S8, 70000, 70000), INPUT(TYPE_S32, 99, 2), INPUT(TYPE_S8, 99));
  EXPECT(apply(OP_SCATTER, operands, attributes, build_combiner(program(), OP_ADD, TYPE_S8)),
         .shows = "s64[99,1]", .skips_values = true);
}

static Values factorise(OpKind kind, Value *matrices) {
  return apply(kind, VALUES(matrices), (Attributes){.linear_algebra = {.lower = true}}, NULL);
}

TEST(only_small_factorisations_are_generated) {
  EXPECT(factorise(OP_CHOLESKY, INPUT(TYPE_F32, 32, 32)), .lacks = "column_major", .skips_values = true);
  EXPECT(factorise(OP_CHOLESKY, INPUT(TYPE_F32, 33, 33)), .shows = "column_major", .skips_values = true);
  EXPECT(factorise(OP_LU, INPUT(TYPE_F64, 2, 64, 64)), .lacks = "column_major");
  EXPECT(factorise(OP_LU, INPUT(TYPE_F64, 2, 65, 9)), .shows = "column_major");
  EXPECT(factorise(OP_LU, INPUT(TYPE_C128, 2, 64, 64)), .shows = "column_major");
}
