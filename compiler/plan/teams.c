#include "compiler/plan/teams.h"

#include "base/integers.h"
#include "compiler/plan/batching.h"

enum {

  BLOCK_THREADS = TILE_THREADS,
  SHORT_ROW = 16,    // One thread reduces it.
  THREAD_POINTS = 8, // A team of one thread has at most so many points of a phase.
  SERIAL_MATRIX = 8, // One thread factors it, in registers.
  CPU_POINTS = 2048, // What a team goes over at a time stays in the first cache.
};

static bool is_factorisation(const Phase *phase) {
  return phase->kind == PHASE_CHOLESKY || phase->kind == PHASE_LU;
}

int point_lanes(const Phase *phase) {
  if (!is_factorisation(phase)) {
    return (int)larger(1, phase->lanes);
  }
  int64_t size = larger(phase->inner.sizes[0], phase->inner.sizes[1]);
  return size <= SERIAL_MATRIX ? 1 : (int)smaller(WARP_THREADS, power_of_two_at_least(size));
}

int widest_access(const Step *step) {
  int64_t largest = 1;
  int bytes = VECTOR_BYTES;
  FOR_EACH (access, step->accesses) {
    largest = larger(largest, access->storage->count);
  }
  FOR_EACH (access, step->accesses) {
    if (2 * access->storage->count > largest) {
      bytes = (int)smaller(bytes, type_bytes(access->storage->type));
    }
  }
  return (int)smaller(MOST_WIDTH, VECTOR_BYTES / bytes);
}

int64_t useful_threads(const Phase *phase, int64_t batch, int64_t enough) {
  enum { LANE_ELEMENTS = 8, MUCH_WORK = 1200 };
  int64_t points = local_points(phase, batch);
  if (phase->kind != PHASE_REDUCE || is_own_lane(phase)) {
    return points * point_lanes(phase);
  }
  int64_t lanes = 1;
  while ((points * lanes < enough || phase->inner.count * phase->weight > MUCH_WORK * lanes) &&
         2 * lanes * LANE_ELEMENTS <= phase->inner.count) {
    lanes *= 2;
  }
  return points * lanes;
}

// What the phases of a part ask of a team, at the finest batch.
typedef struct {
  int64_t span;  // The most threads that any phase could use.
  int width;     // Elements for each access.
  bool reduces;  // Threads would pool their results.
  int64_t lanes; // Those that would share out matrices or lines, or 0.
  bool factorises;
  const Step *heaviest;
} Demand;

static Demand measure_demand(const Part *part, int64_t busy_threads) {
  Demand demand = {.span = 1, .heaviest = part->steps.items[0], .width = 1};
  FOR_EACH (step, part->steps) {
    const Phase *phase = step->phase;
    int64_t threads = point_lanes(phase);
    demand.lanes = larger(demand.lanes, threads > 1 ? threads * phase->domain.count / part->batch : 0);
    demand.factorises |= threads > 1 && is_factorisation(phase);
    bool columns_suffice = phase->by_columns && phase->domain.count * SHORT_ROW >= busy_threads;
    if (phase->kind == PHASE_REDUCE && phase->inner.count > SHORT_ROW && !columns_suffice) {
      threads = phase->inner.count;
      demand.reduces = true;
    }
    demand.span = larger(demand.span, phase->domain.count / part->batch * threads);
    if (phase_work(phase) >= phase_work(demand.heaviest->phase)) {
      demand.heaviest = step;
      bool is_plain = phase->kind == PHASE_MAP || phase->kind == PHASE_REDUCE || phase->kind == PHASE_SEGMENT;
      demand.width = is_plain ? widest_access(step) : 1;
      if (phase->kind == PHASE_SEGMENT) {
        demand.width = (int)common_divisor(demand.width, phase->domain.count / phase->domain.sizes[0]);
      }
    }
  }
  return demand;
}

// How many of `width` neighbouring points a map can store at once. A thread should take no more, or each of
// a warp's stores would be spread over many sectors.
static int stored_run(Plan *plan, const Phase *phase, int64_t width) {
  const Axes *domain = &phase->domain;
  FOR_EACH (store, phase->stores) {
    if (domain->count == 1 || !index_factor(store->index, axes_innermost(domain))) {
      continue;
    }
    const Index *offset = index_add_scaled(&plan->indices, store->index, domain->flat, -1);
    width = common_divisor(width, offset->constant);
    for (int position = 0; position < offset->count; position++) {
      Addend addend = offset->addends[position];
      width =
          common_divisor(width, common_divisor(addend.factor, index_factor(domain->flat, addend.atom->self)));
    }
  }
  return (int)width;
}

// Each thread takes a few neighbouring points, when there are enough to go round.
static void choose_thread_team(Part *part, Demand demand, int64_t busy_threads) {
  const Axes *domain = &demand.heaviest->phase->domain;
  int64_t last = domain->rank ? domain->sizes[domain->rank - 1] : 1;
  // A thread with much to do hides its own latency.
  int64_t plenty = busy_threads / (demand.heaviest->phase->chunk ? 32 : 8);
  if (demand.heaviest->phase->by_columns && last == 3 && domain->count == part->batch &&
      part->batch >= plenty) {
    // The components of a short vector share most of their work.
    part->batch /= last;
    demand.span *= last;
  }
  if (demand.span == 1 && demand.heaviest->phase->kind == PHASE_MAP && part->batch % demand.width &&
      part->batch >= plenty * demand.width) {
    part->ragged_width = demand.width;
  }
  while (!part->ragged_width && 2 * demand.span <= demand.width && part->batch % 2 == 0 &&
         part->batch >= plenty) {
    part->batch /= 2;
    demand.span *= 2;
  }
  part->team = TEAM_THREAD;
  part->threads = 1;
  part->block_threads = BLOCK_THREADS;
}

// For a map that reads a large array across the direction in which it writes.
static void tile_if_transposing(Plan *plan, Part *part, const Step *step) {
  enum { LEAST_TEAMS = 1 << 12, FEWEST_ROWS = 3 };
  const Axes *domain = &step->phase->domain;
  int64_t each = domain->count / part->batch;
  FOR_EACH (access, step->accesses) {
    if (step->phase->kind != PHASE_MAP || part->batch < LEAST_TEAMS ||
        2 * access->storage->count < domain->count ||
        index_step(&plan->indices, access->index, axes_innermost(domain)) < FEWEST_ROWS) {
      continue;
    }
    int64_t stride = domain->count;
    for (int axis = 0; axis < domain->rank; axis++) {
      stride /= domain->sizes[axis];
      if (domain->sizes[axis] >= FEWEST_ROWS && stride % each == 0 &&
          2 * stride / each >= TILE_THREADS / tile_height(domain->sizes[axis]) &&
          index_step(&plan->indices, access->index, domain->variables[axis]) == 1) {
        part->tiled_rows = domain->sizes[axis];
        part->tiled_columns = stride / each;
        part->ragged_width = 0;
      }
    }
  }
}

// A team that reduces a column takes its neighbours too, so that each thread reads whole sectors of a row.
static void widen_columns(const Target *target, Part *part, const Demand *demand) {
  const Phase *phase = demand->heaviest->phase;
  if (!demand->reduces || !phase->by_columns) {
    return;
  }
  for (int64_t columns = phase->domain.count / part->batch;
       columns < 2 * demand->width && part->batch % 2 == 0; columns *= 2) {
    if (part->batch < (columns < demand->width ? target->processors / 2 : 2 * target->processors)) {
      return;
    }
    part->batch /= 2;
  }
}

static void choose_gpu_team(Plan *plan, Part *part) {
  const Target *target = plan->target;
  enum { MANY_TEAMS = 4096, FULL_LOAD = 16, LIGHT_LOAD = 4 };
  int64_t busy_threads = plan_busy_threads(plan);
  Demand demand = measure_demand(part, busy_threads);
  bool cooperates = demand.reduces || demand.lanes;
  if (!cooperates && (demand.span == 1 || (demand.span <= THREAD_POINTS && part->batch >= MANY_TEAMS))) {
    FOR_EACH (step, part->steps) {
      demand.width =
          step->phase->kind == PHASE_MAP ? stored_run(plan, step->phase, demand.width) : demand.width;
    }
    choose_thread_team(part, demand, busy_threads);
    tile_if_transposing(plan, part, demand.heaviest);
    return;
  }
  int64_t load = demand.reduces ? LIGHT_LOAD : 1;
  if (part->batch * demand.span >= busy_threads && !demand.heaviest->phase->by_columns) {
    load = part->batch * demand.span >= LIGHT_LOAD * busy_threads ? FULL_LOAD : LIGHT_LOAD;
  }
  while (
      part->batch % 2 == 0 && part->batch >= MANY_TEAMS &&
      (demand.lanes ? demand.lanes < WARP_THREADS : demand.span < WARP_THREADS * smaller(load, LIGHT_LOAD))) {
    demand.lanes *= 2;
    part->batch /= 2;
    demand.span *= 2;
  }
  widen_columns(target, part, &demand);
  int64_t most = part->batch > 2 * target->processors ? MOST_BLOCK_THREADS / 2 : MOST_BLOCK_THREADS;
  // With a full load, a thread takes half as much again rather than have fellows that are half idle.
  int64_t threads = power_of_two_at_least(divide_up(demand.span, load == FULL_LOAD ? load * 3 / 2 : load));
  if (demand.heaviest->phase->lanes > 1) {
    threads = power_of_two_at_least(demand.lanes);
  }
  if (demand.factorises) {
    // A factorisation needs many registers, which threads that only wait for it would hold as well.
    most = smaller(BLOCK_THREADS, power_of_two_at_least(larger(demand.lanes, WARP_THREADS)));
  }
  part->threads = (int)smaller(larger(threads, WARP_THREADS), most);
  part->team = part->threads == WARP_THREADS ? TEAM_WARP : TEAM_BLOCK;
  part->block_threads = part->team == TEAM_WARP && !demand.lanes ? BLOCK_THREADS : part->threads;
}

// A team takes whole rows, or an even share of one, so that its points are plain nested loops.
static void choose_cpu_team(Part *part) {
  enum { SHORT_LOOP = 64, LONGEST_ROW = 1 << 20 };
  const Phase *heaviest = measure_demand(part, 1).heaviest->phase;
  const Axes *domain = &heaviest->domain;
  int64_t each = heaviest->by_columns || heaviest->kind == PHASE_SCATTER
                     ? 1
                     : heaviest->inner.count * larger(heaviest->chunk, 1);
  int64_t points = 1;
  for (int axis = domain->rank - 1; axis >= 0; axis--) {
    int64_t size = heaviest->uses_coordinates ? domain->sizes[axis] : domain->count / points;
    int64_t share = largest_divisor_up_to(size, CPU_POINTS / (points * each));
    points *= points * each * share < SHORT_LOOP && size <= LONGEST_ROW ? size : share;
    if (share < size) {
      break;
    }
  }
  part->batch = common_divisor(part->batch, domain->count / points);
  part->team = TEAM_THREAD;
  part->threads = 1;
  part->block_threads = 1;
}

void choose_team(Plan *plan, Part *part) {
  if (plan_is_for_gpu(plan)) {
    choose_gpu_team(plan, part);
  } else {
    choose_cpu_team(part);
  }
  share_contiguously(plan, part);
}
