// Turns a graph into plans that cuDNN can run, and keeps plans in the kernel cache. The context that the
// handle was made in must be current.
#pragma once

#include "device/cuda/dnn_graph.h"
#include "device/tuning.h"

typedef struct {
  int count;
  DnnDescriptor items[MOST_CANDIDATES]; // The caller destroys them.
  bool is_compiled;                     // The first was compiled just now, and is then the only one.
} Plans;

// Up to `wanted` plans, and at least one, best first by cuDNN's estimate. Each gives the same bits on every
// run, and sums in f32. Compiling one takes about as long as compiling all of a model's kernels.
Status plans_find(DnnGraph *graph, DnnHandle handle, int wanted, Plans *out_plans);

int64_t plan_workspace_bytes(DnnDescriptor plan);

// A digest of the graph, the target and cuDNN's version.
Digest plan_key(DnnGraph *graph, const Target *target);

// NULL if the cache has none that cuDNN accepts.
DnnDescriptor plan_restore(KernelCache *cache, Digest key, DnnHandle handle);
void plan_store(KernelCache *cache, Digest key, DnnDescriptor plan);
