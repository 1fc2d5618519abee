#include "base/memory.h"

#include <setjmp.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/reserve.h"

#ifdef TROUPE_SANITIZER
// The sanitizers see only the C library's allocator.
#include <malloc.h>
#define system_calloc calloc
#define system_realloc realloc
#define system_memalign posix_memalign
#define system_size_of malloc_usable_size
#define system_free free
#else
#include <jemalloc/jemalloclocal.h>
#define system_calloc localcalloc
#define system_realloc localrealloc
#define system_memalign localposix_memalign
#define system_size_of localmalloc_usable_size
#define system_free localfree
#endif

enum {
  ARRAY_ALIGNMENT = 256,
  PROBE_BYTES = 1 << 20, // A system that has this much is no longer short.
  RETRY_MICROSECONDS = 10 * 1000,
  FIRST_HOLDINGS = 16,
};

typedef struct {
  void *memory;
  void (*release)(void *memory);
} Holding;

// Arenas hold nearly everything, so a guard has few holdings, and the latest is the likeliest to be freed.
typedef struct {
  jmp_buf exit;
  Holding *holdings;
  size_t count;
  size_t capacity;
} Guard;

static _Thread_local Guard *current_guard;

// ---- Guards

static Holding *find_holding(const Guard *guard, const void *memory) {
  for (size_t position = guard ? guard->count : 0; position-- > 0;) {
    if (guard->holdings[position].memory == memory) {
      return &guard->holdings[position];
    }
  }
  return NULL;
}

// Before the allocation, so that nothing can fail between that and its holding.
static void make_room(Guard *guard) {
  if (!guard || guard->count < guard->capacity) {
    return;
  }
  size_t capacity = guard->count ? 2 * guard->count : FIRST_HOLDINGS;
  Holding *holdings = system_realloc(guard->holdings, capacity * sizeof *holdings);
  if (!holdings) {
    longjmp(guard->exit, 1);
  }
  guard->holdings = holdings;
  guard->capacity = capacity;
}

static void *hold(Guard *guard, void *memory) {
  if (guard && memory) {
    guard->holdings[guard->count++] = (Holding){memory, memory_free};
  }
  return memory;
}

void memory_set_release(void *memory, void (*release)(void *memory)) {
  Guard *guard = current_guard;
  Holding *holding = find_holding(guard, memory);
  if (holding && release) {
    holding->release = release;
  } else if (holding) {
    *holding = guard->holdings[--guard->count];
  }
}

static bool run_to_end(Guard *guard, Status (*work)(void *), void *context, Status *out_status) {
  if (setjmp(guard->exit) != 0) {
    return false;
  }
  *out_status = work(context);
  return true;
}

static Status shortage_error(void) {
  return status_error(STATUS_OUT_OF_MEMORY, "out of host memory");
}

Status memory_guard(Status (*work)(void *context), void *context) {
  if (current_guard) {
    return work(context);
  }
  Guard guard = {.count = 0};
  Status status = NULL;
  current_guard = &guard;
  bool has_ended = run_to_end(&guard, work, context, &status);
  current_guard = NULL;
  for (size_t position = 0; !has_ended && position < guard.count; position++) {
    guard.holdings[position].release(guard.holdings[position].memory);
  }
  system_free(guard.holdings);
  return has_ended ? status : shortage_error();
}

// ---- Allocation

// Zeroed memory, after the system has refused. With the reserve spent too, all that a guest in another's
// process can do is wait.
static void *fall_back(size_t size) {
  if (current_guard) {
    longjmp(current_guard->exit, 1);
  }
  void *memory = reserve_take(size);
  while (!memory) {
    usleep(RETRY_MICROSECONDS);
    memory = system_calloc(1, size);
  }
  return memset(memory, 0, size);
}

static void *take(size_t size) {
  void *memory = system_calloc(1, size);
  return memory ? memory : fall_back(size);
}

void *memory_allocate(size_t size) {
  Guard *guard = current_guard;
  make_room(guard);
  return hold(guard, take(size ? size : 1));
}

static void give_back(void *memory) {
  if (reserve_holds(memory)) {
    reserve_give_back(memory);
  } else {
    system_free(memory);
  }
}

static void *move_to(void *moved, size_t size, void *memory, size_t old_size) {
  memcpy(moved, memory, old_size < size ? old_size : size);
  give_back(memory);
  return moved;
}

static void *resize(void *memory, size_t size) {
  if (reserve_holds(memory)) {
    return move_to(take(size), size, memory, reserve_size_of(memory));
  }
  void *resized = system_realloc(memory, size);
  return resized ? resized : move_to(fall_back(size), size, memory, system_size_of(memory));
}

void *memory_resize(void *memory, size_t size) {
  if (!memory) {
    return memory_allocate(size);
  }
  Holding *holding = find_holding(current_guard, memory);
  void *resized = resize(memory, size ? size : 1);
  if (holding) {
    holding->memory = resized;
  }
  return resized;
}

void *memory_try_allocate(size_t size) {
  Guard *guard = current_guard;
  make_room(guard);
  void *memory = NULL;
  return system_memalign(&memory, ARRAY_ALIGNMENT, size ? size : 1) == 0 ? hold(guard, memory) : NULL;
}

char *memory_copy_string(const char *string) {
  size_t size = strlen(string) + 1;
  return memcpy(memory_allocate(size), string, size);
}

void memory_free(void *memory) {
  if (memory) {
    memory_set_release(memory, NULL);
    give_back(memory);
  }
}

int64_t host_memory_bytes(void) {
  static _Atomic int64_t bytes; // Asking is a system call.
  if (!bytes) {
    bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
  }
  return bytes;
}

Status memory_check(void) {
  if (reserve_loan_count() == 0) {
    return NULL;
  }
  void *probe = memory_try_allocate(PROBE_BYTES);
  memory_free(probe);
  return probe ? NULL : shortage_error();
}
