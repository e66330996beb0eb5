/* SPDX-License-Identifier: MIT */
/* The primitives of gpu.h on NVIDIA's GPUs. */
#ifndef WEFT_HIP_GPU_NVIDIA_H
#define WEFT_HIP_GPU_NVIDIA_H

#define GPU_WARP 32
#define GPU_KERNEL(name, threads, blocks, type)                       \
	extern "C" __global__ void __launch_bounds__(threads, blocks) \
		weft_##name(const __grid_constant__ type args)

#define gpu_thread() (threadIdx.x)
#define gpu_threads() (blockDim.x)
#define gpu_block() (blockIdx.x)
#define gpu_barrier() __syncthreads()
#define gpu_shuffle_xor(value, mask) __shfl_xor_sync(~0u, (uint32_t)(value), mask)
#define gpu_fence() __threadfence()
#define gpu_atomic_add(pointer, value) atomicAdd(pointer, value)
#define gpu_atomic_cas(pointer, old, value) atomicCAS(pointer, old, value)

/* Left to itself, the compiler splits these to share parts of them with an unaligned path. */
#define gpu_load4(address, x, y, z, w)                          \
	asm volatile("ld.global.v4.f32 {%0, %1, %2, %3}, [%4];" \
		     : "=f"(x), "=f"(y), "=f"(z), "=f"(w)       \
		     : "l"(address))
#define gpu_store4(address, x, y, z, w)                         \
	asm volatile("st.global.v4.f32 [%4], {%0, %1, %2, %3};" \
		     :                                          \
		     : "f"(x), "f"(y), "f"(z), "f"(w), "l"(address))

#define gpu_fma fma
#define gpu_sqrt sqrt
#define gpu_floor floor
#define gpu_ceil ceil
#define gpu_trunc trunc
#define gpu_rint rint
#define gpu_abs fabs
#define gpu_max fmaxf

/*
 * Without the cast through the global space, every access would be a slower, generic one. CUDA
 * 13.0's compiler never finishes some kernels if it can also see where the address comes from.
 */
GPU_FN void *gpu_pointer(uint64_t address)
{
	asm("" : "+l"(address));
	return __cvta_global_to_generic(address);
}

GPU_FN float gpu_exp2(float x)
{
	asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
	return x;
}

GPU_FN float gpu_rcp(float x)
{
	asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(x));
	return x;
}

#endif
