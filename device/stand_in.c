#include "device/stand_in.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/cpu/cpu.h"

enum { MOST_PROCESSORS = 4096, DECIMAL = 10 };

typedef struct {
  CpuDevice base;
  Platform platform;
} StandIn;

static Status read_processors(const char *text, int *out_count) {
  char *end = NULL;
  long count = strtol(text, &end, DECIMAL);
  if (*end || count < 1 || count > MOST_PROCESSORS) {
    return status_error(STATUS_INVALID_ARGUMENT, "a target has from 1 to %d processors, not \"%s\"",
                        MOST_PROCESSORS, text);
  }
  *out_count = (int)count;
  return NULL;
}

static Status read_target(const Platform *platform, const char *text, Target *out_target) {
  if (!platform->find_target) {
    int count = 0;
    TRY(platform->count(&count));
    return status_error(STATUS_INVALID_ARGUMENT, "it has no targets to choose from");
  }
  char *words = memory_copy_string(text);
  char *processors = words;
  Status status = platform->find_target(strsep(&processors, ":"), out_target);
  if (!status && processors) {
    status = read_processors(processors, &out_target->processors);
  }
  memory_free(words);
  return status;
}

Status stand_in_open(const Platform *platform, const char *target, Device **out_device) {
  Target described;
  TRY(read_target(platform, target, &described));
  Device *host = NULL;
  TRY(cpu_platform.open(0, 1, &host));
  StandIn *stand_in = memory_allocate(sizeof *stand_in);
  *stand_in = (StandIn){*(CpuDevice *)host, cpu_platform};
  cpu_platform.close(host);

  stand_in->platform.name = platform->name;
  stand_in->platform.check_target = platform->check_target;
  stand_in->platform.describe_compiler = platform->describe_compiler;
  stand_in->platform.compile = platform->compile;
  stand_in->platform.support_source = platform->support_source;
  stand_in->platform.find_routine = platform->find_routine;

  Device *device = &stand_in->base.base;
  device->platform = &stand_in->platform;
  device->target = described;
  device->is_stand_in = true;
  snprintf(device->name, sizeof device->name, "stand-in for %s", described.architecture);
  *out_device = device;
  return NULL;
}
