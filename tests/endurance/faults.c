// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming): the
// linker's.
#include "tests/endurance/faults.h"

#include <errno.h>
#include <jemalloc/jemalloclocal.h>
#include <malloc.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>

static _Atomic FaultKind armed_kind = FAULT_KIND_COUNT;
static _Atomic int64_t survivors_left;
static atomic_bool lasts;
static _Atomic(const char *) victim;

void faults_arm(FaultKind kind, int64_t survivors, bool is_lasting) {
  survivors_left = survivors;
  lasts = is_lasting;
  victim = NULL;
  armed_kind = kind;
}

const char *faults_disarm(void) {
  armed_kind = FAULT_KIND_COUNT;
  return victim;
}

bool fault_strikes(FaultKind kind, const char *name) {
  int64_t left = kind == armed_kind ? survivors_left-- : 1;
  if (left == 0) {
    victim = name;
  }
  return left == 0 || (left < 0 && lasts);
}

bool fault_has_lasted(FaultKind kind) {
  return kind == armed_kind && lasts && survivors_left < 0;
}

// ---- Allocations

static _Atomic int64_t allocation_count;
static _Atomic int64_t allocation_bytes;

int64_t live_allocation_count(void) {
  return allocation_count;
}

int64_t live_allocation_bytes(void) {
  return allocation_bytes;
}

// The library uses one allocator, and calls of the other pass through.
#ifdef TROUPE_SANITIZER
#define USED(prefix, name) prefix##name
#define UNUSED(prefix, name) prefix##local##name
#else
#define USED(prefix, name) prefix##local##name
#define UNUSED(prefix, name) prefix##name
#endif

void *__real_calloc(size_t count, size_t size), *__real_localcalloc(size_t count, size_t size);
void *__real_realloc(void *memory, size_t size), *__real_localrealloc(void *memory, size_t size);
int __real_posix_memalign(void **memory, size_t alignment, size_t size);
int __real_localposix_memalign(void **memory, size_t alignment, size_t size);
void __real_free(void *memory), __real_localfree(void *memory);

static void *count(void *memory, int change) {
  if (memory) {
    allocation_count += change;
    allocation_bytes += change * (int64_t)USED(, malloc_usable_size)(memory);
  }
  return memory;
}

static bool is_refused(const char *name, size_t size) {
  enum { HUGE_BYTES = 8 << 20 };
  return fault_strikes(FAULT_ALLOCATION, name) ||
         (size > HUGE_BYTES && fault_strikes(FAULT_HUGE_ALLOCATION, name));
}

void *USED(__wrap_, calloc)(size_t items, size_t size) {
  return is_refused("calloc", items * size) ? NULL : count(USED(__real_, calloc)(items, size), 1);
}

void *USED(__wrap_, realloc)(void *memory, size_t size) {
  return is_refused("realloc", size) ? NULL : count(USED(__real_, realloc)(count(memory, -1), size), 1);
}

int USED(__wrap_, posix_memalign)(void **memory, size_t alignment, size_t size) {
  if (is_refused("posix_memalign", size) || USED(__real_, posix_memalign)(memory, alignment, size)) {
    return ENOMEM;
  }
  count(*memory, 1);
  return 0;
}

void USED(__wrap_, free)(void *memory) {
  USED(__real_, free)(count(memory, -1));
}

void *UNUSED(__wrap_, calloc)(size_t items, size_t size) {
  return UNUSED(__real_, calloc)(items, size);
}

void *UNUSED(__wrap_, realloc)(void *memory, size_t size) {
  return UNUSED(__real_, realloc)(memory, size);
}

int UNUSED(__wrap_, posix_memalign)(void **memory, size_t alignment, size_t size) {
  return UNUSED(__real_, posix_memalign)(memory, alignment, size);
}

void UNUSED(__wrap_, free)(void *memory) {
  UNUSED(__real_, free)(memory);
}

// ---- System calls

#define SYSTEM_CALL(Type, name, failure, parameters, arguments)                                              \
  Type __real_##name parameters;                                                                             \
  Type __wrap_##name parameters {                                                                            \
    if (!fault_strikes(FAULT_SYSTEM_CALL, #name)) {                                                          \
      return __real_##name arguments;                                                                        \
    }                                                                                                        \
    errno = EAGAIN;                                                                                          \
    return failure;                                                                                          \
  }

SYSTEM_CALL(int, pthread_create, EAGAIN,
            (pthread_t * thread, const pthread_attr_t *attributes, void *(*function)(void *), void *context),
            (thread, attributes, function, context))
SYSTEM_CALL(int, posix_spawnp, EAGAIN,
            (pid_t * child, const char *file, const posix_spawn_file_actions_t *actions,
             const posix_spawnattr_t *attributes, char *const *words, char *const *variables),
            (child, file, actions, attributes, words, variables))
SYSTEM_CALL(int, mkostemp, -1, (char *path, int flags), (path, flags))
SYSTEM_CALL(void *, zmq_ctx_new, NULL, (void), ())
SYSTEM_CALL(void *, zmq_socket, NULL, (void *context, int type), (context, type))
SYSTEM_CALL(int, zmq_bind, -1, (void *socket, const char *address), (socket, address))
SYSTEM_CALL(int, zmq_connect, -1, (void *socket, const char *address), (socket, address))
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp,readability-identifier-naming)
