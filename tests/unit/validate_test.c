// SPDX-License-Identifier: MIT
/* The validator: each rule refuses with its own reason. */
#include <kselftest_harness.h>

#include "command_samples.h"
#include "core/validate.h"

#define PANEL 4

static struct weft_engine_desc full_engine(void)
{
	struct weft_engine_desc desc = {
		.name = "test",
		.cmd_version = WEFT_CMD_VERSION,
		.panel_width = PANEL,
		.max_head_size = 64,
		.nr_lanes = 3,
		.byte_depth = 4,
	};

	memset(desc.types, 0xff, sizeof(desc.types));
	return desc;
}

/* One program of two commands, of which the first is valid, and the verdict on it. */
struct trial {
	struct weft_engine_desc engine;
	struct encoder encoder;
	struct weft_cmd_program *start;
	struct weft_cmd_header *header;
	struct weft_fw_refusal refusal;
};

static void encode_trial(struct trial *trial, struct sample *sample)
{
	encoder_init(&trial->encoder, NR_SLOTS);
	encode_copy(&trial->encoder, VIEW(0, 0), VIEW(0, 0));
	trial->header = encode_sample(&trial->encoder, sample);
	trial->start = trial->encoder.code;
}

static int judge(struct trial *trial)
{
	int err = weft_fw_program_check(&trial->engine, trial->encoder.code, trial->encoder.size,
					&trial->refusal);

	encoder_free(&trial->encoder);
	return err;
}

/* @edit changes the sample s, and @damage the encoded trial t. */
#define VERDICT(which, edit, damage, err, reason)                                             \
	do {                                                                                  \
		struct sample s = sample_of(which, PANEL);                                    \
		struct trial t = { .engine = full_engine() };                                 \
                                                                                              \
		(void)(edit);                                                                 \
		encode_trial(&t, &s);                                                         \
		(void)(damage);                                                               \
		EXPECT_EQ(err, judge(&t));                                                    \
		EXPECT_STREQ(reason, strstr(t.refusal.why, reason) ? reason : t.refusal.why); \
	} while (0)

#define REFUSED(kernel, reason, ...) \
	VERDICT(WEFT_KERNEL_##kernel, (__VA_ARGS__), 0, -EINVAL, reason)
#define ACCEPTED(kernel, ...) VERDICT(WEFT_KERNEL_##kernel, (__VA_ARGS__), 0, 0, "")
#define DAMAGED(reason, ...) VERDICT(WEFT_KERNEL_COPY, 0, (__VA_ARGS__), -EINVAL, reason)
#define BEYOND(kernel, reason, ...) \
	VERDICT(WEFT_KERNEL_##kernel, 0, (__VA_ARGS__), -ENOTSUP, reason)
#define NO_VIEW ((struct weft_cmd_view){ 0 })
#define TOO_DEEP (WEFT_CMD_MAX_DEPTH + 1)

TEST(samples_are_valid)
{
	for (int which = 0; which < NR_SAMPLES; which++)
		VERDICT(which, 0, 0, 0, "");
}

TEST(framing)
{
	static const uint32_t waits[WEFT_CMD_MAX_WAITS + 1], self[] = { 1 };

	DAMAGED("a program has", t.encoder.size = 15);
	DAMAGED("a program has", t.encoder.size = WEFT_CMD_MAX_SIZE + 8);
	DAMAGED("magic", t.start->magic++);
	DAMAGED("version", t.start->version = 0);
	DAMAGED("1025 slots", t.start->nr_slots = WEFT_CMD_MAX_SLOTS + 1);
	DAMAGED("do not fit", t.start->nr_commands = UINT32_MAX);
	DAMAGED("past the end", t.start->nr_commands++);
	DAMAGED("follow the last", t.start->nr_commands--);
	DAMAGED("past the end", t.header->size += 8);
	DAMAGED("multiple of 8", t.header->size -= 4);
	DAMAGED("too short", t.header->size = 0);
	DAMAGED("too short", t.header->nr_waits = 1);
	DAMAGED("header has non-zero", t.header->pad = 1);
	DAMAGED("is unknown", t.header->kernel = WEFT_NR_KERNELS);
	DAMAGED("stream 8", t.header->stream = WEFT_CMD_MAX_STREAMS);
	REFUSED(EXPR, "have 0 operands", s.command.nr_views = 0);
	REFUSED(EXPR, "have 10 operands", s.command.nr_views = WEFT_CMD_MAX_VIEWS + 1);
	REFUSED(COPY, "takes 2 operands", s.command.nr_views = 3);
	REFUSED(COPY, "bytes of parameters", s.command.params_size = 8);
	REFUSED(CONV, "bytes of parameters", s.command.params_size -= 8);
	ACCEPTED(COPY, s.command.waits = waits, s.command.nr_waits = WEFT_CMD_MAX_WAITS);
	REFUSED(COPY, "9 waits", s.command.waits = waits, s.command.nr_waits = 9);
	REFUSED(COPY, "not earlier", s.command.waits = self, s.command.nr_waits = 1);
	VERDICT(WEFT_KERNEL_COPY, (s.command.waits = waits, s.command.nr_waits = 1),
		((char *)t.header)[t.header->size - 1] = 1, -EINVAL, "waits have non-zero");
}

TEST(winograd)
{
	ACCEPTED(WINOGRAD, s.params.winograd.side = 4,
		 s.v[2] = VIEW(2, 1, (6 + PANEL) / PANEL, 144, PANEL));
	ACCEPTED(WINOGRAD, s.params.conv.window.dilation[1] = WEFT_CMD_MAX_DIM);
	REFUSED(WINOGRAD, "packed weights", s.params.winograd.side = 4);
	REFUSED(WINOGRAD, "side is not", s.params.winograd.side = 3);
	REFUSED(WINOGRAD, "padding is not zero", s.params.winograd.pad = 1);
	REFUSED(WINOGRAD, "1 x 3 x 3", s.params.conv.window.size[0] = 2);
	REFUSED(WINOGRAD, "1 x 3 x 3", s.params.conv.window.size[1] = 1,
		s.params.conv.window.size[2] = 9);
	REFUSED(WINOGRAD, "strides of 1", s.params.conv.window.stride[2] = 2);
	REFUSED(WINOGRAD, "have depth", s.v[1] = VIEW(1, 3, 0, 8, 9, 4));
	REFUSED(WINOGRAD, "have depth", s.params.conv.window.pad_before[0] = 1);
	REFUSED(WINOGRAD, "0 input channels", s.v[1] = VIEW(1, 3, 1, 8, 9, 0));
	REFUSED(WINOGRAD, "4097 input channels", s.v[1] = VIEW(1, 3, 1, 8, 9, 4097));
	REFUSED(WINOGRAD, "bias", s.v[3] = VIEW(3, 6));
}

TEST(views)
{
	const int64_t most = WEFT_CMD_MAX_ELEMENTS;

	REFUSED(COPY, "operand 1 has an unknown type", s.v[1].type = 8);
	REFUSED(COPY, "padding", s.v[1].pad = 1);
	REFUSED(COPY, "too many axes", s.v[1].rank = WEFT_CMD_MAX_RANK + 1);
	REFUSED(COPY, "names a slot", s.v[1].slot = NR_SLOTS);
	REFUSED(COPY, "offset", s.v[1].offset = most + 4);
	REFUSED(COPY, "aligned", s.v[1].offset = 2);
	REFUSED(COPY, "too long", s.v[1].shape[0] = WEFT_CMD_MAX_DIM + 1);
	REFUSED(COPY, "stride", s.v[1].strides[0] = most + 1);
	REFUSED(COPY, "stride", s.v[1].strides[0] = INT64_MIN);
	REFUSED(COPY, "too many elements", s.v[1] = VIEW(1, 1 << 20, 1 << 20, 2));
	REFUSED(COPY, "too many elements", s.v[1] = VIEW(1, 1 << 30, 1 << 30, 0));
	REFUSED(COPY, "beyond its rank", s.v[1].shape[2] = 1);
	REFUSED(COPY, "beyond its rank", s.v[1].strides[7] = 1);
	REFUSED(COPY, "before the start", s.v[1].strides[1] = -1, s.v[1].offset = 4);
	ACCEPTED(COPY, s.v[1].strides[1] = -1, s.v[1].offset = 8);
	REFUSED(COPY, "spans", s.v[1].shape[0] = (1 << 24) + 1, s.v[1].strides[0] = most);
	REFUSED(COPY, "spans", s.v[1].shape[0] = (1 << 24) + 1, s.v[1].strides[0] = -most);
	REFUSED(COPY, "cannot be absent", s.v[1] = NO_VIEW);
	REFUSED(EXPR, "cannot be absent", s.v[0] = NO_VIEW);
	REFUSED(NORM, "not all zero", s.v[2].type = WEFT_CMD_ABSENT);
	ACCEPTED(NORM, s.v[2] = s.v[3] = NO_VIEW);
}

TEST(expressions)
{
	REFUSED(EXPR, "output's shape", s.v[2].shape[1] = 1);
	REFUSED(EXPR, "do not fill", s.command.params_size = 0);
	REFUSED(EXPR, "do not fill", s.params.expr.nr_steps++);
	REFUSED(EXPR, "0 steps", s.params.expr.nr_steps = 0, s.command.params_size = 8);
	REFUSED(EXPR, "padding", s.params.expr.pad = 1);
	REFUSED(EXPR, "step 1 has non-zero padding", s.params.expr.steps[1].pad[2] = 1);
	REFUSED(EXPR, "unknown op", s.params.expr.steps[1].op = WEFT_EXPR_SHR + 1);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[0].type = WEFT_CMD_I32);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[2].type = WEFT_CMD_I64);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[3].type = 200);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[3].op = WEFT_EXPR_NOT);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[2].op = WEFT_EXPR_ADD);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[1].op = WEFT_EXPR_SQRT);
	REFUSED(EXPR, "cannot give", s.params.expr.steps[3].op = WEFT_EXPR_SHL);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[3].op = WEFT_EXPR_BITCAST);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[3].op = WEFT_EXPR_BITCAST,
		s.params.expr.steps[3].args[0] = 1);
	REFUSED(EXPR, "names an axis", s.params.expr.steps[0].imm = 2);
	REFUSED(EXPR, "immediate", s.params.expr.steps[1].imm = 1);
	REFUSED(EXPR, "more arguments", s.params.expr.steps[1].args[2] = 1);
	REFUSED(EXPR, "not earlier", s.params.expr.steps[1].args[1] = 3);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[1].args[0] = 0);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[2].args[0] = 0);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[4].args[0] = 0);
	REFUSED(EXPR, "wrong type", s.params.expr.steps[4].args[2] = 1);
	REFUSED(EXPR, "last step", s.v[0].type = WEFT_CMD_I32);
}

TEST(copy_reduce_gather_pack)
{
	REFUSED(COPY, "output's type", s.v[1].type = WEFT_CMD_I32);
	REFUSED(COPY, "output's shape", s.v[1] = VIEW(1, 2, 3, 1));
	REFUSED(REDUCE, "unknown", s.params.reduce.op = WEFT_REDUCE_ARGMIN + 1);
	REFUSED(REDUCE, "padding", s.params.reduce.pad = 1);
	REFUSED(REDUCE, "wrong type", s.params.reduce.op = WEFT_REDUCE_ARGMAX);
	REFUSED(REDUCE, "wrong type", s.v[0].type = WEFT_CMD_I64);
	REFUSED(REDUCE, "booleans", s.v[0].type = s.v[1].type = WEFT_CMD_BOOL);
	REFUSED(REDUCE, "does not start", s.v[0].shape[0] = 3);
	REFUSED(REDUCE, "does not start", s.v[0] = VIEW(0, 2, 3, 5, 0));
	REFUSED(REDUCE, "feed each", s.v[1] = VIEW(1, 2, TOO_DEEP));
	ACCEPTED(REDUCE, s.v[1] = VIEW(1, 2, WEFT_CMD_MAX_DEPTH));
	REFUSED(GATHER, "output's type", s.v[1].type = WEFT_CMD_I32);
	REFUSED(GATHER, "not I32 or I64", s.v[2].type = WEFT_CMD_U32);
	REFUSED(GATHER, "one more axis", s.v[1] = VIEW(1, 2, 3));
	REFUSED(GATHER, "one more axis", s.v[1].shape[1] = 2);
	REFUSED(GATHER, "output's shape", s.v[2].shape[1] = 2);
	REFUSED(PACK, "fewer than 3", s.v[1] = VIEW(1, 5, 7));
	REFUSED(PACK, "[2, 2, 5, 4]", s.v[0].strides[0]++);
	for (int axis = 0; axis < 4; axis++)
		REFUSED(PACK, "packed weights", s.v[1].shape[axis] += 2);
}

TEST(matmul)
{
	struct weft_cmd_epilogue nan = { WEFT_ACTIVATION_CLAMP, 0, 0xffc00000 };

	REFUSED(MATMUL, "flag", s.params.matmul.flags = 2);
	REFUSED(MATMUL, "padding", s.params.matmul.pad = 1);
	REFUSED(MATMUL, "output's type", s.v[3].type = WEFT_CMD_F16);
	REFUSED(MATMUL, "a is not", s.v[0] = s.v[1] = VIEW(0, 7));
	REFUSED(MATMUL, "a is not", s.v[1].shape[1]++);
	for (int axis = 0; axis < 3; axis++)
		REFUSED(MATMUL, "b is not", s.v[2].shape[axis]++);
	REFUSED(MATMUL, "packed weights", s.params.matmul.flags = WEFT_MATMUL_PACKED);
	VERDICT(PACKED_MATMUL, s.v[2].shape[0] = 2, 0, -EINVAL, "[1, 2, 5, 4]");
	REFUSED(MATMUL, "feed each", s.v[1].shape[2] = s.v[2].shape[1] = TOO_DEEP);
	REFUSED(MATMUL, "operand 0 does not have stride 1", s.v[0].strides[2] = 2);
	REFUSED(MATMUL, "operand 4 does not have stride 1", s.v[4].strides[2] = 0);
	ACCEPTED(MATMUL, s.v[1].strides[2] = 0, s.v[2].strides[2] = 9);
	REFUSED(MATMUL, "bias", s.v[3].shape[0]--);
	REFUSED(MATMUL, "bias", s.v[3].strides[0] = 0);
	REFUSED(MATMUL, "bias", s.v[3] = VIEW(3, 7, 1));
	REFUSED(MATMUL, "addend", s.v[4].shape[0] = 1);
	REFUSED(MATMUL, "activation",
		s.params.matmul.epilogue.activation = WEFT_ACTIVATION_HARD_SWISH + 1);
	REFUSED(MATMUL, "padding", s.params.matmul.epilogue.pad = 1);
	REFUSED(MATMUL, "does not take", s.params.matmul.epilogue.alpha = 1);
	REFUSED(MATMUL, "does not take",
		s.params.matmul.epilogue.activation = WEFT_ACTIVATION_SWISH,
		s.params.matmul.epilogue.beta = 1);
	REFUSED(MATMUL, "NaN", s.params.matmul.epilogue = nan);
}

TEST(windows)
{
	REFUSED(CONV, "[N, D, H, W, C]", s.v[1] = VIEW(1, 3, 8, 9, 4));
	REFUSED(CONV, "one N", s.v[1].shape[0]++);
	REFUSED(CONV, "stride 1", s.v[1].strides[4] = 2);
	REFUSED(CONV, "of 0", s.params.conv.window.size[0] = 0);
	REFUSED(CONV, "of 0", s.params.conv.window.stride[1] = 0);
	REFUSED(CONV, "of 0", s.params.conv.window.dilation[2] = 0);
	REFUSED(CONV, "too large", s.params.conv.window.pad_before[2] = WEFT_CMD_MAX_DIM + 1);
	REFUSED(CONV, "0 groups", s.v[2].shape[0] = 0);
	REFUSED(CONV, "2 groups", s.v[1].shape[4] = 3);
	REFUSED(CONV, "2 groups", s.v[0].shape[4] = 13);
	REFUSED(CONV, "[2, 2, 12, 4]", s.params.conv.window.size[1] = 2);
	REFUSED(CONV, "feed each", s.v[1].shape[4] = 1 << 24, s.v[2] = VIEW(2, 2, 2, 9 << 23, 4));
	REFUSED(CONV, "bias", s.v[3].shape[0] = 7);
	REFUSED(DEPTHWISE, "channels", s.v[1].shape[4]++);
	REFUSED(DEPTHWISE, "[Kd, Kh, Kw, C]", s.params.conv.window.size[2] = 2);
	REFUSED(DEPTHWISE, "[Kd, Kh, Kw, C]", s.v[2].strides[1] = 0);
	REFUSED(DEPTHWISE, "addend", s.v[4] = s.v[1]);
	REFUSED(POOL, "channels", s.v[1].shape[4]++);
	REFUSED(POOL, "unknown", s.params.pool.op = WEFT_POOL_MEAN_PADDED + 1);
	REFUSED(POOL, "pad_after", s.params.pool.pad_after[1] = 1);
	REFUSED(POOL, "feed each",
		s.params.pool.window.size[1] = s.params.pool.window.size[2] = 1 << 14);
}

TEST(rows_and_attention)
{
	REFUSED(SOFTMAX, "flag", s.params.softmax.flags = 2);
	REFUSED(SOFTMAX, "padding", s.params.softmax.pad = 1);
	REFUSED(SOFTMAX, "scalar", s.v[0] = s.v[1] = (struct weft_cmd_view){ .type = F32 });
	REFUSED(SOFTMAX, "stride 1", s.v[1].strides[1] = 0);
	REFUSED(SOFTMAX, "feed each", s.v[0] = s.v[1] = VIEW(0, TOO_DEEP));
	ACCEPTED(SOFTMAX, s.v[0] = s.v[1] = VIEW(0, 4, 1), s.v[1].strides[1] = 9);
	REFUSED(NORM, "flag", s.params.norm.flags = 2);
	REFUSED(NORM, "operand 3 does not have the output's shape", s.v[3] = VIEW(3, 3));
	ACCEPTED(NORM, s.v[2].strides[1] = 0);
	REFUSED(ATTENTION, "flag", s.params.attention.flags = 2);
	REFUSED(ATTENTION, "q is not", s.v[1].shape[1]++);
	REFUSED(ATTENTION, "k is not", s.v[2].shape[2]++);
	REFUSED(ATTENTION, "k is not", s.v[2] = VIEW(2, 5, 4));
	REFUSED(ATTENTION, "v is not", s.v[3].shape[1]++);
	REFUSED(ATTENTION, "mask", s.v[4].shape[2]++);
	REFUSED(ATTENTION, "bounds", s.v[5].type = WEFT_CMD_I64);
	REFUSED(ATTENTION, "bounds", s.v[6].shape[1]++);
	REFUSED(ATTENTION, "bounds", s.v[6] = TYPED(I32, 4, 2));
	ACCEPTED(ATTENTION, s.v[5] = NO_VIEW, s.v[6].strides[1] = 0);
	REFUSED(ATTENTION, "stride 1", s.v[3].strides[2] = 2);
	REFUSED(ATTENTION, "feed each",
		s.v[2].shape[1] = s.v[3].shape[1] = s.v[4].shape[2] = WEFT_CMD_MAX_DEPTH / 5);
}

TEST(mixed_matmul)
{
	const struct weft_cmd_view halves = TYPED(F16, 2, 1, 2, 35, PANEL);

	REFUSED(MIXED_MATMUL, "flag", s.params.mixed.flags = 2);
	REFUSED(MIXED_MATMUL, "padding", s.params.mixed.pad = 1);
	REFUSED(MIXED_MATMUL, "activation", s.params.mixed.epilogue.activation = 9);
	REFUSED(MIXED_MATMUL, "not F32",
		s.v[0].type = s.v[1].type = s.v[3].type = s.v[4].type = WEFT_CMD_F16);
	REFUSED(MIXED_MATMUL, "a is not", s.v[1].shape[1]++);
	REFUSED(MIXED_MATMUL, "stride 1", s.v[1].strides[2] = 2);
	REFUSED(MIXED_MATMUL, "of 2 bits", s.params.mixed.bits = 2);
	REFUSED(MIXED_MATMUL, "of 8 codes", s.params.mixed.block = 8);
	REFUSED(MIXED_MATMUL, "of 48 codes", s.params.mixed.block = 48);
	REFUSED(MIXED_MATMUL, "no blocks", s.params.mixed.block = 2 * WEFT_CMD_MAX_DEPTH);
	REFUSED(MIXED_MATMUL, "[1, 2, 9, 16]", s.params.mixed.bits = 8);
	REFUSED(MIXED_MATMUL, "[1, 2, 2, 4]", s.params.mixed.block = 32);
	REFUSED(MIXED_MATMUL, "need scales", s.v[5] = NO_VIEW);
	REFUSED(MIXED_MATMUL, "zeros are not", s.v[6].type = WEFT_CMD_I8);
	REFUSED(MIXED_MATMUL, "[1, 2, 3, 4]", s.v[6].type = F32);
	REFUSED(MIXED_MATMUL, "[1, 2, 1, 16]", s.v[6].shape[2] = 0);
	REFUSED(MIXED_MATMUL, "weights are not U8", s.v[2].type = WEFT_CMD_I8);
	REFUSED(MIXED_MATMUL, "only codes", s.v[2] = halves, s.v[5] = s.v[6] = NO_VIEW);
	REFUSED(MIXED_MATMUL, "only codes", s.v[2] = halves,
		s.params.mixed.bits = s.params.mixed.block = 0);
	ACCEPTED(MIXED_MATMUL, s.v[2] = halves, s.v[5] = s.v[6] = NO_VIEW,
		 s.params.mixed.bits = s.params.mixed.block = 0);
	ACCEPTED(MIXED_MATMUL, s.v[6] = s.v[5]);
	ACCEPTED(MIXED_MATMUL, s.v[6] = NO_VIEW);
}

TEST(scatter_scan_sort_suppress)
{
	REFUSED(SCATTER, "unknown", s.params.scatter.op = WEFT_SCATTER_MAX + 1);
	REFUSED(SCATTER, "padding", s.params.scatter.pad = 1);
	REFUSED(SCATTER, "output's type", s.v[1].type = WEFT_CMD_I32);
	REFUSED(SCATTER, "not I32 or I64", s.v[2].type = WEFT_CMD_U64);
	REFUSED(SCATTER, "[..., m]", s.v[0].shape[0]++);
	REFUSED(SCATTER, "[..., m]", s.v[2].shape[1]++);
	REFUSED(SCATTER, "65537 updates",
		s.v[1].shape[1] = s.v[2].shape[1] = WEFT_SCATTER_MAX_UPDATES + 1);
	REFUSED(SCAN, "unknown", s.params.scan.op = WEFT_REDUCE_MEAN);
	REFUSED(SCAN, "unknown", s.params.scan.flags = 2);
	REFUSED(SCAN, "booleans", s.v[0].type = s.v[1].type = WEFT_CMD_BOOL);
	REFUSED(SCAN, "one shape", s.v[1].shape[1]++);
	REFUSED(SCAN, "one shape", s.v[0] = s.v[1] = (struct weft_cmd_view){ .type = F32 });
	REFUSED(SCAN, "feed each", s.v[0] = s.v[1] = VIEW(0, TOO_DEEP));
	REFUSED(SORT, "flag", s.params.sort.flags = 2);
	REFUSED(SORT, "padding", s.params.sort.pad = 1);
	REFUSED(SORT, "power of two", s.params.sort.span = 6);
	REFUSED(SORT, "power of two", s.params.sort.span = 0);
	REFUSED(SORT, "power of two", s.params.sort.keep = 0);
	REFUSED(SORT, "without runs", s.params.sort.span = 2 * WEFT_SORT_MAX_SPAN);
	VERDICT(WEFT_KERNEL_SORT, (s.params.sort.span = 4096, s.v[0] = TYPED(I64, 0, 2, 3)),
		t.engine.select_span = 4096, 0, "");
	VERDICT(WEFT_KERNEL_SORT, s.params.sort.span = 8192, t.engine.select_span = 4096, -EINVAL,
		"without runs");
	VERDICT(WEFT_KERNEL_SORT,
		(s.params.sort.span = 4096, s.params.sort.keep = WEFT_SORT_MAX_SPAN + 1),
		t.engine.select_span = 4096, -EINVAL, "without runs");
	REFUSED(SORT, "the output is not", s.v[0].shape[1]--);
	REFUSED(SORT, "the output is not", s.v[0].type = WEFT_CMD_I32);
	VERDICT(MERGE, s.params.sort.span = s.params.sort.keep = 1, 0, -EINVAL, "with runs");
	VERDICT(MERGE, s.v[2].shape[1]--, 0, -EINVAL, "level below");
	REFUSED(SUPPRESS, "not BOOL, F32", s.v[3].type = WEFT_CMD_I32);
	REFUSED(SUPPRESS, "boxes", s.v[1].shape[2] = 3);
	REFUSED(SUPPRESS, "boxes", s.v[1].shape[1]--);
	REFUSED(SUPPRESS, "each row", s.v[2].shape[0]--);
	REFUSED(SUPPRESS, "each row", s.v[3].shape[0]--);
	REFUSED(SUPPRESS, "past the end", s.params.suppress.first = 4);
	REFUSED(SUPPRESS, "feed each", s.v[0].shape[1] = s.v[1].shape[1] = 8193);
	ACCEPTED(SUPPRESS, s.v[0].shape[1] = s.v[1].shape[1] = 8193, s.params.suppress.first = 2);
}

TEST(integer_products)
{
	REFUSED(MATMUL, "only floats", s.params.matmul.epilogue.activation = WEFT_ACTIVATION_GELU,
		s.v[0].type = s.v[1].type = s.v[2].type = WEFT_CMD_I32, s.v[3] = s.v[4] = NO_VIEW);
	REFUSED(QMATMUL, "not U8 or I8", s.v[2].type = WEFT_CMD_I16);
	REFUSED(QMATMUL, "differ in type", s.v[5].type = WEFT_CMD_I8);
	REFUSED(QMATMUL, "I32 without", s.v[7] = NO_VIEW);
	REFUSED(QMATMUL, "output's type", s.v[7].type = WEFT_CMD_F16);
	REFUSED(QMATMUL, "the scale is not", s.v[7].strides[0] = 0);
	REFUSED(QMATMUL, "the scale is not", s.v[7].shape[0]--);
	REFUSED(QMATMUL, "b is not", s.v[2].shape[1]++);
	for (int axis = 0; axis < 4; axis++)
		REFUSED(QMATMUL, "zero points", s.v[5 + axis / 2].shape[axis % 2]--);
	ACCEPTED(QMATMUL, s.v[5] = s.v[6] = NO_VIEW);
	REFUSED(QCONV, "needs a scale", s.v[3] = TYPED(I32, 3, 14));
	REFUSED(QCONV, "zero points", s.v[5] = TYPED(I8, 3, 1));
	REFUSED(QCONV, "zero points", s.v[6].shape[0] = 7);
	REFUSED(QCONV, "[2, 2, 5, 16]", s.v[2].shape[2] = 18);
	BEYOND(QCONV, "does not pack", t.engine.byte_depth = 0);
}

TEST(times_are_a_written_region)
{
	struct weft_engine_desc engine = full_engine();
	struct weft_fw_refusal refusal;
	struct encoder encoder;
	struct weft_code *code;

	DAMAGED("start has non-zero", t.start->pad = 1);
	DAMAGED("the times name", t.start->times_slot = NR_SLOTS);
	DAMAGED("times' offset", t.start->times_offset = 8);
	DAMAGED("times' offset", t.start->times_slot = 1, t.start->times_offset = 4);
	DAMAGED("times' offset", t.start->times_slot = 1, t.start->times_offset = -8ull);
	BEYOND(COPY, "does not record", t.start->times_slot = 1, t.engine.nr_lanes = 0);

	encoder_init(&encoder, 2);
	encode_copy(&encoder, VIEW(0, 1), VIEW(1, 1));
	encode_copy(&encoder, VIEW(0, 1), VIEW(1, 1));
	((struct weft_cmd_program *)encoder.code)->times_slot = 1;
	((struct weft_cmd_program *)encoder.code)->times_offset = 40;
	ASSERT_EQ(0, weft_code_create(&engine, encoder.code, encoder.size, &code, &refusal));
	EXPECT_EQ(40 + sizeof(struct weft_cmd_times[2][3]), code->slots[1].size);
	EXPECT_TRUE(code->slots[1].written);
	weft_code_destroy(code);
	encoder_free(&encoder);
}

TEST(engine_limits)
{
	BEYOND(COPY, "version 2, and the engine runs 1", t.start->version = 2);
	BEYOND(POOL, "no POOL kernel for float32", t.engine.types[WEFT_KERNEL_POOL] = 0);
	BEYOND(EXPR, "for bool", t.engine.types[WEFT_KERNEL_EXPR] &= ~(1u << WEFT_CMD_BOOL));
	BEYOND(ATTENTION, "head size is 6", t.engine.max_head_size = 5);
	BEYOND(PACK, "does not pack", t.engine.panel_width = 0);
	VERDICT(WEFT_KERNEL_GATHER, 0, t.engine.types[WEFT_KERNEL_GATHER] = 1u << F32, 0, "");
	VERDICT(WEFT_KERNEL_REDUCE,
		(s.params.reduce.op = WEFT_REDUCE_ARGMIN, s.v[0].type = WEFT_CMD_I64),
		t.engine.types[WEFT_KERNEL_REDUCE] = 1u << F32, 0, "");
}

TEST(refusal_names_the_command)
{
	struct sample sample = sample_of(WEFT_KERNEL_COPY, PANEL);
	struct trial trial = { .engine = full_engine() };

	sample.v[1].pad = 1;
	encode_trial(&trial, &sample);
	EXPECT_EQ(-EINVAL, judge(&trial));
	EXPECT_EQ(WEFT_FAULT_MALFORMED, trial.refusal.fault.code);
	EXPECT_EQ(1, trial.refusal.fault.command);
}

TEST(notes_what_slots_need_in_its_own_copy)
{
	struct weft_cmd_view backwards = DENSE(1, 100, F32, 2, 3), empty = DENSE(2, 64, F32, 0, 3);
	struct weft_engine_desc engine = full_engine();
	struct weft_fw_refusal refusal;
	struct encoder encoder;
	struct weft_code *code;

	backwards.strides[0] = -10;
	encoder_init(&encoder, 3);
	encode_copy(&encoder, DENSE(0, 16, F32, 2, 3), backwards)->stream = 2;
	encode_copy(&encoder, VIEW(0, 1), VIEW(1, 1));
	encode_copy(&encoder, empty, empty);
	ASSERT_EQ(0, weft_code_create(&engine, encoder.code, encoder.size, &code, &refusal));
	memset(encoder.code, 0xff, encoder.size);
	encoder_free(&encoder);

	EXPECT_EQ(3, code->nr_streams);
	EXPECT_EQ(-10, code->commands[0].views[1].strides[0]);
	EXPECT_EQ(40, code->slots[0].size);
	EXPECT_EQ(112, code->slots[1].size);
	EXPECT_EQ(0, code->slots[2].size);
	EXPECT_TRUE(code->slots[0].written);
	EXPECT_FALSE(code->slots[1].written || code->slots[2].written);
	EXPECT_EQ(0, code->commands[2].views[0].strides[0]);
	weft_code_destroy(code);
}

TEST_HARNESS_MAIN
