// Finds attention and its gradient in a simplified module, and gives them to the target's library, which
// never stores the scores. docs/passes.md says what is found.
#pragma once

#include "device/target.h"
#include "hlo/ir.h"

// Returns whether there was any.
bool fuse_attention(Module *module, const Target *target);
