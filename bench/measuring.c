#include "bench/measuring.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { SETTLING_MICROSECONDS = 50 * 1000, IDLE_MICROSECONDS = 400 * 1000 };

void check(troupe_error *error) {
  if (error) {
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, troupe_error_message(error));
    exit(EXIT_FAILURE);
  }
}

static int compare_times(const void *left, const void *right) {
  int64_t difference = *(const int64_t *)left - *(const int64_t *)right;
  return (difference > 0) - (difference < 0);
}

double percentile_in_microseconds(int64_t *times, int count, double fraction) {
  qsort(times, (size_t)count, sizeof *times, compare_times);
  return (double)times[lround(fraction * (count - 1))] * 1e-3;
}

static double processor_microseconds(void) {
  struct timespec time;
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return (double)time.tv_sec * 1e6 + (double)time.tv_nsec * 1e-3;
}

double idle_load(void) {
  usleep(SETTLING_MICROSECONDS);
  double before = processor_microseconds();
  usleep(IDLE_MICROSECONDS);
  return 100 * (processor_microseconds() - before) / IDLE_MICROSECONDS;
}
