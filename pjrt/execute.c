#include "pjrt/execute.h"

#include "base/memory.h"
#include "pjrt/buffer.h"
#include "pjrt/event.h"
#include "pjrt/host_callbacks.h"
#include "pjrt/program.h"

// One participant's part. The lists are in one block, which starts with `handles`.
typedef struct {
  const Execution *execution;
  const troupe_signature *signature;
  int number;
  ClientDevice *device;
  int prepared_count; // Of the arguments.
  troupe_buffer **handles;
  troupe_buffer **results;
  bool *is_consumed; // By the run, if it starts.
  troupe_run_options options;
  troupe_future *done;
} Call;

static bool is_token(const Call *call, int position) {
  return call->signature->parameters.shapes[position].type == TROUPE_TOKEN;
}

static bool is_donated(const Call *call, int position) {
  if (!call->signature->donatable[position]) {
    return false;
  }
  const ExecutionOptions *options = call->execution->options;
  for (size_t kept = 0; kept < options->kept_argument_count; kept++) {
    if (options->kept_arguments[kept] == position) {
      return false;
    }
  }
  return true;
}

// For a token, JAX passes an empty array. Runs with callbacks keep their order anyway, so a new token serves.
static Status prepare_argument(Call *call, int position) {
  if (is_token(call, position)) {
    call->is_consumed[position] = true;
    return troupe_upload(call->device->device, &(troupe_array){.shape.type = TROUPE_TOKEN},
                         &call->handles[position], NULL);
  }
  ClientBuffer *argument = call->execution->arguments[call->number][position];
  TRY(buffer_borrow(argument));
  call->handles[position] = argument->buffer;
  return NULL;
}

// A donated buffer that is in use elsewhere, or twice in this call, is only read, and is deleted afterwards.
static Status prepare_arguments(Call *call) {
  int count = call->signature->parameters.count;
  for (; call->prepared_count < count; call->prepared_count++) {
    TRY(status_context(prepare_argument(call, call->prepared_count), "argument %d", call->prepared_count));
  }
  for (int position = 0; position < count; position++) {
    if (!is_token(call, position) && is_donated(call, position)) {
      call->is_consumed[position] = buffer_claim(call->execution->arguments[call->number][position]);
    }
  }
  return NULL;
}

static void settle_argument(const Call *call, int position, bool has_started) {
  ClientBuffer *argument = call->execution->arguments[call->number][position];
  if (is_token(call, position)) {
    troupe_buffer_free(has_started ? NULL : call->handles[position]);
    return;
  }
  if (call->is_consumed[position] && has_started) {
    argument->buffer = NULL;
  } else if (call->is_consumed[position]) {
    buffer_undo_claim(argument);
  } else if (has_started && is_donated(call, position)) {
    buffer_mark_deleted(argument);
  }
  buffer_give_back(argument);
}

static void free_callbacks(void *callbacks, const troupe_error *error) {
  (void)error;
  memory_free(callbacks);
}

static Status prepare_call(Call *call, troupe_participant *out_participant) {
  const Execution *execution = call->execution;
  size_t handle_count = execution->argument_count + (size_t)call->signature->results.count;
  call->handles = memory_allocate(sizeof(troupe_buffer *) * handle_count + execution->argument_count);
  call->results = call->handles + execution->argument_count;
  call->is_consumed = (bool *)(call->handles + handle_count);
  void *callbacks = host_callbacks_create(execution->options, call->number);
  call->options =
      TROUPE_OPTIONS(troupe_run_options, .device = call->device->device, .donate = call->is_consumed,
                     .feed_handler = callbacks ? host_callbacks_serve : NULL, .feed_context = callbacks,
                     .handle_only_channels = true);
  *out_participant = (troupe_participant){&call->options, call->handles, call->results, &call->done};
  return prepare_arguments(call);
}

static bool uses_device_feeds(const troupe_signature *signature) {
  for (int position = 0; position < signature->feed_count; position++) {
    if (signature->feeds[position].channel == 0) {
      return true;
    }
  }
  return false;
}

// JAX waits for a run's token before it starts the next run with effects, on whichever device, and raises its
// error. A stream may never end, and its feeds keep the order themselves, so its token is ready at once.
static void detach_token(const Call *call, int position) {
  troupe_buffer *token = NULL;
  status_free(troupe_upload(call->device->device, &(troupe_array){.shape.type = TROUPE_TOKEN}, &token, NULL));
  if (token) {
    troupe_buffer_free(call->results[position]);
    call->results[position] = token;
  }
}

static void hand_out_results(const Call *call) {
  const Execution *execution = call->execution;
  troupe_leaves results = call->signature->results;
  if (call->options.feed_context) {
    troupe_when_done(call->done, free_callbacks, call->options.feed_context);
  }
  for (int position = 0; position < results.count; position++) {
    if (results.shapes[position].type == TROUPE_TOKEN && uses_device_feeds(call->signature)) {
      detach_token(call, position);
    }
    execution->results[call->number][position] =
        buffer_wrap(call->results[position], call->device, results.shapes[position]);
  }
  if (execution->done) {
    execution->done[call->number] = event_create(call->done, 0);
  } else {
    troupe_future_free(call->done);
  }
}

static void settle_call(const Call *call, bool has_started) {
  if (has_started) {
    hand_out_results(call);
  } else {
    memory_free(call->options.feed_context);
  }
  for (int position = 0; position < call->prepared_count; position++) {
    settle_argument(call, position, has_started);
  }
  memory_free(call->handles);
}

static Status check_execution(const Execution *execution) {
  const troupe_signature *signature = execution->program->signature;
  if (execution->program->is_deleted) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s has been deleted", signature->name);
  }
  if (execution->device_count != (size_t)execution->program->device_count) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s runs on %d devices, but the call has arguments for %zu",
                        signature->name, execution->program->device_count, execution->device_count);
  }
  // A process that has none of the devices gives no arguments.
  if (execution->device_count > 0 && execution->argument_count != (size_t)signature->parameters.count) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s takes %d arguments, but the call has %zu",
                        signature->name, signature->parameters.count, execution->argument_count);
  }
  return NULL;
}

static Status start_run(const ClientProgram *program, const troupe_participant *participants) {
  const troupe_signature *signature = program->signature;
  if (program->device_count == signature->replica_count * signature->partition_count) {
    return troupe_run_across(program->program, participants, program->device_count,
                             signature->parameters.count, signature->results.count);
  }
  return troupe_run_across_processes(program->program, program->device_ids, participants,
                                     program->device_count, signature->parameters.count,
                                     signature->results.count);
}

Status program_execute(Execution *execution) {
  TRY(check_execution(execution));
  const ClientProgram *program = execution->program;
  int count = program->device_count;
  Call *calls = memory_allocate((sizeof(Call) + sizeof(troupe_participant)) * (size_t)count);
  troupe_participant *participants = (troupe_participant *)(calls + count);
  Status status = NULL;
  for (int number = 0; number < count && !status; number++) {
    calls[number] = (Call){execution, program->signature, number,
                           execution->device ? execution->device : program->devices[number]};
    status = prepare_call(&calls[number], &participants[number]);
  }
  if (!status) {
    status = start_run(program, participants);
  }
  for (int number = 0; number < count; number++) {
    settle_call(&calls[number], !status);
  }
  memory_free(calls);
  return status;
}
