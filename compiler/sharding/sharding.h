// The passes that make a program for several devices into what each device runs. They come before all others,
// because they settle the shapes that callers see.
#pragma once

#include "base/status.h"
#include "hlo/ir.h"

// Propagates the module's shardings, rewrites it to work on shards, and arranges its exchanges. No `sharding`
// op is left. It does nothing to a module for one device. After a failure, the module is only fit to be
// destroyed.
Status shard_module(Module *module);
