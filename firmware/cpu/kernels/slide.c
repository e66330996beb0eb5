// SPDX-License-Identifier: MIT
/*
 * DEPTHWISE with wide windows: a tile is a rectangle of one image by a band of channels.
 *
 * A window of 3 x 3 gains nothing from this, since it already runs nearly as fast as a copy.
 */
#include "cpu/kernels/gemm.h"
#include "cpu/kernels/window.h"

/* Inputs in a tile. Smaller ones share out better, and larger ones repeat less of their borders. */
#define TILE_FLOATS (48u << 10)

struct slide_plan {
	uint32_t rows, cols, band;
	uint32_t down, across, bands; /* how many of each */
	uint32_t copy_width;
};

bool weft_cpu_depthwise_slides(const struct weft_command *command)
{
	const struct weft_cmd_window *w = &((const struct weft_cmd_conv *)command->params)->window;

	return command->views[GEMM_OUT].shape[1] == 1 && command->views[GEMM_A].shape[1] == 1 &&
	       w->size[0] == 1 && !w->pad_before[0] && w->size[1] <= SLIDE_MAX_SIDE &&
	       (w->size[2] == 5 || w->size[2] == 7) && w->stride[2] <= 2 &&
	       (w->stride[1] == w->stride[2] || command->views[GEMM_OUT].shape[2] == 1) &&
	       (w->dilation[1] | w->dilation[2]) == 1 && command->views[GEMM_OUT].shape[3] >= 4;
}

static void slide_plan(struct cpu_op *op)
{
	const struct weft_cmd_window *window = &((const struct weft_cmd_conv *)op->params)->window;
	uint64_t panel = op->machine->variant->panel, stride = window->stride[2], height;
	const uint32_t *shape = op->views[GEMM_OUT].shape;
	struct slide_plan *plan = op->plan;

	plan->cols = even_part(shape[3], SLIDE_MAX_COLS / stride);
	plan->across = div_up(shape[3], plan->cols);
	/* The last register tile of a line may run over its end. */
	plan->copy_width = (plan->cols + 6) * stride + window->size[2];
	height = op->machine->caches.l1 * 3 / 4 / (panel * sizeof(float)) /
		 (plan->cols * stride + window->size[2]);
	height = clamp_u64(height, SLIDE_MAX_SIDE + 2 * stride, 4 * SLIDE_MAX_SIDE);
	plan->rows = even_part(shape[2], (height - window->size[1]) / stride + 1);
	plan->down = div_up(shape[2], plan->rows);
	plan->band =
		panel *
		even_part(div_up(shape[CHANNEL_AXIS], panel),
			  max_u64(TILE_FLOATS / (panel * plan->rows * plan->cols * stride * stride),
				  1));
	plan->bands = div_up(shape[CHANNEL_AXIS], plan->band);

	op->nr_tiles = (uint64_t)shape[0] * plan->down * plan->across * plan->bands;
	op->tile_ns = 200 + (tap_count(window) + 8) * plan->rows * plan->cols * plan->band / 40;
}

static struct image image_at(const struct cpu_call *call, uint32_t index, uint64_t offset)
{
	const struct weft_cmd_view *view = &call->op->views[index];

	return (struct image){ call_f32(call, index, offset), view->strides[2], view->strides[3] };
}

/* How many of @count positions from @origin on come before @limit. */
static uint32_t count_before(int64_t origin, uint32_t count, int64_t limit)
{
	return origin >= limit ? 0 : min_u64(limit - origin, count);
}

static void slide_tile(const struct cpu_call *call, struct slide *slide, uint64_t tile)
{
	const struct weft_cmd_window *window =
		&((const struct weft_cmd_conv *)call->op->params)->window;
	const struct weft_cmd_view *views = call->op->views, *out = &views[GEMM_OUT];
	const struct slide_plan *plan = call->op->plan;
	uint64_t place = tile / plan->bands, channel = tile % plan->bands * plan->band;
	const struct pixel pixel = { { place / plan->across / plan->down, 0,
				       place / plan->across % plan->down * plan->rows,
				       place % plan->across * plan->cols } };
	struct footprint print;
	uint32_t height, width;

	footprint_find(&print, &pixel, window, &views[GEMM_A]);
	slide->rows = min_u64(plan->rows, out->shape[2] - pixel.at[2]);
	slide->cols = min_u64(plan->cols, out->shape[3] - pixel.at[3]);
	slide->channels = min_u64(plan->band, out->shape[CHANNEL_AXIS] - channel);
	slide->in = image_at(call, GEMM_A, print.offset + channel);
	slide->out = image_at(call, GEMM_OUT, pixel_offset(&pixel, out) + channel);
	slide->addend =
		image_at(call, GEMM_ADDEND, pixel_offset(&pixel, &views[GEMM_ADDEND]) + channel);
	slide->weights = call_f32(call, GEMM_B, channel);
	if (view_is_present(&views[GEMM_BIAS]))
		slide->bias = call_f32(call, GEMM_BIAS, channel);

	height = (slide->rows - 1) * slide->stride + slide->height;
	width = (slide->cols - 1) * slide->stride + slide->width;
	slide->top = count_before(print.origin[1], height, 0);
	slide->bottom = count_before(print.origin[1], height, views[GEMM_A].shape[2]);
	slide->left = count_before(print.origin[2], width, 0);
	slide->right = count_before(print.origin[2], width, views[GEMM_A].shape[3]);
	if (!call_keeps(call, place))
		memset(slide->copy, 0,
		       sizeof(float) * height * plan->copy_width *
			       call->op->machine->variant->panel);
	call->op->machine->variant->slide(slide);
}

static void slide_run(struct cpu_call *call)
{
	const struct weft_cmd_conv *params = call->op->params;
	const struct slide_plan *plan = call->op->plan;
	struct slide slide = {
		.height = params->window.size[1],
		.width = params->window.size[2],
		.stride = params->window.stride[2],
		.has_addend = view_is_present(&call->op->views[GEMM_ADDEND]),
		.weights_stride = call->op->views[GEMM_OUT].shape[CHANNEL_AXIS],
		.epilogue = &params->epilogue,
		.copy = call->scratch,
		.copy_width = plan->copy_width,
	};

	for (uint64_t tile = call->first; tile < call->end; tile++)
		slide_tile(call, &slide, tile);
}

const struct cpu_kernel weft_cpu_slide = {
	.plan_size = sizeof(struct slide_plan),
	.plan = slide_plan,
	.run = slide_run,
};
