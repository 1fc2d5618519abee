// What the planner's estimates assume of a launch. Times are in nanoseconds, and rates in instructions a
// nanosecond.
#pragma once

enum {
  GPU_LAUNCH_TIME = 1800,
  GPU_BRANCH_TIME = 4400, // A turn of a loop thunk, or a conditional.
  CPU_LAUNCH_TIME = 60,
  CPU_THREADS_TIME = 10000, // To wake the workers, and wait for them.
  CPU_SCALAR_RATE = 2,
  CPU_VECTOR_RATE = 10,
};
