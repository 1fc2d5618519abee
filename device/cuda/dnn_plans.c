#include "device/cuda/dnn_plans.h"

#include "base/integers.h"
#include "base/memory.h"
#include "device/cuda/cuda.h"

enum { MOST_CONFIGURATIONS = 48, MOST_NOTES = 32 };

// Further candidates may need this much more workspace than the first.
#define MOST_EXTRA_WORKSPACE_BYTES ((int64_t)32 << 20)

// Winograd's and Fourier's methods are less accurate, and spread a NaN beyond its windows.
enum {
  UNWANTED_NOTES = 1 << DNN_NUMERICAL_NOTE_NONDETERMINISTIC | 1 << DNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS |
                   1 << DNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION | 1 << DNN_NUMERICAL_NOTE_FFT |
                   1 << DNN_NUMERICAL_NOTE_WINOGRAD
};

DnnCard dnn_describe_card(DnnGraph *graph, int ordinal) {
  DnnDescriptor properties = dnn_begin(graph, DNN_BACKEND_DEVICEPROP_DESCRIPTOR);
  dnn_set_number(graph, properties, DNN_ATTR_DEVICEPROP_DEVICE_ID, DNN_TYPE_INT32, ordinal);
  return (DnnCard){.properties = dnn_finish(graph, properties)};
}

static DnnDescriptor finish_operations(DnnGraph *graph, DnnCard card) {
  DnnDescriptor operations = dnn_begin(graph, DNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR);
  if (card.handle) {
    dnn_set(graph, operations, DNN_ATTR_OPERATIONGRAPH_HANDLE, DNN_TYPE_HANDLE, 1, (void *)&card.handle);
  }
  dnn_set(graph, operations, DNN_ATTR_OPERATIONGRAPH_OPS, DNN_TYPE_BACKEND_DESCRIPTOR,
          graph->operations.count, (void *)graph->operations.items);
  return dnn_finish(graph, operations);
}

// Returns how many there are. The graph owns them.
static int list_configurations(DnnGraph *graph, DnnCard card, DnnDescriptor operations, int mode,
                               DnnDescriptor *out_list) {
  DnnDescriptor heuristics = dnn_begin(graph, DNN_BACKEND_ENGINEHEUR_DESCRIPTOR);
  dnn_set_descriptor(graph, heuristics, DNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, operations);
  dnn_set_number(graph, heuristics, DNN_ATTR_ENGINEHEUR_MODE, DNN_TYPE_HEUR_MODE, mode);
  if (card.properties) {
    dnn_set_descriptor(graph, heuristics, DNN_ATTR_ENGINEHEUR_DEVICEPROP, card.properties);
  }
  for (int position = 0; position < MOST_CONFIGURATIONS; position++) {
    out_list[position] = dnn_begin(graph, DNN_BACKEND_ENGINECFG_DESCRIPTOR);
  }
  int64_t count = 0;
  bool failed =
      graph->status || dnn.cudnnBackendFinalize(heuristics) ||
      dnn.cudnnBackendGetAttribute(heuristics, DNN_ATTR_ENGINEHEUR_RESULTS, DNN_TYPE_BACKEND_DESCRIPTOR,
                                   MOST_CONFIGURATIONS, &count, (void *)out_list);
  return failed ? 0 : (int)smaller(count, MOST_CONFIGURATIONS);
}

// A bit for each note. An engine that does not answer has them all.
static unsigned notes_of(DnnDescriptor engine, int name, int type) {
  int notes[MOST_NOTES];
  int64_t count = 0;
  if (dnn.cudnnBackendGetAttribute(engine, name, type, 0, &count, NULL) || count > MOST_NOTES ||
      (count && dnn.cudnnBackendGetAttribute(engine, name, type, count, &count, notes))) {
    return ~0U;
  }
  unsigned bits = 0;
  for (int position = 0; position < count; position++) {
    bits |= notes[position] < MOST_NOTES ? 1U << notes[position] : 0;
  }
  return bits;
}

// From a configuration, or from a plan's saved form. NULL if cuDNN refuses.
static DnnDescriptor make_plan(DnnCard card, int name, int type, int64_t count, const void *source) {
  DnnDescriptor plan = NULL;
  if (dnn.cudnnBackendCreateDescriptor(DNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR, &plan)) {
    return NULL;
  }
  int refusal = card.handle
                    ? dnn.cudnnBackendSetAttribute(plan, DNN_ATTR_EXECUTION_PLAN_HANDLE, DNN_TYPE_HANDLE, 1,
                                                   (void *)&card.handle)
                    : dnn.cudnnBackendSetAttribute(plan, DNN_ATTR_EXECUTION_PLAN_DEVICEPROP,
                                                   DNN_TYPE_BACKEND_DESCRIPTOR, 1, (void *)&card.properties);
  if (refusal || dnn.cudnnBackendSetAttribute(plan, name, type, count, source) ||
      dnn.cudnnBackendFinalize(plan)) {
    dnn.cudnnBackendDestroyDescriptor(plan);
    return NULL;
  }
  return plan;
}

static void try_configuration(DnnGraph *graph, DnnCard card, DnnDescriptor configuration, Plans *plans) {
  DnnDescriptor engine = dnn_begin(graph, DNN_BACKEND_ENGINE_DESCRIPTOR);
  int64_t count = 0;
  if (!engine || dnn.cudnnBackendGetAttribute(configuration, DNN_ATTR_ENGINECFG_ENGINE,
                                              DNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, (void *)&engine)) {
    return;
  }
  unsigned unwanted = UNWANTED_NOTES | graph->forbids_tensor_cores << DNN_NUMERICAL_NOTE_TENSOR_CORE;
  bool is_compiled = notes_of(engine, DNN_ATTR_ENGINE_BEHAVIOR_NOTE, DNN_TYPE_BEHAVIOR_NOTE) &
                     1 << DNN_BEHAVIOR_NOTE_RUNTIME_COMPILATION;
  if ((notes_of(engine, DNN_ATTR_ENGINE_NUMERICAL_NOTE, DNN_TYPE_NUMERICAL_NOTE) & unwanted) ||
      (is_compiled && plans->count)) {
    return;
  }
  DnnDescriptor plan = make_plan(card, DNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG, DNN_TYPE_BACKEND_DESCRIPTOR, 1,
                                 (void *)&configuration);
  if (plan && plans->count &&
      plan_workspace_bytes(plan) > plan_workspace_bytes(plans->items[0]) + MOST_EXTRA_WORKSPACE_BYTES) {
    dnn.cudnnBackendDestroyDescriptor(plan);
  } else if (plan) {
    plans->items[plans->count++] = plan;
    plans->is_compiled = is_compiled;
  }
}

Status plans_find(DnnGraph *graph, DnnCard card, int wanted, Plans *out_plans) {
  static const int MODES[] = {DNN_HEUR_MODE_A, DNN_HEUR_MODE_FALLBACK};
  *out_plans = (Plans){0};
  // cuDNN asks the system for NVRTC by name, which finds none in a wheel unless it is loaded.
  status_free(cuda_load_compiler(&(int){0}, &(int){0}));
  DnnDescriptor operations = finish_operations(graph, card);
  for (int mode = 0; mode < COUNT_OF(MODES) && !out_plans->count; mode++) {
    DnnDescriptor configurations[MOST_CONFIGURATIONS];
    int count = list_configurations(graph, card, operations, MODES[mode], configurations);
    for (int position = 0; position < count && out_plans->count < wanted && !out_plans->is_compiled;
         position++) {
      try_configuration(graph, card, configurations[position], out_plans);
    }
  }
  if (out_plans->count) {
    return NULL;
  }
  Status failure = graph->status;
  graph->status = NULL;
  return failure ? failure : status_error(STATUS_UNSUPPORTED, "cuDNN has no deterministic algorithm for it");
}

int64_t plan_workspace_bytes(DnnDescriptor plan) {
  int64_t bytes = 0;
  int64_t count = 0;
  dnn.cudnnBackendGetAttribute(plan, DNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE, DNN_TYPE_INT64, 1, &count,
                               &bytes);
  return bytes;
}

Digest plan_key(DnnGraph *graph, const Target *target) {
  text_append(&graph->signature, "\ncuDNN %zu, %s, %d processors, tensor cores %d", dnn.cudnnGetVersion(),
              target->architecture, target->processors, !graph->forbids_tensor_cores);
  return digest_of(graph->signature.bytes, graph->signature.length);
}

DnnDescriptor plan_restore(KernelCache *cache, Digest key, DnnCard card) {
  Binary *saved = kernel_cache_find(cache, key);
  DnnDescriptor plan = saved ? make_plan(card, DNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION, DNN_TYPE_CHAR,
                                         (int64_t)saved->code_size, binary_code(saved))
                             : NULL;
  binary_release(saved);
  return plan;
}

void plan_store(KernelCache *cache, Digest key, DnnDescriptor plan) {
  int name = DNN_ATTR_EXECUTION_PLAN_JSON_REPRESENTATION;
  int64_t size = 0;
  if (dnn.cudnnBackendGetAttribute(plan, name, DNN_TYPE_CHAR, 0, &size, NULL)) {
    return;
  }
  char *saved = memory_allocate(size);
  if (!dnn.cudnnBackendGetAttribute(plan, name, DNN_TYPE_CHAR, size, &size, saved)) {
    kernel_cache_put(cache, key, saved, size);
  }
  memory_free(saved);
}
