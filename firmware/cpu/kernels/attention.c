// SPDX-License-Identifier: MIT
/*
 * ATTENTION: a tile is a block of one head's queries.
 *
 * It meets the keys a block at a time. Each query keeps its greatest score so far, and a sum of
 * weights and of weighted values relative to that, which are rescaled when a greater one comes.
 */
#include <math.h>

#include "cpu/kernels/plane.h"

#define MAX_QUERIES 128
#define MAX_KEYS 256
/* With fewer queries than this, packing the keys and values costs more than it saves. */
#define FEW_QUERIES 4
#define MAX_TILE_FLOP (32u << 20)

enum {
	OUT,
	Q,
	K,
	V,
	MASK
};

struct attention_plan {
	struct nest heads;
	uint32_t queries;
	uint32_t keys;
	uint32_t key_size;
	uint32_t value_size;
	uint32_t block_queries;
	uint32_t query_blocks;
	uint32_t values_stride; /* in the scratch: whole panels */
};

struct attention_scratch {
	float scores[MAX_QUERIES * MAX_KEYS];
	float values[MAX_QUERIES * CPU_MAX_HEAD_SIZE];
	float panel[CPU_MAX_HEAD_SIZE * MAX_PANEL];
	float mask[MAX_KEYS];
	float max[MAX_QUERIES];
	double sum[MAX_QUERIES];
	const float *rows[1][STRIP_MAX_ROWS];
};

_Static_assert(sizeof(struct attention_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(MAX_QUERIES <= STRIP_MAX_ROWS && MAX_KEYS <= CPU_MAX_HEAD_SIZE, "blocks must fit");

/* Some queries of one head against some of its keys. */
struct block {
	const struct cpu_call *call;
	const struct attention_plan *plan;
	const struct cpu_variant *variant;
	struct attention_scratch *scratch;
	uint64_t head[MASK + 1]; /* its offset in each view */
	uint64_t first_query;
	uint64_t first_key;
	size_t queries;
	size_t keys;
	size_t scores_stride;
};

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
	uint64_t query_flop;

	weft_cpu_nest_init(&plan->heads, &spec);
	plan->queries = op->views[Q].shape[last - 1];
	plan->keys = op->views[K].shape[last - 1];
	plan->key_size = op->views[K].shape[last];
	plan->value_size = op->views[V].shape[last];
	plan->values_stride = div_up(plan->value_size, variant->panel) * variant->panel;

	/* An exponential is worth some 40 operations. */
	query_flop = (plan->keys + 16ull) * (2 * plan->key_size + 2 * plan->value_size + 40);
	plan->block_queries =
		even_part(plan->queries, clamp_u64(MAX_TILE_FLOP / query_flop, 1, MAX_QUERIES));
	plan->query_blocks = div_up(plan->queries, plan->block_queries);
	op->nr_tiles = plan->heads.count * plan->query_blocks;
	op->tile_ns = (plan->block_queries + FEW_QUERIES) * query_flop / variant->flop_per_ns;
}

static int64_t row_stride(const struct block *block, uint32_t index)
{
	const struct weft_cmd_view *view = &block->call->op->views[index];

	return view->strides[view->rank - 2];
}

static float *element(const struct block *block, uint32_t view, uint64_t row, uint64_t col)
{
	return call_f32(block->call, view, block->head[view] + row * row_stride(block, view) + col);
}

static float *scores_of(const struct block *block, size_t query)
{
	return block->scratch->scores + query * block->scores_stride;
}

static float *values_of(const struct block *block, size_t query)
{
	return block->scratch->values + query * block->plan->values_stride;
}

/* Multiplies the scratch's rows by a matrix of @cols columns, which is packed a panel at a time. */
static void multiply(const struct block *block, struct strip *strip, struct plane matrix,
		     size_t cols)
{
	size_t width = block->variant->panel;
	uintptr_t first = (uintptr_t)matrix.data;

	strip->a = block->scratch->rows;
	strip->nr_runs = 1;
	strip->rows = block->queries;
	strip->b = block->scratch->panel;
	strip->next_b = (uintptr_t)strip->b;
	for (size_t col = 0; col < cols; col += width, strip->sums += width) {
		strip->cols = min_u64(width, cols - col);
		matrix.data = (void *)(first + col * matrix.col_stride * sizeof(float));
		weft_cpu_plane_pack(block->scratch->panel, width, &matrix, strip->run, strip->cols);
		block->variant->multiply(strip);
	}
}

static void score(const struct block *block)
{
	const struct plane keys = { element(block, K, block->first_key, 0), 1,
				    row_stride(block, K) };
	const float **queries = block->scratch->rows[0];
	struct strip strip = {
		.run = block->plan->key_size,
		.sums = scores_of(block, 0),
		.sums_stride = block->scores_stride,
	};

	for (size_t i = 0; i < block->queries; i++)
		queries[i] = element(block, Q, block->first_query + i, 0);
	if (block->queries >= FEW_QUERIES || !strip.run) {
		multiply(block, &strip, keys, block->keys);
		return;
	}
	for (size_t i = 0; i < block->queries; i++)
		block->variant->dot_rows(scores_of(block, i), queries[i], keys.data,
					 keys.col_stride, block->keys, strip.run);
}

static const float *mask_of(const struct block *block, size_t query)
{
	const struct weft_cmd_view *view = &block->call->op->views[MASK];
	struct plane row = { 0 };

	if (!view_is_present(view))
		return NULL;
	row.col_stride = view->strides[view->rank - 1];
	row.data =
		element(block, MASK, block->first_query + query, block->first_key * row.col_stride);
	return plane_read(&row, 1, block->keys, sizeof(float), block->scratch->mask);
}

/* Turns scores into weights. In two sweeps, so that one query's need not wait for its maximum. */
static void weigh(const struct block *block)
{
	const struct weft_cmd_attention *params = block->call->op->params;
	const struct cpu_variant *variant = block->variant;
	struct attention_scratch *scratch = block->scratch;

	for (size_t i = 0; i < block->queries; i++) {
		float max = variant->scale_max(scores_of(block, i), block->keys,
					       f32_from_bits(params->scale), mask_of(block, i));

		if (!block->first_key) {
			scratch->max[i] = max;
			scratch->sum[i] = 0;
		} else if (max > scratch->max[i]) {
			float factor = expf(scratch->max[i] - max), *values = values_of(block, i);

			variant->normalize(values, values, block->plan->value_size, 0, factor, NULL,
					   NULL);
			scratch->sum[i] *= factor;
			scratch->max[i] = max;
		}
	}
	for (size_t i = 0; i < block->queries; i++) {
		/* While every key so far is masked their weights are 0, since a later one may not
		 * be. */
		float max = scratch->max[i] == -INFINITY ? 0 : scratch->max[i];
		float *scores = scores_of(block, i);

		scratch->sum[i] += variant->sum_exp(scores, scores, block->keys, max);
	}
}

static void add_values(const struct block *block)
{
	const struct plane values = { element(block, V, block->first_key, 0), row_stride(block, V),
				      1 };
	size_t size = block->plan->value_size;
	struct strip strip = {
		.run = block->keys,
		.sums = values_of(block, 0),
		.sums_stride = block->plan->values_stride,
		.accumulate = block->first_key,
	};

	if (block->queries >= FEW_QUERIES) {
		for (size_t i = 0; i < block->queries; i++)
			block->scratch->rows[0][i] = scores_of(block, i);
		multiply(block, &strip, values, size);
		return;
	}
	for (size_t i = 0; i < block->queries; i++) {
		if (!strip.accumulate)
			memset(values_of(block, i), 0, size * sizeof(float));
		block->variant->add_rows(values_of(block, i), scores_of(block, i), values.data,
					 values.row_stride, block->keys, size);
	}
}

static void write_out(const struct block *block)
{
	const struct weft_cmd_attention *params = block->call->op->params;
	bool zero_masked = params->flags & WEFT_ATTENTION_ZERO_MASKED;
	size_t size = block->plan->value_size;

	for (size_t i = 0; i < block->queries; i++) {
		float *out = element(block, OUT, block->first_query + i, 0);
		float sum = block->plan->keys ? (float)block->scratch->sum[i] : 0;

		/* The greatest score weighs 1, so a sum of 0 means a NaN softmax too. */
		if (!(sum > 0) && (zero_masked || !block->plan->keys))
			memset(out, 0, size * sizeof(float));
		else
			block->variant->normalize(out, values_of(block, i), size, 0, 1 / sum, NULL,
						  NULL);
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
		.scores_stride = div_up(min_u64(plan->keys, MAX_KEYS), MAX_PANEL) * MAX_PANEL,
	};

	for (uint64_t tile = call->first; tile < call->end; tile++) {
		struct cursor head;

		cursor_seek(&head, &plan->heads, tile / plan->query_blocks);
		for (uint32_t i = OUT; i <= MASK; i++)
			block.head[i] = cursor_offset(&head, &plan->heads, &call->op->views[i]);
		block.first_query = tile % plan->query_blocks * plan->block_queries;
		block.queries = min_u64(plan->block_queries, plan->queries - block.first_query);

		for (block.first_key = 0; block.first_key < plan->keys;
		     block.first_key += MAX_KEYS) {
			block.keys = min_u64(MAX_KEYS, plan->keys - block.first_key);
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
