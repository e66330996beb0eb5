// SPDX-License-Identifier: MIT
/* Softmax and the normalisations. */
#include "ops/maths.h"

/* A variant, beside WEFT_NORM_RMS: the default epsilon is BERT's. */
#define TINY (1u << 8)

struct weft_prim *weft_softmax(struct weft_prim *x, int axis, uint32_t flags)
{
	struct weft_prim *rows = weft_prim_move_axis(x, axis, x->shape.rank - 1);
	union weft_params params = { 0 };

	params.softmax.flags = flags;
	rows = weft_prim_kernel(WEFT_PRIM_SOFTMAX, &rows->shape, &rows, 1, &params);
	return weft_prim_move_axis(rows, x->shape.rank - 1, axis);
}

/* Before opset 13, the softmax family took in all the axes from the one that is named. */
static struct weft_prim *softmax_input(struct weft_call *call, int *axis)
{
	bool flattens = call->node->opset < 13;
	struct weft_prim *x = call->in[0];

	*axis = weft_call_axis(call, weft_attr_int(call, "axis", flattens ? 1 : -1), x->shape.rank);
	return flattens ? weft_merge_axes(x, *axis, x->shape.rank) : x;
}

static void lower_softmax(struct weft_call *call)
{
	int axis;
	struct weft_prim *x = softmax_input(call, &axis);

	call->out[0] = weft_prim_reshape(weft_softmax(x, axis, weft_call_variant(call)),
					 &call->in[0]->shape);
}

static void lower_hardmax(struct weft_call *call)
{
	int axis;
	struct weft_prim *x = softmax_input(call, &axis);

	x = equal(weft_prim_reduce(WEFT_REDUCE_ARGMAX, x, 1u << axis, true),
		  weft_prim_index(call->ir, &x->shape, axis));
	weft_call_finish(call, weft_prim_reshape(x, &call->in[0]->shape));
}

static float epsilon_of(struct weft_call *call)
{
	return weft_attr_float(call, "epsilon", weft_call_variant(call) & TINY ? 1e-12f : 1e-5f);
}

/* Normalises the axes from @axis on. @scale and @bias broadcast to @x, and may be NULL. */
static struct weft_prim *normalise(struct weft_call *call, struct weft_prim *x, int axis,
				   struct weft_prim *scale, struct weft_prim *bias)
{
	struct weft_prim *inputs[] = { x, scale, bias }, *rows;
	union weft_params params = { 0 };

	for (size_t i = 0; i < ARRAY_SIZE(inputs) && inputs[i]; i++)
		inputs[i] = weft_merge_axes(weft_prim_expand(inputs[i], &x->shape), axis,
					    x->shape.rank);
	params.norm.flags = weft_call_variant(call) & WEFT_NORM_RMS;
	params.norm.epsilon = weft_float_bits(epsilon_of(call));
	rows = weft_prim_kernel(WEFT_PRIM_NORM, &inputs[0]->shape, inputs, 3, &params);
	return weft_prim_reshape(rows, &x->shape);
}

static struct weft_prim *mean_of(struct weft_prim *x, uint32_t axes)
{
	return weft_prim_reduce(WEFT_REDUCE_MEAN, x, axes, true);
}

static struct weft_prim *variance_of(struct weft_prim *x, uint32_t axes)
{
	x = subtract(x, mean_of(x, axes));
	return mean_of(multiply(x, x), axes);
}

static int first_axis(struct weft_call *call)
{
	return weft_call_axis(call, weft_attr_int(call, "axis", -1), call->in[0]->shape.rank);
}

/* Offers the mean as output 1, and one over the deviation as output @last, which may replace it. */
static void offer_statistics(struct weft_call *call, struct weft_prim *x, int axis, int last)
{
	uint32_t stash = weft_attr_type(call, "stash_type", WEFT_FLOAT32);
	uint32_t axes = (1u << x->shape.rank) - (1u << axis);
	bool centred = !(weft_call_variant(call) & WEFT_NORM_RMS);
	struct weft_prim *square, *mean;

	if (call->node->nr_outputs == 1)
		return;
	x = weft_widen(x);
	square = centred ? variance_of(x, axes) : mean_of(multiply(x, x), axes);
	mean = centred ? mean_of(x, axes) : weft_zeros(x, &square->shape);
	x = divide(weft_prim_number(x, 1), square_root(plus(square, epsilon_of(call))));
	weft_call_offer(call, 1, weft_prim_cast(mean, stash));
	weft_call_offer(call, last, weft_prim_cast(x, stash));
}

static void lower_layer_norm(struct weft_call *call)
{
	call->out[0] = normalise(call, call->in[0], first_axis(call), call->in[1], call->in[2]);
	offer_statistics(call, call->in[0], first_axis(call), 2);
}

static void lower_rms_norm(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *scale = call->in[1];

	offer_statistics(call, x, first_axis(call), 1);
	if (x->dtype == scale->dtype) {
		call->out[0] = normalise(call, x, first_axis(call), scale, NULL);
		return;
	}
	x = weft_prim_cast(normalise(call, x, first_axis(call), NULL, NULL), scale->dtype);
	call->out[0] = multiply(x, weft_prim_expand(scale, &x->shape));
}

/* Input @index, which has a value for each element of a row of @x; or NULL. */
static struct weft_prim *by_column(struct weft_call *call, int index, struct weft_prim *x)
{
	weft_call_require_shape(call, index, WEFT_SHAPE(weft_prim_dim(x, -1)));
	return call->in[index] ? weft_widen(call->in[index]) : NULL;
}

static void lower_skip_norm(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *skip, *bias, *shift = NULL;
	bool centred = !(weft_call_variant(call) & WEFT_NORM_RMS);
	int last = x->shape.rank - 1;

	weft_call_require_rank(call, 0, 2, 3);
	skip = weft_prim_expand(weft_widen(call->in[1]), &x->shape);
	bias = by_column(call, centred ? 4 : 3, x);
	if (centred)
		shift = by_column(call, 3, x);
	/* The bias goes to a product first, which can then take in both terms. */
	if (bias && skip->kind == WEFT_PRIM_MATMUL)
		skip = add(skip, bias);
	else if (bias)
		x = add(x, bias);
	x = add(x, skip);
	weft_call_finish(call, normalise(call, x, last, by_column(call, 2, x), shift));
	offer_statistics(call, x, last, 2);
	weft_call_offer(call, 3, weft_prim_cast(x, call->in[0]->dtype));
}

enum {
	WORD_IDS,
	SEGMENT_IDS,
	WORDS,
	POSITIONS,
	SEGMENTS,
	GAMMA,
	BETA,
	MASK,
	POSITION_IDS
};

static struct weft_prim *embed(struct weft_call *call, int table, struct weft_prim *ids)
{
	weft_call_require_rank(call, table, 2, 2);
	weft_call_require_shape(
		call, table,
		WEFT_SHAPE(call->in[table]->shape.dims[0], call->in[WORDS]->shape.dims[1]));
	return weft_widen(weft_prim_gather(call->in[table], ids, 0));
}

static void lower_embed_norm(struct weft_call *call)
{
	struct weft_prim *ids = call->in[WORD_IDS], *positions = call->in[POSITION_IDS];
	struct weft_prim *mask = call->in[MASK], *x;

	weft_call_require_rank(call, WORD_IDS, 2, 2);
	weft_call_require_shape(call, SEGMENT_IDS, &ids->shape);
	weft_call_require_shape(call, MASK, &ids->shape);
	if (call->in[SEGMENT_IDS] && !call->in[SEGMENTS])
		weft_call_fail(call, "it has segment ids, but no embedding for them");
	if (!positions)
		positions = weft_ramp(call->ir, ids->shape.dims[1], 1, 2);
	x = embed(call, WORDS, ids);
	x = add(x, weft_prim_expand(embed(call, POSITIONS, positions), &x->shape));
	if (call->in[SEGMENT_IDS])
		x = add(x, embed(call, SEGMENTS, call->in[SEGMENT_IDS]));
	call->out[0] = weft_prim_cast(
		normalise(call, x, 2, by_column(call, GAMMA, x), by_column(call, BETA, x)),
		call->in[WORDS]->dtype);

	mask = mask ? weft_prim_cast(weft_prim_with(WEFT_EXPR_EQ, mask, 1), WEFT_INT32) :
		      weft_zeros(ids, &ids->shape);
	weft_call_offer(call, 1, weft_prim_reduce(WEFT_REDUCE_SUM, mask, 1u << 1, false));
	weft_call_offer(call, 2, weft_prim_cast(x, call->in[WORDS]->dtype));
}

/* Input @index, which has a value for each element of axis 1 of @x. */
static struct weft_prim *by_channel(struct weft_call *call, int index, struct weft_prim *x)
{
	weft_call_require_shape(call, index, WEFT_SHAPE(x->shape.dims[1]));
	return weft_prim_along(weft_prim_cast(call->in[index], x->dtype), 1, x->shape.rank);
}

static void lower_instance_norm(struct weft_call *call)
{
	struct weft_prim *x = call->in[0];

	weft_call_require_rank(call, 0, 3, WEFT_MAX_RANK);
	call->out[0] = normalise(call, x, 2, by_channel(call, 1, x), by_channel(call, 2, x));
}

static void lower_group_norm(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *y;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	y = weft_group_axis(x, 1, weft_attr_length(call, "num_groups", 0));
	y = normalise(call, y, 2, NULL, NULL);
	/* The scale and the bias were per group at first, and are now per channel. */
	if (call->node->opset >= 21)
		y = weft_prim_reshape(y, &x->shape);
	y = add(multiply(y, by_channel(call, 1, y)), by_channel(call, 2, y));
	weft_call_finish(call, weft_prim_reshape(y, &x->shape));
}

static void lower_batch_norm(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *given[5], *scale, *shift;
	bool by_element = !weft_attr_int(call, "spatial", 1) && call->in[1]->shape.rank > 1;

	if (call->node->opset < 7 && !weft_attr_int(call, "is_test", 0))
		weft_call_refuse(call, "training mode is not supported");
	weft_call_require_rank(call, 0, 1, WEFT_MAX_RANK);
	if (x->shape.rank == 1)
		x = weft_insert_axis(x, 1);
	for (int i = 1; i < 5; i++)
		given[i] =
			by_element ? weft_prim_cast(call->in[i], x->dtype) : by_channel(call, i, x);

	/* As x * scale + shift, whose two constants fold, into a convolution if there is one. */
	scale = divide(given[1], square_root(plus(given[4], epsilon_of(call))));
	shift = subtract(given[2], multiply(given[3], scale));
	weft_call_finish(call,
			 weft_prim_reshape(add(multiply(x, scale), shift), &call->in[0]->shape));
}

static void lower_mean_variance(struct weft_call *call)
{
	struct weft_list list = weft_attr_list(call, "axes");
	struct weft_prim *x = weft_widen(call->in[0]);
	uint32_t axes =
		list.count ? weft_call_axes(call, list, x->shape.rank) : (1u << x->shape.rank) - 1;

	if (!list.present) {
		weft_call_require_rank(call, 0, 4, WEFT_MAX_RANK);
		axes = 1u << 0 | 1u << 2 | 1u << 3;
	}
	weft_call_finish(call, divide(subtract(x, mean_of(x, axes)),
				      plus(square_root(variance_of(x, axes)), 1e-9)));
}

static void lower_lp_norm(struct weft_call *call)
{
	struct weft_prim *x = weft_widen(call->in[0]), *norm;
	int64_t power = weft_attr_int(call, "p", 2);

	if (power != 1 && power != 2)
		weft_call_fail(call, "p is %lld, but should be 1 or 2", (long long)power);
	norm = weft_prim_reduce(WEFT_REDUCE_SUM, power == 1 ? magnitude(x) : multiply(x, x),
				1u << first_axis(call), true);
	norm = power == 1 ? norm : square_root(norm);
	weft_call_finish(call, keep_if(invert(is_zero(norm)), divide(x, norm), 0));
}

const struct weft_op weft_norm_ops[] = {
	{ "Softmax", 1, lower_softmax, "float@rows -> float@rows", "axis" },
	{ "LogSoftmax", 1, lower_softmax, "float@rows -> float@rows", "axis", WEFT_SOFTMAX_LOG },
	{ "Hardmax", 1, lower_hardmax, "float -> float", "axis" },
	/* ONNX Runtime's optimiser writes these two into the default domain of any opset. */
	{ "SimplifiedLayerNormalization", 1, lower_rms_norm,
	  "float@rows float' -> float'@rows float''?", "axis epsilon stash_type:type",
	  WEFT_NORM_RMS },
	{ "LayerNormalization", 1, lower_layer_norm,
	  "float@rows float float? -> float@rows float'? float'?", "axis epsilon stash_type:type" },
	{ "RMSNormalization", 23, lower_rms_norm, "float@rows float' -> float'@rows",
	  "axis epsilon stash_type:type", WEFT_NORM_RMS },
	{ "InstanceNormalization", 6, lower_instance_norm, "float@rows float float -> float@rows",
	  "epsilon" },
	{ "GroupNormalization", 18, lower_group_norm, "float@rows float float -> float@rows",
	  "epsilon num_groups stash_type:type" },
	{ "BatchNormalization", 6, lower_batch_norm, "float float' float' float'' float'' -> float",
	  "epsilon is_test=1 momentum spatial<9 training_mode=0" },
	{ "MeanVarianceNormalization", 9, lower_mean_variance, "float -> float", "axes" },
	{ "LpNormalization", 1, lower_lp_norm, "float -> float", "axis p" },
	WEFT_MICROSOFT("SkipLayerNormalization", lower_skip_norm,
		       "float@rows float float float? float? -> float@rows f32? f32? float?",
		       "epsilon", TINY),
	WEFT_MICROSOFT("SkipSimplifiedLayerNormalization", lower_skip_norm,
		       "float@rows float float float? -> float@rows f32? f32? float?", "epsilon",
		       TINY | WEFT_NORM_RMS),
	WEFT_MICROSOFT("EmbedLayerNormalization", lower_embed_norm,
		       "i32 i32? float float float? float float i32? i32? -> float i32? float?",
		       "epsilon mask_index_type", TINY),
	{ 0 },
};
