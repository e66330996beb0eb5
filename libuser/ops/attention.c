// SPDX-License-Identifier: MIT
/* ONNX's operators for language models: attention of both kinds, and caches. */
#include <math.h>

#include "ops/heads.h"
#include "ops/maths.h"

enum {
	QUERY,
	KEY,
	VALUE,
	MASK,
	PAST_KEY,
	PAST_VALUE,
	VALID_LENGTHS
};

/* Input @index as [batch, heads, length, size]. If it has 3 axes, @attribute counts the heads. */
static struct weft_prim *by_head(struct weft_call *call, int index, const char *attribute)
{
	struct weft_prim *x = call->in[index];

	weft_call_require_rank(call, index, 3, 4);
	return x->shape.rank == 4 ? x : weft_split_heads(x, weft_attr_length(call, attribute, 0));
}

/* Undoes by_head() for a result that has the rank of the first input. */
static void finish(struct weft_call *call, struct weft_prim *y)
{
	weft_call_finish(call, call->in[0]->shape.rank == 3 ? weft_merge_heads(y) : y);
}

/* The node's mask as something to add. */
static struct weft_prim *given_bias(struct weft_call *call, const struct weft_heads *heads)
{
	struct weft_prim *mask = call->in[MASK], *zero = weft_prim_number(weft_widen(heads->q), 0);
	struct weft_sym *total = heads->k->shape.dims[2];

	weft_call_require_rank(call, MASK, 0, 4);
	mask = mask->dtype == WEFT_BOOL ? keep_if(mask, zero, -INFINITY) :
					  weft_prim_cast(mask, zero->dtype);
	if (mask->shape.rank && weft_sym_fix(weft_sym_lt(weft_prim_dim(mask, -1), total)) &&
	    (call->node->opset >= 24 || !weft_sym_equals(weft_prim_dim(mask, -1), 1)))
		mask = weft_crop_or_pad(mask, mask->shape.rank - 1, weft_ir_int(call->ir, 0), total,
					-INFINITY);
	weft_require_scores(call, heads, MASK, mask);
	return mask;
}

static struct weft_prim *end_of_keys(struct weft_call *call, const struct weft_heads *heads)
{
	struct weft_prim *past = call->in[PAST_KEY], *valid = call->in[VALID_LENGTHS], *end = NULL;

	if (weft_attr_int(call, "is_causal", 0))
		end = weft_causal_end(heads->q,
				      past ? past->shape.dims[2] : weft_ir_int(call->ir, 0));
	weft_call_require_shape(call, VALID_LENGTHS, WEFT_SHAPE(heads->q->shape.dims[0]));
	if (!valid)
		return end;
	valid = clamp(weft_prim_along(valid, 0, 2), 0, INT32_MAX);
	return end ? minimum(end, valid) : valid;
}

static void lower_attention(struct weft_call *call)
{
	int64_t shown = weft_attr_int(call, "qk_matmul_output_mode", 0);
	struct weft_heads heads = { by_head(call, QUERY, "q_num_heads") };
	struct weft_prim *scores[WEFT_NR_SCORES];

	if (shown < 0 || shown >= WEFT_NR_SCORES)
		weft_call_fail(call, "qk_matmul_output_mode is %lld, not 0 to 3", (long long)shown);
	heads.k = weft_join(call->in[PAST_KEY], by_head(call, KEY, "kv_num_heads"), 2);
	heads.v = weft_join(call->in[PAST_VALUE], by_head(call, VALUE, "kv_num_heads"), 2);
	heads.bias = call->in[MASK] ? given_bias(call, &heads) : NULL;
	heads.end = end_of_keys(call, &heads);
	heads.scores = call->node->nr_outputs > 3 ? scores : NULL;
	finish(call, weft_attend(call, &heads));
	weft_call_offer(call, 1, heads.k);
	weft_call_offer(call, 2, heads.v);
	if (heads.scores)
		call->out[3] = weft_prim_cast(scores[shown], heads.q->dtype);
}

static void lower_tensor_scatter(struct weft_call *call)
{
	static const char *const modes[] = { "linear", "circular", NULL };
	struct weft_prim *cache = call->in[0], *update = call->in[1], *index;
	int rank = cache->shape.rank;
	int axis = weft_call_axis(call, weft_attr_int(call, "axis", -2), rank);
	struct weft_shape shape = cache->shape;

	if (!axis)
		weft_call_fail(call, "axis 0 is the batch's");
	weft_call_require_rank(call, 1, rank, rank);
	shape.dims[axis] = weft_sym_min(update->shape.dims[axis], cache->shape.dims[axis]);
	weft_call_require_shape(call, 1, &shape);
	weft_call_require_shape(call, 2, WEFT_SHAPE(shape.dims[0]));
	index = weft_ramp(call->ir, update->shape.dims[axis], axis, rank);
	if (call->in[2])
		index = add(index, weft_prim_along(call->in[2], 0, rank));
	if (weft_attr_choice(call, "mode", modes))
		index = modulo(index, length_as(index, cache->shape.dims[axis]));
	call->out[0] = weft_prim_scatter(WEFT_SCATTER_SET, cache,
					 weft_prim_expand(index, &update->shape), update, axis);
}

enum {
	PAST_STATE = 3,
	DECAY,
	RATE
};

/* Input @index, [batch, length, n], as [batch, heads or 1, length, n / heads, 1]; or NULL. */
static struct weft_prim *coefficients(struct weft_call *call, int index, bool wanted,
				      struct weft_prim *k)
{
	struct weft_prim *x = call->in[index];

	if (!x != !wanted)
		weft_call_fail(call, "the update rule %s input %d", wanted ? "needs" : "takes no",
			       index);
	if (!x)
		return NULL;
	weft_call_require_rank(call, index, 3, 3);
	weft_call_require_shape(call, index,
				WEFT_SHAPE(k->shape.dims[0], k->shape.dims[2], x->shape.dims[2]));
	x = weft_group_axis(weft_widen(x), 2,
			    weft_sym_equals(x->shape.dims[2], 1) ? x->shape.dims[2] :
								   k->shape.dims[1]);
	return weft_insert_axis(weft_prim_move_axis(x, 2, 1), 4);
}

static void lower_linear_attention(struct weft_call *call)
{
	static const char *const rules[] = { "gated_delta", "gated", "delta", "linear", NULL };
	int rule = weft_attr_choice(call, "update_rule", rules);
	struct weft_prim *q, *k, *v, *state, *decay, *rate, **outputs, *y;
	struct weft_shape shape;
	uint32_t count;

	for (int i = QUERY; i <= VALUE; i++)
		weft_call_require_rank(call, i, 3, 3);
	k = weft_widen(by_head(call, KEY, "kv_num_heads"));
	v = weft_widen(by_head(call, VALUE, "kv_num_heads"));
	q = weft_widen(by_head(call, QUERY, "q_num_heads"));
	weft_require_heads(call, q, k, v);
	q = weft_group_axis(q, 1, k->shape.dims[1]);
	weft_call_require_shape(
		call, QUERY,
		WEFT_SHAPE(k->shape.dims[0], k->shape.dims[2], call->in[QUERY]->shape.dims[2]));
	shape = *WEFT_SHAPE(k->shape.dims[0], k->shape.dims[1], k->shape.dims[3], v->shape.dims[3]);
	weft_call_require_shape(call, PAST_STATE, &shape);
	state = call->in[PAST_STATE] ? weft_prim_cast(call->in[PAST_STATE], q->dtype) :
				       weft_zeros(q, &shape);
	decay = coefficients(call, DECAY, rule < 2, k);
	decay = decay ? weft_prim_unary(WEFT_EXPR_EXP, decay) : NULL;
	rate = coefficients(call, RATE, rule % 2 == 0, k);

	count = weft_call_unroll(call, k->shape.dims[2]);
	outputs = weft_scope_alloc(&call->ir->scope, count, sizeof(void *));
	for (uint32_t t = 0; t < count; t++) {
		struct weft_prim *key = weft_narrow(k, 2, t, 1), *value = weft_narrow(v, 2, t, 1);

		if (decay)
			state = multiply(state, weft_prim_expand(weft_take(decay, 2, t), &shape));
		if (rate)
			value = multiply(weft_prim_expand(weft_take(rate, 2, t), &value->shape),
					 subtract(value, weft_matrix_product(key, state)));
		state = add(state, multiply(weft_prim_move_axis(key, 2, 3), value));
		outputs[t] = weft_matrix_product(weft_take(q, 3, t), state);
	}
	y = count ? weft_stack(outputs, count, 3) :
		    weft_matrix_product(q, weft_insert_axis(state, 2));
	finish(call, weft_merge_axes(times(y, weft_attention_scale(call, q)), 1, 3));
	weft_call_offer(
		call, 1,
		weft_prim_cast(state, call->in[call->in[PAST_STATE] ? PAST_STATE : 0]->dtype));
}

const struct weft_op weft_attention_ops[] = {
	/* Softmax is in float32 for the halves, whatever softmax_precision says. */
	{ "Attention", 23, lower_attention,
	  "float@rows float@rows float'@rows any? float? float'? i64? -> float@rows float? float'? "
	  "float?",
	  "is_causal kv_num_heads q_num_heads qk_matmul_output_mode scale softcap "
	  "softmax_precision:type" },
	{ "LinearAttention", 27, lower_linear_attention,
	  "float float float float'? float? float? -> float float'",
	  "chunk_size kv_num_heads q_num_heads scale update_rule" },
	{ "TensorScatter", 24, lower_tensor_scatter, "any any i64? -> any", "axis mode" },
	{ 0 },
};
