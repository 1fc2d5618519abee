#include "thunks/ring.h"

#include <string.h>

#include "base/integers.h"

enum { WIDEST_ELEMENT = 16, STAMP_SHIFT = 32 };

typedef unsigned long long Word;

static Word load(const Word *word) {
  return __atomic_load_n(word, __ATOMIC_ACQUIRE);
}

static void store(Word *word, Word value) { // NOLINT(readability-non-const-parameter): the builtin writes.
  __atomic_store_n(word, value, __ATOMIC_RELEASE);
}

static Word *word_at(const FeedRing *ring, Word position) {
  return (Word *)(ring + 1) + (position & (ring->capacity - 1));
}

// Fresh memory is zero, which is the stamp of no position on the first lap.
static uint32_t stamp_of(Word position) {
  return (uint32_t)(position + 1);
}

static bool has_arrived(const FeedRing *ring, Word position) {
  return load(word_at(ring, position)) >> STAMP_SHIFT == stamp_of(position);
}

int64_t ring_pack_leaf(int64_t *bytes, int64_t leaf_bytes) {
  int64_t offset = leaf_bytes ? round_up(*bytes, common_divisor(leaf_bytes, WIDEST_ELEMENT)) : *bytes;
  *bytes = smaller(offset + leaf_bytes, INT64_MAX / 4);
  return offset;
}

int ring_record_length(int64_t item_bytes) {
  return 1 + (int)divide_up(item_bytes, sizeof(uint32_t));
}

Status ring_allocate(Device *device, int64_t capacity, Allocation **out_allocation) {
  size_t bytes = sizeof(FeedRing) + (size_t)capacity * sizeof(Word);
  TRY(device_allocate(device, MEMORY_PINNED, (int64_t)bytes, out_allocation));
  FeedRing *ring = memset((*out_allocation)->address, 0, bytes);
  ring->capacity = (Word)capacity;
  return NULL;
}

int64_t ring_room(const FeedRing *ring) {
  return (int64_t)(load(&ring->read) + ring->capacity - load(&ring->written));
}

void ring_write(FeedRing *ring, uint32_t tag, const void *item, int64_t bytes) {
  Word position = load(&ring->written);
  int length = ring_record_length(bytes);
  for (int index = 0; index < length; index++, position++) {
    uint32_t value = tag;
    if (index > 0) {
      memcpy(&value, (const uint32_t *)item + index - 1, sizeof value);
    }
    store(word_at(ring, position), (Word)stamp_of(position) << STAMP_SHIFT | value);
  }
  store(&ring->written, position);
}

bool ring_peek(const FeedRing *ring, uint32_t *out_tag) {
  Word position = load(&ring->read);
  if (!has_arrived(ring, position)) {
    return false;
  }
  *out_tag = (uint32_t)load(word_at(ring, position));
  return true;
}

bool ring_holds(const FeedRing *ring, int64_t bytes) {
  Word first = load(&ring->read);
  for (int index = ring_record_length(bytes) - 1; index >= 0; index--) {
    if (!has_arrived(ring, first + index)) {
      return false;
    }
  }
  return true;
}

void ring_read(FeedRing *ring, void *item, int64_t bytes) {
  Word first = load(&ring->read);
  int length = ring_record_length(bytes);
  for (int index = 1; index < length; index++) {
    uint32_t value = (uint32_t)load(word_at(ring, first + index));
    memcpy((uint32_t *)item + index - 1, &value, sizeof value);
  }
  store(&ring->read, first + length);
}

void ring_skip_dropped(FeedRing *ring) {
  Word dropped = load(&ring->dropped);
  if (dropped > load(&ring->read)) {
    store(&ring->read, dropped);
  }
}

bool ring_unread(FeedRing *ring, int length) {
  Word position = load(&ring->read) - length;
  if (position < load(&ring->dropped)) {
    return false;
  }
  store(&ring->read, position);
  return true;
}

uint64_t ring_read_position(const FeedRing *ring) {
  return load(&ring->read);
}

uint64_t ring_write_position(const FeedRing *ring) {
  return load(&ring->written);
}

void ring_drop_all(FeedRing *ring) {
  store(&ring->dropped, load(&ring->written));
}

void ring_set_closed(FeedRing *ring, bool is_closed) {
  store(&ring->is_closed, is_closed);
}

bool ring_brief(FeedPort *port, bool is_writer) {
  FeedRing *ring = port->ring;
  if (!is_writer) {
    ring_skip_dropped(ring);
  }
  port->position = load(is_writer ? &ring->written : &ring->read);
  port->limit = load(&ring->read) + ring->capacity;
  port->mask = (unsigned)ring->capacity - 1;
  return !is_writer || !load(&ring->is_closed);
}
