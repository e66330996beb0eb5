// SPDX-License-Identifier: MIT
/* SUPPRESS: a tile is one row, in which each box that stays strikes out those that it overlaps. */
#include "cpu/kernels/element.h"

/* (n - first) * n is bounded, and so this bounds n - first. */
#define MAX_OPEN (1u << 13)

_Static_assert(WEFT_CMD_MAX_DEPTH / MAX_OPEN <= MAX_OPEN, "the undecided boxes must fit");

enum {
	OUT,
	BOXES,
	THRESHOLD,
	LIMIT
};

struct box {
	float low[2];
	float high[2];
	uint32_t position;
};

static void suppress_plan(struct cpu_op *op)
{
	const struct weft_cmd_suppress *params = op->params;
	uint64_t length = view_last_length(&op->views[OUT]);
	struct nest *rows = op->plan;

	rows_init(rows, op);
	op->nr_tiles = rows->count;
	op->tile_ns = 50 + length + (length - params->first) * min_u64(length, 100);
}

static struct box box_at(const struct cpu_call *call, const uint64_t *at, uint64_t position)
{
	const struct weft_cmd_view *view = &call->op->views[BOXES];
	const float *in =
		call_f32(call, BOXES, at[BOXES] + position * view->strides[view->rank - 2]);
	int64_t step = view_last_stride(view);

	return (struct box){ { in[0], in[step] }, { in[2 * step], in[3 * step] }, position };
}

static uint8_t *mark_at(const struct cpu_call *call, const uint64_t *at, uint64_t position)
{
	return call_at(call, OUT, at[OUT] + position * view_last_stride(&call->op->views[OUT]), 1);
}

static inline float area(const struct box *box)
{
	return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

static inline bool overlap(const struct box *a, const struct box *b, float threshold)
{
	struct box both;

	for (int i = 0; i < 2; i++) {
		both.low[i] = a->low[i] > b->low[i] ? a->low[i] : b->low[i];
		both.high[i] = a->high[i] < b->high[i] ? a->high[i] : b->high[i];
	}
	return both.high[0] > both.low[0] && both.high[1] > both.low[1] &&
	       area(&both) / (area(a) + area(b) - area(&both)) > threshold;
}

/* Removes what @kept overlaps from a list, and returns the new length. */
static size_t strike(struct box kept, struct box *open, size_t count, float threshold)
{
	size_t left = 0;

	for (size_t i = 0; i < count; i++) {
		if (!overlap(&kept, &open[i], threshold))
			open[left++] = open[i];
	}
	return left;
}

static void suppress_row(const struct cpu_call *call, const uint64_t *at)
{
	const struct weft_cmd_suppress *params = call->op->params;
	int64_t room = *(const int64_t *)call_at(call, LIMIT, at[LIMIT], sizeof(room));
	float threshold = *call_f32(call, THRESHOLD, at[THRESHOLD]);
	struct box *open = call->scratch;
	size_t count = 0;

	for (uint32_t i = params->first; i < view_last_length(&call->op->views[OUT]); i++) {
		if (*mark_at(call, at, i))
			open[count++] = box_at(call, at, i);
		*mark_at(call, at, i) = 0;
	}
	for (uint32_t i = 0; i < params->first && count && room > 0; i++) {
		if (*mark_at(call, at, i)) {
			count = strike(box_at(call, at, i), open, count, threshold);
			room--;
		}
	}
	for (; count && room > 0; room--, open++) {
		*mark_at(call, at, open->position) = 1;
		count = strike(*open, open + 1, count - 1, threshold);
	}
}

static void suppress_run(struct cpu_call *call)
{
	uint64_t at[WEFT_CMD_MAX_VIEWS] = { 0 };

	for (uint64_t row = call->first; row < call->end; row++) {
		rows_find(call->op->plan, call->op, row, at);
		suppress_row(call, at);
	}
}

const struct cpu_kernel weft_cpu_suppress = {
	.plan_size = sizeof(struct nest),
	.plan = suppress_plan,
	.run = suppress_run,
};
