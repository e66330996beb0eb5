// SPDX-License-Identifier: MIT
/*
 * REDUCE. Each thread folds its share of the terms, shuffles combine the threads, and where blocks
 * share an output the last of them combines their results.
 *
 * Floats of every type are folded as doubles, so the error of a sum does not grow with its length.
 */
#include "element.h"
#include "maths64.h"

#define NOWHERE 0xffffffffu

struct alignas(16) total {
	uint64_t value; /* a double, or an integer element */
	uint32_t position;
	uint32_t pad;
};

GPU_FN bool wants_greatest(uint32_t op)
{
	return op == WEFT_REDUCE_MAX || op == WEFT_REDUCE_ARGMAX;
}

GPU_FN total identity(uint32_t op, uint32_t type)
{
	uint64_t highest = type == WEFT_CMD_BOOL ? 1 : ~0ull >> (64 - 8 * size_of(type));
	uint64_t value = op == WEFT_REDUCE_PROD;

	if (op <= WEFT_REDUCE_PROD && is_float(type))
		value = bit_cast<uint64_t>(value ? 1.0 : 0.0);
	else if (is_float(type))
		value = bit_cast<uint64_t>(wants_greatest(op) ? -INF_F64 : INF_F64);
	else if (op > WEFT_REDUCE_PROD && is_signed(type))
		value = wants_greatest(op) ? ~(highest >> 1) : highest >> 1;
	else if (op > WEFT_REDUCE_PROD)
		value = wants_greatest(op) ? 0 : highest;
	return { value, NOWHERE, 0 };
}

/* NaN beats any number, and of equals the earlier wins, so the order of merging does not matter. */
template <class T> GPU_FN bool beats(uint32_t op, total a, total b)
{
	T x = bit_cast<T>(a.value), y = bit_cast<T>(b.value);

	if (x == y || (x != x && y != y))
		return a.position < b.position;
	return x != x || (wants_greatest(op) ? x > y : x < y);
}

GPU_FN total merge(uint32_t op, uint32_t type, total a, total b)
{
	double x = bit_cast<double>(a.value), y = bit_cast<double>(b.value);

	if (op > WEFT_REDUCE_PROD) {
		bool first = is_float(type)  ? beats<double>(op, a, b) :
			     is_signed(type) ? beats<int64_t>(op, a, b) :
					       beats<uint64_t>(op, a, b);

		return { first ? a.value : b.value, first ? a.position : b.position, 0 };
	}
	if (is_float(type))
		a.value = bit_cast<uint64_t>(op == WEFT_REDUCE_PROD ? x * y : x + y);
	else
		a.value = op == WEFT_REDUCE_PROD ? a.value * b.value : a.value + b.value;
	return a;
}

GPU_FN void store_total(const hip_reduce_args &args, uint32_t type, uint64_t address, total all)
{
	if (args.op >= WEFT_REDUCE_ARGMAX) {
		memory<uint64_t>(address) = args.count ? all.position : 0;
		return;
	}
	if (is_float(type)) {
		double x = bit_cast<double>(all.value);

		if (args.op == WEFT_REDUCE_MEAN)
			x = args.count ? x / args.count : NAN_F64;
		all.value = type == WEFT_CMD_F64 ? bit_cast<uint64_t>(x) : float_element((float)x);
	} else if (args.op == WEFT_REDUCE_MEAN && args.count) {
		bool negative = type != WEFT_CMD_U64 && all.value >> 63;

		all.value = (negative ? -all.value : all.value) / args.count;
		all.value = negative ? -all.value : all.value;
	}
	store_element(type, address, all.value);
}

/* @fold takes the input's address, and the first item, end and stride of one thread's share. */
template <class Fold> GPU_FN void reduce(const hip_reduce_args &args, uint32_t type, Fold fold)
{
	uint32_t lanes = 1u << args.lanes_log2, width = HIP_THREADS >> args.lanes_log2;
	uint32_t lane = args.across ? gpu_thread() / width : gpu_thread() & (lanes - 1);
	uint32_t column = args.across ? gpu_thread() & (width - 1) : gpu_thread() / lanes;
	uint32_t tile = gpu_block(), split = take_digit(&tile, args.splits);
	uint32_t output = tile * width + column, first = split * args.split_items;
	uint32_t low = args.across ? width : 1, splits = args.splits.value;
	place found = locate(args.outputs, lesser(output, args.outputs.count - 1));
	auto op = [&](total a, total b) { return merge(args.op, type, a, b); };
	total all = fold(found.at[HIP_IN], first + lane,
			 lesser(first + args.split_items, args.terms.count), lanes);

	all = combine_threads(all, low, low * lanes, op);
	if (splits > 1) {
		total *partials = &memory<total>(args.scratch + HIP_PARTIALS_OFFSET);

		partials += tile * splits * width + column;
		if (!lane)
			partials[split * width] = all;
		if (!arrives_last(args.scratch, tile, splits))
			return;
		all = identity(args.op, type);
		for (uint32_t i = lane; i < splits; i += lanes)
			all = op(all, partials[i * width]);
		all = combine_threads(all, low, low * lanes, op);
	}
	if (!lane && output < args.outputs.count)
		store_total(args, type, found.at[HIP_OUT], all);
}

GPU_KERNEL(reduce, HIP_THREADS, 2, hip_reduce_args)
{
	reduce(args, args.type, [&](uint64_t in, uint32_t item, uint32_t end, uint32_t stride) {
		total all = identity(args.op, args.type);

		GPU_NO_UNROLL
		for (; item < end; item += stride) {
			uint64_t x =
				load_element(args.type, in + locate(args.terms, item).at[HIP_IN]);

			if (is_single(args.type))
				x = bit_cast<uint64_t>((double)as_float(x));
			all = merge(args.op, args.type, all, { x, item, 0 });
		}
		return all;
	});
}

/* Folds several items, which it loads at once, as a tree. */
template <class Op>
GPU_FN float fold_items(const hip_reduce_args &args, uint64_t in, uint32_t first, uint32_t end,
			uint32_t stride, float neutral, Op op)
{
	static_assert(HIP_REDUCE_ITEMS == 4, "the results fill a quad");
	auto fold = [&](quad x) { return op(op(x.v[0], x.v[1]), op(x.v[2], x.v[3])); };
	quad items[HIP_REDUCE_ITEMS], results;
	uint64_t at[HIP_REDUCE_ITEMS];

	EACH(i, HIP_REDUCE_ITEMS)
		at[i] = in + locate(args.terms, first + i * stride).at[HIP_IN];
	if (args.vector) {
		EACH(i, HIP_REDUCE_ITEMS)
			items[i] = load_quad(at[i], 4, true, first + i * stride < end ? 4 : 0,
					     neutral);
		EACH(i, HIP_REDUCE_ITEMS)
			results.v[i] = fold(items[i]);
	} else {
		EACH(i, HIP_REDUCE_ITEMS)
			results.v[i] = first + i * stride < end ? memory<float>(at[i]) : neutral;
	}
	return fold(results);
}

/* SUM, MEAN, MAX and MIN of F32. */
GPU_KERNEL(reduce_floats, HIP_THREADS, 4, hip_reduce_args)
{
	reduce(args, WEFT_CMD_F32, [&](uint64_t in, uint32_t item, uint32_t end, uint32_t stride) {
		float sign = args.op == WEFT_REDUCE_MAX ? 1 : -1, best = -sign * INF_F32;
		auto add = [](float a, float b) { return a + b; };
		auto pick = [&](float a, float b) { return a != a || a * sign > b * sign ? a : b; };
		double sum = 0;

		GPU_NO_UNROLL
		for (; item < end; item += HIP_REDUCE_ITEMS * stride) {
			if (args.op <= WEFT_REDUCE_MEAN)
				sum += fold_items(args, in, item, end, stride, 0, add);
			else
				best = pick(best,
					    fold_items(args, in, item, end, stride, best, pick));
		}
		return total{ bit_cast<uint64_t>(args.op <= WEFT_REDUCE_MEAN ? sum : best),
			      gpu_thread(), 0 };
	});
}
