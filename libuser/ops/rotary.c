// SPDX-License-Identifier: MIT
/* Rotary position embeddings. */
#include "ops/heads.h"
#include "ops/maths.h"

struct weft_prim *weft_angles_at(struct weft_call *call, int index, struct weft_prim *positions)
{
	if (!call->in[index])
		weft_call_fail(call, "input %d, a table of angles, is missing", index);
	weft_call_require_rank(call, index, 2, 2);
	return weft_prim_gather(call->in[index], positions, 0);
}

static struct weft_prim *rotate_neighbours(struct weft_prim *x, struct weft_prim *cosine,
					   struct weft_prim *sine)
{
	struct weft_sym *half = cosine->shape.dims[3];
	struct weft_prim *a = weft_prim_slice(x, 3, weft_ir_int(x->ir, 0), half, 2);
	struct weft_prim *b = weft_prim_slice(x, 3, weft_ir_int(x->ir, 1), half, 2);
	struct weft_prim *parts[] = { subtract(multiply(cosine, a), multiply(sine, b)),
				      add(multiply(sine, a), multiply(cosine, b)) };

	return weft_stack(parts, 2, 4);
}

/* One kernel for both halves. The signed sines are the same for every layer. */
static struct weft_prim *rotate_halves(struct weft_prim *x, struct weft_prim *cosine,
				       struct weft_prim *sine)
{
	x = weft_group_axis(x, 3, weft_ir_int(x->ir, 2));
	sine = weft_stack((struct weft_prim *[]){ negate(sine), sine }, 2, 3);
	return add(multiply(x, weft_insert_axis(cosine, 3)), multiply(weft_reverse(x, 3), sine));
}

struct weft_prim *weft_rotate(struct weft_prim *x, struct weft_prim *cosine, struct weft_prim *sine,
			      bool interleaved)
{
	int64_t size = weft_sym_fix(x->shape.dims[3]);
	int64_t turned = 2 * weft_sym_fix(cosine->shape.dims[2]);
	struct weft_shape shape =
		*WEFT_SHAPE(x->shape.dims[0], x->shape.dims[2], cosine->shape.dims[2]);
	struct weft_prim *y;

	if (turned > size || !weft_sym_equal(cosine->shape.dims[2], sine->shape.dims[2]))
		weft_ir_fail(x->ir, -EINVAL, "cosines %s and sines %s do not fit heads of %lld",
			     weft_prim_text(cosine), weft_prim_text(sine), (long long)size);
	cosine = weft_insert_axis(weft_prim_expand(weft_widen(cosine), &shape), 1);
	sine = weft_insert_axis(weft_prim_expand(weft_widen(sine), &shape), 1);
	y = weft_widen(weft_narrow(x, 3, 0, turned));
	y = interleaved ? rotate_neighbours(y, cosine, sine) : rotate_halves(y, cosine, sine);
	y = weft_prim_cast(weft_merge_axes(y, 3, 5), x->dtype);
	return turned < size ? weft_join(y, weft_narrow(x, 3, turned, size - turned), 3) : y;
}

/* @heads counts those of an input of 3 axes. */
static void finish(struct weft_call *call, struct weft_sym *heads, struct weft_prim *cosine,
		   struct weft_prim *sine)
{
	struct weft_prim *x = heads ? weft_split_heads(call->in[0], heads) : call->in[0];
	int64_t turned = weft_attr_int(call, "rotary_embedding_dim", 0);

	turned = turned ? turned : weft_sym_fix(x->shape.dims[3]);
	if (turned % 2 || !weft_sym_equals(cosine->shape.dims[2], turned / 2))
		weft_call_fail(call, "cannot rotate %lld values of a head by %lld angles",
			       (long long)turned, (long long)cosine->shape.dims[2]->hint);
	x = weft_rotate(x, cosine, sine, weft_attr_int(call, "interleaved", 0));
	call->out[0] = heads ? weft_merge_heads(x) : x;
}

static void lower_rotary(struct weft_call *call)
{
	struct weft_prim *angles[2], *positions = call->in[3];

	weft_call_require_rank(call, 0, 3, 4);
	for (int i = 0; i < 2; i++) {
		if (positions)
			weft_call_require_rank(call, 3, 2, 2);
		else
			weft_call_require_rank(call, 1 + i, 3, 3);
		angles[i] = positions ? weft_angles_at(call, 1 + i, positions) : call->in[1 + i];
	}
	finish(call, call->in[0]->shape.rank == 3 ? weft_attr_length(call, "num_heads", 0) : NULL,
	       angles[0], angles[1]);
}

static void lower_microsoft_rotary(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *positions = call->in[1], *cosine;
	struct weft_sym *heads = NULL;

	weft_call_require_rank(call, 0, 3, 4);
	weft_call_require_rank(call, 1, 0, 2);
	/* One position is that of the first token. */
	if (positions->shape.rank < 2)
		positions = add(weft_ramp(call->ir, weft_prim_dim(x, -2), 1, 2),
				weft_input_scalar(call, 1));
	else
		weft_call_require_shape(call, 1,
					WEFT_SHAPE(positions->shape.dims[0], weft_prim_dim(x, -2)));
	cosine = weft_angles_at(call, 2, positions);
	if (x->shape.rank == 3 &&
	    (weft_attr_int(call, "num_heads", 0) || weft_attr_int(call, "rotary_embedding_dim", 0)))
		heads = weft_attr_length(call, "num_heads", 0);
	else if (x->shape.rank == 3)
		heads = weft_sym_div(x->shape.dims[2],
				     weft_sym_affine(cosine->shape.dims[2], 2, 0));
	finish(call, heads, cosine, weft_angles_at(call, 3, positions));
}

const struct weft_op weft_rotary_ops[] = {
	{ "RotaryEmbedding", 23, lower_rotary, "float float float i64? -> float",
	  "interleaved num_heads rotary_embedding_dim" },
	/* ONNX Runtime reads the scale, and does nothing with it. */
	WEFT_MICROSOFT("RotaryEmbedding", lower_microsoft_rotary, "float i64 float float -> float",
		       "interleaved is_packed_batching=0 num_heads rotary_embedding_dim scale"),
	{ 0 },
};
