#include "thunks/load.h"

#include "base/integers.h"
#include "device/transfer.h"
#include "thunks/steps.h"

static Status load_module(LoadedExecutable *loaded, const Binary *binary, void **out_handle) {
  LoadedModule *module = NULL;
  TRY(module_acquire(loaded->device, binary, &module));
  VECTOR_PUSH(loaded->arena, loaded->modules, module);
  *out_handle = module->handle;
  return NULL;
}

Status load_support(LoadedExecutable *loaded, const Build *build, const char *source, void **out_module) {
  const Binary *binary = build_support_binary(build, source);
  return binary ? load_module(loaded, binary, out_module) : NULL;
}

static Status load_kernels(LoadedExecutable *loaded, const Build *build) {
  Device *device = loaded->device;
  const Executable *executable = loaded->executable;
  loaded->entries = ARENA_NEW(loaded->arena, void *, executable->kernels.count);
  for (int position = 0; position < executable->kernels.count; position++) {
    void *module = NULL;
    TRY(load_module(loaded, build_kernel_binary(build, position), &module));
    TRY(device->platform->load_kernel(device, module, &executable->kernels.items[position],
                                      &loaded->entries[position]));
  }
  return load_support(loaded, build, device->platform->support_source, &loaded->support);
}

static Status load_constants(LoadedExecutable *loaded) {
  const Executable *executable = loaded->executable;
  loaded->constant_offsets = ARENA_NEW(loaded->arena, int64_t, executable->constants.count);
  int64_t size = 0;
  FOR_EACH (constant, executable->constants) {
    loaded->constant_offsets[constant_position] = size;
    size += round_up(constant.size, ALLOCATION_ALIGNMENT);
  }
  if (!size) {
    return NULL;
  }
  TRY(device_allocate(loaded->device, MEMORY_DEVICE, size, &loaded->constants));
  loaded->constants->label = &loaded->constants_label;
  FOR_EACH (constant, executable->constants) {
    char *address = (char *)loaded->constants->address + loaded->constant_offsets[constant_position];
    TRY(transfer_to_device(loaded->device->spare_stream, address, constant.bytes, constant.size));
  }
  return NULL;
}

static Status load_parts(LoadedExecutable *loaded, const Build *build) {
  TRY(load_kernels(loaded, build));
  TRY(load_constants(loaded));
  TRY(steps_create(loaded, build));
  Device *device = loaded->device;
  FOR_EACH (step, loaded->steps) {
    bool reads_rows = step->kind == STEP_EXCHANGE && step->script.commands.count > 0;
    if (step->kind == STEP_SEGMENT || step->kind == STEP_RESUMABLE || reads_rows) {
      TRY(device->platform->record(device->spare_stream, &step->script, &step->recording));
    }
  }
  bool needs_side_stream = loaded->executable->widest_exchange > 0 && !device->side_stream;
  return needs_side_stream ? device->platform->create_stream(device, &device->side_stream) : NULL;
}

Status executable_load(const Build *build, Device *device, LoadedExecutable **out_loaded) {
  if (device->is_stand_in) {
    return status_error(STATUS_UNSUPPORTED, "a %s can compile and save programs, but not run them",
                        device->name);
  }
  const Executable *executable = build_executable(build);
  Arena *arena = arena_create();
  LoadedExecutable *loaded = ARENA_NEW(arena, LoadedExecutable, 1);
  int first_item_base = FIRST_PARAMETER_BASE + executable->parameters.count + executable->results.count;
  int first_row_base = first_item_base + executable->item_sizes.count;
  *loaded =
      (LoadedExecutable){arena,          executable,     device, first_row_base + executable->widest_exchange,
                         first_row_base, first_item_base};
  loaded->constants_label = (MemoryLabel){"the constants", executable->module->name};
  loaded->temporary_label = (MemoryLabel){"the temporaries", executable->module->name};
  pthread_mutex_lock(&device->spare_lock);
  Status status = load_parts(loaded, build);
  pthread_mutex_unlock(&device->spare_lock);
  if (status) {
    executable_unload(loaded);
    return status_context(status, "cannot load the program");
  }
  *out_loaded = loaded;
  return NULL;
}

void executable_unload(LoadedExecutable *loaded) {
  if (!loaded) {
    return;
  }
  Device *device = loaded->device;
  pthread_mutex_lock(&device->spare_lock);
  FOR_EACH (step, loaded->steps) {
    if (step->recording) {
      device->platform->destroy_recording(step->recording);
    }
  }
  FOR_EACH (call, loaded->calls) {
    if (call->routine->release) {
      call->routine->release(call);
    }
  }
  FOR_EACH (module, loaded->modules) {
    module_release(device, module);
  }
  pthread_mutex_unlock(&device->spare_lock);
  device_free(loaded->constants);
  arena_destroy(loaded->arena);
}
