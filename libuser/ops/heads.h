/* SPDX-License-Identifier: MIT */
/* What the operators of attention share. */
#ifndef WEFT_OPS_HEADS_H
#define WEFT_OPS_HEADS_H

#include "ops/ops.h"

/* The scores on their way, each [batch, heads, queries, keys]. */
enum {
	WEFT_SCORES_SCALED,
	WEFT_SCORES_CAPPED,
	WEFT_SCORES_MASKED,
	WEFT_SCORES_NORMALISED,
	WEFT_NR_SCORES
};

/* All but the first three may be left out. */
struct weft_heads {
	struct weft_prim *q; /* [batch, heads, queries, size] */
	struct weft_prim *k, *v; /* [batch, a divisor of the heads, keys, size] */
	struct weft_prim *bias; /* added to the scores, to which it broadcasts */
	/* The span of keys that a query sees. They broadcast to [batch, queries]. */
	struct weft_prim *first, *end;
	struct weft_prim *sinks; /* [heads]: the score of one more key, whose value is zero */
	struct weft_prim **scores; /* takes WEFT_NR_SCORES tensors */
};

/* The result, [batch, heads, queries, size], by the node's "scale" and "softcap". Widens halves. */
struct weft_prim *weft_attend(struct weft_call *call, const struct weft_heads *heads);

/* The node's "scale", or the usual one for the heads of @q. */
double weft_attention_scale(struct weft_call *call, struct weft_prim *q);

/* Fails the call unless @q, @k and @v fit each other, as in struct weft_heads. */
void weft_require_heads(struct weft_call *call, struct weft_prim *q, struct weft_prim *k,
			struct weft_prim *v);

/* Fails the call unless @x, a form of input @index with up to 4 axes, fits the scores. */
void weft_require_scores(struct weft_call *call, const struct weft_heads *heads, int index,
			 struct weft_prim *x);

/* Between [batch, length, heads * size] and [batch, heads, length, size]. */
struct weft_prim *weft_split_heads(struct weft_prim *x, struct weft_sym *count);
struct weft_prim *weft_merge_heads(struct weft_prim *x);

/* Where the keys end for queries that see only the past, if @past keys come before theirs. */
struct weft_prim *weft_causal_end(struct weft_prim *q, struct weft_sym *past);

/* rotary.c */

/* The rows of input @index, a table of angles, at @positions, which has two axes. */
struct weft_prim *weft_angles_at(struct weft_call *call, int index, struct weft_prim *positions);

/* Turns the first 2n values of each head of @x. The angles broadcast to [batch, length, n]. */
struct weft_prim *weft_rotate(struct weft_prim *x, struct weft_prim *cosine, struct weft_prim *sine,
			      bool interleaved);

#endif
