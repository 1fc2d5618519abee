// Saved executables.
#include "api/arguments.h"
#include "api/program.h"
#include "base/input_file.h"
#include "base/memory.h"
#include "base/output_file.h"

static Status write_program(troupe_program *program, Text *file) {
  if (!program->compilation) {
    return status_error(STATUS_UNSUPPORTED,
                        "a program with dynamic parameter sizes is compiled only when it is "
                        "run, so it cannot be saved: export it with fixed sizes");
  }
  return saved_program_write(file, TROUPE_VERSION, &program->recipe, program->compilation);
}

troupe_error *troupe_program_serialise(troupe_program *program, void **out_bytes, size_t *out_size) {
  REQUIRE(program);
  REQUIRE(out_bytes);
  REQUIRE(out_size);
  Text file = {0};
  Status status = write_program(program, &file);
  if (status) {
    text_free(&file);
    return status;
  }
  *out_bytes = file.bytes;
  *out_size = file.length;
  return NULL;
}

void troupe_bytes_free(void *bytes) {
  memory_free(bytes);
}

troupe_error *troupe_program_save(troupe_program *program, const char *path) {
  REQUIRE(program);
  REQUIRE(path);
  Text file = {0};
  Status status = write_program(program, &file);
  status = status ? status : output_file_write(path, file.bytes, file.length);
  text_free(&file);
  return status;
}

// Fills `builds`, by kind. The first kind must be one that the program was saved for. Any other compiles the
// source if it is not, and so do all that look for NaNs.
static Status choose_builds(Runtime *runtime, const SavedProgram *saved, SavedBuild **builds,
                            bool *out_needs_source) {
  for (int kind = 0; kind < runtime->devices.count; kind++) {
    if (runtime->stations[kind].kind != kind) {
      continue;
    }
    Status status = saved_program_choose(saved, runtime->devices.items[kind], &builds[kind]);
    if (status && (kind == 0 || status_code(status) != STATUS_UNSUPPORTED)) {
      return status;
    }
    status_free(status);
    if (runtime->debugging.finds_nan) {
      saved_build_destroy(builds[kind]);
      builds[kind] = NULL;
    }
    *out_needs_source |= !builds[kind];
  }
  return NULL;
}

static Status restore(Runtime *runtime, const SavedProgram *saved, SavedBuild **builds,
                      troupe_program **out_program) {
  const Recipe *recipe = &saved->recipe;
  bool needs_source = false;
  TRY(choose_builds(runtime, saved, builds, &needs_source));
  Source *source = NULL;
  TRY(needs_source ? source_parse(recipe->source.start, recipe->source.size, recipe->file_name, &source)
                   : NULL);
  Status status = program_create_fixed(runtime, recipe, source, builds, out_program);
  source_destroy(source);
  return status;
}

static Status load_bytes(Runtime *runtime, Bytes file, troupe_program **out_program) {
  Arena *arena = arena_create();
  SavedBuild **builds = ARENA_NEW(arena, SavedBuild *, runtime->devices.count);
  SavedProgram saved;
  Status status = saved_program_read(arena, file, &saved);
  status = status ? status : restore(runtime, &saved, builds, out_program);
  for (int kind = 0; kind < runtime->devices.count; kind++) {
    saved_build_destroy(builds[kind]);
  }
  arena_destroy(arena);
  return status;
}

troupe_error *troupe_deserialise(troupe_runtime *runtime, const void *bytes, size_t size,
                                 troupe_program **out_program) {
  REQUIRE(runtime);
  REQUIRE(bytes);
  REQUIRE(out_program);
  return status_context(load_bytes(runtime, (Bytes){bytes, size}, out_program),
                        "cannot load a saved executable");
}

troupe_error *troupe_load(troupe_runtime *runtime, const char *path, troupe_program **out_program) {
  REQUIRE(runtime);
  REQUIRE(path);
  REQUIRE(out_program);
  InputFile file;
  TRY(input_file_open(&file, path));
  Status status = status_context(load_bytes(runtime, file.bytes, out_program), "cannot load %s", path);
  input_file_close(&file);
  return status;
}

const void *troupe_program_source(const troupe_program *program, size_t *out_size) {
  *out_size = program->recipe.source.size;
  return program->recipe.source.start;
}
