// A host program lends Troupe its own arrays, and one of its own functions. Nothing is copied.
//
//   gcc examples/embed.c $(pkg-config --cflags --libs troupe) -o embed
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

enum { COUNT = 4, ALIGNMENT = 16, MEMORY_LIMIT = 64 << 20 };

static const char source[] =
    "func.func @main(%x: tensor<4xf32>) -> tensor<4xf32> {\n"
    "  %squares = stablehlo.multiply %x, %x : tensor<4xf32>\n"
    "  %y = stablehlo.custom_call @running_sum(%squares) {backend_config = {start = 100.0}}\n"
    "      : (tensor<4xf32>) -> tensor<4xf32>\n"
    "  return %y : tensor<4xf32>\n"
    "}\n";

static void check(troupe_error *error) {
  if (error) {
    fprintf(stderr, "%s\n", troupe_error_message(error));
    troupe_error_free(error);
    exit(EXIT_FAILURE);
  }
}

static troupe_error *running_sum(void *context, const troupe_call *call) {
  (void)context;
  const troupe_array *start = troupe_call_attribute(call, "start");
  if (!start || start->shape.type != TROUPE_F64) {
    return call->create_error(TROUPE_INVALID_ARGUMENT, "it needs a real number `start`");
  }
  const float *values = call->operands[0].data;
  float *sums = call->results[0].data;
  double sum = *(const double *)start->data;
  for (int64_t position = 0; position < call->operands[0].shape.sizes[0]; position++) {
    sum += values[position];
    sums[position] = (float)sum;
  }
  return NULL;
}

int main(void) {
  troupe_runtime *runtime;
  troupe_program *program;
  check(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "cpu", .memory_limit = MEMORY_LIMIT),
                    &runtime));
  check(troupe_register_function(runtime, "running_sum", running_sum, NULL));
  check(troupe_compile(runtime, source, strlen(source), NULL, &program));

  _Alignas(ALIGNMENT) float x[COUNT] = {1, 2, 3, 4};
  _Alignas(ALIGNMENT) float y[COUNT];
  troupe_shape shape = {TROUPE_F32, 1, (int64_t[]){COUNT}};
  troupe_buffer *argument, *result;
  check(
      troupe_wrap(troupe_device_at(runtime, 0), &(troupe_array){.shape = shape, .data = x}, NULL, &argument));
  troupe_array destination = {.shape = shape, .data = y};
  check(troupe_run(program, &TROUPE_OPTIONS(troupe_run_options, .destinations = &destination), &argument, 1,
                   &result, 1, NULL));
  check(troupe_wait(troupe_buffer_future(result), TROUPE_FOREVER));
  printf("%g %g %g %g\n", y[0], y[1], y[2], y[3]);

  troupe_buffer_free(result);
  troupe_buffer_free(argument);
  troupe_program_free(program);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
