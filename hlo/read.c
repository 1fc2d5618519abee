#include "hlo/read.h"

#include <inttypes.h>

#include "base/memory.h"
#include "hlo/import/import.h"
#include "hlo/readers/readers.h"

struct Source {
  GenericProgram program;
  Entry entry;
  const ShapeTree *parameters;
  const ShapeTree *results;
};

// What none of these recognises is StableHLO text.
static const struct {
  bool (*recognises)(const char *bytes, size_t size);
  Status (*read)(const char *bytes, size_t size, GenericProgram *program);
} FORMATS[] = {
    {is_bytecode, read_bytecode},
    {is_jax_export, read_jax_export},
    {is_hlo_text, read_hlo_text},
};

static Status read_any_format(const char *bytes, size_t size, GenericProgram *program) {
  if (size > (size_t)MAX_PROGRAM_BYTES) {
    return status_error(STATUS_UNSUPPORTED, "%s: the program is above the limit of %" PRId64 " bytes",
                        program->file_name, MAX_PROGRAM_BYTES);
  }
  if (size == 0) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s: the program is empty", program->file_name);
  }
  for (int format = 0; format < COUNT_OF(FORMATS); format++) {
    if (FORMATS[format].recognises(bytes, size)) {
      return FORMATS[format].read(bytes, size, program);
    }
  }
  return read_stablehlo_text(bytes, size, program);
}

typedef struct {
  const void *bytes;
  size_t size;
  const char *file_name;
  Source **out_source;
} Parsing;

static Status parse(void *context) {
  const Parsing *parsing = context;
  Arena *arena = arena_create();
  Source *source = ARENA_NEW(arena, Source, 1);
  source->program.arena = arena;
  source->program.file_name = arena_format(arena, "%s", parsing->file_name);
  Status status = read_any_format(parsing->bytes, parsing->size, &source->program);
  if (!status) {
    status = status_context(find_entry(&source->program, &source->entry), "%s", source->program.file_name);
  }
  if (status) {
    arena_destroy(arena);
    return status;
  }
  source->parameters = declared_tree(arena, source->entry.parameters);
  source->results = declared_tree(arena, source->entry.results);
  *parsing->out_source = source;
  return NULL;
}

Status source_parse(const void *bytes, size_t size, const char *file_name, Source **out_source) {
  return memory_guard(parse, &(Parsing){bytes, size, file_name ? file_name : "program", out_source});
}

void source_destroy(Source *source) {
  if (source) {
    arena_destroy(source->program.arena);
  }
}

static bool has_open_size(const ShapeTree *tree) {
  for (int child = 0; child < tree->child_count; child++) {
    if (has_open_size(&tree->children[child])) {
      return true;
    }
  }
  return integers_find(shape_sizes(tree->leaf), DYNAMIC_SIZE) >= 0;
}

bool source_is_polymorphic(const Source *source) {
  return has_open_size(source->parameters);
}

const ShapeTree *source_parameter_tree(const Source *source) {
  return source->parameters;
}

const ShapeTree *source_result_tree(const Source *source) {
  return source->results;
}

typedef struct {
  const Source *source;
  const ImportOptions *options;
  Module *module;
} Importing;

static Status import(void *context) {
  const Importing *importing = context;
  const Source *source = importing->source;
  return import_program(&source->program, &source->entry, importing->options, importing->module);
}

Status source_import(const Source *source, const ImportOptions *options, Module **out_module) {
  static const ImportOptions DEFAULTS = {0};
  Module *module = module_create();
  Status status = memory_guard(import, &(Importing){source, options ? options : &DEFAULTS, module});
  if (status) {
    module_destroy(module);
    return status;
  }
  *out_module = module;
  return NULL;
}

Status read_module(const void *bytes, size_t size, const char *file_name, Module **out_module) {
  Source *source = NULL;
  TRY(source_parse(bytes, size, file_name, &source));
  Status status = source_import(source, NULL, out_module);
  source_destroy(source);
  return status;
}
