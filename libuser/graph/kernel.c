// SPDX-License-Identifier: MIT
/* Builders of the computing primitives that several operators and passes share. */
#include "graph/ir.h"

struct weft_prim *weft_prim_kernel(uint32_t kind, const struct weft_shape *shape,
				   struct weft_prim **inputs, uint32_t nr_inputs,
				   const union weft_params *params)
{
	struct weft_prim key = { kind, inputs[0]->dtype, *shape, nr_inputs, .inputs = inputs };

	if (params)
		key.p = *params;
	return weft_prim_make(inputs[0]->ir, &key);
}

struct weft_prim *weft_prim_vary(const struct weft_prim *prim, struct weft_prim **inputs,
				 const union weft_params *params)
{
	const struct weft_origin *origin = prim->ir->origin;
	struct weft_prim key = *prim, *result;

	key.dtype = inputs[0]->dtype;
	if (key.kind == WEFT_PRIM_QMATMUL || key.kind == WEFT_PRIM_QCONV)
		key.dtype = inputs[WEFT_SCALE] ? WEFT_FLOAT32 : WEFT_INT32;
	key.inputs = inputs;
	key.p = *params;
	/* A matmul that takes in an Add is still known by the MatMul's name. */
	weft_ir_blame(prim->ir, prim->origin);
	result = weft_prim_make(prim->ir, &key);
	weft_ir_blame(prim->ir, origin);
	return result;
}

struct weft_prim *weft_prim_quantised(const struct weft_prim *like, struct weft_prim **inputs)
{
	struct weft_prim key = *like;

	key.kind = like->kind == WEFT_PRIM_CONV ? WEFT_PRIM_QCONV : WEFT_PRIM_QMATMUL;
	key.nr_inputs = WEFT_QUANTISED_INPUTS;
	return weft_prim_vary(&key, inputs, &like->p);
}

struct weft_prim *weft_prim_concat(struct weft_prim **parts, uint32_t nr_parts, int axis)
{
	struct weft_prim *first = parts[0];
	union weft_params params = { 0 };
	struct weft_shape shape = first->shape;

	for (uint32_t n = 1; n < nr_parts; n++) {
		const struct weft_shape *part = &parts[n]->shape;
		bool fits = part->rank == shape.rank;

		weft_prim_require_same_type(first, parts[n]);
		for (int i = 0; fits && i < shape.rank; i++)
			fits = i == axis || weft_sym_equal(shape.dims[i], part->dims[i]);
		if (!fits)
			weft_ir_fail(first->ir, -EINVAL, "cannot join %s and %s along axis %d",
				     weft_prim_text(first), weft_prim_text(parts[n]), axis);
		shape.dims[axis] = weft_sym_add(shape.dims[axis], part->dims[axis]);
	}
	params.axis = (uint32_t)axis;
	if (nr_parts == 1)
		return first;
	return weft_prim_kernel(WEFT_PRIM_CONCAT, &shape, parts, nr_parts, &params);
}

/* One index that is known to be in range picks a view, and copies nothing. */
static struct weft_prim *pick(struct weft_prim *data, struct weft_prim *indices, int axis)
{
	struct weft_sym *length = data->shape.dims[axis], *index;

	if (indices->kind != WEFT_PRIM_KNOWN || indices->nr_syms != 1)
		return NULL;
	index = indices->syms[0];
	if (weft_sym_below(index, 0))
		index = weft_sym_add(index, length);
	if (weft_sym_below(index, 0) || !weft_sym_fix(weft_sym_lt(index, length)))
		weft_ir_fail(data->ir, -EINVAL, "index %lld is out of range for axis %d of %s",
			     (long long)indices->syms[0]->hint, axis, weft_prim_text(data));
	return weft_prim_slice(data, axis, index, weft_ir_int(data->ir, 1), 1);
}

struct weft_prim *weft_prim_gather(struct weft_prim *data, struct weft_prim *indices, int axis)
{
	struct weft_prim *inputs[] = { data, indices }, *view;
	union weft_params params = { 0 };
	struct weft_shape shape = { 0 };

	weft_prim_require_type(indices, WEFT_INDICES);
	for (int i = 0; i < data->shape.rank; i++) {
		for (int j = 0; i == axis && j < indices->shape.rank; j++)
			weft_shape_append(&shape, indices->shape.dims[j]);
		if (i != axis)
			weft_shape_append(&shape, data->shape.dims[i]);
	}
	view = pick(data, indices, axis);
	if (view)
		return weft_prim_reshape(view, &shape);
	params.gather.axis = (uint32_t)axis;
	return weft_prim_kernel(WEFT_PRIM_GATHER, &shape, inputs, 2, &params);
}

struct weft_prim *weft_prim_reduce(uint32_t op, struct weft_prim *x, uint32_t axes, bool keep)
{
	struct weft_prim key = { WEFT_PRIM_REDUCE, x->dtype, .nr_inputs = 1 }, *moved, *result;
	uint32_t perm[WEFT_MAX_RANK] = { 0 };
	struct weft_shape kept = x->shape;
	int next = x->shape.rank - __builtin_popcount(axes);

	for (int i = 0; i < x->shape.rank; i++) {
		if (axes & 1u << i) {
			perm[next++] = (uint32_t)i;
			kept.dims[i] = weft_ir_int(x->ir, 1);
		} else {
			perm[key.shape.rank] = (uint32_t)i;
			weft_shape_append(&key.shape, x->shape.dims[i]);
		}
	}
	if (op == WEFT_REDUCE_ARGMAX || op == WEFT_REDUCE_ARGMIN)
		key.dtype = WEFT_INT64;
	moved = weft_prim_transpose(x, perm);
	key.inputs = &moved;
	key.p.reduce.op = op;
	result = weft_prim_make(x->ir, &key);
	return keep ? weft_prim_reshape(result, &kept) : result;
}

struct weft_prim *weft_prim_bitcast(struct weft_prim *x, uint32_t dtype)
{
	struct weft_expr_step step = { WEFT_EXPR_BITCAST, (uint8_t)dtype };
	struct weft_prim key = {
		WEFT_PRIM_EXPR, dtype, x->shape, 1, .nr_steps = 1, .inputs = &x, .steps = &step,
	};

	if (x->dtype == dtype)
		return x;
	if (weft_dtype_size(dtype) != weft_dtype_size(x->dtype) || dtype == WEFT_BOOL)
		weft_ir_fail(x->ir, -EINVAL, "cannot read the bits of %s as %s", weft_prim_text(x),
			     weft_dtype_name(dtype));
	return x->dtype == WEFT_BOOL ? weft_prim_cast(x, dtype) : weft_prim_make(x->ir, &key);
}

/* That @indices has an element of @data for each of its own, but for its position along @axis. */
static void require_element_indices(struct weft_prim *data, struct weft_prim *indices, int axis)
{
	bool fits = indices->shape.rank == data->shape.rank;

	weft_prim_require_type(indices, WEFT_INDICES);
	for (int i = 0; fits && i < data->shape.rank; i++)
		fits = i == axis ||
		       !weft_sym_fix(weft_sym_lt(data->shape.dims[i], indices->shape.dims[i]));
	if (!fits)
		weft_ir_fail(data->ir, -EINVAL, "indices of %s do not fit axis %d of %s",
			     weft_prim_text(indices), axis, weft_prim_text(data));
}

struct weft_prim *weft_prim_gather_elements(struct weft_prim *data, struct weft_prim *indices,
					    int axis)
{
	struct weft_prim *inputs[] = { data, indices };
	union weft_params params = { 0 };

	require_element_indices(data, indices, axis);
	params.gather.axis = (uint32_t)axis;
	params.gather.by_element = true;
	return weft_prim_kernel(WEFT_PRIM_GATHER, &indices->shape, inputs, 2, &params);
}

struct weft_prim *weft_prim_scatter(uint32_t op, struct weft_prim *data, struct weft_prim *indices,
				    struct weft_prim *updates, int axis)
{
	struct weft_prim *inputs[] = { data, updates, indices };
	union weft_params params = { 0 };
	bool same = indices->shape.rank == updates->shape.rank;

	weft_prim_require_same_type(data, updates);
	require_element_indices(data, indices, axis);
	for (int i = 0; same && i < indices->shape.rank; i++)
		same = weft_sym_equal(indices->shape.dims[i], updates->shape.dims[i]);
	if (!same)
		weft_ir_fail(data->ir, -EINVAL, "indices of %s and updates of %s differ in shape",
			     weft_prim_text(indices), weft_prim_text(updates));
	params.scatter.command.op = op;
	params.scatter.axis = (uint32_t)axis;
	return weft_prim_kernel(WEFT_PRIM_SCATTER, &data->shape, inputs, 3, &params);
}

struct weft_prim *weft_prim_scan(uint32_t op, struct weft_prim *x, int axis, bool exclusive,
				 bool reverse)
{
	union weft_params params = { 0 };

	weft_prim_require_type(x, WEFT_NUMBERS);
	params.scan.command = (struct weft_cmd_scan){ op, exclusive ? WEFT_SCAN_EXCLUSIVE : 0 };
	params.scan.axis = (uint32_t)axis;
	params.scan.reverse = reverse;
	return weft_prim_kernel(WEFT_PRIM_SCAN, &x->shape, &x, 1, &params);
}

struct weft_prim *weft_prim_sort(struct weft_prim *x, int axis, struct weft_sym *count,
				 bool descending)
{
	int last = x->shape.rank - 1;
	struct weft_prim *rows = weft_prim_move_axis(x, axis, last);
	struct weft_prim key = { WEFT_PRIM_SORT, WEFT_INT64, rows->shape, 1, .inputs = &rows };

	if (weft_sym_below(count, 0) || weft_sym_fix(weft_sym_lt(x->shape.dims[axis], count)))
		weft_ir_fail(x->ir, -EINVAL, "cannot take %lld elements along axis %d of %s",
			     (long long)count->hint, axis, weft_prim_text(x));
	key.shape.dims[last] = count;
	key.p.sort.flags = descending ? WEFT_SORT_DESCENDING : 0;
	return weft_prim_move_axis(weft_prim_make(x->ir, &key), last, axis);
}

struct weft_prim *weft_prim_suppress(struct weft_prim *candidates, struct weft_prim *boxes,
				     struct weft_prim *threshold, struct weft_prim *limit)
{
	struct weft_shape corners = candidates->shape, rows = candidates->shape;
	struct weft_prim *inputs[] = { candidates, NULL, NULL, NULL };

	weft_prim_require_type(candidates, WEFT_BOOLS);
	weft_prim_require_type(boxes, WEFT_TYPE_BIT(WEFT_FLOAT32));
	weft_prim_require_type(threshold, WEFT_TYPE_BIT(WEFT_FLOAT32));
	weft_prim_require_type(limit, WEFT_TYPE_BIT(WEFT_INT64));
	weft_shape_append(&corners, weft_ir_int(boxes->ir, 4));
	rows.dims[--rows.rank] = NULL;
	inputs[1] = weft_prim_expand(boxes, &corners);
	inputs[2] = weft_prim_expand(threshold, &rows);
	inputs[3] = weft_prim_expand(limit, &rows);
	return weft_prim_kernel(WEFT_PRIM_SUPPRESS, &candidates->shape, inputs, 4, NULL);
}
