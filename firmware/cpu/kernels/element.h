/* SPDX-License-Identifier: MIT */
/* Single elements, indices and rows of any type, for the kernels that take them one at a time. */
#ifndef WEFT_CPU_ELEMENT_H
#define WEFT_CPU_ELEMENT_H

#include "cpu/kernels/nest.h"

/* The bits, extended with zeros. */
static inline uint64_t element_load(const void *from, size_t size)
{
	if (size == 4)
		return *(const uint32_t *)from;
	if (size == 8)
		return *(const uint64_t *)from;
	return size == 2 ? *(const uint16_t *)from : *(const uint8_t *)from;
}

static inline void element_store(void *to, uint64_t bits, size_t size)
{
	if (size == 4)
		*(uint32_t *)to = bits;
	else if (size == 8)
		*(uint64_t *)to = bits;
	else if (size == 2)
		*(uint16_t *)to = bits;
	else
		*(uint8_t *)to = bits;
}

static inline void element_move(void *to, const void *from, size_t size, bool is_bool)
{
	uint64_t bits = element_load(from, size);

	element_store(to, is_bool ? bits != 0 : bits, size);
}

/* Makes @index count from the start, or fails the call if it is out of range. */
static inline bool index_check(struct cpu_call *call, int64_t *index, int64_t length)
{
	if (*index < -length || *index >= length) {
		call->fault.code = WEFT_FAULT_INDEX;
		call->fault.value = *index;
		return false;
	}
	*index += *index < 0 ? length : 0;
	return true;
}

/*
 * Reads element @at of view @indices once, and gives the offset along the last axis of view @table
 * that it stands for. One that is out of range fails the call.
 */
static inline bool index_resolve(struct cpu_call *call, uint32_t table, uint32_t indices,
				 uint64_t at, uint64_t *offset)
{
	const struct weft_cmd_view *views = call->op->views;
	int64_t length = view_last_length(&views[table]), index;

	if (views[indices].type == WEFT_CMD_I64)
		index = READ_ONCE(*(int64_t *)call_at(call, indices, at, sizeof(int64_t)));
	else
		index = READ_ONCE(*(int32_t *)call_at(call, indices, at, sizeof(int32_t)));
	if (!index_check(call, &index, length))
		return false;
	*offset = (uint64_t)index * view_last_stride(&views[table]);
	return true;
}

/* All but the output's last axis, which every operand that is present shares. */
static inline void rows_init(struct nest *rows, const struct cpu_op *op)
{
	const struct nest_spec spec = {
		.views = op->views,
		.view_mask = (1u << op->nr_views) - 1,
		.end_axis = op->views[0].rank - 1,
	};

	weft_cpu_nest_init(rows, &spec);
}

/* The offset of row @row in each view. */
static inline void rows_find(const struct nest *rows, const struct cpu_op *op, uint64_t row,
			     uint64_t *offsets)
{
	struct cursor cursor;

	cursor_seek(&cursor, rows, row);
	for (uint32_t i = 0; i < op->nr_views; i++)
		offsets[i] = cursor_offset(&cursor, rows, &op->views[i]);
}

#endif
