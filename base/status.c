#include "base/status.h"

#include "base/memory.h"
#include "base/text.h"

struct troupe_error {
  StatusCode code;
  Text message;
};

Status status_error_list(StatusCode code, const char *format, va_list arguments) {
  Status status = memory_allocate(sizeof *status);
  status->code = code;
  text_append_list(&status->message, format, arguments);
  return status;
}

Status status_error(StatusCode code, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Status status = status_error_list(code, format, arguments);
  va_end(arguments);
  return status;
}

Status status_context(Status status, const char *format, ...) {
  if (!status) {
    return NULL;
  }
  Text message = {0};
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&message, format, arguments);
  va_end(arguments);
  text_append(&message, ": %s", status_message(status));
  text_free(&status->message);
  status->message = message;
  return status;
}

void status_keep_first(Status *first, Status status) {
  if (*first) {
    status_free(status);
  } else {
    *first = status;
  }
}

Status status_copy(Status status) {
  return status ? status_error(status->code, "%s", status_message(status)) : NULL;
}

StatusCode status_code(Status status) {
  return status ? status->code : STATUS_OK;
}

const char *status_message(Status status) {
  return status ? text_string(&status->message) : "";
}

void status_free(Status status) {
  if (status) {
    text_free(&status->message);
    memory_free(status);
  }
}
