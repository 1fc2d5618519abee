// `troupe explain`: shows each stage of a compilation.
#include <stdio.h>

#include "cli/program.h"

static void write_text(void *stream, const char *text) {
  fputs(text, stream);
}

static Status explain(const Options *options, troupe_runtime *runtime, troupe_program **program) {
  troupe_compile_options settings = {.disabled_passes = options->disabled_passes, .explain = !options->dot};
  TRY(compile_file(runtime, options->files[0], settings, program));
  if (options->dot) {
    return troupe_program_draw(*program, write_text, stdout);
  }
  const char *text;
  TRY(troupe_program_explanation(*program, &text));
  fputs(text, stdout);
  return NULL;
}

Status explain_command(const Options *options) {
  troupe_runtime *runtime;
  TRY(open_runtime(options, &runtime));
  troupe_program *program = NULL;
  Status status = explain(options, runtime, &program);
  troupe_program_free(program);
  troupe_close(runtime);
  return status;
}
