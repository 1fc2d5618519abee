// Buffers, and copies to, from and between devices. Each handle holds a reference to its runtime.
#include "api/buffer.h"

#include <inttypes.h>

#include "api/arguments.h"
#include "base/integers.h"
#include "base/memory.h"

static Buffer *add_output(Job *job, Shape shape) {
  runtime_retain(job->station->runtime, 1);
  job->size = shape_bytes(shape);
  return job_create_output(job, 0, shape);
}

// Hands the future to the caller if there is a place for it, and otherwise waits for it.
static Status hand_out_or_wait(Future *future, Future **out_future) {
  if (out_future) {
    *out_future = future;
    return NULL;
  }
  Status status = future_wait(future, NO_DEADLINE);
  future_release(future);
  return status;
}

// Memory for a dense copy of an array that a job cannot read where it is.
typedef struct {
  Allocation *pinned;
  void *ordinary;
} Staging;

static Status stage_array(Station *station, const troupe_array *array, Staging *staging) {
  int64_t size = (int64_t)troupe_shape_bytes(array->shape);
  if (size <= LARGEST_STAGED_COPY) {
    TRY(device_allocate(station->device, MEMORY_PINNED, size, &staging->pinned));
    array_gather(array, staging->pinned->address);
  } else if (!array_is_plain(array)) {
    staging->ordinary = size <= station->device->memory_bytes ? memory_try_allocate((size_t)size) : NULL;
    if (!staging->ordinary) {
      return status_error(STATUS_OUT_OF_MEMORY, "out of memory for an array of %" PRId64 " bytes", size);
    }
    array_gather(array, staging->ordinary);
  }
  return NULL;
}

troupe_error *troupe_upload(troupe_device *device, const troupe_array *array, troupe_buffer **out_buffer,
                            troupe_future **out_read) {
  REQUIRE(device);
  REQUIRE(array);
  REQUIRE(out_buffer);
  TRY(array_check(array));
  TRY(memory_check());
  Staging staging = {0};
  TRY(stage_array(device, array, &staging));
  Job *job = job_create(JOB_UPLOAD, device, 0, 1);
  job->staging = staging.pinned;
  job->host_data = staging.ordinary ? staging.ordinary : array->data;
  job->owns_host_data = staging.ordinary != NULL;
  Buffer *buffer = add_output(job, shape_from_public(array->shape));
  atomic_init(&buffer->is_unread_upload, true);
  job_submit(job);
  if (out_read || !staging.pinned) {
    Status status = hand_out_or_wait(future_retain(buffer->future), out_read);
    if (status) {
      troupe_buffer_free(buffer);
      return status;
    }
  }
  *out_buffer = buffer;
  return NULL;
}

// Returns a future that the caller releases.
static Future *start_download(Buffer *buffer, void *data) {
  Station *station = buffer_settled_station(buffer);
  Job *job = job_create(JOB_DOWNLOAD, station ? station : &buffer->runtime->stations[0], 1, 0);
  job->is_unplaced = !station;
  job->inputs[0].buffer = buffer_retain(buffer);
  job->host_data = data;
  job->size = shape_bytes(buffer->shape);
  Future *done = future_retain(job->future);
  job_submit(job);
  return done;
}

Status buffer_learn_sizes(Buffer *buffer) {
  int32_t sizes[MAX_RANK] = {0};
  for (int dimension = 0; dimension < buffer->shape.rank; dimension++) {
    if (buffer->size_buffers[dimension]) {
      TRY(hand_out_or_wait(start_download(buffer->size_buffers[dimension], &sizes[dimension]), NULL));
    }
  }
  pthread_mutex_lock(&buffer->runtime->lock);
  for (int dimension = 0; dimension < buffer->shape.rank && !buffer->has_real_sizes; dimension++) {
    if (buffer->size_buffers[dimension]) {
      buffer->sizes[dimension] = larger(0, smaller(sizes[dimension], buffer->sizes[dimension]));
    }
  }
  buffer->has_real_sizes = true;
  pthread_mutex_unlock(&buffer->runtime->lock);
  return NULL;
}

troupe_error *troupe_download(troupe_buffer *buffer, void *data, size_t size, troupe_future **out_done) {
  REQUIRE(buffer);
  TRY(buffer_settle_shape(buffer));
  size_t needed = (size_t)shape_bytes(buffer->shape);
  if (size < needed) {
    return status_error(STATUS_INVALID_ARGUMENT, "the buffer has %zu bytes, but there is room for %zu",
                        needed, size);
  }
  if (needed > 0) {
    REQUIRE(data);
  }
  TRY(memory_check());
  return hand_out_or_wait(start_download(buffer, data), out_done);
}

troupe_error *troupe_copy(troupe_buffer *buffer, troupe_device *device, troupe_buffer **out_copy) {
  REQUIRE(buffer);
  REQUIRE(device);
  REQUIRE(out_copy);
  if (buffer->runtime != device->runtime) {
    return status_error(STATUS_INVALID_ARGUMENT, "the buffer and the device belong to different runtimes");
  }
  TRY(buffer_settle_shape(buffer));
  TRY(memory_check());
  Job *job = job_create(JOB_COPY, device, 1, 1);
  job->inputs[0].buffer = buffer_retain(buffer);
  *out_copy = add_output(job, buffer->shape);
  job_submit(job);
  return NULL;
}

troupe_error *troupe_move(troupe_buffer *buffer, troupe_device *device, troupe_buffer **out_moved) {
  REQUIRE(buffer);
  REQUIRE(device);
  REQUIRE(out_moved);
  if (buffer_settled_station(buffer) == device) {
    *out_moved = buffer;
    return NULL;
  }
  TRY(troupe_copy(buffer, device, out_moved));
  troupe_buffer_free(buffer);
  return NULL;
}

troupe_error *troupe_buffer_shape(troupe_buffer *buffer, troupe_shape *out_shape) {
  REQUIRE(buffer);
  REQUIRE(out_shape);
  TRY(buffer_settle_shape(buffer));
  *out_shape = shape_to_public(buffer->shape);
  return NULL;
}

troupe_error *troupe_buffer_address(troupe_buffer *buffer, const void **out_address) {
  REQUIRE(buffer);
  REQUIRE(out_address);
  TRY(future_wait(buffer->future, NO_DEADLINE));
  *out_address = buffer->allocation->address;
  return NULL;
}

troupe_device *troupe_buffer_device(const troupe_buffer *buffer) {
  if (buffer->is_unplaced) {
    status_free(future_wait(buffer->future, NO_DEADLINE));
  }
  return buffer->station;
}

troupe_future *troupe_buffer_future(troupe_buffer *buffer) {
  return buffer->future;
}

troupe_buffer *troupe_buffer_retain(troupe_buffer *buffer) {
  runtime_retain(buffer->runtime, 1);
  return buffer_retain(buffer);
}

void troupe_buffer_free(troupe_buffer *buffer) {
  if (buffer) {
    Runtime *runtime = buffer->runtime;
    buffer_release(buffer);
    runtime_release(runtime, 1);
  }
}
