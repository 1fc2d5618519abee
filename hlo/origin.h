// An origin is an op's name in its framework, a place such as "model.py:12", or both with " at " between.
// Whatever the program holds, it is one line of printable text, of bounded length.
#pragma once

#include <stdint.h>

#include "base/arena.h"

// The name and the file may each be NULL. With neither, so is the origin.
const char *origin_make(Arena *arena, const char *name, const char *file, int64_t line);

// Of an op in a function that `call` has called. A function's ops have names that are relative to it, and
// those of a library's have no place.
const char *origin_within(Arena *arena, const char *call, const char *op);

// The same, without the folders of its file.
const char *origin_shorten(Arena *arena, const char *origin);
