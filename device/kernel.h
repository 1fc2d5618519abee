// A generated kernel and how it is launched, as plain data.
#pragma once

#include <stdbool.h>
#include <stdint.h>

// One distinct kernel. Several thunks may launch it. Kernels are built several to a file, so whatever the
// source defines at file scope must have a name that starts with the kernel's.
typedef struct {
  const char *name;   // The entry point. It is derived from the source, so equal names mean equal kernels.
  const char *source; // Needs the dialect and the prelude before it.
  int64_t blocks;     // At least 1. Blocks are independent, unless the kernel is cooperative or clustered.
  int threads;        // In each block; 1 on the CPU.
  int shared_bytes;
  int cluster_blocks; // 1 without clusters.
  bool cooperative;   // All blocks must be resident at once.
  bool starts_early;  // It has TR_AWAIT_INPUTS, so it may be started before the kernel that it follows ends.
  int64_t work;       // A rough count of scalar operations, to judge whether threads would pay on the CPU.
} Kernel;
