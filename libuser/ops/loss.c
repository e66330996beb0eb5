// SPDX-License-Identifier: MIT
/* The classification losses. */
#include "ops/maths.h"

enum reduction {
	MEAN,
	SUM,
	NONE
};

static struct weft_prim *total(struct weft_prim *x)
{
	return weft_prim_reduce(WEFT_REDUCE_SUM, x, (1u << x->shape.rank) - 1, false);
}

/* @logs is [N, C, ...], the logarithm of each class's probability. */
static void finish_loss(struct weft_call *call, struct weft_prim *logs)
{
	static const char *const reductions[] = { "mean", "sum", "none", NULL };
	int reduction = weft_attr_choice(call, "reduction", reductions);
	struct weft_prim *target = as_int64(call->in[1]), *counts = NULL, *weight, *loss;
	struct weft_shape shape = logs->shape;

	for (int i = 1; i + 1 < shape.rank; i++)
		shape.dims[i] = shape.dims[i + 1];
	shape.rank--;
	weft_call_require_shape(call, 1, &shape);
	weft_call_require_shape(call, 2, WEFT_SHAPE(logs->shape.dims[1]));
	if (weft_attr(call, "ignore_index", WEFT_ATTRIBUTE_INTS)) {
		struct weft_sym *ignored =
			weft_ir_int(call->ir, weft_attr_required(call, "ignore_index"));

		counts = invert(equal(target, weft_scalar(call->ir, ignored)));
		target = keep_if(counts, target, 0);
	}

	loss = weft_take(weft_prim_gather_elements(logs, weft_insert_axis(target, 1), 1), 1, 0);
	weight = call->in[2] ? weft_prim_gather(weft_widen(call->in[2]), target, 0) :
			       weft_prim_expand(weft_prim_number(logs, 1), &shape);
	loss = multiply(negate(loss), weight);
	if (counts) {
		loss = keep_if(counts, loss, 0);
		weight = keep_if(counts, weight, 0);
	}
	if (reduction != NONE)
		loss = reduction == SUM ? total(loss) : divide(total(loss), total(weight));
	weft_call_finish(call, loss);
}

static void lower_likelihood(struct weft_call *call)
{
	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	finish_loss(call, weft_widen(call->in[0]));
}

static void lower_cross_entropy(struct weft_call *call)
{
	struct weft_prim *logs;

	weft_call_require_rank(call, 0, 2, WEFT_MAX_RANK);
	logs = weft_softmax(weft_widen(call->in[0]), 1, WEFT_SOFTMAX_LOG);
	finish_loss(call, logs);
	weft_call_offer(call, 1, weft_prim_cast(logs, call->in[0]->dtype));
}

const struct weft_op weft_loss_ops[] = {
	{ "NegativeLogLikelihoodLoss", 12, lower_likelihood, "float index float? -> float",
	  "ignore_index reduction" },
	{ "SoftmaxCrossEntropyLoss", 12, lower_cross_entropy,
	  "float@rows index float? -> float float?@rows", "ignore_index reduction" },
	{ 0 },
};
