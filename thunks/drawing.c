#include "thunks/drawing.h"

#include <string.h>

#include "base/escaping.h"
#include "base/map.h"

enum { LINE_BYTES = 60 };

// The nodes that have written an array since it was last read before a write.
typedef struct {
  VECTOR(int) writers;
  bool was_read;
} Contents;

typedef struct {
  Arena *arena;
  const Executable *executable;
  Text *nodes;
  Text arrows; // They come last, as an arrow inside a frame would draw its ends into that.
  int node_count;
  Map contents;
  Map drawn_arrows;
} Drawing;

// A thunk may see an array from any element on, so an array is known by its end.
static Contents *contents_of(Drawing *drawing, Slice slice) {
  int64_t key[] = {slice.space, slice.space == SPACE_TEMPORARY ? 0 : slice.index, slice.offset + slice.size};
  Contents *contents = map_get(&drawing->contents, key, sizeof key);
  if (!contents) {
    contents = ARENA_NEW(drawing->arena, Contents, 1);
    map_put(&drawing->contents, key, sizeof key, contents);
  }
  return contents;
}

static void draw_read(Drawing *drawing, Slice slice, int reader) {
  Contents *contents = contents_of(drawing, slice);
  contents->was_read = true;
  FOR_EACH (writer, contents->writers) {
    int ends[] = {writer, reader};
    if (!map_get(&drawing->drawn_arrows, ends, sizeof ends)) {
      map_put(&drawing->drawn_arrows, ends, sizeof ends, drawing);
      text_append(&drawing->arrows, "n%d -> n%d;\n", writer, reader);
    }
  }
}

static void note_write(Drawing *drawing, Slice slice, int writer) {
  Contents *contents = contents_of(drawing, slice);
  if (contents->was_read) {
    *contents = (Contents){0};
  }
  VECTOR_PUSH(drawing->arena, contents->writers, writer);
}

// Breaks long lines at spaces.
static void append_lines(Drawing *drawing, const char *string) {
  size_t line_bytes = 0;
  for (char *rest = arena_format(drawing->arena, "%s", string); rest;) {
    const char *word = strsep(&rest, " ");
    text_append_escaped(drawing->nodes, word, SYNTAX_DOT);
    line_bytes += strlen(word) + 1;
    bool ends_line = !rest || line_bytes + strcspn(rest, " ") > LINE_BYTES;
    text_append(drawing->nodes, "%s", ends_line ? "\\n" : " ");
    line_bytes = ends_line ? 0 : line_bytes;
  }
}

static int draw_node(Drawing *drawing, const char *shape, const char *title, const char *detail) {
  text_append(drawing->nodes, "n%d [shape=%s, label=\"", drawing->node_count, shape);
  append_lines(drawing, title);
  append_lines(drawing, detail);
  text_append(drawing->nodes, "\"];\n");
  return drawing->node_count++;
}

static int draw_thunk_node(Drawing *drawing, const Thunk *thunk) {
  Text description = {0};
  thunk_describe(&description, drawing->executable, thunk);
  bool decides = thunk->kind == THUNK_WHILE || thunk->kind == THUNK_CONDITIONAL;
  int node = draw_node(drawing, decides ? "hexagon" : "box", thunk->label ? thunk->label : "",
                       text_string(&description));
  text_free(&description);
  FOR_EACH (slice, thunk->slices) {
    // A library works in place on what has just been written for it.
    if (!slice.written || (thunk->kind == THUNK_LIBRARY && !contents_of(drawing, slice)->was_read)) {
      draw_read(drawing, slice, node);
    }
  }
  FOR_EACH (slice, thunk->slices) {
    if (slice.written) {
      note_write(drawing, slice, node);
    }
  }
  return node;
}

static void draw_sequence(Drawing *drawing, const Thunk *sequence);

static void draw_branches(Drawing *drawing, const Thunk *thunk, int node) {
  FOR_EACH (branch, thunk->children) {
    const char *title = thunk->kind == THUNK_CONDITIONAL
                            ? arena_format(drawing->arena, "branch %d", branch_position)
                        : thunk->kind == THUNK_WHILE ? "body"
                                                     : "feeds";
    text_append(drawing->nodes, "subgraph cluster_%d_%d {\nlabel=\"%s\";\n", node, branch_position, title);
    draw_sequence(drawing, branch);
    text_append(drawing->nodes, "}\n");
  }
}

static void draw_sequence(Drawing *drawing, const Thunk *sequence) {
  FOR_EACH (thunk, sequence->children) {
    if (thunk->children.count == 0) {
      draw_thunk_node(drawing, thunk);
      continue;
    }
    text_append(drawing->nodes, "subgraph cluster_%d {\nlabel=\"\";\n", drawing->node_count);
    draw_branches(drawing, thunk, draw_thunk_node(drawing, thunk));
    text_append(drawing->nodes, "}\n");
  }
}

static int draw_array(Drawing *drawing, const char *role, int position, Shape shape) {
  return draw_node(drawing, "ellipse", arena_format(drawing->arena, "%s %d", role, position),
                   shape_string(drawing->arena, shape));
}

static Slice whole_array(Space space, int index, Shape shape) {
  return (Slice){space, index, 0, shape_bytes(shape)};
}

// The interpreter's one thunk names no slices.
static void connect_interpreter(Drawing *drawing) {
  int thunk = drawing->executable->parameters.count;
  for (int node = 0; node < drawing->node_count; node++) {
    if (node != thunk) {
      text_append(&drawing->arrows, "n%d -> n%d;\n", node < thunk ? node : thunk,
                  node < thunk ? thunk : node);
    }
  }
}

void executable_draw(Text *text, const Executable *executable) {
  Arena *arena = arena_create();
  Drawing drawing = {arena, executable, text, .contents.arena = arena, .drawn_arrows.arena = arena};
  text_append(text, "digraph program {\nlabelloc=t;\nlabel=\"");
  append_lines(&drawing, executable->module->name);
  text_append(text, "\";\n");
  // A parameter's node has the parameter's number.
  FOR_EACH (shape, executable->parameters) {
    int node = draw_array(&drawing, "parameter", shape_position, shape);
    note_write(&drawing, whole_array(SPACE_PARAMETER, node, shape), node);
  }
  FOR_EACH (result, executable->results) {
    if (result.donor >= 0) {
      note_write(&drawing, whole_array(SPACE_RESULT, result_position, result.shape), result.donor);
    }
  }
  draw_sequence(&drawing, executable->root);
  FOR_EACH (result, executable->results) {
    int node = draw_array(&drawing, "result", result_position, result.shape);
    draw_read(&drawing, whole_array(SPACE_RESULT, result_position, result.shape), node);
  }
  if (executable->target.kind == TARGET_INTERPRETER) {
    connect_interpreter(&drawing);
  }
  text_append(text, "%s}\n", text_string(&drawing.arrows));
  text_free(&drawing.arrows);
  arena_destroy(arena);
}
