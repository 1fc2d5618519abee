// Builds kernels with NVRTC, which needs neither a GPU nor its driver.
#include <nvrtc.h>
#include <stdio.h>

#include "base/memory.h"
#include "device/cuda/cuda.h"

// clang-format off
#define NVRTC_SYMBOLS(X) \
  X(nvrtcVersion) X(nvrtcGetErrorString) X(nvrtcCreateProgram) X(nvrtcDestroyProgram) X(nvrtcCompileProgram) \
  X(nvrtcGetProgramLogSize) X(nvrtcGetProgramLog) X(nvrtcGetCUBINSize) X(nvrtcGetCUBIN)
// clang-format on

static struct { NVRTC_SYMBOLS(SYMBOL_POINTER) } nvrtc;

static SharedLibrary library = SHARED_LIBRARY("libnvrtc.so." CUDA_MAJOR_VERSION, NVRTC_SYMBOLS, nvrtc);

enum { MOST_LOG_CHARACTERS = 4000, MOST_OPTIONS = 8 };

// In the grid barrier the blocks together add 2^31 to the counter, so its top bit flips when the last
// arrives.
const char cuda_dialect[] =
    "#define TR_FUNCTION static __device__ __forceinline__\n"
    "#define TR_RESTRICT __restrict__\n"
    "#define TR_ALIGNED(bytes) __attribute__((aligned(bytes)))\n"
    "#define TR_PRAGMA(words) _Pragma(#words)\n"
    "#define TR_UNROLL(count) TR_PRAGMA(unroll count)\n"
    "template <int count> struct TrArguments { unsigned long long words[count]; };\n"
    "#define TR_KERNEL(name, count, threads) extern \"C\" __global__ void __launch_bounds__(threads) \\\n"
    "  name(const __grid_constant__ TrArguments<count> tr_arguments)\n"
    // NVRTC finds by itself that it is global. With __cvta_global_to_generic, 13.0 can loop for ever.
    "#define TR_ARGUMENT(position) ((void *)tr_arguments.words[position])\n"
    "#define TR_FOR_BLOCKS(block) for (long long block = blockIdx.x, tr_once = 1; tr_once; tr_once = 0)\n"
    "TR_FUNCTION int TR_OPAQUE(int value) { asm(\"\" : \"+r\"(value)); return value; }\n"
    "TR_FUNCTION long long TR_OPAQUE(long long value) { asm(\"\" : \"+l\"(value)); return value; }\n"
    "#define TR_THREAD ((int)threadIdx.x)\n"
    "extern __shared__ TR_ALIGNED(16) char tr_shared[];\n"
    "#define TR_SHARED ((char *)tr_shared)\n"
    "#define TR_WARP_BARRIER() __syncwarp()\n"
    "#define TR_BLOCK_BARRIER() __syncthreads()\n"
    "#define TR_CLUSTER_BARRIER() asm volatile(\"barrier.cluster.arrive; barrier.cluster.wait;\" ::: "
    "\"memory\")\n"
    "TR_FUNCTION void tr_grid_barrier(unsigned *counter, unsigned blocks) {\n"
    "  __syncthreads();\n"
    "  if (threadIdx.x == 0) {\n"
    "    unsigned share = blockIdx.x == 0 ? 0x80000000u - (blocks - 1) : 1, before, now;\n"
    "    asm volatile(\"atom.add.release.gpu.u32 %0, [%1], %2;\" : \"=r\"(before) : \"l\"(counter), "
    "\"r\"(share)\n"
    "                 : \"memory\");\n"
    "    do {\n"
    "      asm volatile(\"ld.acquire.gpu.u32 %0, [%1];\" : \"=r\"(now) : \"l\"(counter) : \"memory\");\n"
    "    } while ((int)(before ^ now) >= 0);\n"
    "  }\n"
    "  __syncthreads();\n"
    "}\n"
    "#define TR_GRID_BARRIER(counter, blocks) tr_grid_barrier(counter, blocks)\n"
    "#if __CUDA_ARCH__ >= 900\n"
    "#define TR_AWAIT_INPUTS() asm volatile(\"griddepcontrol.wait; griddepcontrol.launch_dependents;\" ::: "
    "\"memory\")\n"
    "TR_FUNCTION void tr_prefetch(unsigned long long address, unsigned bytes, unsigned share) {\n"
    "  unsigned start = blockIdx.x * share;\n"
    "  if (threadIdx.x == 0 && start < bytes) {\n"
    "    asm volatile(\"cp.async.bulk.prefetch.L2.global [%0], %1;\" :: \"l\"(address + start),\n"
    "                 \"r\"(bytes - start < share ? bytes - start : share));\n"
    "  }\n"
    "}\n"
    "#define TR_PREFETCH(position, bytes, share) tr_prefetch(tr_arguments.words[position], bytes, share)\n"
    "#else\n"
    "#define TR_AWAIT_INPUTS()\n"
    "#define TR_PREFETCH(position, bytes, share)\n"
    "#endif\n"
    "#define TR_SHUFFLE(bits, lane) __shfl_sync(~0u, (unsigned)(bits), lane)\n"
    "#define TR_SHUFFLE_XOR(bits, mask) __shfl_xor_sync(~0u, (unsigned)(bits), mask)\n"
    // The instruction for this takes a turn for each different key. If the bits are tested in place,
    // ptxas 13.0 moves seven of them to predicates at once, and can fail for want of more.
    "template <int bits> TR_FUNCTION unsigned tr_match(unsigned key) {\n"
    "  unsigned others = 0;\n"
    "  TR_UNROLL(bits) for (int bit = 0; bit < bits; bit++) {\n"
    "    int spread = TR_OPAQUE(TR_OPAQUE((int)(key << (31 - bit))) >> 31);\n"
    "    others |= __ballot_sync(~0u, spread) ^ spread;\n"
    "  }\n"
    "  return ~others;\n"
    "}\n"
    "#define TR_MATCH(key, bits) tr_match<bits>(key)\n"
    "#define TR_COUNT_ONES(bits) __popc(bits)\n"
    "#define TR_ATOMIC(name, address, value) atomic##name(address, value)\n"
    "#define TR_COMPARE_AND_SWAP(address, old, new) atomicCAS(address, old, new)\n";

typedef struct {
  char architecture[sizeof "-arch=" + sizeof(((Target *)NULL)->architecture)];
  const char *items[MOST_OPTIONS];
  int count;
} Options;

static void choose_options(const Target *target, Options *options) {
  snprintf(options->architecture, sizeof options->architecture, "-arch=%s", target->architecture);
  options->count = 0;
  options->items[options->count++] = options->architecture;
  options->items[options->count++] = "-minimal"; // Leaves out declarations that take time to read.
  options->items[options->count++] = "-w";
#if CUDA_VERSION >= 12090
  options->items[options->count++] = "-no-cache"; // The kernel cache does that job.
#endif
}

static Status nvrtc_status(nvrtcResult result) {
  return result == NVRTC_SUCCESS ? NULL
                                 : status_error(STATUS_INTERNAL, "%s", nvrtc.nvrtcGetErrorString(result));
}

// NVRTC asks the system for its built-in headers by name, which finds none in a wheel unless they are loaded.
Status cuda_load_compiler(int *out_major, int *out_minor) {
  TRY(shared_library_load(&library));
  TRY(nvrtc_status(nvrtc.nvrtcVersion(out_major, out_minor)));
  char builtins[sizeof "libnvrtc-builtins.so.00.00"];
  snprintf(builtins, sizeof builtins, "libnvrtc-builtins.so.%d.%d", *out_major, *out_minor);
  shared_library_open(builtins);
  return NULL;
}

Status cuda_describe_compiler(const Target *target, Text *description) {
  int major = 0;
  int minor = 0;
  TRY(cuda_load_compiler(&major, &minor));
  text_append(description, "NVRTC %d.%d", major, minor);
  Options options;
  choose_options(target, &options);
  for (int position = 0; position < options.count; position++) {
    text_append(description, " %s", options.items[position]);
  }
  return NULL;
}

static Status append_output(nvrtcProgram program, nvrtcResult (*get_size)(nvrtcProgram, size_t *),
                            nvrtcResult (*get)(nvrtcProgram, char *), Text *output) {
  size_t size = 0;
  TRY(nvrtc_status(get_size(program, &size)));
  char *bytes = memory_allocate(size);
  Status status = nvrtc_status(get(program, bytes));
  text_append_bytes(output, bytes, size);
  memory_free(bytes);
  return status;
}

static Status compile_program(nvrtcProgram program, const Target *target, Text *binary) {
  Options options;
  choose_options(target, &options);
  nvrtcResult result = nvrtc.nvrtcCompileProgram(program, options.count, options.items);
  if (result == NVRTC_SUCCESS) {
    return append_output(program, nvrtc.nvrtcGetCUBINSize, nvrtc.nvrtcGetCUBIN, binary);
  }
  Text log = {0};
  status_free(append_output(program, nvrtc.nvrtcGetProgramLogSize, nvrtc.nvrtcGetProgramLog, &log));
  Status status = status_error(STATUS_INTERNAL, "%s: %.*s", nvrtc.nvrtcGetErrorString(result),
                               MOST_LOG_CHARACTERS, text_string(&log));
  text_free(&log);
  return status;
}

Status cuda_compile(const Target *target, const char *source, Text *binary) {
  TRY(shared_library_load(&library));
  nvrtcProgram program = NULL;
  TRY(nvrtc_status(nvrtc.nvrtcCreateProgram(&program, source, "kernels.cu", 0, NULL, NULL)));
  Status status = compile_program(program, target, binary);
  nvrtc.nvrtcDestroyProgram(&program);
  return status;
}
