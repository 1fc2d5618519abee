#include "compiler/codegen/row_sums.h"

#include <inttypes.h>

#include "base/integers.h"
#include "interpreter/scalar_source.h"

enum { WIDEST_LOAD_BYTES = 16, GPU_THREADS = 256, CPU_PACKS_PER_BLOCK = 256 };

// A row is cut into packs, which are as wide as its alignment allows.
typedef struct {
  Arena *arena;
  const char *name;
  ElementType type;
  int64_t row_count;
  int64_t pack_length;
  int64_t pack_count;
} RowSum;

static void print_pack_sum(Text *text, const RowSum *sum) {
  Arena *arena = sum->arena;
  for (int64_t row = 0; row < sum->row_count; row++) {
    text_append(text, "      const %1$s_pack row%2$d = ((const %1$s_pack *)TR_ARGUMENT(1 + %2$d))[pack];\n",
                sum->name, (int)row);
  }
  text_append(text, "      %s_pack totals;\n", sum->name);
  text_append(text, "      TR_UNROLL(%1$d) for (int lane = 0; lane < %1$d; lane++) {\n",
              (int)sum->pack_length);
  for (int64_t row = 0; row < sum->row_count; row++) {
    const char *term = arena_format(arena, "term%" PRId64, row);
    text_append(
        text, "        %s %s = %s;\n", scalar_value_type(sum->type), term,
        scalar_from_storage(arena, sum->type, arena_format(arena, "row%" PRId64 ".lanes[lane]", row)));
    if (row > 0) {
      text_append(text, "        term0 = %s;\n",
                  scalar_apply(arena, OP_ADD, sum->type, (const char *[]){"term0", term}));
    }
  }
  text_append(text, "        totals.lanes[lane] = %s;\n      }\n",
              scalar_to_storage(arena, sum->type, "term0"));
  text_append(text, "      ((%s_pack *)TR_ARGUMENT(0))[pack] = totals;\n", sum->name);
}

static void print_kernel(Text *text, const RowSum *sum, int threads) {
  text_append(text, "typedef struct TR_ALIGNED(%" PRId64 ") { %s lanes[%" PRId64 "]; } %s_pack;\n",
              sum->pack_length * type_bytes(sum->type), scalar_storage_type(sum->type), sum->pack_length,
              sum->name);
  text_append(text, "TR_KERNEL(%s, %" PRId64 ", %d) {\n  TR_FOR_BLOCKS(block) {\n", sum->name,
              1 + sum->row_count, threads);
  if (threads > 1) {
    text_append(text, "    const s64 pack = block * %d + TR_THREAD;\n    if (pack < %" PRId64 ") {\n",
                threads, sum->pack_count);
  } else {
    text_append(text, "    const s64 first = block * %d;\n", CPU_PACKS_PER_BLOCK);
    text_append(text, "    for (s64 pack = first; pack < first + %d && pack < %" PRId64 "; pack++) {\n",
                CPU_PACKS_PER_BLOCK, sum->pack_count);
  }
  print_pack_sum(text, sum);
  text_append(text, "    }\n  }\n}\n");
}

Kernel generate_row_sum(const Plan *plan, const Op *op) {
  Shape shape = op->results.items[0]->shape;
  int64_t count = shape_element_count(shape);
  RowSum sum = {plan->arena, .type = shape.type, .row_count = op->attributes.exchange.width,
                .pack_length = common_divisor(count, WIDEST_LOAD_BYTES / type_bytes(shape.type))};
  sum.pack_count = count / sum.pack_length;
  sum.name = arena_format(plan->module->arena, "sum_%" PRId64 "_rows_of_%" PRId64 "_%s", sum.row_count, count,
                          type_name(shape.type));
  bool is_for_gpu = plan_is_for_gpu(plan);
  Kernel kernel = {.name = sum.name,
                   .blocks = divide_up(sum.pack_count, is_for_gpu ? GPU_THREADS : CPU_PACKS_PER_BLOCK),
                   .threads = is_for_gpu ? GPU_THREADS : 1,
                   .cluster_blocks = 1,
                   .work = count * sum.row_count};
  Text source = {0};
  print_kernel(&source, &sum, kernel.threads);
  kernel.source = arena_copy(plan->module->arena, source.bytes, source.length + 1);
  text_free(&source);
  return kernel;
}
