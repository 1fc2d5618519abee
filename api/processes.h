// The options for several processes.
#pragma once

#include "actors/world.h"
#include "api/troupe.h"

Status read_world_settings(const troupe_runtime_options *options, WorldSettings *out_settings);
