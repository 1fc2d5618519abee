// The host program's own memory, streams and code.
#include "base/memory.h"
#include "device/cuda/cuda.h"

static Status check_address(const Device *device, const char *address) {
  CUmemorytype type = 0;
  if (driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, (CUdeviceptr)address) !=
      CUDA_SUCCESS) {
    return status_error(STATUS_INVALID_ARGUMENT, "the array is not in memory that CUDA knows");
  }
  int card = 0;
  TRY(DRIVER(cuPointerGetAttribute, &card, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, (CUdeviceptr)address));
  if (type == CU_MEMORYTYPE_DEVICE && card != device->card) {
    return status_error(STATUS_INVALID_ARGUMENT, "the array is on card %d, and the device is on card %d",
                        card, device->card);
  }
  return NULL;
}

// A kernel that read the wrong memory would leave CUDA unusable for the whole process.
Status cuda_check_foreign_memory(Device *device, const void *address, int64_t size) {
  USE_CONTEXT(device);
  TRY(check_address(device, address));
  return check_address(device, (const char *)address + size - 1);
}

// A default stream is that of the card's primary context, which CUDA's runtime library uses.
static Status enter_context_of(const Device *device, CUstream stream) {
  CUcontext context = ((const CudaDevice *)device)->primary_context;
  if (stream != CU_STREAM_LEGACY && stream != CU_STREAM_PER_THREAD) {
    TRY(DRIVER(cuStreamGetCtx, stream, &context));
  }
  return DRIVER(cuCtxPushCurrent, context);
}

static Status record_new_event(CUstream stream, CUevent *out_handle) {
  TRY(DRIVER(cuEventCreate, out_handle, CU_EVENT_DISABLE_TIMING));
  Status status = DRIVER(cuEventRecord, *out_handle, stream);
  if (status) {
    driver.cuEventDestroy(*out_handle);
  }
  return status;
}

Status cuda_mark_foreign_stream(Device *device, void *foreign_stream, Event **out_event) {
  TRY(enter_context_of(device, foreign_stream));
  CUevent handle = NULL;
  Status status = record_new_event(foreign_stream, &handle);
  cuda_leave_context(&(bool){true});
  TRY(status);
  CudaEvent *event = memory_allocate(sizeof *event);
  *event = (CudaEvent){{device}, handle, .is_foreign = true};
  *out_event = &event->base;
  return NULL;
}

Status cuda_hold_foreign_stream(void *foreign_stream, Event *event) {
  TRY(enter_context_of(event->device, foreign_stream));
  Status status =
      DRIVER(cuStreamWaitEvent, foreign_stream, ((CudaEvent *)event)->handle, CU_EVENT_WAIT_DEFAULT);
  cuda_leave_context(&(bool){true});
  return status;
}

void *cuda_native_stream(Stream *stream) {
  return cuda_stream(stream);
}

void cuda_call_in_context(Device *device, Notice call) {
  USE_CONTEXT(device);
  call.function(call.context);
}
