// A best-fit allocator whose bookkeeping is all on the host. Ties go to the lowest address, so what a request
// gets depends on what is free, and not on the order in which it was freed.
#include "device/memory.h"

#include <string.h>

#include "base/integers.h"
#include "base/memory.h"
#include "device/pool.h"

enum {
  // Small allocations have pieces of their own, so that one cannot keep a large piece from being given back.
  LARGEST_SMALL_BYTES = 512 << 10,
  SMALL_PIECE_BYTES = 4 << 20,
  LEAST_LARGE_PIECE_BYTES = 16 << 20,
  MOST_SPARE_BYTES = 1 << 30,
  PAGE_BYTES = 2 << 20,
  LEAST_PIECES_IN_LIMIT = 16, // A piece's spare room must not use up much of a limit.
  HOST_ALIGNMENT = 16,
};

typedef struct {
  Allocation allocation;
  Notice release;
} Loan;

// The position of the first free block that is not before this size and address.
static int heap_search(const Heap *heap, int64_t bytes, const void *address) {
  int low = 0;
  for (int high = heap->count; low < high;) {
    int middle = low + (high - low) / 2;
    const Block *block = heap->items[middle];
    if (block->bytes < bytes ||
        (block->bytes == bytes && (uintptr_t)block->allocation.address < (uintptr_t)address)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static void mark_free(Block *block) {
  Heap *heap = block->heap;
  int position = heap_search(heap, block->bytes, block->allocation.address);
  VECTOR_PUSH(NULL, *heap, block);
  memmove(heap->items + position + 1, heap->items + position, (heap->count - 1 - position) * sizeof(Block *));
  heap->items[position] = block;
  block->is_free = true;
}

static void mark_taken(Block *block) {
  Heap *heap = block->heap;
  int position = heap_search(heap, block->bytes, block->allocation.address);
  heap->count--;
  memmove(heap->items + position, heap->items + position + 1, (heap->count - position) * sizeof(Block *));
  block->is_free = false;
}

// Keeps `bytes` of a taken block, and frees the rest.
static void split(Block *block, int64_t bytes) {
  if (block->bytes == bytes) {
    return;
  }
  Block *rest = memory_allocate(sizeof *rest);
  *rest = *block;
  rest->allocation.address = (char *)block->allocation.address + bytes;
  rest->bytes = block->bytes - bytes;
  rest->before = block;
  if (rest->after) {
    rest->after->before = rest;
  }
  block->after = rest;
  block->bytes = bytes;
  mark_free(rest);
}

static void absorb_next(Block *block) {
  Block *next = block->after;
  block->bytes += next->bytes;
  block->after = next->after;
  if (block->after) {
    block->after->before = block;
  }
  memory_free(next);
}

static void merge_and_free(Block *block) {
  if (block->after && block->after->is_free) {
    mark_taken(block->after);
    absorb_next(block);
  }
  if (block->before && block->before->is_free) {
    block = block->before;
    mark_taken(block);
    absorb_next(block);
  }
  mark_free(block);
}

typedef struct {
  Pool *pool;
  void *address; // NULL asks for memory.
  int64_t bytes;
} AllocatorCall;

static void call_allocator(void *context) {
  AllocatorCall *call = context;
  const Allocator *allocator = &call->pool->policy.allocator;
  Device *device = call->pool->device;
  if (!call->address) {
    call->address = allocator->allocate(allocator->context, device->ordinal, (size_t)call->bytes);
    if ((uintptr_t)call->address % device_least_alignment(device) == 0) {
      return;
    }
    call->pool->got_misaligned_memory = true;
  }
  allocator->free(allocator->context, device->ordinal, call->address, (size_t)call->bytes);
  call->address = NULL;
}

// Counts bytes before they are reserved, so that two threads cannot pass the limit together.
static bool count_reserved(Pool *pool, int64_t bytes) {
  pthread_mutex_lock(&pool->lock);
  bool fits = !pool->policy.limit || bytes <= pool->policy.limit - pool->statistics.bytes_reserved;
  pool->statistics.bytes_reserved += fits ? bytes : 0;
  pthread_mutex_unlock(&pool->lock);
  return fits;
}

// These two are called without the lock, since the platform may take long.
static Block *reserve_piece(Pool *pool, Heap *heap, int64_t bytes) {
  if (!count_reserved(pool, bytes)) {
    return NULL;
  }
  AllocatorCall call = {pool, NULL, bytes};
  if (pool->policy.allocator.allocate) {
    device_call_out(pool->device, (Notice){call_allocator, &call});
  } else {
    call.address = pool->device->platform->reserve(pool->device, pool->kind, bytes);
  }
  if (!call.address) {
    count_reserved(pool, -bytes);
    return NULL;
  }
  Block *block = memory_allocate(sizeof *block);
  *block = (Block){.allocation.address = call.address, .pool = pool, .heap = heap, .bytes = bytes};
  return block;
}

static void release_piece(Block *block) {
  Pool *pool = block->pool;
  if (pool->policy.allocator.free) {
    AllocatorCall call = {pool, block->allocation.address, block->bytes};
    device_call_out(pool->device, (Notice){call_allocator, &call});
  } else {
    pool->device->platform->release(pool->device, pool->kind, block->allocation.address);
  }
  memory_free(block);
}

static void trim_heap(Pool *pool, Heap *heap) {
  Heap idle = {0};
  pthread_mutex_lock(&pool->lock);
  for (int position = heap->count - 1; position >= 0; position--) {
    Block *block = heap->items[position];
    if (!block->before && !block->after) {
      mark_taken(block);
      pool->statistics.bytes_reserved -= block->bytes;
      VECTOR_PUSH(NULL, idle, block);
    }
  }
  pthread_mutex_unlock(&pool->lock);
  FOR_EACH (block, idle) {
    release_piece(block);
  }
  memory_free(idle.items);
}

static void trim(Pool *pool) {
  trim_heap(pool, &pool->small);
  trim_heap(pool, &pool->large);
}

static int64_t piece_bytes(const Pool *pool, const Heap *heap, int64_t bytes, int64_t reserved) {
  if (!heap) {
    return bytes;
  }
  int64_t growth = larger(LEAST_LARGE_PIECE_BYTES, smaller(reserved / 4, MOST_SPARE_BYTES));
  int64_t usual = heap == &pool->small ? SMALL_PIECE_BYTES : round_up(larger(bytes, growth), PAGE_BYTES);
  int64_t share = round_up(pool->policy.limit / LEAST_PIECES_IN_LIMIT, ALLOCATION_ALIGNMENT);
  return pool->policy.limit ? larger(bytes, smaller(usual, share)) : usual;
}

// A new piece with room for `bytes`, or NULL.
static Block *grow(Pool *pool, Heap *heap, int64_t bytes, int64_t reserved) {
  int64_t wanted = piece_bytes(pool, heap, bytes, reserved);
  // Idle pieces that fit nothing must not crowd out others who share the hardware.
  if (heap == &pool->large && reserved + wanted > pool->device->memory_bytes / 2) {
    trim(pool);
  }
  Block *block = reserve_piece(pool, heap, wanted);
  if (!block && !pool->policy.allocator.allocate) {
    trim(pool);
    block = reserve_piece(pool, heap, bytes);
  }
  return block;
}

static Block *take_best_fit(Heap *heap, int64_t bytes) {
  int position = heap_search(heap, bytes, NULL);
  if (position == heap->count) {
    return NULL;
  }
  Block *block = heap->items[position];
  mark_taken(block);
  return block;
}

static void count_allocation(MemoryStatistics *statistics, int64_t bytes) {
  statistics->bytes_in_use += bytes;
  statistics->peak_bytes_in_use = larger(statistics->peak_bytes_in_use, statistics->bytes_in_use);
  statistics->largest_allocation = larger(statistics->largest_allocation, bytes);
  statistics->allocation_count++;
}

static Block *allocate(Pool *pool, int64_t bytes) {
  Heap *heap = bytes <= LARGEST_SMALL_BYTES ? &pool->small : &pool->large;
  if (bytes < pool->device->pooled_from || pool->policy.allocator.allocate) {
    heap = NULL;
  }
  pthread_mutex_lock(&pool->lock);
  Block *block = heap ? take_best_fit(heap, bytes) : NULL;
  if (!block) {
    int64_t reserved = pool->statistics.bytes_reserved;
    pthread_mutex_unlock(&pool->lock);
    block = grow(pool, heap, bytes, reserved);
    if (!block) {
      return NULL;
    }
    pthread_mutex_lock(&pool->lock);
  }
  split(block, bytes);
  block->allocation.label = NULL;
  block->live_position = pool->live.count;
  VECTOR_PUSH(NULL, pool->live, block);
  count_allocation(&pool->statistics, bytes);
  pthread_mutex_unlock(&pool->lock);
  return block;
}

// Devices that reach each other's memory draw on the same, of which the others may hold some unused.
static bool trim_peers(Device *device) {
  bool has_peers = false;
  for (Device *peer = device->next_opened; device->reaches_peers && peer != device;
       peer = peer->next_opened) {
    if (peer->platform == device->platform) {
      device_trim_memory(peer);
      has_peers = true;
    }
  }
  return has_peers;
}

Status device_allocate(Device *device, MemoryKind kind, int64_t size, Allocation **out_allocation) {
  Block *block = NULL;
  if (size <= (kind == MEMORY_PINNED ? host_memory_bytes() : device->memory_bytes)) {
    int64_t bytes = round_up(larger(size, 1), ALLOCATION_ALIGNMENT);
    block = allocate(device->pools[kind], bytes);
    block = !block && trim_peers(device) ? allocate(device->pools[kind], bytes) : block;
  }
  if (!block) {
    return pool_shortage_error(device->pools[kind], size);
  }
  block->allocation.size = size;
  *out_allocation = &block->allocation;
  return NULL;
}

Allocation *device_borrow(void *address, int64_t size, Notice release) {
  Loan *loan = memory_allocate(sizeof *loan);
  // An empty array may have no address of its own.
  *loan = (Loan){{address ? address : loan, size, true}, release};
  return &loan->allocation;
}

void device_keep_quiet(Allocation *allocation) {
  ((Loan *)allocation)->release = (Notice){0};
}

static void end_loan(Loan *loan) {
  if (loan->release.function) {
    loan->release.function(loan->release.context);
  }
  memory_free(loan);
}

int device_least_alignment(const Device *device) {
  return device->is_host ? HOST_ALIGNMENT : ALLOCATION_ALIGNMENT;
}

void device_free(Allocation *allocation) {
  if (!allocation) {
    return;
  }
  if (allocation->is_foreign) {
    end_loan((Loan *)allocation);
    return;
  }
  Block *block = (Block *)allocation;
  Pool *pool = block->pool;
  bool is_pooled = block->heap != NULL;
  pthread_mutex_lock(&pool->lock);
  pool->statistics.bytes_in_use -= block->bytes;
  Block *last = pool->live.items[--pool->live.count];
  last->live_position = block->live_position;
  pool->live.items[last->live_position] = last;
  if (is_pooled) {
    merge_and_free(block);
  } else {
    pool->statistics.bytes_reserved -= block->bytes;
  }
  pthread_mutex_unlock(&pool->lock);
  if (!is_pooled) {
    release_piece(block);
  }
}

MemoryStatistics device_memory_statistics(Device *device, MemoryKind kind) {
  Pool *pool = device->pools[kind];
  pthread_mutex_lock(&pool->lock);
  MemoryStatistics statistics = pool->statistics;
  pthread_mutex_unlock(&pool->lock);
  return statistics;
}

void device_trim_memory(Device *device) {
  for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
    trim(device->pools[kind]);
  }
}

void device_set_memory_policy(Device *device, MemoryPolicy policy) {
  device->pools[MEMORY_DEVICE]->policy = policy;
  if (policy.limit) {
    device->memory_bytes = smaller(device->memory_bytes, policy.limit);
  }
}

Pool *pool_create(Device *device, MemoryKind kind) {
  Pool *pool = memory_allocate(sizeof *pool);
  *pool = (Pool){.device = device, .kind = kind, .lock = PTHREAD_MUTEX_INITIALIZER};
  return pool;
}

void pool_destroy(Pool *pool) {
  trim(pool);
  memory_free(pool->small.items);
  memory_free(pool->large.items);
  memory_free(pool->live.items);
  memory_free(pool);
}
