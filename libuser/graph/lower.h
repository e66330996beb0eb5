/* SPDX-License-Identifier: MIT */
/* The values that decide a shape. */
#ifndef WEFT_GRAPH_LOWER_H
#define WEFT_GRAPH_LOWER_H

#include "graph/op.h"

static inline struct weft_prim *weft_call_known(struct weft_call *call, int index)
{
	if (call->in[index]->kind == WEFT_PRIM_KNOWN)
		return call->in[index];
	weft_lower_with_values(call->in[index]);
	weft_ir_fail(call->ir, -ENOTSUP, "input %d decides a shape, and depends on data", index);
}

static inline const double *weft_call_numbers(struct weft_call *call, int index, int *count)
{
	weft_ir_fail(call->ir, -ENOTSUP, "input %d decides a shape, and depends on data", index);
}

static inline struct weft_sym *weft_call_measure(struct weft_call *call, struct weft_prim *count,
						 struct weft_prim **kept)
{
	weft_ir_fail(call->ir, -ENOTSUP, "a shape that depends on data is not supported");
}

#endif
