// The grid of devices that a program is imported for.
#pragma once

#include "hlo/collectives.h"
#include "hlo/import/importer.h"

void set_grid(const Call *call, int64_t replicas, int64_t partitions);
void set_declared_grid(const Call *call); // From the import's options, or else the program's attributes.

Groups whole_grid(const Call *call);

// A case that runs the branch on one device, and gives zeros on the others.
Op *build_on_device(const Call *call, int device, Region *branch);
