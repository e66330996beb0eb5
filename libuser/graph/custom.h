/* SPDX-License-Identifier: MIT */
/* Operators that users register. */
#ifndef WEFT_GRAPH_CUSTOM_H
#define WEFT_GRAPH_CUSTOM_H

#include <weft/custom.h>

#include "graph/op.h"

const struct weft_op *weft_custom_find(const char *name);

/* NULL for a built-in operator. */
const struct weft_custom_desc *weft_op_custom(const struct weft_op *op);

static inline bool weft_node_has_callback(const struct weft_node *node)
{
	return weft_op_custom(node->op) && weft_op_custom(node->op)->compute;
}

/* Sets *@body to a new graph if @node is of a user's operator that lowers to others. */
int weft_custom_expand(const struct weft_node *node, struct weft_graph **body);

/* Fills the cells of the outputs of @node, which has a callback, from those of its inputs. */
int weft_custom_infer_cells(const struct weft_node *node, struct weft_type *cells);

/* Calls that callback. @data has the address of each cell. */
int weft_custom_compute(const struct weft_node *node, const struct weft_type *cells,
			const void *const *data);

#endif
