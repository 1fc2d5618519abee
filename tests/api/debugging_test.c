// Traces, profiles and the search for NaNs, through the public interface.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/escaping.h"
#include "tests/api/harness.h"

static void add_turns(void *turns, const troupe_thunk_time *time) {
  *(int64_t *)turns += time->turns;
}

TEST(a_profile_counts_each_call_and_needs_its_option) {
  for (int profiles = 0; profiles < 2; profiles++) {
    troupe_runtime *runtime;
    ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .profile = profiles), &runtime));
    troupe_device *device = troupe_device_at(runtime, 0);
    troupe_program *program = compile(runtime, ADD_ONE);
    for (int32_t number = 0; number < 100; number++) {
      CU_ASSERT_EQUAL(take_scalar(call_on(program, device, number)), number + 1);
    }
    int64_t turns = 0;
    troupe_error *error = troupe_program_profile(program, device, add_turns, &turns);
    CU_ASSERT_EQUAL(troupe_error_code(error), profiles ? TROUPE_OK : TROUPE_INVALID_ARGUMENT);
    CU_ASSERT_EQUAL(turns, profiles ? 100 : 0);
    troupe_error_free(error);
    troupe_program_free(program);
    troupe_close(runtime);
  }
}

TEST(a_trace_belongs_to_one_runtime_until_that_is_closed) {
  Text path = {0};
  text_append(&path, "%s/trace.XXXXXX", test_folder());
  close(mkstemp(path.bytes));
  troupe_runtime_options options = TROUPE_OPTIONS(troupe_runtime_options, .trace = path.bytes);
  troupe_runtime *first;
  troupe_runtime *second;
  ASSERT_OK(troupe_open(&options, &first));
  ASSERT_FAILS_WITH(troupe_open(&options, &second), "another runtime is writing it");
  troupe_program *program = compile(first, COLLATZ_STEPS);
  CU_ASSERT_EQUAL(take_scalar(call_on(program, troupe_device_at(first, 0), 27)), 111);
  ASSERT_OK(troupe_flush_trace(first));
  troupe_close(first);
  ASSERT_OK(troupe_open(&options, &second));
  troupe_program_free(program);
  troupe_close(second);
  unlink(path.bytes);
  text_free(&path);
}

TEST(a_nan_fails_its_run_alone) {
  troupe_runtime *runtime;
  ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .find_nan = true), &runtime));
  troupe_program *program = compile(runtime, "HloModule root ENTRY main {\n"
                                             "  n = s32[] parameter(0)\n"
                                             "  x = f32[] convert(n)\n"
                                             "  y = f32[] sqrt(x)\n"
                                             "  ROOT m = s32[] convert(y)\n"
                                             "}");
  troupe_device *device = troupe_device_at(runtime, 0);
  ASSERT_FAILS_WITH(take_outcome(call_on(program, device, -1)), "program:4:3: sqrt made a NaN");
  CU_ASSERT_EQUAL(take_scalar(call_on(program, device, 50)), 7);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(only_whole_printable_characters_pass_unescaped) {
  static const struct {
    const char *given;
    Syntax syntax;
    const char *escaped;
  } CASES[] = {
      {"a\"\\<é€😀", SYNTAX_PLAIN, "a\"\\<é€😀"},
      {"\xc3\x7f\xc2\x9b\xed\xa0\x80\xc0\xaf\xe2\x82", SYNTAX_PLAIN,
       "\\xc3\\x7f\\xc2\\x9b\\xed\\xa0\\x80\\xc0\\xaf\\xe2\\x82"},
      {"\"\\<&\n", SYNTAX_JSON, "\\\"\\\\\\u003c\\u0026\\\\x0a"},
      {"\"\\<&\n", SYNTAX_DOT, "\\\"\\\\&#60;&#38;\\\\x0a"},
  };
  for (int index = 0; index < COUNT_OF(CASES); index++) {
    Text text = {0};
    text_append_escaped(&text, CASES[index].given, CASES[index].syntax);
    CU_ASSERT_STRING_EQUAL(text_string(&text), CASES[index].escaped);
    text_free(&text);
  }
}
