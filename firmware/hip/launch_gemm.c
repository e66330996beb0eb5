// SPDX-License-Identifier: MIT
/* Plans MATMUL, MIXED_MATMUL and CONV, as a batch of products whose rows may span several axes. */
#include "hip/launch_tile.h"

#define CHANNEL_AXIS 4
#define SCALES HIP_OPERANDS /* and the next, of MIXED_MATMUL */
#define ZEROS (SCALES + 1)
#define COLUMN_BLOCK 128u /* columns are cut between launches at multiples of this */
#define LEAST_TILE 32u /* the least rows, columns or depth that a block pays for */

/* The nest has the rows, then one loop over blocks of columns, and then the batch. */
struct product {
	struct nest nest;
	uint32_t row_loops;
	bool packed;
	bool narrow; /* the kernel finds the weights through struct hip_narrow */
	bool windowed_quads; /* the kernels for aligned windows can take its geometry */
};

static void add_columns(struct product *p, struct hip_gemm_args *args)
{
	struct loop cols = { .length = args->cols };

	cols.strides[HIP_OUT] = cols.strides[HIP_BIAS] = cols.strides[HIP_ADDEND] = sizeof(float);
	cols = weft_hip_group(cols, COLUMN_BLOCK);
	if (p->packed) {
		args->b_col_step = sizeof(float);
		args->b_step = HIP_PANEL * sizeof(float);
		args->b_panel_step = args->b_step * args->depth;
	} else {
		args->b_panel_step = args->b_col_step * HIP_PANEL;
	}
	if (!p->narrow)
		cols.strides[HIP_WEIGHTS] = args->b_panel_step * (COLUMN_BLOCK / HIP_PANEL);
	p->row_loops = p->nest.depth;
	nest_push(&p->nest, cols);
}

static bool is_aligned(const struct product *p, uint32_t operand)
{
	return weft_hip_nest_aligned(&p->nest, 0, operand, 16);
}

static enum gemm_form form_of(const struct product *p, const struct hip_gemm_args *args)
{
	if (p->narrow)
		return GEMM_MIXED;
	if (args->a_step != sizeof(float) || args->depth % 4 || !is_aligned(p, HIP_IN))
		return GEMM_GENERAL;
	if (args->b_col_step != sizeof(float) || args->b_step % 16 ||
	    (args->cols % 4 && !p->packed) || !is_aligned(p, HIP_WEIGHTS))
		return GEMM_GENERAL;
	if (!(args->flags & HIP_GEMM_WINDOWED))
		return GEMM_ALIGNED;
	return p->windowed_quads ? GEMM_WINDOWED : GEMM_GENERAL;
}

static void plan_product(struct plan *plan, struct product *p)
{
	struct hip_gemm_args *args = &plan->launch->args.gemm;
	struct nest *nest = &p->nest;
	const struct loop *cols = &nest->loops[p->row_loops];
	uint64_t rows = min_u64(weft_hip_nest_count(nest, 0, p->row_loops), LEAST_TILE);
	uint64_t width = min_u64(div_up(args->cols, LEAST_TILE) * LEAST_TILE, COLUMN_BLOCK);
	uint64_t flop = 2 * width * (args->depth + LEAST_TILE) * LEAST_TILE / rows;
	enum gemm_form form = form_of(p, args);

	if (is_aligned(p, HIP_OUT) && is_aligned(p, HIP_BIAS) && is_aligned(p, HIP_ADDEND))
		args->flags |= HIP_GEMM_VECTOR_OUT;
	if (p->row_loops && magnitude(nest->loops[0].strides[HIP_IN]) < magnitude(args->a_step))
		args->flags |= HIP_GEMM_A_BY_ROWS;
	if (magnitude(args->b_step) < magnitude(args->b_col_step))
		args->flags |= HIP_GEMM_B_BY_DEPTH;

	weft_hip_nest_cut(plan, nest, flop * PS_PER_FLOP * (form >= GEMM_GENERAL ? 2 : 1), rows);
	if (p->narrow)
		args->narrow.first_col = cols->first * COLUMN_BLOCK;
	args->cols = min_u64(args->cols - cols->first * COLUMN_BLOCK,
			     (uint64_t)cols->length * COLUMN_BLOCK);
	for (uint32_t i = 0; i < HIP_OPERANDS; i++)
		nest->address[i] += cols->first * cols->strides[i];
	weft_hip_nest_part(nest, p->row_loops + 1, nest->depth, 0, &args->batch);
	memset(nest->address, 0, sizeof(nest->address));
	weft_hip_nest_part(nest, 0, p->row_loops, 0, &args->rows);
	weft_hip_choose_tiling(plan, form);
}

static void plan_matrices(struct plan *plan, struct product p,
			  const struct weft_cmd_epilogue *epilogue)
{
	struct hip_gemm_args *args = &plan->launch->args.gemm;
	uint32_t last = plan->views->rank - 1u, nr_batches = 0;
	struct loop depth = weft_hip_axis(plan, HIP_IN, last), batches[WEFT_CMD_MAX_RANK];

	args->epilogue = weft_hip_epilogue(plan, epilogue);
	args->depth = depth.length;
	args->cols = plan->views->shape[last];
	args->a_step = depth.strides[HIP_IN];
	args->b_col_step = depth.strides[HIP_WEIGHTS];
	args->b_step = weft_hip_axis(plan, HIP_OUT, last - 1).strides[HIP_WEIGHTS];

	/* An axis of the batch along which b stays the same is only more rows. */
	weft_hip_nest_init(plan, &p.nest);
	for (uint32_t axis = last; axis--;) {
		struct loop loop = weft_hip_axis(plan, HIP_OUT, axis);

		loop.strides[HIP_BIAS] = 0;
		loop.strides[SCALES] = loop.strides[ZEROS] = 0;
		if (p.packed || axis == last - 1)
			loop.strides[HIP_WEIGHTS] = 0;
		if (loop.strides[HIP_WEIGHTS])
			batches[nr_batches++] = loop;
		else
			weft_hip_nest_merge(&p.nest, loop, 0);
	}
	add_columns(&p, args);
	for (uint32_t i = 0; i < nr_batches; i++)
		weft_hip_nest_merge(&p.nest, batches[i], p.row_loops + 1);
	plan_product(plan, &p);
}

void weft_hip_plan_matmul(struct plan *plan)
{
	const struct weft_cmd_matmul *params = plan->params;

	plan_matrices(plan, (struct product){ .packed = params->flags & WEFT_MATMUL_PACKED },
		      &params->epilogue);
}

static void find_packed(const struct plan *plan, uint32_t index, struct hip_packed *packed)
{
	const struct weft_cmd_view *view = &plan->views[index];

	if (view->type == WEFT_CMD_ABSENT)
		return;
	packed->address = plan->call->regions[index] + view->offset;
	packed->rows = view->shape[2];
	packed->type = view->type;
	packed->aligned = !(packed->address % (4ull * weft_cmd_type_size(view->type)));
}

void weft_hip_plan_mixed(struct plan *plan)
{
	struct hip_narrow *narrow = &plan->launch->args.gemm.narrow;
	const struct weft_cmd_mixed *params = plan->params;

	find_packed(plan, HIP_WEIGHTS, &narrow->weights);
	find_packed(plan, SCALES, &narrow->scales);
	find_packed(plan, ZEROS, &narrow->zeros);
	narrow->bits = params->bits;
	narrow->block_log2 = log2_up(params->block);
	plan_matrices(plan, (struct product){ .packed = true, .narrow = true }, &params->epilogue);
}

/* One past the furthest position that a tap reads, counting from the start of the padding. */
static uint64_t reach(const struct hip_window_axis *axis, uint32_t outputs)
{
	return (outputs - 1ull) * axis->stride + (axis->size.value - 1ull) * axis->dilation + 1;
}

/* Whether an axis has one tap, which is never padding. */
static bool is_pointwise(const struct hip_window_axis *axis, uint32_t outputs)
{
	return axis->size.value == 1 && !axis->pad_before && reach(axis, outputs) <= axis->length;
}

void weft_hip_plan_conv(struct plan *plan)
{
	const struct weft_cmd_conv *params = plan->params;
	struct hip_gemm_args *args = &plan->launch->args.gemm;
	struct loop groups = { .length = plan->views[HIP_WEIGHTS].shape[0] };
	uint32_t channels = plan->views[HIP_IN].shape[CHANNEL_AXIS] / groups.length;
	struct product p = { .packed = true };
	struct loop *pixels = p.nest.loops;

	args->epilogue = weft_hip_epilogue(plan, &params->epilogue);
	args->depth = plan->views[HIP_WEIGHTS].shape[2];
	args->cols = plan->views->shape[CHANNEL_AXIS] / groups.length;
	args->channels = divisor_of(channels ?: 1);
	args->a_step = sizeof(float);

	weft_hip_nest_init(plan, &p.nest);
	weft_hip_nest_add_pixels(plan, &p.nest, &params->window, &args->window);
	p.windowed_quads = !(channels % 4) && weft_hip_window_aligned(&args->window, 16);
	for (uint32_t i = 0; i < 3; i++) {
		const struct hip_window_axis *axis = &args->window.axes[i];

		if (is_pointwise(axis, pixels[i].length))
			continue;
		args->flags |= HIP_GEMM_WINDOWED;
		if (i == 2 || reach(axis, pixels[i].length) > UINT32_MAX)
			p.windowed_quads = false;
	}
	if (!(args->flags & HIP_GEMM_WINDOWED)) {
		uint32_t depth = p.nest.depth;

		p.nest.depth = 0;
		for (uint32_t i = 0; i < depth; i++)
			weft_hip_nest_merge(&p.nest, pixels[i], 0);
	}
	add_columns(&p, args);

	groups.strides[HIP_OUT] = args->cols * sizeof(float);
	groups.strides[HIP_BIAS] = groups.strides[HIP_ADDEND] = groups.strides[HIP_OUT];
	groups.strides[HIP_IN] = channels * sizeof(float);
	groups.strides[HIP_WEIGHTS] = args->b_panel_step * div_up(args->cols, HIP_PANEL);
	weft_hip_nest_merge(&p.nest, groups, p.nest.depth);
	plan_product(plan, &p);
}
