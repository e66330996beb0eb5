// SPDX-License-Identifier: MIT
/* What weft_cmd.h says of PACK to ATTENTION and the quantised products, in double. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "case_build.h"

/* The error allowed in F32 arithmetic, relative to the magnitude of the terms that it combines. */
#define SLACK (8 * FLT_EPSILON)
/* In F64 the reference is no more exact than the engine. */
#define SLACK_F64 (256 * DBL_EPSILON)

/* The further operands of QMATMUL and QCONV. */
enum {
	A_ZERO = 5,
	B_ZERO,
	SCALE
};

struct operands {
	const struct kernel_case *kc;
	const struct weft_cmd_view *views;
	double *data[WEFT_CMD_MAX_VIEWS]; /* dense copies; NULL if absent */
	double *filters; /* WINOGRAD's, by output, tap and input */
};

struct sum {
	double value;
	double magnitude;
};

static void add(struct sum *sum, double term)
{
	sum->value += term;
	sum->magnitude += isfinite(term) ? fabs(term) : 0;
}

/* Until fit() has seen it, the tolerance is that magnitude. */
static struct expected about(double value, double magnitude)
{
	return (struct expected){ { .f = value }, isfinite(magnitude) ? magnitude : 0 };
}

/* An engine may flush denormals. */
static void fit(struct expected *expected, uint32_t type)
{
	expected->value = element_fit(type, expected->value);
	expected->tolerance = type == WEFT_CMD_F64 ? SLACK_F64 * expected->tolerance + DBL_MIN :
						     SLACK * expected->tolerance + FLT_MIN;
}

static double real(uint32_t bits)
{
	return element_from_bits(WEFT_CMD_F32, bits).f;
}

static uint64_t from_end(const struct weft_cmd_view *view, uint32_t back)
{
	return view->shape[view->rank - back];
}

static double max_or_nan(double a, double b)
{
	return isunordered(a, b) ? NAN : fmax(a, b);
}

static void pack(struct kernel_case *kc)
{
	const struct weft_cmd_view *in = &kc->views[1];
	uint64_t count = view_elements(in), cols = from_end(in, 1);

	for (uint64_t i = 0; i < count; i++) {
		uint64_t depth = count / cols / in->shape[0];
		uint64_t to = packed_position(kc, kc->views, i / cols / depth, i / cols % depth,
					      i % cols);

		kc->expected[to].value.u = case_bits(kc, 1, i);
	}
}

static double packed_weight(const struct operands *o, uint64_t group, uint64_t k, uint64_t col)
{
	return o->data[2][packed_position(o->kc, &o->views[2], group, k, col)];
}

static double zero_point(const struct operands *o, uint32_t index, uint64_t position)
{
	return o->data[index] ? o->data[index][position] : 0;
}

static struct expected finish(const struct operands *o, const struct weft_cmd_epilogue *epilogue,
			      struct sum sum, uint64_t at)
{
	double x;

	if (o->views[0].type == WEFT_CMD_I32)
		return (struct expected){ { .i = (int64_t)sum.value } };
	if (o->data[SCALE]) {
		sum.value *= o->data[SCALE][at % from_end(&o->views[0], 1)];
		sum.magnitude = fabs(sum.value);
	}
	if (o->data[3])
		add(&sum, o->data[3][at % from_end(&o->views[0], 1)]);
	if (o->data[4])
		add(&sum, o->data[4][at]);
	x = sum.value;
	if (epilogue->activation == WEFT_ACTIVATION_CLAMP && !isnan(x))
		x = fmin(fmax(x, real(epilogue->alpha)), real(epilogue->beta));
	if (epilogue->activation == WEFT_ACTIVATION_GELU)
		x = x * (1 + erf(x / sqrt(2))) / 2;
	if (epilogue->activation == WEFT_ACTIVATION_GELU_TANH)
		x = x * (1 + tanh(sqrt(2 / M_PI) * (x + 0.044715 * pow(x, 3)))) / 2;
	if (epilogue->activation == WEFT_ACTIVATION_LEAKY && x < 0)
		x *= real(epilogue->alpha);
	if (epilogue->activation == WEFT_ACTIVATION_SWISH)
		x *= (1 + tanh(real(epilogue->alpha) * x / 2)) / 2;
	if (epilogue->activation == WEFT_ACTIVATION_HARD_SWISH)
		x *= fmin(fmax(real(epilogue->alpha) * x + real(epilogue->beta), 0), 1);
	return about(x, sum.magnitude);
}

/* A chain of n roundings that all go one way, as a broadcast makes them, grows with n. */
static struct sum allow_for_depth(struct sum sum, uint64_t depth)
{
	sum.magnitude *= 1 + sqrt((double)depth) / 4;
	return sum;
}

/* A double would lose the low bits of these sums. */
static struct expected integer_matmul(const struct kernel_case *kc, uint64_t at)
{
	uint64_t cols = from_end(&kc->views[0], 1), depth = from_end(&kc->views[1], 1), sum = 0;
	uint64_t row = at / cols, col = at % cols, batch = row / from_end(&kc->views[0], 2);

	for (uint64_t k = 0; k < depth; k++) {
		uint64_t b = kc->params.matmul.flags & WEFT_MATMUL_PACKED ?
				     packed_position(kc, &kc->views[2], 0, k, col) :
				     (batch * depth + k) * cols + col;

		sum += case_bits(kc, 1, row * depth + k) * case_bits(kc, 2, b);
	}
	for (uint32_t i = 3; i <= 4; i++)
		sum += kc->views[i].type ? case_bits(kc, i, i == 3 ? col : at) : 0;
	return (struct expected){ { .u = sum } };
}

static struct expected matmul(const struct operands *o, uint64_t at)
{
	const struct weft_cmd_matmul *params = &o->kc->params.matmul;
	uint64_t cols = from_end(&o->views[0], 1), depth = from_end(&o->views[1], 1);
	uint64_t row = at / cols, col = at % cols, batch = row / from_end(&o->views[0], 2);
	struct sum sum = { 0 };

	if (o->kc->kernel == WEFT_KERNEL_MATMUL && !element_is_float(o->views[0].type))
		return integer_matmul(o->kc, at);
	for (uint64_t k = 0; k < depth; k++) {
		double b = params->flags & WEFT_MATMUL_PACKED ?
				   packed_weight(o, 0, k, col) :
				   o->data[2][(batch * depth + k) * cols + col];

		add(&sum, (o->data[1][row * depth + k] - zero_point(o, A_ZERO, row)) *
				  (b - zero_point(o, B_ZERO, batch * cols + col)));
	}
	return finish(o, &params->epilogue, allow_for_depth(sum, depth), at);
}

static uint64_t count_taps(const struct weft_cmd_window *window)
{
	return (uint64_t)window->size[0] * window->size[1] * window->size[2];
}

/*
 * The channels under a tap of an output pixel, or NULL if it is padding. @counts tells whether it
 * comes before the end of the input and its @pad_after.
 */
static const double *read_tap(const struct operands *o, const struct weft_cmd_window *window,
			      uint32_t pixel, uint32_t tap, const uint32_t *pad_after, bool *counts)
{
	const uint32_t *out = o->views[0].shape, *in = o->views[1].shape;
	uint64_t offset = 0, step = in[4];
	bool inside = true;

	*counts = true;
	for (int i = 2; i >= 0; i--) {
		int64_t at = (int64_t)(pixel % out[1 + i]) * window->stride[i] +
			     (int64_t)(tap % window->size[i]) * window->dilation[i] -
			     window->pad_before[i];

		inside = inside && at >= 0 && at < in[1 + i];
		*counts = *counts && at < (int64_t)in[1 + i] + pad_after[i];
		offset += at * step;
		step *= in[1 + i];
		pixel /= out[1 + i];
		tap /= window->size[i];
	}
	return inside ? o->data[1] + pixel * step + offset : NULL;
}

static struct expected conv(const struct operands *o, uint64_t at)
{
	static const uint32_t no_padding[3];
	const struct weft_cmd_conv *params = &o->kc->params.conv;
	bool depthwise = o->kc->kernel == WEFT_KERNEL_DEPTHWISE, counts;
	uint64_t channels = o->views[0].shape[4], taps = count_taps(&params->window);
	uint64_t groups = depthwise ? channels : o->views[2].shape[0];
	uint64_t inputs = o->views[1].shape[4] / groups, outputs = channels / groups;
	uint64_t channel = at % channels, group = channel / outputs, col = at % outputs;
	struct sum sum = { 0 };

	for (uint64_t tap = 0; tap < taps; tap++) {
		const double *in =
			read_tap(o, &params->window, at / channels, tap, no_padding, &counts);

		for (uint64_t i = 0; i < inputs; i++) {
			double weight = depthwise ? o->data[2][tap * channels + group] :
						    packed_weight(o, group, tap * inputs + i, col);

			add(&sum, (in ? in[group * inputs + i] - zero_point(o, A_ZERO, 0) : 0) *
					  (weight - zero_point(o, B_ZERO, channel)));
		}
	}
	return finish(o, &params->epilogue, allow_for_depth(sum, taps * inputs), at);
}

/*
 * The weights hold the filter's polynomial at each point, and the points' rows of B' are
 * Lagrange's basis, so they give back its taps.
 */
static double *recover_filters(const struct operands *o)
{
	uint32_t outputs = o->views[0].shape[4], inputs = o->views[1].shape[4];
	uint32_t side = o->kc->params.winograd.side, size = side + 2;
	const struct winograd_matrices matrices = winograd_matrices(side);
	double *filters = case_alloc(sizeof(double) * outputs * 9 * inputs);

	for (uint32_t at = 0; at < outputs * 9 * inputs; at++) {
		uint32_t i = at % inputs, tap = at / inputs % 9, col = at / inputs / 9;

		filters[at] = 0;
		for (uint32_t y = 0; y < size - 1; y++)
			for (uint32_t x = 0; x < size - 1; x++)
				filters[at] +=
					matrices.input[y][tap / 3] * matrices.input[x][tap % 3] *
					packed_weight(o, 0, (y * size + x) * inputs + i, col);
	}
	return filters;
}

/* The sum is CONV's, with no patch in it. */
static struct expected winograd(const struct operands *o, uint64_t at)
{
	static const uint32_t no_padding[3];
	const struct weft_cmd_winograd *params = &o->kc->params.winograd;
	uint64_t outputs = o->views[0].shape[4], inputs = o->views[1].shape[4];
	const double *weight = o->filters + at % outputs * 9 * inputs;
	struct sum sum = { 0 };
	double filter_size = 0;

	for (uint64_t tap = 0; tap < 9; tap++) {
		bool counts;
		const double *in =
			read_tap(o, &params->conv.window, at / outputs, tap, no_padding, &counts);

		for (uint64_t i = 0; i < inputs; i++, weight++) {
			sum.value += in ? in[i] * *weight : 0;
			filter_size += fabs(*weight);
		}
	}
	/* Every input of the patch, each at most 1, has a part in the rounding. */
	sum.magnitude = filter_size * params->side;
	return finish(o, &params->conv.epilogue, sum, at);
}

static struct expected pool(const struct operands *o, uint64_t at)
{
	const struct weft_cmd_pool *params = &o->kc->params.pool;
	uint64_t channels = o->views[0].shape[4];
	double max = -INFINITY, divisor = 0;
	struct sum sum = { 0 };

	for (uint64_t tap = 0; tap < count_taps(&params->window); tap++) {
		bool counts;
		const double *in = read_tap(o, &params->window, at / channels, tap,
					    params->pad_after, &counts);

		if (in) {
			max = max_or_nan(max, in[at % channels]);
			add(&sum, in[at % channels]);
		}
		divisor += params->op == WEFT_POOL_MEAN_PADDED ? counts : in != NULL;
	}
	if (params->op == WEFT_POOL_MAX)
		return about(max, 0);
	sum = allow_for_depth(sum, count_taps(&params->window));
	return divisor ? about(sum.value / divisor, sum.magnitude / divisor) : about(0, 0);
}

/* Gives the greatest of a row, and the sum of the exponentials relative to that. */
static double sum_exp(const double *x, uint64_t length, double *max)
{
	double sum = 0;

	*max = -INFINITY;
	for (uint64_t i = 0; i < length; i++)
		*max = max_or_nan(*max, x[i]);
	for (uint64_t i = 0; i < length; i++)
		sum += exp(x[i] - *max);
	return sum;
}

/* Element @k of a column of the packed view @index, whose bytes hold codes. */
static double mixed_element(const struct operands *o, uint32_t index, uint64_t k, uint64_t col)
{
	uint32_t bits = o->views[index].type == WEFT_CMD_U8 ? o->kc->params.mixed.bits : 8;
	double x = o->data[index][packed_position(o->kc, &o->views[index], 0, k * bits / 8, col)];

	return bits == 8 ? x : (uint32_t)x >> (k % 2 * 4) & 15;
}

/* The cases that allow rounding have inputs that it leaves as they are. */
static struct expected mixed_matmul(const struct operands *o, uint64_t at)
{
	const struct weft_cmd_mixed *params = &o->kc->params.mixed;
	uint64_t cols = from_end(&o->views[0], 1), depth = from_end(&o->views[1], 1);
	const double *a = o->data[1] + at / cols * depth;
	struct sum sum = { 0 };

	for (uint64_t k = 0; k < depth; k++) {
		double scale = 1, zero = 0;

		if (params->bits) {
			scale = mixed_element(o, 5, k / params->block, at % cols);
			zero = o->data[6] ? mixed_element(o, 6, k / params->block, at % cols) :
					    1 << (params->bits - 1);
			add(&sum, -a[k] * zero * scale);
		}
		add(&sum, a[k] * mixed_element(o, 2, k, at % cols) * scale);
	}
	return finish(o, &params->epilogue, allow_for_depth(sum, depth), at);
}

static void softmax(const struct operands *o, uint64_t first, uint64_t length)
{
	const double *x = o->data[1] + first;
	double max, sum = sum_exp(x, length, &max);

	for (uint64_t i = 0; i < length; i++) {
		double y = x[i] - max - log(sum), magnitude = 2 + fabs(y);

		if (o->kc->params.softmax.flags & WEFT_SOFTMAX_LOG)
			o->kc->expected[first + i] = about(y, magnitude);
		else
			o->kc->expected[first + i] = about(exp(y), exp(y) * magnitude);
	}
}

static void norm(const struct operands *o, uint64_t first, uint64_t length)
{
	const struct weft_cmd_norm *params = &o->kc->params.norm;
	const double *x = o->data[1] + first;
	double mean, variance = 0, deviation, drift;
	struct sum sum = { 0 };

	for (uint64_t i = 0; i < length && !(params->flags & WEFT_NORM_RMS); i++)
		add(&sum, x[i] / (double)length);
	mean = sum.value;
	for (uint64_t i = 0; i < length; i++)
		variance += (x[i] - mean) * (x[i] - mean) / (double)length;
	deviation = sqrt(variance + real(params->epsilon));
	/* What the rounding of the mean does to the result. */
	drift = sum.magnitude / deviation;

	for (uint64_t i = 0; i < length; i++) {
		double scale = o->data[2] ? o->data[2][first + i] : 1;
		double bias = o->data[3] ? o->data[3][first + i] : 0;
		double y = (x[i] - mean) / deviation * scale;

		o->kc->expected[first + i] =
			about(y + bias, fabs(y) + fabs(bias) + drift * fabs(scale));
	}
}

static void attention(const struct operands *o, uint64_t first, uint64_t value_size)
{
	const struct weft_cmd_attention *params = &o->kc->params.attention;
	uint64_t query = first / value_size, head = query / from_end(&o->views[0], 2);
	uint64_t keys = from_end(&o->views[2], 2), size = from_end(&o->views[2], 1);
	const double *q = o->data[1] + query * size, *k = o->data[2] + head * keys * size;
	const double *v = o->data[3] + head * keys * value_size;
	double *scores = case_alloc(keys * sizeof(*scores)), max, sum, magnitude = 0;
	double from = o->data[5] ? o->data[5][query] : 0;
	double end = o->data[6] ? o->data[6][query] : INFINITY;

	for (uint64_t key = 0; key < keys; key++) {
		struct sum dot = { 0 };

		for (uint64_t i = 0; i < size; i++)
			add(&dot, q[i] * k[key * size + i]);
		/* Rounded, so that a huge mask swallows the product as it does in F32. */
		scores[key] = (float)(dot.value * real(params->scale) +
				      (o->data[4] ? o->data[4][query * keys + key] : 0));
		if ((double)key < from || (double)key >= end)
			scores[key] = -INFINITY;
		magnitude = fmax(magnitude, dot.magnitude * fabs(real(params->scale)));
	}
	sum = sum_exp(scores, keys, &max);
	if (!isfinite(max) && params->flags & WEFT_ATTENTION_ZERO_MASKED)
		keys = 0;
	for (uint64_t key = 0; key < keys; key++)
		scores[key] = exp(scores[key] - max) / sum;

	for (uint64_t i = 0; i < value_size; i++) {
		struct sum out = { 0 };

		for (uint64_t key = 0; key < keys; key++) {
			bool seen = (double)key >= from && (double)key < end;

			add(&out, scores[key] * (seen ? v[key * value_size + i] : 0));
		}
		out = allow_for_depth(out, keys);
		o->kc->expected[first + i] = about(out.value, out.magnitude * (2 + magnitude / 4));
	}
	free(scores);
}

void reference_float(struct kernel_case *kc)
{
	static const struct {
		struct expected (*element)(const struct operands *o, uint64_t at);
		void (*row)(const struct operands *o, uint64_t first, uint64_t length);
	} kernels[WEFT_NR_KERNELS] = {
		[WEFT_KERNEL_MATMUL] = { matmul },
		[WEFT_KERNEL_CONV] = { conv },
		[WEFT_KERNEL_DEPTHWISE] = { conv },
		[WEFT_KERNEL_POOL] = { pool },
		[WEFT_KERNEL_SOFTMAX] = { .row = softmax },
		[WEFT_KERNEL_NORM] = { .row = norm },
		[WEFT_KERNEL_ATTENTION] = { .row = attention },
		[WEFT_KERNEL_QMATMUL] = { matmul },
		[WEFT_KERNEL_QCONV] = { conv },
		[WEFT_KERNEL_MIXED_MATMUL] = { mixed_matmul },
		[WEFT_KERNEL_WINOGRAD] = { winograd },
	};
	uint64_t count = view_elements(&kc->views[0]), length = from_end(&kc->views[0], 1);
	struct operands o = { .kc = kc, .views = kc->views };

	if (kc->kernel == WEFT_KERNEL_PACK) {
		pack(kc);
		return;
	}
	for (uint32_t i = 1; i < kc->nr_views; i++) {
		uint64_t elements = view_elements(&kc->views[i]);

		if (kc->views[i].type == WEFT_CMD_ABSENT)
			continue;
		o.data[i] = case_alloc(elements * sizeof(double));
		for (uint64_t at = 0; at < elements; at++) {
			union element x = case_element(kc, i, at);

			o.data[i][at] = element_is_float(kc->views[i].type) ? x.f : (double)x.i;
		}
	}
	if (kc->kernel == WEFT_KERNEL_WINOGRAD && o.data[2])
		o.filters = recover_filters(&o);
	for (uint64_t at = 0; at < count; at++) {
		if (kernels[kc->kernel].element)
			kc->expected[at] = kernels[kc->kernel].element(&o, at);
		else if (kernels[kc->kernel].row && at % length == 0)
			kernels[kc->kernel].row(&o, at, length);
	}
	for (uint64_t at = 0; at < count && element_is_float(kc->views[0].type); at++)
		fit(&kc->expected[at], kc->views[0].type);
	for (uint32_t i = 1; i < kc->nr_views; i++)
		free(o.data[i]);
	free(o.filters);
}
