// The GPU dialect: barriers, shuffles and shared memory. And what the shim reports when they are misused.
#include <stdlib.h>
#include <string.h>

#include "device/cuda/platform.h"
#include "interpreter/scalar_source.h"
#include "tests/thunks/handmade.h"

enum { BLOCKS = 4, THREADS = 64 };

// The statements see `id`, `shared`, and as arguments the result, as much scratch memory, and a zeroed
// counter. Says whether, at two sets of addresses, each thread's result was its own number with the bits of
// `mask` flipped.
static Status run_exchange(Stream *stream, Kernel launch, int mask, bool *out_is_right) {
  Program program = program_create(stream, 0, 1);
  Slice counter = temporary(&program, 4);
  add_fill(&program, program.executable->root, counter, 0);
  launch.source =
      arena_format(program.arena, "s32 id = block * %d + TR_THREAD, *shared = (s32 *)TR_SHARED; %s", THREADS,
                   launch.source);
  launch.blocks = launch.blocks ? launch.blocks : BLOCKS;
  launch.threads = THREADS;
  int64_t size = launch.blocks * THREADS * (int64_t)sizeof(int32_t);
  add_kernel(&program, program.executable->root, launch,
             SLICES(written(result(0, size)), written(temporary(&program, size)), written(counter)));
  Status status = program_load(&program);
  int32_t *expected = arena_allocate(program.arena, size);
  Allocation *outputs[] = {uploaded(stream, expected, size), uploaded(stream, expected, size)};
  for (int id = 0; id < launch.blocks * THREADS; id++) {
    expected[id] = id ^ mask;
  }
  *out_is_right = true;
  for (int position = 0; position < COUNT_OF(outputs); position++) {
    status = status ? status : run_to_end(program_start(&program, NULL, &outputs[position]->address));
    *out_is_right &= holds(stream, outputs[position], expected);
  }
  device_free(outputs[0]);
  device_free(outputs[1]);
  program_destroy(&program);
  return status;
}

static bool exchanges(Stream *stream, Kernel launch, int mask) {
  bool is_right = false;
  ASSERT_OK(run_exchange(stream, launch, mask, &is_right));
  return is_right;
}

static Status outcome_of(Stream *stream, Kernel launch) {
  bool is_right = false;
  return run_exchange(stream, launch, 0, &is_right);
}

// Threads swap their numbers through global memory, around a barrier.
static const char *swap_around(Arena *arena, const char *barrier, int mask) {
  return arena_format(arena, "a(1)[id] = -1; %s; a(1)[id] = id; %s; a(0)[id] = a(1)[id ^ %d];", barrier,
                      barrier, mask);
}

DEVICE_TEST(each_team_exchanges_values_around_its_barrier) {
  if (device->target.kind != TARGET_GPU) {
    return;
  }
  setenv("TROUPE_SHIM_NVRTC", TROUPE_CUDA ? "1" : "0", true);
  Arena *arena = arena_create();
  CU_ASSERT(exchanges(stream,
                      (Kernel){.source = "a(0)[id] = TR_SHUFFLE_XOR(TR_SHUFFLE(id, id % 32 ^ 1), 16);"}, 17));
  CU_ASSERT(exchanges(stream, (Kernel){.source = swap_around(arena, "TR_WARP_BARRIER()", 31)}, 31));
  CU_ASSERT(exchanges(stream, (Kernel){.source = swap_around(arena, "TR_BLOCK_BARRIER()", 63)}, 63));
  CU_ASSERT(exchanges(
      stream,
      (Kernel){.source = swap_around(arena, "TR_GRID_BARRIER((u32 *)a(2), 4)", 255), .cooperative = true},
      255));
  for (int blocks = 2; blocks <= device->target.largest_cluster; blocks *= 8) {
    int mask = blocks * THREADS - 1;
    CU_ASSERT(exchanges(stream,
                        (Kernel){.source = swap_around(arena, "TR_CLUSTER_BARRIER()", mask),
                                 .blocks = 2L * blocks,
                                 .cluster_blocks = blocks},
                        mask));
  }
  int bytes = device->target.shared_bytes;
  const char *source = arena_format(
      arena, "shared += %d; shared[TR_THREAD] = id; TR_BLOCK_BARRIER(); a(0)[id] = shared[TR_THREAD ^ 63];",
      bytes / 4 - THREADS);
  CU_ASSERT(exchanges(stream, (Kernel){.source = source, .shared_bytes = bytes}, 63));
  arena_destroy(arena);
  unsetenv("TROUPE_SHIM_NVRTC");
}

SHIM_TEST(the_shim_gives_a_wrong_answer_when_a_barrier_is_too_narrow) {
  Arena *arena = arena_create();
  CU_ASSERT(!exchanges(stream, (Kernel){.source = swap_around(arena, "", 1)}, 1));
  CU_ASSERT(!exchanges(stream, (Kernel){.source = swap_around(arena, "TR_WARP_BARRIER()", 32)}, 32));
  CU_ASSERT(!exchanges(
      stream, (Kernel){.source = swap_around(arena, "TR_BLOCK_BARRIER()", 64), .cluster_blocks = 2}, 64));
  CU_ASSERT(!exchanges(stream, (Kernel){.source = "a(0)[id] = id + shared[0];", .shared_bytes = 4}, 0));
  CU_ASSERT(!exchanges(stream, (Kernel){.source = "a(0)[id] = id + a(1)[id];"}, 0));
  arena_destroy(arena);
}

SHIM_TEST(the_shim_reports_what_a_gpu_would_not_survive) {
  static const struct {
    const char *words;
    Kernel launch;
  } CASES[] = {
      {"deadlock", {.source = "if (id % 2) TR_BLOCK_BARRIER();"}},
      {"another barrier", {.source = "if (id % 2) TR_BLOCK_BARRIER(); else TR_BLOCK_BARRIER();"}},
      {"cooperative", {.source = "TR_GRID_BARRIER((u32 *)a(2), 4);"}},
      {"counter is not 0", {.source = "TR_GRID_BARRIER((u32 *)a(1), 4);", .cooperative = true}},
      {"misaligned",
       {.source =
            "typedef struct TR_ALIGNED(16) { s32 at[4]; } Four; *(Four *)a(0) = *(Four *)(a(1) + id % 3);"}},
      {"beyond an array", {.source = "s32 few[4] = {0}; a(0)[id] = few[id % 5];"}},
      {"bytes of shared memory", {.source = "shared[TR_THREAD] = 0;", .shared_bytes = 16}},
      {"limit on cooperative", {.source = "", .blocks = 100, .cooperative = true}},
  };
  for (int position = 0; position < COUNT_OF(CASES); position++) {
    ASSERT_FAILS_WITH(outcome_of(stream, CASES[position].launch), CASES[position].words);
  }
}

#if TROUPE_CUDA

TEST(nvrtc_accepts_the_support_kernels) {
  Text kernels = {0};
  text_append(&kernels, "%s%s%s", cuda_platform.support_source,
              cuda_platform.find_routine(LIBRARY_LU)->support_source,
              cuda_platform.find_routine(LIBRARY_FFT)->support_source);
  Text source = {0};
  Text binary = {0};
  text_append(&source, "%s", cuda_dialect);
  scalar_append_prelude(&source, text_string(&kernels));
  text_append(&source, "%s", text_string(&kernels));
  ASSERT_OK(cuda_platform.compile(&(Target){.architecture = "sm_90"}, text_string(&source), &binary));
  CU_ASSERT(memmem(binary.bytes, binary.length, "support_end_turn", strlen("support_end_turn")) != NULL);
  text_free(&kernels);
  text_free(&source);
  text_free(&binary);
}
#else
TEST(nvrtc_accepts_the_support_kernels) {
  test_skip("the CUDA Toolkit");
}
#endif
