// SPDX-License-Identifier: MIT
/* Each kernel's rules for its operands and parameters, as weft_cmd.h states them. */
#include "core/operands.h"

/* Operands of the products. The last three are for the quantised ones. */
enum {
	OUT,
	IN,
	WEIGHTS,
	BIAS,
	ADDEND,
	IN_ZERO,
	WEIGHTS_ZERO,
	SCALE
};
/* The further operands of MIXED_MATMUL and of ATTENTION. */
enum {
	BLOCK_SCALES = 5,
	BLOCK_ZEROS,
	FIRST_KEY = 5,
	END_KEY
};
/* Axes of the windowed kernels. */
enum {
	BATCH,
	CHANNELS = 4,
	WINDOW_RANK
};

/* Whether @view is [..., rows, columns], with the leading axes of @out, whose rank is 2 or more. */
static bool is_matrices(const struct weft_cmd_view *view, const struct weft_cmd_view *out,
			uint32_t rows, uint32_t columns)
{
	return view->rank == out->rank && same_axes(view, out, out->rank - 2u) &&
	       from_end(view, 2) == rows && from_end(view, 1) == columns;
}

/* Whether the axes from @first on are row-major with no gaps. */
static bool dense_from(const struct weft_cmd_view *view, uint32_t first)
{
	int64_t stride = 1;

	if (!weft_check_count(view, 0, view->rank))
		return true;
	for (uint32_t axis = view->rank; axis-- > first;) {
		if (view->shape[axis] != 1 && view->strides[axis] != stride)
			return false;
		stride *= view->shape[axis];
	}
	return true;
}

static bool is_dense4(const struct weft_cmd_view *view, uint64_t a, uint64_t b, uint64_t c,
		      uint64_t d)
{
	return view->rank == 4 && view->shape[0] == a && view->shape[1] == b &&
	       view->shape[2] == c && view->shape[3] == d && dense_from(view, 0);
}

static bool is_byte(uint32_t type)
{
	return type == WEFT_CMD_U8 || type == WEFT_CMD_I8;
}

/* That @view is what PACK makes of [groups, depth, columns]. */
static int check_packed(const struct weft_check *check, const struct weft_cmd_view *view,
			uint32_t groups, uint64_t depth, uint64_t columns)
{
	uint32_t width = check->engine->panel_width;
	uint32_t group = is_byte(view->type) ? check->engine->byte_depth : 1;
	unsigned long long panels;

	if (!width || !group)
		return weft_unsupported(check, "the engine does not pack such weights");
	panels = (columns + width - 1) / width;
	depth = (depth + group - 1) / group;
	width *= group;
	if (!is_dense4(view, groups, panels, depth, width))
		return MALFORMED("the packed weights are not [%u, %llu, %llu, %u] and dense",
				 groups, panels, (unsigned long long)depth, width);
	return 0;
}

static int check_same_shapes(const struct weft_check *check, const struct weft_cmd_view *views)
{
	for (uint32_t i = 1; i < check->command->nr_views; i++)
		if (present(&views[i]) && !same_shape(&views[i], &views[OUT]))
			return MALFORMED("operand %u does not have the output's shape", i);
	return 0;
}

static int check_reduce(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_reduce *params = check->command->params;
	const struct weft_cmd_view *out = &views[OUT], *in = &views[IN];
	bool finds = params->op == WEFT_REDUCE_ARGMAX || params->op == WEFT_REDUCE_ARGMIN;

	if (params->op > WEFT_REDUCE_ARGMIN || params->pad)
		return MALFORMED("the reduction is unknown, or has non-zero padding");
	if (out->type != (finds ? WEFT_CMD_I64 : in->type))
		return MALFORMED("the output has the wrong type for the reduction");
	if (in->type == WEFT_CMD_BOOL && params->op != WEFT_REDUCE_MAX &&
	    params->op != WEFT_REDUCE_MIN)
		return MALFORMED("booleans reduce only by MAX and MIN");
	if (in->rank < out->rank || !same_axes(in, out, out->rank))
		return MALFORMED("the input's shape does not start with the output's");
	return check_depth(check, weft_check_count(in, out->rank, in->rank));
}

static int check_gather(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[OUT], *data = &views[IN], *indices = &views[2];

	if (data->type != out->type)
		return MALFORMED("operand 1 does not have the output's type");
	if (indices->type != WEFT_CMD_I32 && indices->type != WEFT_CMD_I64)
		return MALFORMED("the indices are not I32 or I64");
	if (data->rank != out->rank + 1 || !same_axes(data, out, out->rank))
		return MALFORMED("the data's shape is not the output's and one more axis");
	if (!same_shape(indices, out))
		return MALFORMED("operand 2 does not have the output's shape");
	return 0;
}

static int check_pack(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *in = &views[IN];

	if (in->rank < 3)
		return MALFORMED("the input has fewer than 3 axes");
	return check_packed(check, &views[OUT], in->shape[0],
			    weft_check_count(in, 1, in->rank - 1u), from_end(in, 1));
}

static bool is_nan(uint32_t bits)
{
	return (bits & 0x7fffffff) > 0x7f800000;
}

static bool is_row_of(const struct weft_cmd_view *row, const struct weft_cmd_view *out)
{
	return row->rank == 1 && row->shape[0] == from_end(out, 1);
}

static int check_epilogue(const struct weft_check *check, const struct weft_cmd_view *views,
			  const struct weft_cmd_epilogue *epilogue)
{
	static const uint8_t nr_parameters[] = {
		[WEFT_ACTIVATION_CLAMP] = 2,
		[WEFT_ACTIVATION_LEAKY] = 1,
		[WEFT_ACTIVATION_SWISH] = 1,
		[WEFT_ACTIVATION_HARD_SWISH] = 2,
	};
	const struct weft_cmd_view *bias = &views[BIAS], *addend = &views[ADDEND];

	if (epilogue->activation >= sizeof(nr_parameters) || epilogue->pad)
		return MALFORMED("the activation is unknown, or has non-zero padding");
	if ((nr_parameters[epilogue->activation] < 1 && epilogue->alpha) ||
	    (nr_parameters[epilogue->activation] < 2 && epilogue->beta))
		return MALFORMED("the activation does not take that parameter");
	if (is_nan(epilogue->alpha) || is_nan(epilogue->beta))
		return MALFORMED("a parameter of the activation is NaN");
	if (epilogue->activation && !(WEFT_CHECK_FLOATS & 1u << views[OUT].type))
		return MALFORMED("only floats take an activation");
	if (present(bias) && (!is_row_of(bias, &views[OUT]) || !dense_from(bias, 0)))
		return MALFORMED("the bias is not a dense row of the output");
	if (present(addend) && !same_shape(addend, &views[OUT]))
		return MALFORMED("the addend does not have the output's shape");
	return 0;
}

static int check_matmul(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_matmul *params = check->command->params;
	const struct weft_cmd_view *out = &views[OUT], *a = &views[IN], *b = &views[WEIGHTS];
	uint32_t depth;
	int err = 0;

	if (params->flags & ~WEFT_MATMUL_PACKED || params->pad)
		return MALFORMED("a flag is unknown, or the padding is not zero");
	if (out->rank < 2 || a->rank != out->rank || !same_axes(a, out, out->rank - 1u))
		return MALFORMED("a is not [..., M, K] for an output of [..., M, N]");
	depth = from_end(a, 1);
	if (params->flags & WEFT_MATMUL_PACKED)
		err = check_packed(check, b, 1, depth, from_end(out, 1));
	else if (!is_matrices(b, out, depth, from_end(out, 1)))
		err = MALFORMED("b is not [..., K, N]");
	return err ?: check_depth(check, depth) ?: check_epilogue(check, views, &params->epilogue);
}

/* What CONV, DEPTHWISE and POOL share. Gives the number of taps, which is within the depth. */
static int check_window(const struct weft_check *check, const struct weft_cmd_view *views,
			const struct weft_cmd_window *window, uint64_t *taps)
{
	const struct weft_cmd_view *out = &views[OUT], *in = &views[IN];

	if (out->rank != WINDOW_RANK || in->rank != WINDOW_RANK ||
	    out->shape[BATCH] != in->shape[BATCH])
		return MALFORMED("the input and output are not [N, D, H, W, C] with one N");
	if ((check->command->kernel == WEFT_KERNEL_DEPTHWISE ||
	     check->command->kernel == WEFT_KERNEL_POOL) &&
	    out->shape[CHANNELS] != in->shape[CHANNELS])
		return MALFORMED("the input and output differ in channels");

	*taps = 1;
	for (int i = 0; i < 3; i++) {
		int err;

		if (!window->size[i] || !window->stride[i] || !window->dilation[i])
			return MALFORMED("the window has a size, stride or dilation of 0");
		if ((window->size[i] | window->stride[i] | window->dilation[i] |
		     window->pad_before[i]) > WEFT_CMD_MAX_DIM)
			return MALFORMED("a field of the window is too large");
		*taps *= window->size[i];
		err = check_depth(check, *taps);
		if (err)
			return err;
	}
	return 0;
}

static int check_conv(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_conv *params = check->command->params;
	uint32_t inputs = views[IN].shape[CHANNELS], outputs = views[OUT].shape[CHANNELS];
	uint32_t groups = views[WEIGHTS].shape[0];
	uint64_t depth;
	int err;

	err = check_window(check, views, &params->window, &depth);
	if (err)
		return err;
	if (!groups || inputs % groups || outputs % groups)
		return MALFORMED("%u groups do not divide %u and %u channels", groups, inputs,
				 outputs);
	depth *= inputs / groups;
	err = check_packed(check, &views[WEIGHTS], groups, depth, outputs / groups);
	return err ?: check_depth(check, depth) ?: check_epilogue(check, views, &params->epilogue);
}

static int check_winograd(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_winograd *params = check->command->params;
	const struct weft_cmd_window *window = &params->conv.window;
	uint32_t inputs = views[IN].shape[CHANNELS];
	uint64_t taps, size = params->side + 2ull;
	int err = check_window(check, views, window, &taps);

	if (err)
		return err;
	if ((params->side != 2 && params->side != 4) || params->pad)
		return MALFORMED("the side is not 2 or 4, or the padding is not zero");
	if (window->size[1] != 3 || window->size[2] != 3 || taps != 9 ||
	    (window->stride[0] | window->stride[1] | window->stride[2]) != 1)
		return MALFORMED("the window is not 1 x 3 x 3 with strides of 1");
	if (views[OUT].shape[1] != 1 || views[IN].shape[1] != 1 || window->pad_before[0])
		return MALFORMED("the images have depth, or padding along it");
	if (!inputs || inputs > WEFT_WINOGRAD_MAX_CHANNELS)
		return MALFORMED("there are %u input channels, not 1 to %u", inputs,
				 WEFT_WINOGRAD_MAX_CHANNELS);
	err = check_packed(check, &views[WEIGHTS], 1, size * size * inputs,
			   views[OUT].shape[CHANNELS]);
	return err ?: check_epilogue(check, views, &params->conv.epilogue);
}

/* What QMATMUL and QCONV ask beyond MATMUL and CONV, but for the shapes of the zero points. */
static int check_quantised(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *scale = &views[SCALE];

	for (uint32_t i = IN; i <= WEIGHTS; i++) {
		const struct weft_cmd_view *zero = &views[IN_ZERO + i - IN];

		if (!is_byte(views[i].type))
			return MALFORMED("operand %u is not U8 or I8", i);
		if (present(zero) && zero->type != views[i].type)
			return MALFORMED("operand %u and its zero point differ in type", i);
	}
	if (views[OUT].type != (present(scale) ? WEFT_CMD_F32 : WEFT_CMD_I32))
		return MALFORMED("the output is not F32 with a scale, or I32 without");
	if (!present(scale) && (present(&views[BIAS]) || present(&views[ADDEND])))
		return MALFORMED("a bias or an addend needs a scale");
	if (present(scale) && (!is_row_of(scale, &views[OUT]) || !dense_from(scale, 0)))
		return MALFORMED("the scale is not a dense row of the output");
	return 0;
}

/* Whether @zero is absent or [..., length], with the leading axes of the matrices @out. */
static bool is_zero_for(const struct weft_cmd_view *zero, const struct weft_cmd_view *out,
			uint32_t length)
{
	return !present(zero) || (zero->rank + 1 == out->rank && from_end(zero, 1) == length &&
				  same_axes(zero, out, out->rank - 2u));
}

static int check_qmatmul(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[OUT];
	int err = check_matmul(check, views) ?: check_quantised(check, views);

	if (!err && (!is_zero_for(&views[IN_ZERO], out, from_end(out, 2)) ||
		     !is_zero_for(&views[WEIGHTS_ZERO], out, from_end(out, 1))))
		return MALFORMED("the zero points are not [..., M] and [..., N]");
	return err;
}

static int check_qconv(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *zero = &views[WEIGHTS_ZERO];
	int err = check_conv(check, views) ?: check_quantised(check, views);

	if (!err && (views[IN_ZERO].rank || (present(zero) && !is_row_of(zero, &views[OUT]))))
		return MALFORMED("the zero points are not a scalar and [Co]");
	return err;
}

/* The scales and zeros of weights that are codes. */
static int check_blocks(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *scales = &views[BLOCK_SCALES], *zeros = &views[BLOCK_ZEROS];
	const struct weft_cmd_mixed *params = check->command->params;
	uint64_t depth = from_end(&views[IN], 1), columns = from_end(&views[OUT], 1), blocks;
	int err;

	if (!weft_mixed_takes(params->bits, params->block))
		return MALFORMED("there are no blocks of %u codes of %u bits", params->block,
				 params->bits);
	if (scales->type != WEFT_CMD_F32)
		return MALFORMED("codes need scales of F32");
	if (present(zeros) && zeros->type != WEFT_CMD_F32 && zeros->type != WEFT_CMD_U8)
		return MALFORMED("the zeros are not F32 or U8");
	blocks = (depth + params->block - 1) / params->block;
	err = check_packed(check, &views[WEIGHTS], 1, (depth * params->bits + 7) / 8, columns);
	err = err ?: check_packed(check, scales, 1, blocks, columns);
	if (err || !present(zeros))
		return err;
	return check_packed(check, zeros, 1,
			    zeros->type == WEFT_CMD_U8 ? (blocks * params->bits + 7) / 8 : blocks,
			    columns);
}

static int check_mixed(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_view *out = &views[OUT], *a = &views[IN], *b = &views[WEIGHTS];
	const struct weft_cmd_mixed *params = check->command->params;
	int err;

	if (params->flags & ~WEFT_MIXED_ROUND_INPUT || params->pad)
		return MALFORMED("a flag is unknown, or the padding is not zero");
	if (out->type != WEFT_CMD_F32)
		return MALFORMED("the output is not F32");
	if (out->rank < 2 || a->rank != out->rank || !same_axes(a, out, out->rank - 1u))
		return MALFORMED("a is not [..., M, K] for an output of [..., M, N]");
	if (b->type == WEFT_CMD_U8)
		err = check_blocks(check, views);
	else if (b->type != WEFT_CMD_F16 && b->type != WEFT_CMD_BF16)
		err = MALFORMED("the weights are not U8, F16 or BF16");
	else if (params->flags || params->bits || params->block || present(&views[BLOCK_SCALES]) ||
		 present(&views[BLOCK_ZEROS]))
		err = MALFORMED("only codes have flags, bits, blocks, scales or zeros");
	else
		err = check_packed(check, b, 1, from_end(a, 1), from_end(out, 1));
	err = err ?: check_depth(check, from_end(a, 1));
	return err ?: check_epilogue(check, views, &params->epilogue);
}

static int check_depthwise(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_conv *params = check->command->params;
	const uint32_t *size = params->window.size;
	uint64_t taps;
	int err;

	err = check_window(check, views, &params->window, &taps);
	if (err)
		return err;
	if (!is_dense4(&views[WEIGHTS], size[0], size[1], size[2], views[OUT].shape[CHANNELS]))
		return MALFORMED("the weights are not [Kd, Kh, Kw, C] and dense");
	return check_epilogue(check, views, &params->epilogue);
}

static int check_pool(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_pool *params = check->command->params;
	uint32_t after = params->pad_after[0] | params->pad_after[1] | params->pad_after[2];
	uint64_t taps;

	if (params->op > WEFT_POOL_MEAN_PADDED)
		return MALFORMED("pooling %u is unknown", params->op);
	if (after > (params->op == WEFT_POOL_MEAN_PADDED ? WEFT_CMD_MAX_DIM : 0))
		return MALFORMED("pad_after is too large, or set without MEAN_PADDED");
	return check_window(check, views, &params->window, &taps);
}

static int check_rows(const struct weft_check *check, const struct weft_cmd_view *views)
{
	if (!views[OUT].rank)
		return MALFORMED("a scalar has no last axis");
	return check_same_shapes(check, views) ?: check_depth(check, from_end(&views[OUT], 1));
}

static int check_softmax(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_softmax *params = check->command->params;

	if (params->flags & ~WEFT_SOFTMAX_LOG || params->pad)
		return MALFORMED("a flag is unknown, or the padding is not zero");
	return check_rows(check, views);
}

static int check_norm(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_norm *params = check->command->params;

	if (params->flags & ~WEFT_NORM_RMS)
		return MALFORMED("a flag is unknown");
	return check_rows(check, views);
}

static int check_attention(const struct weft_check *check, const struct weft_cmd_view *views)
{
	const struct weft_cmd_attention *params = check->command->params;
	const struct weft_cmd_view *out = &views[OUT], *q = &views[1], *k = &views[2];
	const struct weft_cmd_view *v = &views[3], *mask = &views[4];
	uint32_t keys, head;

	if (params->flags & ~WEFT_ATTENTION_ZERO_MASKED)
		return MALFORMED("a flag is unknown");
	if (out->rank < 2 || q->rank != out->rank || !same_axes(q, out, out->rank - 1u))
		return MALFORMED("q is not [..., Lq, D] for an output of [..., Lq, Dv]");
	keys = k->shape[out->rank - 2];
	head = from_end(q, 1);
	if (!is_matrices(k, out, keys, head))
		return MALFORMED("k is not [..., Lk, D]");
	if (!is_matrices(v, out, keys, from_end(out, 1)))
		return MALFORMED("v is not [..., Lk, Dv]");
	if (present(mask) && !is_matrices(mask, out, from_end(out, 2), keys))
		return MALFORMED("the mask is not [..., Lq, Lk]");
	for (const struct weft_cmd_view *end = &views[FIRST_KEY]; end <= &views[END_KEY]; end++)
		if (present(end) && (end->type != WEFT_CMD_I32 || end->rank + 1 != out->rank ||
				     !same_axes(end, out, end->rank)))
			return MALFORMED("the bounds of the keys are not [..., Lq] and I32");

	if (from_end(out, 1) > head)
		head = from_end(out, 1);
	if (head > check->engine->max_head_size)
		return weft_unsupported(check, "the head size is %u, and the engine's limit is %u",
					head, check->engine->max_head_size);
	return check_depth(check, (uint64_t)keys * (head ? head : 1));
}

#define V(operand) (1u << (operand))
#define ZEROS (V(IN_ZERO) | V(WEIGHTS_ZERO))
#define SPAN (V(FIRST_KEY) | V(END_KEY))
#define BLOCKS (V(BLOCK_SCALES) | V(BLOCK_ZEROS))
#define FACTORS (V(IN) | V(WEIGHTS))

static const struct kernel_rules {
	const char *name;
	int (*check)(const struct weft_check *check, const struct weft_cmd_view *views);
	uint32_t nr_views; /* 0: EXPR, whose operands and parameters vary in number */
	uint32_t params_size;
	uint32_t optional; /* this and the rest are masks of operands */
	uint32_t unit;
	uint32_t own_type; /* need not have the output's type */
	uint32_t exempt; /* from the engine's list of types */
} kernel_rules[WEFT_NR_KERNELS] = {
	[WEFT_KERNEL_COPY] = { "COPY", check_same_shapes, 2 },
	[WEFT_KERNEL_EXPR] = { "EXPR", check_same_shapes, .own_type = ~0u },
	[WEFT_KERNEL_REDUCE] = { "REDUCE", check_reduce, 2, sizeof(struct weft_cmd_reduce),
				 .own_type = V(IN), .exempt = V(OUT) },
	[WEFT_KERNEL_GATHER] = { "GATHER", check_gather, 3, .own_type = ~0u, .exempt = V(2) },
	[WEFT_KERNEL_PACK] = { "PACK", check_pack, 2 },
	[WEFT_KERNEL_MATMUL] = { "MATMUL", check_matmul, 5, sizeof(struct weft_cmd_matmul),
				 V(BIAS) | V(ADDEND), V(OUT) | V(ADDEND) },
	[WEFT_KERNEL_CONV] = { "CONV", check_conv, 5, sizeof(struct weft_cmd_conv),
			       V(BIAS) | V(ADDEND), V(OUT) | V(IN) | V(ADDEND) },
	[WEFT_KERNEL_DEPTHWISE] = { "DEPTHWISE", check_depthwise, 5, sizeof(struct weft_cmd_conv),
				    V(BIAS) | V(ADDEND), V(OUT) | V(IN) | V(ADDEND) },
	[WEFT_KERNEL_POOL] = { "POOL", check_pool, 2, sizeof(struct weft_cmd_pool), 0,
			       V(OUT) | V(IN) },
	[WEFT_KERNEL_SOFTMAX] = { "SOFTMAX", check_softmax, 2, sizeof(struct weft_cmd_softmax), 0,
				  V(OUT) | V(IN) },
	[WEFT_KERNEL_NORM] = { "NORM", check_norm, 4, sizeof(struct weft_cmd_norm), V(2) | V(3),
			       V(OUT) | V(IN) },
	[WEFT_KERNEL_ATTENTION] = { "ATTENTION", check_attention, 7,
				    sizeof(struct weft_cmd_attention), V(4) | SPAN,
				    V(OUT) | V(1) | V(2) | V(3), SPAN, SPAN },
	[WEFT_KERNEL_SCATTER] = { "SCATTER", weft_check_scatter, 3, sizeof(struct weft_cmd_scatter),
				  .own_type = V(2), .exempt = V(2) },
	[WEFT_KERNEL_SCAN] = { "SCAN", weft_check_scan, 2, sizeof(struct weft_cmd_scan) },
	[WEFT_KERNEL_SORT] = { "SORT", weft_check_sort, 3, sizeof(struct weft_cmd_sort), V(2),
			       .own_type = V(IN), .exempt = ~V(IN) },
	[WEFT_KERNEL_SUPPRESS] = { "SUPPRESS", weft_check_suppress, 4,
				   sizeof(struct weft_cmd_suppress), .own_type = ~0u,
				   .exempt = ~V(IN) },
	[WEFT_KERNEL_QMATMUL] = { "QMATMUL", check_qmatmul, 8, sizeof(struct weft_cmd_matmul),
				  ~(V(OUT) | FACTORS), V(OUT) | V(ADDEND), FACTORS | ZEROS,
				  ~FACTORS },
	[WEFT_KERNEL_QCONV] = { "QCONV", check_qconv, 8, sizeof(struct weft_cmd_conv),
				~(V(OUT) | FACTORS), V(OUT) | V(IN) | V(ADDEND), FACTORS | ZEROS,
				~FACTORS },
	[WEFT_KERNEL_WINOGRAD] = { "WINOGRAD", check_winograd, 5, sizeof(struct weft_cmd_winograd),
				   V(BIAS) | V(ADDEND), V(OUT) | V(IN) | V(ADDEND) },
	[WEFT_KERNEL_MIXED_MATMUL] = { "MIXED_MATMUL", check_mixed, 7,
				       sizeof(struct weft_cmd_mixed), V(BIAS) | V(ADDEND) | BLOCKS,
				       V(OUT) | V(IN) | V(ADDEND), V(WEIGHTS) | BLOCKS,
				       ~V(WEIGHTS) },
};

/* The rules that the table states. Adds the types that the engine must have to @types. */
static int check_operands(const struct weft_check *check, const struct kernel_rules *rules,
			  uint32_t *types)
{
	const struct weft_cmd_view *views = check->command->views;

	for (uint32_t i = 0; i < check->command->nr_views; i++) {
		const struct weft_cmd_view *view = &views[i];

		if (!present(view)) {
			if (!(rules->optional & V(i)))
				return MALFORMED("operand %u cannot be absent", i);
			continue;
		}
		if (!(rules->own_type & V(i)) && view->type != views[OUT].type)
			return MALFORMED("operand %u does not have the output's type", i);
		if (rules->unit & V(i) && view->rank && !dense_from(view, view->rank - 1u))
			return MALFORMED("the last axis of operand %u does not have stride 1", i);
		if (!(rules->exempt & V(i)))
			*types |= 1u << view->type;
	}
	return 0;
}

static const char *type_name(uint32_t type)
{
	static const char *const names[] = {
		[WEFT_CMD_F32] = "float32",   [WEFT_CMD_U8] = "uint8",	 [WEFT_CMD_I8] = "int8",
		[WEFT_CMD_U16] = "uint16",    [WEFT_CMD_I16] = "int16",	 [WEFT_CMD_I32] = "int32",
		[WEFT_CMD_I64] = "int64",     [WEFT_CMD_BOOL] = "bool",	 [WEFT_CMD_F16] = "float16",
		[WEFT_CMD_F64] = "float64",   [WEFT_CMD_U32] = "uint32", [WEFT_CMD_U64] = "uint64",
		[WEFT_CMD_BF16] = "bfloat16",
	};

	return names[type];
}

int weft_check_kernel(const struct weft_check *check)
{
	const struct weft_command *command = check->command;
	const struct kernel_rules *rules = &kernel_rules[command->kernel];
	uint32_t types = 0;
	int err;

	if (rules->nr_views && command->nr_views != rules->nr_views)
		return MALFORMED("%s takes %u operands, not %u", rules->name, rules->nr_views,
				 command->nr_views);
	if (rules->nr_views && check->params_size != rules->params_size)
		return MALFORMED("%s takes %u bytes of parameters, not %u", rules->name,
				 rules->params_size, check->params_size);
	err = check_operands(check, rules, &types) ?: rules->check(check, command->views);
	if (!err && command->kernel == WEFT_KERNEL_EXPR)
		err = weft_check_steps(check, &types);
	if (err)
		return err;

	types &= ~check->engine->types[command->kernel];
	if (types)
		return weft_unsupported(check, "the %s engine has no %s kernel for %s",
					check->engine->name, rules->name,
					type_name((uint32_t)__builtin_ctz(types)));
	return 0;
}
