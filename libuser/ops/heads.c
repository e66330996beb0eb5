// SPDX-License-Identifier: MIT
/* Attention over heads, as one kernel where that has all that is asked for, or else in steps. */
#include <math.h>

#include "ops/heads.h"
#include "ops/maths.h"

/* The engines' kernels take heads of up to this size. */
#define MAX_HEAD_SIZE 512

struct weft_prim *weft_split_heads(struct weft_prim *x, struct weft_sym *count)
{
	return weft_prim_move_axis(weft_group_axis(x, 2, count), 2, 1);
}

struct weft_prim *weft_merge_heads(struct weft_prim *x)
{
	return weft_merge_axes(weft_prim_move_axis(x, 1, 2), 2, 4);
}

struct weft_prim *weft_causal_end(struct weft_prim *q, struct weft_sym *past)
{
	return add(weft_ramp(q->ir, q->shape.dims[2], 1, 2),
		   weft_scalar(q->ir, weft_sym_affine(past, 1, 1)));
}

double weft_attention_scale(struct weft_call *call, struct weft_prim *q)
{
	float scale = weft_attr_float(call, "scale", 0);

	return scale != 0 ? scale : 1 / sqrt((double)weft_sym_fix(weft_prim_dim(q, -1)));
}

void weft_require_heads(struct weft_call *call, struct weft_prim *q, struct weft_prim *k,
			struct weft_prim *v)
{
	bool fit = weft_sym_equal(q->shape.dims[0], k->shape.dims[0]) &&
		   weft_sym_equal(q->shape.dims[3], k->shape.dims[3]);

	for (int i = 0; i < 3; i++)
		fit = fit && weft_sym_equal(k->shape.dims[i], v->shape.dims[i]);
	if (!fit)
		weft_call_fail(call, "by head, queries %s, keys %s and values %s do not fit",
			       weft_prim_text(q), weft_prim_text(k), weft_prim_text(v));
	if (weft_sym_below(k->shape.dims[1], 1) ||
	    !weft_sym_equal(weft_sym_mul(weft_sym_div(q->shape.dims[1], k->shape.dims[1]),
					 k->shape.dims[1]),
			    q->shape.dims[1]))
		weft_call_fail(call, "%lld heads of queries cannot share %lld of keys",
			       (long long)q->shape.dims[1]->hint,
			       (long long)k->shape.dims[1]->hint);
}

void weft_require_scores(struct weft_call *call, const struct weft_heads *heads, int index,
			 struct weft_prim *x)
{
	struct weft_prim scores = { .dtype = heads->q->dtype,
				    .shape = heads->q->shape,
				    .ir = call->ir };

	scores.shape.dims[3] = heads->k->shape.dims[2];
	for (int i = 1; i <= x->shape.rank; i++)
		if (!weft_sym_equal(weft_prim_dim(x, -i), scores.shape.dims[4 - i]) &&
		    !weft_sym_equals(weft_prim_dim(x, -i), 1))
			weft_call_fail(
				call, "input %d is %s, but the scores of queries by keys are %s",
				index, weft_prim_text(call->in[index]), weft_prim_text(&scores));
}

/* Below, the heads are two axes: those of the keys, and the queries that share each. */

static struct weft_prim *grouped_bias(struct weft_prim *bias, struct weft_prim *q)
{
	if (!bias)
		return NULL;
	bias = weft_prim_cast(bias, q->dtype);
	while (bias->shape.rank < 4)
		bias = weft_insert_axis(bias, 0);
	return weft_sym_equals(bias->shape.dims[1], 1) ? weft_insert_axis(bias, 1) :
							 weft_group_axis(bias, 1, q->shape.dims[1]);
}

static struct weft_prim *grouped_bound(struct weft_prim *bound)
{
	return bound ? weft_insert_axis(weft_insert_axis(bound, 1), 1) : NULL;
}

/* The mask with the bounds in it, no larger than it has to be; or NULL. */
static struct weft_prim *whole_mask(const struct weft_attention *given)
{
	struct weft_prim *key = weft_ramp(given->q->ir, given->k->shape.dims[3], 4, 5);
	struct weft_prim *mask = given->mask, *zero = weft_prim_number(given->q, 0);

	if (given->first)
		mask = keep_if(at_most(weft_insert_axis(as_int64(given->first), 4), key),
			       mask ?: zero, -INFINITY);
	if (given->end)
		mask = keep_if(less(key, weft_insert_axis(as_int64(given->end), 4)), mask ?: zero,
			       -INFINITY);
	return mask;
}

static struct weft_prim *normalise(struct weft_prim *scores, struct weft_prim *sinks)
{
	struct weft_shape column = scores->shape;
	struct weft_prim *all;

	if (!sinks)
		return weft_softmax(scores, 4, 0);
	column.dims[4] = weft_ir_int(scores->ir, 1);
	sinks = weft_group_axis(weft_prim_along(weft_prim_cast(sinks, scores->dtype), 0, 3), 0,
				scores->shape.dims[1]);
	all = weft_softmax(weft_join(scores, weft_prim_expand(sinks, &column), 4), 4, 0);
	return weft_prim_slice(all, 4, weft_ir_int(scores->ir, 0), scores->shape.dims[4], 1);
}

static struct weft_prim *in_steps(const struct weft_attention *given,
				  const struct weft_heads *heads, double scale, float cap)
{
	struct weft_prim *mask = whole_mask(given), *stages[WEFT_NR_SCORES], *x;

	x = weft_matrix_product(given->q, weft_prim_move_axis(given->k, 4, 3));
	stages[WEFT_SCORES_SCALED] = x = times(x, scale);
	if (cap > 0)
		x = times(weft_prim_unary(WEFT_EXPR_TANH, over(x, cap)), cap);
	stages[WEFT_SCORES_CAPPED] = x;
	stages[WEFT_SCORES_MASKED] = x = mask ? add(x, weft_prim_expand(mask, &x->shape)) : x;
	stages[WEFT_SCORES_NORMALISED] = x = normalise(x, heads->sinks);
	for (int i = 0; heads->scores && i < WEFT_NR_SCORES; i++)
		heads->scores[i] = weft_merge_axes(stages[i], 1, 3);
	return weft_matrix_product(x, given->v);
}

static bool fits_kernel(struct weft_prim *x)
{
	return x->dtype == WEFT_FLOAT32 && weft_sym_below(weft_prim_dim(x, -1), MAX_HEAD_SIZE + 1);
}

struct weft_prim *weft_attend(struct weft_call *call, const struct weft_heads *heads)
{
	float cap = weft_attr_float(call, "softcap", 0);
	struct weft_attention given = { 0 };
	struct weft_prim *y;
	double scale;

	weft_require_heads(call, heads->q, heads->k, heads->v);
	given.q = weft_group_axis(weft_widen(heads->q), 1, heads->k->shape.dims[1]);
	given.k = weft_insert_axis(weft_widen(heads->k), 2);
	given.v = weft_insert_axis(weft_prim_cast(heads->v, given.q->dtype), 2);
	given.mask = grouped_bias(heads->bias, given.q);
	given.first = grouped_bound(heads->first);
	given.end = grouped_bound(heads->end);
	scale = weft_attention_scale(call, given.q);
	given.scale = (float)scale;

	if (cap > 0 || heads->sinks || heads->scores || !fits_kernel(given.q) ||
	    !fits_kernel(given.v))
		y = in_steps(&given, heads, scale, cap);
	else
		y = weft_prim_attention(&given);
	return weft_merge_axes(y, 1, 3);
}
