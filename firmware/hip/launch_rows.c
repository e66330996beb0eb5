// SPDX-License-Identifier: MIT
/* Plans the kernels that work along rows: SOFTMAX, NORM and ATTENTION. */
#include "hip/launch_nest.h"

#define MIN_ROW_THREADS 128u
/* With no more queries than this, most of a tile of them would be empty. */
#define FEW_QUERIES 4u

static const struct row_kernel {
	uint32_t quads; /* in each thread */
	uint32_t max_lanes;
	enum weft_hip_kernel softmax;
	enum weft_hip_kernel norm;
} row_kernels[] = {
	{ 1, 256, WEFT_HIP_KERNEL_softmax_1, WEFT_HIP_KERNEL_norm_1 },
	{ 4, 256, WEFT_HIP_KERNEL_softmax_4, WEFT_HIP_KERNEL_norm_4 },
	{ 8, HIP_ROW_THREADS, WEFT_HIP_KERNEL_softmax_8, WEFT_HIP_KERNEL_norm_8 },
	{ UINT32_MAX, HIP_ROW_THREADS, WEFT_HIP_KERNEL_softmax_long, WEFT_HIP_KERNEL_norm_long },
};

void weft_hip_plan_rows(struct plan *plan)
{
	bool norm = plan->call->command->kernel == WEFT_KERNEL_NORM;
	struct hip_rows_args *args = &plan->launch->args.rows;
	const struct row_kernel *kernel = row_kernels;
	uint32_t last = plan->views->rank - 1u, threads;
	struct nest nest;
	uint64_t quads, lanes;

	if (norm) {
		const struct weft_cmd_norm *params = plan->params;

		args->flags = params->flags;
		args->epsilon = float_from_bits(params->epsilon);
	} else {
		args->flags = ((const struct weft_cmd_softmax *)plan->params)->flags;
	}
	args->present = weft_hip_present(plan);
	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, weft_hip_axis(plan, HIP_OUT, last));
	weft_hip_nest_add(plan, &nest, (struct axes){ .end = last, .order = HIP_OUT });
	weft_hip_nest_quads(&nest, 0, &args->quads);
	quads = div_up(args->quads.length, 4);
	nest.loops[0].length = 1;
	weft_hip_nest_cut(plan, &nest, PS_PER_BYTE * 32 * quads, plan->gpu->nr_units);
	weft_hip_nest_part(&nest, 1, nest.depth, 0, &args->nest);

	/* A quad to a thread is the quickest for a few rows, and keeps short rows coalesced. */
	if (quads > 8 && quads * args->nest.count > UNIT_THREADS * plan->gpu->nr_units)
		kernel++;
	while (quads > (uint64_t)kernel->quads * kernel->max_lanes)
		kernel++;
	lanes = kernel->quads == UINT32_MAX ? kernel->max_lanes : div_up(quads, kernel->quads);
	args->lanes_log2 = log2_up(lanes);
	threads = max_u64(1u << args->lanes_log2, MIN_ROW_THREADS);
	PLAN_LAUNCH(plan, norm ? kernel->norm : kernel->softmax, rows,
		    div_up(args->nest.count, threads >> args->lanes_log2), threads);
}

void weft_hip_plan_attention(struct plan *plan)
{
	struct hip_attention_args *args = &plan->launch->args.attention;
	const struct weft_cmd_attention *params = plan->params;
	uint32_t last = plan->views->rank - 1u, queries = HIP_ATTENTION_QUERIES, span;
	struct loop rows = weft_hip_axis(plan, HIP_OUT, last - 1);
	struct loop cols = { .length = plan->views->shape[last] };
	enum weft_hip_kernel kernel;
	struct nest nest;
	uint64_t key_ps;

	args->flags = params->flags;
	args->scale = float_from_bits(params->scale);
	args->queries = rows.length;
	args->keys = plan->views[HIP_K].shape[last - 1];
	args->key_size = plan->views[HIP_K].shape[last];
	args->value_size = cols.length;
	args->present = weft_hip_present(plan);
	args->mask_step = weft_hip_axis(plan, HIP_MASK, last).strides[HIP_MASK];
	memcpy(args->row_steps, rows.strides, sizeof(args->row_steps));
	memcpy(args->span_steps, &rows.strides[HIP_OPERANDS], sizeof(args->span_steps));

	if (args->queries <= FEW_QUERIES) {
		kernel = WEFT_HIP_KERNEL_attention_single;
		queries = 1;
		span = HIP_MAX_HEAD_SIZE;
		key_ps = PS_PER_BYTE * 4 * (args->key_size + args->value_size + 32);
	} else {
		span = cols.length <= 32 ? 32 : cols.length <= 64 ? 64 : 128;
		kernel = span == 32 ? WEFT_HIP_KERNEL_attention_32 :
			 span == 64 ? WEFT_HIP_KERNEL_attention_64 :
				      WEFT_HIP_KERNEL_attention_128;
		key_ps = PS_PER_FLOP * 4 * queries * (args->key_size + span);
	}
	rows.strides[HIP_K] = rows.strides[HIP_V] = 0;
	cols.strides[HIP_OUT] = cols.strides[HIP_V] = sizeof(float);
	weft_hip_nest_init(plan, &nest);
	nest_push(&nest, weft_hip_group(rows, queries));
	nest_push(&nest, weft_hip_group(cols, span));
	weft_hip_nest_add(plan, &nest, (struct axes){ .end = last - 1, .order = ROW_MAJOR });
	for (uint32_t i = HIP_OUT; i <= HIP_V; i++) {
		if (weft_hip_nest_aligned(&nest, 2, i, 16) && !(args->row_steps[i] % 16))
			args->vector |= 1u << i;
	}
	weft_hip_nest_cut(plan, &nest, PS_PER_BLOCK + key_ps * args->keys, plan->gpu->nr_units);
	nest_export(&nest, &args->nest);
	weft_hip_nest_part(&nest, 0, nest.depth, HIP_OPERANDS, &args->spans);
	PLAN_LAUNCH(plan, kernel, attention, args->nest.count,
		    queries == 1 ? HIP_THREADS : HIP_ATTENTION_THREADS);
}
