#include "tests/random/trial.h"

#include <string.h>

#include "hlo/read.h"
#include "interpreter/interpreter.h"
#include "tests/passes/lowered_form.h"
#include "tests/random/shardings.h"

Status bench_open(const char *platform, int device_count, Bench *out_bench) {
  *out_bench = (Bench){0};
  TRY(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "interpreter", .device_count = 1),
                  &out_bench->reference));
  if (strcmp(platform, PASSES_ONLY) == 0) {
    return NULL;
  }
  return troupe_open(
      &TROUPE_OPTIONS(troupe_runtime_options, .platform = platform, .device_count = device_count),
      &out_bench->subject);
}

void bench_close(Bench *bench) {
  troupe_close(bench->subject);
  troupe_close(bench->reference);
}

troupe_array argument_array(const Argument *argument) {
  Shape shape = argument->shape;
  return (troupe_array){{(troupe_type)shape.type, shape.rank, shape.sizes}, (void *)argument->bytes};
}

static void **room_for_results(const RandomProgram *program) {
  Arena *arena = program->module->arena;
  void **results = ARENA_NEW(arena, void *, program->results.count);
  for (int position = 0; position < program->results.count; position++) {
    results[position] = arena_allocate(arena, shape_bytes(program->results.items[position].shape));
  }
  return results;
}

static Status compare_results(const RandomProgram *program, void *const *expected, void *const *actual,
                              bool is_exact) {
  for (int position = 0; position < program->results.count; position++) {
    Result result = program->results.items[position];
    TRY(status_context(compare_arrays(result.shape, expected[position], actual[position],
                                      is_exact ? (Tolerance){0} : result.tolerance),
                       "result %d", position));
  }
  return NULL;
}

// One call, on each of the program's partitions. Its holder frees the buffers.
typedef struct {
  const RandomProgram *program;
  const troupe_signature *signature;
  bool *donate;
  troupe_buffer **arguments[MOST_PARTITIONS];
  troupe_buffer **results[MOST_PARTITIONS];
} Call;

static troupe_array argument_shard(const Call *call, int position, int partition) {
  return cut_shard(call->program->module->arena, call->signature, position, partition,
                   argument_array(&call->program->arguments.items[position]));
}

static Status download(const Call *call, troupe_buffer *buffer, troupe_shape shape, void **out_bytes) {
  *out_bytes = arena_allocate(call->program->module->arena, shape_bytes(private_shape(shape)));
  return troupe_download(buffer, *out_bytes, shape_bytes(private_shape(shape)), NULL);
}

static Status check_borrowed_arguments(const Call *call, int partition) {
  for (int position = 0; position < call->program->arguments.count; position++) {
    if (call->arguments[partition][position]) {
      troupe_array before = argument_shard(call, position, partition);
      void *after;
      TRY(download(call, call->arguments[partition][position], before.shape, &after));
      TRY(status_context(compare_arrays(private_shape(before.shape), before.data, after, (Tolerance){0}),
                         "argument %d was changed", position));
    }
  }
  return NULL;
}

// Of the copies of a tile, the first counts once and the last once, and they must agree.
static Status collect_result(const Call *call, int position, void *whole) {
  int partitions = call->signature->partition_count;
  Shape shape = call->program->results.items[position].shape;
  void *shards[MOST_PARTITIONS];
  for (int partition = 0; partition < partitions; partition++) {
    TRY(download(call, call->results[partition][position], call->signature->results.shapes[position],
                 &shards[partition]));
    paste_shard(call->signature, position, partition, shards[partition], shape, whole);
  }
  void *from_first = arena_allocate(call->program->module->arena, shape_bytes(shape));
  for (int partition = partitions - 1; partition >= 0; partition--) {
    paste_shard(call->signature, position, partition, shards[partition], shape, from_first);
  }
  return status_context(compare_arrays(shape, from_first, whole, (Tolerance){0}), "the copies of result %d",
                        position);
}

static Status perform(const Call *call, troupe_runtime *runtime, troupe_program *compiled,
                      void *const *results) {
  const RandomProgram *program = call->program;
  int partitions = call->signature->partition_count;
  int count = program->arguments.count;
  troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .donate = call->donate);
  troupe_participant participants[MOST_PARTITIONS];
  for (int partition = 0; partition < partitions; partition++) {
    participants[partition] =
        (troupe_participant){&options, call->arguments[partition], call->results[partition]};
    for (int position = 0; position < count; position++) {
      troupe_array array = argument_shard(call, position, partition);
      TRY(troupe_upload(troupe_device_at(runtime, partition), &array, &call->arguments[partition][position],
                        NULL));
    }
  }
  TRY(partitions > 1 ? troupe_run_across(compiled, participants, partitions, count, program->results.count)
                     : troupe_run(compiled, &options, call->arguments[0], count, call->results[0],
                                  program->results.count, NULL));
  for (int partition = 0; partition < partitions; partition++) {
    for (int position = 0; position < count; position++) {
      call->arguments[partition][position] =
          call->donate[position] ? NULL : call->arguments[partition][position];
    }
  }
  for (int position = 0; position < program->results.count; position++) {
    TRY(collect_result(call, position, results[position]));
  }
  for (int partition = 0; partition < partitions; partition++) {
    TRY(check_borrowed_arguments(call, partition));
  }
  return NULL;
}

static Status call_once(troupe_runtime *runtime, troupe_program *compiled, const RandomProgram *program,
                        bool donates, void *const *results) {
  Arena *arena = program->module->arena;
  int count = program->arguments.count;
  Call call = {program, troupe_program_signature(compiled), ARENA_NEW(arena, bool, count)};
  int each = count + program->results.count;
  troupe_buffer **buffers = ARENA_NEW(arena, troupe_buffer *, (int64_t)each * MOST_PARTITIONS);
  for (int partition = 0; partition < MOST_PARTITIONS; partition++) {
    call.arguments[partition] = buffers + (ptrdiff_t)partition * each;
    call.results[partition] = call.arguments[partition] + count;
  }
  for (int position = 0; position < count; position++) {
    call.donate[position] = donates && program->arguments.items[position].is_donated;
  }
  Status status = perform(&call, runtime, compiled, results);
  for (int position = 0; position < each * MOST_PARTITIONS; position++) {
    troupe_buffer_free(buffers[position]);
  }
  return status;
}

// With `again`, it runs a second time, and donates nothing.
static Status run_on(troupe_runtime *runtime, const RandomProgram *program, int partitions,
                     void *const *results, void *const *again) {
  troupe_program *compiled = NULL;
  TRY(troupe_compile(runtime, program->text.bytes, program->text.length,
                     &TROUPE_OPTIONS(troupe_compile_options, .disabled_passes = program->disabled_passes,
                                     .partition_count = partitions),
                     &compiled));
  Status status = call_once(runtime, compiled, program, true, results);
  if (!status && again) {
    status = call_once(runtime, compiled, program, false, again);
  }
  troupe_program_free(compiled);
  return status;
}

static Status try_passes(const RandomProgram *program, TargetKind target, void *const *expected) {
  const void **arguments = ARENA_NEW(program->module->arena, const void *, program->arguments.count);
  for (int position = 0; position < program->arguments.count; position++) {
    arguments[position] = program->arguments.items[position].bytes;
  }
  void **actual = room_for_results(program);
  Module *module = NULL;
  TRY(read_module(program->text.bytes, program->text.length, "program", &module));
  Status status = lower_and_check(module, target, program->disabled_passes);
  status = status ? status : interpret_module(module, arguments, actual, NULL);
  module_destroy(module);
  return status ? status : compare_results(program, expected, actual, false);
}

Status try_program(const Bench *bench, const RandomProgram *program) {
  void **expected = room_for_results(program);
  TRY(status_context(run_on(bench->reference, program, 1, expected, NULL), "on the interpreter"));
  if (!bench->subject) {
    TRY(status_context(try_passes(program, TARGET_CPU, expected), "for the CPU"));
    return status_context(try_passes(program, TARGET_GPU, expected), "for a GPU");
  }
  void **actual = room_for_results(program);
  void **again = room_for_results(program);
  TRY(run_on(bench->subject, program, program->partition_count, actual, again));
  TRY(compare_results(program, expected, actual, false));
  return status_context(compare_results(program, actual, again, true), "a second run, without donation");
}
