#include "api/foreign.h"

#include <stdlib.h>

#include "api/arguments.h"
#include "base/memory.h"

// ---- Memory

static Status check_place(const Station *station, const troupe_array *array) {
  Device *device = station->device;
  int64_t size = (int64_t)troupe_shape_bytes(array->shape);
  bool can_check = size > 0 && device->platform->check_foreign_memory;
  return can_check ? device->platform->check_foreign_memory(device, array->data, size) : NULL;
}

Status foreign_check_array(const Station *station, const troupe_array *array) {
  if (troupe_shape_bytes(array->shape) == 0) {
    return NULL;
  }
  if (!array_is_plain(array)) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the array must be dense and row-major, and not of integers narrower than a byte");
  }
  int alignment = device_least_alignment(station->device);
  if ((uintptr_t)array->data % alignment != 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "the array must be aligned to %d bytes, and is at %p",
                        alignment, array->data);
  }
  return NULL;
}

Status foreign_check_destination(const Station *station, const troupe_array *array, Shape result) {
  TRY(array_check(array));
  Shape shape = shape_from_public(array->shape);
  if (!shape_equal(shape, result)) {
    Arena *arena = arena_create();
    Status status = status_error(STATUS_INVALID_ARGUMENT, "it is %s, but the result is %s",
                                 shape_string(arena, shape), shape_string(arena, result));
    arena_destroy(arena);
    return status;
  }
  TRY(foreign_check_array(station, array));
  return check_place(station, array);
}

typedef struct {
  uintptr_t start;
  int64_t bytes;
  int position;
} Extent;

static int by_start(const void *left_extent, const void *right_extent) {
  const Extent *left = left_extent;
  const Extent *right = right_extent;
  if (left->start == right->start) {
    return left->position - right->position;
  }
  return left->start < right->start ? -1 : 1;
}

Status foreign_check_apart(const troupe_array *destinations, int count) {
  if (count < 2) {
    return NULL;
  }
  Extent *extents = memory_allocate(count * sizeof *extents);
  int extent_count = 0;
  for (int position = 0; position < count; position++) {
    const troupe_array *array = &destinations[position];
    int64_t bytes = array->data ? (int64_t)troupe_shape_bytes(array->shape) : 0;
    if (bytes > 0) {
      extents[extent_count++] = (Extent){(uintptr_t)array->data, bytes, position};
    }
  }
  qsort(extents, extent_count, sizeof *extents, by_start);
  Status status = NULL;
  for (int next = 1; next < extent_count && !status; next++) {
    const Extent *earlier = &extents[next - 1];
    if (extents[next].start - earlier->start < (uintptr_t)earlier->bytes) {
      status = status_error(STATUS_INVALID_ARGUMENT, "the destinations of results %d and %d overlap",
                            earlier->position, extents[next].position);
    }
  }
  memory_free(extents);
  return status;
}

static Buffer *create_ready_buffer(Station *station, Shape shape) {
  Future *future = future_create(1, 0);
  future_complete(future, NULL);
  Buffer *buffer = buffer_create(station, shape, future);
  buffer_release(buffer); // No job fills it.
  return buffer;
}

Status foreign_wrap(Station *station, const troupe_array *array, void *stream, Notice release,
                    Buffer **out_buffer) {
  TRY(check_place(station, array));
  TRY(memory_check());
  Event *written = NULL;
  TRY(foreign_mark(station, stream, &written));
  Shape shape = shape_from_public(array->shape);
  Job *job = written ? job_create(JOB_MEETING, station, 0, 1) : NULL;
  *out_buffer = job ? job_create_output(job, 0, shape) : create_ready_buffer(station, shape);
  buffer_borrow_memory(*out_buffer, array->data, release);
  runtime_retain(station->runtime, 1);
  if (job) {
    job->awaited = written;
    job_submit(job);
  }
  return NULL;
}

troupe_error *troupe_wrap(troupe_device *device, const troupe_array *array,
                          const troupe_wrap_options *options, troupe_buffer **out_buffer) {
  REQUIRE(device);
  REQUIRE(array);
  REQUIRE(out_buffer);
  troupe_wrap_options settings = {0};
  TRY(read_options(options, &settings, sizeof settings));
  TRY(array_check(array));
  TRY(foreign_check_array(device, array));
  Notice release = {settings.release, settings.release_context};
  return foreign_wrap(device, array, settings.stream, release, out_buffer);
}

// ---- Streams

static bool has_streams(const Station *station) {
  return station->device->platform->mark_foreign_stream;
}

Status foreign_mark(Station *station, void *stream, Event **out_event) {
  if (!stream || !has_streams(station)) {
    return NULL;
  }
  Device *device = station->device;
  return status_context(device->platform->mark_foreign_stream(device, stream, out_event),
                        "the caller's stream");
}

static Job *create_meeting_after(Buffer *buffer) {
  Job *job = job_create(JOB_MEETING, buffer->station, 1, 0);
  job->inputs[0].buffer = buffer_retain(buffer);
  return job;
}

static Status hold_until_filled(Buffer *buffer, void *stream) {
  Station *station = buffer->station;
  const Platform *platform = station->device->platform;
  Event *signal = NULL;
  TRY(platform->create_event(station->device, &signal));
  Future *signalled = future_create(2, station->patience);
  Job *job = create_meeting_after(buffer);
  job->signal = signal;
  job->signalled = signalled;
  job_submit(job);
  Status status = future_wait(signalled, NO_DEADLINE);
  status = status ? status : platform->hold_foreign_stream(stream, signal);
  future_release(signalled);
  platform->destroy_event(signal);
  return status;
}

// Where a stream cannot be held back, holding back its owner has the same effect.
static Status make_stream_wait(Buffer *buffer, void *stream) {
  Station *station = buffer_settled_station(buffer);
  if (stream && station && has_streams(station) && !future_is_done(buffer->future)) {
    Status status = hold_until_filled(buffer, stream);
    if (!status) {
      return NULL;
    }
    status_free(status);
  }
  return future_wait(buffer->future, NO_DEADLINE);
}

void foreign_submit_and_hold(Job *job, void *stream) {
  Future *done = future_retain(job->future);
  Buffer *result = job->output_count ? buffer_retain(job->outputs[0]) : NULL;
  job_submit(job);
  status_free(result ? make_stream_wait(result, stream) : future_wait(done, NO_DEADLINE));
  if (result) {
    buffer_release(result);
  }
  future_release(done);
}

troupe_error *troupe_buffer_address_on_stream(troupe_buffer *buffer, void *stream, const void **out_address) {
  REQUIRE(buffer);
  REQUIRE(out_address);
  TRY(make_stream_wait(buffer, stream));
  *out_address = buffer->allocation->address;
  return NULL;
}

troupe_error *troupe_buffer_free_on_stream(troupe_buffer *buffer, void *stream) {
  Event *read = NULL;
  // No stream has been given the address of a buffer that is still with the scheduler.
  Station *station = buffer ? buffer_settled_station(buffer) : NULL;
  TRY(station ? foreign_mark(station, stream, &read) : NULL);
  if (read) {
    Job *job = create_meeting_after(buffer);
    job->awaited = read;
    job_submit(job);
  }
  troupe_buffer_free(buffer);
  return NULL;
}
