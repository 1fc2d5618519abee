// The error for memory that could not be had.
#include <inttypes.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/text.h"
#include "device/pool.h"

enum { REPORTED_BLOCKS = 5 };

static void append_bytes(Text *text, int64_t bytes) {
  enum { UNIT_BITS = 10 };
  static const char *const UNITS[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  text_append(text, "%" PRId64 " bytes", bytes);
  for (int unit = COUNT_OF(UNITS); unit > 0; unit--) {
    int64_t size = (int64_t)1 << (UNIT_BITS * unit);
    if (bytes >= size) {
      text_append(text, " (%.1f %s)", (double)bytes / (double)size, UNITS[unit - 1]);
      return;
    }
  }
}

static void append_label(Text *text, const MemoryLabel *label) {
  if (!label) {
    text_append(text, "working memory");
    return;
  }
  if (label->sizes) {
    text_append(text, "%s[", type_name(label->type));
    for (int dimension = 0; dimension < label->rank; dimension++) {
      text_append(text, "%s%" PRId64, dimension ? "," : "", label->sizes[dimension]);
    }
    text_append(text, "], ");
  }
  text_append(text, "%s%s%s", label->role, label->program ? " of " : "",
              label->program ? label->program : "");
}

// The caller holds the pool's lock, which keeps the labels valid.
static void append_largest(Text *text, const Pool *pool) {
  const Block *largest[REPORTED_BLOCKS + 1] = {0};
  FOR_EACH (block, pool->live) {
    int place = (int)smaller(block_position, REPORTED_BLOCKS);
    for (; place > 0 && largest[place - 1]->bytes < block->bytes; place--) {
      largest[place] = largest[place - 1];
    }
    largest[place] = block;
  }
  text_append(text, "%s", pool->live.count ? ". The largest:" : "");
  for (int place = 0; place < smaller(pool->live.count, REPORTED_BLOCKS); place++) {
    text_append(text, "\n  ");
    append_bytes(text, largest[place]->bytes);
    text_append(text, ": ");
    append_label(text, largest[place]->allocation.label);
  }
}

static void append_supply(Text *text, const Pool *pool, int64_t size, int64_t free_in_hardware) {
  const MemoryStatistics *statistics = &pool->statistics;
  int64_t capacity = pool->kind == MEMORY_PINNED ? host_memory_bytes() : pool->device->memory_bytes;
  int64_t untaken = larger(0, smaller(free_in_hardware, capacity - statistics->bytes_reserved));
  int64_t spare = statistics->bytes_reserved - statistics->bytes_in_use;
  if (pool->policy.allocator.allocate && size <= untaken) {
    text_append(text, "the host program's allocator refuses them, though ");
  }
  append_bytes(text, untaken + spare);
  text_append(text, " are free%s of %s", size > untaken && size <= untaken + spare ? ", in pieces," : "",
              pool->policy.limit == capacity ? "the limit of " : "");
  append_bytes(text, capacity);
  text_append(text, ". In use are ");
  append_bytes(text, statistics->bytes_in_use);
  text_append(text, " in %d buffer%s", pool->live.count, pool->live.count == 1 ? "" : "s");
}

Status pool_shortage_error(Pool *pool, int64_t size) {
  Device *device = pool->device;
  if (atomic_exchange(&pool->got_misaligned_memory, false)) {
    return status_error(STATUS_INVALID_ARGUMENT, "the allocator gave memory that is not aligned to %d bytes",
                        device_least_alignment(device));
  }
  bool can_ask = pool->kind == MEMORY_DEVICE && device->platform->free_bytes;
  int64_t free_in_hardware = can_ask ? device->platform->free_bytes(device) : INT64_MAX;
  Text text = {0};
  text_append(&text, "out of %s memory on %s device %d: ", pool->kind == MEMORY_PINNED ? "pinned" : "device",
              device->platform->name, device->ordinal);
  append_bytes(&text, size);
  text_append(&text, " are wanted, and ");
  pthread_mutex_lock(&pool->lock);
  append_supply(&text, pool, size, free_in_hardware);
  append_largest(&text, pool);
  pthread_mutex_unlock(&pool->lock);
  Status status = status_error(STATUS_OUT_OF_MEMORY, "%s", text_string(&text));
  text_free(&text);
  return status;
}
