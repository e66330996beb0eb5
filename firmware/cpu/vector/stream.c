// SPDX-License-Identifier: MIT
/* The loops of stream.h for one instruction set. build.mk compiles this once for each. */
#include "cpu/variant.h"
#include "cpu/vector/in_place.h"
#include "cpu/vector/rounded.h"
#include "cpu/vector/weights.h"

const struct cpu_streams VARIANT_SYMBOL(weft_cpu_streams_) = {
	.widen = widen,
	.multiply_floats = multiply_floats,
	.multiply_codes = multiply_codes,
	.ready_row = ready_row,
	.multiply_rounded = multiply_rounded,
	.round_row = round_row,
	.finish = finish,
	.dot_rows = dot_rows,
	.add_rows = add_rows,
};
