// When each temporary and result needs its memory, in the order of the thunks.
#pragma once

#include "compiler/plan/plan.h"

enum { BUFFER_ALIGNMENT = 256 };

typedef struct {
  Storage *storage;
  Interval span;
  int64_t bytes;
} Lifetime;

// By storage; `storage` is NULL for one that no thunk names. Numbers the steps' `extent` anew.
Lifetime *find_lifetimes(Plan *plan);
