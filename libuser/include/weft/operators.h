/* SPDX-License-Identifier: MIT */
/*
 * The operators that the library has, and the types and layouts that each takes.
 *
 * An operator's signature is a table with a column per input and output, and all the tensors of a
 * node must match one of its rows. Any thread may call these functions.
 */
#ifndef WEFT_OPERATORS_H
#define WEFT_OPERATORS_H

#include <weft/base.h>

#ifdef __cplusplus
extern "C" {
#endif

/* How an operator wants a tensor in memory. The compiler copies one that lies in another way. */
enum weft_layout {
	WEFT_LAYOUT_ANY,
	WEFT_LAYOUT_ROWS, /* the axis that the operator works along is contiguous */
	WEFT_LAYOUT_CHANNELS, /* axis 1 is contiguous, as in NHWC */
	WEFT_LAYOUT_DENSE, /* row-major, with no gaps */
};

#define WEFT_OPERAND_OPTIONAL (1u << 0)
#define WEFT_OPERAND_VARIADIC (1u << 1) /* the last input or output, which repeats */

/* One cell of a signature. A column has the same flags in every row. */
struct weft_operand {
	uint32_t types; /* bit t is set if it may have the enum weft_dtype t */
	uint8_t group; /* unless 0, the tensors of a row that have the same number have one type */
	uint8_t layout; /* an enum weft_layout */
	uint16_t flags; /* WEFT_OPERAND_* */
};

struct weft_signature {
	const struct weft_operand *operands; /* row by row: the inputs, then the outputs */
	uint32_t nr_rows;
	uint32_t nr_inputs;
	uint32_t nr_outputs;
	uint32_t reserved;
};

struct weft_operator_info {
	size_t size;
	const char *name;
	uint32_t first_opset;
	uint32_t last_opset;
	struct weft_signature signature;
};

/* Describes the operators in turn, then gives -ERANGE. What @info points to is never freed. */
int weft_operator_get_info(size_t index, struct weft_operator_info *info);

#ifdef __cplusplus
}
#endif

#endif
