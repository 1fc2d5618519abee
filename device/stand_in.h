// A stand-in for a device that need not be on this machine. Programs compile for it, but do not load.
#pragma once

#include "device/platform.h"

// The target is an architecture, perhaps with a count of processors: "sm_90" or "sm_90:114". The device has a
// platform table of its own, which keeps buffers in host memory.
Status stand_in_open(const Platform *platform, const char *target, Device **out_device);
