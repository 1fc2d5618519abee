#include "base/thread.h"

#include <errno.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/integers.h"

enum { STACK_BYTES = 16 << 20 };

// Signals such as Ctrl-C then go to the host's own threads. A fault is the faulting thread's alone.
static sigset_t signals_of_host(void) {
  sigset_t blocked;
  sigfillset(&blocked);
  sigdelset(&blocked, SIGSEGV);
  sigdelset(&blocked, SIGBUS);
  sigdelset(&blocked, SIGFPE);
  sigdelset(&blocked, SIGILL);
  return blocked;
}

static void leave_signals_to_host(pthread_attr_t *attributes) {
  sigset_t blocked = signals_of_host();
  pthread_attr_setsigmask_np(attributes, &blocked);
}

void signals_block(sigset_t *out_earlier) {
  sigset_t blocked = signals_of_host();
  pthread_sigmask(SIG_BLOCK, &blocked, out_earlier);
}

// jemalloc crashes if it cannot map an arena when a thread first allocates.
static bool has_room_for_thread(void) {
  enum { ARENA_BYTES = 8 << 20 };
  void *room =
      mmap(NULL, STACK_BYTES + ARENA_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return room != MAP_FAILED && munmap(room, STACK_BYTES + ARENA_BYTES) == 0;
}

Status thread_start(const char *name, void *(*function)(void *), void *context, pthread_t *out_thread) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, STACK_BYTES);
  leave_signals_to_host(&attributes);
  int error = !has_room_for_thread() ? ENOMEM : pthread_create(out_thread, &attributes, function, context);
  pthread_attr_destroy(&attributes);
  if (error) {
    return status_error(STATUS_UNAVAILABLE, "cannot start the thread %s: %s", name, strerror(error));
  }
  pthread_setname_np(*out_thread, name);
  return NULL;
}

static void *do_nothing(void *context) {
  return context;
}

// Starts and joins a thread, and returns an error number. `processors` may be NULL.
static int try_thread(const cpu_set_t *processors) {
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  if (processors) {
    pthread_attr_setaffinity_np(&attributes, sizeof *processors, processors);
  }
  leave_signals_to_host(&attributes);
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, do_nothing, NULL);
  pthread_attr_destroy(&attributes);
  return error ? error : pthread_join(thread, NULL);
}

Status thread_check_room(void) {
  int error = try_thread(NULL);
  return error ? status_error(STATUS_UNAVAILABLE, "no thread can start: %s", strerror(error)) : NULL;
}

// The caller's own set is no guide, as it may have kept itself off just these.
Status thread_check_processors(const cpu_set_t *processors) {
  int error = try_thread(processors);
  return error ? status_error(STATUS_INVALID_ARGUMENT, "no thread can run there: %s", strerror(error)) : NULL;
}

int processor_count(void) {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
  return (int)sysconf(_SC_NPROCESSORS_ONLN); // More than a `cpu_set_t` holds.
}

// A slow yield begins a spell of refusals, which is twice as long if it follows another closely.
bool thread_try_yield(void) {
  enum {
    SLOW_YIELD = 700 * NANOSECONDS_PER_MICROSECOND,
    SHORTEST_SPELL = 8 * NANOSECONDS_PER_MILLISECOND,
    LONGEST_SPELL = 512 * NANOSECONDS_PER_MILLISECOND,
  };
  static _Thread_local int64_t spell;
  static _Thread_local int64_t spell_end;
  int64_t start = clock_nanoseconds();
  if (start < spell_end) {
    return false;
  }
  sched_yield();
  int64_t end = clock_nanoseconds();
  if (end - start > SLOW_YIELD) {
    spell = start - spell_end < SHORTEST_SPELL ? smaller(2 * spell, LONGEST_SPELL) : SHORTEST_SPELL;
    spell_end = end + spell;
  }
  return true;
}

void thread_give_way(void) {
  if (!thread_try_yield()) {
    nanosleep(&(struct timespec){.tv_nsec = NANOSECONDS_PER_MICROSECOND}, NULL);
  }
}
