// SPDX-License-Identifier: MIT
/*
 * MIXED_MATMUL, and MATMUL of a few rows and packed weights: a tile is a block of rows by two
 * panels.
 *
 * With few rows, memory sets the pace, so each panel is read once from end to end and widened in
 * registers. With many, a piece of a panel is widened into the scratch and meets MATMUL's register
 * tiles. Rows that may be rounded to bytes always take the first way, which is then the faster.
 */
#include "cpu/kernels/nest.h"
#include "cpu/stream.h"

#define MAX_COLS 512 /* of one pass */
#define WIDE_DEPTH WEFT_MIXED_MAX_GROUP /* of a piece that is widened */
/* So few that their bytes stay in L1 for most depths. */
#define ROUNDED_ROWS 16

enum {
	OUT,
	A,
	WEIGHTS,
	BIAS,
	ADDEND,
	SCALES,
	ZEROS
};

enum method {
	STREAM_FLOATS,
	STREAM_CODES,
	STREAM_ROUNDED,
	WIDEN,
};

struct mixed_plan {
	struct nest rows;
	enum method method;
	enum weights_format format;
	uint32_t block_log2;
	uint32_t depth;
	uint32_t block_rows;
	uint32_t panels;
	uint32_t pairs; /* panel i goes with i + pairs, so both streams run on from tile to tile */
};

struct mixed_scratch {
	float sums[STRIP_MAX_ROWS * (MAX_COLS + MAX_PANEL)];
	union {
		struct ready_row ready[ROUNDED_ROWS];
		float panels[2][WIDE_DEPTH * MAX_PANEL];
	};
	const float *a[1][STRIP_MAX_ROWS]; /* at the start of the piece */
	uint64_t offsets[STRIP_MAX_ROWS][ADDEND + 1];
};

_Static_assert(sizeof(struct mixed_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(STREAM_ROWS <= ROUNDED_ROWS, "rows must fit");

/* Neighbouring tiles of one block of rows. */
struct pass {
	const struct cpu_call *call;
	const struct mixed_plan *plan;
	const struct cpu_variant *variant;
	struct mixed_scratch *scratch;
	struct sums sums;
	uint32_t first_pair;
	uint32_t nr_pairs;
	bool same_rows; /* the scratch has them from an earlier pass */
};

static uint64_t panel_bytes(const struct weft_cmd_view *packed)
{
	return (uint64_t)packed->shape[2] * packed->shape[3] * weft_cmd_type_size(packed->type);
}

static enum method choose_format(const struct cpu_op *op, struct mixed_plan *plan)
{
	const struct weft_cmd_mixed *params = op->params;
	uint32_t type = op->views[WEIGHTS].type;

	if (type != WEFT_CMD_U8) {
		plan->format = type == WEFT_CMD_F32 ? WEIGHTS_F32 :
			       type == WEFT_CMD_F16 ? WEIGHTS_F16 :
						      WEIGHTS_BF16;
		return STREAM_FLOATS;
	}
	plan->format = params->bits == 4 ? WEIGHTS_4_BITS : WEIGHTS_8_BITS;
	plan->block_log2 = (uint32_t)__builtin_ctz(params->block);
	return params->flags & WEFT_MIXED_ROUND_INPUT ? STREAM_ROUNDED : STREAM_CODES;
}

static void mixed_plan(struct cpu_op *op)
{
	const struct cpu_variant *variant = op->machine->variant;
	const struct nest_spec spec = {
		.views = op->views,
		.view_mask = 1u << OUT | 1u << A | 1u << ADDEND,
		.end_axis = op->views[OUT].rank - 1u,
	};
	struct mixed_plan *plan = op->plan;
	uint64_t row_flop, max_rows = STRIP_MAX_ROWS;

	weft_cpu_nest_init(&plan->rows, &spec);
	plan->depth = view_last_length(&op->views[A]);
	plan->panels = op->views[WEIGHTS].shape[1];
	plan->pairs = div_up(plan->panels, 2);
	plan->method = choose_format(op, plan);
	row_flop = 4 * (plan->depth + 8ull) * variant->panel;
	if (plan->method == STREAM_ROUNDED) {
		max_rows = ROUNDED_ROWS;
		row_flop /= 2;
	} else if (plan->rows.count > STREAM_ROWS) {
		plan->method = WIDEN;
	}
	max_rows = clamp_u64(MAX_TILE_FLOP / row_flop, 1, max_rows);
	plan->block_rows = plan->method == WIDEN ? even_part(plan->rows.count, max_rows) :
						   min_u64(plan->rows.count, max_rows);
	op->nr_tiles = div_up(plan->rows.count, plan->block_rows) * plan->pairs;
	op->tile_ns = 20 + max_u64(plan->block_rows * row_flop / variant->flop_per_ns,
				   2 * panel_bytes(&op->views[WEIGHTS]) / BYTES_PER_NS);
}

static void find_rows(struct pass *pass, uint64_t first)
{
	const struct weft_cmd_view *views = pass->call->op->views;
	const struct nest *rows = &pass->plan->rows;
	struct cursor at;

	cursor_seek(&at, rows, first);
	for (uint32_t row = 0; row < pass->sums.rows; row++, cursor_next(&at, rows)) {
		uint64_t *offsets = pass->scratch->offsets[row];

		offsets[OUT] = cursor_offset(&at, rows, &views[OUT]);
		offsets[A] = cursor_offset(&at, rows, &views[A]);
		offsets[ADDEND] = cursor_offset(&at, rows, &views[ADDEND]);
	}
}

static void ready_rows(const struct pass *pass, const struct piece *piece)
{
	const struct cpu_streams *streams = pass->variant->streams;
	struct mixed_scratch *scratch = pass->scratch;

	for (uint32_t row = 0; row < pass->sums.rows; row++) {
		const float *a = call_f32(pass->call, A, scratch->offsets[row][A] + piece->first);

		scratch->a[0][row] = a;
		if (pass->plan->method == STREAM_CODES)
			streams->ready_row(&scratch->ready[row], a, piece);
		else if (pass->plan->method == STREAM_ROUNDED)
			streams->round_row(&scratch->ready[row], a, piece);
	}
}

static const void *panel_of(const struct cpu_call *call, uint32_t view, uint64_t panel)
{
	return call_at(call, view, panel, panel_bytes(&call->op->views[view]));
}

/* With an odd number of panels, the last is read twice. */
static struct panel find_panel(const struct pass *pass, uint64_t index)
{
	const struct cpu_call *call = pass->call;
	struct panel panel = { 0 };

	index = min_u64(index, pass->plan->panels - 1);
	panel.weights = panel_of(call, WEIGHTS, index);
	if (pass->plan->format < WEIGHTS_4_BITS)
		return panel;
	panel.scales = panel_of(call, SCALES, index);
	if (call->op->views[ZEROS].type == WEFT_CMD_U8)
		panel.zero_codes = panel_of(call, ZEROS, index);
	else if (view_is_present(&call->op->views[ZEROS]))
		panel.zeros = panel_of(call, ZEROS, index);
	return panel;
}

static void multiply_widened(const struct pass *pass, const struct sums *sums,
			     const struct piece *piece, size_t count)
{
	const struct cpu_variant *variant = pass->variant;
	float *const panels[] = { pass->scratch->panels[0], pass->scratch->panels[1] };
	struct strip strip = {
		.a = pass->scratch->a,
		.nr_runs = 1,
		.run = piece->depth,
		.rows = sums->rows,
		.cols = strip_cols(variant, sums->rows, count * variant->panel),
		.b = panels[0],
		.next_b = (uintptr_t)panels[0],
		.b_apart = panels[1] - panels[0],
		.sums = sums->data,
		.sums_stride = sums->stride,
		.sums_apart = piece->apart,
		.accumulate = true,
	};
	size_t step = strip.cols > variant->panel ? 2 : 1;

	for (size_t first = 0; first < count; first += step, strip.sums += piece->apart) {
		for (size_t i = 0; i < step; i++)
			variant->streams->widen(panels[i], piece, first + i);
		variant->multiply(&strip);
	}
}

static void multiply_piece(const struct pass *pass, struct piece *piece)
{
	const struct cpu_streams *streams = pass->variant->streams;
	struct sums sums = pass->sums;

	for (uint64_t pair = pass->first_pair; pair < pass->first_pair + pass->nr_pairs; pair++) {
		piece->panels[0] = find_panel(pass, pair);
		piece->panels[1] = find_panel(pass, pair + pass->plan->pairs);
		if (pass->plan->method == STREAM_FLOATS)
			streams->multiply_floats(&sums, pass->scratch->a[0], piece);
		else if (pass->plan->method == STREAM_CODES)
			streams->multiply_codes(&sums, pass->scratch->ready, piece);
		else if (pass->plan->method == STREAM_ROUNDED)
			streams->multiply_rounded(&sums, pass->scratch->ready, piece);
		else
			multiply_widened(pass, &sums, piece,
					 pair + pass->plan->pairs < pass->plan->panels ? 2 : 1);
		sums.data += pass->variant->panel;
	}
}

/* Writes out the pass's first panels, or its second ones if @side is 1. */
static void finish_rows(const struct pass *pass, uint64_t side)
{
	const struct cpu_call *call = pass->call;
	const struct weft_cmd_view *views = call->op->views;
	uint64_t width = pass->variant->panel, total = view_last_length(&views[OUT]);
	uint64_t col = min_u64((pass->first_pair + side * pass->plan->pairs) * width, total);
	uint64_t cols = min_u64(pass->nr_pairs * width, total - col);
	const float *sums = pass->sums.data + side * pass->nr_pairs * width;

	for (uint32_t row = 0; row < pass->sums.rows; row++) {
		const uint64_t *offsets = pass->scratch->offsets[row];
		const float *addend = call_f32(call, ADDEND, offsets[ADDEND] + col);

		/* The parameters of both kernels start with the epilogue. */
		pass->variant->streams->finish(
			call_f32(call, OUT, offsets[OUT] + col), sums + row * pass->sums.stride,
			cols, view_is_present(&views[BIAS]) ? call_f32(call, BIAS, col) : NULL,
			view_is_present(&views[ADDEND]) ? addend : NULL, call->op->params);
	}
}

static void run_pass(struct pass *pass)
{
	const struct mixed_plan *plan = pass->plan;
	uint32_t step = plan->method == WIDEN ? WIDE_DEPTH : STREAM_DEPTH;
	struct piece piece = { plan->format, .block_log2 = plan->block_log2 };

	piece.apart = (size_t)pass->nr_pairs * pass->variant->panel;
	/* An odd number of panels keeps the rows in different sets of the cache. */
	pass->sums.stride = 2 * piece.apart + pass->variant->panel;
	memset(pass->sums.data, 0, pass->sums.rows * pass->sums.stride * sizeof(float));
	for (; piece.first < plan->depth; piece.first += step) {
		piece.depth = min_u64(step, plan->depth - piece.first);
		if (!pass->same_rows || plan->depth > step)
			ready_rows(pass, &piece);
		multiply_piece(pass, &piece);
	}
	finish_rows(pass, 0);
	finish_rows(pass, 1);
}

static void mixed_run(struct cpu_call *call)
{
	const struct mixed_plan *plan = call->op->plan;
	struct mixed_scratch *scratch = call->scratch;
	struct pass pass = { call, plan, call->op->machine->variant, scratch, { scratch->sums } };
	uint64_t max_pairs = MAX_COLS / 2 / pass.variant->panel;

	for (uint64_t tile = call->first; tile < call->end; tile += pass.nr_pairs) {
		uint64_t first_row = tile / plan->pairs * plan->block_rows;

		pass.first_pair = tile % plan->pairs;
		pass.nr_pairs = even_part(min_u64(plan->pairs - pass.first_pair, call->end - tile),
					  max_pairs);
		pass.sums.rows = min_u64(plan->block_rows, plan->rows.count - first_row);
		pass.same_rows = call_keeps(call, first_row);
		if (!pass.same_rows)
			find_rows(&pass, first_row);
		run_pass(&pass);
	}
}

const struct cpu_kernel weft_cpu_mixed_matmul = {
	.plan_size = sizeof(struct mixed_plan),
	.plan = mixed_plan,
	.run = mixed_run,
};

bool weft_cpu_matmul_streams(const struct weft_command *command)
{
	const struct weft_cmd_view *a = &command->views[A];
	const struct weft_cmd_matmul *params = command->params;
	uint64_t rows = 1;

	for (uint32_t axis = 0; axis + 1 < a->rank; axis++)
		rows *= a->shape[axis];
	return params->flags & WEFT_MATMUL_PACKED && a->type == WEFT_CMD_F32 &&
	       view_last_stride(a) == 1 && rows <= STREAM_ROWS;
}
