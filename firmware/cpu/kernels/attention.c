// SPDX-License-Identifier: MIT
/*
 * ATTENTION: a tile is a block of queries, of one head or of several that share their keys.
 *
 * It meets the keys that any of them sees, a block at a time. Each query keeps its greatest score
 * so far, and a sum of weights and of weighted values relative to that, which are rescaled when a
 * greater one comes. Keys and values that have been packed are kept for the head's next tile.
 */
#include <math.h>

#include "cpu/kernels/plane.h"
#include "cpu/stream.h"

#define MAX_QUERIES 128
#define MAX_KEYS 256
/* With fewer queries than this, packing the keys and values costs more than it saves. */
#define FEW_QUERIES 9
#define PACKED_FLOATS (768u << 10)
#define MAX_SLOTS 64

enum {
	OUT,
	Q,
	K,
	V,
	MASK,
	FIRST,
	END
};

struct attention_plan {
	struct nest heads;
	struct loop group; /* heads that differ only in their queries and masks */
	uint32_t queries;
	uint32_t keys;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t block_heads;
	uint32_t block_queries; /* of each of those */
	uint32_t query_blocks;
	uint64_t head_blocks;
	uint32_t values_stride; /* in the scratch: whole panels */
	uint32_t slot_floats; /* a block's packed keys, and then its values */
	uint32_t nr_slots;
};

struct query {
	const float *q;
	float *out;
	uint64_t mask; /* the offset of its row */
	uint32_t first, end; /* the keys that it sees */
	float max;
	double sum;
};

/* Which keys a slot holds. */
struct held {
	uint32_t first;
	uint32_t count;
};

struct attention_scratch {
	float scores[MAX_QUERIES * (MAX_KEYS + MAX_PANEL)];
	float values[MAX_QUERIES * CPU_MAX_HEAD_SIZE];
	float packed[PACKED_FLOATS];
	float mask[MAX_KEYS];
	struct held held[MAX_SLOTS];
	struct query queries[MAX_QUERIES];
	const float *rows[1][STRIP_MAX_ROWS];
};

_Static_assert(sizeof(struct attention_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(MAX_QUERIES <= STRIP_MAX_ROWS && MAX_KEYS <= CPU_MAX_HEAD_SIZE, "blocks must fit");

/* A tile's queries against some of their keys. */
struct block {
	const struct cpu_call *call;
	const struct attention_plan *plan;
	const struct cpu_variant *variant;
	struct attention_scratch *scratch;
	uint64_t head[END + 1]; /* its offset in each view */
	uint32_t first_key;
	uint32_t end_key; /* of the whole tile */
	size_t queries;
	size_t keys;
	size_t scores_stride;
	float *packed; /* its keys and then its values, or NULL to read them where they lie */
};

static struct loop take_group(struct nest *heads, const struct weft_cmd_view *views)
{
	const struct loop *inner = &heads->loops[heads->depth ? heads->depth - 1 : 0];

	if (!heads->depth || loop_stride(inner, &views[K]) || loop_stride(inner, &views[V]) ||
	    loop_stride(inner, &views[FIRST]) || loop_stride(inner, &views[END]))
		return (struct loop){ .length = 1 };
	return weft_cpu_nest_pop(heads);
}

static void attention_plan(struct cpu_op *op)
{
	const struct cpu_variant *variant = op->machine->variant;
	uint32_t last = op->views[OUT].rank - 1;
	const struct nest_spec spec = {
		.views = op->views,
		.view_mask = (1u << op->nr_views) - 1,
		.end_axis = last - 1,
	};
	struct attention_plan *plan = op->plan;
	uint64_t query_flop, most;

	weft_cpu_nest_init(&plan->heads, &spec);
	plan->group = take_group(&plan->heads, op->views);
	plan->queries = op->views[Q].shape[last - 1];
	plan->keys = op->views[K].shape[last - 1];
	plan->key_size = op->views[K].shape[last];
	plan->value_size = op->views[V].shape[last];
	plan->values_stride = div_up(plan->value_size, variant->panel) * variant->panel;
	plan->slot_floats = (plan->key_size + plan->values_stride) * MAX_KEYS;
	plan->nr_slots = min_u64(PACKED_FLOATS / plan->slot_floats, MAX_SLOTS);

	/* An exponential is worth some 40 operations. */
	query_flop = (plan->keys + 16ull) * (2 * plan->key_size + 2 * plan->value_size + 40);
	most = clamp_u64(MAX_TILE_FLOP / query_flop, 1, MAX_QUERIES);
	plan->block_heads = even_part(plan->group.length, most);
	plan->block_queries = even_part(plan->queries, most / plan->block_heads);
	plan->head_blocks = div_up(plan->group.length, plan->block_heads);
	plan->query_blocks = div_up(plan->queries, plan->block_queries);
	op->nr_tiles = plan->heads.count * plan->head_blocks * plan->query_blocks;
	op->tile_ns = (plan->block_heads * plan->block_queries + FEW_QUERIES) * query_flop /
		      variant->flop_per_ns;
}

static int64_t row_stride(const struct block *block, uint32_t index)
{
	const struct weft_cmd_view *view = &block->call->op->views[index];

	return view->strides[view->rank - 2];
}

/* The block's keys or values. */
static float *first_row(const struct block *block, uint32_t view)
{
	return call_f32(block->call, view,
			block->head[view] + (uint64_t)block->first_key * row_stride(block, view));
}

static float *scores_of(const struct block *block, size_t query)
{
	return block->scratch->scores + query * block->scores_stride;
}

static float *values_of(const struct block *block, size_t query)
{
	return block->scratch->values + query * block->plan->values_stride;
}

static void pack(const struct block *block, float *to, uint32_t index, size_t size)
{
	size_t width = block->variant->panel;
	struct plane from = { first_row(block, index), row_stride(block, index), 1 };
	size_t depth = block->keys, cols = size;
	uintptr_t first = (uintptr_t)from.data;

	if (index == K) {
		from = (struct plane){ from.data, 1, from.row_stride };
		depth = size;
		cols = block->keys;
	}
	for (size_t col = 0; col < cols; col += width) {
		from.data = (void *)(first + col * from.col_stride * sizeof(float));
		weft_cpu_plane_pack(to + col * depth, width, &from, depth,
				    min_u64(width, cols - col));
	}
}

static float *packed_values(const struct block *block)
{
	return block->packed + (size_t)block->plan->key_size * MAX_KEYS;
}

/* The last slot takes, in turn, all the blocks that have none of their own. */
static void find_packed(struct block *block)
{
	const struct attention_plan *plan = block->plan;
	size_t slot = min_u64(block->first_key / MAX_KEYS, plan->nr_slots - 1);
	struct held *held = &block->scratch->held[slot];

	block->packed = NULL;
	if (block->queries < FEW_QUERIES && plan->key_size)
		return;
	block->packed = block->scratch->packed + slot * plan->slot_floats;
	if (held->first == block->first_key && held->count == block->keys)
		return;
	*held = (struct held){ block->first_key, block->keys };
	pack(block, block->packed, K, plan->key_size);
	pack(block, packed_values(block), V, plan->value_size);
}

/* Multiplies the scratch's rows by the panels at @packed, which have @cols columns in all. */
static void multiply(const struct block *block, struct strip *strip, const float *packed,
		     size_t cols)
{
	size_t width = block->variant->panel;

	strip->a = block->scratch->rows;
	strip->nr_runs = 1;
	strip->rows = block->queries;
	strip->b_apart = width * strip->run;
	strip->sums_apart = width;
	for (size_t col = 0; col < cols; col += strip->cols, strip->sums += strip->cols) {
		strip->cols = strip_cols(block->variant, strip->rows, cols - col);
		strip->b = packed + col * strip->run;
		strip->next_b = (uintptr_t)(strip->b + strip->cols * strip->run);
		block->variant->multiply(strip);
	}
}

static void score(const struct block *block)
{
	const struct plane keys = { first_row(block, K), 1, row_stride(block, K) };
	const float **queries = block->scratch->rows[0];
	struct strip strip = {
		.run = block->plan->key_size,
		.sums = scores_of(block, 0),
		.sums_stride = block->scores_stride,
	};

	for (size_t i = 0; i < block->queries; i++)
		queries[i] = block->scratch->queries[i].q;
	if (block->packed)
		multiply(block, &strip, block->packed, block->keys);
	else
		block->variant->streams->dot_rows(
			&(struct sums){ strip.sums, strip.sums_stride, block->queries }, queries,
			(struct in_place){ keys.data, keys.col_stride, block->keys, strip.run });
}

/* How many keys of the block a query sees, and from which. */
static size_t seen_by(const struct block *block, const struct query *query, size_t *from)
{
	uint64_t first = block->first_key, end = first + block->keys;

	*from = clamp_u64(query->first, first, end) - first;
	return clamp_u64(query->end, first + *from, end) - first - *from;
}

static const float *mask_of(const struct block *block, const struct query *query, size_t from,
			    size_t count)
{
	const struct weft_cmd_view *view = &block->call->op->views[MASK];
	struct plane row = { 0 };

	if (!view_is_present(view) || !count)
		return NULL;
	row.col_stride = view_last_stride(view);
	row.data = call_f32(block->call, MASK,
			    query->mask + (block->first_key + from) * row.col_stride);
	return plane_read(&row, 1, count, sizeof(float), block->scratch->mask);
}

/* Turns scores into weights. In two sweeps, so that one query's need not wait for its maximum. */
static void weigh(const struct block *block)
{
	const struct weft_cmd_attention *params = block->call->op->params;
	const struct cpu_variant *variant = block->variant;
	size_t from, count;

	for (size_t i = 0; i < block->queries; i++) {
		struct query *query = &block->scratch->queries[i];
		float max;

		count = seen_by(block, query, &from);
		max = variant->scale_max(scores_of(block, i) + from, count,
					 f32_from_bits(params->scale),
					 mask_of(block, query, from, count));
		if (max > query->max && query->max > -INFINITY) {
			float factor = expf(query->max - max), *values = values_of(block, i);

			variant->normalize(values, values, block->plan->value_size, 0, factor, NULL,
					   NULL);
			query->sum *= factor;
		}
		query->max = max > query->max ? max : query->max;
	}
	for (size_t i = 0; i < block->queries; i++) {
		struct query *query = &block->scratch->queries[i];
		/* While all keys so far are masked they weigh 0, since a later one may not be. */
		float max = query->max == -INFINITY ? 0 : query->max;
		float *scores = scores_of(block, i);

		count = seen_by(block, query, &from);
		query->sum += variant->sum_exp(scores + from, scores + from, count, max);
		if (count < block->keys) {
			memset(scores, 0, from * sizeof(float));
			memset(scores + from + count, 0,
			       (block->keys - from - count) * sizeof(float));
		}
	}
}

static void add_values(const struct block *block)
{
	const struct plane values = { first_row(block, V), row_stride(block, V), 1 };
	const float **weights = block->scratch->rows[0];
	size_t size = block->plan->value_size;
	struct strip strip = {
		.run = block->keys,
		.sums = values_of(block, 0),
		.sums_stride = block->plan->values_stride,
		.accumulate = true,
	};

	for (size_t i = 0; i < block->queries; i++)
		weights[i] = scores_of(block, i);
	if (block->packed)
		multiply(block, &strip, packed_values(block), size);
	else
		block->variant->streams->add_rows(
			&(struct sums){ strip.sums, strip.sums_stride, block->queries }, weights,
			(struct in_place){ values.data, values.row_stride, block->keys, size });
}

static void write_out(const struct block *block)
{
	const struct weft_cmd_attention *params = block->call->op->params;
	bool zero_masked = params->flags & WEFT_ATTENTION_ZERO_MASKED;
	size_t size = block->plan->value_size;

	for (size_t i = 0; i < block->queries; i++) {
		const struct query *query = &block->scratch->queries[i];
		float sum = (float)query->sum;

		/* The greatest score weighs 1, so a sum of 0 means a NaN softmax too. */
		if (!(sum > 0) && (zero_masked || !block->plan->keys))
			memset(query->out, 0, size * sizeof(float));
		else
			block->variant->normalize(query->out, values_of(block, i), size, 0, 1 / sum,
						  NULL, NULL);
	}
}

/* The offset in view @index of a query of one head of the group. */
static uint64_t query_offset(const struct block *block, uint32_t index, uint64_t head,
			     uint64_t query)
{
	const struct weft_cmd_view *views = block->call->op->views, *view = &views[index];

	return block->head[index] + head * loop_stride(&block->plan->group, view) +
	       query * view->strides[views[OUT].rank - 2];
}

static uint32_t read_bound(const struct block *block, uint32_t index, uint64_t query,
			   uint32_t absent)
{
	int32_t bound;

	if (!view_is_present(&block->call->op->views[index]))
		return absent;
	bound = READ_ONCE(*(const int32_t *)call_at(
		block->call, index, query_offset(block, index, 0, query), sizeof(bound)));
	return bound < 0 ? 0 : min_u64(bound, block->plan->keys);
}

/* Lists the tile's queries, and finds the keys that they see between them. */
static void find_queries(struct block *block, uint64_t tile)
{
	const struct attention_plan *plan = block->plan;
	const struct cpu_call *call = block->call;
	uint64_t first = tile % plan->query_blocks * plan->block_queries;
	uint64_t first_head = tile / plan->query_blocks % plan->head_blocks * plan->block_heads;
	uint64_t end_head = min_u64(first_head + plan->block_heads, plan->group.length);
	struct cursor at;

	cursor_seek(&at, &plan->heads, tile / plan->query_blocks / plan->head_blocks);
	for (uint32_t i = OUT; i <= END; i++)
		block->head[i] = cursor_offset(&at, &plan->heads, &call->op->views[i]);
	block->queries = 0;
	block->first_key = plan->keys;
	block->end_key = 0;
	for (uint64_t i = first; i < min_u64(first + plan->block_queries, plan->queries); i++) {
		struct query query = {
			.first = read_bound(block, FIRST, i, 0),
			.end = read_bound(block, END, i, plan->keys),
			.max = -INFINITY,
		};

		block->first_key = min_u64(block->first_key, query.first);
		block->end_key = max_u64(block->end_key, query.end);
		for (uint64_t head = first_head; head < end_head; head++) {
			query.q = call_f32(call, Q, query_offset(block, Q, head, i));
			query.out = call_f32(call, OUT, query_offset(block, OUT, head, i));
			query.mask = query_offset(block, MASK, head, i);
			block->scratch->queries[block->queries++] = query;
		}
	}
}

static void attention_run(struct cpu_call *call)
{
	const struct attention_plan *plan = call->op->plan;
	struct block block = {
		.call = call,
		.plan = plan,
		.variant = call->op->machine->variant,
		.scratch = call->scratch,
		/* Rows that are an odd number of lines apart fall in different cache sets. */
		.scores_stride = div_up(min_u64(plan->keys, MAX_KEYS), MAX_PANEL) * MAX_PANEL +
				 CACHE_LINE / sizeof(float),
	};

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		find_queries(&block, tile);
		if (!call_keeps(call, tile / plan->query_blocks / plan->head_blocks))
			memset(block.scratch->held, 0, plan->nr_slots * sizeof(struct held));
		memset(values_of(&block, 0), 0,
		       block.queries * plan->values_stride * sizeof(float));
		for (; block.first_key < block.end_key; block.first_key += MAX_KEYS) {
			block.keys = min_u64(MAX_KEYS, block.end_key - block.first_key);
			find_packed(&block);
			score(&block);
			weigh(&block);
			add_values(&block);
		}
		write_out(&block);
	}
}

const struct cpu_kernel weft_cpu_attention = {
	.plan_size = sizeof(struct attention_plan),
	.plan = attention_plan,
	.run = attention_run,
	.flush_denormals = true,
};
