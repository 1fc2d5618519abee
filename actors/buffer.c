#include "actors/buffer.h"

#include "actors/replicas.h"
#include "base/memory.h"

Buffer *buffer_create(Station *station, Shape shape, Future *future) {
  Buffer *buffer = memory_allocate(sizeof *buffer + sizeof(int64_t) * (size_t)shape.rank);
  atomic_init(&buffer->references, 2);
  buffer->runtime = station->runtime;
  buffer->station = station;
  buffer->future = future;
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    buffer->sizes[dimension] = shape.sizes[dimension];
  }
  buffer->shape = (Shape){shape.type, shape.rank, buffer->sizes};
  return buffer;
}

void buffer_borrow_memory(Buffer *buffer, void *address, Notice release) {
  buffer->is_foreign = true;
  buffer->allocation = device_borrow(address, shape_bytes(buffer->shape), release);
}

Buffer *buffer_retain(Buffer *buffer) {
  atomic_fetch_add_explicit(&buffer->references, 1, memory_order_relaxed);
  return buffer;
}

void buffer_release(Buffer *buffer) {
  if (atomic_fetch_sub_explicit(&buffer->references, 1, memory_order_acq_rel) != 1) {
    return;
  }
  if (buffer->is_foreign) {
    device_free(buffer->allocation);
    buffer->allocation = NULL;
  }
  Station *station = buffer->station;
  _Atomic(Buffer *) *discarded = &station->discarded;
  Buffer *newest = atomic_load_explicit(discarded, memory_order_relaxed);
  do {
    buffer->next_discarded = newest;
  } while (!atomic_compare_exchange_weak(discarded, &newest, buffer));
  if (!newest && station->runtime->has_allocator) {
    actor_tell(&station->actor, (Message){MESSAGE_COLLECT}); // Its owner may be waiting for the memory.
  }
}

static void destroy_buffer(Buffer *buffer) {
  for (int dimension = 0; buffer->size_buffers && dimension < buffer->shape.rank; dimension++) {
    if (buffer->size_buffers[dimension]) {
      buffer_release(buffer->size_buffers[dimension]);
    }
  }
  memory_free(buffer->size_buffers);
  replicas_forget(buffer);
  device_free(buffer->allocation);
  future_release(buffer->future);
  memory_free(buffer);
}

void buffers_collect(Station *station) {
  while (atomic_load_explicit(&station->discarded, memory_order_relaxed)) {
    Buffer *buffer = atomic_exchange(&station->discarded, NULL);
    while (buffer) {
      Buffer *next = buffer->next_discarded;
      destroy_buffer(buffer);
      buffer = next;
    }
  }
}
