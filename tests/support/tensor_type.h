// For tests that write StableHLO.
#pragma once

#include "base/text.h"
#include "hlo/shape.h"

// As in "tensor<2x3xf8E5M2>".
void write_tensor_type(Text *text, Shape shape);
