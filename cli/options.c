#include <getopt.h>
#include <limits.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/vector.h"
#include "cli/command.h"

typedef enum { OPTION_FLAG, OPTION_TEXT, OPTION_COUNT } OptionKind;

typedef struct {
  const char *name;
  OptionKind kind;
  size_t offset;
  const char *placeholder;
  const char *help;
} Option;

static const Option all_options[] = {
    {"inputs", OPTION_TEXT, offsetof(Options, inputs), "F.npz", "the arguments, in parameter order"},
    {"outputs", OPTION_TEXT, offsetof(Options, outputs), "F.npz",
     "save the results instead of printing them"},
    {"infeed", OPTION_TEXT, offsetof(Options, infeed), "F.npz",
     "the arrays of the infeed's items, in order; - reads .npy records from stdin"},
    {"outfeed", OPTION_TEXT, offsetof(Options, outfeed), "F.npz",
     "save the outfeed instead of printing it; - writes .npy records to stdout"},
    {"output", OPTION_TEXT, offsetof(Options, output), "F.troupe", "the file to write; also -o"},
    {"platform", OPTION_TEXT, offsetof(Options, platform), "NAME",
     "cuda, cpu or interpreter (default: $TROUPE_PLATFORM, else a GPU, else cpu)"},
    {"target", OPTION_TEXT, offsetof(Options, target), "NAME",
     "a device that need not be here, such as sm_90 or x86-64-v3"},
    {"devices", OPTION_COUNT, offsetof(Options, devices), "N",
     "how many devices to open (default: $TROUPE_DEVICE_COUNT, else all)"},
    {"disable-passes", OPTION_TEXT, offsetof(Options, disabled_passes), "A,B", "skip these optional passes"},
    {"calls", OPTION_COUNT, offsetof(Options, calls), "N",
     "how many calls to time (default: a second's worth)"},
    {"jobs", OPTION_COUNT, offsetof(Options, jobs), "N",
     "how many files to run at once (default: one a core)"},
    {"trace", OPTION_TEXT, offsetof(Options, trace), "F.json", "write a timeline that ui.perfetto.dev opens"},
    {"profile", OPTION_FLAG, offsetof(Options, profile), "", "also rank the thunks by their time"},
    {"dot", OPTION_FLAG, offsetof(Options, dot), "", "print only the thunks' graph, for Graphviz"},
    {"find-nan", OPTION_FLAG, offsetof(Options, find_nan), "", "fail on a NaN, and name the op that made it"},
    {"bandwidth", OPTION_FLAG, offsetof(Options, bandwidth), "", "also time a large copy within each device"},
    {"test", OPTION_FLAG, offsetof(Options, test), "", "check and time copies and collectives between them"},
    {"help", OPTION_FLAG, offsetof(Options, help), "", "show this text"},
};

// getopt_long's value for the first option, clear of the characters that it returns.
enum { FIRST_OPTION = 256, HELP_COLUMN = 24 };

static bool takes(const Command *command, const Option *option) {
  for (const char *const *name = command->options; *name; name++) {
    if (strcmp(*name, option->name) == 0) {
      return true;
    }
  }
  return option->offset == offsetof(Options, help);
}

static const Option *find_option(const char *name) {
  const Option *option = all_options;
  while (strcmp(option->name, name) != 0) {
    option++;
  }
  return option;
}

static Status store_count(const Option *option, const char *value, int *out_count) {
  char *end;
  long count = strtol(value, &end, 10);
  if (*end || count < 1 || count > INT_MAX) {
    return status_error(STATUS_INVALID_ARGUMENT, "--%s needs a positive whole number, not '%s'", option->name,
                        value);
  }
  *out_count = (int)count;
  return NULL;
}

static Status store(const Option *option, const char *value, Options *options) {
  void *field = (char *)options + option->offset;
  if (option->kind == OPTION_FLAG) {
    *(bool *)field = true;
    return NULL;
  }
  if (!*value) {
    return status_error(STATUS_INVALID_ARGUMENT, "--%s needs a value", option->name);
  }
  if (option->kind == OPTION_COUNT) {
    return store_count(option, value, field);
  }
  *(const char **)field = value;
  return NULL;
}

static Status check_operands(const Command *command, const Options *options) {
  int most = command->operands == MANY_FILES ? INT_MAX : command->operands == ONE_PROGRAM;
  if (options->file_count > most) {
    return status_error(STATUS_INVALID_ARGUMENT, "unexpected argument '%s'", options->files[most]);
  }
  if (options->file_count == 0 && most > 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "'%s' needs a program's file", command->name);
  }
  return NULL;
}

static Status parse_option(int found, const char *argument, Options *options) {
  if (found >= FIRST_OPTION) {
    return store(&all_options[found - FIRST_OPTION], optarg, options);
  }
  if (found == 'o') {
    return store(find_option("output"), optarg, options);
  }
  if (found == 'h') {
    options->help = true;
    return NULL;
  }
  if (found == ':') {
    return status_error(STATUS_INVALID_ARGUMENT, "%s needs a value", argument);
  }
  if (optopt > 0 && optopt < FIRST_OPTION) {
    return status_error(STATUS_INVALID_ARGUMENT, "unknown option '-%c'", optopt);
  }
  return status_error(STATUS_INVALID_ARGUMENT, "unknown option '%s'", argument);
}

Status options_parse(const Command *command, int argument_count, char **arguments, Options *out_options) {
  struct option table[COUNT_OF(all_options) + 1] = {0};
  struct option *row = table;
  for (int position = 0; position < COUNT_OF(all_options); position++) {
    const Option *option = &all_options[position];
    if (takes(command, option)) {
      int has_value = option->kind == OPTION_FLAG ? no_argument : required_argument;
      *row++ = (struct option){option->name, has_value, NULL, FIRST_OPTION + position};
    }
  }
  *out_options = (Options){0};
  const char *letters = takes(command, find_option("output")) ? ":ho:" : ":h";
  int found;
  while ((found = getopt_long(argument_count, arguments, letters, table, NULL)) != -1) {
    TRY(parse_option(found, arguments[optind - 1], out_options));
  }
  out_options->files = arguments + optind;
  out_options->file_count = argument_count - optind;
  return out_options->help ? NULL : check_operands(command, out_options);
}

void options_print_help(const Command *command) {
  static const char *const operands[] = {
      [NO_FILES] = "", [ONE_PROGRAM] = " PROGRAM", [MANY_FILES] = " FILE..."};
  printf("troupe %s%s [OPTIONS]\n  %s\n", command->name, operands[command->operands], command->summary);
  for (int position = 0; position < COUNT_OF(all_options); position++) {
    const Option *option = &all_options[position];
    if (takes(command, option) && option->offset != offsetof(Options, help)) {
      int width = printf("  --%s %s", option->name, option->placeholder);
      printf("%*s%s\n", HELP_COLUMN - width, "", option->help);
    }
  }
}
