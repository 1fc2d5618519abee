#include <stdio.h>
#include <unistd.h>

#include "base/memory.h"
#include "device/cpu/cpu.h"

enum {
  IMMEDIATE_WORK = 1 << 16,
  // jemalloc gives larger blocks back to the system when they are freed, and new pages are slow to touch.
  POOLED_FROM_BYTES = 4 << 20,
};

static Status count_devices(int *out_count) {
  *out_count = 1;
  return NULL;
}

static Device *create_device(TargetKind kind, const char *name) {
  CpuDevice *cpu = memory_allocate(sizeof *cpu);
  cpu->launch = cpu_launch;
  cpu->immediate_work = IMMEDIATE_WORK;
  Device *device = &cpu->base;
  device->target = cpu_own_target();
  device->target.kind = kind;
  snprintf(device->name, sizeof device->name, "%s %s", device->target.architecture, name);
  device->memory_bytes = host_memory_bytes();
  device->is_host = true;
  device->reaches_peers = true;
  device->pooled_from = POOLED_FROM_BYTES;
  return device;
}

static Status open_cpu(int ordinal, int count, Device **out_device) {
  (void)ordinal;
  (void)count;
  *out_device = create_device(TARGET_CPU, "CPU");
  return NULL;
}

static Status open_interpreter(int ordinal, int count, Device **out_device) {
  (void)ordinal;
  (void)count;
  *out_device = create_device(TARGET_INTERPRETER, "interpreter");
  return NULL;
}

static void close_device(Device *device) {
  memory_free(device);
}

static void *reserve(Device *device, MemoryKind kind, int64_t size) {
  (void)device;
  (void)kind;
  return memory_try_allocate(size);
}

static void release(Device *device, MemoryKind kind, void *piece) {
  (void)device;
  (void)kind;
  memory_free(piece);
}

#define HOST_FUNCTIONS                                                                                       \
  .count = count_devices, .close = close_device, .reserve = reserve, .release = release,                     \
  .create_stream = cpu_create_stream, .destroy_stream = cpu_destroy_stream, .synchronize = cpu_synchronize,  \
  .notify = cpu_notify, .create_event = cpu_create_event, .destroy_event = cpu_destroy_event,                \
  .record_event = cpu_record_event, .query_event = cpu_query_event,                                          \
  .synchronize_event = cpu_synchronize_event, .wait_for_event = cpu_wait_for_event, .copy = cpu_copy,        \
  .describe_compiler = cpu_describe_compiler, .compile = cpu_compile, .load_module = cpu_load_module,        \
  .unload_module = cpu_unload_module, .load_kernel = cpu_load_kernel, .find_routine = cpu_find_routine,      \
  .check_target = cpu_check_target, .record = cpu_record, .replay = cpu_replay,                              \
  .destroy_recording = cpu_destroy_recording

const Platform cpu_platform = {
    .name = "cpu", .open = open_cpu, .find_target = cpu_find_target, HOST_FUNCTIONS};
const Platform interpreter_platform = {.name = "interpreter", .open = open_interpreter, HOST_FUNCTIONS};
