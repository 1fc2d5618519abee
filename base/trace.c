#include "base/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/escaping.h"
#include "base/integers.h"
#include "base/memory.h"

enum {
  BATCH_BYTES = 64 << 10,
  MOST_FILE_BYTES = 1 << 30, // Viewers open no more.

};

// Each batch ends with this, and the next is written over it.
static const char ENDING[] = "\n]}\n";

struct Trace {
  int process;
  int64_t origin;
  int64_t most_bytes;
  _Atomic int64_t held_since; // 0 while the batch is empty.

  pthread_mutex_t lock; // Guards the rest.
  int file;             // -1 once it is closed.
  Text path;
  Text batch;
  int64_t written; // Without the ending.
  int64_t span_count;
  Status failure; // After it, events are dropped.
};

static Status file_error(const char *path, const char *cause) {
  return status_error(STATUS_UNAVAILABLE, "cannot write the trace %s: %s", path, cause);
}

// Returns 0, or the error's number.
static int write_at_end(const Trace *trace, const char *bytes, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t count = pwrite(trace->file, bytes + done, size - done, trace->written + (off_t)done);
    if (count < 0 && errno != EINTR) {
      return errno;
    }
    done += (size_t)larger(count, 0);
  }
  return 0;
}

static Status append_batch(Trace *trace) {
  int64_t length = (int64_t)trace->batch.length;
  text_append(&trace->batch, "%s", ENDING);
  if (trace->written + (int64_t)trace->batch.length > trace->most_bytes) {
    return status_error(STATUS_UNAVAILABLE, "the trace %s ends early, at its limit of %" PRId64 " bytes",
                        trace->path.bytes, trace->most_bytes);
  }
  int error = write_at_end(trace, trace->batch.bytes, trace->batch.length);
  if (!error) {
    trace->written += length;
    return NULL;
  }
  // What was there before this batch can still be read.
  if (ftruncate(trace->file, trace->written) == 0) {
    write_at_end(trace, ENDING, strlen(ENDING));
  }
  return file_error(trace->path.bytes, strerror(error));
}

static void write_batch(Trace *trace) {
  if (trace->file >= 0 && !trace->failure && trace->batch.length > 0) {
    trace->failure = append_batch(trace);
  }
  trace->batch.length = 0;
  trace->held_since = 0;
}

static Status take_file(const char *path, int file) {
  if (flock(file, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    return file_error(path, "another runtime is writing it");
  }
  if (ftruncate(file, 0) != 0) {
    return file_error(path, errno == EINVAL ? "it is not a regular file" : strerror(errno));
  }
  return NULL;
}

// A write past the process's limit would raise a signal.
static int64_t most_file_bytes(void) {
  struct rlimit limit;
  getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur < MOST_FILE_BYTES ? (int64_t)limit.rlim_cur : MOST_FILE_BYTES;
}

Status trace_create(const char *path, Trace **out_trace) {
  int file = open(path, O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, DEFFILEMODE);
  if (file < 0) {
    return file_error(path, strerror(errno));
  }
  Trace *trace = memory_allocate(sizeof *trace);
  *trace = (Trace){getpid(), clock_nanoseconds(), most_file_bytes(), .lock = PTHREAD_MUTEX_INITIALIZER,
                   .file = file};
  text_append(&trace->path, "%s", path);
  trace->failure = take_file(path, file);
  text_append(&trace->batch,
              "{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n"
              "{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"Troupe\"}}",
              trace->process);
  Status status = trace_flush(trace);
  if (status) {
    trace_destroy(trace);
    return status;
  }
  *out_trace = trace;
  return NULL;
}

void trace_close(Trace *trace) {
  if (!trace) {
    return;
  }
  pthread_mutex_lock(&trace->lock);
  write_batch(trace);
  if (trace->file >= 0) {
    close(trace->file);
  }
  trace->file = -1;
  pthread_mutex_unlock(&trace->lock);
}

void trace_destroy(Trace *trace) {
  if (!trace) {
    return;
  }
  trace_close(trace);
  text_free(&trace->path);
  text_free(&trace->batch);
  status_free(trace->failure);
  pthread_mutex_destroy(&trace->lock);
  memory_free(trace);
}

Status trace_flush(Trace *trace) {
  if (!trace) {
    return NULL;
  }
  pthread_mutex_lock(&trace->lock);
  write_batch(trace);
  Status status = status_copy(trace->failure);
  pthread_mutex_unlock(&trace->lock);
  return status;
}

void trace_flush_older_than(Trace *trace, int64_t age) {
  int64_t held_since = trace ? trace->held_since : 0;
  if (held_since && clock_nanoseconds() - held_since >= age) {
    status_free(trace_flush(trace));
  }
}

// ---- Events

static void append_string(Trace *trace, const char *key, const char *string) {
  text_append(&trace->batch, "\"%s\":\"", key);
  text_append_escaped(&trace->batch, string, SYNTAX_JSON);
  text_append(&trace->batch, "\"");
}

static void append_time(Trace *trace, const char *key, int64_t nanoseconds) {
  int64_t time = larger(nanoseconds, 0);
  text_append(&trace->batch, ",\"%s\":%" PRId64 ".%03d", key, time / NANOSECONDS_PER_MICROSECOND,
              (int)(time % NANOSECONDS_PER_MICROSECOND));
}

static void open_object(Trace *trace, char phase, int track) {
  text_append(&trace->batch, ",\n{\"ph\":\"%c\",\"pid\":%d,\"tid\":%d,", phase, trace->process,
              track == THIS_THREAD_TRACK ? gettid() : track);
}

static void open_event(Trace *trace, char phase, const TraceEvent *event, int64_t time) {
  open_object(trace, phase, event->track);
  append_string(trace, "cat", event->category);
  text_append(&trace->batch, ",");
  append_string(trace, "name", event->name);
  append_time(trace, "ts", time - trace->origin);
  if (event->detail && phase != 'e') {
    text_append(&trace->batch, ",\"args\":{");
    append_string(trace, "detail", event->detail);
    text_append(&trace->batch, "}");
  }
}

static void unlock_after_event(Trace *trace) {
  if (trace->batch.length >= BATCH_BYTES) {
    write_batch(trace);
  } else if (!trace->held_since) {
    trace->held_since = clock_nanoseconds();
  }
  pthread_mutex_unlock(&trace->lock);
}

void trace_name_track(Trace *trace, int track, const char *name) {
  if (!trace) {
    return;
  }
  pthread_mutex_lock(&trace->lock);
  open_object(trace, 'M', track);
  text_append(&trace->batch, "\"name\":\"thread_name\",\"args\":{");
  append_string(trace, "name", name);
  text_append(&trace->batch, "}}");
  unlock_after_event(trace);
}

void trace_slice(Trace *trace, TraceEvent event) {
  if (!trace) {
    return;
  }
  int64_t end = event.end ? event.end : clock_nanoseconds();
  pthread_mutex_lock(&trace->lock);
  open_event(trace, 'X', &event, event.start);
  append_time(trace, "dur", end - event.start);
  if (event.flow) {
    text_append(&trace->batch, ",\"bind_id\":\"0x%" PRIx64 "\",\"flow_%s\":true", event.flow,
                event.starts_flow ? "out" : "in");
  }
  text_append(&trace->batch, "}");
  unlock_after_event(trace);
}

void trace_span(Trace *trace, TraceEvent event) {
  if (!trace) {
    return;
  }
  int64_t end = event.end ? event.end : clock_nanoseconds();
  pthread_mutex_lock(&trace->lock);
  int64_t number = ++trace->span_count;
  open_event(trace, 'b', &event, event.start);
  text_append(&trace->batch, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}", number);
  open_event(trace, 'e', &event, end);
  text_append(&trace->batch, ",\"id2\":{\"local\":\"0x%" PRIx64 "\"}}", number);
  unlock_after_event(trace);
}
