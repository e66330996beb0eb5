// SPDX-License-Identifier: MIT
/* The pass that lets attention read shared keys and values where an exporter has repeated them. */
#include <string.h>

#include "compile/passes.h"
#include "compile/trace.h"

/* Whether an axis of heads has a broadcast folded into it, which strides cannot express. */
static bool repeats_heads(const struct weft_trace *trace, int nr_axes)
{
	for (int axis = 0; axis < nr_axes; axis++) {
		int first = trace->starts[axis], end = trace->starts[axis + 1];

		for (int i = first; end - first > 1 && i < end; i++)
			if (trace->factors[i].axis == WEFT_BROADCAST)
				return true;
	}
	return false;
}

/* @x with its first @nr_axes axes split into @heads. */
static struct weft_prim *split(struct weft_prim *x, int nr_axes, struct weft_shape heads)
{
	for (int i = nr_axes; i < x->shape.rank; i++)
		weft_shape_append(&heads, x->shape.dims[i]);
	return weft_prim_reshape(x, &heads);
}

struct weft_prim *weft_group_heads(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[WEFT_ATTENTION_INPUTS] = { 0 }, *grouped;
	int nr_axes = prim->shape.rank - 2;
	struct weft_trace keys, values;
	struct weft_shape heads = { 0 };

	if (prim->kind != WEFT_PRIM_ATTENTION)
		return NULL;
	keys = weft_trace(prim->inputs[WEFT_KEYS]);
	values = weft_trace(prim->inputs[WEFT_VALUES]);
	if (!repeats_heads(&keys, nr_axes) || !repeats_heads(&values, nr_axes))
		return NULL;
	for (int i = 0; i < keys.starts[nr_axes]; i++)
		weft_shape_append(&heads, keys.factors[i].length);

	/* A reshape of a reshape is one, so those of the keys and values come to nothing. */
	memcpy(inputs, prim->inputs, prim->nr_inputs * sizeof(void *));
	inputs[WEFT_KEYS] = weft_prim_reshape(weft_trace_build(&keys), &inputs[WEFT_KEYS]->shape);
	inputs[WEFT_VALUES] =
		weft_prim_reshape(weft_trace_build(&values), &inputs[WEFT_VALUES]->shape);
	for (size_t i = 0; i < ARRAY_SIZE(inputs); i++)
		inputs[i] = inputs[i] ? split(inputs[i], nr_axes, heads) : NULL;
	weft_shape_append(&heads, weft_prim_dim(prim, -2));
	weft_shape_append(&heads, weft_prim_dim(prim, -1));
	grouped =
		weft_prim_kernel(WEFT_PRIM_ATTENTION, &heads, inputs, ARRAY_SIZE(inputs), &prim->p);
	return weft_prim_reshape(grouped, &prim->shape);
}
