// SPDX-License-Identifier: MIT
/* Conversions between floats and quantised integers. */
#include "ops/quant.h"

#define SMALL_INTEGERS (WEFT_BYTES | WEFT_TYPE_BIT(WEFT_INT16) | WEFT_TYPE_BIT(WEFT_UINT16))

struct weft_prim *weft_quant_scalar(struct weft_prim *x)
{
	if (!x || !weft_sym_equals(weft_shape_product(x->ir, &x->shape, 0, x->shape.rank), 1))
		return NULL;
	return weft_prim_reshape(x, &(struct weft_shape){ 0 });
}

struct weft_prim *weft_quant_centre(struct weft_prim *x, struct weft_prim *zero, uint32_t dtype)
{
	x = weft_prim_cast(x, dtype);
	return zero ? weft_prim_binary(WEFT_EXPR_SUB, x, weft_prim_cast(zero, dtype)) : x;
}

struct weft_prim *weft_quant_saturate(struct weft_prim *x, struct weft_prim *zero, uint32_t dtype)
{
	double range = weft_dtype_size(dtype) == 1 ? 256 : 65536;
	double lowest = WEFT_SIGNED & WEFT_TYPE_BIT(dtype) ? -range / 2 : 0;

	x = weft_prim_unary(WEFT_EXPR_ROUND, x);
	if (zero)
		x = weft_prim_binary(WEFT_EXPR_ADD, x, weft_prim_cast(zero, WEFT_FLOAT32));
	x = weft_prim_with(WEFT_EXPR_MAX, x, lowest);
	return weft_prim_cast(weft_prim_with(WEFT_EXPR_MIN, x, lowest + range - 1), dtype);
}

/* Input @index, a scale or a zero point, made to broadcast over the first input; or NULL. */
static struct weft_prim *spread(struct weft_call *call, int index)
{
	struct weft_prim *x = call->in[0], *given = call->in[index], *blocks;
	int64_t block = weft_attr_int(call, "block_size", 0);
	struct weft_shape shape = { 1 };
	bool fits;
	int axis;

	if (block < 0)
		weft_call_fail(call, "block_size is %lld", (long long)block);
	if (!given || (given->shape.rank <= 1 && weft_quant_scalar(given)))
		return weft_quant_scalar(given);
	axis = weft_call_axis(call, weft_attr_int(call, "axis", 1), x->shape.rank);
	shape.dims[0] = x->shape.dims[axis];
	if (!block && given->shape.rank == 1 && weft_sym_equal(given->shape.dims[0], shape.dims[0]))
		return weft_prim_along(given, axis, x->shape.rank);

	/* No axis is longer, and the arithmetic on lengths then cannot overflow. */
	block = block < INT32_MAX ? block : INT32_MAX;
	fits = block && given->shape.rank == x->shape.rank;
	for (int i = 0; fits && i < x->shape.rank; i++)
		fits = weft_sym_equal(given->shape.dims[i],
				      i == axis ? weft_sym_div_up(shape.dims[0], block) :
						  x->shape.dims[i]);
	if (!fits)
		weft_call_fail(call, "%s is not one value, one for each %s along axis %d of %s",
			       weft_prim_text(given), block ? "block" : "element", axis,
			       weft_prim_text(x));
	blocks = weft_prim_with(WEFT_EXPR_DIV, weft_prim_index(call->ir, &shape, 0), (double)block);
	return weft_prim_gather(given, blocks, axis);
}

/* The element type that an attribute names, which must be among @types; 0 means @fallback. */
static uint32_t named_type(struct weft_call *call, const char *name, uint32_t fallback,
			   uint32_t types)
{
	int64_t dtype = weft_attr_int(call, name, 0) ?: fallback;

	if (dtype < 0 || dtype > WEFT_BFLOAT16 || !(types & WEFT_TYPE_BIT(dtype)))
		weft_call_refuse(call, "element type %lld is not supported for \"%s\"",
				 (long long)dtype, name);
	return (uint32_t)dtype;
}

static void lower_quantize(struct weft_call *call)
{
	struct weft_prim *scale = spread(call, 1), *zero = spread(call, 2), *ratio;
	uint32_t dtype =
		named_type(call, "output_dtype", zero ? zero->dtype : WEFT_UINT8, SMALL_INTEGERS);
	uint32_t precision =
		named_type(call, "precision",
			   scale->dtype == WEFT_INT32 ? WEFT_FLOAT64 : scale->dtype, WEFT_FLOATS);

	if (zero && zero->dtype != dtype)
		weft_call_fail(call, "output_dtype is %s, but the zero point is %s",
			       weft_dtype_name(dtype), weft_prim_text(call->in[2]));
	ratio = weft_prim_binary(WEFT_EXPR_DIV, weft_prim_cast(call->in[0], precision),
				 weft_prim_cast(scale, precision));
	/* Rounding twice could make a tie of what is not one. */
	if (precision == WEFT_FLOAT64)
		ratio = weft_prim_unary(WEFT_EXPR_ROUND, ratio);
	call->out[0] = weft_quant_saturate(weft_prim_cast(ratio, WEFT_FLOAT32), zero, dtype);
}

/* The pass in compile/quantised.c recognises these steps. */
static void lower_dequantize(struct weft_call *call)
{
	struct weft_prim *scale = spread(call, 1), *y;

	y = weft_prim_binary(WEFT_EXPR_MUL,
			     weft_quant_centre(call->in[0], spread(call, 2), WEFT_FLOAT32),
			     weft_prim_cast(scale, WEFT_FLOAT32));
	call->out[0] =
		weft_prim_cast(y, named_type(call, "output_dtype", scale->dtype, WEFT_FLOATS));
}

/* The least or the greatest of @x and zero. Taking the first axes apart lets threads share it. */
static struct weft_prim *extreme(struct weft_prim *x, uint32_t reduction, uint32_t step)
{
	if (x->shape.rank == 3)
		x = weft_prim_reduce(reduction, x, 4, false);
	x = weft_prim_reduce(reduction, x, (1u << x->shape.rank) - 1, false);
	return weft_prim_with(step, x, 0);
}

static void lower_dynamic_quantize(struct weft_call *call)
{
	struct weft_prim *x = call->in[0], *low = extreme(x, WEFT_REDUCE_MIN, WEFT_EXPR_MIN);
	struct weft_prim *high = extreme(x, WEFT_REDUCE_MAX, WEFT_EXPR_MAX), *scale, *zero;

	/* For nothing but zeros the formula gives 0 / 0. Any scale suits them. */
	scale = weft_prim_with(WEFT_EXPR_DIV, weft_prim_binary(WEFT_EXPR_SUB, high, low),
			       UINT8_MAX);
	scale = weft_prim_ternary(WEFT_EXPR_SELECT, weft_prim_with(WEFT_EXPR_EQ, scale, 0),
				  weft_prim_number(x, 1), scale);
	zero = weft_prim_binary(WEFT_EXPR_DIV, weft_prim_unary(WEFT_EXPR_NEG, low), scale);
	zero = weft_quant_saturate(zero, NULL, WEFT_UINT8);

	call->out[0] =
		weft_quant_saturate(weft_prim_binary(WEFT_EXPR_DIV, x, scale), zero, WEFT_UINT8);
	call->out[1] = scale;
	call->out[2] = zero;
}

const struct weft_op weft_quant_ops[] = {
	{ "QuantizeLinear", 10, lower_quantize,
	  "float|i32 float|i32' byte|i16|u16? -> byte|i16|u16",
	  "axis block_size output_dtype:type precision:type saturate" },
	{ "DequantizeLinear", 10, lower_dequantize,
	  "byte|i16|u16|i32 float byte|i16|u16|i32? -> float'",
	  "axis block_size output_dtype:type" },
	{ "DynamicQuantizeLinear", 11, lower_dynamic_quantize, "f32 -> byte f32? byte?" },
	{ 0 },
};
