#include "base/arena.h"

#include <stdint.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"

enum { ALIGNMENT = 16, FIRST_CHUNK = 2048, LARGEST_CHUNK = 1 << 18 };

// It stands before a chunk's contents, and keeps them aligned.
typedef struct Chunk {
  _Alignas(ALIGNMENT) struct Chunk *earlier;
} Chunk;

struct Arena {
  Chunk *latest;
  char *next;
  size_t room;
  size_t chunk_size;
};

static void release_arena(void *arena) {
  arena_destroy(arena);
}

Arena *arena_create(void) {
  Arena *arena = memory_allocate(sizeof *arena);
  memory_set_release(arena, release_arena);
  arena->chunk_size = FIRST_CHUNK;
  return arena;
}

void arena_destroy(Arena *arena) {
  if (!arena) {
    return;
  }
  while (arena->latest) {
    Chunk *chunk = arena->latest;
    arena->latest = chunk->earlier;
    memory_free(chunk);
  }
  memory_free(arena);
}

// Takes over a chunk, or NULL, and returns its contents.
static void *keep(Arena *arena, Chunk *chunk) {
  if (!chunk) {
    return NULL;
  }
  memory_set_release(chunk, NULL);
  chunk->earlier = arena->latest;
  arena->latest = chunk;
  return chunk + 1;
}

void *arena_allocate(Arena *arena, size_t size) {
  size = (size ? size + ALIGNMENT - 1 : ALIGNMENT) / ALIGNMENT * ALIGNMENT;
  if (size > arena->room) {
    if (size > arena->chunk_size / 2) {
      return keep(arena, memory_allocate(sizeof(Chunk) + size));
    }
    arena->next = keep(arena, memory_allocate(arena->chunk_size));
    arena->room = arena->chunk_size - sizeof(Chunk);
    arena->chunk_size *= arena->chunk_size < LARGEST_CHUNK ? 2 : 1;
  }
  void *memory = arena->next;
  arena->next += size;
  arena->room -= size;
  return memory;
}

void *arena_try_allocate(Arena *arena, size_t size) {
  if (size < FIRST_CHUNK / 2) {
    return arena_allocate(arena, size);
  }
  return size > SIZE_MAX - sizeof(Chunk) ? NULL : keep(arena, memory_try_allocate(sizeof(Chunk) + size));
}

void *arena_copy(Arena *arena, const void *bytes, size_t size) {
  void *copy = arena_allocate(arena, size);
  return size ? memcpy(copy, bytes, size) : copy;
}

char *arena_format(Arena *arena, const char *format, ...) {
  Text text = {0};
  va_list arguments;
  va_start(arguments, format);
  text_append_list(&text, format, arguments);
  va_end(arguments);
  char *copy = arena_copy(arena, text_string(&text), text.length + 1);
  text_free(&text);
  return copy;
}
