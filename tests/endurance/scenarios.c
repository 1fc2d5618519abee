#include "tests/endurance/scenarios.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/dlpack.h"
#include "tests/endurance/programs.h"

enum { STREAM_TURNS = 3 };

static const int64_t SIZES[] = {SMALL, LARGE};
static int32_t counting[LARGE];
static int32_t received[LARGE];

// ---- Scenes

// Thousands of scenes cannot each run a compiler, or leave OpenBLAS's threads spinning.
__attribute__((constructor)) void keep_scenes_quick(void) {
  setenv("OPENBLAS_NUM_THREADS", "1", 1);
  if (getenv("TEST_TMPDIR")) {
    setenv("TROUPE_CACHE_DIR", getenv("TEST_TMPDIR"), 1);
  }
}

static troupe_error *leave(void *context, const troupe_call *call) {
  (void)context;
  (void)call;
  return NULL;
}

static Status open_runtime(Scene *scene, int device_count) {
  troupe_runtime_options options =
      TROUPE_OPTIONS(troupe_runtime_options, .platform = scene->platform, .device_count = device_count);
  char trace[PATH_MAX];
  const char *folder = getenv("TEST_TMPDIR");
  snprintf(trace, sizeof trace, "%s/scene.json", folder ? folder : ".");
  options.trace = scene->is_traced ? trace : NULL;
  TRY(troupe_open(&options, &scene->runtime));
  return troupe_register_function(scene->runtime, "leave", leave, NULL);
}

static void close_runtime(Scene *scene) {
  troupe_close(scene->runtime);
  scene->runtime = NULL;
}

Status scene_open(Scene *scene, const char *platform, const Scenario *scenario) {
  for (int position = 0; position < LARGE; position++) {
    counting[position] = position;
  }
  *scene = (Scene){platform, scenario->is_traced};
  TRY(scenario->device_count ? open_runtime(scene, scenario->device_count) : NULL);
  if (scenario->program) {
    TRY(troupe_compile(scene->runtime, scenario->program, strlen(scenario->program), NULL, &scene->program));
    TRY(troupe_wait(troupe_program_future(scene->program), TROUPE_FOREVER));
  }
  return NULL;
}

static troupe_feed *feed_of(const Scene *scene, troupe_direction direction) {
  return troupe_device_feed(troupe_device_at(scene->runtime, 0), direction, 0);
}

void scene_clear(Scene *scene) {
  for (int position = 0; position < scene->buffer_count; position++) {
    troupe_buffer *buffer = scene->buffers[position];
    if (buffer && scene->runtime) {
      troupe_cancel(troupe_buffer_future(buffer));
      troupe_error_free(troupe_wait(troupe_buffer_future(buffer), TROUPE_FOREVER));
    }
    troupe_buffer_free(buffer);
  }
  for (int position = 0; position < scene->program_count; position++) {
    troupe_program_free(scene->programs[position]);
  }
  scene->buffer_count = 0;
  scene->program_count = 0;
  if (scene->runtime) {
    troupe_feed_reset(feed_of(scene, TROUPE_INFEED));
    troupe_feed_reset(feed_of(scene, TROUPE_OUTFEED));
  }
}

void scene_close(Scene *scene) {
  close_runtime(scene);
  scene_clear(scene);
  troupe_program_free(scene->program);
}

// ---- Steps

static troupe_buffer **new_buffer(Scene *scene) {
  scene->buffers[scene->buffer_count] = NULL;
  return &scene->buffers[scene->buffer_count++];
}

static troupe_buffer *latest(const Scene *scene) {
  return scene->buffers[scene->buffer_count - 1];
}

static troupe_array array_of(int32_t *values, int count) {
  return (troupe_array){{TROUPE_S32, 1, &SIZES[count == LARGE]}, values};
}

static Status upload(Scene *scene, int device, int count) {
  troupe_array array = array_of(counting, count);
  return troupe_upload(troupe_device_at(scene->runtime, device), &array, new_buffer(scene), NULL);
}

// On the latest buffer.
static Status run(Scene *scene, troupe_program *program, const troupe_run_options *options) {
  troupe_buffer **argument = &scene->buffers[scene->buffer_count - 1];
  TRY(troupe_run(program, options, argument, 1, new_buffer(scene), 1, NULL));
  if (options && options->donate) {
    *argument = NULL;
  }
  return NULL;
}

static void check_values(Scene *scene, const int32_t *values, int count, int factor) {
  for (int position = 0; position < count; position++) {
    scene->gave_wrong_values |= values[position] != factor * position;
  }
}

static Status expect(Scene *scene, troupe_buffer *buffer, int count, int factor) {
  memset(received, -1, sizeof(int32_t) * (size_t)count);
  TRY(troupe_download(buffer, received, sizeof received, NULL));
  check_values(scene, received, count, factor);
  return NULL;
}

static Status run_twice_over(Scene *scene, troupe_program *program, int count) {
  TRY(upload(scene, 0, count));
  TRY(run(scene, program, NULL));
  TRY(run(scene, program, &TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){true})));
  return expect(scene, latest(scene), count, 4);
}

static troupe_program **new_program(Scene *scene) {
  scene->programs[scene->program_count] = NULL;
  return &scene->programs[scene->program_count++];
}

// ---- Scenarios

static Status open_and_close(Scene *scene) {
  Status status = open_runtime(scene, 2);
  close_runtime(scene);
  return status;
}

static Status compile_and_run(Scene *scene, const char *text) {
  troupe_program **program = new_program(scene);
  TRY(troupe_compile(scene->runtime, text, strlen(text),
                     &TROUPE_OPTIONS(troupe_compile_options, .explain = true), program));
  return run_twice_over(scene, *program, SMALL);
}

static Status compile_hlo(Scene *scene) {
  return compile_and_run(scene, TWICE_BY_LOOP_AND_LIBRARY);
}

static Status compile_for_shapes(Scene *scene) {
  return compile_and_run(scene, TWICE_ANY_SIZE);
}

static Status save_and_load(Scene *scene, troupe_program *original) {
  void *bytes = NULL;
  size_t size = 0;
  TRY(troupe_program_serialise(original, &bytes, &size));
  troupe_program **program = new_program(scene);
  Status status = troupe_deserialise(scene->runtime, bytes, size, program);
  troupe_bytes_free(bytes);
  TRY(status);
  return run_twice_over(scene, *program, SMALL);
}

static Status save_prepared_program(Scene *scene) {
  return save_and_load(scene, scene->program);
}

static Status save_huge_program(Scene *scene) {
  const char *text = twice_by_huge_table();
  TRY(troupe_compile(scene->runtime, text, strlen(text), NULL, new_program(scene)));
  return save_and_load(scene, scene->programs[0]);
}

static Status run_small(Scene *scene) {
  return run_twice_over(scene, scene->program, SMALL);
}

static Status run_large(Scene *scene) {
  TRY(run_twice_over(scene, scene->program, LARGE));
  return troupe_device_trim(troupe_device_at(scene->runtime, 0));
}

static Status take_item(Scene *scene, int count) {
  troupe_item *item = NULL;
  TRY(troupe_feed_take(feed_of(scene, TROUPE_OUTFEED), 0, &item));
  check_values(scene, item->leaves[0].data, count, 2);
  troupe_item_finish(item, NULL);
  return NULL;
}

// One item comes before the run, and the others during it.
static Status stream(Scene *scene, int count) {
  troupe_array item = array_of(counting, count);
  TRY(troupe_feed_put(feed_of(scene, TROUPE_INFEED), &item, 1, TROUPE_FOREVER, NULL));
  TRY(upload(scene, 0, count));
  TRY(run(scene, scene->program, NULL));
  for (int turn = 1; turn < STREAM_TURNS; turn++) {
    TRY(troupe_feed_put(feed_of(scene, TROUPE_INFEED), &item, 1, TROUPE_FOREVER, NULL));
  }
  TRY(expect(scene, latest(scene), count, 1));
  for (int turn = 0; turn < STREAM_TURNS; turn++) {
    TRY(take_item(scene, count));
  }
  return NULL;
}

static Status stream_small(Scene *scene) {
  return stream(scene, SMALL);
}

static Status stream_large(Scene *scene) {
  return stream(scene, LARGE);
}

static void handle_item(void *context, troupe_item *item) {
  if (item->direction == TROUPE_INFEED) {
    memcpy(item->leaves[0].data, counting, troupe_shape_bytes(item->leaves[0].shape));
  } else {
    check_values(context, item->leaves[0].data, (int)item->leaves[0].shape.sizes[0], 2);
  }
  troupe_item_finish(item, NULL);
}

static Status stream_by_handler(Scene *scene) {
  int count = (int)troupe_program_signature(scene->program)->parameters.shapes[0].sizes[0];
  TRY(upload(scene, 0, count));
  TRY(run(scene, scene->program,
          &TROUPE_OPTIONS(troupe_run_options, .feed_handler = handle_item, .feed_context = scene)));
  return expect(scene, latest(scene), count, 1);
}

static Status use_two_devices(Scene *scene) {
  TRY(upload(scene, 0, SMALL));
  TRY(run(scene, scene->program,
          &TROUPE_OPTIONS(troupe_run_options, .device = troupe_device_at(scene->runtime, 1))));
  TRY(run(scene, scene->program, NULL));
  troupe_buffer *placed = latest(scene);
  TRY(troupe_copy(placed, troupe_device_at(scene->runtime, 0), new_buffer(scene)));
  return expect(scene, latest(scene), SMALL, 4);
}

static Status run_across(Scene *scene) {
  troupe_participant participants[2] = {0};
  for (int device = 0; device < 2; device++) {
    TRY(upload(scene, device, SMALL));
    participants[device].arguments = &scene->buffers[scene->buffer_count - 1];
    participants[device].out_results = new_buffer(scene);
  }
  TRY(troupe_run_across(scene->program, participants, 2, 1, 1));
  TRY(expect(scene, *participants[0].out_results, SMALL, 2));
  return expect(scene, *participants[1].out_results, SMALL, 2);
}

// A buffer of Troupe's own stands in for the caller's memory.
static Status share_memory(Scene *scene) {
  troupe_device *device = troupe_device_at(scene->runtime, 0);
  TRY(upload(scene, 0, SMALL));
  DlpackTensor *tensor = NULL;
  TRY(troupe_to_dlpack(latest(scene), TROUPE_DEFAULT_STREAM, &tensor));
  troupe_array memory = array_of(tensor->view.data, SMALL);
  Status status = troupe_from_dlpack(device, tensor,
                                     &TROUPE_OPTIONS(troupe_dlpack_options, .stream = TROUPE_DEFAULT_STREAM),
                                     new_buffer(scene));
  if (status) {
    tensor->release(tensor);
    return status;
  }
  TRY(run(scene, scene->program,
          &TROUPE_OPTIONS(troupe_run_options, .destinations = &memory, .stream = TROUPE_DEFAULT_STREAM)));
  return expect(scene, latest(scene), SMALL, 2);
}

// The run waits for items that never come.
static Status close_in_flight(Scene *scene) {
  TRY(upload(scene, 0, SMALL));
  TRY(run(scene, scene->program, NULL));
  TRY(troupe_warm_up(scene->program, troupe_device_at(scene->runtime, 0)));
  troupe_buffer *unfinished = latest(scene);
  TRY(troupe_copy(unfinished, troupe_device_at(scene->runtime, 1), new_buffer(scene)));
  TRY(troupe_compile(scene->runtime, TWICE_SMALL, strlen(TWICE_SMALL), NULL, new_program(scene)));
  TRY(run(scene, scene->programs[0], NULL));
  close_runtime(scene);
  scene->gave_wrong_values |= !troupe_future_is_done(troupe_buffer_future(latest(scene)));
  return NULL;
}

const Scenario SCENARIOS[] = {
    {"opening", 0, NULL, open_and_close},
    {"compiling", 1, NULL, compile_hlo},
    {"compiling_for_shapes", 1, NULL, compile_for_shapes},
    {"saved_executables", 1, TWICE_BY_CUSTOM_CALL, save_prepared_program},
    {"small_arrays", 1, TWICE_SMALL, run_small},
    {"large_arrays", 1, TWICE_LARGE, run_large},
    {"custom_calls", 1, TWICE_BY_CUSTOM_CALL, run_small},
    {"tracing", 1, TWICE_BY_CUSTOM_CALL, share_memory, true},
    {"shared_memory", 1, TWICE_BY_CUSTOM_CALL, share_memory},
    {"small_items", 1, STREAM_SMALL, stream_small},
    {"large_items", 1, STREAM_LARGE, stream_large},
    {"handled_small_items", 1, STREAM_SMALL, stream_by_handler},
    {"handled_large_items", 1, STREAM_LARGE, stream_by_handler},
    {"two_devices", 2, TWICE_SMALL, use_two_devices},
    {"collectives", 2, TWICE_BY_ALL_REDUCE, run_across},
    {"overlapped_collectives", 2, TWICE_BY_OVERLAP, run_across},
    {"closing", 2, STREAM_SMALL, close_in_flight},
    {NULL},
};

const Scenario HUGE_SCENARIOS[] = {{"huge_constants", 1, NULL, save_huge_program}, {NULL}};
const Scenario COLD_SCENARIOS[] = {{"building", 1, NULL, compile_for_shapes}, {NULL}};
