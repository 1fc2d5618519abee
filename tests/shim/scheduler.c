#include "tests/shim/scheduler.h"

#include <string.h>
#include <sys/mman.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/vector.h"
#include "tests/shim/fiber.h"

enum { WARP_THREADS = 32, SHARED_GUARD_BYTES = 1024, SAVED_REGISTERS = 6, STACKS_PER_MAPPING = 256 };

// Pushes the registers that a call must keep, and pops those of the other stack.
void switch_stacks(void **out_old, void *target);
__asm__(".pushsection .text\n"
        ".local switch_stacks\n"
        "switch_stacks:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov %rsi, %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        ".popsection\n");

typedef enum { TEAM_WARP, TEAM_BLOCK, TEAM_CLUSTER, TEAM_GRID, TEAM_KINDS } TeamKind;

// Threads are numbered within their group: the blocks that must be resident together.
typedef struct {
  int first;
  int size;
  int *arrivals;
} Team;

struct Scheduler {
  uint64_t random;
  VECTOR(void *) mappings;
  VECTOR(TrFiber *) idle_fibers;
  void *stack_pointer;

  // The launch that is running.
  const Kernel *kernel;
  void (*entry)(void);
  void *const *arguments;
  int group_blocks;
  int64_t first_block;
  int shared_stride;
  char *shared;
  TrFiber **fibers;          // NULL before a thread starts, and after it ends.
  int *arrivals[TEAM_KINDS]; // By the number of the team's first thread.
  VECTOR(int) ready;         // The last goes first.
};

static const size_t MAPPING_BYTES = (size_t)(STACKS_PER_MAPPING + 1) * TR_STACK_BYTES;

Scheduler *scheduler_create(uint64_t seed) {
  Scheduler *scheduler = memory_allocate(sizeof *scheduler);
  scheduler->random = seed;
  return scheduler;
}

void scheduler_destroy(Scheduler *scheduler) {
  FOR_EACH (mapping, scheduler->mappings) {
    munmap(mapping, MAPPING_BYTES);
  }
  memory_free((void *)scheduler->mappings.items);
  memory_free((void *)scheduler->idle_fibers.items);
  memory_free(scheduler->ready.items);
  memory_free(scheduler);
}

static Status add_stacks(Scheduler *scheduler) {
  void *mapping =
      mmap(NULL, MAPPING_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED) {
    return status_error(STATUS_OUT_OF_MEMORY, "there is no room for more fibers");
  }
  madvise(mapping, MAPPING_BYTES, MADV_NOHUGEPAGE);
  VECTOR_PUSH(NULL, scheduler->mappings, mapping);
  char *first = (char *)mapping + -(uintptr_t)mapping % TR_STACK_BYTES;
  for (int64_t stack = 1; stack <= STACKS_PER_MAPPING; stack++) {
    VECTOR_PUSH(NULL, scheduler->idle_fibers, (TrFiber *)(first + stack * TR_STACK_BYTES) - 1);
  }
  return NULL;
}

static Status start_fiber(Scheduler *scheduler, int member) {
  if (!scheduler->idle_fibers.count) {
    TRY(add_stacks(scheduler));
  }
  TrFiber *fiber = scheduler->idle_fibers.items[--scheduler->idle_fibers.count];
  // The switch returns into the entry point, which finds the stack aligned as it is after a call.
  void **return_address = (void **)((char *)fiber - (uintptr_t)fiber % 16) - 2;
  *return_address = (void *)scheduler->entry;
  int block = member / scheduler->kernel->threads;
  *fiber = (TrFiber){.arguments = scheduler->arguments,
                     .shared = scheduler->shared + (int64_t)block * scheduler->shared_stride,
                     .block = scheduler->first_block + block,
                     .thread = member % scheduler->kernel->threads,
                     .stack_pointer = (void *)(return_address - SAVED_REGISTERS),
                     .scheduler = &scheduler->stack_pointer,
                     .switch_stacks = switch_stacks};
  scheduler->fibers[member] = fiber;
  return NULL;
}

static void end_fiber(Scheduler *scheduler, int member) {
  VECTOR_PUSH(NULL, scheduler->idle_fibers, scheduler->fibers[member]);
  scheduler->fibers[member] = NULL;
}

static int random_below(Scheduler *scheduler, int limit) {
  scheduler->random = scheduler->random * 6364136223846793005U + 1442695040888963407U;
  return (int)((scheduler->random >> 32) * (uint64_t)limit >> 32);
}

static void make_ready(Scheduler *scheduler, int first, int count) {
  int start = scheduler->ready.count;
  for (int offset = 0; offset < count; offset++) {
    VECTOR_PUSH(NULL, scheduler->ready, 0);
    int *added = scheduler->ready.items + start;
    int other = random_below(scheduler, offset + 1);
    added[offset] = added[other];
    added[other] = first + offset;
  }
}

static bool passes_bits(TrState state) {
  return state == TR_AT_SHUFFLE || state == TR_AT_MATCH;
}

static Team team_of(const Scheduler *scheduler, int member, TrState state) {
  const Kernel *kernel = scheduler->kernel;
  if (state == TR_AT_WARP || passes_bits(state)) {
    int thread = member % kernel->threads;
    int first = member - thread % WARP_THREADS;
    int size = (int)smaller(WARP_THREADS, kernel->threads - thread / WARP_THREADS * WARP_THREADS);
    return (Team){first, size, &scheduler->arrivals[TEAM_WARP][first]};
  }
  TeamKind kind = state == TR_AT_BLOCK ? TEAM_BLOCK : state == TR_AT_CLUSTER ? TEAM_CLUSTER : TEAM_GRID;
  const int blocks[] = {
      [TEAM_BLOCK] = 1, [TEAM_CLUSTER] = kernel->cluster_blocks, [TEAM_GRID] = scheduler->group_blocks};
  int size = blocks[kind] * kernel->threads;
  int first = member - member % size;
  return (Team){first, size, &scheduler->arrivals[kind][first]};
}

static Status fault(const TrFiber *fiber, const char *cause) {
  return status_error(STATUS_DEVICE_FAULT, "thread %d of block %lld %s", fiber->thread, fiber->block, cause);
}

static unsigned matching_lanes(const unsigned *passed, unsigned bits) {
  unsigned lanes = 0;
  for (int lane = 0; lane < WARP_THREADS; lane++) {
    lanes |= (unsigned)(passed[lane] == bits) << lane;
  }
  return lanes;
}

static void exchange(TrFiber *const *warp) {
  unsigned passed[WARP_THREADS];
  for (int lane = 0; lane < WARP_THREADS; lane++) {
    passed[lane] = warp[lane]->bits;
  }
  for (int lane = 0; lane < WARP_THREADS; lane++) {
    warp[lane]->bits = warp[lane]->state == TR_AT_MATCH ? matching_lanes(passed, passed[lane])
                                                        : passed[(unsigned)warp[lane]->number % WARP_THREADS];
  }
}

static Status release_team(Scheduler *scheduler, Team team) {
  TrFiber *const *fibers = scheduler->fibers + team.first;
  const TrFiber *leader = fibers[0];
  for (int offset = 0; offset < team.size; offset++) {
    if (fibers[offset]->site != leader->site) {
      return fault(fibers[offset], "is at another barrier or shuffle than the rest of its team");
    }
  }
  if (leader->state == TR_AT_GRID &&
      (!scheduler->kernel->cooperative || leader->number != scheduler->group_blocks)) {
    return fault(leader, "is at a grid barrier that is not for all the blocks of a cooperative kernel");
  }
  if (leader->state == TR_AT_GRID && *(const unsigned *)leader->address) {
    return fault(leader, "is at a grid barrier whose counter is not 0");
  }
  if (passes_bits(leader->state)) {
    if (team.size < WARP_THREADS) {
      return fault(leader, "shuffles in a warp that is not whole");
    }
    exchange(fibers);
  }
  *team.arrivals = 0;
  make_ready(scheduler, team.first, team.size);
  return NULL;
}

static Status run_fiber(Scheduler *scheduler, int member) {
  if (!scheduler->fibers[member]) {
    TRY(start_fiber(scheduler, member));
  }
  const TrFiber *fiber = scheduler->fibers[member];
  switch_stacks(&scheduler->stack_pointer, fiber->stack_pointer);
  if (fiber->state == TR_FINISHED) {
    end_fiber(scheduler, member);
    return NULL;
  }
  if (fiber->state == TR_MISALIGNED || fiber->state == TR_OUT_OF_BOUNDS) {
    return status_context(
        fault(fiber, fiber->state == TR_MISALIGNED ? "makes a misaligned access" : "indexes beyond an array"),
        "line %d", fiber->site);
  }
  Team team = team_of(scheduler, member, fiber->state);
  return ++*team.arrivals == team.size ? release_team(scheduler, team) : NULL;
}

static Status check_guards(const Scheduler *scheduler) {
  int used = scheduler->kernel->shared_bytes;
  for (int64_t block = 0; block < scheduler->group_blocks; block++) {
    const char *guard = scheduler->shared + block * scheduler->shared_stride + used;
    if ((uint8_t)guard[0] != POISON_BYTE ||
        memcmp(guard, guard + 1, scheduler->shared_stride - used - 1) != 0) {
      return status_error(STATUS_DEVICE_FAULT, "a block writes beyond its %d bytes of shared memory", used);
    }
  }
  return NULL;
}

static Status run_group(Scheduler *scheduler) {
  int members = scheduler->group_blocks * scheduler->kernel->threads;
  memset(scheduler->shared, POISON_BYTE, (size_t)scheduler->group_blocks * scheduler->shared_stride);
  make_ready(scheduler, 0, members);
  Status status = NULL;
  while (!status && scheduler->ready.count) {
    status = run_fiber(scheduler, scheduler->ready.items[--scheduler->ready.count]);
  }
  scheduler->ready.count = 0;
  for (int member = 0; member < members; member++) {
    if (scheduler->fibers[member]) {
      status = status ? status
                      : fault(scheduler->fibers[member], "is in a deadlock: some of its team never arrive");
      end_fiber(scheduler, member);
    }
  }
  return status ? status : check_guards(scheduler);
}

// Takes the groups from a random one on, upwards or downwards.
static Status run_groups(Scheduler *scheduler) {
  int64_t count = scheduler->kernel->blocks / scheduler->group_blocks;
  int64_t start = random_below(scheduler, (int)count);
  int64_t step = random_below(scheduler, 2) ? 1 : count - 1;
  for (int64_t turn = 0; turn < count; turn++) {
    scheduler->first_block = (start + turn * step) % count * scheduler->group_blocks;
    TRY(run_group(scheduler));
  }
  return NULL;
}

Status scheduler_run(Scheduler *scheduler, const Kernel *kernel, void (*entry)(void),
                     void *const *arguments) {
  Arena *arena = arena_create();
  scheduler->kernel = kernel;
  scheduler->entry = entry;
  scheduler->arguments = arguments;
  scheduler->group_blocks = kernel->cooperative ? (int)kernel->blocks : kernel->cluster_blocks;
  scheduler->shared_stride = (int)round_up(kernel->shared_bytes + SHARED_GUARD_BYTES, 16);
  scheduler->shared = arena_allocate(arena, (size_t)scheduler->group_blocks * scheduler->shared_stride);
  int members = scheduler->group_blocks * kernel->threads;
  scheduler->fibers = ARENA_NEW(arena, TrFiber *, members);
  for (int kind = 0; kind < TEAM_KINDS; kind++) {
    scheduler->arrivals[kind] = ARENA_NEW(arena, int, members);
  }
  Status status = run_groups(scheduler);
  arena_destroy(arena);
  return status_context(status, "in the kernel %s", kernel->name);
}
