// SPDX-License-Identifier: MIT
/*
 * Recognises the activations that read their argument several times, however they are spelt.
 *
 * Each is x times a gate, and the gate's argument is a polynomial in x. Working that polynomial out
 * makes the order of the sums and products irrelevant.
 */
#include <math.h>

#include "compile/passes.h"

#define TERMS 4 /* up to the cube */
#define MAX_VISITS 32
#define GELU_SLOPE (M_2_SQRTPI * M_SQRT2)
#define GELU_CUBE 0.044715

struct match {
	struct weft_prim *x;
	uint32_t uses; /* of x */
	uint32_t visits;
	/* The factors of the outermost product. */
	double constant;
	uint32_t nr_x;
	struct weft_prim *gate;
};

struct polynomial {
	double c[TERMS];
};

/* The first operand that is neither a number nor an expression is x. */
static bool is_x(struct match *match, struct weft_prim *prim)
{
	if (prim->kind == WEFT_PRIM_EXPR || (match->x && match->x != prim))
		return false;
	match->x = prim;
	match->uses++;
	return true;
}

static bool multiply(struct polynomial *result, struct polynomial a, struct polynomial b)
{
	*result = (struct polynomial){ 0 };
	for (int i = 0; i < TERMS; i++) {
		for (int j = 0; j < TERMS; j++) {
			if (i + j < TERMS)
				result->c[i + j] += a.c[i] * b.c[j];
			else if (a.c[i] != 0 && b.c[j] != 0)
				return false;
		}
	}
	return true;
}

static bool expand(struct match *match, struct weft_prim *prim, struct polynomial *result)
{
	struct polynomial a, b;
	uint32_t op;

	*result = (struct polynomial){ 0 };
	if (!prim || ++match->visits > MAX_VISITS)
		return false;
	if (weft_prim_is_number(prim, &result->c[0]))
		return isfinite(result->c[0]);
	if (is_x(match, prim)) {
		result->c[1] = 1;
		return true;
	}
	if (!weft_match_sole(prim, WEFT_PRIM_EXPR) || weft_expr_arity(prim->steps[0].op) != 2)
		return false;
	op = prim->steps[0].op;
	if (!expand(match, weft_match_step(prim, op, 0), &a) ||
	    !expand(match, weft_match_step(prim, op, 1), &b))
		return false;
	if (op == WEFT_EXPR_MUL)
		return multiply(result, a, b);
	for (int i = 0; i < TERMS; i++)
		result->c[i] = op == WEFT_EXPR_ADD ? a.c[i] + b.c[i] : a.c[i] / b.c[0];
	return op == WEFT_EXPR_ADD || (op == WEFT_EXPR_DIV && b.c[0] != 0 &&
				       weft_prim_is_number(weft_match_step(prim, op, 1), b.c));
}

/* A gate that does not vary is left alone, since a slope of 0 would make NaN of an infinite x. */
static bool expand_gate(struct match *match, struct weft_prim *argument, struct polynomial *p)
{
	return expand(match, argument, p) && p->c[1] != 0 && p->c[2] == 0;
}

static bool factorise(struct match *match, struct weft_prim *prim, bool is_root)
{
	struct weft_prim *divisor = weft_match_step(prim, WEFT_EXPR_DIV, 1);
	double value;

	if (++match->visits > MAX_VISITS)
		return false;
	if (weft_prim_is_number(prim, &value)) {
		match->constant *= value;
		return true;
	}
	if (is_x(match, prim))
		return !match->nr_x++;
	if (!is_root && !weft_match_sole(prim, WEFT_PRIM_EXPR))
		return false;
	if (divisor && weft_prim_is_number(divisor, &value)) {
		match->constant /= value;
		return factorise(match, weft_match_step(prim, WEFT_EXPR_DIV, 0), false);
	}
	if (weft_match_step(prim, WEFT_EXPR_MUL, 0))
		return factorise(match, weft_match_step(prim, WEFT_EXPR_MUL, 0), false) &&
		       factorise(match, weft_match_step(prim, WEFT_EXPR_MUL, 1), false);
	if (match->gate)
		return false;
	match->gate = prim;
	return true;
}

static bool describe(struct weft_cmd_epilogue *epilogue, uint32_t activation, double alpha,
		     double beta)
{
	*epilogue = (struct weft_cmd_epilogue){ activation, weft_float_bits((float)alpha),
						weft_float_bits((float)beta) };
	return isfinite((float)alpha) && isfinite((float)beta);
}

/* x * sigmoid(@factor * @argument) */
static bool match_sigmoid(struct match *match, struct weft_prim *argument, double factor,
			  struct weft_cmd_epilogue *epilogue)
{
	struct polynomial p;

	if (!expand_gate(match, argument, &p) || p.c[0] != 0)
		return false;
	if (p.c[3] == 0)
		return describe(epilogue, WEFT_ACTIVATION_SWISH, factor * p.c[1], 0);
	return weft_is_near(factor * p.c[1], GELU_SLOPE) &&
	       weft_is_near(factor * p.c[3], GELU_SLOPE * GELU_CUBE) &&
	       describe(epilogue, WEFT_ACTIVATION_GELU_TANH, 0, 0);
}

static bool match_gate(struct match *match, struct weft_cmd_epilogue *epilogue)
{
	struct weft_prim *gate = match->gate, *inner;
	double one = 0, low = 0, high = 0;
	struct polynomial p;

	inner = weft_match_step(gate, WEFT_EXPR_SIGMOID, 0);
	if (inner)
		return match->constant == 1 && match_sigmoid(match, inner, 1, epilogue);

	/* (1 + tanh(u)) / 2 is sigmoid(2u). */
	inner = weft_match_sole(weft_match_constant(gate, WEFT_EXPR_ADD, &one), WEFT_PRIM_EXPR);
	if (inner)
		return one == 1 && match->constant == 0.5 &&
		       match_sigmoid(match, weft_match_step(inner, WEFT_EXPR_TANH, 0), 2, epilogue);

	inner = weft_match_sole(weft_match_constant(gate, WEFT_EXPR_MIN, &high), WEFT_PRIM_EXPR);
	return expand_gate(match, weft_match_constant(inner, WEFT_EXPR_MAX, &low), &p) &&
	       low == 0 && high > 0 && weft_is_near(match->constant * high, 1) && p.c[3] == 0 &&
	       describe(epilogue, WEFT_ACTIVATION_HARD_SWISH, p.c[1] / high, p.c[0] / high);
}

/* x < 0 ? alpha * x : x */
static bool match_leaky(struct match *match, struct weft_prim *prim,
			struct weft_cmd_epilogue *epilogue)
{
	struct weft_prim *test =
		weft_match_sole(weft_match_step(prim, WEFT_EXPR_SELECT, 0), WEFT_PRIM_EXPR);
	struct weft_prim *zero = weft_match_step(test, WEFT_EXPR_LT, 1), *scaled;
	double limit, alpha = 0;

	if (!zero || !weft_prim_is_number(zero, &limit) || limit != 0)
		return false;
	scaled = weft_match_sole(weft_match_step(prim, WEFT_EXPR_SELECT, 1), WEFT_PRIM_EXPR);
	scaled = weft_match_constant(scaled, WEFT_EXPR_MUL, &alpha);
	return scaled && is_x(match, scaled) &&
	       is_x(match, weft_match_step(test, WEFT_EXPR_LT, 0)) &&
	       is_x(match, weft_match_step(prim, WEFT_EXPR_SELECT, 2)) &&
	       describe(epilogue, WEFT_ACTIVATION_LEAKY, alpha, 0);
}

struct weft_prim *weft_match_activation(struct weft_prim *prim, struct weft_cmd_epilogue *epilogue)
{
	struct match match = { .constant = 1 };
	bool found;

	if (weft_match_step(prim, WEFT_EXPR_SELECT, 0))
		found = match_leaky(&match, prim, epilogue);
	else
		found = factorise(&match, prim, true) && match.nr_x && match_gate(&match, epilogue);
	return found && match.uses == match.x->nr_users ? match.x : NULL;
}
