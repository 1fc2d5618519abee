// A short kernel costs little more than its launch and its first trip to memory. So it starts while the
// kernel before it still runs, has the program's own inputs fetched into the cache, and only then waits.
#pragma once

#include "compiler/plan/plan.h"

// Appends the statements that open the entry point of a launch whose arguments are known.
// Returns false, having appended nothing, if the kernel would gain nothing from starting early.
bool print_early_start(Text *text, const Plan *plan, const Step *launch, int64_t blocks);
