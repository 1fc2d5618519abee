// The memory layout of version 0.104 of the PJRT C API, as far as the plugin serves it.
//
// Every function takes one struct, which starts with a `Header`, holds the inputs, and has room for the
// outputs. A newer caller's struct may be longer. Functions whose structs have the same layout share one type
// here. To the caller, errors, events, buffers and the other handles are opaque.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "api/troupe.h"

// Later versions read fields out of a memory's handle.
enum { ABI_MAJOR_VERSION = 0, ABI_MINOR_VERSION = 104 };

typedef struct {
  size_t struct_size;
  void *extensions;
} Header;

typedef struct Client Client;
typedef struct ClientDevice ClientDevice;
typedef struct ClientEvent ClientEvent;
typedef struct ClientBuffer ClientBuffer;
typedef struct ClientProgram ClientProgram;

// ---- Shared layouts: something to do with one handle, or to ask of it

typedef struct {
  Header header;
  void *subject;
} Request;

typedef struct {
  Header header;
  void *subject;
  bool answer;
} BoolQuery;

typedef struct {
  Header header;
  void *subject;
  int answer;
} IntQuery;

typedef struct {
  Header header;
  void *subject;
  int64_t answer;
} SizeQuery;

typedef struct {
  Header header;
  void *subject;
  void *answer;
} HandleQuery;

// For strings too, which need no terminator. The subject keeps the items.
typedef struct {
  Header header;
  void *subject;
  const void *items;
  size_t count;
} ListQuery;

// The caller passes `owner` to `release` when it is done with the items.
typedef struct {
  Header header;
  void *subject;
  const void *items;
  size_t count;
  void *owner;
  void (*release)(void *owner);
} LentListQuery;

// For a list of lists: the dimensions of all results in a row, or a string for each.
typedef struct {
  Header header;
  void *subject;
  size_t count;
  const void *items;
  const size_t *lengths;
} NestedListQuery;

// ---- Errors and events

enum {
  CODE_CANCELLED = 1,
  CODE_INVALID_ARGUMENT = 3,
  CODE_DEADLINE_EXCEEDED = 4,
  CODE_RESOURCE_EXHAUSTED = 8,
  CODE_OUT_OF_RANGE = 11,
  CODE_UNIMPLEMENTED = 12,
  CODE_INTERNAL = 13,
  CODE_UNAVAILABLE = 14,
  CODE_DATA_LOSS = 15,
};

typedef struct {
  Header header;
  const troupe_error *error;
  void *visitor;
  void *context;
} PayloadVisit;

// The callback owns the error.
typedef void (*ReadyCallback)(troupe_error *error, void *context);

typedef struct {
  Header header;
  ClientEvent *event;
  ReadyCallback callback;
  void *context;
} ReadySubscription;

// ---- The plugin, clients and devices

enum { VALUE_INTEGER = 1, VALUE_INTEGER_LIST = 2 };

typedef struct {
  Header header;
  const char *name;
  size_t name_length;
  int kind;
  union {
    int64_t integer;
    const int64_t *integers;
  };
  size_t count;
} NamedValue;

typedef struct {
  Header header;
  const NamedValue *attributes;
  size_t count;
} PluginAttributes;

typedef struct {
  Header header;
  void *subject;
  size_t count;
  const NamedValue *attributes;
} DescriptionAttributes;

// Turns a callback's failure into one of the plugin's errors.
typedef troupe_error *(*ErrorMaker)(int code, const char *message, size_t length);

typedef struct {
  Header header;
  const char *key;
  size_t key_length;
  int timeout_milliseconds;
  const ErrorMaker *make_error;
  void *context;
  char *value;
  size_t value_length;
  void (*free_value)(char *value);
} StoreLookup;

typedef struct {
  Header header;
  const char *key;
  size_t key_length;
  const char *value;
  size_t value_length;
  const ErrorMaker *make_error;
  void *context;
} StoreInsertion;

// For clients in several processes.
typedef struct {
  troupe_error *(*get)(StoreLookup *lookup);
  void *get_context;
  troupe_error *(*put)(StoreInsertion *insertion);
  void *put_context;
} StoreCallbacks;

typedef struct {
  Header header;
  const NamedValue *options;
  size_t option_count;
  StoreCallbacks store;
  Client *client;
  void *more_key_value_callbacks[2];
} ClientCreation;

typedef struct {
  Header header;
  Client *client;
  int id;
  ClientDevice *device;
} DeviceLookup;

typedef struct {
  Header header;
  Client *client;
  int replica_count;
  int partition_count;
  size_t capacity;
  int *device_ids;
} DefaultAssignment;

typedef struct {
  Header header;
  ClientDevice *device;
  const char *description;
  size_t description_length;
  void *tracker;
} TrackingRequest;

typedef struct {
  int64_t value;
  bool is_set;
} Statistic;

typedef struct {
  Header header;
  ClientDevice *device;
  int64_t bytes_in_use;
  Statistic peak_bytes_in_use;
  Statistic allocation_count;
  Statistic largest_allocation;
  Statistic bytes_limit;
  Statistic bytes_reserved;
  Statistic peak_bytes_reserved;
  Statistic reservable_limit;
  Statistic largest_free_block;
  Statistic pool_bytes;
  Statistic peak_pool_bytes;
} MemoryReport;

// ---- Buffers

enum { LAYOUT_TILED = 0 };

// A layout of another kind has other fields between the header and the kind.
typedef struct {
  Header header;
  Header tiled_header;
  const int64_t *minor_to_major;
  size_t rank;
  const int64_t *tile_sizes;
  const size_t *tile_ranks;
  size_t tile_count;
  int kind;
} Layout;

typedef struct {
  Header header;
  Client *client;
  const void *data;
  int type;
  const int64_t *sizes;
  size_t rank;
  const int64_t *byte_strides;
  size_t stride_count;
  int lifetime_promise;
  ClientDevice *device; // One of these two is set.
  ClientDevice *memory;
  const Layout *device_layout;
  ClientEvent *data_read;
  ClientBuffer *buffer;
} Upload;

typedef struct {
  Header header;
  ClientBuffer *buffer;
  const Layout *host_layout;
  void *data; // NULL asks for the size.
  size_t size;
  ClientEvent *done;
} Download;

typedef struct {
  Header header;
  ClientBuffer *buffer;
  ClientDevice *destination;
  ClientBuffer *copy;
} BufferCopy;

// ---- Programs

typedef struct {
  Header header;
  char *code;
  size_t size;
  const char *format;
  size_t format_length;
} ProgramCode;

typedef struct {
  Header header;
  Client *client;
  const ProgramCode *code;
  const char *options; // A serialised CompileOptionsProto.
  size_t options_size;
  ClientProgram *program;
} CompileRequest;

typedef struct {
  Header header;
  Client *client;
  const uint8_t *bytes; // As they were serialised.
  size_t size;
  ClientProgram *program;
  const uint8_t *options; // If there are any, they say where it is to run now.
  size_t options_size;
} LoadRequest;

typedef struct {
  Header header;
  ClientProgram *program;
  ProgramCode *code; // With its `code` NULL, this asks for the size.
} CodeQuery;

// Bytes that their receiver passes to `release`, with `owner`.
typedef struct {
  void *data;
  size_t size;
  void (*release)(void *data, void *owner);
  void *owner;
} Chunk;

typedef struct {
  int64_t channel;
  void *context;
  troupe_error *(*function)(Chunk *chunk, ErrorMaker *make_error, size_t total_size, bool is_last,
                            void *context);
} SendCallback;

// The function owns the stream, to which it adds chunks at any later time.
typedef struct HostStream HostStream;
typedef struct {
  int64_t channel;
  void *context;
  void (*function)(HostStream *stream, void *context);
} ReceiveCallback;

typedef struct {
  Header header;
  HostStream *stream;
  Chunk *chunk;
  ClientEvent *done;
} ChunkAddition;

// Fields that the plugin does not read follow these.
typedef struct {
  Header header;
  SendCallback **sends; // By device.
  ReceiveCallback **receives;
  size_t send_count;
  size_t receive_count;
  int launch_id;
  const int64_t *kept_arguments; // The positions of those that must not be donated.
  size_t kept_argument_count;
} ExecutionOptions;

typedef struct {
  Header header;
  ClientProgram *program;
  const ExecutionOptions *options;
  ClientBuffer *const *const *arguments; // By device, like `results` and `done`.
  size_t device_count;
  size_t argument_count;
  ClientBuffer **const *results;
  ClientEvent **done;   // Optional.
  ClientDevice *device; // Optional: in place of the program's own.
} Execution;
