// What the benchmarks of the C API share.
#pragma once

#include "api/troupe.h"

// Prints an error, and ends the process.
void check(troupe_error *error);

// Sorts the times, which are in nanoseconds.
double percentile_in_microseconds(int64_t *times, int count, double fraction);

// Sleeps, and gives the percentage of a core that the process has used meanwhile.
double idle_load(void);
