#include "base/input_file.h"
#include "base/memory.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

enum { MOST_PIPED_BYTES = 1 << 30, CHUNK_BYTES = 1 << 14 };

static Status file_error(const char *path) {
  return status_error(STATUS_INVALID_ARGUMENT, "%s: %s", path, strerror(errno));
}

typedef struct {
  InputFile *file;
  FILE *stream;
  const char *path;
} Pipe;

static Status read_chunks(void *context) {
  const Pipe *pipe = context;
  InputFile *file = pipe->file;
  FILE *stream = pipe->stream;
  const char *path = pipe->path;
  char chunk[CHUNK_BYTES];
  while (!feof(stream)) {
    text_append_bytes(&file->piped, chunk, fread(chunk, 1, sizeof chunk, stream));
    if (ferror(stream)) {
      return file_error(path);
    }
    if (file->piped.length > MOST_PIPED_BYTES) {
      return status_error(STATUS_UNSUPPORTED, "%s: a program from a pipe may have at most %d bytes", path,
                          MOST_PIPED_BYTES);
    }
  }
  file->bytes = text_bytes(&file->piped);
  return NULL;
}

static Status read_to_end(InputFile *file, FILE *stream, const char *path) {
  text_append_bytes(&file->piped, "", 0); // Its memory is then older than the guard.
  return memory_guard(read_chunks, &(Pipe){file, stream, path});
}

static Status map(InputFile *file, FILE *stream, size_t size, const char *path) {
  void *start = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fileno(stream), 0);
  if (start == MAP_FAILED) {
    return file_error(path);
  }
  *file = (InputFile){{start, size}, .is_mapped = true};
  return NULL;
}

Status input_file_open(InputFile *file, const char *path) {
  *file = (InputFile){0};
  FILE *stream = fopen(path, "rbe");
  if (!stream) {
    return file_error(path);
  }
  struct stat facts;
  bool has_size = fstat(fileno(stream), &facts) == 0 && S_ISREG(facts.st_mode) && facts.st_size > 0;
  Status status = has_size ? map(file, stream, facts.st_size, path) : read_to_end(file, stream, path);
  fclose(stream);
  if (status) {
    input_file_close(file);
  }
  return status;
}

void input_file_close(InputFile *file) {
  if (file->is_mapped) {
    munmap((void *)file->bytes.start, file->bytes.size);
  }
  text_free(&file->piped);
}
