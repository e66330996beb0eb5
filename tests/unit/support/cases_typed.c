// SPDX-License-Identifier: MIT
/* Cases for the kernels that take every type: COPY, EXPR, REDUCE and GATHER. */
#include "case_build.h"

#define NR_UNARY (WEFT_EXPR_BITCAST - WEFT_EXPR_CAST + 1)
#define NR_BINARY (WEFT_EXPR_SHR - WEFT_EXPR_ADD + 1)
#define NR_OPS (NR_UNARY + NR_BINARY + 1) /* that have arguments */
#define NR_REDUCTIONS (WEFT_REDUCE_ARGMIN + 1)

static uint32_t type_number(uint32_t number)
{
	return element_types[number % NR_ELEMENT_TYPES];
}

/* F32 has paths of its own, so it gets half the draws. */
static uint32_t draw_type(struct kernel_case *kc)
{
	return case_one_in(kc, 2) ? WEFT_CMD_F32 : type_number(case_random(kc));
}

static void copy_random(struct kernel_case *kc, uint32_t number)
{
	uint32_t type = draw_type(kc);
	struct shape shape = case_shape(kc, number % (WEFT_CMD_MAX_RANK + 1), 3000);

	case_add(kc, type, shape, case_layout(kc), 0);
	case_add(kc, type, shape, case_layout(kc), FILL_EDGES);
}

static void copy_transposed(struct kernel_case *kc, uint32_t number)
{
	static const struct shape shapes[] = {
		{ 2, { 4, 4 } },    { 2, { 5, 7 } },	{ 2, { 3, 5000 } },
		{ 2, { 5000, 3 } }, { 2, { 131, 67 } }, { 3, { 2, 66, 129 } },
	};
	uint32_t type = type_number(number / COUNT_OF(shapes));

	case_add(kc, type, shapes[number % COUNT_OF(shapes)], 0, 0);
	case_add(kc, type, shapes[number % COUNT_OF(shapes)], LAYOUT_TRANSPOSED, FILL_PLAIN);
}

static uint32_t op_number(uint32_t number)
{
	if (number < NR_UNARY)
		return WEFT_EXPR_CAST + number;
	return number < NR_OPS - 1 ? WEFT_EXPR_ADD + number - NR_UNARY : WEFT_EXPR_SELECT;
}

static bool is_comparison(uint32_t op)
{
	return op >= WEFT_EXPR_EQ && op <= WEFT_EXPR_LE;
}

static bool op_takes(uint32_t op, uint32_t type)
{
	if (op == WEFT_EXPR_NOT || (op >= WEFT_EXPR_AND && op <= WEFT_EXPR_XOR))
		return !element_is_float(type);
	if (op >= WEFT_EXPR_FLOOR && op <= WEFT_EXPR_LOG1P)
		return element_is_float(type);
	if (op == WEFT_EXPR_SHL || op == WEFT_EXPR_SHR)
		return !element_is_float(type) && type != WEFT_CMD_BOOL;
	return type != WEFT_CMD_BOOL || op == WEFT_EXPR_CAST || op >= WEFT_EXPR_EQ;
}

static void add_step(struct kernel_case *kc, struct weft_expr_step step)
{
	struct weft_cmd_expr *expr = &kc->params.expr;

	expr->steps[expr->nr_steps++] = step;
	kc->params_size = offsetof(struct weft_cmd_expr, steps) + expr->nr_steps * sizeof(step);
}

static void one_step(struct kernel_case *kc, uint32_t op, uint32_t type, uint32_t arg_type)
{
	struct weft_expr_step step = { .op = op, .type = type };
	struct shape shape = SHAPE(case_between(kc, 600, 700));

	case_add(kc, type, shape, 0, 0);
	for (uint32_t i = 0; i < weft_expr_arity(op); i++) {
		case_add(kc, op == WEFT_EXPR_SELECT && !i ? WEFT_CMD_BOOL : arg_type, shape, 0,
			 FILL_EDGES);
		step.args[i] = i;
	}
	add_step(kc, step);
}

/* Every op on every type. A pair that the format forbids gives way to the next that it allows. */
static void expr_op(struct kernel_case *kc, uint32_t number)
{
	uint32_t op = op_number(number / NR_ELEMENT_TYPES), type, result;

	while (!op_takes(op, type_number(number)))
		number++;
	type = type_number(number);
	result = is_comparison(op) ? WEFT_CMD_BOOL : type;
	while (op == WEFT_EXPR_BITCAST && (result == type || result == WEFT_CMD_BOOL ||
					   weft_cmd_type_size(result) != weft_cmd_type_size(type)))
		result = type_number(case_random(kc));
	one_step(kc, op, result, type);
	for (uint64_t i = 0; (op == WEFT_EXPR_SHL || op == WEFT_EXPR_SHR) && i < 300; i++)
		case_set_bits(kc, 2, i, i % 70);
}

static void expr_cast(struct kernel_case *kc, uint32_t number)
{
	one_step(kc, WEFT_EXPR_CAST, type_number(number), type_number(number / NR_ELEMENT_TYPES));
}

/* A value of @type among the first @count, or -1. */
static int pick_value(struct kernel_case *kc, const uint8_t *types, uint32_t count, uint32_t type)
{
	uint32_t start = case_between(kc, 0, count - 1);

	for (uint32_t i = 0; i < count; i++) {
		if (types[(start + i) % count] == type)
			return (start + i) % count;
	}
	return -1;
}

/* Only ops whose results are exact, so that a whole chain has one right answer. */
static struct weft_expr_step draw_step(struct kernel_case *kc, const uint8_t *types, uint32_t count,
				       uint32_t rank)
{
	struct weft_expr_step step = { .op = WEFT_EXPR_CONST };
	uint32_t type;

	if (!count || case_one_in(kc, 6)) {
		if (rank && case_one_in(kc, 2))
			return (struct weft_expr_step){ WEFT_EXPR_INDEX, WEFT_CMD_I64,
							.imm = case_between(kc, 0, rank - 1) };
		step.type = count ? types[count - 1] : draw_type(kc);
		step.imm = case_value(kc, step.type, FILL_EDGES);
		return step;
	}

	type = types[count - 1];
	do {
		step.op = op_number(case_between(kc, 0, NR_OPS - 1));
	} while (!op_takes(step.op, type) || step.op == WEFT_EXPR_POW ||
		 (step.op >= WEFT_EXPR_EXP && step.op <= WEFT_EXPR_LOG1P) ||
		 (step.op == WEFT_EXPR_SELECT && pick_value(kc, types, count, WEFT_CMD_BOOL) < 0));
	if (case_one_in(kc, type == WEFT_CMD_BOOL ? 2 : 8))
		step.op = WEFT_EXPR_CAST;

	step.type = is_comparison(step.op) ? WEFT_CMD_BOOL : type;
	if (step.op == WEFT_EXPR_CAST)
		step.type = types[case_between(kc, 0, count - 1)];
	for (uint32_t i = 0; i < weft_expr_arity(step.op); i++)
		step.args[i] = pick_value(kc, types, count, type);
	step.args[weft_expr_arity(step.op) / 2] = count - 1;
	if (step.op == WEFT_EXPR_SELECT)
		step.args[0] = pick_value(kc, types, count, WEFT_CMD_BOOL);
	return step;
}

static void expr_chain(struct kernel_case *kc, uint32_t number)
{
	uint32_t nr_inputs = case_length(kc, WEFT_EXPR_MAX_INPUTS), count = 0;
	uint32_t nr_steps = number % 16 ? case_between(kc, 1, 5) : WEFT_EXPR_MAX_STEPS;
	struct shape shape = case_shape(kc, number % (WEFT_CMD_MAX_RANK + 1), 3000);
	uint8_t types[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS] = { 0 };

	for (; count < nr_inputs; count++)
		types[count] = count && !case_one_in(kc, 4) ? types[0] : draw_type(kc);
	for (uint32_t i = 0; i < nr_steps; i++, count++) {
		add_step(kc, draw_step(kc, types, count, shape.rank));
		types[count] = kc->params.expr.steps[i].type;
	}

	case_add(kc, types[count - 1], shape, case_layout(kc), 0);
	for (uint32_t i = 0; i < nr_inputs; i++) {
		if (types[i] == types[count - 1] && case_one_in(kc, 5))
			case_add_output_again(kc, FILL_EDGES);
		else
			case_add(kc, types[i], shape, case_layout(kc),
				 number % 2 ? FILL_EDGES : FILL_PLAIN);
	}
}

/* Each element's position along one axis, or a constant past the last axis. */
static void expr_source(struct kernel_case *kc, uint32_t number)
{
	struct shape shape = case_shape(kc, 1 + number % 4, 3000);
	struct weft_expr_step step = { WEFT_EXPR_INDEX, WEFT_CMD_I64, .imm = number / 4 % 5 };

	if (step.imm >= shape.rank) {
		step = (struct weft_expr_step){ WEFT_EXPR_CONST, type_number(number) };
		step.imm = case_value(kc, step.type, FILL_EDGES);
	}
	case_add(kc, step.type, shape, case_layout(kc), 0);
	add_step(kc, step);
}

static void add_reduce(struct kernel_case *kc, uint32_t op, uint32_t type, struct shape kept,
		       struct shape reduced, enum layout layout)
{
	enum fill fill = case_one_in(kc, 3) ? FILL_SPOILT : FILL_PLAIN;
	struct shape whole = kept;

	if (type == WEFT_CMD_BOOL)
		op = op % 2 ? WEFT_REDUCE_MAX : WEFT_REDUCE_MIN;
	/* Sums and products of huge floats overflow or not, depending on their order. */
	if ((op >= WEFT_REDUCE_MAX || !element_is_float(type)) && case_one_in(kc, 3))
		fill = FILL_EDGES;
	for (uint32_t i = 0; i < reduced.rank; i++)
		whole = shape_append(whole, reduced.dims[i]);

	kc->params.reduce.op = op;
	kc->params_size = sizeof(kc->params.reduce);
	case_add(kc, op >= WEFT_REDUCE_ARGMAX ? WEFT_CMD_I64 : type, kept, case_layout(kc), 0);
	case_add(kc, type, whole, layout, fill);

	/* Factors are odd or close to 1, or else a long product would be 0. */
	for (uint64_t i = 0; op == WEFT_REDUCE_PROD && i < view_elements(&kc->views[1]); i++) {
		union element factor = case_element(kc, 1, i);

		if (element_is_float(type))
			factor.f = 1 + factor.f / 32;
		else
			factor.u |= 1;
		case_set_bits(kc, 1, i, element_to_bits(type, factor));
	}
}

/* Every op on every type, over no elements, a few, and many. */
static void reduce_op(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t lengths[] = { 0, 3, 700 };
	uint32_t pair = number / COUNT_OF(lengths);

	add_reduce(kc, pair / NR_ELEMENT_TYPES, type_number(pair), SHAPE(9),
		   SHAPE(lengths[number % COUNT_OF(lengths)]), 0);
}

static void reduce_random(struct kernel_case *kc, uint32_t number)
{
	struct shape kept = case_shape(kc, case_between(kc, 0, 4), number % 2 ? 600 : 10);
	struct shape reduced = case_shape(kc, case_between(kc, 0, 4), number % 2 ? 20 : 1200);
	uint32_t type = draw_type(kc);

	add_reduce(kc, number % NR_REDUCTIONS, type, kept, reduced, case_layout(kc));
}

static void reduce_large(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t sizes[][2] = { { 1, 50001 }, { 530, 49 }, { 21, 1100 } };
	const uint32_t *size = sizes[number / NR_REDUCTIONS / 2];

	add_reduce(kc, number % NR_REDUCTIONS, WEFT_CMD_F32, SHAPE(size[0]), SHAPE(size[1]),
		   number / NR_REDUCTIONS % 2 ? LAYOUT_TRANSPOSED : 0);
}

static void gather_random(struct kernel_case *kc, uint32_t number)
{
	struct shape shape = case_shape(kc, case_between(kc, 0, 4), number % 8 ? 300 : 9000);
	uint32_t type = type_number(number), index_type = number % 2 ? WEFT_CMD_I32 : WEFT_CMD_I64;
	int64_t length = case_length(kc, 9), bad[] = { length, -length - 1, INT32_MIN, INT64_MIN };
	uint64_t count;

	case_add(kc, type, shape, case_layout(kc), 0);
	case_add(kc, type, shape_append(shape, length), case_layout(kc), FILL_EDGES);
	case_add(kc, index_type, shape, case_layout(kc) | (number % 3 ? 0 : LAYOUT_BROADCAST), 0);

	count = view_elements(&kc->views[0]);
	for (uint64_t i = 0; i < count; i++)
		case_set_bits(kc, 2, i, length ? case_random(kc) % (2 * length) - length : 0);
	if (count && length && number % 5 == 0) {
		int64_t index = bad[case_between(kc, 0, index_type == WEFT_CMD_I64 ? 3 : 2)];

		case_set_bits(kc, 2, case_random(kc) % count, index);
	}
}

const struct case_family typed_families[] = {
	{ "copy", WEFT_KERNEL_COPY, 200, copy_random },
	{ "copy-transposed", WEFT_KERNEL_COPY, 6 * 5, copy_transposed },
	{ "expr-op", WEFT_KERNEL_EXPR, (NR_OPS * NR_ELEMENT_TYPES), expr_op },
	{ "expr-cast", WEFT_KERNEL_EXPR, (NR_ELEMENT_TYPES * NR_ELEMENT_TYPES), expr_cast },
	{ "expr-chain", WEFT_KERNEL_EXPR, 400, expr_chain },
	{ "expr-source", WEFT_KERNEL_EXPR, 80, expr_source },
	{ "reduce-op", WEFT_KERNEL_REDUCE, (3 * NR_REDUCTIONS * NR_ELEMENT_TYPES), reduce_op },
	{ "reduce", WEFT_KERNEL_REDUCE, 300, reduce_random },
	{ "reduce-large", WEFT_KERNEL_REDUCE, 6 * NR_REDUCTIONS, reduce_large },
	{ "gather", WEFT_KERNEL_GATHER, 160, gather_random },
	{ 0 },
};
