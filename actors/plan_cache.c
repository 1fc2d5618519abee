#include "actors/plan_cache.h"

#include "base/build_id.h"
#include "base/memory.h"
#include "thunks/saved/layouts.h"

// A program with fewer values is planned about as fast as it is read back. One with more bytes is mostly
// constants.
enum { FEWEST_VALUES = 200, MOST_BYTES = 16 << 20 };

static bool is_set(Digest digest) {
  return digest.low || digest.high;
}

// Consumes the text and the status. No digest is made of a text that is incomplete.
static Digest digest_text(Text *text, Status status) {
  Digest digest = status ? (Digest){0} : digest_of(text->bytes, text->length);
  status_free(status);
  text_free(text);
  return digest;
}

Digest plan_cache_digest(Bytes source, const char *file_name, const CompilationOptions *options) {
  if (source.size > MOST_BYTES) {
    return (Digest){0};
  }
  Digest content = digest_of(source.start, source.size);
  Text text = {0};
  text_append_bytes(&text, &content, sizeof content);
  text_append(&text, "%s%c", file_name, '\0');
  return digest_text(&text, record_write(&text, &compilation_options_layout, options));
}

// The functions that a host has registered can change what a source is imported as.
static void append_op_kinds(Text *text, const Region *region) {
  FOR_EACH (op, region->ops) {
    text_append_bytes(text, &op->kind, sizeof op->kind);
    FOR_EACH (inner, op->regions) {
      append_op_kinds(text, inner);
    }
  }
}

static Digest make_key(const Compilation *compilation, const Device *device) {
  Bytes troupe = build_id();
  if (!troupe.size || !is_set(compilation->recipe_digest) || compilation->is_explained ||
      compilation->runtime->debugging.finds_nan || device->target.kind == TARGET_INTERPRETER ||
      compilation->module->value_count < FEWEST_VALUES) {
    return (Digest){0};
  }
  Text text = {0};
  text_append_bytes(&text, troupe.start, troupe.size);
  text_append_bytes(&text, &compilation->recipe_digest, sizeof(Digest));
  append_op_kinds(&text, compilation->module->main);
  text_append(&text, "%s%c", device->platform->name, '\0');
  Status status = record_write(&text, &target_layout, &device->target);
  return digest_text(&text, status ? status : device->platform->describe_compiler(&device->target, &text));
}

SavedBuild *plan_cache_find(Compilation *compilation) {
  const Device *device = compilation->runtime->devices.items[compilation->kind];
  Digest key = make_key(compilation, device);
  Binary *kept = is_set(key) ? kernel_cache_find(compilation->runtime->kernel_cache, key) : NULL;
  SavedBuild *build = NULL;
  if (kept) {
    status_free(saved_build_read((Bytes){binary_code(kept), kept->code_size}, device, &build));
  }
  binary_release(kept);
  compilation->cache_key = build ? (Digest){0} : key;
  return build;
}

typedef struct {
  const Compilation *compilation;
  Binary *binary;
} Packing;

static Status pack(void *context) {
  Packing *packing = context;
  Text bytes = {0};
  Status status = saved_build_write(&bytes, packing->compilation);
  if (!status && bytes.length <= MOST_BYTES) {
    packing->binary = binary_create(&packing->compilation->cache_key, 1, bytes.bytes, bytes.length);
  }
  text_free(&bytes);
  return status;
}

void plan_cache_add(const Compilation *compilation) {
  Packing packing = {compilation};
  status_free(is_set(compilation->cache_key) ? memory_guard(pack, &packing) : NULL);
  if (packing.binary) {
    kernel_cache_add(compilation->runtime->kernel_cache, packing.binary);
    binary_release(packing.binary);
  }
}
