/* SPDX-License-Identifier: MIT */
/* What the CPU engine needs of an architecture, apart from the vectors in vector/simd.h. */
#ifndef WEFT_CPU_ARCH_H
#define WEFT_CPU_ARCH_H

#include <stdint.h>

#include "cpu/variant.h"

extern const struct cpu_variant weft_cpu_baseline;

/*
 * Each architecture gives:
 *   arch_variants()  the variants that this processor runs, best first, and their number
 *   arch_relax()     a pause inside a spin loop
 *   fp_enter()       saves the thread's floating-point state, and sets IEEE's defaults
 *   fp_leave()       restores it, exception flags included
 *   fp_flush()       between those two, whether denormals count as zero
 */
#define ARCH_MAX_VARIANTS 3

#if defined(__x86_64__)

#include <xmmintrin.h>

extern const struct cpu_variant weft_cpu_avx2, weft_cpu_avx512;

static inline unsigned int arch_variants(const struct cpu_variant **variants)
{
	unsigned int count = 0;

	__builtin_cpu_init();
	if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
		if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
		    __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
			variants[count++] = &weft_cpu_avx512;
		variants[count++] = &weft_cpu_avx2;
	}
	variants[count++] = &weft_cpu_baseline;
	return count;
}

static inline void arch_relax(void)
{
	_mm_pause();
}

#define MXCSR_FLAGS 0x003f
#define MXCSR_DEFAULT 0x1f80
#define MXCSR_FLUSH 0x8040

struct fp_state {
	uint32_t mxcsr;
};

/* Writing the register stalls the pipeline, and it rarely needs to change. */
static inline void fp_enter(struct fp_state *saved)
{
	saved->mxcsr = _mm_getcsr();
	if ((saved->mxcsr & ~MXCSR_FLAGS) != MXCSR_DEFAULT)
		_mm_setcsr(MXCSR_DEFAULT);
}

static inline void fp_leave(const struct fp_state *saved)
{
	if (_mm_getcsr() != saved->mxcsr)
		_mm_setcsr(saved->mxcsr);
}

static inline void fp_flush(bool flush)
{
	_mm_setcsr((_mm_getcsr() & ~MXCSR_FLUSH) | (flush ? MXCSR_FLUSH : 0));
}

#else

#include <fenv.h>

static inline unsigned int arch_variants(const struct cpu_variant **variants)
{
	variants[0] = &weft_cpu_baseline;
	return 1;
}

static inline void arch_relax(void)
{
#ifdef __aarch64__
	__asm__ volatile("yield");
#endif
}

struct fp_state {
	fenv_t env;
};

static inline void fp_enter(struct fp_state *saved)
{
	fegetenv(&saved->env);
	fesetenv(FE_DFL_ENV);
}

static inline void fp_leave(const struct fp_state *saved)
{
	fesetenv(&saved->env);
}

/* Flushing only ever buys speed, and C has no portable way to ask for it. */
static inline void fp_flush(bool flush)
{
}

#endif

#endif
