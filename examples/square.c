// Squares a vector twice. The second call takes the first one's result before it is ready.
//
//   gcc examples/square.c $(pkg-config --cflags --libs troupe) -o square
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

static const char source[] = "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
                             "  %square = stablehlo.multiply %x, %x : tensor<4xf32>\n"
                             "  return %square : tensor<4xf32>\n"
                             "}\n";

static void check(troupe_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", troupe_error_message(error));
    troupe_error_free(error);
    exit(EXIT_FAILURE);
  }
}

int main(void) {
  troupe_runtime *runtime;
  troupe_program *program;
  check(troupe_open(NULL, &runtime));
  check(troupe_compile(runtime, source, strlen(source), NULL, &program));

  float values[] = {1, 2, 3, 4};
  troupe_array array = {.shape = {TROUPE_F32, 1, (int64_t[]){4}}, .data = values};
  troupe_buffer *input, *squares, *fourth_powers;
  check(troupe_upload(troupe_device_at(runtime, 0), &array, &input, NULL));
  check(troupe_run(program, NULL, &input, 1, &squares, 1, NULL));
  check(troupe_run(program, NULL, &squares, 1, &fourth_powers, 1, NULL));
  check(troupe_download(fourth_powers, values, sizeof values, NULL));
  printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);

  troupe_buffer_free(fourth_powers);
  troupe_buffer_free(squares);
  troupe_buffer_free(input);
  troupe_program_free(program);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
