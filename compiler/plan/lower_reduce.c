// A reduction with too few results to keep the device busy is split: one phase reduces chunks, and
// further phases reduce what that leaves.
#include "compiler/plan/lowering.h"

#include "base/element.h"
#include "base/integers.h"
#include "compiler/plan/fusion.h"
#include "hlo/combiner.h"

// What is left to reduce: the op's operands, or the partial results of the stage before.
typedef struct {
  const Op *op;
  Storage **partials;
  bool by_columns; // The partials are [length, results], and otherwise [results, length].
  int64_t length;
} Stage;

// Every lane may start from the initial value, unless applying it twice would show.
static void set_initial_values(Lowering *lowering, const Op *op, bool is_last) {
  Phase *phase = lowering->step->phase;
  Arena *arena = lowering->plan->arena;
  OpKind kind = combiner_kind(op->regions.items[0]);
  phase->combiner.commutative = kind != OP_KIND_COUNT;
  FOR_EACH (result, op->results) {
    const Term *initial = term_at(lowering, op->operands.items[op->results.count + result_position], NULL);
    ElementType type = result->shape.type;
    double identity = kind == OP_MULTIPLY ? 1 : -0.0;
    bool is_identity = initial->kind == TERM_CONSTANT && type_kind(type) != KIND_COMPLEX &&
                       element_to_double(type, initial->element) == identity;
    if (is_identity || (kind != OP_ADD && kind != OP_MULTIPLY && kind != OP_XOR)) {
      VECTOR_PUSH(arena, phase->identities, initial);
      continue;
    }
    void *element = arena_allocate(arena, MAX_ELEMENT_BYTES);
    element_from_double(type, identity, element);
    VECTOR_PUSH(arena, phase->identities,
                term_make(lowering, (Term){.kind = TERM_CONSTANT, .type = type, .element = element}));
    if (is_last) {
      VECTOR_PUSH(arena, phase->previous, initial);
    }
  }
}

static const Term *stage_element(Lowering *lowering, const Stage *stage, int which, const Index **kept,
                                 const Index *position) {
  const Op *op = stage->op;
  Shape result = op->results.items[0]->shape;
  if (stage->partials) {
    const Index *flat = index_flatten(lowering->indices, result.rank, result.sizes, kept);
    return term_load(lowering, stage->partials[which],
                     stage->by_columns
                         ? index_add_scaled(lowering->indices, flat, position, shape_element_count(result))
                         : index_add_scaled(lowering->indices, position, flat, stage->length));
  }
  int64_t sizes[MAX_RANK];
  const Index *reduced[MAX_RANK];
  const Index *coordinates[MAX_RANK];
  index_unflatten(lowering->indices, position, reduced_sizes(op, sizes), sizes, reduced);
  reduced_coordinates(op, kept, reduced, coordinates);
  return term_at(lowering, op->operands.items[which], coordinates);
}

static void fill_phase(Lowering *lowering, const Stage *stage, const Index **kept, const Index *position,
                       bool is_last) {
  for (int which = 0; which < stage->op->results.count; which++) {
    phase_add_input(lowering, stage_element(lowering, stage, which, kept, position));
  }
  set_initial_values(lowering, stage->op, is_last);
  phase_set_combiner(lowering, stage->op->regions.items[0]);
}

// The elements of the arrays through which the phase jumps as a variable grows.
static double scattered_elements(Lowering *lowering, const Index *variable) {
  double elements = 0;
  FOR_EACH (access, lowering->step->accesses) {
    elements +=
        index_step(lowering->indices, access->index, variable) > 1 ? (double)access->storage->count : 0;
  }
  return elements;
}

static bool reads_by_columns(Lowering *lowering) {
  enum { CPU_LANES = 8 };
  const Phase *phase = lowering->step->phase;
  const Index *across = axes_innermost(&phase->domain);
  const Index *along = axes_innermost(&phase->inner);
  if (!across || !along || (!plan_is_for_gpu(lowering->plan) && across->high + 1 < CPU_LANES)) {
    return false;
  }
  return scattered_elements(lowering, across) < scattered_elements(lowering, along);
}

static int64_t bytes_read(const Step *step) {
  int64_t bytes = 0;
  FOR_EACH (access, step->accesses) {
    bytes += touched_bytes(step, access);
  }
  return bytes;
}

static int64_t gpu_chunk(const Lowering *lowering, const Phase *phase) {
  enum {
    SMALL = 1 << 17,
    ROW = 4096,
    ROW_IN_LOOP = 1024,
    COLUMN = 16,
    WIDTH = 4,
    MANY_COLUMNS = 512,
    MIDDLING_BYTES = 5 << 20
  };
  int64_t results = phase->domain.count;
  int64_t length = phase->inner.count;
  int64_t busy_threads = plan_busy_threads(lowering->plan);
  if (lowering->in_small_loop) {
    // A team of any size can pool one result, and each of its blocks one of several.
    return results > 1 && results <= COLUMN && length > 2 * ROW ? ROW_IN_LOOP : length;
  }
  if (phase->by_columns && results >= COLUMN) {
    bool is_quick =
        results * length <= SMALL || (results >= MANY_COLUMNS && results * length <= MIDDLING_BYTES &&
                                      bytes_read(lowering->step) <= MIDDLING_BYTES);
    return is_quick || results / WIDTH >= busy_threads / 2
               ? length
               : larger(COLUMN, power_of_two_at_least(length * results / WIDTH / busy_threads));
  }
  if (length <= 4 * ROW || results >= 4 * lowering->plan->target->processors) {
    return length;
  }
  return larger(ROW, power_of_two_at_least(length * results / ROW));
}

static int64_t cpu_chunk(const Lowering *lowering, const Phase *phase) {
  // Chunks also keep the rounding error of a long sum small.
  enum { ROW = 1 << 14, COLUMN = 256, SMALL = 1 << 18 };
  int64_t length = phase->inner.count;
  if (phase->by_columns) {
    return phase->domain.count * length > SMALL && !lowering->in_small_loop ? COLUMN : length;
  }
  return length > 4 * ROW ? ROW : length;
}

// Near the wanted size, and dividing the length if that can be had. The whole length means no split.
static int64_t choose_chunk(const Lowering *lowering, const Phase *phase) {
  enum { ALIGNMENT = 4 };
  int64_t length = phase->inner.count;
  int64_t wanted = plan_is_for_gpu(lowering->plan) ? gpu_chunk(lowering, phase) : cpu_chunk(lowering, phase);
  if (2 * wanted > length || phase->any_lane) {
    return length;
  }
  for (int64_t chunk = wanted; 2 * chunk > wanted; chunk -= ALIGNMENT) {
    if (length % chunk == 0) {
      return chunk;
    }
  }
  return wanted;
}

static Stage reduce_chunks(Lowering *lowering, const Stage *stage, int64_t chunk, bool by_columns) {
  Shape result = stage->op->results.items[0]->shape;
  int64_t chunks = divide_up(stage->length, chunk);
  int chunk_axis = by_columns ? 0 : result.rank;
  int64_t sizes[result.rank + 1];
  for (int axis = 0; axis <= result.rank; axis++) {
    sizes[axis] = axis == chunk_axis ? chunks : result.sizes[axis - by_columns];
  }
  Phase *phase = phase_begin(lowering, PHASE_REDUCE, result.rank + 1, sizes);
  phase->inner = axes_make(lowering->plan, 1, &chunk);
  phase->by_columns = by_columns;
  const Index *position =
      index_add_scaled(lowering->indices, phase->inner.flat, phase->domain.variables[chunk_axis], chunk);
  position = require_within(lowering, &phase->conditions, position, stage->length);
  fill_phase(lowering, stage, phase->domain.variables + by_columns, position, false);
  return (Stage){stage->op, phase_end_into_new(lowering), by_columns, chunks};
}

void lower_reduce(Lowering *lowering, const Op *op) {
  Shape result = op->results.items[0]->shape;
  Stage stage = {.op = op, .length = reduced_count(op)};
  while (true) {
    // The phase that would finish the job shows how the data is read. It is dropped if a split is better.
    int64_t sizes[MAX_RANK] = {stage.length};
    Phase *phase = phase_begin(lowering, PHASE_REDUCE, result.rank, result.sizes);
    phase->inner = axes_make(lowering->plan, stage.partials ? 1 : reduced_sizes(op, sizes), sizes);
    phase->any_lane = op == lowering->any_lane;
    fill_phase(lowering, &stage, phase->domain.variables, phase->inner.flat, true);
    phase->by_columns = reads_by_columns(lowering);
    int64_t chunk = choose_chunk(lowering, phase);
    if (chunk == stage.length) {
      set_result_storages(lowering, op, phase_end_into_new(lowering));
      return;
    }
    stage = reduce_chunks(lowering, &stage, chunk, phase->by_columns);
  }
}
