// The CPU's table, with the parts replaced that make a GPU different.
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "tests/shim/scheduler.h"
#include "tests/shim/shim.h"

enum { MOST_THREADS = 1024 };

// An H100 with few multiprocessors.
static const Target TARGET = {
    .kind = TARGET_GPU,
    .dialect = shim_dialect,
    .architecture = "sm_90",
    .processors = 4,
    .shared_bytes = 227 << 10,
    .largest_cluster = 16,
    // So short that even the loops of tests yield.
    .time_slice = 1000,
    .layers = {.widest_head = 256, .least_scores = 1, .least_patch_elements = 1 << 10}};

typedef struct {
  CpuDevice base;
  pthread_mutex_t lock;
  Scheduler *scheduler;
} ShimDevice;

static Status launch(Device *device, const Kernel *kernel, void *entry, void *const *arguments) {
  ShimDevice *shim = (ShimDevice *)device;
  pthread_mutex_lock(&shim->lock);
  Status status = scheduler_run(shim->scheduler, kernel, (void (*)(void))entry, arguments);
  pthread_mutex_unlock(&shim->lock);
  return status;
}

static Status open_device(int ordinal, int count, Device **out_device) {
  Device *host = NULL;
  TRY(cpu_platform.open(ordinal, count, &host));
  const char *seed = getenv("TROUPE_SHIM_SEED");
  ShimDevice *shim = memory_allocate(sizeof *shim);
  // No work is done at once, and every allocation is new memory.
  *shim = (ShimDevice){{.base = {.target = TARGET,
                                 .name = "GPU shim",
                                 .memory_bytes = host->memory_bytes,
                                 .reaches_peers = true,
                                 .pooled_from = INT64_MAX},
                        .launch = launch},
                       PTHREAD_MUTEX_INITIALIZER,
                       scheduler_create(seed ? strtoull(seed, NULL, 0) : 1)};
  cpu_platform.close(host);
  *out_device = &shim->base.base;
  return NULL;
}

static void close_device(Device *device) {
  scheduler_destroy(((ShimDevice *)device)->scheduler);
  memory_free(device);
}

static void *reserve(Device *device, MemoryKind kind, int64_t size) {
  void *memory = cpu_platform.reserve(device, kind, size);
  return memory ? memset(memory, POISON_BYTE, size) : NULL;
}

static const char *broken_limit(const Kernel *kernel) {
  if (kernel->threads < 1 || kernel->threads > MOST_THREADS || kernel->blocks < 1 ||
      kernel->blocks > INT32_MAX) {
    return "threads or blocks";
  }
  if (kernel->shared_bytes > TARGET.shared_bytes) {
    return "shared memory";
  }
  if (kernel->cluster_blocks < 1 || kernel->cluster_blocks > TARGET.largest_cluster ||
      kernel->blocks % kernel->cluster_blocks) {
    return "clusters";
  }
  // A kernel's registers may leave room for only one block on each multiprocessor.
  return kernel->cooperative && kernel->blocks > TARGET.processors ? "cooperative blocks" : NULL;
}

static Status load_kernel(Device *device, void *module, const Kernel *kernel, void **out_entry) {
  const char *limit = broken_limit(kernel);
  if (limit) {
    return status_error(STATUS_INTERNAL, "the kernel %s breaks a GPU's limit on %s", kernel->name, limit);
  }
  return cpu_load_kernel(device, module, kernel, out_entry);
}

static const Routine *find_routine(LibraryRoutine routine) {
  switch (routine) {
  case LIBRARY_MATRIX_PRODUCT:
    return &shim_matrix_product;
  case LIBRARY_ATTENTION:
  case LIBRARY_ATTENTION_GRADIENT:
    return &shim_attention;
  case LIBRARY_CONVOLUTION:
    return &shim_convolution;
  default:
    return cpu_find_routine(routine);
  }
}

__attribute__((constructor)) static void register_shim(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "shim";
  platform.open = open_device;
  platform.close = close_device;
  platform.reserve = reserve;
  platform.describe_compiler = shim_describe_compiler;
  platform.compile = shim_compile;
  platform.load_kernel = load_kernel;
  platform.find_routine = find_routine;
  platform.record = shim_record;
  platform.replay = shim_replay;
  platform.destroy_recording = shim_destroy_recording;
  platform_register(&platform);
}
