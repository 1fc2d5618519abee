// A short kernel costs little more than its launch and its trips to memory. So it starts while the kernel
// before it still runs, fetches the program's own inputs, which nothing writes, and only then waits.
#pragma once

#include "compiler/plan/plan.h"

bool launch_starts_early(const Plan *plan, const Step *launch);

bool is_program_input(const Storage *storage);

// Whether a part of such a launch should load the program's inputs into registers before it waits.
bool may_load_early(const Plan *plan, const Part *part);

// Appends the statements that open the entry point, once the launch's accesses are its arguments.
void print_prefetches(Text *text, const Plan *plan, const Step *launch, int64_t blocks);
