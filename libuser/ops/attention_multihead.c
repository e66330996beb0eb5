// SPDX-License-Identifier: MIT
/* ONNX Runtime's MultiHeadAttention, and its Attention, which also makes the projections. */
#include <float.h>

#include "ops/heads.h"
#include "ops/maths.h"

/* Which keys input @index lets through: [batch, 1, queries or 1, keys]. */
static struct weft_prim *unmasked(struct weft_call *call, int index, const struct weft_heads *heads)
{
	struct weft_sym *batch = heads->q->shape.dims[0], *keys = heads->k->shape.dims[2];
	struct weft_prim *mask = call->in[index], *key = weft_ramp(call->ir, keys, 3, 4), *seen;
	struct weft_sym *count;

	weft_call_require_rank(call, index, 1, 4);
	if (mask->shape.rank == 4)
		weft_call_refuse(call, "a mask of 4 axes is not supported");
	if (mask->shape.rank > 1) {
		while (mask->shape.rank < 4)
			mask = weft_insert_axis(mask, 1);
		weft_require_scores(call, heads, index, mask);
		return less(weft_prim_number(mask, 0), mask);
	}

	/* The ends of the rows; then perhaps their starts, or offsets that only a GPU needs. */
	count = mask->shape.dims[0];
	mask = weft_prim_along(as_int64(mask), 0, 4);
	if (!weft_sym_equal(count, batch) && !weft_sym_equal(count, weft_sym_affine(batch, 2, 0)))
		weft_call_require_shape(call, index, WEFT_SHAPE(weft_sym_affine(batch, 3, 2)));
	seen = less(key, weft_prim_slice(mask, 0, weft_ir_int(call->ir, 0), batch, 1));
	if (weft_sym_equal(count, weft_sym_affine(batch, 2, 0)))
		seen = both(seen, at_most(weft_prim_slice(mask, 0, batch, batch, 1), key));
	return seen;
}

/* The last query sees every key, even if there are more new keys than queries. */
static struct weft_prim *causal_end(const struct weft_heads *heads, struct weft_sym *past)
{
	struct weft_prim *end = weft_causal_end(heads->q, past);

	return choose(less(end, length_as(end, weft_sym_add(past, heads->q->shape.dims[2]))), end,
		      length_as(end, heads->k->shape.dims[2]));
}

static void add_mask(struct weft_call *call, struct weft_heads *heads, int index)
{
	float filter = weft_attr_float(call, "mask_filter_value", -1e4f);
	struct weft_prim *penalty = keep_if(unmasked(call, index, heads),
					    weft_prim_number(weft_widen(heads->q), 0), filter);

	/*
	 * ONNX Runtime hides the future behind the lowest float. If the mask is no higher, a query
	 * in the padding sees the future, and so is not NaN, which the next layer would spread.
	 */
	if (heads->end && filter <= -FLT_MAX) {
		struct weft_prim *key = weft_ramp(call->ir, heads->k->shape.dims[2], 3, 4);

		penalty = keep_if(less(key, weft_insert_axis(heads->end, 2)), penalty, -FLT_MAX);
		heads->end = NULL;
	}
	heads->bias = heads->bias ? add(heads->bias, penalty) : penalty;
}

/* Sets the first output, given which inputs are the mask and the bias, and the keys' @past. */
static void attend(struct weft_call *call, struct weft_heads *heads, int mask, int bias,
		   struct weft_sym *past)
{
	if (call->in[bias]) {
		weft_call_require_rank(call, bias, 4, 4);
		weft_require_scores(call, heads, bias, call->in[bias]);
		heads->bias = weft_widen(call->in[bias]);
	}
	if (weft_attr_int(call, "unidirectional", 0) == 1)
		heads->end = causal_end(heads, past);
	if (call->in[mask])
		add_mask(call, heads, mask);
	weft_call_finish(call, weft_merge_heads(weft_attend(call, heads)));
}

enum {
	QUERY,
	KEY,
	VALUE,
	BIAS,
	MASK,
	SCORE_BIAS,
	PAST_KEY,
	PAST_VALUE
};

/* The queries, keys or values, from whichever input has them, as [batch, heads, length, size]. */
static struct weft_prim *projection(struct weft_call *call, int part, struct weft_sym *count)
{
	int index = part;
	struct weft_prim *x;

	while (!call->in[index])
		index--;
	x = call->in[index];
	weft_call_require_rank(call, index, 3, 5);
	if (x->shape.rank == 3 && index == part)
		return weft_split_heads(x, count);
	if (x->shape.rank == 4 && index == part && part != QUERY &&
	    weft_sym_equal(x->shape.dims[1], count))
		return x;
	weft_call_require_rank(call, index, 5, 5);
	weft_call_require_shape(call, index,
				WEFT_SHAPE(x->shape.dims[0], x->shape.dims[1], count,
					   weft_ir_int(call->ir, 3 - index), x->shape.dims[4]));
	return weft_prim_move_axis(weft_take(x, 3, part - index), 2, 1);
}

static void add_biases(struct weft_call *call, struct weft_prim **parts)
{
	struct weft_sym *starts[4] = { weft_ir_int(call->ir, 0) };

	for (int i = QUERY; i <= VALUE; i++)
		starts[i + 1] = weft_sym_add(
			starts[i], weft_sym_mul(parts[i]->shape.dims[1], parts[i]->shape.dims[3]));
	weft_call_require_shape(call, BIAS, WEFT_SHAPE(starts[3]));
	for (int i = QUERY; i <= VALUE; i++) {
		struct weft_prim *bias = weft_prim_slice(call->in[BIAS], 0, starts[i],
							 weft_sym_sub(starts[i + 1], starts[i]), 1);

		/* Those that come by head are an earlier step's, which has added it. */
		if (!call->in[i] || call->in[i]->shape.rank != 4)
			parts[i] = weft_split_heads(add(weft_merge_heads(parts[i]), bias),
						    parts[i]->shape.dims[1]);
	}
}

static void lower_multi_head(struct weft_call *call)
{
	struct weft_sym *count = weft_attr_length(call, "num_heads", 0);
	struct weft_prim *parts[3], *scores[WEFT_NR_SCORES], *past = call->in[PAST_KEY];
	struct weft_heads heads = { 0 };

	if (!past != !call->in[PAST_VALUE])
		weft_call_fail(call, "it has only one of past_key and past_value");
	for (int i = QUERY; i <= VALUE; i++)
		parts[i] = projection(call, i, count);
	if (call->in[BIAS])
		add_biases(call, parts);
	heads.q = parts[QUERY];
	heads.k = weft_join(past, parts[KEY], 2);
	heads.v = weft_join(call->in[PAST_VALUE], parts[VALUE], 2);
	heads.scores = call->node->nr_outputs > 3 ? scores : NULL;
	attend(call, &heads, MASK, SCORE_BIAS,
	       past ? past->shape.dims[2] : weft_ir_int(call->ir, 0));
	weft_call_offer(call, 1, heads.k);
	weft_call_offer(call, 2, heads.v);
	if (heads.scores)
		call->out[3] = weft_prim_cast(scores[WEFT_SCORES_MASKED], heads.q->dtype);
}

enum {
	INPUT,
	WEIGHTS,
	WEIGHTS_BIAS,
	MASK_INDEX,
	PAST,
	ATTENTION_BIAS
};

static struct weft_heads project(struct weft_call *call)
{
	struct weft_sym *count = weft_attr_length(call, "num_heads", 0), *width, *start;
	struct weft_list sizes = weft_attr_list(call, "qkv_hidden_sizes");
	struct weft_prim *all, *parts[3];

	weft_call_require_rank(call, INPUT, 3, 3);
	weft_call_require_rank(call, WEIGHTS, 2, 2);
	width = call->in[WEIGHTS]->shape.dims[1];
	weft_call_require_shape(call, WEIGHTS_BIAS, WEFT_SHAPE(width));
	all = weft_matrix_product(call->in[INPUT], call->in[WEIGHTS]);
	if (call->in[WEIGHTS_BIAS])
		all = add(all, call->in[WEIGHTS_BIAS]);

	if (sizes.count && sizes.count != 3)
		weft_call_fail(call, "qkv_hidden_sizes has %d values, not 3", sizes.count);
	start = weft_ir_int(call->ir, 0);
	for (int i = QUERY; i <= VALUE; i++) {
		struct weft_sym *left = weft_sym_sub(width, start);
		struct weft_sym *size = sizes.count ? sizes.items[i] :
						      weft_sym_div(width, weft_ir_int(call->ir, 3));

		if (weft_sym_below(size, 0) || weft_sym_fix(weft_sym_lt(left, size)) ||
		    (i == VALUE && !weft_sym_equal(left, size)))
			weft_call_fail(call,
				       "the weights, %s, do not divide into the 3 projections",
				       weft_prim_text(call->in[WEIGHTS]));
		parts[i] = weft_split_heads(weft_prim_slice(all, 2, start, size, 1), count);
		start = weft_sym_add(start, size);
	}
	return (struct weft_heads){ parts[QUERY], parts[KEY], parts[VALUE] };
}

static void lower_projected(struct weft_call *call)
{
	struct weft_heads heads = project(call);
	struct weft_prim *past = call->in[PAST], *present;

	if (past || call->node->nr_outputs > 1) {
		present = weft_stack((struct weft_prim *[]){ heads.k, heads.v }, 2, 0);
		if (past)
			weft_call_require_rank(call, PAST, 5, 5);
		present = weft_join(past, present, 3);
		heads.k = weft_take(present, 0, 0);
		heads.v = weft_take(present, 0, 1);
		weft_call_offer(call, 1, present);
	}
	attend(call, &heads, MASK_INDEX, ATTENTION_BIAS,
	       past ? past->shape.dims[3] : weft_ir_int(call->ir, 0));
}

const struct weft_op weft_multi_head_ops[] = {
	WEFT_MICROSOFT("Attention", lower_projected,
		       "float float float? i32? float? float? -> float@rows float?",
		       "do_rotary=0 mask_filter_value num_heads past_present_share_buffer=0 "
		       "qkv_hidden_sizes rotary_embedding_dim scale unidirectional "
		       "past_sequence_length#6"),
	WEFT_MICROSOFT("MultiHeadAttention", lower_multi_head,
		       "float@rows float? float? float? i32? float? float? float? -> float@rows "
		       "float? float? float?",
		       "mask_filter_value num_heads scale unidirectional past_sequence_length#8 "
		       "cache_indirection#9"),
	{ 0 },
};
