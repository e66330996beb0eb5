/* SPDX-License-Identifier: MIT */
/*
 * Signatures: the text in which built-in operators write theirs, and checking a node against one.
 *
 * "float@rows float' float'? -> float" is a row, and ";" starts another. An operand is
 *
 *	sets of types	joined by "|": any, number, float, integer, signed, unsigned, index (int32
 *			and int64), byte (int8 and uint8), nibble (int4 and uint4), bool, u8, i16,
 *			u16, i32, i64, f32
 *	'		any number of them. Operands that are spelt alike up to here have one type,
 *	~		unless this frees them from that.
 *	? *		optional, variadic
 *	@layout		rows, channels or dense
 */
#ifndef WEFT_GRAPH_SIGNATURE_H
#define WEFT_GRAPH_SIGNATURE_H

#include <weft/operators.h>

#include "graph/op.h"

/* Stores up to @capacity cells in @cells, and returns how many it stored. */
size_t weft_signature_parse(const char *text, struct weft_operand *cells, size_t capacity,
			    struct weft_signature *signature);

/*
 * Fails @scope for all that is wrong with @node whatever its tensors turn out to be: its opset, its
 * attributes, and the number of its inputs and outputs.
 */
void weft_signature_admit(struct weft_scope *scope, const struct weft_node *node);

/* Lowers the node of @call, having checked its inputs, and checks its outputs. */
void weft_signature_lower(struct weft_call *call);

#endif
