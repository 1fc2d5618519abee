// What the process holds, as the kernel sees it.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
  int threads;
  int descriptors;
  int mappings;
  int64_t resident_bytes;
} Usage;

Usage usage_now(void);

// A thread that has been joined may still be listed for a moment, so this waits a little for the count to
// fall.
bool threads_fall_to(int count);

// Whether TROUPE_TEST_IN_FULL asks for the long form of a test.
bool is_in_full(void);
