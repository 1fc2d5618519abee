// Small Cholesky and LU factorisations, and triangular solves.
// A matrix is factored in a working copy: in registers by one thread, or in shared memory by some lanes
// of a warp, which take its rows in turn.
#include "compiler/codegen/emitter.h"

#include <inttypes.h>

#include "base/integers.h"
#include "compiler/plan/batching.h"
#include "compiler/plan/teams.h"
#include "interpreter/scalar_source.h"

enum { UNROLLED_SIZE = 8, INNER_UNROLL = 4 };

typedef struct {
  Emitter *emitter;
  const Phase *phase;
  ElementType type;
  const Index *local; // Which matrix.
  const char *active; // False for lanes that only keep their warp company.
  const char *name;
  int64_t pitch;
  const char *column; // Aligned room for one column, through which lanes show it to each other.
  const char *lane;
  int lanes;
  int unroll;
} Matrix;

static const char *apply(const Matrix *matrix, OpKind kind, ElementType type, const char *left,
                         const char *right) {
  return scalar_apply(matrix->emitter->arena, kind, type, (const char *[]){left, right});
}

static const char *entry(const Matrix *matrix, const char *row, const char *column) {
  return spell(matrix->emitter, "%s[%s * %" PRId64 " + %s]", matrix->name, row, matrix->pitch, column);
}

static const char *conjugate(const Matrix *matrix, const char *value) {
  ElementType real = type_real_part(matrix->type);
  if (real == matrix->type) {
    return value;
  }
  return apply(matrix, OP_COMPLEX, real, apply(matrix, OP_REAL, matrix->type, value, NULL),
               spell(matrix->emitter, "-%s", apply(matrix, OP_IMAG, matrix->type, value, NULL)));
}

static const char *real_part(const Matrix *matrix, const char *value) {
  return type_kind(matrix->type) == KIND_COMPLEX ? apply(matrix, OP_REAL, matrix->type, value, NULL) : value;
}

static const char *from_real(const Matrix *matrix, const char *value) {
  return scalar_convert(matrix->emitter->arena, type_real_part(matrix->type), matrix->type, value);
}

// LAPACK's measure for choosing pivots.
static const char *magnitude(const Matrix *matrix, const char *value) {
  ElementType real = type_real_part(matrix->type);
  const char *size = apply(matrix, OP_ABS, real, real_part(matrix, value), NULL);
  if (real == matrix->type) {
    return size;
  }
  return spell(matrix->emitter, "(%s + %s)", size,
               apply(matrix, OP_ABS, real, apply(matrix, OP_IMAG, matrix->type, value, NULL), NULL));
}

static void subtract_product(const Matrix *matrix, const char *target, const char *left, const char *right) {
  const char *product = apply(matrix, OP_MULTIPLY, matrix->type, left, right);
  line(matrix->emitter, "%s = %s;", target, apply(matrix, OP_SUBTRACT, matrix->type, target, product));
}

static void synchronise(const Matrix *matrix) {
  if (matrix->lanes > 1) {
    line(matrix->emitter, "TR_WARP_BARRIER();");
  }
}

// A loop from `start` to the size of an axis, for one lane or dealt to them all.
static Counter open_range(const Matrix *matrix, const char *start, int axis, bool dealt) {
  Emitter *emitter = matrix->emitter;
  int64_t size = matrix->phase->inner.sizes[axis];
  return open_loop(emitter, dealt ? spell(emitter, "%s + %s", start, matrix->lane) : start,
                   spell(emitter, "%" PRId64, size), dealt ? matrix->lanes : 1, size, matrix->unroll);
}

static Counter open_before(const Matrix *matrix, const char *end) {
  int unroll = matrix->unroll > 1 ? matrix->unroll : INNER_UNROLL;
  return open_loop(matrix->emitter, "0", end, 1, matrix->phase->inner.sizes[1],
                   matrix->emitter->on_gpu ? unroll : 0);
}

static Point *point_in(const Matrix *matrix, const Index *row, const Index *column) {
  Emitter *emitter = matrix->emitter;
  return point_at(emitter, matrix->local,
                  index_add_scaled(&emitter->indices, column, row, matrix->phase->inner.sizes[1]));
}

static void store_once(const Matrix *matrix, const Access *store, const Index *row, const char *value) {
  open_scope(matrix->emitter, "if (%s && %s == 0)", matrix->active, matrix->lane);
  point_store(point_in(matrix, row, index_constant(&matrix->emitter->indices, 0)), store, value);
  close_scope(matrix->emitter);
}

static void transfer(const Matrix *matrix, bool inward) {
  Emitter *emitter = matrix->emitter;
  // Lanes take several rows at a time, so that their loads overlap.
  Matrix rows = *matrix;
  rows.unroll = matrix->lanes > 1 ? UNROLLED_SIZE : matrix->unroll;
  Counter row = matrix->lanes == 1 ? open_range(matrix, "0", 0, false) : (Counter){0};
  Counter column = open_range(matrix, "0", 1, true);
  if (matrix->lanes > 1) {
    row = open_range(&rows, "0", 0, false);
  }
  Point *point = point_in(matrix, row.index, column.index);
  const char *element = entry(matrix, row.name, column.name);
  if (inward) {
    line(emitter, "%s = %s;", element, point_value(point, matrix->phase->inputs.items[0]));
  } else {
    point_store(point, matrix->phase->stores.items[0], element);
  }
  close_scope(emitter);
  close_scope(emitter);
}

typedef struct {
  const char *root;
  const char *scale; // Its reciprocal.
} Pivot;

// Sets `info` at the first pivot that is not positive.
static Pivot take_pivot(const Matrix *matrix, const char *value, const char *column, const char *info) {
  Emitter *emitter = matrix->emitter;
  ElementType real = type_real_part(matrix->type);
  const char *pivot = declare(emitter, scalar_value_type(real), real_part(matrix, value));
  line(emitter, "%s = %s || %s > 0 ? %s : %s + 1;", info, info, pivot, info, column);
  const char *root = declare(emitter, scalar_value_type(real), apply(matrix, OP_SQRT, real, pivot, NULL));
  return (Pivot){from_real(matrix, root),
                 declare(emitter, scalar_value_type(real), spell(emitter, "1 / %s", root))};
}

static const char *scaled(const Matrix *matrix, const char *value, Pivot pivot) {
  Emitter *emitter = matrix->emitter;
  if (type_kind(matrix->type) != KIND_COMPLEX) {
    return spell(emitter, "(%s * %s)", value, pivot.scale);
  }
  return apply(matrix, OP_COMPLEX, type_real_part(matrix->type),
               spell(emitter, "%s * %s", real_part(matrix, value), pivot.scale),
               spell(emitter, "%s * %s", apply(matrix, OP_IMAG, matrix->type, value, NULL), pivot.scale));
}

// The rows that a lane keeps in registers are `lane`, `lane + lanes` and so on, up to the diagonal.
// Each step moves them one place to the left, so that the same code serves a stretch of steps.
static int64_t kept_columns(const Matrix *matrix, int set, int64_t first_step) {
  return smaller((int64_t)(set + 1) * matrix->lanes, matrix->phase->inner.sizes[0]) - first_step;
}

static void update_rows(const Matrix *matrix, const char *rows, const char **factors, int sets,
                        int64_t first_step) {
  Emitter *emitter = matrix->emitter;
  int width = VECTOR_BYTES / type_bytes(matrix->type);
  const char *type = vector_type(emitter, matrix->type, width);
  const char *vector = NULL;
  for (int64_t column = 1; column < kept_columns(matrix, sets - 1, first_step); column++) {
    if (!vector || column % width == 0) {
      vector = declare(emitter, type,
                       spell(emitter, "((const %s *)%s)[%" PRId64 "]", type, matrix->column, column / width));
    }
    const char *above = conjugate(matrix, spell(emitter, "%s.at[%" PRId64 "]", vector, column % width));
    for (int set = 0; set < sets; set++) {
      if (column < kept_columns(matrix, set, first_step)) {
        line(emitter, "%s[%d][%" PRId64 "] = %s;", rows, set, column - 1,
             apply(matrix, OP_SUBTRACT, matrix->type,
                   spell(emitter, "%s[%d][%" PRId64 "]", rows, set, column),
                   apply(matrix, OP_MULTIPLY, matrix->type, factors[set], above)));
      }
    }
  }
}

static void cholesky_steps(const Matrix *matrix, const char *rows, int sets, Interval steps,
                           const char *info) {
  Emitter *emitter = matrix->emitter;
  const char *type = scalar_value_type(matrix->type);
  const char *step = open_loop(emitter, spell(emitter, "%d", steps.first),
                               spell(emitter, "%d", steps.last + 1), 1, steps.last + 1, 1)
                         .name;
  int first_set = steps.first / matrix->lanes;
  const char *numbers[sets];
  const char *tests[sets];
  const char *factors[sets];
  for (int set = first_set; set < sets; set++) {
    numbers[set] = spell(emitter, "(%s + %d)", matrix->lane, set * matrix->lanes);
    tests[set] = spell(emitter, "%s >= %s && %s < %" PRId64, numbers[set], step, numbers[set],
                       matrix->phase->inner.sizes[0]);
    line(emitter, "if (%s) { %s[%s - %s] = %s[%d][0]; }", tests[set], matrix->column, numbers[set], step,
         rows, set);
  }
  synchronise(matrix);
  Pivot pivot = take_pivot(matrix, spell(emitter, "%s[0]", matrix->column), step, info);
  for (int set = first_set; set < sets; set++) {
    const char *result =
        declare(emitter, type, scaled(matrix, spell(emitter, "%s[%d][0]", rows, set), pivot));
    line(emitter, "if (%s) { %s = %s == %s ? %s : %s; }", tests[set], entry(matrix, numbers[set], step),
         numbers[set], step, pivot.root, result);
    factors[set] = declare(emitter, type, scaled(matrix, result, pivot));
  }
  update_rows(matrix, rows, factors, sets, steps.first);
  synchronise(matrix);
  close_scope(emitter);
}

// Each step finishes a column, and takes it out of all those after it.
static void cholesky_in_lanes(const Matrix *matrix, const char *info) {
  Emitter *emitter = matrix->emitter;
  int size = (int)matrix->phase->inner.sizes[0];
  int sets = (int)divide_up(size, matrix->lanes);
  const char *rows = new_name(emitter);
  line(emitter, "%s %s[%d][%d];", scalar_value_type(matrix->type), rows, sets, size);
  for (int set = 0; set < sets; set++) {
    int64_t count = kept_columns(matrix, set, 0);
    const char *column = open_count(emitter, count, (int)count).name;
    const char *row = spell(emitter, "((%s + %d) %% %d)", matrix->lane, set * matrix->lanes, size);
    line(emitter, "%s[%d][%s] = %s;", rows, set, column, entry(matrix, row, column));
    close_scope(emitter);
  }
  int stretch = matrix->lanes / 2;
  for (int first = 0; first < size; first += stretch) {
    cholesky_steps(matrix, rows, sets, (Interval){first, (int)smaller(first + stretch, size) - 1}, info);
  }
}

// Column by column, each from all those before it.
static void cholesky_alone(const Matrix *matrix, const char *info) {
  Emitter *emitter = matrix->emitter;
  const char *column = open_range(matrix, "0", 1, false).name;
  const char *row = open_range(matrix, column, 0, false).name;
  const char *rest = declare(emitter, scalar_value_type(matrix->type), entry(matrix, row, column));
  const char *earlier = open_before(matrix, column).name;
  subtract_product(matrix, rest, entry(matrix, row, earlier),
                   conjugate(matrix, entry(matrix, column, earlier)));
  close_scope(emitter);
  line(emitter, "%s = %s;", entry(matrix, row, column), rest);
  close_scope(emitter);
  Pivot pivot = take_pivot(matrix, entry(matrix, column, column), column, info);
  line(emitter, "%s = %s;", entry(matrix, column, column), pivot.root);
  row = open_range(matrix, spell(emitter, "%s + 1", column), 0, false).name;
  line(emitter, "%s = %s;", entry(matrix, row, column), scaled(matrix, entry(matrix, row, column), pivot));
  close_scope(emitter);
  close_scope(emitter);
}

// Brings the largest of the column's remaining entries to the diagonal, and returns its magnitude.
static const char *exchange_rows(const Matrix *matrix, Counter step) {
  Emitter *emitter = matrix->emitter;
  const char *real = scalar_value_type(type_real_part(matrix->type));
  const char *best = declare(emitter, "int", step.name);
  const char *largest = declare(emitter, real, magnitude(matrix, entry(matrix, step.name, step.name)));
  const char *row = open_range(matrix, step.name, 0, false).name;
  const char *size = declare(emitter, real, magnitude(matrix, entry(matrix, row, step.name)));
  line(emitter, "if (%s > %s) { %s = %s; %s = %s; }", size, largest, largest, size, best, row);
  close_scope(emitter);
  store_once(matrix, matrix->phase->stores.items[1], step.index, spell(emitter, "(%s + 1)", best));
  synchronise(matrix);
  const char *column = open_range(matrix, "0", 1, true).name;
  const char *held = declare(emitter, scalar_value_type(matrix->type), entry(matrix, best, column));
  line(emitter, "%s = %s;", entry(matrix, best, column), entry(matrix, step.name, column));
  line(emitter, "%s = %s;", entry(matrix, step.name, column), held);
  close_scope(emitter);
  synchronise(matrix);
  return largest;
}

static void eliminate(const Matrix *matrix, const char *info) {
  Emitter *emitter = matrix->emitter;
  const int64_t *sizes = matrix->phase->inner.sizes;
  Counter step = open_range(matrix, "0", sizes[1] < sizes[0], false);
  const char *largest = exchange_rows(matrix, step);
  line(emitter, "%s = %s || %s != 0 ? %s : %s + 1;", info, info, largest, info, step.name);
  const char *next = spell(emitter, "%s + 1", step.name);
  const char *row = open_range(matrix, next, 0, true).name;
  const char *below = entry(matrix, row, step.name);
  const char *quotient = apply(matrix, OP_DIVIDE, matrix->type, below, entry(matrix, step.name, step.name));
  const char *factor = declare(emitter, scalar_value_type(matrix->type),
                               spell(emitter, "%s != 0 ? %s : %s", largest, quotient, below));
  line(emitter, "%s = %s;", below, factor);
  const char *column = open_range(matrix, next, 1, false).name;
  subtract_product(matrix, entry(matrix, row, column), factor, entry(matrix, step.name, column));
  close_scope(emitter);
  close_scope(emitter);
  synchronise(matrix);
  close_scope(emitter);
}

static void factor(const Matrix *matrix) {
  Emitter *emitter = matrix->emitter;
  const Phase *phase = matrix->phase;
  transfer(matrix, true);
  synchronise(matrix);
  const char *info = declare(emitter, "s32", "0");
  if (phase->kind == PHASE_LU) {
    eliminate(matrix, info);
  } else {
    (matrix->lanes > 1 ? cholesky_in_lanes : cholesky_alone)(matrix, info);
  }
  store_once(matrix, phase->stores.items[phase->stores.count - 1], index_constant(&emitter->indices, 0),
             info);
  open_scope(emitter, "if (%s)", matrix->active);
  transfer(matrix, false);
  close_scope(emitter);
  synchronise(matrix);
}

static Matrix lone_matrix(Emitter *emitter, const Phase *phase) {
  bool is_tiny = larger(phase->inner.sizes[0], phase->inner.sizes[1]) <= UNROLLED_SIZE;
  return (Matrix){.emitter = emitter,
                  .phase = phase,
                  .type = phase->inputs.items[0]->type,
                  .active = "1",
                  .pitch = phase->inner.sizes[1],
                  .lane = "0",
                  .lanes = 1,
                  .unroll = !emitter->on_gpu ? 0
                            : is_tiny        ? UNROLLED_SIZE
                                             : 1};
}

static void factor_in_lanes(Matrix matrix, int64_t count) {
  enum { SCRATCH_BYTES = 48 << 10 };
  Emitter *emitter = matrix.emitter;
  const char *type = scalar_value_type(matrix.type);
  // With an odd pitch, the lanes' rows start in different banks.
  matrix.pitch |= 1;
  int64_t column = round_up(matrix.phase->inner.sizes[0], VECTOR_BYTES / sizeof(float));
  int64_t elements =
      column + round_up(matrix.phase->inner.sizes[0] * matrix.pitch, VECTOR_BYTES / sizeof(float));
  int64_t warp_bytes = elements * type_bytes(matrix.type) * WARP_THREADS / matrix.lanes;
  int64_t warps =
      smaller(divide_up(count * matrix.lanes, WARP_THREADS),
              smaller(emitter->part->block_threads / WARP_THREADS, larger(1, SCRATCH_BYTES / warp_bytes)));
  emitter->matrix_scratch.local_count = larger(emitter->matrix_scratch.local_count, warps * warp_bytes);
  note_touch(emitter, (Touch){&emitter->matrix_scratch, OWNER_NONE, true});
  open_scope(emitter, "if (thread < %" PRId64 ")", warps * WARP_THREADS);
  matrix.lane = declare(emitter, "int", spell(emitter, "thread %% %d", matrix.lanes));
  const char *group = declare(emitter, "int", spell(emitter, "thread / %d", matrix.lanes));
  matrix.column = declare(emitter, spell(emitter, "%s *", type),
                          spell(emitter, "(%s *)(shared + %" PRId64 ") + %s * %" PRId64, type,
                                emitter->matrix_scratch.offset, group, elements));
  matrix.name = spell(emitter, "(%s + %" PRId64 ")", matrix.column, column);
  Counter first = open_loop(emitter, "0", spell(emitter, "%" PRId64, count),
                            warps * WARP_THREADS / matrix.lanes, count, 1);
  matrix.active = declare(emitter, "int", spell(emitter, "%s + %s < %" PRId64, first.name, group, count));
  const char *local = declare(emitter, index_type(emitter, count),
                              spell(emitter, "%s ? %s + %s : 0", matrix.active, first.name, group));
  matrix.local = named_index(emitter, local, 0, count - 1);
  factor(&matrix);
  close_scope(emitter);
  close_scope(emitter);
}

void emit_factorisation(Emitter *emitter, const Phase *phase) {
  int64_t count = local_points(phase, emitter->part->batch);
  Matrix matrix = lone_matrix(emitter, phase);
  if (emitter->part->threads > 1 && point_lanes(phase) > 1) {
    matrix.lanes = point_lanes(phase);
    factor_in_lanes(matrix, count);
    return;
  }
  for (Rounds rounds = team_rounds(emitter, phase, count, INT32_MAX); next_round(emitter, &rounds);) {
    matrix.local = rounds.item;
    matrix.name = new_name(emitter);
    line(emitter, "%s %s[%" PRId64 "];", scalar_value_type(matrix.type), matrix.name, phase->inner.count);
    factor(&matrix);
  }
}

static const char *triangle_entry(const Matrix *matrix, const Index *row, const Index *column) {
  const char *value = point_value(point_in(matrix, row, column), matrix->phase->inputs.items[0]);
  return matrix->phase->conjugate ? conjugate(matrix, value) : value;
}

static const char *unknown(Emitter *emitter, const char *solution, const Index *position) {
  return spell(emitter, "%s[%s]", solution, index_text(emitter, position));
}

static void take_out_known(const Matrix *matrix, const char *rest, const char *solution, const Index *row) {
  Emitter *emitter = matrix->emitter;
  if (row->count) {
    const Index *column = open_before(matrix, index_text(emitter, row)).index;
    subtract_product(matrix, rest, triangle_entry(matrix, row, column), unknown(emitter, solution, column));
    close_scope(emitter);
  }
  for (int64_t known = 0; known < row->low && !row->count; known++) {
    const Index *column = index_constant(&emitter->indices, known);
    subtract_product(matrix, rest, triangle_entry(matrix, row, column), unknown(emitter, solution, column));
  }
}

// The results are stored last, so that no load has to wait behind a store.
static void solve_column(const Matrix *matrix) {
  Emitter *emitter = matrix->emitter;
  const Phase *phase = matrix->phase;
  const char *type = scalar_value_type(matrix->type);
  const char *solution = new_name(emitter);
  line(emitter, "%s %s[%" PRId64 "];", type, solution, phase->inner.sizes[0]);
  Rounds each_row = {phase->inner.sizes[0], .width = 1, .most_unrolled = matrix->unroll};
  for (Rounds rows = each_row; next_round(emitter, &rows);) {
    const Index *row = rows.item;
    const char *rest =
        declare(emitter, type, point_value(point_in(matrix, row, row), phase->inputs.items[1]));
    take_out_known(matrix, rest, solution, row);
    if (!phase->unit_diagonal) {
      rest = apply(matrix, OP_DIVIDE, matrix->type, rest, triangle_entry(matrix, row, row));
    }
    line(emitter, "%s = %s;", unknown(emitter, solution, row), rest);
  }
  for (Rounds rows = each_row; next_round(emitter, &rows);) {
    point_store(point_in(matrix, rows.item, rows.item), phase->stores.items[0],
                unknown(emitter, solution, rows.item));
  }
}

void emit_solve(Emitter *emitter, const Phase *phase) {
  Matrix matrix = lone_matrix(emitter, phase);
  int64_t count = local_points(phase, emitter->part->batch);
  for (Rounds rounds = team_rounds(emitter, phase, count, INT32_MAX); next_round(emitter, &rounds);) {
    matrix.local = rounds.item;
    solve_column(&matrix);
  }
}
