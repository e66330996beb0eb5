// SPDX-License-Identifier: MIT
/*
 * Following float arithmetic on shapes and constants, as exporters write it for a scaled length.
 * Float tensors stay what they are, and an element is worked out only when an integer needs it.
 */
#include <math.h>
#include <string.h>

#include "graph/ir.h"

/* Primitives looked at for one element. */
#define MAX_VISITS 64

static struct weft_sym *find_real(const struct weft_prim *prim, int64_t i, int *visits);

static struct weft_sym *rounded(struct weft_sym *real, uint32_t dtype)
{
	return real && dtype == WEFT_FLOAT32 ? weft_sym_real(WEFT_SYM_TO_FLOAT32, real, NULL) :
					       real;
}

static struct weft_sym *from_bits(struct weft_ir *ir, uint32_t dtype, uint64_t bits)
{
	float single;

	memcpy(&single, &bits, sizeof(single));
	return dtype == WEFT_FLOAT32 ? weft_sym_number(&ir->syms, single) :
				       weft_ir_int(ir, (int64_t)bits);
}

/* These four operations and the root give in float32 what they give in float64 and then round. */
static struct weft_sym *step_real(const struct weft_prim *prim, int64_t i, int *visits)
{
	static const uint8_t ops[UINT8_MAX + 1] = {
		[WEFT_EXPR_ADD] = WEFT_SYM_REAL_ADD, [WEFT_EXPR_SUB] = WEFT_SYM_REAL_SUB,
		[WEFT_EXPR_MUL] = WEFT_SYM_REAL_MUL, [WEFT_EXPR_DIV] = WEFT_SYM_REAL_DIV,
		[WEFT_EXPR_SQRT] = WEFT_SYM_SQRT,    [WEFT_EXPR_MIN] = WEFT_SYM_REAL_MIN,
		[WEFT_EXPR_MAX] = WEFT_SYM_REAL_MAX, [WEFT_EXPR_FLOOR] = WEFT_SYM_FLOOR,
		[WEFT_EXPR_CEIL] = WEFT_SYM_CEIL,    [WEFT_EXPR_ROUND] = WEFT_SYM_ROUND,
	};
	const struct weft_expr_step *step = prim->steps;
	struct weft_sym *args[2] = { 0 };

	if (prim->nr_steps != 1)
		return NULL;
	if (step->op == WEFT_EXPR_CONST)
		return from_bits(prim->ir, prim->dtype, step->imm);
	if (!ops[step->op] && step->op != WEFT_EXPR_CAST)
		return NULL;
	for (uint32_t j = 0; j < weft_expr_arity(step->op); j++) {
		args[j] = find_real(prim->inputs[step->args[j]], i, visits);
		if (!args[j])
			return NULL;
	}
	return ops[step->op] ? weft_sym_real(ops[step->op], args[0], args[1]) : args[0];
}

static struct weft_sym *find_real(const struct weft_prim *prim, int64_t i, int *visits)
{
	if (++*visits > MAX_VISITS || weft_known_count(WEFT_INT64, &prim->shape) < 0)
		return NULL;
	if (prim->kind == WEFT_PRIM_KNOWN)
		return weft_sym_real(WEFT_SYM_TO_REAL, prim->syms[i], NULL);
	if (prim->dtype != WEFT_FLOAT32 && prim->dtype != WEFT_FLOAT64)
		return NULL;
	if (prim->kind == WEFT_PRIM_DATA)
		return from_bits(prim->ir, prim->dtype,
				 weft_element_bits(prim->dtype, prim->data, (size_t)i));
	if (prim->kind == WEFT_PRIM_EXPR)
		return rounded(step_real(prim, i, visits), prim->dtype);
	prim = weft_known_source(prim->ir, prim, &i);
	return prim ? find_real(prim, i, visits) : NULL;
}

struct weft_sym *weft_known_real(const struct weft_prim *prim, int64_t index)
{
	return find_real(prim, index, &(int){ 0 });
}

struct weft_prim *weft_prim_real(struct weft_ir *ir, struct weft_sym *real, uint32_t dtype)
{
	const struct weft_shape scalar = { 0 };

	if (weft_sym_is_const(real))
		return weft_prim_cast(
			weft_prim_fill(ir, WEFT_FLOAT64, &scalar, (uint64_t)real->hint), dtype);
	return weft_prim_cast(
		weft_prim_bitcast(weft_prim_known(ir, WEFT_INT64, &scalar, &real), WEFT_FLOAT64),
		dtype);
}
