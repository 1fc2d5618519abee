// Attention and convolutions on cuDNN.
#include <string.h>

#include "base/integers.h"
#include "base/memory.h"
#include "device/cuda/cuda.h"
#include "device/cuda/dnn_plans.h"

// Earlier versions have faults in attention.
enum { LEAST_VERSION = 91300, TUNED_CANDIDATES = 4 };

// Multiply-adds from which a convolution repays its tuning.
#define LEAST_TUNED_WORK 0x1p32

// A device's handle. It holds a stream, so one thread at a time may run a plan with it.
typedef struct {
  DnnHandle handle;
  pthread_mutex_t lock;
} Context;

typedef struct {
  DnnDescriptor plan;
  Bindings bindings;
} State;

bool cuda_has_dnn(void) {
  Status status = shared_library_load(&dnn_library);
  bool is_loaded = !status;
  status_free(status);
  return is_loaded && dnn.cudnnGetVersion() >= LEAST_VERSION;
}

static void destroy_context(void *handle) {
  Context *context = handle;
  dnn.cudnnDestroy(context->handle);
  memory_free(context);
}

static Status start_context(LibraryContext *slot) {
  if (slot->handle) {
    return NULL;
  }
  TRY(shared_library_load(&dnn_library));
  if (!cuda_has_dnn()) {
    return status_error(STATUS_UNAVAILABLE, "it needs cuDNN %d, and finds %zu", LEAST_VERSION,
                        dnn.cudnnGetVersion());
  }
  DnnHandle handle = NULL;
  TRY(DNN(cudnnCreate, &handle));
  Context *context = memory_allocate(sizeof *context);
  *context = (Context){handle, PTHREAD_MUTEX_INITIALIZER};
  *slot = (LibraryContext){context, destroy_context};
  return NULL;
}

static DnnGraph describe(const LibraryCall *call) {
  DnnGraph graph = {arena_create()};
  if (call->routine == LIBRARY_CONVOLUTION) {
    describe_convolution(&graph, &call->convolution);
  } else if (call->routine == LIBRARY_ATTENTION) {
    describe_attention(&graph, &call->attention);
  } else {
    describe_attention_gradient(&graph, &call->attention);
  }
  return graph;
}

static Status execute(Stream *stream, DnnDescriptor plan, DnnDescriptor addresses) {
  Context *context = ((CudaDevice *)stream->device)->layers.handle;
  pthread_mutex_lock(&context->lock);
  Status status = DNN(cudnnSetStream, context->handle, cuda_stream(stream));
  status = status ? status : DNN(cudnnBackendExecute, context->handle, plan, addresses);
  pthread_mutex_unlock(&context->lock);
  return status;
}

static Status set_addresses(DnnDescriptor pack, const Bindings *bindings, void *const *arguments,
                            char *workspace) {
  int64_t ids[MOST_BINDINGS];
  const void *addresses[MOST_BINDINGS];
  for (int position = 0; position < bindings->count; position++) {
    const Binding *binding = &bindings->items[position];
    const void *const places[] = {[BOUND_TO_ARGUMENT] = arguments[binding->argument],
                                  [BOUND_TO_SCRATCH] = workspace,
                                  [BOUND_TO_SCALAR] = &binding->scalar};
    ids[position] = binding->id;
    addresses[position] = places[binding->kind];
  }
  void *rest = (void *)((uintptr_t)workspace + bindings->scratch_bytes);
  TRY(DNN(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_UNIQUE_IDS, DNN_TYPE_INT64, bindings->count,
          ids));
  TRY(DNN(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_DATA_POINTERS, DNN_TYPE_VOID_PTR,
          bindings->count, (void *)addresses));
  TRY(DNN(cudnnBackendSetAttribute, pack, DNN_ATTR_VARIANT_PACK_WORKSPACE, DNN_TYPE_VOID_PTR, 1,
          (void *)&rest));
  return DNN(cudnnBackendFinalize, pack);
}

static Status run(DnnDescriptor plan, const Bindings *bindings, Stream *stream, void *const *arguments,
                  void *workspace) {
  USE_CONTEXT(stream->device);
  DnnDescriptor pack = NULL;
  TRY(DNN(cudnnBackendCreateDescriptor, DNN_BACKEND_VARIANT_PACK_DESCRIPTOR, &pack));
  Status status = set_addresses(pack, bindings, arguments, workspace);
  status = status ? status : execute(stream, plan, pack);
  dnn.cudnnBackendDestroyDescriptor(pack);
  return status;
}

static int candidates_wanted(const LibraryCall *call) {
  if (call->routine != LIBRARY_CONVOLUTION) {
    return 1;
  }
  const LibraryConvolution *convolution = &call->convolution;
  int64_t group_features = convolution->input_features / convolution->groups;
  double work = (double)convolution->batch * (double)convolution->output_features * (double)group_features;
  for (int axis = 0; axis < convolution->rank; axis++) {
    work *= (double)convolution->output_sizes[axis] * (double)convolution->filter_sizes[axis];
  }
  return work >= LEAST_TUNED_WORK ? TUNED_CANDIDATES : 1;
}

typedef struct {
  Plans plans;
  const Bindings *bindings;
} Contest;

static Status issue_candidate(void *context, int candidate, Stream *stream, void *const *arguments,
                              void *workspace) {
  const Contest *contest = context;
  return run(contest->plans.items[candidate], contest->bindings, stream, arguments, workspace);
}

static Status choose_plan(const PreparedCall *prepared, Stream *stream, DnnGraph *graph, DnnCard card,
                          DnnDescriptor *out_plan) {
  Contest contest = {.bindings = &graph->bindings};
  TRY(plans_find(graph, card, candidates_wanted(prepared->call), &contest.plans));
  int choice = 0;
  if (contest.plans.count > 1) {
    Candidates candidates = {prepared, prepared->call->convolution.type, contest.plans.count,
                             .issue = issue_candidate, .context = &contest};
    FOR_EACH (plan, contest.plans) {
      candidates.workspace_bytes[plan_position] = plan_workspace_bytes(plan);
    }
    choice = tuning_choose(&candidates, stream);
  }
  FOR_EACH (plan, contest.plans) {
    if (plan_position != choice) {
      dnn.cudnnBackendDestroyDescriptor(plan);
    }
  }
  *out_plan = contest.plans.items[choice];
  return NULL;
}

static Status find_plan(PreparedCall *prepared, Stream *stream, DnnGraph *graph, DnnDescriptor *out_plan) {
  const Context *context = ((CudaDevice *)prepared->device)->layers.handle;
  DnnCard card = {context->handle};
  Digest key = plan_key(graph, &prepared->device->target);
  *out_plan = graph->status ? NULL : plan_restore(prepared->cache, key, card);
  if (!*out_plan) {
    TRY(choose_plan(prepared, stream, graph, card, out_plan));
    plan_store(prepared->cache, key, *out_plan);
  }
  return NULL;
}

static Status prepare(PreparedCall *prepared, Stream *stream) {
  USE_CONTEXT(stream->device);
  const char *advice = "without cuDNN it runs with the passes \"attention\" and \"convolutions\" disabled";
  TRY(status_context(start_context(&((CudaDevice *)prepared->device)->layers), "%s", advice));
  DnnGraph graph = describe(prepared->call);
  State state = {.bindings = graph.bindings};
  Status status = find_plan(prepared, stream, &graph, &state.plan);
  dnn_graph_destroy(&graph);
  TRY(status_context(status, "%s", advice));
  prepared->state = memcpy(memory_allocate(sizeof state), &state, sizeof state);
  prepared->workspace_bytes = state.bindings.scratch_bytes + plan_workspace_bytes(state.plan);
  return NULL;
}

static Status issue(const PreparedCall *prepared, Stream *stream, void *const *arguments, void *workspace) {
  const State *state = prepared->state;
  return run(state->plan, &state->bindings, stream, arguments, workspace);
}

static void release(PreparedCall *prepared) {
  USE_CONTEXT(prepared->device);
  State *state = prepared->state;
  dnn.cudnnBackendDestroyDescriptor(state->plan);
  memory_free(state);
}

// Even a plan that is in the cache, or that is left to be tuned, loads the parts of cuDNN that it needs. It
// takes no handle, since destroying one waits for the whole card.
static void precompile(const Target *target, const LibraryCall *call, KernelCache *cache) {
  int ordinal = cuda_has_dnn() ? cuda_enter_open_card(target) : -1;
  if (ordinal < 0) {
    return;
  }
  DnnGraph graph = describe(call);
  Digest key = plan_key(&graph, target);
  DnnCard card = dnn_describe_card(&graph, ordinal);
  DnnDescriptor plan = graph.status ? NULL : plan_restore(cache, key, card);
  if (!plan) {
    Plans plans;
    status_free(plans_find(&graph, card, 1, &plans));
    plan = plans.items[0];
    if (plan && (plans.is_compiled || candidates_wanted(call) == 1)) {
      plan_store(cache, key, plan);
    }
  }
  if (plan) {
    dnn.cudnnBackendDestroyDescriptor(plan);
  }
  dnn_graph_destroy(&graph);
  cuda_leave_open_card(ordinal);
}

const Routine cuda_layer = {prepare, issue, release, .precompile = precompile};
