// SPDX-License-Identifier: MIT
/* The kernels whose results follow the order of a row: SCATTER, SCAN, SORT and SUPPRESS. */
#include "element.h"
#include "maths.h"
#include "picking.h"

enum {
	THRESHOLD = 2,
	LIMIT
};

GPU_FN uint64_t element_at(const hip_line_args &args, const place &row, uint32_t operand,
			   uint32_t i)
{
	return row.at[operand] + i * args.steps[operand];
}

template <class T> GPU_FN T combine_as(uint32_t op, T x, T y)
{
	if (op == WEFT_SCATTER_ADD)
		return x + y;
	if (op == WEFT_SCATTER_MUL)
		return x * y;
	return op == WEFT_SCATTER_MIN ? min_or_nan(x, y) : max_or_nan(x, y);
}

/* An enum weft_scatter_op other than SET. Storing the result rounds it or wraps it around. */
GPU_FN uint64_t combine(uint32_t op, uint32_t type, uint64_t x, uint64_t y)
{
	if (type == WEFT_CMD_F64)
		return bit_cast<uint64_t>(combine_as(op, bit_cast<double>(x), bit_cast<double>(y)));
	if (is_single(type))
		return float_element(combine_as(op, as_float(x), as_float(y)));
	if (type == WEFT_CMD_BOOL)
		return combine_as(op, x, y) != 0;
	if (is_signed(type) && op >= WEFT_SCATTER_MIN)
		return (uint64_t)combine_as(op, (int64_t)x, (int64_t)y);
	return combine_as(op, x, y);
}

/* Every lane of a row reads all its indices, and so each target takes its updates in order. */
GPU_KERNEL(scatter, HIP_THREADS, 4, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), position;
	place row;

	if (item >= args.nest.count)
		return;
	row = locate<1>(args.nest, item);
	for (uint32_t i = 0; i < args.length; i++) {
		uint64_t target, x;

		if (!pick(args.picking, element_at(args, row, HIP_INDICES, i), &position))
			return;
		if ((position & (args.lanes - 1)) != row.position[0])
			continue;
		target = row.at[HIP_OUT] + position * args.picking.step;
		x = load_element(args.type, element_at(args, row, HIP_IN, i));
		if (args.op != WEFT_SCATTER_SET)
			x = combine(args.op, args.type, load_element(args.type, target), x);
		store_element(args.type, target, x);
	}
}

GPU_FN uint64_t scan_start(const hip_line_args &args)
{
	if (args.op == WEFT_REDUCE_SUM)
		return 0;
	return args.type == WEFT_CMD_F64 ? bit_cast<uint64_t>(1.0) :
	       is_single(args.type)	 ? float_element(1) :
					   1;
}

GPU_FN uint64_t scan_step(const hip_line_args &args, uint64_t total, uint64_t x)
{
	return combine(args.op == WEFT_REDUCE_SUM ? WEFT_SCATTER_ADD : WEFT_SCATTER_MUL, args.type,
		       total, x);
}

/* Takes elements @first to @end - 1 into @total, and returns that. */
GPU_FN uint64_t scan_range(const hip_line_args &args, const place &row, uint32_t first,
			   uint32_t end, uint64_t total, bool stores)
{
	for (uint32_t i = first; i < end; i++) {
		uint64_t before = total;

		total = scan_step(args, total,
				  load_element(args.type, element_at(args, row, HIP_IN, i)));
		if (stores)
			store_element(args.type, element_at(args, row, HIP_OUT, i),
				      args.flags & WEFT_SCAN_EXCLUSIVE ? before : total);
	}
	return total;
}

GPU_KERNEL(scan, HIP_THREADS, 4, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread();

	if (item < args.nest.count)
		scan_range(args, locate(args.nest, item), 0, args.length, scan_start(args), true);
}

GPU_KERNEL(scan_shared, HIP_THREADS, 4, hip_line_args)
{
	uint32_t share = (args.length + HIP_THREADS - 1) / HIP_THREADS,
		 first = gpu_thread() * share;
	uint32_t end = lesser(first + share, args.length);
	place row = locate(args.nest, gpu_block());
	uint64_t total = scan_start(args);
	GPU_SHARED uint64_t totals[HIP_THREADS];

	totals[gpu_thread()] = scan_range(args, row, first, end, total, false);
	gpu_barrier();
	for (uint32_t i = 0; i < gpu_thread(); i++)
		total = scan_step(args, total, totals[i]);
	scan_range(args, row, first, end, total, true);
}

struct entry {
	uint64_t rank; /* rises in the order wanted, whatever the key's type */
	uint32_t position;
};

GPU_FN entry entry_at(const hip_line_args &args, const place &row, uint32_t position)
{
	const uint64_t top = 1ull << 63;
	uint64_t key = load_element(args.type, element_at(args, row, HIP_IN, position)), rank;

	if (is_float(args.type)) {
		double x = as_double(args.type, key);
		uint64_t magnitude = bit_cast<uint64_t>(x) & ~top;

		rank = x != x ? ~0ull : x < 0 ? top - magnitude : top + magnitude;
	} else {
		rank = is_signed(args.type) ? key ^ top : key;
	}
	return { args.sort.flags & WEFT_SORT_DESCENDING ? ~rank : rank, position };
}

GPU_FN bool precedes(entry a, entry b)
{
	return a.rank < b.rank || (a.rank == b.rank && a.position < b.position);
}

/* A key's place is the number of keys in its span that precede it. */
GPU_KERNEL(sort, HIP_THREADS, 4, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), before = 0, span, start, end;
	entry own;
	place row;

	if (item >= args.nest.count)
		return;
	row = locate<1>(args.nest, item);
	own = entry_at(args, row, row.position[0]);
	span = own.position / args.sort.span;
	start = span * args.sort.span;
	end = lesser(start + args.sort.span, args.length);
	for (uint32_t i = start; i < end && before < args.sort.keep; i++)
		before += i != own.position && precedes(entry_at(args, row, i), own);
	if (before < args.sort.keep)
		memory<uint64_t>(element_at(args, row, HIP_OUT, span * args.sort.keep + before)) =
			own.position;
}

/* A binary search finds how many of the entries before a place come from the first run. */
GPU_KERNEL(merge, HIP_THREADS, 4, hip_line_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), half = args.sort.span / 2;
	uint32_t run = lesser(args.sort.keep, half), span, skip, keys, lengths[2], low, high;
	entry first, second;
	place row;

	if (item >= args.nest.count)
		return;
	row = locate<1>(args.nest, item);
	span = row.position[0] / args.sort.keep;
	skip = row.position[0] % args.sort.keep;
	keys = lesser(args.sort.span, args.length - span * args.sort.span);
	lengths[0] = lesser(run, keys);
	lengths[1] = lesser(run, keys - lesser(keys, half));

	/* Past the end of a run comes an entry that follows all others. */
	auto head = [&](uint32_t side, uint32_t index) {
		uint64_t address =
			element_at(args, row, HIP_INDICES, (2 * span + side) * run + index);
		uint64_t position;

		if (index >= lengths[side])
			return entry{ ~0ull, ~0u };
		position = *(volatile uint64_t *)gpu_pointer(address);
		return entry_at(args, row, (uint32_t)lesser<uint64_t>(position, args.length - 1));
	};

	low = skip - lesser(skip, lengths[1]);
	high = lesser(skip, lengths[0]);
	while (low < high) {
		uint32_t middle = (low + high) / 2;

		if (precedes(head(0, middle), head(1, skip - middle - 1)))
			low = middle + 1;
		else
			high = middle;
	}
	first = head(0, low);
	second = head(1, skip - low);
	memory<uint64_t>(element_at(args, row, HIP_OUT, row.position[0])) =
		precedes(second, first) ? second.position : first.position;
}

GPU_FN quad box_at(const hip_line_args &args, const place &row, uint32_t i)
{
	return load_quad(element_at(args, row, HIP_IN, i), args.boxes.corner_step, false, 4);
}

GPU_FN float area(quad box)
{
	return (box.v[2] - box.v[0]) * (box.v[3] - box.v[1]);
}

GPU_FN bool overlap(quad a, quad b, float threshold)
{
	quad both;

	EACH(i, 2) {
		both.v[i] = a.v[i] > b.v[i] ? a.v[i] : b.v[i];
		both.v[2 + i] = lesser(a.v[2 + i], b.v[2 + i]);
	}
	return both.v[2] > both.v[0] && both.v[3] > both.v[1] &&
	       area(both) / (area(a) + area(b) - area(both)) > threshold;
}

/*
 * A block takes a row. One thread finds the next box that stays, and all strike out those that it
 * overlaps. Only that thread's word decides when to stop, since the marks may change under them.
 */
GPU_KERNEL(suppress, HIP_THREADS, 4, hip_line_args)
{
	place row = locate(args.nest, gpu_block());
	float threshold = memory<float>(row.at[THRESHOLD]);
	int64_t room = memory<int64_t>(row.at[LIMIT]);
	uint32_t next = 0, open = args.boxes.first;
	GPU_SHARED uint32_t chosen[1];
	auto mark = [&](uint32_t i) -> uint8_t & {
		return memory<uint8_t>(element_at(args, row, HIP_OUT, i));
	};

	for (;;) {
		quad kept;

		if (!gpu_thread()) {
			while (room > 0 && next < args.length && !mark(next))
				next++;
			chosen[0] = room > 0 ? next : args.length;
			room -= room > 0;
			if (chosen[0] < args.length && next >= open)
				mark(next) = 1;
		}
		gpu_barrier();
		next = chosen[0];
		if (next == args.length)
			break;
		kept = box_at(args, row, next++);
		open = next > open ? next : open;
		for (uint32_t i = open + gpu_thread(); i < args.length; i += HIP_THREADS) {
			if (mark(i) && overlap(kept, box_at(args, row, i), threshold))
				mark(i) = 0;
		}
		gpu_barrier();
	}
	for (uint32_t i = open + gpu_thread(); i < args.length; i += HIP_THREADS)
		mark(i) = 0;
}
