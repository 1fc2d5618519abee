// Turns a graph into plans that cuDNN can run, and keeps plans in the kernel cache. The card's context must
// be current.
#pragma once

#include "device/cuda/dnn_graph.h"
#include "device/tuning.h"

// The card that a plan is for, by one of the two. A plan runs only if it was made with a handle.
typedef struct {
  DnnHandle handle;
  DnnDescriptor properties;
} DnnCard;

// The graph owns the description.
DnnCard dnn_describe_card(DnnGraph *graph, int ordinal);

typedef struct {
  int count;
  DnnDescriptor items[MOST_CANDIDATES]; // The caller destroys them.
  bool is_compiled;                     // The first was compiled just now, and is then the only one.
} Plans;

// Up to `wanted` plans, and at least one, best first by cuDNN's estimate. Each gives the same bits on every
// run, and sums in f32. Compiling one takes about as long as compiling all of a model's kernels.
Status plans_find(DnnGraph *graph, DnnCard card, int wanted, Plans *out_plans);

int64_t plan_workspace_bytes(DnnDescriptor plan);

// A digest of the graph, the target and cuDNN's version.
Digest plan_key(DnnGraph *graph, const Target *target);

// NULL if the cache has none that cuDNN accepts.
DnnDescriptor plan_restore(KernelCache *cache, Digest key, DnnCard card);
void plan_store(KernelCache *cache, Digest key, DnnDescriptor plan);
