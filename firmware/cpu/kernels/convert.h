/* SPDX-License-Identifier: MIT */
/*
 * Converts arrays between element types.
 *
 * Arithmetic is written for four wide types only. The others are widened on the way in, and
 * narrowed on the way out.
 */
#ifndef WEFT_CPU_CONVERT_H
#define WEFT_CPU_CONVERT_H

#include "cpu/util.h"
#include "weft_cmd.h"

#define BLOCK_ELEMENTS 512

/* The padding keeps blocks that are used together out of each other's cache sets. */
struct element_block {
	uint64_t data[BLOCK_ELEMENTS];
	char padding[3 * CACHE_LINE];
};

static inline bool type_is_float(uint32_t type)
{
	return type == WEFT_CMD_F32 || type == WEFT_CMD_F64 || type == WEFT_CMD_F16 ||
	       type == WEFT_CMD_BF16;
}

/* F32, F64, I64 or U64: one that holds every value of @type. */
static inline uint32_t wide_type(uint32_t type)
{
	if (type == WEFT_CMD_F64 || type == WEFT_CMD_U64)
		return type;
	return type_is_float(type) ? WEFT_CMD_F32 : WEFT_CMD_I64;
}

/* Returns @in as its wide type: in place if it is that already, or else in @spare. */
const void *weft_cpu_widen(uint32_t type, const void *in, size_t count,
			   struct element_block *spare);

/* To a number type that is not wide, from the one that is. Integers wrap, and floats round. */
void weft_cpu_narrow(uint32_t type, void *out, const void *in, size_t count);

/* WEFT_EXPR_CAST of at most a block, using two @spare ones. */
void weft_cpu_cast(uint32_t to, void *out, uint32_t from, const void *in, size_t count,
		   struct element_block *spare);

#endif
