#include "tests/api/harness.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

const char ADD_ONE[] = "HloModule add_one, input_output_alias={ {}: (0, {}, may-alias) }\n"
                       "ENTRY main {\n"
                       "  x = s32[] parameter(0)\n"
                       "  one = s32[] constant(1)\n"
                       "  ROOT sum = s32[] add(x, one)\n"
                       "}";

const char COLLATZ_STEPS[] = "HloModule collatz_steps\n"
                             "goes_on {\n"
                             "  state = (s32[], s32[]) parameter(0)\n"
                             "  n = s32[] get-tuple-element(state), index=0\n"
                             "  one = s32[] constant(1)\n"
                             "  ROOT differs = pred[] compare(n, one), direction=NE\n"
                             "}\n"
                             "step {\n"
                             "  state = (s32[], s32[]) parameter(0)\n"
                             "  n = s32[] get-tuple-element(state), index=0\n"
                             "  steps = s32[] get-tuple-element(state), index=1\n"
                             "  one = s32[] constant(1)\n"
                             "  three = s32[] constant(3)\n"
                             "  low = s32[] and(n, one)\n"
                             "  odd = pred[] compare(low, one), direction=EQ\n"
                             "  tripled = s32[] multiply(n, three)\n"
                             "  up = s32[] add(tripled, one)\n"
                             "  down = s32[] shift-right-logical(n, one)\n"
                             "  next = s32[] select(odd, up, down)\n"
                             "  more = s32[] add(steps, one)\n"
                             "  ROOT after = (s32[], s32[]) tuple(next, more)\n"
                             "}\n"
                             "ENTRY main {\n"
                             "  n = s32[] parameter(0)\n"
                             "  zero = s32[] constant(0)\n"
                             "  start = (s32[], s32[]) tuple(n, zero)\n"
                             "  end = (s32[], s32[]) while(start), condition=goes_on, body=step\n"
                             "  ROOT steps = s32[] get-tuple-element(end), index=1\n"
                             "}";

const char ADD_INFEED[] = "HloModule add_infeed\n"
                          "ENTRY main {\n"
                          "  x = s32[] parameter(0)\n"
                          "  start = token[] after-all()\n"
                          "  fed = (s32[], token[]) infeed(start)\n"
                          "  item = s32[] get-tuple-element(fed), index=0\n"
                          "  ROOT sum = s32[] add(x, item)\n"
                          "}";

troupe_runtime *open_platform(const char *platform, int device_count) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(troupe_open(
      &TROUPE_OPTIONS(troupe_runtime_options, .platform = platform, .device_count = device_count), &runtime));
  return runtime;
}

static bool is_on_gpu(void) {
  troupe_runtime *runtime = open_platform(NULL, 1);
  bool is_cuda = strcmp(troupe_platform(runtime), "cuda") == 0;
  troupe_close(runtime);
  return is_cuda;
}

troupe_runtime *open_runtime(int device_count) {
  troupe_runtime *runtime = NULL;
  troupe_error *error =
      troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .device_count = device_count), &runtime);
  if (error && device_count > 1 && is_on_gpu()) {
    printf("\n%s", troupe_error_message(error));
    troupe_error_free(error);
    test_skip("more devices");
  }
  ASSERT_OK(error);
  return runtime;
}

int64_t bytes_in_use(troupe_device *device) {
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  ASSERT_OK(troupe_device_memory(device, &statistics));
  return statistics.bytes_in_use;
}

// A freed buffer keeps its memory until the copies to and from it have ended, which nobody may have awaited.
static int64_t settled_bytes_in_use(troupe_device *device) {
  enum { TRIES = 30000, PAUSE_MICROSECONDS = 1000 };
  int64_t bytes = 0;
  for (int attempt = 0; attempt < TRIES; attempt++) {
    ASSERT_OK(troupe_device_trim(device));
    bytes = bytes_in_use(device);
    if (!bytes) {
      break;
    }
    usleep(PAUSE_MICROSECONDS);
  }
  return bytes;
}

void close_runtime(troupe_runtime *runtime) {
  for (int index = 0; index < troupe_device_count(runtime); index++) {
    CU_ASSERT_EQUAL(settled_bytes_in_use(troupe_device_at(runtime, index)), 0);
  }
  troupe_close(runtime);
}

troupe_program *compile(troupe_runtime *runtime, const char *text) {
  troupe_program *program = NULL;
  ASSERT_OK(troupe_compile(runtime, text, strlen(text), NULL, &program));
  return program;
}

troupe_buffer *upload(troupe_device *device, const troupe_array *array) {
  troupe_buffer *buffer = NULL;
  ASSERT_OK(troupe_upload(device, array, &buffer, NULL));
  return buffer;
}

troupe_buffer *call(troupe_program *program, const troupe_run_options *options, troupe_buffer *argument) {
  troupe_buffer *result = NULL;
  ASSERT_OK(troupe_run(program, options, &argument, 1, &result, 1, NULL));
  return result;
}

troupe_buffer *call_on(troupe_program *program, troupe_device *device, int32_t argument) {
  troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true});
  return call(program, &options, upload(device, SCALAR(argument)));
}

int32_t take_scalar(troupe_buffer *buffer) {
  int32_t value = 0;
  ASSERT_OK(troupe_download(buffer, &value, sizeof value, NULL));
  troupe_buffer_free(buffer);
  return value;
}

troupe_error *take_outcome(troupe_buffer *buffer) {
  troupe_error *error = troupe_wait(troupe_buffer_future(buffer), TROUPE_FOREVER);
  troupe_buffer_free(buffer);
  return error;
}
