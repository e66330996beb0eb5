// SPDX-License-Identifier: MIT
/* Draws the shapes, layouts and values of kernel cases. */
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "case_build.h"

#define GUARD_BYTES 256
#define GUARD 0xa5
/* Between the elements of an input. It reads as NaN, so a stray read spoils the result. */
#define POISON 0xff

void *case_alloc(size_t size)
{
	void *memory;

	if (posix_memalign(&memory, WEFT_CMD_REGION_ALIGN, size ?: 1))
		abort();
	return memset(memory, 0, size);
}

/* SplitMix64. */
uint64_t case_random(struct kernel_case *kc)
{
	uint64_t x = kc->random += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

uint32_t case_between(struct kernel_case *kc, uint32_t low, uint32_t high)
{
	return low + case_random(kc) % (high - low + 1ull);
}

bool case_one_in(struct kernel_case *kc, uint32_t odds)
{
	return case_random(kc) % odds == 0;
}

static double uniform(struct kernel_case *kc)
{
	return (double)(case_random(kc) >> 11) * 0x1p-52 - 1;
}

uint32_t case_length(struct kernel_case *kc, uint32_t limit)
{
	if (case_one_in(kc, 60))
		return 0;
	return (uint32_t)pow(limit + 1, sqrt(fabs(uniform(kc))));
}

struct shape case_shape(struct kernel_case *kc, uint32_t rank, uint32_t limit)
{
	struct shape shape = { .rank = rank };
	uint32_t turn = case_between(kc, 0, WEFT_CMD_MAX_RANK);

	for (uint32_t i = 0; i < rank; i++) {
		uint32_t length =
			case_length(kc, (uint32_t)ceil(pow(limit, 1.5 / (rank - i + 0.5))));

		shape.dims[(i + turn) % rank] = length;
		limit = limit / (length ?: 1) ?: 1;
	}
	return shape;
}

struct shape shape_append(struct shape shape, uint32_t length)
{
	shape.dims[shape.rank++] = length;
	return shape;
}

enum layout case_layout(struct kernel_case *kc)
{
	return case_one_in(kc, 2) ? 0 : case_between(kc, 1, LAYOUT_UNIT - 1);
}

static double edge_float(struct kernel_case *kc)
{
	static const double edges[] = {
		0,	    0.5,      1,	1.5,	    2,	       2.5,	3,
		0.625,	    6,	      87.5,	88.7,	    104,       127,	128,
		255,	    256,      2049,	65504,	    65519.996, 65520,	0x1p23 - .5,
		0x1p23 + 1, 0x1p31,   0x1p32,	0x1p63,	    0x1p64,    0x1p-14, 0x1p-24,
		0x1p-25,    0x3p-25,  0x1.01p0, 0x1.03p0,   0x1p-149,  FLT_MIN, FLT_MAX,
		DBL_MAX,    INFINITY, NAN,	0.49999997,
	};
	double value = edges[case_random(kc) % COUNT_OF(edges)];

	if (case_one_in(kc, 2))
		return case_one_in(kc, 2) ? value : -value;
	value = uniform(kc);
	return ldexp(value, (int)case_between(kc, 0, 14) - 6);
}

/* Small, or next to a power of two, which takes in the limits of every type. */
static uint64_t edge_integer(struct kernel_case *kc)
{
	static const int powers[] = { 7, 8, 15, 16, 24, 31, 32, 53, 63 };
	uint64_t value = case_between(kc, 0, 4) - 2ull;

	if (case_one_in(kc, 4))
		return case_random(kc);
	if (case_one_in(kc, 2))
		value += 1ull << powers[case_random(kc) % COUNT_OF(powers)];
	return value;
}

uint64_t case_value(struct kernel_case *kc, uint32_t type, enum fill fill)
{
	union element value;

	if (type == WEFT_CMD_BOOL)
		value.u = case_one_in(kc, 2) ? 0 : 1u << case_between(kc, 0, 7);
	else if (element_is_float(type))
		value.f = fill == FILL_EDGES ? edge_float(kc) : uniform(kc);
	else
		value.u = fill == FILL_EDGES ? edge_integer(kc) : case_random(kc);
	return element_to_bits(type, value);
}

uint64_t case_bits(const struct kernel_case *kc, uint32_t index, uint64_t position)
{
	const struct weft_cmd_view *view = &kc->views[index];
	uint64_t bits = 0;

	memcpy(&bits, kc->slots[view->slot].data + element_offset(view, position),
	       weft_cmd_type_size(view->type));
	return bits;
}

void case_set_bits(struct kernel_case *kc, uint32_t index, uint64_t position, uint64_t bits)
{
	const struct weft_cmd_view *view = &kc->views[index];

	memcpy(kc->slots[view->slot].data + element_offset(view, position), &bits,
	       weft_cmd_type_size(view->type));
}

union element case_element(const struct kernel_case *kc, uint32_t index, uint64_t position)
{
	return element_from_bits(kc->views[index].type, case_bits(kc, index, position));
}

static void fill_view(struct kernel_case *kc, uint32_t index, enum fill fill)
{
	static const double spoilers[] = { NAN, INFINITY, -INFINITY, -INFINITY };
	uint64_t count = view_elements(&kc->views[index]);
	uint32_t type = kc->views[index].type;

	for (uint64_t i = 0; i < count; i++)
		case_set_bits(kc, index, i, case_value(kc, type, fill));
	while (fill == FILL_SPOILT && count && element_is_float(type) && !case_one_in(kc, 2)) {
		union element value = { .f = spoilers[case_random(kc) % COUNT_OF(spoilers)] };

		case_set_bits(kc, index, case_random(kc) % count, element_to_bits(type, value));
	}
}

static void swap(uint8_t *order, uint32_t i, uint32_t j)
{
	uint8_t axis = order[i];

	order[i] = order[j];
	order[j] = axis;
}

static void draw_strides(struct kernel_case *kc, struct weft_cmd_view *view, enum layout layout)
{
	uint32_t nr_free = view->rank - (layout & LAYOUT_UNIT && view->rank);
	uint8_t order[WEFT_CMD_MAX_RANK] = { 0, 1, 2, 3, 4, 5, 6, 7 };
	int64_t stride = 1;

	for (uint32_t i = 1; layout & LAYOUT_PERMUTED && i < nr_free; i++)
		swap(order, i, case_between(kc, 0, i));
	if (layout & LAYOUT_TRANSPOSED && nr_free >= 2)
		swap(order, nr_free - 2, nr_free - 1);

	for (uint32_t i = view->rank; i--;) {
		enum layout allowed = i < nr_free ? layout : 0;
		uint32_t axis = order[i];

		if (view->shape[axis] == 1 && case_one_in(kc, 2)) {
			view->strides[axis] = (case_one_in(kc, 2) ? 1 : -1) * (1ll << 40);
		} else if (allowed & LAYOUT_BROADCAST && case_one_in(kc, 2)) {
			view->strides[axis] = 0;
		} else {
			if (allowed & LAYOUT_GAPS)
				stride += case_between(kc, 0, 3);
			view->strides[axis] =
				allowed & LAYOUT_REVERSED && case_one_in(kc, 2) ? -stride : stride;
			stride *= view->shape[axis] ?: 1;
		}
	}
}

/* An input ends where its slot does, so that a sanitizer sees any read past it. */
void case_add(struct kernel_case *kc, uint32_t type, struct shape shape, enum layout layout,
	      enum fill fill)
{
	uint32_t index = kc->nr_views++, size = weft_cmd_type_size(type);
	uint64_t guard = index ? 0 : GUARD_BYTES, below = 0, above = 0;
	struct weft_cmd_view *view = &kc->views[index];
	struct case_memory *slot = &kc->slots[index];

	*view = dense_view(index, 0, type, shape.rank, shape.dims);
	draw_strides(kc, view, index ? layout : layout & ~LAYOUT_BROADCAST);
	if (view_elements(view)) {
		above = size;
		for (uint32_t axis = 0; axis < view->rank; axis++)
			*(view->strides[axis] < 0 ? &below : &above) +=
				(view->shape[axis] - 1ull) * llabs(view->strides[axis]) * size;
	}
	view->offset = guard + below + (case_one_in(kc, 2) ? case_between(kc, 1, 3) * size : 0);
	slot->size = view->offset + above + guard;
	slot->data = memset(case_alloc(slot->size), index ? POISON : GUARD, slot->size);
	if (index)
		fill_view(kc, index, fill);
}

void case_add_absent(struct kernel_case *kc)
{
	kc->slots[kc->nr_views++].data = case_alloc(0);
}

void case_add_output_again(struct kernel_case *kc, enum fill fill)
{
	kc->views[kc->nr_views] = kc->views[0];
	case_add_absent(kc);
	fill_view(kc, 0, fill);
}
