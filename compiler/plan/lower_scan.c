// A thread or a warp scans each line. Where that would leave a GPU idle, the lines are cut into chunks: one
// phase totals those, the totals are scanned, and each chunk is then scanned from the total before it.
#include "compiler/plan/lines.h"

#include "base/integers.h"

typedef struct {
  int64_t length; // Of a chunk.
  int lanes;
} Chunking;

static Chunking choose_chunking(const Lowering *lowering, const Lines *lines) {
  enum {
    ENOUGH_THREADS = 1 << 15,
    ENOUGH_WARPS = 1 << 10,
    COALESCED = 16,
    LARGE = 1 << 21,
    THREAD_CHUNK = 32,
    SHORT_CHUNK = 256,
    LONG_CHUNK = 1024,
  };
  int64_t length = lines->sizes[ALONG];
  int64_t count = lines->sizes[OUTER] * lines->sizes[INNER];
  bool threads_suffice = count >= ENOUGH_THREADS && lines->sizes[INNER] >= COALESCED;
  if (!plan_is_for_gpu(lowering->plan) || threads_suffice || length <= LONGEST_ROUNDED_SCAN) {
    return (Chunking){length, 1};
  }
  bool is_large = count * length >= LARGE;
  if (is_large && lines->sizes[INNER] > 1) {
    return (Chunking){THREAD_CHUNK, 1};
  }
  if (count >= ENOUGH_WARPS || length <= LONG_CHUNK) {
    return (Chunking){length, WARP_THREADS};
  }
  return (Chunking){is_large ? LONG_CHUNK : SHORT_CHUNK, WARP_THREADS};
}

static Terms choose_each(Lowering *lowering, Indices conditions, Terms chosen, Terms otherwise) {
  for (int which = 0; which < chosen.count; which++) {
    chosen.items[which] = term_choice(lowering, conditions, chosen.items[which], otherwise.items[which]);
  }
  return chosen;
}

// The elements one place before `along` on the phase's line. `conditions` gets what says that there are any.
static Terms elements_before(Lowering *lowering, const Lines *lines, const Index *along,
                             Indices *conditions) {
  const Index **at = lowering->step->phase->domain.variables;
  along = require_within(lowering, conditions, index_affine(lowering->indices, along, 1, -1),
                         lines->sizes[ALONG]);
  return line_elements(lowering, lines, line_position(lowering, lines, at[OUTER], along, at[INNER]));
}

static Terms shifted_elements(Lowering *lowering, const Lines *lines, const Index *along) {
  Indices is_later = {0};
  Terms elements = elements_before(lowering, lines, along, &is_later);
  FOR_EACH (element, elements) {
    const Term *zero = term_index(lowering, element->type, index_constant(lowering->indices, 0));
    elements.items[element_position] = term_choice(lowering, is_later, element, zero);
  }
  return elements;
}

// Starts a scan of the first chunks of each line, and returns the position of its elements.
static const Index *begin_scan(Lowering *lowering, const Lines *lines, Chunking chunking, int64_t chunks) {
  enum { SHUFFLE_WEIGHT = 10, STRIDED_WEIGHT = 80 };
  Phase *phase = phase_begin(lowering, PHASE_SCAN, LINE_RANK,
                             (int64_t[]){lines->sizes[OUTER], chunks, lines->sizes[INNER]});
  phase->inner = axes_make(lowering->plan, 1, &chunking.length);
  phase->lanes = chunking.lanes;
  if (chunking.lanes > 1) {
    phase->weight += lines->sizes[INNER] > 1 ? STRIDED_WEIGHT : SHUFFLE_WEIGHT;
  }
  phase->run_length = lines->sizes[ALONG];
  const Index **at = phase->domain.variables;
  const Index *along = index_add_scaled(lowering->indices, phase->inner.flat, at[ALONG], chunking.length);
  along = require_within(lowering, &phase->conditions, along, lines->sizes[ALONG]);
  const Index *flat = line_position(lowering, lines, at[OUTER], along, at[INNER]);
  phase->inputs =
      lines->is_shifted ? shifted_elements(lowering, lines, along) : line_elements(lowering, lines, flat);
  phase_set_combiner(lowering, lines->region);
  return flat;
}

// For each chunk but the last: the combination of everything up to its end.
static Lines running_totals(Lowering *lowering, const Lines *lines, Chunking chunking, int64_t chunks) {
  Lines totals = *lines;
  totals.is_shifted = false;
  totals.sizes[ALONG] = chunks - 1;
  begin_scan(lowering, lines, chunking, chunks - 1);
  lowering->step->phase->stores_last = true;
  totals.storages = phase_end_into_new(lowering);
  if (totals.sizes[ALONG] > 1) {
    Storage **scanned = storages_like(lowering, &totals, totals.storages[0]->count);
    scan_lines(lowering, &totals, scanned);
    totals.storages = scanned;
  }
  return totals;
}

void scan_lines(Lowering *lowering, const Lines *lines, Storage **to) {
  Chunking chunking = choose_chunking(lowering, lines);
  int64_t chunks = divide_up(lines->sizes[ALONG], chunking.length);
  Lines totals = chunks > 1 ? running_totals(lowering, lines, chunking, chunks) : (Lines){0};
  const Index *flat = begin_scan(lowering, lines, chunking, chunks);
  Phase *phase = lowering->step->phase;
  if (chunks > 1) {
    Indices takes_carry = {0};
    require_within(lowering, &takes_carry, phase->inner.flat, 1);
    Terms carry = elements_before(lowering, &totals, phase->domain.variables[ALONG], &takes_carry);
    Terms carried = term_apply(lowering, lines->region, carry, phase->inputs);
    phase->inputs = choose_each(lowering, takes_carry, carried, phase->inputs);
  }
  end_storing_at(lowering, to, flat);
}

void lower_scan(Lowering *lowering, const Op *op) {
  Lines lines = lines_of(lowering, op);
  Storage **storages = storages_for(lowering, op->results);
  scan_lines(lowering, &lines, storages);
  set_result_storages(lowering, op, storages);
}
