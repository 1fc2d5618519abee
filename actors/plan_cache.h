// Keeps what large programs compile to in the kernel cache, by content, so that they are planned only once.
// Whatever goes wrong is only a miss.
#pragma once

#include "actors/saved_build.h"

// Digests the recipe's text and options.
Digest plan_cache_digest(Bytes source, const char *file_name, const CompilationOptions *options);

// For a compilation that has its module. Without a find, it sets the key of one that is worth keeping.
SavedBuild *plan_cache_find(Compilation *compilation);

// For a compilation that has succeeded.
void plan_cache_add(const Compilation *compilation);
