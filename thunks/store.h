// A key-value store that several processes share, as the application provides it. Callable from any thread.
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

// For a key, and for a value, with its terminator.
enum { STORE_TEXT_CAPACITY = 512 };

// As `troupe_store`.
typedef struct {
  Status (*put)(void *context, const char *key, const char *value);
  Status (*get)(void *context, const char *key, int64_t timeout, char *out_value, size_t capacity);
  void *context;
} Store;
