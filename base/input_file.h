// The whole contents of a file or a pipe. A file is mapped, so its reader can refuse it before much is read.
#pragma once

#include "base/wire.h"

typedef struct {
  Bytes bytes;
  bool is_mapped;
  Text piped;
} InputFile;

// A failure leaves nothing to close.
Status input_file_open(InputFile *file, const char *path);
void input_file_close(InputFile *file);
