// SPDX-License-Identifier: MIT
/* The typing of an expression's steps. */
#include "core/rules.h"

#define INTEGERS (WEFT_TYPES_NUMBER & ~WEFT_CHECK_FLOATS)

/* The mask of types that @op can give; 0 if it is unknown. */
static uint32_t result_types(uint32_t op)
{
	switch (op) {
	case WEFT_EXPR_CONST:
	case WEFT_EXPR_CAST:
	case WEFT_EXPR_SELECT:
		return WEFT_TYPES_ANY;
	case WEFT_EXPR_INDEX:
		return WEFT_TYPES(I64);
	case WEFT_EXPR_NEG ... WEFT_EXPR_SIGN:
	case WEFT_EXPR_ADD ... WEFT_EXPR_MAX:
	case WEFT_EXPR_BITCAST:
		return WEFT_TYPES_NUMBER;
	case WEFT_EXPR_NOT:
	case WEFT_EXPR_AND ... WEFT_EXPR_XOR:
		return INTEGERS | WEFT_TYPES(BOOL);
	case WEFT_EXPR_FLOOR ... WEFT_EXPR_LOG1P:
		return WEFT_CHECK_FLOATS;
	case WEFT_EXPR_SHL:
	case WEFT_EXPR_SHR:
		return INTEGERS;
	case WEFT_EXPR_EQ ... WEFT_EXPR_LE:
		return WEFT_TYPES(BOOL);
	default:
		return 0;
	}
}

/* The type that argument @i must have, given the type of the first. */
static uint32_t argument_type(const struct weft_expr_step *step, uint32_t i, uint32_t first)
{
	switch (step->op) {
	case WEFT_EXPR_CAST:
	case WEFT_EXPR_EQ ... WEFT_EXPR_LE:
		return first;
	case WEFT_EXPR_BITCAST:
		if (first != WEFT_CMD_BOOL &&
		    weft_cmd_type_size(first) == weft_cmd_type_size(step->type))
			return first;
		return step->type;
	case WEFT_EXPR_SELECT:
		return i ? step->type : WEFT_CMD_BOOL;
	default:
		return step->type;
	}
}

/* Returns what is wrong with a step that follows @nr_values values of types @values, or NULL. */
static const char *step_flaw(const struct weft_expr_step *step, const uint8_t *values,
			     uint32_t nr_values, uint32_t rank)
{
	uint32_t arity = weft_expr_arity(step->op);

	if (!result_types(step->op))
		return "has an unknown op";
	if (!weft_cmd_type_size(step->type) || !(result_types(step->op) & 1u << step->type))
		return "has a type that its op cannot give";
	if (step->pad[0] || step->pad[1] || step->pad[2])
		return "has non-zero padding";
	if (step->op == WEFT_EXPR_INDEX && step->imm >= rank)
		return "names an axis that the output does not have";
	if (arity && step->imm)
		return "has an immediate that its op does not take";

	for (uint32_t i = 0; i < sizeof(step->args); i++) {
		if (i >= arity) {
			if (step->args[i])
				return "has more arguments than its op takes";
		} else if (step->args[i] >= nr_values) {
			return "reads a value that is not earlier";
		} else if (values[step->args[i]] != argument_type(step, i, values[step->args[0]])) {
			return "has an argument of the wrong type";
		}
	}
	return NULL;
}

int weft_check_steps(const struct weft_check *check, uint32_t *types)
{
	const size_t head = offsetof(struct weft_cmd_expr, steps);
	const struct weft_cmd_expr *expr = check->command->params;
	const struct weft_cmd_view *views = check->command->views;
	uint8_t values[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS];
	uint32_t nr_values = 0;

	if (check->params_size < head ||
	    check->params_size != head + expr->nr_steps * sizeof(expr->steps[0]))
		return weft_malformed(check, "the steps do not fill the command");
	if (!expr->nr_steps || expr->nr_steps > WEFT_EXPR_MAX_STEPS)
		return weft_malformed(check, "an expression cannot have %u steps", expr->nr_steps);
	if (expr->pad)
		return weft_malformed(check, "the expression has non-zero padding");

	for (uint32_t i = 1; i < check->command->nr_views; i++)
		values[nr_values++] = views[i].type;
	for (uint32_t i = 0; i < expr->nr_steps; i++) {
		const struct weft_expr_step *step = &expr->steps[i];
		const char *flaw = step_flaw(step, values, nr_values, views[0].rank);

		if (flaw)
			return weft_malformed(check, "step %u %s", i, flaw);
		values[nr_values++] = step->type;
		*types |= 1u << step->type;
	}
	if (expr->steps[expr->nr_steps - 1].type != views[0].type)
		return weft_malformed(check, "the last step does not have the output's type");
	return 0;
}
