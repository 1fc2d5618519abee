#include "device/platform.h"

#include <string.h>

#include "base/dlpack.h"
#include "base/integers.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "device/cuda/platform.h"
#include "device/host_functions.h"
#include "device/pool.h"
#include "device/stand_in.h"
#include "device/thread_pool.h"

enum { MOST_PLATFORMS = 8 };

static const Platform *platforms[MOST_PLATFORMS] = {&cuda_platform, &cpu_platform, &interpreter_platform};

void platform_register(const Platform *platform) {
  for (int position = 0; position < MOST_PLATFORMS; position++) {
    if (!platforms[position]) {
      platforms[position] = platform;
      return;
    }
  }
}

static const Platform *best_platform(void) {
  int count = 0;
  Status status = cuda_platform.count(&count);
  const Platform *platform = status ? &cpu_platform : &cuda_platform;
  status_free(status);
  return platform;
}

static Status find_platform(const char *name, int length, const Platform **out_platform) {
  Text known = {0};
  *out_platform = NULL;
  for (int position = 0; position < MOST_PLATFORMS && platforms[position]; position++) {
    text_append(&known, "%s%s", position ? ", " : "", platforms[position]->name);
    if (strncmp(platforms[position]->name, name, length) == 0 && !platforms[position]->name[length]) {
      *out_platform = platforms[position];
    }
  }
  Status status = NULL;
  if (!*out_platform) {
    status = status_error(STATUS_INVALID_ARGUMENT, "there is no platform \"%.*s\"; choose from %s", length,
                          name, text_string(&known));
  }
  text_free(&known);
  return status;
}

static Status adopt_device(Device *device, Devices *devices) {
  device->ordinal = devices->count;
  for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
    device->pools[kind] = pool_create(device, kind);
  }
  device->threads = devices->count ? devices->items[0]->threads : thread_pool_create();
  pthread_mutex_init(&device->spare_lock, NULL);
  VECTOR_PUSH(NULL, *devices, device);
  device->next_opened = devices->items[0];
  devices->items[larger(device->ordinal - 1, 0)]->next_opened = device;
  return device->platform->create_stream(device, &device->spare_stream);
}

Status platform_check_name(const char *name) {
  const Platform *platform = NULL;
  return find_platform(name, (int)strlen(name), &platform);
}

static Status add_device(const Platform *platform, int ordinal, int count, Devices *devices) {
  Device *device = NULL;
  TRY(platform->open(ordinal, count, &device));
  device->platform = platform;
  device->dlpack_type = device->dlpack_type ? device->dlpack_type : DLPACK_CPU;
  return adopt_device(device, devices);
}

static Status add_stand_ins(const Platform *platform, const char *target, int count, Devices *devices) {
  do {
    Device *device = NULL;
    TRY(stand_in_open(platform, target, &device));
    TRY(adopt_device(device, devices));
  } while (devices->count < count);
  return NULL;
}

static Status check_indices(DeviceChoice choice, int count) {
  for (int position = 0; position < choice.index_count; position++) {
    int index = choice.indices[position];
    if (index < 0 || index >= count) {
      return status_error(STATUS_INVALID_ARGUMENT, "there is no device %d among its %d", index, count);
    }
    for (int earlier = 0; earlier < position; earlier++) {
      if (choice.indices[earlier] == index) {
        return status_error(STATUS_INVALID_ARGUMENT, "device %d is chosen twice", index);
      }
    }
  }
  return NULL;
}

static Status add_devices(const Platform *platform, DeviceChoice choice, bool with_cpu, Devices *devices) {
  int natural_count = 0;
  TRY(platform->count(&natural_count));
  int count = choice.count ? choice.count : natural_count;
  TRY(check_indices(choice, count));
  bool has_indices = choice.index_count > 0;
  while (devices->count < (has_indices ? choice.index_count : count)) {
    TRY(add_device(platform, has_indices ? choice.indices[devices->count] : devices->count, count, devices));
  }
  return with_cpu ? add_device(&cpu_platform, 0, 1, devices) : NULL;
}

Status devices_open(const char *platform_name, int count, Devices *out_devices) {
  return devices_open_chosen((DeviceChoice){platform_name, count}, out_devices);
}

Status devices_open_chosen(DeviceChoice choice, Devices *out_devices) {
  int count = choice.count;
  *out_devices = (Devices){0};
  if (count < 0 || count > MOST_DEVICES) {
    return status_error(STATUS_INVALID_ARGUMENT, "%d devices are asked for; the limit is %d", count,
                        MOST_DEVICES);
  }
  const Platform *platform = NULL;
  const char *name = choice.platform_name ? choice.platform_name : best_platform()->name;
  const char *rest = name + strcspn(name, ",:");
  TRY(find_platform(name, (int)(rest - name), &platform));
  if (*rest == ',' && strcmp(rest, ",cpu") != 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "only cpu can join another platform, not \"%s\"", rest + 1);
  }
  Status status = *rest == ':' ? add_stand_ins(platform, rest + 1, count, out_devices)
                               : add_devices(platform, choice, *rest == ',', out_devices);
  if (status) {
    devices_close(out_devices);
  }
  return status_context(status, "cannot use the platform %s", platform->name);
}

void devices_close(Devices *devices) {
  ThreadPool *threads = NULL;
  FOR_EACH (device, *devices) {
    threads = device->threads;
    if (device->side_stream) {
      device->platform->destroy_stream(device->side_stream);
    }
    if (device->spare_stream) {
      device->platform->destroy_stream(device->spare_stream);
    }
    for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
      pool_destroy(device->pools[kind]);
    }
    host_functions_forget(device);
    pthread_mutex_destroy(&device->spare_lock);
    device->platform->close(device);
  }
  if (threads) {
    thread_pool_destroy(threads);
  }
  memory_free(devices->items);
  *devices = (Devices){0};
}
