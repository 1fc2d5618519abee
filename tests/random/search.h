// Tries a range of seeds, and shrinks the programs that fail. Programs run in child processes, so a crash, a
// hang or a sticky device fault is a failure like any other. Call it before the process has other threads.
#pragma once

#include "tests/random/generator.h"

typedef struct {
  const char *platform;
  bool is_sharded; // The programs get random shardings, and run on several devices.
  uint64_t first_seed;
  int64_t count;
  int jobs;
  int most_failures;  // The search ends at this many.
  int most_shrinks;   // Tries for each failure.
  int seconds;        // For one program.
  const char *folder; // Gets SEED.mlir and SEED.npz for each failure.
} Search;

// Reports on standard output. Returns the number of failures.
int search_run(const Search *search);

// Writes the program and its arguments as `troupe run` takes them. The comment, one line, opens the file.
Status save_program(const Search *search, const Recipe *recipe, const char *comment);
