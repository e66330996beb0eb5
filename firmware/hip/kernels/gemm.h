/* SPDX-License-Identifier: MIT */
/* The main loop that MATMUL and CONV share: tiles in shared memory, and sums in registers. */
#ifndef WEFT_HIP_GEMM_H
#define WEFT_HIP_GEMM_H

#include "gemm_in.h"
#include "list.h"

/* Any 32 threads form 4 rows of 8, interleaved so that neighbours read the same quads. */
template <class T> GPU_FN gemm_seat find_seat(void)
{
	static_assert(T::DOWN % 4 == 0 && T::ACROSS % 8 == 0, "a slice is whole groups of 32");
	uint32_t thread = gpu_thread() % (T::DOWN * T::ACROSS), lane = thread % 32;
	uint32_t group = thread / 32;

	return { T::SLICES > 1 ? gpu_thread() / (T::DOWN * T::ACROSS) : 0,
		 group / (T::ACROSS / 8) * 4 + lane / 16 * 2 + lane % 2,
		 group % (T::ACROSS / 8) * 8 + lane / 2 % 8 };
}

/* What a thread needs of one step of the depth. */
template <class T> struct fragment {
	quad a[T::ROW_BANDS], b[T::COL_BANDS];
};

template <class T> GPU_FN void multiply(gemm_sums<T> *sums, const fragment<T> &f)
{
	EACH(i, 4 * T::ROW_BANDS) {
		EACH(j, T::COL_BANDS)
			add_scaled(&sums->q[i][j], f.a[i / 4].v[i % 4], f.b[j]);
	}
	EACH(i, 4 * T::ROW_BANDS * T::COL_BANDS)
		settle(&sums->q[i / T::COL_BANDS][i % T::COL_BANDS]);
}

template <class T, class A, class B> GPU_FN void gemm(const hip_gemm_args &args)
{
	constexpr uint32_t STEPS = T::DEPTH / T::SLICES, BUFFER = A::SIZE + B::SIZE;
	static_assert(STEPS % 4 == 0, "line() must be linear from one slice to the next");
	GPU_SHARED quad shared[BUFFER / 2 > T::OUT_SIZE ? BUFFER / 2 : T::OUT_SIZE];
	float *const buffers = (float *)shared;
	gemm_block block = find_block<T>(args);
	gemm_seat seat = find_seat<T>();
	const float *a_mine = buffers + A::line(seat.slice * STEPS) + 4 * seat.down;
	const float *b_mine = buffers + A::SIZE + B::line(seat.slice * STEPS) + 4 * seat.across;
	gemm_sums<T> sums = {};
	fragment<T> fragments[2];
	uint32_t buffer = 0;
	A a;
	B b;
	auto fetch = [&](uint32_t first) {
		A::fetch(&a, args, first, block.end);
		B::fetch(&b, args, first, block.end);
	};
	/* The next loads start before the barrier, or the compiler would delay them. */
	auto commit = [&](uint32_t next) {
		A::commit(&a, args, buffers + buffer);
		B::commit(&b, args, buffers + buffer + A::SIZE);
		fetch(next);
		gpu_barrier();
	};
	auto read = [&](uint32_t step) {
		EACH(i, T::ROW_BANDS)
			fragments[step % 2].a[i] =
				*(const quad *)&a_mine[buffer + A::line(step) + i * 4 * T::DOWN];
		EACH(i, T::COL_BANDS)
			fragments[step % 2].b[i] =
				*(const quad *)&b_mine[buffer + B::line(step) + i * 4 * T::ACROSS];
	};

	A::start(&a, args, block);
	B::start(&b, args, block);
	fetch(block.first);
	commit(block.first + T::DEPTH);
	read(0);
	/* With two buffers, one barrier a turn is enough, and the last step hides it. */
	GPU_NO_UNROLL
	for (uint32_t k = block.first; k < block.end; k += T::DEPTH) {
		EACH(step, STEPS) {
			if (step == STEPS - 1) {
				buffer = BUFFER - buffer;
				commit(k + 2 * T::DEPTH);
			}
			read((step + 1) % STEPS);
			multiply(&sums, fragments[step % 2]);
		}
	}
	finish_tile<T>(args, block, seat, sums, shared);
}

/* Defines the kernel for a line of one of list.h's tables of tilings. */
#define GEMM_KERNEL(prefix, A, B, name, rows, cols, depth, thread_rows, thread_cols, slices,     \
		    blocks)                                                                      \
	typedef tiling<rows, cols, depth, thread_rows, thread_cols, slices> prefix##_##name##_t; \
	GPU_KERNEL(prefix##_##name, prefix##_##name##_t::THREADS, blocks, hip_gemm_args)         \
	{                                                                                        \
		gemm<prefix##_##name##_t, A<prefix##_##name##_t>, B<prefix##_##name##_t>>(args); \
	}

#endif
