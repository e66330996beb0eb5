/* SPDX-License-Identifier: MIT */
/* Chooses how blocks share a matrix product. */
#ifndef WEFT_HIP_LAUNCH_TILE_H
#define WEFT_HIP_LAUNCH_TILE_H

#include "hip/launch_nest.h"

/* How a product's operands can be read. */
enum gemm_form {
	GEMM_ALIGNED,
	GEMM_WINDOWED,
	GEMM_GENERAL,
	GEMM_MIXED,
};

/* With the launch's operands and sizes filled in, adds its kernel, grid, tiles and splits. */
void weft_hip_choose_tiling(struct plan *plan, enum gemm_form form);

#endif
