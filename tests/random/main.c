// The command that tries random programs.
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/thread.h"
#include "tests/random/search.h"

static const char usage[] =
    "Usage: random_programs [OPTION]...\n"
    "Compares random programs on a platform with the interpreter, and shrinks those that fail.\n\n"
    "  --platform P   cpu (the default), shim, cuda, or passes for the graph passes alone\n"
    "  --sharded      give them random shardings over 2 to 8 devices\n"
    "  --seed N       the first program's seed (0)\n"
    "  --count N      how many programs (100)\n"
    "  --jobs N       how many at once (one for each processor)\n"
    "  --failures N   stop after this many (10)\n"
    "  --shrinks N    tries at shrinking each (200)\n"
    "  --seconds N    the time that one program may take (120)\n"
    "  --folder DIR   where SEED.mlir and SEED.npz go (.)\n"
    "  --write        only write the first seed's program\n";

static int fail_with_usage(void) {
  (void)fputs(usage, stderr);
  return 2;
}

static bool set_number(Search *search, int option, const char *text) {
  char *end;
  long long number = strtoll(text, &end, 10);
  if (end == text || *end || number < 0 || (option != 's' && number > INT_MAX)) {
    return false;
  }
  switch (option) {
  case 's':
    search->first_seed = number;
    return true;
  case 'c':
    search->count = number;
    return true;
  case 'j':
    search->jobs = (int)number;
    return number > 0;
  case 'f':
    search->most_failures = (int)number;
    return true;
  case 'k':
    search->most_shrinks = (int)number;
    return true;
  default:
    search->seconds = (int)number;
    return true;
  }
}

int main(int count, char **words) {
  static const struct option options[] = {
      {"platform", required_argument, NULL, 'p'},
      {"seed", required_argument, NULL, 's'},
      {"count", required_argument, NULL, 'c'},
      {"jobs", required_argument, NULL, 'j'},
      {"failures", required_argument, NULL, 'f'},
      {"shrinks", required_argument, NULL, 'k'},
      {"seconds", required_argument, NULL, 't'},
      {"folder", required_argument, NULL, 'd'},
      {"write", no_argument, NULL, 'w'},
      {"sharded", no_argument, NULL, 'h'},
      {0},
  };
  Search search = {.platform = "cpu",
                   .count = 100,
                   .jobs = processor_count(),
                   .most_failures = 10,
                   .most_shrinks = 200,
                   .seconds = 120,
                   .folder = "."};
  bool only_writes = false;
  for (int option; (option = getopt_long(count, words, "", options, NULL)) != -1;) {
    if (option == 'p') {
      search.platform = optarg;
    } else if (option == 'd') {
      search.folder = optarg;
    } else if (option == 'h') {
      search.is_sharded = true;
    } else if (option == 'w') {
      only_writes = true;
    } else if (option == '?' || !set_number(&search, option, optarg)) {
      return fail_with_usage();
    }
  }
  if (optind < count) {
    return fail_with_usage();
  }
  if (!only_writes) {
    return search_run(&search) ? EXIT_FAILURE : EXIT_SUCCESS;
  }
  Status failure = save_program(&search, &(Recipe){.seed = search.first_seed}, "A random program.");
  bool has_failed = failure != NULL;
  if (has_failed) {
    (void)fprintf(stderr, "%s\n", status_message(failure));
  }
  status_free(failure);
  return has_failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
