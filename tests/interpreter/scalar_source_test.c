// The text of the scalar ops: what is appended, and that NVRTC takes every op on every type.
#include "interpreter/scalar_source.h"

#include <stdio.h>
#include <string.h>

#include "device/cuda/platform.h"
#include "hlo/builder.h"
#include "hlo/op_table.h"
#include "hlo/verifier.h"
#include "interpreter/term.h"
#include "tests/support/test.h"

TEST(only_the_parts_that_are_named_are_appended) {
  Text text = {0};
  scalar_append_prelude(&text, "tr_logistic_f32(tr_logistic_f32(x)) + tr_unknown(x)");
  const char *needed = strstr(text.bytes, "f32 tr_exponential_f32(");
  const char *named = strstr(text.bytes, "f32 tr_logistic_f32(");
  CU_ASSERT(needed && named > needed);
  CU_ASSERT_PTR_NULL(strstr(named + 1, "f32 tr_logistic_f32("));
  CU_ASSERT_PTR_NULL(strstr(text.bytes, "_f64"));
  text_free(&text);
}

TEST(constants_are_exact) {
  Arena *arena = arena_create();
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_F32, &(float){-0.0F}), "(-0.0f)");
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_F32, &(float){0.1F}), "0xcccccdp-27f");
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_F64, &(double){0x1p-1074}), "0x1p-1074");
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_BF16, &(uint16_t){0xffc1}),
                         "tr_from_bits_bf16(0xffc1u)");
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_S32, &(int32_t){INT32_MIN}), "(-2147483647 - 1)");
  CU_ASSERT_STRING_EQUAL(scalar_constant(arena, TYPE_U64, &(uint64_t){UINT64_MAX}),
                         "18446744073709551615ull");
  arena_destroy(arena);
}

// Appends a statement that loads the operands, applies the op and stores its result, if the op is valid.
static void append_op(Text *source, Module *module, OpKind kind, Attributes attributes, ElementType type,
                      ElementType result_type) {
  Arena *arena = module->arena;
  Builder builder = {module, region_create(module)};
  Values values = {0};
  const char *operands[3];
  for (int position = 0; position < op_info(kind)->operand_count; position++) {
    ElementType own = kind == OP_SELECT && position == 0 ? TYPE_BOOL : type;
    VECTOR_PUSH(arena, values, build_parameter(&builder, scalar_shape(own)));
    const char *stored = arena_format(arena, "((%s *)in)[%d]", scalar_storage_type(own), position);
    operands[position] = scalar_from_storage(arena, own, stored);
  }
  Op *op = build_op(&builder, kind, values, &attributes, NULL, 0);
  Shapes results = {0};
  Status refusal = infer_results(arena, op, scalar_shape(result_type), &results);
  if (!refusal) {
    ElementType inferred = op_add_result(module, builder.region, op, results.items[0])->shape.type;
    // The same f32 function serves every narrow float, so it is enough to check those calls without building
    // them.
    text_append(source, "  if (%d)", !op_is_costly(kind) || !is_narrow_float(type));
    text_append(source, " *(%s *)(out += 16) = %s;\n", scalar_storage_type(inferred),
                scalar_to_storage(arena, inferred, scalar_expression(arena, op, operands)));
  }
  status_free(refusal);
}

static void append_ops_on(Text *source, Module *module, ElementType type) {
  text_append(source, "TR_KERNEL(on_%s, 2, 1) {\n", type_name(type));
  text_append(source, "  const char *TR_RESTRICT in = (char *)TR_ARGUMENT(0);\n");
  text_append(source, "  char *TR_RESTRICT out = (char *)TR_ARGUMENT(1);\n");
  for (OpKind kind = OP_ABS; kind <= OP_SELECT; kind++) {
    if (kind == OP_CONVERT || kind == OP_BITCAST) {
      for (ElementType target = TYPE_BOOL; target < TYPE_COUNT; target++) {
        append_op(source, module, kind, (Attributes){0}, type, target);
      }
    } else if (kind == OP_COMPARE) {
      for (CompareDirection direction = COMPARE_EQ; direction <= COMPARE_LT; direction++) {
        bool total_order = direction == COMPARE_LT && type_kind(type) == KIND_FLOAT;
        append_op(source, module, kind, (Attributes){.compare = {direction, total_order}}, type, type);
      }
    } else {
      Attributes attributes =
          kind == OP_REDUCE_PRECISION ? (Attributes){.precision = {4, 2}} : (Attributes){0};
      append_op(source, module, kind, attributes, type, type);
    }
  }
  text_append(source, "}\n");
}

TEST(nvrtc_takes_every_op_on_every_type) {
  Module *module = module_create();
  Text source = {0};
  for (ElementType type = TYPE_BOOL; type < TYPE_COUNT; type++) {
    append_ops_on(&source, module, type);
  }
  CU_ASSERT_PTR_NULL(strstr(source.bytes, "not_defined"));
#if TROUPE_CUDA
  Text unit = {0};
  text_append(&unit, "%s", cuda_dialect);
  scalar_append_prelude(&unit, source.bytes);
  text_append(&unit, "%s", source.bytes);
  Text binary = {0};
  ASSERT_OK(cuda_platform.compile(&(Target){TARGET_GPU, cuda_dialect, "sm_90"}, unit.bytes, &binary));
  text_free(&binary);
  text_free(&unit);
#else
  printf("skipped NVRTC: this build has no CUDA Toolkit\n");
#endif
  text_free(&source);
  module_destroy(module);
}
