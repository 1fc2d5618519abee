// Blocks are powers of two, cut from the front of the store and then kept in a list for each size.
#include "base/reserve.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

enum { STORE_BITS = 24, STORE_BYTES = 1 << STORE_BITS };

typedef struct Header {
  struct Header *next_free;
  size_t size_bits;
} Header;

static struct {
  pthread_mutex_t lock;
  size_t used_bytes;
  Header *free_lists[STORE_BITS + 1];
  atomic_int loan_count;
} reserve = {PTHREAD_MUTEX_INITIALIZER};

static _Alignas(max_align_t) char store[STORE_BYTES];

static Header *take_block(size_t size_bits) {
  Header *block = reserve.free_lists[size_bits];
  size_t bytes = (size_t)1 << size_bits;
  if (block) {
    reserve.free_lists[size_bits] = block->next_free;
  } else if (bytes <= STORE_BYTES - reserve.used_bytes) {
    block = (Header *)(store + reserve.used_bytes);
    block->size_bits = size_bits;
    reserve.used_bytes += bytes;
  }
  return block;
}

void *reserve_take(size_t size) {
  if (size > STORE_BYTES - sizeof(Header)) {
    return NULL;
  }
  size_t size_bits = 0;
  while ((size_t)1 << size_bits < size + sizeof(Header)) {
    size_bits++;
  }
  pthread_mutex_lock(&reserve.lock);
  Header *block = take_block(size_bits);
  reserve.loan_count += block != NULL;
  pthread_mutex_unlock(&reserve.lock);
  return block ? block + 1 : NULL;
}

bool reserve_holds(const void *memory) {
  return (uintptr_t)memory - (uintptr_t)store < STORE_BYTES;
}

size_t reserve_size_of(const void *memory) {
  return ((size_t)1 << ((const Header *)memory - 1)->size_bits) - sizeof(Header);
}

void reserve_give_back(void *memory) {
  Header *block = (Header *)memory - 1;
  pthread_mutex_lock(&reserve.lock);
  block->next_free = reserve.free_lists[block->size_bits];
  reserve.free_lists[block->size_bits] = block;
  if (--reserve.loan_count == 0) {
    reserve.used_bytes = 0;
    memset((void *)reserve.free_lists, 0, sizeof reserve.free_lists);
  }
  pthread_mutex_unlock(&reserve.lock);
}

int reserve_loan_count(void) {
  return atomic_load_explicit(&reserve.loan_count, memory_order_relaxed);
}
