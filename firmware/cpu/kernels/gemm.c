// SPDX-License-Identifier: MIT
/*
 * The blocked matrix product under MATMUL and CONV.
 *
 * A block of A stays in L2 while panels of B pass by it. Each piece of a panel meets every row of
 * the block, and the next piece is prefetched meanwhile, so weights stream from memory unnoticed.
 */
#include "cpu/kernels/gemm.h"

/* What one core reads from memory, roughly. */
#define BYTES_PER_NS 16
/* A deep product gets fewer rows in a tile, so that it can still be interrupted. */
#define MAX_TILE_FLOP (32u << 20)

_Static_assert(sizeof(struct gemm_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");

void weft_cpu_gemm_plan(struct cpu_op *op, struct gemm_plan *plan, uint64_t count)
{
	const struct cpu_variant *variant = op->machine->variant;
	const struct cpu_caches *caches = &op->machine->caches;
	uint64_t panel_bytes = variant->panel * sizeof(float);
	uint64_t max_depth = weft_cpu_gemm_max_depth(op->machine);
	uint64_t depth = (uint64_t)plan->nr_runs * plan->run;
	uint64_t row_flop = 2 * (depth + 8) * variant->panel, max_rows;

	plan->block_run = even_part(plan->run, max_depth);
	plan->block_runs = 1;
	if (plan->block_run == plan->run)
		plan->block_runs =
			even_part(plan->nr_runs, min_u64(max_depth / plan->run, GEMM_MAX_RUNS));

	max_rows = caches->l2 / 3 / (sizeof(float) * plan->block_runs * plan->block_run);
	max_rows = clamp_u64(min_u64(max_rows, MAX_TILE_FLOP / row_flop), 1, STRIP_MAX_ROWS);
	plan->block_rows = even_part(plan->rows, max_rows);
	if (plan->block_rows < plan->rows && max_rows >= variant->tile_rows)
		plan->block_rows = min_u64(div_up(plan->block_rows, variant->tile_rows),
					   max_rows / variant->tile_rows) *
				   variant->tile_rows;
	plan->row_blocks = div_up(plan->rows, plan->block_rows);
	plan->panels = div_up(plan->cols, variant->panel);

	op->nr_tiles = count * plan->row_blocks * plan->panels;
	op->tile_ns = 30 + max_u64(plan->block_rows * row_flop / variant->flop_per_ns,
				   depth * panel_bytes / BYTES_PER_NS);
}

uint64_t weft_cpu_gemm_begin(struct gemm_pass *pass, uint64_t tile)
{
	const struct gemm_plan *plan = pass->plan;
	uint32_t max_cols = plan->packed ? GEMM_MAX_COLS : GEMM_MAX_UNPACKED_COLS;

	pass->first_panel = tile % plan->panels;
	pass->nr_panels =
		even_part(min_u64(plan->panels - pass->first_panel, pass->call->end - tile),
			  max_cols / pass->call->op->machine->variant->panel);
	return tile / plan->panels;
}

/* Moves to the next block of the depth, or returns false after the last. */
static bool next_block(const struct gemm_plan *plan, struct gemm_block *block)
{
	block->start += block->length;
	if (block->start == plan->run) {
		block->start = 0;
		block->first_run += block->nr_runs;
	}
	block->nr_runs = min_u64(plan->block_runs, plan->nr_runs - block->first_run);
	block->length = min_u64(plan->block_run, plan->run - block->start);
	return block->nr_runs;
}

/* The address of a block of a packed panel. One past the last is harmless to prefetch. */
static uintptr_t packed_at(const struct gemm_pass *pass, uint64_t panel,
			   const struct gemm_block *block)
{
	const struct gemm_plan *plan = pass->plan;
	uint64_t row = (panel * plan->nr_runs + block->first_run) * plan->run + block->start;

	return (uintptr_t)pass->b.data +
	       row * pass->call->op->machine->variant->panel * sizeof(float);
}

/* Packs a block of all the pass's panels at once, while the rows of B that they share are near. */
static void pack_block(const struct gemm_pass *pass, const struct gemm_block *block, float *to)
{
	uint64_t width = pass->call->op->machine->variant->panel;

	for (uint64_t i = 0; i < pass->nr_panels && block->length; i++) {
		uint64_t col = (pass->first_panel + i) * width;
		struct plane from = pass->b;

		from.data = (float *)from.data + block->start * from.row_stride +
			    (int64_t)col * from.col_stride;
		weft_cpu_plane_pack(to + i * block->length * width, width, &from, block->length,
				    min_u64(width, pass->plan->cols - col));
	}
}

static void run_block(const struct gemm_pass *pass, const struct gemm_block *block,
		      const struct gemm_block *next)
{
	const struct cpu_call *call = pass->call;
	const struct cpu_variant *variant = call->op->machine->variant;
	const struct weft_cmd_view *views = call->op->views;
	struct gemm_scratch *scratch = call->scratch;
	const struct gemm_block first = { 0 };
	uint64_t width = variant->panel;
	struct strip strip = {
		.a = scratch->a,
		.a_offset = pass->a_offset,
		.nr_runs = block->nr_runs,
		.run = block->length,
		.rows = pass->rows,
		.sums = scratch->sums,
		.sums_stride = width,
		.accumulate = block->first_run || block->start,
		.out = next ? NULL : scratch->out,
		.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
		.epilogue = pass->epilogue,
	};

	pass->point(pass, block);
	if (!pass->plan->packed)
		pack_block(pass, block, scratch->b_copy);

	for (uint64_t i = 0; i < pass->nr_panels; i++) {
		uint64_t panel = pass->first_panel + i;

		strip.cols = min_u64(width, pass->plan->cols - panel * width);
		strip.col = pass->out_col + panel * width;
		if (view_is_present(&views[GEMM_BIAS]))
			strip.bias = call_f32(call, GEMM_BIAS, strip.col);

		if (!pass->plan->packed) {
			strip.b = scratch->b_copy + i * block->length * width;
			strip.next_b = (uintptr_t)strip.b;
		} else {
			strip.b = (const float *)packed_at(pass, panel, block);
			if (i + 1 < pass->nr_panels)
				strip.next_b = packed_at(pass, panel + 1, block);
			else if (next)
				strip.next_b = packed_at(pass, pass->first_panel, next);
			else
				strip.next_b =
					packed_at(pass, (panel + 1) % pass->plan->panels, &first);
		}
		variant->multiply(&strip);
		if (next || strip.accumulate)
			strip.sums += pass->rows * width;
	}
}

void weft_cpu_gemm_run(const struct gemm_pass *pass)
{
	struct gemm_block block = { 0 }, next;
	bool more;

	next_block(pass->plan, &block);
	do {
		next = block;
		more = next_block(pass->plan, &next);
		run_block(pass, &block, more ? &next : NULL);
		block = next;
	} while (more);
}
