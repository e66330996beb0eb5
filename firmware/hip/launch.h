/* SPDX-License-Identifier: MIT */
/*
 * Turns one validated command into kernel launches. This is pure arithmetic, with no call into
 * the GPU's runtime, so the same command, GPU and addresses always give the same launches.
 */
#ifndef WEFT_HIP_LAUNCH_H
#define WEFT_HIP_LAUNCH_H

#include "core/engine.h"
#include "hip/kernels/args.h"
#include "hip/kernels/list.h"

enum weft_hip_kernel {
#define X(family, name) WEFT_HIP_KERNEL_##name,
	WEFT_HIP_KERNELS(X)
#undef X
	WEFT_HIP_NR_KERNELS
};

struct weft_hip_gpu {
	uint32_t nr_units; /* compute units, or multiprocessors */
	uint32_t warp_size; /* 32 or 64 */
	uint32_t launch_ns; /* a longer command is cut into launches this long; 0 is 4 ms */
};

/* A command and where its memory is. All addresses are as the GPU sees them. */
struct weft_hip_call {
	const struct weft_command *command;
	uint32_t index; /* of the command, for the fault record */
	uint64_t regions[WEFT_CMD_MAX_VIEWS]; /* per view, the start of its slot's region */
	/*
	 * WEFT_HIP_SCRATCH_SIZE bytes of GPU memory, zeroed once, for one launch at a time. Nothing
	 * is kept there between launches, and a launch reads only what it has written itself.
	 */
	uint64_t scratch;
	uint64_t fault; /* a struct weft_hip_fault in GPU memory, zeroed before the job */
};

/* Grids and blocks have one dimension, and shared memory is static. */
struct weft_hip_launch {
	enum weft_hip_kernel kernel;
	uint32_t blocks;
	uint32_t threads;
	uint32_t args_size;
	uint64_t cost_ns; /* an estimate */
	union weft_hip_args args; /* the kernel's one parameter, passed by value */
};

/* Fills in @desc from nr_units on. */
void weft_hip_describe(const struct weft_hip_gpu *gpu, struct weft_engine_desc *desc);

/*
 * Gives the launch at *@progress, which starts at 0, and moves *@progress on, or back to 0 after
 * the command's last launch. Returns false, with no launch, for a command that does nothing.
 * A command's launches run in order on one stream, and any other work may come between them.
 */
bool weft_hip_plan(const struct weft_hip_gpu *gpu, const struct weft_hip_call *call,
		   uint64_t *progress, struct weft_hip_launch *launch);

#endif
