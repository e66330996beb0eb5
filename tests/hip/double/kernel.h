/* SPDX-License-Identifier: MIT */
/* What the double and the kernels that it runs know of each other. */
#ifndef WEFT_TEST_HIP_DOUBLE_KERNEL_H
#define WEFT_TEST_HIP_DOUBLE_KERNEL_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a kernel's symbol names. */
struct double_kernel {
	void (*body)(const void *args);
	size_t args_size;
	uint32_t max_threads;
};

struct double_place {
	uint32_t thread, threads, block, warp_size;
};

extern struct double_place double_place;

void double_barrier(void);
uint32_t double_shuffle_xor(uint32_t value, uint32_t mask);

#ifdef __cplusplus
}
#endif

#endif
