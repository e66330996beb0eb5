// SPDX-License-Identifier: MIT
/* Conversions between floats and quantised integers. */
#include "ops/quant.h"
#include "ops/maths.h"

#define SMALL_INTEGERS \
	(WEFT_NIBBLES | WEFT_BYTES | WEFT_TYPE_BIT(WEFT_INT16) | WEFT_TYPE_BIT(WEFT_UINT16))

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
	bool is_nibble = weft_dtype_is_nibble(dtype);
	double range = is_nibble ? 16 : 1 << 8 * weft_dtype_size(dtype);
	double lowest = WEFT_SIGNED & WEFT_TYPE_BIT(dtype) || dtype == WEFT_INT4 ? -range / 2 : 0;
	double highest = lowest + range - 1;
	uint64_t bits = 0;

	/* The passes move such limits into a product, and compile/quantised.c recognises them. */
	if (!zero || weft_prim_is_fill(zero, &bits)) {
		double shift = (double)bits - ((double)bits > highest ? range : 0);

		x = clamp(x, lowest - shift, highest - shift);
		x = plus(weft_prim_unary(WEFT_EXPR_ROUND, x), shift);
	} else {
		x = add(weft_prim_unary(WEFT_EXPR_ROUND, x), weft_prim_cast(zero, WEFT_FLOAT32));
		x = clamp(x, lowest, highest);
	}
	return is_nibble ? weft_prim_pack_nibbles(weft_prim_cast(x, WEFT_INT8), dtype) :
			   weft_prim_cast(x, dtype);
}

struct weft_prim *weft_quant_restore(struct weft_prim *codes, struct weft_prim *scale,
				     struct weft_prim *zero)
{
	/* The pass in compile/quantised.c recognises these steps. */
	return weft_prim_binary(WEFT_EXPR_MUL, weft_quant_centre(codes, zero, WEFT_FLOAT32),
				weft_prim_cast(scale, WEFT_FLOAT32));
}

struct weft_prim *weft_quant_unblock(struct weft_prim *x, int axis, struct weft_sym *length,
				     int64_t block)
{
	struct weft_prim *blocks = weft_prim_index(x->ir, WEFT_SHAPE(length), 0);

	if (block == 1)
		return x;
	return weft_prim_gather(x, weft_prim_with(WEFT_EXPR_DIV, blocks, (double)block), axis);
}

/* Input @index as the scale or zero point of @to, whose axis and block it sets; or NULL. */
static struct weft_prim *factor_of(struct weft_call *call, int index, struct weft_quantised *to)
{
	struct weft_prim *x = call->in[0], *given = call->in[index];
	int64_t block = weft_attr_int(call, "block_size", 0);
	bool fits;

	if (block < 0)
		weft_call_fail(call, "block_size is %lld", (long long)block);
	if (!given || (given->shape.rank <= 1 && weft_quant_scalar(given)))
		return weft_quant_scalar(given);
	to->axis = weft_call_axis(call, weft_attr_int(call, "axis", 1), x->shape.rank);
	if (!block && given->shape.rank == 1 &&
	    weft_sym_equal(given->shape.dims[0], x->shape.dims[to->axis]))
		return weft_prim_along(given, to->axis, x->shape.rank);

	/* No axis is longer, and the arithmetic on lengths then cannot overflow. */
	to->block = block < INT32_MAX ? block : INT32_MAX;
	fits = block && given->shape.rank == x->shape.rank;
	for (int i = 0; fits && i < x->shape.rank; i++)
		fits = weft_sym_equal(given->shape.dims[i],
				      i == to->axis ? weft_sym_div_up(x->shape.dims[i], to->block) :
						      x->shape.dims[i]);
	if (!fits)
		weft_call_fail(call, "%s is not one value, one for each %s along axis %d of %s",
			       weft_prim_text(given), block ? "block" : "element", to->axis,
			       weft_prim_text(x));
	return given;
}

static struct weft_quantised operands_of(struct weft_call *call)
{
	struct weft_quantised operands = { call->in[0], .block = 1 };

	operands.scale = factor_of(call, 1, &operands);
	operands.zero = factor_of(call, 2, &operands);
	return operands;
}

/* The scale or the zero point, made to broadcast over the first input; or NULL. */
static struct weft_prim *spread(const struct weft_quantised *operands, struct weft_prim *factor)
{
	factor = weft_prim_unpack_nibbles(factor);
	if (!factor || !factor->shape.rank)
		return factor;
	return weft_quant_unblock(factor, operands->axis,
				  operands->codes->shape.dims[operands->axis], operands->block);
}

/* The element type that an attribute names, which must be among @types; 0 means @fallback. */
static uint32_t named_type(struct weft_call *call, const char *name, uint32_t fallback,
			   uint32_t types)
{
	int64_t dtype = weft_attr_int(call, name, 0) ?: fallback;

	if (dtype < 0 || dtype > WEFT_INT4 || !(types & WEFT_TYPE_BIT(dtype)))
		weft_call_refuse(call, "element type %lld is not supported for \"%s\"",
				 (long long)dtype, name);
	return (uint32_t)dtype;
}

static void lower_quantize(struct weft_call *call)
{
	struct weft_quantised x = operands_of(call);
	struct weft_prim *scale = spread(&x, x.scale), *zero = x.zero, *ratio;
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
	call->out[0] =
		weft_quant_saturate(weft_prim_cast(ratio, WEFT_FLOAT32), spread(&x, zero), dtype);
}

static void lower_dequantize(struct weft_call *call)
{
	struct weft_quantised x = operands_of(call);

	call->out[0] =
		weft_prim_cast(weft_quant_restore(x.codes, spread(&x, x.scale), spread(&x, x.zero)),
			       named_type(call, "output_dtype", x.scale->dtype, WEFT_FLOATS));
}

static bool is_result(const struct weft_prim *x)
{
	return x->origin && x->origin->node->op->lower == lower_dequantize &&
	       x->origin->out[0] == x;
}

bool weft_quant_is_restored(const struct weft_prim *x)
{
	while (weft_prim_is_view(x))
		x = x->inputs[0];
	return is_result(x);
}

bool weft_quant_source(const struct weft_prim *x, struct weft_quantised *source)
{
	struct weft_prim *in[3] = { 0 };

	if (!x->constant || !is_result(x))
		return false;
	for (uint32_t i = 0; i < x->origin->node->nr_inputs; i++)
		in[i] = x->origin->in[i];
	*source = operands_of(&(struct weft_call){ x->ir, x->origin->node, in });
	return weft_prim_has_type(source->codes, WEFT_BYTES | WEFT_NIBBLES);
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
	weft_call_offer(call, 1, scale);
	weft_call_offer(call, 2, zero);
}

const struct weft_op weft_quant_ops[] = {
	{ "QuantizeLinear", 10, lower_quantize,
	  "float|i32 float|i32' byte|i16|u16|nibble? -> byte|i16|u16|nibble",
	  "axis block_size output_dtype=0|2|3|4|5|21|22 precision:type saturate" },
	{ "DequantizeLinear", 10, lower_dequantize,
	  "byte|i16|u16|i32|nibble float byte|i16|u16|i32|nibble? -> float'",
	  "axis block_size output_dtype:type" },
	{ "DynamicQuantizeLinear", 11, lower_dynamic_quantize, "f32 -> byte f32? byte?" },
	{ 0 },
};
