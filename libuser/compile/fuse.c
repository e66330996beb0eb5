// SPDX-License-Identifier: MIT
/* The passes that merge element-wise primitives, so that a chain of them reads memory once. */
#include <string.h>

#include "compile/passes.h"

/* While an expression is built, its steps are numbered from here, as the inputs are not counted. */
#define FIRST_STEP WEFT_EXPR_MAX_INPUTS

struct expression {
	struct weft_prim *inputs[WEFT_EXPR_MAX_INPUTS];
	struct weft_expr_step steps[WEFT_EXPR_MAX_STEPS];
	uint32_t nr_inputs, nr_steps;
	bool overflow;
};

/* These return the number of the value. */

static uint8_t add_input(struct expression *expr, struct weft_prim *input)
{
	for (uint32_t i = 0; i < expr->nr_inputs; i++)
		if (expr->inputs[i] == input)
			return (uint8_t)i;
	expr->overflow |= expr->nr_inputs == ARRAY_SIZE(expr->inputs);
	if (!expr->overflow)
		expr->inputs[expr->nr_inputs++] = input;
	return (uint8_t)(expr->nr_inputs - 1);
}

static uint8_t add_step(struct expression *expr, const struct weft_expr_step *step)
{
	for (uint32_t i = 0; i < expr->nr_steps; i++)
		if (!memcmp(&expr->steps[i], step, sizeof(*step)))
			return (uint8_t)(FIRST_STEP + i);
	expr->overflow |= expr->nr_steps == ARRAY_SIZE(expr->steps);
	if (!expr->overflow)
		expr->steps[expr->nr_steps++] = *step;
	return (uint8_t)(FIRST_STEP + expr->nr_steps - 1);
}

/* @values has the numbers of @prim's inputs, and room for those of its steps. */
static uint8_t add_steps(struct expression *expr, const struct weft_prim *prim, uint8_t *values)
{
	uint8_t result = 0;

	for (uint32_t i = 0; i < prim->nr_steps; i++) {
		struct weft_expr_step step = prim->steps[i];

		for (uint32_t j = 0; j < weft_expr_arity(step.op); j++)
			step.args[j] = values[step.args[j]];
		values[prim->nr_inputs + i] = result = add_step(expr, &step);
	}
	return result;
}

static uint8_t add_inlined(struct expression *expr, const struct weft_prim *prim)
{
	uint8_t values[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS] = { 0 };
	struct weft_expr_step fill = { WEFT_EXPR_CONST, (uint8_t)prim->dtype };
	uint64_t element;

	if (weft_prim_is_fill(prim, &element)) {
		fill.imm = element;
		return add_step(expr, &fill);
	}
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		values[i] = add_input(expr, prim->inputs[i]);
	return add_steps(expr, prim, values);
}

/* @prim with the inputs whose bits are set in @inlined computed in place. False if too large. */
static bool merge(struct expression *expr, const struct weft_prim *prim, uint32_t inlined)
{
	uint8_t values[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS] = { 0 };
	uint8_t result;

	*expr = (struct expression){ 0 };
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		values[i] = inlined & 1u << i ? add_inlined(expr, prim->inputs[i]) :
						add_input(expr, prim->inputs[i]);
	result = add_steps(expr, prim, values);
	return !expr->overflow && result == FIRST_STEP + expr->nr_steps - 1;
}

static struct weft_prim *inline_inputs(struct weft_prim *prim,
				       bool (*wanted)(const struct weft_prim *prim,
						      const struct weft_prim *input))
{
	struct weft_prim key = { WEFT_PRIM_EXPR, prim->dtype, prim->shape };
	struct expression expr;
	uint32_t inlined = 0;

	for (uint32_t i = 0; prim->kind == WEFT_PRIM_EXPR && i < prim->nr_inputs; i++) {
		uint32_t uses = 0;

		for (uint32_t j = 0; j < prim->nr_inputs; j++)
			uses |= (uint32_t)(prim->inputs[j] == prim->inputs[i]) << j;
		if (wanted(prim, prim->inputs[i]) && merge(&expr, prim, inlined | uses))
			inlined |= uses;
	}
	if (!inlined)
		return NULL;

	merge(&expr, prim, inlined);
	for (uint32_t i = 0; i < expr.nr_steps; i++)
		for (uint32_t j = 0; j < ARRAY_SIZE(expr.steps[i].args); j++)
			if (expr.steps[i].args[j] >= FIRST_STEP)
				expr.steps[i].args[j] -= (uint8_t)(FIRST_STEP - expr.nr_inputs);
	key.inputs = expr.inputs;
	key.nr_inputs = expr.nr_inputs;
	key.steps = expr.steps;
	key.nr_steps = expr.nr_steps;
	return weft_prim_make(prim->ir, &key);
}

static bool is_fill(const struct weft_prim *prim, const struct weft_prim *input)
{
	uint64_t element;

	return weft_prim_is_fill(input, &element);
}

static bool is_private(const struct weft_prim *prim, const struct weft_prim *input)
{
	uint32_t uses = 0;

	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		uses += prim->inputs[i] == input;
	/* A constant is better folded once than computed at every run. */
	return input->kind == WEFT_PRIM_EXPR && input->nr_users == uses &&
	       input->constant == prim->constant;
}

struct weft_prim *weft_inline_fills(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	return inline_inputs(prim, is_fill);
}

struct weft_prim *weft_fuse_expressions(struct weft_prim *prim,
					const struct weft_engine_desc *engine)
{
	return inline_inputs(prim, is_private);
}
