#include "cli/program.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/text.h"

enum { MOST_PIPED_BYTES = 1 << 30, CHUNK_BYTES = 1 << 16 };

Status open_runtime(const Options *options, troupe_runtime **out_runtime) {
  return troupe_open(&TROUPE_OPTIONS(troupe_runtime_options, .platform = options->platform,
                                     .device_count = options->devices, .trace = options->trace,
                                     .profile = options->profile, .find_nan = options->find_nan),
                     out_runtime);
}

static Status file_error(const char *path) {
  return status_error(STATUS_INVALID_ARGUMENT, "%s: %s", path, strerror(errno));
}

static Status read_to_end(FILE *stream, const char *path, Text *text) {
  char chunk[CHUNK_BYTES];
  while (!feof(stream)) {
    text_append_bytes(text, chunk, fread(chunk, 1, sizeof chunk, stream));
    if (ferror(stream)) {
      return file_error(path);
    }
    if (text->length > MOST_PIPED_BYTES) {
      return status_error(STATUS_UNSUPPORTED, "%s: a program from a pipe may have at most %d bytes", path,
                          MOST_PIPED_BYTES);
    }
  }
  return NULL;
}

static Status compile_piped(troupe_runtime *runtime, FILE *stream, const troupe_compile_options *settings,
                            troupe_program **out_program) {
  Text text = {0};
  Status status = read_to_end(stream, settings->file_name, &text);
  status = status ? status : troupe_compile(runtime, text_string(&text), text.length, settings, out_program);
  text_free(&text);
  return status;
}

// Mapping lets the library refuse an oversized file before any of it has been read.
static Status compile_mapped(troupe_runtime *runtime, FILE *stream, size_t size,
                             const troupe_compile_options *settings, troupe_program **out_program) {
  void *source = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  if (source == MAP_FAILED) {
    return file_error(settings->file_name);
  }
  Status status = troupe_compile(runtime, source, size, settings, out_program);
  munmap(source, size);
  return status;
}

Status compile_file(troupe_runtime *runtime, const char *path, troupe_compile_options settings,
                    troupe_program **out_program) {
  settings.struct_size = sizeof settings;
  settings.file_name = path;
  FILE *stream = fopen(path, "rbe");
  if (!stream) {
    return file_error(path);
  }
  struct stat facts;
  bool has_size = fstat(fileno(stream), &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size > 0;
  Status status = has_size ? compile_mapped(runtime, stream, facts.st_size, &settings, out_program)
                           : compile_piped(runtime, stream, &settings, out_program);
  fclose(stream);
  return status;
}
