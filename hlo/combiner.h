#pragma once

#include "hlo/ir.h"

// The associative and commutative op that a region applies to its two parameters, or OP_KIND_COUNT.
OpKind combiner_kind(const Region *region);
