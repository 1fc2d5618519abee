#include "device/cuda/support_kernels.h"

#include "base/integers.h"
#include "device/clock_source.h"
#include "device/cuda/cuda.h"

// Starts each source. Several may share a file, where a macro can be defined again.
#define SUPPORT_MACROS                                                                                       \
  "#define SUPPORT_WORD(position) tr_arguments.words[position]\n"                                            \
  "#define SUPPORT_FOR(index, first, end) TR_UNROLL(1) \\\n"                                                 \
  "  for (u64 index = first + blockIdx.x * (u64)blockDim.x + threadIdx.x; index < end; \\\n"                 \
  "       index += gridDim.x * (u64)blockDim.x)\n"

// Reading the host's memory costs as much as a small turn, so loops look for a cancel only every 200 us. One
// that finds it leaves the time as it was, and the loops around it then look too.
const char cuda_support_source[] = SUPPORT_MACROS CLOCK_SOURCE
    "extern \"C\" __device__ void cudaGraphSetConditional(unsigned long long handle, unsigned value);\n"
    "struct TR_ALIGNED(16) support_Wide { unsigned parts[4]; };\n"
    "struct support_Clock { u64 entered, looked; };\n"
    "struct support_Control { volatile unsigned cancel, unfinished; };\n"
    "template <class Unit> TR_FUNCTION void support_copy_units(const void *from, void *to, u64 size) {\n"
    "  u64 count = size / sizeof(Unit);\n"
    "  SUPPORT_FOR(index, 0, count) ((Unit *)to)[index] = ((const Unit *)from)[index];\n"
    "  SUPPORT_FOR(index, count * sizeof(Unit), size) ((u8 *)to)[index] = ((const u8 *)from)[index];\n"
    "}\n"
    "TR_KERNEL(support_copy, 4, 256) {\n"
    "  void *from = TR_ARGUMENT(0), *to = TR_ARGUMENT(1);\n"
    "  if (SUPPORT_WORD(3) == 16) support_copy_units<support_Wide>(from, to, SUPPORT_WORD(2));\n"
    "  else if (SUPPORT_WORD(3) == 4) support_copy_units<u32>(from, to, SUPPORT_WORD(2));\n"
    "  else support_copy_units<u8>(from, to, SUPPORT_WORD(2));\n"
    "}\n"
    "TR_KERNEL(support_gather, 12, 256) {\n"
    "  u32 unit = SUPPORT_WORD(10), length = (u32)SUPPORT_WORD(9) / unit;\n"
    "  SUPPORT_FOR(index, 0, length * SUPPORT_WORD(11)) {\n"
    "    void *row = TR_ARGUMENT(1 + (u32)index / length), *to = TR_ARGUMENT(0);\n"
    "    if (unit == 4) ((u32 *)to)[index] = ((u32 *)row)[(u32)index % length];\n"
    "    else ((u8 *)to)[index] = ((u8 *)row)[(u32)index % length];\n"
    "  }\n"
    "}\n"
    "TR_KERNEL(support_fill, 4, 256) {\n"
    "  u64 size = SUPPORT_WORD(1), count = SUPPORT_WORD(2) == 16 ? size / 16 : 0;\n"
    "  u32 bits = SUPPORT_WORD(3) * 0x01010101;\n"
    "  SUPPORT_FOR(index, 0, count) ((support_Wide *)TR_ARGUMENT(0))[index] = {{bits, bits, bits, bits}};\n"
    "  SUPPORT_FOR(index, count * 16, size) ((u8 *)TR_ARGUMENT(0))[index] = bits;\n"
    "}\n"
    "TR_KERNEL(support_choose, 3, 1) {\n"
    "  u32 index = *(u32 *)TR_ARGUMENT(0), last = SUPPORT_WORD(2) - 1;\n"
    "  cudaGraphSetConditional(SUPPORT_WORD(1), index < last ? index : last);\n"
    "}\n"
    "TR_KERNEL(support_enter_loop, 4, 1) {\n"
    "  if (SUPPORT_WORD(3)) ((support_Clock *)TR_ARGUMENT(2))->entered = tr_clock();\n"
    "  cudaGraphSetConditional(SUPPORT_WORD(1), *(u8 *)TR_ARGUMENT(0));\n"
    "}\n"
    "TR_KERNEL(support_end_turn, 5, 1) {\n"
    "  support_Control *control = (support_Control *)TR_ARGUMENT(1);\n"
    "  support_Clock *clock = (support_Clock *)TR_ARGUMENT(3), times = *clock;\n"
    "  bool goes_on = *(u8 *)TR_ARGUMENT(0);\n"
    "  u64 now = tr_clock();\n"
    "  if (now - times.looked > 200000) {\n"
    "    if (control->cancel) goes_on = false;\n"
    "    else clock->looked = now;\n"
    "  }\n"
    "  if (goes_on && SUPPORT_WORD(4) && now - times.entered > SUPPORT_WORD(4)) {\n"
    "    control->unfinished = 1;\n"
    "    goes_on = false;\n"
    "  }\n"
    "  cudaGraphSetConditional(SUPPORT_WORD(2), goes_on);\n"
    "}\n";

const char cuda_solver_support_source[] = SUPPORT_MACROS
    "TR_KERNEL(support_list_addresses, 6, 256) {\n"
    "  u64 *lists = (u64 *)TR_ARGUMENT(0), count = SUPPORT_WORD(1);\n"
    "  SUPPORT_FOR(index, 0, count) {\n"
    "    lists[index] = SUPPORT_WORD(2) + index * SUPPORT_WORD(3);\n"
    "    lists[count + index] = SUPPORT_WORD(4) + index * SUPPORT_WORD(5);\n"
    "  }\n"
    "}\n"
    "TR_KERNEL(support_copy_columns, 8, 256) {\n"
    "  u64 item_count = SUPPORT_WORD(3), side = SUPPORT_WORD(4), width = SUPPORT_WORD(5);\n"
    "  SUPPORT_FOR(index, 0, SUPPORT_WORD(2)) {\n"
    "    u64 place = index % item_count;\n"
    "    if (SUPPORT_WORD(6)) place = place % side * side + place / side;\n"
    "    const u32 *from = (u32 *)TR_ARGUMENT(0) + (index / item_count * side * side + place) * width;\n"
    "    u32 *to = (u32 *)TR_ARGUMENT(1) + index * width;\n"
    "    for (u64 word = 0; word < width; word++) to[word] = from[word];\n"
    "    to[width - 1] ^= SUPPORT_WORD(7) << 31;\n"
    "  }\n"
    "}\n";

const char cuda_fft_support_source[] = SUPPORT_MACROS
    "template <class Pair>\n"
    "TR_FUNCTION void support_hermitian_lines(Pair *pairs, u64 lines, u64 outer, u64 inner, u64 length) {\n"
    "  u64 size = length / 2 + 1;\n"
    "  SUPPORT_FOR(line, 0, lines) {\n"
    "    u64 item = line / inner / outer, row = line / inner % outer, column = line % inner;\n"
    "    u64 twin = (item * outer + (outer - row) % outer) * inner + (inner - column) % inner;\n"
    "    for (u64 end = 0; line <= twin && end < 2 - length % 2; end++) {\n"
    "      Pair *own = pairs + line * size + end * (size - 1);\n"
    "      Pair *other = pairs + twin * size + end * (size - 1);\n"
    "      Pair mean = {own->real / 2 + other->real / 2, own->imaginary / 2 - other->imaginary / 2};\n"
    "      *other = {mean.real, -mean.imaginary};\n"
    "      *own = {mean.real, line == twin ? 0 : mean.imaginary};\n"
    "    }\n"
    "  }\n"
    "}\n"
    "TR_KERNEL(support_make_hermitian, 6, 256) {\n"
    "  u64 lines = SUPPORT_WORD(1), outer = SUPPORT_WORD(2), inner = SUPPORT_WORD(3);\n"
    "  u64 length = SUPPORT_WORD(4);\n"
    "  if (SUPPORT_WORD(5)) support_hermitian_lines((tr_c128 *)TR_ARGUMENT(0), lines, outer, inner, "
    "length);\n"
    "  else support_hermitian_lines((tr_c64 *)TR_ARGUMENT(0), lines, outer, inner, length);\n"
    "}\n"
    "template <class Real> TR_FUNCTION void support_scale(Real *parts, u64 count, Real factor) {\n"
    "  SUPPORT_FOR(index, 0, count) parts[index] *= factor;\n"
    "}\n"
    "TR_KERNEL(support_divide, 4, 256) {\n"
    "  if (SUPPORT_WORD(3)) support_scale((f64 *)TR_ARGUMENT(0), SUPPORT_WORD(1), 1.0 / SUPPORT_WORD(2));\n"
    "  else support_scale((f32 *)TR_ARGUMENT(0), SUPPORT_WORD(1), 1.0f / SUPPORT_WORD(2));\n"
    "}\n";

Status support_launch(const PreparedCall *call, Stream *stream, const char *name, int64_t threads,
                      const uint64_t *words) {
  CUfunction function = NULL;
  TRY(DRIVER(cuModuleGetFunction, &function, call->support, name));
  unsigned blocks = smaller(divide_up(threads, SUPPORT_THREADS), MOST_SUPPORT_BLOCKS);
  return DRIVER(cuLaunchKernel, function, blocks, 1, 1, SUPPORT_THREADS, 1, 1, 0, cuda_stream(stream),
                (void *[]){(void *)words}, NULL);
}
