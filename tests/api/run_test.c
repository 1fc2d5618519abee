#include <string.h>

#include "tests/api/harness.h"

static const char NESTED[] = "HloModule nested\n"
                             "ENTRY main {\n"
                             "  pair = (f32[2], (s32[])) parameter(0)\n"
                             "  scale = f32[2] parameter(1)\n"
                             "  values = f32[2] get-tuple-element(pair), index=0\n"
                             "  inner = (s32[]) get-tuple-element(pair), index=1\n"
                             "  scaled = f32[2] multiply(values, scale)\n"
                             "  ROOT results = ((s32[]), f32[2]) tuple(inner, scaled)\n"
                             "}";

static const char DOUBLE_ANY_LENGTH[] = "func.func @main(%x: tensor<?xi32>) -> tensor<?xi32> {\n"
                                        "  %sum = stablehlo.add %x, %x : tensor<?xi32>\n"
                                        "  return %sum : tensor<?xi32>\n"
                                        "}";

static const char FIRST_COLUMNS[] =
    "HloModule first_columns\n"
    "ENTRY main {\n"
    "  count = s32[] parameter(0)\n"
    "  all = s32[2,3] constant({{1, 2, 3}, {4, 5, 6}})\n"
    "  ROOT some = s32[2,<=3] set-dimension-size(all, count), dimensions={1}\n"
    "}";

// Its result takes 4 TiB.
static const char VAST[] = "HloModule vast\n"
                           "ENTRY main {\n"
                           "  x = s32[] parameter(0)\n"
                           "  ROOT all = s32[1099511627776] broadcast(x), dimensions={}\n"
                           "}";

static const char ADD_ONE_TO_MANY[] =
    "HloModule add_one_to_many, input_output_alias={ {}: (0, {}, may-alias) }\n"
    "ENTRY main {\n"
    "  x = s32[262144] parameter(0)\n"
    "  one = s32[] constant(1)\n"
    "  ones = s32[262144] broadcast(one), dimensions={}\n"
    "  ROOT sum = s32[262144] add(x, ones)\n"
    "}";

static const bool DONATE_ALL[] = {true, true, true};
static const troupe_run_options DONATING = {.struct_size = sizeof DONATING, .donate = DONATE_ALL};

TEST(a_signature_shows_leaves_and_how_they_nest) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_program *program = compile(runtime, NESTED);
  const troupe_signature *signature = troupe_program_signature(program);
  CU_ASSERT_STRING_EQUAL(signature->name, "nested");
  CU_ASSERT_EQUAL(signature->parameters.count, 3);
  CU_ASSERT_EQUAL(signature->results.count, 2);
  char text[8];
  CU_ASSERT_EQUAL(troupe_shape_print(signature->parameters.shapes[2], text, sizeof text), 6);
  CU_ASSERT_STRING_EQUAL(text, "f32[2]");
  const troupe_shape_tree *tree = signature->parameters.tree;
  CU_ASSERT_FATAL(tree->child_count == 2 && tree->children[0].child_count == 2);
  CU_ASSERT_EQUAL(tree->children[0].children[1].children[0].leaf.type, TROUPE_S32);
  CU_ASSERT_FALSE(tree->children[1].is_tuple);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(a_wrong_call_is_refused_with_both_sides_named_and_consumes_nothing) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *program = compile(runtime, NESTED);
  float values[] = {3, 4, 5};
  troupe_buffer *two = upload(device, &(troupe_array){SHAPE(TROUPE_F32, 2), values});
  troupe_buffer *three = upload(device, &(troupe_array){SHAPE(TROUPE_F32, 3), values});
  troupe_buffer *integers = upload(device, &(troupe_array){SHAPE(TROUPE_S32, 2), values});
  troupe_buffer *scalar = upload(device, SCALAR(7));
  const struct {
    troupe_buffer *arguments[3];
    int argument_count;
    int result_count;
    const char *message;
  } cases[] = {
      {{two, scalar}, 2, 2, "nested takes 3 arguments, but the call has 2"},
      {{two, scalar, two}, 3, 1, "nested gives 2 results, but the call has 1"},
      {{two, scalar, three}, 3, 2, "argument 2 is f32[3], but nested takes f32[2]"},
      {{integers, scalar, two}, 3, 2, "argument 0 is s32[2], but nested takes f32[2]"},
      {{two, NULL, two}, 3, 2, "argument 1 is NULL"},
      {{two, scalar, two}, 3, 2, "argument 2 is donated twice"},
  };
  troupe_buffer *results[2] = {0};
  for (int index = 0; index < COUNT_OF(cases); index++) {
    ASSERT_FAILS_WITH(troupe_run(program, &DONATING, cases[index].arguments, cases[index].argument_count,
                                 results, cases[index].result_count, NULL),
                      cases[index].message);
  }
  CU_ASSERT_PTR_NULL(results[0]);

  ASSERT_OK(troupe_run(program, NULL, (troupe_buffer *[]){two, scalar, two}, 3, results, 2, NULL));
  troupe_buffer *const spent[] = {two, three, integers, scalar};
  for (int index = 0; index < COUNT_OF(spent); index++) {
    troupe_buffer_free(spent[index]);
  }
  troupe_program_free(program);
  CU_ASSERT_EQUAL(take_scalar(results[0]), 7);
  ASSERT_OK(troupe_download(results[1], values, sizeof values, NULL));
  CU_ASSERT(values[0] == 9 && values[1] == 16);
  troupe_buffer_free(results[1]);
  close_runtime(runtime);
}

TEST(an_ill_formed_program_is_refused_at_once_with_its_file_and_line) {
  troupe_runtime *runtime = open_runtime(0);
  const char text[] = "HloModule broken\nENTRY main {\n  ROOT x = s32[] conjure()\n}";
  troupe_program *program = NULL;
  troupe_compile_options options = TROUPE_OPTIONS(troupe_compile_options, .file_name = "spell.hlo");
  ASSERT_FAILS_WITH(troupe_compile(runtime, text, strlen(text), &options, &program), "spell.hlo:3");
  CU_ASSERT_PTR_NULL(program);
  close_runtime(runtime);
}

TEST(an_explanation_is_kept_on_request) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_program *explained;
  ASSERT_OK(troupe_compile(runtime, ADD_ONE, strlen(ADD_ONE),
                           &TROUPE_OPTIONS(troupe_compile_options, .explain = true), &explained));
  const char *text;
  ASSERT_OK(troupe_program_explanation(explained, &text));
  CU_ASSERT_PTR_NOT_NULL(strstr(text, "s32[]"));
  troupe_program *plain = compile(runtime, ADD_ONE);
  ASSERT_FAILS_WITH(troupe_program_explanation(plain, &text), "`explain`");
  troupe_program_free(plain);
  troupe_program_free(explained);
  close_runtime(runtime);
}

// It is longer than a device's bound on unfinished calls, and starts before the program has been compiled.
TEST(a_long_chain_of_calls_needs_no_wait_between_them) {
  enum { LENGTH = 5000 };
  troupe_runtime *runtime = open_runtime(0);
  troupe_program *program = compile(runtime, ADD_ONE);
  troupe_buffer *value = upload(troupe_device_at(runtime, 0), SCALAR(0));
  for (int link = 0; link < LENGTH; link++) {
    value = call(program, &DONATING, value);
  }
  troupe_program_free(program);
  CU_ASSERT_EQUAL(take_scalar(value), LENGTH);
  close_runtime(runtime);
}

TEST(a_donated_buffer_is_reused_and_a_lent_one_is_left_alone) {
  enum { COUNT = 262144, BYTES = COUNT * sizeof(int32_t) };
  static int32_t contents[COUNT];
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *program = compile(runtime, ADD_ONE_TO_MANY);
  CU_ASSERT(troupe_program_signature(program)->donatable[0]);
  troupe_buffer *value = upload(device, &(troupe_array){SHAPE(TROUPE_S32, COUNT), contents});
  for (int step = 0; step < 3; step++) {
    value = call(program, &DONATING, value);
  }
  ASSERT_OK(troupe_wait(troupe_buffer_future(value), TROUPE_FOREVER));
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  ASSERT_OK(troupe_device_memory(device, &statistics));
  if (strcmp(troupe_platform(runtime), "interpreter") != 0) {
    CU_ASSERT(statistics.peak_bytes_in_use < 2 * BYTES);
  }

  ASSERT_OK(take_outcome(call(program, NULL, value)));
  ASSERT_OK(troupe_download(value, contents, sizeof contents, NULL));
  CU_ASSERT(contents[0] == 3 && contents[COUNT - 1] == 3);
  troupe_buffer_free(value);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(donating_a_buffer_does_not_disturb_an_earlier_call_that_has_yet_to_read_it) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_buffer *shared = upload(device, SCALAR(100));
  troupe_buffer *slow = call(add_infeed, NULL, shared);
  CU_ASSERT_EQUAL(take_scalar(call(add_one, &DONATING, shared)), 101);
  ASSERT_OK(troupe_feed_put(troupe_device_feed(device, TROUPE_INFEED, 0), SCALAR(5), 1, 0, NULL));
  CU_ASSERT_EQUAL(take_scalar(slow), 105);
  troupe_program_free(add_one);
  troupe_program_free(add_infeed);
  close_runtime(runtime);
}

// There are more lengths than the cache holds.
TEST(a_polymorphic_program_is_specialised_to_each_call) {
  enum { LONGEST = 70 };
  troupe_runtime *runtime = open_platform("interpreter", 0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *program = compile(runtime, DOUBLE_ANY_LENGTH);
  CU_ASSERT_EQUAL(troupe_program_signature(program)->results.shapes[0].sizes[0], TROUPE_DYNAMIC_SIZE);
  for (int32_t turn = 0; turn < 2 * LONGEST; turn++) {
    int64_t length = turn < LONGEST ? turn + 1 : 2 * LONGEST - turn;
    troupe_array array = {SHAPE(TROUPE_S32, length), &turn, (int64_t[]){0}};
    troupe_buffer *result = call(program, &DONATING, upload(device, &array));
    troupe_shape shape;
    ASSERT_OK(troupe_buffer_shape(result, &shape));
    CU_ASSERT_EQUAL(shape.sizes[0], length);
    int32_t contents[LONGEST];
    ASSERT_OK(troupe_download(result, contents, sizeof contents, NULL));
    CU_ASSERT_EQUAL(contents[length - 1], 2 * turn);
    troupe_buffer_free(result);
  }
  troupe_buffer *scalar = upload(device, SCALAR(1));
  troupe_buffer *result;
  ASSERT_FAILS_WITH(troupe_run(program, NULL, &scalar, 1, &result, 1, NULL),
                    "is s32[], but main takes s32[?]");
  troupe_buffer_free(scalar);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(a_bounded_result_has_its_real_size) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *program = compile(runtime, FIRST_COLUMNS);
  troupe_shape shape = troupe_program_signature(program)->results.shapes[0];
  CU_ASSERT(shape.sizes[0] == 2 && shape.sizes[1] == TROUPE_DYNAMIC_SIZE);
  troupe_buffer_free(call_on(program, device, 1));
  troupe_buffer *result = call_on(program, device, 2);
  int32_t contents[4];
  ASSERT_OK(troupe_download(result, contents, sizeof contents, NULL));
  CU_ASSERT(memcmp(contents, (int32_t[]){1, 2, 4, 5}, sizeof contents) == 0);
  ASSERT_OK(troupe_buffer_shape(result, &shape));
  CU_ASSERT(shape.sizes[0] == 2 && shape.sizes[1] == 2);
  troupe_buffer_free(result);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(running_out_of_memory_fails_that_call_and_its_dependents_alone) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *vast = compile(runtime, VAST);
  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_buffer *argument = call_on(add_one, device, 1);
  troupe_buffer *failed = call(vast, NULL, argument);
  troupe_buffer *copy;
  ASSERT_OK(troupe_copy(failed, device, &copy));
  troupe_error *error = take_outcome(failed);
  CU_ASSERT_EQUAL(troupe_error_code(error), TROUPE_OUT_OF_MEMORY);
  ASSERT_FAILS_WITH(error, "running vast");
  ASSERT_FAILS_WITH(take_outcome(copy), "4398046511104");
  CU_ASSERT_EQUAL(take_scalar(call(add_one, &DONATING, argument)), 3);
  troupe_program_free(add_one);
  troupe_program_free(vast);
  close_runtime(runtime);
}

TEST(two_runtimes_stay_apart) {
  troupe_runtime *one = open_runtime(0);
  troupe_runtime *other = open_runtime(0);
  troupe_program *program = compile(one, ADD_ONE);
  troupe_buffer *foreign = upload(troupe_device_at(other, 0), SCALAR(1));
  troupe_buffer *result;
  ASSERT_FAILS_WITH(troupe_run(program, NULL, &foreign, 1, &result, 1, NULL),
                    "argument 0 belongs to another runtime");
  ASSERT_FAILS_WITH(troupe_copy(foreign, troupe_device_at(one, 0), &result), "different runtimes");
  CU_ASSERT_EQUAL(take_scalar(foreign), 1);
  close_runtime(other);
  CU_ASSERT_EQUAL(take_scalar(call_on(program, troupe_device_at(one, 0), 1)), 2);
  troupe_program_free(program);
  close_runtime(one);
}
