/* SPDX-License-Identifier: MIT */
/* The operators that run other graphs, as the variant in their struct weft_op. */
#ifndef WEFT_OPS_CONTROL_H
#define WEFT_OPS_CONTROL_H

#include "graph/op.h"

extern const struct weft_op weft_control_ops[];

enum weft_control {
	WEFT_CONTROL_CALL, /* also a user's operator that lowers to others */
	WEFT_CONTROL_IF, /* its bodies are in the order of their names: else, then */
	WEFT_CONTROL_LOOP,
	WEFT_CONTROL_SCAN,
};

#endif
