// Traces, profiles and drawings.
#include "api/debugging.h"

#include "api/arguments.h"
#include "api/program.h"
#include "thunks/drawing.h"
#include "thunks/timers.h"

Status read_debug_settings(const troupe_runtime_options *options, DebugSettings *out_settings) {
  *out_settings = (DebugSettings){options->trace ? options->trace : read_variable("TROUPE_TRACE"),
                                  options->profile, options->find_nan};
  return read_switch("TROUPE_FIND_NAN", &out_settings->finds_nan);
}

troupe_error *troupe_flush_trace(troupe_runtime *runtime) {
  REQUIRE(runtime);
  return trace_flush(runtime->debugging.trace);
}

// The one that was last run, of a program with dynamic sizes. The caller releases it.
static Status find_compilation(troupe_program *program, Compilation **out_compilation) {
  pthread_mutex_lock(&program->cache_lock);
  Compilation *compilation = program->compilation ? program->compilation : program->cache[0];
  *out_compilation = compilation ? compilation_retain(compilation) : NULL;
  pthread_mutex_unlock(&program->cache_lock);
  return compilation ? NULL
                     : status_error(STATUS_UNSUPPORTED,
                                    "a program with dynamic parameter sizes is compiled only when it is run");
}

static void visit_timers(const Timers *timers, troupe_profile_visitor visit, void *context) {
  FOR_EACH (timer, timers->list) {
    troupe_thunk_time time = {timer->name, timer->description, timer->turns, timer->time};
    FOR_EACH (slice, timer->thunk->slices) {
      time.bytes += slice.size;
    }
    visit(context, &time);
  }
}

troupe_error *troupe_program_profile(troupe_program *program, troupe_device *device,
                                     troupe_profile_visitor visit, void *context) {
  REQUIRE(program);
  REQUIRE(device);
  REQUIRE(visit);
  TRY(program_check_device(program, device));
  if (!device->stopwatch) {
    return status_error(STATUS_INVALID_ARGUMENT, "the runtime was opened without the `profile` option");
  }
  Compilation *compilation;
  TRY(find_compilation(program, &compilation));
  const Timers *timers = compilation_for(compilation, device)->loads[device->index].timers;
  if (timers) {
    visit_timers(timers, visit, context);
  }
  compilation_release(compilation);
  return NULL;
}

troupe_error *troupe_program_draw(troupe_program *program, troupe_text_writer write, void *context) {
  REQUIRE(program);
  REQUIRE(write);
  Compilation *compilation;
  TRY(find_compilation(program, &compilation));
  Status status = future_wait(compilation->future, NO_DEADLINE);
  if (!status) {
    Text drawing = {0};
    executable_draw(&drawing, compilation->executable);
    write(context, text_string(&drawing));
    text_free(&drawing);
  }
  compilation_release(compilation);
  return status;
}
