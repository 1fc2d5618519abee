// Arranges a module's exchanges, whether the program or the partitioner made them. Small ones between the
// same devices are combined. Each starts as early, and its result is first read as late, as costs little
// memory, so that it runs beside the work between. Large sums are split into shares.
#pragma once

#include "hlo/builder.h"

// The builder names the module, and where a failure goes. The arena is for scratch.
void arrange_exchanges(Builder *builder, Arena *arena);
