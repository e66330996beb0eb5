// SPDX-License-Identifier: MIT
/* Getting the values that decide a shape: from the segment's inputs, or else by ending it. */
#include <math.h>
#include <string.h>

#include "graph/lowering.h"

/* Shape arithmetic starts from short lists. Longer inputs are data, and keep changing. */
#define MAX_SHAPE_ELEMENTS (2 * WEFT_MAX_RANK)

static int64_t count_of(const struct weft_prim *prim)
{
	int64_t count = 1;

	for (int i = 0; i < prim->shape.rank; i++)
		count *= prim->shape.dims[i]->hint;
	return count;
}

static const char *cell_label(const struct weft_ir *ir, uint32_t cell)
{
	return cell < ir->graph->inputs.count ? ir->graph->inputs.items[cell].label :
						"an earlier result";
}

struct weft_sym **weft_lowering_elements(struct weft_lowering *lowering, struct weft_prim *input,
					 struct weft_shape *shape)
{
	const void *data = weft_feed_values(lowering->feed, input->p.input);
	struct weft_type type = weft_prim_type(input, NULL);
	uint32_t count = (uint32_t)count_of(input);
	struct weft_ir *ir = lowering->ir;
	struct weft_sym **elements = weft_scope_alloc(&ir->scope, count, sizeof(void *));

	if (count && !data)
		weft_ir_fail(ir, -ENODATA, "%s decides a shape, so its values are needed",
			     cell_label(ir, input->p.input));
	for (int i = 0; i < type.rank; i++)
		weft_sym_fix(input->shape.dims[i]);
	*shape = weft_shape_of(ir, type.dims, type.rank);
	if (weft_known_count(WEFT_INT64, shape) < 0)
		weft_ir_fail(ir, -ENOTSUP, "%s decides a shape, and has an axis longer than %d",
			     cell_label(ir, input->p.input), WEFT_MAX_KNOWN);
	for (uint32_t i = 0; i < count; i++)
		elements[i] = weft_sym_element(&ir->syms, input->p.input, i,
					       (int64_t)weft_element_bits(input->dtype, data, i));
	return elements;
}

static void take_by_value(struct weft_ir *ir, uint32_t cell)
{
	if (ir->nr_by_value == ARRAY_SIZE(ir->by_value))
		weft_ir_fail(ir, -E2BIG, "more than %d tensors decide shapes", WEFT_MAX_PORTS);
	ir->by_value[ir->nr_by_value++] = cell;
}

_Noreturn static void start_again(struct weft_ir *ir)
{
	weft_ir_fail(ir, -EAGAIN, "lowering starts again");
}

/* Whether @prim is integer arithmetic on short inputs, which it leaves sorted in its graph. */
static bool is_shape_arithmetic(struct weft_prim *prim)
{
	struct weft_ir *ir = prim->ir;
	bool found = false;

	weft_ir_sort(ir, &prim, 1);
	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		const struct weft_prim *each = ir->order[i];
		bool input = each->kind == WEFT_PRIM_INPUT;

		if (!weft_prim_has_type(each, input ? WEFT_INDICES : WEFT_INDICES | WEFT_BOOLS) ||
		    (input && (each->shape.rank > 1 || count_of(each) > MAX_SHAPE_ELEMENTS)))
			return false;
		found |= input;
	}
	return found;
}

/* Input @index is not known, and its values are needed. */
_Noreturn static void demand(struct weft_call *call, int index)
{
	struct weft_prim *prim = call->in[index];
	struct weft_ir *ir = call->ir;

	if (count_of(prim) > WEFT_MAX_KNOWN)
		weft_ir_fail(ir, -ENOTSUP, "input %d decides a shape, and has more than %d values",
			     index, WEFT_MAX_KNOWN);
	if (prim->kind == WEFT_PRIM_INPUT) {
		take_by_value(ir, prim->p.input);
		start_again(ir);
	}
	if (is_shape_arithmetic(prim)) {
		for (uint32_t i = 0; i < ir->nr_ordered; i++)
			if (ir->order[i]->kind == WEFT_PRIM_INPUT)
				take_by_value(ir, ir->order[i]->p.input);
		start_again(ir);
	}
	if (weft_lowering_resumes(ir->lowering, WEFT_INPUTS_READ))
		weft_ir_fail(ir, -ENOTSUP, "the values of input %d cannot be had", index);
	weft_lowering_cut(ir->lowering, WEFT_INPUTS_READ);
}

struct weft_prim *weft_call_known(struct weft_call *call, int index)
{
	weft_prim_require_type(call->in[index], WEFT_INDICES);
	if (call->in[index]->kind != WEFT_PRIM_KNOWN)
		demand(call, index);
	return call->in[index];
}

static double from_half(uint64_t bits)
{
	int exponent = bits >> 10 & 31;
	double fraction = (double)(bits & 1023), magnitude = ldexp(fraction, -24);

	if (exponent == 31)
		magnitude = fraction ? NAN : INFINITY;
	else if (exponent)
		magnitude = ldexp(1024 + fraction, exponent - 25);
	return bits >> 15 ? -magnitude : magnitude;
}

static double to_number(uint32_t dtype, uint64_t bits)
{
	union {
		uint64_t bits;
		double f64;
		float f32;
	} element = { dtype == WEFT_BFLOAT16 ? bits << 16 : bits };
	int unused = 64 - 8 * (int)weft_dtype_size(dtype);

	if (dtype == WEFT_FLOAT16)
		return from_half(bits);
	if (WEFT_TYPE_BIT(dtype) & WEFT_FLOATS)
		return dtype == WEFT_FLOAT64 ? element.f64 : element.f32;
	if (WEFT_TYPE_BIT(dtype) & WEFT_SIGNED)
		return (double)((int64_t)(bits << unused) >> unused);
	return (double)bits;
}

const double *weft_call_numbers(struct weft_call *call, int index, int *count)
{
	struct weft_prim *prim = call->in[index];
	struct weft_sym **elements = NULL;
	struct weft_ir *ir = call->ir;
	struct weft_shape shape;
	uint64_t bits = 0;
	double *numbers;

	if (prim->kind == WEFT_PRIM_KNOWN)
		elements = prim->syms;
	else if (prim->kind == WEFT_PRIM_INPUT && weft_ir_takes_values(ir, prim->p.input))
		elements = weft_lowering_elements(ir->lowering, prim, &shape);
	else if (count_of(prim) > WEFT_MAX_KNOWN ||
		 (count_of(prim) && prim->kind != WEFT_PRIM_DATA &&
		  !weft_prim_is_fill(prim, &bits)))
		demand(call, index);

	*count = (int)weft_sym_fix(weft_shape_product(ir, &prim->shape, 0, prim->shape.rank));
	numbers = weft_scope_alloc(&ir->scope, (size_t)*count, sizeof(*numbers));
	for (int i = 0; i < *count; i++) {
		if (elements)
			bits = (uint64_t)weft_sym_fix(elements[i]);
		else if (prim->kind == WEFT_PRIM_DATA)
			bits = weft_element_bits(prim->dtype, prim->data, (size_t)i);
		numbers[i] = to_number(prim->dtype, bits);
	}
	return numbers;
}

struct weft_sym *weft_call_measure(struct weft_call *call, struct weft_prim *count,
				   struct weft_prim **kept)
{
	struct weft_ir *ir = call->ir;
	struct weft_lowering *lowering = ir->lowering;
	uint32_t cell = weft_measure_cell(ir->graph);
	struct weft_prim *result;

	if (count->kind == WEFT_PRIM_KNOWN)
		return count->syms[0];
	if (!weft_lowering_resumes(lowering, WEFT_MEASURED)) {
		lowering->measured[0] = count;
		lowering->measured[1] = kept ? *kept : NULL;
		weft_lowering_cut(lowering, WEFT_MEASURED);
	}
	if (!weft_ir_takes_values(ir, cell))
		take_by_value(ir, cell);
	if (kept && *kept) {
		result = weft_lowering_input(lowering, cell + 1);
		for (int i = 0; i < result->shape.rank; i++)
			weft_sym_equal(result->shape.dims[i], (*kept)->shape.dims[i]);
		*kept = result;
	}
	return weft_lowering_input(lowering, cell)->syms[0];
}
