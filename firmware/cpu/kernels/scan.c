// SPDX-License-Identifier: MIT
/* SCAN: a tile is one row, which goes through the scratch a block at a time. */
#include "cpu/kernels/convert.h"
#include "cpu/kernels/element.h"
#include "cpu/kernels/plane.h"

enum {
	OUT,
	IN
};

struct scan_scratch {
	struct element_block narrow;
	struct element_block wide;
	struct element_block results;
};

union total {
	float f32;
	double f64;
	uint64_t u64;
};

static void scan_plan(struct cpu_op *op)
{
	struct nest *rows = op->plan;

	rows_init(rows, op);
	op->nr_tiles = rows->count;
	op->tile_ns = 40 + 2ull * view_last_length(&op->views[OUT]);
}

#define DEFINE_SCAN(member)                                                               \
	static void scan_##member(const struct weft_cmd_scan *params, union total *total, \
				  void *out, const void *in, size_t count)                \
	{                                                                                 \
		bool sum = params->op == WEFT_REDUCE_SUM;                                 \
		bool exclusive = params->flags & WEFT_SCAN_EXCLUSIVE;                     \
		__auto_type before = total->member;                                       \
                                                                                          \
		for (size_t i = 0; i < count; i++) {                                      \
			__auto_type x = ((const __typeof__(before) *)in)[i];              \
			__auto_type after = sum ? before + x : before * x;                \
                                                                                          \
			((__typeof__(before) *)out)[i] = exclusive ? before : after;      \
			before = after;                                                   \
		}                                                                         \
		total->member = before;                                                   \
	}

DEFINE_SCAN(f32)
DEFINE_SCAN(f64)
DEFINE_SCAN(u64)

static void scan_row(const struct cpu_call *call, const uint64_t *at)
{
	const struct weft_cmd_scan *params = call->op->params;
	const struct weft_cmd_view *views = call->op->views;
	uint32_t type = views[OUT].type, wide = wide_type(type);
	size_t size = weft_cmd_type_size(type), length = view_last_length(&views[OUT]);
	struct plane to = { .col_stride = view_last_stride(&views[OUT]) };
	struct plane from = { .col_stride = view_last_stride(&views[IN]) };
	union total total = { .u64 = params->op == WEFT_REDUCE_PROD };
	struct scan_scratch *scratch = call->scratch;
	__auto_type scan = scan_u64;

	if (wide == WEFT_CMD_F32) {
		total.f32 = (float)total.u64;
		scan = scan_f32;
	} else if (wide == WEFT_CMD_F64) {
		total.f64 = (double)total.u64;
		scan = scan_f64;
	}
	for (uint64_t start = 0; start < length; start += BLOCK_ELEMENTS) {
		size_t count = min_u64(BLOCK_ELEMENTS, length - start);
		struct plane results = plane_dense(scratch->results.data, count);
		const void *in;

		from.data = call_at(call, IN, at[IN] + start * from.col_stride, size);
		to.data = call_at(call, OUT, at[OUT] + start * to.col_stride, size);
		in = plane_read(&from, 1, count, size, scratch->narrow.data);
		scan(params, &total, results.data, weft_cpu_widen(type, in, count, &scratch->wide),
		     count);
		if (type != wide) {
			weft_cpu_narrow(type, scratch->narrow.data, results.data, count);
			results.data = scratch->narrow.data;
		}
		weft_cpu_plane_copy(&to, &results, 1, count, size);
	}
}

static void scan_run(struct cpu_call *call)
{
	uint64_t at[WEFT_CMD_MAX_VIEWS] = { 0 };

	for (uint64_t row = call->first; row < call->end; row++) {
		rows_find(call->op->plan, call->op, row, at);
		scan_row(call, at);
	}
}

const struct cpu_kernel weft_cpu_scan = {
	.plan_size = sizeof(struct nest),
	.plan = scan_plan,
	.run = scan_run,
};
