// SPDX-License-Identifier: MIT
/*
 * The blocked matrix product under MATMUL and CONV.
 *
 * A block of A stays in L2 while panels of B pass by it. Each piece of a panel meets every row of
 * the block, and the next piece is prefetched meanwhile, so weights stream from memory unnoticed.
 */
#include "cpu/kernels/gemm.h"

/* Of a pass that packs as it goes, and so that a band is worth reading A again for. */
#define MAX_UNPACKED_COLS 128
#define MIN_BAND_PANELS 4
/* Rows of B that are packed across all the panels together, so that each is read in order. */
#define PACK_ROWS 16

_Static_assert(sizeof(struct gemm_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");

/* As even_part(), but it keeps pairs of panels together. */
static uint64_t even_panels(const struct cpu_variant *variant, uint64_t total, uint64_t limit)
{
	uint32_t group = variant->tile_panels;

	return total <= limit ? total : even_part(div_up(total, group), limit / group) * group;
}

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
	max_rows = min_u64(max_rows, MAX_TILE_FLOP / (row_flop * variant->tile_panels));
	max_rows = clamp_u64(max_rows, 1, STRIP_MAX_ROWS);
	plan->block_rows = even_part(plan->rows, max_rows);
	if (plan->block_rows < plan->rows && max_rows >= variant->tile_rows)
		plan->block_rows = min_u64(div_up(plan->block_rows, variant->tile_rows),
					   max_rows / variant->tile_rows) *
				   variant->tile_rows;
	plan->row_blocks = div_up(plan->rows, plan->block_rows);
	plan->panels = div_up(plan->cols, variant->panel);
	plan->keeps = !plan->packed && plan->row_blocks > 1 && depth &&
		      depth * variant->panel <= GEMM_KEPT_FLOATS / MIN_BAND_PANELS;
	plan->band_panels = plan->panels;
	if (plan->keeps)
		plan->band_panels = even_panels(
			variant, plan->panels,
			min_u64(GEMM_KEPT_FLOATS / (depth * variant->panel), GEMM_MAX_KEPT_PANELS));
	plan->bands = div_up(plan->panels, plan->band_panels);

	op->nr_tiles = count * plan->row_blocks * plan->panels;
	op->tile_group = strip_panels(variant, plan->block_rows);
	op->tile_ns = 30 + max_u64(plan->block_rows * row_flop / variant->flop_per_ns,
				   depth * panel_bytes / BYTES_PER_NS);
}

/* Tiles go by product, band, block of rows and panel. The last band may be narrower. */
uint64_t weft_cpu_gemm_begin(struct gemm_pass *pass, uint64_t tile)
{
	const struct cpu_variant *variant = pass->call->op->machine->variant;
	const struct gemm_plan *plan = pass->plan;
	uint32_t max_cols = plan->packed || plan->keeps ? GEMM_MAX_COLS : MAX_UNPACKED_COLS;
	uint64_t product = 0, at = tile, start = 0, panels = plan->panels;

	if (plan->keeps) {
		uint64_t band_tiles = plan->row_blocks * plan->band_panels;

		product = tile / (plan->row_blocks * plan->panels);
		at = tile % (plan->row_blocks * plan->panels);
		pass->band = product * plan->bands + at / band_tiles;
		start = at / band_tiles * plan->band_panels;
		panels = min_u64(plan->band_panels, plan->panels - start);
		at %= band_tiles;
	}
	pass->first_panel = start + at % panels;
	pass->nr_panels =
		even_panels(variant, min_u64(panels - at % panels, pass->call->end - tile),
			    max_cols / variant->panel);
	return product * plan->row_blocks + at / panels;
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

static bool next_needed_block(const struct gemm_pass *pass, struct gemm_block *block)
{
	while (next_block(pass->plan, block)) {
		if (!pass->is_zero || !pass->is_zero(pass, block))
			return true;
	}
	return false;
}

/* The address of a block of a packed panel. One past the last is harmless to prefetch. */
static uintptr_t packed_at(const struct gemm_pass *pass, uint64_t panel,
			   const struct gemm_block *block)
{
	const struct gemm_plan *plan = pass->plan;
	const struct gemm_scratch *scratch = pass->call->scratch;
	uint64_t slot = plan->keeps ? panel % plan->band_panels : panel;
	uint64_t row = (slot * plan->nr_runs + block->first_run) * plan->run + block->start;

	return (plan->keeps ? (uintptr_t)scratch->b_copy : (uintptr_t)pass->b.data) +
	       row * pass->call->op->machine->variant->panel * sizeof(float);
}

/* Packs @count panels from @first on, each as deep as @block. */
static void pack_panels(const struct gemm_pass *pass, const struct gemm_block *block,
			uint64_t first, uint64_t count, float *to)
{
	uint64_t width = pass->call->op->machine->variant->panel;
	uint64_t step = pass->b.col_stride == 1 ? PACK_ROWS : block->length;

	for (uint64_t row = 0; row < block->length; row += step) {
		for (uint64_t i = 0; i < count; i++) {
			uint64_t col = (first + i) * width;
			struct plane from = pass->b;

			from.data = (float *)from.data +
				    (int64_t)(block->start + row) * from.row_stride +
				    (int64_t)col * from.col_stride;
			weft_cpu_plane_pack(to + (i * block->length + row) * width, width, &from,
					    min_u64(step, block->length - row),
					    min_u64(width, pass->plan->cols - col));
		}
	}
}

/* Packs those of the pass's panels that this thread has not yet met in this band. */
static void keep_panels(const struct gemm_pass *pass)
{
	const struct gemm_block whole = { .length = pass->plan->run };
	struct gemm_scratch *scratch = pass->call->scratch;
	uint64_t slot = pass->first_panel % pass->plan->band_panels;
	bool *is_packed = scratch->is_packed + slot;

	if (!call_keeps(pass->call, pass->band))
		memset(scratch->is_packed, 0, pass->plan->band_panels);
	for (uint64_t first = 0, end; first < pass->nr_panels; first = end + 1) {
		for (end = first; end < pass->nr_panels && !is_packed[end]; end++)
			is_packed[end] = true;
		if (end > first)
			pack_panels(pass, &whole, pass->first_panel + first, end - first,
				    (float *)packed_at(pass, pass->first_panel + first, &whole));
	}
}

static void run_block(const struct gemm_pass *pass, const struct gemm_block *first,
		      const struct gemm_block *block, const struct gemm_block *next)
{
	const struct cpu_call *call = pass->call;
	const struct cpu_variant *variant = call->op->machine->variant;
	const struct weft_cmd_view *views = call->op->views;
	struct gemm_scratch *scratch = call->scratch;
	bool packs = !pass->plan->packed && !pass->plan->keeps;
	uint64_t width = variant->panel, end = pass->first_panel + pass->nr_panels;
	uint64_t end_col = min_u64(end * width, pass->plan->cols);
	struct strip strip = {
		.a = scratch->a,
		.a_offset = pass->a_offset,
		.nr_runs = block->nr_runs,
		.run = block->length,
		.rows = pass->rows,
		.b_apart = width * (packs ? block->length :
					    (uint64_t)pass->plan->nr_runs * pass->plan->run),
		.sums = scratch->sums,
		.sums_stride = width,
		.sums_apart = pass->rows * width,
		.accumulate = block->first_run != first->first_run || block->start != first->start,
		.out = next ? NULL : scratch->out,
		.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
		.epilogue = pass->epilogue,
	};

	pass->point(pass, block);
	if (packs)
		pack_panels(pass, block, pass->first_panel, pass->nr_panels, scratch->b_copy);

	for (uint64_t panel = pass->first_panel, count; panel < end; panel += count) {
		strip.cols = strip_cols(variant, pass->rows, end_col - panel * width);
		count = strip.cols > width ? 2 : 1;
		strip.col = pass->out_col + panel * width;
		if (view_is_present(&views[GEMM_BIAS]))
			strip.bias = call_f32(call, GEMM_BIAS, strip.col);

		if (packs) {
			strip.b = scratch->b_copy + (panel - pass->first_panel) * strip.b_apart;
			strip.next_b = (uintptr_t)strip.b;
		} else {
			strip.b = (const float *)packed_at(pass, panel, block);
			if (panel + count < end)
				strip.next_b = packed_at(pass, panel + count, block);
			else if (next)
				strip.next_b = packed_at(pass, pass->first_panel, next);
			else
				strip.next_b =
					packed_at(pass, end < pass->plan->panels ? end : 0, first);
		}
		variant->multiply(&strip);
		if (next || strip.accumulate)
			strip.sums += count * strip.sums_apart;
	}
}

void weft_cpu_gemm_run(const struct gemm_pass *pass)
{
	struct gemm_block first = { 0 }, block, next;
	bool more;

	if (pass->plan->keeps)
		keep_panels(pass);
	/* Even a product of nothing but zeros needs a block, for its epilogue. */
	if (!next_needed_block(pass, &first)) {
		first = (struct gemm_block){ 0 };
		next_block(pass->plan, &first);
	}
	block = first;
	do {
		next = block;
		more = next_needed_block(pass, &next);
		run_block(pass, &first, &block, more ? &next : NULL);
		block = next;
	} while (more);
}
