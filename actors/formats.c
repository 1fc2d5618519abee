#include "actors/formats.h"

// 0 if there is none.
static uint32_t find_tag(const Formats *formats, Shapes shapes) {
  FOR_EACH (format, formats->list) {
    if (shapes_equal(format.shapes, shapes)) {
      return (uint32_t)format_position + 1;
    }
  }
  return 0;
}

uint32_t formats_tag(Formats *formats, Shapes shapes) {
  uint32_t tag = find_tag(formats, shapes);
  if (tag) {
    return tag;
  }
  formats->arena = formats->arena ? formats->arena : arena_create();
  Format format = {.bytes = packed_bytes(shapes)};
  FOR_EACH (shape, shapes) {
    VECTOR_PUSH(formats->arena, format.shapes,
                shape_make(formats->arena, shape.type, shape.rank, shape.sizes));
  }
  VECTOR_PUSH(formats->arena, formats->list, format);
  return (uint32_t)formats->list.count;
}

Status formats_check_use(const Formats *formats, Shapes shapes) {
  uint32_t tag = find_tag(formats, shapes);
  if (tag && format_of(formats, tag)->users) {
    return NULL;
  }
  FOR_EACH (format, formats->list) {
    if (format.users) {
      return item_mismatch(TO_DEVICE, shapes, format.shapes);
    }
  }
  return NULL;
}

void formats_clear(Formats *formats) {
  arena_destroy(formats->arena);
  *formats = (Formats){0};
}
