// SPDX-License-Identifier: MIT
/*
 * Small integer tensors whose elements are symbolic. Folding primitives over them turns a model's
 * shape arithmetic into expressions, so that none of it is left to run.
 */
#include "graph/ir.h"

/* Element @i of the result of @key, or NULL if it cannot be had. */
typedef struct weft_sym *element_fn(struct weft_ir *ir, const struct weft_prim *key, int64_t i);

int weft_known_count(uint32_t dtype, const struct weft_shape *shape)
{
	int64_t count = 1;

	if (!(WEFT_TYPE_BIT(dtype) & (WEFT_INDICES | WEFT_BOOLS)))
		return -1;
	for (int i = 0; i < shape->rank; i++) {
		int64_t dim = shape->dims[i]->hint;

		if (!weft_sym_is_const(shape->dims[i]) || dim < 0 || dim > WEFT_MAX_KNOWN)
			return -1;
		count *= dim;
		if (count > WEFT_MAX_KNOWN)
			return -1;
	}
	return (int)count;
}

struct weft_prim *weft_prim_known(struct weft_ir *ir, uint32_t dtype,
				  const struct weft_shape *shape, struct weft_sym **elements)
{
	struct weft_prim key = { WEFT_PRIM_KNOWN, dtype, *shape, .syms = elements };

	key.nr_syms = (uint32_t)weft_known_count(dtype, shape);
	return weft_prim_make(ir, &key);
}

static int64_t length_of(const struct weft_prim *prim, int axis)
{
	return prim->shape.dims[axis]->hint;
}

static int64_t stride_of(const struct weft_prim *prim, int axis)
{
	int64_t stride = 1;

	while (++axis < prim->shape.rank)
		stride *= length_of(prim, axis);
	return stride;
}

static int64_t position_of(const struct weft_prim *prim, int axis, int64_t i)
{
	return i / stride_of(prim, axis) % length_of(prim, axis);
}

static int64_t view_source(const struct weft_prim *key, int64_t i)
{
	const struct weft_prim *x = key->inputs[0];
	int64_t from = 0;

	for (int axis = 0; axis < key->shape.rank; axis++) {
		int source = key->kind == WEFT_PRIM_TRANSPOSE ? (int)key->p.perm[axis] : axis;
		int64_t position = position_of(key, axis, i);

		if (key->kind == WEFT_PRIM_SLICE && axis == (int)key->p.slice.axis)
			position = weft_sym_fix(key->syms[0]) + position * key->p.slice.step;
		else if (length_of(x, source) == 1)
			position = 0;
		from += position * stride_of(x, source);
	}
	return from;
}

static const struct weft_prim *concat_source(const struct weft_prim *key, int64_t *i)
{
	int axis = (int)key->p.axis;
	int64_t inner = stride_of(key, axis), row = inner * length_of(key, axis);
	int64_t within = *i % row;

	for (struct weft_prim **part = key->inputs;; part++) {
		int64_t size = inner * length_of(*part, axis);

		if (within < size) {
			*i = *i / row * size + within;
			return *part;
		}
		within -= size;
	}
}

static int64_t gather_source(struct weft_ir *ir, const struct weft_prim *key, int64_t i)
{
	const struct weft_prim *data = key->inputs[0], *indices = key->inputs[1];
	int axis = (int)key->p.gather.axis;
	int64_t inner = stride_of(data, axis), length = length_of(data, axis);
	int64_t index = weft_sym_fix(indices->syms[i / inner % indices->nr_syms]);

	if (index < -length || index >= length)
		weft_ir_fail(ir, -EINVAL, "index %lld is out of range for %s", (long long)index,
			     weft_prim_text(data));
	index += index < 0 ? length : 0;
	return (i / inner / indices->nr_syms * length + index) * inner + i % inner;
}

const struct weft_prim *weft_known_source(struct weft_ir *ir, const struct weft_prim *prim,
					  int64_t *index)
{
	for (uint32_t i = 0; i < prim->nr_inputs; i++)
		if (!prim->inputs[i] || weft_known_count(WEFT_INT64, &prim->inputs[i]->shape) < 0)
			return NULL;
	if (prim->kind == WEFT_PRIM_CONCAT)
		return concat_source(prim, index);
	if (prim->kind == WEFT_PRIM_GATHER && !prim->p.gather.by_element &&
	    prim->inputs[1]->kind == WEFT_PRIM_KNOWN)
		*index = gather_source(ir, prim, *index);
	else if (!weft_prim_is_view(prim))
		return NULL;
	else if (prim->kind != WEFT_PRIM_RESHAPE)
		*index = view_source(prim, *index);
	return prim->inputs[0];
}

static struct weft_sym *moved_element(struct weft_ir *ir, const struct weft_prim *key, int64_t i)
{
	const struct weft_prim *source = weft_known_source(ir, key, &i);

	return source ? source->syms[i] : NULL;
}

static struct weft_sym *reduce_element(struct weft_ir *ir, const struct weft_prim *key, int64_t i)
{
	static struct weft_sym *(*const combine[])(struct weft_sym *, struct weft_sym *) = {
		[WEFT_REDUCE_SUM] = weft_sym_add,
		[WEFT_REDUCE_PROD] = weft_sym_mul,
		[WEFT_REDUCE_MAX] = weft_sym_max,
		[WEFT_REDUCE_MIN] = weft_sym_min,
	};
	int64_t count = stride_of(key->inputs[0], key->shape.rank - 1);
	struct weft_sym **row = key->inputs[0]->syms + i * count, *result;
	uint32_t op = key->p.reduce.op;

	if (!count || op >= ARRAY_SIZE(combine) || !combine[op])
		return NULL;
	result = row[0];
	for (int64_t j = 1; j < count; j++)
		result = combine[op](result, row[j]);
	return result;
}

static struct weft_sym *logical_not(struct weft_sym *a)
{
	return weft_sym_affine(a, -1, 1);
}

static struct weft_sym *unary_element(const struct weft_expr_step *step, struct weft_sym *a)
{
	bool boolean = step->type == WEFT_BOOL;

	switch (step->op) {
	case WEFT_EXPR_CAST:
		return boolean ? logical_not(weft_sym_eq(a, weft_sym_const(a->pool, 0))) : a;
	case WEFT_EXPR_NEG:
		return weft_sym_affine(a, -1, 0);
	case WEFT_EXPR_ABS:
		return weft_sym_max(a, weft_sym_affine(a, -1, 0));
	case WEFT_EXPR_NOT:
		return boolean ? logical_not(a) : NULL;
	default:
		return NULL;
	}
}

static struct weft_sym *binary_element(const struct weft_expr_step *step, struct weft_sym *a,
				       struct weft_sym *b)
{
	bool boolean = step->type == WEFT_BOOL;

	switch (step->op) {
	case WEFT_EXPR_ADD:
		return weft_sym_add(a, b);
	case WEFT_EXPR_SUB:
		return weft_sym_sub(a, b);
	case WEFT_EXPR_MUL:
		return weft_sym_mul(a, b);
	case WEFT_EXPR_DIV:
		return weft_sym_div(a, b);
	case WEFT_EXPR_REM:
		if (weft_sym_equals(b, 0))
			return b;
		return weft_sym_sub(a, weft_sym_mul(weft_sym_div(a, b), b));
	case WEFT_EXPR_MIN:
		return weft_sym_min(a, b);
	case WEFT_EXPR_MAX:
		return weft_sym_max(a, b);
	case WEFT_EXPR_AND:
		return boolean ? weft_sym_min(a, b) : NULL;
	case WEFT_EXPR_OR:
		return boolean ? weft_sym_max(a, b) : NULL;
	case WEFT_EXPR_XOR:
		return boolean ? logical_not(weft_sym_eq(a, b)) : NULL;
	case WEFT_EXPR_EQ:
		return weft_sym_eq(a, b);
	case WEFT_EXPR_LT:
		return weft_sym_lt(a, b);
	case WEFT_EXPR_LE:
		return logical_not(weft_sym_lt(b, a));
	default:
		return NULL;
	}
}

static struct weft_sym *expr_element(struct weft_ir *ir, const struct weft_prim *key, int64_t i)
{
	const struct weft_expr_step *step = key->steps;
	struct weft_sym *a, *b, *c;

	if (key->nr_steps != 1)
		return NULL;
	if (step->op == WEFT_EXPR_INDEX)
		return weft_ir_int(ir, position_of(key, (int)step->imm, i));
	if (step->op == WEFT_EXPR_CONST && key->dtype == WEFT_BOOL)
		return weft_ir_int(ir, !!step->imm);
	if (step->op == WEFT_EXPR_CONST)
		return weft_ir_int(ir, key->dtype == WEFT_INT32 ? (int32_t)step->imm :
								  (int64_t)step->imm);

	a = key->inputs[step->args[0]]->syms[i];
	if (weft_expr_arity(step->op) == 1)
		return unary_element(step, a);
	b = key->inputs[step->args[1]]->syms[i];
	if (weft_expr_arity(step->op) == 2)
		return binary_element(step, a, b);
	c = key->inputs[step->args[2]]->syms[i];
	return weft_sym_add(weft_sym_mul(a, b), weft_sym_mul(logical_not(a), c));
}

/* A cast or a comparison of floats. */
static struct weft_sym *real_element(struct weft_ir *ir, const struct weft_prim *key, int64_t i)
{
	struct weft_sym *a, *b;
	uint8_t op = key->steps->op;

	if (key->nr_steps != 1 ||
	    (op != WEFT_EXPR_LT && (op != WEFT_EXPR_CAST || key->dtype == WEFT_BOOL)))
		return NULL;
	a = weft_known_real(key->inputs[0], i);
	if (!a || op == WEFT_EXPR_CAST)
		return a ? weft_sym_real(WEFT_SYM_TO_INT, a, NULL) : NULL;
	b = weft_known_real(key->inputs[1], i);
	return b ? weft_sym_real(WEFT_SYM_REAL_LT, a, b) : NULL;
}

static bool fits_int32(struct weft_sym *sym)
{
	return !weft_sym_below(sym, INT32_MIN) && weft_sym_below(sym, INT32_MAX + 1LL);
}

static element_fn *rule_for(const struct weft_prim *key)
{
	if (key->kind == WEFT_PRIM_EXPR && key->nr_inputs &&
	    weft_prim_has_type(key->inputs[0], WEFT_FLOATS))
		return real_element;
	for (uint32_t i = 0; i < key->nr_inputs; i++)
		if (!key->inputs[i] || key->inputs[i]->kind != WEFT_PRIM_KNOWN)
			return NULL;
	if (key->kind == WEFT_PRIM_EXPR)
		return expr_element;
	if (key->kind == WEFT_PRIM_REDUCE)
		return reduce_element;
	return key->nr_inputs ? moved_element : NULL;
}

struct weft_prim *weft_known_fold(struct weft_ir *ir, const struct weft_prim *key)
{
	int count = weft_known_count(key->dtype, &key->shape);
	element_fn *rule = count < 0 ? NULL : rule_for(key);
	struct weft_sym *elements[WEFT_MAX_KNOWN];

	if (!rule)
		return NULL;
	for (int i = 0; i < count; i++) {
		elements[i] = rule(ir, key, i);
		if (!elements[i] || (key->dtype == WEFT_INT32 && !fits_int32(elements[i])))
			return NULL;
	}
	return weft_prim_known(ir, key->dtype, &key->shape, elements);
}
