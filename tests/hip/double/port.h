/* SPDX-License-Identifier: MIT */
/* The primitives of the kernels' gpu.h, in C++ for the double. */
#ifndef WEFT_TEST_HIP_DOUBLE_PORT_H
#define WEFT_TEST_HIP_DOUBLE_PORT_H

#include "kernel.h"

/* Not a constant, so that one build serves both sizes. */
#define GPU_WARP (+double_place.warp_size)

#define GPU_KERNEL(name, threads, blocks, type)                                               \
	static void name##_body(const type &args);                                            \
	static void name##_entry(const void *args)                                            \
	{                                                                                     \
		name##_body(*(const type *)args);                                             \
	}                                                                                     \
	extern "C" const double_kernel weft_##name = { name##_entry, sizeof(type), threads }; \
	static void name##_body(const type &args)

#define GPU_FN static inline
#define GPU_CALLED static inline
/* Blocks run one at a time, and each launch first fills a module's zeroed data with garbage. */
#define GPU_SHARED static
#define GPU_TABLE static const
#define GPU_UNROLL
#define GPU_NO_UNROLL

#define gpu_thread() (+double_place.thread)
#define gpu_threads() (+double_place.threads)
#define gpu_block() (+double_place.block)
#define gpu_barrier double_barrier
#define gpu_shuffle_xor double_shuffle_xor
#define gpu_fence() ((void)0)
#define gpu_max __builtin_fmaxf

#define DOUBLE_FUNCTION(name, builtin)            \
	GPU_FN float gpu_##name(float x)          \
	{                                         \
		return __builtin_##builtin##f(x); \
	}                                         \
	GPU_FN double gpu_##name(double x)        \
	{                                         \
		return __builtin_##builtin(x);    \
	}
DOUBLE_FUNCTION(sqrt, sqrt)
DOUBLE_FUNCTION(floor, floor)
DOUBLE_FUNCTION(ceil, ceil)
DOUBLE_FUNCTION(trunc, trunc)
DOUBLE_FUNCTION(rint, rint)
DOUBLE_FUNCTION(abs, fabs)

GPU_FN float gpu_fma(float a, float b, float c)
{
	return __builtin_fmaf(a, b, c);
}

GPU_FN double gpu_fma(double a, double b, double c)
{
	return __builtin_fma(a, b, c);
}

/* The least that a GPU may do. */
GPU_FN float double_flush(float x)
{
	return __builtin_fabsf(x) < __FLT_MIN__ ? __builtin_copysignf(0, x) : x;
}

GPU_FN float gpu_exp2(float x)
{
	return double_flush(__builtin_exp2f(x));
}

GPU_FN float gpu_rcp(float x)
{
	return double_flush(1 / double_flush(x));
}

GPU_FN uint32_t gpu_atomic_add(uint32_t *pointer, uint32_t value)
{
	return __atomic_fetch_add(pointer, value, __ATOMIC_RELAXED);
}

GPU_FN uint32_t gpu_atomic_cas(uint32_t *pointer, uint32_t old, uint32_t value)
{
	return __sync_val_compare_and_swap(pointer, old, value);
}

#endif
