// Sorts by an integer key. Both ways work out where each element belongs, and then store it there.
//
// In a short row, an element's place is the number of elements that go before it.
//
// A long row is sorted by one digit at a time, from the lowest. An element's place is then the sum of how
// many elements have lower digits, how many in earlier chunks have the same, and its rank among those in
// its own chunk. On a GPU a team does that for one tile, in shared memory. The same sum, over tiles, then
// moves each run of equal digits as a whole, so that stores to global memory lie side by side.
#include "compiler/plan/lines.h"

#include "base/integers.h"

enum { MOST_DIGIT_BITS = 8 };

static Builder new_region(const Lowering *lowering) {
  return builder_for_new_region(&(Builder){.module = lowering->plan->module});
}

static const Region *adder(const Lowering *lowering, ElementType type) {
  return build_combiner(&(Builder){.module = lowering->plan->module}, OP_ADD, type);
}

static const Term *key_at(Lowering *lowering, const Lines *rows, const SortKey *key, const Index *flat) {
  Terms elements = {0};
  FOR_EACH (operand, key->operands) {
    VECTOR_PUSH(lowering->plan->arena, elements, term_load(lowering, rows->storages[operand], flat));
  }
  return term_apply(lowering, key->region, elements, (Terms){0}).items[0];
}

// The element of an array of counts, as an index. Narrow ones need no clamping.
static const Index *count_at(Lowering *lowering, Storage *counts, const Index *flat) {
  return term_as_index(lowering, term_load(lowering, counts, flat), 0,
                       counts->type == TYPE_U16 ? UINT16_MAX : LONGEST_KEYED_ROW);
}

// 1 if one key compares so with the other, and otherwise 0.
static const Term *count_if(Lowering *lowering, CompareDirection direction, const Term *left,
                            const Term *right) {
  Builder builder = new_region(lowering);
  Value *first = build_parameter(&builder, scalar_shape(left->type));
  Value *second = build_parameter(&builder, first->shape);
  build_return(&builder,
               VALUES(build_convert(&builder, build_compare(&builder, direction, first, second), TYPE_S32)));
  return term_apply(lowering, builder.region, (Terms){&left, 1}, (Terms){&right, 1}).items[0];
}

static Storage *count_earlier_keys(Lowering *lowering, const Lines *rows, Storage *keys) {
  IndexContext *context = lowering->indices;
  int64_t length = rows->sizes[ALONG];
  Phase *phase = phase_begin(lowering, PHASE_REDUCE, 2, rows->sizes);
  phase->inner = axes_make(lowering->plan, 1, &length);
  phase->by_columns = true;
  const Index **at = phase->domain.variables;
  const Term *own = term_load(lowering, keys, phase->domain.flat);
  const Term *other =
      term_load(lowering, keys, index_add_scaled(context, phase->inner.flat, at[OUTER], length));
  Indices is_not_earlier = {0};
  require_within(lowering, &is_not_earlier, index_add_scaled(context, phase->inner.flat, at[ALONG], -1),
                 length);
  phase_add_input(lowering, term_choice(lowering, is_not_earlier, count_if(lowering, COMPARE_LT, other, own),
                                        count_if(lowering, COMPARE_LE, other, own)));
  VECTOR_PUSH(lowering->plan->arena, phase->identities,
              term_index(lowering, TYPE_S32, index_constant(context, 0)));
  phase_set_combiner(lowering, adder(lowering, TYPE_S32));
  phase->combiner.commutative = true;
  return phase_end_into_new(lowering)[0];
}

Storage **sort_by_counting(Lowering *lowering, const Lines *rows, const SortKey *key) {
  int64_t length = rows->sizes[ALONG];
  Phase *phase = phase_begin(lowering, PHASE_MAP, 2, rows->sizes);
  phase_add_input(lowering, key_at(lowering, rows, key, phase->domain.flat));
  Storage *places = count_earlier_keys(lowering, rows, phase_end_into_new(lowering)[0]);

  phase = phase_begin(lowering, PHASE_MAP, 2, rows->sizes);
  phase->inputs = line_elements(lowering, rows, phase->domain.flat);
  const Index *place =
      term_as_index(lowering, term_load(lowering, places, phase->domain.flat), 0, length - 1);
  Storage **sorted = storages_like(lowering, rows, phase->domain.count);
  end_storing_at(lowering, sorted,
                 index_add_scaled(lowering->indices, place, phase->domain.variables[OUTER], length));
  return sorted;
}

// How often each digit occurs in each piece of some groups, and what follows from that.
typedef struct {
  int64_t sizes[LINE_RANK]; // Groups, pieces and digits.
  Storage *counts;
  Storage *earlier; // In the pieces before. NULL with one piece.
  Storage *totals;  // For each group and digit.
  Storage *starts;  // The totals of all lower digits.
} Tally;

typedef struct {
  Lowering *lowering;
  const SortKey *key;
  Lines rows; // As the pass before has left them.
  int64_t tile;
  int64_t tiles; // In a row. The last is filled up with the highest digit, so that its filling stays last.
  int64_t chunk;
  int64_t chunks; // In a tile.
  int digit_bits;
  int shift;
  Tally by_chunk;
  Storage *ranks;
} Pass;

static Tally make_tally(Plan *plan, Storage *counts, int64_t pieces, int64_t digits) {
  int64_t groups = counts->count / pieces / digits;
  return (Tally){.sizes = {groups, pieces, digits},
                 .counts = counts,
                 .earlier = pieces > 1 ? plan_add_storage(plan, counts->type, counts->count) : NULL,
                 .totals = plan_add_storage(plan, TYPE_S32, groups * digits),
                 .starts = plan_add_storage(plan, TYPE_S32, groups * digits)};
}

static const Index *in_pieces(Lowering *lowering, const Tally *tally, const Index *group, const Index *piece,
                              const Index *digit) {
  return index_flatten(lowering->indices, LINE_RANK, tally->sizes, (const Index *[]){group, piece, digit});
}

static void sum_earlier(Lowering *lowering, Storage *counts, const int64_t *sizes, Storage *sums) {
  Lines lines = {.count = 1,
                 .storages = &counts,
                 .region = adder(lowering, counts->type),
                 .sizes = {sizes[OUTER], sizes[ALONG], sizes[INNER]},
                 .is_shifted = true};
  scan_lines(lowering, &lines, &sums);
}

static void complete_tally(Lowering *lowering, const Tally *tally) {
  IndexContext *context = lowering->indices;
  if (tally->earlier) {
    sum_earlier(lowering, tally->counts, tally->sizes, tally->earlier);
  }
  int64_t by_digit[LINE_RANK] = {tally->sizes[OUTER], tally->sizes[INNER], 1};
  Phase *phase = phase_begin(lowering, PHASE_MAP, 2, by_digit);
  const Index *last = in_pieces(lowering, tally, phase->domain.variables[0],
                                index_constant(context, tally->sizes[ALONG] - 1), phase->domain.variables[1]);
  const Index *total = count_at(lowering, tally->counts, last);
  if (tally->earlier) {
    total = index_add(context, total, count_at(lowering, tally->earlier, last));
  }
  phase_add_input(lowering, term_index(lowering, TYPE_S32, total));
  end_storing_at(lowering, (Storage *[]){tally->totals}, phase->domain.flat);
  sum_earlier(lowering, tally->totals, by_digit, tally->starts);
}

static const Index *digit_start(Lowering *lowering, const Tally *tally, const Index *group,
                                const Index *digit) {
  return count_at(lowering, tally->starts,
                  index_add_scaled(lowering->indices, digit, group, tally->sizes[INNER]));
}

// Where, in its group, a piece's elements with this digit begin.
static const Index *piece_start(Lowering *lowering, const Tally *tally, const Index *group,
                                const Index *piece, const Index *digit) {
  const Index *start = digit_start(lowering, tally, group, digit);
  if (!tally->earlier) {
    return start;
  }
  return index_add(lowering->indices, start,
                   count_at(lowering, tally->earlier, in_pieces(lowering, tally, group, piece, digit)));
}

// The digit of an element, or the highest where a condition fails.
static const Term *digit_at(const Pass *pass, const Lines *rows, const Index *flat, Indices conditions) {
  Lowering *lowering = pass->lowering;
  const Term *key = key_at(lowering, rows, pass->key, flat);
  Builder builder = new_region(lowering);
  Value *shifted = build_with_integer(&builder, OP_SHIFT_RIGHT_LOGICAL,
                                      build_parameter(&builder, scalar_shape(key->type)), pass->shift);
  build_return(&builder, VALUES(build_low_bits(&builder, build_convert(&builder, shifted, TYPE_U32),
                                               pass->digit_bits)));
  const Index *highest = index_constant(lowering->indices, (1 << pass->digit_bits) - 1);
  return term_choice(lowering, conditions,
                     term_apply(lowering, builder.region, (Terms){&key, 1}, (Terms){0}).items[0],
                     term_index(lowering, TYPE_U32, highest));
}

static const Index *digit_index(const Pass *pass, const Term *digit) {
  return term_as_index(pass->lowering, digit, 0, (1 << pass->digit_bits) - 1);
}

// For a phase whose first two axes are rows and tiles: the position of an element of its tile.
static const Index *in_rows(const Pass *pass, const Index *in_tile, Indices *conditions) {
  IndexContext *context = pass->lowering->indices;
  const Index **at = pass->lowering->step->phase->domain.variables;
  int64_t length = pass->rows.sizes[ALONG];
  const Index *along = require_within(pass->lowering, conditions,
                                      index_add_scaled(context, in_tile, at[1], pass->tile), length);
  return index_add_scaled(context, along, at[0], length);
}

static void rank_in_chunks(const Pass *pass) {
  enum { MATCH_WEIGHT = 40 };
  Lowering *lowering = pass->lowering;
  IndexContext *context = lowering->indices;
  Storage *counts = pass->by_chunk.counts;
  Phase *phase = phase_begin(lowering, PHASE_MAP, 1, &counts->count);
  phase_add_input(lowering, term_index(lowering, counts->type, index_constant(context, 0)));
  end_storing_at(lowering, &counts, phase->domain.flat);

  phase =
      phase_begin(lowering, PHASE_RANK, 3, (int64_t[]){pass->rows.sizes[OUTER], pass->tiles, pass->chunks});
  phase->inner = axes_make(lowering->plan, 1, &pass->chunk);
  phase->key_bits = pass->digit_bits;
  if (plan_is_for_gpu(lowering->plan)) {
    phase->lanes = WARP_THREADS;
    phase->weight += MATCH_WEIGHT;
  }
  Indices is_real = {0};
  const Index *flat = in_rows(
      pass, index_add_scaled(context, phase->inner.flat, phase->domain.variables[2], pass->chunk), &is_real);
  const Term *digit = digit_at(pass, &pass->rows, flat, is_real);
  phase_add_input(lowering, digit);
  const Index *counter =
      index_add_scaled(context, digit_index(pass, digit), phase->domain.flat, 1 << pass->digit_bits);
  VECTOR_PUSH(lowering->plan->arena, phase->previous, term_load(lowering, counts, counter));
  phase_store(lowering, pass->ranks,
              index_add_scaled(context, phase->inner.flat, phase->domain.flat, pass->chunk), true);
  phase_store(lowering, counts, counter, false);
  phase_end(lowering);
}

static void sort_tiles(const Pass *pass, Storage **to) {
  Lowering *lowering = pass->lowering;
  IndexContext *context = lowering->indices;
  rank_in_chunks(pass);
  complete_tally(lowering, &pass->by_chunk);
  Phase *phase =
      phase_begin(lowering, PHASE_MAP, 3, (int64_t[]){pass->rows.sizes[OUTER], pass->tiles, pass->tile});
  const Index **at = phase->domain.variables;
  const Index *tile = index_add_scaled(context, at[1], at[0], pass->tiles);
  Indices is_real = {0};
  const Index *flat = in_rows(pass, at[2], &is_real);
  phase->inputs = line_elements(lowering, &pass->rows, flat);
  const Index *start = piece_start(lowering, &pass->by_chunk, tile, index_divide(context, at[2], pass->chunk),
                                   digit_index(pass, digit_at(pass, &pass->rows, flat, is_real)));
  const Index *rank =
      count_at(lowering, pass->ranks, index_add_scaled(context, at[2], tile, pass->chunks * pass->chunk));
  const Index *place = index_assume(context, index_add(context, start, rank), 0, pass->tile - 1);
  end_storing_at(lowering, to, index_add_scaled(context, place, tile, pass->tile));
}

// Stores that go all over a tile are quick only in shared memory, from which this copy takes them in order.
static Storage **copied_out(const Pass *pass, Storage **staged) {
  Storage **copies = storages_like(pass->lowering, &pass->rows, staged[0]->count);
  for (int which = 0; which < pass->rows.count; which++) {
    copy_storage(pass->lowering, staged[which], copies[which])->phase->pin = PIN_STAGING;
  }
  return copies;
}

// The few neighbouring points that one thread takes are elements a warp apart.
static Storage **join_tiles(const Pass *pass, Storage **sorted_tiles) {
  enum { EACH = 4, STRETCH = EACH * WARP_THREADS };
  Lowering *lowering = pass->lowering;
  IndexContext *context = lowering->indices;
  int64_t length = pass->rows.sizes[ALONG];
  Tally by_tile = make_tally(lowering->plan, pass->by_chunk.totals, pass->tiles, 1 << pass->digit_bits);
  int first_step = lowering->steps->count;
  complete_tally(lowering, &by_tile);
  // A team for each row would have no room for the row in shared memory.

  lowering->steps->items[first_step]->phase->stays_apart = true;
  int64_t sizes[] = {pass->rows.sizes[OUTER], pass->tiles, pass->tile / STRETCH, WARP_THREADS, EACH};
  Phase *phase = phase_begin(lowering, PHASE_MAP, COUNT_OF(sizes), sizes);
  phase->stays_apart = true;
  const Index **at = phase->domain.variables;
  const Index *tile = index_add_scaled(context, at[1], at[0], pass->tiles);
  const Index *in_tile =
      index_add_scaled(context, index_add_scaled(context, at[3], at[4], WARP_THREADS), at[2], STRETCH);
  in_rows(pass, in_tile, &phase->conditions);
  Lines tiles = {.count = pass->rows.count, .storages = sorted_tiles};
  const Index *flat = index_add_scaled(context, in_tile, tile, pass->tile);
  phase->inputs = line_elements(lowering, &tiles, flat);
  const Index *digit = digit_index(pass, digit_at(pass, &tiles, flat, (Indices){0}));
  const Index *rank =
      index_add_scaled(context, in_tile, digit_start(lowering, &pass->by_chunk, tile, digit), -1);
  const Index *place = index_add(context, piece_start(lowering, &by_tile, at[0], at[1], digit), rank);
  Storage **joined = storages_like(lowering, &pass->rows, pass->rows.sizes[OUTER] * length);
  end_storing_at(lowering, joined,
                 index_add_scaled(context, index_assume(context, place, 0, length - 1), at[0], length));
  return joined;
}

static void choose_sizes(Pass *pass) {
  enum {
    CPU_CHUNK = 1 << 15,
    LARGE = 1 << 20,
    WARPS = 8,
    SMALL_TILE = 2048,
    LARGE_TILE = 4096,
    TILE_BYTES = 1 << 15
  };
  int64_t length = pass->rows.sizes[ALONG];
  int64_t bytes = line_element_bytes(&pass->rows);
  int64_t chunk = CPU_CHUNK;
  pass->tile = length;
  if (plan_is_for_gpu(pass->lowering->plan)) {
    bool is_large = pass->rows.sizes[OUTER] * length >= LARGE && LARGE_TILE * bytes <= TILE_BYTES;
    int64_t tile = is_large ? LARGE_TILE : SMALL_TILE;
    // Rows of one tile go back and forth between two sets of arrays.
    bool fits = length <= SMALL_TILE || (length <= tile && 2 * length * bytes <= TILE_BYTES);
    pass->tile = fits ? length : length <= tile ? SMALL_TILE : tile;
    chunk = tile / WARPS;
  }
  pass->tiles = divide_up(length, pass->tile);
  pass->chunks = divide_up(pass->tile, chunk);
  pass->chunk = round_up(divide_up(pass->tile, pass->chunks), WARP_THREADS);
}

static void add_working_storages(Pass *pass) {
  Plan *plan = pass->lowering->plan;
  int64_t chunks = pass->rows.sizes[OUTER] * pass->tiles * pass->chunks;
  ElementType type = pass->chunks * pass->chunk <= UINT16_MAX ? TYPE_U16 : TYPE_S32;
  Storage *counts = plan_add_storage(plan, type, chunks << pass->digit_bits);
  pass->by_chunk = make_tally(plan, counts, pass->chunks, 1 << pass->digit_bits);
  pass->ranks = plan_add_storage(plan, TYPE_U16, chunks * pass->chunk);
}

// The passes share their storages, so that one kernel has room for them all.
static Storage **sort_single_tiles(Pass *pass) {
  int64_t count = pass->rows.sizes[OUTER] * pass->tile;
  Storage **working[] = {storages_like(pass->lowering, &pass->rows, count),
                         storages_like(pass->lowering, &pass->rows, count)};
  add_working_storages(pass);
  for (; pass->shift < pass->key->bits; pass->shift += pass->digit_bits) {
    Storage **to = working[pass->shift / pass->digit_bits % 2];
    sort_tiles(pass, to);
    pass->rows.storages = to;
  }
  return plan_is_for_gpu(pass->lowering->plan) ? copied_out(pass, pass->rows.storages) : pass->rows.storages;
}

Storage **sort_by_digits(Lowering *lowering, const Lines *rows, const SortKey *key) {
  Pass pass = {.lowering = lowering, .key = key, .rows = *rows};
  pass.digit_bits = (int)divide_up(key->bits, divide_up(key->bits, MOST_DIGIT_BITS));
  choose_sizes(&pass);
  if (pass.tiles == 1) {
    return sort_single_tiles(&pass);
  }
  for (; pass.shift < key->bits; pass.shift += pass.digit_bits) {
    add_working_storages(&pass);
    Storage **staged = storages_like(lowering, rows, rows->sizes[OUTER] * pass.tiles * pass.tile);
    sort_tiles(&pass, staged);
    pass.rows.storages = join_tiles(&pass, copied_out(&pass, staged));
  }
  return pass.rows.storages;
}
