// SPDX-License-Identifier: MIT
/* MIXED_MATMUL: MATMUL's tiles, with weights that are widened on their way in. */
#include "element.h"
#include "gemm.h"

/* Where row @row of a packed matrix has the four columns from @col, each of @size bytes. */
GPU_FN uint64_t packed_at(const hip_packed &matrix, uint32_t row, uint32_t col, uint32_t size)
{
	return matrix.address +
	       (((uint64_t)(col / HIP_PANEL) * matrix.rows + row) * HIP_PANEL + col % HIP_PANEL) *
		       size;
}

GPU_FN quad load_floats(const hip_packed &matrix, uint32_t row, uint32_t col)
{
	return load_quad(packed_at(matrix, row, col, 4), 4, matrix.aligned, 4);
}

GPU_FN quad load_codes(const hip_packed &matrix, uint32_t bits, uint32_t k, uint32_t col)
{
	uint64_t at = packed_at(matrix, k * bits / 8, col, 1);
	uint32_t word = 0;
	quad codes;

	if (matrix.aligned) {
		word = memory<uint32_t>(at);
	} else {
		EACH(i, 4)
			word |= (uint32_t)memory<uint8_t>(at + i) << 8 * i;
	}
	EACH(i, 4)
		codes.v[i] = (float)(word >> (8 * i + k * bits % 8) & ((1u << bits) - 1));
	return codes;
}

/* Four weights of row @k, from column @col of the whole matrix. Panels have room for all four. */
GPU_FN quad load_weights(const hip_narrow &b, uint32_t k, uint32_t col)
{
	uint32_t block = k >> b.block_log2;
	quad weights, scales, zeros;

	if (b.weights.type != WEFT_CMD_U8) {
		EACH(i, 4) {
			uint32_t half = memory<uint16_t>(packed_at(b.weights, k, col, 2) + 2 * i);

			weights.v[i] =
				b.weights.type == WEFT_CMD_F16 ? from_f16(half) : from_bf16(half);
		}
		return weights;
	}
	weights = load_codes(b.weights, b.bits, k, col);
	scales = load_floats(b.scales, block, col);
	if (b.zeros.type == WEFT_CMD_U8)
		zeros = load_codes(b.zeros, b.bits, block, col);
	else if (b.zeros.type == WEFT_CMD_F32)
		zeros = load_floats(b.zeros, block, col);
	else
		zeros = splat((float)(1u << (b.bits - 1)));
	EACH(i, 4)
		weights.v[i] = (weights.v[i] - zeros.v[i]) * scales.v[i];
	return weights;
}

/* Columns past the last read the first. */
GPU_FN uint32_t whole_column(const hip_gemm_args &args, const gemm_block &block, uint32_t col)
{
	return args.narrow.first_col + (block.col + col < args.cols ? block.col + col : 0);
}

template <class T> struct b_narrow : elements<T, T::COLS> {
	uint32_t cols[b_narrow::COUNT];

	GPU_FN void start(b_narrow *r, const hip_gemm_args &args, const gemm_block &block)
	{
		r->by_depth = false;
		EACH(i, b_narrow::COUNT)
			r->cols[i] = whole_column(args, block, b_narrow::first_of(r, i));
	}

	GPU_FN void fetch(b_narrow *r, const hip_gemm_args &args, uint32_t first, uint32_t end)
	{
		EACH(i, b_narrow::COUNT) {
			uint32_t k = first + b_narrow::depth_of(r, i);

			r->held[i] = k < end ? load_weights(args.narrow, k, r->cols[i]) : splat(0);
		}
	}
};

#define DEFINE(unused, ...) GEMM_KERNEL(mixed, a_elements, b_narrow, __VA_ARGS__)
HIP_MIXED_TILINGS(DEFINE, )

/* With only a few rows each weight is used about once, so it goes straight to a register. */
GPU_KERNEL(mixed_few, HIP_THREADS, 2, hip_gemm_args)
{
	typedef tiling<HIP_FEW_ROWS, HIP_PANEL, HIP_FEW_DEPTH, 4, 4, 32> T;
	GPU_SHARED quad stage[T::OUT_SIZE];
	gemm_block block = find_block<T>(args);
	gemm_seat seat = { gpu_thread() / T::ACROSS, 0, gpu_thread() % T::ACROSS };
	uint32_t col = whole_column(args, block, 4 * seat.across);
	uint32_t rows = args.rows.count - block.row;
	gemm_sums<T> sums = {};
	uint64_t a[T::ROWS];

	EACH(i, T::ROWS)
		a[i] = find_row(args, block, i).at[HIP_IN];
	GPU_NO_UNROLL
	for (uint32_t first = block.first + 4 * seat.slice; first < block.end;
	     first += 4 * T::SLICES) {
		int32_t left = (int32_t)(block.end - first);
		quad weights[4], x[T::ROWS];

		EACH(i, 4) {
			weights[i] = (int32_t)i < left ? load_weights(args.narrow, first + i, col) :
							 splat(0);
			x[i] = load_quad(a[i] + first * 4, 4, false, i < rows ? left : 0);
		}
		EACH(i, 4 * T::ROWS)
			add_scaled(&sums.q[i / 4][0], x[i / 4].v[i % 4], weights[i % 4]);
	}
	finish_tile<T>(args, block, seat, sums, stage);
}
