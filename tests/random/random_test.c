// A few random programs on each platform that needs no GPU, or on $TROUPE_PLATFORM.
#include <stdlib.h>
#include <string.h>

#include "compiler/compiler.h"
#include "hlo/read.h"
#include "tests/random/search.h"
#include "tests/random/shrink.h"
#include "tests/random/trial.h"
#include "tests/support/test.h"

static int search_on(const char *platform, bool is_sharded, uint64_t first_seed, int count) {
  const char *folder = getenv("TEST_UNDECLARED_OUTPUTS_DIR");
  return search_run(&(Search){.platform = platform,
                              .is_sharded = is_sharded,
                              .first_seed = first_seed,
                              .count = count,
                              .jobs = 2,
                              .most_failures = 2,
                              .most_shrinks = 50,
                              .seconds = 120,
                              .folder = folder ? folder : "."});
}

static int failures_on(const char *platform, uint64_t first_seed, int count) {
  return search_on(platform, false, first_seed, count);
}

TEST(random_shardings_keep_the_meaning_of_random_programs) {
  const char *platform = getenv("TROUPE_PLATFORM");
  CU_ASSERT_EQUAL(search_on("interpreter", true, 0, 100), 0);
  CU_ASSERT_EQUAL(search_on(platform && *platform ? platform : "cpu", true, 100, 8), 0);
}

TEST(the_passes_keep_the_meaning_of_random_programs) {
  CU_ASSERT_EQUAL(failures_on(PASSES_ONLY, 0, 150), 0);
}

TEST(compiled_programs_agree_with_the_interpreter) {
  const char *platform = getenv("TROUPE_PLATFORM");
  CU_ASSERT_EQUAL(failures_on(platform && *platform ? platform : "cpu", 1000, 20), 0);
}

TEST(kernels_for_a_gpu_agree_with_the_interpreter) {
  CU_ASSERT_EQUAL(failures_on("shim", 2000, 20), 0);
}

// Appends the lines that say how the program's loops run on a GPU.
static void describe_loops(uint64_t seed, Text *loops) {
  static const Target target = {TARGET_GPU, .processors = 4, .shared_bytes = 1 << 16, .largest_cluster = 16,
                                .time_slice = 1000};
  RandomProgram program;
  Module *module;
  Executable *executable;
  Text explanation = {0};
  ASSERT_OK(random_program_create(&(Recipe){.seed = seed}, &program));
  ASSERT_OK(read_module(program.text.bytes, program.text.length, "program", &module));
  ASSERT_OK(
      compile_module(module, &target, &(CompileOptions){program.disabled_passes, &explanation}, &executable));
  const char *start = strstr(explanation.bytes, "== Loops");
  text_append_bytes(loops, start, (size_t)(strstr(start, "== Plan") - start));
  executable_destroy(executable);
  text_free(&explanation);
  random_program_free(&program);
}

TEST(loops_on_every_team_agree_with_the_interpreter) {
  enum { PROGRAMS_EACH = 3, LAST_SEED = 1000 };
  static const char *const teams[] = {"x thread", "x warp", "x block", "x cluster", "x grid"};
  for (int team = 0; team < COUNT_OF(teams); team++) {
    int found = 0;
    for (uint64_t seed = 0; seed < LAST_SEED && found < PROGRAMS_EACH; seed++) {
      Text loops = {0};
      describe_loops(seed, &loops);
      if (strstr(text_string(&loops), teams[team])) {
        CU_ASSERT_EQUAL(failures_on("shim", seed, 1), 0);
        found++;
      }
      text_free(&loops);
    }
    CU_ASSERT_EQUAL(found, PROGRAMS_EACH);
  }
}

static int occurrences(const Recipe *recipe, const char *words) {
  RandomProgram program;
  CU_ASSERT(test_succeeded(random_program_create(recipe, &program)));
  int count = 0;
  for (const char *rest = strstr(text_string(&program.text), words); rest; rest = strstr(rest + 1, words)) {
    count++;
  }
  random_program_free(&program);
  return count;
}

static bool holds_words(const Recipe *recipe, void *words) {
  return occurrences(recipe, words) > 0;
}

TEST(shrinking_keeps_the_fault_and_little_else) {
  char fault[] = "stablehlo.concatenate";
  Recipe whole = {.is_shrunk = true};
  while (!holds_words(&whole, fault) || occurrences(&whole, "\n") < 200) {
    whole.seed++;
  }
  Recipe shrunk = shrink(whole.seed, 1000, holds_words, fault);
  CU_ASSERT(holds_words(&shrunk, fault));
  CU_ASSERT(occurrences(&shrunk, "\n") < 20);
}

TEST(comparison_tells_zeros_apart_but_not_nans) {
  static const float numbers[] = {0, -0.0F,  __builtin_nanf(""), -__builtin_nanf("1"),
                                  1, 1.001F, __builtin_inff()};
  Shape shape = scalar_shape(TYPE_F32);
  ASSERT_FAILS_WITH(compare_arrays(shape, &numbers[0], &numbers[1], (Tolerance){0}), "is -0, not 0");
  ASSERT_OK(compare_arrays(shape, &numbers[2], &numbers[3], (Tolerance){0}));
  ASSERT_OK(compare_arrays(shape, &numbers[4], &numbers[5], (Tolerance){.relative = 0.002}));
  ASSERT_FAILS_WITH(compare_arrays(shape, &numbers[4], &numbers[5], (Tolerance){.relative = 0.0005}),
                    "differs");
  ASSERT_FAILS_WITH(compare_arrays(shape, &numbers[6], &numbers[4], (Tolerance){.relative = 0.5}), "differs");
}
