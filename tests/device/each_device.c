#include "tests/device/each_device.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/transfer.h"

enum { MOST_PLATFORMS = 2 };

// Opening a GPU takes long, so the tests share the devices.
static Devices opened[MOST_PLATFORMS];

static void close_devices(void) {
  for (int position = 0; position < MOST_PLATFORMS; position++) {
    devices_close(&opened[position]);
  }
}

static void test_on(const char *platform, Devices *devices, void (*test)(Device *device, Stream *stream)) {
  if (!devices->count) {
    ASSERT_OK(devices_open(platform, 1, devices));
    atexit(close_devices);
  }
  Device *device = devices->items[0];
  Stream *stream = NULL;
  ASSERT_OK(device->platform->create_stream(device, &stream));
  int64_t in_use[MEMORY_KIND_COUNT];
  for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
    in_use[kind] = device_memory_statistics(device, kind).bytes_in_use;
  }
  test(device, stream);
  device->platform->destroy_stream(stream);
  for (int kind = 0; kind < MEMORY_KIND_COUNT; kind++) {
    CU_ASSERT(device_memory_statistics(device, kind).bytes_in_use == in_use[kind]);
  }
}

void test_on_shim(void (*test)(Device *device, Stream *stream)) {
  test_on("shim", &opened[1], test);
}

void test_on_each_device(void (*test)(Device *device, Stream *stream)) {
  const char *chosen = getenv("TROUPE_PLATFORM");
  if (chosen && *chosen) {
    test_on(chosen, &opened[0], test);
  } else {
    test_on("cpu", &opened[0], test);
    test_on_shim(test);
  }
}

Allocation *uploaded(Stream *stream, const void *bytes, int64_t size) {
  Allocation *allocation = NULL;
  ASSERT_OK(device_allocate(stream->device, MEMORY_DEVICE, size, &allocation));
  ASSERT_OK(transfer_to_device(stream, allocation->address, bytes, size));
  return allocation;
}

bool holds(Stream *stream, const Allocation *allocation, const void *bytes) {
  void *found = memory_allocate(allocation->size);
  ASSERT_OK(transfer_to_host(stream, found, allocation->address, allocation->size));
  bool is_equal = memcmp(found, bytes, allocation->size) == 0;
  memory_free(found);
  return is_equal;
}
