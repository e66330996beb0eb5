// SPDX-License-Identifier: MIT
/* The double's GPUs, and the checks and injected failures that every call goes through. */
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "double.h"

struct hip_double hip_double = { .memory_size = (size_t)2 << 30, .version = 60200000 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local int current = -1;

void double_abort(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	fputs("# HIP double: ", stderr);
	vfprintf(stderr, format, args);
	fputc('\n', stderr);
	va_end(args);
	abort();
}

void *double_new(size_t size)
{
	void *object = calloc(1, size);

	if (!object)
		double_abort("out of memory");
	return object;
}

uint32_t double_random(void)
{
	static uint64_t state;

	state = state * 6364136223846793005 + 1442695040888963407;
	return (uint32_t)(state >> 33);
}

hipError_t double_enter(const char *name, enum double_call kind)
{
	pthread_mutex_lock(&lock);
	if (kind != DOUBLE_ANYWHERE && current < 0)
		double_abort("%s on a thread with no device", name);
	if (kind == DOUBLE_FREES)
		return hipSuccess;
	if (hip_double.calls_to_failure &&
	    (!hip_double.failing_call || !strcmp(hip_double.failing_call, name)) &&
	    !--hip_double.calls_to_failure)
		return hip_double.failure;
	return kind == DOUBLE_WORKS ? hip_double.fault : hipSuccess;
}

void double_leave(const hipError_t *error)
{
	pthread_mutex_unlock(&lock);
}

/* The architecture of @device, which ends at a comma, or NULL if there is no such GPU. */
static const char *architecture(int device)
{
	const char *list = getenv("HIP_DOUBLE_GPUS") ?: "gfx90a";

	for (; device > 0 && strchr(list, ','); device--)
		list = strchr(list, ',') + 1;
	return !device && *list ? list : NULL;
}

static uint32_t warp_size(int device)
{
	return strncmp(architecture(device), "gfx9", 4) ? 32 : 64;
}

uint32_t double_warp_size(void)
{
	return warp_size(current);
}

hipError_t hipInit(unsigned int flags)
{
	DOUBLE_CALL(DOUBLE_ANYWHERE);
	return architecture(0) ? hipSuccess : hipErrorNoDevice;
}

hipError_t hipRuntimeGetVersion(int *version)
{
	DOUBLE_CALL(DOUBLE_ANYWHERE);
	*version = hip_double.version;
	return hipSuccess;
}

hipError_t hipGetDeviceCount(int *count)
{
	DOUBLE_CALL(DOUBLE_ANYWHERE);
	for (*count = 0; architecture(*count);)
		++*count;
	return hipSuccess;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *properties, int device)
{
	const char *name = architecture(device);

	DOUBLE_CALL(DOUBLE_ANYWHERE);
	if (!name)
		return hipErrorInvalidDevice;
	*properties = (hipDeviceProp_t){
		.name = "Test double",
		.totalGlobalMem = hip_double.memory_size,
		.multiProcessorCount = (int)strtol(getenv("HIP_DOUBLE_UNITS") ?: "4", NULL, 10),
		.warpSize = (int)warp_size(device),
	};
	snprintf(properties->gcnArchName, sizeof(properties->gcnArchName), "%.*s:xnack-",
		 (int)strcspn(name, ","), name);
	return hipSuccess;
}

/* As on NVIDIA's driver, a thread starts with no device. */
hipError_t hipGetDevice(int *device)
{
	*device = current;
	return current < 0 ? hipErrorInvalidContext : hipSuccess;
}

hipError_t hipSetDevice(int device)
{
	if (!architecture(device))
		return hipErrorInvalidDevice;
	current = device;
	return hipSuccess;
}

const char *hipGetErrorName(hipError_t error)
{
	switch (error) {
	case hipErrorOutOfMemory:
		return "hipErrorOutOfMemory";
	case hipErrorIllegalAddress:
		return "hipErrorIllegalAddress";
	default:
		return "hipErrorUnknown";
	}
}
