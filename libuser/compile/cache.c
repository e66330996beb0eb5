// SPDX-License-Identifier: MIT
/*
 * The passes that make a cache's entries grow in place.
 *
 * An entry lies at the start of a store, which has room to spare along one axis. Its input becomes
 * a slice of the store, and its output a scatter into it. Attention then takes a rounded length of
 * the store, and the true one as data, so that its command stays the same from step to step.
 */
#include <string.h>

#include "compile/passes.h"
#include "compile/trace.h"

/* Updates of one entry that are followed. An operator makes two at most. */
#define MAX_UPDATES 8

struct growth {
	struct weft_prim *past, *store;
	int axis;
};

static struct weft_sym *round_up(struct weft_sym *length)
{
	return weft_sym_affine(weft_sym_div_up(length, WEFT_CACHE_GRAIN), WEFT_CACHE_GRAIN, 0);
}

static struct weft_prim *scalar(struct weft_ir *ir, uint32_t dtype, struct weft_sym *value)
{
	return weft_prim_known(ir, dtype, &(struct weft_shape){ 0 }, &value);
}

static struct weft_prim *prefix(struct weft_prim *store, int axis, struct weft_sym *length)
{
	return weft_prim_slice(store, axis, weft_ir_int(store->ir, 0), length, 1);
}

static bool is_used(const struct weft_prim *prim, uint32_t nr_users)
{
	return (prim->epoch == prim->ir->epoch ? prim->nr_users : 0) == nr_users;
}

/* A scatter may not read the store that it writes. */
static struct weft_prim *detached(struct weft_prim *x)
{
	const struct weft_prim *base = x;

	while (weft_prim_is_view(base) || base->kind == WEFT_PRIM_SCATTER ||
	       base->kind == WEFT_PRIM_CONCAT)
		base = base->inputs[0];
	if (!weft_prim_is_cached(base))
		return x;
	return weft_prim_kernel(WEFT_PRIM_COPY, &x->shape, &x, 1, NULL);
}

/* It runs after @reader, if that is given. */
static struct weft_prim *update(struct weft_prim *store, struct weft_prim *updates,
				struct weft_prim *indices, union weft_params params,
				struct weft_prim *reader)
{
	struct weft_prim *inputs[] = { store, updates, indices, reader };

	params.scatter.in_place = true;
	return weft_prim_kernel(WEFT_PRIM_SCATTER, &store->shape, inputs, ARRAY_SIZE(inputs),
				&params);
}

static struct weft_prim *put(struct weft_prim *store, int axis, struct weft_sym *start,
			     struct weft_prim *part, struct weft_prim *reader)
{
	const struct weft_shape run = { 1, { part->shape.dims[axis] } };
	struct weft_prim *places =
		weft_prim_binary(WEFT_EXPR_ADD, weft_prim_index(store->ir, &run, 0),
				 scalar(store->ir, WEFT_INT64, start));
	union weft_params params = { 0 };

	params.scatter.axis = (uint32_t)axis;
	places = weft_prim_expand(weft_prim_along(places, axis, part->shape.rank), &part->shape);
	return update(store, part, places, params, reader);
}

/* Indices into an entry of @length, as indices into its store, where a bad one is still bad. */
static struct weft_prim *into_store(struct weft_prim *indices, struct weft_sym *length,
				    struct weft_sym *room)
{
	struct weft_trace trace = weft_trace(indices);
	struct weft_prim *at = weft_prim_cast(trace.base, WEFT_INT64), *good;
	struct weft_prim *end = scalar(at->ir, WEFT_INT64, length), *zero = weft_prim_number(at, 0);

	at = weft_prim_ternary(WEFT_EXPR_SELECT, weft_prim_binary(WEFT_EXPR_LT, at, zero),
			       weft_prim_binary(WEFT_EXPR_ADD, at, end), at);
	good = weft_prim_binary(WEFT_EXPR_AND, weft_prim_binary(WEFT_EXPR_LE, zero, at),
				weft_prim_binary(WEFT_EXPR_LT, at, end));
	trace.base = weft_prim_ternary(
		WEFT_EXPR_SELECT, good, at,
		weft_prim_binary(WEFT_EXPR_MAX, at, scalar(at->ir, WEFT_INT64, room)));
	return weft_prim_reshape(weft_trace_build(&trace), &indices->shape);
}

/* Whether @x is the past with some updates. What a scatter overwrites must have no other reader. */
static bool grows(const struct growth *growth, const struct weft_prim *x)
{
	bool overwritten = false;

	for (int i = 0; i < MAX_UPDATES && x != growth->past; i++) {
		overwritten |= x->kind == WEFT_PRIM_SCATTER;
		if (x->kind != WEFT_PRIM_SCATTER &&
		    (x->kind != WEFT_PRIM_CONCAT || x->p.axis != (uint32_t)growth->axis))
			return false;
		x = x->inputs[0];
		if (overwritten && !is_used(x, 1))
			return false;
	}
	return x == growth->past;
}

/* The store once it holds @x, which grows(). */
static struct weft_prim *apply(const struct growth *growth, struct weft_prim *x)
{
	struct weft_prim *store, *indices;
	int axis = growth->axis;
	struct weft_sym *length;

	if (x == growth->past)
		return growth->store;
	store = apply(growth, x->inputs[0]);
	length = x->inputs[0]->shape.dims[axis];
	weft_ir_blame(x->ir, x->origin);
	for (uint32_t i = 1; x->kind == WEFT_PRIM_CONCAT && i < x->nr_inputs; i++) {
		if (!x->p.join.only_lengthens)
			store = put(store, axis, length, detached(x->inputs[i]), NULL);
		length = weft_sym_add(length, x->inputs[i]->shape.dims[axis]);
	}
	if (x->kind == WEFT_PRIM_CONCAT)
		return store;
	indices = detached(x->inputs[2]);
	if (x->p.scatter.axis == (uint32_t)axis && length != store->shape.dims[axis])
		indices = into_store(indices, length, store->shape.dims[axis]);
	return update(store, detached(x->inputs[1]), indices, x->p, NULL);
}

/* Whether the two differ only in length. If not, the entry must be empty, and takes a new type. */
static bool keeps_type(const struct weft_cached *entry, struct weft_prim *past,
		       struct weft_prim *present)
{
	const struct weft_graph *graph = past->ir->graph;
	bool fits = past->dtype == present->dtype && past->shape.rank == present->shape.rank;
	bool same = fits;

	for (int i = 0; same && i < past->shape.rank; i++)
		same = i == (int)entry->axis ||
		       weft_sym_equal(past->shape.dims[i], present->shape.dims[i]);
	if (!same && (!fits || !weft_sym_equals(past->shape.dims[entry->axis], 0)))
		weft_ir_fail(past->ir, -EINVAL, "%s is %s, so it cannot follow %s, which is %s",
			     graph->outputs.items[entry->output].label, weft_prim_text(present),
			     graph->inputs.items[entry->input].label, weft_prim_text(past));
	return same;
}

static struct weft_prim *make_store(const struct weft_cached *entry, struct weft_prim *past,
				    struct weft_prim *present)
{
	struct weft_prim key = { WEFT_PRIM_INPUT, present->dtype, present->shape };
	struct weft_sym *before = past->shape.dims[entry->axis];
	struct weft_sym **room = &key.shape.dims[entry->axis];

	if (weft_sym_is_const(before))
		*room = weft_sym_max(before, *room);
	else
		*room = weft_sym_max(weft_sym_capacity(&past->ir->syms, past->ir->caching.capacity),
				     round_up(*room));
	key.p.cell.input = entry->input;
	key.p.cell.is_store = true;
	return weft_prim_make(past->ir, &key);
}

/* Sets what the entry's input and output are replaced by in @slices, and returns the full store. */
static struct weft_prim *grow(struct weft_ir *ir, const struct weft_cached *entry,
			      struct weft_store_port *port, struct weft_prim *slices[2])
{
	struct weft_prim *past = ir->inputs[entry->input], *present = ir->outputs[entry->output];
	bool same = keeps_type(entry, past, present);
	struct growth growth = { past, make_store(entry, past, present), (int)entry->axis };
	struct weft_prim *store = growth.store;

	*port = (struct weft_store_port){ store, present, same && grows(&growth, present) };
	slices[0] = same ? prefix(store, growth.axis, past->shape.dims[growth.axis]) :
			   weft_prim_fill(ir, past->dtype, &past->shape, 0);
	if (port->in_place) {
		store = apply(&growth, present);
		slices[1] = prefix(store, growth.axis, present->shape.dims[growth.axis]);
		return store;
	}
	if (same && !is_used(past, 0))
		slices[0] = weft_prim_kernel(WEFT_PRIM_COPY, &past->shape, slices, 1, NULL);
	return put(store, growth.axis, weft_ir_int(ir, 0), present,
		   is_used(past, 0) ? NULL : slices[0]);
}

void weft_grow_in_place(struct weft_ir *ir)
{
	uint32_t count = ir->caching.count;
	struct weft_prim *(*slices)[2] = weft_scope_alloc(&ir->scope, count, sizeof(*slices));

	ir->stores = weft_scope_alloc(&ir->scope, count, sizeof(*ir->stores));
	weft_ir_sort(ir, ir->outputs, ir->nr_outputs);
	for (uint32_t i = 0; i < count; i++) {
		const struct weft_cached *entry = &ir->caching.entries[i];

		weft_ir_blame(ir, ir->outputs[entry->output]->origin);
		ir->outputs[entry->output] = grow(ir, entry, &ir->stores[i], slices[i]);
	}
	weft_ir_blame(ir, NULL);
	for (uint32_t i = 0; i < count; i++) {
		ir->stores[i].present->replacement =
			slices[i][1] ?: ir->stores[i].present->replacement;
		ir->inputs[ir->caching.entries[i].input]->replacement = slices[i][0];
	}
}

static struct weft_prim *with_length(const struct weft_prim *x, const struct weft_trace *trace,
				     int axis, struct weft_sym *length)
{
	struct weft_shape shape = x->shape;

	shape.dims[axis] = length;
	return weft_prim_reshape(weft_trace_build(trace), &shape);
}

/*
 * If @x is the start of a store along @axis, seen through views and at most @casts casts: the same
 * with *@length positions, which is lowered to what the store has room for. Otherwise NULL.
 */
static struct weft_prim *extend(struct weft_prim *x, int axis, struct weft_sym **length, int casts)
{
	struct weft_trace trace = weft_trace(x);
	struct weft_factor *factor = weft_trace_factor(&trace, axis);
	struct weft_prim *base = trace.base, *narrow = weft_match_step(base, WEFT_EXPR_CAST, 0);

	if (!factor || factor->axis == WEFT_BROADCAST)
		return NULL;
	while (base->kind == WEFT_PRIM_SLICE && (int)base->p.slice.axis == factor->axis &&
	       base->p.slice.step == 1 && weft_sym_is(base->syms[0], 0))
		base = weft_prim_resolve(base->inputs[0]);
	if (narrow && casts) {
		base = extend(weft_prim_resolve(narrow), factor->axis, length, casts - 1);
		trace.base = base ? weft_prim_cast(base, x->dtype) : NULL;
	} else if (base != trace.base && base->kind == WEFT_PRIM_SCATTER &&
		   base->p.scatter.in_place) {
		*length = weft_sym_min(*length, base->shape.dims[factor->axis]);
		trace.base = prefix(base, factor->axis, *length);
	} else {
		return NULL;
	}
	factor->length = *length;
	return trace.base ? with_length(x, &trace, axis, *length) : NULL;
}

/* Pads @x to @length along @axis, without writing out what it broadcasts. */
static struct weft_prim *pad(struct weft_prim *x, int axis, struct weft_sym *length)
{
	struct weft_trace trace = weft_trace(x);
	struct weft_factor *factor = weft_trace_factor(&trace, axis);
	struct weft_prim *parts[] = { factor ? trace.base : x, NULL };
	struct weft_shape rest = parts[0]->shape;
	int along = factor ? factor->axis : axis;

	if (along != WEFT_BROADCAST) {
		rest.dims[along] = weft_sym_sub(length, rest.dims[along]);
		parts[1] = weft_prim_fill(x->ir, x->dtype, &rest, 0);
		trace.base = weft_prim_concat(parts, 2, along);
	}
	if (!factor)
		return trace.base;
	factor->length = length;
	return with_length(x, &trace, axis, length);
}

static struct weft_prim *end_by(const struct weft_prim *attention, struct weft_prim *end,
				struct weft_sym *keys)
{
	struct weft_prim *limit = scalar(attention->ir, WEFT_INT32, keys);
	struct weft_shape queries = attention->shape;
	struct weft_trace trace;

	queries.dims[--queries.rank] = NULL;
	if (!end)
		return weft_prim_expand(limit, &queries);
	trace = weft_trace(end);
	trace.base = weft_prim_binary(WEFT_EXPR_MIN, trace.base, limit);
	return weft_prim_reshape(weft_trace_build(&trace), &queries);
}

struct weft_prim *weft_round_keys(struct weft_prim *prim, const struct weft_engine_desc *engine)
{
	struct weft_prim *inputs[WEFT_ATTENTION_INPUTS] = { 0 };
	struct weft_sym *keys, *lengths[WEFT_VALUES + 1];
	int last = prim->shape.rank - 1;

	if (prim->kind != WEFT_PRIM_ATTENTION || !prim->ir->stores)
		return NULL;
	memcpy(inputs, prim->inputs, prim->nr_inputs * sizeof(void *));
	keys = weft_prim_dim(inputs[WEFT_KEYS], -2);
	for (int i = WEFT_KEYS; i <= WEFT_VALUES; i++) {
		lengths[i] = round_up(keys);
		inputs[i] = extend(inputs[i], last - 1, &lengths[i], 1);
		if (!inputs[i])
			return NULL;
	}
	if (!weft_sym_equal(lengths[WEFT_KEYS], lengths[WEFT_VALUES]))
		return NULL;
	if (inputs[WEFT_MASK])
		inputs[WEFT_MASK] = pad(inputs[WEFT_MASK], last, lengths[WEFT_KEYS]);
	inputs[WEFT_END_KEY] = end_by(prim, inputs[WEFT_END_KEY], keys);
	return weft_prim_kernel(WEFT_PRIM_ATTENTION, &prim->shape, inputs, ARRAY_SIZE(inputs),
				&prim->p);
}
