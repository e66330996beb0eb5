/* SPDX-License-Identifier: MIT */
/* The kernels' parameters, which the host's C and the GPU's code share. */
#ifndef WEFT_HIP_ARGS_H
#define WEFT_HIP_ARGS_H

#include <stdint.h>

#include "weft_cmd.h"

#define WEFT_HIP_SCRATCH_SIZE (16u << 20)

/* The first bad index that a kernel met. */
struct weft_hip_fault {
	uint32_t code; /* WEFT_FAULT_NONE or WEFT_FAULT_INDEX */
	uint32_t command;
	int64_t value;
};

struct copy_args {
	uint64_t address[2], first, end;
	struct weft_cmd_view views[2];
};

union weft_hip_args {
	struct copy_args copy;
};

#endif
