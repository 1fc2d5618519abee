// Gives any bytes, under a valid header, to the loader of saved executables, and runs what it accepts.
#include <stdlib.h>
#include <string.h>

#include "actors/saved_program.h"
#include "tests/saved/inert.h"
#include "tests/saved/mutator.h"

size_t LLVMFuzzerMutate(uint8_t *bytes, size_t size, size_t capacity);

size_t LLVMFuzzerCustomMutator(uint8_t *bytes, size_t size, size_t capacity, unsigned seed) {
  enum { BYTEWISE_SHARE = 8 };
  if (size < FILE_HEADER_BYTES || seed % BYTEWISE_SHARE == 0) {
    return LLVMFuzzerMutate(bytes, size, capacity);
  }
  Text changed = {0};
  mutate_saved_file(&changed, (Bytes){bytes, size}, seed);
  if (changed.length <= capacity) {
    size = changed.length;
    memcpy(bytes, changed.bytes, size);
  }
  text_free(&changed);
  return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static troupe_runtime *runtime;
  if (!runtime && inert_open(&runtime)) {
    abort();
  }
  inert_try_file(runtime, bytes, size);
  return 0;
}
