// The CUDA driver's functions, loaded at run time.
#pragma once

#include <cuda.h>

#include "device/shared_library.h"

// Ends the file names of NVRTC and cuBLAS.
#if CUDA_VERSION >= 13000
#define CUDA_MAJOR_VERSION "13"
#elif CUDA_VERSION >= 12080
#define CUDA_MAJOR_VERSION "12"
#else
#error "Troupe needs version 12.8 or later of the CUDA Toolkit"
#endif

// clang-format off
#define DRIVER_SYMBOLS(X) \
  X(cuInit) X(cuDriverGetVersion) X(cuGetErrorName) X(cuGetErrorString) \
  X(cuDeviceGetCount) X(cuDeviceGet) X(cuDeviceGetName) X(cuDeviceGetAttribute) X(cuDeviceTotalMem) \
  X(cuDevicePrimaryCtxRetain) X(cuDevicePrimaryCtxRelease) X(cuCtxPushCurrent) X(cuCtxPopCurrent) \
  X(cuDeviceGetDevResource) X(cuDevSmResourceSplitByCount) X(cuDevResourceGenerateDesc) \
  X(cuDevicePrimaryCtxGetState) X(cuGreenCtxCreate) X(cuGreenCtxDestroy) X(cuCtxFromGreenCtx) \
  X(cuMemGetInfo) X(cuStreamGetCtx) \
  X(cuMemAlloc) X(cuMemFree) X(cuMemHostAlloc) X(cuMemFreeHost) X(cuMemcpyAsync) X(cuPointerGetAttribute) \
  X(cuStreamCreate) X(cuStreamDestroy) X(cuStreamSynchronize) X(cuStreamWaitEvent) X(cuLaunchHostFunc) \
  X(cuStreamQuery) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
  X(cuEventCreate) X(cuEventDestroy) X(cuEventRecord) X(cuEventQuery) X(cuEventSynchronize) \
  X(cuModuleLoadData) X(cuModuleUnload) X(cuModuleGetFunction) X(cuFuncLoad) X(cuFuncSetAttribute) \
  X(cuOccupancyMaxActiveBlocksPerMultiprocessor) X(cuLaunchKernel) \
  X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphGetNodes) X(cuGraphNodeGetType) X(cuGraphAddNode_v2) \
  X(cuGraphAddKernelNode) X(cuGraphAddDependencies_v2) X(cuGraphKernelNodeSetAttribute) \
  X(cuGraphMemcpyNodeGetParams) X(cuGraphAddChildGraphNode) \
  X(cuGraphConditionalHandleCreate) X(cuGraphInstantiateWithFlags) X(cuGraphExecDestroy) X(cuGraphLaunch) \
  X(cuGraphExecKernelNodeSetParams) X(cuGraphExecChildGraphNodeSetParams)
// clang-format on

typedef struct {
  DRIVER_SYMBOLS(SYMBOL_POINTER)
} Driver;

// Usable once `driver_start` has succeeded, as it has if a device is open.
extern Driver driver;

Status driver_start(void);

Status driver_status(CUresult result, const char *function);

// Calls one of the driver's functions, and gives a Status.
#define DRIVER(function, ...) driver_status(driver.function(__VA_ARGS__), #function)
