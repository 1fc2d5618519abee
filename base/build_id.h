// Tells this build of Troupe from every other.
#pragma once

#include "base/wire.h"

// The linker's hash of the library or program that holds this code. Empty if it has none.
Bytes build_id(void);
