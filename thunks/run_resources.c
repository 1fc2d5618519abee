// What a run takes when it is made, and gives back when it is destroyed.
#include <string.h>

#include "base/memory.h"
#include "thunks/run_state.h"

static bool shares_temporary(const LoadedExecutable *loaded) {
  return loaded->steps.count == 1 && loaded->steps.items[0]->kind == STEP_SEGMENT;
}

static Status take_temporary(Run *run) {
  LoadedExecutable *loaded = run->loaded;
  run->temporary = loaded->shared_temporary;
  if (!run->temporary) {
    TRY(device_allocate(loaded->device, MEMORY_DEVICE, loaded->temporary_bytes, &run->temporary));
    run->temporary->label = &loaded->temporary_label;
  }
  if (shares_temporary(loaded)) {
    loaded->shared_temporary = run->temporary;
    loaded->sharers++;
  }
  run->bases[TEMPORARY_BASE] = run->temporary->address;
  return NULL;
}

static void give_back_temporary(Run *run) {
  LoadedExecutable *loaded = run->loaded;
  if (run->temporary && (!shares_temporary(loaded) || --loaded->sharers == 0)) {
    device_free(run->temporary);
    loaded->shared_temporary = NULL;
  }
}

static Status take_resources(Run *run) {
  LoadedExecutable *loaded = run->loaded;
  TRY(item_leaves_allocate(&run->item_leaves, loaded, run->bases));
  if (loaded->temporary_bytes) {
    TRY(take_temporary(run));
  }
  if (loaded->needs_control || loaded->executable->module->takes_device_number) {
    int64_t bytes = FIRST_PORT_OFFSET + loaded->executable->port_bytes;
    TRY(device_allocate(loaded->device, MEMORY_PINNED, bytes, &run->signals));
    run->bases[CONTROL_BASE] = memset(run->signals->address, 0, bytes);
  }
  run->bases[CONSTANT_BASE] = loaded->constants ? loaded->constants->address : NULL;
  return run->platform->create_event(loaded->device, &run->fence);
}

Status run_create(LoadedExecutable *loaded, Stream *stream, void *const *arguments, void *const *results,
                  Run **out_run) {
  Run *run = memory_allocate(sizeof *run + loaded->base_count * sizeof(void *));
  run->loaded = loaded;
  run->platform = loaded->device->platform;
  run->stream = stream;
  int argument_count = loaded->executable->parameters.count;
  for (int position = 0; position < loaded->first_item_base - FIRST_PARAMETER_BASE; position++) {
    run->bases[FIRST_PARAMETER_BASE + position] =
        position < argument_count ? arguments[position] : results[position - argument_count];
  }
  run->failure = take_resources(run);
  if (run->failure) {
    return run_destroy(run);
  }
  *out_run = run;
  return NULL;
}

Status run_destroy(Run *run) {
  event_release(run->fence);
  give_back_temporary(run);
  device_free(run->signals);
  device_free(run->device_number);
  trader_destroy(run->trader);
  item_leaves_free(&run->item_leaves);
  memory_free(run->turns);
  ports_destroy(run->ports);
  memory_free(run->leaves.items);
  Status failure = run->failure;
  memory_free(run);
  return failure;
}

Status run_join(Run *run, Member *member) {
  const Executable *executable = run->loaded->executable;
  TRY(trader_create(run->loaded, run->stream, run->bases, member, &run->trader));
  if (executable->module->takes_device_number) {
    int32_t *number = &signals_of(run)->device_number;
    *number = member_number(member);
    TRY(device_allocate(run->loaded->device, MEMORY_DEVICE, sizeof *number, &run->device_number));
    run->bases[FIRST_PARAMETER_BASE + executable->parameters.count - 1] = run->device_number->address;
    TRY(run->platform->copy(run->stream, run->device_number->address, number, sizeof *number));
  }
  run->member = member;
  member_join(member);
  return NULL;
}
