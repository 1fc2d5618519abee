#include "cli/arrays/write.h"

#include <errno.h>
#include <miniz/miniz.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/integers.h"
#include "base/memory.h"
#include "base/output_file.h"
#include "cli/arrays/npy.h"

struct ArrayWriter {
  OutputFile file;
  bool is_archive;
  bool is_standard_output;
  mz_zip_archive archive;
  int count;
};

// A .npy record, in two pieces.
typedef struct {
  Text header;
  const char *data;
  size_t data_bytes;
} Record;

static Status archive_error(ArrayWriter *writer) {
  const char *cause = mz_zip_get_error_string(mz_zip_get_last_error(&writer->archive));
  return output_file_error(&writer->file, ferror(writer->file.stream) ? strerror(errno) : cause);
}

static Status open_standard_output(OutputFile *file) {
  *file = (OutputFile){"standard output", fdopen(dup(STDOUT_FILENO), "wb")};
  return file->stream ? NULL : output_file_error(file, strerror(errno));
}

// miniz writes in order, so the stream need not be able to seek.
static size_t write_to_stream(void *stream, mz_uint64 offset, const void *bytes, size_t size) {
  (void)offset;
  return fwrite(bytes, 1, size, stream);
}

static Status start_archive(ArrayWriter *writer) {
  writer->archive.m_pWrite = write_to_stream;
  writer->archive.m_pIO_opaque = writer->file.stream;
  return mz_zip_writer_init_v2(&writer->archive, 0, MZ_ZIP_FLAG_WRITE_ZIP64) ? NULL : archive_error(writer);
}

Status array_writer_open(const char *path, ArrayWriter **out_writer) {
  ArrayWriter *writer = memory_allocate(sizeof *writer);
  const char *suffix = strrchr(path, '.');
  writer->is_standard_output = strcmp(path, "-") == 0;
  writer->is_archive = !writer->is_standard_output && (!suffix || strcmp(suffix, ".npy") != 0);
  Status status = writer->is_standard_output ? open_standard_output(&writer->file)
                                             : output_file_open(&writer->file, path);
  if (!status && writer->is_archive) {
    status = start_archive(writer);
  }
  if (status) {
    array_writer_free(writer);
    return status;
  }
  *out_writer = writer;
  return NULL;
}

const char *array_writer_partial_file(const ArrayWriter *writer) {
  return writer->file.temporary.length ? text_string(&writer->file.temporary) : NULL;
}

static size_t read_from_record(void *context, mz_uint64 offset, void *bytes, size_t capacity) {
  const Record *record = context;
  bool in_header = offset < record->header.length;
  size_t start = in_header ? offset : offset - record->header.length;
  size_t size = smaller(capacity, (in_header ? record->header.length : record->data_bytes) - start);
  if (size > 0) {
    memcpy(bytes, (in_header ? record->header.bytes : record->data) + start, size);
  }
  return size;
}

// Members carry no time, so equal arrays give equal files.
static Status add_member(ArrayWriter *writer, Record *record) {
  char name[32];
  snprintf(name, sizeof name, "arr_%d.npy", writer->count);
  bool added = mz_zip_writer_add_read_buf_callback(&writer->archive, name, read_from_record, record,
                                                   record->header.length + record->data_bytes, NULL, NULL, 0,
                                                   MZ_NO_COMPRESSION, NULL, 0, NULL, 0);
  return added ? NULL : archive_error(writer);
}

static Status add_record(ArrayWriter *writer, const Record *record) {
  fwrite(record->header.bytes, 1, record->header.length, writer->file.stream);
  if (record->data_bytes > 0) {
    fwrite(record->data, 1, record->data_bytes, writer->file.stream);
  }
  if (writer->is_standard_output) {
    fflush(writer->file.stream);
  }
  return ferror(writer->file.stream) ? output_file_error(&writer->file, strerror(errno)) : NULL;
}

Status array_writer_add(ArrayWriter *writer, const troupe_array *array) {
  Record record = {.data = array->data, .data_bytes = troupe_shape_bytes(array->shape)};
  npy_append_header(&record.header, array->shape);
  Status status = writer->is_archive ? add_member(writer, &record) : add_record(writer, &record);
  text_free(&record.header);
  writer->count++;
  return status;
}

Status array_writer_finish(ArrayWriter *writer) {
  if (writer->is_archive && !mz_zip_writer_finalize_archive(&writer->archive)) {
    return archive_error(writer);
  }
  return output_file_finish(&writer->file);
}

Status array_writer_commit(ArrayWriter *writer) {
  return output_file_commit(&writer->file);
}

void array_writer_free(ArrayWriter *writer) {
  if (!writer) {
    return;
  }
  mz_zip_end(&writer->archive);
  output_file_close(&writer->file);
  memory_free(writer);
}
