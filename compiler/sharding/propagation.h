// Spreads the annotations over the program, forwards and backwards, along the factors of its ops.
#pragma once

#include "compiler/sharding/cuts.h"
#include "hlo/builder.h"

// Returns a layout for each value, by id, in the arena of `cuts`. The builder serves only to name the module,
// and to report an annotation that makes no sense.
Layout *propagate_shardings(Cuts *cuts, Builder *builder);
