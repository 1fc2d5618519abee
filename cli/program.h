// What the commands share to get from options to a runtime and a program.
#pragma once

#include "api/troupe.h"
#include "cli/command.h"

// Only a file with this suffix is taken as a saved executable, so no other can bring machine code.
#define SAVED_SUFFIX ".troupe"

bool has_saved_suffix(const char *path);

Status open_runtime(const Options *options, troupe_runtime **out_runtime);

// Reads a program's file, which may be a pipe, and starts its compilation, or loads it. Callable from any
// thread.
Status compile_file(troupe_runtime *runtime, const char *path, troupe_compile_options settings,
                    troupe_program **out_program);
