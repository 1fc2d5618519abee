// Gives any bytes, under a valid header, to the loader of saved executables, and runs what it accepts.
#include <stdlib.h>

#include "tests/saved/inert.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size) {
  static troupe_runtime *runtime;
  if (!runtime && inert_open(&runtime)) {
    abort();
  }
  inert_try_file(runtime, bytes, size);
  return 0;
}
