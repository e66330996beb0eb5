// SPDX-License-Identifier: MIT
/* Builders of element-wise primitives, each of one step until a pass fuses them. */
#include <string.h>

#include "graph/ir.h"

uint32_t weft_float_bits(float value)
{
	uint32_t bits;

	memcpy(&bits, &value, sizeof(bits));
	return bits;
}

static struct weft_prim *make_step(struct weft_ir *ir, struct weft_expr_step step,
				   const struct weft_shape *shape, struct weft_prim **inputs)
{
	struct weft_prim key = { WEFT_PRIM_EXPR, step.type, *shape, weft_expr_arity(step.op) };

	for (uint32_t i = 0; i < key.nr_inputs; i++)
		step.args[i] = (uint8_t)i;
	key.inputs = inputs;
	key.steps = &step;
	key.nr_steps = 1;
	return weft_prim_make(ir, &key);
}

struct weft_prim *weft_prim_fill(struct weft_ir *ir, uint32_t dtype, const struct weft_shape *shape,
				 uint64_t element)
{
	struct weft_expr_step step = { WEFT_EXPR_CONST, (uint8_t)dtype };

	step.imm = element & (UINT64_MAX >> (64 - 8 * weft_dtype_size(dtype)));
	if (dtype == WEFT_BOOL)
		step.imm = !!step.imm;
	return make_step(ir, step, shape, NULL);
}

struct weft_prim *weft_prim_index(struct weft_ir *ir, const struct weft_shape *shape, int axis)
{
	struct weft_expr_step step = { WEFT_EXPR_INDEX, WEFT_INT64, .imm = (uint64_t)axis };

	return make_step(ir, step, shape, NULL);
}

bool weft_prim_is_fill(const struct weft_prim *prim, uint64_t *element)
{
	if (prim->kind == WEFT_PRIM_EXPR && prim->nr_steps == 1 &&
	    prim->steps[0].op == WEFT_EXPR_CONST) {
		*element = prim->steps[0].imm;
		return true;
	}
	if (prim->kind != WEFT_PRIM_KNOWN || !prim->nr_syms || !prim->constant)
		return false;
	for (uint32_t i = 1; i < prim->nr_syms; i++)
		if (prim->syms[i] != prim->syms[0])
			return false;
	*element = (uint64_t)prim->syms[0]->hint;
	if (prim->dtype == WEFT_INT32)
		*element = (uint32_t)*element;
	return true;
}

bool weft_prim_is_number(const struct weft_prim *prim, double *value)
{
	union {
		uint64_t bits;
		double f64;
		float f32;
	} element;

	if (!weft_prim_is_fill(prim, &element.bits))
		return false;
	if (prim->dtype == WEFT_FLOAT32)
		*value = element.f32;
	else if (prim->dtype == WEFT_FLOAT64)
		*value = element.f64;
	else if (prim->dtype == WEFT_INT32)
		*value = (int32_t)element.bits;
	else if (prim->dtype == WEFT_INT64)
		*value = (double)(int64_t)element.bits;
	else
		return false;
	return true;
}

static struct weft_prim *fill_float(struct weft_ir *ir, uint32_t dtype,
				    const struct weft_shape *shape, double value)
{
	uint64_t bits = weft_float_bits((float)value);

	if (dtype == WEFT_FLOAT64)
		memcpy(&bits, &value, sizeof(bits));
	return weft_prim_fill(ir, dtype, shape, bits);
}

struct weft_prim *weft_prim_cast(struct weft_prim *x, uint32_t dtype)
{
	struct weft_expr_step step = { WEFT_EXPR_CAST, (uint8_t)dtype };
	double value;

	x = weft_prim_unpack_nibbles(x);
	if (x->dtype == dtype)
		return x;
	/* Exporters write constants as casts, which would hide them from the passes. */
	if ((dtype == WEFT_FLOAT32 || dtype == WEFT_FLOAT64) && weft_prim_is_number(x, &value) &&
	    value > -0x1p53 && value < 0x1p53)
		return fill_float(x->ir, dtype, &x->shape, value);
	return make_step(x->ir, step, &x->shape, &x);
}

struct weft_prim *weft_prim_number(const struct weft_prim *like, double value)
{
	const struct weft_shape scalar = { 0 };

	if (weft_prim_has_type(like, WEFT_FLOATS))
		return weft_prim_cast(
			fill_float(like->ir,
				   like->dtype == WEFT_FLOAT64 ? WEFT_FLOAT64 : WEFT_FLOAT32,
				   &scalar, value),
			like->dtype);
	if (!(value > -0x1p63 && value < 0x1p63) || value != (double)(int64_t)value)
		weft_ir_fail(like->ir, -ENOTSUP, "%g is not a value of %s", value,
			     weft_dtype_name(like->dtype));
	return weft_prim_fill(like->ir, like->dtype, &scalar, (uint64_t)(int64_t)value);
}

struct weft_prim *weft_prim_ternary(uint32_t op, struct weft_prim *a, struct weft_prim *b,
				    struct weft_prim *c)
{
	struct weft_prim *inputs[] = { a, b, c };
	struct weft_prim *last = c ? c : b ? b : a;
	struct weft_expr_step step = { (uint8_t)op, (uint8_t)last->dtype };
	struct weft_prim widest = { .dtype = last->dtype, .shape = a->shape, .ir = a->ir };

	if (b)
		weft_prim_require_same_type(c ? b : a, last);
	if (op >= WEFT_EXPR_EQ && op <= WEFT_EXPR_LE)
		step.type = WEFT_BOOL;
	for (size_t i = 1; i < ARRAY_SIZE(inputs) && inputs[i]; i++)
		if (!weft_shape_broadcast(&widest.shape, &inputs[i]->shape))
			weft_ir_fail(a->ir, -EINVAL, "shapes %s and %s do not broadcast",
				     weft_prim_text(&widest), weft_prim_text(inputs[i]));
	for (size_t i = 0; i < ARRAY_SIZE(inputs) && inputs[i]; i++)
		inputs[i] = weft_prim_expand(inputs[i], &widest.shape);
	return make_step(a->ir, step, &widest.shape, inputs);
}

struct weft_prim *weft_prim_binary(uint32_t op, struct weft_prim *a, struct weft_prim *b)
{
	return weft_prim_ternary(op, a, b, NULL);
}

struct weft_prim *weft_prim_unary(uint32_t op, struct weft_prim *a)
{
	return weft_prim_ternary(op, a, NULL, NULL);
}

struct weft_prim *weft_prim_with(uint32_t op, struct weft_prim *x, double value)
{
	return weft_prim_binary(op, x, weft_prim_number(x, value));
}
