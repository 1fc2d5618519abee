// Host memory, from jemalloc. Callable from any thread.
//
// Bookkeeping is never refused, so its thousands of allocations need no test each. When the system has no
// memory, work under `memory_guard` is abandoned. All other work is small: it draws on a reserve and goes on,
// and `memory_check` keeps new work out meanwhile.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

// Zeroed memory for bookkeeping, whose size the stated limits bound. Never NULL.
void *memory_allocate(size_t size);

// Grows or shrinks bookkeeping memory (or NULL). New bytes are not zeroed. Never NULL.
void *memory_resize(void *memory, size_t size);

// Uninitialised memory for array contents, aligned to 256 bytes. NULL when there is not enough.
void *memory_try_allocate(size_t size);

char *memory_copy_string(const char *string);

// Frees what any of the above returned. Accepts NULL.
void memory_free(void *memory);

// How much the machine has.
int64_t host_memory_bytes(void);

// Fails while the reserve is in use and the system is still short. It usually costs one load.
Status memory_check(void);

// Calls `work`. If bookkeeping is refused in there, it leaves `work` at once, frees all that this thread has
// allocated since, and fails. So `work` holds nothing but memory: no lock, thread or file. What it allocates,
// it may hang on older objects only through their arenas.
Status memory_guard(Status (*work)(void *context), void *context);

// Says how a guard is to free the latest memory that this thread has allocated. With NULL it does not, since
// the memory's owner will.
void memory_set_release(void *memory, void (*release)(void *memory));
