#include "device/cuda/capture.h"

#include "base/integers.h"
#include "base/memory.h"
#include "device/memory.h"

static Status capture_at(Stream *stream, const PreparedCall *call, void *const *arguments,
                         CUgraph *out_graph) {
  TRY(DRIVER(cuStreamBeginCapture, cuda_stream(stream), CU_STREAM_CAPTURE_MODE_RELAXED));
  Status status = call->routine->issue(call, stream, arguments, arguments[call->argument_count]);
  *out_graph = NULL;
  CUresult ending = driver.cuStreamEndCapture(cuda_stream(stream), out_graph);
  if (status && *out_graph) {
    driver.cuGraphDestroy(*out_graph);
  }
  return status ? status : driver_status(ending, "cuStreamEndCapture");
}

// The driver checks the addresses of copies and fills, so the memory has to exist.
static Status capture_at_scratch(Stream *stream, const PreparedCall *call, CUgraph *out_graph) {
  int64_t size = call->workspace_bytes;
  for (int position = 0; position < call->argument_count; position++) {
    size = larger(size, call->argument_bytes[position]);
  }
  Allocation *scratch = NULL;
  TRY(device_allocate(stream->device, MEMORY_DEVICE, size + 2L * ALLOCATION_ALIGNMENT * MAX_CALL_ARGUMENTS,
                      &scratch));
  void *arguments[MAX_CALL_ARGUMENTS + 1] = {0};
  for (int position = 0; position < call->argument_count; position++) {
    arguments[position] =
        (char *)scratch->address + (int64_t)position * ALLOCATION_ALIGNMENT + call->alignments[position];
  }
  arguments[call->argument_count] = scratch->address;
  Status status = capture_at(stream, call, arguments, out_graph);
  device_free(scratch);
  return status;
}

Status capture_call(Stream *stream, const PreparedCall *call, void *const *arguments, CUgraph *out_graph) {
  return arguments ? capture_at(stream, call, arguments, out_graph)
                   : capture_at_scratch(stream, call, out_graph);
}

static bool is_on_device(CUmemorytype type, CUdeviceptr address) {
  if (type == CU_MEMORYTYPE_UNIFIED) {
    driver.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE, address);
  }
  return type == CU_MEMORYTYPE_DEVICE;
}

// Whether a loop's body may hold it, and it reads nothing of the host's that may be gone by then.
static bool is_replayable(CUgraphNode node) {
  CUgraphNodeType type = CU_GRAPH_NODE_TYPE_HOST;
  driver.cuGraphNodeGetType(node, &type);
  if (type == CU_GRAPH_NODE_TYPE_MEMCPY) {
    CUDA_MEMCPY3D copy;
    return driver.cuGraphMemcpyNodeGetParams(node, &copy) == CUDA_SUCCESS &&
           is_on_device(copy.srcMemoryType, copy.srcDevice) &&
           is_on_device(copy.dstMemoryType, copy.dstDevice);
  }
  return type == CU_GRAPH_NODE_TYPE_KERNEL || type == CU_GRAPH_NODE_TYPE_MEMSET ||
         type == CU_GRAPH_NODE_TYPE_EMPTY;
}

static bool are_all_replayable(CUgraph graph) {
  size_t count = 0;
  driver.cuGraphGetNodes(graph, NULL, &count);
  CUgraphNode *nodes = (CUgraphNode *)memory_allocate(count * sizeof(CUgraphNode));
  bool replayable = !count || driver.cuGraphGetNodes(graph, nodes, &count) == CUDA_SUCCESS;
  for (size_t position = 0; replayable && position < count; position++) {
    replayable = is_replayable(nodes[position]);
  }
  memory_free((void *)nodes);
  return replayable;
}

// What a solver enqueues depends on its version and on the sizes, so only a trial can tell.
bool cuda_can_record(Stream *stream, const PreparedCall *call) {
  if (call->call->routine == LIBRARY_MATRIX_PRODUCT) {
    return true;
  }
  USE_CONTEXT(stream->device);
  CUgraph graph = NULL;
  Status status = capture_at_scratch(stream, call, &graph);
  if (status) {
    status_free(status);
    return false;
  }
  bool replayable = are_all_replayable(graph);
  driver.cuGraphDestroy(graph);
  return replayable;
}
