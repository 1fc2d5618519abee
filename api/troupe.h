// Troupe compiles tensor programs (StableHLO or HLO) and runs them on the devices of one process or many.
//
// Errors     A call that can fail returns NULL, or an error that the caller frees. After an error, its `out_`
//            parameters are unchanged and it has consumed nothing.
// Futures    Work is asynchronous. Programs and buffers are handed out before they are ready, and later calls
//            accept them at once. If one fails, all work that depends on it fails with the same error.
// Ownership  The caller owns each handle that comes through an `out_` parameter, and frees it once, at any
//            time: work in flight keeps what it needs. A pointer that a function returns is borrowed from
//            that function's argument. Functions that free accept NULL.
// Threads    Any thread may make any call, and threads may share handles. A handle must not be freed or
//            consumed while another thread is passing it to a call.
// Options    Write `&TROUPE_OPTIONS(troupe_run_options, .device = device)`, or pass NULL. Zero means the
//            default. Later versions add fields only at the end, to these and to structs that Troupe returns.
#ifndef TROUPE_H
#define TROUPE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

#define TROUPE_VERSION "0.1.0"
#define TROUPE_OPTIONS(Type, ...) ((Type){.struct_size = sizeof(Type), __VA_ARGS__})

// Times are in nanoseconds. A timeout of 0 does not wait, and this one has no limit.
#define TROUPE_FOREVER INT64_MAX

typedef struct troupe_error troupe_error;
typedef struct troupe_future troupe_future;
typedef struct troupe_runtime troupe_runtime;
typedef struct troupe_device troupe_device;
typedef struct troupe_program troupe_program;
typedef struct troupe_buffer troupe_buffer;
typedef struct troupe_feed troupe_feed;

// ---- Errors

typedef enum {
  TROUPE_OK,
  TROUPE_INVALID_ARGUMENT,
  TROUPE_UNSUPPORTED,
  TROUPE_OUT_OF_MEMORY,
  TROUPE_UNAVAILABLE,
  TROUPE_CANCELLED,
  TROUPE_TIMED_OUT,
  TROUPE_END_OF_STREAM,
  TROUPE_DEVICE_FAULT,
  TROUPE_INTERNAL,
} troupe_code;

troupe_error *troupe_error_create(troupe_code code, const char *message);
troupe_code troupe_error_code(const troupe_error *error); // TROUPE_OK for NULL.
const char *troupe_error_message(const troupe_error *error);
void troupe_error_free(troupe_error *error);

// ---- Shapes

// A type narrower than a byte takes a whole byte, with its bits at the low end. A bool is 0 or 1. Troupe
// ignores an integer's high bits, and gives it out sign- or zero-extended. A token has rank 0 and no bytes.
typedef enum {
  TROUPE_TOKEN,
  TROUPE_BOOL,
  TROUPE_S2,
  TROUPE_S4,
  TROUPE_S8,
  TROUPE_S16,
  TROUPE_S32,
  TROUPE_S64,
  TROUPE_U2,
  TROUPE_U4,
  TROUPE_U8,
  TROUPE_U16,
  TROUPE_U32,
  TROUPE_U64,
  TROUPE_F4E2M1FN,
  TROUPE_F6E2M3FN,
  TROUPE_F6E3M2FN,
  TROUPE_F8E3M4,
  TROUPE_F8E4M3,
  TROUPE_F8E4M3FN,
  TROUPE_F8E4M3FNUZ,
  TROUPE_F8E4M3B11FNUZ,
  TROUPE_F8E5M2,
  TROUPE_F8E5M2FNUZ,
  TROUPE_F8E8M0FNU,
  TROUPE_F16,
  TROUPE_BF16,
  TROUPE_F32,
  TROUPE_F64,
  TROUPE_C64,
  TROUPE_C128,
} troupe_type;

// In a signature: a size that depends on the arguments' shapes, or on their values.
#define TROUPE_DYNAMIC_SIZE (-1)

typedef struct {
  troupe_type type;
  int rank;
  const int64_t *sizes;
} troupe_shape;

// How arrays nest in tuples. Calls pass only the leaves, depth first.
typedef struct troupe_shape_tree {
  bool is_tuple;
  troupe_shape leaf;
  int child_count;
  const struct troupe_shape_tree *children;
} troupe_shape_tree;

// An array in host memory.
typedef struct {
  troupe_shape shape;
  void *data;
  const int64_t *byte_strides; // One for each dimension, of any sign. NULL means dense and row-major.
} troupe_array;

const char *troupe_type_name(troupe_type type); // As in "f32".
size_t troupe_type_bytes(troupe_type type);
size_t troupe_shape_bytes(troupe_shape shape); // Of a shape with no dynamic size.

// Writes as in "f32[2,3]". Like `snprintf`, it cuts the text to fit and returns its whole length.
size_t troupe_shape_print(troupe_shape shape, char *text, size_t capacity);

// ---- Futures

// Returns the work's error, if it has one. If the time passes first, it returns TROUPE_TIMED_OUT, and the
// work goes on.
troupe_error *troupe_wait(troupe_future *future, int64_t timeout);

bool troupe_future_is_done(const troupe_future *future);

// Calls back once the work is done: at once if it is, and otherwise on one of Troupe's threads. The callback
// borrows the error. It may start work and free handles, but must not wait, or close the runtime.
typedef void (*troupe_callback)(void *context, const troupe_error *error);
void troupe_when_done(troupe_future *future, troupe_callback callback, void *context);

// Asks a run, or a transfer that has not started, to end with TROUPE_CANCELLED. It may still succeed.
// A run that answers feed items first answers the one in hand, or after 250 ms puts it back. So does one that
// passes its time limit or is interrupted.
void troupe_cancel(troupe_future *future);

// Turns a borrowed future into one that the caller frees. Freeing a future does not cancel its work.
troupe_future *troupe_future_retain(troupe_future *future);
void troupe_future_free(troupe_future *future);

// ---- Runtimes and devices

// A key-value store that all processes of a job share, through which they find each other. Keys and values
// are printable text of under 512 bytes, and each key is put once, so a store serves one job. Any thread may
// call the functions until the runtime is closed.
typedef struct {
  troupe_error *(*put)(void *context, const char *key, const char *value);
  // Waits for the key, and writes its value with a terminator. Returns TROUPE_TIMED_OUT if the time passes.
  troupe_error *(*get)(void *context, const char *key, int64_t timeout, char *out_value, size_t capacity);
  void *context;
} troupe_store;

// A source of device memory. It is called on any thread, with the device's CUDA context current, for each
// array and each run's temporaries, and so should be quick. It must work until the last handle has been
// freed.
typedef struct {
  size_t struct_size;
  // Memory that any stream may use at once, aligned as for `troupe_wrap`. NULL when there is not enough.
  void *(*allocate)(void *context, int device_index, size_t size);
  void (*free)(void *context, int device_index, void *address, size_t size); // No work uses it any more.
  void *context;
} troupe_allocator;

typedef struct {
  size_t struct_size;
  // "cuda", "cpu" or "interpreter". By default $TROUPE_PLATFORM, else "cuda" if there is a GPU, else "cpu".
  // "cuda,cpu" adds one CPU device after the others. With a target, as in "cuda:sm_90" or "cpu:x86-64-v3",
  // the devices are stand-ins that need no hardware: programs can be compiled and saved for them, but not
  // run.
  const char *platform;
  // By default $TROUPE_DEVICE_COUNT, else every card, or one CPU device. If need be, cards are sliced.
  int device_count;
  // Trades processors for latency: the device and feed actors, the callers of feeds, and a loop that waits
  // for an item all keep polling. By default off, unless $TROUPE_BUSY_POLLING is 1.
  bool busy_polling;
  // Keeps those actors to some processors, as in "2,4-6". By default $TROUPE_ACTOR_PROCESSORS, else any.
  const char *actor_processors;
  // The file for a timeline that Perfetto opens. By default $TROUPE_TRACE, else none. It implies `profile`.
  const char *trace;
  bool profile; // Times each thunk, for `troupe_program_profile`. Thunks then run one at a time.
  // Fails a run whose output owes something to a NaN, and names the op that made it. Programs get much
  // slower. By default off, unless $TROUPE_FIND_NAN is 1.
  bool find_nan;
  // The most memory that each device takes, in bytes. By default $TROUPE_MEMORY_LIMIT, else all that it has.
  int64_t memory_limit;
  const troupe_allocator
      *allocator; // By default Troupe takes large pieces from the system, and divides them.
  // With a count above 1, opening waits for the other processes.
  int process_index;
  int process_count;
  troupe_store store;
  // The longest wait for a peer. By default $TROUPE_PEER_TIMEOUT seconds, else 300.
  int64_t peer_timeout;
  // Opens only these of the devices, by their indices, as when several processes share a host's cards.
  const int *chosen_devices;
  int chosen_device_count;
} troupe_runtime_options;

troupe_error *troupe_open(const troupe_runtime_options *options, troupe_runtime **out_runtime);

// Cancels all work, ends the waits of other threads, and joins the actors. Afterwards its futures may still
// be read, and its handles only freed. The devices' memory goes back to the system with the last of them.
void troupe_close(troupe_runtime *runtime);

// Writes out the trace so far, and says why it lacks events, if it does. Closing, and idle actors, write it
// too.
troupe_error *troupe_flush_trace(troupe_runtime *runtime);

const char *troupe_platform(const troupe_runtime *runtime);
int troupe_device_count(const troupe_runtime *runtime);
troupe_device *troupe_device_at(troupe_runtime *runtime, int index); // NULL when out of range.

typedef struct {
  int index;
  const char *name;         // Such as "NVIDIA H200".
  const char *architecture; // Such as "sm_90".
  int processors;           // Multiprocessors on a GPU, worker threads on the CPU.
  int64_t memory_bytes;     // Slices of a card share its memory.
  const char *platform;
  int card; // CUDA's number for the GPU that it is, or is a slice of. Otherwise -1.
} troupe_device_info;

const troupe_device_info *troupe_device_describe(const troupe_device *device);

// A device of any process. Global ids count through the devices of each process in turn.
typedef struct {
  int process_index;
  int index; // In that process.
  const char *name;
} troupe_global_device;

int troupe_global_device_count(const troupe_runtime *runtime);
const troupe_global_device *troupe_global_device_at(const troupe_runtime *runtime, int id); // Or NULL.
troupe_runtime *troupe_device_runtime(const troupe_device *device);

typedef struct {
  size_t struct_size; // Set by the caller.
  int64_t bytes_in_use;
  int64_t peak_bytes_in_use;
  int64_t bytes_reserved; // Taken from the system, in use or not.
  int64_t largest_allocation;
  int64_t allocation_count; // Since the runtime was opened.
} troupe_memory_statistics;

// Counts every buffer freed before it. It waits for the device's actor, but not for the device.
troupe_error *troupe_device_memory(troupe_device *device, troupe_memory_statistics *statistics);

typedef struct {
  size_t struct_size;  // Set by the caller.
  int64_t queue_depth; // The runs and copies that it has been given and has not finished.
  int64_t bytes_in_use;
  int64_t peak_bytes_in_use;
  // Since the runtime was opened.
  int64_t finished_runs; // That succeeded.
  int64_t busy_time;     // With work in flight.
  int64_t bytes_moved;   // To it from other devices, by copies and collectives.
} troupe_counters;

// It does not wait, so the latest frees may not show yet.
troupe_error *troupe_device_counters(troupe_device *device, troupe_counters *counters);

// NULL, or the fault after which the device fails all work.
troupe_error *troupe_device_health(troupe_device *device);

// Drops replicas, gives unused memory back to the system, and waits for that.
troupe_error *troupe_device_trim(troupe_device *device);

// Cancels the runs that have been looping or standing at a feed for at least `age`, and with them all that
// depends on them. Shorter work goes on. It suits Ctrl-C, but is not for a signal handler itself to call.
void troupe_device_interrupt(troupe_device *device, int64_t age);

// ---- Programs

typedef struct {
  size_t struct_size;
  const char *file_name;       // For messages.
  const char *disabled_passes; // Names of optional passes, separated by commas.
  bool explain;                // Keep what `troupe_program_explanation` returns.
  // The grid of devices that the program is for. By default what it declares, else 1.
  int replica_count;
  int partition_count;
} troupe_compile_options;

// Reads StableHLO (text, bytecode or a `jax.export` file) or HLO text before it returns, so an ill-formed
// program is refused at once. The compilation goes on in the background.
// A program whose parameters have dynamic sizes is compiled when it is run, for its arguments' shapes.
troupe_error *troupe_compile(troupe_runtime *runtime, const void *source, size_t source_size,
                             const troupe_compile_options *options, troupe_program **out_program);

// Done when the program has been compiled.
troupe_future *troupe_program_future(troupe_program *program);

// Waits for the compilation, then lends the IR after each pass, the buffer plan, the thunks and the kernels.
troupe_error *troupe_program_explanation(troupe_program *program, const char **out_text);

// Waits for the compilation, then lends `write` a drawing of the thunks in Graphviz's DOT language.
typedef void (*troupe_text_writer)(void *context, const char *text);
troupe_error *troupe_program_draw(troupe_program *program, troupe_text_writer write, void *context);

// A kernel, copy, library call, loop or branch. The strings are borrowed from the program.
typedef struct {
  const char *name; // The ops that it stands for, by their names in the source.
  const char *description;
  int64_t turns;
  int64_t time;  // Of all its turns. A loop's or a branch's leaves out the thunks inside it.
  int64_t bytes; // Of the arrays that one turn names.
} troupe_thunk_time;

// Visits the thunks in program order, with their times on a device so far. The runtime must profile. Of a
// program with dynamic sizes, it reports the shapes that were run last, and the strings last until the next
// run.
typedef void (*troupe_profile_visitor)(void *context, const troupe_thunk_time *time);
troupe_error *troupe_program_profile(troupe_program *program, troupe_device *device,
                                     troupe_profile_visitor visit, void *context);

// Waits until the program has been compiled and loaded on the device, and its feeds have their rings and
// actors, so that its first run starts promptly.
troupe_error *troupe_warm_up(troupe_program *program, troupe_device *device);

void troupe_program_free(troupe_program *program);

typedef enum { TROUPE_INFEED, TROUPE_OUTFEED } troupe_direction;

// Some arrays, both as a list and as they nest.
typedef struct {
  int count;
  const troupe_shape *shapes;
  const troupe_shape_tree *tree;
} troupe_leaves;

// One feed op of a program.
typedef struct {
  troupe_direction direction;
  int64_t channel; // 0 for infeed and outfeed; a host send's or recv's channel otherwise.
  troupe_leaves item;
} troupe_feed_use;

// How a program's partitions share an array. If `order` is NULL, each has all of it. Where the tiles do not
// divide a dimension, a shard's size is rounded up, and what lies past the array's end is padding.
typedef struct {
  const int64_t *tiles; // Into how many each dimension is cut.
  int64_t terms;        // How many shards add up to one tile; usually 1.
  const int64_t *order; // The partitions, by tile, then by copy of that tile, then by term.
} troupe_sharding;

typedef struct {
  const char *name;
  troupe_leaves parameters; // The tree is a tuple, with a child for each of the program's parameters.
  troupe_leaves results;    // Likewise.
  const bool *donatable;    // For each parameter leaf: whether the program asks that it be donated.
  int feed_count;
  const troupe_feed_use *feeds; // In program order.
  // With more than one of either, the shapes above are those of one device's shards.
  int replica_count;
  int partition_count;
  const troupe_sharding *parameter_shardings; // For each leaf.
  const troupe_sharding *result_shardings;
} troupe_signature;

const troupe_signature *troupe_program_signature(const troupe_program *program);

// Lends the bytes that the program was compiled from.
const void *troupe_program_source(const troupe_program *program, size_t *out_size);

// ---- Saved executables: programs with their machine code, which load without a compiler

// Both wait for the compilation. The file appears whole or not at all. The caller frees the bytes.
troupe_error *troupe_program_save(troupe_program *program, const char *path);
troupe_error *troupe_program_serialise(troupe_program *program, void **out_bytes, size_t *out_size);
void troupe_bytes_free(void *bytes);

// Both refuse at once what is damaged, or was saved for another device. They run the machine code that they
// are given, so trust its origin as you would a shared library's.
troupe_error *troupe_load(troupe_runtime *runtime, const char *path, troupe_program **out_program);
troupe_error *troupe_deserialise(troupe_runtime *runtime, const void *bytes, size_t size,
                                 troupe_program **out_program);

// ---- Buffers: immutable arrays on a device

// With `out_read` NULL, the array is read before the call returns. Otherwise it must stay unchanged until
// that future is done, and the call does not wait. A large upload waits while more than 1 GiB of earlier ones
// are arguments of runs that have not started.
troupe_error *troupe_upload(troupe_device *device, const troupe_array *array, troupe_buffer **out_buffer,
                            troupe_future **out_read);

// Writes the elements, dense and row-major, to `size` bytes that must stay valid until the future is done.
// With `out_done` NULL, the call waits for that.
troupe_error *troupe_download(troupe_buffer *buffer, void *data, size_t size, troupe_future **out_done);

troupe_error *troupe_copy(troupe_buffer *buffer, troupe_device *device, troupe_buffer **out_copy);

// Consumes the handle.
troupe_error *troupe_move(troupe_buffer *buffer, troupe_device *device, troupe_buffer **out_moved);

// Waits only if the buffer is a result whose size depends on values. The sizes are borrowed from the buffer.
troupe_error *troupe_buffer_shape(troupe_buffer *buffer, troupe_shape *out_shape);

// Waits for the buffer's contents, and lends their place in the device's memory: dense, row-major, and for
// reading only. It is valid until the handle is freed or consumed.
troupe_error *troupe_buffer_address(troupe_buffer *buffer, const void **out_address);

// Waits only if the buffer is an unfinished result of a run whose device the scheduler chooses.
troupe_device *troupe_buffer_device(const troupe_buffer *buffer);

// Done when the buffer has its contents. The results of a run share the run's future.
troupe_future *troupe_buffer_future(troupe_buffer *buffer);

// Gives another handle to the same buffer. While both exist, donating one costs a copy.
troupe_buffer *troupe_buffer_retain(troupe_buffer *buffer);

// The memory is reused once earlier work has finished with it.
void troupe_buffer_free(troupe_buffer *buffer);

// ---- The caller's own memory and streams
//
// A `stream` is a CUstream or a cudaStream_t of the device's card. NULL means none, so CUDA's default stream
// is written TROUPE_DEFAULT_STREAM. A CPU device takes no notice of streams, and its calls wait instead.

#define TROUPE_DEFAULT_STREAM ((void *)1)

typedef struct {
  size_t struct_size;
  void *stream; // Its work so far writes the array. Without one, the array must be ready.
  // Called once, on any thread, when the handles have been freed and no work reads the memory. It must not
  // wait.
  void (*release)(void *context);
  void *release_context;
} troupe_wrap_options;

// Makes a buffer of an array in the device's memory, with no copy. That must be dense and row-major, aligned
// to 256 bytes on a GPU and to 16 on the CPU, and unchanged while work reads it. Donation never overwrites
// it.
troupe_error *troupe_wrap(troupe_device *device, const troupe_array *array,
                          const troupe_wrap_options *options, troupe_buffer **out_buffer);

// Like `troupe_buffer_address`, for the stream's later work: that is held back until the buffer has its
// contents, and the call waits only until the device has been given all the work. If that work fails
// afterwards, the buffer's future tells.
troupe_error *troupe_buffer_address_on_stream(troupe_buffer *buffer, void *stream, const void **out_address);

// Frees the handle, but keeps the memory until the stream's work so far is done.
troupe_error *troupe_buffer_free_on_stream(troupe_buffer *buffer, void *stream);

struct DLManagedTensorVersioned; // From <dlpack/dlpack.h>.

typedef struct {
  size_t struct_size;
  void *stream;     // As for `troupe_wrap`.
  bool forbid_copy; // Refuse a tensor that needs one.
} troupe_dlpack_options;

// Consumes a tensor in host memory or on the device's card. It is wrapped if it can be, and otherwise copied.
// Its deleter is called as a wrapped array's `release` is.
troupe_error *troupe_from_dlpack(troupe_device *device, struct DLManagedTensorVersioned *tensor,
                                 const troupe_dlpack_options *options, troupe_buffer **out_buffer);

// Shares the buffer's memory for reading, and waits as `troupe_buffer_address_on_stream` does. The tensor
// keeps the memory until its deleter is called. By then, work that reads it must be done, unless that is on
// the default stream, and that stream was given here.
troupe_error *troupe_to_dlpack(troupe_buffer *buffer, void *stream,
                               struct DLManagedTensorVersioned **out_tensor);

// ---- Feeds: ordered, bounded queues of items between the host and running programs

// An item's arrays, dense, in memory of Troupe's. Its holder gives it back with `troupe_item_finish`.
typedef struct {
  troupe_direction direction;
  int64_t channel;
  int leaf_count;
  const troupe_array *leaves;
} troupe_item;

// Consumes the item and the error. An error is for a feed handler to give: it ends the handler's run. An item
// that was borrowed is withdrawn. Returns false for a handler's item whose run has ended without it.
bool troupe_item_finish(troupe_item *item, troupe_error *error);

// A device's feed, which lives as long as its runtime is open.
troupe_feed *troupe_device_feed(troupe_device *device, troupe_direction direction, int64_t channel);

// Copies an item's leaves to an infeed, and waits while the feed is full. It refuses shapes that none of the
// feed's unfinished runs takes. With no such run, but a program for the feed that has yet to be run, it
// refuses those that no program takes. An item that proves wrong only at its turn is dropped, and the run
// goes on. `out_taken` is done when a program has taken or dropped the item. It may be NULL, which is much
// faster for small items.
troupe_error *troupe_feed_put(troupe_feed *feed, const troupe_array *leaves, int leaf_count, int64_t timeout,
                              troupe_future **out_taken);

// NULL, or why items without `out_taken` have been dropped at their turns since the last call.
troupe_error *troupe_feed_refusal(troupe_feed *feed);

// Like putting, without the copy: lends an item to fill. Items line up in the order of their commits.
troupe_error *troupe_feed_borrow(troupe_feed *feed, const troupe_shape *shapes, int leaf_count,
                                 int64_t timeout, troupe_item **out_item);

// Consumes a borrowed item. It never waits.
troupe_error *troupe_feed_commit(troupe_item *item);

// Lends the oldest item of an outfeed, and waits while the feed is empty.
troupe_error *troupe_feed_take(troupe_feed *feed, int64_t timeout, troupe_item **out_item);

// Like taking, but copies the item to dense arrays. One of other shapes is an error, and stays in the feed.
troupe_error *troupe_feed_read(troupe_feed *feed, const troupe_array *leaves, int leaf_count,
                               int64_t timeout);

// For event loops: a future that is done once the infeed has room, the outfeed has an item, or the stream has
// ended. Its callbacks may run on any thread that uses the feed.
troupe_error *troupe_feed_ready(troupe_feed *feed, troupe_future **out_ready);

// Lets no more items in. Those in the feed are still delivered. Then its readers, and at once its writers,
// end with TROUPE_END_OF_STREAM, be they programs or calls. All that a run has fed out is in the feed by the
// time its future is done. A loop in full flight notices a close or a reset within a few milliseconds.
void troupe_feed_close(troupe_feed *feed);

// Drops the feed's items, and opens it again if it was closed.
void troupe_feed_reset(troupe_feed *feed);

// ---- Runs

// Serves one run's feeds, in place of the device's. It is called on one of Troupe's threads with an outfeed
// item to read or an infeed item to fill. The calls come in program order, each after some thread has
// finished the item before.
typedef void (*troupe_feed_handler)(void *context, troupe_item *item);

typedef struct {
  size_t struct_size;
  // By default the scheduler chooses. Arguments that are elsewhere are copied there. A program with feeds
  // keeps to its arguments' device, or by default device 0.
  troupe_device *device;
  // For each argument: whether the call consumes its handle. A result may then take over its memory.
  const bool *donate;
  int64_t time_limit; // From this call until the run is ended with TROUPE_TIMED_OUT. By default none.
  troupe_feed_handler feed_handler;
  void *feed_context;        // Must stay valid until the run is done.
  bool handle_only_channels; // The handler serves sends and receives, and the device's feeds the rest.
  int priority;              // Of the runs that wait for room on a device, those with the highest go first.
  // A run with either of these keeps to its arguments' device, as one with feeds does.
  // For each result: an array as for `troupe_wrap` to which it is written, or NULL `data`. They must not
  // overlap each other. One may be a wrapped argument's memory, which costs no copy if the program lets that
  // result take it over. It must stay valid until the run is done, and unchanged while the result's handle is
  // in use.
  const troupe_array *destinations;
  // The run follows this stream's work so far, and its later work follows the run. So the call waits until
  // the device has been given all the work. Not for a run across several devices.
  void *stream;
} troupe_run_options;

// Checks the arguments against the signature, starts the run, and hands out a buffer for each result.
// `out_done` may be NULL. It waits only when the device, or the scheduler, has thousands of calls unfinished.
troupe_error *troupe_run(troupe_program *program, const troupe_run_options *options,
                         troupe_buffer *const *arguments, int argument_count, troupe_buffer **out_results,
                         int result_count, troupe_future **out_done);

// One device's part in a run across several, as `troupe_run` takes it. Participant i is on its first
// argument's device, or else on device i, unless its options name one. Its arguments must be there.
typedef struct {
  const troupe_run_options *options;
  troupe_buffer *const *arguments;
  troupe_buffer **out_results;
  troupe_future **out_done;
} troupe_participant;

// Runs a program on different devices of one platform: participant i is replica i / partition_count and
// partition i % partition_count. If one fails or is cancelled, all do. Each device takes such runs one at a
// time, and all take them in the same order.
troupe_error *troupe_run_across(troupe_program *program, const troupe_participant *participants,
                                int participant_count, int argument_count, int result_count);

// The same, on the devices with these global ids, of which there is one for each of the program's
// participants. Each process gives only its own participants, in order, and all make such calls in the same
// order. Once one has failed, later collectives on that list of devices fail too.
troupe_error *troupe_run_across_processes(troupe_program *program, const int *device_ids,
                                          const troupe_participant *participants, int participant_count,
                                          int argument_count, int result_count);

// ---- Custom calls: the caller's own functions inside programs

// An entry of a call's `backend_config`, in host memory. A number is an s64 or an f64 of rank 0, and a string
// a list of u8 with a terminator after it. An entry of an inner dictionary is named as in "outer.inner".
typedef struct {
  const char *name;
  troupe_array value;
} troupe_attribute;

// It is valid until the function returns. The arrays are dense and row-major, in the device's memory. Tokens
// are left out. An operand is for reading only, unless the program gives a result the same memory.
typedef struct {
  int operand_count;
  const troupe_array *operands;
  int result_count;
  const troupe_array *results;
  int attribute_count;
  const troupe_attribute *attributes;
  int device_index;
  void *stream; // On a GPU, the CUstream or cudaStream_t on which to enqueue the work. Otherwise NULL.
  troupe_error *(*create_error)(troupe_code code,
                                const char *message); // For code that is not linked to Troupe.
} troupe_call;

// NULL when the call has no such attribute.
static inline const troupe_array *troupe_call_attribute(const troupe_call *call, const char *name) {
  for (int position = 0; position < call->attribute_count; position++) {
    if (strcmp(call->attributes[position].name, name) == 0) {
      return &call->attributes[position].value;
    }
  }
  return NULL;
}

// Returns NULL, or a new error with which the run fails. It is called on Troupe's threads, several at once,
// with the device's CUDA context current. It must not wait for work of Troupe's.
typedef troupe_error *(*troupe_function)(void *context, const troupe_call *call);

typedef struct {
  size_t struct_size;
  const char
      *platform; // Whose devices it is for. By default the runtime's. It may have none in this runtime.
  void *context; // Must stay valid until the runtime is closed.
  // For a GPU: it only enqueues work on the stream, and the same work for the same call. That work then joins
  // the program's CUDA graph, and the function is called only to record it, at times with stand-in addresses.
  bool is_recordable;
} troupe_function_options;

// Serves the custom calls with this target, in programs that are compiled or loaded from now on.
troupe_error *troupe_register_function(troupe_runtime *runtime, const char *target, troupe_function function,
                                       const troupe_function_options *options);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif
