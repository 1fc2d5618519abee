// The one error type. NULL is success; a failure is owned by whoever holds it, on any thread.
#pragma once

#include <stdarg.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))

typedef enum {
  STATUS_OK,
  STATUS_INVALID_ARGUMENT,
  STATUS_UNSUPPORTED,
  STATUS_OUT_OF_MEMORY,
  STATUS_UNAVAILABLE,
  STATUS_CANCELLED,
  STATUS_TIMED_OUT,
  STATUS_END_OF_STREAM,
  STATUS_DEVICE_FAULT,
  STATUS_INTERNAL,
} StatusCode;

// The public interface hands these out as `troupe_error`.
typedef struct troupe_error *Status;

// Returns from the calling function if `call` fails.
#define TRY(call)                                                                                            \
  do {                                                                                                       \
    Status failure_ = (call);                                                                                \
    if (failure_) {                                                                                          \
      return failure_;                                                                                       \
    }                                                                                                        \
  } while (0)

__attribute__((returns_nonnull)) Status status_error(StatusCode code, const char *format, ...) PRINTF_LIKE(2);
__attribute__((returns_nonnull)) Status status_error_list(StatusCode code, const char *format,
                                                          va_list arguments);

// Puts "context: " before a failure's message, and returns the same status. Success passes through.
Status status_context(Status status, const char *format, ...) PRINTF_LIKE(2);

// Takes over a status, and keeps it unless there has been a failure: that is the cause, and later ones its
// effects.
void status_keep_first(Status *first, Status status);

Status status_copy(Status status);
StatusCode status_code(Status status);
const char *status_message(Status status);
void status_free(Status status);
