// On a GPU, each turn of a loop thunk costs as much as several small kernels. So a loop whose turns are
// counted, and short, does several of them for each test of its condition, and the odd ones beforehand.
#pragma once

#include "compiler/plan/plan.h"

// Appends a step's finished thunk to a sequence, unrolled where that pays. The copies share their thunks.
void append_unrolled(Arena *arena, const Plan *plan, Thunk *sequence, const Step *step);
