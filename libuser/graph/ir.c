// SPDX-License-Identifier: MIT
/* Making, ordering and describing primitives. */
#include <string.h>

#include "graph/ir.h"

struct weft_visit {
	struct weft_prim *prim;
	uint32_t next_input;
};

static bool same_bytes(const void *a, const void *b, size_t count, size_t size)
{
	return !count || !memcmp(a, b, count * size);
}

static bool identical(const void *item, const void *key)
{
	const struct weft_prim *a = item, *b = key;

	return a->kind == b->kind && a->dtype == b->dtype && a->shape.rank == b->shape.rank &&
	       a->nr_inputs == b->nr_inputs && a->nr_syms == b->nr_syms &&
	       a->nr_steps == b->nr_steps &&
	       same_bytes(a->shape.dims, b->shape.dims, (size_t)a->shape.rank, sizeof(void *)) &&
	       same_bytes(a->inputs, b->inputs, a->nr_inputs, sizeof(void *)) &&
	       same_bytes(a->syms, b->syms, a->nr_syms, sizeof(void *)) &&
	       same_bytes(a->steps, b->steps, a->nr_steps, sizeof(*a->steps)) &&
	       same_bytes(a->p.words, b->p.words, 1, sizeof(a->p));
}

static uint64_t hash_of(const struct weft_prim *prim)
{
	uint64_t hash = weft_hash(prim->kind, prim->dtype);

	hash = weft_hash_bytes(hash, prim->shape.dims, (size_t)prim->shape.rank * sizeof(void *));
	hash = weft_hash_bytes(hash, prim->inputs, prim->nr_inputs * sizeof(void *));
	hash = weft_hash_bytes(hash, prim->syms, prim->nr_syms * sizeof(void *));
	hash = weft_hash_bytes(hash, prim->steps, prim->nr_steps * sizeof(*prim->steps));
	return weft_hash_bytes(hash, &prim->p, sizeof(prim->p));
}

static bool is_constant(const struct weft_prim *prim)
{
	bool constant = prim->kind != WEFT_PRIM_INPUT;

	for (int i = 0; i < prim->shape.rank; i++)
		constant &= weft_sym_is_const(prim->shape.dims[i]);
	for (uint32_t i = 0; i < prim->nr_syms; i++)
		constant &= weft_sym_is_const(prim->syms[i]);
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		constant &= !prim->inputs[i] || prim->inputs[i]->constant;
	return constant;
}

static void check_shape(struct weft_ir *ir, const struct weft_prim *key)
{
	struct weft_type type = weft_prim_type(key, NULL);
	uint64_t bytes;

	for (int i = 0; i < type.rank; i++)
		if (weft_sym_below(key->shape.dims[i], 0))
			weft_ir_fail(ir, -EINVAL, "axis %d of a result would have length %lld", i,
				     (long long)type.dims[i]);
	weft_scope_check(&ir->scope, weft_constant_bytes(&type, &bytes));
}

struct weft_prim *weft_prim_make(struct weft_ir *ir, const struct weft_prim *key)
{
	struct weft_scope *scope = &ir->scope;
	uint64_t hash = hash_of(key);
	struct weft_prim *prim = weft_set_find(&ir->set, hash, key, identical);

	if (prim)
		return prim;
	check_shape(ir, key);
	prim = weft_known_fold(ir, key);
	if (prim)
		return prim;

	prim = weft_scope_alloc(scope, 1, sizeof(*prim));
	memcpy(prim, key, offsetof(struct weft_prim, ir));
	prim->inputs = weft_scope_copy(scope, key->inputs, key->nr_inputs, sizeof(void *));
	prim->syms = weft_scope_copy(scope, key->syms, key->nr_syms, sizeof(void *));
	prim->steps = weft_scope_copy(scope, key->steps, key->nr_steps, sizeof(*key->steps));
	prim->ir = ir;
	prim->origin = ir->origin;
	prim->constant = is_constant(prim);
	weft_set_add(scope, &ir->set, hash, prim);
	ir->nr_prims++;
	return prim;
}

struct weft_prim *weft_prim_resolve(struct weft_prim *prim)
{
	while (prim && prim->replacement)
		prim = prim->replacement;
	return prim;
}

/* Counts a use of *@link, and returns whether it is the first. */
static bool use(struct weft_ir *ir, struct weft_prim **link)
{
	struct weft_prim *prim = *link = weft_prim_resolve(*link);

	if (!prim)
		return false;
	if (prim->epoch != ir->epoch) {
		prim->epoch = ir->epoch;
		prim->nr_users = 0;
	}
	return !prim->nr_users++;
}

void weft_ir_sort(struct weft_ir *ir, struct weft_prim **roots, size_t nr_roots)
{
	if (ir->capacity < ir->nr_prims) {
		ir->capacity = 2 * ir->nr_prims;
		ir->order = weft_scope_alloc(&ir->scope, ir->capacity, sizeof(void *));
		ir->stack = weft_scope_alloc(&ir->scope, ir->capacity, sizeof(*ir->stack));
	}
	ir->epoch++;
	ir->nr_ordered = 0;

	/* Depth first, on a stack of our own, since a graph may be far deeper than a thread's. */
	for (size_t i = 0; i < nr_roots; i++) {
		uint32_t depth = 0;

		if (use(ir, &roots[i]))
			ir->stack[depth++] = (struct weft_visit){ roots[i] };
		while (depth) {
			struct weft_visit *top = &ir->stack[depth - 1];
			struct weft_prim *prim = top->prim;

			if (prim->home.slot || top->next_input == prim->nr_inputs) {
				prim->index = ir->nr_ordered;
				ir->order[ir->nr_ordered++] = prim;
				depth--;
			} else if (use(ir, &prim->inputs[top->next_input++])) {
				prim = prim->inputs[top->next_input - 1];
				ir->stack[depth++] = (struct weft_visit){ prim };
			}
		}
	}
}

void weft_ir_blame(struct weft_ir *ir, const struct weft_origin *origin)
{
	ir->origin = origin;
	ir->scope.label = origin ? origin->label : NULL;
}

struct weft_type weft_prim_type(const struct weft_prim *prim, const int64_t *values)
{
	struct weft_type type = { prim->dtype, prim->shape.rank };

	for (int i = 0; i < type.rank; i++)
		type.dims[i] = values ? values[prim->shape.dims[i]->id] : prim->shape.dims[i]->hint;
	return type;
}

const char *weft_prim_text(const struct weft_prim *prim)
{
	struct weft_type type = weft_prim_type(prim, NULL);

	return weft_type_format(&type, weft_scope_alloc(&prim->ir->scope, WEFT_TYPE_TEXT_SIZE, 1));
}

void weft_prim_require_type(const struct weft_prim *prim, uint32_t types)
{
	if (!weft_prim_has_type(prim, types))
		weft_ir_fail(prim->ir, -EINVAL, "cannot take an input of type %s",
			     weft_prim_text(prim));
}

void weft_prim_require_same_type(const struct weft_prim *a, const struct weft_prim *b)
{
	if (a->dtype != b->dtype)
		weft_ir_fail(a->ir, -EINVAL, "%s and %s should have one element type",
			     weft_prim_text(a), weft_prim_text(b));
}
