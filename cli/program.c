#include "cli/program.h"

#include <string.h>

#include "base/input_file.h"

#define CUDA_TARGET_PREFIX "sm_"

static const char *platform_of_target(const char *target) {
  return strncmp(target, CUDA_TARGET_PREFIX, strlen(CUDA_TARGET_PREFIX)) == 0 ? "cuda" : "cpu";
}

Status open_runtime(const Options *options, troupe_runtime **out_runtime) {
  Text stand_in = {0};
  if (options->target) {
    text_append(&stand_in, "%s:%s",
                options->platform ? options->platform : platform_of_target(options->target), options->target);
  }
  Status status =
      troupe_open(&TROUPE_OPTIONS(troupe_runtime_options,
                                  .platform = options->target ? text_string(&stand_in) : options->platform,
                                  .device_count = options->devices, .trace = options->trace,
                                  .profile = options->profile, .find_nan = options->find_nan),
                  out_runtime);
  text_free(&stand_in);
  return status;
}

bool has_saved_suffix(const char *path) {
  const char *suffix = strrchr(path, '.');
  return suffix && strcmp(suffix, SAVED_SUFFIX) == 0;
}

Status compile_file(troupe_runtime *runtime, const char *path, troupe_compile_options settings,
                    troupe_program **out_program) {
  if (has_saved_suffix(path)) {
    return settings.disabled_passes
               ? status_error(STATUS_INVALID_ARGUMENT, "%s is compiled already, so it has no passes to skip",
                              path)
               : troupe_load(runtime, path, out_program);
  }
  settings.struct_size = sizeof settings;
  settings.file_name = path;
  InputFile file;
  TRY(input_file_open(&file, path));
  Status status = troupe_compile(runtime, file.bytes.start, file.bytes.size, &settings, out_program);
  input_file_close(&file);
  return status;
}
