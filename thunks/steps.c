// Turns thunks into commands, and cuts those into segments wherever the host is needed.
#include "thunks/steps.h"

#include "base/integers.h"
#include "base/map.h"
#include "thunks/exchange_step.h"

// Each command is compared with them all.
enum { MOST_OVERLAPPING_EXCHANGES = 64 };

typedef struct {
  Span *span;
  int workspace;
} WorkspaceUse;

typedef struct {
  LoadedExecutable *loaded;
  const Build *build;
  Arena *arena;
  Map calls;          // From a library thunk to its PreparedCall.
  Map distinct_calls; // The same, by what is called and how its arguments are aligned.
  Map host_thunks;    // The thunks that need the host, or hold one that does.
  VECTOR(WorkspaceUse) workspace_uses;
  Commands segment;           // The one being gathered.
  VECTOR(Step *) overlapping; // The exchanges that have not been awaited, oldest first.
  bool has_overlap;           // Other work has followed one of them.
} Lowering;

static Span span_of(LoadedExecutable *loaded, Slice slice) {
  Span span = {.offset = slice.offset, .size = slice.size, .written = slice.written};
  switch (slice.space) {
  case SPACE_PARAMETER:
    span.base = FIRST_PARAMETER_BASE + slice.index;
    break;
  case SPACE_RESULT:
    span.base = FIRST_PARAMETER_BASE + loaded->executable->parameters.count + slice.index;
    break;
  case SPACE_CONSTANT:
    span.base = CONSTANT_BASE;
    span.offset += loaded->constant_offsets[slice.index];
    break;
  case SPACE_TEMPORARY:
    span.base = TEMPORARY_BASE;
    break;
  case SPACE_ITEM:
    span.base = loaded->first_item_base + slice.index;
    break;
  case SPACE_CONTROL:
    span.base = CONTROL_BASE;
    loaded->needs_control = true;
    break;
  }
  return span;
}

static Status prepare_call(Lowering *lowering, const Thunk *thunk, PreparedCall *prepared) {
  Device *device = lowering->loaded->device;
  *prepared = (PreparedCall){.routine = device->platform->find_routine(thunk->library.call.routine),
                             .device = device,
                             .call = &thunk->library.call,
                             .cache = build_cache(lowering->build),
                             .argument_count = thunk->slices.count};
  if (!prepared->routine || thunk->slices.count > MAX_CALL_ARGUMENTS) {
    return status_error(STATUS_UNSUPPORTED, "the platform %s has no such library call",
                        device->platform->name);
  }
  FOR_EACH (slice, thunk->slices) {
    prepared->alignments[slice_position] = (int)common_divisor(slice.offset, ALLOCATION_ALIGNMENT);
    prepared->argument_bytes[slice_position] = slice.size;
  }
  TRY(load_support(lowering->loaded, lowering->build, prepared->routine->support_source, &prepared->support));
  TRY(prepared->routine->prepare(prepared, device->spare_stream));
  if (!prepared->needs_host && device->platform->can_record) {
    prepared->needs_host = !device->platform->can_record(device->spare_stream, prepared);
  }
  VECTOR_PUSH(lowering->arena, lowering->loaded->calls, prepared);
  return NULL;
}

// The layers of a model make the same calls, which are prepared once.
static Status find_call(Lowering *lowering, const Thunk *thunk, PreparedCall **out_prepared) {
  Text key = {0};
  text_append_bytes(&key, &thunk->library.call, sizeof thunk->library.call);
  FOR_EACH (slice, thunk->slices) {
    text_append(&key, " %d", (int)(slice.offset % ALLOCATION_ALIGNMENT));
  }
  Status status = NULL;
  *out_prepared = map_get(&lowering->distinct_calls, key.bytes, key.length);
  if (!*out_prepared) {
    *out_prepared = ARENA_NEW(lowering->arena, PreparedCall, 1);
    map_put(&lowering->distinct_calls, key.bytes, key.length, *out_prepared);
    status = prepare_call(lowering, thunk, *out_prepared);
  }
  text_free(&key);
  map_put_by_pointer(&lowering->calls, thunk, *out_prepared);
  return status;
}

// Prepares the library calls, and finds the thunks that need the host.
static Status survey(Lowering *lowering, const Thunk *thunk) {
  bool needs_host = thunk->kind == THUNK_INFEED || thunk->kind == THUNK_OUTFEED ||
                    thunk->kind == THUNK_INTERPRET || thunk->kind == THUNK_EXCHANGE ||
                    (thunk->kind == THUNK_KERNEL && thunk->kernel.resumable);
  if (thunk->kind == THUNK_LIBRARY) {
    PreparedCall *prepared = NULL;
    TRY(status_context(find_call(lowering, thunk, &prepared), "%s", thunk->label ? thunk->label : "library"));
    needs_host = prepared->needs_host;
  }
  FOR_EACH (child, thunk->children) {
    TRY(survey(lowering, child));
    needs_host = needs_host || map_get_by_pointer(&lowering->host_thunks, child);
  }
  if (needs_host) {
    map_put_by_pointer(&lowering->host_thunks, thunk, thunk);
  }
  return NULL;
}

static Command command_with_spans(Lowering *lowering, const Thunk *thunk) {
  Command command = {.source = thunk};
  FOR_EACH (slice, thunk->slices) {
    VECTOR_PUSH(lowering->arena, command.spans, span_of(lowering->loaded, slice));
  }
  return command;
}

static void append_commands(Lowering *lowering, const Thunk *thunk, Commands *commands);

static void add_library_call(Lowering *lowering, const Thunk *thunk, Command *command) {
  command->kind = COMMAND_LIBRARY;
  command->call = map_get_by_pointer(&lowering->calls, thunk);
  VECTOR_PUSH(lowering->arena, command->spans,
              (Span){.base = TEMPORARY_BASE, .size = command->call->workspace_bytes, .written = true});
  VECTOR_PUSH(lowering->arena, lowering->workspace_uses,
              (WorkspaceUse){&command->spans.items[command->spans.count - 1], thunk->library.workspace});
}

static void add_bodies(Lowering *lowering, const Thunk *thunk, Command *command) {
  FOR_EACH (child, thunk->children) {
    Commands body = {0};
    append_commands(lowering, child, &body);
    VECTOR_PUSH(lowering->arena, command->bodies, body);
  }
}

static Command command_of(Lowering *lowering, const Thunk *thunk) {
  LoadedExecutable *loaded = lowering->loaded;
  Command command = command_with_spans(lowering, thunk);
  if (thunk->kind == THUNK_KERNEL) {
    command.kind = COMMAND_KERNEL;
    command.launch.kernel = &loaded->executable->kernels.items[thunk->kernel.index];
    command.launch.entry = loaded->entries[thunk->kernel.index];
  } else if (thunk->kind == THUNK_COPY) {
    command.kind = COMMAND_COPY;
  } else if (thunk->kind == THUNK_MEMSET) {
    command.kind = COMMAND_FILL;
    command.fill = thunk->fill;
  } else if (thunk->kind == THUNK_LIBRARY) {
    add_library_call(lowering, thunk, &command);
  } else {
    command.kind = thunk->kind == THUNK_WHILE ? COMMAND_LOOP : COMMAND_BRANCH;
    loaded->needs_control |= thunk->kind == THUNK_WHILE;
    add_bodies(lowering, thunk, &command);
  }
  return command;
}

// For a thunk that needs no host.
static void append_commands(Lowering *lowering, const Thunk *thunk, Commands *commands) {
  bool moves_bytes = thunk->kind == THUNK_COPY || thunk->kind == THUNK_MEMSET;
  if (thunk->kind == THUNK_SEQUENCE) {
    FOR_EACH (child, thunk->children) {
      append_commands(lowering, child, commands);
    }
  } else if (!moves_bytes || thunk->slices.items[0].size > 0) {
    VECTOR_PUSH(lowering->arena, *commands, command_of(lowering, thunk));
  }
}

static Step *push_step(Lowering *lowering, StepKind kind) {
  Step *step = ARENA_NEW(lowering->arena, Step, 1);
  step->kind = kind;
  step->script = (Script){.base_count = lowering->loaded->base_count, .support = lowering->loaded->support};
  VECTOR_PUSH(lowering->arena, lowering->loaded->steps, step);
  return step;
}

static void gather_segment(Lowering *lowering) {
  if (lowering->segment.count) {
    push_step(lowering, STEP_SEGMENT)->script.commands = lowering->segment;
    lowering->segment = (Commands){0};
  }
}

// Makes later work wait for the oldest of the overlapping exchanges. If all are wanted and nothing has come
// between, they can simply stay on the run's stream.
static void await_exchanges(Lowering *lowering, int count) {
  int lag = lowering->overlapping.count - count;
  if (count > 0 && (lag > 0 || lowering->has_overlap)) {
    FOR_EACH (step, lowering->overlapping) {
      step->exchange.overlaps = true;
    }
    gather_segment(lowering);
    push_step(lowering, STEP_AWAIT)->lag = lag;
  }
  for (int position = 0; position < lag; position++) {
    lowering->overlapping.items[position] = lowering->overlapping.items[position + count];
  }
  lowering->overlapping.count = lag;
  lowering->has_overlap = lag > 0 && (count > 0 || lowering->has_overlap);
}

// Returns the number of the next step, which may then be the target of a jump.
static int end_segment(Lowering *lowering) {
  await_exchanges(lowering, lowering->overlapping.count);
  gather_segment(lowering);
  return lowering->loaded->steps.count;
}

static Step *add_step(Lowering *lowering, StepKind kind, const Thunk *thunk, Command command) {
  end_segment(lowering);
  lowering->loaded->needs_control = true;
  Step *step = push_step(lowering, kind);
  step->thunk = thunk;
  VECTOR_PUSH(lowering->arena, step->script.commands, command);
  return step;
}

static Step *add_jump(Lowering *lowering) {
  end_segment(lowering);
  return push_step(lowering, STEP_JUMP);
}

static void append_steps(Lowering *lowering, const Thunk *thunk);

static void append_host_loop(Lowering *lowering, const Thunk *thunk) {
  int start = end_segment(lowering);
  Step *test =
      add_step(lowering, thunk->turns ? STEP_COUNT : STEP_CHOOSE, thunk, command_with_spans(lowering, thunk));
  append_steps(lowering, thunk->children.items[0]);
  Step *back = add_jump(lowering);
  VECTOR_PUSH(lowering->arena, back->targets, start);
  VECTOR_PUSH(lowering->arena, test->targets, end_segment(lowering));
  VECTOR_PUSH(lowering->arena, test->targets, start + 1);
}

static void append_host_branches(Lowering *lowering, const Thunk *thunk) {
  Step *choice = add_step(lowering, STEP_CHOOSE, thunk, command_with_spans(lowering, thunk));
  VECTOR(Step *) exits = {0};
  FOR_EACH (branch, thunk->children) {
    VECTOR_PUSH(lowering->arena, choice->targets, end_segment(lowering));
    append_steps(lowering, branch);
    VECTOR_PUSH(lowering->arena, exits, add_jump(lowering));
  }
  FOR_EACH (jump, exits) {
    VECTOR_PUSH(lowering->arena, jump->targets, end_segment(lowering));
  }
}

static StepKind feed_kind(const Thunk *thunk) {
  return thunk->kind == THUNK_INFEED ? STEP_INFEED : STEP_OUTFEED;
}

static void append_resumable_kernel(Lowering *lowering, const Thunk *thunk) {
  Step *kernel = add_step(lowering, STEP_RESUMABLE, thunk, command_of(lowering, thunk));
  FOR_EACH (sequence, thunk->children) {
    FOR_EACH (feed, sequence->children) {
      Step step = {feed_kind(feed), .thunk = feed};
      VECTOR_PUSH(lowering->arena, step.script.commands, command_with_spans(lowering, feed));
      VECTOR_PUSH(lowering->arena, kernel->feeds, arena_copy(lowering->arena, &step, sizeof step));
    }
  }
}

static void append_exchange(Lowering *lowering, const Thunk *thunk) {
  if (lowering->overlapping.count == MOST_OVERLAPPING_EXCHANGES) {
    await_exchanges(lowering, 1);
  }
  gather_segment(lowering);
  Step *step = push_step(lowering, STEP_EXCHANGE);
  step->thunk = thunk;
  step->exchange.pieces = span_of(lowering->loaded, thunk->slices.items[0]);
  step->exchange.result = span_of(lowering->loaded, thunk->slices.items[1]);
  exchange_step_complete(lowering->loaded, step);
  VECTOR_PUSH(lowering->arena, lowering->overlapping, step);
}

static void append_to_segment(Lowering *lowering, const Thunk *thunk) {
  Commands commands = {0};
  append_commands(lowering, thunk, &commands);
  FOR_EACH (command, commands) {
    int needed = lowering->overlapping.count;
    while (needed > 0 && !exchange_step_holds_up(lowering->overlapping.items[needed - 1], &command)) {
      needed--;
    }
    await_exchanges(lowering, needed);
    lowering->has_overlap = lowering->overlapping.count > 0;
    VECTOR_PUSH(lowering->arena, lowering->segment, command);
  }
}

static void append_host_steps(Lowering *lowering, const Thunk *thunk) {
  switch (thunk->kind) {
  case THUNK_WHILE:
    append_host_loop(lowering, thunk);
    break;
  case THUNK_CONDITIONAL:
    append_host_branches(lowering, thunk);
    break;
  case THUNK_KERNEL:
    append_resumable_kernel(lowering, thunk);
    break;
  case THUNK_LIBRARY:
    add_step(lowering, STEP_HOST_CALL, thunk, command_of(lowering, thunk));
    break;
  case THUNK_EXCHANGE:
    append_exchange(lowering, thunk);
    break;
  case THUNK_INTERPRET:
    add_step(lowering, STEP_INTERPRET, thunk, (Command){0});
    break;
  default:
    add_step(lowering, feed_kind(thunk), thunk, command_with_spans(lowering, thunk));
  }
}

static bool holds_loop(const Thunk *thunk) {
  FOR_EACH (child, thunk->children) {
    if (child->kind == THUNK_WHILE || holds_loop(child)) {
      return true;
    }
  }
  return false;
}

static void append_steps(Lowering *lowering, const Thunk *thunk) {
  if (thunk->kind == THUNK_SEQUENCE) {
    FOR_EACH (child, thunk->children) {
      append_steps(lowering, child);
    }
  } else if (map_get_by_pointer(&lowering->host_thunks, thunk)) {
    append_host_steps(lowering, thunk);
  } else if (thunk->kind == THUNK_WHILE) {
    Command loop = command_of(lowering, thunk);
    loop.yields = true;
    add_step(lowering, STEP_RESUMABLE, thunk, loop);
  } else if (holds_loop(thunk)) {
    append_host_branches(lowering, thunk); // Only a loop that is a step can yield.
  } else {
    append_to_segment(lowering, thunk);
  }
}

// Puts the workspaces after the temporaries, each as large as its largest call needs.
static void place_workspaces(Lowering *lowering) {
  LoadedExecutable *loaded = lowering->loaded;
  int count = loaded->executable->workspace_count;
  int64_t *sizes = ARENA_NEW(lowering->arena, int64_t, count);
  int64_t *offsets = ARENA_NEW(lowering->arena, int64_t, count);
  FOR_EACH (use, lowering->workspace_uses) {
    sizes[use.workspace] = larger(sizes[use.workspace], use.span->size);
  }
  loaded->temporary_bytes = round_up(loaded->executable->temporary_bytes, ALLOCATION_ALIGNMENT);
  for (int workspace = 0; workspace < count; workspace++) {
    offsets[workspace] = loaded->temporary_bytes;
    loaded->temporary_bytes += round_up(sizes[workspace], ALLOCATION_ALIGNMENT);
  }
  FOR_EACH (use, lowering->workspace_uses) {
    use.span->offset = offsets[use.workspace];
  }
}

Status steps_create(LoadedExecutable *loaded, const Build *build) {
  Lowering lowering = {loaded,
                       build,
                       loaded->arena,
                       .calls.arena = loaded->arena,
                       .distinct_calls.arena = loaded->arena,
                       .host_thunks.arena = loaded->arena};
  TRY(survey(&lowering, loaded->executable->root));
  append_steps(&lowering, loaded->executable->root);
  end_segment(&lowering);
  place_workspaces(&lowering);
  return NULL;
}
