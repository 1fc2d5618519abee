// A file that appears whole or not at all: it is written under another name, and then takes the place of any
// older one. A pipe or a device is written directly. Used by one thread at a time.
#pragma once

#include <stdio.h>

#include "base/status.h"
#include "base/text.h"

typedef struct {
  const char *path; // Borrowed.
  FILE *stream;     // NULL once finished.
  Text destination; // With symbolic links followed.
  Text temporary;   // Empty once committed, and for a pipe or a device.
} OutputFile;

// The caller closes it, also after a failure.
Status output_file_open(OutputFile *file, const char *path);

// Says that writing has failed, and why.
Status output_file_error(const OutputFile *file, const char *cause);

// Closes the stream, and fails if any write to it has.
Status output_file_finish(OutputFile *file);

// Gives a finished file its name.
Status output_file_commit(OutputFile *file);

// Removes what has not been committed.
void output_file_close(OutputFile *file);

// All of the above. The bytes have reached the disk before the file gets its name.
Status output_file_write(const char *path, const void *bytes, size_t size);
