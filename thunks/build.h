// Turns an executable's kernels into machine code. One build serves all devices that have its target.
#pragma once

#include "base/wire.h"
#include "device/kernel_cache.h"
#include "device/platform.h"
#include "thunks/executable.h"

typedef struct Build Build;

// Takes what the cache has, and divides the rest into jobs for about `workers` threads. It may read files.
// The executable and the cache must outlive the build.
Status build_create(const Executable *executable, const Platform *platform, KernelCache *cache, int workers,
                    Build **out_build);

// The machine code of one of the platform's or a routine's `support_source`.
typedef struct {
  Digest source;
  int binary;
} SupportCode;

// All that a build has made, as plain data.
typedef struct {
  VECTOR(Bytes) binaries;
  VECTOR(int) kernel_binaries; // Which one holds each kernel.
  VECTOR(SupportCode) supports;
} MachineCode;

// Borrows from the build, whose jobs have all succeeded.
MachineCode build_machine_code(Arena *arena, const Build *build);

// Like creating one, for an executable whose kernels have no source. It needs a compiler only for support
// kernels that have changed since the code was made. It keeps nothing of `code`.
Status build_restore(const Executable *executable, const MachineCode *code, const Platform *platform,
                     KernelCache *cache, Build **out_build);

// May be 0.
int build_job_count(const Build *build);

// Runs a compiler, or loads a library. Different jobs may run at once, on any threads.
Status build_run_job(Build *build, int job);

// No job may be running. Accepts NULL.
void build_destroy(Build *build);

KernelCache *build_cache(const Build *build);
const Executable *build_executable(const Build *build);

// The code of one of the executable's kernels, once its job has succeeded. The build keeps it.
const Binary *build_kernel_binary(const Build *build, int kernel);

// The code of the platform's or a routine's `support_source`, or NULL if the executable does not need it.
const Binary *build_support_binary(const Build *build, const char *source);
