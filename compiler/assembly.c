#include "compiler/assembly.h"

#include <string.h>

#include "base/integers.h"
#include "compiler/codegen/kernels.h"
#include "compiler/codegen/row_sums.h"
#include "compiler/item_storage.h"
#include "compiler/labels.h"
#include "compiler/plan/buffers.h"
#include "compiler/plan/feeds.h"
#include "compiler/unrolling.h"

// Library calls that share a workspace cannot overlap, so they take turns among a few.
enum { GPU_WORKSPACES = 4 };

typedef struct {
  Plan *plan;
  Executable *executable;
  Map kernel_numbers; // By name.
  int library_calls;
} Assembly;

static Step *bare_step(Assembly *assembly, StepKind kind, Thunk thunk) {
  Step *step = ARENA_NEW(assembly->plan->arena, Step, 1);
  step->kind = kind;
  step->thunk = arena_copy(assembly->executable->arena, &thunk, sizeof thunk);
  return step;
}

static void add_access(Assembly *assembly, Step *step, Storage *storage, bool written) {
  Access access = {storage, .written = written};
  VECTOR_PUSH(assembly->plan->arena, step->accesses,
              arena_copy(assembly->plan->arena, &access, sizeof access));
}

static Step *memset_step(Assembly *assembly, Storage *storage, uint8_t fill) {
  Step *step = bare_step(assembly, STEP_LAUNCH, (Thunk){THUNK_MEMSET, "fill", .fill = fill});
  add_access(assembly, step, storage, true);
  return step;
}

// A launch that only copies or fills an array needs no code. NULL for any other.
static Step *as_plain_transfer(Assembly *assembly, const Step *launch) {
  const Part *part = launch->parts.items[0];
  const Phase *phase = part->steps.items[0]->phase;
  if (launch->parts.count > 1 || part->steps.count > 1 || !phase || phase->kind != PHASE_MAP ||
      phase->stores.count > 1) {
    return NULL;
  }
  const Access *store = phase->stores.items[0];
  Storage *source = step_copied_storage(part->steps.items[0]);
  if (source) {
    Step *step = bare_step(assembly, STEP_LAUNCH, (Thunk){THUNK_COPY, "copy"});
    add_access(assembly, step, source, false);
    add_access(assembly, step, store->storage, true);
    return step;
  }
  const uint8_t *bytes = phase->inputs.items[0]->element;
  bool fills = bytes && access_is_in_step(phase, store) &&
               !memcmp(bytes, bytes + 1, type_bytes(store->storage->type) - 1);
  return fills ? memset_step(assembly, store->storage, bytes[0]) : NULL;
}

static int kernel_number(Assembly *assembly, Kernel kernel) {
  int *number = map_get(&assembly->kernel_numbers, kernel.name, strlen(kernel.name));
  if (!number) {
    number = arena_copy(assembly->plan->arena, &assembly->executable->kernels.count, sizeof *number);
    map_put(&assembly->kernel_numbers, kernel.name, strlen(kernel.name), number);
    VECTOR_PUSH(assembly->executable->arena, assembly->executable->kernels, kernel);
  }
  return *number;
}

static Thunk *thunk_for(Assembly *assembly, Step *step);

// The kernel's feeds become its children, and its ports get their place.
static void attach_feeds(Assembly *assembly, Step *launch, GeneratedKernel generated) {
  FOR_EACH (feed, generated.feeds) {
    feed->thunk = thunk_for(assembly, feed);
  }
  VECTOR_PUSH(assembly->plan->arena, launch->branches, generated.feeds);
  generated.ports->space = SPACE_CONTROL;
  generated.ports->offset = FIRST_PORT_OFFSET + assembly->executable->port_bytes;
  launch->thunk->kernel.ports_offset = generated.ports->offset;
  assembly->executable->port_bytes += storage_bytes(generated.ports);
}

// Only at the top level, or where feeds need the host anyway, does the runtime launch a kernel again.
// Elsewhere a loop thunk does.
static void add_relaunching_loop(Assembly *assembly, Step *launch, Steps *steps) {
  Arena *arena = assembly->plan->arena;
  Storage *unfinished = plan_add_storage(assembly->plan, TYPE_BOOL, 1);
  add_access(assembly, launch, unfinished, true);
  Step *again = bare_step(assembly, STEP_LAUNCH, *launch->thunk);
  again->accesses = launch->accesses;
  Steps body = {0};
  VECTOR_PUSH(arena, body, memset_step(assembly, unfinished, 0));
  VECTOR_PUSH(arena, body, again);
  Step *loop = bare_step(assembly, STEP_WHILE, (Thunk){THUNK_WHILE, "resume"});
  add_access(assembly, loop, unfinished, false);
  VECTOR_PUSH(arena, loop->branches, body);
  VECTOR_PUSH(arena, *steps, memset_step(assembly, unfinished, 0));
  VECTOR_PUSH(arena, *steps, launch);
  VECTOR_PUSH(arena, *steps, loop);
}

static void add_launch(Assembly *assembly, Step *launch, bool is_top_level, Steps *steps) {
  Arena *arena = assembly->plan->arena;
  GeneratedKernel generated = generate_kernel(assembly->plan, launch);
  launch->thunk->kernel.index = kernel_number(assembly, generated.kernel);
  if (generated.record) {
    VECTOR_PUSH(arena, *steps, memset_step(assembly, generated.record, 0));
  }
  if (generated.feeds.count) {
    attach_feeds(assembly, launch, generated);
  }
  if (generated.yields) {
    if (!generated.feeds.count && !is_top_level) {
      add_relaunching_loop(assembly, launch, steps);
      return;
    }
    Storage *control = plan_add_storage(assembly->plan, TYPE_U8, sizeof(uint32_t));
    control->space = SPACE_CONTROL;
    control->offset = offsetof(RunControl, unfinished);
    add_access(assembly, launch, control, true);
    launch->thunk->kernel.resumable = true;
  }
  VECTOR_PUSH(arena, *steps, launch);
}

static Thunk *thunk_for(Assembly *assembly, Step *step) {
  static const ThunkKind KINDS[] = {
      [STEP_LAUNCH] = THUNK_KERNEL,     [STEP_LIBRARY] = THUNK_LIBRARY, [STEP_INFEED] = THUNK_INFEED,
      [STEP_OUTFEED] = THUNK_OUTFEED,   [STEP_WHILE] = THUNK_WHILE,     [STEP_CASE] = THUNK_CONDITIONAL,
      [STEP_EXCHANGE] = THUNK_EXCHANGE,
  };
  Executable *executable = assembly->executable;
  Thunk thunk = {KINDS[step->kind], step_label(assembly->plan, step)};
  if (step->kind == STEP_LIBRARY) {
    thunk.library.call = step->call;
    bool takes_turns = plan_is_for_gpu(assembly->plan) && library_call_overlaps(&step->call);
    thunk.library.workspace = takes_turns ? assembly->library_calls++ % GPU_WORKSPACES : 0;
    executable->workspace_count += thunk.library.workspace == executable->workspace_count;
  } else if (step->kind == STEP_EXCHANGE) {
    thunk.exchange = &step->op->attributes.exchange;
    executable->widest_exchange = (int)larger(executable->widest_exchange, thunk.exchange->width);
    if (thunk.exchange->sums) {
      thunk.sum.kernel = kernel_number(assembly, generate_row_sum(assembly->plan, step->op));
      thunk.sum.type = step->op->results.items[0]->shape.type;
    }
  } else if (step->kind == STEP_WHILE) {
    thunk.turns = known_feed_turns(step);
  } else if (step_is_feed(step)) {
    thunk.feed.channel = step->op->attributes.feed.channel;
    thunk.feed.item = step->op->attributes.feed.item;
    thunk.feed.has_ring = step->has_ring;
  }
  return arena_copy(executable->arena, &thunk, sizeof thunk);
}

// Gives each step a thunk that still lacks its slices and children, and adds the steps that kernels need.
static Steps make_thunks(Assembly *assembly, Steps steps, bool is_top_level) {
  Steps made = {0};
  FOR_EACH (step, steps) {
    Step *transfer = step->kind == STEP_LAUNCH ? as_plain_transfer(assembly, step) : NULL;
    if (transfer) {
      transfer->thunk->label = step_label(assembly->plan, step);
      VECTOR_PUSH(assembly->plan->arena, made, transfer);
      continue;
    }
    step->thunk = thunk_for(assembly, step);
    for (int branch = 0; branch < step->branches.count; branch++) {
      step->branches.items[branch] = make_thunks(assembly, step->branches.items[branch], false);
    }
    if (step->kind == STEP_LAUNCH) {
      add_launch(assembly, step, is_top_level, &made);
    } else {
      VECTOR_PUSH(assembly->plan->arena, made, step);
    }
  }
  return made;
}

static Slice slice_for(Assembly *assembly, const Access *access) {
  Executable *executable = assembly->executable;
  Storage *storage = access->storage;
  if (storage->literal) {
    // This is the constant's first use.
    storage->index = executable->constants.count;
    VECTOR_PUSH(executable->arena, executable->constants,
                (ExecutableConstant){storage->literal->bytes, storage_bytes(storage)});
    storage->literal = NULL;
  }
  int64_t skipped = access->offset * type_bytes(storage->type);
  return (Slice){storage->space, storage->index, storage->offset + skipped, storage_bytes(storage) - skipped,
                 access->written};
}

static Thunk *finish_sequence(Assembly *assembly, Steps steps) {
  Arena *arena = assembly->executable->arena;
  Thunk *sequence = arena_copy(arena, &(Thunk){THUNK_SEQUENCE, ""}, sizeof *sequence);
  FOR_EACH (step, steps) {
    FOR_EACH (access, step->accesses) {
      VECTOR_PUSH(arena, step->thunk->slices, slice_for(assembly, access));
    }
    FOR_EACH (branch, step->branches) {
      VECTOR_PUSH(arena, step->thunk->children, finish_sequence(assembly, branch));
    }
    append_unrolled(arena, assembly->plan, sequence, step);
  }
  return sequence;
}

Executable *executable_create(Module *module, const Target *target) {
  Executable *executable = ARENA_NEW(module->arena, Executable, 1);
  *executable = (Executable){.module = module, .arena = module->arena, .target = *target};
  FOR_EACH (parameter, module->main->parameters) {
    VECTOR_PUSH(module->arena, executable->parameters, parameter->shape);
  }
  FOR_EACH (result, module->main->results) {
    VECTOR_PUSH(module->arena, executable->results, (ExecutableResult){result->shape, -1});
  }
  return executable;
}

void assemble_interpreted(Executable *executable) {
  Arena *arena = executable->arena;
  executable->root = arena_copy(arena, &(Thunk){THUNK_SEQUENCE, ""}, sizeof(Thunk));
  VECTOR_PUSH(arena, executable->root->children,
              arena_copy(arena, &(Thunk){THUNK_INTERPRET, "main"}, sizeof(Thunk)));
}

void assemble_plan(Executable *executable, Plan *plan) {
  Assembly assembly = {plan, executable, .kernel_numbers.arena = plan->arena};
  FOR_EACH (parameter, plan->parameters) {
    if (parameter->merged_into) {
      executable->results.items[parameter->merged_into->index].donor = parameter_position;
    }
  }
  plan->steps = make_thunks(&assembly, plan->steps, true);
  separate_item_storages(executable, plan->steps);
  executable->temporary_bytes = assign_buffers(plan);
  executable->root = finish_sequence(&assembly, plan->steps);
}
