// What the tests of the public interface share. These functions end the test if a call fails.
#pragma once

#include "api/troupe.h"
#include "tests/support/test.h"

#define MILLISECONDS(count) ((int64_t)(count)*1000 * 1000)
#define SHAPE(type, ...)                                                                                     \
  ((troupe_shape){type, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t), (int64_t[]){__VA_ARGS__}})
#define SCALAR(value) (&(troupe_array){{TROUPE_S32}, &(int32_t){value}})

// Each takes and gives one s32 scalar.
extern const char ADD_ONE[];       // Its parameter may be donated.
extern const char COLLATZ_STEPS[]; // The steps from its argument to 1. From 0, it never ends.
extern const char ADD_INFEED[];    // Adds one s32 scalar from the infeed.

// With 0, it has the default number of devices. The first skips the test if a GPU cannot give so many.
troupe_runtime *open_runtime(int device_count);
troupe_runtime *open_platform(const char *platform, int device_count);

// Checks that no device has memory in use.
void close_runtime(troupe_runtime *runtime);

troupe_program *compile(troupe_runtime *runtime, const char *text);
troupe_buffer *upload(troupe_device *device, const troupe_array *array);
int64_t bytes_in_use(troupe_device *device);

// Runs a program of one argument and one result. `options` may be NULL.
troupe_buffer *call(troupe_program *program, const troupe_run_options *options, troupe_buffer *argument);

// Runs such a program on a scalar.
troupe_buffer *call_on(troupe_program *program, troupe_device *device, int32_t argument);

// Both free the buffer.
int32_t take_scalar(troupe_buffer *buffer);
troupe_error *take_outcome(troupe_buffer *buffer);
