/* SPDX-License-Identifier: MIT */
/* Reading and checking the indices of GATHER and SCATTER. */
#ifndef WEFT_HIP_PICKING_H
#define WEFT_HIP_PICKING_H

#include "common.h"

/* Gives the position that the index at @address stands for, or reports it and returns false. */
GPU_FN bool pick(const hip_picking &picking, uint64_t address, uint32_t *position)
{
	int64_t length = picking.length, index;
	weft_hip_fault *fault;

	/* Volatile, so that the index which is checked is the one which is used. */
	if (picking.index_size == 8)
		index = *(volatile int64_t *)gpu_pointer(address);
	else
		index = *(volatile int32_t *)gpu_pointer(address);
	if (index >= -length && index < length) {
		*position = (uint32_t)(index < 0 ? index + length : index);
		return true;
	}
	fault = &memory<weft_hip_fault>(picking.fault);
	if (!gpu_atomic_cas(&fault->code, (uint32_t)WEFT_FAULT_NONE, (uint32_t)WEFT_FAULT_INDEX)) {
		fault->command = picking.command;
		fault->value = index;
	}
	return false;
}

#endif
