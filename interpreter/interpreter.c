// Runs blocks step by step: memory, elementwise ops, control flow and feeds.
#include "interpreter/interpreter.h"

#include <inttypes.h>

#include "interpreter/step.h"

static void require(Run *run, Status status) {
  if (status) {
    escape_with(run->escape, status);
  }
}

Arena *step_arena(Step *step) {
  if (!step->scratch) {
    step->scratch = arena_create();
  }
  return step->scratch;
}

void *step_allocate(Step *step, int64_t count, size_t item_bytes) {
  size_t bytes = 0;
  bool overflows = __builtin_mul_overflow(count, item_bytes, &bytes);
  void *memory = overflows ? NULL : arena_try_allocate(step_arena(step), bytes);
  if (!memory) {
    require(step->run, status_error(STATUS_OUT_OF_MEMORY, "out of host memory for %" PRId64 " elements of %s",
                                    count, op_name(step->op->kind)));
  }
  return memory;
}

static void release_all(Arrays arrays) {
  FOR_EACH (array, arrays) {
    array_release(array);
  }
}

static void share_all(Arrays arrays, Arrays sources) {
  for (int position = 0; position < arrays.count; position++) {
    array_share(arrays.items[position], sources.items[position]);
  }
}

static void allocate_results(Step *step) {
  FOR_EACH (result, step->results) {
    require(step->run, array_allocate(result));
  }
}

static void copy_bytes(void *to, const Array *from) {
  if (from->count && from->element_bytes) {
    memcpy(to, from->bytes, (size_t)(from->count * from->element_bytes));
  }
}

// Gives an array elements of its own, equal to the source's. The source may be itself, if it borrows them.
static void duplicate(Run *run, Array *array, const Array *source) {
  Array original = *source;
  require(run, array_allocate(array));
  copy_bytes(array->bytes, &original);
}

static void load_literal(Run *run, Array *array, const Literal *literal) {
  if (literal->is_splat && array->count > 1) {
    require(run, array_allocate(array));
    array_fill(array, literal->bytes);
  } else {
    array->bytes = (char *)literal->bytes;
  }
}

static int occurrences(Arrays arrays, const Array *wanted) {
  int count = 0;
  FOR_EACH (array, arrays) {
    count += array == wanted;
  }
  return count;
}

// Takes over an operand where nothing else can see it, so that a loop which fills a buffer stays linear.
static void start_from_operands(Step *step) {
  for (int position = 0; position < step->results.count; position++) {
    Array *operand = step->operands.items[position];
    if (array_is_unshared(operand) && occurrences(step->last_uses, operand) &&
        occurrences(step->operands, operand) == 1) {
      array_share(step->results.items[position], operand);
    } else {
      duplicate(step->run, step->results.items[position], operand);
    }
  }
}

static void run_iota(Step *step) {
  Array *result = step->results.items[0];
  const Term *convert = term_convert(step_arena(step), TYPE_S64, result->shape.type, term_operand(0));
  View lines;
  int64_t stride = view_lines(&lines, result->shape, step->op->attributes.dimension);
  int64_t size = result->shape.sizes[step->op->attributes.dimension];
  for (int64_t position = 0; position < result->count; position++) {
    array_set(result, position, term_evaluate(convert, &(Scalar){.integer = position / stride % size}));
  }
}

static void run_elementwise(Step *step) {
  Array *result = step->results.items[0];
  Scalar operands[MAX_PRELUDE_ARGUMENTS];
  for (int64_t position = 0; position < result->count; position++) {
    for (int which = 0; which < step->operands.count; which++) {
      operands[which] = array_get(step->operands.items[which], position);
    }
    array_set(result, position, term_evaluate(step->term, operands));
  }
}

static void (*const COMPUTE[OP_KIND_COUNT])(Step *) = {
    [OP_IOTA] = run_iota,
    [OP_BROADCAST] = run_broadcast,
    [OP_TRANSPOSE] = run_transpose,
    [OP_REVERSE] = run_reverse,
    [OP_SLICE] = run_slice,
    [OP_PAD] = run_pad,
    [OP_CONCATENATE] = run_concatenate,
    [OP_DYNAMIC_SLICE] = run_dynamic_slice,
    [OP_DYNAMIC_UPDATE_SLICE] = run_dynamic_update_slice,
    [OP_GATHER] = run_gather,
    [OP_WINDOWS] = run_windows,
    [OP_REDUCE] = run_reduce,
    [OP_REDUCE_WINDOW] = run_reduce_window,
    [OP_SELECT_AND_SCATTER] = run_select_and_scatter,
    [OP_SCAN] = run_scan,
    [OP_SCATTER] = run_scatter,
    [OP_SORT] = run_sort,
    [OP_TOP_K] = run_top_k,
    [OP_DOT] = run_dot,
    [OP_CONVOLUTION] = run_convolution,
    [OP_FFT] = run_fft,
    [OP_CHOLESKY] = run_linear_algebra,
    [OP_TRIANGULAR_SOLVE] = run_linear_algebra,
    [OP_LU] = run_linear_algebra,
    [OP_QR] = run_linear_algebra,
    [OP_HOUSEHOLDER_PRODUCT] = run_linear_algebra,
    [OP_EIGH] = run_linear_algebra,
    [OP_SVD] = run_linear_algebra,
};

static void compute(Step *step) {
  OpKind kind = step->op->kind;
  if (kind == OP_DYNAMIC_UPDATE_SLICE || kind == OP_SCATTER) {
    start_from_operands(step);
  } else {
    allocate_results(step);
  }
  FOR_EACH (result, step->results) {
    if (result->count) {
      (step->term ? run_elementwise : COMPUTE[kind])(step);
      return;
    }
  }
}

static void run_block(Block *block);

static void run_block_into(Block *block, Arrays results) {
  run_block(block);
  share_all(results, block->results);
  release_all(block->own_ends);
}

// Runs a block, and reads its results, which have rank 0.
static void run_block_for_values(Block *block, Scalar *out_values) {
  run_block(block);
  FOR_EACH (result, block->results) {
    *out_values++ = array_get(result, 0);
  }
  release_all(block->own_ends);
}

// The results hold the state between turns.
static void run_while(Step *step) {
  const InterpreterHooks *hooks = &step->run->hooks;
  Block *condition = step->blocks.items[0];
  Block *body = step->blocks.items[1];
  share_all(step->results, step->operands);
  for (;;) {
    if (hooks->is_cancelled && hooks->is_cancelled(hooks->context)) {
      require(step->run, status_error(STATUS_CANCELLED, "the run was cancelled"));
    }
    Scalar goes_on = {0};
    share_all(condition->parameters, step->results);
    run_block_for_values(condition, &goes_on);
    if (!goes_on.integer) {
      return;
    }
    share_all(body->parameters, step->results);
    release_all(step->results);
    run_block_into(body, step->results);
  }
}

static void run_case(Step *step) {
  int64_t index = array_index(step->operands.items[0], 0);
  int last = step->blocks.count - 1;
  run_block_into(step->blocks.items[index < 0 || index > last ? last : index], step->results);
}

static void run_feed(Step *step) {
  const InterpreterHooks *hooks = &step->run->hooks;
  bool is_infeed = step->op->kind == OP_INFEED;
  if (is_infeed ? !hooks->infeed : !hooks->outfeed) {
    require(step->run, status_error(STATUS_UNAVAILABLE, "this run has no %s", op_name(step->op->kind)));
  }
  allocate_results(step);
  Arrays arrays = is_infeed ? step->results : step->operands;
  void **leaves = ARENA_NEW(step_arena(step), void *, arrays.count);
  for (int position = 0; position < arrays.count; position++) {
    leaves[position] = arrays.items[position]->bytes;
  }
  require(step->run, is_infeed ? hooks->infeed(hooks->context, step->op, leaves)
                               : hooks->outfeed(hooks->context, step->op, (const void *const *)leaves));
}

static void add_rows(Step *step, const Array *rows, Array *sums) {
  const Term *add = term_for_kind(step_arena(step), OP_ADD, sums->shape.type);
  for (int64_t position = 0; position < sums->count; position++) {
    Scalar sum = array_get(rows, position);
    for (int64_t row = 1; row < step->op->attributes.exchange.width; row++) {
      sum = term_evaluate(add, (Scalar[]){sum, array_get(rows, row * sums->count + position)});
    }
    array_set(sums, position, sum);
  }
}

static void run_exchange(Step *step) {
  const InterpreterHooks *hooks = &step->run->hooks;
  if (!hooks->exchange) {
    require(step->run, status_error(STATUS_UNAVAILABLE, "this run has no other devices"));
  }
  allocate_results(step);
  const Exchange *exchange = &step->op->attributes.exchange;
  Array *result = step->results.items[0];
  Array rows = *result;
  if (exchange->sums) {
    rows.bytes = step_allocate(step, result->count * exchange->width, result->element_bytes);
  }
  require(step->run, hooks->exchange(hooks->context, step->op, step->operands.items[0]->bytes, rows.bytes));
  if (exchange->sums) {
    add_rows(step, &rows, result);
  }
}

static void run_custom_call(Step *step) {
  const InterpreterHooks *hooks = &step->run->hooks;
  if (!hooks->custom_call) {
    require(step->run, status_error(STATUS_UNAVAILABLE, "this run has no custom calls"));
  }
  allocate_results(step);
  const CustomCall *call = step->op->attributes.custom_call;
  void **addresses = ARENA_NEW(step_arena(step), void *, call->arrays.count);
  FOR_EACH (operand, step->operands) {
    addresses[operand_position] = operand->bytes;
  }
  FOR_EACH (result, step->results) {
    int position = call->operand_count + result_position;
    int alias = call->arrays.items[position].alias;
    addresses[position] = result->bytes;
    if (alias >= 0) {
      copy_bytes(result->bytes, step->operands.items[alias]);
      addresses[alias] = result->bytes;
    }
  }
  require(step->run, hooks->custom_call(hooks->context, call, addresses));
}

static void run_step(Step *step) {
  switch (step->op->kind) {
  case OP_CONSTANT:
    load_literal(step->run, step->results.items[0], &step->op->attributes.literal);
    break;
  case OP_RESHAPE:
  case OP_BARRIER:
    share_all(step->results, step->operands);
    break;
  case OP_WHILE:
    run_while(step);
    break;
  case OP_CASE:
    run_case(step);
    break;
  case OP_INFEED:
  case OP_OUTFEED:
    run_feed(step);
    break;
  case OP_CUSTOM_CALL:
    run_custom_call(step);
    break;
  case OP_EXCHANGE:
    run_exchange(step);
    break;
  default:
    compute(step);
  }
}

static void run_block(Block *block) {
  FOR_EACH (step, block->steps) {
    run_step(step);
    release_all(step->last_uses);
    arena_destroy(step->scratch);
    step->scratch = NULL;
  }
}

static Scalar scalar_step_value(Step *step) {
  if (!step->term) {
    step->results.items[0]->bytes = (char *)step->op->attributes.literal.bytes;
    return array_get(step->results.items[0], 0);
  }
  Scalar operands[MAX_PRELUDE_ARGUMENTS];
  for (int which = 0; which < step->operands.count; which++) {
    operands[which] = step->operands.items[which]->value;
  }
  return term_evaluate(step->term, operands);
}

void block_apply(Block *block, const Scalar *arguments, Scalar *out_results) {
  FOR_EACH (parameter, block->parameters) {
    parameter->value = *arguments++;
  }
  if (!block->is_scalar) {
    FOR_EACH (parameter, block->parameters) {
      require(block->run, array_allocate(parameter));
      array_set(parameter, 0, parameter->value);
    }
    run_block_for_values(block, out_results);
    return;
  }
  FOR_EACH (step, block->steps) {
    step->results.items[0]->value = scalar_step_value(step);
  }
  FOR_EACH (result, block->results) {
    *out_results++ = result->value;
  }
}

static Status finish(Run *run, Status status) {
  release_all(run->arrays);
  FOR_EACH (step, run->steps) {
    arena_destroy(step->scratch);
  }
  arena_destroy(run->arena);
  return status;
}

typedef struct {
  Run run;
  const Region *main;
  const void *const *arguments;
  void *const *results;
} ModuleRun;

static void run_module(Escape *escape, void *context) {
  ModuleRun *job = context;
  job->run.escape = escape;
  Block *block = prepare_region(&job->run, job->main);
  for (int position = 0; position < block->parameters.count; position++) {
    block->parameters.items[position]->bytes = (char *)job->arguments[position];
  }
  run_block(block);
  // Writing one result may overwrite an argument that another returns.
  FOR_EACH (result, block->results) {
    if (!result->storage) {
      duplicate(&job->run, result, result);
    }
  }
  for (int position = 0; position < block->results.count; position++) {
    copy_bytes(job->results[position], block->results.items[position]);
  }
}

Status interpret_module(const Module *module, const void *const *arguments, void *const *results,
                        const InterpreterHooks *hooks) {
  Run run = {.arena = arena_create(), .hooks = hooks ? *hooks : (InterpreterHooks){0}};
  ModuleRun job = {run, module->main, arguments, results};
  return finish(&job.run, escape_run(run_module, &job));
}

typedef struct {
  Run run;
  Arena *result_arena;
  const Op *op;
  const Literal *operands;
  Literal *results;
} OpRun;

static void run_op(Escape *escape, void *context) {
  OpRun *job = context;
  job->run.escape = escape;
  Block *block = prepare_op(&job->run, job->op);
  bool is_splat = op_is_elementwise(job->op->kind);
  for (int position = 0; position < block->parameters.count; position++) {
    is_splat &= job->operands[position].is_splat;
  }
  FOR_EACH (array, job->run.arrays) {
    array->count = is_splat ? 1 : array->count;
  }
  for (int position = 0; position < block->parameters.count; position++) {
    load_literal(&job->run, block->parameters.items[position], &job->operands[position]);
  }
  run_block(block);
  for (int position = 0; position < block->results.count; position++) {
    const Array *result = block->results.items[position];
    void *bytes = arena_try_allocate(job->result_arena, (size_t)(result->count * result->element_bytes));
    if (!bytes) {
      require(&job->run, status_error(STATUS_OUT_OF_MEMORY, "out of host memory for a constant"));
    }
    copy_bytes(bytes, result);
    job->results[position] = (Literal){result->shape, bytes, is_splat};
  }
}

Status interpret_op(Arena *arena, const Op *op, const Literal *operands, Literal *results) {
  OpRun job = {{.arena = arena_create()}, arena, op, operands, results};
  return finish(&job.run, escape_run(run_op, &job));
}
