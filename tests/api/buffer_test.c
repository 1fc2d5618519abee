#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "tests/api/harness.h"

static void expect_contents(troupe_buffer *buffer, const void *expected, size_t size) {
  char *contents = memory_allocate(size + 1);
  contents[size] = '!';
  ASSERT_OK(troupe_download(buffer, contents, size, NULL));
  CU_ASSERT(memcmp(contents, expected, size) == 0);
  CU_ASSERT_EQUAL(contents[size], '!');
  memory_free(contents);
  troupe_buffer_free(buffer);
}

static int32_t *numbers_up_to(int64_t count) {
  int32_t *numbers = memory_allocate(sizeof *numbers * (size_t)count);
  for (int32_t index = 0; index < count; index++) {
    numbers[index] = index;
  }
  return numbers;
}

TEST(bad_settings_are_refused_by_name) {
  troupe_runtime *runtime = NULL;
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "abacus"), &runtime),
                    "abacus");
  ASSERT_FAILS_WITH(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .device_count = -1), &runtime), "-1");
  ASSERT_FAILS_WITH(troupe_open(&(troupe_runtime_options){.device_count = 1}, &runtime), "TROUPE_OPTIONS");
  ASSERT_FAILS_WITH(troupe_open(NULL, NULL), "`out_runtime` is NULL");
  setenv("TROUPE_DEVICE_COUNT", "2x", 1);
  ASSERT_FAILS_WITH(troupe_open(NULL, &runtime), "TROUPE_DEVICE_COUNT is \"2x\"");
  unsetenv("TROUPE_DEVICE_COUNT");
  CU_ASSERT_PTR_NULL(runtime);
}

TEST(options_of_a_later_version_pass_only_while_unset) {
  struct {
    troupe_runtime_options known;
    int64_t unknown;
  } options = {{.struct_size = sizeof options, .platform = "interpreter", .device_count = 3}, 1};
  troupe_runtime *runtime = NULL;
  ASSERT_FAILS_WITH(troupe_open(&options.known, &runtime), "does not have");
  options.unknown = 0;
  ASSERT_OK(troupe_open(&options.known, &runtime));
  CU_ASSERT_STRING_EQUAL(troupe_platform(runtime), "interpreter");
  CU_ASSERT_EQUAL(troupe_device_count(runtime), 3);
  CU_ASSERT_EQUAL(troupe_device_describe(troupe_device_at(runtime, 2))->index, 2);
  CU_ASSERT_PTR_NULL(troupe_device_at(runtime, 3));
  close_runtime(runtime);
}

// The sizes lie on both sides of the one at which copies go to the transfer actors.
TEST(arrays_of_any_size_come_back_as_they_were_at_the_upload) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  const int64_t counts[] = {0, 1, 65536, 65537, 3000017};
  for (int index = 0; index < COUNT_OF(counts); index++) {
    size_t size = sizeof(int32_t) * (size_t)counts[index];
    int32_t *expected = numbers_up_to(counts[index]);
    int32_t *source = numbers_up_to(counts[index]);
    troupe_array array = {SHAPE(TROUPE_S32, counts[index]), source};
    troupe_buffer *read_at_once = upload(device, &array);
    troupe_buffer *read_later;
    troupe_future *read;
    ASSERT_OK(troupe_upload(device, &array, &read_later, &read));
    ASSERT_OK(troupe_wait(read, TROUPE_FOREVER));
    troupe_future_free(read);
    memset(source, -1, size);
    troupe_buffer *copy;
    ASSERT_OK(troupe_copy(read_at_once, device, &copy));
    expect_contents(read_at_once, expected, size);
    expect_contents(read_later, expected, size);
    expect_contents(copy, expected, size);
    memory_free(source);
    memory_free(expected);
  }
  close_runtime(runtime);
}

TEST(strides_may_transpose_reverse_skip_and_repeat) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  int32_t source[] = {0, 1, 2, 3, 4, 5};
  const struct {
    int first;
    int64_t strides[2];
    int32_t expected[4];
  } cases[] = {
      {0, {4, 8}, {0, 2, 1, 3}},
      {5, {-8, -4}, {5, 4, 3, 2}},
      {1, {12, 4}, {1, 2, 4, 5}},
      {2, {0, 4}, {2, 3, 2, 3}},
  };
  for (int index = 0; index < COUNT_OF(cases); index++) {
    troupe_array array = {SHAPE(TROUPE_S32, 2, 2), &source[cases[index].first], cases[index].strides};
    expect_contents(upload(device, &array), cases[index].expected, sizeof cases[index].expected);
  }

  enum { LARGE = 100000 };
  int32_t *numbers = numbers_up_to(2 * LARGE);
  troupe_buffer *evens = upload(device, &(troupe_array){SHAPE(TROUPE_S32, LARGE), numbers, (int64_t[]){8}});
  for (int index = 0; index < LARGE; index++) {
    numbers[index] = 2 * index;
  }
  expect_contents(evens, numbers, sizeof *numbers * LARGE);
  memory_free(numbers);
  close_runtime(runtime);
}

TEST(the_high_bits_of_narrow_integers_are_ignored) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  uint8_t bytes[] = {0x0F, 0xF7, 0x58};
  expect_contents(upload(device, &(troupe_array){SHAPE(TROUPE_S4, 3), bytes}), (int8_t[]){-1, 7, -8}, 3);
  expect_contents(upload(device, &(troupe_array){SHAPE(TROUPE_U2, 3), bytes}), (int8_t[]){3, 3, 0}, 3);
  close_runtime(runtime);
}

TEST(bad_arrays_are_refused) {
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  int32_t data[2] = {0};
  troupe_buffer *buffer = NULL;
  ASSERT_FAILS_WITH(troupe_upload(device, &(troupe_array){SHAPE(TROUPE_S32, -2), data}, &buffer, NULL),
                    "negative");
  ASSERT_FAILS_WITH(troupe_upload(device, &(troupe_array){SHAPE(TROUPE_S32, 2)}, &buffer, NULL),
                    "data is NULL");
  ASSERT_FAILS_WITH(troupe_upload(device, &(troupe_array){SHAPE(99, 2), data}, &buffer, NULL),
                    "element type");
  troupe_array vast = {SHAPE(TROUPE_S32, INT64_MAX, INT64_MAX), data};
  ASSERT_FAILS_WITH(troupe_upload(device, &vast, &buffer, NULL), "limit");
  CU_ASSERT_PTR_NULL(buffer);

  buffer = upload(device, &(troupe_array){SHAPE(TROUPE_S32, 2), data});
  ASSERT_FAILS_WITH(troupe_download(buffer, data, 7, NULL), "has 8 bytes, but there is room for 7");
  troupe_buffer_free(buffer);
  close_runtime(runtime);
}

TEST(memory_is_counted_and_given_back) {
  enum { BYTES = 8 << 20 };
  troupe_runtime *runtime = open_runtime(0);
  troupe_device *device = troupe_device_at(runtime, 0);
  troupe_memory_statistics statistics = {.struct_size = sizeof statistics};
  ASSERT_OK(troupe_device_memory(device, &statistics));
  CU_ASSERT_EQUAL(statistics.bytes_reserved, 0);

  troupe_buffer *buffer = upload(device, &(troupe_array){SHAPE(TROUPE_U8, BYTES), "x", (int64_t[]){0}});
  ASSERT_OK(troupe_wait(troupe_buffer_future(buffer), TROUPE_FOREVER));
  CU_ASSERT_EQUAL(bytes_in_use(device), BYTES);
  troupe_buffer_free(buffer);
  ASSERT_OK(troupe_device_trim(device));
  ASSERT_OK(troupe_device_memory(device, &statistics));
  CU_ASSERT_EQUAL(statistics.bytes_in_use, 0);
  CU_ASSERT_EQUAL(statistics.bytes_reserved, 0);
  CU_ASSERT_EQUAL(statistics.peak_bytes_in_use, BYTES);
  close_runtime(runtime);
}

TEST(buffers_move_between_devices_before_they_are_ready) {
  troupe_runtime *runtime = open_runtime(2);
  troupe_device *first = troupe_device_at(runtime, 0);
  troupe_device *second = troupe_device_at(runtime, 1);
  troupe_program *add_infeed = compile(runtime, ADD_INFEED);
  troupe_program *add_one = compile(runtime, ADD_ONE);
  troupe_buffer *sum = call_on(add_infeed, first, 10);
  troupe_buffer *moved;
  ASSERT_OK(troupe_move(sum, second, &moved));
  troupe_buffer *result;
  ASSERT_FAILS_WITH(troupe_run(add_infeed, &TROUPE_OPTIONS(troupe_run_options, .device = first), &moved, 1,
                               &result, 1, NULL),
                    "argument 0 is on device 1, but the run is on device 0");
  result = call(add_one, NULL, moved);
  CU_ASSERT_PTR_EQUAL(troupe_buffer_device(moved), second);

  ASSERT_OK(troupe_feed_put(troupe_device_feed(first, TROUPE_INFEED, 0), SCALAR(5), 1, 0, NULL));
  CU_ASSERT_EQUAL(take_scalar(result), 16);
  CU_ASSERT_EQUAL(take_scalar(moved), 15);
  troupe_program_free(add_one);
  troupe_program_free(add_infeed);
  close_runtime(runtime);
}
