// Makes CUDA's driver fail on demand, by replacing entries of the table through which the platform calls it.
#include "tests/endurance/faults.h"

#if TROUPE_CUDA
#include "device/cuda/driver.h"

// Every argument of these functions is passed as an integer, and none has more than this many.
#define PARAMETERS                                                                                           \
  void *a, void *b, void *c, void *d, void *e, void *f, void *g, void *h, void *i, void *j, void *k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k
typedef CUresult AnyFunction(PARAMETERS);

// With how many objects each makes. Those that destroy, wait or tell of work in flight do not fail.
// clang-format off
#define FALLIBLE_FUNCTIONS(X) \
  X(cuDeviceGetCount, 0) X(cuDeviceGet, 0) X(cuDeviceGetName, 0) X(cuDeviceGetAttribute, 0) \
  X(cuDeviceTotalMem, 0) X(cuDevicePrimaryCtxRetain, 1) X(cuDeviceGetDevResource, 0) \
  X(cuDevResourceGenerateDesc, 0) X(cuGreenCtxCreate, 1) X(cuCtxFromGreenCtx, 0) X(cuMemAlloc, 1) \
  X(cuMemHostAlloc, 1) X(cuMemcpyAsync, 0) X(cuStreamCreate, 1) X(cuStreamWaitEvent, 0) X(cuLaunchHostFunc, 0) \
  X(cuStreamBeginCapture, 0) X(cuEventCreate, 1) X(cuEventRecord, 0) X(cuModuleLoadData, 1) \
  X(cuModuleGetFunction, 0) X(cuFuncLoad, 0) X(cuFuncSetAttribute, 0) X(cuLaunchKernel, 0) X(cuGraphCreate, 1) \
  X(cuGraphAddNode_v2, 0) X(cuGraphAddKernelNode, 0) X(cuGraphAddDependencies_v2, 0) \
  X(cuGraphKernelNodeSetAttribute, 0) X(cuGraphAddChildGraphNode, 0) X(cuGraphConditionalHandleCreate, 0) \
  X(cuGraphInstantiateWithFlags, 1) X(cuGraphLaunch, 0) X(cuGraphExecKernelNodeSetParams, 0) \
  X(cuGraphExecChildGraphNodeSetParams, 0)
#define COUNTED_FUNCTIONS(X) \
  X(cuStreamEndCapture, 1) X(cuDevicePrimaryCtxRelease, -1) X(cuGreenCtxDestroy, -1) X(cuMemFree, -1) \
  X(cuMemFreeHost, -1) X(cuStreamDestroy, -1) X(cuEventDestroy, -1) X(cuModuleUnload, -1) X(cuGraphDestroy, -1) \
  X(cuGraphExecDestroy, -1)
// clang-format on

static Driver original;

static CUresult count_made(CUresult result, int made) {
  count_platform_objects(result == CUDA_SUCCESS ? made : 0);
  return result;
}

#define CALL_ORIGINAL(name, made) count_made(((AnyFunction *)(void (*)(void))original.name)(ARGUMENTS), made)
#define DEFINE_FALLIBLE(name, made)                                                                          \
  static CUresult faulty_##name(PARAMETERS) {                                                                \
    return fault_strikes(FAULT_DRIVER_CALL, #name) ? CUDA_ERROR_OUT_OF_MEMORY : CALL_ORIGINAL(name, made);   \
  }
#define DEFINE_COUNTED(name, made)                                                                           \
  static CUresult faulty_##name(PARAMETERS) {                                                                \
    return CALL_ORIGINAL(name, made);                                                                        \
  }
#define REPLACE(name, made) driver.name = (__typeof__(driver.name))(void (*)(void))faulty_##name;

FALLIBLE_FUNCTIONS(DEFINE_FALLIBLE)
COUNTED_FUNCTIONS(DEFINE_COUNTED)

bool driver_faults_install(void) {
  if (driver.cuInit && !original.cuInit) {
    original = driver;
    FALLIBLE_FUNCTIONS(REPLACE)
    COUNTED_FUNCTIONS(REPLACE)
  }
  return driver.cuInit;
}
#else
bool driver_faults_install(void) {
  return false;
}
#endif
