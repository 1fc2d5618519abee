// A ring carries small feed items between the host and a running kernel, in pinned memory, with one writer
// and one reader at a time. compiler/codegen/ring_source.c is the kernel's half.
//
// A record is a tag, which stands for the item's shapes, and then the item's bytes. Each word of the ring has
// four bytes of a record and a stamp of its own position, so it shows by itself whether it has arrived. That
// saves a fence and a second trip over the bus for every item.
#pragma once

#include "device/memory.h"

// Kernels see this text too. Positions count words from the start of the stream.
#define RING_DEFINITIONS                                                                                     \
  /* The words follow it. Each side's counter has a cache line to itself. */                                 \
  typedef struct {                                                                                           \
    unsigned long long written;                                                                              \
    unsigned long long writer_padding[15];                                                                   \
    unsigned long long read;                                                                                 \
    unsigned long long reader_padding[15];                                                                   \
    unsigned long long capacity;                                                                             \
    unsigned long long dropped;   /* The reader is to skip all before this. */                               \
    unsigned long long is_closed; /* No more kernels are to write. */                                        \
    unsigned long long host_padding[13];                                                                     \
  } FeedRing;                                                                                                \
  /* A kernel has a port for each of its feed ops, from 1. Port 0 carries requests for a handler's items. */ \
  typedef struct {                                                                                           \
    FeedRing *ring;                                                                                          \
    unsigned long long position;                                                                             \
    unsigned long long limit; /* A writer knows that there is room up to here. */                            \
    unsigned mask;                                                                                           \
    unsigned keeper; /* The port whose fields above count, as several may share a ring. */                   \
    unsigned tag;    /* Of its records. With 0, the host does the op. */                                     \
    int patience;    /* Nanoseconds for which the kernel waits at it. */                                     \
    unsigned short is_handled;                                                                               \
    unsigned short has_stopped; /* The kernel has ended here. */                                             \
    unsigned has_passed;        /* The host has done the op since. */                                        \
    unsigned is_noted;          /* When the kernel does this op, it sets port 0's `last_noted`. */           \
    unsigned last_noted;                                                                                     \
  } FeedPort;

RING_DEFINITIONS

enum { LARGEST_RING_ITEM = 4096, LONGEST_RECORD = 1 + LARGEST_RING_ITEM / sizeof(uint32_t) };

// Appends a leaf to an item of `*bytes` bytes, and returns its offset, which suits its element type.
int64_t ring_pack_leaf(int64_t *bytes, int64_t leaf_bytes);

// In words.
int ring_record_length(int64_t item_bytes);

// The capacity is a power of two, in words. The ring is at the allocation's address.
Status ring_allocate(Device *device, int64_t capacity, Allocation **out_allocation);

// For the writer. The item's memory reaches to the end of a word.
int64_t ring_room(const FeedRing *ring);
void ring_write(FeedRing *ring, uint32_t tag, const void *item, int64_t bytes);

// For the reader. `ring_peek` tells whether the next record has begun to arrive, and `ring_holds` whether an
// item of so many bytes has arrived whole.
bool ring_peek(const FeedRing *ring, uint32_t *out_tag);
bool ring_holds(const FeedRing *ring, int64_t bytes);
void ring_read(FeedRing *ring, void *item, int64_t bytes);
void ring_skip_dropped(FeedRing *ring);

// Gives back the record that was read last, which no writer may have reached. False if it has been dropped.
bool ring_unread(FeedRing *ring, int length);

// Where each side stands.
uint64_t ring_read_position(const FeedRing *ring);
uint64_t ring_write_position(const FeedRing *ring);

// From any thread.
void ring_drop_all(FeedRing *ring);
void ring_set_closed(FeedRing *ring, bool is_closed);

// Tells a kernel that is about to start where its side of the ring stands. Returns false if it must not
// write.
bool ring_brief(FeedPort *port, bool is_writer);
