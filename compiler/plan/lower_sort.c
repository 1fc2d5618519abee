// Chooses how to sort. Merging serves every comparator; one that compares a key allows quicker ways.
#include "compiler/plan/lines.h"

#include "base/integers.h"

// Copies [outer, along, inner] to [outer, inner, along].
static Storage **transposed(Lowering *lowering, const Lines *lines) {
  Phase *phase = phase_begin(lowering, PHASE_MAP, LINE_RANK,
                             (int64_t[]){lines->sizes[OUTER], lines->sizes[INNER], lines->sizes[ALONG]});
  const Index **at = phase->domain.variables;
  phase->inputs = line_elements(lowering, lines, line_position(lowering, lines, at[0], at[2], at[1]));
  return phase_end_into_new(lowering);
}

// One pass of a merge sort.
static void merge_runs(Lowering *lowering, const Lines *rows, int64_t run_length, Storage **to) {
  enum { GPU_CHUNK = 4, CPU_CHUNK = 4096 };
  int64_t length = rows->sizes[ALONG];
  int64_t chunk =
      largest_divisor_up_to(2 * run_length, plan_is_for_gpu(lowering->plan) ? GPU_CHUNK : CPU_CHUNK);
  Phase *phase =
      phase_begin(lowering, PHASE_MERGE, 2, (int64_t[]){rows->sizes[OUTER], divide_up(length, chunk)});
  phase->inner = axes_make(lowering->plan, 1, &length);
  phase->run_length = run_length;
  phase->chunk = chunk;
  const Index *flat =
      index_add_scaled(lowering->indices, phase->inner.flat, phase->domain.variables[0], length);
  phase->inputs = line_elements(lowering, rows, flat);
  phase_set_combiner(lowering, rows->region);
  end_storing_at(lowering, to, flat);
}

// Merges runs until each row is one.
static Storage **merge_rows(Lowering *lowering, Lines rows, int64_t run_length) {
  int64_t count = rows.sizes[OUTER] * rows.sizes[ALONG];
  Storage **working[] = {storages_like(lowering, &rows, count), storages_like(lowering, &rows, count)};
  for (int pass = 0; run_length < rows.sizes[ALONG]; run_length *= 2, pass++) {
    // The last pass has storages of its own, so that a kernel can keep the two working sets to itself.
    Storage **to =
        2 * run_length >= rows.sizes[ALONG] ? storages_like(lowering, &rows, count) : working[pass % 2];
    merge_runs(lowering, &rows, run_length, to);
    rows.storages = to;
  }
  return rows.storages;
}

// The first passes see a long row as many short ones, each of which one team sorts by itself.
static Storage **sort_by_merging(Lowering *lowering, Lines rows) {
  enum { TILE_BYTES = 1 << 14 };
  int64_t length = rows.sizes[ALONG];
  int64_t tile = largest_divisor_up_to(length, TILE_BYTES / line_element_bytes(&rows));
  Lines tiles = rows;
  tiles.sizes[OUTER] *= length / tile;
  tiles.sizes[ALONG] = tile;
  rows.storages = merge_rows(lowering, tiles, 1);
  return merge_rows(lowering, rows, tile);
}

typedef enum { BY_MERGING, BY_COUNTING, BY_DIGITS } Method;

static Method choose_method(const Lowering *lowering, const SortKey *key, const Lines *rows) {
  enum {
    LONGEST_COUNTED = 80,
    LONGEST_COUNTED_IN_VECTORS = 128,
    LONGEST_MERGED_IN_LOOP = 4096,
    FREE_COMPARISONS = 64
  };
  int64_t length = rows->sizes[ALONG];
  if (!key->region || length >= LONGEST_KEYED_ROW) {
    return BY_MERGING;
  }
  if (!plan_is_for_gpu(lowering->plan)) {
    return length <= LONGEST_COUNTED_IN_VECTORS ? BY_COUNTING : BY_DIGITS;
  }
  if (length <= LONGEST_COUNTED) {
    return BY_COUNTING;
  }
  if (lowering->in_small_loop) {
    // A loop's kernel would have many more phases to compile, and as many more barriers.
    return length <= LONGEST_MERGED_IN_LOOP ? BY_MERGING : BY_DIGITS;
  }
  // Threads that would be idle can compare all pairs in less time than a few digits take in turn.
  bool is_small =
      length * length <= FREE_COMPARISONS * plan_busy_threads(lowering->plan) / rows->sizes[OUTER];
  return is_small ? BY_COUNTING : BY_DIGITS;
}

void lower_sort(Lowering *lowering, const Op *op) {
  Lines lines = lines_of(lowering, op);
  SortKey key = find_sort_key(lowering->plan->module, op);

  Lines rows = lines;
  rows.sizes[OUTER] *= lines.sizes[INNER];
  rows.sizes[INNER] = 1;
  Method method = choose_method(lowering, &key, &rows);
  if (method == BY_MERGING || lines.sizes[INNER] > 1) {
    rows.storages = transposed(lowering, &lines);
  } else {
    FOR_EACH (operand, key.operands) {
      rows.storages[operand] = readable_storage(lowering, op->operands.items[operand]);
    }
  }
  Lines sorted = {.count = lines.count,
                  .sizes = {lines.sizes[OUTER], lines.sizes[INNER], lines.sizes[ALONG]}};
  sorted.storages = method == BY_MERGING    ? sort_by_merging(lowering, rows)
                    : method == BY_COUNTING ? sort_by_counting(lowering, &rows, &key)
                                            : sort_by_digits(lowering, &rows, &key);
  set_result_storages(lowering, op, lines.sizes[INNER] > 1 ? transposed(lowering, &sorted) : sorted.storages);
}
