// SPDX-License-Identifier: MIT
/* MATMUL with aligned operands, which is also what most 1 x 1 convolutions are. */
#include "gemm.h"

template <class T> using a_rows = a_quads<T, false>;

#define DEFINE(unused, ...) GEMM_KERNEL(matmul, a_rows, b_quads, __VA_ARGS__)
HIP_TILINGS(DEFINE, )

/* With only a few rows each weight is used about once, so it goes straight to a register. */
GPU_KERNEL(matmul_few, HIP_THREADS, 2, hip_gemm_args)
{
	typedef tiling<HIP_FEW_ROWS, HIP_PANEL, HIP_FEW_DEPTH, 4, 4, 32> T;
	constexpr uint32_t RUNS = T::DEPTH / (4 * T::SLICES);
	GPU_SHARED quad stage[T::OUT_SIZE];
	gemm_block block = find_block<T>(args);
	gemm_seat seat = { gpu_thread() / T::ACROSS, 0, gpu_thread() % T::ACROSS };
	uint64_t a[T::ROWS], b = find_column(args, block, 4 * seat.across);
	uint32_t rows = args.rows.count - block.row;
	gemm_sums<T> sums = {};

	EACH(i, T::ROWS)
		a[i] = find_row(args, block, i).at[HIP_IN];
	GPU_NO_UNROLL
	for (uint32_t first = block.first + 4 * seat.slice; first < block.end; first += T::DEPTH) {
		quad weights[RUNS][4], x[RUNS][T::ROWS];

		EACH(run, RUNS) {
			uint32_t k = first + run * 4 * T::SLICES;

			EACH(i, 4) {
				weights[run][i] = quad_if(k < block.end, b + (k + i) * args.b_step);
				x[run][i] = quad_if(k < block.end && i < rows, a[i] + k * 4);
			}
		}
		EACH(run, RUNS) {
			EACH(i, 4 * T::ROWS)
				add_scaled(&sums.q[i / 4][0], x[run][i / 4].v[i % 4],
					   weights[run][i % 4]);
		}
	}
	finish_tile<T>(args, block, seat, sums, stage);
}
