// SPDX-License-Identifier: MIT
/* What the compiler knows of each kernel: its name, what it costs, and where it can be cut. */
#include "compile/recorder.h"

/* An element that a kernel only moves takes about as long as this many operations. */
#define WORK_PER_ELEMENT 8
/* So does an operation of a kernel that is not vectorised. */
#define WORK_PER_SCALAR_OP 16

/* Operands, as bits of a mask. */
#define V(input) (2u << (input))
#define OUT 1u
#define ALL (~0u)

const char *weft_kernel_name(uint32_t kernel)
{
	static const char *const names[WEFT_NR_KERNELS] = {
		[WEFT_KERNEL_COPY] = "copy",	     [WEFT_KERNEL_EXPR] = "expr",
		[WEFT_KERNEL_REDUCE] = "reduce",     [WEFT_KERNEL_GATHER] = "gather",
		[WEFT_KERNEL_PACK] = "pack",	     [WEFT_KERNEL_MATMUL] = "matmul",
		[WEFT_KERNEL_CONV] = "conv",	     [WEFT_KERNEL_DEPTHWISE] = "depthwise",
		[WEFT_KERNEL_POOL] = "pool",	     [WEFT_KERNEL_SOFTMAX] = "softmax",
		[WEFT_KERNEL_NORM] = "norm",	     [WEFT_KERNEL_ATTENTION] = "attention",
		[WEFT_KERNEL_SCATTER] = "scatter",   [WEFT_KERNEL_SCAN] = "scan",
		[WEFT_KERNEL_SORT] = "sort",	     [WEFT_KERNEL_SUPPRESS] = "suppress",
		[WEFT_KERNEL_QMATMUL] = "qmatmul",   [WEFT_KERNEL_QCONV] = "qconv",
		[WEFT_KERNEL_WINOGRAD] = "winograd", [WEFT_KERNEL_MIXED_MATMUL] = "mixed_matmul",
	};

	return names[kernel];
}

bool weft_kernel_reads_output(uint32_t kernel)
{
	return kernel == WEFT_KERNEL_SCATTER || kernel == WEFT_KERNEL_SUPPRESS;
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
	case WEFT_KERNEL_SCATTER:
	case WEFT_KERNEL_SCAN:
		return weft_view_elements(&views[1]);
	case WEFT_KERNEL_MATMUL:
	case WEFT_KERNEL_QMATMUL:
	case WEFT_KERNEL_MIXED_MATMUL:
		return 2 * outputs * from_end(&views[1], 1);
	case WEFT_KERNEL_CONV:
	case WEFT_KERNEL_QCONV:
		return 2 * outputs * taps(&draft->conv.window) * from_end(&views[1], 1) /
		       views[2].shape[0];
	case WEFT_KERNEL_WINOGRAD: /* counted as the direct sums would be */
		return 2 * outputs * taps(&draft->conv.window) * from_end(&views[1], 1);
	case WEFT_KERNEL_DEPTHWISE:
		return 2 * outputs * taps(&draft->conv.window);
	case WEFT_KERNEL_POOL:
		return outputs * taps(&draft->pool.window);
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
		return 5 * outputs;
	case WEFT_KERNEL_ATTENTION:
		return 2 * (weft_view_elements(&views[1]) + outputs) * from_end(&views[2], 2);
	case WEFT_KERNEL_SORT:
		if (views[2].type != WEFT_CMD_ABSENT)
			return outputs;
		return weft_view_elements(&views[1]) * (32 - __builtin_clz(draft->sort.keep));
	case WEFT_KERNEL_SUPPRESS:
		return outputs * (from_end(views, 1) - draft->suppress.first);
	default:
		return 0;
	}
}

static double view_bytes(const struct weft_cmd_view *view)
{
	double bytes = weft_cmd_type_size(view->type);

	for (int i = 0; i < view->rank; i++)
		if (view->strides[i] || !view->shape[i])
			bytes *= view->shape[i];
	return bytes;
}

static double count_bytes(const struct weft_draft *draft)
{
	const struct weft_cmd_view *views = draft->views;
	double bytes = 0;

	/* Indices touch only a part of their table. */
	if (draft->kernel == WEFT_KERNEL_GATHER)
		return 2 * view_bytes(&views[0]) + view_bytes(&views[2]);
	if (draft->kernel == WEFT_KERNEL_SCATTER)
		return view_bytes(&views[1]) + view_bytes(&views[2]) +
		       weft_view_elements(&views[1]) * weft_cmd_type_size(views[0].type);
	for (uint32_t i = 0; i < draft->nr_views; i++)
		bytes += view_bytes(&views[i]);
	return bytes;
}

static bool is_scalar(const struct weft_draft *draft)
{
	switch (draft->kernel) {
	case WEFT_KERNEL_MATMUL ... WEFT_KERNEL_NORM:
		return draft->views[0].type != WEFT_CMD_F32;
	case WEFT_KERNEL_SCATTER ... WEFT_KERNEL_SUPPRESS:
		return true;
	default:
		return false;
	}
}

struct weft_cost weft_draft_cost(const struct weft_draft *draft)
{
	struct weft_cost cost = { count_flops(draft), count_bytes(draft) };

	cost.work = cost.flops * (is_scalar(draft) ? WORK_PER_SCALAR_OP : 1) +
		    WORK_PER_ELEMENT * weft_view_elements(draft->views);
	return cost;
}

/* The views, as a mask, that run along @axis with the output; 0 if it cannot be cut there. */
static uint32_t views_along(const struct weft_draft *draft, int axis)
{
	const uint32_t rows = OUT | V(0) | V(WEFT_ADDEND) | V(WEFT_INPUT_ZERO);
	int after = draft->views[0].rank - 1 - axis;

	switch (draft->kernel) {
	case WEFT_KERNEL_EXPR:
		for (uint32_t i = 0; i < draft->expr.nr_steps; i++)
			if (draft->expr.steps[i].op == WEFT_EXPR_INDEX &&
			    draft->expr.steps[i].imm == (uint64_t)axis)
				return 0;
		return ALL;
	case WEFT_KERNEL_COPY:
	case WEFT_KERNEL_REDUCE:
	case WEFT_KERNEL_GATHER:
		return ALL;
	case WEFT_KERNEL_SOFTMAX:
	case WEFT_KERNEL_NORM:
	case WEFT_KERNEL_SCATTER ... WEFT_KERNEL_SUPPRESS:
		return after ? ALL : 0;
	case WEFT_KERNEL_MATMUL:
	case WEFT_KERNEL_QMATMUL:
		if (after < 2)
			return after ? rows : 0;
		return rows | V(WEFT_WEIGHTS_ZERO) |
		       (draft->matmul.flags & WEFT_MATMUL_PACKED ? 0 : V(WEFT_WEIGHTS));
	case WEFT_KERNEL_MIXED_MATMUL:
		return after ? OUT | V(0) | V(WEFT_ADDEND) : 0;
	case WEFT_KERNEL_ATTENTION:
		return after > 1 ? ALL : after ? ALL & ~(V(WEFT_KEYS) | V(WEFT_VALUES)) : 0;
	case WEFT_KERNEL_CONV:
	case WEFT_KERNEL_DEPTHWISE:
	case WEFT_KERNEL_QCONV:
	case WEFT_KERNEL_WINOGRAD:
		return after ? OUT | V(WEFT_ADDEND) | (axis ? 0 : V(0)) : 0;
	case WEFT_KERNEL_POOL:
		return axis && after ? 0 : ALL;
	default:
		return 0;
	}
}

bool weft_draft_can_cut(const struct weft_draft *draft, int axis)
{
	return views_along(draft, axis);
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

void weft_draft_cut(struct weft_draft *draft, int axis, uint32_t start, uint32_t length)
{
	uint32_t along = views_along(draft, axis);

	for (uint32_t i = 0; i < draft->nr_views; i++)
		if (along & 1u << i && draft->views[i].type != WEFT_CMD_ABSENT)
			weft_view_slice(&draft->views[i], axis, start, length, 1);
	if (!(along & V(0)))
		shift_window(draft, axis, start);
}
