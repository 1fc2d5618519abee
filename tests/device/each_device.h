// Runs a test on each platform: the one that TROUPE_PLATFORM names, or else the CPU and the GPU shim.
#pragma once

#include "device/memory.h"
#include "tests/support/test.h"

#define DEVICE_TEST(name) TEST_THROUGH(test_on_each_device, name)
// On the shim alone, whatever TROUPE_PLATFORM says.
#define SHIM_TEST(name) TEST_THROUGH(test_on_shim, name)

#define TEST_THROUGH(runner, name)                                                                           \
  static void name##_on(Device *device, Stream *stream);                                                     \
  TEST(name) {                                                                                               \
    runner(name##_on);                                                                                       \
  }                                                                                                          \
  static void name##_on(Device *device __attribute__((unused)), Stream *stream __attribute__((unused)))

// These also check that the test frees all that it allocates on the device.
void test_on_each_device(void (*test)(Device *device, Stream *stream));
void test_on_shim(void (*test)(Device *device, Stream *stream));

// New device memory that holds a copy of the bytes.
Allocation *uploaded(Stream *stream, const void *bytes, int64_t size);

// Whether the allocation holds these bytes, once the stream's work is done.
bool holds(Stream *stream, const Allocation *allocation, const void *bytes);
