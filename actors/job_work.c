#include "actors/job_work.h"

#include <string.h>

#include "actors/job_feeds.h"
#include "actors/meetings.h"
#include "actors/placement.h"
#include "base/integers.h"
#include "base/memory.h"
#include "thunks/stopwatch.h"

void workbench_destroy(Workbench *bench) {
  const Platform *platform = bench->device->platform;
  if (bench->stream) {
    platform->destroy_stream(bench->stream);
  }
  if (bench->early_stream) {
    platform->destroy_stream(bench->early_stream);
  }
  memory_free(bench->addresses.items);
}

static int64_t output_bytes(const Job *job, int position) {
  return job->kind == JOB_RUN ? shape_bytes(job->compilation->executable->results.items[position].shape)
                              : job->size;
}

// The donated argument whose memory a result can take over, or NULL. If earlier work is still reading it, the
// run gets a copy instead: waiting for a reader that stands at a feed could take for ever.
static Buffer *find_donor(const Job *job, int position) {
  int parameter = job->kind == JOB_RUN ? job->compilation->executable->results.items[position].donor : -1;
  if (parameter < 0 || !job->inputs[parameter].is_donated || job->inputs[parameter].buffer->is_foreign ||
      job->outputs[position]->is_foreign) {
    return NULL;
  }
  Buffer *donor = job->inputs[parameter].buffer;
  int job_and_producer = future_is_done(donor->future) ? 1 : 2;
  return donor->references == job_and_producer ? donor : NULL;
}

int64_t work_memory(const Job *job) {
  int64_t bytes =
      job->kind == JOB_RUN ? job->compilation->executable->temporary_bytes + job->uploaded_bytes : 0;
  for (int position = 0; position < job->output_count; position++) {
    if (!job->outputs[position]->is_foreign && !find_donor(job, position) &&
        __builtin_add_overflow(bytes, output_bytes(job, position), &bytes)) {
      return INT64_MAX;
    }
  }
  return bytes;
}

// Undoes `work_allocate`.
static void give_back_memory(Job *job) {
  for (int position = 0; position < job->output_count; position++) {
    Buffer *output = job->outputs[position];
    if (output->is_foreign) {
      continue;
    }
    Buffer *donor = find_donor(job, position);
    if (donor && !donor->allocation) {
      donor->allocation = output->allocation;
      donor->allocation->label = &donor->label;
    } else {
      device_free(output->allocation);
    }
    output->allocation = NULL;
  }
}

static void label_output(const Job *job, Buffer *output) {
  Shape shape = output->shape;
  output->label = (MemoryLabel){job->kind == JOB_UPLOAD ? "an upload" : "a copy", NULL, shape.type,
                                shape.rank, shape.sizes};
  if (job->kind == JOB_RUN) {
    output->label.role = "a result";
    output->label.program =
        strncpy(output->program_name, job->compilation->interface.name, LABEL_NAME_BYTES - 1);
  }
  atomic_store_explicit(&output->allocation->label, &output->label, memory_order_release);
}

static Status allocate_output(Job *job, int position) {
  Buffer *output = job->outputs[position];
  Buffer *donor = find_donor(job, position);
  if (donor) {
    output->allocation = donor->allocation;
    donor->allocation = NULL;
  } else {
    TRY(device_allocate(job->station->device, MEMORY_DEVICE, output_bytes(job, position),
                        &output->allocation));
  }
  label_output(job, output);
  return NULL;
}

Status work_allocate(Job *job) {
  for (int position = 0; position < job->output_count; position++) {
    Status status = job->outputs[position]->is_foreign ? NULL : allocate_output(job, position);
    if (status) {
      give_back_memory(job);
      return status;
    }
  }
  return NULL;
}

static Status start_run(Workbench *bench, Job *job) {
  // The arguments' addresses are read first, as allocating takes the donors' memory away.
  bench->addresses.count = 0;
  for (int position = 0; position < job->input_count; position++) {
    VECTOR_PUSH(NULL, bench->addresses, job->inputs[position].buffer->allocation->address);
  }
  if (job->compilation->executable->module->takes_device_number) {
    VECTOR_PUSH(NULL, bench->addresses, NULL);
  }
  int argument_count = bench->addresses.count;
  TRY(job_set_arguments_apart(job, bench->addresses.items));
  TRY(work_allocate(job));
  for (int position = 0; position < job->output_count; position++) {
    VECTOR_PUSH(NULL, bench->addresses, job->outputs[position]->allocation->address);
  }
  void **arguments = bench->addresses.items;
  void **results = job->output_count ? arguments + argument_count : NULL;
  LoadedExecutable *executable = job->compilation->loads[job->station->index].executable;
  Status status = run_create(executable, bench->stream, arguments, results, &job->run);
  if (!status && job->member && (status = run_join(job->run, job->member))) {
    status_free(run_destroy(job->run));
    job->run = NULL;
  }
  if (status) {
    give_back_memory(job);
    return status;
  }
  if (job_has_feeds(job)) {
    job_bind_feeds(job);
  }
  status = job_issue_preamble(job, bench->stream);
  if (status) {
    run_cancel(job->run, status); // Some of it may be in flight.
  }
  return NULL;
}

static Stream *stream_of(const Workbench *bench, const Job *job) {
  return job->source_event ? bench->early_stream : bench->stream;
}

static Status issue_copy(Workbench *bench, Job *job) {
  const Platform *platform = bench->device->platform;
  if (job->kind == JOB_MEETING) {
    TRY(job_meet(job, bench->stream));
  }
  const Allocation *source = job->input_count ? job->inputs[0].buffer->allocation : job->staging;
  const Allocation *destination = job->output_count ? job->outputs[0]->allocation : job->staging;
  Stream *stream = stream_of(bench, job);
  if (job->source_event) {
    TRY(platform->wait_for_event(stream, job->source_event));
  }
  if (job->size > 0) {
    TRY(platform->copy(stream, destination->address, source->address, job->size));
  }
  return platform->record_event(stream, job->event);
}

static Status start_copy(Workbench *bench, Job *job) {
  if (job->kind == JOB_DOWNLOAD && !job->staging) {
    TRY(device_allocate(bench->device, MEMORY_PINNED, job->size, &job->staging));
  }
  if (!job->event) {
    TRY(bench->device->platform->create_event(bench->device, &job->event));
  }
  TRY(work_allocate(job));
  Status status = issue_copy(bench, job);
  if (status) {
    status_free(bench->device->platform->synchronize(stream_of(bench, job))); // The copy may be in flight.
    give_back_memory(job);
  }
  return status;
}

Status work_start(Workbench *bench, Job *job) {
  return job->kind == JOB_RUN ? start_run(bench, job) : start_copy(bench, job);
}

RunState work_advance(Workbench *bench, Job *job) {
  if (job->run) {
    RunState state = job_has_feeds(job) ? job_advance_with_feeds(job) : run_advance(job->run);
    if (job->station->stopwatch) {
      stopwatch_collect(job->station->stopwatch);
    }
    return state;
  }
  bool is_done = false;
  Status status = bench->device->platform->query_event(job->event, &is_done);
  // An early copy is on no stream that others follow, and its source's outcome is part of its own.
  const Future *source = job->source_event ? job->inputs[0].buffer->future : NULL;
  if (!status && (!is_done || (source && !future_is_done(source)))) {
    return source ? RUN_WORKING : RUN_ISSUED;
  }
  if (!status && source) {
    status = status_copy(source->error);
  }
  if (job->failure) {
    status_free(status);
  } else if (status) {
    job->failure = status;
  } else if (job->kind == JOB_DOWNLOAD && job->size > 0) {
    memcpy(job->host_data, job->staging->address, (size_t)job->size);
  }
  return RUN_FINISHED;
}

Status work_notify(Workbench *bench, Job *job, void (*function)(void *), void *context) {
  return job->run ? run_notify(job->run, function, context)
                  : bench->device->platform->notify(stream_of(bench, job), function, context);
}

Status work_end(Workbench *bench, Job *job) {
  bench->early_copy_count -= job->source_event != NULL;
  event_release(job->source_event);
  event_release(job->event);
  return job->run ? run_destroy(job->run) : NULL;
}

static void trace_job(const Job *job) {
  static const char *const COPY_NAMES[] = {[JOB_UPLOAD] = "upload",
                                           [JOB_DOWNLOAD] = "download",
                                           [JOB_COPY] = "copy",
                                           [JOB_MEETING] = "the caller's stream"};
  if (job->kind == JOB_RUN) {
    trace_device_work(job->station, "run", job->compilation->interface.name, 0, job->started);
  } else {
    trace_device_work(job->station, "copy", COPY_NAMES[job->kind], job->size, job->started);
  }
}

void work_count(const Job *job) {
  Station *station = job->station;
  if (station->runtime->debugging.trace && job->started) {
    trace_job(job);
  }
  if (job->failure) {
    return;
  }
  counter_add(&station->counters.finished_runs, job->run != NULL);
  if (job->charge) {
    note_run_time(job, clock_nanoseconds() - larger(job->started, station->counters.last_end));
  }
  if (job->kind == JOB_COPY && job->inputs[0].buffer->station != station) {
    station->device->bytes_received += job->size;
  }
}
