// SPDX-License-Identifier: MIT
/*
 * WINOGRAD: a tile is a block of patches by one panel.
 *
 * The block's inputs are transformed once, into a plane of the scratch for each point. Each plane
 * then meets its own piece of a panel, and a few panels' sums are transformed back together.
 */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/pointers.h"

#define MAX_POINTS (MAX_PATCH * MAX_PATCH)
#define MAX_ROWS 64 /* patches in a block */
#define PASS_COLS 64
/* Planes that are a line apart fall in different cache sets. */
#define SKEW (CACHE_LINE / sizeof(float))
#define INPUT_FLOATS (768u << 10)
/* A block of fewer patches waits for its weights, even from the last cache. */
#define FEW_ROWS 24

/* The patches along one axis. A dilated filter works on each phase of the image apart. */
struct tiling {
	uint32_t phases;
	uint32_t count;
};

struct winograd_plan {
	struct tiling down, across;
	uint64_t patches;
	uint32_t points;
	uint32_t stride; /* of a patch in a plane */
	uint32_t plane;
	uint32_t block_rows;
	uint32_t block_depth;
	uint32_t panels;
};

struct winograd_scratch {
	const float *rows[1][STRIP_MAX_ROWS];
	struct pixel corners[MAX_ROWS];
	float spill[PASS_COLS]; /* takes the outputs that lie beyond the image */
	float sums[MAX_POINTS * (MAX_ROWS * PASS_COLS + SKEW)] LINE_ALIGNED;
	float inputs[INPUT_FLOATS];
};

_Static_assert(sizeof(struct winograd_scratch) <= CPU_SCRATCH_SIZE, "scratch is too small");
_Static_assert(INPUT_FLOATS / MAX_POINTS >= WEFT_WINOGRAD_MAX_CHANNELS + 2 * SKEW,
	       "one patch must fit");
_Static_assert(WEFT_WINOGRAD_MAX_CHANNELS <= NR_ZEROS, "a pixel of padding must fit");

static struct tiling tile_axis(uint32_t length, uint32_t dilation, uint32_t side)
{
	uint32_t phases = min_u64(dilation, length);

	return (struct tiling){ phases, phases * div_up(length, (uint64_t)dilation * side) };
}

/* Small weights are cheap to read again for each block, so its planes can stay within L2. */
static uint32_t choose_rows(const struct cpu_machine *machine, const struct winograd_plan *plan,
			    uint64_t cols)
{
	uint64_t patch_bytes = (uint64_t)plan->points * plan->stride * sizeof(float);
	uint64_t most = min_u64((INPUT_FLOATS / plan->points - SKEW) / plan->stride, MAX_ROWS);
	uint32_t tile_rows = machine->variant->tile_rows;
	uint64_t rows;

	if (patch_bytes * cols <= 2 * (uint64_t)machine->caches.l2)
		most = clamp_u64(machine->caches.l2 / 4 / patch_bytes, FEW_ROWS, most);
	rows = even_part(plan->patches, most);
	if (rows < plan->patches && most >= tile_rows)
		rows = min_u64(div_up(rows, tile_rows), most / tile_rows) * tile_rows;
	return rows;
}

static void winograd_plan(struct cpu_op *op)
{
	const struct weft_cmd_view *out = &op->views[GEMM_OUT];
	const struct weft_cmd_winograd *params = op->params;
	const struct cpu_variant *variant = op->machine->variant;
	uint32_t channels = op->views[GEMM_A].shape[CHANNEL_AXIS];
	struct winograd_plan *plan = op->plan;

	plan->down = tile_axis(out->shape[2], params->conv.window.dilation[1], params->side);
	plan->across = tile_axis(out->shape[3], params->conv.window.dilation[2], params->side);
	plan->patches = (uint64_t)out->shape[0] * plan->down.count * plan->across.count;
	plan->points = (params->side + 2) * (params->side + 2);
	plan->stride = div_up(channels, SKEW) * SKEW;
	plan->block_rows = choose_rows(op->machine, plan, out->shape[CHANNEL_AXIS]);
	plan->plane = (plan->block_rows * plan->stride) | SKEW;
	plan->block_depth = even_part(channels, weft_cpu_gemm_max_depth(op->machine));
	plan->panels = div_up(out->shape[CHANNEL_AXIS], variant->panel);

	op->nr_tiles = div_up(plan->patches, plan->block_rows) * plan->panels;
	op->tile_ns = 2ull * plan->points * max_u64(plan->block_rows, 12) * (channels + 16) *
		      variant->panel / variant->flop_per_ns;
	if (2 * op->tile_ns * variant->flop_per_ns <= MAX_TILE_FLOP)
		op->tile_group = strip_panels(variant, plan->block_rows);
}

/* The first output of patch @index along an axis, which may lie beyond the image. */
static uint64_t corner_along(const struct tiling *tiling, uint32_t index, uint32_t side)
{
	return index % tiling->phases + (uint64_t)(index - index % tiling->phases) * side;
}

static struct pixel find_corner(const struct winograd_plan *plan, uint64_t patch, uint32_t side)
{
	uint64_t row = patch / plan->across.count;

	return (struct pixel){ {
		row / plan->down.count,
		0,
		corner_along(&plan->down, row % plan->down.count, side),
		corner_along(&plan->across, patch % plan->across.count, side),
	} };
}

/* Points at a square of @size pixels of a view from @y and @x on, or at @outside. */
static ALWAYS_INLINE void point_square(const float **pixels, const struct cpu_call *call,
				       uint32_t index, const struct pixel *corner, uint32_t size,
				       uint64_t channel, const float *outside)
{
	const struct weft_cmd_window *window =
		&((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view view = call->op->views[index];
	uint64_t y = corner->at[2], left = corner->at[3];
	uint64_t first = (uint64_t)corner->at[0] * view.strides[0] + channel;
	uint64_t down = window->dilation[1], across = window->dilation[2];

	if (index == GEMM_A) {
		y -= window->pad_before[1];
		left -= window->pad_before[2];
	}
	for (uint32_t row = 0; row < size; row++, y += down) {
		uint64_t width = y < view.shape[2] ? view.shape[3] : 0, x = left;
		uintptr_t at = (uintptr_t)call_f32(
			call, index, first + y * view.strides[2] + x * view.strides[3]);

		for (uint32_t col = 0; col < size; col++, x += across) {
			*pixels++ = x < width ? (const float *)at : outside;
			at += across * view.strides[3] * sizeof(float);
		}
	}
}

static void spread_block(const struct cpu_call *call, uint64_t first, uint32_t rows)
{
	uint32_t side = ((const struct weft_cmd_winograd *)call->op->params)->side;
	const struct winograd_plan *plan = call->op->plan;
	struct winograd_scratch *scratch = call->scratch;

	for (uint32_t row = 0; row < rows; row++) {
		float *planes = scratch->inputs + (size_t)row * plan->stride;
		const float *in[MAX_POINTS];

		scratch->corners[row] = find_corner(plan, first + row, side);
		scratch->rows[0][row] = planes;
		point_square(in, call, GEMM_A, &scratch->corners[row], side + 2, 0, weft_cpu_zeros);
		call->op->machine->variant->spread_patch(
			planes, plan->plane, in, call->op->views[GEMM_A].shape[CHANNEL_AXIS], side);
	}
}

static size_t sums_plane(uint32_t rows)
{
	return (size_t)rows * PASS_COLS + SKEW;
}

/* A panel's pieces lie in the order in which they are read, and the next panel follows them. */
static void multiply_panels(const struct cpu_call *call, uint32_t rows, uint64_t col, uint32_t cols,
			    float *sums)
{
	const struct cpu_variant *variant = call->op->machine->variant;
	uint32_t channels = call->op->views[GEMM_A].shape[CHANNEL_AXIS];
	const struct winograd_plan *plan = call->op->plan;
	struct winograd_scratch *scratch = call->scratch;
	struct strip strip = {
		.a = scratch->rows,
		.nr_runs = 1,
		.rows = rows,
		.cols = cols,
		.b = call_f32(call, GEMM_B, col * plan->points * channels),
		.b_apart = (size_t)plan->points * channels * variant->panel,
		.sums_stride = PASS_COLS,
		.sums_apart = variant->panel,
	};

	for (size_t point = 0; point < plan->points; point++) {
		strip.sums = sums + point * sums_plane(rows);
		for (uint32_t done = 0; done < channels; done += strip.run) {
			const float *next;

			strip.a_offset = point * plan->plane + done;
			strip.run = min_u64(plan->block_depth, channels - done);
			strip.accumulate = done;
			next = strip.b + (size_t)strip.run * variant->panel;
			strip.next_b = (uintptr_t)next;
			if (cols > variant->panel && point + 1 == plan->points &&
			    done + strip.run == channels)
				strip.next_b += strip.b_apart * sizeof(float);
			variant->multiply(&strip);
			strip.b = next;
		}
	}
}

static void gather_block(const struct cpu_call *call, uint32_t rows, uint64_t col, uint32_t cols)
{
	const struct weft_cmd_winograd *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	struct winograd_scratch *scratch = call->scratch;
	struct patch_sums patch = {
		.plane = sums_plane(rows),
		.cols = cols,
		.bias = view_is_present(&views[GEMM_BIAS]) ? call_f32(call, GEMM_BIAS, col) : NULL,
		.has_addend = view_is_present(&views[GEMM_ADDEND]),
		.epilogue = &params->conv.epilogue,
	};

	for (size_t row = 0; row < rows; row++) {
		const struct pixel *corner = &scratch->corners[row];

		patch.sums = scratch->sums + row * PASS_COLS;
		point_square((const float **)patch.out, call, GEMM_OUT, corner, params->side, col,
			     scratch->spill);
		if (patch.has_addend)
			point_square(patch.addend, call, GEMM_ADDEND, corner, params->side, col,
				     weft_cpu_zeros);
		call->op->machine->variant->gather_patch(&patch, params->side);
	}
}

static void winograd_run(struct cpu_call *call)
{
	const struct winograd_plan *plan = call->op->plan;
	uint64_t width = call->op->machine->variant->panel, count;
	struct winograd_scratch *scratch = call->scratch;

	for (uint64_t tile = call->first; tile < call->end; tile += count) {
		uint64_t block = tile / plan->panels, panel = tile % plan->panels;
		uint32_t rows = min_u64(plan->block_rows, plan->patches - block * plan->block_rows);
		uint32_t cols;

		count = min_u64(min_u64(plan->panels - panel, call->end - tile), PASS_COLS / width);
		if (!call_keeps(call, block))
			spread_block(call, block * plan->block_rows, rows);
		cols = min_u64(count * width,
			       call->op->views[GEMM_OUT].shape[CHANNEL_AXIS] - panel * width);
		for (uint32_t done = 0, part; done < cols; done += part) {
			part = strip_cols(call->op->machine->variant, rows, cols - done);
			multiply_panels(call, rows, panel * width + done, part,
					scratch->sums + done);
		}
		gather_block(call, rows, panel * width, cols);
	}
}

const struct cpu_kernel weft_cpu_winograd = {
	.plan_size = sizeof(struct winograd_plan),
	.plan = winograd_plan,
	.run = winograd_run,
};
