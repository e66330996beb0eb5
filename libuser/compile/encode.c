// SPDX-License-Identifier: MIT
/* Writing commands as bytes, in pieces and programs that each fit a job's time limit. */
#include <string.h>

#include "compile/recorder.h"

/* An element that a kernel only moves takes about as long as this many operations. */
#define FLOPS_PER_ELEMENT 8
/* Hours of work in one kernel. Refusing more bounds the size of a recording. */
#define MAX_JOBS_PER_COMMAND 65536

const char *weft_kernel_name(uint32_t kernel)
{
	static const char *const names[WEFT_NR_KERNELS] = {
		[WEFT_KERNEL_COPY] = "copy",	 [WEFT_KERNEL_EXPR] = "expr",
		[WEFT_KERNEL_REDUCE] = "reduce", [WEFT_KERNEL_GATHER] = "gather",
		[WEFT_KERNEL_PACK] = "pack",	 [WEFT_KERNEL_MATMUL] = "matmul",
		[WEFT_KERNEL_CONV] = "conv",	 [WEFT_KERNEL_DEPTHWISE] = "depthwise",
		[WEFT_KERNEL_POOL] = "pool",	 [WEFT_KERNEL_SOFTMAX] = "softmax",
		[WEFT_KERNEL_NORM] = "norm",	 [WEFT_KERNEL_ATTENTION] = "attention",
	};

	return names[kernel];
}

static double job_budget(const struct weft_recorder *recorder)
{
	return 1e6 * recorder->options->engine->job_mflop;
}

static double from_end(const struct weft_cmd_view *view, int axis)
{
	return view->shape[view->rank - axis];
}

static double taps(const struct weft_cmd_window *window)
{
	return (double)window->size[0] * window->size[1] * window->size[2];
}

static double count_flops(const struct weft_draft *draft)
{
	const struct weft_cmd_view *views = draft->views;
	double outputs = weft_view_elements(views);

	switch (draft->kernel) {
	case WEFT_KERNEL_EXPR:
		return outputs * draft->expr.nr_steps;
	case WEFT_KERNEL_REDUCE:
		return weft_view_elements(&views[1]);
	case WEFT_KERNEL_MATMUL:
		return 2 * outputs * from_end(&views[1], 1);
	case WEFT_KERNEL_CONV:
		return 2 * outputs * from_end(&views[2], 2);
	case WEFT_KERNEL_DEPTHWISE:
		return 2 * outputs * taps(&draft->conv.window);
	case WEFT_KERNEL_POOL:
		return outputs * taps(&draft->pool.window);
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
		return 5 * outputs;
	case WEFT_KERNEL_ATTENTION:
		return 2 * (weft_view_elements(&views[1]) + outputs) * from_end(&views[2], 2);
	default:
		return 0;
	}
}

static double cost_of(double flops, const struct weft_cmd_view *out)
{
	return flops + FLOPS_PER_ELEMENT * weft_view_elements(out);
}

/* The views, as a mask, that run along @axis with the output; 0 if it cannot be cut there. */
static uint32_t views_along(const struct weft_draft *draft, int axis)
{
	const uint32_t out = 1, in = 2, weights = 4, last = 16, all = ~0u;
	int after = draft->views[0].rank - 1 - axis;

	switch (draft->kernel) {
	case WEFT_KERNEL_EXPR:
		for (uint32_t i = 0; i < draft->expr.nr_steps; i++)
			if (draft->expr.steps[i].op == WEFT_EXPR_INDEX &&
			    draft->expr.steps[i].imm == (uint64_t)axis)
				return 0;
		return all;
	case WEFT_KERNEL_COPY:
	case WEFT_KERNEL_REDUCE:
	case WEFT_KERNEL_GATHER:
		return all;
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
		return after ? all : 0;
	case WEFT_KERNEL_MATMUL:
		if (after > 1 && !(draft->matmul.flags & WEFT_MATMUL_PACKED))
			return out | in | weights | last;
		return after ? out | in | last : 0;
	case WEFT_KERNEL_ATTENTION:
		return after > 1 ? all : after ? out | in | last : 0;
	case WEFT_KERNEL_CONV:
	case WEFT_KERNEL_DEPTHWISE:
		return !axis ? out | in | last : after ? out | last : 0;
	case WEFT_KERNEL_POOL:
		return axis && after ? 0 : all;
	default:
		return 0;
	}
}

/* Makes the windows of a convolution start @skipped outputs later along a spatial @axis. */
static void shift_window(struct weft_draft *draft, int axis, uint32_t skipped)
{
	struct weft_cmd_window *window = &draft->conv.window;
	int64_t shift = (int64_t)skipped * window->stride[axis - 1] - window->pad_before[axis - 1];
	int64_t length = draft->views[1].shape[axis];

	window->pad_before[axis - 1] = shift < 0 ? (uint32_t)-shift : 0;
	if (shift > 0)
		weft_view_slice(&draft->views[1], axis, shift,
				shift < length ? (uint32_t)(length - shift) : 0, 1);
}

static void encode_piece(struct weft_recorder *recorder, const struct weft_draft *draft, int axis,
			 uint32_t start, uint32_t length)
{
	uint32_t along = views_along(draft, axis);
	struct weft_draft piece = *draft;

	for (uint32_t i = 0; i < piece.nr_views; i++)
		if (along & 1u << i && piece.views[i].type != WEFT_CMD_ABSENT)
			weft_view_slice(&piece.views[i], axis, start, length, 1);
	if (!(along & 2))
		shift_window(&piece, axis, start);
	weft_encode_command(recorder, &piece);
}

/* Halves @draft along its outermost axis that allows it. */
static bool encode_halves(struct weft_recorder *recorder, const struct weft_draft *draft)
{
	for (int axis = 0; axis < draft->views[0].rank; axis++) {
		uint32_t length = draft->views[0].shape[axis];

		if (length > 1 && views_along(draft, axis)) {
			encode_piece(recorder, draft, axis, 0, length / 2);
			encode_piece(recorder, draft, axis, length / 2, length - length / 2);
			return true;
		}
	}
	return false;
}

static void append(struct weft_recorder *recorder, const struct weft_draft *draft, double flops)
{
	struct weft_recording *recording = recorder->recording;
	size_t views_size = draft->nr_views * sizeof(*draft->views);
	uint32_t size =
		(uint32_t)(sizeof(struct weft_cmd_header) + views_size + draft->params_size);
	struct weft_cmd_header *header = weft_scope_alloc(recorder->scope, size, 1);
	uint32_t step = (uint32_t)recording->nr_commands;

	*header = (struct weft_cmd_header){ size, draft->kernel, .nr_views = draft->nr_views };
	memcpy(header + 1, draft->views, views_size);
	memcpy((char *)(header + 1) + views_size, &draft->expr, draft->params_size);
	recording->commands = weft_scope_grow(recorder->scope, recording->commands, step,
					      sizeof(*recording->commands));
	recording->commands[recording->nr_commands++] =
		(struct weft_recorded){ header, recorder->origin, flops };

	for (uint32_t i = 0; i < draft->nr_views; i++) {
		struct weft_plan_buffer *block = &recorder->blocks[draft->views[i].slot];

		if (draft->views[i].type == WEFT_CMD_ABSENT)
			continue;
		if (!block->upper)
			block->lower = step;
		block->upper = step + 1;
	}
}

void weft_encode_command(struct weft_recorder *recorder, struct weft_draft *draft)
{
	double flops = count_flops(draft), cost = cost_of(flops, &draft->views[0]);

	if (!weft_view_elements(&draft->views[0]))
		return;
	/* A gather's view repeats its table for every index, and can outgrow a view's limit. */
	if (draft->kernel == WEFT_KERNEL_GATHER &&
	    weft_view_elements(&draft->views[1]) > WEFT_CMD_MAX_ELEMENTS)
		cost = job_budget(recorder) *
		       (weft_view_elements(&draft->views[1]) / WEFT_CMD_MAX_ELEMENTS);
	if (cost > MAX_JOBS_PER_COMMAND * job_budget(recorder))
		weft_scope_fail(recorder->scope, -E2BIG,
				"it is more work than %d jobs of the device can do",
				MAX_JOBS_PER_COMMAND);
	if (cost <= job_budget(recorder) || !encode_halves(recorder, draft))
		append(recorder, draft, flops);
}

static void add_part(struct weft_recorder *recorder, const struct weft_recorded *commands,
		     size_t count, size_t size)
{
	struct weft_recording *recording = recorder->recording;
	const char **labels = weft_scope_alloc(recorder->scope, count, sizeof(*labels));
	struct weft_cmd_program *program = weft_scope_alloc(recorder->scope, size, 1);
	char *at = (char *)(program + 1);

	*program = (struct weft_cmd_program){ WEFT_CMD_MAGIC, WEFT_CMD_VERSION, (uint32_t)count,
					      recorder->options->nr_slots };
	for (size_t i = 0; i < count; i++) {
		at = mempcpy(at, commands[i].header, commands[i].header->size);
		labels[i] = commands[i].origin ? commands[i].origin->label : "an input or constant";
	}
	recording->parts = weft_scope_grow(recorder->scope, recording->parts, recording->nr_parts,
					   sizeof(*recording->parts));
	recording->parts[recording->nr_parts++] =
		(struct weft_part){ program, size, labels, count };
}

void weft_encode_parts(struct weft_recorder *recorder)
{
	const struct weft_recording *recording = recorder->recording;
	size_t first = 0, size = sizeof(struct weft_cmd_program);
	double total = 0;

	for (size_t i = 0; i < recording->nr_commands; i++) {
		const struct weft_recorded *command = &recording->commands[i];
		double cost = cost_of(command->flops, weft_recorded_views(command));

		if (i > first && (total + cost > job_budget(recorder) ||
				  size + command->header->size > WEFT_CMD_MAX_SIZE / 8)) {
			add_part(recorder, &recording->commands[first], i - first, size);
			first = i;
			size = sizeof(struct weft_cmd_program);
			total = 0;
		}
		size += command->header->size;
		total += cost;
	}
	add_part(recorder, first ? &recording->commands[first] : recording->commands,
		 recording->nr_commands - first, size);
}
