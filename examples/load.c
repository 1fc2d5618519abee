// Runs a saved executable, with no compiler at hand. It reads the arguments' bytes from standard input, one
// after another, and writes the results' bytes to standard output.
//
//   gcc examples/load.c $(pkg-config --cflags --libs troupe) -o load
//   ./load model.troupe <arguments.bin >results.bin
#include <stdio.h>
#include <stdlib.h>
#include <troupe.h>

static void require(bool condition, const char *problem) {
  if (!condition) {
    fprintf(stderr, "%s\n", problem);
    exit(EXIT_FAILURE);
  }
}

static void check(troupe_error *error) {
  require(!error, error ? troupe_error_message(error) : "");
}

static void *allocate(size_t size) {
  void *memory = malloc(size ? size : 1);
  require(memory, "out of memory");
  return memory;
}

static troupe_buffer *read_argument(troupe_device *device, troupe_shape shape) {
  size_t size = troupe_shape_bytes(shape);
  troupe_array array = {.shape = shape, .data = allocate(size)};
  require(fread(array.data, 1, size, stdin) == size, "the input ends before the arguments do");
  troupe_buffer *buffer;
  check(troupe_upload(device, &array, &buffer, NULL));
  free(array.data);
  return buffer;
}

static void write_result(troupe_buffer *buffer) {
  troupe_shape shape;
  check(troupe_buffer_shape(buffer, &shape));
  size_t size = troupe_shape_bytes(shape);
  void *data = allocate(size);
  check(troupe_download(buffer, data, size, NULL));
  require(fwrite(data, 1, size, stdout) == size, "cannot write the results");
  free(data);
}

int main(int word_count, char **words) {
  require(word_count == 2, "usage: load F.troupe <arguments >results");
  troupe_runtime *runtime;
  troupe_program *program;
  check(troupe_open(NULL, &runtime));
  check(troupe_load(runtime, words[1], &program));

  const troupe_signature *signature = troupe_program_signature(program);
  int argument_count = signature->parameters.count;
  int count = argument_count + signature->results.count;
  troupe_buffer **buffers = allocate(sizeof(troupe_buffer *) * (size_t)count);
  for (int position = 0; position < argument_count; position++) {
    buffers[position] = read_argument(troupe_device_at(runtime, 0), signature->parameters.shapes[position]);
  }
  check(troupe_run(program, NULL, buffers, argument_count, buffers + argument_count, signature->results.count,
                   NULL));
  for (int position = argument_count; position < count; position++) {
    write_result(buffers[position]);
  }

  for (int position = 0; position < count; position++) {
    troupe_buffer_free(buffers[position]);
  }
  free((void *)buffers);
  troupe_program_free(program);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
