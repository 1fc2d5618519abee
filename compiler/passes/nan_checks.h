// Makes a program say which op made a NaN. It comes before all other passes, so it sees the user's own ops.
//
// Each value gets a scalar beside it, its blame, which names the op that made its NaNs. An op takes the blame
// for a NaN that its operands did not have, and passes on theirs for the others. A NaN that is discarded thus
// leaves no blame. Where a value with blame leaves the device, or decides whether a loop goes on, the program
// feeds out a message on ALARM_CHANNEL.
#pragma once

#include "hlo/ir.h"

void add_nan_checks(Module *module);
