/* SPDX-License-Identifier: MIT */
/* Gives the fixture "cases" a variant for each kernel, with its own verdict and time limit. */
#ifndef WEFT_TEST_EACH_KERNEL_H
#define WEFT_TEST_EACH_KERNEL_H

#include <kselftest_harness.h>

#include "weft_cmd.h"

FIXTURE_VARIANT(cases)
{
	uint32_t kernel;
};

#define ADD_KERNEL(name)                 \
	FIXTURE_VARIANT_ADD(cases, name) \
	{                                \
		WEFT_KERNEL_##name       \
	}
ADD_KERNEL(COPY);
ADD_KERNEL(EXPR);
ADD_KERNEL(REDUCE);
ADD_KERNEL(GATHER);
ADD_KERNEL(PACK);
ADD_KERNEL(MATMUL);
ADD_KERNEL(CONV);
ADD_KERNEL(DEPTHWISE);
ADD_KERNEL(POOL);
ADD_KERNEL(SOFTMAX);
ADD_KERNEL(NORM);
ADD_KERNEL(ATTENTION);
ADD_KERNEL(SCATTER);
ADD_KERNEL(SCAN);
ADD_KERNEL(SORT);
ADD_KERNEL(SUPPRESS);
ADD_KERNEL(QMATMUL);
ADD_KERNEL(QCONV);
ADD_KERNEL(MIXED_MATMUL);
ADD_KERNEL(WINOGRAD);
_Static_assert(WEFT_NR_KERNELS == 20, "a kernel is missing above");

/* A description that lacks every other kernel picks that kernel's cases from the table. */
static inline struct weft_engine_desc only_kernel(const struct weft_engine_desc *whole,
						  uint32_t kernel)
{
	struct weft_engine_desc desc = *whole;

	memset(desc.types, 0, sizeof(desc.types));
	desc.types[kernel] = whole->types[kernel];
	return desc;
}

#endif
