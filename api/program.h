// A program as its user holds it: a signature, and one compilation or a cache of them.
#pragma once

#include "actors/saved_program.h"
#include "api/troupe.h"
#include "hlo/read.h"

enum { MOST_SPECIALISATIONS = 64 };

// It holds a reference to its runtime. Only the cache ever changes.
struct troupe_program {
  Runtime *runtime;
  Arena *arena;
  Recipe recipe;
  troupe_signature signature;
  Future *future;
  Compilation *compilation; // NULL for a program that is compiled for its arguments' shapes.

  Source *source; // For such a program.
  pthread_mutex_t cache_lock;
  Compilation *cache[MOST_SPECIALISATIONS]; // From the most to the least recently used.
  int cache_count;
};

// Copies the recipe. The source and the builds are as for `compilation_start`.
Status program_create_fixed(Runtime *runtime, const Recipe *recipe, const Source *source, SavedBuild **saved,
                            troupe_program **out_program);

// Finds or starts the compilation for these shapes, and gives a reference to it.
Status program_specialise(troupe_program *program, Shapes arguments, Compilation **out_compilation);

// Fails unless the device is of the program's runtime.
Status program_check_device(const troupe_program *program, const Station *station);
