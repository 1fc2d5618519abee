// Streams three numbers through a program that stays on its device, and prints its answers.
//
//   gcc examples/stream.c $(pkg-config --cflags --libs troupe) -o stream
//   ./stream <examples/running_sum.mlir
#include <stdio.h>
#include <stdlib.h>
#include <troupe.h>

static void check(troupe_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", troupe_error_message(error));
    exit(EXIT_FAILURE);
  }
}

static void stream(troupe_program *program, troupe_device *device) {
  troupe_feed *samples = troupe_device_feed(device, TROUPE_INFEED, 0);
  troupe_feed *sums = troupe_device_feed(device, TROUPE_OUTFEED, 0);
  check(troupe_warm_up(program, device));
  check(troupe_run(program, NULL, NULL, 0, NULL, 0, NULL));

  float value;
  troupe_array leaf = {.shape = {TROUPE_F32}, .data = &value};
  for (int sample = 1; sample <= 3; sample++) {
    value = (float)sample;
    check(troupe_feed_put(samples, &leaf, 1, TROUPE_FOREVER, NULL));
    check(troupe_feed_read(sums, &leaf, 1, TROUPE_FOREVER));
    printf("%g\n", value);
  }
  troupe_feed_close(samples); // The run ends with TROUPE_END_OF_STREAM.
}

int main(void) {
  static char source[1 << 16];
  size_t size = fread(source, 1, sizeof source, stdin);
  troupe_runtime *runtime;
  troupe_program *program;
  check(troupe_open(NULL, &runtime));
  check(troupe_compile(runtime, source, size, NULL, &program));
  stream(program, troupe_device_at(runtime, 0));
  troupe_program_free(program);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
