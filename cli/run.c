// `troupe run`: one call, from files to files.
#include <inttypes.h>

#include "base/memory.h"
#include "cli/call.h"
#include "cli/host_array.h"
#include "cli/interrupt.h"
#include "cli/pipe.h"
#include "cli/program.h"

static Status deliver_result(troupe_buffer *result, Sink *sink) {
  troupe_array array;
  Status status = host_array_download(result, &array);
  status = status ? status : sink_add(sink, &array);
  memory_free(array.data);
  return status ? status : interrupt_check();
}

static Status commit(const Call *call, Sink *const *sinks, int count) {
  if (call->pipe.skipped_items > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "items of the wrong shape were skipped: %" PRId64,
                        call->pipe.skipped_items);
  }
  return sinks_commit(sinks, count);
}

static Status run_to_sinks(const Options *options, Call *call, Sink *outputs) {
  TRY(open_runtime(options, &call->runtime));
  TRY(call_compile(call, options));
  TRY(call_load_inputs(call, options, false));
  TRY(sink_open(outputs, options->outputs, ""));
  TRY(sink_open(&call->outfeed, options->outfeed, "outfeed "));
  outputs->text = is_pipe(options->outfeed) ? stderr : stdout;
  Status status = call_and_wait(call);
  // A filter ends with its input, unless its results are wanted.
  if (status_code(status) == STATUS_END_OF_STREAM && call->pipe.has_ended && !options->outputs) {
    status_free(status);
    return commit(call, (Sink *const[]){&call->outfeed}, 1);
  }
  TRY(status);
  if (call->infeed_position < call->infeed.arrays.count) {
    fprintf(stderr, "troupe: warning: the program read only %d of the %d arrays in %s\n",
            call->infeed_position, call->infeed.arrays.count, call->infeed.path);
  }
  for (int position = 0; position < call->signature->results.count; position++) {
    TRY(deliver_result(call->results[position], outputs));
  }
  Sink *const sinks[] = {outputs, &call->outfeed};
  return commit(call, sinks, COUNT_OF(sinks));
}

Status run_command(const Options *options) {
  interrupt_catch();
  Call call = {0};
  Sink outputs = {0};
  Status status = run_to_sinks(options, &call, &outputs);
  status = status ? status : troupe_flush_trace(call.runtime);
  sink_close(&outputs);
  call_close(&call);
  return status;
}
