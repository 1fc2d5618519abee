// Reads the runtime's options for device memory, and the variable that stands in for one.
#pragma once

#include "api/troupe.h"
#include "device/memory.h"

Status read_memory_settings(const troupe_runtime_options *options, MemoryPolicy *out_policy);
