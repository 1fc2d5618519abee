#include "api/latency_settings.h"

#include <ctype.h>
#include <stdlib.h>

#include "api/arguments.h"
#include "base/thread.h"

// Returns -1 if there is none.
static long read_processor(const char **text) {
  char *end = NULL;
  long number = isdigit((unsigned char)**text) ? strtol(*text, &end, DECIMAL) : -1;
  *text = end ? end : *text;
  return number < CPU_SETSIZE ? number : -1;
}

static bool parse_processors(const char *text, cpu_set_t *processors) {
  do {
    long first = read_processor(&text);
    long last = first;
    if (*text == '-') {
      text++;
      last = read_processor(&text);
    }
    if (first < 0 || last < first || (*text && *text != ',')) {
      return false;
    }
    for (long processor = first; processor <= last; processor++) {
      CPU_SET(processor, processors);
    }
  } while (*text++);
  return true;
}

Status read_latency_settings(const troupe_runtime_options *options, LatencySettings *out_settings) {
  *out_settings = (LatencySettings){.polls = options->busy_polling};
  TRY(read_switch("TROUPE_BUSY_POLLING", &out_settings->polls));
  const char *list =
      options->actor_processors ? options->actor_processors : read_variable("TROUPE_ACTOR_PROCESSORS");
  if (list && !parse_processors(list, &out_settings->processors)) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "the actors' processors are \"%s\", not a list such as 2,4-6", list);
  }
  return list ? status_context(thread_check_processors(&out_settings->processors),
                               "the actors' processors \"%s\"", list)
              : NULL;
}
