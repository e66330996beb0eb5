// SPDX-License-Identifier: MIT
/* Following views back to the tensor that they look at. */
#include "compile/trace.h"

/* Exporters write a handful. A longer chain is cut short, which only loses an optimisation. */
#define MAX_VIEWS 16

static struct weft_trace trace_of_base(struct weft_prim *x)
{
	struct weft_trace trace = { x, .nr_factors = x->shape.rank };

	for (int i = 0; i < x->shape.rank; i++) {
		bool one = weft_sym_is(x->shape.dims[i], 1);

		trace.factors[i] =
			(struct weft_factor){ x->shape.dims[i], one ? WEFT_BROADCAST : i };
		trace.starts[i + 1] = i + 1;
	}
	return trace;
}

static bool add(struct weft_trace *trace, struct weft_factor factor)
{
	if (trace->nr_factors == WEFT_MAX_RANK)
		return false;
	trace->factors[trace->nr_factors++] = factor;
	return true;
}

static int skip_ones(const struct weft_trace *trace, int factor)
{
	while (factor < trace->nr_factors && weft_sym_is(trace->factors[factor].length, 1))
		factor++;
	return factor;
}

/* Moves factors from *@next on to @to, until they make up @length. */
static bool gather(struct weft_trace *to, const struct weft_trace *from, int *next,
		   struct weft_sym *length)
{
	struct weft_sym *product = weft_ir_int(from->base->ir, 1);

	if (weft_sym_is(length, 1))
		return add(to, (struct weft_factor){ length, WEFT_BROADCAST });
	do {
		*next = skip_ones(from, *next);
		if (*next == from->nr_factors || !add(to, from->factors[*next]))
			return false;
		product = weft_sym_mul(product, from->factors[(*next)++].length);
	} while (product->hint != length->hint);
	return weft_sym_equal(product, length);
}

static bool follow(struct weft_trace *to, const struct weft_trace *from,
		   const struct weft_prim *view)
{
	bool fits = true;
	int next = 0;

	for (int i = 0; fits && i < view->shape.rank; i++) {
		int source = view->kind == WEFT_PRIM_TRANSPOSE ? (int)view->p.perm[i] : i;
		struct weft_sym *length = view->shape.dims[i];

		if (view->kind == WEFT_PRIM_RESHAPE)
			fits = gather(to, from, &next, length);
		else if (!weft_sym_same(length, view->inputs[0]->shape.dims[source]))
			fits = add(to, (struct weft_factor){ length, WEFT_BROADCAST });
		else
			for (int j = from->starts[source]; j < from->starts[source + 1]; j++)
				fits &= add(to, from->factors[j]);
		to->starts[i + 1] = to->nr_factors;
	}
	return fits &&
	       (view->kind != WEFT_PRIM_RESHAPE || skip_ones(from, next) == from->nr_factors);
}

static struct weft_trace trace_within(struct weft_prim *x, int views)
{
	struct weft_trace from, to;

	if (!views || !weft_prim_is_view(x) || x->kind == WEFT_PRIM_SLICE)
		return trace_of_base(x);
	from = trace_within(weft_prim_resolve(x->inputs[0]), views - 1);
	to = (struct weft_trace){ from.base };
	return follow(&to, &from, x) ? to : trace_of_base(x);
}

struct weft_trace weft_trace(struct weft_prim *x)
{
	return trace_within(x, MAX_VIEWS);
}

struct weft_factor *weft_trace_factor(struct weft_trace *trace, int axis)
{
	int first = trace->starts[axis];

	return trace->starts[axis + 1] == first + 1 ? &trace->factors[first] : NULL;
}

struct weft_prim *weft_trace_build(const struct weft_trace *trace)
{
	struct weft_shape sources = { trace->nr_factors }, shape = sources;
	uint32_t perm[WEFT_MAX_RANK] = { 0 }, count = 0, listed = 0;
	struct weft_prim *base = trace->base;

	for (int i = 0; i < trace->nr_factors; i++) {
		int axis = trace->factors[i].axis;

		shape.dims[i] = trace->factors[i].length;
		sources.dims[i] = axis == WEFT_BROADCAST ? weft_ir_int(base->ir, 1) : shape.dims[i];
		if (axis != WEFT_BROADCAST) {
			perm[count++] = (uint32_t)axis;
			listed |= 1u << axis;
		}
	}
	/* The other axes have length 1. */
	for (int axis = 0; axis < base->shape.rank; axis++)
		if (!(listed & 1u << axis))
			perm[count++] = (uint32_t)axis;
	return weft_prim_expand(weft_prim_reshape(weft_prim_transpose(base, perm), &sources),
				&shape);
}
