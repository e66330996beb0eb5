// SPDX-License-Identifier: MIT
/* The order of the passes, and the loop that applies one. */
#include <math.h>

#include <weft/model.h>

#include "compile/passes.h"

static const struct {
	weft_rule_fn *rule;
	bool fuses;
} passes[] = {
	{ weft_choose_type, false },
	/* These need expressions of one step, and plain weights. */
	{ weft_find_quantised, true },
	{ weft_skip_bytes, true },
	{ weft_find_gelu, true },
	{ weft_find_norm, true },
	{ weft_find_attention, true },
	{ weft_group_heads, true },
	{ weft_round_keys, false },
	{ weft_fuse_epilogue, true },
	{ weft_choose_winograd, true },
	{ weft_keep_weights_narrow, false },
	{ weft_arrange_weights, false },
	{ weft_inline_fills, false },
	{ weft_fuse_expressions, true },
};

struct run {
	struct weft_ir *ir;
	const struct weft_engine_desc *engine;
	bool fuse;
};

static void apply(struct weft_ir *ir, weft_rule_fn *rule, const struct weft_engine_desc *engine)
{
	weft_ir_sort(ir, ir->outputs, ir->nr_outputs);
	for (uint32_t i = 0; i < ir->nr_ordered; i++) {
		struct weft_prim *prim = ir->order[i], *better;

		for (uint32_t j = 0; j < prim->nr_inputs; j++)
			prim->inputs[j] = weft_prim_resolve(prim->inputs[j]);
		weft_ir_blame(ir, prim->origin);
		better = weft_prim_resolve(rule(prim, engine));
		if (!better || better == prim)
			continue;
		if (better->epoch != ir->epoch)
			better->nr_users = 0;
		better->epoch = ir->epoch;
		better->nr_users += prim->nr_users;
		prim->replacement = better;
	}
	weft_ir_blame(ir, NULL);
}

static void apply_all(void *context)
{
	struct run *run = context;

	if (run->ir->caching.count && run->ir->last)
		weft_grow_in_place(run->ir);
	for (size_t i = 0; i < ARRAY_SIZE(passes); i++)
		if (run->fuse || !passes[i].fuses)
			apply(run->ir, passes[i].rule, run->engine);
}

int weft_passes_run(struct weft_ir *ir, const struct weft_engine_desc *engine, uint32_t flags)
{
	bool fuse = !(flags & WEFT_MODEL_NO_FUSION);

	ir->may_narrow = flags & WEFT_MODEL_ALLOW_NARROWING;
	ir->no_winograd = flags & WEFT_MODEL_NO_WINOGRAD;
	return weft_scope_run(&ir->scope, apply_all, &(struct run){ ir, engine, fuse });
}

bool weft_is_near(double value, double wanted)
{
	return fabs(value - wanted) <= 1e-6 * fabs(wanted);
}

struct weft_prim *weft_match_step(const struct weft_prim *prim, uint32_t op, int index)
{
	if (!prim || prim->kind != WEFT_PRIM_EXPR || prim->nr_steps != 1 || prim->steps[0].op != op)
		return NULL;
	return prim->inputs[prim->steps[0].args[index]];
}

struct weft_prim *weft_match_constant(const struct weft_prim *prim, uint32_t op, double *value)
{
	for (int i = 1; i >= 0 && weft_match_step(prim, op, 0); i--)
		if (weft_prim_is_number(weft_match_step(prim, op, i), value))
			return weft_match_step(prim, op, !i);
	return NULL;
}

struct weft_prim *weft_match_sole(struct weft_prim *prim, uint32_t kind)
{
	return prim && prim->kind == kind && prim->nr_users == 1 ? prim : NULL;
}
