// The `troupe` command: picks a command, and turns its status into a message and an exit code.
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "api/troupe.h"
#include "base/vector.h"
#include "cli/command.h"
#include "cli/interrupt.h"

enum { EXIT_FAILED = 1, EXIT_USAGE = 2 };

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})

static const Command commands[] = {
    {"run", run_command, ONE_PROGRAM, "Compile a program, run it, and print or save its results.",
     OPTIONS("inputs", "outputs", "infeed", "outfeed", "platform", "devices", "disable-passes", "trace",
             "find-nan")},
    {"bench", bench_command, ONE_PROGRAM,
     "Time the compilation, the first call and the median call, on random inputs unless given some.",
     OPTIONS("inputs", "infeed", "platform", "devices", "disable-passes", "calls", "profile", "trace")},
    {"compile", compile_command, ONE_PROGRAM, "Save a program as an executable that runs without a compiler.",
     OPTIONS("output", "platform", "target", "devices", "disable-passes")},
    {"explain", explain_command, ONE_PROGRAM,
     "Print the IR after each pass, the buffer plan, the thunks and the kernels' source.",
     OPTIONS("platform", "target", "disable-passes", "dot")},
    {"check", check_command, MANY_FILES, "Run StableHLO's self-checking programs, and name those that fail.",
     OPTIONS("platform", "devices", "jobs", "disable-passes")},
    {"devices", devices_command, NO_FILES, "List the devices.",
     OPTIONS("platform", "devices", "bandwidth", "test")},
};

static void print_help(void) {
  puts("Troupe compiles tensor programs and runs them on GPUs or the CPU.\n\n"
       "A PROGRAM is StableHLO text or bytecode, a jax.export file, HLO text, or a saved F.troupe. Arrays\n"
       "travel in NumPy's .npz or .npy files, as arr_0, arr_1, ... with tuples flattened; bf16 and float8\n"
       "as their bits.");
  for (int position = 0; position < COUNT_OF(commands); position++) {
    putchar('\n');
    options_print_help(&commands[position]);
  }
  puts("\ntroupe --version");
}

static int report(Status status, int exit_code) {
  if (*status_message(status)) {
    fprintf(stderr, "troupe: %s\n", status_message(status));
  }
  if (exit_code == EXIT_USAGE) {
    fputs("Try 'troupe --help'.\n", stderr);
  }
  status_free(status);
  return exit_code;
}

static int finish(Status status) {
  if (!status && (fflush(stdout) != 0 || ferror(stdout))) {
    status = status_error(STATUS_UNAVAILABLE, "cannot write to standard output: %s", strerror(errno));
  }
  if (status && interrupt_signal()) {
    status_free(status);
    return EXIT_BY_SIGNAL + interrupt_signal();
  }
  return status ? report(status, EXIT_FAILED) : 0;
}

static int execute(const Command *command, int argument_count, char **arguments) {
  Options options;
  Status status = options_parse(command, argument_count, arguments, &options);
  if (status) {
    return report(status, EXIT_USAGE);
  }
  if (options.help) {
    options_print_help(command);
    return finish(NULL);
  }
  return finish(command->run(&options));
}

int main(int argument_count, char **arguments) {
  if (argument_count < 2) {
    return report(status_error(STATUS_INVALID_ARGUMENT, "a command is missing"), EXIT_USAGE);
  }
  const char *name = arguments[1];
  if (strcmp(name, "--help") == 0 || strcmp(name, "-h") == 0 || strcmp(name, "help") == 0) {
    print_help();
    return finish(NULL);
  }
  if (strcmp(name, "--version") == 0) {
    puts("troupe " TROUPE_VERSION);
    return finish(NULL);
  }
  for (int position = 0; position < COUNT_OF(commands); position++) {
    if (strcmp(name, commands[position].name) == 0) {
      return execute(&commands[position], argument_count - 1, arguments + 1);
    }
  }
  return report(status_error(STATUS_INVALID_ARGUMENT, "unknown command '%s'", name), EXIT_USAGE);
}
