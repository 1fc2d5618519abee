// Makes the library's allocations, system calls and platform calls fail on demand, and counts what it holds.
#pragma once

#include "device/platform.h"

typedef enum {
  FAULT_ALLOCATION,
  FAULT_SYSTEM_CALL, // Those that make threads, sockets, files and processes.
  FAULT_PLATFORM_CALL,
  FAULT_DRIVER_CALL,
  FAULT_HUGE_ALLOCATION, // Those that are too large for the reserve.
  FAULT_KIND_COUNT,
} FaultKind;

// Of the calls of this kind from now on, on all threads, the first `survivors` succeed. The next one fails,
// and if the fault is lasting so do all after it. A lasting fault of the platform is a device fault.
void faults_arm(FaultKind kind, int64_t survivors, bool is_lasting);

// Returns the name of the first call that failed, or NULL.
const char *faults_disarm(void);

// The library's host memory.
int64_t live_allocation_count(void);
int64_t live_allocation_bytes(void);

// Adds the platform "faulty", which is this one but for the faults.
void faulty_platform_register(const Platform *platform);

// Hooks CUDA's driver. Returns false if the library has not loaded that.
bool driver_faults_install(void);

// The streams, events, modules, recordings and pieces of memory of the platform and of the driver.
int64_t live_platform_object_count(void);

// For the hooks: counts a call, and says whether it is to fail.
bool fault_strikes(FaultKind kind, const char *name);
bool fault_has_lasted(FaultKind kind);
void count_platform_objects(int change);
