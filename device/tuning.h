// Picks the quickest of a library call's algorithms by running them, while a program is loaded.
//
// Only an algorithm that gives the very bits of the library's first choice can win. So results never depend
// on timing, on the cache, or on which process made the choice.
#pragma once

#include "device/platform.h"

enum { MOST_CANDIDATES = 8 };

typedef struct {
  const PreparedCall *call; // Its last argument is its result, and the only one that it writes.
  ElementType operand_type; // A real float.
  int count;
  int64_t workspace_bytes[MOST_CANDIDATES];
  Status (*issue)(void *context, int candidate, Stream *stream, void *const *arguments, void *workspace);
  void *context;
  int64_t (*clock)(void); // In nanoseconds. NULL means the real one.
} Candidates;

// BLOCKS. A candidate that fails, or writes beside its result or workspace, loses. Without the memory for a
// trial, the first one wins.
int tuning_choose(const Candidates *candidates, Stream *stream);

// The same, unless the call's cache has a choice under this key. It has one afterwards.
int tuning_recall_or_choose(const Candidates *candidates, Digest key, Stream *stream);
