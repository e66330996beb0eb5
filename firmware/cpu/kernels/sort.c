// SPDX-License-Identifier: MIT
/*
 * SORT: a tile is a piece of one span's output.
 *
 * With no runs, a heap picks the first keys of the span. With runs, a binary search finds where the
 * piece starts in each of the two, so that a long merge is many tiles.
 */
#include "cpu/kernels/element.h"

#define PIECE WEFT_SORT_MAX_SPAN
#define SKIP_KEYS 32 /* that are passed over together */

enum {
	OUT,
	KEYS,
	RUNS
};

struct sort_plan {
	struct nest rows;
	uint64_t pieces; /* of a span */
	uint64_t row_tiles;
};

struct entry {
	uint64_t rank; /* rises in the order wanted, whatever the key's type */
	uint64_t position;
};

/* One row. */
struct sorter {
	const struct cpu_call *call;
	uint64_t at[WEFT_CMD_MAX_VIEWS];
	uint64_t length;
	int64_t stride;
	size_t size;
	bool is_bool;
	uint64_t sign; /* that bit of a key, if it has one */
	uint64_t infinity; /* the bits of a float's; otherwise 0 */
	uint64_t flip;
};

/* A range of a row of the runs. */
struct run {
	uint64_t first;
	uint64_t length;
};

static void sort_plan(struct cpu_op *op)
{
	const struct weft_cmd_sort *params = op->params;
	uint64_t length = view_last_length(&op->views[KEYS]);
	uint64_t keep = min_u64(params->keep, length);
	struct sort_plan *plan = op->plan;

	rows_init(&plan->rows, op);
	plan->pieces = div_up(keep, PIECE);
	plan->row_tiles = div_up(length, params->span) * plan->pieces;
	op->nr_tiles = plan->rows.count * plan->row_tiles;
	if (view_is_present(&op->views[RUNS]))
		op->tile_ns = 100 + 10 * min_u64(keep, PIECE);
	else
		op->tile_ns = 50 + 3 * min_u64(params->span, length) + 80 * keep;
}

static void sorter_init(struct sorter *sorter, const struct cpu_call *call)
{
	static const uint64_t infinities[WEFT_CMD_BF16 + 1] = {
		[WEFT_CMD_F16] = 0x7c00,
		[WEFT_CMD_BF16] = 0x7f80,
		[WEFT_CMD_F32] = 0x7f800000,
		[WEFT_CMD_F64] = 0x7ffull << 52,
	};
	const struct weft_cmd_sort *params = call->op->params;
	uint32_t type = call->op->views[KEYS].type;

	*sorter = (struct sorter){
		.call = call,
		.length = view_last_length(&call->op->views[KEYS]),
		.stride = view_last_stride(&call->op->views[KEYS]),
		.size = weft_cmd_type_size(type),
		.is_bool = type == WEFT_CMD_BOOL,
		.infinity = infinities[type],
		.flip = params->flags & WEFT_SORT_DESCENDING ? UINT64_MAX : 0,
	};
	if (sorter->infinity || type == WEFT_CMD_I8 || type == WEFT_CMD_I16 ||
	    type == WEFT_CMD_I32 || type == WEFT_CMD_I64)
		sorter->sign = 0x80ull << 8 * (max_u64(sorter->size, 1) - 1);
}

static inline uint64_t rank_of(const struct sorter *sorter, uint64_t bits)
{
	uint64_t magnitude = bits & ~sorter->sign, rank;

	if (!sorter->infinity)
		rank = sorter->is_bool ? bits != 0 : bits ^ sorter->sign;
	else if (magnitude > sorter->infinity)
		rank = UINT64_MAX;
	else
		rank = (1ull << 63) + (bits & sorter->sign ? -magnitude : magnitude);
	return rank ^ sorter->flip;
}

static inline const void *key_at(const struct sorter *sorter, uint64_t position)
{
	return call_at(sorter->call, KEYS, sorter->at[KEYS] + position * sorter->stride,
		       sorter->size);
}

static inline struct entry entry_at(const struct sorter *sorter, uint64_t position)
{
	return (struct entry){
		rank_of(sorter, element_load(key_at(sorter, position), sorter->size)), position
	};
}

static inline bool precedes(struct entry a, struct entry b)
{
	return a.rank < b.rank || (a.rank == b.rank && a.position < b.position);
}

static void put(const struct sorter *sorter, uint64_t index, uint64_t position)
{
	uint64_t at = sorter->at[OUT] + index * view_last_stride(&sorter->call->op->views[OUT]);

	*(uint64_t *)call_at(sorter->call, OUT, at, sizeof(position)) = position;
}

/* Puts @entry at or below @hole, in a heap whose root is the last in order. */
static void sift(struct entry *heap, size_t count, size_t hole, struct entry entry)
{
	for (size_t child; (child = 2 * hole + 1) < count; hole = child) {
		child += child + 1 < count && precedes(heap[child], heap[child + 1]);
		if (!precedes(entry, heap[child]))
			break;
		heap[hole] = heap[child];
	}
	heap[hole] = entry;
}

/* Whether vector code shows that none of @count keys from @position on ranks before @rank. */
static bool can_skip(const struct sorter *sorter, uint64_t position, size_t count, uint64_t rank)
{
	const struct cpu_op *op = sorter->call->op;
	float best;

	if (op->views[KEYS].type != WEFT_CMD_F32 || sorter->stride != 1)
		return false;
	best = op->machine->variant->extreme(key_at(sorter, position), count, sorter->flip);
	return best == best && rank_of(sorter, f32_to_bits(best)) >= rank;
}

static void select_first(const struct sorter *sorter, uint64_t start, uint64_t keys, uint64_t out,
			 size_t count)
{
	struct entry *heap = sorter->call->scratch;

	for (size_t i = count; i--;)
		sift(heap, count, i, entry_at(sorter, start + i));
	for (uint64_t first = count; first < keys; first += SKIP_KEYS) {
		uint64_t end = min_u64(first + SKIP_KEYS, keys);

		if (can_skip(sorter, start + first, end - first, heap[0].rank))
			continue;
		for (uint64_t i = first; i < end; i++) {
			struct entry entry = entry_at(sorter, start + i);

			if (precedes(entry, heap[0]))
				sift(heap, count, 0, entry);
		}
	}
	while (count--) {
		put(sorter, out + count, heap[0].position);
		sift(heap, count, 0, heap[count]);
	}
}

/* Past the end of the run, it gives an entry that follows all others. */
static inline struct entry run_entry(const struct sorter *sorter, const struct run *run,
				     uint64_t index)
{
	const struct cpu_call *call = sorter->call;
	uint64_t at =
		sorter->at[RUNS] + (run->first + index) * view_last_stride(&call->op->views[RUNS]);
	uint64_t position;

	if (index >= run->length)
		return (struct entry){ UINT64_MAX, UINT64_MAX };
	position = READ_ONCE(*(uint64_t *)call_at(call, RUNS, at, sizeof(position)));
	return entry_at(sorter, min_u64(position, sorter->length - 1));
}

/* Writes @count positions of the merged runs, from the one after the first @skip. */
static void merge(const struct sorter *sorter, const struct run *runs, uint64_t skip, uint64_t out,
		  size_t count)
{
	uint64_t low = skip - min_u64(skip, runs[1].length), high = min_u64(skip, runs[0].length);
	struct entry heads[2];
	uint64_t taken[2];

	while (low < high) {
		uint64_t middle = (low + high) / 2;

		if (precedes(run_entry(sorter, &runs[0], middle),
			     run_entry(sorter, &runs[1], skip - middle - 1)))
			low = middle + 1;
		else
			high = middle;
	}
	taken[0] = low;
	taken[1] = skip - low;
	for (int side = 0; side < 2; side++)
		heads[side] = run_entry(sorter, &runs[side], taken[side]);
	for (size_t i = 0; i < count; i++) {
		int side = precedes(heads[1], heads[0]);

		put(sorter, out + i, heads[side].position);
		heads[side] = run_entry(sorter, &runs[side], ++taken[side]);
	}
}

static void sort_piece(const struct sorter *sorter, uint64_t span, uint64_t skip)
{
	const struct weft_cmd_sort *params = sorter->call->op->params;
	uint64_t start = span * params->span, keys = min_u64(params->span, sorter->length - start);
	uint64_t count = min_u64(params->keep, keys), out = span * params->keep;
	uint64_t half = params->span / 2, run = min_u64(params->keep, half);
	const struct run runs[] = {
		{ 2 * span * run, min_u64(run, keys) },
		{ (2 * span + 1) * run, min_u64(run, keys - min_u64(keys, half)) },
	};

	if (!view_is_present(&sorter->call->op->views[RUNS]))
		select_first(sorter, start, keys, out, count);
	else if (skip < count)
		merge(sorter, runs, skip, out + skip, min_u64(PIECE, count - skip));
}

static void sort_run(struct cpu_call *call)
{
	const struct sort_plan *plan = call->op->plan;
	struct sorter sorter;

	sorter_init(&sorter, call);
	for (uint64_t tile = call->first; tile < call->end; tile++) {
		uint64_t piece = tile % plan->row_tiles;

		rows_find(&plan->rows, call->op, tile / plan->row_tiles, sorter.at);
		sort_piece(&sorter, piece / plan->pieces, piece % plan->pieces * PIECE);
	}
}

const struct cpu_kernel weft_cpu_sort = {
	.plan_size = sizeof(struct sort_plan),
	.plan = sort_plan,
	.run = sort_run,
};
