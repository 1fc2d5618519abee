// Devices and their memory. A whole card uses its primary context, which it shares with other libraries.
#include "device/cuda/platform.h"

#include "base/dlpack.h"
#include "base/memory.h"
#include "device/cuda/cuda.h"
#include "device/cuda/nccl.h"
#include "device/cuda/slices.h"
#include "device/cuda/support_kernels.h"

bool cuda_enter_context(Device *device) {
  return driver.cuCtxPushCurrent(((CudaDevice *)device)->context) == CUDA_SUCCESS;
}

void cuda_leave_context(const bool *entered) {
  CUcontext context = NULL;
  if (*entered) {
    driver.cuCtxPopCurrent(&context);
  }
}

static Status count_devices(int *out_count) {
  TRY(driver_start());
  TRY(DRIVER(cuDeviceGetCount, out_count));
  return *out_count ? NULL : status_error(STATUS_UNAVAILABLE, "the NVIDIA driver finds no GPU");
}

static Status attach_card(CudaDevice *device, int ordinal) {
  size_t memory_bytes = 0;
  TRY(DRIVER(cuDeviceGet, &device->card, ordinal));
  TRY(DRIVER(cuDeviceGetName, device->base.name, sizeof device->base.name, device->card));
  TRY(DRIVER(cuDeviceTotalMem, &memory_bytes, device->card));
  device->base.memory_bytes = (int64_t)memory_bytes;
  TRY(cuda_describe_card(device->card, &device->base.target));
  device->base.dlpack_type = DLPACK_CUDA;
  device->base.card = ordinal;
  TRY(DRIVER(cuDevicePrimaryCtxRetain, &device->primary_context, device->card));
  device->context = device->primary_context;
  return NULL;
}

static void destroy_contents(CudaDevice *device) {
  USE_CONTEXT(&device->base);
  library_context_destroy(&device->products);
  library_context_destroy(&device->layers);
  cuda_destroy_idle_events(device);
}

static void close_device(Device *device) {
  CudaDevice *own = (CudaDevice *)device;
  destroy_contents(own);
  if (own->slice) {
    driver.cuGreenCtxDestroy(own->slice);
  }
  driver.cuDevicePrimaryCtxRelease(own->card);
  memory_free(own);
}

// The devices are dealt out to the cards in turn. A card that gets several is cut into slices.
static Status open_device(int ordinal, int count, Device **out_device) {
  int card_count = 0;
  TRY(count_devices(&card_count));
  CudaDevice *device = memory_allocate(sizeof *device);
  *device = (CudaDevice){.events_lock = PTHREAD_MUTEX_INITIALIZER};
  Status status = attach_card(device, ordinal % card_count);
  if (status) {
    memory_free(device);
    return status;
  }
  device->base.reaches_peers = card_count == 1;
  int slice_count = count / card_count + (ordinal % card_count < count % card_count);
  // NCCL refuses two ranks on one card.
  device->base.network = slice_count > 1 ? NULL : &nccl_network;
  status = slice_count > 1 ? slice_create(device, ordinal / card_count, slice_count) : NULL;
  if (status) {
    close_device(&device->base);
    return status;
  }
  *out_device = &device->base;
  return NULL;
}

// After a fault, every call that could reach the card reports it.
static Status find_fault(Device *device) {
  USE_CONTEXT(device);
  Status status = driver_status(driver.cuStreamQuery(NULL), "earlier work");
  if (status_code(status) == STATUS_DEVICE_FAULT) {
    return status;
  }
  status_free(status);
  return NULL;
}

static void *reserve(Device *device, MemoryKind kind, int64_t size) {
  USE_CONTEXT(device);
  if (kind == MEMORY_PINNED) {
    void *piece = NULL;
    unsigned flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
    return driver.cuMemHostAlloc(&piece, size, flags) == CUDA_SUCCESS ? piece : NULL;
  }
  CUdeviceptr piece = 0;
  return driver.cuMemAlloc(&piece, size) == CUDA_SUCCESS ? (void *)piece : NULL;
}

static void release(Device *device, MemoryKind kind, void *piece) {
  USE_CONTEXT(device);
  if (kind == MEMORY_PINNED) {
    driver.cuMemFreeHost(piece);
  } else {
    driver.cuMemFree((CUdeviceptr)piece);
  }
}

static int64_t free_bytes(Device *device) {
  USE_CONTEXT(device);
  size_t left = 0;
  size_t total = 0;
  driver.cuMemGetInfo(&left, &total);
  return (int64_t)left;
}

const Platform cuda_platform = {
    .name = "cuda",
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .find_fault = find_fault,
    .reserve = reserve,
    .release = release,
    .free_bytes = free_bytes,
    .check_foreign_memory = cuda_check_foreign_memory,
    .mark_foreign_stream = cuda_mark_foreign_stream,
    .hold_foreign_stream = cuda_hold_foreign_stream,
    .native_stream = cuda_native_stream,
    .call_in_context = cuda_call_in_context,
    .create_stream = cuda_create_stream,
    .destroy_stream = cuda_destroy_stream,
    .synchronize = cuda_synchronize,
    .notify = cuda_notify,
    .create_event = cuda_create_event,
    .destroy_event = cuda_destroy_event,
    .record_event = cuda_record_event,
    .query_event = cuda_query_event,
    .synchronize_event = cuda_synchronize_event,
    .wait_for_event = cuda_wait_for_event,
    .copy = cuda_copy,
    .find_target = cuda_find_target,
    .check_target = cuda_check_target,
    .describe_compiler = cuda_describe_compiler,
    .compile = cuda_compile,
    .load_module = cuda_load_module,
    .unload_module = cuda_unload_module,
    .load_kernel = cuda_load_kernel,
    .support_source = cuda_support_source,
    .find_routine = cuda_find_routine,
    .can_record = cuda_can_record,
    .record = cuda_record,
    .replay = cuda_replay,
    .destroy_recording = cuda_destroy_recording,
};
