#include "actors/saved_build.h"

#include <string.h>

#include "base/map.h"
#include "base/memory.h"
#include "thunks/saved/checks.h"
#include "thunks/saved/layouts.h"

// clang-format off
#define RECORD_TYPE FeedUse
static const Layout feed_use_layout = RECORD(
    FIELD(1, direction, RANGE(0, DIRECTION_COUNT - 1)),
    FIELD(2, channel, &any_integer),
    FIELD(3, item, POINTER_TO(&shape_tree_layout)));
#undef RECORD_TYPE

#define RECORD_TYPE Interface
static const Layout interface_layout = RECORD(
    VECTOR_FIELD(1, feeds, &feed_use_layout),
    UNSAVED(name),
    UNSAVED(parameters),
    UNSAVED(results),
    UNSAVED(dynamic_sizes),
    UNSAVED(donatable));
#undef RECORD_TYPE

#define RECORD_TYPE SavedBuild
const Layout saved_build_layout = RECORD(
    FIELD(1, executable, POINTER_TO(&executable_layout)),
    FIELD(2, code, &machine_code_layout),
    FIELD(3, interface, &interface_layout));
#undef RECORD_TYPE

#define RECORD_TYPE ImportOptions
static const Layout import_options_layout = RECORD(
    FIELD(1, replica_count, &any_count),
    FIELD(2, partition_count, &any_count),
    UNSAVED(arguments),
    UNSAVED(argument_count),
    UNSAVED(platform),
    UNSAVED(evaluate),
    UNSAVED(has_function),
    UNSAVED(functions));
#undef RECORD_TYPE

#define RECORD_TYPE CompilationOptions
const Layout compilation_options_layout = RECORD(
    FIELD(1, import, &import_options_layout),
    FIELD(2, disabled_passes, &optional_string),
    UNSAVED(explain),
    UNSAVED(recipe_digest));
#undef RECORD_TYPE
// clang-format on

Status saved_build_write(Text *bytes, const Compilation *compilation) {
  Arena *arena = arena_create();
  SavedBuild build = {compilation->executable, build_machine_code(arena, compilation->build),
                      compilation->interface};
  Status status = record_write(bytes, &saved_build_layout, &build);
  arena_destroy(arena);
  return status;
}

static Map list_feeds(const SavedBuild *build) {
  Map feeds = {.arena = build->executable->arena};
  FOR_EACH (use, build->interface.feeds) {
    map_put(&feeds, (int64_t[]){use.direction, use.channel}, 2 * sizeof(int64_t), build);
  }
  return feeds;
}

// A run is given the feeds that its interface lists.
static Status check_listed(const Map *feeds, const Thunk *thunk) {
  if (thunk->kind == THUNK_INFEED || thunk->kind == THUNK_OUTFEED) {
    int64_t key[] = {thunk->kind == THUNK_INFEED ? TO_DEVICE : TO_HOST, thunk->feed.channel};
    EXPECT(map_get(feeds, key, sizeof key), "a thunk uses a feed that the signature lacks");
  }
  FOR_EACH (child, thunk->children) {
    TRY(check_listed(feeds, child));
  }
  return NULL;
}

static Status check_feeds(const SavedBuild *build) {
  FOR_EACH (use, build->interface.feeds) {
    TRY(check_shape_tree(use.item));
  }
  Map feeds = list_feeds(build);
  return check_listed(&feeds, build->executable->root);
}

static void outline_main(const Executable *executable) {
  Module *module = executable->module;
  module->main = region_create(module);
  FOR_EACH (shape, executable->parameters) {
    region_add_parameter(module, module->main, shape);
  }
  FOR_EACH (result, executable->results) {
    VECTOR_PUSH(module->arena, module->main->results,
                arena_copy(module->arena, &(Value){result.shape}, sizeof(Value)));
  }
}

static Status read_and_check(Arena *arena, Bytes bytes, SavedBuild *build) {
  TRY(record_read(arena, bytes, &saved_build_layout, build));
  build->executable->arena = arena;
  build->executable->module->arena = arena;
  TRY(check_executable(build->executable, &build->code));
  return check_feeds(build);
}

static Status read_in_arena(Arena *arena, Bytes bytes, const Device *device, SavedBuild *build) {
  uint8_t *kept = arena_try_allocate(arena, bytes.size);
  if (!kept) {
    return status_error(STATUS_OUT_OF_MEMORY, "not enough host memory for %zu bytes", bytes.size);
  }
  memcpy(kept, bytes.start, bytes.size);
  TRY(status_context(read_and_check(arena, (Bytes){kept, bytes.size}, build), "it is malformed"));
  TRY(status_context(check_device(build->executable, device), "it was saved for another device than %s",
                     device->name));
  build->executable->target.dialect = device->target.dialect;
  outline_main(build->executable);
  return NULL;
}

typedef struct {
  Bytes bytes;
  const Device *device;
  SavedBuild **out_build;
} Reading;

static Status read_build(void *context) {
  const Reading *reading = context;
  Arena *arena = arena_create();
  SavedBuild *build = ARENA_NEW(arena, SavedBuild, 1);
  Status status = read_in_arena(arena, reading->bytes, reading->device, build);
  if (status) {
    arena_destroy(arena);
    return status;
  }
  *reading->out_build = build;
  return NULL;
}

Status saved_build_read(Bytes bytes, const Device *device, SavedBuild **out_build) {
  return memory_guard(read_build, &(Reading){bytes, device, out_build});
}

void saved_build_destroy(SavedBuild *build) {
  if (build) {
    executable_destroy(build->executable);
  }
}
