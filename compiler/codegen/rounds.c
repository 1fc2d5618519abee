// Deals work out to threads, as unrolled rounds or as loops.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"

Counter open_loop(Emitter *emitter, const char *start, const char *end, int64_t step, int64_t limit,
                  int unroll) {
  const char *name = new_name(emitter);
  if (unroll) {
    line(emitter, "TR_UNROLL(%d)", unroll);
  }
  open_scope(emitter, "for (%s %s = %s; %s < %s; %s += %" PRId64 ")", index_type(emitter, limit), name, start,
             name, end, name, step);
  emitter->epoch++;
  return (Counter){name, named_index(emitter, name, 0, limit - 1)};
}

Counter open_count(Emitter *emitter, int64_t count, int unroll) {
  return open_loop(emitter, "0", spell(emitter, "%" PRId64, count), 1, count, unroll);
}

// One loop for each axis keeps divisions out of the innermost, which can then be vectorised.
static const Index *open_nest(Emitter *emitter, Rounds *rounds, int64_t count, int rank) {
  if (count == 1) {
    return index_constant(&emitter->indices, 0);
  }
  int64_t size = rank ? common_divisor(count, rounds->axes->sizes[rank - 1]) : count;
  const Index *outer = open_nest(emitter, rounds, count / size, rank - 1);
  if (size == 1) {
    return outer;
  }
  rounds->open_scopes++;
  return index_add_scaled(&emitter->indices, open_count(emitter, size, 0).index, outer, size);
}

static const Index *open_whole_rounds(Emitter *emitter, Rounds *rounds, int64_t whole) {
  enum { GPU_UNROLL = 4 };
  if (!emitter->on_gpu) {
    return open_nest(emitter, rounds, whole, rounds->axes ? rounds->axes->rank : 0);
  }
  rounds->open_scopes++;
  return open_count(emitter, whole, (int)larger(1, smaller(GPU_UNROLL, rounds->most_unrolled))).index;
}

// Opens a test that leaves the first workers, and returns the worker with the range that it then has.
static const Index *open_last_round(Emitter *emitter, Rounds *rounds, int64_t workers) {
  const char *name = index_text(emitter, rounds->worker);
  open_scope(emitter, "if (%s < %" PRId64 ")", name, workers);
  rounds->open_scopes++;
  unsigned traits =
      rounds->worker->traits & (rounds->worker == emitter->thread ? ~0U : ~(unsigned)TRAIT_THREAD);
  return index_variable(&emitter->indices,
                        (Atom){.high = workers - 1, .name = name, .traits = traits | TRAIT_NARROWED});
}

bool next_round(Emitter *emitter, Rounds *rounds) {
  for (; rounds->open_scopes; rounds->open_scopes--) {
    close_scope(emitter);
  }
  IndexContext *context = &emitter->indices;
  int64_t left = rounds->count - rounds->done;
  if (!left) {
    return false;
  }
  const Index *worker = rounds->worker ? rounds->worker : index_constant(context, 0);
  int64_t whole = left / rounds->width;
  if (whole > larger(1, rounds->most_unrolled)) {
    rounds->item =
        index_add_scaled(context, worker, open_whole_rounds(emitter, rounds, whole), rounds->width);
    rounds->done += whole * rounds->width;
    return true;
  }
  rounds->item =
      index_affine(context, whole ? worker : open_last_round(emitter, rounds, left), 1, rounds->done);
  rounds->done += whole ? rounds->width : left;
  return true;
}

Rounds team_rounds(Emitter *emitter, const Phase *phase, int64_t count, int64_t weight) {
  // Only unrolled code can keep an array in registers, which counts most for one thread in a loop.
  enum { BUDGET = 1024, BUDGET_IN_LOOP = 4096, MOST_ROUNDS = 8, MOST_ROUNDS_IN_LOOP = 64, CPU_ROUNDS = 3 };
  const Part *part = emitter->part;
  bool is_alone = part->has_loop && part->threads == 1;
  int64_t most =
      smaller(is_alone ? MOST_ROUNDS_IN_LOOP : MOST_ROUNDS, (is_alone ? BUDGET_IN_LOOP : BUDGET) / weight);
  return (Rounds){.count = count,
                  .worker = emitter->thread,
                  .width = part->threads,
                  .most_unrolled = emitter->on_gpu ? most : smaller(most, part->has_loop ? CPU_ROUNDS : 1),
                  .axes = phase->uses_coordinates ? &phase->domain : NULL};
}

const char *first_lane_test(Emitter *emitter, const Index *item, int lanes, int64_t count) {
  if (lanes == 1) {
    return NULL;
  }
  const char *lane = index_text(emitter, index_remainder(&emitter->indices, item, lanes));
  return spell(emitter, "%s == 0 && %s < %" PRId64, lane, index_text(emitter, item), count * lanes);
}

int run_width(const Emitter *emitter, int64_t count, int64_t workers) {
  int width = emitter->on_gpu ? emitter->part_width : 1;
  while (width > 1 && (count % width || count / width < workers)) {
    width /= 2;
  }
  return width;
}
