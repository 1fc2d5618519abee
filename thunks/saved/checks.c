#include "thunks/saved/checks.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "hlo/shape_tree.h"
#include "thunks/exchange_step.h"
#include "thunks/ring.h"
#include "thunks/steps.h"

enum { MOST_BLOCK_THREADS = 1024 };

typedef struct {
  const Executable *executable;
  int64_t free_ports; // Where in the control the next table of ports may start.
} Checker;

static bool is_position(int64_t position, int64_t count) {
  return position >= 0 && position < count;
}

// The size of the allocation that a slice names, or -1 if there is none.
static int64_t allocation_bytes(const Executable *executable, Slice slice) {
  int index = slice.index;
  switch (slice.space) {
  case SPACE_PARAMETER:
    return is_position(index, executable->parameters.count) ? shape_bytes(executable->parameters.items[index])
                                                            : -1;
  case SPACE_RESULT:
    return is_position(index, executable->results.count) ? shape_bytes(executable->results.items[index].shape)
                                                         : -1;
  case SPACE_CONSTANT:
    return is_position(index, executable->constants.count) ? executable->constants.items[index].size : -1;
  case SPACE_TEMPORARY:
    return executable->temporary_bytes;
  case SPACE_CONTROL:
    return FIRST_PORT_OFFSET + executable->port_bytes;
  case SPACE_ITEM:
    return is_position(index, executable->item_sizes.count) ? executable->item_sizes.items[index] : -1;
  }
  return -1;
}

static Status check_slices(const Executable *executable, const Thunk *thunk) {
  FOR_EACH (slice, thunk->slices) {
    bool is_immutable = slice.space == SPACE_PARAMETER || slice.space == SPACE_CONSTANT;
    EXPECT(slice.offset + slice.size <= allocation_bytes(executable, slice), "a slice is outside its memory");
    EXPECT(!slice.written || !is_immutable || slice.size == 0, "a thunk writes an argument or a constant");
    EXPECT(slice.space != SPACE_CONTROL || thunk->kind == THUNK_KERNEL, "only kernels may use the control");
  }
  return NULL;
}

static Status check_counts(const Thunk *thunk, int slice_count, int child_count) {
  EXPECT(thunk->slices.count == slice_count && thunk->children.count == child_count,
         "a thunk has the wrong number of slices or children");
  return NULL;
}

static bool is_feed(const Thunk *thunk) {
  return thunk->kind == THUNK_INFEED || thunk->kind == THUNK_OUTFEED;
}

static Status check_feed(const Executable *executable, const Thunk *thunk) {
  TRY(check_shape_tree(thunk->feed.item));
  Shapes leaves = shape_tree_leaves(executable->arena, thunk->feed.item);
  TRY(check_counts(thunk, leaves.count, 0));
  int64_t packed_bytes = 0;
  FOR_EACH (slice, thunk->slices) {
    EXPECT(slice.size == shape_bytes(leaves.items[slice_position]), "a feed's slices do not fit its item");
    EXPECT(slice.written || thunk->kind == THUNK_OUTFEED || slice.size == 0, "an infeed only reads a slice");
    EXPECT(slice.space != SPACE_ITEM || slice.size == allocation_bytes(executable, slice),
           "a feed uses part of an item's leaf");
    if (thunk->feed.has_ring) {
      ring_pack_leaf(&packed_bytes, slice.size);
      EXPECT(packed_bytes <= LARGEST_RING_ITEM, "an item is too large for a ring");
    }
  }
  return NULL;
}

static Status check_ports(Checker *checker, const Thunk *kernel) {
  const Thunk *feeds = kernel->children.items[0];
  EXPECT(kernel->kernel.resumable && kernel->children.count == 1 && feeds->kind == THUNK_SEQUENCE,
         "a kernel's children are not a sequence of feeds");
  FOR_EACH (feed, feeds->children) {
    EXPECT(is_feed(feed), "a kernel holds a thunk that is not a feed");
  }
  int64_t start = kernel->kernel.ports_offset;
  int64_t end = start + (feeds->children.count + 1) * (int64_t)sizeof(FeedPort);
  EXPECT(start >= checker->free_ports && start % _Alignof(FeedPort) == 0 &&
             end <= FIRST_PORT_OFFSET + checker->executable->port_bytes,
         "a kernel's ports are out of place");
  checker->free_ports = end;
  return NULL;
}

static Status check_sources(const Exchange *exchange, int device, int device_count) {
  int64_t first = exchange->first_sources.items[device];
  EXPECT(first >= 0 && first <= exchange->sources.count - exchange->width, "an exchange lacks sources");
  for (int64_t row = first; row < first + exchange->width; row++) {
    int64_t source = exchange->sources.items[row];
    EXPECT(source == -1 || is_position(source, device_count), "an exchange names a device outside the grid");
    Integers earlier = {exchange->sources.items + first, (int)(row - first)};
    EXPECT(source == -1 || source == device || integers_find(earlier, source) < 0,
           "an exchange names a device twice");
  }
  return NULL;
}

static Status check_exchange(const Executable *executable, const Thunk *thunk) {
  TRY(check_counts(thunk, 2, 0));
  const Exchange *exchange = thunk->exchange;
  int device_count = executable->module->replica_count * executable->module->partition_count;
  EXPECT(device_count > 1 && exchange->width <= executable->widest_exchange &&
             exchange->first_sources.count == device_count && exchange->pieces.count == device_count,
         "an exchange does not fit the grid");
  int64_t row_bytes = exchange_row_bytes(thunk);
  EXPECT(row_bytes > 0 && thunk->slices.items[1].written, "an exchange has no result");
  EXPECT(!exchange->sums || thunk->sum.kernel < executable->kernels.count, "a sum has no kernel");
  for (int device = 0; device < device_count; device++) {
    TRY(check_sources(exchange, device, device_count));
    EXPECT(is_position(exchange->pieces.items[device], thunk->slices.items[0].size / row_bytes),
           "an exchange names a piece outside its operand");
  }
  return NULL;
}

static Status check_choice(const Thunk *thunk, int64_t size, int body_count) {
  TRY(check_counts(thunk, 1, body_count));
  Slice choice = thunk->slices.items[0];
  EXPECT(body_count > 0 && choice.size == size && choice.offset % size == 0,
         "a loop or a branch has no body, or a choice of the wrong size");
  return NULL;
}

static Status check_own_fields(Checker *checker, const Thunk *thunk) {
  const Executable *executable = checker->executable;
  const Slice *slices = thunk->slices.items;
  switch (thunk->kind) {
  case THUNK_KERNEL:
    EXPECT(thunk->kernel.index < executable->kernels.count, "a thunk names a kernel that is not there");
    return thunk->children.count ? check_ports(checker, thunk) : NULL;
  case THUNK_COPY:
    TRY(check_counts(thunk, 2, 0));
    EXPECT(slices[1].written && slices[0].size == slices[1].size, "a copy's two sides do not fit");
    return NULL;
  case THUNK_MEMSET:
    TRY(check_counts(thunk, 1, 0));
    EXPECT(slices[0].written, "a fill only reads its slice");
    return NULL;
  case THUNK_LIBRARY:
    TRY(check_counts(thunk, thunk->slices.count, 0));
    EXPECT(thunk->library.workspace < executable->workspace_count,
           "a call names a workspace that is not there");
    return check_library_call(&thunk->library.call, thunk->slices);
  case THUNK_SEQUENCE:
    return check_counts(thunk, 0, thunk->children.count);
  case THUNK_WHILE:
    return check_choice(thunk, sizeof(bool), 1);
  case THUNK_CONDITIONAL:
    return check_choice(thunk, sizeof(int32_t), thunk->children.count);
  case THUNK_INFEED:
  case THUNK_OUTFEED:
    return check_feed(executable, thunk);
  case THUNK_EXCHANGE:
    return check_exchange(executable, thunk);
  case THUNK_INTERPRET:
    break;
  }
  return status_error(STATUS_INVALID_ARGUMENT, "a thunk needs the program's ops");
}

static Status check_thunk(Checker *checker, const Thunk *thunk) {
  TRY(check_slices(checker->executable, thunk));
  TRY(check_own_fields(checker, thunk));
  FOR_EACH (child, thunk->children) {
    TRY(check_thunk(checker, child));
  }
  return NULL;
}

static Status check_kernels(const Executable *executable, const MachineCode *code) {
  EXPECT(code->kernel_binaries.count == executable->kernels.count, "a kernel has no machine code");
  FOR_EACH (kernel, executable->kernels) {
    EXPECT(code->kernel_binaries.items[kernel_position] < code->binaries.count,
           "a kernel has no machine code");
    EXPECT(kernel.threads <= MOST_BLOCK_THREADS && kernel.blocks % kernel.cluster_blocks == 0,
           "a kernel cannot be launched");
  }
  FOR_EACH (binary, code->binaries) {
    EXPECT(binary.size > 0, "some machine code is empty");
  }
  FOR_EACH (support, code->supports) {
    EXPECT(support.binary < code->binaries.count, "a support kernel has no machine code");
  }
  return NULL;
}

Status check_executable(const Executable *executable, const MachineCode *code) {
  const Target *target = &executable->target;
  EXPECT(memchr(target->architecture, '\0', sizeof target->architecture), "the target's name has no end");
  TRY(check_interface(executable));
  TRY(check_kernels(executable, code));
  return check_thunk(&(Checker){executable, FIRST_PORT_OFFSET}, executable->root);
}

static Status shortage(const char *resource, int64_t needed, int64_t available) {
  return status_error(STATUS_UNSUPPORTED,
                      "one of its kernels needs %" PRId64 " %s, and the device has %" PRId64, needed,
                      resource, available);
}

// The target's counts only guided the compiler. What matters is what the kernels use.
Status check_device(const Executable *executable, const Device *device) {
  const Target *own = &device->target;
  EXPECT(executable->target.kind == own->kind, "its target is not of its platform");
  TRY(device->platform->check_target(device, &executable->target));
  FOR_EACH (kernel, executable->kernels) {
    if (kernel.shared_bytes > own->shared_bytes) {
      return shortage("bytes of shared memory", kernel.shared_bytes, own->shared_bytes);
    }
    if (kernel.cluster_blocks > own->largest_cluster) {
      return shortage("blocks in a cluster", kernel.cluster_blocks, own->largest_cluster);
    }
    if (kernel.cooperative && smaller(kernel.blocks, executable->target.processors) > own->processors) {
      return shortage("multiprocessors", smaller(kernel.blocks, executable->target.processors),
                      own->processors);
    }
  }
  return NULL;
}
