// The parts of the platform "shim", a GPU that is imitated on the CPU. Linking //tests/shim registers it.
//
//   TROUPE_SHIM_SEED    chooses the order in which threads run
//   TROUPE_SHIM_NVRTC   if it is 1, NVRTC must also accept every kernel, for sm_90
#pragma once

#include "base/element.h"
#include "device/platform.h"

// dialect.c and compiler.c

extern const char shim_dialect[];
Status shim_describe_compiler(const Target *target, Text *description);
Status shim_compile(const Target *target, const char *source, Text *binary);

// product.c, attention.c and convolution.c

extern const Routine shim_matrix_product;
extern const Routine shim_attention;
extern const Routine shim_convolution;

static inline double load_real(ElementType type, const void *array, int64_t position) {
  return element_to_double(type, (const char *)array + position * type_bytes(type));
}

static inline void store_real(ElementType type, void *array, int64_t position, double real) {
  element_from_double(type, real, (char *)array + position * type_bytes(type));
}

// recording.c

Status shim_record(Stream *stream, const Script *script, Recording **out_recording);
Status shim_replay(Stream *stream, Recording *recording, void *const *bases);
void shim_destroy_recording(Recording *recording);
