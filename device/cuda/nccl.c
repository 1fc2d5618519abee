// An endpoint is a communicator that does not block, so that a wait for a peer can be given up.
//
// NCCL is no part of the CUDA Toolkit. The little of its interface that is used is declared here, so that
// building needs no copy of it. Every version from 2.14 on has this binary form.
#include "device/cuda/nccl.h"

#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "device/cuda/cuda.h"

typedef enum {
  NCCL_SUCCESS = 0,
  NCCL_SYSTEM_ERROR = 2,
  NCCL_REMOTE_ERROR = 6,
  NCCL_IN_PROGRESS = 7,
} NcclResult;

enum { NCCL_SUM = 0, NCCL_BYTE = 1, NCCL_INTERFACE_VERSION = 21400 };

static const unsigned NCCL_SETTINGS_MARK = 0xcafebeef;

// In the order of NCCL's numbers for them.
static const ElementType NCCL_TYPES[] = {TYPE_S8,  TYPE_U8,  TYPE_S32, TYPE_U32, TYPE_S64,
                                         TYPE_U64, TYPE_F16, TYPE_F32, TYPE_F64, TYPE_BF16};

// NCCL gives the fields of later versions their defaults.
typedef struct {
  size_t size;
  unsigned mark;
  unsigned version;
  int blocks;
} NcclSettings;

typedef struct Communicator Communicator;

typedef NcclResult NcclSum(const void *source, void *destination, size_t count, int type, int operation,
                           Communicator *communicator, CUstream stream);
typedef NcclResult NcclParcel(void *address, size_t count, int type, int peer, Communicator *communicator,
                              CUstream stream);

// Never defined: they give the table its types.
NcclResult ncclGetUniqueId(Ticket *ticket);
NcclResult ncclCommInitRankConfig(Communicator **communicator, int size, Ticket ticket, int rank,
                                  NcclSettings *settings);
NcclResult ncclCommGetAsyncError(Communicator *communicator, NcclResult *result);
NcclResult ncclCommDestroy(Communicator *communicator);
NcclResult ncclCommAbort(Communicator *communicator);
const char *ncclGetErrorString(NcclResult result);
const char *ncclGetLastError(Communicator *communicator);
NcclResult ncclGroupStart(void);
NcclResult ncclGroupEnd(void);
NcclResult ncclAllGather(const void *source, void *destination, size_t count, int type,
                         Communicator *communicator, CUstream stream);
NcclSum ncclAllReduce, ncclReduceScatter;
NcclParcel ncclSend, ncclRecv;

// clang-format off
#define NCCL_SYMBOLS(X) \
  X(ncclGetUniqueId) X(ncclCommInitRankConfig) X(ncclCommGetAsyncError) X(ncclCommDestroy) X(ncclCommAbort) \
  X(ncclGetErrorString) X(ncclGetLastError) X(ncclGroupStart) X(ncclGroupEnd) \
  X(ncclAllGather) X(ncclAllReduce) X(ncclReduceScatter) X(ncclSend) X(ncclRecv)
// clang-format on

static struct { NCCL_SYMBOLS(SYMBOL_POINTER) } nccl;

static SharedLibrary library = SHARED_LIBRARY("libnccl.so.2", NCCL_SYMBOLS, nccl);

typedef struct {
  Endpoint base;
  Communicator *communicator;
} NcclEndpoint;

static Communicator *communicator_of(Endpoint *endpoint) {
  return ((NcclEndpoint *)endpoint)->communicator;
}

static Status nccl_status(NcclResult result) {
  if (result == NCCL_SUCCESS || result == NCCL_IN_PROGRESS) {
    return NULL;
  }
  bool is_lost = result == NCCL_SYSTEM_ERROR || result == NCCL_REMOTE_ERROR;
  const char *detail = nccl.ncclGetLastError(NULL);
  return status_error(is_lost ? STATUS_UNAVAILABLE : STATUS_INTERNAL, "NCCL: %s%s%s",
                      nccl.ncclGetErrorString(result), *detail ? ": " : "", detail);
}

static Status start(void) {
  const char *setting = getenv("TROUPE_NCCL");
  if (setting && strcmp(setting, "0") == 0) {
    return status_error(STATUS_UNAVAILABLE, "TROUPE_NCCL is 0");
  }
  return shared_library_load(&library);
}

// -1 for a type that NCCL does not have.
static int type_number(ElementType type) {
  for (int number = 0; number < COUNT_OF(NCCL_TYPES); number++) {
    if (NCCL_TYPES[number] == type) {
      return number;
    }
  }
  return -1;
}

static bool can_sum(ElementType type) {
  return type_number(type) >= 0;
}

static Status create_ticket(Device *device, Ticket *out_ticket) {
  USE_CONTEXT(device);
  return nccl_status(nccl.ncclGetUniqueId(out_ticket));
}

static Status connect(Device *device, const Ticket *ticket, int rank, int size, Endpoint **out_endpoint) {
  USE_CONTEXT(device);
  NcclSettings settings = {sizeof settings, NCCL_SETTINGS_MARK, NCCL_INTERFACE_VERSION, .blocks = false};
  Communicator *communicator = NULL;
  TRY(nccl_status(nccl.ncclCommInitRankConfig(&communicator, size, *ticket, rank, &settings)));
  NcclEndpoint *endpoint = memory_allocate(sizeof *endpoint);
  *endpoint = (NcclEndpoint){{device}, communicator};
  *out_endpoint = &endpoint->base;
  return NULL;
}

// A group remembers the failures of its calls, and its end reports them.
static NcclResult enqueue_parcels(Communicator *communicator, CUstream stream, const Collective *collective) {
  nccl.ncclGroupStart();
  FOR_EACH (parcel, collective->parcels) {
    NcclParcel *pass = parcel.is_sent ? nccl.ncclSend : nccl.ncclRecv;
    pass(parcel.address, (size_t)collective->row_bytes, NCCL_BYTE, parcel.peer, communicator, stream);
  }
  return nccl.ncclGroupEnd();
}

static Status enqueue(Endpoint *endpoint, Stream *stream, const Collective *collective) {
  USE_CONTEXT(endpoint->device);
  Communicator *communicator = communicator_of(endpoint);
  size_t bytes = (size_t)collective->row_bytes;
  if (collective->kind == COLLECTIVE_PARCELS) {
    return nccl_status(enqueue_parcels(communicator, cuda_stream(stream), collective));
  }
  if (collective->kind == COLLECTIVE_ALL_GATHER) {
    return nccl_status(nccl.ncclAllGather(collective->source, collective->destination, bytes, NCCL_BYTE,
                                          communicator, cuda_stream(stream)));
  }
  NcclSum *sum = collective->kind == COLLECTIVE_ALL_REDUCE ? nccl.ncclAllReduce : nccl.ncclReduceScatter;
  return nccl_status(sum(collective->source, collective->destination, bytes / type_bytes(collective->type),
                         type_number(collective->type), NCCL_SUM, communicator, cuda_stream(stream)));
}

// It makes no CUDA call: those stall behind a module load, which waits for the kernel that waits for a peer.
static Status check(Endpoint *endpoint, bool *out_is_ready) {
  NcclResult state = NCCL_SUCCESS;
  TRY(nccl_status(nccl.ncclCommGetAsyncError(communicator_of(endpoint), &state)));
  *out_is_ready = state == NCCL_SUCCESS;
  return nccl_status(state);
}

static void disconnect(Endpoint *endpoint) {
  nccl.ncclCommDestroy(communicator_of(endpoint));
  memory_free(endpoint);
}

static void abandon(Endpoint *endpoint) {
  nccl.ncclCommAbort(communicator_of(endpoint));
  memory_free(endpoint);
}

const Network nccl_network = {start, can_sum, create_ticket, connect, enqueue, check, disconnect, abandon};
