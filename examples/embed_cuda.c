// A CUDA program runs Troupe on its own stream and its own memory, as it would a library's kernel.
//
//   gcc examples/embed_cuda.c $(pkg-config --cflags --libs troupe) -o embed_cuda
//       -I/usr/local/cuda/include -L/usr/local/cuda/lib64 -lcudart
#include <cuda_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <troupe.h>

enum { COUNT = 4, BYTES = COUNT * sizeof(float) };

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

static void check_cuda(cudaError_t error) {
  check(error ? troupe_error_create(TROUPE_INTERNAL, cudaGetErrorString(error)) : NULL);
}

int main(void) {
  troupe_runtime *runtime;
  troupe_program *program;
  check(troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = "cuda"), &runtime));
  check(troupe_compile(runtime, source, strlen(source), NULL, &program));
  troupe_device *device = troupe_device_at(runtime, 0);

  cudaStream_t stream;
  troupe_array x = {.shape = {TROUPE_F32, 1, (int64_t[]){COUNT}}};
  troupe_array y = x;
  check_cuda(cudaStreamCreate(&stream));
  check_cuda(cudaMalloc(&x.data, BYTES));
  check_cuda(cudaMalloc(&y.data, BYTES));

  float values[COUNT] = {1, 2, 3, 4};
  troupe_buffer *argument, *result;
  check(troupe_wrap(device, &x, NULL, &argument));
  troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .destinations = &y, .stream = stream);
  check_cuda(cudaMemcpyAsync(x.data, values, BYTES, cudaMemcpyHostToDevice, stream));
  check(troupe_run(program, &options, &argument, 1, &result, 1, NULL));
  check_cuda(cudaMemcpyAsync(values, y.data, BYTES, cudaMemcpyDeviceToHost, stream));
  check_cuda(cudaStreamSynchronize(stream));
  check(troupe_wait(troupe_buffer_future(result), TROUPE_FOREVER)); // The stream does not tell of a failure.
  printf("%g %g %g %g\n", values[0], values[1], values[2], values[3]);

  troupe_buffer_free(result);
  troupe_buffer_free(argument);
  troupe_program_free(program);
  troupe_close(runtime);
  check_cuda(cudaFree(y.data));
  check_cuda(cudaFree(x.data));
  check_cuda(cudaStreamDestroy(stream));
  return EXIT_SUCCESS;
}
