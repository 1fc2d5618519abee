#include "actors/meetings.h"

#include "base/memory.h"

static bool overlap(const Allocation *one, const Allocation *other) {
  uintptr_t first = (uintptr_t)one->address;
  uintptr_t second = (uintptr_t)other->address;
  return first < second + (uintptr_t)other->size && second < first + (uintptr_t)one->size;
}

// A result may lie on the argument whose memory the program means it to take over.
static bool is_overwritten(const Job *job, int parameter) {
  const Allocation *argument = job->inputs[parameter].buffer->allocation;
  for (int position = 0; position < job->output_count; position++) {
    const Buffer *result = job->outputs[position];
    if (!result->is_foreign || !overlap(result->allocation, argument)) {
      continue;
    }
    if (job->compilation->executable->results.items[position].donor != parameter ||
        result->allocation->address != argument->address) {
      return true;
    }
  }
  return false;
}

static void free_argument_copies(Job *job) {
  for (int position = 0; job->argument_copies && position < job->input_count; position++) {
    device_free(job->argument_copies[position]);
  }
  memory_free((void *)job->argument_copies);
  job->argument_copies = NULL;
}

Status job_set_arguments_apart(Job *job, void **arguments) {
  free_argument_copies(job);
  for (int position = 0; job->has_destinations && position < job->input_count; position++) {
    const Buffer *argument = job->inputs[position].buffer;
    if (!argument->is_foreign || !is_overwritten(job, position)) {
      continue;
    }
    if (!job->argument_copies) {
      job->argument_copies = (Allocation **)memory_allocate(sizeof(Allocation *) * (size_t)job->input_count);
    }
    Allocation **copy = &job->argument_copies[position];
    TRY(device_allocate(job->station->device, MEMORY_DEVICE, argument->allocation->size, copy));
    arguments[position] = (*copy)->address;
  }
  return NULL;
}

Status job_issue_preamble(Job *job, Stream *stream) {
  const Platform *platform = stream->device->platform;
  TRY(job->awaited ? platform->wait_for_event(stream, job->awaited) : NULL);
  for (int position = 0; job->argument_copies && position < job->input_count; position++) {
    const Allocation *copy = job->argument_copies[position];
    const Allocation *original = job->inputs[position].buffer->allocation;
    TRY(copy ? platform->copy(stream, copy->address, original->address, original->size) : NULL);
  }
  return NULL;
}

static void give_signal(Job *job, Status status) {
  future_complete(job->signalled, status);
  future_release(job->signalled);
  job->signalled = NULL;
}

Status job_meet(Job *job, Stream *stream) {
  TRY(job_issue_preamble(job, stream));
  if (job->signalled) {
    TRY(stream->device->platform->record_event(stream, job->signal));
    give_signal(job, NULL);
  }
  return NULL;
}

void job_end_meetings(Job *job) {
  if (job->signalled) {
    give_signal(job, status_error(STATUS_CANCELLED, "the job ended before its signal"));
  }
  if (job->awaited) {
    job->station->device->platform->destroy_event(job->awaited);
  }
  free_argument_copies(job);
}
