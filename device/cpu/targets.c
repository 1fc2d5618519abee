// Which instructions CPU kernels use: all that this machine has, or those of a level of x86-64.
#include <stdio.h>
#include <string.h>
#include <sys/platform/x86.h>

#include "base/thread.h"
#include "device/cpu/cpu.h"

static const char *const LEVELS[] = {"x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"};

enum { V2 = 1, V3, V4, NO_LEVEL };

#define FEATURE(name, level)                                                                                 \
  { #name, x86_cpu_##name, level }

// Those that a compiler may use unasked. Saved executables hold their positions. AVX512VL comes with
// AVX512BW, and glibc's test for it shifts into the sign bit.
static const struct {
  const char *name;
  unsigned index;
  int level;
} FEATURES[] = {
    FEATURE(SSE3, V2),
    FEATURE(SSSE3, V2),
    FEATURE(SSE4_1, V2),
    FEATURE(SSE4_2, V2),
    FEATURE(POPCNT, V2),
    FEATURE(AVX, V3),
    FEATURE(AVX2, V3),
    FEATURE(BMI1, V3),
    FEATURE(BMI2, V3),
    FEATURE(F16C, V3),
    FEATURE(FMA, V3),
    FEATURE(LZCNT, V3),
    FEATURE(MOVBE, V3),
    FEATURE(AVX512F, V4),
    FEATURE(AVX512BW, V4),
    FEATURE(AVX512CD, V4),
    FEATURE(AVX512DQ, V4),
    FEATURE(AVX512_BF16, NO_LEVEL),
    FEATURE(AVX512_BITALG, NO_LEVEL),
    FEATURE(AVX512_FP16, NO_LEVEL),
    FEATURE(AVX512_IFMA, NO_LEVEL),
    FEATURE(AVX512_VBMI, NO_LEVEL),
    FEATURE(AVX512_VBMI2, NO_LEVEL),
    FEATURE(AVX512_VNNI, NO_LEVEL),
    FEATURE(AVX512_VPOPCNTDQ, NO_LEVEL),
    FEATURE(AVX_VNNI, NO_LEVEL),
    FEATURE(GFNI, NO_LEVEL),
    FEATURE(SSE4A, NO_LEVEL),
    FEATURE(FMA4, NO_LEVEL),
    FEATURE(TBM, NO_LEVEL),
    FEATURE(XOP, NO_LEVEL),
};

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
  for (int position = 0; position < COUNT_OF(FEATURES); position++) {
    target.features |= (uint64_t)x86_cpu_active(FEATURES[position].index) << position;
  }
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
  out_target->features = 0;
  for (int position = 0; position < COUNT_OF(FEATURES); position++) {
    out_target->features |= (uint64_t)(FEATURES[position].level <= level) << position;
  }
  return NULL;
}

const char *cpu_compiler_architecture(const Target *target) {
  int level = find_level(target->architecture);
  return level < 0 ? "native" : LEVELS[level];
}

Status cpu_check_target(const Device *device, const Target *target) {
  uint64_t lacking = target->features & ~device->target.features;
  if (!lacking) {
    return NULL;
  }
  int first = __builtin_ctzll(lacking);
  return status_error(STATUS_UNSUPPORTED, "it needs %s instructions, which this CPU lacks",
                      first < COUNT_OF(FEATURES) ? FEATURES[first].name : "newer");
}
