// On a GPU, a launch with very little to do takes longer to start than to run. It rides along at the front of
// the next launch instead, whose teams each do their own share of it or, failing that, all of it.
#pragma once

#include "compiler/plan/plan.h"

// For a plan whose parts have their teams.
void seat_riders(Plan *plan);
