// Reads .npy records from standard input one at a time, as a program asks for them. Used by one thread at a
// time.
#pragma once

#include "api/troupe.h"
#include "base/status.h"

// What a path of "-" means: standard input or standard output.
bool is_pipe(const char *path);

// `{0}` is at the start.
typedef struct {
  int64_t position; // Of the next record.
  int64_t skipped_items;
  bool has_ended; // Between two items.
} Pipe;

// Reads a record for each array, and waits for them unless a signal comes. An item with a wrong shape is
// named on standard error, and the next takes its place.
Status pipe_fill(Pipe *pipe, const troupe_item *item);
