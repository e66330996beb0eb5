/* SPDX-License-Identifier: MIT */
/* Where the taps of a sliding window fall. */
#ifndef WEFT_HIP_WINDOW_H
#define WEFT_HIP_WINDOW_H

#include "common.h"

/* The input position of output @position's first tap. */
GPU_FN int64_t window_origin(const hip_window_axis &axis, uint32_t position)
{
	return (int64_t)((uint64_t)position * axis.stride) - axis.pad_before;
}

GPU_FN int64_t tap_position(const hip_window_axis &axis, int64_t origin, uint32_t tap)
{
	return origin + (int64_t)((uint64_t)tap * axis.dilation);
}

GPU_FN bool tap_is_inside(const hip_window_axis &axis, int64_t origin, uint32_t tap)
{
	return (uint64_t)tap_position(axis, origin, tap) < axis.length;
}

#endif
