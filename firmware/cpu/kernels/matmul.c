// SPDX-License-Identifier: MIT
/* MATMUL: finds the rows of each product for gemm.c. Batches that share one B become more rows. */
#include "cpu/kernels/gemm.h"

struct matmul_plan {
	struct gemm_plan gemm;
	struct nest batches;
	struct nest rows;
};

struct matmul_pass {
	struct gemm_pass gemm;
	uint64_t a[STRIP_MAX_ROWS]; /* the offset of each row */
};

static void matmul_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[GEMM_OUT], *b = &op->views[GEMM_B];
	const struct weft_cmd_matmul *params = op->params;
	bool packed = params->flags & WEFT_MATMUL_PACKED;
	uint32_t last = out->rank - 1, split = packed ? 0 : last - 1;
	struct matmul_plan *plan = op->plan;
	struct nest_spec spec = {
		.views = op->views,
		.view_mask = 1u << GEMM_OUT | 1u << GEMM_A | 1u << GEMM_ADDEND,
	};

	while (split && (out->shape[split - 1] == 1 || !b->strides[split - 1]))
		split--;
	spec.first_axis = split;
	spec.end_axis = last;
	weft_cpu_nest_init(&plan->rows, &spec);
	spec.view_mask |= 1u << GEMM_B;
	spec.first_axis = 0;
	spec.end_axis = split;
	weft_cpu_nest_init(&plan->batches, &spec);

	plan->gemm = (struct gemm_plan){
		.rows = plan->rows.count,
		.cols = out->shape[last],
		.nr_runs = 1,
		.run = op->views[GEMM_A].shape[last],
		.packed = packed,
	};
	weft_cpu_gemm_plan(op, &plan->gemm, plan->batches.count);
}

/* Copies a block of an A whose rows are not contiguous, in bands of evenly spaced rows. */
static void copy_block(const struct matmul_pass *pass, const struct gemm_block *block,
		       int64_t stride)
{
	const struct cpu_call *call = pass->gemm.call;
	struct gemm_scratch *scratch = call->scratch;
	uint32_t rows = pass->gemm.rows;

	for (uint64_t row = 0, end; row < rows; row = end) {
		uint64_t spacing = row + 1 < rows ? pass->a[row + 1] - pass->a[row] : 0;
		const struct plane to =
			plane_dense(scratch->a_copy + row * block->length, block->length);
		const struct plane from = {
			call_f32(call, GEMM_A, pass->a[row] + (uint64_t)block->start * stride),
			(int64_t)spacing,
			stride,
		};

		for (end = row + 1; end < rows && pass->a[end] - pass->a[end - 1] == spacing;)
			end++;
		weft_cpu_plane_copy(&to, &from, end - row, block->length, sizeof(float));
	}
	for (uint64_t row = 0; row < rows; row++)
		scratch->a[0][row] = scratch->a_copy + row * block->length;
}

static void matmul_point(const struct gemm_pass *gemm, const struct gemm_block *block)
{
	const struct matmul_pass *pass = (const struct matmul_pass *)gemm;
	const struct weft_cmd_view *a = &gemm->call->op->views[GEMM_A];
	struct gemm_scratch *scratch = gemm->call->scratch;
	int64_t stride = a->strides[a->rank - 1];

	if (stride != 1) {
		copy_block(pass, block, stride);
		return;
	}
	for (uint32_t row = 0; row < gemm->rows; row++)
		scratch->a[0][row] = call_f32(gemm->call, GEMM_A, pass->a[row] + block->start);
}

static void find_rows(struct matmul_pass *pass, uint64_t row_block)
{
	const struct cpu_call *call = pass->gemm.call;
	const struct weft_cmd_view *views = call->op->views, *b = &views[GEMM_B];
	const struct matmul_plan *plan = call->op->plan;
	uint64_t first = row_block % plan->gemm.row_blocks * plan->gemm.block_rows;
	struct gemm_scratch *scratch = call->scratch;
	uint64_t out, a, addend;
	struct cursor at;

	cursor_seek(&at, &plan->batches, row_block / plan->gemm.row_blocks);
	out = cursor_offset(&at, &plan->batches, &views[GEMM_OUT]);
	a = cursor_offset(&at, &plan->batches, &views[GEMM_A]);
	addend = cursor_offset(&at, &plan->batches, &views[GEMM_ADDEND]);
	pass->gemm.b = (struct plane){
		call_f32(call, GEMM_B, cursor_offset(&at, &plan->batches, b)),
		b->strides[b->rank - 2],
		b->strides[b->rank - 1],
	};

	pass->gemm.rows = min_u64(plan->gemm.block_rows, plan->gemm.rows - first);
	cursor_seek(&at, &plan->rows, first);
	for (uint32_t row = 0; row < pass->gemm.rows; row++, cursor_next(&at, &plan->rows)) {
		pass->a[row] = a + cursor_offset(&at, &plan->rows, &views[GEMM_A]);
		scratch->out[row] = call_f32(
			call, GEMM_OUT, out + cursor_offset(&at, &plan->rows, &views[GEMM_OUT]));
		scratch->addend[row] =
			call_f32(call, GEMM_ADDEND,
				 addend + cursor_offset(&at, &plan->rows, &views[GEMM_ADDEND]));
	}
}

static void matmul_run(struct cpu_call *call)
{
	const struct weft_cmd_matmul *params = call->op->params;
	const struct matmul_plan *plan = call->op->plan;
	struct matmul_pass pass;

	pass.gemm = (struct gemm_pass){
		.call = call,
		.plan = &plan->gemm,
		.epilogue = &params->epilogue,
		.point = matmul_point,
	};
	for (uint64_t tile = call->first; tile < call->end; tile += pass.gemm.nr_panels) {
		find_rows(&pass, weft_cpu_gemm_begin(&pass.gemm, tile));
		weft_cpu_gemm_run(&pass.gemm);
	}
}

const struct cpu_kernel weft_cpu_matmul = {
	.plan_size = sizeof(struct matmul_plan),
	.plan = matmul_plan,
	.run = matmul_run,
};
