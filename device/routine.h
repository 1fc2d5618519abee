// How a platform carries out one kind of library call.
#pragma once

#include "base/status.h"
#include "device/kernel_cache.h"
#include "device/library_call.h"
#include "device/shared_library.h"
#include "device/target.h"

struct Device;
struct Stream;

enum { MAX_CALL_ARGUMENTS = 64 };

// One call of a loaded program.
typedef struct {
  const struct Routine *routine;
  struct Device *device;
  const LibraryCall *call;
  KernelCache *cache; // For plans and choices of algorithm. Valid only during `prepare`.
  void *support;      // The module of the routine's `support_source`.
  int argument_count;
  int alignments[MAX_CALL_ARGUMENTS]; // In bytes, at most 256: what each argument's address always has.
  int64_t argument_bytes[MAX_CALL_ARGUMENTS];

  // `prepare` sets these, which start as zero.
  void *state;
  int64_t workspace_bytes;
  int64_t work; // A rough count of scalar operations, or 0 if unknown. On the CPU little work runs at once.
  bool needs_host; // It cannot be recorded, since it waits for the device, so it gets a thread of its own.
} PreparedCall;

typedef struct Routine {
  // When a program is loaded. It may block, and has the use of `stream`. A failure leaves nothing to release.
  Status (*prepare)(PreparedCall *prepared, struct Stream *stream);
  // On the CPU this does the work. On a GPU it enqueues it on `stream`, which may be recording. The workspace
  // is aligned to 256.
  Status (*issue)(const PreparedCall *prepared, struct Stream *stream, void *const *arguments,
                  void *workspace);
  void (*release)(PreparedCall *prepared); // Optional.
  SharedLibrary *library;     // Optional. One that is slow to load, and so is loaded while kernels are built.
  const char *support_source; // Optional. Kernels that it launches itself.
  // Optional. Does the slow part of `prepare`, such as compiling, while kernels are built, and leaves it in
  // the cache. It runs on any thread, without a device. If it fails, `prepare` does the work and says why.
  void (*precompile)(const Target *target, const LibraryCall *call, KernelCache *cache);
} Routine;
