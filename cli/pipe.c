#include "cli/pipe.h"

#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/integers.h"
#include "cli/arrays/npy.h"
#include "cli/interrupt.h"

enum { BUFFER_BYTES = 1 << 16, SIGNAL_CHECK_MILLISECONDS = 100 };

// With stdio's own buffer, `poll` could not tell whether a read would wait.
static struct {
  char bytes[BUFFER_BYTES];
  size_t start;
  size_t end;
  int error;
} input;

bool is_pipe(const char *path) {
  return path && strcmp(path, "-") == 0;
}

static bool has_bytes(void) {
  while (input.start == input.end && !input.error && !interrupt_signal()) {
    if (poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, SIGNAL_CHECK_MILLISECONDS) == 0) {
      continue;
    }
    ssize_t count = read(STDIN_FILENO, input.bytes, sizeof input.bytes);
    input.error = count < 0 && errno != EINTR && errno != EAGAIN ? errno : 0;
    input.start = 0;
    input.end = (size_t)larger(count, 0);
    if (count == 0) {
      break;
    }
  }
  return input.start < input.end;
}

static size_t read_bytes(void *context, void *bytes, size_t size) {
  (void)context;
  size_t done = 0;
  while (done < size && has_bytes()) {
    size_t part = smaller(size - done, input.end - input.start);
    memcpy((char *)bytes + done, input.bytes + input.start, part);
    input.start += part;
    done += part;
  }
  return done;
}

static bool has_ended(void) {
  return !has_bytes() && !input.error && !interrupt_signal();
}

static Status at_record(const Pipe *pipe, Status status) {
  return status_context(status, "standard input: arr_%" PRId64, pipe->position);
}

static Status read_leaf(const Pipe *pipe, Arena *arena, const troupe_array *leaf, bool *fits) {
  StoredArray stored;
  troupe_array array;
  TRY(at_record(pipe, npy_read(&(ByteSource){read_bytes, NULL, UINT64_MAX}, arena, &stored)));
  Status refusal = at_record(pipe, npy_match(&stored, leaf->shape, &array));
  if (refusal) {
    fprintf(stderr, "troupe: %s; its item is skipped\n", status_message(refusal));
    status_free(refusal);
    *fits = false;
  } else if (stored.element_count > 0) {
    memcpy(leaf->data, array.data, troupe_shape_bytes(leaf->shape));
  }
  return NULL;
}

static Status read_item(Pipe *pipe, const troupe_item *item, bool *out_fits) {
  Arena *arena = arena_create();
  Status status = NULL;
  *out_fits = true;
  for (int position = 0; !status && position < item->leaf_count; position++) {
    if (item->leaves[position].shape.type != TROUPE_TOKEN) {
      status = read_leaf(pipe, arena, &item->leaves[position], out_fits);
      pipe->position++;
    }
  }
  arena_destroy(arena);
  if (input.error) {
    status_free(status);
    return status_error(STATUS_UNAVAILABLE, "cannot read standard input: %s", strerror(input.error));
  }
  return status;
}

static bool has_array(const troupe_item *item) {
  bool found = false;
  for (int position = 0; position < item->leaf_count; position++) {
    found |= item->leaves[position].shape.type != TROUPE_TOKEN;
  }
  return found;
}

Status pipe_fill(Pipe *pipe, const troupe_item *item) {
  for (bool fits = !has_array(item); !fits; pipe->skipped_items += !fits) {
    pipe->has_ended = has_ended();
    if (pipe->has_ended) {
      return status_error(STATUS_END_OF_STREAM,
                          "standard input ended before the program did, so it has no results");
    }
    TRY(read_item(pipe, item, &fits));
  }
  return NULL;
}
