// SPDX-License-Identifier: MIT
/* Cases for the kernels that work along rows: SOFTMAX, NORM and ATTENTION. */
#include <float.h>
#include <math.h>
#include <sys/param.h>

#include "case_build.h"

#define F32 WEFT_CMD_F32

static void stretch(struct kernel_case *kc, uint32_t index, double factor, double shift)
{
	for (uint64_t i = 0; i < view_elements(&kc->views[index]); i++) {
		double x = case_element(kc, index, i).f;

		/* A broadcast element comes up many times, and must not overflow. */
		if (fabs(x) <= 1)
			case_set_bits(kc, index, i,
				      element_to_bits(kc->type,
						      (union element){ .f = x * factor + shift }));
	}
}

/* Adds the output and the input, and returns their shape. */
static struct shape add_rows(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t long_rows[] = { 30011, 40000, 70001, 4096, 36000 };
	struct shape shape = case_shape(kc, number % WEFT_CMD_MAX_RANK, number % 32 ? 60 : 1);
	enum fill fill = number % 3 ? FILL_PLAIN : FILL_SPOILT;

	shape = shape_append(shape, number % 32 ? case_length(kc, 400) :
						  long_rows[number / 32 % COUNT_OF(long_rows)]);
	case_add(kc, kc->type, shape, case_layout(kc) | LAYOUT_UNIT, 0);
	if (case_one_in(kc, 4))
		case_add_output_again(kc, fill);
	else
		case_add(kc, kc->type, shape, case_layout(kc) | LAYOUT_UNIT, fill);
	return shape;
}

static void softmax(struct kernel_case *kc, uint32_t number)
{
	static const double ranges[][2] = {
		{ 1, 0 },    { 10, 0 },	      { 200, 0 },	{ 5, 1e4 },
		{ 1e38, 0 }, { 0, -FLT_MAX }, { 0, -INFINITY },
	};
	const double *range = ranges[number % COUNT_OF(ranges)];

	kc->params.softmax.flags = case_one_in(kc, 2) ? WEFT_SOFTMAX_LOG : 0;
	kc->params_size = sizeof(kc->params.softmax);
	add_rows(kc, number);
	stretch(kc, 1, range[0], range[1]);
}

static void norm(struct kernel_case *kc, uint32_t number)
{
	/* A mean far above the spread defeats a variance that is taken in one pass. */
	static const double ranges[][2] = {
		{ 1, 0 }, { 1, 1000 }, { 1e-3, 0 }, { 1e6, 0 }, { 0, 0 }
	};
	const double *range = ranges[number % COUNT_OF(ranges)];
	struct shape shape = add_rows(kc, number);

	kc->params.norm.flags = case_one_in(kc, 3) ? WEFT_NORM_RMS : 0;
	kc->params.norm.epsilon = f32_bits(case_one_in(kc, 2) ? 1e-5f : 1e-12f);
	kc->params_size = sizeof(kc->params.norm);
	stretch(kc, 1, range[0], range[1]);
	for (int i = 0; i < 2; i++) {
		if (case_one_in(kc, 4))
			case_add_absent(kc);
		else
			case_add(kc, kc->type, shape, case_layout(kc), FILL_PLAIN);
	}
}

/* Hides a span of keys from each query: none, all, those before a point, or those after it. */
static void hide_keys(struct kernel_case *kc, uint32_t keys, float hidden)
{
	for (uint64_t row = 0; row < view_elements(&kc->views[4]); row += keys) {
		uint32_t first = case_one_in(kc, 2) ? 0 : case_between(kc, 0, keys);
		uint32_t end = case_one_in(kc, 3) ? keys : case_between(kc, 0, keys);

		for (uint32_t key = first; key < end; key++)
			case_set_bits(kc, 4, row + key, f32_bits(hidden));
	}
}

/* Adds the first keys and the ends, as the bits of @which say. Some are out of range or order. */
static void add_span(struct kernel_case *kc, struct shape queries, uint32_t keys, uint32_t which)
{
	for (uint32_t end = 0; end < 2; end++) {
		uint32_t index = kc->nr_views, low = end ? keys / 3 : keys / 8;
		bool tidy = case_one_in(kc, 2);

		if (!(which >> end & 1)) {
			case_add_absent(kc);
			continue;
		}
		case_add(kc, WEFT_CMD_I32, queries, case_layout(kc), FILL_EDGES);
		for (uint64_t i = 0; i < view_elements(&kc->views[index]); i++)
			if (tidy || !case_one_in(kc, 8))
				case_set_bits(kc, index, i, case_between(kc, low, low + keys / 2));
	}
}

/* Makes the heads along @axis a group, which has one set of keys and often one span. */
static void share_keys(struct kernel_case *kc, uint32_t axis)
{
	kc->views[2].strides[axis] = kc->views[3].strides[axis] = 0;
	if (!case_one_in(kc, 4))
		kc->views[5].strides[axis] = kc->views[6].strides[axis] = 0;
}

/* Puts NaN in the values that no query sees, unless a broadcast has them elsewhere too. */
static void spoil_unseen(struct kernel_case *kc)
{
	const struct weft_cmd_view *values = &kc->views[3];
	int64_t first = kc->views[5].type ? INT32_MAX : 0, end = kc->views[6].type ? 0 : INT32_MAX;
	uint32_t last = values->rank - 1u;

	for (uint64_t i = 0; kc->views[5].type && i < view_elements(&kc->views[5]); i++)
		first = MIN(first, case_element(kc, 5, i).i);
	for (uint64_t i = 0; kc->views[6].type && i < view_elements(&kc->views[6]); i++)
		end = MAX(end, case_element(kc, 6, i).i);
	for (uint64_t i = 0; values->strides[last - 1] && i < view_elements(values); i++) {
		int64_t key = (int64_t)(i / values->shape[last] % values->shape[last - 1]);

		if (key < first || key >= end)
			case_set_bits(kc, 3, i, f32_bits(NAN));
	}
}

/* Queries, keys, and the sizes of a key and of a value. */
static const uint32_t attention_sizes[][4] = {
	{ 1, 1, 1, 1 },	   { 16, 16, 32, 32 }, { 70, 33, 32, 32 },  { 1, 700, 64, 64 },
	{ 9, 600, 8, 24 }, { 3, 257, 80, 80 }, { 5, 20, 256, 256 }, { 4, 9, 512, 512 },
	{ 5, 0, 8, 8 },	   { 5, 7, 0, 8 },     { 2, 7, 0, 8 },	    { 2, 530, 24, 40 },
	{ 7, 35, 20, 7 },
};

/* In turn there is no mask, a plain one, and two that hide keys. One in three has spans. */
static void add_attention(struct kernel_case *kc, uint32_t number, struct shape heads,
			  const uint32_t *size)
{
	struct shape queries = shape_append(heads, size[0]), keys = shape_append(heads, size[1]);
	uint32_t mask = number % 4;

	kc->params.attention.flags = case_one_in(kc, 2) ? WEFT_ATTENTION_ZERO_MASKED : 0;
	kc->params.attention.scale = f32_bits(case_one_in(kc, 3) ? -8 : 0.25f);
	kc->params_size = sizeof(kc->params.attention);
	case_add(kc, F32, shape_append(queries, size[3]), case_layout(kc) | LAYOUT_UNIT, 0);
	case_add(kc, F32, shape_append(queries, size[2]), case_layout(kc) | LAYOUT_UNIT,
		 number % 5 ? FILL_PLAIN : FILL_SPOILT);
	case_add(kc, F32, shape_append(keys, size[2]), case_layout(kc) | LAYOUT_UNIT, FILL_PLAIN);
	case_add(kc, F32, shape_append(keys, size[3]), case_layout(kc) | LAYOUT_UNIT, FILL_PLAIN);
	if (mask)
		case_add(kc, F32, shape_append(queries, size[1]), case_layout(kc), FILL_SPOILT);
	else
		case_add_absent(kc);
	if (mask > 1)
		hide_keys(kc, size[1], mask == 2 ? -INFINITY : -FLT_MAX);
	add_span(kc, queries, size[1], number % 3 == 1 ? case_between(kc, 1, 3) : 0);
	if (heads.rank && case_one_in(kc, 2))
		share_keys(kc, heads.rank - 1);
	if (number % 3 == 1)
		spoil_unseen(kc);
}

static void attention(struct kernel_case *kc, uint32_t number)
{
	bool fixed = number / 4 < COUNT_OF(attention_sizes);
	struct shape heads = case_shape(kc, number % 7, fixed ? 2 : 5);
	uint32_t size[4];

	for (int i = 0; i < 4; i++)
		size[i] = fixed ? attention_sizes[number / 4][i] : case_length(kc, 40);
	add_attention(kc, number, heads, size);
}

/* Heads of several tiles, which keep packed keys. The first has more keys than can be kept. */
static void attention_tall(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t sizes[][4] = { { 46, 16700, 1, 1 }, { 130, 270, 2, 3 } };

	add_attention(kc, 4 * number, SHAPE(number ? 2 : 1), sizes[number > 0]);
}

const struct case_family row_families[] = {
	{ "softmax", WEFT_KERNEL_SOFTMAX, 140, softmax },
	{ "norm", WEFT_KERNEL_NORM, 140, norm },
	{ "softmax-f64", WEFT_KERNEL_SOFTMAX, 28, softmax, WEFT_CMD_F64 },
	{ "norm-f64", WEFT_KERNEL_NORM, 30, norm, WEFT_CMD_F64 },
	{ "attention", WEFT_KERNEL_ATTENTION, 200, attention },
	{ "attention-tall", WEFT_KERNEL_ATTENTION, 5, attention_tall },
	{ 0 },
};
