#include "tests/random/search.h"

#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "cli/arrays/write.h"
#include "tests/random/shardings.h"
#include "tests/random/shrink.h"
#include "tests/random/trial.h"

enum { MOST_JOBS = 256, MESSAGE_BYTES = 1024, PROGRESS_PERIOD = 500 };

typedef struct {
  pid_t process;
  bool has_platform;
  uint64_t seed; // The one that it is trying.
  char message[MESSAGE_BYTES];
} Child;

// In memory that all the processes share.
typedef struct {
  const Search *search;
  atomic_llong taken;
  atomic_llong passed;
  Child workers[MOST_JOBS];
  Child shrinking;
  char shrunk_message[MESSAGE_BYTES];
} Board;

static Status create_program(const Search *search, const Recipe *recipe, RandomProgram *out_program) {
  Recipe complete = *recipe;
  complete.is_sharded = search->is_sharded;
  return random_program_create(&complete, out_program);
}

static Status try_recipe(const Bench *bench, const Recipe *recipe, const Search *search) {
  alarm(search->seconds);
  RandomProgram program;
  Status status = create_program(search, recipe, &program);
  status = status ? status : try_program(bench, &program);
  random_program_free(&program);
  return status;
}

static Status try_seeds(Board *board, Child *child, const Bench *bench) {
  const Search *search = board->search;
  for (int64_t next = board->taken++; next < search->count; next = board->taken++) {
    child->seed = search->first_seed + next;
    TRY(try_recipe(bench, &(Recipe){.seed = child->seed}, search));
    int64_t passed = ++board->passed;
    if (passed % PROGRESS_PERIOD == 0) {
      dprintf(STDOUT_FILENO, "%" PRId64 " of %" PRId64 "\n", passed, search->count);
    }
  }
  return NULL;
}

// The child tries the recipe, or without one takes seeds until one fails.
static void start(Board *board, Child *child, const Recipe *recipe) {
  *child = (Child){0};
  (void)fflush(NULL);
  pid_t process = fork();
  if (process != 0) {
    child->process = process;
    return;
  }
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  Bench bench;
  Status failure =
      bench_open(board->search->platform, board->search->is_sharded ? MOST_PARTITIONS : 1, &bench);
  child->has_platform = !failure;
  if (!failure) {
    failure = recipe ? try_recipe(&bench, recipe, board->search) : try_seeds(board, child, &bench);
  }
  if (failure) {
    (void)snprintf(child->message, sizeof child->message, "%s", status_message(failure));
    _exit(EXIT_FAILURE);
  }
  bench_close(&bench);
  exit(EXIT_SUCCESS);
}

static void explain_end(Child *child, int wait_status) {
  if (WIFSIGNALED(wait_status)) {
    (void)snprintf(child->message, sizeof child->message, "%s",
                   WTERMSIG(wait_status) == SIGALRM ? "it ran out of time"
                                                    : strsignal(WTERMSIG(wait_status)));
  } else if (!child->message[0]) {
    (void)snprintf(child->message, sizeof child->message, "the process ended with status %d",
                   WEXITSTATUS(wait_status));
  }
  child->message[strcspn(child->message, "\n")] = '\0';
}

static bool still_fails(const Recipe *recipe, void *context) {
  Board *board = context;
  int wait_status = 0;
  start(board, &board->shrinking, recipe);
  if (board->shrinking.process < 0 || waitpid(board->shrinking.process, &wait_status, 0) < 0 ||
      wait_status == 0) {
    return false;
  }
  explain_end(&board->shrinking, wait_status);
  memcpy(board->shrunk_message, board->shrinking.message, MESSAGE_BYTES);
  return true;
}

static Status save_arguments(const RandomProgram *program, const char *path) {
  ArrayWriter *writer = NULL;
  TRY(array_writer_open(path, &writer));
  Status status = NULL;
  for (int position = 0; !status && position < program->arguments.count; position++) {
    troupe_array array = argument_array(&program->arguments.items[position]);
    status = array_writer_add(writer, &array);
  }
  status = status ? status : array_writer_finish(writer);
  status = status ? status : array_writer_commit(writer);
  array_writer_free(writer);
  return status;
}

static Status save_files(const Search *search, const RandomProgram *program, uint64_t seed,
                         const char *comment) {
  Arena *arena = program->module->arena;
  const char *stem = arena_format(arena, "%s/%" PRIu64, search->folder, seed);
  FILE *file = fopen(arena_format(arena, "%s.mlir", stem), "w");
  if (!file) {
    return status_error(STATUS_UNAVAILABLE, "cannot create %s.mlir", stem);
  }
  int written = fprintf(file, "// %s\n// troupe run %s.mlir --inputs %s.npz --platform %s%s%s\n%s", comment,
                        stem, stem, search->platform, *program->disabled_passes ? " --disable-passes " : "",
                        program->disabled_passes, text_string(&program->text));
  if (fclose(file) != 0 || written < 0) {
    return status_error(STATUS_UNAVAILABLE, "cannot write %s.mlir", stem);
  }
  return save_arguments(program, arena_format(arena, "%s.npz", stem));
}

Status save_program(const Search *search, const Recipe *recipe, const char *comment) {
  RandomProgram program;
  Status status = create_program(search, recipe, &program);
  status = status ? status : save_files(search, &program, recipe->seed, comment);
  random_program_free(&program);
  return status;
}

static void report(Board *board, const Child *worker) {
  const Search *search = board->search;
  printf("seed %" PRIu64 " failed: %s\n", worker->seed, worker->message);
  memcpy(board->shrunk_message, worker->message, MESSAGE_BYTES);
  Recipe recipe = shrink(worker->seed, search->most_shrinks, still_fails, board);
  Status failure = save_program(search, &recipe, board->shrunk_message);
  if (failure) {
    printf("  %s\n", status_message(failure));
  } else {
    printf("  %s/%" PRIu64 ".mlir: %s\n", search->folder, worker->seed, board->shrunk_message);
  }
  status_free(failure);
}

// Returns the number of failures, once all workers have ended.
static int supervise(Board *board) {
  int failures = 0;
  int wait_status;
  for (pid_t ended = wait(&wait_status); ended > 0; ended = wait(&wait_status)) {
    for (Child *worker = board->workers; wait_status && worker < board->workers + MOST_JOBS; worker++) {
      if (worker->process != ended) {
        continue;
      }
      explain_end(worker, wait_status);
      if (++failures >= board->search->most_failures || !worker->has_platform) {
        board->taken = board->search->count;
      }
      if (worker->has_platform) {
        report(board, worker);
        start(board, worker, NULL);
      } else {
        printf("%s\n", worker->message);
      }
    }
  }
  return failures;
}

int search_run(const Search *search) {
  Board *board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (board == MAP_FAILED) {
    printf("there is not enough memory\n");
    return 1;
  }
  board->search = search;
  int failures = 0;
  for (int job = 0; job < search->jobs && job < MOST_JOBS; job++) {
    start(board, &board->workers[job], NULL);
    failures += board->workers[job].process < 0;
  }
  failures += supervise(board);
  printf("%s: %lld passed, %d failed\n", search->platform, (long long)board->passed, failures);
  munmap(board, sizeof *board);
  return failures;
}
