#include "api/program.h"

#include <string.h>

#include "actors/plan_cache.h"
#include "api/arguments.h"
#include "hlo/shape_tree.h"

// ---- Signatures

static troupe_shape copy_shape(Arena *arena, Shape shape) {
  return shape_to_public(shape_make(arena, shape.type, shape.rank, shape.sizes));
}

static troupe_shape_tree publish_tree(Arena *arena, const ShapeTree *tree) {
  if (!tree->is_tuple) {
    return (troupe_shape_tree){.leaf = copy_shape(arena, tree->leaf)};
  }
  troupe_shape_tree *children = ARENA_NEW(arena, troupe_shape_tree, tree->child_count);
  for (int position = 0; position < tree->child_count; position++) {
    children[position] = publish_tree(arena, &tree->children[position]);
  }
  return (troupe_shape_tree){.is_tuple = true, .child_count = tree->child_count, .children = children};
}

static troupe_leaves publish_leaves(Arena *arena, const ShapeTree *tree) {
  Shapes leaves = shape_tree_leaves(arena, tree);
  troupe_shape *shapes = ARENA_NEW(arena, troupe_shape, leaves.count);
  for (int position = 0; position < leaves.count; position++) {
    shapes[position] = copy_shape(arena, leaves.items[position]);
  }
  troupe_shape_tree published = publish_tree(arena, tree);
  return (troupe_leaves){leaves.count, shapes, arena_copy(arena, &published, sizeof published)};
}

// A module has a bounded result's bound where the signature has TROUPE_DYNAMIC_SIZE.
static const ShapeTree *declared_results(Arena *arena, const Module *module) {
  const ShapeTree *tree = shape_tree_copy(arena, module->result_tree);
  Shapes leaves = shape_tree_leaves(arena, tree);
  FOR_EACH (size, module->dynamic_sizes) {
    ((int64_t *)leaves.items[size.result].sizes)[size.dimension] = DYNAMIC_SIZE;
  }
  return tree;
}

static void publish_interface(Arena *arena, const Interface *interface, troupe_signature *signature) {
  troupe_feed_use *feeds = ARENA_NEW(arena, troupe_feed_use, interface->feeds.count);
  FOR_EACH (use, interface->feeds) {
    troupe_direction direction = use.direction == TO_DEVICE ? TROUPE_INFEED : TROUPE_OUTFEED;
    feeds[signature->feed_count++] =
        (troupe_feed_use){direction, use.channel, publish_leaves(arena, use.item)};
  }
  signature->name = interface->name;
  signature->donatable = interface->donatable;
  signature->feeds = feeds;
}

static const troupe_sharding *publish_shardings(Arena *arena, Shardings shardings, int count) {
  troupe_sharding *published = ARENA_NEW(arena, troupe_sharding, count);
  FOR_EACH (sharding, shardings) {
    if (sharding.order.count > 0) {
      published[sharding_position] =
          (troupe_sharding){integers_copy(arena, sharding.tiles).items, sharding.terms,
                            integers_copy(arena, sharding.order).items};
    }
  }
  return published;
}

static void publish_grid(Arena *arena, const Module *module, troupe_signature *signature) {
  signature->replica_count = module->replica_count;
  signature->partition_count = module->partition_count;
  signature->parameter_shardings =
      publish_shardings(arena, module->parameter_shardings, signature->parameters.count);
  signature->result_shardings = publish_shardings(arena, module->result_shardings, signature->results.count);
}

const troupe_signature *troupe_program_signature(const troupe_program *program) {
  return &program->signature;
}

// ---- Compiling

static Status copy_recipe(Arena *arena, const Recipe *recipe, Recipe *out_copy) {
  uint8_t *source = arena_try_allocate(arena, recipe->source.size);
  if (!source) {
    return status_error(STATUS_OUT_OF_MEMORY, "not enough host memory for a program of %zu bytes",
                        recipe->source.size);
  }
  *out_copy = *recipe;
  out_copy->source.start =
      recipe->source.size ? memcpy(source, recipe->source.start, recipe->source.size) : source;
  out_copy->file_name = arena_format(arena, "%s", recipe->file_name);
  if (recipe->options.disabled_passes) {
    out_copy->options.disabled_passes = arena_format(arena, "%s", recipe->options.disabled_passes);
  }
  return NULL;
}

static Status create_program(Runtime *runtime, const Recipe *recipe, troupe_program **out_program) {
  Arena *arena = arena_create();
  troupe_program *program = ARENA_NEW(arena, troupe_program, 1);
  Status status = copy_recipe(arena, recipe, &program->recipe);
  if (status) {
    arena_destroy(arena);
    return status;
  }
  runtime_retain(runtime, 1);
  program->runtime = runtime;
  program->arena = arena;
  pthread_mutex_init(&program->cache_lock, NULL);
  *out_program = program;
  return NULL;
}

static Status publish_module(void *context, const Module *module) {
  troupe_program *program = context;
  Arena *arena = program->arena;
  program->signature.parameters = publish_leaves(arena, module->parameter_tree);
  program->signature.results = publish_leaves(arena, declared_results(arena, module));
  publish_grid(arena, module, &program->signature);
  return NULL;
}

Status program_create_fixed(Runtime *runtime, const Recipe *recipe, const Source *source, SavedBuild **saved,
                            troupe_program **out_program) {
  troupe_program *program = NULL;
  TRY(create_program(runtime, recipe, &program));
  Status status = compilation_start(runtime, source, saved, &recipe->options, publish_module, program,
                                    &program->compilation);
  if (status) {
    troupe_program_free(program);
    return status;
  }
  program->future = future_retain(program->compilation->future);
  publish_interface(program->arena, &program->compilation->interface, &program->signature);
  *out_program = program;
  return NULL;
}

static Status polymorphic_grid_error(void) {
  return status_error(STATUS_UNSUPPORTED, "a program for several devices must have static parameter sizes");
}

// Takes over the source if it succeeds. What the program does with donations and feeds is known only once it
// has been specialised.
static Status create_polymorphic_program(Runtime *runtime, const Recipe *recipe, Source *source,
                                         troupe_program **out_program) {
  if (recipe->options.import.replica_count > 1 || recipe->options.import.partition_count > 1) {
    return polymorphic_grid_error();
  }
  troupe_program *program = NULL;
  TRY(create_program(runtime, recipe, &program));
  Arena *arena = program->arena;
  program->signature.name = "main";
  program->signature.parameters = publish_leaves(arena, source_parameter_tree(source));
  program->signature.results = publish_leaves(arena, source_result_tree(source));
  program->signature.donatable = ARENA_NEW(arena, bool, program->signature.parameters.count);
  publish_grid(arena, &(Module){.replica_count = 1, .partition_count = 1}, &program->signature);
  program->source = source;
  program->future = future_create(1, 0);
  future_complete(program->future, NULL);
  *out_program = program;
  return NULL;
}

troupe_error *troupe_compile(troupe_runtime *runtime, const void *source, size_t source_size,
                             const troupe_compile_options *options, troupe_program **out_program) {
  REQUIRE(runtime);
  REQUIRE(source);
  REQUIRE(out_program);
  troupe_compile_options settings = {0};
  TRY(read_options(options, &settings, sizeof settings));
  Recipe recipe = {{source, source_size},
                   settings.file_name ? settings.file_name : "program",
                   {{.replica_count = settings.replica_count, .partition_count = settings.partition_count},
                    settings.disabled_passes,
                    settings.explain}};
  if (is_saved_program(recipe.source)) {
    return status_error(
        STATUS_INVALID_ARGUMENT,
        "%s: a saved executable holds machine code, so it is taken only by `troupe_load`, or by "
        "the command line from a file whose name ends in .troupe",
        recipe.file_name);
  }
  recipe.options.recipe_digest = plan_cache_digest(recipe.source, recipe.file_name, &recipe.options);
  Source *parsed;
  TRY(source_parse(source, source_size, recipe.file_name, &parsed));
  bool is_polymorphic = source_is_polymorphic(parsed);
  Status status = is_polymorphic ? create_polymorphic_program(runtime, &recipe, parsed, out_program)
                                 : program_create_fixed(runtime, &recipe, parsed, NULL, out_program);
  if (status || !is_polymorphic) {
    source_destroy(parsed);
  }
  return status;
}

static Status require_one_device(void *context, const Module *module) {
  (void)context;
  return module->replica_count * module->partition_count > 1 ? polymorphic_grid_error() : NULL;
}

static bool takes_shapes(const Compilation *compilation, Shapes arguments) {
  for (int position = 0; position < arguments.count; position++) {
    if (!shape_equal(compilation->interface.parameters.items[position], arguments.items[position])) {
      return false;
    }
  }
  return true;
}

// Brings the compilation for these shapes to the front of the cache, whose lock the caller holds.
static Status bring_to_front(troupe_program *program, Shapes arguments) {
  int position = 0;
  while (position < program->cache_count && !takes_shapes(program->cache[position], arguments)) {
    position++;
  }
  if (position == program->cache_count) {
    CompilationOptions settings = {{arguments.items, arguments.count},
                                   program->recipe.options.disabled_passes};
    Compilation *started;
    TRY(compilation_start(program->runtime, program->source, NULL, &settings, require_one_device, NULL,
                          &started));
    if (program->cache_count == MOST_SPECIALISATIONS) {
      compilation_release(program->cache[--position]);
    } else {
      program->cache_count++;
    }
    program->cache[position] = started;
  }
  Compilation *wanted = program->cache[position];
  memmove(&program->cache[1], &program->cache[0], sizeof(Compilation *) * (size_t)position);
  program->cache[0] = wanted;
  return NULL;
}

Status program_specialise(troupe_program *program, Shapes arguments, Compilation **out_compilation) {
  pthread_mutex_lock(&program->cache_lock);
  Status status = bring_to_front(program, arguments);
  if (!status) {
    *out_compilation = compilation_retain(program->cache[0]);
  }
  pthread_mutex_unlock(&program->cache_lock);
  return status;
}

Status program_check_device(const troupe_program *program, const Station *station) {
  if (station->runtime != program->runtime) {
    return status_error(STATUS_INVALID_ARGUMENT, "the program and the device belong to different runtimes");
  }
  return NULL;
}

troupe_future *troupe_program_future(troupe_program *program) {
  return program->future;
}

// Of the stages, only the last is left.
static void explain_saved(troupe_program *program) {
  Text *text = &program->compilation->explanation;
  const Executable *executable = program->compilation->executable;
  pthread_mutex_lock(&program->cache_lock);
  if (!text->length) {
    text_append(text, "== Saved for %s with %d processors\n", executable->target.architecture,
                executable->target.processors);
    executable_print(text, executable);
  }
  pthread_mutex_unlock(&program->cache_lock);
}

troupe_error *troupe_program_explanation(troupe_program *program, const char **out_text) {
  REQUIRE(program);
  REQUIRE(out_text);
  if (!program->compilation) {
    return status_error(STATUS_UNSUPPORTED, "a program with dynamic parameter sizes has no one compilation");
  }
  if (!program->compilation->is_explained && !program->compilation->saved) {
    return status_error(STATUS_INVALID_ARGUMENT, "the program was compiled without the `explain` option");
  }
  TRY(future_wait(program->future, NO_DEADLINE));
  if (program->compilation->saved) {
    explain_saved(program);
  }
  *out_text = text_string(&program->compilation->explanation);
  return NULL;
}

void troupe_program_free(troupe_program *program) {
  if (!program) {
    return;
  }
  Runtime *runtime = program->runtime;
  compilation_release(program->compilation);
  for (int position = 0; position < program->cache_count; position++) {
    compilation_release(program->cache[position]);
  }
  if (program->source) {
    source_destroy(program->source);
  }
  future_release(program->future);
  pthread_mutex_destroy(&program->cache_lock);
  arena_destroy(program->arena);
  runtime_release(runtime, 1);
}
