/* SPDX-License-Identifier: MIT */
/* The HIP calls that the engine makes, on the CUDA driver API. Both number their errors alike. */
#ifndef WEFT_HIP_NVIDIA_H
#define WEFT_HIP_NVIDIA_H

#include <cuda.h>
#include <stddef.h>

#define WEFT_HIP_GRAPH_VERSION 11040
#define WEFT_HIP_CAPTURES_MUTUAL_WAITS 1

typedef CUresult hipError_t;
typedef CUevent hipEvent_t;
typedef CUfunction hipFunction_t;
typedef CUgraph hipGraph_t;
typedef CUgraphExec hipGraphExec_t;
typedef CUmodule hipModule_t;
typedef CUstream hipStream_t;

typedef struct {
	char name[256];
	char gcnArchName[32];
	size_t totalGlobalMem;
	int multiProcessorCount;
	int warpSize;
} hipDeviceProp_t;

#define hipSuccess CUDA_SUCCESS
#define hipErrorInvalidDevice CUDA_ERROR_INVALID_DEVICE
#define hipErrorNoBinaryForGpu CUDA_ERROR_NO_BINARY_FOR_GPU
#define hipErrorNoDevice CUDA_ERROR_NO_DEVICE
#define hipErrorNotReady CUDA_ERROR_NOT_READY
#define hipErrorOutOfMemory CUDA_ERROR_OUT_OF_MEMORY

#define hipEventBlockingSync CU_EVENT_BLOCKING_SYNC
#define hipEventDefault CU_EVENT_DEFAULT
#define hipEventDisableTiming CU_EVENT_DISABLE_TIMING
#define hipHostMallocDefault 0
#define hipHostRegisterMapped CU_MEMHOSTREGISTER_DEVICEMAP
#define hipStreamCaptureModeThreadLocal CU_STREAM_CAPTURE_MODE_THREAD_LOCAL
#define hipStreamNonBlocking CU_STREAM_NON_BLOCKING
#define HIP_LAUNCH_PARAM_BUFFER_POINTER CU_LAUNCH_PARAM_BUFFER_POINTER
#define HIP_LAUNCH_PARAM_BUFFER_SIZE CU_LAUNCH_PARAM_BUFFER_SIZE
#define HIP_LAUNCH_PARAM_END CU_LAUNCH_PARAM_END

#define hipDeviceSynchronize cuCtxSynchronize
#define hipEventCreateWithFlags cuEventCreate
#define hipEventDestroy cuEventDestroy
#define hipEventElapsedTime cuEventElapsedTime
#define hipEventQuery cuEventQuery
#define hipEventRecord cuEventRecord
#define hipEventSynchronize cuEventSynchronize
#define hipGetDeviceCount cuDeviceGetCount
#define hipGraphDestroy cuGraphDestroy
#define hipGraphExecDestroy cuGraphExecDestroy
#define hipGraphInstantiateWithFlags cuGraphInstantiateWithFlags
#define hipGraphLaunch cuGraphLaunch
#define hipHostFree cuMemFreeHost
#define hipHostMalloc cuMemHostAlloc
#define hipHostRegister cuMemHostRegister
#define hipHostUnregister cuMemHostUnregister
#define hipInit cuInit
#define hipModuleGetFunction cuModuleGetFunction
#define hipModuleLaunchKernel cuLaunchKernel
#define hipModuleLoadData cuModuleLoadData
#define hipModuleUnload cuModuleUnload
#define hipRuntimeGetVersion cuDriverGetVersion
#define hipStreamBeginCapture cuStreamBeginCapture
#define hipStreamCreateWithFlags cuStreamCreate
#define hipStreamDestroy cuStreamDestroy
#define hipStreamEndCapture cuStreamEndCapture
#define hipStreamSynchronize cuStreamSynchronize
#define hipStreamWaitEvent cuStreamWaitEvent

/* CUDA's addresses are integers. */
#define hipFree(address) cuMemFree((CUdeviceptr)(address))
#define hipMemcpyDtoDAsync(to, from, size, stream) \
	cuMemcpyDtoDAsync((CUdeviceptr)(to), (CUdeviceptr)(from), size, stream)
#define hipMemcpyDtoHAsync(to, from, size, stream) \
	cuMemcpyDtoHAsync(to, (CUdeviceptr)(from), size, stream)
#define hipMemcpyHtoDAsync(to, from, size, stream) \
	cuMemcpyHtoDAsync((CUdeviceptr)(to), from, size, stream)
#define hipMemsetD8Async(to, value, size, stream) \
	cuMemsetD8Async((CUdeviceptr)(to), value, size, stream)

const char *hipGetErrorName(hipError_t error);
hipError_t hipGetDevice(int *device);
hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device);
hipError_t hipHostGetDevicePointer(void **address, void *memory, unsigned int flags);
hipError_t hipMalloc(void **address, size_t size);
hipError_t hipSetDevice(int device);

#endif
