// Runs random programs on a platform, against the interpreter.
#pragma once

#include "api/troupe.h"
#include "tests/random/generator.h"

// In place of a platform: the graph passes alone, for both kinds of target, with the result interpreted.
#define PASSES_ONLY "passes"

typedef struct {
  troupe_runtime *reference;
  troupe_runtime *subject; // NULL for PASSES_ONLY.
} Bench;

// Close it also after a failure.
Status bench_open(const char *platform, int device_count, Bench *out_bench);
void bench_close(Bench *bench);

// It also fails if the run changes an argument that it only borrows, or a second run gives other bits.
Status try_program(const Bench *bench, const RandomProgram *program);

troupe_array argument_array(const Argument *argument);
