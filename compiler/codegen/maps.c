// The phases in which a thread has each point to itself: maps and merges.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"
#include "compiler/plan/batching.h"

// All loads come before all stores, so that they overlap and the stores can be joined.
static void map_run(Emitter *emitter, const Phase *phase, const Index *item, int width) {
  Point *points[width];
  Tuple values[width];
  for (int lane = 0; lane < width; lane++) {
    points[lane] = point_at(emitter, index_affine(&emitter->indices, item, width, lane), NULL);
    values[lane] = point_values(points[lane], phase->inputs);
  }
  if (!phase->conditions.count) {
    store_run(points, phase->stores, values, width);
    return;
  }
  for (int lane = 0; lane < width; lane++) {
    store_if_wanted(points[lane], values[lane]);
  }
}

// A map of a reduction's results stays with the lanes that hold them, which spares a barrier.
static int inherited_lanes(Emitter *emitter, const Phase *phase, int64_t count) {
  int lanes = 1;
  FOR_EACH (access, emitter->step->accesses) {
    const Placement *placement = placement_of(emitter, access->storage);
    if (access->written) {
      continue;
    }
    FOR_EACH (store, phase->stores) {
      // One lane could overwrite what another has yet to read.
      if (store->storage == access->storage) {
        return 1;
      }
    }
    if (placement->local_count == count && placement->writer_lanes <= WARP_THREADS) {
      lanes = (int)larger(lanes, placement->writer_lanes);
    }
  }
  return count * lanes <= emitter->part->threads ? lanes : 1;
}

static void map_in_lanes(Emitter *emitter, const Phase *phase, int64_t count, int lanes) {
  for (Rounds rounds = team_rounds(emitter, phase, count * lanes, 1); next_round(emitter, &rounds);) {
    emitter->store_test = first_lane_test(emitter, rounds.item, lanes, count);
    map_run(emitter, phase, index_divide(&emitter->indices, rounds.item, lanes), 1);
  }
}

void emit_map(Emitter *emitter, const Phase *phase) {
  if (is_uniform(emitter, phase)) {
    map_run(emitter, phase, index_constant(&emitter->indices, 0), 1);
    return;
  }
  int64_t count = local_points(phase, emitter->part->batch);
  StepNotes *notes = notes_of(emitter, emitter->step);
  if (emitter->is_survey) {
    notes->lanes = inherited_lanes(emitter, phase, count);
  }
  if (notes->lanes > 1) {
    map_in_lanes(emitter, phase, count, notes->lanes);
    return;
  }
  int width = run_width(emitter, count, emitter->part->threads);
  emitter->width = width;
  for (Rounds rounds = team_rounds(emitter, phase, count / width, (int64_t)phase->weight * width);
       next_round(emitter, &rounds);) {
    map_run(emitter, phase, rounds.item, width);
  }
}

// The two runs that a chunk of a merge draws on, as names in the generated code.
typedef struct {
  const Phase *phase;
  const Index *local;
  const char *type;
  const char *left;   // Where the left run starts,
  const char *middle; // where it ends and the right one starts,
  const char *end;    // and where that ends.
} Runs;

static Point *point_in_line(Emitter *emitter, const Runs *runs, const char *position) {
  int64_t last = runs->phase->inner.count - 1;
  const char *name =
      declare(emitter, runs->type,
              spell(emitter, "%s < %" PRId64 " ? %s : %" PRId64, position, last, position, last));
  return point_at(emitter, runs->local, named_index(emitter, name, 0, last));
}

static Tuple elements_in_line(Emitter *emitter, const Runs *runs, const char *position) {
  return point_values(point_in_line(emitter, runs, position), runs->phase->inputs);
}

// Searches for where the left run stands when the output stands at `start`.
static const char *find_left_position(Emitter *emitter, const Runs *runs, const char *start) {
  const char *fewest = spell(emitter, "%s - (%s - %s)", start, runs->end, runs->middle);
  const char *low = declare(emitter, runs->type,
                            spell(emitter, "%s > %s ? %s : %s", fewest, runs->left, fewest, runs->left));
  const char *high = declare(emitter, runs->type,
                             spell(emitter, "%s < %s ? %s : %s", start, runs->middle, start, runs->middle));
  open_scope(emitter, "while (%s < %s)", low, high);
  const char *probe = declare(emitter, runs->type, spell(emitter, "(%s + %s) >> 1", low, high));
  Tuple from_left = elements_in_line(emitter, runs, probe);
  Tuple from_right =
      elements_in_line(emitter, runs, spell(emitter, "(%s + %s - 1 - %s)", runs->middle, start, probe));
  const char *right_first = combine(emitter, from_right, from_left)[0];
  line(emitter, "if (%s) { %s = %s; } else { %s = %s + 1; }", right_first, high, probe, low, probe);
  close_scope(emitter);
  return low;
}

static const char *at_most(Emitter *emitter, const char *type, const char *base, int64_t step,
                           int64_t limit) {
  const char *sum = spell(emitter, "(%s)%s + %" PRId64, type, base, step);
  return declare(emitter, type, spell(emitter, "%s < %" PRId64 " ? %s : %" PRId64, sum, limit, sum, limit));
}

static void merge_chunk(Emitter *emitter, const Phase *phase, const Index *local) {
  IndexContext *context = &emitter->indices;
  int64_t length = phase->inner.count;
  const Index *chunk = substitute(&point_at(emitter, local, NULL)->substitution, phase->domain.variables[1]);
  const Index *pair = index_divide(context, chunk, 2 * phase->run_length / phase->chunk);
  const char *start = index_text(emitter, index_affine(context, chunk, phase->chunk, 0));
  Runs runs = {phase, local, index_type(emitter, 2 * length)};
  runs.left = index_text(emitter, index_affine(context, pair, 2 * phase->run_length, 0));
  runs.middle = at_most(emitter, runs.type, runs.left, phase->run_length, length);
  runs.end = at_most(emitter, runs.type, runs.middle, phase->run_length, length);
  const char *left = find_left_position(emitter, &runs, start);
  const char *right = declare(emitter, runs.type, spell(emitter, "%s + %s - %s", runs.middle, start, left));
  Counter output =
      open_loop(emitter, start, at_most(emitter, runs.type, start, phase->chunk, length), 1, length, 1);
  Tuple from_left = elements_in_line(emitter, &runs, left);
  Tuple from_right = elements_in_line(emitter, &runs, right);
  const char *right_first = combine(emitter, from_right, from_left)[0];
  const char *take_right = declare(
      emitter, "int",
      spell(emitter, "(%s >= %s) | ((%s < %s) & !!%s)", left, runs.middle, right, runs.end, right_first));
  for (int which = 0; which < phase->inputs.count; which++) {
    from_left[which] = spell(emitter, "(%s ? %s : %s)", take_right, from_right[which], from_left[which]);
  }
  Point *merged = point_at(emitter, local, output.index);
  store_run(&merged, phase->stores, &from_left, 1);
  line(emitter, "%s += %s;", right, take_right);
  line(emitter, "%s += !%s;", left, take_right);
  close_scope(emitter);
}

void emit_merge(Emitter *emitter, const Phase *phase) {
  int64_t count = local_points(phase, emitter->part->batch);
  for (Rounds rounds = team_rounds(emitter, phase, count, INT32_MAX); next_round(emitter, &rounds);) {
    merge_chunk(emitter, phase, rounds.item);
  }
}
