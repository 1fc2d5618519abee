// `troupe bench`: times a compilation, and calls whose arguments and results stay on the device.
#include "cli/call.h"
#include "cli/interrupt.h"
#include "cli/profile.h"
#include "cli/program.h"
#include "cli/timing.h"

static Status add_bytes(troupe_buffer **buffers, int count, double *bytes) {
  for (int position = 0; position < count; position++) {
    troupe_shape shape;
    TRY(troupe_buffer_shape(buffers[position], &shape));
    *bytes += (double)troupe_shape_bytes(shape);
  }
  return NULL;
}

static Status time_compilation(const Options *options, Call *call) {
  double start = seconds_now();
  TRY(call_compile(call, options));
  TRY(interrupt_wait(troupe_program_future(call->program)));
  printf("compile:     %.2f ms\n", (seconds_now() - start) * 1e3);
  return NULL;
}

static Status time_calls(const Options *options, Call *call) {
  double start = seconds_now();
  TRY(call_and_wait(call));
  printf("first call:  %.2f ms\n", (seconds_now() - start) * 1e3);

  double bytes = 0;
  TRY(add_bytes(call->arguments, call->signature->parameters.count, &bytes));
  TRY(add_bytes(call->results, call->signature->results.count, &bytes));
  call_free_results(call);

  Timing timing;
  TRY(call_time(call, options->calls, &timing));
  printf("median call: %.2f us (fastest %.2f us, of %d calls)\n", timing.median * 1e6, timing.least * 1e6,
         timing.turns);
  printf("throughput:  %.2f GB/s (%.0f bytes of arguments and results)\n", bytes / timing.median * 1e-9,
         bytes);
  return NULL;
}

static Status bench(const Options *options, Call *call) {
  TRY(open_runtime(options, &call->runtime));
  printf("device:      %s (%s)\n", troupe_device_describe(troupe_device_at(call->runtime, 0))->name,
         troupe_platform(call->runtime));
  TRY(time_compilation(options, call));
  TRY(call_load_inputs(call, options, true));
  return time_calls(options, call);
}

static Status profile(const Options *options, Call *call) {
  TRY(open_runtime(options, &call->runtime));
  TRY(call_compile(call, options));
  TRY(call_load_inputs(call, options, true));
  return print_profile(call, options->calls);
}

static Status measure(Status (*measurement)(const Options *, Call *), const Options *options) {
  Call call = {0};
  Status status = measurement(options, &call);
  status = status ? status : troupe_flush_trace(call.runtime);
  call_close(&call);
  return status;
}

// Timing each thunk slows a call down, so the profile gets a runtime of its own.
Status bench_command(const Options *options) {
  interrupt_catch();
  Options plain = *options;
  plain.profile = false;
  TRY(measure(bench, &plain));
  return options->profile ? measure(profile, options) : NULL;
}
