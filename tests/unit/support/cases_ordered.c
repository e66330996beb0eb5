// SPDX-License-Identifier: MIT
/* Cases for the kernels that go through a row in order: SCATTER, SCAN, SORT and SUPPRESS. */
#include <stdlib.h>

#include "case_build.h"

#define NR_SCATTERS (WEFT_SCATTER_MAX + 1)
#define NR_NUMBER_TYPES (NR_ELEMENT_TYPES - 1) /* BOOL is the last */

static void fill_output(struct kernel_case *kc, enum fill fill)
{
	for (uint64_t i = 0; i < view_elements(kc->views); i++) {
		uint64_t bits = case_value(kc, kc->views[0].type, fill);

		case_set_bits(kc, 0, i, kc->views[0].type == WEFT_CMD_BOOL ? bits != 0 : bits);
	}
}

/* Every op on every type, in rows short enough that indices repeat. */
static void scatter(struct kernel_case *kc, uint32_t number)
{
	uint32_t type = element_types[number % NR_ELEMENT_TYPES];
	uint32_t index_type = number % 2 ? WEFT_CMD_I32 : WEFT_CMD_I64;
	struct shape rows = case_shape(kc, case_between(kc, 0, 4), number % 8 ? 20 : 1500);
	struct shape updates = shape_append(rows, case_length(kc, number % 8 == 1 ? 700 : 12));
	int64_t length = case_between(kc, 1, number % 16 == 1 ? 600 : 9);
	int64_t bad[] = { length, -length - 1, INT32_MIN, INT64_MIN };
	enum fill fill = number % 3 ? FILL_PLAIN : FILL_EDGES;
	uint64_t count;

	kc->params.scatter.op = number / NR_ELEMENT_TYPES % NR_SCATTERS;
	kc->params_size = sizeof(kc->params.scatter);
	case_add(kc, type, shape_append(rows, length), case_layout(kc), 0);
	fill_output(kc, fill);
	case_add(kc, type, updates, case_layout(kc), fill);
	case_add(kc, index_type, updates, case_layout(kc), 0);

	count = view_elements(&kc->views[2]);
	for (uint64_t i = 0; i < count; i++)
		case_set_bits(kc, 2, i, case_random(kc) % (2 * length) - length);
	if (count && number % 7 == 0) {
		int64_t index = bad[case_between(kc, 0, index_type == WEFT_CMD_I64 ? 3 : 2)];

		case_set_bits(kc, 2, case_random(kc) % count, index);
	}
}

static void scan(struct kernel_case *kc, uint32_t number)
{
	uint32_t type = element_types[number % NR_NUMBER_TYPES], form = number / NR_NUMBER_TYPES;
	struct shape shape = case_shape(kc, case_between(kc, 0, 4), form < 4 ? 3 : 300);

	shape = shape_append(shape, form < 4 ? case_between(kc, 700, 1400) : case_length(kc, 20));
	kc->params.scan.op = form & 1 ? WEFT_REDUCE_PROD : WEFT_REDUCE_SUM;
	kc->params.scan.flags = form & 2 ? WEFT_SCAN_EXCLUSIVE : 0;
	kc->params_size = sizeof(kc->params.scan);
	case_add(kc, type, shape, case_layout(kc), 0);
	case_add(kc, type, shape, case_layout(kc), form < 8 ? FILL_PLAIN : FILL_EDGES);

	/* Factors are odd or close to 1, or else a long product would be 0. */
	for (uint64_t i = 0; form & 1 && form < 4 && i < view_elements(&kc->views[1]); i++) {
		union element factor = case_element(kc, 1, i);

		if (element_is_float(type))
			factor.f = 1 + factor.f / 32;
		else
			factor.u |= 1;
		case_set_bits(kc, 1, i, element_to_bits(type, factor));
	}
}

static void add_runs(struct kernel_case *kc, struct shape rows, uint32_t length)
{
	uint32_t half = kc->params.sort.span / 2;
	uint32_t keep = kc->params.sort.keep < half ? kc->params.sort.keep : half;
	uint64_t *positions, count;

	case_add(kc, WEFT_CMD_I64, shape_append(rows, weft_sort_length(length, half, keep)),
		 case_layout(kc) & ~LAYOUT_BROADCAST, 0);
	count = view_elements(&kc->views[2]);
	positions = case_alloc(count * sizeof(*positions));
	reference_sort(kc, half, keep, positions);
	for (uint64_t i = 0; i < count; i++)
		case_set_bits(kc, 2, i, positions[i]);
	free(positions);
}

/* Edge values bring ties, NaNs and zeros of both signs. */
static void sort(struct kernel_case *kc, uint32_t number)
{
	bool merges = number % 2, large = number % 10 < 2;
	uint32_t length = large ? case_between(kc, 2100, 5000) : case_length(kc, 100);
	uint32_t span =
		1u << (large ? 10 + merges * case_between(kc, 1, 3) : case_between(kc, merges, 7));
	struct shape rows = case_shape(kc, case_between(kc, 0, 3), large ? 2 : 12);
	struct weft_cmd_sort *params = &kc->params.sort;

	if (number == 3)
		span = 1u << 31;
	*params = (struct weft_cmd_sort){ span,
					  case_one_in(kc, 2) ? span : case_between(kc, 1, span) };
	params->flags = case_one_in(kc, 2) ? WEFT_SORT_DESCENDING : 0;
	kc->params_size = sizeof(*params);
	case_add(kc, WEFT_CMD_I64, shape_append(rows, weft_sort_length(length, span, params->keep)),
		 case_layout(kc), 0);
	case_add(kc, element_types[number % NR_ELEMENT_TYPES], shape_append(rows, length),
		 case_layout(kc), number % 3 ? FILL_EDGES : FILL_PLAIN);
	if (merges)
		add_runs(kc, rows, length);
	else
		case_add_absent(kc);
}

/* Spans beyond the usual limit, which only some engines take. */
static void sort_select(struct kernel_case *kc, uint32_t number)
{
	static const uint32_t keeps[] = { 1, 50, WEFT_SORT_MAX_SPAN };
	uint32_t span = 4 * WEFT_SORT_MAX_SPAN, keep = keeps[number % COUNT_OF(keeps)];
	uint32_t length = span + case_between(kc, 1, 2 * keep);

	kc->params.sort =
		(struct weft_cmd_sort){ span, keep, number % 2 ? WEFT_SORT_DESCENDING : 0 };
	kc->params_size = sizeof(kc->params.sort);
	case_add(kc, WEFT_CMD_I64, SHAPE(2, weft_sort_length(length, span, keep)), case_layout(kc),
		 0);
	case_add(kc, WEFT_CMD_F32, SHAPE(2, length), case_layout(kc),
		 number % 2 ? FILL_EDGES : FILL_PLAIN);
	case_add_absent(kc);
}

/* Corners on a coarse grid make the areas exact, and make ratios meet the threshold. */
static void suppress(struct kernel_case *kc, uint32_t number)
{
	static const float thresholds[] = { 0, 0.25f, 0.5f, 0.7f, 1 };
	static const int64_t limits[] = { INT64_MAX, INT64_MAX, 1ll << 32, 7, 1, 0, INT64_MIN };
	uint32_t length = number % 16 ? case_length(kc, 60) : case_between(kc, 600, 900);
	struct shape rows = case_shape(kc, case_between(kc, 0, 3), number % 16 ? 8 : 2);
	struct shape marks = shape_append(rows, length);

	kc->params.suppress.first = number % 3 ? 0 : case_between(kc, 0, length);
	kc->params_size = sizeof(kc->params.suppress);
	case_add(kc, WEFT_CMD_BOOL, marks, case_layout(kc), 0);
	case_add(kc, WEFT_CMD_F32, shape_append(marks, 4), case_layout(kc), 0);
	case_add(kc, WEFT_CMD_F32, rows, case_layout(kc), 0);
	case_add(kc, WEFT_CMD_I64, rows, case_layout(kc), 0);

	for (uint64_t i = 0; i < view_elements(kc->views); i++) {
		case_set_bits(kc, 0, i, case_one_in(kc, 4) ? 0 : case_between(kc, 1, 255));
		for (uint64_t axis = 0; axis < 2; axis++) {
			float low = (float)case_between(kc, 0, 6) - 3;

			case_set_bits(kc, 1, 4 * i + axis, f32_bits(low));
			case_set_bits(kc, 1, 4 * i + 2 + axis,
				      f32_bits(low + (float)case_between(kc, 0, 8) - 1));
		}
	}
	for (uint64_t i = 0; i < view_elements(&kc->views[2]); i++) {
		case_set_bits(kc, 2, i,
			      f32_bits(thresholds[case_random(kc) % COUNT_OF(thresholds)]));
		case_set_bits(kc, 3, i, limits[case_random(kc) % COUNT_OF(limits)]);
	}
}

const struct case_family ordered_families[] = {
	{ "scatter", WEFT_KERNEL_SCATTER, 2 * NR_SCATTERS *NR_ELEMENT_TYPES, scatter },
	{ "scan", WEFT_KERNEL_SCAN, 10 * NR_NUMBER_TYPES, scan },
	{ "sort", WEFT_KERNEL_SORT, 8 * NR_ELEMENT_TYPES, sort },
	{ "sort-select", WEFT_KERNEL_SORT, 6, sort_select },
	{ "suppress", WEFT_KERNEL_SUPPRESS, 96, suppress },
	{ 0 },
};
