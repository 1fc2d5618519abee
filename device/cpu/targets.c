// Which instructions CPU kernels use: all that this machine has, or those of a level of x86-64.
#include <stdio.h>
#include <string.h>

#include "base/thread.h"
#include "device/cpu/cpu.h"

static const char *const LEVELS[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

// -1 for a name that is none.
static int find_level(const char *name) {
  for (int level = 0; level < COUNT_OF(LEVELS); level++) {
    if (strcmp(LEVELS[level], name) == 0) {
      return level;
    }
  }
  return -1;
}

Target cpu_own_target(void) {
  Target target = {.kind = TARGET_CPU,
                   .dialect = cpu_dialect,
                   .architecture = "x86_64",
                   .processors = processor_count(),
                   .largest_cluster = 1,
                   .time_slice = USUAL_TIME_SLICE};
  return target;
}

Status cpu_find_target(const char *architecture, Target *out_target) {
  int level = find_level(architecture);
  if (level < 0) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "there is no target \"%s\"; choose from x86-64, x86-64-v2, x86-64-v3, x86-64-v4",
                        architecture);
  }
  *out_target = cpu_own_target();
  snprintf(out_target->architecture, sizeof out_target->architecture, "%s", architecture);
  return NULL;
}

const char *cpu_compiler_architecture(const Target *target) {
  int level = find_level(target->architecture);
  return level < 0 ? "native" : LEVELS[level];
}

Status cpu_check_target(const Device *device, const Target *target) {
  (void)device;
  (void)target;
  return NULL;
}
