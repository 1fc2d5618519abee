// The commands, and the options that they share. A command's failure is printed by `main`, if it has a
// message.
#pragma once

#include <stdbool.h>

#include "base/status.h"

// An option that was not given is zero.
typedef struct {
  char **files;
  int file_count;
  const char *inputs;
  const char *outputs;
  const char *infeed;
  const char *outfeed;
  const char *output;
  const char *platform;
  const char *target;
  const char *disabled_passes;
  const char *trace;
  int devices;
  int calls;
  int jobs;
  bool bandwidth;
  bool test;
  bool profile;
  bool dot;
  bool find_nan;
  bool help;
} Options;

typedef enum { NO_FILES, ONE_PROGRAM, MANY_FILES } Operands;

typedef struct {
  const char *name;
  Status (*run)(const Options *options);
  Operands operands;
  const char *summary;
  const char *const *options; // The names of those that it takes besides --help, ending with NULL.
} Command;

// `arguments` starts with the command's name. The options borrow from it.
Status options_parse(const Command *command, int argument_count, char **arguments, Options *out_options);
void options_print_help(const Command *command);

Status run_command(const Options *options);
Status bench_command(const Options *options);
Status compile_command(const Options *options);
Status explain_command(const Options *options);
Status check_command(const Options *options);
Status devices_command(const Options *options);
