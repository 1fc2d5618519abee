// A compiled program, as immutable data that any thread may read. Its arena owns all of it.
#pragma once

#include "device/kernel.h"
#include "device/library_call.h"
#include "device/target.h"
#include "hlo/ir.h"

typedef enum {
  SPACE_PARAMETER, // Never written.
  SPACE_RESULT,
  SPACE_CONSTANT,
  SPACE_TEMPORARY, // One allocation for each run, with unspecified contents at its start.
  SPACE_CONTROL,   // The run's RunControl and its kernels' feed ports, zeroed at its start.
  SPACE_ITEM,      // A leaf of large feed items. A feed that writes it may exchange its memory for other.
} Space;

enum { FIRST_PORT_OFFSET = 128 };

// Bytes of an allocation. Every allocation is aligned to 256 bytes.
typedef struct {
  Space space;
  int index; // Which parameter, result, constant or item leaf.
  int64_t offset;
  int64_t size;
  bool written; // By the thunk that names it, which may also read it.
} Slice;

typedef VECTOR(Slice) Slices;

typedef enum {
  THUNK_KERNEL,      // Slices: the kernel's arguments. Children: none, or a sequence of its feeds.
  THUNK_COPY,        // Slices: source, destination.
  THUNK_MEMSET,      // Slices: destination.
  THUNK_LIBRARY,     // Slices: the call's arguments. Products, factorisations and transforms.
  THUNK_SEQUENCE,    // Children: run in order, or in any way that respects the slices that they name.
  THUNK_WHILE,       // Slices: a bool. Children: the body, which is run while that bool is set.
  THUNK_CONDITIONAL, // Slices: an s32. Children: the branches; out of range means the last.
  THUNK_INFEED,      // Slices: the item's leaves.
  THUNK_OUTFEED,     // Slices: the item's leaves.
  THUNK_EXCHANGE,    // Slices: the pieces that other devices read, and the rows that it gathers.
  THUNK_INTERPRET,   // Runs the executable's module in the interpreter.
} ThunkKind;

typedef struct Thunk {
  ThunkKind kind;
  const char *label; // The ops it stands for, for people.
  Slices slices;
  VECTOR(struct Thunk *) children;
  union {
    struct {
      int index;
      // Only at the top level, or with feeds. If it sets the control's `unfinished`, the host clears that and
      // launches it again before going on.
      bool resumable;
      int64_t ports_offset; // With feeds: of its table of ports, in the control.
    } kernel;
    struct {
      LibraryCall call;
      int workspace; // Sized when a device loads the program. Calls that share one must not overlap.
    } library;
    struct {
      int64_t channel;
      const ShapeTree *item;
      bool has_ring; // It is in a kernel that tries a ring before it stops.
    } feed;
    const Exchange *exchange;
    int64_t turns; // For a while that does a feed on each turn: how many it has, if that is known, or else 0.
    uint8_t fill;  // For a memset.
  };
  // For an exchange that sums. The kernel takes the result, and then each row.
  struct {
    int kernel;
    ElementType type;
  } sum;
} Thunk;

typedef struct {
  Shape shape;
  // The parameter whose memory this result takes over, or -1. The thunks name that memory as the result
  // alone, and expect the argument in it: a caller that does not donate the argument gets a copy made.
  int donor;
} ExecutableResult;

typedef struct {
  const void *bytes;
  int64_t size;
} ExecutableConstant;

typedef struct {
  Module *module; // Owned, and the owner of `arena`. Only TARGET_INTERPRETER needs its ops.
  Arena *arena;
  Target target;
  VECTOR(Shape) parameters;
  VECTOR(ExecutableResult) results;
  VECTOR(ExecutableConstant) constants;
  int64_t temporary_bytes;
  int64_t port_bytes;         // In the control, from FIRST_PORT_OFFSET on.
  VECTOR(int64_t) item_sizes; // Of SPACE_ITEM.
  int workspace_count;
  int widest_exchange; // In rows.
  VECTOR(Kernel) kernels;
  Thunk *root; // A sequence.
} Executable;

void executable_destroy(Executable *executable);

// Lists the allocations and the thunks, for people.
void executable_print(Text *text, const Executable *executable);

// Appends a thunk's kind and how it is launched, on one line.
void thunk_describe(Text *text, const Executable *executable, const Thunk *thunk);

const char *thunk_kind_name(ThunkKind kind);
