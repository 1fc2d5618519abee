// Built kernels, shared across programs by content, in memory and on disk. Callable from any thread.
#pragma once

#include "device/binary.h"

typedef struct KernelCache KernelCache;

// Its folder is TROUPE_CACHE_DIR, or else "troupe" in the user's cache folder. If that variable is empty, or
// the folder is not usable and private, kernels are kept in memory alone.
KernelCache *kernel_cache_create(void);
void kernel_cache_destroy(KernelCache *cache);

// A key is the digest of all that a kernel's code depends on. The caller releases what it finds.
Binary *kernel_cache_find(KernelCache *cache, Digest key);

// The caller keeps its reference.
void kernel_cache_add(KernelCache *cache, Binary *binary);

// Adds a copy of other bytes that are worth keeping, such as a library's plan, as a binary's code.
void kernel_cache_put(KernelCache *cache, Digest key, const void *bytes, size_t size);
