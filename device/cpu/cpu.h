// The platforms that run on the host's processors, and the parts of their tables.
#pragma once

#include "device/platform.h"

extern const Platform cpu_platform;
extern const Platform interpreter_platform;

typedef struct {
  Device base;
  // Runs all of a kernel's blocks.
  Status (*launch)(Device *device, const Kernel *kernel, void *entry, void *const *arguments);
  // An idle stream does less work than this on the caller's thread, which is quicker than waking its own.
  int64_t immediate_work;
} CpuDevice;

// stream.c

// Does `function` in the stream's order. It is given `data`, or a copy of its `size` bytes.
typedef Status TaskFunction(Stream *stream, void *data);
Status cpu_submit(Stream *stream, TaskFunction *function, void *data, size_t size, int64_t work);

Status cpu_create_stream(Device *device, Stream **out_stream);
void cpu_destroy_stream(Stream *stream);
Status cpu_synchronize(Stream *stream);
Status cpu_notify(Stream *stream, void (*function)(void *), void *context);
Status cpu_copy(Stream *stream, void *destination, const void *source, int64_t size);
Status cpu_create_event(Device *device, Event **out_event);
void cpu_destroy_event(Event *event);
Status cpu_record_event(Stream *stream, Event *event);
Status cpu_query_event(Event *event, bool *out_done);
void cpu_synchronize_event(Event *event);
Status cpu_wait_for_event(Stream *stream, Event *event);

// replay.c

Status cpu_record(Stream *stream, const Script *script, Recording **out_recording);
Status cpu_replay(Stream *stream, Recording *recording, void *const *bases);
void cpu_destroy_recording(Recording *recording);

// kernels.c

extern const char cpu_dialect[];
Status cpu_describe_compiler(const Target *target, Text *description);
Status cpu_compile(const Target *target, const char *source, Text *binary);
Status cpu_load_module(Device *device, const void *binary, size_t size, void **out_module);
void cpu_unload_module(Device *device, void *module);
Status cpu_load_kernel(Device *device, void *module, const Kernel *kernel, void **out_entry);
Status cpu_launch(Device *device, const Kernel *kernel, void *entry, void *const *arguments);

// routines.c

#define OPENBLAS_LIBRARY(SYMBOLS, functions)                                                                 \
  SHARED_LIBRARY("libopenblas.so.0", SYMBOLS, functions, "libscipy_openblas.so", "scipy_")

const Routine *cpu_find_routine(LibraryRoutine routine);

// targets.c

Target cpu_own_target(void);
Status cpu_find_target(const char *architecture, Target *out_target);
Status cpu_check_target(const Device *device, const Target *target);
const char *cpu_compiler_architecture(const Target *target); // For gcc's -march.
