// An array on a device. Its device actor owns the memory; the user's handle and each job that reads or writes
// it hold a reference.
#pragma once

#include "actors/runtime.h"
#include "hlo/shape.h"

enum { LABEL_NAME_BYTES = 40 };

// The public interface hands these out as `troupe_buffer`.
struct troupe_buffer {
  atomic_int references;
  Runtime *runtime;
  Station *station; // With `is_unplaced`, a stand-in that the scheduler replaces.
  bool is_unplaced; // Its job named no device. This never changes.
  Future *future;   // That of the job which fills it.
  // The device actor sets it when that job starts. It stays NULL if the job never does.
  Allocation *allocation;
  Buffer *next_discarded;
  struct Replica *replicas; // NULL, or a slot for each device. Only the scheduler sets these two.
  int64_t read_count;
  atomic_bool is_unread_upload; // No run has been given it yet.
  // For a result whose sizes depend on values: by dimension, NULL or an s32 scalar that holds the real size.
  // The shape is a bound until `has_real_sizes` is set, under the runtime's lock.
  Buffer **size_buffers;
  atomic_bool has_real_sizes;
  bool is_being_donated; // For the thread that owns the handle, to see it named twice in one call.
  // Its memory is the host program's. It has that from the start, and no result takes it over.
  bool is_foreign;
  MemoryLabel label;
  char program_name[LABEL_NAME_BYTES]; // For the label, since a result may outlive its program.

  Shape shape;
  int64_t sizes[];
};

// Copies the shape and takes over a reference to the future. It has two references: the handle's and the
// job's.
Buffer *buffer_create(Station *station, Shape shape, Future *future);

// Gives a new buffer memory of the host program's, and the notice for when nobody uses that any more.
void buffer_borrow_memory(Buffer *buffer, void *address, Notice release);

// Its station, or NULL while its job may still be with the scheduler. Callable from any thread.
static inline Station *buffer_settled_station(const Buffer *buffer) {
  return !buffer->future->router || future_is_done(buffer->future) ? buffer->station : NULL;
}

// Both are callable from any thread.
Buffer *buffer_retain(Buffer *buffer);
void buffer_release(Buffer *buffer);

// Frees the buffers that nobody holds. For the device actor, or once it has stopped.
void buffers_collect(Station *station);
