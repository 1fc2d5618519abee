// Turns a module into an executable. Any number of threads may compile at once.
#pragma once

#include "thunks/executable.h"

typedef struct {
  const char *disabled_passes; // Names of optional passes, separated by commas, or NULL.
  Text *explanation;           // If not NULL, gets the IR after each pass, the plan, thunks and kernels.
  bool finds_nan;              // See passes/nan_checks.h.
} CompileOptions;

// Consumes the module, also on failure. The executable holds kernels as source, yet to be built.
Status compile_module(Module *module, const Target *target, const CompileOptions *options,
                      Executable **out_executable);
