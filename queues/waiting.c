#include "queues/waiting.h"

#include <limits.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/thread.h"

enum {
  // After this long, the awaited thread may be waiting for this very core.
  YIELD_AFTER = 50 * 1000,
};

int64_t deadline_after(int64_t timeout) {
  int64_t deadline;
  if (timeout == NO_DEADLINE ||
      __builtin_add_overflow(clock_nanoseconds(), timeout > 0 ? timeout : 0, &deadline)) {
    return NO_DEADLINE;
  }
  return deadline;
}

static void relax_processor(void) {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  __asm__ volatile("yield");
#endif
}

bool spinner_turn(Spinner *spinner) {
  int64_t now = clock_nanoseconds();
  if (!spinner->started) {
    spinner->started = now;
  }
  int64_t elapsed = now - spinner->started;
  if (elapsed < YIELD_AFTER) {
    relax_processor();
  } else if (spinner->patience == NO_DEADLINE || elapsed >= spinner->patience) {
    thread_give_way();
  } else if (!thread_try_yield()) {
    spinner->started = now - spinner->patience;
    return false;
  }
  return elapsed < spinner->patience;
}

void word_sleep(atomic_int *word, int value, int64_t deadline) {
  struct timespec limit = deadline_as_timespec(deadline);
  syscall(SYS_futex, word, FUTEX_WAIT_BITSET_PRIVATE, value, deadline == NO_DEADLINE ? NULL : &limit, NULL,
          FUTEX_BITSET_MATCH_ANY);
}

void word_wake(atomic_int *word) {
  syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, INT_MAX, NULL, NULL, 0);
}
