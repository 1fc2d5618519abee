#include "pjrt/program.h"

#include <inttypes.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/vector.h"
#include "pjrt/buffer.h"
#include "pjrt/layouts.h"

#define CODE_FORMAT "mlir"

// Eager JAX makes a program of each op. Those up to this size compile in the background, several at once,
// while Python goes on to the next. A larger one has been compiled when the call returns.
enum { LARGEST_EAGER_PROGRAM = 4096 };

// The fields of a serialised program.
enum { SERIALISED_ASSIGNMENT = 1, SERIALISED_PROGRAM };

static Status check_format(const ProgramCode *code) {
  if (code->format_length != strlen(CODE_FORMAT) ||
      memcmp(code->format, CODE_FORMAT, code->format_length) != 0) {
    return status_error(STATUS_UNSUPPORTED,
                        "Troupe takes programs in the format \"" CODE_FORMAT "\", not \"%.*s\"",
                        (int)code->format_length, code->format);
  }
  return NULL;
}

static Status check_device_count(const Client *client, const Placement *placement) {
  uint64_t device_count = (uint64_t)client->global_device_count;
  if (placement->replica_count > device_count / placement->partition_count) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the program has %" PRIu64 " replicas of %" PRIu64
                        " partitions, but there are %" PRIu64 " devices",
                        placement->replica_count, placement->partition_count, device_count);
  }
  return NULL;
}

static Status assign_devices(ClientProgram *program, const Client *client, const Placement *placement) {
  TRY(check_device_count(client, placement));
  int partitions = (int)placement->partition_count;
  int count = (int)placement->replica_count * partitions;
  uint64_t *ids = ARENA_NEW(program->arena, uint64_t, count);
  TRY(placement_devices(placement, ids));
  program->device_ids = ARENA_NEW(program->arena, int, count);
  program->devices = ARENA_NEW(program->arena, ClientDevice *, count);
  int *logical_id = program->logical_ids = ARENA_NEW(program->arena, int, 2 * (int64_t)count);
  for (int number = 0; number < count; number++) {
    if (ids[number] >= (uint64_t)client->global_device_count) {
      return status_error(STATUS_INVALID_ARGUMENT, "there is no device %" PRIu64, ids[number]);
    }
    ClientDevice *device = client->global_devices[ids[number]];
    program->device_ids[number] = device->id;
    if (device->device) {
      program->devices[program->device_count++] = device;
      *logical_id++ = number / partitions;
      *logical_id++ = number % partitions;
    }
  }
  return NULL;
}

static Status check_leaves(troupe_leaves leaves) {
  for (int position = 0; position < leaves.count; position++) {
    troupe_shape shape = leaves.shapes[position];
    if (!type_number(shape.type)) {
      return status_error(STATUS_UNSUPPORTED, "PJRT has no buffers of %s", troupe_type_name(shape.type));
    }
    for (int dimension = 0; dimension < shape.rank; dimension++) {
      if (shape.sizes[dimension] == TROUPE_DYNAMIC_SIZE) {
        return status_error(STATUS_UNSUPPORTED, "under PJRT, parameters and results must have static shapes");
      }
    }
  }
  return NULL;
}

static Status check_program(troupe_program *program) {
  size_t code_size = 0;
  troupe_program_source(program, &code_size);
  const troupe_signature *signature = troupe_program_signature(program);
  TRY(check_leaves(signature->parameters));
  TRY(check_leaves(signature->results));
  return code_size > LARGEST_EAGER_PROGRAM ? troupe_wait(troupe_program_future(program), TROUPE_FOREVER)
                                           : NULL;
}

static void describe_leaves(ClientProgram *program) {
  Arena *arena = program->arena;
  troupe_leaves results = program->signature->results;
  VECTOR(int64_t) sizes = {0};
  program->types = ARENA_NEW(arena, int, results.count);
  program->ranks = ARENA_NEW(arena, size_t, results.count);
  for (int position = 0; position < results.count; position++) {
    troupe_shape shape = results.shapes[position];
    program->types[position] = type_number(shape.type);
    program->ranks[position] = (size_t)shape.rank;
    for (int dimension = 0; dimension < shape.rank; dimension++) {
      VECTOR_PUSH(arena, sizes, shape.sizes[dimension]);
    }
  }
  program->sizes = sizes.items;
  program->parameter_layouts = layouts_of_leaves(arena, program->signature->parameters);
  program->result_layouts = layouts_of_leaves(arena, results);
  int64_t count = larger(results.count, program->signature->parameters.count);
  program->memory_kinds = ARENA_NEW(arena, const char *, count);
  program->memory_kind_lengths = ARENA_NEW(arena, size_t, count);
  for (int position = 0; position < count; position++) {
    program->memory_kinds[position] = MEMORY_KIND;
    program->memory_kind_lengths[position] = strlen(MEMORY_KIND);
  }
}

static void describe_shardings(ClientProgram *program) {
  const troupe_signature *signature = program->signature;
  if (signature->partition_count > 1) {
    program->parameter_shardings = shardings_encode(
        program->arena, signature->parameters, signature->parameter_shardings, signature->partition_count);
    program->result_shardings = shardings_encode(program->arena, signature->results,
                                                 signature->result_shardings, signature->partition_count);
  }
}

static Bytes copy_bytes(Arena *arena, Bytes bytes) {
  return bytes.size ? (Bytes){arena_copy(arena, bytes.start, bytes.size), bytes.size} : (Bytes){0};
}

// Consumes the compiled program.
static Status wrap_program(const Client *client, troupe_program *compiled, Bytes assignment,
                           ClientProgram **out_program) {
  Arena *arena = arena_create();
  ClientProgram *program = ARENA_NEW(arena, ClientProgram, 1);
  atomic_init(&program->references, 1);
  program->arena = arena;
  program->program = compiled;
  program->signature = troupe_program_signature(compiled);
  Placement placement = {program->signature->replica_count, program->signature->partition_count, assignment};
  Status status = assign_devices(program, client, &placement);
  status = status ? status : check_program(compiled);
  if (status) {
    program_release(&(Request){.subject = program});
    return status;
  }
  program->assignment = copy_bytes(arena, assignment);
  describe_leaves(program);
  describe_shardings(program);
  *out_program = program;
  return NULL;
}

Status program_compile(CompileRequest *request) {
  Placement placement;
  TRY(placement_read((Bytes){(const uint8_t *)request->options, request->options_size}, &placement));
  TRY(check_format(request->code));
  TRY(check_device_count(request->client, &placement));
  troupe_program *compiled;
  troupe_compile_options grid =
      TROUPE_OPTIONS(troupe_compile_options, .replica_count = (int)placement.replica_count,
                     .partition_count = (int)placement.partition_count);
  TRY(troupe_compile(request->client->runtime, request->code->code, request->code->size, &grid, &compiled));
  return wrap_program(request->client, compiled, placement.assignment, &request->program);
}

Status program_serialise(LentListQuery *query) {
  const ClientProgram *program = query->subject;
  void *saved = NULL;
  size_t saved_size = 0;
  TRY(troupe_program_serialise(program->program, &saved, &saved_size));
  Text message = {0};
  wire_append_bytes(&message, SERIALISED_ASSIGNMENT, program->assignment);
  wire_append_bytes(&message, SERIALISED_PROGRAM, (Bytes){saved, saved_size});
  troupe_bytes_free(saved);
  query->items = message.bytes;
  query->count = message.length;
  query->owner = message.bytes;
  query->release = memory_free;
  return NULL;
}

static bool take_field(Bytes *message, uint64_t wanted, Bytes *out_value) {
  uint64_t number = 0;
  return wire_read_field(message, &number, out_value) && number == wanted;
}

Status program_load(LoadRequest *request) {
  Bytes message = {request->bytes, request->size};
  Placement placement;
  Bytes saved;
  if (!take_field(&message, SERIALISED_ASSIGNMENT, &placement.assignment) ||
      !take_field(&message, SERIALISED_PROGRAM, &saved)) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the executable is damaged, or was not serialised by Troupe");
  }
  if (request->options_size > 0) {
    TRY(placement_read((Bytes){request->options, request->options_size}, &placement));
  }
  troupe_program *loaded;
  TRY(troupe_deserialise(request->client->runtime, saved.start, saved.size, &loaded));
  return wrap_program(request->client, loaded, placement.assignment, &request->program);
}

Status program_share(HandleQuery *query) {
  ClientProgram *program = query->subject;
  program->references++;
  query->answer = program;
  return NULL;
}

Status program_release(Request *request) {
  ClientProgram *program = request->subject;
  if (program && --program->references == 0) {
    troupe_program_free(program->program);
    arena_destroy(program->arena);
  }
  return NULL;
}

Status program_delete(Request *request) {
  ClientProgram *program = request->subject;
  program->is_deleted = true;
  return NULL;
}

Status program_is_deleted(BoolQuery *query) {
  const ClientProgram *program = query->subject;
  query->answer = program->is_deleted;
  return NULL;
}

Status program_name(ListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_text(query, program->signature->name);
}

// It is the program as it came: PJRT has no format for Troupe's own plan.
Status program_code(CodeQuery *query) {
  if (query->program->signature->replica_count * query->program->signature->partition_count > 1) {
    // jaxlib cannot print Shardy's ops.
    return status_error(STATUS_UNSUPPORTED, "Troupe does not show programs for several devices");
  }
  Bytes kept = {0};
  kept.start = troupe_program_source(query->program->program, &kept.size);
  ProgramCode *code = query->code;
  if (code->code && code->size < kept.size) {
    return status_error(STATUS_INVALID_ARGUMENT, "the program has %zu bytes, but there is room for %zu",
                        kept.size, code->size);
  }
  if (code->code) {
    memcpy(code->code, kept.start, kept.size);
  }
  code->size = kept.size;
  code->format = CODE_FORMAT;
  code->format_length = strlen(CODE_FORMAT);
  return NULL;
}

Status program_replica_count(SizeQuery *query) {
  const ClientProgram *program = query->subject;
  query->answer = program->signature->replica_count;
  return NULL;
}

Status program_partition_count(SizeQuery *query) {
  const ClientProgram *program = query->subject;
  query->answer = program->signature->partition_count;
  return NULL;
}

Status program_devices(ListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_list(query, (const void *)program->devices, (size_t)program->device_count);
}

Status program_logical_ids(ListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_list(query, program->logical_ids, (size_t)program->device_count);
}

Status program_assignment(LentListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_kept_list(query, program->assignment.start, program->assignment.size);
}

Status program_result_count(SizeQuery *query) {
  const ClientProgram *program = query->subject;
  query->answer = program->signature->results.count;
  return NULL;
}

Status program_result_types(ListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_list(query, program->types, (size_t)program->signature->results.count);
}

static Status answer_lists(NestedListQuery *query, int count, const void *items, const size_t *lengths) {
  query->count = (size_t)count;
  query->items = items;
  query->lengths = lengths;
  return NULL;
}

Status program_result_sizes(NestedListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_lists(query, program->signature->results.count, program->sizes, program->ranks);
}

Status program_result_memory_kinds(NestedListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_lists(query, program->signature->results.count, (const void *)program->memory_kinds,
                      program->memory_kind_lengths);
}

Status program_parameter_memory_kinds(NestedListQuery *query) {
  const ClientProgram *program = query->subject;
  return answer_lists(query, program->signature->parameters.count, (const void *)program->memory_kinds,
                      program->memory_kind_lengths);
}

Status program_parameter_shardings(NestedListQuery *query) {
  const ClientProgram *program = query->subject;
  ShardingList list = program->parameter_shardings;
  return answer_lists(query, program->signature->parameters.count, (const void *)list.messages, list.sizes);
}

Status program_result_shardings(NestedListQuery *query) {
  const ClientProgram *program = query->subject;
  ShardingList list = program->result_shardings;
  return answer_lists(query, program->signature->results.count, (const void *)list.messages, list.sizes);
}
