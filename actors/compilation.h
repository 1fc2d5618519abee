// A program with fixed shapes, on its way from a module to machine code, and the pool of compile actors that
// takes it there. One actor plans it, and then the whole pool builds its kernels.
#pragma once

#include "actors/list.h"
#include "actors/runtime.h"
#include "hlo/read.h"
#include "hlo/shape_tree.h"
#include "thunks/load.h"

typedef struct {
  Direction direction;
  int64_t channel;
  const ShapeTree *item;
} FeedUse;

// What callers need to know of a program before it has been compiled.
typedef struct {
  const char *name;
  Shapes parameters;
  Shapes results; // The last are hidden: one for each of `dynamic_sizes`.
  VECTOR(DynamicSize) dynamic_sizes;
  bool *donatable; // By parameter.
  VECTOR(FeedUse) feeds;
} Interface;

// A compilation's state on one device, which that device's actor owns.
typedef struct {
  LoadedExecutable *executable; // The loader writes it, so it is valid only with `is_loaded`.
  bool is_loaded;
  bool is_loading;
  Link waiting_jobs;
  _Atomic(const struct Timers *) timers; // For any thread, once it is loaded with its thunks timed.
} Load;

// Any thread may hold a reference. Holders also keep the runtime alive, or end before it closes.
// It is for one kind of device, and holds a reference to that of the same program for the next kind.
typedef struct Compilation {
  atomic_int references;
  Runtime *runtime;
  int kind;
  struct Compilation *next_kind;
  _Atomic int64_t run_time; // What the scheduler expects of a run, or 0.
  Arena *arena;
  Interface interface; // Immutable.
  Future *future;
  Load *loads; // By device.
  Link among_readers;
  atomic_bool has_run; // Only of one with feeds.

  // The compile actors own the rest until the future is done. After that it is immutable.
  Module *module;
  const struct SavedBuild *saved; // In the module's arena, if the program was saved.
  const char *disabled_passes;
  Digest recipe_digest;
  Digest cache_key; // Under which to keep it, or zero.
  bool is_explained;
  Text explanation;
  Executable *executable;
  Build *build;
  atomic_int unfinished_build_jobs;
  _Atomic(Status) build_error; // The first.
} Compilation;

void compile_actor_init(CompileActor *actor, PostOffice *office);

typedef struct {
  ImportOptions import; // But for the platform and the evaluator.
  const char *disabled_passes;
  bool explain;
  Digest recipe_digest; // From `plan_cache_digest`. With zero, the program is always planned.
} CompilationOptions;

// Lends the first kind's module, before it is compiled. It may refuse the program.
typedef Status ModuleVisitor(void *context, const Module *module);

// Imports the source for each kind of device, on the caller's thread, and starts compiling it. Gives the
// first kind's compilation. A later failure comes through the futures.
// `saved` may have a build for some kinds, which then need no source. Those that are taken over become NULL.
Status compilation_start(Runtime *runtime, const Source *source, struct SavedBuild **saved,
                         const CompilationOptions *options, ModuleVisitor *visit, void *context,
                         Compilation **out_compilation);

// Lends the one for a device's kind.
Compilation *compilation_for(Compilation *first, const Station *station);

// Shows a stage that began at `start` on the calling thread, and has just ended.
void compilation_trace(const Compilation *compilation, const char *stage, int64_t start);

Compilation *compilation_retain(Compilation *compilation);
void compilation_release(Compilation *compilation); // Accepts NULL.

// For the loader, once no device has it loaded.
void compilation_destroy(Compilation *compilation);
