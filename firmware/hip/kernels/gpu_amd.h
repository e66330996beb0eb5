/* SPDX-License-Identifier: MIT */
/* The primitives of gpu.h on AMD's GPUs, from the compiler's built-ins alone. */
#ifndef WEFT_HIP_GPU_AMD_H
#define WEFT_HIP_GPU_AMD_H

#ifdef __GFX9__
#define GPU_WARP 64
#else
#define GPU_WARP 32
#endif

/* Shared memory decides how many blocks fit, and the compiler shares out the registers to match. */
#define GPU_KERNEL(name, threads, blocks, type)                                                    \
	extern "C"                                                                                 \
		__attribute__((global, amdgpu_flat_work_group_size(1, threads))) void weft_##name( \
			const type args)

#define gpu_thread() __builtin_amdgcn_workitem_id_x()
#define gpu_threads() ((uint32_t)__builtin_amdgcn_workgroup_size_x())
#define gpu_block() __builtin_amdgcn_workgroup_id_x()
#define gpu_pointer(address) ((void *)(__attribute__((address_space(1))) char *)(address))
#define gpu_fence() __builtin_amdgcn_fence(__ATOMIC_SEQ_CST, "agent")
#define gpu_atomic_add(pointer, value) \
	__hip_atomic_fetch_add(pointer, value, __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT)

#define gpu_fma __builtin_elementwise_fma
#define gpu_floor __builtin_elementwise_floor
#define gpu_ceil __builtin_elementwise_ceil
#define gpu_trunc __builtin_elementwise_trunc
#define gpu_rint __builtin_elementwise_rint
#define gpu_abs __builtin_elementwise_abs
#define gpu_max __builtin_fmaxf
#define gpu_exp2 __builtin_amdgcn_exp2f
#define gpu_rcp __builtin_amdgcn_rcpf

/* As a pair, since gfx90a and gfx942 multiply and add two floats with one instruction. */
#define gpu_settle(x, y)                                               \
	do {                                                           \
		float __attribute__((vector_size(8))) both = { x, y }; \
                                                                       \
		asm volatile("" : "+v"(both));                         \
		x = both[0], y = both[1];                              \
	} while (0)

GPU_FN float gpu_sqrt(float x)
{
	return __builtin_sqrtf(x);
}

GPU_FN double gpu_sqrt(double x)
{
	return __builtin_sqrt(x);
}

GPU_FN void gpu_barrier(void)
{
	__builtin_amdgcn_fence(__ATOMIC_RELEASE, "workgroup");
	__builtin_amdgcn_s_barrier();
	__builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "workgroup");
}

GPU_FN uint32_t gpu_shuffle_xor(uint32_t value, uint32_t mask)
{
	return __builtin_amdgcn_ds_bpermute((gpu_thread() % GPU_WARP ^ mask) * 4, value);
}

GPU_FN uint32_t gpu_atomic_cas(uint32_t *pointer, uint32_t old, uint32_t value)
{
	__hip_atomic_compare_exchange_strong(pointer, &old, value, __ATOMIC_RELAXED,
					     __ATOMIC_RELAXED, __HIP_MEMORY_SCOPE_AGENT);
	return old;
}

#endif
