// Builds GPU kernels with gcc, as functions that run on a fiber.
#include <stdlib.h>
#include <string.h>

#include "device/cpu/cpu.h"
#include "device/cpu/host_compiler.h"
#include "device/cuda/platform.h"
#include "tests/shim/shim.h"

static const char OPTIONS[] = "-Og -fsanitize=alignment,bounds -fno-sanitize-recover=all";

static bool wants_nvrtc(void) {
  const char *setting = getenv("TROUPE_SHIM_NVRTC");
  return setting && strcmp(setting, "1") == 0;
}

Status shim_describe_compiler(const Target *target, Text *description) {
  text_append(description, "shim %s%s\n", OPTIONS, wants_nvrtc() ? ", and NVRTC" : "");
  return cpu_describe_compiler(target, description);
}

static Status check_with_nvrtc(const Target *target, const char *source) {
#if TROUPE_CUDA
  Text unit = {0};
  Text binary = {0};
  text_append(&unit, "%s%s", cuda_dialect, source + strlen(shim_dialect));
  Status status = cuda_platform.compile(target, text_string(&unit), &binary);
  text_free(&unit);
  text_free(&binary);
  return status;
#else
  (void)target;
  (void)source;
  return status_error(STATUS_UNAVAILABLE, "TROUPE_SHIM_NVRTC needs a build with the CUDA Toolkit");
#endif
}

Status shim_compile(const Target *target, const char *source, Text *binary) {
  TRY(wants_nvrtc() ? check_with_nvrtc(target, source) : NULL);
  return host_compile(OPTIONS, source, binary);
}
