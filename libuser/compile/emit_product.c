// SPDX-License-Identifier: MIT
/* The commands of matrix products, convolutions and pooling. */
#include "compile/emit.h"

/* With one b for the whole batch, the batch is just more rows, if the strides allow. */
static void merge_batch(struct weft_draft *draft)
{
	static const int batched[] = { 0, 1, 1 + WEFT_ADDEND };
	struct weft_cmd_view merged[ARRAY_SIZE(batched)];
	const struct weft_cmd_view *out = &draft->views[0];
	double rows = weft_view_elements(out) / out->shape[out->rank - 1];

	if (rows > WEFT_CMD_MAX_DIM)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(batched); i++) {
		struct weft_cmd_view matrix = { .rank = 2, .shape = { (uint32_t)rows } };

		merged[i] = draft->views[batched[i]];
		if (merged[i].type == WEFT_CMD_ABSENT)
			continue;
		matrix.shape[1] = merged[i].shape[merged[i].rank - 1];
		if (!weft_view_reshape(&merged[i], &matrix))
			return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(batched); i++)
		draft->views[batched[i]] = merged[i];
}

/* Broadcasts an operand that is present to @out without the axis that is @back from its end. */
static void spread(struct weft_cmd_view *view, const struct weft_cmd_view *out, int back)
{
	if (view->type == WEFT_CMD_ABSENT)
		return;
	while (view->rank + 1 < out->rank)
		weft_view_insert(view, 0, 1);
	for (int i = 0; i < view->rank; i++)
		if (view->shape[i] == 1)
			weft_view_slice(view, i, 0, out->shape[i + (i >= out->rank - back)], 0);
}

static void quantise_matmul(struct weft_recorder *recorder, struct weft_draft *draft)
{
	draft->kernel = WEFT_KERNEL_QMATMUL;
	spread(&draft->views[1 + WEFT_INPUT_ZERO], &draft->views[0], 1);
	spread(&draft->views[1 + WEFT_WEIGHTS_ZERO], &draft->views[0], 2);
	require_dense(recorder, &draft->views[1 + WEFT_SCALE]);
}

void weft_emit_matmul(struct weft_recorder *recorder, const struct weft_prim *prim,
		      struct weft_cmd_view *out)
{
	struct weft_draft draft =
		draft_of(recorder, prim, WEFT_KERNEL_MATMUL, sizeof(draft.matmul));
	bool packed = prim->p.product.weights == WEFT_WEIGHTS_PACKED;
	struct weft_cmd_view *b = &draft.views[1 + WEFT_WEIGHTS];

	draft.matmul = (struct weft_cmd_matmul){ prim->p.product.command.epilogue,
						 packed ? WEFT_MATMUL_PACKED : 0 };
	if (prim->kind == WEFT_PRIM_MIXED_MATMUL) {
		draft = draft_of(recorder, prim, WEFT_KERNEL_MIXED_MATMUL, sizeof(prim->p.mixed));
		require_unit(recorder, &draft.views[1]);
	}
	require_dense(recorder, &draft.views[1 + WEFT_BIAS]);
	require_unit(recorder, &draft.views[1 + WEFT_ADDEND]);
	weft_recorder_allocate(recorder, out, NULL);
	draft.views[0] = *out;
	if (prim->kind == WEFT_PRIM_QMATMUL)
		quantise_matmul(recorder, &draft);
	else if (packed || b->rank == 2)
		merge_batch(&draft);
	for (int i = 0; !packed && b->rank < draft.views[0].rank; i++)
		weft_view_insert(b, i, out->shape[i]);
	weft_recorder_add(recorder, &draft);
}

/* From [N, C, ...] to the kernels' [N, D, H, W, C]. */
static void to_channels_last(struct weft_recorder *recorder, struct weft_cmd_view *view)
{
	if (view->type == WEFT_CMD_ABSENT)
		return;
	while (view->rank < 2 + WEFT_WINDOW_AXES)
		weft_view_insert(view, 2, 1);
	weft_view_transpose(view, (const uint32_t[]){ 0, 2, 3, 4, 1 });
	require_unit(recorder, view);
}

static void emit_windowed(struct weft_recorder *recorder, const struct weft_prim *prim,
			  struct weft_draft *draft, struct weft_cmd_window *window,
			  struct weft_cmd_view *out)
{
	uint32_t order[WEFT_MAX_RANK] = { 0, 2, 3, 4 };

	for (int i = 0; i < WEFT_WINDOW_AXES; i++)
		window->pad_before[i] = (uint32_t)weft_recorder_value(recorder, prim->syms[i]);
	order[out->rank - 1] = 1;
	weft_recorder_allocate(recorder, out, order);
	draft->views[0] = *out;
	to_channels_last(recorder, &draft->views[0]);
	to_channels_last(recorder, &draft->views[1]);
	weft_recorder_add(recorder, draft);
}

void weft_emit_conv(struct weft_recorder *recorder, const struct weft_prim *prim,
		    struct weft_cmd_view *out)
{
	struct weft_draft draft = draft_of(recorder, prim, WEFT_KERNEL_CONV, sizeof(draft.conv));

	if (prim->p.product.weights == WEFT_WEIGHTS_DEPTHWISE)
		draft.kernel = WEFT_KERNEL_DEPTHWISE;
	if (prim->p.product.weights == WEFT_WEIGHTS_WINOGRAD_2 ||
	    prim->p.product.weights == WEFT_WEIGHTS_WINOGRAD_4) {
		draft.kernel = WEFT_KERNEL_WINOGRAD;
		draft.params_size = sizeof(draft.winograd);
		draft.winograd = (struct weft_cmd_winograd){
			prim->p.product.command,
			prim->p.product.weights == WEFT_WEIGHTS_WINOGRAD_2 ? 2 : 4,
		};
	}
	if (prim->kind == WEFT_PRIM_QCONV) {
		draft.kernel = WEFT_KERNEL_QCONV;
		require_dense(recorder, &draft.views[1 + WEFT_SCALE]);
	}
	require_dense(recorder, &draft.views[1 + WEFT_BIAS]);
	to_channels_last(recorder, &draft.views[1 + WEFT_ADDEND]);
	emit_windowed(recorder, prim, &draft, &draft.conv.window, out);
}

void weft_emit_pool(struct weft_recorder *recorder, const struct weft_prim *prim,
		    struct weft_cmd_view *out)
{
	struct weft_draft draft = draft_of(recorder, prim, WEFT_KERNEL_POOL, sizeof(draft.pool));

	for (int i = 0; draft.pool.op == WEFT_POOL_MEAN_PADDED && i < WEFT_WINDOW_AXES; i++)
		draft.pool.pad_after[i] =
			(uint32_t)weft_recorder_value(recorder, prim->syms[WEFT_WINDOW_AXES + i]);
	emit_windowed(recorder, prim, &draft, &draft.pool.window, out);
}
