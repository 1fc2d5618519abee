#include "thunks/build.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/map.h"
#include "interpreter/scalar_source.h"

// Starting a compiler costs about as much as compiling the first of these. The second bounds a job's memory
// and the time for which it holds a thread.
enum { LEAST_JOB_CHARACTERS = 3000, MOST_JOB_CHARACTERS = 256 << 10 };

typedef struct {
  const char *source;
  int64_t characters;
  Digest key;
  Binary *binary;
} Entry;

typedef struct {
  VECTOR(Entry *) entries;
  int64_t characters;
  Digest *keys;
} Job;

struct Build {
  Arena *arena;
  const Executable *executable;
  const Platform *platform;
  KernelCache *cache;
  VECTOR(Entry) entries; // One for each kernel, and then one for each support source that is needed.
  Job *jobs;
  int job_count;
  VECTOR(SharedLibrary *) libraries;       // One more job loads these, if there are any.
  VECTOR(const LibraryCall *) precompiled; // Distinct ones, each a job. They take longest, and so go first.
  Map known_calls;
};

static void append_unit(Text *unit, const Target *target, const char *source) {
  text_append(unit, "%s\n", target->dialect);
  scalar_append_prelude(unit, source);
  text_append(unit, "\n%s", source);
}

static void add_library(Build *build, SharedLibrary *library) {
  FOR_EACH (known, build->libraries) {
    if (known == library) {
      return;
    }
  }
  if (library && !library->is_loaded) {
    VECTOR_PUSH(build->arena, build->libraries, library);
  }
}

static void add_precompiled(Build *build, const LibraryCall *call) {
  if (!map_get(&build->known_calls, call, sizeof *call)) {
    map_put(&build->known_calls, call, sizeof *call, call);
    VECTOR_PUSH(build->arena, build->precompiled, call);
  }
}

static void add_entry(Build *build, const char *source) {
  VECTOR_PUSH(build->arena, build->entries, (Entry){source, source ? (int64_t)strlen(source) : 0});
}

static const Entry *find_support(const Build *build, const char *source) {
  for (int position = build->executable->kernels.count; position < build->entries.count; position++) {
    if (build->entries.items[position].source == source) {
      return &build->entries.items[position];
    }
  }
  return NULL;
}

static void add_support(Build *build, const char *source) {
  if (source && !find_support(build, source)) {
    add_entry(build, source);
  }
}

// Adds what the platform needs for the thunks, besides their kernels.
static void add_needs(Build *build, const Thunk *thunk) {
  const Routine *routine =
      thunk->kind == THUNK_LIBRARY ? build->platform->find_routine(thunk->library.call.routine) : NULL;
  if (routine) {
    add_support(build, routine->support_source);
    add_library(build, routine->library);
  }
  if (routine && routine->precompile) {
    add_precompiled(build, &thunk->library.call);
  }
  if (thunk->kind == THUNK_COPY || thunk->kind == THUNK_MEMSET || thunk->kind == THUNK_WHILE ||
      thunk->kind == THUNK_CONDITIONAL || (thunk->kind == THUNK_EXCHANGE && !thunk->exchange->sums)) {
    add_support(build, build->platform->support_source);
  }
  FOR_EACH (child, thunk->children) {
    add_needs(build, child);
  }
}

// A kernel's key covers the compiler, and the whole file that the kernel would have if it were built alone.
static Status look_up_entries(Build *build) {
  const Target *target = &build->executable->target;
  Text text = {0};
  Status status = build->platform->describe_compiler(target, &text);
  size_t description_length = text.length;
  for (int position = 0; !status && position < build->entries.count; position++) {
    Entry *entry = &build->entries.items[position];
    if (!entry->binary) {
      text.length = description_length;
      append_unit(&text, target, entry->source);
      entry->key = digest_of(text.bytes, text.length);
      entry->binary = kernel_cache_find(build->cache, entry->key);
    }
  }
  text_free(&text);
  return status;
}

static int longest_first(const void *left, const void *right) {
  const Entry *first = *(Entry *const *)left;
  const Entry *second = *(Entry *const *)right;
  if (first->characters != second->characters) {
    return first->characters > second->characters ? -1 : 1;
  }
  return digest_compare(first->key, second->key);
}

static Job *shortest_job(const Build *build) {
  Job *shortest = build->jobs;
  for (Job *job = build->jobs; job < build->jobs + build->job_count; job++) {
    shortest = job->characters < shortest->characters ? job : shortest;
  }
  return shortest;
}

static void plan_jobs(Build *build, int workers) {
  VECTOR(Entry *) missing = {0};
  int64_t characters = 0;
  for (int position = 0; position < build->entries.count; position++) {
    if (!build->entries.items[position].binary) {
      VECTOR_PUSH(build->arena, missing, &build->entries.items[position]);
      characters += build->entries.items[position].characters;
    }
  }
  if (!missing.count) {
    return;
  }
  qsort((void *)missing.items, missing.count, sizeof(Entry *), longest_first);
  int64_t worthwhile = smaller(workers, characters / LEAST_JOB_CHARACTERS);
  build->job_count = (int)smaller(missing.count, larger(worthwhile, characters / MOST_JOB_CHARACTERS + 1));
  build->jobs = ARENA_NEW(build->arena, Job, build->job_count);
  FOR_EACH (entry, missing) {
    Job *job = shortest_job(build);
    VECTOR_PUSH(build->arena, job->entries, entry);
    job->characters += entry->characters;
  }
  for (Job *job = build->jobs; job < build->jobs + build->job_count; job++) {
    job->keys = ARENA_NEW(build->arena, Digest, job->entries.count);
  }
}

static Build *list_entries(const Executable *executable, const Platform *platform, KernelCache *cache) {
  Arena *arena = arena_create();
  Build *build = ARENA_NEW(arena, Build, 1);
  *build = (Build){arena, executable, platform, cache, .known_calls.arena = arena};
  FOR_EACH (kernel, executable->kernels) {
    add_entry(build, kernel.source);
  }
  add_needs(build, executable->root);
  return build;
}

static bool is_complete(const Build *build) {
  FOR_EACH (entry, build->entries) {
    if (!entry.binary) {
      return false;
    }
  }
  return true;
}

// Consumes the build if it fails.
static Status plan_the_rest(Build *build, int workers, Build **out_build) {
  Status status = is_complete(build) ? NULL : look_up_entries(build);
  if (status) {
    build_destroy(build);
    return status;
  }
  plan_jobs(build, workers);
  *out_build = build;
  return NULL;
}

Status build_create(const Executable *executable, const Platform *platform, KernelCache *cache, int workers,
                    Build **out_build) {
  return plan_the_rest(list_entries(executable, platform, cache), workers, out_build);
}

static Digest source_digest(const Entry *entry) {
  return digest_of(entry->source, entry->characters);
}

MachineCode build_machine_code(Arena *arena, const Build *build) {
  MachineCode code = {0};
  Map numbers = {.arena = arena};
  FOR_EACH (entry, build->entries) {
    const Binary *binary = entry.binary;
    int *number = map_get(&numbers, &binary->digest, sizeof(Digest));
    if (!number) {
      number = arena_copy(arena, &code.binaries.count, sizeof *number);
      map_put(&numbers, &binary->digest, sizeof(Digest), number);
      VECTOR_PUSH(arena, code.binaries, (Bytes){binary_code(binary), binary->code_size});
    }
    if (entry_position < build->executable->kernels.count) {
      VECTOR_PUSH(arena, code.kernel_binaries, *number);
    } else {
      VECTOR_PUSH(arena, code.supports, (SupportCode){source_digest(&entry), *number});
    }
  }
  return code;
}

// The number of an entry's binary, or -1.
static int find_binary(const MachineCode *code, const Entry *entry, int position) {
  if (position < code->kernel_binaries.count) {
    return code->kernel_binaries.items[position];
  }
  Digest wanted = source_digest(entry);
  FOR_EACH (support, code->supports) {
    if (digest_compare(support.source, wanted) == 0) {
      return support.binary;
    }
  }
  return -1;
}

Status build_restore(const Executable *executable, const MachineCode *code, const Platform *platform,
                     KernelCache *cache, Build **out_build) {
  Build *build = list_entries(executable, platform, cache);
  VECTOR(Binary *) binaries = {0};
  FOR_EACH (bytes, code->binaries) {
    VECTOR_PUSH(build->arena, binaries, binary_create(&(Digest){0}, 1, bytes.start, bytes.size));
  }
  for (int position = 0; position < build->entries.count; position++) {
    Entry *entry = &build->entries.items[position];
    int number = find_binary(code, entry, position);
    entry->binary = number < 0 ? NULL : binary_retain(binaries.items[number]);
  }
  FOR_EACH (binary, binaries) {
    binary_release(binary);
  }
  return plan_the_rest(build, 1, out_build);
}

int build_job_count(const Build *build) {
  return build->precompiled.count + build->job_count + (build->libraries.count > 0);
}

static Status compile_job(const Build *build, const Job *job, Text *code) {
  Text sources = {0};
  FOR_EACH (entry, job->entries) {
    text_append(&sources, "%s\n", entry->source);
  }
  Text unit = {0};
  append_unit(&unit, &build->executable->target, text_string(&sources));
  Status status = build->platform->compile(&build->executable->target, text_string(&unit), code);
  text_free(&unit);
  text_free(&sources);
  return status_context(status, "cannot build kernels for %s", build->platform->name);
}

static Status build_kernels(Build *build, const Job *job) {
  Text code = {0};
  Status status = compile_job(build, job, &code);
  if (!status) {
    FOR_EACH (entry, job->entries) {
      job->keys[entry_position] = entry->key;
    }
    Binary *binary = binary_create(job->keys, job->entries.count, code.bytes, code.length);
    kernel_cache_add(build->cache, binary);
    FOR_EACH (entry, job->entries) {
      entry->binary = binary_retain(binary);
    }
    binary_release(binary);
  }
  text_free(&code);
  return status;
}

Status build_run_job(Build *build, int job) {
  if (job < build->precompiled.count) {
    const LibraryCall *call = build->precompiled.items[job];
    build->platform->find_routine(call->routine)->precompile(&build->executable->target, call, build->cache);
    return NULL;
  }
  job -= build->precompiled.count;
  if (job < build->job_count) {
    return build_kernels(build, &build->jobs[job]);
  }
  FOR_EACH (library, build->libraries) {
    status_free(shared_library_load(library)); // Loading the program tries again, and names the op.
  }
  return NULL;
}

void build_destroy(Build *build) {
  if (!build) {
    return;
  }
  FOR_EACH (entry, build->entries) {
    binary_release(entry.binary);
  }
  arena_destroy(build->arena);
}

KernelCache *build_cache(const Build *build) {
  return build->cache;
}

const Executable *build_executable(const Build *build) {
  return build->executable;
}

const Binary *build_kernel_binary(const Build *build, int kernel) {
  return build->entries.items[kernel].binary;
}

const Binary *build_support_binary(const Build *build, const char *source) {
  const Entry *entry = find_support(build, source);
  return entry ? entry->binary : NULL;
}
