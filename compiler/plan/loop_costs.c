#include "compiler/plan/loop_costs.h"

#include <math.h>

#include "compiler/plan/batching.h"
#include "compiler/plan/costs.h"
#include "compiler/plan/feeds.h"
#include "compiler/plan/teams.h"

// Times in nanoseconds, and rates in instructions a nanosecond.
static const double GPU_INSTRUCTION_TIME = 1.2; // For one thread that waits on its own results.
static const double PROCESSOR_RATE = 150;
static const double UNCACHED_PROCESSOR_RATE = 40;
static const double BARRIER_TIMES[] = {
    [TEAM_WARP] = 45, [TEAM_BLOCK] = 55, [TEAM_CLUSTER] = 450, [TEAM_GRID] = 1100};
static const double ASSUMED_TRIPS = 50;
static const double UNBROKEN_SLICES = 5; // A loop that is known to be this short is spared the checks.

static double local_work(const Phase *phase, int64_t batch) {
  return phase_work(phase) / (double)(phase->batch_stride ? batch : 1);
}

static double cpu_time(const Plan *plan, const Part *part, const Phase *phase) {
  enum { VECTOR_POINTS = 8 };
  int64_t neighbours = phase->batch_stride > 0 ? phase->batch_stride : phase->domain.count;
  int64_t points = neighbours * (phase->kind == PHASE_REDUCE ? phase->inner.count : 1);
  double rate = points >= VECTOR_POINTS && !is_own_lane(phase) ? CPU_VECTOR_RATE : CPU_SCALAR_RATE;
  return local_work(phase, part->batch) / rate * ceil((double)part->batch / plan->target->processors);
}

static double thread_time(const Plan *plan, const Part *part, const Phase *phase) {
  enum { MOST_POINTS = 64, FREE_THREADS = 256 };
  if (local_points(phase, part->batch) > MOST_POINTS || point_lanes(phase) > 1) {
    return INFINITY;
  }
  double crowding = fmax(1, (double)part->batch / plan->target->processors / FREE_THREADS);
  return local_work(phase, part->batch) * GPU_INSTRUCTION_TIME * crowding;
}

static double team_time(const Plan *plan, const Part *part, const Phase *phase) {
  enum { CACHED_POINTS = 1 << 13, PROCESSOR_THREADS = 1024 };
  double work = local_work(phase, part->batch);
  double processors = (double)part->threads / part->block_threads;
  double teams_each = ceil((double)part->batch / plan->target->processors);
  double threads = fmin((double)useful_threads(phase, part->batch, part->threads), part->threads);
  // An elementwise phase keeps to each thread's own elements.
  bool crosses_threads = threads > 1 && (phase->kind != PHASE_MAP || phase->uses_coordinates);
  double latency = work / threads * GPU_INSTRUCTION_TIME + (crosses_threads ? BARRIER_TIMES[part->team] : 0);
  bool is_cached = (double)local_points(phase, part->batch) / processors <= CACHED_POINTS;
  // A warp takes as long for one lane as for all.
  double issued = fmax(work, work / threads * WARP_THREADS);
  double throughput = issued / processors / (is_cached ? PROCESSOR_RATE : UNCACHED_PROCESSOR_RATE);
  return fmax(latency * ceil(teams_each * part->block_threads / PROCESSOR_THREADS), throughput * teams_each);
}

static double thunk_time(const Plan *plan, const Phase *phase) {
  int processors = plan->target->processors;
  if (plan_is_for_gpu(plan)) {
    // Scalar and elementwise phases mostly ride along in other kernels.
    bool is_scalar = phase->domain.count * phase->inner.count == 1;
    return (is_scalar || (phase->kind == PHASE_MAP && !phase->uses_coordinates) ? GPU_LAUNCH_TIME / 4.0
                                                                                : GPU_LAUNCH_TIME) +
           phase_work(phase) / PROCESSOR_RATE / processors;
  }
  double alone = phase_work(phase) / CPU_VECTOR_RATE;
  return CPU_LAUNCH_TIME + fmin(alone, alone / processors + CPU_THREADS_TIME);
}

static double phase_time(const Plan *plan, const Part *part, const Phase *phase) {
  if (!part) {
    return thunk_time(plan, phase);
  }
  if (!plan_is_for_gpu(plan)) {
    return cpu_time(plan, part, phase);
  }
  return (part->team == TEAM_THREAD ? thread_time : team_time)(plan, part, phase);
}

// Without a part, as thunks. Loops that yield pay for themselves.
static double steps_time(const Plan *plan, const Part *part, Steps steps) {
  double total = 0;
  FOR_EACH (step, steps) {
    double longest = 0;
    FOR_EACH (branch, step->branches) {
      longest = fmax(longest, step->yields ? 0 : steps_time(plan, part, branch));
    }
    if (!part && plan_is_for_gpu(plan) && (step->kind == STEP_WHILE || step->kind == STEP_CASE)) {
      longest += known_feed_turns(step) ? 0 : GPU_BRANCH_TIME;
    }
    longest += plan_is_for_gpu(plan) ? time_for_feeds(step, part != NULL) : 0;
    if (step->kind == STEP_WHILE) {
      longest *= step->trip_count < 0 ? ASSUMED_TRIPS : fmax(1, (double)step->trip_count);
    }
    total += step->phase ? phase_time(plan, part, step->phase) : longest;
  }
  return total;
}

double time_in_kernel(const Plan *plan, const Part *part, Steps steps) {
  return steps_time(plan, part, steps);
}

double time_as_thunks(const Plan *plan, Steps steps) {
  return steps_time(plan, NULL, steps);
}

static bool pace_steps(const Plan *plan, const Part *part, Steps steps) {
  bool any_yields = false;
  FOR_EACH (step, steps) {
    step->yields = step_is_feed(step);
    bool yields = step->yields;
    FOR_EACH (branch, step->branches) {
      yields |= pace_steps(plan, part, branch);
    }
    if (step->kind == STEP_WHILE) {
      step->turn_time = steps_time(plan, part, step->branches.items[0]);
      yields |= step->trip_count < 0 ||
                (double)step->trip_count * step->turn_time > UNBROKEN_SLICES * plan->target->time_slice;
      step->yields = yields;
    }
    any_yields |= yields;
  }
  return any_yields;
}

void pace_loops(const Plan *plan, const Part *part) {
  pace_steps(plan, part, part->steps);
}
