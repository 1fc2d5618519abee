// Scans and ranks, which walk along a line in order: by one thread, or by the lanes of a warp in rounds.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"
#include "compiler/codegen/reductions.h"
#include "compiler/plan/batching.h"

enum { OVERLAPPED_ROUNDS = 4 };

// One line, as the thread that walks along it sees it. The strings name variables of the generated code.
typedef struct {
  Emitter *emitter;
  const Phase *phase;
  const Index *local;
  const Index *lane; // NULL for a thread on its own.
  int width;         // Neighbouring elements that a lane takes in a round.
  Tuple carry;       // The combination of the rounds before.
} Walk;

// A lane's elements in one round.
typedef struct {
  const Index *round;
  const Index *first; // It may lie past the end.
  Point *points[MOST_WIDTH];
  Tuple values[MOST_WIDTH];
} Stretch;

static void scan_alone(Walk *walk) {
  Emitter *emitter = walk->emitter;
  const Phase *phase = walk->phase;
  Point *first = point_at(emitter, walk->local, index_constant(&emitter->indices, 0));
  Tuple total = declare_tuple(emitter, point_values(first, phase->inputs));
  if (!phase->stores_last) {
    store_run(&first, phase->stores, &total, 1);
  }
  for (Rounds along = {phase->inner.count - 1, .width = 1, .most_unrolled = 2 * OVERLAPPED_ROUNDS};
       next_round(emitter, &along);) {
    Point *point = point_at(emitter, walk->local, index_affine(&emitter->indices, along.item, 1, 1));
    assign_tuple(emitter, total, combine(emitter, total, point_values(point, phase->inputs)));
    if (!phase->stores_last) {
      store_if_wanted(point, total);
    }
  }
  if (phase->stores_last) {
    store_run(&first, phase->stores, &total, 1);
  }
}

static Stretch load_stretch(const Walk *walk, const Index *round) {
  Emitter *emitter = walk->emitter;
  IndexContext *context = &emitter->indices;
  const Phase *phase = walk->phase;
  Stretch stretch = {.round = round};
  stretch.first =
      index_affine(context, index_add_scaled(context, walk->lane, round, WARP_THREADS), walk->width, 0);
  for (int which = 0; which < walk->width; which++) {
    const Index *position = index_affine(context, stretch.first, 1, which);
    stretch.points[which] =
        point_at(emitter, walk->local, index_assume(context, position, 0, phase->inner.count - 1));
    stretch.values[which] = declare_tuple(emitter, point_values(stretch.points[which], phase->inputs));
  }
  return stretch;
}

// The elements of several rounds are fetched before any is used, so that their loads overlap.
static void walk_in_lanes(Walk *walk, void (*use)(Walk *, Stretch *)) {
  Emitter *emitter = walk->emitter;
  int64_t rounds = divide_up(walk->phase->inner.count, (int64_t)WARP_THREADS * walk->width);
  // A scan may run past its end, but a rank would count what it finds there.
  int64_t together = walk->phase->kind == PHASE_RANK ? largest_divisor_up_to(rounds, OVERLAPPED_ROUNDS)
                                                     : smaller(rounds, OVERLAPPED_ROUNDS);
  for (Rounds groups = {divide_up(rounds, together), .width = 1}; next_round(emitter, &groups);) {
    Stretch stretches[OVERLAPPED_ROUNDS];
    for (int ahead = 0; ahead < together; ahead++) {
      stretches[ahead] = load_stretch(walk, index_affine(&emitter->indices, groups.item, together, ahead));
    }
    for (int ahead = 0; ahead < together; ahead++) {
      use(walk, &stretches[ahead]);
    }
  }
}

static Tuple from_lane(const Walk *walk, Tuple values, const char *lane) {
  return shuffled(walk->emitter, values, "TR_SHUFFLE", lane);
}

static void prepend_if(Emitter *emitter, const char *test, Tuple earlier, Tuple total) {
  assign_tuple(emitter, total, choose_tuple(emitter, test, combine(emitter, earlier, total), total));
}

// The line's length and the phase's are multiples of the width, so a lane stores all it has or nothing.
static void store_stretch(const Walk *walk, Stretch *stretch) {
  Emitter *emitter = walk->emitter;
  open_scope(emitter, "if (%s < %" PRId64 " && %s)", index_text(emitter, stretch->first),
             walk->phase->inner.count, point_conditions(stretch->points[0], walk->phase->conditions));
  store_run(stretch->points, walk->phase->stores, stretch->values, walk->width);
  close_scope(emitter);
}

static void scan_stretch(Walk *walk, Stretch *stretch) {
  Emitter *emitter = walk->emitter;
  const char *lane = index_text(emitter, walk->lane);
  const char *round = index_text(emitter, stretch->round);
  for (int which = 1; which < walk->width; which++) {
    assign_tuple(emitter, stretch->values[which],
                 combine(emitter, stretch->values[which - 1], stretch->values[which]));
  }
  Tuple total = stretch->values[walk->width - 1];
  for (int distance = 1; distance < WARP_THREADS; distance *= 2) {
    prepend_if(emitter, spell(emitter, "%s >= %d", lane, distance),
               from_lane(walk, total, spell(emitter, "%s - %d", lane, distance)), total);
  }
  prepend_if(emitter, round, walk->carry, total);
  if (walk->width > 1 && !walk->phase->stores_last) {
    Tuple below = from_lane(walk, total, spell(emitter, "%s - 1", lane));
    Tuple earlier = declare_tuple(emitter, choose_tuple(emitter, lane, below, walk->carry));
    for (int which = 0; which < walk->width - 1; which++) {
      prepend_if(emitter, spell(emitter, "(%s | %s)", lane, round), earlier, stretch->values[which]);
    }
  }
  assign_tuple(emitter, walk->carry, from_lane(walk, total, spell(emitter, "%d", WARP_THREADS - 1)));
  if (!walk->phase->stores_last) {
    store_stretch(walk, stretch);
  }
}

static void scan_in_lanes(Walk *walk) {
  Emitter *emitter = walk->emitter;
  const Phase *phase = walk->phase;
  walk->width = (int)common_divisor(run_width(emitter, phase->inner.count, WARP_THREADS), phase->run_length);
  emitter->width = walk->width;
  walk->carry = declare_zeros(emitter);
  walk_in_lanes(walk, scan_stretch);
  if (phase->stores_last) {
    Point *point = point_at(emitter, walk->local, NULL);
    emitter->store_test = spell(emitter, "%s == 0", index_text(emitter, walk->lane));
    store_run(&point, phase->stores, &walk->carry, 1);
  }
}

enum { RANK_STORE, COUNTER_STORE };

static void rank_alone(Walk *walk) {
  Emitter *emitter = walk->emitter;
  const Phase *phase = walk->phase;
  for (Rounds along = {phase->inner.count, .width = 1}; next_round(emitter, &along);) {
    Point *point = point_at(emitter, walk->local, along.item);
    const char *rank = point_value(point, phase->previous.items[0]);
    point_store(point, phase->stores.items[RANK_STORE], rank);
    point_store(point, phase->stores.items[COUNTER_STORE], spell(emitter, "%s + 1", rank));
  }
}

// Of the lanes that have the same key, the last one moves its counter on.
static void rank_stretch(Walk *walk, Stretch *stretch) {
  Emitter *emitter = walk->emitter;
  const Phase *phase = walk->phase;
  Point *point = stretch->points[0];
  const char *lane = index_text(emitter, walk->lane);
  const char *peers =
      declare(emitter, "u32", spell(emitter, "TR_MATCH(%s, %d)", stretch->values[0][0], phase->key_bits));
  const char *rank = declare(emitter, "int",
                             spell(emitter, "%s + TR_COUNT_ONES(%s & ((1u << %s) - 1))",
                                   point_value(point, phase->previous.items[0]), peers, lane));
  line(emitter, "TR_WARP_BARRIER();");
  open_scope(emitter, "if (%s >> %s == 1)", peers, lane);
  point_store(point, phase->stores.items[COUNTER_STORE], spell(emitter, "%s + 1", rank));
  close_scope(emitter);
  line(emitter, "TR_WARP_BARRIER();");
  point_store(point, phase->stores.items[RANK_STORE], rank);
}

static void rank_in_lanes(Walk *walk) {
  walk_in_lanes(walk, rank_stretch);
}

void emit_walk(Emitter *emitter, const Phase *phase) {
  IndexContext *context = &emitter->indices;
  int lanes = emitter->part->threads > 1 && phase->lanes > 1 ? WARP_THREADS : 1;
  int64_t items = local_points(phase, emitter->part->batch) * lanes;
  for (Rounds lines = team_rounds(emitter, phase, items, INT32_MAX); next_round(emitter, &lines);) {
    Walk walk = {emitter, phase, index_divide(context, lines.item, lanes), .width = 1};
    if (lanes == 1) {
      (phase->kind == PHASE_SCAN ? scan_alone : rank_alone)(&walk);
    } else {
      walk.lane = index_remainder(context, lines.item, lanes);
      (phase->kind == PHASE_SCAN ? scan_in_lanes : rank_in_lanes)(&walk);
    }
  }
}
