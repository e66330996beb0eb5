// SPDX-License-Identifier: MIT
/* The HIP calls that take more than a new name on the CUDA driver API. */
#include <stdatomic.h>
#include <stdio.h>

#include "hip/nvidia.h"

#define MAX_DEVICES 64
#define SAVED_DEVICE MAX_DEVICES

static _Thread_local CUcontext saved_context;

const char *hipGetErrorName(hipError_t error)
{
	const char *name;

	return cuGetErrorName(error, &name) ? "an unknown error" : name;
}

/*
 * The engine asks only so as to put the device back. A thread may have a context of its own, or
 * none, which a device's number cannot tell, so the answer stands for the very context.
 */
hipError_t hipGetDevice(int *device)
{
	*device = SAVED_DEVICE;
	/* This fails before the driver is initialised, when no thread has a context. */
	if (cuCtxGetCurrent(&saved_context))
		saved_context = NULL;
	return CUDA_SUCCESS;
}

/* As in HIP, a device's primary context lasts from its first use to the end of the process. */
hipError_t hipSetDevice(int device)
{
	static _Atomic(CUcontext) contexts[MAX_DEVICES];
	CUcontext context;
	CUresult error;

	if (device == SAVED_DEVICE)
		return cuCtxSetCurrent(saved_context);
	if (device < 0 || device >= MAX_DEVICES)
		return CUDA_ERROR_INVALID_DEVICE;
	context = atomic_load(&contexts[device]);
	if (!context) {
		error = cuDevicePrimaryCtxRetain(&context, device);
		if (error)
			return error;
		atomic_store(&contexts[device], context);
	}
	return cuCtxSetCurrent(context);
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
	int major = 0, minor = 0;
	const struct {
		CUdevice_attribute name;
		int *value;
	} attributes[] = {
		{ CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, &major },
		{ CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, &minor },
		{ CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, &properties->multiProcessorCount },
		{ CU_DEVICE_ATTRIBUTE_WARP_SIZE, &properties->warpSize },
	};
	CUresult error = cuDeviceGetName(properties->name, sizeof(properties->name), device);

	for (size_t i = 0; !error && i < sizeof(attributes) / sizeof(*attributes); i++)
		error = cuDeviceGetAttribute(attributes[i].value, attributes[i].name, device);
	snprintf(properties->gcnArchName, sizeof(properties->gcnArchName), "sm_%d%d", major, minor);
	return error ?: cuDeviceTotalMem(&properties->totalGlobalMem, device);
}

hipError_t hipMalloc(void **address, size_t size)
{
	CUdeviceptr value = 0;
	CUresult error = cuMemAlloc(&value, size);

	*address = (void *)value;
	return error;
}

hipError_t hipHostGetDevicePointer(void **address, void *memory, unsigned int flags)
{
	CUdeviceptr value = 0;
	CUresult error = cuMemHostGetDevicePointer(&value, memory, flags);

	*address = (void *)value;
	return error;
}
