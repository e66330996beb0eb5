// SPDX-License-Identifier: MIT
/* COPY. */
#include "args.h"
#include "gpu.h"

GPU_KERNEL(copy, 256, 1, copy_args)
{
	uint64_t i = args.first + (uint64_t)gpu_block() * 256 + gpu_thread();
	uint64_t to = args.address[0], from = args.address[1], size = args.views[0].pad;

	if (i >= args.end)
		return;
	for (uint32_t axis = args.views[0].rank; axis--; i /= args.views[0].shape[axis]) {
		to += i % args.views[0].shape[axis] * args.views[0].strides[axis] * size;
		from += i % args.views[0].shape[axis] * args.views[1].strides[axis] * size;
	}
	for (uint32_t byte = 0; byte < size; byte++)
		((uint8_t *)to)[byte] = ((const uint8_t *)from)[byte];
}
