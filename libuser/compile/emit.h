/* SPDX-License-Identifier: MIT */
/* What the emitters share. */
#ifndef WEFT_COMPILE_EMIT_H
#define WEFT_COMPILE_EMIT_H

#include "compile/recorder.h"

/* As weft_emit(), for some kinds of primitive. */
typedef void weft_emit_fn(struct weft_recorder *recorder, const struct weft_prim *prim,
			  struct weft_cmd_view *out);

weft_emit_fn weft_emit_matmul, weft_emit_conv, weft_emit_pool; /* emit_product.c */
weft_emit_fn weft_emit_scatter, weft_emit_scan, weft_emit_sort, weft_emit_suppress; /* emit_row.c */

static inline struct weft_cmd_view operand(const struct weft_recorder *recorder,
					   const struct weft_prim *prim, uint32_t index)
{
	const struct weft_prim *input = prim->inputs[index];

	return input ? recorder->views[input->index] : (struct weft_cmd_view){ 0 };
}

/* A command on @prim's operands as they are, with the first bytes of its parameters. */
static inline struct weft_draft draft_of(const struct weft_recorder *recorder,
					 const struct weft_prim *prim, uint16_t kernel,
					 uint32_t params_size)
{
	struct weft_draft draft = { kernel, (uint16_t)(prim->nr_inputs + 1), params_size };

	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		draft.views[i + 1] = operand(recorder, prim, i);
	draft.other = prim->p;
	return draft;
}

static inline void require_unit(struct weft_recorder *recorder, struct weft_cmd_view *view)
{
	if (!weft_view_is_unit(view))
		weft_recorder_densify(recorder, view);
}

static inline void require_dense(struct weft_recorder *recorder, struct weft_cmd_view *view)
{
	if (!weft_view_is_dense(view))
		weft_recorder_densify(recorder, view);
}

static inline void move_last(struct weft_cmd_view *view, int axis)
{
	uint32_t perm[WEFT_MAX_RANK] = { 0 };

	for (int i = 0; i < view->rank; i++)
		perm[i] = (uint32_t)(i == view->rank - 1 ? axis : i + (i >= axis));
	weft_view_transpose(view, perm);
}

#endif
