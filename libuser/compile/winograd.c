// SPDX-License-Identifier: MIT
/* The pass that gives 3 x 3 convolutions to the WINOGRAD kernel, where that pays. */
#include <math.h>
#include <pthread.h>

#include "compile/passes.h"

/* Costs in operations: of reading a weight from memory, and of transforming an element. */
#define WEIGHT_COST 32
#define TRANSFORM_COST 14
/* The weights grow and the result is less exact, so a small gain is not worth having. */
#define MIN_GAIN 1.15
/* An image of unknown size is taken to shrink as its channels grow, as in most networks. */
#define SIDE_TIMES_CHANNELS 3584
#define LEAST_SIDE 7

/* For sides of 2 and 4: G times itself, which takes a filter's nine taps to each point. */
static float transforms[2][36][9];
static pthread_once_t transforms_once = PTHREAD_ONCE_INIT;

static void fill_transform(float (*transform)[9], const double *points, int size)
{
	double g[6][3] = { 0 };

	for (int i = 0; i < size - 1; i++) {
		g[i][0] = 1;
		for (int other = 0; other < size - 1; other++)
			g[i][0] /= other == i ? 1 : points[i] - points[other];
		g[i][1] = g[i][0] * points[i];
		g[i][2] = g[i][1] * points[i];
	}
	g[size - 1][2] = 1;
	for (int point = 0; point < size * size; point++)
		for (int tap = 0; tap < 9; tap++)
			transform[point][tap] =
				(float)(g[point / size][tap / 3] * g[point % size][tap % 3]);
}

static void fill_transforms(void)
{
	const double near = WEFT_WINOGRAD_NEAR, far = WEFT_WINOGRAD_FAR;

	fill_transform(transforms[0], (const double[]){ 0, 1, -1 }, 4);
	fill_transform(transforms[1], (const double[]){ 0, near, -near, far, -far }, 6);
}

static bool is_candidate(const struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	const struct weft_cmd_window *window = &prim->p.product.command.window;

	return prim->kind == WEFT_PRIM_CONV && !prim->ir->no_winograd && prim->shape.rank == 4 &&
	       weft_prim_has_type(prim, engine->types[WEFT_KERNEL_WINOGRAD]) &&
	       prim->p.product.weights == WEFT_WEIGHTS_PLAIN && prim->p.product.groups == 1 &&
	       prim->inputs[WEFT_WEIGHTS]->constant && window->size[1] == 3 &&
	       window->size[2] == 3 && window->stride[1] == 1 && window->stride[2] == 1;
}

/* Of one image, with patches of @side, or with none if that is 1. */
static double cost_of(const struct weft_prim *conv, double inputs, double outputs, uint32_t side)
{
	double points = (side + 2) * (side + 2), patches = 1, multiplying, streaming;

	for (int i = 1; i < WEFT_WINDOW_AXES; i++) {
		const struct weft_sym *dim = conv->shape.dims[1 + i];
		double dilation = conv->p.product.command.window.dilation[i];
		double length = fmax(SIDE_TIMES_CHANNELS / sqrt(inputs * outputs), LEAST_SIDE);

		if (weft_sym_is_const(dim))
			length = (double)dim->hint;
		else
			dilation = 1;
		patches *= side == 1 ? length :
				       fmin(dilation, length) * ceil(length / (dilation * side));
	}
	multiplying = 2 * points * patches * inputs * outputs;
	streaming = WEIGHT_COST * points * inputs * outputs;
	/* Prefetching hides most of the lesser behind the greater. */
	return fmax(multiplying, streaming) + fmin(multiplying, streaming) / 4 +
	       (side == 1 ? 0 : TRANSFORM_COST * points * patches * (inputs + outputs));
}

/* From ONNX's [Co, Ci, 3, 3] to [1, points, Ci, Co]. */
static struct weft_prim *transform(struct weft_prim *filters, uint32_t side)
{
	int64_t outputs = filters->shape.dims[0]->hint, inputs = filters->shape.dims[1]->hint;
	struct weft_ir *ir = filters->ir;
	int64_t points = (side + 2L) * (side + 2);
	struct weft_prim key = { WEFT_PRIM_DATA, WEFT_FLOAT32,
				 weft_shape_of(ir, (int64_t[]){ points, 9 }, 2),
				 .data = transforms[side == 4] };
	struct weft_shape taps = weft_shape_of(ir, (int64_t[]){ 9, inputs * outputs }, 2);
	struct weft_shape flat = weft_shape_of(ir, (int64_t[]){ points, inputs * outputs }, 2);
	struct weft_shape whole = weft_shape_of(ir, (int64_t[]){ 1, points, inputs, outputs }, 4);
	struct weft_prim *factors[WEFT_PRODUCT_INPUTS] = { 0 };

	pthread_once(&transforms_once, fill_transforms);
	key.p.data.address = (uintptr_t)key.data;
	factors[0] = weft_prim_make(ir, &key);
	filters = weft_prim_transpose(filters, (const uint32_t[]){ 2, 3, 1, 0 });
	factors[WEFT_WEIGHTS] = weft_prim_reshape(filters, &taps);
	return weft_prim_reshape(
		weft_prim_kernel(WEFT_PRIM_MATMUL, &flat, factors, WEFT_PRODUCT_INPUTS, NULL),
		&whole);
}

/* The choice looks at no symbol, so a result never depends on the shapes that came before. */
uint32_t weft_winograd_side(const struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	int64_t inputs, outputs;
	uint32_t side = 0;
	double lanes, least;

	if (!is_candidate(prim, engine))
		return 0;
	/* The lowering has guarded these hints. */
	outputs = prim->inputs[WEFT_WEIGHTS]->shape.dims[0]->hint;
	inputs = prim->inputs[WEFT_WEIGHTS]->shape.dims[1]->hint;
	/* With fewer channels, vectors are partly empty and sums too short. */
	if (inputs < 16 || !outputs || inputs > WEFT_WINOGRAD_MAX_CHANNELS ||
	    outputs > WEFT_WINOGRAD_MAX_CHANNELS)
		return 0;

	/* A vector of outputs costs the same however few of its lanes count. */
	lanes = fmax((double)outputs, engine->panel_width / 2.0);
	least = cost_of(prim, (double)inputs, lanes, 1) / MIN_GAIN;
	for (uint32_t each = 2; each <= 4; each += 2) {
		double cost = cost_of(prim, (double)inputs, lanes, each);

		if (cost < least) {
			least = cost;
			side = each;
		}
	}
	return side;
}

struct weft_prim *weft_choose_winograd(struct weft_prim *prim,
				       const struct weft_engine_desc *engine)
{
	uint32_t side = weft_winograd_side(prim, engine);
	struct weft_prim *operands[WEFT_PRODUCT_INPUTS];
	union weft_params params = prim->p;

	if (!side)
		return NULL;
	for (uint32_t i = 0; i < WEFT_PRODUCT_INPUTS; i++)
		operands[i] = prim->inputs[i];
	operands[WEFT_WEIGHTS] =
		weft_pack_weights(transform(prim->inputs[WEFT_WEIGHTS], side), engine);
	params.product.weights = side == 2 ? WEFT_WEIGHTS_WINOGRAD_2 : WEFT_WEIGHTS_WINOGRAD_4;
	return weft_prim_vary(prim, operands, &params);
}
