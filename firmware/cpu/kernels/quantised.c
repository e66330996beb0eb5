// SPDX-License-Identifier: MIT
/*
 * QMATMUL and QCONV: a tile is a block of rows by one panel, as in gemm.c.
 *
 * A block of A is copied into the scratch once for all the panels of a pass, and each piece of a
 * panel once for all its rows. Integer sums are exact, so their order is free.
 */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/window.h"

enum {
	A_ZERO = GEMM_ADDEND + 1,
	B_ZERO,
	SCALE
};

struct quantised_plan {
	struct nest batches; /* of a matmul */
	struct nest rows;
	bool packed;
	uint32_t groups;
	uint64_t nr_rows;
	uint32_t cols; /* of one group */
	uint32_t depth;
	uint32_t block_rows;
	uint32_t block_depth; /* whole quads */
	uint64_t row_blocks;
	uint32_t panels;
};

struct quantised_scratch {
	struct byte_row a[STRIP_MAX_ROWS];
	struct byte_panel b;
	float sums[STRIP_MAX_ROWS * GEMM_MAX_COLS];
	uint8_t bytes[BYTE_DEPTH * MAX_PANEL]; /* a piece of a plain B, packed */
	float *out[STRIP_MAX_ROWS];
	const float *addend[STRIP_MAX_ROWS];
	struct footprint prints[STRIP_MAX_ROWS]; /* for a matmul, only their offsets */
	uint8_t a_zeros[STRIP_MAX_ROWS];
};

_Static_assert(sizeof(struct quantised_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");

/* Neighbouring tiles of one block of rows. */
struct pass {
	const struct cpu_call *call;
	const struct cpu_variant *variant;
	const struct quantised_plan *plan;
	struct quantised_scratch *scratch;
	uint32_t rows;
	uint64_t group;
	uint64_t first_panel;
	uint64_t nr_panels;
	uint64_t b; /* the offsets of a matmul's batch */
	uint64_t b_zero;
};

struct quantised_ops {
	/* Fills the scratch's tables for the pass's rows, from @first on in batch @batch. */
	void (*find_rows)(struct pass *pass, uint64_t batch, uint64_t first);
	/* Fills the scratch's @a with @length terms from @start. */
	void (*copy_a)(const struct pass *pass, uint64_t start, uint32_t length);
};

static void plan_tiles(struct cpu_op *op, uint64_t batches)
{
	const struct cpu_variant *variant = op->machine->variant;
	struct quantised_plan *plan = op->plan;
	uint64_t row_terms = ((uint64_t)plan->depth + 16) * variant->panel;

	plan->cols = view_last_length(&op->views[GEMM_OUT]) / plan->groups;
	plan->panels = div_up(plan->cols, variant->panel);
	plan->block_depth = QUAD * even_part(div_up(plan->depth, QUAD), BYTE_DEPTH / QUAD);
	plan->block_rows =
		even_part(plan->nr_rows, clamp_u64(MAX_TILE_FLOP / row_terms, 1, STRIP_MAX_ROWS));
	plan->row_blocks = div_up(plan->nr_rows, plan->block_rows);
	op->nr_tiles = batches * plan->row_blocks * plan->groups * plan->panels;
	op->tile_ns = 50 + (plan->block_rows + 4) * row_terms / variant->flop_per_ns;
}

static bool is_signed(const struct pass *pass, uint32_t view)
{
	return pass->call->op->views[view].type == WEFT_CMD_I8;
}

static uint8_t zero_at(const struct pass *pass, uint32_t view, uint64_t offset)
{
	if (!view_is_present(&pass->call->op->views[view]))
		return 0;
	return *(const uint8_t *)call_at(pass->call, view, offset, 1);
}

/* The address of a piece of a packed panel. One past the last is harmless to prefetch. */
static void *packed_at(const struct pass *pass, uint64_t panel, uint64_t start)
{
	uint64_t depth = div_up(pass->plan->depth, QUAD) * QUAD;

	panel += pass->group * pass->plan->panels;
	return call_at(pass->call, GEMM_B, (panel * depth + start) * pass->variant->panel, 1);
}

/* Packs a piece of a panel of a plain B. */
static const void *pack_b(const struct pass *pass, uint64_t col, uint32_t cols, uint64_t start,
			  uint32_t length)
{
	const struct weft_cmd_view *b = &pass->call->op->views[GEMM_B];
	int64_t down = b->strides[b->rank - 2], across = view_last_stride(b);
	size_t row_size = (size_t)QUAD * pass->variant->panel;
	uint8_t *bytes = memset(pass->scratch->bytes, 0, div_up(length, QUAD) * row_size);

	for (uint32_t i = 0; i < min_u64(QUAD, length); i++) {
		const struct plane to = { bytes + i, (int64_t)row_size, QUAD };
		const struct plane from = {
			call_at(pass->call, GEMM_B, pass->b + (start + i) * down + col * across, 1),
			QUAD * down,
			across,
		};

		weft_cpu_plane_copy(&to, &from, div_up(length - i, QUAD), cols, 1);
	}
	return bytes;
}

/* Zero points move with the bytes when those change between signed and unsigned. */
static void ready_b(const struct pass *pass, uint64_t panel, const struct strip *strip,
		    uint64_t start, uint32_t length)
{
	const struct weft_cmd_view *zero = &pass->call->op->views[B_ZERO];
	uint64_t step = view_is_present(zero) ? view_last_stride(zero) : 0;
	uint8_t flip = is_signed(pass, GEMM_B) ? 0x80 : 0;
	struct byte_panel *b = &pass->scratch->b;
	int32_t any = 0;

	for (size_t i = 0; i < strip->cols; i++) {
		uint8_t byte = zero_at(pass, B_ZERO, pass->b_zero + (strip->col + i) * step);

		b->zeros[i] = (byte ^ flip) - 0x80;
		any |= b->zeros[i];
	}
	b->has_zeros = any;
	pass->variant->ready_panel(b,
				   pass->plan->packed ?
					   packed_at(pass, panel, start) :
					   pack_b(pass, strip->col, strip->cols, start, length),
				   div_up(length, QUAD), is_signed(pass, GEMM_B));
}

/* The last quad is filled up with the zero point, which adds nothing whatever B holds there. */
static void ready_a(const struct pass *pass, uint32_t length)
{
	uint32_t quads = div_up(length, QUAD);

	for (uint32_t i = 0; i < pass->rows; i++) {
		struct byte_row *row = &pass->scratch->a[i];
		uint8_t zero = pass->scratch->a_zeros[i];

		for (uint32_t k = length; k % QUAD; k++)
			row->bytes[k] = zero;
		row->zero = zero ^ (is_signed(pass, GEMM_A) ? 0x80 : 0);
		row->centred_sum =
			pass->variant->ready_row(row->bytes, quads, is_signed(pass, GEMM_A)) -
			quads * QUAD * row->zero;
	}
}

static void run_block(const struct pass *pass, uint64_t start, uint32_t length)
{
	const struct weft_cmd_view *views = pass->call->op->views;
	struct quantised_scratch *scratch = pass->scratch;
	bool last = start + length == pass->plan->depth;
	uint64_t width = pass->variant->panel, end = pass->first_panel + pass->nr_panels;
	struct byte_strip strip = {
		.a = scratch->a,
		.b = &scratch->b,
		.rest = {
			.rows = pass->rows,
			.sums = scratch->sums,
			.accumulate = start,
			.out = last ? scratch->out : NULL,
			.addend = view_is_present(&views[GEMM_ADDEND]) ? scratch->addend : NULL,
			.epilogue = pass->call->op->params,
		},
	};
	struct strip *rest = &strip.rest;

	ready_a(pass, length);
	for (uint64_t panel = pass->first_panel; panel < end; panel++) {
		rest->cols = min_u64(width, pass->plan->cols - panel * width);
		rest->col = pass->group * pass->plan->cols + panel * width;
		if (view_is_present(&views[GEMM_BIAS]))
			rest->bias = call_f32(pass->call, GEMM_BIAS, rest->col);
		if (view_is_present(&views[SCALE]))
			strip.scale = call_f32(pass->call, SCALE, rest->col);

		if (!pass->plan->packed)
			rest->next_b = (uintptr_t)scratch->bytes;
		else if (panel + 1 < end || last)
			rest->next_b =
				(uintptr_t)packed_at(pass, panel + 1, panel + 1 < end ? start : 0);
		else
			rest->next_b =
				(uintptr_t)packed_at(pass, pass->first_panel, start + length);
		ready_b(pass, panel, rest, start, length);
		pass->variant->multiply_bytes(&strip);
		if (start || !last)
			rest->sums += pass->rows * width;
	}
}

static void run_passes(struct cpu_call *call, const struct quantised_ops *ops)
{
	const struct quantised_plan *plan = call->op->plan;
	struct pass pass = { call, call->op->machine->variant, plan, call->scratch };
	uint64_t found = UINT64_MAX;

	for (uint64_t tile = call->first; tile < call->end; tile += pass.nr_panels) {
		uint64_t block = tile / plan->panels / plan->groups, start = 0;
		uint64_t first = block % plan->row_blocks * plan->block_rows;

		pass.group = tile / plan->panels % plan->groups;
		pass.first_panel = tile % plan->panels;
		pass.nr_panels =
			even_part(min_u64(plan->panels - pass.first_panel, call->end - tile),
				  GEMM_MAX_COLS / pass.variant->panel);
		pass.rows = min_u64(plan->block_rows, plan->nr_rows - first);
		if (block != found)
			ops->find_rows(&pass, block / plan->row_blocks, first);
		found = block;
		do {
			uint32_t length = min_u64(plan->block_depth, plan->depth - start);

			if (length)
				ops->copy_a(&pass, start, length);
			run_block(&pass, start, length);
			start += length;
		} while (start < plan->depth);
	}
}

/* Batches that share one B and its zero points become more rows. */
static void qmatmul_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *views = op->views;
	const struct weft_cmd_matmul *params = op->params;
	uint32_t last = views[GEMM_OUT].rank - 1, split = last - 1;
	struct quantised_plan *plan = op->plan;
	struct nest_spec spec = {
		.views = views,
		.view_mask = 1u << GEMM_OUT | 1u << GEMM_A | 1u << GEMM_ADDEND | 1u << A_ZERO,
		.end_axis = last,
	};

	plan->packed = params->flags & WEFT_MATMUL_PACKED;
	while (split && (views[GEMM_OUT].shape[split - 1] == 1 ||
			 (!views[B_ZERO].strides[split - 1] &&
			  (plan->packed || !views[GEMM_B].strides[split - 1]))))
		split--;
	spec.first_axis = split;
	weft_cpu_nest_init(&plan->rows, &spec);
	spec.view_mask |= 1u << B_ZERO | (plan->packed ? 0 : 1u << GEMM_B);
	spec.first_axis = 0;
	spec.end_axis = split;
	weft_cpu_nest_init(&plan->batches, &spec);

	plan->groups = 1;
	plan->nr_rows = plan->rows.count;
	plan->depth = view_last_length(&views[GEMM_A]);
	plan_tiles(op, plan->batches.count);
}

static void qmatmul_find_rows(struct pass *pass, uint64_t batch, uint64_t first)
{
	const struct weft_cmd_view *views = pass->call->op->views;
	const struct quantised_plan *plan = pass->plan;
	struct quantised_scratch *scratch = pass->scratch;
	uint64_t starts[SCALE];
	struct cursor at;

	cursor_seek(&at, &plan->batches, batch);
	for (uint32_t i = 0; i < SCALE; i++)
		starts[i] = cursor_offset(&at, &plan->batches, &views[i]);
	pass->b = starts[GEMM_B];
	pass->b_zero = starts[B_ZERO];

#define ROW(view) (starts[view] + cursor_offset(&at, &plan->rows, &views[view]))
	cursor_seek(&at, &plan->rows, first);
	for (uint32_t row = 0; row < pass->rows; row++, cursor_next(&at, &plan->rows)) {
		scratch->prints[row].offset = ROW(GEMM_A);
		scratch->a_zeros[row] = zero_at(pass, A_ZERO, ROW(A_ZERO));
		scratch->out[row] = call_f32(pass->call, GEMM_OUT, ROW(GEMM_OUT));
		scratch->addend[row] = call_f32(pass->call, GEMM_ADDEND, ROW(GEMM_ADDEND));
	}
#undef ROW
}

static void qmatmul_copy_a(const struct pass *pass, uint64_t start, uint32_t length)
{
	struct plane from = { .col_stride = view_last_stride(&pass->call->op->views[GEMM_A]) };
	struct quantised_scratch *scratch = pass->scratch;

	for (uint32_t row = 0; row < pass->rows; row++) {
		const struct plane to = plane_dense(scratch->a[row].bytes, length);

		from.data = call_at(pass->call, GEMM_A,
				    scratch->prints[row].offset + start * from.col_stride, 1);
		weft_cpu_plane_copy(&to, &from, 1, length, 1);
	}
}

static void qmatmul_run(struct cpu_call *call)
{
	run_passes(call, &(const struct quantised_ops){ qmatmul_find_rows, qmatmul_copy_a });
}

static void qconv_plan(struct cpu_op *op)
{
	const struct weft_cmd_conv *params = op->params;
	struct quantised_plan *plan = op->plan;

	plan->packed = true;
	plan->groups = op->views[GEMM_B].shape[0];
	plan->nr_rows = pixel_count(&op->views[GEMM_OUT]);
	plan->depth =
		tap_count(&params->window) * (op->views[GEMM_A].shape[CHANNEL_AXIS] / plan->groups);
	plan_tiles(op, 1);
}

static void qconv_find_rows(struct pass *pass, uint64_t batch, uint64_t first)
{
	const struct weft_cmd_view *views = pass->call->op->views;
	const struct weft_cmd_conv *params = pass->call->op->params;
	struct pixel pixel = pixel_seek(&views[GEMM_OUT], first);
	struct quantised_scratch *scratch = pass->scratch;

	for (uint32_t row = 0; row < pass->rows; row++, pixel_next(&pixel, &views[GEMM_OUT])) {
		scratch->a_zeros[row] = zero_at(pass, A_ZERO, 0);
		footprint_find(&scratch->prints[row], &pixel, &params->window, &views[GEMM_A]);
		scratch->out[row] =
			call_f32(pass->call, GEMM_OUT, pixel_offset(&pixel, &views[GEMM_OUT]));
		scratch->addend[row] = call_f32(pass->call, GEMM_ADDEND,
						pixel_offset(&pixel, &views[GEMM_ADDEND]));
	}
}

/* Tap by tap, or a row of taps at once where they adjoin and the window is inside the input. */
static void qconv_copy_a(const struct pass *pass, uint64_t start, uint32_t length)
{
	const struct weft_cmd_conv *params = pass->call->op->params;
	const struct weft_cmd_window *window = &params->window;
	const struct weft_cmd_view *in = &pass->call->op->views[GEMM_A];
	uint64_t channels = in->shape[CHANNEL_AXIS] / pass->plan->groups;
	bool adjoin = window->dilation[2] == 1 && in->strides[3] == (int64_t)channels;
	const struct tap first = tap_seek(window, start / channels);

	for (uint32_t row = 0; row < pass->rows; row++) {
		const struct footprint *print = &pass->scratch->prints[row];
		uint64_t offset = print->offset + pass->group * channels, skip = start % channels;
		struct tap tap = first;

		for (uint64_t done = 0, count; done < length; done += count, skip = 0) {
			uint32_t taps = adjoin && print->inside ? window->size[2] - tap.at[2] : 1;
			uint8_t *to = &pass->scratch->a[row].bytes[done];

			count = min_u64(taps * channels - skip, length - done);
			if (print->inside || tap_is_inside(&tap, print, window, in, SPATIAL))
				memcpy(to,
				       call_at(pass->call, GEMM_A,
					       offset + tap_offset(&tap, window, in) + skip, 1),
				       count);
			else
				memset(to, pass->scratch->a_zeros[row], count);
			tap.at[2] += taps - 1;
			tap_next(&tap, window);
		}
	}
}

static void qconv_run(struct cpu_call *call)
{
	run_passes(call, &(const struct quantised_ops){ qconv_find_rows, qconv_copy_a });
}

const struct cpu_kernel weft_cpu_qmatmul = {
	.plan_size = sizeof(struct quantised_plan),
	.plan = qmatmul_plan,
	.run = qmatmul_run,
};

const struct cpu_kernel weft_cpu_qconv = {
	.plan_size = sizeof(struct quantised_plan),
	.plan = qconv_plan,
	.run = qconv_run,
};
