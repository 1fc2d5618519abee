// Each part becomes a function, and the kernel hands each block to one of them. Parts that differ only in
// their arguments share their code.
#include "compiler/codegen/kernels.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/integers.h"
#include "compiler/codegen/early_start.h"
#include "compiler/codegen/emitter.h"
#include "compiler/codegen/ring_source.h"
#include "compiler/plan/batching.h"
#include "compiler/plan/teams.h"
#include "interpreter/scalar_source.h"
#include "thunks/ring.h"

typedef struct {
  const char *text; // From its parameter list on.
  VECTOR(const char *) parameter_types;
  VECTOR(Accesses) calls; // The arguments, for each part that it serves.
  int64_t blocks;         // For each of them.
} Function;

typedef struct {
  Plan *plan;
  Arena *arena;
  VECTOR(Function *) functions;
  Map function_of_text;
  GeneratedKernel generated;
} Launch;

typedef struct {
  Text list;
  Function function;
  Accesses arguments;
} Signature;

static void add_parameter(Launch *launch, Signature *signature, const char *type, const char *name,
                          Access access) {
  text_append(&signature->list, ", %s%s", type, name);
  VECTOR_PUSH(launch->arena, signature->function.parameter_types, type);
  VECTOR_PUSH(launch->arena, signature->arguments, arena_copy(launch->plan->arena, &access, sizeof access));
}

static void add_parameters(Launch *launch, Emitter *emitter, Signature *signature) {
  const Part *part = emitter->part;
  FOR_EACH (placement, emitter->placements) {
    if (placement->storage->user == emitter->whole) {
      continue;
    }
    // `restrict` would let the compiler move accesses across a barrier.
    bool is_exchanged = placement->written && part->threads > 1 && (placement->read || part->steps.count > 1);
    const char *type = arena_format(launch->arena, "%s%s *", placement->written ? "" : "const ",
                                    scalar_storage_type(placement->storage->type));
    const char *name = spell(emitter, "%s%s%s", is_exchanged ? "" : "TR_RESTRICT ", placement->name,
                             placement->place == PLACE_STAGED ? "_whole" : "");
    add_parameter(launch, signature, type, name, (Access){placement->storage, .written = placement->written});
  }
  if (emitter->scratch_bytes) {
    Storage *scratch = plan_add_storage(launch->plan, TYPE_U8, emitter->scratch_bytes);
    add_parameter(launch, signature, "char *", "scratch", (Access){scratch, .written = true});
  }
  launch->generated.yields = emitter->yield_points.count;
  launch->generated.feeds = emitter->feeds;
  if (emitter->yield_points.count || part->team == TEAM_GRID) {
    launch->generated.record = plan_add_storage(
        launch->plan, TYPE_U32, emitter->feeds.count ? RECORD_FEED_OUTCOME + 1 : 1 + part->batch);
    add_parameter(launch, signature, "u32 *", "record", (Access){launch->generated.record, .written = true});
  }
  if (emitter->feeds.count) {
    Storage *ports =
        plan_add_storage(launch->plan, TYPE_U8, (int64_t)sizeof(FeedPort) * (emitter->feeds.count + 1));
    launch->generated.ports = ports;
    add_parameter(launch, signature, "FeedPort *", "ports", (Access){ports, .written = true});
  }
  if (emitter->yield_points.count) {
    text_append(&signature->list, ", u8 *unfinished");
    VECTOR_PUSH(launch->arena, signature->function.parameter_types, "u8 *");
  }
}

// A warp has 8 rows of 4 threads, unless the tile has fewer rows.
static void print_tiled_identity(Text *text, const Part *part, const char *type) {
  int height = tile_height(part->tiled_rows);
  int width = TILE_THREADS / height;
  int64_t across = divide_up(part->tiled_columns, width);
  int64_t down = divide_up(part->tiled_rows, height);
  text_append(
      text, "  const %s row = (%s)((u32)block / %" PRId64 "u %% %" PRId64 "u) * %d + TR_THREAD / 4 %% %d;\n",
      type, type, across, down, height, height);
  text_append(text,
              "  const %s column = (%s)((u32)block %% %" PRId64
              "u) * %d + TR_THREAD / %d * 4 + TR_THREAD %% 4;\n",
              type, type, across, width, 4 * height);
  text_append(text, "  if (row >= %" PRId64 " || column >= %" PRId64 ") { return; }\n", part->tiled_rows,
              part->tiled_columns);
  text_append(text,
              "  const %s team = ((%s)((u32)block / %" PRId64 "u) * %" PRId64 " + row) * %" PRId64
              " + column;\n",
              type, type, across * down, part->tiled_rows, part->tiled_columns);
  text_append(text, "  const int thread = 0;\n");
}

// Says which team and thread this is, and returns the shared memory that a block needs.
static int64_t print_identity(Text *text, const Emitter *emitter) {
  const Part *part = emitter->part;
  if (!emitter->on_gpu) {
    text_append(text, "  const s64 team = block;\n  const int thread = 0;\n");
    return 0;
  }
  const char *type = index_type(emitter, part->first_team + part_blocks(part) * part->block_threads);
  if (part->tiled_rows) {
    print_tiled_identity(text, part, type);
    return 0;
  }
  int teams = (int)larger(1, part->block_threads / part->threads);
  if (part->threads > part->block_threads) {
    text_append(text, "  const int team = 0;\n  const int thread = (int)block * %d + TR_THREAD;\n",
                part->block_threads);
  } else if (teams == 1) {
    text_append(text, "  const %s team = (%s)block;\n  const int thread = TR_THREAD;\n", type, type);
  } else {
    text_append(text, "  const %s team = %" PRId64 " + (%s)block * %d + TR_THREAD / %d;\n", type,
                part->first_team, type, teams, part->threads);
    text_append(text, "  const int thread = TR_THREAD %% %d;\n", part->threads);
  }
  if ((part->batch - part->first_team) % teams) {
    text_append(text, "  if (team >= %" PRId64 ") { return; }\n", part->batch);
  }
  if (emitter->shared_bytes) {
    text_append(text, "  char *const shared = TR_SHARED + TR_THREAD / %d * %" PRId64 ";\n", part->threads,
                teams > 1 ? emitter->shared_bytes : 0);
  }
  return emitter->shared_bytes * teams;
}

static double steps_work(Steps steps) {
  enum { ASSUMED_TRIPS = 10000 };
  double total = 0;
  FOR_EACH (step, steps) {
    double inside = step->phase ? phase_work(step->phase) : 0;
    FOR_EACH (branch, step->branches) {
      inside += steps_work(branch);
    }
    total += step->kind != STEP_WHILE
                 ? inside
                 : inside * (step->trip_count < 0 ? ASSUMED_TRIPS : (double)step->trip_count);
  }
  return total;
}

static void prepare(Emitter *emitter) {
  Steps steps = {0};
  collect_steps(emitter->arena, emitter->part->steps, &steps);
  double heaviest = 0;
  FOR_EACH (step, steps) {
    if (step->yields) {
      VECTOR_PUSH(emitter->plan->arena, emitter->yield_points, step);
    }
    if (step->phase && phase_work(step->phase) > heaviest) {
      heaviest = phase_work(step->phase);
      emitter->part_width = widest_access(step);
    }
  }
  plan_feeds(emitter);
  find_storages(emitter);
  if (emitter->part->threads > 1) {
    emitter_start(emitter, true);
    emit_part_steps(emitter);
  }
  choose_places(emitter);
  if (emitter->part->threads > 1) {
    plan_barriers(emitter);
  }
}

static void add_part(Launch *launch, const Part *part, const Part *whole) {
  Arena *arena = arena_create();
  Emitter emitter = {.plan = launch->plan,
                     .part = part,
                     .whole = whole,
                     .arena = arena,
                     .on_gpu = plan_is_for_gpu(launch->plan),
                     .loads_early =
                         launch->generated.kernel.starts_early && may_load_early(launch->plan, part),
                     .placement_of.arena = arena,
                     .notes_of.arena = arena};
  prepare(&emitter);
  emitter_start(&emitter, false);
  if (launch->generated.kernel.starts_early) {
    line(&emitter, "TR_AWAIT_INPUTS();");
  }
  declare_places(&emitter);
  emit_part_steps(&emitter);
  Signature signature = {.function.blocks = part_blocks(part)};
  add_parameters(launch, &emitter, &signature);
  Text text = {0};
  text_append(&text, "(s64 block%s) { // %" PRId64 " x %s\n", text_string(&signature.list), part->batch,
              team_name(part->team));
  Kernel *kernel = &launch->generated.kernel;
  kernel->shared_bytes = (int)larger(kernel->shared_bytes, print_identity(&text, &emitter));
  kernel->work = (int64_t)fmin((double)kernel->work + steps_work(part->steps), 0x1p62);
  text_append(&text, "%s%s}\n", text_string(&emitter.prologue), text_string(&emitter.body));
  Function *function = map_get(&launch->function_of_text, text.bytes, text.length);
  if (!function) {
    function = arena_copy(launch->arena, &signature.function, sizeof *function);
    function->text = arena_copy(launch->arena, text.bytes, text.length + 1);
    map_put(&launch->function_of_text, text.bytes, text.length, function);
    VECTOR_PUSH(launch->arena, launch->functions, function);
  }
  VECTOR_PUSH(launch->arena, function->calls, signature.arguments);
  text_free(&text);
  text_free(&signature.list);
  text_free(&emitter.prologue);
  text_free(&emitter.body);
  arena_destroy(arena);
}

static void print_call(Text *text, const Kernel *kernel, const Function *function, int number,
                       int first_argument, int64_t first_block) {
  int stride = function->parameter_types.count;
  bool is_shared = function->calls.count > 1;
  text_append(text, "      const s64 own = block - %" PRId64 ";\n", first_block);
  text_append(text, "      const int first = %d", first_argument);
  if (is_shared) {
    text_append(text, " + (u32)own / %" PRId64 "u * %d", function->blocks, stride);
  }
  text_append(text, ";\n      %s_%d(", kernel->name, number);
  text_append(text, is_shared ? "(u32)own %% %" PRId64 "u" : "own", function->blocks);
  FOR_EACH (type, function->parameter_types) {
    text_append(text, ", (%s)TR_ARGUMENT(first + %d)", type, type_position);
  }
  text_append(text, ");\n");
}

static void gather_arguments(Launch *launch, Step *step) {
  FOR_EACH (function, launch->functions) {
    launch->generated.kernel.blocks += function->blocks * function->calls.count;
    FOR_EACH (arguments, function->calls) {
      FOR_EACH (argument, arguments) {
        VECTOR_PUSH(launch->plan->arena, step->accesses, argument);
      }
    }
  }
}

static void print_entry_point(const Launch *launch, const Step *step, const char *opening, Text *text) {
  const Kernel *kernel = &launch->generated.kernel;
  text_append(text, "TR_KERNEL(%s, %d, %d) {\n%s  TR_FOR_BLOCKS(block) {\n    ", kernel->name,
              (int)larger(1, step->accesses.count + launch->generated.yields), kernel->threads, opening);
  int64_t first_block = 0;
  int first_argument = 0;
  FOR_EACH (function, launch->functions) {
    int64_t end = first_block + function->blocks * function->calls.count;
    bool is_last = function_position + 1 == launch->functions.count;
    text_append(text, is_last ? "{\n" : "if (block < %" PRId64 ") {\n", end);
    print_call(text, kernel, function, function_position, first_argument, first_block);
    text_append(text, is_last ? "    }\n" : "    } else ");
    first_block = end;
    first_argument += function->calls.items[0].count * function->calls.count;
  }
  text_append(text, "  }\n}\n");
}

static const char *name_from_contents(const Launch *launch, const char *opening) {
  uint64_t seed = hash_bytes(opening, strlen(opening), (uint64_t)launch->generated.kernel.threads);
  uint64_t hashes[] = {seed, ~seed};
  FOR_EACH (function, launch->functions) {
    for (int half = 0; half < COUNT_OF(hashes); half++) {
      hashes[half] = hash_bytes(function->text, strlen(function->text), hashes[half]);
      hashes[half] = hash_bytes(&function->calls.count, sizeof(int), hashes[half]);
    }
  }
  return arena_format(launch->plan->module->arena, "kernel_%016" PRIx64 "%016" PRIx64, hashes[0], hashes[1]);
}

GeneratedKernel generate_kernel(Plan *plan, Step *step) {
  Arena *arena = arena_create();
  const Part *first = step->parts.items[0];
  Launch launch = {.plan = plan, .arena = arena, .function_of_text.arena = arena};
  Kernel *kernel = &launch.generated.kernel;
  kernel->threads = first->block_threads;
  kernel->starts_early = launch_starts_early(plan, step);
  kernel->cooperative = first->team == TEAM_GRID;
  kernel->cluster_blocks = first->team == TEAM_CLUSTER ? (int)part_blocks(first) : 1;
  FOR_EACH (part, step->parts) {
    if (part->ragged_width) {
      add_part(&launch, ragged_piece(plan, part, false), part);
      add_part(&launch, ragged_piece(plan, part, true), part);
    } else {
      add_part(&launch, part, part);
    }
  }
  gather_arguments(&launch, step);
  Text opening = {0};
  if (kernel->starts_early) {
    print_prefetches(&opening, plan, step, kernel->blocks);
  }
  kernel->name = name_from_contents(&launch, text_string(&opening));
  Text source = {0};
  if (launch.generated.feeds.count) {
    append_ring_source(&source, plan_is_for_gpu(plan));
  }
  FOR_EACH (function, launch.functions) {
    text_append(&source, "TR_FUNCTION void %s_%d%s\n", kernel->name, function_position, function->text);
  }
  print_entry_point(&launch, step, text_string(&opening), &source);
  text_free(&opening);
  kernel->source = arena_copy(plan->module->arena, source.bytes, source.length + 1);
  text_free(&source);
  arena_destroy(arena);
  return launch.generated;
}
