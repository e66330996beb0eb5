/* SPDX-License-Identifier: MIT */
/* The passes, which rewrite a graph of primitives once for all the shapes that pass its guards. */
#ifndef WEFT_COMPILE_PASSES_H
#define WEFT_COMPILE_PASSES_H

#include "graph/ir.h"

/* Runs the passes on @ir, in its scope, as the WEFT_MODEL_* @flags ask. */
int weft_passes_run(struct weft_ir *ir, const struct weft_engine_desc *engine, uint32_t flags);

/*
 * A pass is one rule, which sees each primitive after its operands have been rewritten, and returns
 * an equal primitive or NULL. Counts of users are a guide to profit, and never to correctness.
 */
typedef struct weft_prim *weft_rule_fn(struct weft_prim *prim,
				       const struct weft_engine_desc *engine);

weft_rule_fn weft_choose_type, weft_keep_weights_narrow, weft_arrange_weights; /* engine.c */
weft_rule_fn weft_find_gelu, weft_find_norm, weft_find_attention; /* patterns.c */
weft_rule_fn weft_find_quantised, weft_skip_bytes; /* quantised.c */
weft_rule_fn weft_group_heads; /* heads.c */
weft_rule_fn weft_round_keys; /* cache.c */
weft_rule_fn weft_fuse_epilogue; /* epilogue.c */
weft_rule_fn weft_choose_winograd; /* winograd.c */
weft_rule_fn weft_inline_fills, weft_fuse_expressions; /* fuse.c */

/* The PACK of @weights[G, k..., N]. */
struct weft_prim *weft_pack_weights(struct weft_prim *weights,
				    const struct weft_engine_desc *engine);

/* The side of the patches for which the WINOGRAD kernel would pay on @prim, or 0. */
uint32_t weft_winograd_side(const struct weft_prim *prim, const struct weft_engine_desc *engine);
/* Comes before the rules, for a whole graph with a cache. It fills in ir->stores. */
void weft_grow_in_place(struct weft_ir *ir);

/* Equal but for a few roundings to float32. */
bool weft_is_near(double value, double wanted);

/* For rules. Each takes NULL, and then does not match, so that calls can be nested. */

/* Operand @index of @prim if that is the single step @op. */
struct weft_prim *weft_match_step(const struct weft_prim *prim, uint32_t op, int index);

/* The other operand of the commutative step @op, if one is a constant, which goes to @value. */
struct weft_prim *weft_match_constant(const struct weft_prim *prim, uint32_t op, double *value);

/* x, if @prim is a gated or leaky activation of it and all that uses it. See activation.c. */
struct weft_prim *weft_match_activation(struct weft_prim *prim, struct weft_cmd_epilogue *epilogue);

/* @prim if it is of @kind and has no other user. */
struct weft_prim *weft_match_sole(struct weft_prim *prim, uint32_t kind);

#endif
