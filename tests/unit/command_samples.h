/* SPDX-License-Identifier: MIT */
/* A valid command of each kernel, for the validator's tests to damage. */
#ifndef WEFT_TESTS_COMMAND_SAMPLES_H
#define WEFT_TESTS_COMMAND_SAMPLES_H

#include "support/encode.h"

#define F32 WEFT_CMD_F32
#define NR_SLOTS 5

/* Operand i has slot i, as far as the slots go. */
struct sample {
	struct encode_command command;
	struct weft_cmd_view v[WEFT_CMD_MAX_VIEWS + 1];
	union encode_params params;
};

enum {
	PACKED_MATMUL = WEFT_NR_KERNELS,
	MERGE,
	NR_SAMPLES
};

#define VIEW(slot, ...) DENSE(slot, 0, F32, __VA_ARGS__)
#define TYPED(type, slot, ...) DENSE(slot, 0, WEFT_CMD_##type, __VA_ARGS__)
#define SAMPLE(kernel, nr_views, params_bytes, ...) \
	((struct sample){ { kernel, 0, nr_views, .params_size = (params_bytes) }, __VA_ARGS__ })

static inline struct sample sample_of(int which, uint32_t panel)
{
	const struct weft_cmd_window window = {
		{ 1, 3, 3 }, { 1, 1, 1 }, { 1, 1, 1 }, { 0, 1, 1 }
	};
	const uint32_t panels = (7 + panel - 1) / panel;

	switch (which) {
	case WEFT_KERNEL_COPY:
		return SAMPLE(which, 2, 0, { VIEW(0, 2, 3), VIEW(1, 2, 3) });
	case WEFT_KERNEL_EXPR:
		return SAMPLE(which, 3, 8 + 5 * sizeof(struct weft_expr_step),
			      { VIEW(0, 2, 3), VIEW(1, 2, 3), DENSE(2, 0, WEFT_CMD_I64, 2, 3) },
			      .params.expr = { 5,
					       0,
					       { { WEFT_EXPR_INDEX, WEFT_CMD_I64, .imm = 1 },
						 { WEFT_EXPR_DIV, WEFT_CMD_I64, { 1, 2 } },
						 { WEFT_EXPR_LT, WEFT_CMD_BOOL, { 1, 3 } },
						 { WEFT_EXPR_CAST, F32, { 3 } },
						 { WEFT_EXPR_SELECT, F32, { 4, 0, 5 } } } });
	case WEFT_KERNEL_REDUCE:
		return SAMPLE(which, 2, 8, { VIEW(0, 2), VIEW(1, 2, 3, 5) });
	case WEFT_KERNEL_GATHER:
		return SAMPLE(which, 3, 0,
			      { VIEW(0, 2, 3), VIEW(1, 2, 3, 5), DENSE(2, 0, WEFT_CMD_I32, 2, 3) });
	case WEFT_KERNEL_PACK:
		return SAMPLE(which, 2, 0, { VIEW(0, 2, panels, 5, panel), VIEW(1, 2, 1, 5, 7) });
	case WEFT_KERNEL_MATMUL:
		return SAMPLE(which, 5, sizeof(struct weft_cmd_matmul),
			      { VIEW(0, 2, 3, 7), VIEW(1, 2, 3, 5), VIEW(2, 2, 5, 7), VIEW(3, 7),
				VIEW(4, 2, 3, 7) });
	case PACKED_MATMUL:
		return SAMPLE(WEFT_KERNEL_MATMUL, 5, sizeof(struct weft_cmd_matmul),
			      { VIEW(0, 2, 3, 7), VIEW(1, 2, 3, 5), VIEW(2, 1, panels, 5, panel) },
			      .params.matmul.flags = WEFT_MATMUL_PACKED);
	case WEFT_KERNEL_CONV:
		return SAMPLE(which, 5, sizeof(struct weft_cmd_conv),
			      { VIEW(0, 3, 1, 5, 6, 14), VIEW(1, 3, 1, 8, 9, 4),
				VIEW(2, 2, panels, 18, panel), VIEW(3, 14),
				VIEW(4, 3, 1, 5, 6, 14) },
			      .params.conv.window = window);
	case WEFT_KERNEL_WINOGRAD:
		return SAMPLE(which, 5, sizeof(struct weft_cmd_winograd),
			      { VIEW(0, 3, 1, 5, 6, 7), VIEW(1, 3, 1, 8, 9, 4),
				VIEW(2, 1, panels, 64, panel), VIEW(3, 7), VIEW(4, 3, 1, 5, 6, 7) },
			      .params.winograd = { .conv.window = window, 2 });
	case WEFT_KERNEL_DEPTHWISE:
		return SAMPLE(which, 5, sizeof(struct weft_cmd_conv),
			      { VIEW(0, 2, 1, 5, 6, 7), VIEW(1, 2, 1, 8, 9, 7), VIEW(2, 1, 3, 3, 7),
				VIEW(3, 7) },
			      .params.conv.window = window);
	case WEFT_KERNEL_POOL:
		return SAMPLE(which, 2, sizeof(struct weft_cmd_pool),
			      { VIEW(0, 2, 1, 5, 6, 7), VIEW(1, 2, 1, 8, 9, 7) },
			      .params.pool.window = window);
	case WEFT_KERNEL_SOFTMAX:
		return SAMPLE(which, 2, 8, { VIEW(0, 2, 3), VIEW(1, 2, 3) });
	case WEFT_KERNEL_NORM:
		return SAMPLE(which, 4, 8,
			      { VIEW(0, 2, 3), VIEW(1, 2, 3), VIEW(2, 2, 3), VIEW(3, 2, 3) });
	case WEFT_KERNEL_SCATTER:
		return SAMPLE(which, 3, 8, { VIEW(0, 2, 3), VIEW(1, 2, 5), TYPED(I32, 2, 2, 5) });
	case WEFT_KERNEL_SCAN:
		return SAMPLE(which, 2, 8, { VIEW(0, 2, 3), VIEW(1, 2, 3) });
	case WEFT_KERNEL_SORT:
		return SAMPLE(which, 3, 16, { TYPED(I64, 0, 2, 7), VIEW(1, 2, 9) },
			      .params.sort = { 4, 3 });
	case MERGE:
		return SAMPLE(WEFT_KERNEL_SORT, 3, 16,
			      { TYPED(I64, 0, 2, 7), VIEW(1, 2, 7), TYPED(I64, 2, 2, 7) },
			      .params.sort = { 4, 4 });
	case WEFT_KERNEL_SUPPRESS:
		return SAMPLE(
			which, 4, 8,
			{ TYPED(BOOL, 0, 2, 3), VIEW(1, 2, 3, 4), VIEW(2, 2), TYPED(I64, 3, 2) });
	case WEFT_KERNEL_QMATMUL:
		return SAMPLE(which, 8, sizeof(struct weft_cmd_matmul),
			      { VIEW(0, 2, 3, 7), TYPED(U8, 1, 2, 3, 5), TYPED(I8, 2, 2, 5, 7),
				VIEW(3, 7), VIEW(4, 2, 3, 7), TYPED(U8, 1, 2, 3),
				TYPED(I8, 2, 2, 7), VIEW(3, 7) });
	case WEFT_KERNEL_QCONV:
		return SAMPLE(which, 8, sizeof(struct weft_cmd_conv),
			      { TYPED(I32, 0, 3, 1, 5, 6, 14), TYPED(I8, 1, 3, 1, 8, 9, 4),
				TYPED(U8, 2, 2, panels, 5, 4 * panel),
				[5] = { .slot = 3, .type = WEFT_CMD_I8 }, TYPED(U8, 4, 14) },
			      .params.conv.window = window);
	case WEFT_KERNEL_MIXED_MATMUL:
		return SAMPLE(which, 7, sizeof(struct weft_cmd_mixed),
			      { VIEW(0, 2, 3, 7), VIEW(1, 2, 3, 35),
				TYPED(U8, 2, 1, panels, 5, 4 * panel), VIEW(3, 7), VIEW(4, 2, 3, 7),
				VIEW(3, 1, panels, 3, panel),
				TYPED(U8, 4, 1, panels, 1, 4 * panel) },
			      .params.mixed = { .bits = 4, .block = 16 });
	default:
		return SAMPLE(which, 7, 8,
			      { VIEW(0, 2, 3, 6), VIEW(1, 2, 3, 4), VIEW(2, 2, 5, 4),
				VIEW(3, 2, 5, 6), VIEW(4, 2, 3, 5), TYPED(I32, 3, 2, 3),
				TYPED(I32, 4, 2, 3) });
	}
}

static inline struct weft_cmd_header *encode_sample(struct encoder *encoder, struct sample *sample)
{
	sample->command.views = sample->v;
	sample->command.params = &sample->params;
	return encode(encoder, &sample->command);
}

#endif
