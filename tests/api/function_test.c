// Custom calls. The functions only move elements, which they can do on any platform.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>

#include "tests/api/harness.h"
#include "tests/api/streamed_platform.h"

typedef struct {
  troupe_runtime *runtime;
  int (*copy_on_gpu)(void *destination, const void *source, size_t size, void *stream);
  atomic_int calls;
  atomic_int calls_before_failure;
  char seen[256];
} Library;

static void move_elements(const Library *library, const troupe_call *call, void *to, const void *from,
                          int64_t count) {
  if (library->copy_on_gpu) {
    library->copy_on_gpu(to, from, (size_t)count * sizeof(int32_t), call->stream);
  } else {
    memcpy(to, from, (size_t)count * sizeof(int32_t));
  }
}

// Moves the elements `by` places towards the start, and round to the end.
static troupe_error *rotate(void *context, const troupe_call *call) {
  Library *library = context;
  library->calls++;
  if (--library->calls_before_failure == 0) {
    return call->create_error(TROUPE_UNAVAILABLE, "it was told to fail");
  }
  const troupe_array *attribute = troupe_call_attribute(call, "by");
  if (!attribute) {
    return call->create_error(TROUPE_INVALID_ARGUMENT, "it needs `by`");
  }
  int64_t by = *(const int64_t *)attribute->data;
  int64_t count = (int64_t)(troupe_shape_bytes(call->operands[0].shape) / sizeof(int32_t));
  const int32_t *from = call->operands[0].data;
  int32_t *to = call->results[0].data;
  move_elements(library, call, to, from + by, count - by);
  move_elements(library, call, to + count - by, from, by);
  return NULL;
}

// Its result starts as its first operand, and it replaces the first element with the second operand.
static troupe_error *stamp(void *context, const troupe_call *call) {
  move_elements(context, call, call->results[0].data, call->operands[1].data, 1);
  return NULL;
}

static troupe_error *note(void *context, const troupe_call *call) {
  Library *library = context;
  char *end = library->seen + strlen(library->seen);
  end += sprintf(end, "%d>%d", call->operand_count, call->result_count);
  for (int position = 0; position < call->attribute_count; position++) {
    troupe_array value = call->attributes[position].value;
    end += sprintf(end, " %s=", call->attributes[position].name);
    if (value.shape.type == TROUPE_U8) {
      end += sprintf(end, "%s", (const char *)value.data);
    } else if (value.shape.type == TROUPE_F64) {
      end += sprintf(end, "%g", *(const double *)value.data);
    } else {
      end += troupe_shape_print(value.shape, end, 16);
    }
  }
  sprintf(end, ";");
  return NULL;
}

static void open_library(Library *library, troupe_runtime *runtime, bool is_recordable) {
  *library = (Library){runtime};
  if (strcmp(troupe_platform(runtime), "cuda") == 0) {
    *(void **)&library->copy_on_gpu = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "cuMemcpyAsync");
  }
  troupe_function_options options =
      TROUPE_OPTIONS(troupe_function_options, .context = library, .is_recordable = is_recordable);
  ASSERT_OK(troupe_register_function(runtime, "rotate", rotate, &options));
  ASSERT_OK(troupe_register_function(runtime, "stamp", stamp, &options));
  options.is_recordable = false;
  ASSERT_OK(troupe_register_function(runtime, "note", note, &options));
}

// Runs a program on 1 to 6.
static troupe_buffer *start(const Library *library, troupe_program *program) {
  troupe_array array = {SHAPE(TROUPE_S32, 2, 3), (int32_t[]){1, 2, 3, 4, 5, 6}};
  troupe_buffer *argument = upload(troupe_device_at(library->runtime, 0), &array);
  troupe_buffer *result = call(program, NULL, argument);
  troupe_buffer_free(argument);
  return result;
}

static bool take_six(troupe_buffer *buffer, const int32_t *expected) {
  int32_t values[6];
  ASSERT_OK(troupe_download(buffer, values, sizeof values, NULL));
  troupe_buffer_free(buffer);
  return memcmp(values, expected, sizeof values) == 0;
}

static bool gives(const Library *library, const char *text, const int32_t *expected) {
  troupe_program *program = compile(library->runtime, text);
  troupe_buffer *first = start(library, program);
  troupe_buffer *second = start(library, program); // At other addresses.
  troupe_program_free(program);
  bool is_right = take_six(first, expected);
  return take_six(second, expected) && is_right;
}

#define MATRIX "tensor<2x3xi32>"
#define MAIN "func.func @main(%x: " MATRIX ") -> " MATRIX " {\n"
#define ROTATE(operand, attributes)                                                                          \
  "stablehlo.custom_call @rotate(" operand ") {" attributes "} : (" MATRIX ") -> " MATRIX "\n"
#define BY_ONE "api_version = 4 : i32, backend_config = {by = 1 : i64}"

// Four times, rotates by one and doubles.
static const char LOOP[] =
    MAIN "%zero = stablehlo.constant dense<0> : tensor<i32>\n"
         "%one = stablehlo.constant dense<1> : tensor<i32>\n"
         "%four = stablehlo.constant dense<4> : tensor<i32>\n"
         "%end:2 = stablehlo.while(%turn = %zero, %y = %x) : tensor<i32>, " MATRIX "\n"
         "cond {\n"
         "  %goes_on = stablehlo.compare LT, %turn, %four : (tensor<i32>, tensor<i32>) -> tensor<i1>\n"
         "  stablehlo.return %goes_on : tensor<i1>\n"
         "} do {\n"
         "  %turned = " ROTATE("%y", BY_ONE) "  %twice = stablehlo.add %turned, %turned : " MATRIX "\n"
                                             "  %next = stablehlo.add %turn, %one : tensor<i32>\n"
                                             "  stablehlo.return %next, %twice : tensor<i32>, " MATRIX "\n"
                                             "}\n"
                                             "return %end#1 : " MATRIX "\n}";
static const int32_t AFTER_LOOP[] = {80, 96, 16, 32, 48, 64};

TEST(a_function_runs_in_a_loop_recorded_or_not) {
  for (int variant = 0; variant < 3; variant++) {
    Library library;
    open_library(&library, variant == 2 ? open_runtime_with_streams() : open_runtime(0), variant == 1);
    troupe_program *program = compile(library.runtime, LOOP);
    enum { RUNS = 20, TURNS = 4 * RUNS };
    for (int run = 0; run < RUNS; run++) {
      CU_ASSERT(take_six(start(&library, program), AFTER_LOOP));
    }
    CU_ASSERT(variant == 1 && library.copy_on_gpu ? library.calls < TURNS : library.calls == TURNS);
    troupe_program_free(program);
    close_runtime(library.runtime);
  }
}

TEST(a_functions_error_ends_its_run_alone) {
  Library library;
  open_library(&library, open_runtime(0), false);
  troupe_program *program = compile(library.runtime, LOOP);
  library.calls_before_failure = 2;
  troupe_error *error = take_outcome(start(&library, program));
  CU_ASSERT_EQUAL(troupe_error_code(error), TROUPE_UNAVAILABLE);
  ASSERT_FAILS_WITH(error, "custom call @rotate: it was told to fail");
  CU_ASSERT_EQUAL(library.calls, 2);
  CU_ASSERT(take_six(start(&library, program), AFTER_LOOP));
  troupe_program_free(program);
  close_runtime(library.runtime);

  open_library(&library, open_runtime(0), true);
  program = compile(library.runtime, MAIN "%y = " ROTATE("%x", "") "return %y : " MATRIX "\n}");
  ASSERT_FAILS_WITH(take_outcome(start(&library, program)), "custom call @rotate: it needs `by`");
  troupe_program_free(program);
  close_runtime(library.runtime);
}

TEST(layouts_and_aliases_are_kept) {
  Library library;
  open_library(&library, open_runtime(0), true);
  CU_ASSERT(gives(&library,
                  MAIN "%y = " ROTATE(
                      "%x", BY_ONE ", operand_layouts = [dense<[0, 1]> : tensor<2xindex>], "
                                   "result_layouts = [dense<[0, 1]> : tensor<2xindex>]") "return %y : " MATRIX
                                                                                         "\n}",
                  (int32_t[]){4, 5, 6, 2, 3, 1}));
  CU_ASSERT(gives(&library,
                  MAIN "%nine = stablehlo.constant dense<9> : tensor<i32>\n"
                       "%y = stablehlo.custom_call @stamp(%x, %nine) {output_operand_aliases = ["
                       "#stablehlo.output_operand_alias<output_tuple_indices = [], operand_index = 0, "
                       "operand_tuple_indices = []>]} : (" MATRIX ", tensor<i32>) -> " MATRIX "\n"
                       "%sum = stablehlo.add %x, %y : " MATRIX "\n"
                       "return %sum : " MATRIX "\n}",
                  (int32_t[]){10, 4, 6, 8, 10, 12}));
  CU_ASSERT(
      gives(&library,
            "HloModule stamp\nENTRY main {\n"
            "x = s32[2,3] parameter(0)\n"
            "nine = s32[] constant(9)\n"
            "ROOT y = s32[2,3]{1,0} custom-call(x, nine), custom_call_target=\"stamp\", "
            "operand_layout_constraints={s32[2,3]{1,0}, s32[]}, output_to_operand_aliasing={{}: (0, {})}\n}",
            (int32_t[]){9, 2, 3, 4, 5, 6}));
  close_runtime(library.runtime);
}

TEST(calls_with_effects_stay_in_order_and_get_their_attributes) {
  Library library;
  open_library(&library, open_runtime(0), false);
  troupe_program *program =
      compile(library.runtime, MAIN
              "%start = stablehlo.after_all : !stablehlo.token\n"
              "%none = stablehlo.constant dense<> : tensor<0xf32>\n"
              "%a:2 = stablehlo.custom_call @note(%start, %x, %none) {has_side_effect = true, backend_config "
              "= \"raw\"} : "
              "(!stablehlo.token, " MATRIX ", tensor<0xf32>) -> (!stablehlo.token, tensor<0xf32>)\n"
              "%unused = stablehlo.custom_call @note(%x) : (" MATRIX ") -> " MATRIX "\n"
              "stablehlo.custom_call @note() {has_side_effect = true, mhlo.backend_config = {inner = {rate = "
              "0.5 : f32}, "
              "sizes = array<i64: 1, 2>, table = dense<7> : tensor<2x2xi16>, word = \"up\"}} : () -> ()\n"
              "return %x : " MATRIX "\n}");
  ASSERT_OK(take_outcome(start(&library, program)));
  const char *unused = strcmp(troupe_platform(library.runtime), "interpreter") == 0 ? "1>1;" : "";
  char expected[sizeof library.seen];
  sprintf(expected, "2>1 backend_config=raw;%s0>0 inner.rate=0.5 sizes=s64[2] table=s16[2,2] word=up;",
          unused);
  CU_ASSERT_STRING_EQUAL(library.seen, expected);
  troupe_program_free(program);
  close_runtime(library.runtime);
}

TEST(the_interpreter_calls_functions_too) {
  troupe_runtime *runtime = open_platform("interpreter", 0);
  Library library;
  open_library(&library, runtime, false);
  CU_ASSERT(gives(&library, LOOP, AFTER_LOOP));
  close_runtime(runtime);
}

static troupe_error *try_to_compile(troupe_runtime *runtime, const char *text) {
  troupe_program *program = NULL;
  troupe_error *error = troupe_compile(runtime, text, strlen(text), NULL, &program);
  troupe_program_free(program);
  return error;
}

TEST(mistakes_are_refused_with_their_cause) {
  troupe_runtime *runtime = open_runtime(0);
  ASSERT_OK(troupe_register_function(runtime, "rotate", rotate,
                                     &TROUPE_OPTIONS(troupe_function_options, .platform = "unequal")));
  ASSERT_FAILS_WITH(try_to_compile(runtime, LOOP), "no function is registered");
  ASSERT_FAILS_WITH(troupe_register_function(runtime, "rotate", rotate,
                                             &TROUPE_OPTIONS(troupe_function_options, .platform = "gpu")),
                    "there is no platform \"gpu\"");
  ASSERT_OK(troupe_register_function(runtime, "rotate", rotate, NULL));
  ASSERT_FAILS_WITH(troupe_register_function(runtime, "rotate", rotate, NULL), "already has a function");
  ASSERT_FAILS_WITH(
      try_to_compile(
          runtime, MAIN
          "%y = " ROTATE("%x", "operand_layouts = [dense<0> : tensor<2xindex>]") "return %y : " MATRIX "\n}"),
      "each dimension once");
  ASSERT_FAILS_WITH(
      try_to_compile(
          runtime, MAIN
          "%y = " ROTATE("%x", "output_operand_aliases = ["
                               "#stablehlo.output_operand_alias<operand_index = 3>]") "return %y : " MATRIX
                                                                                      "\n}"),
      "does not exist");
  ASSERT_FAILS_WITH(try_to_compile(runtime,
                                   "HloModule turned\nENTRY main {\nx = s32[2,3] parameter(0)\n"
                                   "ROOT y = s32[2,3]{0,1} custom-call(x), custom_call_target=\"rotate\", "
                                   "operand_layout_constraints={s32[2,3]{1,0}}\n}"),
                    "must be row-major");
  close_runtime(runtime);
}
