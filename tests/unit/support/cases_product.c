// SPDX-License-Identifier: MIT
/* Cases for PACK, the products, and POOL. */
#include <math.h>
#include <string.h>

#include "case_build.h"

#define HUGE_DIM WEFT_CMD_MAX_DIM

static enum fill draw_fill(struct kernel_case *kc)
{
	if (kc->kernel == WEFT_KERNEL_WINOGRAD)
		return FILL_PLAIN;
	return case_one_in(kc, 10) ? FILL_SPOILT : FILL_PLAIN;
}

static bool is_quantised(const struct kernel_case *kc)
{
	return kc->kernel == WEFT_KERNEL_QMATMUL || kc->kernel == WEFT_KERNEL_QCONV;
}

/* The type of an input or of the weights. */
static uint32_t factor_type(struct kernel_case *kc)
{
	if (!is_quantised(kc))
		return kc->type;
	return case_one_in(kc, 2) ? WEFT_CMD_U8 : WEFT_CMD_I8;
}

uint64_t packed_position(const struct kernel_case *kc, const struct weft_cmd_view *view,
			 uint64_t group, uint32_t k, uint32_t col)
{
	uint32_t width = kc->desc->panel_width, together = view->shape[3] / width;
	uint64_t row = (group * view->shape[1] + col / width) * view->shape[2] + k / together;

	return row * view->shape[3] + col % width * together + k % together;
}

/* Draws as many random numbers whatever the panel's width, so every engine gets the same case. */
void case_add_packed(struct kernel_case *kc, uint32_t type, uint32_t groups, uint32_t depth,
		     uint32_t cols)
{
	uint32_t width = kc->desc->panel_width, panels = (cols + width - 1) / width;
	uint32_t index = kc->nr_views;
	uint32_t together = weft_cmd_type_size(type) == 1 ? kc->desc->byte_depth : 1;
	uint64_t random = kc->random;

	case_add(kc, type,
		 SHAPE(groups, panels, (depth + together - 1) / together, width * together), 0,
		 FILL_PLAIN);
	kc->random = random;
	if (!index)
		return;
	memset(kc->slots[index].data, 0, kc->slots[index].size);
	for (uint64_t i = 0; i < (uint64_t)groups * depth * cols; i++)
		case_set_bits(kc, index,
			      packed_position(kc, &kc->views[index], i / cols / depth,
					      i / cols % depth, i % cols),
			      case_value(kc, type, FILL_PLAIN));
}

static void add_panels(struct kernel_case *kc, uint32_t groups, uint32_t depth, uint32_t cols)
{
	case_add_packed(kc, factor_type(kc), groups, depth, cols);
}

static void pack_random(struct kernel_case *kc, uint32_t number)
{
	struct shape middle = case_shape(kc, 1 + number % 6, number % 4 ? 60 : 600);
	struct shape in = SHAPE(case_length(kc, 3));
	uint32_t depth = 1, cols = case_length(kc, number % 4 == 1 ? 600 : 70);

	for (uint32_t i = 0; i < middle.rank; i++) {
		in = shape_append(in, middle.dims[i]);
		depth *= middle.dims[i];
	}
	add_panels(kc, in.dims[0], depth, cols);
	case_add(kc, kc->type, shape_append(in, cols), case_layout(kc), FILL_EDGES);
}

void case_add_epilogue(struct kernel_case *kc, struct weft_cmd_epilogue *epilogue, struct shape out)
{
	static const float bounds[][2] = { { 0, INFINITY }, { -0.5f, 0.75f }, { 1, -1 } };

	if (is_quantised(kc) && kc->type == WEFT_CMD_I32) {
		case_add_absent(kc);
		case_add_absent(kc);
		return;
	}
	if (element_is_float(kc->type))
		epilogue->activation = case_between(kc, WEFT_ACTIVATION_NONE, WEFT_ACTIVATION_GELU);
	/* A third of the cases share the long ones. */
	if (epilogue->activation == WEFT_ACTIVATION_GELU)
		epilogue->activation =
			case_between(kc, WEFT_ACTIVATION_GELU, WEFT_ACTIVATION_HARD_SWISH);
	if (epilogue->activation >= WEFT_ACTIVATION_LEAKY)
		epilogue->alpha = f32_bits(case_one_in(kc, 4) ? -0.25f : 0.2f);
	if (epilogue->activation == WEFT_ACTIVATION_HARD_SWISH)
		epilogue->beta = f32_bits(0.5f);
	if (epilogue->activation == WEFT_ACTIVATION_CLAMP) {
		const float *pair = bounds[case_one_in(kc, 10) ? 2 : case_between(kc, 0, 1)];

		epilogue->alpha = f32_bits(pair[0]);
		epilogue->beta = f32_bits(pair[1]);
	}
	if (case_one_in(kc, 3))
		case_add_absent(kc);
	else
		case_add(kc, kc->type, SHAPE(out.dims[out.rank - 1]), 0, FILL_PLAIN);
	if (case_one_in(kc, 3))
		case_add_absent(kc);
	else if (case_one_in(kc, 2))
		case_add_output_again(kc, FILL_PLAIN);
	else
		case_add(kc, kc->type, out, case_layout(kc) | LAYOUT_UNIT, FILL_SPOILT);
}

static void add_quantisation(struct kernel_case *kc, struct shape a_zero, struct shape b_zero)
{
	uint32_t cols = b_zero.dims[b_zero.rank - 1], scale;

	for (uint32_t i = 1; i <= 2; i++) {
		if (case_one_in(kc, 4))
			case_add_absent(kc);
		else
			case_add(kc, kc->views[i].type, i == 1 ? a_zero : b_zero,
				 case_one_in(kc, 2) ? LAYOUT_BROADCAST : case_layout(kc),
				 FILL_EDGES);
	}
	if (kc->type == WEFT_CMD_I32) {
		case_add_absent(kc);
		return;
	}
	scale = kc->nr_views;
	case_add(kc, WEFT_CMD_F32, SHAPE(cols), 0, FILL_PLAIN);
	for (uint32_t i = 0; i < cols; i++)
		case_set_bits(kc, scale, i, f32_bits((float)case_element(kc, scale, i).f / 20000));
}

static void add_matmul(struct kernel_case *kc, struct shape batch, const uint32_t *mkn, bool packed,
		       enum layout a, enum layout b)
{
	struct shape rows = shape_append(batch, mkn[0]), out = shape_append(rows, mkn[2]);

	kc->params.matmul.flags = packed ? WEFT_MATMUL_PACKED : 0;
	kc->params_size = sizeof(kc->params.matmul);
	case_add(kc, kc->type, out, case_layout(kc) | LAYOUT_UNIT, 0);
	case_add(kc, factor_type(kc), shape_append(rows, mkn[1]), a, draw_fill(kc));
	if (packed)
		add_panels(kc, 1, mkn[1], mkn[2]);
	else
		case_add(kc, factor_type(kc), shape_append(shape_append(batch, mkn[1]), mkn[2]), b,
			 draw_fill(kc));
	case_add_epilogue(kc, &kc->params.matmul.epilogue, out);
	if (is_quantised(kc))
		add_quantisation(kc, rows, shape_append(batch, mkn[2]));
}

static const uint32_t matmul_sizes[][3] = {
	{ 1, 1, 1 },	 { 5, 0, 19 },	  { 1, 384, 200 },  { 16, 96, 128 },
	{ 49, 600, 33 }, { 200, 9, 64 },  { 3, 17, 1100 },  { 7, 2500, 16 },
	{ 97, 40, 130 }, { 2, 20001, 1 }, { 250, 72, 252 }, { 129, 3, 4130 },
};

/* Each size packed, plain, with A transposed and with B transposed. */
static void matmul_fixed(struct kernel_case *kc, uint32_t number)
{
	uint32_t form = number % 4;

	add_matmul(kc, (struct shape){ 0 }, matmul_sizes[number / 4], form == 0,
		   form == 2 ? LAYOUT_TRANSPOSED : 0, form == 3 ? LAYOUT_TRANSPOSED : 0);
}

/* Every remainder of rows, against whole and partial panels. */
static void matmul_edges(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t cols[] = { 4, 8, 16, 48, 37 };
	const uint32_t mkn[] = { 1 + number / COUNT_OF(cols), 11, cols[number % COUNT_OF(cols)] };

	add_matmul(kc, (struct shape){ 0 }, mkn, true, 0, 0);
}

/* Enough rows for two panels at once, in tiles of each height, with and without a panel over. */
static void matmul_pairs(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t rows[] = { 19, 23, 25 }, cols[] = { 64, 96, 100, 128, 161 };
	const uint32_t mkn[] = { rows[number % COUNT_OF(rows)], number < 2 ? 1031 : 11,
				 cols[number % COUNT_OF(cols)] };

	add_matmul(kc, (struct shape){ 0 }, mkn, number % 2, 0, 0);
}

static void matmul_random(struct kernel_case *kc, uint32_t number)
{
	struct shape batch = case_shape(kc, number % 7, 6), mkn = case_shape(kc, 3, 30000);
	enum layout a = case_layout(kc), b = case_layout(kc);

	add_matmul(kc, batch, mkn.dims, number % 2, a, b);
}

/* Sums that are too long for a whole panel at once. */
static void matmul_deep(struct kernel_case *kc, uint32_t number)
{
	add_matmul(kc, (struct shape){ 0 }, (uint32_t[]){ 1, 65537, 2 }, number, 0, 0);
}

/* Every pair of types at their limits, where products saturate 16 bits and sums wrap 32. */
static void qmatmul_limits(struct kernel_case *kc, uint32_t number)
{
	const uint32_t mkn[] = { 2, number < 32 ? 70 : 40000, 2 };

	add_matmul(kc, (struct shape){ 0 }, mkn, false, 0, 0);
	for (uint32_t i = 1; i <= 2; i++, number /= 4) {
		uint32_t type = number & 1 ? WEFT_CMD_I8 : WEFT_CMD_U8, zero = i + 4;
		uint8_t limit = (number & 1 ? 0x80 : 0) - !!(number & 2);

		kc->views[i].type = type;
		memset(kc->slots[i].data, limit, kc->slots[i].size);
		if (kc->views[zero].type == WEFT_CMD_ABSENT)
			continue;
		kc->views[zero].type = type;
		memset(kc->slots[zero].data, ~limit, kc->slots[zero].size);
	}
}

/* Small weights and a few large ones, whose neighbours bring them to the very edge of 16 bits. */
static void qmatmul_outliers(struct kernel_case *kc, uint32_t number)
{
	const uint32_t mkn[] = { 6, 600, 20 };

	add_matmul(kc, (struct shape){ 0 }, mkn, false, 0, 0);
	memset(kc->slots[1].data, kc->views[1].type == WEFT_CMD_U8 ? 0xff : 0x7f,
	       kc->slots[1].size);
	for (uint64_t i = 0; i < view_elements(&kc->views[2]); i++) {
		uint32_t size = case_one_in(kc, 200) ? 65 : case_between(kc, 63, 64);

		case_set_bits(kc, 2, i,
			      (number % 2 ? size : -size) +
				      (kc->views[2].type == WEFT_CMD_U8 ? 0x80 : 0));
	}
}

/* One spatial axis. */
struct sweep {
	uint32_t in, out, size, stride, dilation, pad;
};

struct geometry {
	uint32_t batch, groups, in_channels, out_channels; /* channels of one group */
	struct sweep h, w, d;
	uint32_t unused; /* channels that follow each pixel of the input, and are not in its view */
};

static const struct geometry geometries[] = {
	/* A stem, 1x1, strided 1x1, 3x3 on a small image, and 3x3 deeper than a block. */
	{ 1, 1, 3, 32, { 18, 9, 7, 2, 1, 3 }, { 30, 15, 7, 2, 1, 3 } },
	{ 2, 1, 24, 48, { 9, 9, 1, 1, 1, 0 }, { 9, 9, 1, 1, 1, 0 } },
	{ 1, 1, 40, 16, { 9, 5, 1, 2, 1, 0 }, { 9, 5, 1, 2, 1, 0 } },
	{ 1, 1, 64, 32, { 7, 7, 3, 1, 1, 1 }, { 7, 7, 3, 1, 1, 1 } },
	{ 1, 1, 1100, 5, { 2, 2, 3, 1, 1, 1 }, { 3, 3, 3, 1, 1, 1 } },
	/* Enough for a GPU's largest tiles. */
	{ 1, 1, 8, 124, { 15, 15, 3, 1, 1, 1 }, { 33, 17, 3, 2, 1, 1 } },
	/* Many groups, patches, a volume, and windows of many taps. */
	{ 1, 8, 4, 4, { 11, 11, 3, 1, 1, 1 }, { 11, 11, 3, 1, 1, 1 } },
	{ 1, 1, 3, 20, { 32, 2, 16, 16, 1, 0 }, { 48, 3, 16, 16, 1, 0 } },
	{ 1, 2, 3, 9, { 4, 4, 3, 1, 1, 1 }, { 5, 3, 2, 2, 2, 1 }, { 4, 3, 3, 1, 1, 1 } },
	{ 1, 1, 33, 3, { 9, 3, 9, 1, 1, 1 }, { 10, 4, 9, 1, 1, 1 } },
	{ 1, 1, 5, 7, { 1, 1, 1, 1, 1, 0 }, { 300, 12, 251, 20, 1, 125 } },
	/* For DEPTHWISE: wide windows over several rectangles, and many channels. */
	{ 1, 1, 19, 2, { 2, 2, 3, 1, 1, 1 }, { 139, 139, 5, 1, 1, 2 } },
	{ 1, 1, 200, 1, { 4, 2, 3, 2, 1, 1 }, { 9, 5, 3, 2, 1, 1 } },
	{ 1, 1, 3, 1, { 35, 18, 7, 2, 1, 3 }, { 31, 20, 7, 2, 1, 9 } },
	{ 2, 1, 16, 1, { 3, 3, 5, 1, 1, 2 }, { 13, 13, 5, 1, 1, 2 } },
	{ 1, 1, 16, 1, { 3, 2, 2, 2, 1, 1 }, { 17, 7, 5, 2, 1, 0 } },
	{ 1, 1, 16, 1, { 2, 2, 7, 1, 1, 3 }, { 15, 15, 7, 1, 1, 3 } },
	/* Taps that are padding for every pixel, or for a whole block of them. */
	{ 1, 1, 300, 17, { 3, 3, 3, 1, 4, 4 }, { 4, 4, 3, 1, 3, 3 } },
	{ 2, 2, 3, 2, { 20, 20, 3, 1, 13, 13 }, { 12, 12, 3, 1, 12, 12 } },
	/* Nothing to read. */
	{ 1, 1, 0, 5, { 3, 3, 3, 1, 1, 1 }, { 3, 3, 3, 1, 1, 1 } },
	{ 1, 1, 3, 5, { 0, 2, 3, 1, 1, 1 }, { 3, 3, 3, 1, 1, 1 } },
	/* The largest fields, with a tap here and there still inside. */
	{ 1,
	  1,
	  3,
	  5,
	  { 2, 3, 2, HUGE_DIM, HUGE_DIM, HUGE_DIM },
	  { 4, 4, 3, HUGE_DIM, 1, HUGE_DIM } },
	{ 2, 1, 2, 3, { 1, 2, 3, 1, HUGE_DIM, HUGE_DIM }, { 1, 40, 2, HUGE_DIM, HUGE_DIM, 0 } },
};

static struct sweep draw_sweep(struct kernel_case *kc, uint32_t limit)
{
	struct sweep sweep = { .in = case_length(kc, limit) };

	sweep.size = case_between(kc, 1, 4);
	sweep.stride = case_one_in(kc, 2) ? 1 : case_between(kc, 1, 3);
	sweep.dilation = case_one_in(kc, 4) ? case_between(kc, 2, 3) : 1;
	sweep.pad = case_between(kc, 0, sweep.size);
	sweep.out = sweep.in / sweep.stride + case_between(kc, 0, 1);
	return sweep;
}

/*
 * Pixels of 24 bytes, or rows of 72, with windows and taps two apart. Every step is then a multiple
 * of 16 bytes, and only the padding puts the taps off that boundary.
 */
static const struct geometry skewed[] = {
	{ 1, 1, 4, 4, { 2, 2, 1, 1, 1, 0 }, { 8, 4, 3, 2, 2, 1 }, .unused = 2 },
	{ 1, 1, 4, 4, { 6, 3, 3, 2, 2, 1 }, { 3, 1, 1, 2, 2, 0 }, .unused = 2 },
};

/* Each is repeated, since an operand is only sometimes aligned. */
#define NR_SKEWED (12 * COUNT_OF(skewed))

/* The fixed geometries, each once dense and once not, then the skewed, and then random ones. */
static struct geometry pick_geometry(struct kernel_case *kc, uint32_t number, enum layout *layout)
{
	struct geometry geometry = { 0 };

	*layout = LAYOUT_UNIT | (number % 2 ? case_layout(kc) | LAYOUT_GAPS : 0);
	if (number / 2 < COUNT_OF(geometries)) {
		geometry = geometries[number / 2];
	} else if (number < 2 * COUNT_OF(geometries) + NR_SKEWED) {
		geometry = skewed[number % COUNT_OF(skewed)];
		*layout = LAYOUT_UNIT;
	} else {
		geometry.batch = case_length(kc, 2);
		geometry.groups = case_one_in(kc, 3) ? case_between(kc, 2, 3) : 1;
		geometry.in_channels = case_length(kc, 40 / geometry.groups);
		geometry.out_channels = case_length(kc, 40 / geometry.groups);
		geometry.h = draw_sweep(kc, 7);
		geometry.w = draw_sweep(kc, 12);
		if (case_one_in(kc, 6))
			geometry.d = draw_sweep(kc, 3);
	}
	if (!geometry.d.size)
		geometry.d = (struct sweep){ 1, 1, 1, 1, 1, 0 };
	return geometry;
}

/* Adds the output and the input, and returns the output's shape. */
static struct shape add_images(struct kernel_case *kc, const struct geometry *g,
			       struct weft_cmd_window *window, enum layout layout)
{
	struct shape out =
		SHAPE(g->batch, g->d.out, g->h.out, g->w.out, g->groups * g->out_channels);
	uint32_t channels = g->groups * g->in_channels;

	*window = (struct weft_cmd_window){
		{ g->d.size, g->h.size, g->w.size },
		{ g->d.stride, g->h.stride, g->w.stride },
		{ g->d.dilation, g->h.dilation, g->w.dilation },
		{ g->d.pad, g->h.pad, g->w.pad },
	};
	case_add(kc, kc->type, out, case_layout(kc) | LAYOUT_UNIT, 0);
	case_add(kc, factor_type(kc),
		 SHAPE(g->batch, g->d.in, g->h.in, g->w.in, channels + g->unused), layout,
		 kc->kernel == WEFT_KERNEL_POOL ? FILL_SPOILT : draw_fill(kc));
	kc->views[1].shape[4] = channels;
	return out;
}

static void conv(struct kernel_case *kc, uint32_t number)
{
	enum layout layout;
	struct geometry g = pick_geometry(kc, number, &layout);
	struct shape out = add_images(kc, &g, &kc->params.conv.window, layout);

	kc->params_size = sizeof(kc->params.conv);
	add_panels(kc, g.groups, g.d.size * g.h.size * g.w.size * g.in_channels, g.out_channels);
	case_add_epilogue(kc, &kc->params.conv.epilogue, out);
	if (is_quantised(kc))
		add_quantisation(kc, (struct shape){ 0 }, SHAPE(out.dims[4]));
}

static const struct geometry patched[] = {
	/* Several blocks of patches, several passes of panels, and several blocks of the depth. */
	{ 2, 1, 3, 2, { 25, 25, 3, 1, 1, 1 }, { 23, 23, 3, 1, 1, 1 } },
	{ 1, 1, 8, 150, { 3, 3, 3, 1, 1, 1 }, { 5, 3, 3, 1, 1, 0 } },
	{ 1, 1, 1100, 2, { 2, 2, 3, 1, 1, 1 }, { 3, 3, 3, 1, 1, 1 } },
	/* Patches so deep that the scratch decides their block, and blocks of several panels. */
	{ 6, 1, WEFT_WINOGRAD_MAX_CHANNELS, 1, { 1, 1, 3, 1, 1, 1 }, { 1, 1, 3, 1, 1, 1 } },
	{ 3, 1, 2, 35, { 6, 6, 3, 1, 5, 5 }, { 5, 5, 3, 1, 6, 6 } },
	/* Enough patches for two panels at once, and a third. */
	{ 1, 1, 5, 100, { 18, 18, 3, 1, 1, 1 }, { 14, 14, 3, 1, 1, 1 } },
	/* Nothing to read, and the largest fields. */
	{ 1, 1, 3, 5, { 0, 2, 3, 1, 1, 1 }, { 3, 3, 3, 1, 1, 1 } },
	{ 1, 1, 3, 5, { 2, 3, 3, 1, HUGE_DIM, HUGE_DIM }, { 4, 4, 3, 1, 1, HUGE_DIM } },
};

static void transform_filters(struct kernel_case *kc, uint32_t side, uint32_t inputs,
			      uint32_t outputs)
{
	const struct winograd_matrices m = winograd_matrices(side);
	uint32_t size = side + 2;

	for (uint32_t i = 0; i < inputs * outputs; i++) {
		double taps[9];

		for (uint32_t tap = 0; tap < 9; tap++)
			taps[tap] = (double)case_between(kc, 0, 2000) / 1000 - 1;
		for (uint32_t point = 0; point < size * size; point++) {
			double sum = 0;

			for (uint32_t tap = 0; tap < 9; tap++)
				sum += m.filter[point / size][tap / 3] *
				       m.filter[point % size][tap % 3] * taps[tap];
			case_set_bits(kc, 2,
				      packed_position(kc, &kc->views[2], 0,
						      point * inputs + i / outputs, i % outputs),
				      f32_bits((float)sum));
		}
	}
}

static void winograd(struct kernel_case *kc, uint32_t number)
{
	struct geometry g = { case_length(kc, 2),      1,
			      1 + case_length(kc, 20), case_length(kc, 20),
			      draw_sweep(kc, 7),       draw_sweep(kc, 10) };
	uint32_t side = number % 2 ? 4 : 2;
	struct shape out;

	if (number / 2 < COUNT_OF(patched))
		g = patched[number / 2];
	g.d = (struct sweep){ 1, 1, 1, 1, 1, 0 };
	g.h.size = g.w.size = 3;
	g.h.stride = g.w.stride = 1;
	out = add_images(kc, &g, &kc->params.conv.window, case_layout(kc) | LAYOUT_UNIT);
	kc->params.winograd.side = side;
	kc->params_size = sizeof(kc->params.winograd);
	add_panels(kc, 1, (side + 2) * (side + 2) * g.in_channels, g.out_channels);
	transform_filters(kc, side, g.in_channels, g.out_channels);
	case_add_epilogue(kc, &kc->params.conv.epilogue, out);
}

static void add_depthwise(struct kernel_case *kc, struct geometry g, enum layout layout)
{
	struct shape out;

	g.out_channels = g.in_channels;
	out = add_images(kc, &g, &kc->params.conv.window, layout);
	kc->params_size = sizeof(kc->params.conv);
	case_add(kc, kc->type, SHAPE(g.d.size, g.h.size, g.w.size, out.dims[4]), 0, draw_fill(kc));
	case_add_epilogue(kc, &kc->params.conv.epilogue, out);
}

static void depthwise(struct kernel_case *kc, uint32_t number)
{
	enum layout layout;
	struct geometry g = pick_geometry(kc, number, &layout);

	add_depthwise(kc, g, layout);
}

/* Each width and stride that slides, in register tiles of 7 and of 8, and then in several bands. */
static void depthwise_wide(struct kernel_case *kc, uint32_t number)
{
	uint32_t width = number & 1 ? 7 : 5, stride = number & 2 ? 2 : 1,
		 cols = number & 4 ? 15 : 9;
	struct geometry g = { 1, 1, case_between(kc, 1, 40), .d = { 1, 1, 1, 1, 1, 0 } };

	g.h = (struct sweep){ 4, 3, case_between(kc, 1, 7), stride, 1, 2 };
	g.w = (struct sweep){ cols * stride, cols, width, stride, 1, case_between(kc, 0, width) };
	if (number == 8) {
		g.in_channels = 400;
		g.h = (struct sweep){ 4, 2, 1, 2, 1, 1 };
		g.w = (struct sweep){ 62, 32, 5, 2, 1, 3 };
	}
	add_depthwise(kc, g, case_layout(kc) | LAYOUT_UNIT);
}

static void pool(struct kernel_case *kc, uint32_t number)
{
	struct weft_cmd_pool *params = &kc->params.pool;
	enum layout layout;
	struct geometry g = pick_geometry(kc, number / 3, &layout);

	g.out_channels = g.in_channels;
	add_images(kc, &g, &params->window, layout);
	kc->params_size = sizeof(*params);
	params->op = number % 3;
	for (int i = 0; params->op == WEFT_POOL_MEAN_PADDED && i < 3; i++)
		params->pad_after[i] = case_one_in(kc, 8) ? HUGE_DIM : case_between(kc, 0, 2);
}

/* The fixed geometries that are awkward rather than large, and then random ones. */
static uint32_t small_geometry(uint32_t number)
{
	const uint32_t awkward = 2 * 8;

	number += awkward;
	return number < 2 * COUNT_OF(geometries) ? number : number + NR_SKEWED;
}

static void conv_small(struct kernel_case *kc, uint32_t number)
{
	conv(kc, small_geometry(number));
}

static void pool_small(struct kernel_case *kc, uint32_t number)
{
	pool(kc, 3 * small_geometry(number / 2) + number % 3);
}

const struct case_family product_families[] = {
	{ "pack", WEFT_KERNEL_PACK, 100, pack_random },
	{ "matmul-fixed", WEFT_KERNEL_MATMUL, 4 * COUNT_OF(matmul_sizes), matmul_fixed },
	{ "matmul-edges", WEFT_KERNEL_MATMUL, 17 * 5, matmul_edges },
	{ "matmul-pairs", WEFT_KERNEL_MATMUL, 2 * 3 * 5, matmul_pairs },
	{ "matmul", WEFT_KERNEL_MATMUL, 200, matmul_random },
	{ "conv", WEFT_KERNEL_CONV, 160 + NR_SKEWED, conv },
	{ "winograd", WEFT_KERNEL_WINOGRAD, 100, winograd },
	{ "depthwise", WEFT_KERNEL_DEPTHWISE, 120 + NR_SKEWED, depthwise },
	{ "depthwise-wide", WEFT_KERNEL_DEPTHWISE, 9, depthwise_wide },
	{ "pool", WEFT_KERNEL_POOL, 240 + 3 * NR_SKEWED, pool },
	{ "pack-u8", WEFT_KERNEL_PACK, 24, pack_random, WEFT_CMD_U8 },
	{ "pack-f16", WEFT_KERNEL_PACK, 8, pack_random, WEFT_CMD_F16 },
	{ "pack-i32", WEFT_KERNEL_PACK, 8, pack_random, WEFT_CMD_I32 },
	{ "pack-f64", WEFT_KERNEL_PACK, 12, pack_random, WEFT_CMD_F64 },
	{ "matmul-f64", WEFT_KERNEL_MATMUL, 40, matmul_random, WEFT_CMD_F64 },
	{ "matmul-i32", WEFT_KERNEL_MATMUL, 10, matmul_random, WEFT_CMD_I32 },
	{ "matmul-u64", WEFT_KERNEL_MATMUL, 10, matmul_random, WEFT_CMD_U64 },
	{ "matmul-deep", WEFT_KERNEL_MATMUL, 2, matmul_deep, WEFT_CMD_I64 },
	{ "conv-f64", WEFT_KERNEL_CONV, 24, conv_small, WEFT_CMD_F64 },
	{ "pool-f64", WEFT_KERNEL_POOL, 45, pool_small, WEFT_CMD_F64 },
	{ "qmatmul-fixed", WEFT_KERNEL_QMATMUL, 4 * COUNT_OF(matmul_sizes) - 4, matmul_fixed },
	{ "qmatmul-edges", WEFT_KERNEL_QMATMUL, 8 * 5, matmul_edges },
	{ "qmatmul", WEFT_KERNEL_QMATMUL, 40, matmul_random },
	{ "qmatmul-i32", WEFT_KERNEL_QMATMUL, 70, matmul_random, WEFT_CMD_I32 },
	{ "qmatmul-limits", WEFT_KERNEL_QMATMUL, 36, qmatmul_limits, WEFT_CMD_I32 },
	{ "qmatmul-outliers", WEFT_KERNEL_QMATMUL, 8, qmatmul_outliers, WEFT_CMD_I32 },
	{ "qconv", WEFT_KERNEL_QCONV, 50, conv_small },
	{ "qconv-i32", WEFT_KERNEL_QCONV, 60 + NR_SKEWED, conv, WEFT_CMD_I32 },
	{ 0 },
};
