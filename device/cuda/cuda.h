// The CUDA platform's own state, and the parts of its table.
#pragma once

#include "device/cuda/driver.h"
#include "device/cuda/platform.h"

enum { PORTABLE_CLUSTER_BLOCKS = 8 };

// A library's context, made at first need, and destroyed with its device or stream.
typedef struct {
  void *handle;
  void (*destroy)(void *handle);
} LibraryContext;

static inline void library_context_destroy(const LibraryContext *context) {
  if (context->handle) {
    context->destroy(context->handle);
  }
}

typedef struct {
  Device base;
  CUdevice card;
  CUgreenCtx slice;  // NULL for a whole card.
  CUcontext context; // The slice's, or else the card's primary one.
  CUcontext primary_context;
  LibraryContext products; // Made under the `spare_lock`, as is the next.
  LibraryContext layers;
  pthread_mutex_t events_lock;
  VECTOR(Event *) idle_events;
} CudaDevice;

typedef struct {
  Stream base;
  CUstream handle;
  LibraryContext solvers;
} CudaStream;

typedef struct {
  Event base;
  CUevent handle;
  bool is_foreign; // It is of the context of a foreign stream, and so is not kept for reuse.
} CudaEvent;

static inline CUstream cuda_stream(Stream *stream) {
  return ((CudaStream *)stream)->handle;
}

// Makes the device's context current until the end of the block, and then restores the thread's own.
#define USE_CONTEXT(device)                                                                                  \
  __attribute__((cleanup(cuda_leave_context), unused)) bool entered_ = cuda_enter_context(device)

bool cuda_enter_context(Device *device);
void cuda_leave_context(const bool *entered);

// compiler.c

Status cuda_load_compiler(int *out_major, int *out_minor);
Status cuda_describe_compiler(const Target *target, Text *description);
Status cuda_compile(const Target *target, const char *source, Text *binary);

// modules.c

Status cuda_load_module(Device *device, const void *binary, size_t size, void **out_module);
void cuda_unload_module(Device *device, void *module);
Status cuda_load_kernel(Device *device, void *module, const Kernel *kernel, void **out_entry);

// recording.c

Status cuda_record(Stream *stream, const Script *script, Recording **out_recording);
Status cuda_replay(Stream *stream, Recording *recording, void *const *bases);
void cuda_destroy_recording(Recording *recording);

// capture.c

bool cuda_can_record(Stream *stream, const PreparedCall *call);

// dnn.c

bool cuda_has_dnn(void); // Whether a recent enough cuDNN can be loaded.

// foreign.c
Status cuda_check_foreign_memory(Device *device, const void *address, int64_t size);
Status cuda_mark_foreign_stream(Device *device, void *foreign_stream, Event **out_event);
Status cuda_hold_foreign_stream(void *foreign_stream, Event *event);
void *cuda_native_stream(Stream *stream);
void cuda_call_in_context(Device *device, Notice call);

// routines.c

const Routine *cuda_find_routine(LibraryRoutine routine);

// streams.c

Status cuda_create_stream(Device *device, Stream **out_stream);
void cuda_destroy_stream(Stream *stream);
Status cuda_synchronize(Stream *stream);
Status cuda_notify(Stream *stream, void (*function)(void *), void *context);
Status cuda_copy(Stream *stream, void *destination, const void *source, int64_t size);
Status cuda_create_event(Device *device, Event **out_event);
void cuda_destroy_event(Event *event);
void cuda_destroy_idle_events(CudaDevice *device);
Status cuda_record_event(Stream *stream, Event *event);
Status cuda_query_event(Event *event, bool *out_done);
void cuda_synchronize_event(Event *event);
Status cuda_wait_for_event(Stream *stream, Event *event);

// targets.c

Status cuda_describe_card(CUdevice handle, Target *out_target);
// Makes current the primary context of a card of the target's kind that is already in use. Returns the card's
// ordinal, or -1 if there is none.
int cuda_enter_open_card(const Target *target);
void cuda_leave_open_card(int ordinal);
long cuda_target_version(const Target *target); // As in 90 for "sm_90", or 0.
Status cuda_find_target(const char *architecture, Target *out_target);
Status cuda_check_target(const Device *device, const Target *target);
