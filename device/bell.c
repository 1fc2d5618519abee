#include "device/bell.h"

#include "base/clock.h"
#include "base/thread.h"

// About what it costs to sleep and be woken.
enum { SPIN_NANOSECONDS = 50 * 1000 };

void bell_wait(Bell *bell, bool (*is_ready)(void *context), void *context) {
  if (is_ready(context)) {
    return;
  }
  // The thread that we wait for may need this processor.
  for (int64_t end = clock_nanoseconds() + SPIN_NANOSECONDS;
       clock_nanoseconds() < end && thread_try_yield();) {
    if (is_ready(context)) {
      return;
    }
  }
  pthread_mutex_lock(&bell->lock);
  bell->sleepers++;
  while (!is_ready(context)) {
    pthread_cond_wait(&bell->rung, &bell->lock);
  }
  bell->sleepers--;
  pthread_mutex_unlock(&bell->lock);
}

void bell_ring(Bell *bell) {
  if (bell->sleepers) {
    pthread_mutex_lock(&bell->lock);
    pthread_cond_broadcast(&bell->rung);
    pthread_mutex_unlock(&bell->lock);
  }
}
