// Time that never jumps.
#pragma once

#include <stdint.h>
#include <time.h>

enum {
  NANOSECONDS_PER_MICROSECOND = 1000,
  NANOSECONDS_PER_MILLISECOND = 1000 * 1000,
  NANOSECONDS_PER_SECOND = 1000 * 1000 * 1000,
};

static inline int64_t clock_nanoseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (int64_t)now.tv_sec * NANOSECONDS_PER_SECOND + now.tv_nsec;
}

static inline struct timespec deadline_as_timespec(int64_t deadline) {
  return (struct timespec){.tv_sec = deadline / NANOSECONDS_PER_SECOND,
                           .tv_nsec = deadline % NANOSECONDS_PER_SECOND};
}
