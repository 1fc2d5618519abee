// Runs one self-checking program, which returns three arrays for each of its checks.

#include "base/memory.h"

#include "cli/check.h"
#include "cli/check_loopback.h"
#include "cli/host_array.h"

enum { ARRAYS_PER_CHECK = 3 };

static Status compare_results(troupe_buffer *const *buffers, const char *file_name) {
  CheckResult check = {0};
  troupe_array *arrays[ARRAYS_PER_CHECK] = {&check.description, &check.actual, &check.expected};
  Status status = NULL;
  for (int position = 0; !status && position < ARRAYS_PER_CHECK; position++) {
    status = status_context(host_array_download(buffers[position], arrays[position]), "%s", file_name);
  }
  status = status ? status : check_compare(&check, file_name);
  for (int position = 0; position < ARRAYS_PER_CHECK; position++) {
    memory_free(arrays[position]->data);
  }
  return status;
}

static Status require_checks(const troupe_signature *signature) {
  if (signature->parameters.count > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "a self-checking program has no parameters");
  }
  troupe_leaves results = signature->results;
  for (int first = 0; first < results.count; first += ARRAYS_PER_CHECK) {
    if (results.count % ARRAYS_PER_CHECK || !is_check_description(results.shapes[first])) {
      return status_error(STATUS_INVALID_ARGUMENT, "the program has no checks");
    }
  }
  return NULL;
}

// Each participant has `count` of the results.
static Status run_to_end(troupe_program *program, int size, troupe_buffer **results, int count) {
  TRY(require_checks(troupe_program_signature(program)));
  Loopback *loopback = loopback_create(size);
  troupe_run_options settings =
      TROUPE_OPTIONS(troupe_run_options, .feed_handler = loopback_serve, .feed_context = loopback);
  troupe_participant *participants = memory_allocate(sizeof *participants * size);
  troupe_future **done = memory_allocate(sizeof(troupe_future *) * size);
  for (int number = 0; number < size; number++) {
    participants[number] =
        (troupe_participant){&settings, NULL, results + (size_t)number * count, &done[number]};
  }
  Status status = troupe_run_across(program, participants, size, 0, count);
  for (int number = 0; number < size && done[number]; number++) {
    Status outcome = loopback_wait(loopback, done[number]);
    status_free(status ? outcome : NULL);
    status = status ? status : outcome;
    troupe_future_free(done[number]);
  }
  loopback_destroy(loopback);
  memory_free(done);
  memory_free(participants);
  return status;
}

static Status check_results(troupe_program *program, int size, const char *file_name) {
  int count = troupe_program_signature(program)->results.count;
  troupe_buffer **results = memory_allocate(sizeof(troupe_buffer *) * ((size_t)size * count + 1));
  Status status = status_context(run_to_end(program, size, results, count), "%s", file_name);
  for (int first = 0; !status && first < size * count; first += ARRAYS_PER_CHECK) {
    status = compare_results(results + first, file_name);
  }
  for (int position = 0; position < size * count; position++) {
    troupe_buffer_free(results[position]);
  }
  memory_free(results);
  return status;
}

Status check_program(troupe_runtime *runtime, const char *source, size_t size,
                     const troupe_compile_options *settings) {
  troupe_program *program;
  TRY(troupe_compile(runtime, source, size, settings, &program));
  const troupe_signature *signature = troupe_program_signature(program);
  int device_count = signature->replica_count * signature->partition_count;
  if (device_count <= troupe_device_count(runtime)) {
    Status status = check_results(program, device_count, settings->file_name);
    troupe_program_free(program);
    return status;
  }
  troupe_program_free(program);
  troupe_runtime *larger;
  troupe_runtime_options wanted = TROUPE_OPTIONS(troupe_runtime_options, .platform = troupe_platform(runtime),
                                                 .device_count = device_count);
  TRY(status_context(troupe_open(&wanted, &larger), "%s", settings->file_name));
  Status status = check_program(larger, source, size, settings);
  troupe_close(larger);
  return status;
}
