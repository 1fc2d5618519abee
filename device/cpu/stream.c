// A CPU stream is a list of tasks and a worker thread, which starts when a task first has to wait its turn.
#include <string.h>

#include "base/memory.h"
#include "base/thread.h"
#include "device/bell.h"
#include "device/cpu/cpu.h"
#include "device/thread_pool.h"

typedef struct Task {
  struct Task *_Atomic next;
  TaskFunction *function;
  _Alignas(max_align_t) char data[];
} Task;

typedef struct {
  Stream base;
  Task *newest;          // The user's end of the list.
  Task *_Atomic retired; // The worker's end: the last task that it has done.
  Status failure;        // Since the last event. The worker has it, unless the stream is idle.
  bool has_worker;
  pthread_t worker;
  atomic_bool stopping;
  Bell work_bell;
} CpuStream;

typedef struct {
  Event base;
  atomic_bool done;
  Status failure;
} CpuEvent;

// Rung when any stream has done a task. It is shared, since an event may be gone as soon as it is done.
static Bell progress_bell = BELL_INITIALIZER;

static bool is_idle(void *context) {
  CpuStream *stream = context;
  return stream->retired == stream->newest;
}

static bool has_news(void *context) {
  CpuStream *stream = context;
  return stream->retired->next || stream->stopping;
}

static void perform(CpuStream *stream, TaskFunction *function, void *data) {
  Status status = function(&stream->base, data);
  status_keep_first(&stream->failure, status);
}

static void *serve(void *context) {
  CpuStream *stream = context;
  for (;;) {
    bell_wait(&stream->work_bell, has_news, stream);
    Task *previous = stream->retired;
    Task *task = previous->next;
    if (!task) {
      return NULL;
    }
    perform(stream, task->function, task->data);
    stream->retired = task;
    bell_ring(&progress_bell);
    memory_free(previous);
  }
}

Status cpu_submit(Stream *stream, TaskFunction *function, void *data, size_t size, int64_t work) {
  CpuStream *own = (CpuStream *)stream;
  if (work < ((CpuDevice *)stream->device)->immediate_work && is_idle(own)) {
    perform(own, function, data);
    return NULL;
  }
  if (!own->has_worker) {
    TRY(thread_start("troupe-stream", serve, own, &own->worker));
    own->has_worker = true;
  }
  Task *task = memory_allocate(sizeof *task + size);
  task->function = function;
  memcpy(task->data, data, size);
  Task *previous = own->newest;
  own->newest = task;
  previous->next = task;
  bell_ring(&own->work_bell);
  return NULL;
}

Status cpu_create_stream(Device *device, Stream **out_stream) {
  CpuStream *stream = memory_allocate(sizeof *stream);
  Task *start = memory_allocate(sizeof *start);
  *stream =
      (CpuStream){.base.device = device, .newest = start, .retired = start, .work_bell = BELL_INITIALIZER};
  *out_stream = &stream->base;
  return NULL;
}

static Status take_failure(CpuStream *stream) {
  Status failure = stream->failure;
  stream->failure = NULL;
  return failure;
}

Status cpu_synchronize(Stream *stream) {
  bell_wait(&progress_bell, is_idle, stream);
  return take_failure((CpuStream *)stream);
}

void cpu_destroy_stream(Stream *stream) {
  CpuStream *own = (CpuStream *)stream;
  status_free(cpu_synchronize(stream));
  if (own->has_worker) {
    own->stopping = true;
    bell_ring(&own->work_bell);
    pthread_join(own->worker, NULL);
  }
  memory_free(own->newest);
  memory_free(own);
}

static Status give_notice(Stream *stream, void *data) {
  (void)stream;
  const Notice *notice = data;
  notice->function(notice->context);
  return NULL;
}

Status cpu_notify(Stream *stream, void (*function)(void *), void *context) {
  return cpu_submit(stream, give_notice, &(Notice){function, context}, sizeof(Notice), INT64_MAX);
}

typedef struct {
  void *destination;
  const void *source;
  int64_t size;
} Copy;

static Status copy_bytes(Stream *stream, void *data) {
  const Copy *copy = data;
  thread_pool_copy(stream->device->threads, copy->destination, copy->source, copy->size);
  return NULL;
}

Status cpu_copy(Stream *stream, void *destination, const void *source, int64_t size) {
  Copy copy = {destination, source, size};
  return cpu_submit(stream, copy_bytes, &copy, sizeof copy, size / COPY_BYTES_PER_OPERATION);
}

Status cpu_create_event(Device *device, Event **out_event) {
  CpuEvent *event = memory_allocate(sizeof *event);
  event->base.device = device;
  event->done = true;
  *out_event = &event->base;
  return NULL;
}

void cpu_destroy_event(Event *event) {
  status_free(((CpuEvent *)event)->failure);
  memory_free(event);
}

static Status complete_event(Stream *stream, void *data) {
  CpuEvent *event = *(CpuEvent **)data;
  event->failure = take_failure((CpuStream *)stream);
  event->done = true;
  return NULL;
}

Status cpu_record_event(Stream *stream, Event *event) {
  CpuEvent *own = (CpuEvent *)event;
  status_free(own->failure);
  own->failure = NULL;
  own->done = false;
  Status status = cpu_submit(stream, complete_event, (void *)&own, sizeof(CpuEvent *), 0);
  if (status) {
    own->done = true; // Nothing else would ever make it so.
  }
  return status;
}

static bool is_done(void *event) {
  return ((CpuEvent *)event)->done;
}

Status cpu_query_event(Event *event, bool *out_done) {
  *out_done = is_done(event);
  return *out_done ? status_copy(((CpuEvent *)event)->failure) : NULL;
}

void cpu_synchronize_event(Event *event) {
  bell_wait(&progress_bell, is_done, event);
}

static Status await_event(Stream *stream, void *data) {
  (void)stream;
  cpu_synchronize_event(*(Event **)data);
  return NULL;
}

Status cpu_wait_for_event(Stream *stream, Event *event) {
  return is_done(event) ? NULL : cpu_submit(stream, await_event, (void *)&event, sizeof(Event *), INT64_MAX);
}
