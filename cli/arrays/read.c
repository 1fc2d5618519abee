#include "cli/arrays/read.h"

#include <ctype.h>
#include <errno.h>
#include <miniz/miniz.h>
#include <string.h>

#include "base/escaping.h"

// Deflate shrinks data by no more than this factor, which bounds what a damaged archive can claim.
enum { MOST_COMPRESSION = 1032, MOST_ARRAYS = 1 << 24 };

static const char SUFFIX[] = ".npy";

static size_t read_from_stream(void *stream, void *bytes, size_t size) {
  return fread(bytes, 1, size, stream);
}

static size_t read_from_member(void *member, void *bytes, size_t size) {
  return mz_zip_reader_extract_iter_read(member, bytes, size);
}

static int peek(FILE *stream) {
  return ungetc(getc(stream), stream);
}

static Status too_many_arrays(void) {
  return status_error(STATUS_UNSUPPORTED, "holds more than %d arrays", MOST_ARRAYS);
}

// Of a stream that has not been read from. A pipe has no limit.
static uint64_t measure(FILE *stream) {
  if (fseek(stream, 0, SEEK_END) != 0) {
    return UINT64_MAX;
  }
  uint64_t size = ftell(stream);
  rewind(stream);
  return size;
}

static Status read_records(FILE *stream, Arena *arena, ArrayFile *file) {
  ByteSource source = {read_from_stream, stream, measure(stream)};
  while (peek(stream) != EOF) {
    if (file->arrays.count == MOST_ARRAYS) {
      return too_many_arrays();
    }
    StoredArray array;
    const char *name = arena_format(arena, "arr_%d", file->arrays.count);
    TRY(status_context(npy_read(&source, arena, &array), "%s", name));
    array.name = name;
    VECTOR_PUSH(arena, file->arrays, array);
  }
  return NULL;
}

static Status archive_error(mz_zip_archive *archive) {
  return status_error(STATUS_INVALID_ARGUMENT, "cannot read the archive: %s",
                      mz_zip_get_error_string(mz_zip_get_last_error(archive)));
}

// The key under which NumPy shows a member, fit to be printed.
static const char *member_key(mz_zip_archive *archive, mz_uint index, Arena *arena) {
  char name[MZ_ZIP_MAX_ARCHIVE_FILENAME_SIZE];
  mz_zip_reader_get_filename(archive, index, name, sizeof name);
  size_t length = strlen(name);
  if (length >= strlen(SUFFIX) && strcmp(name + length - strlen(SUFFIX), SUFFIX) == 0) {
    name[length - strlen(SUFFIX)] = '\0';
  }
  return plain_text(arena, name, sizeof name);
}

static Status read_member(mz_zip_archive *archive, mz_uint index, Arena *arena, StoredArray *out_array) {
  mz_zip_reader_extract_iter_state *member = mz_zip_reader_extract_iter_new(archive, index, 0);
  if (!member) {
    return archive_error(archive);
  }
  ByteSource source = {read_from_member, member, member->file_stat.m_comp_size * MOST_COMPRESSION};
  Status status = npy_read(&source, arena, out_array);
  char extra;
  if (!status && read_from_member(member, &extra, 1) != 0) {
    status = status_error(STATUS_INVALID_ARGUMENT, "more data follows the array");
  }
  bool is_intact = mz_zip_reader_extract_iter_free(member);
  if (!status && !is_intact) {
    status = status_error(STATUS_INVALID_ARGUMENT, "the array is damaged: its checksum is wrong");
  }
  return status;
}

// The N of "arr_N", or -1.
static long numbered_position(const char *key) {
  const char prefix[] = "arr_";
  if (strncmp(key, prefix, strlen(prefix)) != 0 || !isdigit((unsigned char)key[strlen(prefix)])) {
    return -1;
  }
  char *end;
  long position = strtol(key + strlen(prefix), &end, 10);
  return *end ? -1 : position;
}

static Status put_in_order(ArrayFile *file, Arena *arena) {
  int count = file->arrays.count;
  StoredArray *ordered = ARENA_NEW(arena, StoredArray, count);
  FOR_EACH (array, file->arrays) {
    long position = numbered_position(array.name);
    if (position >= count) {
      return status_error(STATUS_INVALID_ARGUMENT, "holds %s, but lacks an array before it", array.name);
    }
    if (position >= 0 && ordered[position].name) {
      return status_error(STATUS_INVALID_ARGUMENT, "holds %s twice", array.name);
    }
    if (position >= 0) {
      ordered[position] = array;
    }
  }
  StoredArray *vacant = ordered;
  FOR_EACH (array, file->arrays) {
    if (numbered_position(array.name) < 0) {
      while (vacant->name) {
        vacant++;
      }
      *vacant = array;
    }
  }
  file->arrays.items = ordered;
  file->arrays.capacity = count;
  return NULL;
}

static Status read_members(mz_zip_archive *archive, Arena *arena, ArrayFile *file) {
  mz_uint count = mz_zip_reader_get_num_files(archive);
  if (count > MOST_ARRAYS) {
    return too_many_arrays();
  }
  for (mz_uint index = 0; index < count; index++) {
    StoredArray array;
    const char *key = member_key(archive, index, arena);
    TRY(status_context(read_member(archive, index, arena, &array), "%s", key));
    array.name = key;
    VECTOR_PUSH(arena, file->arrays, array);
  }
  return put_in_order(file, arena);
}

static Status read_archive(FILE *stream, Arena *arena, ArrayFile *file) {
  if (fseek(stream, 0, SEEK_SET) != 0) {
    return status_error(STATUS_UNSUPPORTED, "a .npz archive cannot be read from a pipe; .npy records can");
  }
  mz_zip_archive archive = {0};
  if (!mz_zip_reader_init_cfile(&archive, stream, 0, MZ_ZIP_FLAG_DO_NOT_SORT_CENTRAL_DIRECTORY)) {
    return archive_error(&archive);
  }
  Status status = read_members(&archive, arena, file);
  mz_zip_reader_end(&archive);
  return status;
}

static Status read_any_format(FILE *stream, Arena *arena, ArrayFile *file) {
  switch (peek(stream)) {
  case 'P':
    return read_archive(stream, arena, file);
  case 0x93:
    return read_records(stream, arena, file);
  case EOF:
    return status_error(STATUS_INVALID_ARGUMENT, "%s",
                        ferror(stream) ? strerror(errno) : "the file is empty");
  default:
    return status_error(STATUS_INVALID_ARGUMENT, "not a .npz or .npy file");
  }
}

Status array_file_read_stream(FILE *stream, const char *path, Arena *arena, ArrayFile *out_file) {
  *out_file = (ArrayFile){.path = path};
  return status_context(read_any_format(stream, arena, out_file), "%s", path);
}

Status array_file_read(const char *path, Arena *arena, ArrayFile *out_file) {
  FILE *stream = fopen(path, "rbe");
  if (!stream) {
    return status_error(STATUS_INVALID_ARGUMENT, "%s: %s", path, strerror(errno));
  }
  Status status = array_file_read_stream(stream, path, arena, out_file);
  fclose(stream);
  return status;
}

Status array_file_match(ArrayFile *file, int position, troupe_shape wanted, troupe_array *out_array) {
  StoredArray *stored = &file->arrays.items[position];
  return status_context(npy_match(stored, wanted, out_array), "%s: %s", file->path, stored->name);
}
