#include "cli/call.h"

#include <string.h>

#include "base/memory.h"
#include "cli/arrays/print.h"
#include "cli/host_array.h"
#include "cli/interrupt.h"
#include "cli/program.h"

Status call_compile(Call *call, const Options *options) {
  troupe_compile_options settings = {.disabled_passes = options->disabled_passes};
  TRY(compile_file(call->runtime, options->files[0], settings, &call->program));
  call->signature = troupe_program_signature(call->program);
  call->arguments = memory_allocate(call->signature->parameters.count * sizeof(troupe_buffer *));
  call->results = memory_allocate(call->signature->results.count * sizeof(troupe_buffer *));
  return NULL;
}

static int count_arrays(troupe_leaves leaves) {
  int count = 0;
  for (int position = 0; position < leaves.count; position++) {
    count += leaves.shapes[position].type != TROUPE_TOKEN;
  }
  return count;
}

static const char *plural(int count) {
  return count == 1 ? "" : "s";
}

static Status upload(Call *call, int position, const troupe_array *array) {
  TRY(troupe_upload(troupe_device_at(call->runtime, 0), array, &call->arguments[position], NULL));
  return interrupt_wait(troupe_buffer_future(call->arguments[position]));
}

static Status upload_from_file(Call *call, const Options *options, Arena *arena) {
  troupe_leaves parameters = call->signature->parameters;
  int wanted = count_arrays(parameters);
  ArrayFile file = {0};
  if (!options->inputs && wanted > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s takes %d array%s: give a file with --inputs",
                        options->files[0], wanted, plural(wanted));
  }
  TRY(options->inputs ? array_file_read(options->inputs, arena, &file) : NULL);
  if (file.arrays.count != wanted) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s: holds %d array%s, but %s takes %d", file.path,
                        file.arrays.count, plural(file.arrays.count), options->files[0], wanted);
  }
  int next = 0;
  for (int position = 0; position < parameters.count; position++) {
    troupe_array array = {parameters.shapes[position]};
    if (array.shape.type != TROUPE_TOKEN) {
      TRY(array_file_match(&file, next++, array.shape, &array));
    }
    TRY(upload(call, position, &array));
  }
  return NULL;
}

static Status upload_at_random(Call *call, int position) {
  troupe_shape shape = call->signature->parameters.shapes[position];
  for (int dimension = 0; dimension < shape.rank; dimension++) {
    if (shape.sizes[dimension] == TROUPE_DYNAMIC_SIZE) {
      return status_error(STATUS_INVALID_ARGUMENT, "parameter %d is %s: give its sizes with --inputs",
                          position, shape_name(shape).text);
    }
  }
  troupe_array array;
  TRY(host_array_draw(shape, position, &array));
  Status status = upload(call, position, &array);
  memory_free(array.data);
  return status;
}

Status call_load_inputs(Call *call, const Options *options, bool may_invent) {
  call->reads_pipe = is_pipe(options->infeed);
  if (call->reads_pipe && may_invent) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "each call reads the infeed anew, so it cannot be standard input");
  }
  if (options->infeed && !call->reads_pipe) {
    call->infeed_arena = arena_create();
    TRY(array_file_read(options->infeed, call->infeed_arena, &call->infeed));
  }
  if (may_invent && !options->inputs) {
    for (int position = 0; position < call->signature->parameters.count; position++) {
      TRY(upload_at_random(call, position));
    }
    return NULL;
  }
  Arena *arena = arena_create();
  Status status = upload_from_file(call, options, arena);
  arena_destroy(arena);
  return status;
}

static Status fill_from_infeed(Call *call, const troupe_array *leaf) {
  int count = call->infeed.arrays.count;
  if (leaf->shape.type == TROUPE_TOKEN) {
    return NULL;
  }
  if (!call->infeed.path) {
    return status_error(STATUS_END_OF_STREAM, "the program reads its infeed: give a file with --infeed");
  }
  if (call->infeed_position == count) {
    return status_error(STATUS_END_OF_STREAM, "%s: ends after %d array%s, but the program wants another %s",
                        call->infeed.path, count, plural(count), shape_name(leaf->shape).text);
  }
  troupe_array array;
  TRY(array_file_match(&call->infeed, call->infeed_position++, leaf->shape, &array));
  size_t bytes = troupe_shape_bytes(leaf->shape);
  if (bytes > 0) {
    memcpy(leaf->data, array.data, bytes);
  }
  return NULL;
}

// A handler, unlike a device's feeds, learns which shapes each of the program's ops wants.
static void serve_feeds(void *context, troupe_item *item) {
  Call *call = context;
  if (call->reads_pipe && item->direction == TROUPE_INFEED) {
    troupe_item_finish(item, pipe_fill(&call->pipe, item));
    return;
  }
  Status status = NULL;
  for (int position = 0; !status && position < item->leaf_count; position++) {
    const troupe_array *leaf = &item->leaves[position];
    status = item->direction == TROUPE_INFEED ? fill_from_infeed(call, leaf) : sink_add(&call->outfeed, leaf);
  }
  troupe_item_finish(item, status);
}

Status call_and_wait(Call *call) {
  call->infeed_position = 0;
  troupe_run_options settings =
      TROUPE_OPTIONS(troupe_run_options, .device = troupe_device_at(call->runtime, 0),
                     .feed_handler = serve_feeds, .feed_context = call);
  troupe_future *done;
  TRY(troupe_run(call->program, &settings, call->arguments, call->signature->parameters.count, call->results,
                 call->signature->results.count, &done));
  Status status = interrupt_wait(done);
  // An interrupted run still answers the item that it has taken.
  status_free(troupe_wait(done, TROUPE_FOREVER));
  troupe_future_free(done);
  return status;
}

static void free_buffers(troupe_buffer **buffers, int count) {
  for (int position = 0; position < count; position++) {
    troupe_buffer_free(buffers[position]);
    buffers[position] = NULL;
  }
}

void call_free_results(Call *call) {
  free_buffers(call->results, call->signature->results.count);
}

static Status make_call(void *call) {
  return call_and_wait(call);
}

static void free_results(void *call) {
  call_free_results(call);
}

Status call_time(Call *call, int calls, Timing *out_timing) {
  return time_experiment((Experiment){make_call, free_results, call}, calls, out_timing);
}

void call_close(Call *call) {
  // First, as a cancelled run may still be using the feeds.
  troupe_close(call->runtime);
  if (call->program) {
    free_buffers(call->arguments, call->signature->parameters.count);
    call_free_results(call);
  }
  memory_free(call->arguments);
  memory_free(call->results);
  troupe_program_free(call->program);
  arena_destroy(call->infeed_arena);
  sink_close(&call->outfeed);
}
