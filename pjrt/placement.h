// Reads where a program is to run out of PJRT's compile options, which are a protocol buffer.
#pragma once

#include <stdint.h>

#include "base/status.h"
#include "base/wire.h"

typedef struct {
  uint64_t replica_count; // Both are at least 1.
  uint64_t partition_count;
  Bytes assignment; // A DeviceAssignmentProto within the options. It may be empty.
} Placement;

Status placement_read(Bytes options, Placement *out_placement);

// Gives each participant's device, by replica and then by partition. Without an assignment they count from 0.
Status placement_devices(const Placement *placement, uint64_t *out_ids);
