// Says what a thunk stands for, in the names and lines of the user's source.
#pragma once

#include "compiler/plan/plan.h"

// In the module's arena.
const char *step_label(const Plan *plan, Step *step);
