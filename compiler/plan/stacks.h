// A counted loop that stacks one row in each turn starts from an array of zeros that nobody ever reads.
#pragma once

#include "hlo/ir.h"

// For each element of the loop's state, whether the loop overwrites all of it and reads none of it.
bool *find_stacks(Arena *arena, const Op *loop);
