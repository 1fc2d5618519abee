#include "device/cuda/graph.h"

#include <string.h>

#include "base/integers.h"
#include "device/cuda/capture.h"
#include "device/cuda/support_kernels.h"
#include "device/dependencies.h"

enum {
  KERNEL_PATCH_NANOSECONDS = 200,
  CALL_PATCH_NANOSECONDS = 4500,
  MOST_NUMBERS = 3,
};

// A node that holds addresses.
typedef struct {
  CUgraphNode handle;
  const Span *spans;
  int span_count;
  void **words; // The spans' addresses, and for a support kernel its numbers.
  CUDA_KERNEL_NODE_PARAMS launch;
  const PreparedCall *call; // For a child graph; NULL for a kernel.
} Node;

struct Graph {
  Arena *arena;
  const Script *script;
  void *clock;
  CUgraph root;
  CUgraphExec instance;
  VECTOR(Node) nodes;
  bool has_bases;
  void **bases;
  int64_t *base_costs; // What it takes to patch the nodes that use each.
};

// Where a new node goes.
typedef struct {
  Graph *graph;
  Stream *stream;
  CUgraph parent;
  VECTOR(CUgraphNode) after;
  bool overlaps; // The new kernel may start before the one kernel that it comes after has ended.
} Place;

typedef struct {
  uint64_t items[MOST_NUMBERS];
} Numbers;

// Returns whether any has changed.
static bool update_addresses(Node *node, void *const *bases) {
  bool changed = false;
  for (int position = 0; position < node->span_count; position++) {
    void *address = span_address(node->spans[position], bases);
    changed |= node->words[position] != address;
    node->words[position] = address;
  }
  return changed;
}

static Node start_node(Graph *graph, const Span *spans, int span_count, int64_t patch_cost) {
  Node node = {.spans = arena_copy(graph->arena, spans, span_count * sizeof *spans),
               .span_count = span_count,
               .words = ARENA_NEW(graph->arena, void *, span_count + MOST_NUMBERS)};
  update_addresses(&node, graph->bases);
  for (int position = 0; position < span_count; position++) {
    graph->base_costs[spans[position].base] += patch_cost;
  }
  return node;
}

static Status add_launch(const Place *place, Node node, CUgraphNode *out_handle) {
  node.launch.gridDimY = node.launch.gridDimZ = node.launch.blockDimY = node.launch.blockDimZ = 1;
  node.launch.kernelParams = arena_copy(place->graph->arena, (const void *)&node.words, sizeof node.words);
  TRY(DRIVER(cuGraphAddKernelNode, &node.handle, place->parent, place->after.items,
             place->overlaps ? 0 : place->after.count, &node.launch));
  if (place->overlaps) {
    CUgraphEdgeData edge = {.from_port = CU_GRAPH_KERNEL_NODE_PORT_PROGRAMMATIC,
                            .type = CU_GRAPH_DEPENDENCY_TYPE_PROGRAMMATIC};
    TRY(DRIVER(cuGraphAddDependencies_v2, place->parent, place->after.items, &node.handle, &edge, 1));
  }
  VECTOR_PUSH(place->graph->arena, place->graph->nodes, node);
  *out_handle = node.handle;
  return NULL;
}

static Status add_kernel(const Place *place, const Command *command, CUgraphNode *out_handle) {
  const Kernel *kernel = command->launch.kernel;
  Node node = start_node(place->graph, command->spans.items, command->spans.count, KERNEL_PATCH_NANOSECONDS);
  node.launch = (CUDA_KERNEL_NODE_PARAMS){.func = command->launch.entry,
                                          .gridDimX = kernel->blocks,
                                          .blockDimX = kernel->threads,
                                          .sharedMemBytes = kernel->shared_bytes};
  TRY(add_launch(place, node, out_handle));
  if (kernel->cluster_blocks > 1) {
    CUkernelNodeAttrValue value = {.clusterDim = {kernel->cluster_blocks, 1, 1}};
    TRY(DRIVER(cuGraphKernelNodeSetAttribute, *out_handle, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value));
  }
  if (kernel->cooperative) {
    CUkernelNodeAttrValue value = {.cooperative = 1};
    TRY(DRIVER(cuGraphKernelNodeSetAttribute, *out_handle, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value));
  }
  return NULL;
}

typedef struct {
  const char *name;
  const Span *spans;
  int span_count;
  Numbers numbers;
  int64_t threads;
} SupportLaunch;

static Status add_support(const Place *place, SupportLaunch support, CUgraphNode *out_handle) {
  Node node = start_node(place->graph, support.spans, support.span_count, KERNEL_PATCH_NANOSECONDS);
  memcpy((void *)(node.words + node.span_count), &support.numbers, sizeof support.numbers);
  node.launch.gridDimX = smaller(divide_up(support.threads, SUPPORT_THREADS), MOST_SUPPORT_BLOCKS);
  node.launch.blockDimX = smaller(support.threads, SUPPORT_THREADS);
  TRY(DRIVER(cuModuleGetFunction, &node.launch.func, place->graph->script->support, support.name));
  return add_launch(place, node, out_handle);
}

// Copies and fills are kernels too, which start sooner than the driver's nodes and are patched like the rest.
static Status add_move(const Place *place, const Command *command, CUgraphNode *out_handle) {
  const Span *spans = command->spans.items;
  bool is_copy = command->kind == COMMAND_COPY;
  int64_t unit = common_divisor(spans[0].offset, SUPPORT_WIDEST_UNIT);
  if (is_copy) {
    unit = common_divisor(spans[1].offset, unit);
  }
  if (unit < SUPPORT_WIDEST_UNIT) {
    unit = is_copy && unit >= 4 ? 4 : 1;
  }
  SupportLaunch support = {is_copy ? "support_copy" : "support_fill",
                           spans,
                           command->spans.count,
                           {{spans[0].size, unit, is_copy ? 0 : command->fill}},
                           divide_up(spans[0].size, unit)};
  return add_support(place, support, out_handle);
}

// A graph whose nodes form a line launches much sooner than one with a copy for each row side by side.
static Status add_gather(const Place *place, const Command *command, CUgraphNode *out_handle) {
  Span spans[1 + MOST_GATHERED_ROWS] = {0};
  int64_t unit = sizeof(uint32_t);
  for (int position = 0; position < COUNT_OF(spans); position++) {
    spans[position] = command->spans.items[smaller(position, command->spans.count - 1)];
    unit = (spans[position].offset | spans[position].size) % unit ? 1 : unit;
  }
  Numbers numbers = {{spans[1].size, unit, command->spans.count - 1}};
  return add_support(place,
                     (SupportLaunch){"support_gather", spans, COUNT_OF(spans), numbers, spans[0].size / unit},
                     out_handle);
}

static Status add_call(const Place *place, const Command *command, CUgraphNode *out_handle) {
  Graph *graph = place->graph;
  Node node = start_node(graph, command->spans.items, command->spans.count, CALL_PATCH_NANOSECONDS);
  node.call = command->call;
  CUgraph captured = NULL;
  TRY(capture_call(place->stream, node.call, graph->has_bases ? node.words : NULL, &captured));
  Status status = DRIVER(cuGraphAddChildGraphNode, &node.handle, place->parent, place->after.items,
                         place->after.count, captured);
  driver.cuGraphDestroy(captured);
  VECTOR_PUSH(graph->arena, graph->nodes, node);
  *out_handle = node.handle;
  return status;
}

static Status add_commands(Place *place, Commands commands);

static Status end_turn(const Place *body_end, const Command *loop, Numbers numbers) {
  Span spans[] = {loop->spans.items[0], {.base = CONTROL_BASE}};
  CUgraphNode handle = NULL;
  return add_support(body_end, (SupportLaunch){"support_end_turn", spans, COUNT_OF(spans), numbers, 1},
                     &handle);
}

// A support kernel sets the condition, and the conditional node follows it.
static Status add_conditional(const Place *place, const Command *command, CUgraphNode *out_handle) {
  bool is_loop = command->kind == COMMAND_LOOP;
  CUcontext context = ((CudaDevice *)place->stream->device)->context;
  CUgraphConditionalHandle condition = 0;
  TRY(DRIVER(cuGraphConditionalHandleCreate, &condition, place->parent, context, 0, 0));
  Numbers numbers = {{condition, command->bodies.count}};
  if (is_loop) {
    numbers =
        (Numbers){{condition, (uintptr_t)place->graph->clock, command->yields ? LOOP_TURN_NANOSECONDS : 0}};
  }
  CUgraphNode setter = NULL;
  TRY(add_support(
      place,
      (SupportLaunch){is_loop ? "support_enter_loop" : "support_choose", command->spans.items, 1, numbers, 1},
      &setter));
  CUgraphNodeParams node;
  memset(&node, 0, sizeof node); // The driver wants every unused byte to be zero.
  node.type = CU_GRAPH_NODE_TYPE_CONDITIONAL;
  node.conditional.handle = condition;
  node.conditional.type = is_loop ? CU_GRAPH_COND_TYPE_WHILE : CU_GRAPH_COND_TYPE_SWITCH;
  node.conditional.size = command->bodies.count;
  node.conditional.ctx = context;
  TRY(DRIVER(cuGraphAddNode_v2, out_handle, place->parent, &setter, NULL, 1, &node));
  FOR_EACH (body, command->bodies) {
    Place inside = {place->graph, place->stream, node.conditional.phGraph_out[body_position]};
    TRY(add_commands(&inside, body));
    TRY(is_loop ? end_turn(&inside, command, numbers) : NULL);
  }
  return NULL;
}

static Status add_command(const Place *place, const Command *command, CUgraphNode *out_handle) {
  switch (command->kind) {
  case COMMAND_KERNEL:
    return add_kernel(place, command, out_handle);
  case COMMAND_COPY:
  case COMMAND_FILL:
    return add_move(place, command, out_handle);
  case COMMAND_GATHER:
    return add_gather(place, command, out_handle);
  case COMMAND_LIBRARY:
    return add_call(place, command, out_handle);
  case COMMAND_LOOP:
  case COMMAND_BRANCH:
    break;
  }
  return add_conditional(place, command, out_handle);
}

static bool may_overlap(const Place *place, Commands commands, int position, Predecessors predecessors) {
  enum { FIRST_ARCHITECTURE = 90 };
  const Command *command = &commands.items[position];
  if (predecessors.count != 1 || command->kind != COMMAND_KERNEL || !command->launch.kernel->starts_early) {
    return false;
  }
  const Command *before = &commands.items[predecessors.items[0]];
  return before->kind == COMMAND_KERNEL && !before->launch.kernel->cooperative &&
         cuda_target_version(&place->stream->device->target) >= FIRST_ARCHITECTURE;
}

// Fills an empty graph, and leaves `place` after all of it.
static Status add_commands(Place *place, Commands commands) {
  Arena *arena = place->graph->arena;
  const Predecessors *predecessors = find_predecessors(arena, commands);
  CUgraphNode *handles = ARENA_NEW(arena, CUgraphNode, commands.count);
  bool *is_awaited = ARENA_NEW(arena, bool, commands.count);
  for (int position = 0; position < commands.count; position++) {
    FOR_EACH (predecessor, predecessors[position]) {
      VECTOR_PUSH(arena, place->after, handles[predecessor]);
      is_awaited[predecessor] = true;
    }
    place->overlaps = may_overlap(place, commands, position, predecessors[position]);
    TRY(add_command(place, &commands.items[position], &handles[position]));
    place->after.count = 0;
    place->overlaps = false;
  }
  for (int position = 0; position < commands.count; position++) {
    if (!is_awaited[position]) {
      VECTOR_PUSH(arena, place->after, handles[position]);
    }
  }
  return NULL;
}

static Status instantiate(Stream *stream, Graph *graph) {
  TRY(DRIVER(cuGraphCreate, &graph->root, 0));
  TRY(add_commands(&(Place){graph, stream, graph->root}, graph->script->commands));
  return DRIVER(cuGraphInstantiateWithFlags, &graph->instance, graph->root, 0);
}

static void keep_bases(Graph *graph, void *const *bases) {
  memcpy((void *)graph->bases, (const void *)bases, graph->script->base_count * sizeof *bases);
  graph->has_bases = true;
}

Status graph_create(Stream *stream, const Script *script, void *clock, void *const *bases,
                    Graph **out_graph) {
  Arena *arena = arena_create();
  Graph *graph = ARENA_NEW(arena, Graph, 1);
  *graph = (Graph){arena, script, clock, .bases = ARENA_NEW(arena, void *, script->base_count),
                   .base_costs = ARENA_NEW(arena, int64_t, script->base_count)};
  if (bases) {
    keep_bases(graph, bases);
  }
  Status status = instantiate(stream, graph);
  if (status) {
    graph_destroy(graph);
    return status;
  }
  *out_graph = graph;
  return NULL;
}

static Status patch_node(Stream *stream, const Graph *graph, const Node *node) {
  if (!node->call) {
    return DRIVER(cuGraphExecKernelNodeSetParams, graph->instance, node->handle, &node->launch);
  }
  CUgraph captured = NULL;
  TRY(capture_call(stream, node->call, node->words, &captured));
  Status status = DRIVER(cuGraphExecChildGraphNodeSetParams, graph->instance, node->handle, captured);
  driver.cuGraphDestroy(captured);
  return status;
}

Status graph_patch(Stream *stream, Graph *graph, void *const *bases) {
  for (Node *node = graph->nodes.items; node < graph->nodes.items + graph->nodes.count; node++) {
    if (update_addresses(node, bases) || !graph->has_bases) {
      TRY(patch_node(stream, graph, node));
    }
  }
  keep_bases(graph, bases);
  return NULL;
}

int64_t graph_patch_cost(const Graph *graph, void *const *bases) {
  int64_t cost = 0;
  for (int base = 0; base < graph->script->base_count; base++) {
    cost += graph->has_bases && graph->bases[base] == bases[base] ? 0 : graph->base_costs[base];
  }
  return cost;
}

Status graph_launch(Stream *stream, Graph *graph) {
  return DRIVER(cuGraphLaunch, graph->instance, cuda_stream(stream));
}

void graph_destroy(Graph *graph) {
  if (graph->instance) {
    driver.cuGraphExecDestroy(graph->instance);
  }
  if (graph->root) {
    driver.cuGraphDestroy(graph->root);
  }
  arena_destroy(graph->arena);
}
