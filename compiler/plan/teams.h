// Sizes the teams that run a part.
#pragma once

#include "compiler/plan/plan.h"

// For a part without loops, whose `batch` is the most teams that its data allows. Settles all its fields.
void choose_team(Plan *plan, Part *part);

// The threads that a phase of a loop can use, in one of `batch` teams. A reduction is dealt to further
// lanes only until there are `enough`, unless each would be left with much to do.
int64_t useful_threads(const Phase *phase, int64_t batch, int64_t enough);

// The lanes that work together on one matrix or line, in a team of more than one thread.
int point_lanes(const Phase *phase);

// The most elements that the phase's arrays let one access move.
int widest_access(const Step *step);
