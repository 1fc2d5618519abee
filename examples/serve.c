// Serves one model on all devices. Its weights are uploaded once, and no call names a device.
//
//   gcc examples/serve.c $(pkg-config --cflags --libs troupe) -pthread -o serve
//   TROUPE_DEVICE_COUNT=4 ./serve
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <troupe.h>

enum { WIDTH = 256, CLIENTS = 8, REQUESTS = 200 };

static const char source[] =
    "HloModule model\n"
    "ENTRY main {\n"
    "  weights = f32[256,256] parameter(0)\n"
    "  x = f32[256] parameter(1)\n"
    "  ROOT y = f32[256] dot(weights, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
    "}";

static troupe_runtime *runtime;
static troupe_program *model;
static troupe_buffer *weights;

static void check(troupe_error *error) {
  if (error) {
    fprintf(stderr, "serve: %s\n", troupe_error_message(error));
    exit(EXIT_FAILURE);
  }
}

// A request arrives on the client's own device. The scheduler runs it there, or on one that is less busy.
static void *be_client(void *device) {
  for (int request = 0; request < REQUESTS; request++) {
    float values[WIDTH] = {(float)request};
    troupe_buffer *arguments[] = {weights, NULL};
    check(troupe_upload(device, &(troupe_array){{TROUPE_F32, 1, (int64_t[]){WIDTH}}, values}, &arguments[1],
                        NULL));
    troupe_run_options options = TROUPE_OPTIONS(troupe_run_options, .donate = (bool[]){false, true});
    troupe_buffer *answer;
    check(troupe_run(model, &options, arguments, 2, &answer, 1, NULL));
    check(troupe_download(answer, values, sizeof values, NULL));
    troupe_buffer_free(answer);
    if (values[0] != 2.0F * (float)request) {
      check(troupe_error_create(TROUPE_INTERNAL, "a wrong answer"));
    }
  }
  return NULL;
}

int main(void) {
  check(troupe_open(NULL, &runtime));
  check(troupe_compile(runtime, source, sizeof source - 1, NULL, &model));
  static float twice[WIDTH][WIDTH];
  for (int row = 0; row < WIDTH; row++) {
    twice[row][row] = 2;
  }
  troupe_array array = {{TROUPE_F32, 2, (int64_t[]){WIDTH, WIDTH}}, twice};
  check(troupe_upload(troupe_device_at(runtime, 0), &array, &weights, NULL));

  int device_count = troupe_device_count(runtime);
  pthread_t clients[CLIENTS];
  for (int client = 0; client < CLIENTS; client++) {
    pthread_create(&clients[client], NULL, be_client, troupe_device_at(runtime, client % device_count));
  }
  for (int client = 0; client < CLIENTS; client++) {
    pthread_join(clients[client], NULL);
  }

  for (int index = 0; index < device_count; index++) {
    troupe_counters counters = {.struct_size = sizeof counters};
    check(troupe_device_counters(troupe_device_at(runtime, index), &counters));
    printf("device %d: %" PRId64 " runs, busy for %.1f ms, %" PRId64 " bytes moved to it\n", index,
           counters.finished_runs, (double)counters.busy_time * 1e-6, counters.bytes_moved);
  }
  troupe_buffer_free(weights);
  troupe_program_free(model);
  troupe_close(runtime);
  return EXIT_SUCCESS;
}
