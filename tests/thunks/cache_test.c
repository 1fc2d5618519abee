// Kernels are built once, and shared by content.
#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "device/kernel_store.h"
#include "tests/thunks/handmade.h"

typedef struct {
  Arena *arena;
  char *path;
  char *kernels;
} Folder;

static Folder make_folder(void) {
  Arena *arena = arena_create();
  char *path = mkdtemp(arena_format(arena, "%s/troupe-test-XXXXXX", test_folder()));
  CU_ASSERT_FATAL(path != NULL);
  setenv("TROUPE_CACHE_DIR", path, true);
  return (Folder){arena, path, arena_format(arena, "%s/kernels", path)};
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
  (void)facts;
  (void)kind;
  (void)place;
  return remove(path);
}

static void remove_folder(Folder folder) {
  CU_ASSERT(nftw(folder.path, remove_entry, 4, FTW_DEPTH | FTW_PHYS) == 0);
  arena_destroy(folder.arena);
}

// Returns how many files it has, and cuts or changes each if asked to.
typedef enum { LEAVE, CUT, CHANGE } Damage;

static int visit_files(Folder folder, Damage damage) {
  glob_t found = {0};
  glob(arena_format(folder.arena, "%s/*", folder.kernels), 0, NULL, &found);
  int count = (int)found.gl_pathc;
  for (int position = 0; damage != LEAVE && position < count; position++) {
    int file = open(found.gl_pathv[position], O_WRONLY);
    CU_ASSERT(damage == CUT ? ftruncate(file, 100) == 0 : pwrite(file, "damage", 6, 200) == 6);
    close(file);
  }
  globfree(&found);
  return count;
}

// Builds and runs a program with a kernel for each digit, which adds it up. Says whether a compiler was
// needed.
static bool compiles(Stream *stream, KernelCache *cache, const char *digits) {
  Program program = program_create(stream, 0, 1);
  int32_t sum = 0;
  Allocation *output = uploaded(stream, &sum, 4);
  for (const char *digit = digits; *digit; digit++) {
    add_statements(&program, program.executable->root, arena_format(program.arena, "*a(0) += %c;", *digit),
                   SLICES(written(result(0, 4))));
    sum += *digit - '0';
  }
  Build *build = NULL;
  ASSERT_OK(build_create(program.executable, stream->device->platform, cache, 1, &build));
  int jobs = build_job_count(build);
  ASSERT_OK(jobs ? build_run_job(build, 0) : NULL);
  ASSERT_OK(executable_load(build, stream->device, &program.loaded));
  build_destroy(build);
  ASSERT_OK(run_to_end(program_start(&program, NULL, &output->address)));
  CU_ASSERT(holds(stream, output, &sum));
  device_free(output);
  program_destroy(&program);
  return jobs;
}

static bool compiles_in_new_cache(Stream *stream, const char *digits) {
  KernelCache *cache = kernel_cache_create();
  bool compiled = compiles(stream, cache, digits);
  kernel_cache_destroy(cache);
  return compiled;
}

DEVICE_TEST(programs_share_kernels_in_memory) {
  setenv("TROUPE_CACHE_DIR", "", true);
  KernelCache *cache = kernel_cache_create();
  CU_ASSERT(compiles(stream, cache, "12"));
  CU_ASSERT(compiles(stream, cache, "23"));
  CU_ASSERT(!compiles(stream, cache, "31"));
  kernel_cache_destroy(cache);
}

DEVICE_TEST(kernels_last_on_disk_and_damaged_ones_are_rebuilt) {
  Folder folder = make_folder();
  CU_ASSERT(compiles_in_new_cache(stream, "12"));
  CU_ASSERT(!compiles_in_new_cache(stream, "2"));
  for (Damage damage = CUT; damage <= CHANGE; damage++) {
    CU_ASSERT(visit_files(folder, damage) == 2);
    CU_ASSERT(compiles_in_new_cache(stream, "21"));
    CU_ASSERT(!compiles_in_new_cache(stream, "12"));
  }
  remove_folder(folder);
}

DEVICE_TEST(a_folder_that_others_can_write_is_not_used) {
  Folder folder = make_folder();
  CU_ASSERT(compiles_in_new_cache(stream, "1"));
  struct stat facts;
  CU_ASSERT(stat(folder.kernels, &facts) == 0 && (facts.st_mode & ALLPERMS) == S_IRWXU);
  chmod(folder.kernels, ACCESSPERMS);
  CU_ASSERT(compiles_in_new_cache(stream, "12"));
  CU_ASSERT(visit_files(folder, LEAVE) == 1);
  remove_folder(folder);
}

static bool is_stored(int store, Digest key) {
  Binary *binary = kernel_store_read(store, key);
  binary_release(binary);
  return binary != NULL;
}

TEST(pruning_keeps_what_was_used_last_and_leaves_other_files) {
  enum { CODE_BYTES = 1000, BINARIES = 5 };
  static const char CODE[CODE_BYTES];
  Folder folder = make_folder();
  int store = kernel_store_open(folder.kernels);
  close(openat(store, "notes.txt", O_CREAT | O_WRONLY, S_IRUSR));
  for (uint64_t number = 0; number < BINARIES; number++) {
    Binary *binary = binary_create(&(Digest){number}, 1, CODE, CODE_BYTES);
    kernel_store_write(store, binary);
    binary_release(binary);
    time_t used = (time_t)number + 1;
    const char *name = arena_format(folder.arena, "%032d.kernel", (int)number);
    CU_ASSERT(utimensat(store, name, (struct timespec[]){{used}, {used}}, 0) == 0);
  }
  CU_ASSERT(is_stored(store, (Digest){0}));
  kernel_store_prune(store, CODE_BYTES * 5 / 2);
  CU_ASSERT(visit_files(folder, LEAVE) == 3);
  CU_ASSERT(is_stored(store, (Digest){0}) && is_stored(store, (Digest){BINARIES - 1}));
  close(store);
  remove_folder(folder);
}
