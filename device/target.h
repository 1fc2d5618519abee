// What the compiler knows of a device. Plain data: compiling never needs the device itself.
#pragma once

#include <stdint.h>

typedef enum { TARGET_INTERPRETER, TARGET_CPU, TARGET_GPU } TargetKind;

enum { USUAL_TIME_SLICE = 4000000 };

// Which layers go to the target's library. All zeros where it has none.
typedef struct {
  int64_t widest_head;          // Of attention, or 0 for no attention.
  int64_t least_scores;         // Smaller attention does not repay a plan's compiling.
  int64_t least_patch_elements; // Nor does a convolution whose patches are smaller. 0 for no convolutions.
} LayerLimits;

// A kernel's source is the dialect, then the prelude, then generated C. A dialect defines:
//
//   TR_FUNCTION                        the qualifiers of an inlined helper function
//   TR_RESTRICT                        the `restrict` qualifier
//   TR_ALIGNED(bytes)                  an alignment attribute
//   TR_UNROLL(count)                   a pragma for the loop that follows
//   TR_KERNEL(name, count, threads)    the head of an entry point that takes `count` addresses (at least 1)
//   TR_ARGUMENT(position)              one of them, as `void *`; the position may be a variable
//   TR_FOR_BLOCKS(block)               the head of a statement that is run with a 64-bit `block` set to each
//                                      block of this call: one on a GPU, a range on the CPU
//
// and, for TARGET_GPU:
//
//   TR_OPAQUE(integer)                 the same `int` or `long long`, of which the compiler knows nothing
//   TR_THREAD                          the thread's number in its block, as `int`
//   TR_SHARED                          the block's `shared_bytes` of memory, as `char *`, aligned to 16
//   TR_WARP_BARRIER()                  each waits for its whole team, and orders memory within it
//   TR_BLOCK_BARRIER()
//   TR_CLUSTER_BARRIER()
//   TR_GRID_BARRIER(counter, blocks)   `counter` points to an `unsigned` in global memory, 0 at first launch
//   TR_SHUFFLE(bits, lane)             the `unsigned` that a lane of the warp passes; all 32 take part
//   TR_SHUFFLE_XOR(bits, mask)         the same, from the lane whose number differs by `mask`
//   TR_MATCH(key, bits)                a bit for each lane that passes the same `unsigned`, of so many bits
//   TR_COUNT_ONES(bits)                of an `unsigned`
//   TR_ATOMIC(name, address, value)    Add, Max, Min, And, Or or Xor, into an integer of 32 or 64 bits
//   TR_COMPARE_AND_SWAP(address, old, new)   on an `unsigned`, atomically; gives what was there
//   TR_AWAIT_INPUTS()                  waits until the kernels before have ended, and lets the next one start
//   TR_PREFETCH(position, bytes, share)  a hint that an argument will be read; each block asks for its share
//
// On the CPU a block is one thread, whose stack has room for 1 MiB of a kernel's arrays.
typedef struct {
  TargetKind kind;
  const char *dialect;
  char architecture[32]; // Such as "sm_90".
  int processors;        // Multiprocessors on a GPU, worker threads on the CPU.
  int shared_bytes;      // The most that one block can have.
  int largest_cluster;   // In blocks; 1 where there are no clusters.
  int time_slice;        // About how many nanoseconds a loop may run in one kernel before it yields.
  uint64_t features;     // On the CPU, a bit for each instruction set that its kernels may use.
  LayerLimits layers;
} Target;

// The layout of the memory through which a run's loops and its host signal each other.
typedef struct {
  uint32_t cancel;     // The host sets it. Every loop that sees it ends, and the run's results are void.
  uint32_t unfinished; // A resumable kernel sets it when it has saved its state and wants another launch.
} RunControl;
