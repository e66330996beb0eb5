/* SPDX-License-Identifier: MIT */
/*
 * The ways in which a product's operands reach shared memory, where both lie depth by depth.
 *
 * A reader's fetch() starts the loads for the next T::DEPTH, with zeros past the block's end, and
 * commit() stores them once the arithmetic has hidden their latency. line() gives, in floats, where
 * one step of the depth starts, and is padded so that commit() meets no conflicts between banks.
 */
#ifndef WEFT_HIP_GEMM_IN_H
#define WEFT_HIP_GEMM_IN_H

#include "gemm_out.h"
#include "window.h"

/* For an a whose quads along the depth are aligned. With WINDOWED, a convolution over H and W. */
template <class T, bool WINDOWED> struct a_quads {
	static constexpr uint32_t LANES = T::DEPTH / 4, STRIDE = T::THREADS / LANES;
	static constexpr uint32_t COUNT = T::ROWS / STRIDE, SKEW = LANES < 8 ? 32 / LANES : 4;
	static constexpr uint32_t SIZE = T::DEPTH * T::ROWS + LANES * SKEW;
	static_assert(COUNT * STRIDE == T::ROWS, "every thread loads as much");

	uint64_t at[COUNT];
	/* The planner has checked that these cannot wrap into the input. */
	uint32_t origin[COUNT][2];
	quad held[COUNT];

	GPU_FN uint32_t line(uint32_t k)
	{
		return k * T::ROWS + k / 4 * SKEW;
	}

	GPU_FN void start(a_quads *r, const hip_gemm_args &args, const gemm_block &block)
	{
		constexpr uint32_t LOOPS = WINDOWED ? 2 : 0;

		EACH(i, COUNT) {
			place row = find_row<LOOPS>(args, block, gpu_thread() / LANES + i * STRIDE);

			r->at[i] = row.at[HIP_IN] + (WINDOWED ? args.window.lead : 0);
			if constexpr (WINDOWED) {
				EACH(j, 2)
					r->origin[i][j] = (uint32_t)window_origin(
						args.window.axes[j], row.position[j]);
			}
		}
	}

	GPU_FN void fetch(a_quads *r, const hip_gemm_args &args, uint32_t first, uint32_t end)
	{
		uint32_t k = first + gpu_thread() % LANES * 4, rest = k, tap[2] = {};
		uint64_t offset = k * 4;

		if constexpr (WINDOWED) {
			offset = take_digit(&rest, args.channels) * 4;
			tap[0] = take_digit(&rest, args.window.axes[0].size);
			tap[1] = rest;
			EACH(j, 2)
				offset += tap[j] * args.window.axes[j].tap_step;
		}
		EACH(i, COUNT) {
			bool inside = k < end;

			if constexpr (WINDOWED) {
				EACH(j, 2)
					inside &= r->origin[i][j] +
							  tap[j] * args.window.axes[j].dilation <
						  args.window.axes[j].length;
			}
			r->held[i] = quad_if(inside, r->at[i] + offset);
		}
	}

	GPU_FN void commit(const a_quads *r, const hip_gemm_args &args, float *tile)
	{
		tile += line(gpu_thread() % LANES * 4) + gpu_thread() / LANES;
		EACH(i, COUNT) {
			EACH(j, 4)
				tile[j * T::ROWS + i * STRIDE] = r->held[i].v[j];
		}
	}
};

/* For a b whose quads along a row are aligned, and there even past the last column. */
template <class T> struct b_quads {
	static constexpr uint32_t LANES = T::COLS / 4, STRIDE = T::THREADS / LANES;
	static constexpr uint32_t COUNT = T::DEPTH / STRIDE, SIZE = T::DEPTH * T::COLS;
	static_assert(COUNT * STRIDE == T::DEPTH, "every thread loads as much");

	uint64_t at;
	quad held[COUNT];

	GPU_FN uint32_t line(uint32_t k)
	{
		return k * T::COLS;
	}

	GPU_FN void start(b_quads *r, const hip_gemm_args &args, const gemm_block &block)
	{
		r->at = find_column(args, block, gpu_thread() % LANES * 4) +
			(block.first + gpu_thread() / LANES) * args.b_step;
	}

	GPU_FN void fetch(b_quads *r, const hip_gemm_args &args, uint32_t first, uint32_t end)
	{
		EACH(i, COUNT) {
			r->held[i] =
				quad_if(first + gpu_thread() / LANES + i * STRIDE < end, r->at);
			r->at += STRIDE * args.b_step;
		}
	}

	GPU_FN void commit(const b_quads *r, const hip_gemm_args &args, float *tile)
	{
		EACH(i, COUNT)
			((quad *)tile)[gpu_thread() + i * T::THREADS] = r->held[i];
	}
};

/* Reads WIDTH rows or columns an element at a time, with neighbouring threads along either axis. */
template <class T, uint32_t WIDTH> struct elements {
	static constexpr uint32_t COUNT = T::DEPTH * WIDTH / 4 / T::THREADS;
	static constexpr uint32_t SIZE = T::DEPTH * (WIDTH + 4);
	static_assert(COUNT * 4 * T::THREADS == T::DEPTH * WIDTH, "every thread loads as much");

	quad held[COUNT];
	bool by_depth;

	GPU_FN uint32_t line(uint32_t k)
	{
		return k * (WIDTH + 4);
	}

	GPU_FN uint32_t depth_of(const elements *r, uint32_t i)
	{
		uint32_t at = gpu_thread() + i * T::THREADS;

		return r->by_depth ? at % T::DEPTH : at / (WIDTH / 4);
	}

	GPU_FN uint32_t first_of(const elements *r, uint32_t i)
	{
		uint32_t at = gpu_thread() + i * T::THREADS;

		return 4 * (r->by_depth ? at / T::DEPTH : at % (WIDTH / 4));
	}

	GPU_FN void commit(const elements *r, const hip_gemm_args &args, float *tile)
	{
		EACH(i, COUNT)
			*(quad *)&tile[line(depth_of(r, i)) + first_of(r, i)] = r->held[i];
	}
};

/* For any a, and any convolution. */
template <class T> struct a_elements : elements<T, T::ROWS> {
	struct alignas(16) row_start {
		uint64_t at;
		int64_t origin[3];
	};
	const row_start *rows;

	GPU_FN void start(a_elements *r, const hip_gemm_args &args, const gemm_block &block)
	{
		GPU_SHARED row_start rows[T::ROWS];

		for (uint32_t i = gpu_thread(); i < T::ROWS; i += T::THREADS) {
			if (args.flags & HIP_GEMM_WINDOWED) {
				place row = find_row<3>(args, block, i);

				rows[i].at = row.at[HIP_IN] + args.window.lead;
				EACH(j, 3)
					rows[i].origin[j] =
						window_origin(args.window.axes[j], row.position[j]);
			} else {
				rows[i].at = find_row(args, block, i).at[HIP_IN];
			}
		}
		gpu_barrier();
		r->rows = rows;
		r->by_depth = !(args.flags & HIP_GEMM_A_BY_ROWS);
	}

	GPU_FN void fetch(a_elements *r, const hip_gemm_args &args, uint32_t first, uint32_t end)
	{
		EACH(i, a_elements::COUNT) {
			const row_start *rows = r->rows + a_elements::first_of(r, i);
			uint32_t k = first + a_elements::depth_of(r, i), rest = k, tap[3];
			bool inside[4] = { k < end, k < end, k < end, k < end };
			uint64_t offset = k * args.a_step;

			if (args.flags & HIP_GEMM_WINDOWED) {
				offset = take_digit(&rest, args.channels) * 4;
				EACH(j, 3) {
					tap[j] = take_digit(&rest, args.window.axes[j].size);
					offset += tap[j] * args.window.axes[j].tap_step;
					EACH(e, 4)
						inside[e] &=
							tap_is_inside(args.window.axes[j],
								      rows[e].origin[j], tap[j]);
				}
			}
			EACH(e, 4)
				r->held[i].v[e] =
					inside[e] ? memory<float>(rows[e].at + offset) : 0;
		}
	}
};

/* For any b. */
template <class T> struct b_elements : elements<T, T::COLS> {
	uint64_t at[b_elements::COUNT];
	int32_t cols;

	GPU_FN void start(b_elements *r, const hip_gemm_args &args, const gemm_block &block)
	{
		r->by_depth = args.flags & HIP_GEMM_B_BY_DEPTH;
		r->cols = (int32_t)(args.cols - block.col);
		EACH(i, b_elements::COUNT)
			r->at[i] = find_column(args, block, b_elements::first_of(r, i));
	}

	GPU_FN void fetch(b_elements *r, const hip_gemm_args &args, uint32_t first, uint32_t end)
	{
		EACH(i, b_elements::COUNT) {
			uint32_t k = first + b_elements::depth_of(r, i);
			int32_t count = r->cols - (int32_t)b_elements::first_of(r, i);

			r->held[i] = load_quad(r->at[i] + k * args.b_step, args.b_col_step, false,
					       k < end ? count : 0);
		}
	}
};

#endif
