#include "device/transfer.h"

#include "base/integers.h"
#include "device/memory.h"
#include "device/thread_pool.h"

// While the bus moves one chunk, the host's threads copy another.
enum { SLOT_COUNT = 2, LEAST_CHUNK_BYTES = 2 << 20, MOST_CHUNK_BYTES = 8 << 20, WANTED_CHUNKS = 8 };

typedef struct {
  Stream *stream;
  char *destination;
  const char *source;
  int64_t size;
  int64_t chunk_bytes;
  int64_t chunk_count;
  Allocation *slots;
  Event *moved[SLOT_COUNT]; // Follows the last move to or from each slot.
} Transfer;

static char *slot_of(const Transfer *transfer, int64_t chunk) {
  return (char *)transfer->slots->address + chunk % SLOT_COUNT * transfer->chunk_bytes;
}

static int64_t size_of(const Transfer *transfer, int64_t chunk) {
  return smaller(transfer->chunk_bytes, transfer->size - chunk * transfer->chunk_bytes);
}

static Status start_move(const Transfer *transfer, int64_t chunk, void *destination, const void *source) {
  const Platform *platform = transfer->stream->device->platform;
  TRY(platform->copy(transfer->stream, destination, source, size_of(transfer, chunk)));
  return platform->record_event(transfer->stream, transfer->moved[chunk % SLOT_COUNT]);
}

static Status finish_move(const Transfer *transfer, int64_t chunk) {
  Event *event = transfer->moved[chunk % SLOT_COUNT];
  event->device->platform->synchronize_event(event);
  bool done = false;
  return event->device->platform->query_event(event, &done);
}

static Status upload_chunks(const Transfer *transfer) {
  for (int64_t chunk = 0; chunk < transfer->chunk_count + SLOT_COUNT; chunk++) {
    if (chunk >= SLOT_COUNT) {
      TRY(finish_move(transfer, chunk - SLOT_COUNT));
    }
    if (chunk < transfer->chunk_count) {
      int64_t offset = chunk * transfer->chunk_bytes;
      char *slot = slot_of(transfer, chunk);
      thread_pool_copy(transfer->stream->device->threads, slot, transfer->source + offset,
                       size_of(transfer, chunk));
      TRY(start_move(transfer, chunk, transfer->destination + offset, slot));
    }
  }
  return NULL;
}

static Status download_chunks(const Transfer *transfer) {
  for (int64_t chunk = 0; chunk < transfer->chunk_count + SLOT_COUNT; chunk++) {
    int64_t arrived = chunk - SLOT_COUNT;
    if (arrived >= 0) {
      TRY(finish_move(transfer, arrived));
      thread_pool_copy(transfer->stream->device->threads,
                       transfer->destination + arrived * transfer->chunk_bytes, slot_of(transfer, arrived),
                       size_of(transfer, arrived));
    }
    if (chunk < transfer->chunk_count) {
      const char *source = transfer->source + chunk * transfer->chunk_bytes;
      TRY(start_move(transfer, chunk, slot_of(transfer, chunk), source));
    }
  }
  return NULL;
}

static Status prepare_slots(Transfer *transfer) {
  Device *device = transfer->stream->device;
  int64_t share = power_of_two_at_least(transfer->size / WANTED_CHUNKS);
  transfer->chunk_bytes = larger(LEAST_CHUNK_BYTES, smaller(share, MOST_CHUNK_BYTES));
  transfer->chunk_count = divide_up(transfer->size, transfer->chunk_bytes);
  for (int slot = 0; slot < smaller(SLOT_COUNT, transfer->chunk_count); slot++) {
    TRY(device->platform->create_event(device, &transfer->moved[slot]));
  }
  int64_t bytes = smaller(transfer->size, SLOT_COUNT * transfer->chunk_bytes);
  return device_allocate(device, MEMORY_PINNED, bytes, &transfer->slots);
}

static Status carry_out(Transfer *transfer, Status (*move_chunks)(const Transfer *)) {
  Device *device = transfer->stream->device;
  if (device->is_host) {
    TRY(device->platform->synchronize(transfer->stream));
    thread_pool_copy(device->threads, transfer->destination, transfer->source, transfer->size);
    return NULL;
  }
  Status status = prepare_slots(transfer);
  if (!status) {
    status = move_chunks(transfer);
  }
  if (status) {
    status_free(device->platform->synchronize(transfer->stream)); // A move may still use the slots.
  }
  for (int slot = 0; slot < SLOT_COUNT && transfer->moved[slot]; slot++) {
    device->platform->destroy_event(transfer->moved[slot]);
  }
  device_free(transfer->slots);
  return status;
}

Status transfer_to_device(Stream *stream, void *destination, const void *source, int64_t size) {
  return carry_out(&(Transfer){stream, destination, source, size}, upload_chunks);
}

Status transfer_to_host(Stream *stream, void *destination, const void *source, int64_t size) {
  return carry_out(&(Transfer){stream, destination, source, size}, download_chunks);
}
