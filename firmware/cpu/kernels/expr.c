// SPDX-License-Identifier: MIT
/*
 * EXPR: a tile is a patch small enough that all its values stay in L1.
 *
 * Each step is one loop over the patch. Operands that are dense there are used in place.
 */
#include "cpu/kernels/arith.h"
#include "cpu/kernels/plane.h"

#define MAX_VALUES (WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS)
#define OUT 0

struct expr_plan {
	struct grid grid;
	uint8_t types[MAX_VALUES];
	uint8_t sizes[MAX_VALUES];
	step_fn *vector[WEFT_EXPR_MAX_STEPS]; /* for a step that needs no conversion */
};

struct expr_scratch {
	struct element_block values[MAX_VALUES];
	struct element_block spare[ARITH_SPARE_BLOCKS];
};

_Static_assert(sizeof(struct expr_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");

/* In nanoseconds for 16 elements. */
static uint32_t step_cost(const struct weft_expr_step *step, bool is_vector)
{
	bool is_function = step->op >= WEFT_EXPR_SQRT && step->op <= WEFT_EXPR_LOG1P;

	if (is_vector)
		return is_function ? 7 : 1;
	return is_function || step->op == WEFT_EXPR_POW || step->op == WEFT_EXPR_REM ? 150 : 10;
}

/* The vector form of a step whose first argument has @type, or NULL. */
static step_fn *vector_form(const struct cpu_variant *variant, const struct weft_expr_step *step,
			    uint32_t type)
{
	if (step->op == WEFT_EXPR_CAST && step->type == WEFT_CMD_F32)
		return variant->to_f32[type];
	if (type != WEFT_CMD_F32 || step->op > WEFT_EXPR_LE)
		return NULL;
	if (step->op == WEFT_EXPR_CAST && (step->type == WEFT_CMD_U8 || step->type == WEFT_CMD_I8))
		return variant->f32_to_byte;
	return variant->steps[step->op];
}

static void expr_plan(struct cpu_op *op)
{
	const struct weft_cmd_expr *expr = op->params;
	uint32_t nr_inputs = op->nr_views - 1, cost = op->nr_views;
	struct expr_plan *plan = op->plan;
	struct nest_spec spec = {
		.views = op->views,
		.view_mask = (1u << op->nr_views) - 1,
		.end_axis = op->views[OUT].rank,
		.reorder = true,
	};

	for (uint32_t i = 0; i < nr_inputs + expr->nr_steps; i++) {
		plan->types[i] =
			i < nr_inputs ? op->views[1 + i].type : expr->steps[i - nr_inputs].type;
		plan->sizes[i] = weft_cmd_type_size(plan->types[i]);
	}
	for (uint32_t i = 0; i < expr->nr_steps; i++) {
		const struct weft_expr_step *step = &expr->steps[i];

		if (step->op == WEFT_EXPR_INDEX)
			spec.lone_axes |= 1u << step->imm;
		if (step->op == WEFT_EXPR_CONST)
			continue;
		plan->vector[i] =
			vector_form(op->machine->variant, step, plan->types[step->args[0]]);
		cost += step_cost(step, plan->vector[i]);
	}
	weft_cpu_grid_init(&plan->grid, &spec, BLOCK_ELEMENTS);
	op->nr_tiles = plan->grid.nr_patches;
	op->tile_ns = 10 + plan->grid.patch_rows * plan->grid.patch_cols * cost / 16;
}

static void fill_constant(void *out, const struct weft_expr_step *step, size_t count)
{
	uint64_t bits = step->type == WEFT_CMD_BOOL ? (uint8_t)step->imm != 0 : step->imm;
	const struct plane to = plane_dense(out, count), from = { &bits };

	weft_cpu_plane_copy(&to, &from, 1, count, weft_cmd_type_size(step->type));
}

/* The axis has a loop of its own, or else its length is 1. */
static void fill_index(int64_t *out, const struct grid *grid, const struct patch *patch,
		       uint32_t axis)
{
	bool by_row = grid->row.axis == axis && grid->row.length > 1;
	bool by_col = grid->col.axis == axis && grid->col.length > 1;
	uint64_t first = by_row * patch->row + by_col * patch->col;

	for (uint32_t i = 0; i < grid->outer.depth; i++) {
		if (grid->outer.loops[i].axis == axis)
			first = patch->outer.index[i];
	}
	for (uint64_t row = 0; row < patch->rows; row++) {
		for (uint64_t col = 0; col < patch->cols; col++)
			*out++ = (int64_t)(first + by_row * row + by_col * col);
	}
}

/* Copies of operands that are still good from the patch before, as a broadcast one's often is. */
struct held {
	const void *source[WEFT_EXPR_MAX_INPUTS];
	uint32_t rows;
	uint32_t cols;
};

static void read_inputs(const struct cpu_call *call, const struct patch *patch, struct held *held,
			const void **values)
{
	bool same_shape = held->rows == patch->rows && held->cols == patch->cols;
	const struct expr_plan *plan = call->op->plan;
	struct expr_scratch *scratch = call->scratch;

	for (uint32_t i = 0; i + 1 < call->op->nr_views; i++) {
		const struct plane in =
			patch_plane(patch, &plan->grid, call, 1 + i, plan->sizes[i]);

		if (!same_shape || held->source[i] != in.data)
			values[i] = plane_read(&in, patch->rows, patch->cols, plan->sizes[i],
					       scratch->values[i].data);
		held->source[i] = in.data;
	}
	held->rows = patch->rows;
	held->cols = patch->cols;
}

/* Runs the steps. The last one writes to @result if there is one, unless it is a constant. */
static void run_steps(const struct cpu_call *call, const struct patch *patch, const void **values,
		      void *result)
{
	const struct weft_cmd_expr *expr = call->op->params;
	const struct expr_plan *plan = call->op->plan;
	struct expr_scratch *scratch = call->scratch;
	size_t count = (size_t)patch->rows * patch->cols;

	for (uint32_t i = 0, value = call->op->nr_views - 1; i < expr->nr_steps; i++, value++) {
		const struct weft_expr_step *step = &expr->steps[i];
		void *out =
			result && i + 1 == expr->nr_steps ? result : scratch->values[value].data;
		uint32_t arity = weft_expr_arity(step->op);
		const void *args[3];

		if (step->op == WEFT_EXPR_CONST)
			continue;
		values[value] = out;
		if (!arity) {
			fill_index(out, &plan->grid, patch, step->imm);
			continue;
		}
		for (uint32_t arg = 0; arg < 3; arg++)
			args[arg] = values[step->args[arg < arity ? arg : 0]];
		if (plan->vector[i])
			plan->vector[i](out, args[0], args[1], count);
		else
			weft_cpu_arith(call->op->machine->variant, step,
				       plan->types[step->args[arity - 1]], out, args, count,
				       scratch->spare);
	}
}

static void expr_run(struct cpu_call *call)
{
	const struct weft_cmd_expr *expr = call->op->params;
	const struct expr_plan *plan = call->op->plan;
	const struct grid *grid = &plan->grid;
	uint32_t nr_inputs = call->op->nr_views - 1, last = nr_inputs + expr->nr_steps - 1;
	struct expr_scratch *scratch = call->scratch;
	const void *values[MAX_VALUES];
	struct held held = { 0 };
	struct patch patch;

	for (uint32_t i = 0; i < expr->nr_steps; i++) {
		void *block = scratch->values[nr_inputs + i].data;

		values[nr_inputs + i] = block;
		if (expr->steps[i].op == WEFT_EXPR_CONST)
			fill_constant(block, &expr->steps[i],
				      (size_t)grid->patch_rows * grid->patch_cols);
	}

	patch_seek(&patch, grid, call->first);
	for (uint64_t tile = call->first; tile < call->end; tile++, patch_next(&patch, grid)) {
		const struct plane out = patch_plane(&patch, grid, call, OUT, plan->sizes[last]);
		struct plane result;

		read_inputs(call, &patch, &held, values);
		run_steps(call, &patch, values,
			  plane_is_dense(&out, patch.rows, patch.cols) ? out.data : NULL);
		result = plane_dense((void *)values[last], patch.cols);
		if (result.data != out.data)
			weft_cpu_plane_copy(&out, &result, patch.rows, patch.cols,
					    plan->sizes[last]);
	}
}

const struct cpu_kernel weft_cpu_expr = {
	.plan_size = sizeof(struct expr_plan),
	.plan = expr_plan,
	.run = expr_run,
};
