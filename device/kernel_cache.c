#include "device/kernel_cache.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/map.h"
#include "base/memory.h"
#include "base/text.h"
#include "base/vector.h"
#include "device/kernel_store.h"

enum {
  GENERATION_BYTES = 32 << 20,
  GENERATION_BYTES_WITH_FOLDER = 1 << 20, // Reading a file again is quick.
  DISK_BYTES = 512 << 20,
  PRUNING_INTERVAL_BYTES = 16 << 20,
};

typedef struct {
  Map by_key;
  VECTOR(Binary *) binaries;
  size_t bytes;
} Generation;

// When the young generation is full it becomes the old one. What is used meanwhile moves to the young again.
struct KernelCache {
  int folder; // -1 without one.
  pthread_mutex_t lock;
  Generation young;
  Generation old;
};

static Generation generation_create(void) {
  return (Generation){.by_key.arena = arena_create()};
}

static void generation_destroy(Generation *generation) {
  FOR_EACH (binary, generation->binaries) {
    binary_release(binary);
  }
  arena_destroy(generation->by_key.arena);
}

static int open_folder(void) {
  const char *chosen = secure_getenv("TROUPE_CACHE_DIR");
  const char *caches = secure_getenv("XDG_CACHE_HOME");
  const char *home = secure_getenv("HOME");
  Text path = {0};
  if (chosen) {
    text_append(&path, "%s%s", chosen, *chosen ? "/kernels" : "");
  } else if (caches && *caches) {
    text_append(&path, "%s/troupe/kernels", caches);
  } else if (home && *home) {
    text_append(&path, "%s/.cache/troupe/kernels", home);
  }
  int folder = path.length ? kernel_store_open(text_string(&path)) : -1;
  text_free(&path);
  return folder;
}

KernelCache *kernel_cache_create(void) {
  KernelCache *cache = memory_allocate(sizeof *cache);
  *cache = (KernelCache){open_folder(), PTHREAD_MUTEX_INITIALIZER, generation_create(), generation_create()};
  return cache;
}

void kernel_cache_destroy(KernelCache *cache) {
  generation_destroy(&cache->young);
  generation_destroy(&cache->old);
  if (cache->folder >= 0) {
    close(cache->folder);
  }
  memory_free(cache);
}

static void remember(KernelCache *cache, Binary *binary) {
  pthread_mutex_lock(&cache->lock);
  Generation *young = &cache->young;
  if (young->bytes > (cache->folder < 0 ? GENERATION_BYTES : GENERATION_BYTES_WITH_FOLDER)) {
    generation_destroy(&cache->old);
    cache->old = *young;
    *young = generation_create();
  }
  VECTOR_PUSH(young->by_key.arena, young->binaries, binary_retain(binary));
  young->bytes += binary_file_size(binary);
  for (uint64_t position = 0; position < binary->key_count; position++) {
    map_put(&young->by_key, &binary->keys[position], sizeof(Digest), binary);
  }
  pthread_mutex_unlock(&cache->lock);
}

static Binary *recall(KernelCache *cache, const Generation *generation, Digest key) {
  pthread_mutex_lock(&cache->lock);
  Binary *binary = map_get(&generation->by_key, &key, sizeof key);
  if (binary) {
    binary_retain(binary);
  }
  pthread_mutex_unlock(&cache->lock);
  return binary;
}

Binary *kernel_cache_find(KernelCache *cache, Digest key) {
  Binary *binary = recall(cache, &cache->young, key);
  if (binary) {
    return binary;
  }
  binary = recall(cache, &cache->old, key);
  if (!binary && cache->folder >= 0) {
    binary = kernel_store_read(cache->folder, key);
  }
  if (binary) {
    remember(cache, binary);
  }
  return binary;
}

void kernel_cache_add(KernelCache *cache, Binary *binary) {
  remember(cache, binary);
  if (cache->folder < 0) {
    return;
  }
  kernel_store_write(cache->folder, binary);
  // Pruning reads the whole folder. With the digest as a die, all processes together do it about once in
  // each interval, and keep no count.
  if (binary->digest.low % PRUNING_INTERVAL_BYTES < binary_file_size(binary)) {
    kernel_store_prune(cache->folder, DISK_BYTES);
  }
}

void kernel_cache_put(KernelCache *cache, Digest key, const void *bytes, size_t size) {
  Binary *binary = binary_create(&key, 1, bytes, size);
  kernel_cache_add(cache, binary);
  binary_release(binary);
}
