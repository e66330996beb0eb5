// SPDX-License-Identifier: MIT
/* What weft_cmd.h says of SCATTER, SCAN, SORT and SUPPRESS, one element at a time. */
#include <float.h>
#include <math.h>
#include <stdlib.h>

#include "case_build.h"

static uint64_t row_length(const struct kernel_case *kc, uint32_t index)
{
	return kc->views[index].shape[kc->views[index].rank - 1];
}

static struct expected update(uint32_t op, uint32_t type, struct expected old, union element x)
{
	static const uint8_t steps[][2] = {
		[WEFT_SCATTER_ADD] = { WEFT_EXPR_ADD, WEFT_EXPR_OR },
		[WEFT_SCATTER_MUL] = { WEFT_EXPR_MUL, WEFT_EXPR_AND },
		[WEFT_SCATTER_MIN] = { WEFT_EXPR_MIN, WEFT_EXPR_AND },
		[WEFT_SCATTER_MAX] = { WEFT_EXPR_MAX, WEFT_EXPR_OR },
	};
	struct expected new = { x };

	if (op != WEFT_SCATTER_SET)
		new = reference_step(steps[op][type == WEFT_CMD_BOOL], type, old.value, x);
	/* Only the sign of a zero is ever left open. */
	if (new.tolerance || old.tolerance)
		new.tolerance = DBL_TRUE_MIN;
	return new;
}

static void scatter(struct kernel_case *kc)
{
	int64_t length = (int64_t)row_length(kc, 0);

	for (uint64_t i = 0; i < view_elements(&kc->views[0]); i++)
		kc->expected[i].value = case_element(kc, 0, i);
	for (uint64_t i = 0; i < view_elements(&kc->views[1]); i++) {
		int64_t index = case_element(kc, 2, i).i;
		struct expected *row = &kc->expected[i / row_length(kc, 1) * length];

		if (index < -length || index >= length) {
			kc->fault = (struct weft_fault){ .code = WEFT_FAULT_INDEX, .value = index };
			return;
		}
		index += index < 0 ? length : 0;
		row[index] = update(kc->params.scatter.op, kc->views[0].type, row[index],
				    case_element(kc, 1, i));
	}
}

static void scan(struct kernel_case *kc)
{
	uint32_t type = kc->views[0].type, inner = type;
	bool product = kc->params.scan.op == WEFT_REDUCE_PROD;
	union element start = { .u = product }, before, after = { 0 };

	if (element_is_float(type)) {
		start.f = product;
		inner = type == WEFT_CMD_F64 ? type : WEFT_CMD_F32;
	}
	for (uint64_t i = 0; i < view_elements(&kc->views[0]); i++) {
		before = i % row_length(kc, 0) ? after : start;
		after = reference_step(product ? WEFT_EXPR_MUL : WEFT_EXPR_ADD, inner, before,
				       case_element(kc, 1, i))
				.value;
		kc->expected[i].value = element_fit(
			type, kc->params.scan.flags & WEFT_SCAN_EXCLUSIVE ? before : after);
	}
}

struct key {
	union element value;
	uint64_t position;
};

static bool is_less(uint32_t type, union element x, union element y)
{
	if (element_is_float(type))
		return isnan(y.f) ? !isnan(x.f) : x.f < y.f;
	return element_is_signed(type) ? x.i < y.i : x.u < y.u;
}

static int compare_keys(const void *left, const void *right, void *context)
{
	const struct kernel_case *kc = context;
	const struct key *a = left, *b = right;
	uint32_t type = kc->views[1].type;
	int order = is_less(type, b->value, a->value) - is_less(type, a->value, b->value);

	if (kc->params.sort.flags & WEFT_SORT_DESCENDING)
		order = -order;
	return order ?: (a->position > b->position) - (a->position < b->position);
}

void reference_sort(const struct kernel_case *kc, uint32_t span, uint32_t keep, uint64_t *positions)
{
	uint64_t length = row_length(kc, 1);
	struct key *keys = case_alloc(length * sizeof(*keys));

	for (uint64_t row = 0; row < view_elements(&kc->views[1]); row += length) {
		for (uint64_t i = 0; i < length; i++)
			keys[i] = (struct key){ case_element(kc, 1, row + i), i };
		for (uint64_t start = 0; start < length; start += span) {
			uint64_t count = length - start < span ? length - start : span;

			qsort_r(keys + start, count, sizeof(*keys), compare_keys, (void *)kc);
			for (uint64_t i = 0; i < count && i < keep; i++)
				*positions++ = keys[start + i].position;
		}
	}
	free(keys);
}

static void sort(struct kernel_case *kc)
{
	uint64_t count = view_elements(&kc->views[0]);
	uint64_t *positions = case_alloc(count * sizeof(*positions));

	reference_sort(kc, kc->params.sort.span, kc->params.sort.keep, positions);
	for (uint64_t i = 0; i < count; i++)
		kc->expected[i].value.u = positions[i];
	free(positions);
}

static bool boxes_overlap(const struct kernel_case *kc, uint64_t a, uint64_t b, double threshold)
{
	double both = 1, areas[] = { 1, 1 };

	for (uint64_t axis = 0; axis < 2; axis++) {
		double low[2], high[2];

		for (int i = 0; i < 2; i++) {
			low[i] = case_element(kc, 1, 4 * (i ? b : a) + axis).f;
			high[i] = case_element(kc, 1, 4 * (i ? b : a) + 2 + axis).f;
			areas[i] *= high[i] - low[i];
		}
		both *= fmax(0, fmin(high[0], high[1]) - fmax(low[0], low[1]));
	}
	return both > 0 && (float)(both / (areas[0] + areas[1] - both)) > threshold;
}

static void suppress(struct kernel_case *kc)
{
	uint64_t length = row_length(kc, 0);

	for (uint64_t i = 0; i < view_elements(&kc->views[0]); i++) {
		double threshold = case_element(kc, 2, i / length).f;
		uint64_t *mark = &kc->expected[i].value.u;
		int64_t kept = 0;

		*mark = case_bits(kc, 0, i);
		if (i % length < kc->params.suppress.first)
			continue;
		for (uint64_t j = i - i % length; j < i && *mark; j++) {
			kept += kc->expected[j].value.u != 0;
			if (kc->expected[j].value.u && boxes_overlap(kc, j, i, threshold))
				*mark = 0;
		}
		*mark = *mark && kept < case_element(kc, 3, i / length).i;
	}
}

void reference_ordered(struct kernel_case *kc)
{
	static void (*const kernels[])(struct kernel_case * kc) = { scatter, scan, sort, suppress };

	kernels[kc->kernel - WEFT_KERNEL_SCATTER](kc);
}
