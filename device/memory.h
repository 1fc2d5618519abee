// Device memory and pinned memory. Callable from any thread. Large pieces are taken on demand and divided on
// the host, so that the same pattern of calls soon costs the device nothing, and gets the same addresses.
#pragma once

#include "device/platform.h"

enum { ALLOCATION_ALIGNMENT = 256 };

// What an allocation holds, for the report when memory runs out.
typedef struct {
  const char *role;    // Such as "a result".
  const char *program; // Whose that is, or NULL.
  ElementType type;    // If it is one array, that has these.
  int rank;
  const int64_t *sizes;
} MemoryLabel;

typedef struct {
  void *address; // Never NULL, even for size 0.
  int64_t size;
  bool is_foreign;                    // The host program has lent it.
  _Atomic(const MemoryLabel *) label; // Optional. Its holder sets it, and keeps it valid until the free.
} Allocation;

typedef struct {
  int64_t bytes_in_use;
  int64_t peak_bytes_in_use;
  int64_t bytes_reserved;
  int64_t largest_allocation;
  int64_t allocation_count; // Since the device was opened.
} MemoryStatistics;

// The contents are unspecified. Fails with STATUS_OUT_OF_MEMORY, and can block only when memory is short.
Status device_allocate(Device *device, MemoryKind kind, int64_t size, Allocation **out_allocation);

// Stands for memory of the host program's. Freeing it gives the notice, if that has a function.
Allocation *device_borrow(void *address, int64_t size, Notice release);

// Takes back the notice of a foreign allocation.
void device_keep_quiet(Allocation *allocation);

// The alignment that kernels and libraries need of memory that is not Troupe's own.
int device_least_alignment(const Device *device);

// The memory may be handed out again at once, so the work that uses it must be done. Accepts NULL.
void device_free(Allocation *allocation);

MemoryStatistics device_memory_statistics(Device *device, MemoryKind kind);

// Gives back the pieces that hold no allocation. BLOCKS.
void device_trim_memory(Device *device);

// The host program's source of device memory. Each allocation then goes straight to it.
typedef struct {
  void *(*allocate)(void *context, int device_ordinal, size_t size);
  void (*free)(void *context, int device_ordinal, void *address, size_t size);
  void *context;
} Allocator;

typedef struct {
  int64_t limit;       // On the bytes reserved, or 0.
  Allocator allocator; // Or zeros.
} MemoryPolicy;

// Before anything has been allocated. A limit lowers the device's `memory_bytes`.
void device_set_memory_policy(Device *device, MemoryPolicy policy);
