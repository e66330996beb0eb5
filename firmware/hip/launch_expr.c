// SPDX-License-Identifier: MIT
/* Plans EXPR, and compiles it for the kernels that keep floats in registers where it can. */
#include "hip/launch_nest.h"

#define MAX_VALUES (WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS)
#define ZERO (HIP_CONSTANT + WEFT_EXPR_MAX_STEPS) /* the constant after the steps' own */
#define FLOAT_TYPES \
	(1u << WEFT_CMD_F32 | 1u << WEFT_CMD_F16 | 1u << WEFT_CMD_BF16 | 1u << WEFT_CMD_BOOL)

struct compiler {
	const struct weft_cmd_expr *expr;
	struct hip_floats_args *args;
	uint32_t nr_inputs;
	uint8_t homes[MAX_VALUES]; /* a register or a constant, if the value has one */
	uint8_t ends[MAX_VALUES]; /* one past the last step that uses the value */
	uint8_t busy[HIP_FULL_REGISTERS]; /* the end of the value that each holds */
	uint32_t latest; /* the value in the accumulator */
	bool full; /* beyond the lean kernel */
};

static float f16_value(uint32_t half)
{
	uint32_t sign = (half & 0x8000) << 16, rest = half & 0x7fff;

	if (rest >= 0x7c00)
		return float_from_bits(sign | 0x7f800000 | rest << 13);
	if (rest < 0x400)
		return (float)rest * (sign ? -0x1p-24f : 0x1p-24f);
	return float_from_bits(sign | rest << 13) * 0x1p112f;
}

static float constant_value(const struct weft_expr_step *step)
{
	switch (step->type) {
	case WEFT_CMD_BOOL:
		return (uint8_t)step->imm != 0;
	case WEFT_CMD_F16:
		return f16_value((uint32_t)step->imm);
	case WEFT_CMD_BF16:
		return float_from_bits((uint32_t)step->imm << 16);
	default:
		return float_from_bits((uint32_t)step->imm);
	}
}

/* Puts a step in terms of arithmetic on floats. */
static struct hip_instruction translate(const struct compiler *c, const struct weft_expr_step *step)
{
	struct hip_instruction out = { step->op, step->type };
	uint8_t *sources = out.sources;

	for (uint32_t i = 0; i < 3; i++) {
		bool fetched = i < weft_expr_arity(step->op) && step->args[i] != c->latest;

		sources[i] = fetched ? c->homes[step->args[i]] : HIP_ACCUMULATOR;
	}
	if (step->op == WEFT_EXPR_POW && sources[1] >= HIP_CONSTANT &&
	    c->args->constants[sources[1] - HIP_CONSTANT] == 2) {
		out.op = WEFT_EXPR_MUL;
		sources[1] = sources[0];
	}
	if (step->type != WEFT_CMD_BOOL)
		return out;

	out.type = WEFT_CMD_F32;
	if (step->op == WEFT_EXPR_CAST || step->op == WEFT_EXPR_NOT)
		sources[1] = ZERO;
	if (step->op == WEFT_EXPR_CAST || step->op == WEFT_EXPR_XOR)
		out.op = HIP_EXPR_NE;
	else if (step->op == WEFT_EXPR_NOT)
		out.op = WEFT_EXPR_EQ;
	else if (step->op == WEFT_EXPR_AND)
		out.op = WEFT_EXPR_MUL;
	else if (step->op == WEFT_EXPR_OR)
		out.op = WEFT_EXPR_MAX;
	return out;
}

/* Gives step @index's result a register, unless only the next instruction needs it. */
static bool keep(struct compiler *c, uint32_t index, uint8_t *save)
{
	uint32_t value = c->nr_inputs + index, next = index + 1;

	while (next < c->expr->nr_steps && c->expr->steps[next].op == WEFT_EXPR_CONST)
		next++;
	c->latest = value;
	*save = HIP_ACCUMULATOR;
	if (c->ends[value] <= next + 1)
		return true;
	for (uint32_t r = 0; r < HIP_FULL_REGISTERS; r++) {
		if (c->busy[r] > index + 1)
			continue;
		c->busy[r] = c->ends[value];
		c->homes[value] = *save = r;
		c->full |= r >= HIP_LEAN_REGISTERS;
		return true;
	}
	return false;
}

static bool is_costly(const struct hip_instruction *instruction)
{
	return instruction->type != WEFT_CMD_F32 ||
	       (instruction->op >= WEFT_EXPR_TAN && instruction->op <= WEFT_EXPR_LOG1P) ||
	       instruction->op == WEFT_EXPR_SIN || instruction->op == WEFT_EXPR_COS ||
	       instruction->op == WEFT_EXPR_REM || instruction->op == WEFT_EXPR_POW;
}

/* Fails if a value is not a float, or if too many are needed at once. */
static bool compile(struct compiler *c, const struct weft_cmd_view *views)
{
	const struct weft_expr_step *steps = c->expr->steps;
	struct hip_floats_args *args = c->args;

	for (uint32_t i = 0; i < c->expr->nr_steps; i++) {
		if (!(FLOAT_TYPES >> steps[i].type & 1) || steps[i].op == WEFT_EXPR_BITCAST)
			return false;
		for (uint32_t arg = 0; arg < weft_expr_arity(steps[i].op); arg++)
			c->ends[steps[i].args[arg]] = i + 1;
	}
	c->full = c->nr_inputs > HIP_LEAN_REGISTERS;
	for (uint32_t i = 0; i <= c->nr_inputs; i++) {
		if (!(FLOAT_TYPES >> views[i].type & 1))
			return false;
		args->types[i] = views[i].type;
		c->full |= views[i].type != WEFT_CMD_F32;
	}
	for (uint32_t i = 0; i < c->nr_inputs; i++) {
		c->homes[i] = i;
		c->busy[i] = c->ends[i];
	}

	args->nr_inputs = c->nr_inputs;
	for (uint32_t i = 0; i < c->expr->nr_steps; i++) {
		struct hip_instruction *instruction = &args->instructions[args->nr_instructions];

		if (steps[i].op == WEFT_EXPR_CONST) {
			args->constants[i] = constant_value(&steps[i]);
			c->homes[c->nr_inputs + i] = HIP_CONSTANT + i;
			if (i + 1 < c->expr->nr_steps)
				continue;
			*instruction = (struct hip_instruction){ WEFT_EXPR_CAST, WEFT_CMD_F32 };
			memset(instruction->sources, HIP_CONSTANT + i,
			       sizeof(instruction->sources));
		} else {
			*instruction = translate(c, &steps[i]);
		}
		if (!keep(c, i, &instruction->save))
			return false;
		c->full |= is_costly(instruction);
		args->nr_instructions++;
	}
	return true;
}

static void plan_floats(struct plan *plan, const struct compiler *c, struct nest *nest)
{
	struct hip_floats_args *args = c->args;
	uint64_t bytes = 16 * (c->nr_inputs + 1),
		 flop = (c->full ? 400 : 60) * args->nr_instructions;
	uint32_t items = HIP_THREADS * (c->full ? 1 : HIP_LEAN_QUADS);

	if (!nest->depth)
		nest_push(nest, (struct loop){ .length = 1 });
	for (uint32_t i = 0; i < 2; i++)
		weft_hip_nest_quads(nest, i * HIP_OPERANDS, &args->operands[i].quads);
	args->dense = nest->depth == 1 && !(nest->loops[0].length % 4) &&
		      args->operands[0].quads.vector == weft_hip_present(plan);
	nest->loops[0] = weft_hip_group(nest->loops[0], 4);
	weft_hip_nest_cut(plan, nest, max_u64(bytes * PS_PER_BYTE, flop * PS_PER_FLOP), 1);
	for (uint32_t i = 0; i < 2; i++)
		weft_hip_nest_part(nest, 0, nest->depth, i * HIP_OPERANDS, &args->operands[i].nest);
	PLAN_LAUNCH(plan, c->full ? WEFT_HIP_KERNEL_floats_full : WEFT_HIP_KERNEL_floats_lean,
		    floats, div_up(args->operands[0].nest.count, items), HIP_THREADS);
}

static void plan_any(struct plan *plan, uint32_t nr_inputs, struct nest *nest)
{
	struct hip_expr_args *args = &plan->launch->args.expr;
	const struct weft_cmd_expr *expr = plan->params;

	memset(args, 0, sizeof(*args));
	args->nr_inputs = nr_inputs;
	args->nr_steps = expr->nr_steps;
	for (uint32_t i = 0; i < nr_inputs; i++)
		args->types[i] = plan->views[1 + i].type;
	for (uint32_t i = 0; i < expr->nr_steps; i++) {
		uint32_t loop = 0;

		args->steps[i] = expr->steps[i];
		args->types[nr_inputs + i] = expr->steps[i].type;
		if (expr->steps[i].op != WEFT_EXPR_INDEX)
			continue;
		while (loop < nest->depth && nest->loops[loop].axis != expr->steps[i].imm)
			loop++;
		args->steps[i].imm = loop;
	}
	weft_hip_nest_cut(plan, nest, PS_PER_FLOP * 200 * (nr_inputs + expr->nr_steps), 1);
	for (uint32_t i = 0; i < 2; i++)
		weft_hip_nest_part(nest, 0, nest->depth, i * HIP_OPERANDS, &args->nests[i]);
	PLAN_LAUNCH(plan, WEFT_HIP_KERNEL_expr, expr, div_up(args->nests[0].count, HIP_THREADS),
		    HIP_THREADS);
}

void weft_hip_plan_expr(struct plan *plan)
{
	struct compiler c = {
		.expr = plan->params,
		.args = &plan->launch->args.floats,
		.nr_inputs = plan->call->command->nr_views - 1u,
		.latest = MAX_VALUES,
	};
	struct axes axes = { .end = plan->views->rank, .order = HIP_OUT };
	struct nest nest;

	for (uint32_t i = 0; i < c.expr->nr_steps; i++) {
		if (c.expr->steps[i].op == WEFT_EXPR_INDEX)
			axes.lone |= 1u << c.expr->steps[i].imm;
	}
	weft_hip_nest_init(plan, &nest);
	weft_hip_nest_add(plan, &nest, axes);
	if (compile(&c, plan->views))
		plan_floats(plan, &c, &nest);
	else
		plan_any(plan, c.nr_inputs, &nest);
}
