// `troupe compile`: saves a program as an executable.
#include <stdlib.h>

#include "cli/interrupt.h"
#include "cli/program.h"

static Status save(const Options *options, troupe_runtime *runtime, troupe_program **program) {
  troupe_compile_options settings = {.disabled_passes = options->disabled_passes};
  TRY(compile_file(runtime, options->files[0], settings, program));
  TRY(interrupt_wait(troupe_program_future(*program)));
  return troupe_program_save(*program, options->output);
}

Status compile_command(const Options *options) {
  // Any other name could be the source's, and would not load.
  if (!options->output || !has_saved_suffix(options->output)) {
    return status_error(STATUS_INVALID_ARGUMENT, "name the file to write with -o F" SAVED_SUFFIX);
  }
  // A cached kernel shares its machine code with those that were built beside it, for another program.
  setenv("TROUPE_CACHE_DIR", "", true);
  interrupt_catch();
  troupe_runtime *runtime;
  Status opening = open_runtime(options, &runtime);
  bool lacks_device = status_code(opening) == STATUS_UNAVAILABLE && !options->target;
  TRY(lacks_device ? status_context(opening, "without a --target, such as sm_90, the device must be here")
                   : opening);
  troupe_program *program = NULL;
  Status status = save(options, runtime, &program);
  troupe_program_free(program);
  troupe_close(runtime);
  return status;
}
