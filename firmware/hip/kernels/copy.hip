// SPDX-License-Identifier: MIT
/* The kernels that only move elements: COPY, GATHER and PACK. */
#include "picking.h"

typedef unsigned __int128 bytes16;

/* Calls @f with a value of the type that has @size bytes, up to 8. */
template <class F> GPU_FN void with_word(uint32_t size, F f)
{
	if (size == 4)
		f(uint32_t());
	else if (size == 8)
		f(uint64_t());
	else if (size == 2)
		f(uint16_t());
	else
		f(uint8_t());
}

template <class F> GPU_FN void with_item(uint32_t size, F f)
{
	if (size == 16)
		f(bytes16());
	else
		with_word(size, f);
}

GPU_KERNEL(copy, HIP_THREADS, 4, hip_copy_args)
{
	uint32_t first = gpu_block() * HIP_THREADS * HIP_COPY_ITEMS + gpu_thread();
	place places[HIP_COPY_ITEMS];

	EACH(i, HIP_COPY_ITEMS)
		places[i] = locate(args.nest, lesser(first + i * HIP_THREADS, args.nest.count - 1));
	with_item(args.size, [&](auto item) {
		decltype(item) items[HIP_COPY_ITEMS];

		EACH(i, HIP_COPY_ITEMS)
			items[i] = memory<decltype(item)>(places[i].at[HIP_IN]);
		EACH(i, HIP_COPY_ITEMS) {
			if (first + i * HIP_THREADS < args.nest.count)
				memory<decltype(item)>(places[i].at[HIP_OUT]) = items[i];
		}
	});
}

/* Turns a tile round in shared memory, so that both the reads and the writes are coalesced. */
template <class T> GPU_FN void transpose_tile(const hip_transpose_args &args, T *tile)
{
	constexpr uint32_t SIDE = HIP_TRANSPOSE_TILE, LINES = HIP_THREADS / SIDE;
	uint32_t lane = gpu_thread() % SIDE, line = gpu_thread() / SIDE, left[2];
	place corner = locate<2>(args.nest, gpu_block());
	uint64_t from = corner.at[HIP_IN] + lane * args.steps[1][HIP_IN];
	uint64_t to = corner.at[HIP_OUT] + lane * args.steps[0][HIP_OUT];
	T items[SIDE / LINES];

	EACH(i, 2)
		left[i] = args.lengths[i] - corner.position[i] * SIDE;
	from += line * args.steps[0][HIP_IN];
	EACH(i, SIDE / LINES) {
		items[i] = lane < left[1] && line + i * LINES < left[0] ? memory<T>(from) : 0;
		from += LINES * args.steps[0][HIP_IN];
	}
	EACH(i, SIDE / LINES)
		tile[(line + i * LINES) * (SIDE + 1) + lane] = items[i];
	gpu_barrier();
	to += line * args.steps[1][HIP_OUT];
	EACH(i, SIDE / LINES) {
		if (lane < left[0] && line + i * LINES < left[1])
			memory<T>(to) = tile[lane * (SIDE + 1) + line + i * LINES];
		to += LINES * args.steps[1][HIP_OUT];
	}
}

/* For elements of up to 4 bytes. */
GPU_KERNEL(transpose, HIP_THREADS, 3, hip_transpose_args)
{
	GPU_SHARED uint32_t tile[HIP_TRANSPOSE_TILE * (HIP_TRANSPOSE_TILE + 1)];

	if (args.size == 4)
		transpose_tile(args, tile);
	else if (args.size == 2)
		transpose_tile(args, (uint16_t *)tile);
	else
		transpose_tile(args, (uint8_t *)tile);
}

GPU_KERNEL(gather, HIP_THREADS, 4, hip_gather_args)
{
	uint32_t number = gpu_block() * HIP_THREADS + gpu_thread();
	uint32_t position;
	uint64_t from;
	place found;

	if (number >= args.nest.count)
		return;
	found = locate(args.nest, number);
	if (!pick(args.picking, found.at[HIP_INDICES], &position))
		return;
	from = found.at[HIP_IN] + position * args.picking.step;
	if (args.is_bool) {
		memory<uint8_t>(found.at[HIP_OUT]) = memory<uint8_t>(from) != 0;
		return;
	}
	with_item(args.size, [&](auto item) {
		item = memory<decltype(item)>(from);
		memory<decltype(item)>(found.at[HIP_OUT]) = item;
	});
}

GPU_KERNEL(pack, HIP_THREADS, 4, hip_pack_args)
{
	uint32_t row = gpu_block() * (HIP_THREADS / HIP_PANEL) + gpu_thread() / HIP_PANEL;
	uint32_t col = gpu_thread() % HIP_PANEL;
	place found;

	if (row >= args.nest.count)
		return;
	found = locate(args.nest, row);
	with_word(args.size, [&](auto word) {
		if (found.at[HIP_PACK_COLUMN] + col < args.cols)
			word = memory<decltype(word)>(found.at[HIP_IN] + col * args.step);
		memory<decltype(word)>(found.at[HIP_OUT] + col * sizeof(word)) = word;
	});
}
