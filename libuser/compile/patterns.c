// SPDX-License-Identifier: MIT
/* The passes that recognise GELU, norms and attention where an exporter has spelt them out. */
#include <math.h>

#include "compile/passes.h"

/* x, if @prim is x * *@factor, written as a product or a quotient. */
static struct weft_prim *match_scaling(const struct weft_prim *prim, double *factor)
{
	struct weft_prim *divisor = weft_match_step(prim, WEFT_EXPR_DIV, 1);

	if (!divisor || !weft_prim_is_number(divisor, factor))
		return weft_match_constant(prim, WEFT_EXPR_MUL, factor);
	*factor = 1 / *factor;
	return weft_match_step(prim, WEFT_EXPR_DIV, 0);
}

static struct weft_prim *match_halving(const struct weft_prim *prim)
{
	double factor = 0;
	struct weft_prim *x = match_scaling(prim, &factor);

	return factor == 0.5 ? x : NULL;
}

/* x, if @prim is 1 + erf(x / sqrt(2)). */
static struct weft_prim *match_gate(const struct weft_prim *prim)
{
	double one = 0, factor = 0;
	struct weft_prim *erf = weft_match_constant(prim, WEFT_EXPR_ADD, &one);
	struct weft_prim *x = match_scaling(weft_match_step(erf, WEFT_EXPR_ERF, 0), &factor);

	return one == 1 && weft_is_near(factor, M_SQRT1_2) ? x : NULL;
}

struct weft_prim *weft_find_gelu(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	/* The half may be on the product, on x or on the gate. */
	struct weft_prim *halved = match_halving(prim), *product = halved ? halved : prim;

	if (prim->dtype != WEFT_FLOAT32)
		return NULL;
	for (int i = 0; i < 2 && weft_match_step(product, WEFT_EXPR_MUL, 0); i++) {
		struct weft_prim *x = weft_match_step(product, WEFT_EXPR_MUL, i);
		struct weft_prim *gate = weft_match_step(product, WEFT_EXPR_MUL, !i);

		if (!halved && match_halving(gate))
			gate = match_halving(gate);
		else if (!halved)
			x = match_halving(x);
		if (x && x == match_gate(gate))
			return weft_prim_expand(weft_prim_unary(WEFT_EXPR_GELU, x), &prim->shape);
	}
	return NULL;
}

static struct weft_prim *operand_of(struct weft_prim *prim, uint32_t kind)
{
	return prim && prim->kind == kind ? prim->inputs[0] : NULL;
}

/* x, if @prim is the mean of x's last axis, which it keeps with length 1. */
static struct weft_prim *match_row_mean(struct weft_prim *prim)
{
	struct weft_prim *mean = operand_of(prim, WEFT_PRIM_RESHAPE);
	struct weft_prim *x = operand_of(mean, WEFT_PRIM_REDUCE);
	struct weft_shape kept;

	if (!x || mean->p.reduce.op != WEFT_REDUCE_MEAN || x->shape.rank != mean->shape.rank + 1)
		return NULL;
	kept = mean->shape;
	weft_shape_append(&kept, weft_ir_int(prim->ir, 1));
	return weft_shape_same(&kept, &prim->shape) ? x : NULL;
}

/* x, if @prim is x / *@divisor or x * (1 / *@divisor), for a divisor that is broadcast. */
static struct weft_prim *match_quotient(struct weft_prim *prim, struct weft_prim **divisor)
{
	double one;

	for (int i = 0; i < 2; i++) {
		struct weft_prim *inverse =
			operand_of(weft_match_step(prim, WEFT_EXPR_MUL, i), WEFT_PRIM_EXPAND);

		*divisor = weft_match_step(inverse, WEFT_EXPR_DIV, 1);
		if (*divisor &&
		    weft_prim_is_number(weft_match_step(inverse, WEFT_EXPR_DIV, 0), &one) &&
		    one == 1)
			return weft_match_step(prim, WEFT_EXPR_MUL, !i);
	}
	*divisor = operand_of(weft_match_step(prim, WEFT_EXPR_DIV, 1), WEFT_PRIM_EXPAND);
	return weft_match_step(prim, WEFT_EXPR_DIV, 0);
}

/* x / sqrt(mean(x * x) + epsilon), where x may be y - mean(y). */
static struct weft_prim *find_bare_norm(struct weft_prim *prim)
{
	struct weft_prim *root, *square, *y, *mean, *x = match_quotient(prim, &root);
	struct weft_prim *inputs[3] = { x };
	union weft_params params = { 0 };
	double epsilon = 0;

	square = match_row_mean(weft_match_constant(weft_match_step(root, WEFT_EXPR_SQRT, 0),
						    WEFT_EXPR_ADD, &epsilon));
	if (!square || weft_match_step(square, WEFT_EXPR_MUL, 0) != x ||
	    weft_match_step(square, WEFT_EXPR_MUL, 1) != x)
		return NULL;

	y = weft_match_step(x, WEFT_EXPR_SUB, 0);
	mean = operand_of(weft_match_step(x, WEFT_EXPR_SUB, 1), WEFT_PRIM_EXPAND);
	if (y && match_row_mean(mean) == y)
		inputs[0] = y;
	else
		params.norm.flags = WEFT_NORM_RMS;
	params.norm.epsilon = weft_float_bits((float)epsilon);
	return weft_prim_kernel(WEFT_PRIM_NORM, &prim->shape, inputs, ARRAY_SIZE(inputs), &params);
}

/* A norm times a scale, or plus a bias, which becomes its operand @index. */
static struct weft_prim *absorb_into_norm(struct weft_prim *prim, uint32_t op, int index)
{
	for (int i = 0; i < 2; i++) {
		struct weft_prim *norm =
			weft_match_sole(weft_match_step(prim, op, i), WEFT_PRIM_NORM);
		struct weft_prim *inputs[3] = { 0 };

		if (!norm || norm->inputs[index] || norm->inputs[2])
			continue;
		inputs[0] = norm->inputs[0];
		inputs[1] = norm->inputs[1];
		inputs[index] = weft_match_step(prim, op, !i);
		return weft_prim_vary(norm, inputs, &norm->p);
	}
	return NULL;
}

struct weft_prim *weft_find_norm(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *norm;

	if (prim->dtype != WEFT_FLOAT32 ||
	    !weft_prim_has_type(prim, engine->types[WEFT_KERNEL_NORM]))
		return NULL;
	norm = find_bare_norm(prim);
	if (!norm)
		norm = absorb_into_norm(prim, WEFT_EXPR_MUL, 1);
	return norm ? norm : absorb_into_norm(prim, WEFT_EXPR_ADD, 2);
}

/* p, if @prim is Where(IsNaN(p), 0, p), as PyTorch writes it for rows that are all masked. */
static struct weft_prim *match_nan_to_zero(struct weft_prim *prim)
{
	struct weft_prim *p = weft_match_step(prim, WEFT_EXPR_SELECT, 2);
	struct weft_prim *equal =
		weft_match_step(weft_match_step(prim, WEFT_EXPR_SELECT, 0), WEFT_EXPR_NOT, 0);
	double zero;

	if (!p || weft_match_step(equal, WEFT_EXPR_EQ, 0) != p ||
	    weft_match_step(equal, WEFT_EXPR_EQ, 1) != p ||
	    !weft_prim_is_number(weft_match_step(prim, WEFT_EXPR_SELECT, 1), &zero) || zero != 0)
		return NULL;
	/* The comparison reads it twice. */
	return prim->nr_users == 1 && p->nr_users == 3 ? p : NULL;
}

/* Takes a constant factor off @prim and into *@scale, if there is one that nothing else needs. */
static struct weft_prim *unscale(struct weft_prim *prim, double *scale)
{
	double factor = 0;
	struct weft_prim *x = match_scaling(weft_match_sole(prim, WEFT_PRIM_EXPR), &factor);

	if (!x || !isnormal((float)(*scale * factor)))
		return prim;
	*scale *= factor;
	return x;
}

static struct weft_prim *match_scores(struct weft_prim *prim, double *scale)
{
	*scale = 1;
	prim = weft_match_sole(unscale(prim, scale), WEFT_PRIM_MATMUL);
	return prim && prim->inputs[WEFT_WEIGHTS]->shape.rank == prim->shape.rank ? prim : NULL;
}

static bool head_fits(struct weft_prim *x, const struct weft_engine_desc *engine)
{
	return weft_sym_below(weft_prim_dim(x, -1), engine->max_head_size + 1LL);
}

struct weft_prim *weft_find_attention(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[4] = { 0 }, *softmax, *sum, *scores;
	union weft_params params = { 0 };
	int rank = prim->shape.rank;
	double scale;

	if (prim->kind != WEFT_PRIM_MATMUL ||
	    (prim->dtype != WEFT_FLOAT32 &&
	     (prim->dtype != WEFT_FLOAT64 || !prim->ir->may_narrow)) ||
	    !(engine->types[WEFT_KERNEL_ATTENTION] & WEFT_TYPE_BIT(WEFT_FLOAT32)) ||
	    prim->inputs[WEFT_WEIGHTS]->shape.rank != rank)
		return NULL;
	softmax = match_nan_to_zero(prim->inputs[0]);
	params.attention.flags = softmax ? WEFT_ATTENTION_ZERO_MASKED : 0;
	if (!softmax)
		softmax = weft_match_sole(prim->inputs[0], WEFT_PRIM_SOFTMAX);
	if (!softmax || softmax->kind != WEFT_PRIM_SOFTMAX || softmax->p.softmax.flags)
		return NULL;

	scores = match_scores(softmax->inputs[0], &scale);
	sum = weft_match_sole(softmax->inputs[0], WEFT_PRIM_EXPR);
	for (int i = 0; !scores && i < 2 && weft_match_step(sum, WEFT_EXPR_ADD, 0); i++) {
		scores = match_scores(weft_match_step(sum, WEFT_EXPR_ADD, i), &scale);
		inputs[3] = weft_match_step(sum, WEFT_EXPR_ADD, !i);
	}
	if (!scores || !head_fits(scores->inputs[0], engine) || !head_fits(prim, engine))
		return NULL;

	inputs[0] = unscale(scores->inputs[0], &scale);
	inputs[1] = weft_prim_move_axis(unscale(scores->inputs[WEFT_WEIGHTS], &scale), rank - 1,
					rank - 2);
	inputs[2] = prim->inputs[WEFT_WEIGHTS];
	params.attention.scale = weft_float_bits((float)scale);
	weft_ir_blame(prim->ir, softmax->origin);
	prim = weft_prim_kernel(WEFT_PRIM_ATTENTION, &prim->shape, inputs, ARRAY_SIZE(inputs),
				&params);
	return prim->dtype == WEFT_FLOAT32 ? prim : weft_choose_type(prim, engine);
}
