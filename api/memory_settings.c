#include "api/memory_settings.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "api/arguments.h"

enum { UNIT_BITS = 10 };

static Status parse_limit(const char *text, int64_t *out_bytes) {
  static const char UNITS[] = "KMGT";
  char *end = (char *)text;
  long long count = isdigit((unsigned char)*text) ? strtoll(text, &end, DECIMAL) : 0;
  const char *unit = *end ? strchr(UNITS, *end) : NULL;
  int64_t factor = unit ? (int64_t)1 << (UNIT_BITS * (unit - UNITS + 1)) : 1;
  if (count < 1 || end[unit != NULL] || __builtin_mul_overflow(count, factor, out_bytes)) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "TROUPE_MEMORY_LIMIT is \"%s\", not a number of bytes such as 65536, 512M or 8G",
                        text);
  }
  return NULL;
}

static Status read_allocator(const troupe_allocator *given, Allocator *out_allocator) {
  troupe_allocator allocator = {0};
  TRY(status_context(read_options(given, &allocator, sizeof allocator), "the allocator"));
  if (!allocator.allocate || !allocator.free) {
    return status_error(STATUS_INVALID_ARGUMENT, "an allocator needs both `allocate` and `free`");
  }
  *out_allocator = (Allocator){allocator.allocate, allocator.free, allocator.context};
  return NULL;
}

Status read_memory_settings(const troupe_runtime_options *options, MemoryPolicy *out_policy) {
  *out_policy = (MemoryPolicy){options->memory_limit};
  if (options->memory_limit < 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "the memory limit is negative");
  }
  const char *variable = options->memory_limit ? NULL : read_variable("TROUPE_MEMORY_LIMIT");
  TRY(variable ? parse_limit(variable, &out_policy->limit) : NULL);
  return options->allocator ? read_allocator(options->allocator, &out_policy->allocator) : NULL;
}
