#include "tests/saved/inert.h"

#include <string.h>

#include "actors/saved_program.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "device/cuda/platform.h"

enum { DEVICE_COUNT = 2, LARGEST_ALLOCATION = 16 << 20, TIME_LIMIT = 2 * 1000 * 1000 };

static Status describe_compiler(const Target *target, Text *description) {
  (void)target;
  text_append(description, "inert");
  return NULL;
}

static Status compile(const Target *target, const char *source, Text *binary) {
  (void)source;
  return describe_compiler(target, binary);
}

static Status load_module(Device *device, const void *binary, size_t size, void **out_module) {
  (void)binary;
  (void)size;
  *out_module = device;
  return NULL;
}

static void unload_module(Device *device, void *module) {
  (void)device;
  (void)module;
}

static Status load_kernel(Device *device, void *module, const Kernel *kernel, void **out_entry) {
  (void)device;
  (void)kernel;
  *out_entry = module;
  return NULL;
}

static Status launch(Device *device, const Kernel *kernel, void *entry, void *const *arguments) {
  (void)device;
  (void)kernel;
  (void)entry;
  (void)arguments;
  return NULL;
}

static Status open_device(int ordinal, int count, Device **out_device) {
  TRY(cpu_platform.open(ordinal, count, out_device));
  ((CpuDevice *)*out_device)->launch = launch;
  (*out_device)->pooled_from = INT64_MAX; // So that ASan sees the end of each allocation.
  return NULL;
}

static void *reserve(Device *device, MemoryKind kind, int64_t size) {
  void *memory = size <= LARGEST_ALLOCATION ? cpu_platform.reserve(device, kind, size) : NULL;
  return memory ? memset(memory, 0, size) : NULL;
}

__attribute__((constructor)) static void register_inert(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "inert";
  platform.open = open_device;
  platform.reserve = reserve;
  platform.find_target = cuda_platform.find_target;
  platform.describe_compiler = describe_compiler;
  platform.compile = compile;
  platform.load_module = load_module;
  platform.unload_module = unload_module;
  platform.load_kernel = load_kernel;
  platform_register(&platform);
}

troupe_error *inert_open(troupe_runtime **out_runtime) {
  return troupe_open(
      &TROUPE_OPTIONS(troupe_runtime_options, .platform = "inert", .device_count = DEVICE_COUNT),
      out_runtime);
}

static void serve_zeros(void *context, troupe_item *item) {
  (void)context;
  for (int leaf = 0; item->direction == TROUPE_INFEED && leaf < item->leaf_count; leaf++) {
    size_t size = troupe_shape_bytes(item->leaves[leaf].shape);
    if (size > 0) {
      memset(item->leaves[leaf].data, 0, size);
    }
  }
  troupe_item_finish(item, NULL);
}

static Status upload_zeros(troupe_device *device, troupe_leaves leaves, troupe_buffer **out_buffers) {
  static char zeros[LARGEST_ALLOCATION];
  for (int leaf = 0; leaf < leaves.count; leaf++) {
    if (troupe_shape_bytes(leaves.shapes[leaf]) > sizeof zeros) {
      return status_error(STATUS_OUT_OF_MEMORY, "too large to try");
    }
    TRY(troupe_upload(device, &(troupe_array){leaves.shapes[leaf], zeros}, &out_buffers[leaf], NULL));
  }
  return NULL;
}

// `buffers` has room for each device's arguments and then its results.
static Status run_on_zeros(troupe_runtime *runtime, troupe_program *program, troupe_buffer **buffers) {
  const troupe_signature *signature = troupe_program_signature(program);
  int arguments = signature->parameters.count;
  int results = signature->results.count;
  troupe_run_options options =
      TROUPE_OPTIONS(troupe_run_options, .time_limit = TIME_LIMIT, .feed_handler = serve_zeros);
  troupe_participant participants[DEVICE_COUNT];
  troupe_future *done[DEVICE_COUNT] = {0};
  for (int number = 0; number < DEVICE_COUNT; number++, buffers += arguments + results) {
    TRY(upload_zeros(troupe_device_at(runtime, number), signature->parameters, buffers));
    participants[number] = (troupe_participant){&options, buffers, buffers + arguments, &done[number]};
  }
  int count = signature->replica_count * signature->partition_count > 1 ? DEVICE_COUNT : 1;
  TRY(troupe_run_across(program, participants, count, arguments, results));
  for (int number = 0; number < count; number++) {
    status_free(troupe_wait(done[number], TROUPE_FOREVER));
    troupe_future_free(done[number]);
  }
  return NULL;
}

bool inert_try_file(troupe_runtime *runtime, const void *bytes, size_t size) {
  if (size < FILE_HEADER_BYTES) {
    return false;
  }
  Text file = {0};
  text_append_bytes(&file, bytes, size);
  saved_program_seal(&file);
  troupe_program *program = NULL;
  status_free(troupe_deserialise(runtime, file.bytes, file.length, &program));
  text_free(&file);
  if (!program) {
    return false;
  }
  const troupe_signature *signature = troupe_program_signature(program);
  size_t count = DEVICE_COUNT * ((size_t)signature->parameters.count + signature->results.count);
  troupe_buffer **buffers = (troupe_buffer **)memory_allocate(count * sizeof(troupe_buffer *));
  status_free(run_on_zeros(runtime, program, buffers));
  for (size_t position = 0; position < count; position++) {
    troupe_buffer_free(buffers[position]);
  }
  memory_free((void *)buffers);
  troupe_program_free(program);
  return true;
}
