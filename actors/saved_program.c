#include "actors/saved_program.h"

#include <inttypes.h>
#include <string.h>

#include "base/memory.h"
#include "thunks/saved/layouts.h"

// Its first byte and its line ends show when a file has been passed on as text.
#define MAGIC "\x89TROUPE\r\n\x1a\n"

// The same in every version of the format.
typedef struct {
  char magic[sizeof MAGIC];
  uint32_t version;
  uint64_t size;   // Of the whole file.
  Digest checksum; // Of all that follows the header.
} FileHeader;

_Static_assert(sizeof(FileHeader) == FILE_HEADER_BYTES, "the header has no padding");

// clang-format off
#define RECORD_TYPE Recipe
static const Layout recipe_layout = RECORD(
    FIELD(1, source, &bytes_layout),
    FIELD(2, file_name, &any_string),
    FIELD(3, options, &compilation_options_layout));
#undef RECORD_TYPE

#define RECORD_TYPE Variant
static const Layout variant_layout = RECORD(
    FIELD(1, platform, &any_string),
    FIELD(2, convention, &any_count),
    FIELD(3, build, &bytes_layout));
#undef RECORD_TYPE

#define RECORD_TYPE SavedProgram
const Layout saved_program_layout = RECORD(
    FIELD(1, release, &any_string),
    FIELD(2, recipe, &recipe_layout),
    VECTOR_FIELD(3, variants, &variant_layout));
#undef RECORD_TYPE
// clang-format on

bool is_saved_program(Bytes file) {
  return file.size >= sizeof MAGIC && memcmp(file.start, MAGIC, sizeof MAGIC) == 0;
}

// ---- Writing

void saved_program_seal(Text *file) {
  FileHeader header = {MAGIC, FORMAT_VERSION, file->length,
                       digest_of(file->bytes + sizeof header, file->length - sizeof header)};
  memcpy(file->bytes, &header, sizeof header);
}

static Status describe_variant(const Compilation *compilation, Text *build, Variant *out_variant) {
  TRY(future_wait(compilation->future, NO_DEADLINE));
  const Device *device = compilation->runtime->devices.items[compilation->kind];
  *out_variant = (Variant){device->platform->name};
  // The interpreter needs the ops, and checks for NaNs belong to the runtime that asked for them.
  if (device->target.kind != TARGET_INTERPRETER && !compilation->runtime->debugging.finds_nan) {
    TRY(status_context(saved_build_write(build, compilation), "the program cannot be saved"));
    out_variant->convention = CODE_CONVENTION;
    out_variant->build = text_bytes(build);
  }
  return NULL;
}

typedef struct {
  Text *file;
  SavedProgram program;
  const Compilation *first;
} Writing;

static Status write_file(void *context) {
  const Writing *writing = context;
  Text *file = writing->file;
  const Compilation *first = writing->first;
  SavedProgram program = writing->program;
  Arena *arena = arena_create();
  Text *builds = ARENA_NEW(arena, Text, first->runtime->devices.count);
  Status status = NULL;
  for (const Compilation *kind = first; kind && !status; kind = kind->next_kind) {
    Variant variant = {0};
    status = describe_variant(kind, &builds[program.variants.count], &variant);
    VECTOR_PUSH(arena, program.variants, variant);
  }
  if (!status) {
    text_append_bytes(file, &(FileHeader){0}, sizeof(FileHeader));
    status = record_write(file, &saved_program_layout, &program);
    saved_program_seal(file);
  }
  for (int position = 0; position < program.variants.count; position++) {
    text_free(&builds[position]);
  }
  arena_destroy(arena);
  return status;
}

Status saved_program_write(Text *file, const char *release, const Recipe *recipe, const Compilation *first) {
  text_append_bytes(file, "", 0); // Its memory is then older than the guard.
  return memory_guard(write_file, &(Writing){file, {release, *recipe}, first});
}

// ---- Reading

static Status check_header(Bytes file) {
  FileHeader header;
  if (!is_saved_program(file)) {
    return status_error(STATUS_INVALID_ARGUMENT, "it is not a saved executable, or its start is damaged");
  }
  if (file.size < sizeof header) {
    return status_error(STATUS_INVALID_ARGUMENT, "it is damaged: it is cut short within its header");
  }
  memcpy(&header, file.start, sizeof header);
  if (header.size != file.size) {
    return status_error(STATUS_INVALID_ARGUMENT,
                        "it is damaged: it has %zu bytes, and was saved with %" PRIu64, file.size,
                        header.size);
  }
  if (digest_compare(header.checksum, digest_of(file.start + sizeof header, file.size - sizeof header)) !=
      0) {
    return status_error(STATUS_INVALID_ARGUMENT, "it is damaged: its checksum is wrong");
  }
  if (header.version < 1 || header.version > FORMAT_VERSION) {
    return status_error(STATUS_UNSUPPORTED,
                        "it has version %" PRIu32 " of the format, and this release of Troupe reads up to %d",
                        header.version, FORMAT_VERSION);
  }
  return NULL;
}

Status saved_program_read(Arena *arena, Bytes file, SavedProgram *out_program) {
  TRY(check_header(file));
  Bytes record = {file.start + sizeof(FileHeader), file.size - sizeof(FileHeader)};
  *out_program = (SavedProgram){0};
  return status_context(record_read(arena, record, &saved_program_layout, out_program), "it is malformed");
}

static Status read_variant(Variant variant, const Device *device, SavedBuild **out_build) {
  const char *platform = device->platform->name;
  if (strcmp(variant.platform, platform) != 0) {
    return status_error(STATUS_UNSUPPORTED, "it was saved for the platform %s, and the device is of %s",
                        variant.platform, platform);
  }
  *out_build = NULL;
  bool is_current = variant.convention == CODE_CONVENTION && variant.build.size > 0;
  return is_current ? saved_build_read(variant.build, device, out_build) : NULL;
}

Status saved_program_choose(const SavedProgram *program, const Device *device, SavedBuild **out_build) {
  Status first_refusal = NULL;
  FOR_EACH (variant, program->variants) {
    Status refusal = read_variant(variant, device, out_build);
    if (status_code(refusal) != STATUS_UNSUPPORTED) {
      status_free(first_refusal);
      return refusal;
    }
    if (first_refusal) {
      status_free(refusal);
    } else {
      first_refusal = refusal;
    }
  }
  return first_refusal ? first_refusal : status_error(STATUS_INVALID_ARGUMENT, "it is for no device");
}
