#include "cli/profile.h"

#include <stdlib.h>

#include "base/memory.h"
#include "cli/timing.h"

typedef VECTOR(troupe_thunk_time) ThunkTimes;

static void add_time(void *context, const troupe_thunk_time *time) {
  ThunkTimes *times = context;
  VECTOR_PUSH(NULL, *times, *time);
}

static Status read_times(const Call *call, ThunkTimes *out_times) {
  return troupe_program_profile(call->program, troupe_device_at(call->runtime, 0), add_time, out_times);
}

static int longest_first(const void *left, const void *right) {
  int64_t difference = ((const troupe_thunk_time *)right)->time - ((const troupe_thunk_time *)left)->time;
  return (difference > 0) - (difference < 0);
}

static void print_ranking(ThunkTimes times, double calls) {
  double total = 0;
  FOR_EACH (thunk, times) {
    total += (double)thunk.time;
  }
  printf("profile:     %.2f us a call in %d thunks, timed one at a time\n\n", total / calls * 1e-3,
         times.count);
  printf("%6s %10s %8s %10s %8s  %s\n", "share", "us a call", "turns", "us a turn", "GB/s", "thunk");
  FOR_EACH (thunk, times) {
    double time = (double)thunk.time;
    double turns = (double)thunk.turns;
    if (thunk.turns > 0) {
      printf("%5.1f%% %10.2f %8.4g %10.2f %8.0f  %s [%s]\n", total > 0 ? time / total * 100 : 0,
             time / calls * 1e-3, turns / calls, time / turns * 1e-3,
             time > 0 ? (double)thunk.bytes * turns / time : 0, thunk.name, thunk.description);
    }
  }
}

// The first call pays for what libraries and the driver set up, so its times are taken off.
static Status profile_calls(Call *call, int calls, ThunkTimes *first, ThunkTimes *times) {
  TRY(call_and_wait(call));
  call_free_results(call);
  TRY(read_times(call, first));
  Timing timing;
  TRY(call_time(call, calls, &timing));
  TRY(read_times(call, times));
  FOR_EACH (thunk, *first) {
    times->items[thunk_position].turns -= thunk.turns;
    times->items[thunk_position].time -= thunk.time;
  }
  if (times->count > 0) {
    qsort(times->items, times->count, sizeof *times->items, longest_first);
  }
  print_ranking(*times, timing.turns);
  return NULL;
}

Status print_profile(Call *call, int calls) {
  ThunkTimes first = {0};
  ThunkTimes times = {0};
  Status status = profile_calls(call, calls, &first, &times);
  memory_free(first.items);
  memory_free(times.items);
  return status;
}
