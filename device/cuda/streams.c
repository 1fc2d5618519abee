// Streams, events and copies.
#include "base/memory.h"
#include "device/cuda/cuda.h"

static CUevent handle_of(Event *event) {
  return ((CudaEvent *)event)->handle;
}

Status cuda_create_stream(Device *device, Stream **out_stream) {
  USE_CONTEXT(device);
  CUstream handle = NULL;
  TRY(DRIVER(cuStreamCreate, &handle, CU_STREAM_NON_BLOCKING));
  CudaStream *stream = memory_allocate(sizeof *stream);
  *stream = (CudaStream){{device}, handle};
  *out_stream = &stream->base;
  return NULL;
}

void cuda_destroy_stream(Stream *stream) {
  USE_CONTEXT(stream->device);
  CudaStream *own = (CudaStream *)stream;
  driver.cuStreamSynchronize(own->handle);
  library_context_destroy(&own->solvers);
  driver.cuStreamDestroy(own->handle);
  memory_free(own);
}

Status cuda_synchronize(Stream *stream) {
  USE_CONTEXT(stream->device);
  return DRIVER(cuStreamSynchronize, cuda_stream(stream));
}

Status cuda_notify(Stream *stream, void (*function)(void *), void *context) {
  USE_CONTEXT(stream->device);
  return DRIVER(cuLaunchHostFunc, cuda_stream(stream), function, context);
}

Status cuda_copy(Stream *stream, void *destination, const void *source, int64_t size) {
  if (!size) {
    return NULL;
  }
  USE_CONTEXT(stream->device);
  return DRIVER(cuMemcpyAsync, (CUdeviceptr)destination, (CUdeviceptr)source, size, cuda_stream(stream));
}

// Every run has an event, so they are kept for reuse.
Status cuda_create_event(Device *device, Event **out_event) {
  CudaDevice *own = (CudaDevice *)device;
  pthread_mutex_lock(&own->events_lock);
  *out_event = own->idle_events.count ? own->idle_events.items[--own->idle_events.count] : NULL;
  pthread_mutex_unlock(&own->events_lock);
  if (*out_event) {
    return NULL;
  }
  USE_CONTEXT(device);
  CUevent handle = NULL;
  TRY(DRIVER(cuEventCreate, &handle, CU_EVENT_DISABLE_TIMING));
  CudaEvent *event = memory_allocate(sizeof *event);
  *event = (CudaEvent){{device}, handle};
  *out_event = &event->base;
  return NULL;
}

void cuda_destroy_event(Event *event) {
  if (((CudaEvent *)event)->is_foreign) {
    driver.cuEventDestroy(handle_of(event));
    memory_free(event);
    return;
  }
  CudaDevice *device = (CudaDevice *)event->device;
  pthread_mutex_lock(&device->events_lock);
  VECTOR_PUSH(NULL, device->idle_events, event);
  pthread_mutex_unlock(&device->events_lock);
}

void cuda_destroy_idle_events(CudaDevice *device) {
  FOR_EACH (event, device->idle_events) {
    driver.cuEventDestroy(handle_of(event));
    memory_free(event);
  }
  memory_free((void *)device->idle_events.items);
}

Status cuda_record_event(Stream *stream, Event *event) {
  USE_CONTEXT(stream->device);
  return DRIVER(cuEventRecord, handle_of(event), cuda_stream(stream));
}

Status cuda_query_event(Event *event, bool *out_done) {
  USE_CONTEXT(event->device);
  CUresult result = driver.cuEventQuery(handle_of(event));
  *out_done = result != CUDA_ERROR_NOT_READY;
  return *out_done ? driver_status(result, "the device's work") : NULL;
}

void cuda_synchronize_event(Event *event) {
  USE_CONTEXT(event->device);
  driver.cuEventSynchronize(handle_of(event));
}

Status cuda_wait_for_event(Stream *stream, Event *event) {
  USE_CONTEXT(stream->device);
  return DRIVER(cuStreamWaitEvent, cuda_stream(stream), handle_of(event), CU_EVENT_WAIT_DEFAULT);
}
