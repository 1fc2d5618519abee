#include "thunks/timers.h"

#include "thunks/steps.h"

static Timer *timer_for(const LoadedExecutable *loaded, const Thunk *thunk) {
  Timers *timers = loaded->timers;
  Timer *timer = map_get_by_pointer(&timers->by_thunk, thunk);
  if (timer) {
    return timer;
  }
  Text description = {0};
  thunk_describe(&description, loaded->executable, thunk);
  timer = ARENA_NEW(loaded->arena, Timer, 1);
  timer->thunk = thunk;
  timer->name = thunk->label && *thunk->label ? thunk->label : thunk_kind_name(thunk->kind);
  timer->description = arena_format(loaded->arena, "%s", text_string(&description));
  text_free(&description);
  VECTOR_PUSH(loaded->arena, timers->list, timer);
  map_put_by_pointer(&timers->by_thunk, thunk, timer);
  return timer;
}

// A stamp that is said to write what a command names cannot pass that command.
static void keep_in_order(Arena *arena, Command *stamp, const Command *neighbour) {
  FOR_EACH (span, neighbour->spans) {
    if (span.size > 0) {
      span.written = true;
      VECTOR_PUSH(arena, stamp->spans, span);
      return;
    }
  }
}

static void add_stamp(const LoadedExecutable *loaded, Commands *timed, Timer *timer, const Command *next) {
  Command stamp = stopwatch_stamp(loaded->timers->stopwatch, loaded->arena, timer);
  if (timed->count > 0) {
    keep_in_order(loaded->arena, &stamp, &timed->items[timed->count - 1]);
  }
  if (next) {
    keep_in_order(loaded->arena, &stamp, next);
  }
  VECTOR_PUSH(loaded->arena, *timed, stamp);
}

// The time after the commands goes to `outer`, so a loop's own time is what passes between its turns.
static void add_timed_commands(const LoadedExecutable *loaded, Commands *timed, Commands commands,
                               Timer *outer) {
  FOR_EACH (command, commands) {
    Timer *timer = command.source ? timer_for(loaded, command.source) : NULL;
    FOR_EACH (body, command.bodies) {
      command.bodies.items[body_position] = (Commands){0};
      add_timed_commands(loaded, &command.bodies.items[body_position], body, timer);
    }
    if (timer) {
      add_stamp(loaded, timed, timer, &command);
    }
    VECTOR_PUSH(loaded->arena, *timed, command);
  }
  add_stamp(loaded, timed, outer, NULL);
}

static Status time_step(LoadedExecutable *loaded, Step *step, Timer *whole) {
  const Platform *platform = loaded->device->platform;
  TRY(stopwatch_prepare(loaded->timers->stopwatch));
  platform->destroy_recording(step->recording);
  step->recording = NULL;
  Commands timed = {0};
  add_stamp(loaded, &timed, whole, NULL);
  add_timed_commands(loaded, &timed, step->script.commands, NULL);
  step->script.commands = timed;
  return platform->record(loaded->device->spare_stream, &step->script, &step->recording);
}

// The stamps of two streams would race for the stopwatch's log.
static bool may_run_aside(const LoadedExecutable *loaded, const Step *step) {
  return step->kind == STEP_EXCHANGE && loaded->device->network;
}

Status timers_attach(LoadedExecutable *loaded, Stopwatch *stopwatch) {
  loaded->timers = ARENA_NEW(loaded->arena, Timers, 1);
  *loaded->timers = (Timers){stopwatch, .by_thunk.arena = loaded->arena};
  Timer *whole = ARENA_NEW(loaded->arena, Timer, 1);
  whole->name = loaded->executable->module->name;
  Status status = NULL;
  pthread_mutex_lock(&loaded->device->spare_lock);
  FOR_EACH (step, loaded->steps) {
    if (step->kind == STEP_HOST_CALL || step->kind == STEP_INTERPRET) {
      timer_for(loaded, step->thunk);
    } else if (step->recording && !may_run_aside(loaded, step) && !status) {
      status = time_step(loaded, step, whole);
    }
  }
  pthread_mutex_unlock(&loaded->device->spare_lock);
  return status_context(status, "cannot time the program's thunks");
}

void timers_note_host_step(const LoadedExecutable *loaded, const Thunk *thunk, int64_t start) {
  Timer *timer = loaded->timers ? map_get_by_pointer(&loaded->timers->by_thunk, thunk) : NULL;
  if (timer) {
    stopwatch_note_host_work(loaded->timers->stopwatch, timer, start);
  }
}
