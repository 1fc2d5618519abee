// Runtimes and devices.
#include "actors/runtime.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "actors/health.h"
#include "actors/replicas.h"
#include "api/arguments.h"
#include "api/debugging.h"
#include "api/latency_settings.h"
#include "api/memory_settings.h"
#include "api/processes.h"
#include "base/dlpack.h"
#include "base/integers.h"
#include "base/memory.h"

static Status choose_device_count(int given, int *out_count) {
  const char *variable = given ? NULL : read_variable("TROUPE_DEVICE_COUNT");
  char *end = NULL;
  long count = variable ? strtol(variable, &end, DECIMAL) : given;
  if (variable && (*end || count < 1 || count > MOST_DEVICES)) {
    return status_error(STATUS_INVALID_ARGUMENT, "TROUPE_DEVICE_COUNT is \"%s\", not a number from 1 to %d",
                        variable, MOST_DEVICES);
  }
  if (count < 0 || count > MOST_DEVICES) {
    return status_error(STATUS_INVALID_ARGUMENT, "the device count is %ld, not a number from 1 to %d", count,
                        MOST_DEVICES);
  }
  *out_count = (int)count;
  return NULL;
}

static troupe_device_info *describe_devices(const Devices *devices) {
  troupe_device_info *descriptions = memory_allocate(sizeof *descriptions * (size_t)devices->count);
  for (int index = 0; index < devices->count; index++) {
    const Device *device = devices->items[index];
    descriptions[index] =
        (troupe_device_info){.index = index,
                             .name = device->name,
                             .architecture = device->target.architecture,
                             .processors = device->target.processors,
                             .memory_bytes = device->memory_bytes,
                             .platform = device->platform->name,
                             .card = device->dlpack_type == DLPACK_CUDA ? device->card : -1};
  }
  return descriptions;
}

troupe_error *troupe_open(const troupe_runtime_options *options, troupe_runtime **out_runtime) {
  REQUIRE(out_runtime);
  troupe_runtime_options settings = {0};
  TRY(read_options(options, &settings, sizeof settings));
  int device_count = 0;
  TRY(choose_device_count(settings.device_count, &device_count));
  const char *platform = settings.platform ? settings.platform : read_variable("TROUPE_PLATFORM");
  if (settings.chosen_device_count < 0 || (settings.chosen_device_count > 0 && !settings.chosen_devices)) {
    return status_error(STATUS_INVALID_ARGUMENT, "the chosen devices are NULL, or their count is negative");
  }
  LatencySettings latency;
  TRY(read_latency_settings(&settings, &latency));
  MemoryPolicy policy;
  TRY(read_memory_settings(&settings, &policy));
  TRY(memory_check());
  DebugSettings debugging;
  TRY(read_debug_settings(&settings, &debugging));
  WorldSettings world;
  TRY(read_world_settings(&settings, &world));
  Runtime *runtime;
  TRY(runtime_open(
      (DeviceChoice){platform, device_count, settings.chosen_devices, settings.chosen_device_count}, &latency,
      &runtime));
  Status status = world_join(&world, runtime->devices, &runtime->world);
  status = status ? status : debugging_start(runtime, debugging);
  if (status) {
    runtime_close(runtime);
    return status;
  }
  FOR_EACH (device, runtime->devices) {
    device_set_memory_policy(device, policy);
  }
  runtime->has_allocator = policy.allocator.allocate;
  runtime->device_descriptions = describe_devices(&runtime->devices);
  *out_runtime = runtime;
  return NULL;
}

void troupe_close(troupe_runtime *runtime) {
  if (runtime) {
    runtime_close(runtime);
  }
}

const char *troupe_platform(const troupe_runtime *runtime) {
  return runtime->devices.items[0]->platform->name;
}

int troupe_device_count(const troupe_runtime *runtime) {
  return runtime->devices.count;
}

troupe_device *troupe_device_at(troupe_runtime *runtime, int index) {
  return index >= 0 && index < runtime->devices.count ? &runtime->stations[index] : NULL;
}

const troupe_device_info *troupe_device_describe(const troupe_device *device) {
  const troupe_device_info *descriptions = device->runtime->device_descriptions;
  return &descriptions[device->index];
}

troupe_runtime *troupe_device_runtime(const troupe_device *device) {
  return device->runtime;
}

// Both structs start with the caller's size.
static Status write_report(void *report, const void *whole, size_t whole_size) {
  size_t size = *(const size_t *)report;
  if (size < sizeof size) {
    return status_error(STATUS_INVALID_ARGUMENT, "the statistics have no `struct_size`");
  }
  memcpy(report, whole, size < whole_size ? size : whole_size);
  return NULL;
}

troupe_error *troupe_device_memory(troupe_device *device, troupe_memory_statistics *statistics) {
  REQUIRE(device);
  REQUIRE(statistics);
  TRY(actor_ask(&device->actor, MESSAGE_SETTLE));
  MemoryStatistics counts = device_memory_statistics(device->device, MEMORY_DEVICE);
  troupe_memory_statistics all = {.struct_size = statistics->struct_size,
                                  .bytes_in_use = counts.bytes_in_use,
                                  .peak_bytes_in_use = counts.peak_bytes_in_use,
                                  .bytes_reserved = counts.bytes_reserved,
                                  .largest_allocation = counts.largest_allocation,
                                  .allocation_count = counts.allocation_count};
  return write_report(statistics, &all, sizeof all);
}

troupe_error *troupe_device_counters(troupe_device *device, troupe_counters *counters) {
  REQUIRE(device);
  REQUIRE(counters);
  MemoryStatistics memory = device_memory_statistics(device->device, MEMORY_DEVICE);
  troupe_counters all = {.struct_size = counters->struct_size,
                         .queue_depth = device->unfinished_jobs,
                         .bytes_in_use = memory.bytes_in_use,
                         .peak_bytes_in_use = memory.peak_bytes_in_use,
                         .finished_runs = device->counters.finished_runs,
                         .busy_time = counters_busy_time(&device->counters),
                         .bytes_moved = device->device->bytes_received};
  return write_report(counters, &all, sizeof all);
}

troupe_error *troupe_device_health(troupe_device *device) {
  REQUIRE(device);
  check_health(device->runtime);
  return status_copy(device->fault);
}

troupe_error *troupe_device_trim(troupe_device *device) {
  REQUIRE(device);
  replicas_drop(device);
  TRY(actor_ask(&device->actor, MESSAGE_SETTLE));
  // The constants of freed programs go when they are unloaded.
  TRY(actor_ask(&device->loader, MESSAGE_SETTLE));
  device_trim_memory(device->device);
  return NULL;
}

void troupe_device_interrupt(troupe_device *device, int64_t age) {
  int milliseconds = (int)smaller(larger(age, 0) / NANOSECONDS_PER_MILLISECOND, INT_MAX);
  actor_tell(&device->actor, (Message){MESSAGE_INTERRUPT, milliseconds});
}
