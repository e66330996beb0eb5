// SPDX-License-Identifier: MIT
/* Finds a GPU that the plug-in has code for, and loads the kernels onto it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "hip/engine.h"
#include "hip/images.h"

static const char *const families[] = {
#define X(family) #family,
	WEFT_HIP_FAMILIES(X)
#undef X
};

static const struct {
	enum hip_family family;
	const char *symbol;
} kernels[] = {
#define X(family, name) { HIP_FAMILY_##family, "weft_" #name },
	WEFT_HIP_KERNELS(X)
#undef X
};

static const void *find_image(const char *target, const char *family)
{
	for (const struct weft_hip_image *image = weft_hip_images; image->target; image++)
		if ((!strcmp(image->target, target) || !strcmp(image->target, "any")) &&
		    !strcmp(image->family, family))
			return image->data;
	return NULL;
}

void hip_modules_close(struct hip_engine *engine)
{
	for (int i = 0; i < HIP_NR_FAMILIES; i++) {
		HIP_DISCARD(hipModuleUnload, engine->modules[i]);
		engine->modules[i] = NULL;
	}
}

static hipError_t load(struct hip_engine *engine, const char *target)
{
	hipError_t error;

	if (!find_image(target, families[0]))
		return hipErrorNoBinaryForGpu;
	error = hipSetDevice(engine->device);
	for (int i = 0; !error && i < HIP_NR_FAMILIES; i++)
		error = hipModuleLoadData(&engine->modules[i], find_image(target, families[i]));
	for (int i = 0; !error && i < WEFT_HIP_NR_KERNELS; i++)
		error = hipModuleGetFunction(&engine->functions[i],
					     engine->modules[kernels[i].family], kernels[i].symbol);
	if (error)
		hip_modules_close(engine);
	return error;
}

static int open_device(struct hip_engine *engine, char *why, size_t why_size)
{
	struct weft_engine_desc *desc = &engine->base.desc;
	hipDeviceProp_t gpu;
	hipError_t error = hipGetDeviceProperties(&gpu, engine->device);

	if (error) {
		snprintf(why, why_size, "GPU %d does not answer (%s)", engine->device,
			 hipGetErrorName(error));
		return hip_errno(error);
	}
	/* Features follow, as in "gfx90a:sramecc+:xnack-". The code objects suit any. */
	gpu.gcnArchName[strcspn(gpu.gcnArchName, ":")] = '\0';
	snprintf(desc->target, sizeof(desc->target), "%.44s (%.16s)", gpu.name, gpu.gcnArchName);

	error = load(engine, gpu.gcnArchName);
	if (error == hipErrorNoBinaryForGpu) {
		snprintf(why, why_size, "%.16s is not supported; this build is for %s",
			 gpu.gcnArchName, weft_hip_targets);
		return -ENOTSUP;
	}
	if (error) {
		snprintf(why, why_size, "%s %s (%s)", desc->target,
			 error == hipErrorOutOfMemory ? "is out of memory" : "refused the kernels",
			 hipGetErrorName(error));
		return hip_errno(error);
	}

	engine->gpu = (struct weft_hip_gpu){ .nr_units = (uint32_t)gpu.multiProcessorCount,
					     .warp_size = (uint32_t)gpu.warpSize };
	snprintf(desc->name, sizeof(desc->name), "hip");
	desc->cmd_version = WEFT_CMD_VERSION;
	desc->flags = WEFT_ENGINE_OWN_MEMORY | WEFT_ENGINE_PARALLEL_STREAMS;
	desc->memory_size = gpu.totalGlobalMem;
	weft_hip_describe(&engine->gpu, desc);
	return 0;
}

int hip_modules_open(struct hip_engine *engine, char *why, size_t why_size)
{
	int count = 0, err = -ENOTSUP;
	hipError_t error = hipInit(0) ?: hipGetDeviceCount(&count);

	/* Without a GPU, ROCm 5 says that the device is invalid. */
	if (error == hipErrorNoDevice || error == hipErrorInvalidDevice || (!error && !count)) {
		snprintf(why, why_size, "no GPU found");
		return -ENODEV;
	}
	if (error) {
		snprintf(why, why_size, "the runtime cannot start (%s)", hipGetErrorName(error));
		return hip_errno(error);
	}
	/* A processor's own graphics often comes before the card. */
	for (int i = 0; err == -ENOTSUP && i < count; i++) {
		engine->device = i;
		err = open_device(engine, why, why_size);
	}
	return err;
}
