// Scatters of sorted updates. A thread walks along one chunk of them, for a few neighbouring positions in
// the window, and stores a total whenever the key changes.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"
#include "compiler/plan/batching.h"

enum { OVERLAPPED_UPDATES = 4 };

// The strings name variables of the generated code.
typedef struct {
  Emitter *emitter;
  const Phase *phase;
  const Index *local;
  int width;
  const char *type; // Of positions among the updates.
  const char *start;
  const char *end;
  const char *is_fresh;    // No update is in the totals yet.
  const char *is_leftover; // The totals continue a run from the chunk before. NULL where that cannot be.
  Tuple totals[MOST_WIDTH];
} Walk;

static const Index *clamped_position(const Walk *walk, const char *position) {
  int64_t last = walk->phase->inner.count - 1;
  const char *clamped = spell(walk->emitter, "%s < 0 ? 0 : %s < %" PRId64 " ? %s : %" PRId64, position,
                              position, last, position, last);
  return named_index(walk->emitter, declare(walk->emitter, walk->type, clamped), 0, last);
}

static void make_points(const Walk *walk, const Index *position, Point **out_points) {
  for (int lane = 0; lane < walk->width; lane++) {
    out_points[lane] =
        point_at(walk->emitter, index_affine(&walk->emitter->indices, walk->local, 1, lane), position);
  }
}

static const char *key_at(const Walk *walk, const char *position) {
  return point_value(point_at(walk->emitter, walk->local, clamped_position(walk, position)),
                     walk->phase->key);
}

static const char *continues_run(const Walk *walk, const char *position) {
  const char *before = key_at(walk, spell(walk->emitter, "(%s - 1)", position));
  return spell(walk->emitter, "(%s > 0 && %s == %s)", position, before, key_at(walk, position));
}

static void skip_to_next_run(const Walk *walk, const char *position, const char *limit) {
  open_scope(walk->emitter, "for (; %s < %s; %s++)", position, limit, position);
  line(walk->emitter, "if (!%s) { break; }", continues_run(walk, position));
  close_scope(walk->emitter);
}

static void store_totals(Walk *walk, const Index *position, int first_store) {
  Point *points[MOST_WIDTH];
  make_points(walk, position, points);
  store_run(points, (Accesses){walk->phase->stores.items + first_store, walk->phase->inputs.count},
            walk->totals, walk->width);
}

static void apply_update(Walk *walk, const Index *position, Tuple *updates, const char *ends_run) {
  Emitter *emitter = walk->emitter;
  const char *in_range = point_conditions(point_at(emitter, walk->local, position), walk->phase->conditions);
  const char *has_target = declare(
      emitter, "int", spell(emitter, "%s && !%s", in_range, walk->is_leftover ? walk->is_leftover : "0"));
  Point *points[MOST_WIDTH];
  open_scope(emitter, "if (%s && %s)", walk->is_fresh, has_target);
  make_points(walk, position, points);
  for (int lane = 0; lane < walk->width; lane++) {
    assign_tuple(emitter, walk->totals[lane], point_values(points[lane], walk->phase->previous));
  }
  line(emitter, "%s = 0;", walk->is_fresh);
  close_scope(emitter);
  for (int lane = 0; lane < walk->width; lane++) {
    Tuple combined = combine(emitter, walk->totals[lane], updates[lane]);
    assign_tuple(emitter, walk->totals[lane], choose_tuple(emitter, walk->is_fresh, updates[lane], combined));
  }
  line(emitter, "%s = %s;", walk->is_fresh, ends_run);
  open_scope(emitter, "if (%s && %s)", walk->is_fresh, has_target);
  store_totals(walk, position, 0);
  close_scope(emitter);
  if (walk->is_leftover) {
    open_scope(emitter, "if (%s && %s)", walk->is_fresh, walk->is_leftover);
    store_totals(walk, position, walk->phase->inputs.count);
    line(emitter, "%s = 0;", walk->is_leftover);
    close_scope(emitter);
  }
}

// Several updates are fetched before any is applied, so that their loads overlap.
static void walk_updates(Walk *walk) {
  Emitter *emitter = walk->emitter;
  const char *first =
      open_loop(emitter, walk->start, walk->end, OVERLAPPED_UPDATES, walk->phase->inner.count, 1).name;
  const Index *positions[OVERLAPPED_UPDATES];
  const char *keys[OVERLAPPED_UPDATES + 1];
  Tuple updates[OVERLAPPED_UPDATES][MOST_WIDTH];
  for (int ahead = 0; ahead < OVERLAPPED_UPDATES; ahead++) {
    Point *points[MOST_WIDTH];
    positions[ahead] = clamped_position(walk, spell(emitter, "(%s + %d)", first, ahead));
    make_points(walk, positions[ahead], points);
    keys[ahead] = point_value(point_at(emitter, walk->local, positions[ahead]), walk->phase->key);
    for (int lane = 0; lane < walk->width; lane++) {
      updates[ahead][lane] = point_values(points[lane], walk->phase->inputs);
    }
  }
  keys[OVERLAPPED_UPDATES] = key_at(walk, spell(emitter, "(%s + %d)", first, OVERLAPPED_UPDATES));
  for (int ahead = 0; ahead < OVERLAPPED_UPDATES; ahead++) {
    open_scope(emitter, "if (%s + %d < %s)", first, ahead, walk->end);
    apply_update(walk, positions[ahead], updates[ahead],
                 spell(emitter, "%s + %d == %s || %s != %s", first, ahead + 1, walk->end, keys[ahead],
                       keys[ahead + 1]));
    close_scope(emitter);
  }
  close_scope(emitter);
}

static void walk_chunk(Walk *walk) {
  Emitter *emitter = walk->emitter;
  const Phase *phase = walk->phase;
  const char *count = spell(emitter, "%" PRId64, phase->inner.count);
  Point *point = point_at(emitter, walk->local, NULL);
  const Index *chunk = substitute(&point->substitution, phase->domain.variables[0]);
  walk->start = declare(emitter, walk->type,
                        index_text(emitter, index_affine(&emitter->indices, chunk, phase->chunk, 0)));
  const char *end = spell(emitter, "%s + %" PRId64, walk->start, phase->chunk);
  walk->end = declare(emitter, walk->type, spell(emitter, "%s < %s ? %s : %s", end, count, end, count));
  if (phase->stores.count > phase->inputs.count) {
    walk->is_leftover = declare(emitter, "int", continues_run(walk, walk->start));
    const char *key = spell(emitter, "(%s ? %s : -1)", walk->is_leftover, key_at(walk, walk->start));
    point_store(point, phase->stores.items[phase->stores.count - 1], key);
  } else {
    skip_to_next_run(walk, walk->start, walk->end);
    skip_to_next_run(walk, walk->end, spell(emitter, "(%s < %s ? %s : 0)", walk->start, walk->end, count));
  }
  walk->is_fresh = declare(emitter, "int", "1");
  for (int lane = 0; lane < walk->width; lane++) {
    walk->totals[lane] = declare_zeros(emitter);
  }
  walk_updates(walk);
}

void emit_segments(Emitter *emitter, const Phase *phase) {
  int64_t count = local_points(phase, emitter->part->batch);
  int64_t row = common_divisor(phase->domain.count / phase->domain.sizes[0], phase->batch_stride);
  int width = (int)common_divisor(run_width(emitter, count, emitter->part->threads), row);
  emitter->width = width;
  for (Rounds rounds = team_rounds(emitter, phase, count / width, INT32_MAX); next_round(emitter, &rounds);) {
    const Index *local = index_affine(&emitter->indices, rounds.item, width, 0);
    walk_chunk(&(Walk){emitter, phase, local, width, index_type(emitter, phase->inner.count)});
  }
}
