#include "cli/timing.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/memory.h"

enum { USUAL_SECONDS = 1, FEWEST_TURNS = 3, MOST_TURNS = 10 * 1000 * 1000 };

double seconds_now(void) {
  return (double)clock_nanoseconds() / NANOSECONDS_PER_SECOND;
}

static int compare_doubles(const void *left, const void *right) {
  double difference = *(const double *)left - *(const double *)right;
  return (difference > 0) - (difference < 0);
}

Status time_experiment(Experiment experiment, int turns, Timing *out_timing) {
  if (turns > MOST_TURNS) {
    return status_error(STATUS_INVALID_ARGUMENT, "at most %d calls can be timed", MOST_TURNS);
  }
  int most = turns ? turns : MOST_TURNS;
  double *samples = memory_allocate(most * sizeof(double));
  double deadline = seconds_now() + USUAL_SECONDS;
  Status status = NULL;
  int count = 0;
  while (!status && count < most && (turns || count < FEWEST_TURNS || seconds_now() < deadline)) {
    double start = seconds_now();
    status = experiment.work(experiment.context);
    samples[count++] = seconds_now() - start;
    experiment.clean_up(experiment.context);
  }
  qsort(samples, count, sizeof(double), compare_doubles);
  *out_timing = (Timing){samples[count / 2], samples[0], count};
  memory_free(samples);
  return status;
}
