#include "actors/compilation.h"

#include "actors/loader.h"
#include "actors/plan_cache.h"
#include "actors/readers.h"
#include "actors/saved_build.h"
#include "compiler/compiler.h"
#include "compiler/sharding/sharding.h"
#include "device/host_functions.h"
#include "interpreter/interpreter.h"

static Shape copy_shape(Arena *arena, Shape shape) {
  return shape_make(arena, shape.type, shape.rank, shape.sizes);
}

static void describe_feeds(Arena *arena, const Region *region, Interface *interface) {
  FOR_EACH (op, region->ops) {
    if (op->kind == OP_INFEED || op->kind == OP_OUTFEED) {
      Direction direction = op->kind == OP_INFEED ? TO_DEVICE : TO_HOST;
      const ShapeTree *item = shape_tree_copy(arena, op->attributes.feed.item);
      VECTOR_PUSH(arena, interface->feeds, (FeedUse){direction, op->attributes.feed.channel, item});
    }
    FOR_EACH (inner, op->regions) {
      describe_feeds(arena, inner, interface);
    }
  }
}

static Interface describe_module(Arena *arena, const Module *module) {
  Interface interface = {.name = arena_format(arena, "%s", module->name ? module->name : "main")};
  FOR_EACH (parameter, module->main->parameters) {
    VECTOR_PUSH(arena, interface.parameters, copy_shape(arena, parameter->shape));
  }
  FOR_EACH (result, module->main->results) {
    VECTOR_PUSH(arena, interface.results, copy_shape(arena, result->shape));
  }
  FOR_EACH (size, module->dynamic_sizes) {
    VECTOR_PUSH(arena, interface.dynamic_sizes, size);
  }
  interface.donatable = ARENA_NEW(arena, bool, interface.parameters.count);
  FOR_EACH (donation, module->donations) {
    interface.donatable[donation.parameter] = true;
  }
  describe_feeds(arena, module->main, &interface);
  return interface;
}

void compilation_trace(const Compilation *compilation, const char *stage, int64_t start) {
  Trace *trace = compilation->runtime->debugging.trace;
  if (trace) {
    Text name = {0};
    text_append(&name, "%s %s", stage, compilation->interface.name);
    trace_slice(trace, (TraceEvent){"compilation", text_string(&name), .start = start});
    text_free(&name);
  }
}

// Prefers the earlier actors, so that the later ones start only when there is work for them.
static Status send_to_pool(Compilation *compilation, MessageKind kind, int number) {
  Runtime *runtime = compilation->runtime;
  CompileActor *chosen = &runtime->compile_actors[0];
  for (int index = 1; index < runtime->compile_actor_count; index++) {
    if (runtime->compile_actors[index].backlog < chosen->backlog) {
      chosen = &runtime->compile_actors[index];
    }
  }
  chosen->backlog++;
  Status status = actor_send(&chosen->actor, (Message){kind, number, compilation});
  if (status) {
    chosen->backlog--;
  }
  return status;
}

// The pool drops its reference first, so that a waiter who then frees the program really frees it.
static void complete(Compilation *compilation, Status status) {
  if (!status) {
    plan_cache_add(compilation);
  }
  Future *future = future_retain(compilation->future);
  compilation_release(compilation);
  future_complete(future, status);
  future_release(future);
}

// The last job to end completes the compilation.
static void end_build_job(Compilation *compilation, Status status) {
  Status none = NULL;
  if (status && !atomic_compare_exchange_strong(&compilation->build_error, &none, status)) {
    status_free(status);
  }
  if (--compilation->unfinished_build_jobs == 0) {
    complete(compilation, compilation->build_error);
  }
}

static Status run_build_job(Compilation *compilation, int job) {
  if (compilation->runtime->is_closing) {
    return closed_runtime_error();
  }
  int64_t start = clock_nanoseconds();
  Status status = compilation->build_error ? NULL : build_run_job(compilation->build, job);
  compilation_trace(compilation, "build kernels of", start);
  return status;
}

static Status plan(Compilation *compilation) {
  Runtime *runtime = compilation->runtime;
  if (runtime->is_closing) {
    return closed_runtime_error();
  }
  const Device *device = runtime->devices.items[compilation->kind];
  CompileOptions options = {.disabled_passes = compilation->disabled_passes,
                            .explanation = compilation->is_explained ? &compilation->explanation : NULL,
                            .finds_nan = runtime->debugging.finds_nan};
  const SavedBuild *kept = compilation->saved ? compilation->saved : plan_cache_find(compilation);
  Module *module = compilation->module;
  compilation->module = NULL;
  if (kept) {
    module_destroy(compilation->saved ? NULL : module);
    compilation->executable = kept->executable;
    return build_restore(kept->executable, &kept->code, device->platform, runtime->kernel_cache,
                         &compilation->build);
  }
  TRY(compile_module(module, &device->target, &options, &compilation->executable));
  return build_create(compilation->executable, device->platform, runtime->kernel_cache,
                      runtime->compile_actor_count, &compilation->build);
}

// The actor that planned the program takes the first build job itself.
static void compile(Compilation *compilation) {
  int64_t start = clock_nanoseconds();
  Status status = plan(compilation);
  compilation_trace(compilation, "plan", start);
  int job_count = status ? 0 : build_job_count(compilation->build);
  if (job_count == 0) {
    complete(compilation, status);
    return;
  }
  compilation->unfinished_build_jobs = job_count;
  for (int job = 1; job < job_count; job++) {
    status = send_to_pool(compilation, MESSAGE_BUILD, job);
    if (status) {
      end_build_job(compilation, status);
    }
  }
  end_build_job(compilation, run_build_job(compilation, 0));
}

static void receive(void *state, Message message) {
  CompileActor *actor = state;
  Compilation *compilation = message.subject;
  if (message.kind == MESSAGE_COMPILE) {
    compile(compilation);
  } else {
    end_build_job(compilation, run_build_job(compilation, message.number));
  }
  actor->backlog--;
}

void compile_actor_init(CompileActor *actor, PostOffice *office) {
  static const Role role = {"troupe-compile", receive};
  actor_init(&actor->actor, &role, actor, office, 0);
}

// Consumes the module.
static Compilation *start_kind(Runtime *runtime, int kind, Module *module, const SavedBuild *saved,
                               const CompilationOptions *options) {
  Arena *arena = arena_create();
  Compilation *compilation = ARENA_NEW(arena, Compilation, 1);
  atomic_init(&compilation->references, 2); // The caller's and the pool's.
  compilation->runtime = runtime;
  compilation->kind = kind;
  compilation->arena = arena;
  compilation->interface = describe_module(arena, module);
  if (saved) {
    compilation->interface.feeds = saved->interface.feeds;
  }
  compilation->saved = saved;
  compilation->future = future_create(1, 0);
  compilation->loads = ARENA_NEW(arena, Load, runtime->devices.count);
  for (int index = 0; index < runtime->devices.count; index++) {
    list_init(&compilation->loads[index].waiting_jobs);
  }
  compilation->module = module;
  compilation->disabled_passes =
      options->disabled_passes ? arena_format(arena, "%s", options->disabled_passes) : NULL;
  compilation->is_explained = options->explain;
  compilation->recipe_digest = options->recipe_digest;
  readers_add(compilation);
  Status status = send_to_pool(compilation, MESSAGE_COMPILE, 0);
  if (status) {
    complete(compilation, status);
  }
  return compilation;
}

// Sharding cannot wait for the pool, because it settles the program's signature.
static Status import_for_devices(const Source *source, const ImportOptions *options, Module **out_module) {
  TRY(source_import(source, options, out_module));
  Status status = shard_module(*out_module);
  if (status) {
    module_destroy(*out_module);
  }
  return status;
}

Status compilation_start(Runtime *runtime, const Source *source, SavedBuild **saved,
                         const CompilationOptions *options, ModuleVisitor *visit, void *context,
                         Compilation **out_compilation) {
  ImportOptions import = options->import;
  import.evaluate = interpret_op;
  import.has_function = host_function_exists;
  Compilation *first = NULL;
  Compilation **next = &first;
  for (int kind = 0; kind < runtime->devices.count; kind++) {
    if (runtime->stations[kind].kind != kind) {
      continue;
    }
    import.platform = runtime->devices.items[kind]->platform->name;
    const SavedBuild *build = saved ? saved[kind] : NULL;
    import.functions = runtime->devices.items[kind];
    Module *module = NULL;
    if (build) {
      module = build->executable->module;
      saved[kind] = NULL;
    }
    int64_t start = clock_nanoseconds();
    Status status = build ? NULL : import_for_devices(source, &import, &module);
    if (!status && !first && (status = visit(context, module))) {
      module_destroy(module);
    }
    if (status) {
      compilation_release(first);
      return status;
    }
    *next = start_kind(runtime, kind, module, build, options);
    compilation_trace(*next, "import", start);
    next = &(*next)->next_kind;
  }
  *out_compilation = first;
  return NULL;
}

Compilation *compilation_for(Compilation *first, const Station *station) {
  Compilation *compilation = first;
  while (compilation->kind != station->kind) {
    compilation = compilation->next_kind;
  }
  return compilation;
}

Compilation *compilation_retain(Compilation *compilation) {
  atomic_fetch_add_explicit(&compilation->references, 1, memory_order_relaxed);
  return compilation;
}

void compilation_release(Compilation *compilation) {
  if (compilation && atomic_fetch_sub_explicit(&compilation->references, 1, memory_order_acq_rel) == 1) {
    readers_remove(compilation);
    loader_retire(compilation);
  }
}

void compilation_destroy(Compilation *compilation) {
  compilation_release(compilation->next_kind);
  build_destroy(compilation->build);
  if (compilation->executable) {
    executable_destroy(compilation->executable);
  }
  if (compilation->module) {
    module_destroy(compilation->module);
  }
  text_free(&compilation->explanation);
  future_release(compilation->future);
  arena_destroy(compilation->arena);
}
