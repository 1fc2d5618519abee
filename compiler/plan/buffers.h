// Gives every temporary that a thunk names an offset in the run's one allocation. Temporaries that are
// never needed at the same time share memory. A large one may instead lodge in a result that is written
// later.
#pragma once

#include "compiler/plan/plan.h"

// A launch's accesses must be its kernel's arguments by now. Returns the allocation's size.
int64_t assign_buffers(Plan *plan);
