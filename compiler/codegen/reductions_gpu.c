// Reductions whose lanes are threads, which pool their totals by warp, then by block, then by team.
#include "compiler/codegen/reductions.h"

#include <inttypes.h>

#include "base/integers.h"
#include "interpreter/scalar_source.h"

typedef struct {
  int results_width; // Neighbouring results that one thread has.
  int lanes;
  int width; // Neighbouring elements that a lane takes at once.
} Layout;

static int block_lanes(const Emitter *emitter, Layout layout) {
  return (int)smaller(layout.lanes, emitter->part->block_threads);
}

static int choose_lanes(Emitter *emitter, const Phase *phase, int64_t results) {
  enum { SERIAL = 8, WARP_LENGTH = 128, ROW_LANES = 8 };
  const Part *part = emitter->part;
  int64_t length = phase->inner.count;
  int most = (int)smaller(part->threads, part->block_threads);
  if (results == 1 && part->threads > most && length > 2 * most) {
    return part->threads;
  }
  if (is_uniform(emitter, phase)) {
    bool needs_block = length > WARP_LENGTH || (!part->has_loop && length >= most);
    return length <= SERIAL ? 1
           : needs_block    ? most
                            : (int)smaller(WARP_THREADS, power_of_two_at_least(length));
  }
  int64_t least_each = part->has_loop ? (length > WARP_LENGTH ? SERIAL / 2 : SERIAL) : 2;
  int64_t lanes = 1;
  while (2 * lanes * results <= part->threads && 2 * lanes <= most && 2 * lanes * least_each <= length) {
    lanes *= 2;
  }
  // Neighbouring threads should read neighbouring elements.
  if (!phase->by_columns && length >= (part->has_loop ? WARP_LENGTH : 2 * ROW_LANES)) {
    lanes = larger(lanes, smaller(most, length >= WARP_LENGTH && !part->has_loop ? WARP_THREADS : ROW_LANES));
  }
  return (int)lanes;
}

static Layout choose_layout(Emitter *emitter, const Phase *phase, int64_t results) {
  enum { FEW = 4 };
  Layout layout = {1, choose_lanes(emitter, phase, results), 1};
  if (layout.lanes == 1 && phase->by_columns) {
    bool takes_all = emitter->part->threads == 1 && results <= FEW;
    layout.results_width = takes_all ? (int)results : run_width(emitter, results, emitter->part->threads);
  } else if (phase->by_columns && !emitter->part->has_loop && results > 1) {
    // Lanes read different rows, so each should read a whole sector of its own.
    layout.results_width = (int)common_divisor(
        results, results <= 2 * emitter->part_width ? 2 * emitter->part_width : emitter->part_width);
    layout.lanes = choose_lanes(emitter, phase, results / layout.results_width);
  }
  if (layout.results_width == 1) {
    layout.width = run_width(emitter, phase->inner.count, layout.lanes);
  }
  return layout;
}

static Rounds lane_rounds(Emitter *emitter, const Phase *phase, Layout layout, const Index *lane) {
  // Only unrolled code can have its operands loaded into registers ahead of time.
  enum { BUDGET = 512, BUDGET_AHEAD = 1536, MOST_ELEMENTS = 32, MOST_ELEMENTS_AHEAD = 128 };
  bool loads_ahead = emitter->loop_depth || emitter->loads_early;
  int64_t elements = smaller(loads_ahead ? MOST_ELEMENTS_AHEAD : MOST_ELEMENTS,
                             (loads_ahead ? BUDGET_AHEAD : BUDGET) / phase->weight);
  Rounds rounds = {phase->inner.count / layout.width, lane, layout.lanes,
                   elements / layout.width / layout.results_width};
  if (!phase->combiner.commutative) {
    rounds = (Rounds){divide_up(rounds.count, layout.lanes), NULL, 1, rounds.most_unrolled};
  }
  return rounds;
}

// Leaves the lane's total for each of its results in `totals`.
static void reduce_in_lane(Emitter *emitter, const Phase *phase, Layout layout, const Index *local,
                           const Index *lane, Tuple *totals) {
  IndexContext *context = &emitter->indices;
  // Separate totals let a thread overlap its additions.
  int count = phase->combiner.commutative ? layout.results_width * layout.width : layout.results_width;
  Tuple partial[count];
  for (int which = 0; which < count; which++) {
    partial[which] = declare_tuple(emitter, identities(emitter, phase, local));
  }
  for (Rounds rounds = lane_rounds(emitter, phase, layout, lane); next_round(emitter, &rounds);) {
    const Index *run =
        rounds.worker ? rounds.item : index_add_scaled(context, rounds.item, lane, rounds.count);
    for (int which = 0; which < layout.results_width * layout.width; which++) {
      accumulate(emitter, phase, partial[which % count],
                 index_affine(context, local, 1, which % layout.results_width),
                 index_affine(context, run, layout.width, which % layout.width));
    }
  }
  for (; count > layout.results_width; count /= 2) {
    for (int which = 0; which < count / 2; which++) {
      assign_tuple(emitter, partial[which], combine(emitter, partial[which], partial[which + count / 2]));
    }
  }
  for (int which = 0; which < count; which++) {
    totals[which] = partial[which];
  }
}

Tuple shuffled(Emitter *emitter, Tuple values, const char *shuffle, const char *source) {
  const Phase *phase = emitter->step->phase;
  Tuple others = ARENA_NEW(emitter->arena, const char *, phase->inputs.count);
  FOR_EACH (input, phase->inputs) {
    int words = (int)divide_up(type_bytes(input->type), sizeof(uint32_t));
    const char *name = new_name(emitter);
    line(emitter, "union { u32 words[%d]; %s value; } %s = {{0}};", words, scalar_value_type(input->type),
         name);
    line(emitter, "%s.value = %s;", name, values[input_position]);
    for (int word = 0; word < words; word++) {
      line(emitter, "%s.words[%d] = %s(%s.words[%d], %s);", name, word, shuffle, name, word, source);
    }
    others[input_position] = spell(emitter, "%s.value", name);
  }
  return others;
}

// `own` combined with what the lane whose number differs by `mask` sends, the lower lane's value first.
static Tuple pool_pair(Emitter *emitter, const Phase *phase, Tuple own, Tuple sent, int mask) {
  Tuple other = shuffled(emitter, sent, "TR_SHUFFLE_XOR", spell(emitter, "%d", mask));
  if (phase->combiner.commutative) {
    return combine(emitter, own, other);
  }
  const char *is_upper = spell(emitter, "(thread & %d)", mask);
  Tuple left = choose_tuple(emitter, is_upper, other, own);
  return combine(emitter, left, choose_tuple(emitter, is_upper, own, other));
}

// Afterwards each of the lanes, which are a power of two within a warp, has the total of those whose numbers
// differ from its own by a multiple of `step`.
static void pool_in_warp(Emitter *emitter, const Phase *phase, Tuple total, int step, int lanes) {
  for (int mask = step; mask < lanes; mask *= 2) {
    assign_tuple(emitter, total, pool_pair(emitter, phase, total, total, mask));
  }
}

// Leaves the warp's total of result `lane % width` in `totals[0]`. A lane gives half of its results away at
// each step, so this takes about one shuffle for each result, and not five.
static void pool_results_in_warp(Emitter *emitter, const Phase *phase, Tuple *totals, int width) {
  for (int mask = 1; mask < width; mask *= 2) {
    const char *is_upper = spell(emitter, "(thread & %d)", mask);
    for (int pair = 0; pair < width / mask / 2; pair++) {
      Tuple kept = choose_tuple(emitter, is_upper, totals[2 * pair + 1], totals[2 * pair]);
      Tuple sent = choose_tuple(emitter, is_upper, totals[2 * pair], totals[2 * pair + 1]);
      totals[pair] = declare_tuple(emitter, pool_pair(emitter, phase, kept, sent, mask));
    }
  }
  pool_in_warp(emitter, phase, totals[0], width, WARP_THREADS);
}

// An array for each input, from `offset` on in the memory that the generated code calls `base`.
static Tuple pool_arrays(Emitter *emitter, const char *base, int64_t *offset, int64_t entries) {
  Terms inputs = emitter->step->phase->inputs;
  Tuple arrays = ARENA_NEW(emitter->arena, const char *, inputs.count);
  FOR_EACH (input, inputs) {
    int64_t start = reserve(offset, entries * larger(type_bytes(input->type), sizeof(float)));
    arrays[input_position] =
        spell(emitter, "((%s *)(%s + %" PRId64 "))", scalar_value_type(input->type), base, start);
  }
  return arrays;
}

// The whole team has met, and will now read what it has pooled.
static void passed_barrier(Emitter *emitter, const Placement *pooled) {
  notes_of(emitter, emitter->step)->has_barrier = true;
  note_touch(emitter, (Touch){pooled, OWNER_NONE, false});
}

// Each warp leaves its totals in shared memory, side by side. Returns the arrays.
static Tuple share_totals(Emitter *emitter, Tuple total, Layout layout) {
  Placement *scratch = &notes_of(emitter, emitter->step)->scratch;
  int width = layout.results_width;
  int64_t warps = round_up(emitter->part->block_threads, block_lanes(emitter, layout)) / WARP_THREADS;
  if (emitter->is_survey) {
    scratch->offset = emitter->shared_bytes;
    note_touch(emitter, (Touch){scratch, OWNER_NONE, true});
  }
  int64_t offset = scratch->offset;
  Tuple arrays = pool_arrays(emitter, "shared", &offset, warps * width);
  open_scope(emitter, "if (TR_THREAD %% 32 < %d)", width);
  const char *position = spell(emitter, "TR_THREAD / 32 * %d + TR_THREAD %% %d", width, width);
  assign_tuple(emitter, elements_of(emitter, arrays, position), total);
  close_scope(emitter);
  emitter->shared_bytes = larger(emitter->shared_bytes, offset);
  line(emitter, "TR_BLOCK_BARRIER();");
  if (emitter->part->team == TEAM_BLOCK) {
    passed_barrier(emitter, scratch);
  }
  return arrays;
}

// Some lanes each add up a stretch of the warps' totals for result `lane % width`, and then pool those.
static void gather_total(Emitter *emitter, const Phase *phase, Tuple total, Tuple arrays, int warps,
                         int width) {
  enum { SERIAL_WARPS = 4 };
  bool is_serial = warps <= SERIAL_WARPS || warps != power_of_two_at_least(warps);
  int stretches = is_serial ? 1 : (int)smaller(warps, WARP_THREADS / width);
  int each = warps / stretches;
  const char *first_warp = spell(emitter, "TR_THREAD / %d * %d + TR_THREAD / %d %% %d * %d",
                                 warps * WARP_THREADS, warps, width, stretches, each);
  const char *first =
      define(emitter, "int", spell(emitter, "(%s) * %d + TR_THREAD %% %d", first_warp, width, width), true);
  for (int warp = 0; warp < each; warp++) {
    Tuple next = elements_of(emitter, arrays, spell(emitter, "%s + %d", first, warp * width));
    assign_tuple(emitter, total, warp ? combine(emitter, total, next) : next);
  }
  pool_in_warp(emitter, phase, total, width, width * stretches);
}

// Leaves the total of result `lane % width` in `totals[0]`. Unless every thread keeps the result, only the
// first warp of the lanes gets it.
static void pool_across_warps(Emitter *emitter, const Phase *phase, Tuple *totals, Layout layout) {
  pool_results_in_warp(emitter, phase, totals, layout.results_width);
  Tuple arrays = share_totals(emitter, totals[0], layout);
  bool all_need_it = is_uniform(emitter, phase) && layout.lanes == block_lanes(emitter, layout);
  open_scope(emitter, all_need_it ? "if (1)" : "if (TR_THREAD %% %d < 32)", block_lanes(emitter, layout));
  gather_total(emitter, phase, totals[0], arrays, block_lanes(emitter, layout) / WARP_THREADS,
               layout.results_width);
  close_scope(emitter);
}

// Each block leaves its total in global memory, and every warp then pools them all. Their number is a
// power of two.
static void pool_across_blocks(Emitter *emitter, const Phase *phase, Tuple total) {
  StepNotes *notes = notes_of(emitter, emitter->step);
  int blocks = (int)part_blocks(emitter->part);
  if (emitter->is_survey) {
    notes->block_totals_offset = emitter->scratch_bytes;
    note_touch(emitter, (Touch){&notes->scratch, OWNER_NONE, true});
  }
  int64_t offset = notes->block_totals_offset;
  Tuple arrays = pool_arrays(emitter, "scratch", &offset, blocks);
  emitter->scratch_bytes = larger(emitter->scratch_bytes, offset);
  open_scope(emitter, "if (TR_THREAD == 0)");
  assign_tuple(emitter, elements_of(emitter, arrays, "block"), total);
  close_scope(emitter);
  emit_barrier(emitter);
  passed_barrier(emitter, &notes->scratch);
  int lanes = (int)smaller(blocks, WARP_THREADS);
  for (int which = 0; which < blocks / lanes; which++) {
    Tuple next = elements_of(emitter, arrays,
                             spell(emitter, "TR_THREAD %% %d * %d + %d", lanes, blocks / lanes, which));
    assign_tuple(emitter, total, which ? combine(emitter, total, next) : next);
  }
  pool_in_warp(emitter, phase, total, 1, lanes);
}

static void reduce_results(Emitter *emitter, const Phase *phase, Layout layout, const Index *local,
                           const Index *lane, Tuple *totals) {
  reduce_in_lane(emitter, phase, layout, local, lane, totals);
  if (block_lanes(emitter, layout) > WARP_THREADS) {
    pool_across_warps(emitter, phase, totals, layout);
  } else {
    for (int which = 0; which < layout.results_width; which++) {
      pool_in_warp(emitter, phase, totals[which], 1, block_lanes(emitter, layout));
    }
  }
  if (layout.lanes > block_lanes(emitter, layout)) {
    pool_across_blocks(emitter, phase, totals[0]);
  }
}

void reduce_on_gpu(Emitter *emitter, const Phase *phase, int64_t results) {
  IndexContext *context = &emitter->indices;
  Layout layout = choose_layout(emitter, phase, results);
  emitter->width = (int)power_of_two_at_least((int64_t)layout.results_width * layout.width);
  Tuple totals[layout.results_width];
  if (is_uniform(emitter, phase)) {
    const Index *only = index_constant(context, 0);
    reduce_results(emitter, phase, layout, only, index_remainder(context, emitter->thread, layout.lanes),
                   totals);
    store_totals(emitter, phase, totals, only, 1);
    return;
  }
  // Whole warps take part in a shuffle, and whole blocks in a barrier, also where they have no result.
  int64_t groups = results / layout.results_width;
  notes_of(emitter, emitter->step)->lanes = layout.results_width == 1 ? layout.lanes : 1;
  int64_t together = layout.lanes > WARP_THREADS ? emitter->part->threads : WARP_THREADS;
  int64_t items = layout.lanes > 1 ? round_up(groups * layout.lanes, together) : groups;
  int64_t weight =
      phase->weight * smaller(divide_up(phase->inner.count, layout.lanes), INT16_MAX) * layout.results_width;
  for (Rounds rounds = team_rounds(emitter, phase, items, weight); next_round(emitter, &rounds);) {
    const Index *group = index_divide(context, rounds.item, layout.lanes);
    const Index *lane = index_remainder(context, rounds.item, layout.lanes);
    const Index *local =
        index_affine(context, index_assume(context, group, 0, groups - 1), layout.results_width, 0);
    reduce_results(emitter, phase, layout, local, lane, totals);
    // Pooling across warps has dealt the results out to the first lanes.
    int holders = block_lanes(emitter, layout) > WARP_THREADS ? layout.results_width : 1;
    emitter->store_test =
        first_lane_test(emitter, index_divide(context, rounds.item, holders), layout.lanes / holders, groups);
    store_totals(emitter, phase, totals, index_add(context, local, index_remainder(context, lane, holders)),
                 layout.results_width / holders);
  }
}
