// The caller's own memory and streams, and DLPack.
#include <stdatomic.h>
#include <unistd.h>

#include "base/dlpack.h"
#include "device/transfer.h"
#include "tests/api/harness.h"
#include "tests/api/streamed_platform.h"

// An odd size, so that a kernel that wrote whole vectors would pass the end.
enum { COUNT = 1001, BYTES = COUNT * sizeof(int32_t), ROOM = 4096, MARK = -77 };

static const char DOUBLE_IN_PLACE[] = "HloModule twice, input_output_alias={ {}: (0, {}, may-alias) }\n"
                                      "ENTRY main {\n"
                                      "  x = s32[1001] parameter(0)\n"
                                      "  ROOT sum = s32[1001] add(x, x)\n"
                                      "}";

static const char REVERSE_AND_KEEP[] = "HloModule reverse_and_keep\n"
                                       "ENTRY main {\n"
                                       "  x = s32[1001] parameter(0)\n"
                                       "  back = s32[1001] reverse(x), dimensions={0}\n"
                                       "  ROOT both = (s32[1001], s32[1001]) tuple(back, x)\n"
                                       "}";

// A host program with two arrays of its own on the device. The first counts from 0, and the rest is marked.
typedef struct {
  troupe_runtime *runtime;
  troupe_device *device;
  const Platform *platform;
  Stream *stream;
  int32_t *memory;
  int32_t *seen; // Pinned.
  troupe_array first;
  troupe_array second;
} Host;

static atomic_int release_count;

static void count_release(void *context) {
  (void)context;
  release_count++;
}

static void await_releases(int count) {
  while (release_count < count) {
    usleep(100);
  }
  CU_ASSERT_EQUAL(release_count, count);
}

static Host start_host(troupe_runtime *runtime) {
  static const int64_t SIZE = COUNT;
  Host host = {runtime, troupe_device_at(runtime, 0)};
  Device *device = device_behind(host.device);
  host.platform = device->platform;
  ASSERT_OK(host.platform->create_stream(device, &host.stream));
  host.memory = host.platform->reserve(device, MEMORY_DEVICE, 2 * ROOM);
  host.seen = host.platform->reserve(device, MEMORY_PINNED, 2 * ROOM);
  for (int position = 0; position < 2 * ROOM / (int)sizeof(int32_t); position++) {
    host.seen[position] = position < COUNT ? position : MARK;
  }
  ASSERT_OK(host.platform->copy(host.stream, host.memory, host.seen, 2 * ROOM));
  ASSERT_OK(host.platform->synchronize(host.stream));
  host.first = (troupe_array){{TROUPE_S32, 1, &SIZE}, host.memory};
  host.second = (troupe_array){host.first.shape, (char *)host.memory + ROOM};
  release_count = 0;
  return host;
}

static void end_host(Host *host) {
  Device *device = device_behind(host->device);
  host->platform->destroy_stream(host->stream);
  host->platform->release(device, MEMORY_DEVICE, host->memory);
  host->platform->release(device, MEMORY_PINNED, host->seen);
  close_runtime(host->runtime);
}

static bool is_series(const int32_t *values, int first, int step) {
  for (int position = 0; position < COUNT; position++) {
    if (values[position] != first + step * position) {
      return false;
    }
  }
  return true;
}

// Reads on the host's stream.
static bool holds_series(const Host *host, troupe_array array, int first, int step) {
  ASSERT_OK(host->platform->copy(host->stream, host->seen, array.data, ROOM));
  ASSERT_OK(host->platform->synchronize(host->stream));
  return is_series(host->seen, first, step) && host->seen[COUNT] == MARK;
}

static bool take_series(troupe_buffer *buffer, int first, int step) {
  int32_t values[COUNT];
  ASSERT_OK(troupe_download(buffer, values, sizeof values, NULL));
  troupe_buffer_free(buffer);
  return is_series(values, first, step);
}

static troupe_buffer *wrap(const Host *host, troupe_array array, void *stream) {
  troupe_buffer *buffer = NULL;
  ASSERT_OK(troupe_wrap(host->device, &array, &TROUPE_OPTIONS(troupe_wrap_options, stream, count_release),
                        &buffer));
  return buffer;
}

TEST(wrapped_memory_is_read_where_it_is_and_never_overwritten) {
  Host host = start_host(open_runtime(0));
  troupe_program *twice = compile(host.runtime, DOUBLE_IN_PLACE);
  troupe_buffer *wrapped = wrap(&host, host.first, NULL);
  const void *address = NULL;
  ASSERT_OK(troupe_buffer_address(wrapped, &address));
  CU_ASSERT_PTR_EQUAL(address, host.memory);
  CU_ASSERT_EQUAL(bytes_in_use(host.device), 0);
  CU_ASSERT_EQUAL(release_count, 0);
  CU_ASSERT(
      take_series(call(twice, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true}), wrapped), 0, 2));
  await_releases(1);
  CU_ASSERT(holds_series(&host, host.first, 0, 1));
  troupe_program_free(twice);
  end_host(&host);
}

TEST(memory_that_kernels_cannot_use_is_refused) {
  Host host = start_host(open_runtime(0));
  troupe_buffer *buffer = NULL;
  troupe_wrap_options options = TROUPE_OPTIONS(troupe_wrap_options, .release = count_release);
  ASSERT_FAILS_WITH(
      troupe_wrap(host.device, &(troupe_array){host.first.shape, host.memory + 1}, &options, &buffer),
      "must be aligned to");
  troupe_array strided = {SHAPE(TROUPE_S32, 4), host.memory, (int64_t[]){8}};
  ASSERT_FAILS_WITH(troupe_wrap(host.device, &strided, &options, &buffer), "dense and row-major");
  if (host.platform->check_foreign_memory) {
    static _Alignas(256) int32_t ordinary[COUNT];
    ASSERT_FAILS_WITH(
        troupe_wrap(host.device, &(troupe_array){host.first.shape, ordinary}, &options, &buffer),
        "not in memory that");
  }
  CU_ASSERT_EQUAL(release_count, 0);
  troupe_program *twice = compile(host.runtime, DOUBLE_IN_PLACE);
  troupe_buffer *wrapped = wrap(&host, host.first, NULL);
  troupe_array short_one = {SHAPE(TROUPE_S32, 4), host.memory};
  ASSERT_FAILS_WITH(troupe_run(twice, &TROUPE_OPTIONS(troupe_run_options, .destinations = &short_one),
                               &wrapped, 1, &buffer, 1, NULL),
                    "the destination of result 0: it is s32[4], but the result is s32[1001]");
  troupe_program *reverse = compile(host.runtime, REVERSE_AND_KEEP);
  troupe_array overlapping[] = {{host.first.shape, host.memory + 256}, host.first};
  ASSERT_FAILS_WITH(troupe_run(reverse, &TROUPE_OPTIONS(troupe_run_options, .destinations = overlapping),
                               &wrapped, 1, (troupe_buffer *[2]){0}, 2, NULL),
                    "the destinations of results 1 and 0 overlap");
  troupe_program_free(reverse);
  troupe_buffer_free(wrapped);
  troupe_program_free(twice);
  end_host(&host);
}

TEST(results_are_written_to_the_callers_memory_even_if_that_is_an_arguments) {
  Host host = start_host(open_runtime(0));
  troupe_program *twice = compile(host.runtime, DOUBLE_IN_PLACE);
  troupe_program *reverse = compile(host.runtime, REVERSE_AND_KEEP);
  troupe_buffer *wrapped = wrap(&host, host.first, NULL);
  troupe_buffer *result =
      call(twice, &TROUPE_OPTIONS(troupe_run_options, .destinations = &host.second), wrapped);
  CU_ASSERT(
      take_series(call(twice, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true}), result), 0, 4));
  CU_ASSERT(holds_series(&host, host.second, 0, 2));
  CU_ASSERT(holds_series(&host, host.first, 0, 1));

  troupe_run_options in_place =
      TROUPE_OPTIONS(troupe_run_options, .destinations = (troupe_array[2]){host.first});
  ASSERT_OK(take_outcome(call(twice, &in_place, wrapped)));
  CU_ASSERT(holds_series(&host, host.first, 0, 2));

  troupe_buffer *results[2];
  ASSERT_OK(troupe_run(reverse, &in_place, &wrapped, 1, results, 2, NULL));
  CU_ASSERT(take_series(results[1], 0, 2));
  troupe_buffer_free(results[0]);
  CU_ASSERT(holds_series(&host, host.first, 2 * (COUNT - 1), -2));
  troupe_buffer_free(wrapped);
  troupe_program_free(reverse);
  troupe_program_free(twice);
  end_host(&host);
}

// ---- Streams

static atomic_bool is_gate_open;

static void stand_at_gate(void *context) {
  (void)context;
  while (!is_gate_open) {
    usleep(100);
  }
}

static void hold_at_gate(const Host *host, Stream *stream) {
  is_gate_open = false;
  ASSERT_OK(host->platform->notify(stream, stand_at_gate, NULL));
}

// A first run may load code or take memory, which on a GPU waits for all streams.
static troupe_program *compile_and_try(const Host *host) {
  troupe_program *twice = compile(host->runtime, DOUBLE_IN_PLACE);
  troupe_buffer *wrapped = wrap(host, host->first, NULL);
  CU_ASSERT(take_series(call(twice, NULL, wrapped), 0, 2));
  troupe_buffer_free(wrapped);
  await_releases(1);
  return twice;
}

TEST(a_run_takes_its_place_in_the_callers_stream) {
  Host host = start_host(open_runtime_with_streams());
  troupe_program *twice = compile_and_try(&host);
  void *stream = host.platform->native_stream(host.stream);
  hold_at_gate(&host, host.stream);
  ASSERT_OK(host.platform->copy(host.stream, host.second.data, host.first.data, BYTES));
  troupe_buffer *wrapped = wrap(&host, host.second, NULL);
  troupe_buffer *result = call(
      twice, &TROUPE_OPTIONS(troupe_run_options, .destinations = &host.first, .stream = stream), wrapped);
  ASSERT_OK(host.platform->copy(host.stream, host.second.data, host.first.data, BYTES));
  CU_ASSERT_FALSE(troupe_future_is_done(troupe_buffer_future(result)));
  is_gate_open = true;
  CU_ASSERT(holds_series(&host, host.second, 0, 2));
  ASSERT_OK(take_outcome(result));
  troupe_buffer_free(wrapped);
  troupe_program_free(twice);
  end_host(&host);
}

TEST(a_buffer_comes_from_one_stream_and_goes_to_another) {
  Host host = start_host(open_runtime_with_streams());
  troupe_program *twice = compile_and_try(&host);
  Stream *writer = NULL;
  ASSERT_OK(host.platform->create_stream(device_behind(host.device), &writer));
  hold_at_gate(&host, writer);
  ASSERT_OK(host.platform->copy(writer, host.second.data, host.first.data, BYTES));
  troupe_buffer *wrapped = wrap(&host, host.second, host.platform->native_stream(writer));
  troupe_buffer *result = call(twice, NULL, wrapped);
  troupe_buffer_free(wrapped);
  const void *address = NULL;
  ASSERT_OK(troupe_buffer_address_on_stream(result, host.platform->native_stream(host.stream), &address));
  ASSERT_OK(host.platform->copy(host.stream, host.seen, address, BYTES));
  CU_ASSERT_EQUAL(release_count, 1);
  is_gate_open = true;
  ASSERT_OK(host.platform->synchronize(host.stream));
  CU_ASSERT(is_series(host.seen, 0, 2));
  await_releases(2);

  hold_at_gate(&host, writer);
  ASSERT_OK(troupe_buffer_free_on_stream(result, host.platform->native_stream(writer)));
  CU_ASSERT(bytes_in_use(host.device) >= BYTES);
  is_gate_open = true;
  while (bytes_in_use(host.device) >= BYTES) {
    usleep(100);
  }
  host.platform->destroy_stream(writer);
  troupe_program_free(twice);
  end_host(&host);
}

// ---- DLPack

static void release_tensor(DlpackTensor *tensor) {
  count_release(tensor);
}

static DlpackTensor tensor_of(const Host *host, int rank, int64_t *sizes, int64_t *strides, int first) {
  const Device *device = device_behind(host->device);
  return (DlpackTensor){DLPACK_MAJOR_VERSION, .release = release_tensor,
                        .view = {host->memory, device->dlpack_type, device->card, rank, 0, 32, 1, sizes,
                                 strides, first * sizeof(int32_t)}};
}

TEST(a_tensor_goes_in_and_out_without_a_copy_and_outlives_handle_and_runtime) {
  Host host = start_host(open_runtime(0));
  troupe_runtime *runtime = open_runtime(0);
  DlpackTensor tensor = tensor_of(&host, 3, (int64_t[]){7, 1, 143}, (int64_t[]){143, 999, 1}, 0);
  troupe_buffer *buffer = NULL;
  ASSERT_OK(troupe_from_dlpack(troupe_device_at(runtime, 0), &tensor,
                               &TROUPE_OPTIONS(troupe_dlpack_options, .forbid_copy = true), &buffer));
  DlpackTensor *shared = NULL;
  ASSERT_OK(troupe_to_dlpack(buffer, TROUPE_DEFAULT_STREAM, &shared));
  troupe_buffer_free(buffer);
  troupe_close(runtime);
  CU_ASSERT_PTR_EQUAL(shared->view.data, host.memory);
  CU_ASSERT(shared->flags == DLPACK_READ_ONLY && shared->view.device_type == tensor.view.device_type);
  CU_ASSERT(shared->view.rank == 3 && shared->view.sizes[2] == 143 && shared->view.strides[0] == 143);
  CU_ASSERT(shared->view.type_code == 0 && shared->view.type_bits == 32 && shared->view.lanes == 1);
  CU_ASSERT_EQUAL(release_count, 0);
  shared->release(shared);
  CU_ASSERT_EQUAL(release_count, 1);
  end_host(&host);
}

TEST(donating_a_shared_buffer_leaves_the_tensor_alone) {
  Host host = start_host(open_runtime(0));
  troupe_program *twice = compile(host.runtime, DOUBLE_IN_PLACE);
  troupe_buffer *buffer = upload(host.device, &(troupe_array){host.first.shape, host.seen});
  DlpackTensor *shared = NULL;
  ASSERT_OK(troupe_to_dlpack(buffer, NULL, &shared));
  CU_ASSERT(
      take_series(call(twice, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true}), buffer), 0, 2));
  ASSERT_OK(troupe_from_dlpack(host.device, shared, NULL, &buffer));
  CU_ASSERT(take_series(buffer, 0, 1));
  troupe_program_free(twice);
  end_host(&host);
}

TEST(tensors_with_other_strides_or_alignment_are_copied) {
  struct {
    int64_t strides[2];
    int first;
  } views[] = {{{3, 1}, 1}, {{1, 2}, 0}, {{-100, 7}, 301}, {{0, -1}, 77}};
  Host host = start_host(open_runtime(0));
  for (int view = 0; view < COUNT_OF(views); view++) {
    DlpackTensor tensor = tensor_of(&host, 2, (int64_t[]){2, 3}, views[view].strides, views[view].first);
    troupe_buffer *buffer = NULL;
    troupe_dlpack_options strict = TROUPE_OPTIONS(troupe_dlpack_options, .forbid_copy = true);
    ASSERT_FAILS_WITH(troupe_from_dlpack(host.device, &tensor, &strict, &buffer), "needs a copy");
    ASSERT_OK(troupe_from_dlpack(host.device, &tensor, NULL, &buffer));
    int32_t values[6];
    ASSERT_OK(troupe_download(buffer, values, sizeof values, NULL));
    for (int position = 0; position < COUNT_OF(values); position++) {
      const int64_t *strides = views[view].strides;
      CU_ASSERT_EQUAL(values[position],
                      views[view].first + position / 3 * strides[0] + position % 3 * strides[1]);
    }
    await_releases(view + 1);
    troupe_buffer_free(buffer);
  }
  end_host(&host);
}

TEST(ill_formed_tensors_are_refused_and_not_consumed) {
  Host host = start_host(open_runtime(0));
  DlpackTensor good = tensor_of(&host, 1, (int64_t[]){4}, NULL, 0);
  DlpackTensor bad[] = {good, good, good, good, good, good, good};
  bad[0].major_version = 2;
  bad[1].view.lanes = 4;
  bad[2].view.device_type = 10;
  bad[3].view.rank = 1000;
  bad[3].view.sizes = (int64_t[1000]){0};
  bad[4].view.sizes = (int64_t[]){-4};
  bad[5].view.strides = (int64_t[]){INT64_MAX};
  bad[6].view.data = NULL;
  const char *causes[] = {"DLPack 2", "4 lanes", "does not reach", "rank", "size", "stride", "NULL"};
  for (int position = 0; position < COUNT_OF(bad); position++) {
    troupe_buffer *buffer = NULL;
    ASSERT_FAILS_WITH(troupe_from_dlpack(host.device, &bad[position], NULL, &buffer), causes[position]);
  }
  CU_ASSERT_EQUAL(release_count, 0);
  troupe_buffer *narrow = upload(host.device, &(troupe_array){{TROUPE_S4}, &(int8_t){1}});
  DlpackTensor *shared = NULL;
  ASSERT_FAILS_WITH(troupe_to_dlpack(narrow, NULL, &shared), "cannot carry s4");
  troupe_buffer_free(narrow);
  end_host(&host);
}
