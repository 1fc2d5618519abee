// Limits, the caller's allocator, and what is said when memory runs out.
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

#include "tests/api/harness.h"
#include "tests/api/streamed_platform.h"

enum { MEBIBYTE = 1 << 20 };

static const char SPREAD[] = "HloModule spread\n"
                             "ENTRY main {\n"
                             "  x = s32[] parameter(0)\n"
                             "  ROOT all = s32[3,262144] broadcast(x), dimensions={}\n"
                             "}";

static troupe_buffer *upload_zeros(troupe_device *device, int64_t count) {
  static uint8_t zeros[2 * MEBIBYTE];
  return upload(device, &(troupe_array){SHAPE(TROUPE_U8, count), zeros});
}

TEST(running_out_names_the_program_the_bytes_and_the_largest_buffers_and_the_runtime_goes_on) {
  troupe_runtime *runtime = NULL;
  ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .memory_limit = 8 * MEBIBYTE), &runtime));
  troupe_device *device = troupe_device_at(runtime, 0);
  CU_ASSERT_EQUAL(troupe_device_describe(device)->memory_bytes, 8 * MEBIBYTE);
  troupe_program *spread = compile(runtime, SPREAD);
  troupe_buffer *seven = upload(device, SCALAR(7));
  troupe_buffer *small = upload_zeros(device, MEBIBYTE);
  troupe_buffer *first = call(spread, NULL, seven);
  troupe_buffer *large = upload_zeros(device, 2 * MEBIBYTE);
  ASSERT_OK(troupe_wait(troupe_buffer_future(first), TROUPE_FOREVER));

  troupe_error *error = take_outcome(call(spread, NULL, seven));
  CU_ASSERT_EQUAL(troupe_error_code(error), TROUPE_OUT_OF_MEMORY);
  CU_ASSERT(strstr(troupe_error_message(error), "running spread: out of device memory") != NULL);
  ASSERT_FAILS_WITH(
      error, "3145728 bytes (3.0 MiB) are wanted, and 2096896 bytes (2.0 MiB) are free of the limit "
             "of 8388608 bytes (8.0 MiB). In use are 6291712 bytes (6.0 MiB) in 4 buffers. The largest:\n"
             "  3145728 bytes (3.0 MiB): s32[3,262144], a result of spread\n"
             "  2097152 bytes (2.0 MiB): u8[2097152], an upload\n"
             "  1048576 bytes (1.0 MiB): u8[1048576], an upload\n"
             "  256 bytes: s32[], an upload");

  troupe_buffer_free(small);
  troupe_buffer_free(large);
  ASSERT_OK(take_outcome(call(spread, NULL, seven)));
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  ASSERT_OK(troupe_device_memory(device, &statistics));
  CU_ASSERT(statistics.bytes_reserved <= 8 * MEBIBYTE);
  troupe_buffer_free(first);
  troupe_buffer_free(seven);
  troupe_program_free(spread);
  close_runtime(runtime);
}

TEST(the_limit_may_come_from_the_environment) {
  troupe_runtime *runtime = NULL;
  const char *const refused[] = {"0", "-1", "1.5G", "8GB", "G", "99999999999T"};
  for (int position = 0; position < COUNT_OF(refused); position++) {
    setenv("TROUPE_MEMORY_LIMIT", refused[position], 1);
    ASSERT_FAILS_WITH(troupe_open(NULL, &runtime), "TROUPE_MEMORY_LIMIT is");
  }
  setenv("TROUPE_MEMORY_LIMIT", "3M", 1);
  runtime = open_runtime(0);
  unsetenv("TROUPE_MEMORY_LIMIT");
  CU_ASSERT_EQUAL(troupe_device_describe(troupe_device_at(runtime, 0))->memory_bytes, 3 * MEBIBYTE);
  close_runtime(runtime);
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .memory_limit = -1), &runtime),
                    "negative");
}

// It draws on another runtime's platform, which knows how to get this kind of memory.
typedef struct {
  Device *source;
  atomic_long bytes;
  atomic_bool refuses;
  int misalignment;
} Supplier;

static void *supply(void *context, int device_index, size_t size) {
  Supplier *supplier = context;
  if (supplier->refuses || device_index != 0) {
    return NULL;
  }
  supplier->bytes += (long)size;
  char *memory = supplier->source->platform->reserve(supplier->source, MEMORY_DEVICE, (int64_t)size + 1);
  return memory + supplier->misalignment;
}

static void take_back(void *context, int device_index, void *address, size_t size) {
  (void)device_index;
  Supplier *supplier = context;
  supplier->source->platform->release(supplier->source, MEMORY_DEVICE,
                                      (char *)address - supplier->misalignment);
  supplier->bytes -= (long)size;
}

TEST(an_allocator_supplies_all_device_memory_and_gets_it_back_unasked) {
  troupe_runtime *other = open_runtime(0);
  Supplier supplier = {device_behind(troupe_device_at(other, 0))};
  troupe_allocator allocator = TROUPE_OPTIONS(troupe_allocator, supply, take_back, &supplier);
  troupe_runtime *runtime = NULL;
  ASSERT_OK(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .allocator = &allocator), &runtime));
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_program *spread = compile(runtime, SPREAD);
  troupe_buffer *seven = upload(device, SCALAR(7));
  troupe_buffer *result = call(spread, NULL, seven);
  static int32_t values[3 * MEBIBYTE / sizeof(int32_t)];
  ASSERT_OK(troupe_download(result, values, sizeof values, NULL));
  CU_ASSERT_EQUAL(values[COUNT_OF(values) - 1], 7);
  CU_ASSERT_EQUAL(supplier.bytes, bytes_in_use(device));
  CU_ASSERT(supplier.bytes > 3 * MEBIBYTE);
  usleep(10000); // Most likely the device's actor then sleeps.
  troupe_buffer_free(result);
  while (supplier.bytes > MEBIBYTE) {
    usleep(100);
  }

  supplier.refuses = true;
  ASSERT_FAILS_WITH(take_outcome(call(spread, NULL, seven)), "the host program's allocator refuses them");
  supplier.refuses = false;
  supplier.misalignment = 1;
  ASSERT_FAILS_WITH(take_outcome(call(spread, NULL, seven)), "the allocator gave memory that is not aligned");
  supplier.misalignment = 0;
  troupe_close(runtime);
  troupe_program_free(spread);
  troupe_buffer_free(seven);
  CU_ASSERT_EQUAL(supplier.bytes, 0);

  allocator.free = NULL;
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .allocator = &allocator), &runtime),
                    "needs both");
  close_runtime(other);
}
