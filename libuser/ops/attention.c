// SPDX-License-Identifier: MIT
/* The operators of language models: attention of both kinds, rotary positions and caches. */
#include <math.h>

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
	if (x->shape.rank == 4)
		return x;
	return weft_prim_move_axis(weft_group_axis(x, 2, weft_attr_length(call, attribute, 0)), 2,
				   1);
}

/* Undoes by_head() for a result that has the rank of the first input. */
static void finish(struct weft_call *call, struct weft_prim *y)
{
	if (call->in[0]->shape.rank == 3)
		y = weft_merge_axes(weft_prim_move_axis(y, 1, 2), 2, 4);
	weft_call_finish(call, y);
}

/* @q is [batch, heads of k, queries per such head, length, size]. */
static void check_heads(struct weft_call *call, struct weft_prim *q, struct weft_prim *k,
			struct weft_prim *v)
{
	bool fit = weft_sym_equal(q->shape.dims[0], k->shape.dims[0]) &&
		   weft_sym_equal(q->shape.dims[4], k->shape.dims[3]);

	for (int i = 0; i < 3; i++)
		fit = fit && weft_sym_equal(k->shape.dims[i], v->shape.dims[i]);
	if (!fit)
		weft_call_fail(call, "queries %s, keys %s and values %s do not fit",
			       weft_prim_text(call->in[QUERY]), weft_prim_text(call->in[KEY]),
			       weft_prim_text(call->in[VALUE]));
}

static double scale_of(struct weft_call *call, struct weft_prim *q)
{
	float scale = weft_attr_float(call, "scale", 0);

	return scale != 0 ? scale : 1 / sqrt((double)weft_sym_fix(weft_prim_dim(q, -1)));
}

static struct weft_prim *forbid(struct weft_prim *bias, struct weft_prim *allowed,
				struct weft_prim *scores)
{
	return keep_if(allowed, bias ? bias : weft_prim_number(scores, 0), -INFINITY);
}

/* The node's mask as something to add, with its heads grouped as the scores' are. */
static struct weft_prim *given_bias(struct weft_call *call, struct weft_prim *scores)
{
	struct weft_prim *mask = call->in[MASK];
	struct weft_sym *total = scores->shape.dims[4];

	weft_call_require_rank(call, MASK, 0, 4);
	if (mask->dtype == WEFT_BOOL)
		mask = forbid(NULL, mask, scores);
	mask = weft_prim_cast(mask, scores->dtype);
	if (mask->shape.rank && weft_sym_fix(weft_sym_lt(weft_prim_dim(mask, -1), total)) &&
	    (call->node->opset >= 24 || !weft_sym_equals(weft_prim_dim(mask, -1), 1)))
		mask = weft_crop_or_pad(mask, mask->shape.rank - 1, weft_ir_int(call->ir, 0), total,
					-INFINITY);
	while (mask->shape.rank < 4)
		mask = weft_insert_axis(mask, 0);
	return weft_sym_equals(mask->shape.dims[1], 1) ?
		       weft_insert_axis(mask, 1) :
		       weft_group_axis(mask, 1, scores->shape.dims[1]);
}

/* All that masks the scores, no larger than it has to be; or NULL. */
static struct weft_prim *bias_of(struct weft_call *call, struct weft_prim *scores)
{
	struct weft_prim *bias = call->in[MASK] ? given_bias(call, scores) : NULL;
	struct weft_prim *key = weft_ramp(call->ir, scores->shape.dims[4], 4, 5);

	if (weft_attr_int(call, "is_causal", 0)) {
		struct weft_prim *query = weft_ramp(call->ir, scores->shape.dims[3], 3, 5);

		if (call->in[PAST_KEY])
			query = add(query, length_as(query, call->in[PAST_KEY]->shape.dims[2]));
		bias = forbid(bias, at_most(key, query), scores);
	}
	weft_call_require_shape(call, VALID_LENGTHS, WEFT_SHAPE(scores->shape.dims[0]));
	if (call->in[VALID_LENGTHS])
		bias = forbid(bias, less(key, weft_prim_along(call->in[VALID_LENGTHS], 0, 5)),
			      scores);
	return bias;
}

/* Spelt out in the form that a pass turns into the attention kernel where it can. */
static void lower_attention(struct weft_call *call)
{
	struct weft_prim *k = weft_join(call->in[PAST_KEY], by_head(call, KEY, "kv_num_heads"), 2);
	struct weft_prim *v =
		weft_join(call->in[PAST_VALUE], by_head(call, VALUE, "kv_num_heads"), 2);
	struct weft_prim *q = by_head(call, QUERY, "q_num_heads"), *stages[4], *bias;
	int64_t shown = weft_attr_int(call, "qk_matmul_output_mode", 0);
	float cap = weft_attr_float(call, "softcap", 0);

	if (shown < 0 || shown > 3)
		weft_call_fail(call, "qk_matmul_output_mode is %lld, not 0 to 3", (long long)shown);
	q = weft_group_axis(weft_widen(q), 1, k->shape.dims[1]);
	check_heads(call, q, k, v);
	weft_call_offer(call, 1, k);
	weft_call_offer(call, 2, v);
	k = weft_insert_axis(weft_prim_move_axis(weft_widen(k), 3, 2), 2);
	v = weft_insert_axis(weft_prim_cast(v, q->dtype), 2);

	stages[0] = stages[1] = times(weft_matrix_product(q, k), scale_of(call, q));
	if (cap > 0)
		stages[1] = times(weft_prim_unary(WEFT_EXPR_TANH, over(stages[0], cap)), cap);
	bias = bias_of(call, stages[1]);
	stages[2] = bias ? add(stages[1], weft_prim_expand(bias, &stages[1]->shape)) : stages[1];
	stages[3] = weft_softmax(stages[2], 4, 0);
	weft_call_offer(
		call, 3,
		weft_prim_cast(weft_merge_axes(stages[shown], 1, 3), call->in[QUERY]->dtype));
	finish(call, weft_merge_axes(weft_matrix_product(stages[3], v), 1, 3));
}

/* Input @index as [batch, 1, length, half]. */
static struct weft_prim *angles(struct weft_call *call, int index, struct weft_prim *half)
{
	struct weft_prim *table = call->in[index];

	weft_call_require_rank(call, index, call->in[3] ? 2 : 3, call->in[3] ? 2 : 3);
	if (call->in[3]) {
		weft_call_require_rank(call, 3, 2, 2);
		table = weft_prim_gather(table, call->in[3], 0);
	}
	if (!weft_sym_equal(table->shape.dims[2], half->shape.dims[3]))
		weft_call_fail(call, "input %d is %s, but should have %lld angles per position",
			       index, weft_prim_text(call->in[index]),
			       (long long)half->shape.dims[3]->hint);
	return weft_prim_expand(weft_insert_axis(weft_widen(table), 1), &half->shape);
}

static void lower_rotary(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(by_head(call, 0, "num_heads"));
	int64_t size = weft_sym_fix(x->shape.dims[3]);
	int64_t turned = weft_attr_int(call, "rotary_embedding_dim", 0);
	bool interleaved = weft_attr_int(call, "interleaved", 0);
	struct weft_prim *parts[2], *cosine, *sine, *a, *b, *y;
	struct weft_sym *half;

	turned = turned ? turned : size;
	if (turned < 0 || turned > size || turned % 2)
		weft_call_fail(call, "cannot rotate %lld of a head's %lld values",
			       (long long)turned, (long long)size);
	half = weft_ir_int(call->ir, turned / 2);
	a = weft_prim_slice(x, 3, weft_ir_int(call->ir, 0), half, 1 + interleaved);
	b = weft_prim_slice(x, 3, interleaved ? weft_ir_int(call->ir, 1) : half, half,
			    1 + interleaved);
	cosine = angles(call, 1, a);
	sine = angles(call, 2, a);
	parts[0] = subtract(multiply(cosine, a), multiply(sine, b));
	parts[1] = add(multiply(sine, a), multiply(cosine, b));
	y = interleaved ? weft_merge_axes(weft_stack(parts, 2, 4), 3, 5) :
			  weft_prim_concat(parts, 2, 3);
	finish(call, turned < size ? weft_join(y, weft_narrow(x, 3, turned, size - turned), 3) : y);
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
	q = weft_group_axis(weft_widen(by_head(call, QUERY, "q_num_heads")), 1, k->shape.dims[1]);
	check_heads(call, q, k, v);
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
	finish(call, weft_merge_axes(times(y, scale_of(call, q)), 1, 3));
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
	{ "RotaryEmbedding", 23, lower_rotary, "float float float i64? -> float",
	  "interleaved num_heads rotary_embedding_dim" },
	{ "TensorScatter", 24, lower_tensor_scatter, "any any i64? -> any", "axis mode" },
	{ 0 },
};
