// `troupe run`: one call, from files to files.
#include "base/memory.h"
#include "cli/call.h"
#include "cli/interrupt.h"
#include "cli/pipe.h"
#include "cli/program.h"

static Status deliver_result(troupe_buffer *result, Sink *sink) {
  troupe_shape shape;
  troupe_array array;
  TRY(troupe_buffer_shape(result, &shape));
  TRY(host_array_allocate(shape, &array));
  Status status = troupe_download(result, array.data, troupe_shape_bytes(shape), NULL);
  status = status ? status : sink_add(sink, &array);
  memory_free(array.data);
  return status ? status : interrupt_check();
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
  if (status_code(status) == STATUS_END_OF_STREAM && call->has_pipe_ended && !options->outputs) {
    status_free(status);
    return sinks_commit((Sink *const[]){&call->outfeed}, 1);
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
  return sinks_commit(sinks, COUNT_OF(sinks));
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
