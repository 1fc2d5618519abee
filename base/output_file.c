#include "base/output_file.h"

#include <errno.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

Status output_file_error(const OutputFile *file, const char *cause) {
  return status_error(STATUS_INVALID_ARGUMENT, "cannot write %s: %s", file->path, cause);
}

static Status check_call(const OutputFile *file, bool has_succeeded) {
  return has_succeeded ? NULL : output_file_error(file, strerror(errno));
}

static FILE *open_temporary(OutputFile *file) {
  char *resolved = realpath(file->path, NULL);
  text_append(&file->destination, "%s", resolved ? resolved : file->path);
  free(resolved);
  text_append(&file->temporary, "%s.%d.part", text_string(&file->destination), gettid());
  FILE *stream = fopen(text_string(&file->temporary), "wbxe");
  if (!stream) {
    file->temporary.length = 0;
  }
  return stream;
}

Status output_file_open(OutputFile *file, const char *path) {
  *file = (OutputFile){path};
  struct stat facts;
  bool exists = stat(path, &facts) == 0;
  file->stream = exists && !S_ISREG(facts.st_mode) ? fopen(path, "wbe") : open_temporary(file);
  TRY(check_call(file, file->stream != NULL));
  return check_call(file,
                    !exists || !file->temporary.length || fchmod(fileno(file->stream), facts.st_mode) == 0);
}

Status output_file_finish(OutputFile *file) {
  FILE *stream = file->stream;
  file->stream = NULL;
  bool has_failed = ferror(stream);
  return check_call(file, fclose(stream) == 0 && !has_failed);
}

Status output_file_commit(OutputFile *file) {
  if (file->temporary.length) {
    TRY(check_call(file, rename(text_string(&file->temporary), text_string(&file->destination)) == 0));
  }
  text_free(&file->temporary);
  return NULL;
}

void output_file_close(OutputFile *file) {
  if (file->stream) {
    fclose(file->stream);
  }
  if (file->temporary.length) {
    unlink(text_string(&file->temporary));
  }
  text_free(&file->temporary);
  text_free(&file->destination);
}

static Status write_durably(OutputFile *file, const char *path, const void *bytes, size_t size) {
  TRY(output_file_open(file, path));
  TRY(check_call(file, fwrite(bytes, 1, size, file->stream) == size && fflush(file->stream) == 0));
  TRY(check_call(file, !file->temporary.length || fsync(fileno(file->stream)) == 0));
  TRY(output_file_finish(file));
  return output_file_commit(file);
}

Status output_file_write(const char *path, const void *bytes, size_t size) {
  OutputFile file;
  Status status = write_durably(&file, path, bytes, size);
  output_file_close(&file);
  return status;
}
