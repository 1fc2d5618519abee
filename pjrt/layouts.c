#include "pjrt/layouts.h"

#include "base/memory.h"
#include "pjrt/buffer.h"
#include "pjrt/program.h"

// It lists the dimensions from the innermost. The caller frees it.
static char *row_major_layout(size_t rank) {
  Text text = {0};
  text_append(&text, "{");
  for (size_t dimension = rank; dimension-- > 0;) {
    text_append(&text, "%zu%s", dimension, dimension ? "," : "");
  }
  text_append(&text, "}");
  return text.bytes;
}

char *const *layouts_of_leaves(Arena *arena, troupe_leaves leaves) {
  char **layouts = ARENA_NEW(arena, char *, leaves.count);
  for (int leaf = 0; leaf < leaves.count; leaf++) {
    char *layout = row_major_layout(leaves.shapes[leaf].rank);
    layouts[leaf] = arena_copy(arena, layout, strlen(layout) + 1);
    memory_free(layout);
  }
  return layouts;
}

Status layout_destroy(Request *request) {
  memory_free(request->subject);
  return NULL;
}

Status layout_serialise(LentListQuery *query) {
  return answer_kept_list(query, query->subject, strlen(query->subject));
}

Status layout_by_default(DefaultLayoutQuery *query) {
  query->layout = row_major_layout(query->rank);
  return NULL;
}

Status layout_of_buffer(HandleQuery *query) {
  const ClientBuffer *buffer = query->subject;
  query->answer = row_major_layout(buffer->shape.rank);
  return NULL;
}

Status layouts_of_results(LayoutListQuery *query) {
  query->count = query->program->signature->results.count;
  query->layouts = query->program->result_layouts;
  return NULL;
}

Status layouts_of_parameters(LayoutListQuery *query) {
  query->count = query->program->signature->parameters.count;
  query->layouts = query->program->parameter_layouts;
  return NULL;
}
