// Prints the kernel that adds up an exchange's rows where they lie, which may be on other devices.
#pragma once

#include "compiler/plan/plan.h"
#include "device/kernel.h"

// For an exchange that sums. The arguments are the result, and then each row. The strings are in the module's
// arena.
Kernel generate_row_sum(const Plan *plan, const Op *op);
