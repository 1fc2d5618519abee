// Builds GPU kernels with gcc, as functions that run on a fiber.
#include <stdlib.h>
#include <string.h>

#include "device/cpu/cpu.h"
#include "device/cpu/host_compiler.h"
#include "device/cuda/platform.h"
#include "tests/shim/fiber.h"
#include "tests/shim/shim.h"

#define QUOTED(...) #__VA_ARGS__
#define TEXT_OF(...) QUOTED(__VA_ARGS__)

// gcc's checks of alignment and bounds call the two handlers, which are given the line at their data's start.
const char shim_dialect[] = TEXT_OF(
    FIBER_DEFINITIONS) "\n"
                       "#define TR_UNCHECKED __attribute__((no_sanitize(\"alignment\"), noipa))\n"
                       "static TR_UNCHECKED TrFiber *tr_self(void) {\n"
                       "  return (TrFiber *)(((unsigned long)__builtin_frame_address(0) | (TR_STACK_BYTES - "
                       "1)) + 1) - 1;\n"
                       "}\n"
                       "static TR_UNCHECKED unsigned tr_wait(TrState state, int site, unsigned bits, int "
                       "number, void *address) {\n"
                       "  TrFiber *self = tr_self();\n"
                       "  self->state = state, self->site = site, self->bits = bits, self->number = number, "
                       "self->address = address;\n"
                       "  self->switch_stacks(&self->stack_pointer, *self->scheduler);\n"
                       "  return self->bits;\n"
                       "}\n"
                       "#define TR_GETTER(Type, name, ...) \\\n"
                       "  static TR_UNCHECKED __attribute__((const)) Type name(int position) { return "
                       "tr_self()->__VA_ARGS__; }\n"
                       "TR_GETTER(void *, tr_argument, arguments[position])\n"
                       "TR_GETTER(char *, tr_shared, shared)\n"
                       "TR_GETTER(long long, tr_block, block)\n"
                       "TR_GETTER(int, tr_thread, thread)\n"
                       "#define TR_HANDLER(name, state) __attribute__((visibility(\"hidden\"))) TR_UNCHECKED "
                       "\\\n"
                       "  void name(void *data, void *value) { tr_wait(state, ((int *)data)[2], 0, 0, 0); }\n"
                       "TR_HANDLER(__ubsan_handle_type_mismatch_v1_abort, TR_MISALIGNED)\n"
                       "TR_HANDLER(__ubsan_handle_out_of_bounds_abort, TR_OUT_OF_BOUNDS)\n"
                       "#define TR_FUNCTION static inline\n"
                       "#define TR_RESTRICT\n"
                       "#define TR_AWAIT_INPUTS()\n"
                       "#define TR_PREFETCH(position, bytes, share)\n"
                       "#define TR_ALIGNED(bytes) __attribute__((aligned(bytes)))\n"
                       "#define TR_UNROLL(count)\n"
                       "#define TR_OPAQUE(integer) (integer)\n"
                       "#define TR_KERNEL(name, count, threads) static void name##_thread(void); \\\n"
                       "  void name(void) { name##_thread(); tr_wait(TR_FINISHED, 0, 0, 0, 0); } static void "
                       "name##_thread(void)\n"
                       "#define TR_ARGUMENT(position) tr_argument(position)\n"
                       "#define TR_FOR_BLOCKS(block) for (long long block = tr_block(0), tr_once = 1; "
                       "tr_once; tr_once = 0)\n"
                       "#define TR_THREAD tr_thread(0)\n"
                       "#define TR_SHARED tr_shared(0)\n"
                       "#define TR_WARP_BARRIER() ((void)tr_wait(TR_AT_WARP, -1, 0, 0, 0))\n"
                       "#define TR_BLOCK_BARRIER() ((void)tr_wait(TR_AT_BLOCK, __COUNTER__, 0, 0, 0))\n"
                       "#define TR_CLUSTER_BARRIER() ((void)tr_wait(TR_AT_CLUSTER, __COUNTER__, 0, 0, 0))\n"
                       "#define TR_GRID_BARRIER(counter, blocks) ((void)tr_wait(TR_AT_GRID, __COUNTER__, 0, "
                       "blocks, counter))\n"
                       "#define TR_SHUFFLE(bits, lane) tr_wait(TR_AT_SHUFFLE, __COUNTER__, bits, lane, 0)\n"
                       "#define TR_SHUFFLE_XOR(bits, mask) TR_SHUFFLE(bits, TR_THREAD ^ (mask))\n"
                       "#define TR_MATCH(key, bits) tr_wait(TR_AT_MATCH, __COUNTER__, (key) & ((1u << "
                       "(bits)) - 1), 0, 0)\n"
                       "#define TR_COUNT_ONES(bits) __builtin_popcount(bits)\n"
                       // One fiber of a launch runs at a time.
                       "#define TR_ATOMIC(name, address, value) (*(address) = TR_##name(*(address), value))\n"
                       "#define TR_Add(left, right) ((left) + (right))\n"
                       "#define TR_Max(left, right) ((left) > (right) ? (left) : (right))\n"
                       "#define TR_Min(left, right) ((left) < (right) ? (left) : (right))\n"
                       "#define TR_And(left, right) ((left) & (right))\n"
                       "#define TR_Or(left, right) ((left) | (right))\n"
                       "#define TR_Xor(left, right) ((left) ^ (right))\n"
                       "#define TR_COMPARE_AND_SWAP(address, old, new) __sync_val_compare_and_swap(address, "
                       "old, new)\n";

static const char OPTIONS[] = "-Og -fsanitize=alignment,bounds -fno-sanitize-recover=all";

static bool wants_nvrtc(void) {
  const char *setting = getenv("TROUPE_SHIM_NVRTC");
  return setting && strcmp(setting, "1") == 0;
}

Status shim_describe_compiler(const Target *target, Text *description) {
  text_append(description, "shim %s%s\n", OPTIONS, wants_nvrtc() ? ", and NVRTC" : "");
  return cpu_describe_compiler(target, description);
}

static Status check_with_nvrtc(const Target *target, const char *source) {
#if TROUPE_CUDA
  Text unit = {0};
  Text binary = {0};
  text_append(&unit, "%s%s", cuda_dialect, source + strlen(shim_dialect));
  Status status = cuda_platform.compile(target, text_string(&unit), &binary);
  text_free(&unit);
  text_free(&binary);
  return status;
#else
  (void)target;
  (void)source;
  return status_error(STATUS_UNAVAILABLE, "TROUPE_SHIM_NVRTC needs a build with the CUDA Toolkit");
#endif
}

Status shim_compile(const Target *target, const char *source, Text *binary) {
  TRY(wants_nvrtc() ? check_with_nvrtc(target, source) : NULL);
  return host_compile(OPTIONS, source, binary);
}
