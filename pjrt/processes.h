// How a client joins the other processes of `jax.distributed`.
#pragma once

#include "base/arena.h"
#include "pjrt/abi.h"

// What the options point to is in the arena.
troupe_runtime_options options_for_processes(Arena *arena, const ClientCreation *creation);
