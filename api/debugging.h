// Reads the settings for traces, profiles and NaNs.
#pragma once

#include "actors/debugging.h"
#include "api/troupe.h"

// From the options, or else the environment.
Status read_debug_settings(const troupe_runtime_options *options, DebugSettings *out_settings);
