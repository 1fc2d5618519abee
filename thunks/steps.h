// The inside of a loaded executable: a flat list of steps, which a run walks with one position. Whatever the
// device can do without the host is one segment, replayed as a whole. Most programs are one such step.
#pragma once

#include "device/memory.h"
#include "device/modules.h"
#include "device/network.h"
#include "thunks/load.h"

// A run's base addresses are the control, these three, the parameters, the results and the item leaves. The
// absolute base is NULL, so that an offset from it is an address.
enum { TEMPORARY_BASE = CONTROL_BASE + 1, CONSTANT_BASE, ABSOLUTE_BASE, FIRST_PARAMETER_BASE };

typedef enum {
  STEP_SEGMENT,
  STEP_RESUMABLE, // A segment that is replayed until it leaves the control's `unfinished` clear.
  STEP_HOST_CALL, // A library call that waits for the device.
  STEP_INTERPRET,
  STEP_INFEED,
  STEP_OUTFEED,
  STEP_EXCHANGE, // Its commands read the rows. It has none if they are only copied, and out of kernels'
                 // reach.
  STEP_AWAIT,    // Makes later work wait for exchanges that overlap.
  STEP_CHOOSE,   // Reads a bool or an s32, and goes to the target with that number.
  STEP_COUNT,    // Goes to target 1 for each of a loop's known turns, and then to target 0.
  STEP_JUMP,     // Goes to its one target.
} StepKind;

typedef struct Step {
  StepKind kind;
  Script script; // One command, unless it is a STEP_SEGMENT. Feeds and choices use only the spans.
  Recording *recording;
  const Thunk *thunk;
  VECTOR(int) targets;
  VECTOR(struct Step *) feeds; // Those inside a resumable kernel, by port from 1.
  struct {
    Span pieces;
    Span result;
    CollectiveKind kind;
    bool overlaps; // With the steps up to a STEP_AWAIT for it. Only segments and exchanges come between.
  } exchange;
  int lag; // For a STEP_AWAIT: how many of the latest exchanges may go on.
} Step;

struct LoadedExecutable {
  Arena *arena;
  const Executable *executable;
  Device *device;
  int base_count;
  int first_row_base; // The last bases say where the rows of the latest exchange lie on other devices.
  int first_item_base;
  VECTOR(Step *) steps;
  bool needs_control;
  struct Timers *timers; // NULL unless its thunks are timed.

  VECTOR(LoadedModule *) modules;
  void *support;
  void **entries; // One for each kernel.
  VECTOR(PreparedCall *) calls;
  MemoryLabel constants_label;
  MemoryLabel temporary_label;
  Allocation *constants;
  int64_t *constant_offsets;
  int64_t temporary_bytes;   // With the workspaces.
  int64_t most_summed_bytes; // Of all the rows of an exchange that sums.

  // The runs of a single segment follow each other on their stream, so those in flight share this.
  Allocation *shared_temporary;
  int sharers;
};

// Makes the steps, preparing library calls on the way. The kernels and constants must be in place.
Status steps_create(LoadedExecutable *loaded, const Build *build);

// Loads a support source's module for as long as the executable is loaded, if the build has it.
Status load_support(LoadedExecutable *loaded, const Build *build, const char *source, void **out_module);
