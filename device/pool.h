// The state behind device/memory.h: a pool for each device and kind of memory.
#pragma once

#include <stdatomic.h>

#include "base/vector.h"
#include "device/memory.h"

typedef struct Pool Pool;

// Free blocks, by size and then by address.
typedef VECTOR(struct Block *) Heap;

typedef struct Block {
  Allocation allocation;
  Pool *pool;
  Heap *heap; // NULL for memory that was reserved for this allocation alone.
  int64_t bytes;
  struct Block *before; // Its neighbours in the piece.
  struct Block *after;
  bool is_free;
  int live_position; // While it is allocated.
} Block;

struct Pool {
  Device *device;
  MemoryKind kind;
  MemoryPolicy policy;
  atomic_bool got_misaligned_memory; // From the policy's allocator.
  pthread_mutex_t lock;              // Guards the rest.
  Heap small;
  Heap large;
  VECTOR(Block *) live;
  MemoryStatistics statistics;
};

Pool *pool_create(Device *device, MemoryKind kind);

// Every allocation must have been freed.
void pool_destroy(Pool *pool);

// Says why `size` bytes could not be had, and what holds the memory.
Status pool_shortage_error(Pool *pool, int64_t size);
