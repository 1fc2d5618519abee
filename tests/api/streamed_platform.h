// The test-only platform "streamed": a CPU device that takes the host program's streams, as a GPU does. A
// stream's native handle is the Stream itself. Linking this registers it.
#pragma once

#include "api/troupe.h"
#include "device/platform.h"

// On the default platform if that has such streams, and otherwise on this one.
troupe_runtime *open_runtime_with_streams(void);

// What the tests do in the host program's place, they do through the platform's own table.
Device *device_behind(troupe_device *device);
