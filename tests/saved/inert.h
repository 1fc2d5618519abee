// The platform "inert" is a CPU whose kernels have no code and do nothing. So its saved executables are
// small, and can be loaded and run whatever has been done to them. Its stand-ins are GPUs, as in
// "inert:sm_90".
#pragma once

#include "api/troupe.h"

// Gives the file a valid header, loads it, and runs it briefly on zeros. Returns whether it was accepted.
bool inert_try_file(troupe_runtime *runtime, const void *bytes, size_t size);

// With enough devices for the programs in this folder.
troupe_error *inert_open(troupe_runtime **out_runtime);
