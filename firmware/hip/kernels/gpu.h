/* SPDX-License-Identifier: MIT */
/*
 * All that the kernels need of a GPU, for AMD's (clang with no device library) and NVIDIA's (nvcc).
 * Any other target defines the same names in the header that WEFT_GPU_PORT names.
 *
 * GPU_KERNEL(name, threads, blocks, type)
 *			starts the kernel weft_NAME, whose one parameter is "const type args". It
 *			runs in blocks of at most @threads, of which @blocks should fit in a unit.
 * GPU_FN		starts a function that is always inlined; GPU_CALLED, one that never is
 * GPU_SHARED		starts a variable that a block shares, with no initial value
 * GPU_TABLE		starts a constant array
 * GPU_UNROLL		unrolls the next loop; GPU_NO_UNROLL keeps it rolled
 * GPU_WARP		lanes in a warp
 * gpu_thread(), gpu_threads(), gpu_block()
 *			the thread's place in its block, the block's size and its place in the grid
 * gpu_pointer(address)
 *			a void pointer that the compiler knows is not to shared memory (optional)
 * gpu_load4(address, x, y, z, w), gpu_store4(address, x, y, z, w)
 *			move four floats with one aligned access (optional)
 * gpu_settle(x, y)	computes two floats here, lest the compiler keep their operands (optional)
 * gpu_barrier()	waits for all threads of the block, and orders their memory accesses
 * gpu_shuffle_xor(value, mask)
 *			the 32-bit value of lane ^ mask; all lanes of the warp call it together
 * gpu_fence()		orders this thread's memory accesses for the whole GPU
 * gpu_atomic_add(), gpu_atomic_cas()
 *			relaxed, on 32 bits of GPU memory; they return the old value
 * gpu_fma(), gpu_sqrt(), gpu_floor(), gpu_ceil(), gpu_trunc(), gpu_rint(), gpu_abs()
 *			as in C, for float and double
 * gpu_max()		fmaxf()
 * gpu_exp2(), gpu_rcp()
 *			2^x and 1 / x in float, to 2 ulp, perhaps with subnormals taken as zero
 *
 * Compilers must not fuse a multiplication with an addition (-ffp-contract=off, -fmad=false),
 * since the maths depends on each rounding. The kernels ask for gpu_fma() where they want it.
 */
#ifndef WEFT_HIP_GPU_H
#define WEFT_HIP_GPU_H

#include <stdint.h>

#ifdef WEFT_GPU_PORT
#include WEFT_GPU_PORT
#ifndef gpu_pointer
#define gpu_pointer(address) ((void *)(uintptr_t)(address))
#endif
#else

#define GPU_FN static inline __attribute__((device, always_inline))
#define GPU_CALLED static __attribute__((device, noinline, unused))
#define GPU_SHARED __attribute__((shared))
#define GPU_TABLE static const __attribute__((device))
#define GPU_UNROLL _Pragma("unroll")
#define GPU_NO_UNROLL _Pragma("unroll 1")

#ifdef __NVCC__
#include "gpu_nvidia.h"
#else
#include "gpu_amd.h"
#endif

#endif

#ifndef gpu_settle
#define gpu_settle(x, y) ((void)0)
#endif

#ifndef gpu_load4
typedef float gpu_float4 __attribute__((vector_size(16)));

#define gpu_load4(address, x, y, z, w)                                      \
	do {                                                                \
		gpu_float4 all = *(const gpu_float4 *)gpu_pointer(address); \
                                                                            \
		x = all[0], y = all[1], z = all[2], w = all[3];             \
	} while (0)
#define gpu_store4(address, x, y, z, w) \
	(*(gpu_float4 *)gpu_pointer(address) = gpu_float4{ x, y, z, w })
#endif

#endif
