// SPDX-License-Identifier: MIT
/* Finding an operator among the tables. */
#include <string.h>

#include "ops/ops.h"

static const struct weft_op *const tables[] = {
	weft_arithmetic_ops, weft_shape_ops,  weft_matmul_ops, weft_slice_ops,	    weft_index_ops,
	weft_reduce_ops,     weft_window_ops, weft_norm_ops,   weft_activation_ops,
};

const struct weft_op *weft_op_find(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct weft_op *op = tables[i]; op->name; op++)
			if (op->name[0] == name[0] && !strcmp(op->name, name))
				return op;
	return NULL;
}

const char *weft_operator_name(size_t index)
{
	for (size_t i = 0; i < ARRAY_SIZE(tables); i++)
		for (const struct weft_op *op = tables[i]; op->name; op++)
			if (!index--)
				return op->name;
	return NULL;
}
