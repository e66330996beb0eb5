/* SPDX-License-Identifier: MIT */
/* A block's tile of a matrix product: where it is, and how its sums reach the output. */
#ifndef WEFT_HIP_GEMM_OUT_H
#define WEFT_HIP_GEMM_OUT_H

#include "maths.h"

/*
 * A block computes ROWS x COLS, DEPTH of the depth at a time, with THREAD_ROWS x THREAD_COLS sums
 * in each thread. A small tile gets more threads by dealing each DEPTH out to SLICES groups.
 */
template <uint32_t ROWS_, uint32_t COLS_, uint32_t DEPTH_, uint32_t THREAD_ROWS,
	  uint32_t THREAD_COLS, uint32_t SLICES_>
struct tiling {
	static constexpr uint32_t ROWS = ROWS_, COLS = COLS_, DEPTH = DEPTH_, SLICES = SLICES_;
	/* A thread's sums are 4 x 4 squares, one in each band of the rows and of the columns. */
	static constexpr uint32_t ROW_BANDS = THREAD_ROWS / 4, COL_BANDS = THREAD_COLS / 4;
	static constexpr uint32_t DOWN = ROWS / THREAD_ROWS, ACROSS = COLS / THREAD_COLS;
	static constexpr uint32_t THREADS = DOWN * ACROSS * SLICES;
	/* The sums leave through shared memory, a band of rows at a time. In quads: */
	static constexpr uint32_t OUT_PITCH = COLS / 4 + 1,
				  OUT_SIZE = SLICES * 4 * DOWN * OUT_PITCH;
};

struct gemm_block {
	place batch;
	uint32_t tile, split;
	uint32_t row, col; /* the tile's first */
	uint32_t first, end; /* this block's part of the depth */
};

/* A thread's place in a tiling. */
struct gemm_seat {
	uint32_t slice, down, across;
};

template <class T> struct gemm_sums {
	quad q[4 * T::ROW_BANDS][T::COL_BANDS];
};

struct alignas(16) out_row {
	uint64_t out, addend;
};

template <class T> GPU_FN gemm_block find_block(const hip_gemm_args &args)
{
	bool rows_first = args.flags & HIP_GEMM_ROWS_FIRST;
	uint32_t rest = gpu_block(), inner, outer;
	gemm_block block;

	block.split = take_digit(&rest, args.splits);
	block.tile = rest;
	inner = take_digit(&rest, args.tiles[0]);
	outer = take_digit(&rest, args.tiles[1]);
	block.batch = locate(args.batch, rest);
	block.row = (rows_first ? inner : outer) * T::ROWS;
	block.col = (rows_first ? outer : inner) * T::COLS;
	block.first = block.split * args.split_depth;
	block.end = lesser(block.first + args.split_depth, args.depth);
	return block;
}

/* Rows past the last repeat it, which spares the main loop a check. */
template <uint32_t LOOPS = 0>
GPU_FN place find_row(const hip_gemm_args &args, const gemm_block &block, uint32_t row)
{
	place found = locate<LOOPS>(args.rows, lesser(block.row + row, args.rows.count - 1));

	EACH(i, HIP_OPERANDS)
		found.at[i] += block.batch.at[i];
	return found;
}

/* The address of a column of b. Columns past the last read the first. */
GPU_FN uint64_t find_column(const hip_gemm_args &args, const gemm_block &block, uint32_t col)
{
	col = block.col + col < args.cols ? block.col + col : 0;
	return block.batch.at[HIP_WEIGHTS] + col / HIP_PANEL * args.b_panel_step +
	       col % HIP_PANEL * args.b_col_step;
}

/* Of COUNT quads, how many a thread takes at once, and in how many turns. */
template <class T, uint32_t COUNT> struct sharing {
	static constexpr uint32_t EACH_THREAD = (COUNT + T::THREADS - 1) / T::THREADS;
	static constexpr uint32_t AT_ONCE = EACH_THREAD < 4 ? EACH_THREAD : 4;
	static_assert(EACH_THREAD == 1 || COUNT % (AT_ONCE * T::THREADS) == 0, "turns are whole");
};

/*
 * Applies the epilogue to COUNT quads of the tile from @first on, and stores them. @gather fills an
 * array with the sums of the quad that it is given, and of those at each T::THREADS beyond it.
 */
template <class T, uint32_t COUNT, class Gather>
GPU_FN void emit(const hip_gemm_args &args, const gemm_block &block, const out_row *rows,
		 uint32_t first, quad bias, Gather gather)
{
	constexpr uint32_t AT_ONCE = sharing<T, COUNT>::AT_ONCE;
	uint32_t col = block.col + gpu_thread() % (T::COLS / 4) * 4;
	bool vector = args.flags & HIP_GEMM_VECTOR_OUT;

	GPU_NO_UNROLL
	for (uint32_t at = gpu_thread(); at < COUNT; at += AT_ONCE * T::THREADS) {
		quad sums[AT_ONCE], addends[AT_ONCE] = {};
		int32_t counts[AT_ONCE];
		out_row to[AT_ONCE];

		EACH(i, AT_ONCE) {
			uint32_t row = (first + at + i * T::THREADS) / (T::COLS / 4);

			to[i] = rows[row];
			counts[i] = block.row + row < args.rows.count ? args.cols - col : 0;
			if (has_bit(args.epilogue.present, HIP_ADDEND))
				addends[i] =
					load_quad(to[i].addend + col * 4ull, 4, vector, counts[i]);
		}
		gather(sums, at);
		EACH(i, AT_ONCE) {
			add_to(&sums[i], bias);
			add_to(&sums[i], addends[i]);
			store_quad(to[i].out + col * 4ull, 4, vector, counts[i],
				   activate(sums[i], args.epilogue));
		}
	}
}

/* Adds up the slices and the splits, and writes the tile. @stage has T::OUT_SIZE quads. */
template <class T>
GPU_FN void finish_tile(const hip_gemm_args &args, const gemm_block &block, gemm_seat seat,
			const gemm_sums<T> &sums, quad *stage)
{
	constexpr uint32_t WIDTH = T::COLS / 4, TILE = T::ROWS * WIDTH, BAND = TILE / T::ROW_BANDS;
	uint32_t splits = args.splits.value, col = block.col + gpu_thread() % WIDTH * 4;
	uint64_t partials = args.scratch + HIP_PARTIALS_OFFSET + block.tile * splits * TILE * 16;
	GPU_SHARED out_row rows[T::ROWS];
	quad bias = {};
	auto add_slices = [&](uint32_t at) {
		const quad *from = stage + at / WIDTH * T::OUT_PITCH + at % WIDTH;
		quad sum = from[0];

		EACH(i, T::SLICES) {
			if (i)
				add_to(&sum, from[i * 4 * T::DOWN * T::OUT_PITCH]);
		}
		return sum;
	};

	if (has_bit(args.epilogue.present, HIP_BIAS))
		bias = load_quad(block.batch.at[HIP_BIAS] + col * 4ull, 4,
				 args.flags & HIP_GEMM_VECTOR_OUT, args.cols - col);
	for (uint32_t row = gpu_thread(); row < T::ROWS; row += T::THREADS) {
		place found = find_row(args, block, row);

		rows[row] = { found.at[HIP_OUT], found.at[HIP_ADDEND] };
	}

	EACH(band, T::ROW_BANDS) {
		quad *mine = stage + (seat.slice * T::DOWN + seat.down) * 4 * T::OUT_PITCH;

		gpu_barrier();
		EACH(i, 4) {
			EACH(j, T::COL_BANDS)
				mine[i * T::OUT_PITCH + j * T::ACROSS + seat.across] =
					sums.q[4 * band + i][j];
		}
		gpu_barrier();
		if (splits > 1) {
			quad *to = &memory<quad>(partials) + block.split * TILE + band * BAND;

			for (uint32_t at = gpu_thread(); at < BAND; at += T::THREADS)
				to[at] = add_slices(at);
			continue;
		}
		emit<T, BAND>(args, block, rows, band * BAND, bias, [&](auto &to, uint32_t at) {
			EACH(i, sizeof(to) / sizeof(quad))
				to[i] = add_slices(at + i * T::THREADS);
		});
	}

	if (splits == 1 || !arrives_last(args.scratch, block.tile, splits))
		return;
	emit<T, TILE>(args, block, rows, 0, bias, [&](auto &to, uint32_t at) {
		constexpr uint32_t COUNT = sizeof(to) / sizeof(quad), AHEAD = 8 / COUNT;

		EACH(i, COUNT)
			to[i] = {};
		GPU_NO_UNROLL
		for (uint32_t split = 0; split < splits; split += AHEAD) {
			quad parts[AHEAD * COUNT];

			EACH(i, AHEAD * COUNT) {
				uint32_t from =
					(split + i / COUNT) * TILE + at + i % COUNT * T::THREADS;

				parts[i] =
					quad_if(split + i / COUNT < splits, partials + from * 16);
			}
			EACH(i, AHEAD * COUNT)
				add_to(&to[i % COUNT], parts[i]);
		}
	});
}

#endif
