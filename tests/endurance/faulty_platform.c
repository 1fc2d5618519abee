// Another platform's table, in which every entry that can fail does so on demand.
#include <stdatomic.h>

#include "device/network.h"
#include "tests/endurance/faults.h"

static const Platform *inner;
static Platform faulty;
static _Atomic int64_t object_count;

int64_t live_platform_object_count(void) {
  return object_count;
}

void count_platform_objects(int change) {
  object_count += change;
}

static Status fault_in(const char *name) {
  if (!fault_strikes(FAULT_PLATFORM_CALL, name)) {
    return NULL;
  }
  StatusCode code = fault_has_lasted(FAULT_PLATFORM_CALL) ? STATUS_DEVICE_FAULT : STATUS_INTERNAL;
  return status_error(code, "a fault was injected into %s", name);
}

// `made` is how many objects a call makes if it succeeds.
#define FALLIBLE(name, made, parameters, arguments)                                                          \
  static Status faulty_##name parameters {                                                                   \
    TRY(fault_in(#name));                                                                                    \
    TRY(inner->name arguments);                                                                              \
    object_count += (made);                                                                                  \
    return NULL;                                                                                             \
  }

#define DESTRUCTOR(name, parameters, arguments)                                                              \
  static void faulty_##name parameters {                                                                     \
    object_count--;                                                                                          \
    inner->name arguments;                                                                                   \
  }

// clang-format off
FALLIBLE(count, 0, (int *count), (count))
FALLIBLE(create_stream, 1, (Device *device, Stream **stream), (device, stream))
FALLIBLE(notify, 0, (Stream *stream, void (*function)(void *), void *context), (stream, function, context))
FALLIBLE(create_event, 1, (Device *device, Event **event), (device, event))
FALLIBLE(record_event, 0, (Stream *stream, Event *event), (stream, event))
FALLIBLE(wait_for_event, 0, (Stream *stream, Event *event), (stream, event))
FALLIBLE(copy, 0, (Stream *stream, void *to, const void *from, int64_t size), (stream, to, from, size))
FALLIBLE(check_foreign_memory, 0, (Device *device, const void *address, int64_t size), (device, address, size))
FALLIBLE(mark_foreign_stream, 1, (Device *device, void *stream, Event **event), (device, stream, event))
FALLIBLE(hold_foreign_stream, 0, (void *stream, Event *event), (stream, event))
FALLIBLE(describe_compiler, 0, (const Target *target, Text *text), (target, text))
FALLIBLE(compile, 0, (const Target *target, const char *source, Text *binary), (target, source, binary))
FALLIBLE(load_module, 1, (Device *device, const void *code, size_t size, void **module), (device, code, size, module))
FALLIBLE(load_kernel, 0, (Device *device, void *module, const Kernel *kernel, void **entry),
         (device, module, kernel, entry))
FALLIBLE(record, 1, (Stream *stream, const Script *script, Recording **recording), (stream, script, recording))
FALLIBLE(replay, 0, (Stream *stream, Recording *recording, void *const *bases), (stream, recording, bases))
DESTRUCTOR(close, (Device *device), (device))
DESTRUCTOR(release, (Device *device, MemoryKind kind, void *piece), (device, kind, piece))
DESTRUCTOR(destroy_stream, (Stream *stream), (stream))
DESTRUCTOR(destroy_event, (Event *event), (event))
DESTRUCTOR(unload_module, (Device *device, void *module), (device, module))
DESTRUCTOR(destroy_recording, (Recording *recording), (recording))
// clang-format on

static void *faulty_reserve(Device *device, MemoryKind kind, int64_t size) {
  void *piece = fault_strikes(FAULT_PLATFORM_CALL, "reserve") ? NULL : inner->reserve(device, kind, size);
  object_count += piece != NULL;
  return piece;
}

// A failure of these two says that the work is over.
static Status faulty_synchronize(Stream *stream) {
  TRY(inner->synchronize(stream));
  return fault_in("synchronize");
}

static Status faulty_query_event(Event *event, bool *out_done) {
  TRY(inner->query_event(event, out_done));
  return *out_done ? fault_in("query_event") : NULL;
}

static Status faulty_find_fault(Device *device) {
  (void)device;
  return fault_has_lasted(FAULT_PLATFORM_CALL) ? status_error(STATUS_DEVICE_FAULT, "a fault was injected")
                                               : NULL;
}

// ---- The network

static const Network *inner_network;
static Network network;

static Status faulty_create_ticket(Device *device, Ticket *out_ticket) {
  TRY(fault_in("create_ticket"));
  return inner_network->create_ticket(device, out_ticket);
}

static Status faulty_connect(Device *device, const Ticket *ticket, int rank, int size,
                             Endpoint **out_endpoint) {
  TRY(fault_in("connect"));
  return inner_network->connect(device, ticket, rank, size, out_endpoint);
}

static Status faulty_enqueue(Endpoint *endpoint, Stream *stream, const Collective *collective) {
  TRY(fault_in("enqueue"));
  return inner_network->enqueue(endpoint, stream, collective);
}

static Status faulty_open(int ordinal, int count, Device **out_device) {
  TRY(fault_in("open"));
  TRY(inner->open(ordinal, count, out_device));
  object_count++;
  if ((*out_device)->network) {
    inner_network = (*out_device)->network;
    network = *inner_network;
    network.create_ticket = faulty_create_ticket;
    network.connect = faulty_connect;
    network.enqueue = faulty_enqueue;
    (*out_device)->network = &network;
  }
  return NULL;
}

// ---- Library calls

enum { MOST_ROUTINES = 64 };

static Routine routines[MOST_ROUTINES];

static const Routine *inner_routine(const PreparedCall *prepared) {
  return inner->find_routine(prepared->call->routine);
}

static Status faulty_prepare(PreparedCall *prepared, Stream *stream) {
  TRY(fault_in("prepare"));
  return inner_routine(prepared)->prepare(prepared, stream);
}

static Status faulty_issue(const PreparedCall *prepared, Stream *stream, void *const *arguments,
                           void *workspace) {
  TRY(fault_in("issue"));
  return inner_routine(prepared)->issue(prepared, stream, arguments, workspace);
}

static const Routine *faulty_find_routine(LibraryRoutine routine) {
  return routines[routine].issue ? &routines[routine] : NULL;
}

#define REPLACE(name) (faulty.name = inner->name ? faulty_##name : NULL)

void faulty_platform_register(const Platform *platform) {
  inner = platform;
  faulty = *inner;
  faulty.name = "faulty";
  faulty.find_fault = faulty_find_fault;
  REPLACE(count), REPLACE(open), REPLACE(close), REPLACE(reserve), REPLACE(release);
  REPLACE(create_stream), REPLACE(destroy_stream), REPLACE(synchronize), REPLACE(notify), REPLACE(copy);
  REPLACE(create_event), REPLACE(destroy_event), REPLACE(record_event), REPLACE(query_event);
  REPLACE(wait_for_event), REPLACE(check_foreign_memory), REPLACE(mark_foreign_stream);
  REPLACE(hold_foreign_stream), REPLACE(describe_compiler), REPLACE(compile), REPLACE(load_module);
  REPLACE(unload_module), REPLACE(load_kernel), REPLACE(find_routine), REPLACE(record), REPLACE(replay);
  REPLACE(destroy_recording);
  for (int number = 0; number < MOST_ROUTINES; number++) {
    const Routine *routine = inner->find_routine((LibraryRoutine)number);
    if (routine) {
      routines[number] = *routine;
      routines[number].prepare = faulty_prepare;
      routines[number].issue = faulty_issue;
    }
  }
  platform_register(&faulty);
}
