#include "tests/api/streamed_platform.h"

#include "actors/runtime.h"
#include "base/memory.h"
#include "device/cpu/cpu.h"
#include "tests/support/test.h"

// A stream may still be waiting for an event that has been destroyed, so they last until a device closes.
static pthread_mutex_t destroyed_lock = PTHREAD_MUTEX_INITIALIZER;
static VECTOR(Event *) destroyed;

static Status open_device(int ordinal, int count, Device **out_device) {
  TRY(cpu_platform.open(ordinal, count, out_device));
  (*out_device)->is_host = false;
  return NULL;
}

static void destroy_event(Event *event) {
  pthread_mutex_lock(&destroyed_lock);
  VECTOR_PUSH(NULL, destroyed, event);
  pthread_mutex_unlock(&destroyed_lock);
}

static void close_device(Device *device) {
  while (destroyed.count) {
    cpu_destroy_event(destroyed.items[--destroyed.count]);
  }
  cpu_platform.close(device);
}

static Status mark_foreign_stream(Device *device, void *foreign_stream, Event **out_event) {
  TRY(cpu_create_event(device, out_event));
  return cpu_record_event(foreign_stream, *out_event);
}

static Status hold_foreign_stream(void *foreign_stream, Event *event) {
  return cpu_wait_for_event(foreign_stream, event);
}

static void *native_stream(Stream *stream) {
  return stream;
}

__attribute__((constructor)) static void register_platform(void) {
  static Platform platform;
  platform = cpu_platform;
  platform.name = "streamed";
  platform.open = open_device;
  platform.close = close_device;
  platform.destroy_event = destroy_event;
  platform.mark_foreign_stream = mark_foreign_stream;
  platform.hold_foreign_stream = hold_foreign_stream;
  platform.native_stream = native_stream;
  platform_register(&platform);
}

Device *device_behind(troupe_device *device) {
  return device->device;
}

troupe_runtime *open_runtime_with_streams(void) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(troupe_open(NULL, &runtime));
  if (!runtime->devices.items[0]->platform->native_stream) {
    troupe_close(runtime);
    ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "streamed"), &runtime));
  }
  return runtime;
}
