// Saving and loading through the public interface, and what the loader makes of files that are wrong.
#include <glob.h>
#include <string.h>

#include "actors/saved_program.h"
#include "base/input_file.h"
#include "tests/api/harness.h"
#include "tests/saved/inert.h"
#include "tests/saved/mutator.h"

// Consumes the program.
static Text serialise(troupe_program *program) {
  void *bytes = NULL;
  size_t size = 0;
  ASSERT_OK(troupe_program_serialise(program, &bytes, &size));
  Text file = {0};
  text_append_bytes(&file, bytes, size);
  troupe_bytes_free(bytes);
  troupe_program_free(program);
  return file;
}

static troupe_program *load(troupe_runtime *runtime, const Text *file) {
  troupe_program *program = NULL;
  ASSERT_OK(troupe_deserialise(runtime, file->bytes, file->length, &program));
  return program;
}

static troupe_error *refusal(troupe_runtime *runtime, const Text *file, size_t size) {
  troupe_program *program = NULL;
  troupe_error *error = troupe_deserialise(runtime, file->bytes, size, &program);
  troupe_program_free(program);
  return error;
}

static void expect_collatz(troupe_runtime *runtime, const Text *file) {
  troupe_program *program = load(runtime, file);
  CU_ASSERT_EQUAL(take_scalar(call_on(program, troupe_device_at(runtime, 0), 27)), 111);
  troupe_program_free(program);
}

TEST(a_loaded_program_runs_and_is_saved_again_as_it_was) {
  troupe_runtime *runtime = open_runtime(0);
  Text file = serialise(compile(runtime, COLLATZ_STEPS));
  close_runtime(runtime);
  runtime = open_runtime(0);
  expect_collatz(runtime, &file);
  Text again = serialise(load(runtime, &file));
  CU_ASSERT(again.length == file.length && memcmp(again.bytes, file.bytes, file.length) == 0);
  text_free(&again);
  text_free(&file);
  close_runtime(runtime);
}

TEST(a_loaded_program_keeps_its_signature_and_its_source) {
  troupe_runtime *runtime = open_runtime(0);
  Text file = serialise(compile(runtime, ADD_ONE));
  troupe_program *program = load(runtime, &file);
  text_free(&file);
  const troupe_signature *signature = troupe_program_signature(program);
  CU_ASSERT(signature->parameters.count == 1 && signature->donatable[0] && signature->results.count == 1);
  size_t size = 0;
  const void *source = troupe_program_source(program, &size);
  CU_ASSERT(size == strlen(ADD_ONE) && memcmp(source, ADD_ONE, size) == 0);
  troupe_program_free(program);
  close_runtime(runtime);
}

TEST(code_of_another_convention_is_compiled_again) {
  troupe_runtime *runtime = open_runtime(0);
  Text file = serialise(compile(runtime, COLLATZ_STEPS));
  Arena *arena = arena_create();
  SavedProgram saved;
  ASSERT_OK(saved_program_read(arena, text_bytes(&file), &saved));
  saved.variants.items[0].convention++;
  saved.variants.items[0].build = (Bytes){(const uint8_t *)"unreadable", strlen("unreadable")};
  Text other = {0};
  text_append_bytes(&other, file.bytes, FILE_HEADER_BYTES);
  ASSERT_OK(record_write(&other, &saved_program_layout, &saved));
  saved_program_seal(&other);
  expect_collatz(runtime, &other);
  text_free(&other);
  arena_destroy(arena);
  text_free(&file);
  close_runtime(runtime);
}

TEST(a_cpu_beside_the_saved_kind_of_device_compiles_the_source) {
  troupe_runtime *runtime = open_platform("shim", 0);
  Text file = serialise(compile(runtime, COLLATZ_STEPS));
  troupe_close(runtime);
  runtime = open_platform("shim,cpu", 0);
  troupe_program *program = load(runtime, &file);
  for (int index = 0; index < 2; index++) {
    troupe_device *device = troupe_device_at(runtime, index);
    troupe_buffer *argument = upload(device, SCALAR(27));
    CU_ASSERT_EQUAL(
        take_scalar(call(program, &TROUPE_OPTIONS(troupe_run_options, .device = device), argument)), 111);
    troupe_buffer_free(argument);
  }
  troupe_program_free(program);
  text_free(&file);
  close_runtime(runtime);
}

// tests/cli/test_saved.py runs the other kept files, which are for one device.
TEST(kept_files_for_several_devices_still_run) {
  enum { REPLICAS = 2, LENGTH = 4 };
  troupe_runtime *runtime = open_platform("cpu", REPLICAS);
  glob_t files;
  CU_ASSERT_FATAL(glob("tests/saved/kept/*/grid.cpu.troupe", 0, NULL, &files) == 0);
  for (size_t version = 0; version < files.gl_pathc; version++) {
    troupe_program *program = NULL;
    ASSERT_OK(troupe_load(runtime, files.gl_pathv[version], &program));
    troupe_buffer *arguments[REPLICAS];
    troupe_buffer *results[REPLICAS];
    troupe_participant participants[REPLICAS];
    for (int replica = 0; replica < REPLICAS; replica++) {
      troupe_array own = {SHAPE(TROUPE_U32, LENGTH), (uint32_t[]){10, 20, 30, 100 * replica}};
      arguments[replica] = upload(troupe_device_at(runtime, replica), &own);
      participants[replica] = (troupe_participant){NULL, &arguments[replica], &results[replica]};
    }
    ASSERT_OK(troupe_run_across(program, participants, REPLICAS, 1, 1));
    for (int replica = 0; replica < REPLICAS; replica++) {
      uint32_t all[REPLICAS * LENGTH];
      ASSERT_OK(troupe_download(results[replica], all, sizeof all, NULL));
      CU_ASSERT(memcmp(all, (uint32_t[]){20, 40, 60, 100, 21, 41, 61, 101}, sizeof all) == 0);
      troupe_buffer_free(results[replica]);
      troupe_buffer_free(arguments[replica]);
    }
    troupe_program_free(program);
  }
  globfree(&files);
  close_runtime(runtime);
}

TEST(every_cut_and_every_changed_byte_is_refused) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(inert_open(&runtime));
  Text file = serialise(compile(runtime, ADD_ONE));
  enum { VERSION_OFFSET = 12, VERSION_END = 16 };
  for (size_t position = 0; position < file.length; position++) {
    ASSERT_FAILS_WITH(refusal(runtime, &file, position), "damaged");
    file.bytes[position] ^= 0x40;
    bool is_version = position >= VERSION_OFFSET && position < VERSION_END;
    ASSERT_FAILS_WITH(refusal(runtime, &file, file.length), is_version ? "of the format" : "damaged");
    file.bytes[position] ^= 0x40;
  }
  ASSERT_OK(refusal(runtime, &file, file.length));
  ASSERT_FAILS_WITH(troupe_compile(runtime, file.bytes, file.length, NULL, &(troupe_program *){NULL}),
                    "saved executable");
  text_free(&file);
  troupe_close(runtime);
}

static void try_changes(troupe_runtime *runtime, const Text *file) {
  enum { CHANGES = 500 };
  CU_ASSERT(inert_try_file(runtime, file->bytes, file->length));
  int accepted = 0;
  for (unsigned seed = 0; seed < CHANGES; seed++) {
    Text changed = {0};
    mutate_saved_file(&changed, text_bytes(file), seed);
    accepted += inert_try_file(runtime, changed.bytes, changed.length);
    text_free(&changed);
  }
  CU_ASSERT(accepted > 0 && accepted < CHANGES);
}

// tests/fuzz/run.sh goes further.
TEST(changes_under_a_valid_checksum_are_refused_or_harmless) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(inert_open(&runtime));
  glob_t programs;
  CU_ASSERT_FATAL(glob("tests/saved/programs/*", 0, NULL, &programs) == 0);
  for (size_t number = 0; number < programs.gl_pathc; number++) {
    InputFile source;
    ASSERT_OK(input_file_open(&source, programs.gl_pathv[number]));
    troupe_program *program = NULL;
    ASSERT_OK(troupe_compile(runtime, source.bytes.start, source.bytes.size, NULL, &program));
    Text file = serialise(program);
    try_changes(runtime, &file);
    text_free(&file);
    input_file_close(&source);
  }
  globfree(&programs);
  troupe_close(runtime);
}
