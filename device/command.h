// Work for a device, as plain data that a platform records once and replays many times.
#pragma once

#include "base/status.h"
#include "base/vector.h"
#include "device/kernel.h"
#include "device/routine.h"

// Bytes at an offset from one of the base addresses that each replay supplies, which are aligned to 256.
// The source of a copy or gather need only be as aligned as its offset is.
typedef struct {
  int base;
  int64_t offset;
  int64_t size;
  bool written;
} Span;

typedef enum {
  COMMAND_KERNEL,  // Spans: the arguments.
  COMMAND_COPY,    // Spans: source, destination.
  COMMAND_GATHER,  // Spans: the destination, then MOST_GATHERED_ROWS or fewer rows of one size that fill it.
  COMMAND_FILL,    // Spans: destination.
  COMMAND_LIBRARY, // Spans: the arguments, then the workspace.
  COMMAND_LOOP,    // Spans: a bool. Bodies: one, which is run while that bool is set.
  COMMAND_BRANCH,  // Spans: an s32. Bodies: the branches; out of range means the last.
} CommandKind;

// They run in order, or in any way that respects their spans.
typedef VECTOR(struct Command) Commands;

typedef struct Command {
  CommandKind kind;
  VECTOR(Span) spans;
  VECTOR(Commands) bodies;
  const void *source; // What it was made from, or NULL. Platforms ignore it.
  union {
    struct {
      const Kernel *kernel;
      void *entry;
    } launch;
    uint8_t fill;
    const PreparedCall *call;
    // For a loop that is its script's only command: once it has run for LOOP_TURN_NANOSECONDS, it sets the
    // control's `unfinished` and ends, and another replay carries on.
    bool yields;
  };
} Command;

enum {
  CONTROL_BASE = 0, // The RunControl, in pinned memory. Loops read it, whatever their spans.
  MOST_GATHERED_ROWS = 8,
  LOOP_TURN_NANOSECONDS = 5 * 1000 * 1000,
};

typedef struct {
  Commands commands;
  int base_count;
  void *support; // The module with the platform's `support_source`, if a command needs it.
} Script;

static inline void *span_address(Span span, void *const *bases) {
  return (void *)((uintptr_t)bases[span.base] + span.offset); // A base of no bytes may be NULL.
}

static inline void command_addresses(const Command *command, void *const *bases, void **out_addresses) {
  for (int position = 0; position < command->spans.count; position++) {
    out_addresses[position] = span_address(command->spans.items[position], bases);
  }
}

static inline int branch_taken(int32_t index, int branch_count) {
  return index >= 0 && index < branch_count ? index : branch_count - 1;
}
