// Checks a call on the caller's thread, and turns it into one message for each of its devices.
#include "actors/crew.h"
#include "api/arguments.h"
#include "api/buffer.h"
#include "api/feed.h"
#include "api/foreign.h"
#include "api/program.h"
#include "base/memory.h"
#include "hlo/limits.h"

typedef struct {
  troupe_program *program;
  Buffer *const *arguments;
  int argument_count;
  troupe_run_options options;
} Call;

static bool is_donated(const Call *call, int position) {
  return call->options.donate && call->options.donate[position];
}

static Status check_count(const troupe_program *program, const char *verb, const char *noun, int wanted,
                          int given) {
  if (given == wanted) {
    return NULL;
  }
  return status_error(STATUS_INVALID_ARGUMENT, "%s %s %d %s%s, but the call has %d", program->signature.name,
                      verb, wanted, noun, wanted == 1 ? "" : "s", given);
}

static bool fits(Shape shape, troupe_shape declared) {
  if (shape.type != (ElementType)declared.type || shape.rank != declared.rank) {
    return false;
  }
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (declared.sizes[dimension] != shape.sizes[dimension] && declared.sizes[dimension] != DYNAMIC_SIZE) {
      return false;
    }
  }
  return true;
}

static Status shape_mismatch(const troupe_signature *signature, int position, Shape shape) {
  Arena *arena = arena_create();
  Shape declared = shape_from_public(signature->parameters.shapes[position]);
  Status status = status_error(STATUS_INVALID_ARGUMENT, "argument %d is %s, but %s takes %s", position,
                               shape_string(arena, shape), signature->name, shape_string(arena, declared));
  arena_destroy(arena);
  return status;
}

static Status check_argument(const Call *call, int position) {
  Buffer *argument = call->arguments[position];
  if (!argument) {
    return status_error(STATUS_INVALID_ARGUMENT, "argument %d is NULL", position);
  }
  if (argument->runtime != call->program->runtime) {
    return status_error(STATUS_INVALID_ARGUMENT, "argument %d belongs to another runtime", position);
  }
  TRY(buffer_settle_shape(argument));
  const troupe_signature *signature = &call->program->signature;
  if (!fits(argument->shape, signature->parameters.shapes[position])) {
    return shape_mismatch(signature, position, argument->shape);
  }
  return NULL;
}

static Status check_donations(const Call *call) {
  Status status = NULL;
  for (int position = 0; position < call->argument_count && !status; position++) {
    if (is_donated(call, position)) {
      if (call->arguments[position]->is_being_donated) {
        status = status_error(STATUS_INVALID_ARGUMENT, "argument %d is donated twice in one call", position);
      }
      call->arguments[position]->is_being_donated = true;
    }
  }
  for (int position = 0; position < call->argument_count; position++) {
    if (is_donated(call, position)) {
      call->arguments[position]->is_being_donated = false;
    }
  }
  return status;
}

static Status check_call(const Call *call, int result_count) {
  const troupe_program *program = call->program;
  TRY(check_count(program, "takes", "argument", program->signature.parameters.count, call->argument_count));
  TRY(check_count(program, "gives", "result", program->signature.results.count, result_count));
  TRY(call->options.device ? program_check_device(program, call->options.device) : NULL);
  if (call->options.time_limit < 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "the time limit is negative");
  }
  for (int position = 0; position < call->argument_count; position++) {
    TRY(check_argument(call, position));
  }
  return call->options.donate ? check_donations(call) : NULL;
}

static Status specialise(const Call *call, Compilation **out_compilation) {
  Shapes shapes = {0};
  for (int position = 0; position < call->argument_count; position++) {
    VECTOR_PUSH(NULL, shapes, call->arguments[position]->shape);
  }
  Status status = program_specialise(call->program, shapes, out_compilation);
  memory_free(shapes.items);
  return status;
}

// A hidden result has no handle. Its reference goes to the result whose size it holds.
static void attach_sizes(Job *job) {
  const Interface *interface = &job->compilation->interface;
  int hidden = job->output_count - interface->dynamic_sizes.count;
  FOR_EACH (size, interface->dynamic_sizes) {
    Buffer *result = job->outputs[size.result];
    if (!result->size_buffers) {
      result->size_buffers = memory_allocate(sizeof(Buffer *) * (size_t)result->shape.rank);
    }
    result->size_buffers[size.dimension] = job->outputs[hidden++];
  }
}

// Crews and runs with feeds keep their order by going straight to their devices. So they wait here for
// arguments that are with the scheduler, and none is copied.
static Status settle_device(Call *call, int participant) {
  for (int position = 0; position < call->argument_count; position++) {
    const Buffer *argument = call->arguments[position];
    if (!buffer_settled_station(argument)) {
      status_free(future_wait(argument->future, NO_DEADLINE));
    }
    call->options.device = call->options.device ? call->options.device : argument->station;
    if (argument->station != call->options.device) {
      return status_error(STATUS_INVALID_ARGUMENT, "argument %d is on device %d, but the run is on device %d",
                          position, argument->station->index, call->options.device->index);
    }
  }
  call->options.device =
      call->options.device ? call->options.device : &call->program->runtime->stations[participant];
  return NULL;
}

// Takes over the references of the donated handles. Without a device, the job is the scheduler's to place.
static Job *create_job(const Call *call, Compilation *compilation) {
  Shapes results = compilation->interface.results;
  Station *station = call->options.device ? call->options.device : &call->program->runtime->stations[0];
  Job *job = job_create(JOB_RUN, station, call->argument_count, results.count);
  job->is_unplaced = !call->options.device && station->runtime->devices.count > 1;
  job->priority = call->options.priority;
  job->has_destinations = call->options.destinations;
  job->compilation = compilation_retain(compilation_for(compilation, station));
  int visible_count = results.count - compilation->interface.dynamic_sizes.count;
  int new_handles = visible_count;
  for (int position = 0; position < call->argument_count; position++) {
    Buffer *argument = call->arguments[position];
    bool donated = is_donated(call, position);
    job->inputs[position] = (JobInput){donated ? argument : buffer_retain(argument), donated};
    new_handles -= donated;
    if (argument->is_unread_upload) {
      argument->is_unread_upload = false;
      job->uploaded_bytes += shape_bytes(argument->shape);
    }
  }
  for (int position = 0; position < results.count; position++) {
    Buffer *result = job_create_output(job, position, results.items[position]);
    const troupe_array *destinations = call->options.destinations;
    if (destinations && position < visible_count && destinations[position].data) {
      buffer_borrow_memory(result, destinations[position].data, (Notice){0});
    }
  }
  // The count may be negative, but the program's own reference stays.
  runtime_retain(call->program->runtime, new_handles);
  attach_sizes(job);
  if (call->options.time_limit) {
    job->deadline = deadline_after(call->options.time_limit);
  }
  if (call->options.feed_handler) {
    job_set_feed_handler(job, call->options.feed_handler, call->options.feed_context);
    job->handles_only_channels = call->options.handle_only_channels;
  }
  return job;
}

// The device must have been settled.
static Status check_destinations(const Call *call, const Compilation *compilation) {
  const Interface *interface = &compilation->interface;
  int count = call->options.destinations ? interface->results.count - interface->dynamic_sizes.count : 0;
  for (int position = 0; position < count; position++) {
    const troupe_array *array = &call->options.destinations[position];
    if (array->data) {
      TRY(status_context(
          foreign_check_destination(call->options.device, array, interface->results.items[position]),
          "the destination of result %d", position));
    }
  }
  return foreign_check_apart(call->options.destinations, count);
}

// A run of one device's, which may have to stay with its arguments.
static Status prepare_job(Call *call, Compilation *compilation, Job **out_job) {
  if (compilation->interface.feeds.count > 0 || call->options.destinations || call->options.stream) {
    TRY(settle_device(call, 0));
  }
  TRY(check_destinations(call, compilation));
  Event *awaited = NULL;
  TRY(foreign_mark(call->options.device, call->options.stream, &awaited));
  *out_job = create_job(call, compilation);
  (*out_job)->awaited = awaited;
  return NULL;
}

static Status read_call(Call *call, const troupe_participant *participant, int result_count) {
  troupe_buffer *const *arguments = participant->arguments;
  troupe_buffer **out_results = participant->out_results;
  if (call->argument_count > 0 && !arguments) {
    return status_error(STATUS_INVALID_ARGUMENT, "troupe_run: `arguments` is NULL");
  }
  if (result_count > 0 && !out_results) {
    return status_error(STATUS_INVALID_ARGUMENT, "troupe_run: `out_results` is NULL");
  }
  call->arguments = arguments;
  TRY(read_options(participant->options, &call->options, sizeof call->options));
  TRY(check_call(call, result_count));
  return memory_check();
}

static void hand_out(const Job *job, const troupe_participant *participant, int result_count) {
  for (int position = 0; position < result_count; position++) {
    participant->out_results[position] = job->outputs[position];
  }
  if (participant->out_done) {
    *participant->out_done = future_retain(job->future);
  }
}

static int grid_size(const troupe_program *program) {
  return program->signature.replica_count * program->signature.partition_count;
}

static Status check_device_count(const troupe_program *program, int count) {
  int wanted = grid_size(program);
  if (wanted > program->runtime->devices.count) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s is for %d devices, but the runtime has %d",
                        program->signature.name, wanted, program->runtime->devices.count);
  }
  return check_count(program, "is for", "device", wanted, count);
}

troupe_error *troupe_run(troupe_program *program, const troupe_run_options *options,
                         troupe_buffer *const *arguments, int argument_count, troupe_buffer **out_results,
                         int result_count, troupe_future **out_done) {
  REQUIRE(program);
  TRY(check_device_count(program, 1));
  troupe_participant participant = {options, arguments, out_results, out_done};
  Call call = {program, .argument_count = argument_count};
  TRY(read_call(&call, &participant, result_count));
  Compilation *specialised = NULL;
  TRY(program->compilation ? NULL : specialise(&call, &specialised));
  Compilation *compilation = specialised ? specialised : program->compilation;
  Job *job = NULL;
  Status status = prepare_job(&call, compilation, &job);
  compilation_release(specialised);
  TRY(status);
  hand_out(job, &participant, result_count);
  if (call.options.stream) {
    foreign_submit_and_hold(job, call.options.stream);
  } else {
    job_submit(job);
  }
  return NULL;
}

static Status seat_participant(Call *calls, int number) {
  if (calls[number].options.stream) {
    return status_error(STATUS_UNSUPPORTED, "a run across several devices takes no stream");
  }
  TRY(settle_device(&calls[number], number));
  TRY(check_destinations(&calls[number], calls[number].program->compilation));
  const Station *station = calls[number].options.device;
  for (int earlier = 0; earlier < number; earlier++) {
    if (calls[earlier].options.device == station) {
      return status_error(STATUS_INVALID_ARGUMENT, "device %d is also participant %d", station->index,
                          earlier);
    }
  }
  if (station->device->platform != calls[0].options.device->device->platform) {
    return status_error(STATUS_UNSUPPORTED, "its device is of another platform than participant 0's");
  }
  return NULL;
}

// A run on several devices, as this process sees it.
typedef struct {
  troupe_program *program;
  const troupe_participant *participants; // Those of this process.
  int participant_count;
  int argument_count;
  int result_count;
  bool has_device_ids;           // Otherwise all participants are here, and their devices give the ids.
  int device_ids[MAX_GRID_SIZE]; // For all the program's participants.
  int numbers[MAX_GRID_SIZE];    // Of those here, in the program's grid.
} Crossing;

static Status read_participant(Crossing *crossing, Call *calls, int position) {
  Runtime *runtime = crossing->program->runtime;
  Call *call = &calls[position];
  int *id = &crossing->device_ids[crossing->numbers[position]];
  *call = (Call){crossing->program, .argument_count = crossing->argument_count};
  TRY(read_call(call, &crossing->participants[position], crossing->result_count));
  if (crossing->has_device_ids) {
    Station *station = &runtime->stations[*id - world_first_id(runtime->world)];
    if (call->options.device && call->options.device != station) {
      return status_error(STATUS_INVALID_ARGUMENT, "its options name device %d, but its id names device %d",
                          call->options.device->index, station->index);
    }
    call->options.device = station;
  }
  TRY(seat_participant(calls, position));
  *id = world_first_id(runtime->world) + call->options.device->index;
  return NULL;
}

static Status start_crew(Crossing *crossing, Call *calls) {
  troupe_program *program = crossing->program;
  for (int position = 0; position < crossing->participant_count; position++) {
    TRY(status_context(read_participant(crossing, calls, position), "participant %d",
                       crossing->numbers[position]));
  }
  Conference *conference = NULL;
  TRY(world_confer(program->runtime->world, crossing->device_ids, grid_size(program), &conference));
  Job *jobs[MAX_GRID_SIZE] = {0};
  for (int position = 0; position < crossing->participant_count; position++) {
    jobs[crossing->numbers[position]] = create_job(&calls[position], program->compilation);
  }
  // Only now, since a caller's lists of results and of arguments may be the same.
  for (int position = 0; position < crossing->participant_count; position++) {
    hand_out(jobs[crossing->numbers[position]], &crossing->participants[position], crossing->result_count);
  }
  crew_submit(jobs, grid_size(program), conference);
  return NULL;
}

static Status run_crossing(Crossing *crossing) {
  const troupe_participant *first = crossing->participants;
  Call *calls = memory_allocate(sizeof *calls * (size_t)crossing->participant_count);
  Status status = NULL;
  if (grid_size(crossing->program) > 1) {
    status = start_crew(crossing, calls);
  } else if (!(status = read_participant(crossing, calls, 0))) {
    status = troupe_run(crossing->program, &calls->options, first->arguments, crossing->argument_count,
                        first->out_results, crossing->result_count, first->out_done);
  }
  memory_free(calls);
  return status;
}

troupe_error *troupe_run_across(troupe_program *program, const troupe_participant *participants,
                                int participant_count, int argument_count, int result_count) {
  REQUIRE(program);
  REQUIRE(participants);
  TRY(check_device_count(program, participant_count));
  if (participant_count == 1) {
    return troupe_run(program, participants->options, participants->arguments, argument_count,
                      participants->out_results, result_count, participants->out_done);
  }
  Crossing crossing = {program, participants, participant_count, argument_count, result_count};
  for (int number = 0; number < participant_count; number++) {
    crossing.numbers[number] = number;
  }
  return run_crossing(&crossing);
}

static Status read_device_ids(Crossing *crossing, const int *ids) {
  const World *world = crossing->program->runtime->world;
  int local_count = 0;
  for (int number = 0; number < grid_size(crossing->program); number++) {
    if (!world_device(world, ids[number])) {
      return status_error(STATUS_INVALID_ARGUMENT, "there is no device with the global id %d", ids[number]);
    }
    for (int earlier = 0; earlier < number; earlier++) {
      if (ids[earlier] == ids[number]) {
        return status_error(STATUS_INVALID_ARGUMENT, "the global id %d is given twice", ids[number]);
      }
    }
    crossing->device_ids[number] = ids[number];
    if (world_is_local(world, ids[number])) {
      crossing->numbers[local_count++] = number;
    }
  }
  if (local_count != crossing->participant_count) {
    return status_error(STATUS_INVALID_ARGUMENT, "%d of the devices are in this process, but the call has %d",
                        local_count, crossing->participant_count);
  }
  return NULL;
}

troupe_error *troupe_run_across_processes(troupe_program *program, const int *device_ids,
                                          const troupe_participant *participants, int participant_count,
                                          int argument_count, int result_count) {
  REQUIRE(program);
  REQUIRE(device_ids);
  Crossing crossing = {program, participants, participant_count, argument_count, result_count, true};
  TRY(read_device_ids(&crossing, device_ids));
  if (participant_count == 0) {
    return NULL;
  }
  REQUIRE(participants);
  return run_crossing(&crossing);
}
