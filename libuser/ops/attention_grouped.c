// SPDX-License-Identifier: MIT
/* GroupQueryAttention: causal attention over a cache in which each row has its own length. */
#include "ops/heads.h"
#include "ops/maths.h"

enum {
	QUERY,
	KEY,
	VALUE,
	PAST_KEY,
	PAST_VALUE,
	LAST_POSITIONS,
	TOTAL_LENGTH,
	COSINES,
	SINES,
	POSITIONS,
	BIAS,
	SINKS
};

/* The tensors are int64, with a row for each of the batch's. */
struct step {
	struct weft_call *call;
	struct weft_sym *total; /* keys in the longest row, the new ones included */
	struct weft_prim *lengths; /* of each row, likewise */
	struct weft_prim *places; /* of the new tokens */
};

static struct step step_of(struct weft_call *call)
{
	struct weft_prim *q = call->in[QUERY], *last = call->in[LAST_POSITIONS], *start;
	struct step step = { call, weft_input_integer(call, TOTAL_LENGTH) };
	struct weft_sym *count = q->shape.dims[1];

	if (weft_sym_fix(weft_sym_lt(step.total, count)))
		weft_call_fail(call, "the total length is %lld, but %lld tokens are new",
			       (long long)step.total->hint, (long long)count->hint);
	if (last->shape.rank != 2)
		weft_call_require_shape(call, LAST_POSITIONS, WEFT_SHAPE(q->shape.dims[0]));
	last = weft_prim_reshape(last, WEFT_SHAPE(q->shape.dims[0], weft_ir_int(call->ir, 1)));
	/* A row that is longer than the total would lose its last keys. */
	last = as_int64(last);
	step.lengths = plus(minimum(last, weft_checked_index(last, step.total)), 1);
	/* A row of a prompt is padded at its end, and so may be shorter than the new tokens. */
	start = weft_prim_with(WEFT_EXPR_MAX, subtract(step.lengths, weft_scalar(call->ir, count)),
			       0);
	step.places = add(start, weft_ramp(call->ir, count, 1, 2));
	return step;
}

/* Of the positions that come with a first prompt, only the very first counts. */
static struct weft_prim *given_positions(const struct step *step)
{
	struct weft_call *call = step->call;
	struct weft_prim *given = call->in[POSITIONS], *first;
	struct weft_sym *const *dims = step->places->shape.dims;

	weft_call_require_shape(call, POSITIONS, &step->places->shape);
	if (weft_sym_equals(weft_sym_mul(dims[0], dims[1]), 0))
		return given;
	first = weft_narrow(weft_flatten(given), 0, 0, 1);
	return choose(equal(weft_scalar(call->ir, step->total), weft_scalar(call->ir, dims[1])),
		      add(first, weft_ramp(call->ir, dims[1], 1, 2)), given);
}

static struct weft_prim *rotated(const struct step *step, struct weft_prim *x)
{
	struct weft_call *call = step->call;
	struct weft_prim *positions;

	if (!weft_attr_int(call, "do_rotary", 0))
		return x;
	positions = call->in[POSITIONS] ? given_positions(step) : step->places;
	return weft_rotate(x, weft_angles_at(call, COSINES, positions),
			   weft_angles_at(call, SINES, positions),
			   weft_attr_int(call, "rotary_interleaved", 0));
}

/* The queries, and the new keys and values. */
static struct weft_heads new_heads(const struct step *step)
{
	struct weft_call *call = step->call;
	struct weft_sym *nr_queries = weft_attr_length(call, "num_heads", 0);
	struct weft_sym *nr_keys = weft_attr_length(call, "kv_num_heads", 0);
	int64_t q = nr_queries->hint, kv = nr_keys->hint;
	struct weft_prim *all, *turned;

	if (!call->in[KEY] != !call->in[VALUE])
		weft_call_fail(call, "it has only one of key and value");
	if (call->in[KEY]) {
		weft_call_require_rank(call, KEY, 3, 3);
		weft_call_require_shape(call, VALUE, &call->in[KEY]->shape);
		if (!weft_sym_equal(call->in[KEY]->shape.dims[1], call->in[QUERY]->shape.dims[1]))
			weft_call_refuse(call,
					 "a key and a query of two lengths are not supported");
		return (struct weft_heads){ rotated(step,
						    weft_split_heads(call->in[QUERY], nr_queries)),
					    rotated(step, weft_split_heads(call->in[KEY], nr_keys)),
					    weft_split_heads(call->in[VALUE], nr_keys) };
	}
	all = weft_split_heads(call->in[QUERY], weft_ir_int(call->ir, q + 2 * kv));
	turned = rotated(step, weft_narrow(all, 1, 0, q + kv));
	return (struct weft_heads){ weft_narrow(turned, 1, 0, q), weft_narrow(turned, 1, q, kv),
				    weft_narrow(all, 1, q + kv, kv) };
}

/*
 * Whether what lies past the end of a row may stay. It may in a cache, as in ONNX Runtime's shared
 * buffer, and in a lone row that just grows there is nothing.
 */
static bool is_shared(const struct step *step, int index, struct weft_sym *past,
		      struct weft_prim *new)
{
	if (step->call->in[index] && weft_prim_is_cached(step->call->in[index]))
		return true;
	return weft_sym_equals(new->shape.dims[0], 1) &&
	       weft_sym_equal(weft_sym_add(past, new->shape.dims[2]), step->total);
}

/* Input @index with @new in its places, in the form that lets a cache grow in place. */
static struct weft_prim *append(const struct step *step, int index, struct weft_prim *new)
{
	struct weft_call *call = step->call;
	struct weft_prim *past = call->in[index], *cache, *places, *key, *end;
	struct weft_sym *zero = weft_ir_int(call->ir, 0), *length = zero;
	struct weft_shape shape = new->shape;

	if (past) {
		weft_call_require_rank(call, index, 4, 4);
		length = shape.dims[2] = past->shape.dims[2];
	}
	/* A file may leave the size of a head open, so that a caller cannot know it at first. */
	if (past && !weft_sym_equal(past->shape.dims[3], shape.dims[3]) &&
	    weft_sym_equals(length, 0))
		past = NULL;
	else
		weft_call_require_shape(call, index, &shape);

	shape.dims[2] = weft_sym_max(weft_sym_sub(step->total, length), zero);
	cache = past ? weft_prim_lengthen(past, 2, shape.dims[2]) : weft_zeros(new, &shape);
	places = weft_insert_axis(weft_insert_axis(step->places, 1), 3);
	cache = weft_prim_scatter(WEFT_SCATTER_SET, cache, weft_prim_expand(places, &new->shape),
				  new, 2);
	if (!is_shared(step, index, length, new)) {
		key = weft_ramp(call->ir, cache->shape.dims[2], 2, 4);
		end = weft_prim_along(weft_flatten(step->lengths), 0, 4);
		end = maximum(end, weft_scalar(call->ir, new->shape.dims[2]));
		cache = keep_if(less(key, end), cache, 0);
	}
	weft_call_offer(call, index - PAST_KEY + 1, cache);
	return weft_prim_slice(cache, 2, zero, step->total, 1);
}

static void lower_grouped_attention(struct weft_call *call)
{
	static const char *const plain[] = { "NONE", NULL };
	int64_t window = weft_attr_int(call, "local_window_size", -1);
	struct weft_heads heads;
	struct step step;

	weft_attr_choice(call, "k_quant_type", plain);
	weft_attr_choice(call, "v_quant_type", plain);
	if (!window)
		weft_call_refuse(call, "local_window_size = 0 is not supported");
	if (!call->in[PAST_KEY] != !call->in[PAST_VALUE])
		weft_call_fail(call, "it has only one of past_key and past_value");
	weft_call_require_rank(call, QUERY, 3, 3);
	step = step_of(call);
	heads = new_heads(&step);
	weft_require_heads(call, heads.q, heads.k, heads.v);
	heads.k = append(&step, PAST_KEY, heads.k);
	heads.v = append(&step, PAST_VALUE, heads.v);

	heads.end = minimum(plus(step.places, 1), step.lengths);
	if (window > 0 && window < INT32_MAX)
		heads.first = weft_prim_with(WEFT_EXPR_MAX, plus(heads.end, (double)-window), 0);
	if (call->in[BIAS]) {
		weft_call_require_rank(call, BIAS, 4, 4);
		weft_require_scores(call, &heads, BIAS, call->in[BIAS]);
	}
	heads.bias = call->in[BIAS];
	weft_call_require_shape(call, SINKS, WEFT_SHAPE(heads.q->shape.dims[1]));
	heads.sinks = call->in[SINKS];
	if (!heads.sinks && weft_attr_int(call, "smooth_softmax", 0) == 1)
		heads.sinks = weft_zeros(heads.q, WEFT_SHAPE(heads.q->shape.dims[1]));
	weft_call_finish(call, weft_merge_heads(weft_attend(call, &heads)));
}

const struct weft_op weft_grouped_attention_ops[] = {
	WEFT_MICROSOFT("GroupQueryAttention", lower_grouped_attention,
		       "float@rows float? float? float? float? i32 i32 float? float? i64? float? "
		       "float? -> float@rows float? float?",
		       "do_rotary k_quant_type kv_cache_bit_width=0 kv_num_heads local_window_size "
		       "num_heads qk_output=0 rotary_interleaved scale smooth_softmax softcap "
		       "v_quant_type k_scale#12 v_scale#13"),
	{ 0 },
};
