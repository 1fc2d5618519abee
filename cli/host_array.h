// Arrays in the command's own memory. The caller frees their data with `memory_free`, also after a failure.
#pragma once

#include "api/troupe.h"
#include "base/status.h"

// Waits for the buffer. The shape's sizes are borrowed from it.
Status host_array_download(troupe_buffer *buffer, troupe_array *out_array);

// Floats lie between 0 and 1, where common functions are defined. Integers stay small, as they may be indices
// or counts of turns.
Status host_array_draw(troupe_shape shape, int seed, troupe_array *out_array);
