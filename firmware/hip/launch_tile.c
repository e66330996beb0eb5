// SPDX-License-Identifier: MIT
/* Picks the tiling and the number of splits that a model of the GPU expects to finish first. */
#include "hip/launch_tile.h"

#define MAX_SPLITS 256u

/* What one unit does in a nanosecond, and what it waits for. These are estimates for an H100. */
#define FMAS_PER_NS 230.0
#define LOADS_PER_NS 14.0 /* floats on their way into shared memory */
#define OUTPUTS_PER_NS 10.0
#define PARTIALS_PER_NS 12.0
#define TURN_NS 100.0
#define WAVE_NS 1500.0 /* to start and end the blocks that fit at once */
#define SPLIT_NS 1500.0

struct tiling {
	enum gemm_form form;
	enum weft_hip_kernel kernel;
	uint32_t rows;
	uint32_t cols;
	uint32_t depth;
	uint32_t threads;
	uint32_t resident; /* blocks in a unit */
};

/* clang-format off */
#define TILING(form, kernel, rows, cols, depth, thread_rows, thread_cols, slices, blocks) \
	{ form, kernel, rows, cols, depth, \
	  (rows) / (thread_rows) * (cols) / (thread_cols) * (slices), blocks },
#define ALIGNED(unused, name, ...) TILING(GEMM_ALIGNED, WEFT_HIP_KERNEL_matmul_##name, __VA_ARGS__)
#define WINDOWED(unused, name, ...) TILING(GEMM_WINDOWED, WEFT_HIP_KERNEL_conv_##name, __VA_ARGS__)
#define GENERAL(unused, name, ...) TILING(GEMM_GENERAL, WEFT_HIP_KERNEL_product_##name, __VA_ARGS__)
#define MIXED(unused, name, ...) TILING(GEMM_MIXED, WEFT_HIP_KERNEL_mixed_##name, __VA_ARGS__)

static const struct tiling tilings[] = {
	HIP_TILINGS(ALIGNED, )
	HIP_TILINGS(WINDOWED, )
	HIP_GENERAL_TILINGS(GENERAL, )
	{ GEMM_ALIGNED, WEFT_HIP_KERNEL_matmul_few, HIP_FEW_ROWS, HIP_PANEL, HIP_FEW_DEPTH,
	  HIP_THREADS, 2 },
	HIP_MIXED_TILINGS(MIXED, )
	{ GEMM_MIXED, WEFT_HIP_KERNEL_mixed_few, HIP_FEW_ROWS, HIP_PANEL, HIP_FEW_DEPTH,
	  HIP_THREADS, 2 },
};
/* clang-format on */

struct choice {
	const struct tiling *tiling;
	uint64_t tiles;
	uint32_t splits;
	uint32_t turns; /* of the main loop, in each block */
	double ns;
};

static double estimate(const struct weft_hip_gpu *gpu, const struct choice *choice)
{
	const struct tiling *t = choice->tiling;
	uint64_t blocks = div_up(choice->tiles * choice->splits, gpu->nr_units);
	double waves = (double)div_up(blocks, t->resident), area = t->rows * t->cols;
	double turn = t->depth * (area / FMAS_PER_NS + (t->rows + t->cols) / LOADS_PER_NS);
	double ns = (double)blocks * (choice->turns * turn + area / OUTPUTS_PER_NS);

	ns += choice->turns * TURN_NS + waves * WAVE_NS;
	if (choice->splits > 1)
		ns += waves * SPLIT_NS + choice->splits * area / PARTIALS_PER_NS;
	return ns;
}

static void consider(const struct plan *plan, const struct tiling *t, struct choice *best)
{
	const struct hip_gemm_args *args = &plan->launch->args.gemm;
	uint64_t tiles =
		div_up(args->rows.count, t->rows) * div_up(args->cols, t->cols) * args->batch.count;
	uint64_t room = HIP_PARTIALS_SIZE / (sizeof(float) * t->rows * t->cols) / tiles;
	uint32_t turns = max_u64(div_up(args->depth, t->depth), 1);
	uint32_t most = tiles > HIP_COUNTERS ? 1 : min_u64(min_u64(room, turns), MAX_SPLITS);

	for (uint32_t splits = 1; splits == 1 || splits <= most; splits += 1 + splits / 8) {
		struct choice choice = { t, tiles, .turns = div_up(turns, splits) };

		choice.splits = div_up(turns, choice.turns);
		choice.ns = estimate(plan->gpu, &choice);
		if (!best->tiling || choice.ns < best->ns)
			*best = choice;
	}
}

static void apply(struct plan *plan, const struct choice *choice)
{
	struct hip_gemm_args *args = &plan->launch->args.gemm;
	const struct tiling *t = choice->tiling;
	uint32_t down = div_up(args->rows.count, t->rows), across = div_up(args->cols, t->cols);

	/* The shorter side goes first, so that the larger operand passes through the cache once. */
	if (down < across)
		args->flags |= HIP_GEMM_ROWS_FIRST;
	args->tiles[0] = divisor_of(min_u64(down, across));
	args->tiles[1] = divisor_of(max_u64(down, across));
	args->splits = divisor_of(choice->splits);
	args->split_depth = choice->turns * t->depth;
	args->scratch = plan->call->scratch;
	PLAN_LAUNCH(plan, t->kernel, gemm, choice->tiles * choice->splits, t->threads);
}

void weft_hip_choose_tiling(struct plan *plan, enum gemm_form form)
{
	struct choice best = { 0 };

	for (size_t i = 0; i < sizeof(tilings) / sizeof(tilings[0]); i++) {
		if (tilings[i].form == form)
			consider(plan, &tilings[i], &best);
	}
	apply(plan, &best);
}
