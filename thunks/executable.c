#include "thunks/executable.h"

#include <inttypes.h>

static const char *const KIND_NAMES[] = {
    [THUNK_KERNEL] = "kernel",           [THUNK_COPY] = "copy",           [THUNK_MEMSET] = "memset",
    [THUNK_LIBRARY] = "library",         [THUNK_SEQUENCE] = "sequence",   [THUNK_WHILE] = "while",
    [THUNK_CONDITIONAL] = "conditional", [THUNK_INFEED] = "infeed",       [THUNK_OUTFEED] = "outfeed",
    [THUNK_EXCHANGE] = "exchange",       [THUNK_INTERPRET] = "interpret",
};

void executable_destroy(Executable *executable) {
  if (executable) {
    module_destroy(executable->module);
  }
}

static void print_slice(Text *text, Slice slice) {
  static const char *const SPACE_NAMES[] = {
      [SPACE_PARAMETER] = "parameter", [SPACE_RESULT] = "result",   [SPACE_CONSTANT] = "constant",
      [SPACE_TEMPORARY] = "temporary", [SPACE_CONTROL] = "control", [SPACE_ITEM] = "item"};
  text_append(text, "%s", SPACE_NAMES[slice.space]);
  if (slice.space != SPACE_TEMPORARY && slice.space != SPACE_CONTROL) {
    text_append(text, "%d", slice.index);
  }
  text_append(text, "[%" PRId64 ":%" PRId64 "]", slice.offset, slice.offset + slice.size);
}

static void print_slices(Text *text, Slices slices, bool written, int depth) {
  bool is_first = true;
  FOR_EACH (slice, slices) {
    if (slice.written == written) {
      if (is_first) {
        text_append(text, "%*s  %s", 2 * depth, "", written ? "writes" : "reads");
      }
      text_append(text, " ");
      print_slice(text, slice);
      is_first = false;
    }
  }
  text_append(text, "%s", is_first ? "" : "\n");
}

static void print_launch(Text *text, const Kernel *kernel) {
  text_append(text, " %s, %" PRId64 " x %d threads", kernel->name, kernel->blocks, kernel->threads);
  if (kernel->shared_bytes) {
    text_append(text, ", %d shared bytes", kernel->shared_bytes);
  }
  if (kernel->cluster_blocks > 1) {
    text_append(text, ", clusters of %d", kernel->cluster_blocks);
  }
  text_append(text, "%s", kernel->cooperative ? ", cooperative" : "");
}

const char *thunk_kind_name(ThunkKind kind) {
  return KIND_NAMES[kind];
}

void thunk_describe(Text *text, const Executable *executable, const Thunk *thunk) {
  text_append(text, "%s", KIND_NAMES[thunk->kind]);
  if (thunk->kind == THUNK_KERNEL) {
    print_launch(text, &executable->kernels.items[thunk->kernel.index]);
    text_append(text, "%s", thunk->kernel.resumable ? ", resumable" : "");
  } else if (thunk->kind == THUNK_MEMSET) {
    text_append(text, " to %d", thunk->fill);
  } else if (thunk->kind == THUNK_INFEED || thunk->kind == THUNK_OUTFEED) {
    text_append(text, " on channel %" PRId64, thunk->feed.channel);
  } else if (thunk->kind == THUNK_LIBRARY) {
    library_call_summarise(text, &thunk->library.call);
  }
}

static void print_thunk(Text *text, const Executable *executable, const Thunk *thunk, int depth) {
  text_append(text, "%*s", 2 * depth, "");
  thunk_describe(text, executable, thunk);
  if (thunk->label && *thunk->label) {
    text_append(text, " (%s)", thunk->label);
  }
  text_append(text, "\n");
  print_slices(text, thunk->slices, false, depth + 1);
  print_slices(text, thunk->slices, true, depth + 1);
  FOR_EACH (child, thunk->children) {
    print_thunk(text, executable, child, depth + 1);
  }
}

void executable_print(Text *text, const Executable *executable) {
  FOR_EACH (shape, executable->parameters) {
    text_append(text, "parameter%d: ", shape_position);
    shape_print(text, shape);
    text_append(text, "\n");
  }
  FOR_EACH (result, executable->results) {
    text_append(text, "result%d: ", result_position);
    shape_print(text, result.shape);
    if (result.donor >= 0) {
      text_append(text, ", in place of parameter%d", result.donor);
    }
    text_append(text, "\n");
  }
  FOR_EACH (constant, executable->constants) {
    text_append(text, "constant%d: %" PRId64 " bytes\n", constant_position, constant.size);
  }
  text_append(text, "temporary: %" PRId64 " bytes\n", executable->temporary_bytes);
  print_thunk(text, executable, executable->root, 0);
}
