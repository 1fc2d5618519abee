// What the compiler is told of a card, be it here or known only by its architecture.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "device/cuda/cuda.h"

#define PREFIX "sm_"

enum { DATA_CENTER_CLUSTER_BLOCKS = 16, AMPERE = 8, HOPPER = 9, BLACKWELL = 10, DECIMAL = 10 };

enum { WIDEST_HEAD = 256, LEAST_SCORES = 1 << 20, LEAST_PATCH_ELEMENTS = 1 << 22 };

typedef struct {
  int major;
  int minor;
  int processors;
  int shared_bytes;
} Card;

// A common server card of each architecture.
static const Card CARDS[] = {
    {7, 5, 40, 64 << 10},    // T4
    {8, 0, 108, 163 << 10},  // A100
    {8, 6, 72, 99 << 10},    // A10
    {8, 9, 58, 99 << 10},    // L4
    {9, 0, 132, 227 << 10},  // H100 and H200
    {10, 0, 148, 227 << 10}, // B200
    {10, 3, 148, 227 << 10}, // B300
    {12, 0, 188, 99 << 10},  // RTX PRO 6000
};

static Target target_of(Card card) {
  Target target = {.kind = TARGET_GPU,
                   .dialect = cuda_dialect,
                   .processors = card.processors,
                   .shared_bytes = card.shared_bytes,
                   .largest_cluster = card.major < HOPPER ? 1 : PORTABLE_CLUSTER_BLOCKS,
                   .time_slice = USUAL_TIME_SLICE};
  if (card.major >= AMPERE) {
    target.layers.least_patch_elements = LEAST_PATCH_ELEMENTS;
  }
  // On other cards cuDNN refuses some of the gradient's graphs, or needs to be told to be deterministic.
  if (card.major == HOPPER) {
    target.layers.widest_head = WIDEST_HEAD;
    target.layers.least_scores = LEAST_SCORES;
  }
  if (card.major == HOPPER || card.major == BLACKWELL) {
    target.largest_cluster = DATA_CENTER_CLUSTER_BLOCKS;
  }
  snprintf(target.architecture, sizeof target.architecture, PREFIX "%d%d", card.major, card.minor);
  return target;
}

Status cuda_describe_card(CUdevice handle, Target *out_target) {
  Card card = {0};
  int has_clusters = 0;
  TRY(DRIVER(cuDeviceGetAttribute, &card.major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, handle));
  TRY(DRIVER(cuDeviceGetAttribute, &card.minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, handle));
  TRY(DRIVER(cuDeviceGetAttribute, &card.processors, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, handle));
  TRY(DRIVER(cuDeviceGetAttribute, &card.shared_bytes, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN,
             handle));
  TRY(DRIVER(cuDeviceGetAttribute, &has_clusters, CU_DEVICE_ATTRIBUTE_CLUSTER_LAUNCH, handle));
  *out_target = target_of(card);
  if (!has_clusters) {
    out_target->largest_cluster = 1;
  }
  if (!cuda_has_dnn()) {
    out_target->layers = (LayerLimits){0};
  }
  return NULL;
}

Status cuda_find_target(const char *architecture, Target *out_target) {
  Text known = {0};
  for (int position = 0; position < COUNT_OF(CARDS); position++) {
    *out_target = target_of(CARDS[position]);
    if (strcmp(out_target->architecture, architecture) == 0) {
      text_free(&known);
      return NULL;
    }
    text_append(&known, "%s%s", position ? ", " : "", out_target->architecture);
  }
  Status status = status_error(STATUS_INVALID_ARGUMENT, "there is no target \"%s\"; choose from %s",
                               architecture, text_string(&known));
  text_free(&known);
  return status;
}

long cuda_target_version(const Target *target) {
  bool has_prefix = strncmp(target->architecture, PREFIX, strlen(PREFIX)) == 0;
  return has_prefix ? strtol(target->architecture + strlen(PREFIX), NULL, DECIMAL) : 0;
}

// Machine code also runs on the later cards of its major version.
Status cuda_check_target(const Device *device, const Target *target) {
  long own = cuda_target_version(&device->target);
  long wanted = cuda_target_version(target);
  if (own / DECIMAL != wanted / DECIMAL || own < wanted) {
    return status_error(STATUS_UNSUPPORTED, "it is for %s, and the device is %s", target->architecture,
                        device->target.architecture);
  }
  return NULL;
}

static bool is_open_card_like(CUdevice card, const Target *target) {
  unsigned flags = 0;
  int is_open = 0;
  Target own = {0};
  status_free(cuda_describe_card(card, &own));
  return strcmp(own.architecture, target->architecture) == 0 &&
         driver.cuDevicePrimaryCtxGetState(card, &flags, &is_open) == CUDA_SUCCESS && is_open;
}

int cuda_enter_open_card(const Target *target) {
  int count = 0;
  status_free(cuda_platform.count(&count));
  for (int ordinal = 0; ordinal < count; ordinal++) {
    CUdevice card = 0;
    CUcontext context = NULL;
    if (driver.cuDeviceGet(&card, ordinal) == CUDA_SUCCESS && is_open_card_like(card, target) &&
        driver.cuDevicePrimaryCtxRetain(&context, card) == CUDA_SUCCESS) {
      driver.cuCtxPushCurrent(context);
      return ordinal;
    }
  }
  return -1;
}

void cuda_leave_open_card(int ordinal) {
  CUdevice card = 0;
  CUcontext context = NULL;
  driver.cuCtxPopCurrent(&context);
  driver.cuDeviceGet(&card, ordinal);
  driver.cuDevicePrimaryCtxRelease(card);
}
