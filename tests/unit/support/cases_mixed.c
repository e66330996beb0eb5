// SPDX-License-Identifier: MIT
/* Cases for MIXED_MATMUL. */
#include <math.h>

#include "case_build.h"

enum form {
	F16,
	BF16,
	FOUR_BITS,
	EIGHT_BITS,
	FOUR_BITS_ROUNDED,
	EIGHT_BITS_ROUNDED,
	NR_FORMS
};

/* Makes each group of the input whole multiples of a scale of its own, one of them 127 times it. */
static void make_roundable(struct kernel_case *kc, uint32_t depth, bool extreme)
{
	uint32_t block = kc->params.mixed.block;
	uint32_t group = block < WEFT_MIXED_MAX_GROUP ? block : WEFT_MIXED_MAX_GROUP;
	float scale = 0;

	for (uint64_t i = 0; i < view_elements(&kc->views[1]); i++) {
		float multiple = extreme ? -127 : (float)case_between(kc, 0, 254) - 127;

		if (i % depth % group == 0) {
			scale = (float)case_between(kc, 0, 9) / 1024;
			multiple = multiple < 0 ? -127 : 127;
		}
		case_set_bits(kc, 1, i, f32_bits(multiple * scale));
	}
}

static void add_blocks(struct kernel_case *kc, uint32_t depth, uint32_t cols)
{
	const struct weft_cmd_mixed *params = &kc->params.mixed;
	uint32_t blocks = (depth + params->block - 1) / params->block;

	case_add_packed(kc, WEFT_CMD_F32, 1, blocks, cols);
	if (case_one_in(kc, 3))
		case_add_absent(kc);
	else if (case_one_in(kc, 2))
		case_add_packed(kc, WEFT_CMD_F32, 1, blocks, cols);
	else
		case_add_packed(kc, WEFT_CMD_U8, 1, (blocks * params->bits + 7) / 8, cols);
}

static void add_mixed(struct kernel_case *kc, struct shape batch, const uint32_t *mkn,
		      enum form form)
{
	static const uint32_t blocks[] = { 16, 32, 32, 64, 128, 512, WEFT_CMD_MAX_DEPTH };
	struct shape rows = shape_append(batch, mkn[0]), out = shape_append(rows, mkn[2]);
	struct weft_cmd_mixed *params = &kc->params.mixed;

	kc->params_size = sizeof(*params);
	if (form >= FOUR_BITS) {
		params->bits = form % 2 ? 8 : 4;
		params->block = blocks[case_between(kc, 0, COUNT_OF(blocks) - 1)];
		params->flags = form >= FOUR_BITS_ROUNDED ? WEFT_MIXED_ROUND_INPUT : 0;
	}
	case_add(kc, WEFT_CMD_F32, out, case_layout(kc) | LAYOUT_UNIT, 0);
	case_add(kc, WEFT_CMD_F32, shape_append(rows, mkn[1]), case_layout(kc) | LAYOUT_UNIT,
		 !params->bits && case_one_in(kc, 10) ? FILL_SPOILT : FILL_PLAIN);
	if (params->flags)
		make_roundable(kc, mkn[1], false);
	if (params->bits && view_elements(&kc->views[1]) && case_one_in(kc, 10))
		case_set_bits(kc, 1, case_random(kc) % view_elements(&kc->views[1]), f32_bits(NAN));
	if (params->bits)
		case_add_packed(kc, WEFT_CMD_U8, 1, (mkn[1] * params->bits + 7) / 8, mkn[2]);
	else
		case_add_packed(kc, form == F16 ? WEFT_CMD_F16 : WEFT_CMD_BF16, 1, mkn[1], mkn[2]);
	case_add_epilogue(kc, &params->epilogue, out);
	if (params->bits) {
		add_blocks(kc, mkn[1], mkn[2]);
	} else {
		case_add_absent(kc);
		case_add_absent(kc);
	}
}

static const uint32_t sizes[][3] = {
	{ 1, 1, 1 },	{ 5, 0, 19 },	{ 1, 288, 70 }, { 2, 97, 33 },	{ 3, 35, 600 },
	{ 4, 530, 17 }, { 1, 4200, 9 }, { 6, 4111, 2 }, { 135, 40, 9 }, { 19, 64, 40 },
};

static void mixed_fixed(struct kernel_case *kc, uint32_t number)
{
	add_mixed(kc, (struct shape){ 0 }, sizes[number / NR_FORMS], number % NR_FORMS);
}

static void mixed_random(struct kernel_case *kc, uint32_t number)
{
	struct shape batch = case_shape(kc, number / NR_FORMS % 7, 4);
	struct shape mkn = case_shape(kc, 3, 6000);

	add_mixed(kc, batch, mkn.dims, number % NR_FORMS);
}

/* The least and the greatest codes against the least input, where sums of 16 bits are fullest. */
static void mixed_limits(struct kernel_case *kc, uint32_t number)
{
	const uint32_t mkn[] = { 1 + number % 5, 256, 3 };

	add_mixed(kc, (struct shape){ 0 }, mkn, FOUR_BITS_ROUNDED + number % 2);
	make_roundable(kc, mkn[1], true);
	for (uint64_t i = 0; i < view_elements(&kc->views[2]); i++)
		case_set_bits(kc, 2, i, number & 2 ? 0xff : 0);
}

/* One weight in each column, of every exponent, with infinities, NaNs and denormals. */
static void mixed_halves(struct kernel_case *kc, uint32_t number)
{
	const uint32_t mkn[] = { number < 2 ? 1 : 5, 1, 512 };

	add_mixed(kc, (struct shape){ 0 }, mkn, number % 2);
	for (uint32_t col = 0; col < mkn[2]; col++)
		case_set_bits(kc, 2, packed_position(kc, &kc->views[2], 0, 0, col),
			      col << 7 | (col % 3 ? 0 : col % 128));
}

const struct case_family mixed_families[] = {
	{ "mixed-fixed", WEFT_KERNEL_MIXED_MATMUL, NR_FORMS *COUNT_OF(sizes), mixed_fixed },
	{ "mixed", WEFT_KERNEL_MIXED_MATMUL, NR_FORMS * 14, mixed_random },
	{ "mixed-limits", WEFT_KERNEL_MIXED_MATMUL, 8, mixed_limits },
	{ "mixed-halves", WEFT_KERNEL_MIXED_MATMUL, 4, mixed_halves },
	{ 0 },
};
