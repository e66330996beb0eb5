// SPDX-License-Identifier: MIT
/* EXPR for any types, one element to a thread. floats.hip has the fast forms. */
#include "element.h"
#include "steps.h"

GPU_FN uint64_t power(uint64_t base, uint64_t exponent)
{
	uint64_t result = 1;

	for (; exponent; exponent >>= 1, base *= base) {
		if (exponent & 1)
			result *= base;
	}
	return result;
}

/* Works on magnitudes, so the lowest value divided by -1 wraps around. */
GPU_FN uint64_t divide(uint64_t x, uint64_t y, bool x_negative, bool y_negative, bool remainder)
{
	uint64_t quotient;

	if (!y)
		return 0;
	quotient = (x_negative ? -x : x) / (y_negative ? -y : y);
	quotient = x_negative != y_negative ? -quotient : quotient;
	return remainder ? x - quotient * y : quotient;
}

GPU_FN uint64_t integer_step(uint32_t op, uint32_t type, uint64_t x, uint64_t y)
{
	bool x_negative = is_signed(type) && x >> 63, y_negative = is_signed(type) && y >> 63;
	bool less = x_negative != y_negative ? x_negative : x < y;

	switch (op) {
	case WEFT_EXPR_NEG:
		return -x;
	case WEFT_EXPR_ABS:
		return x_negative ? -x : x;
	case WEFT_EXPR_SIGN:
		return x_negative ? ~0ull : x != 0;
	case WEFT_EXPR_NOT:
		return type == WEFT_CMD_BOOL ? !x : ~x;
	case WEFT_EXPR_ADD:
		return x + y;
	case WEFT_EXPR_SUB:
		return x - y;
	case WEFT_EXPR_MUL:
		return x * y;
	case WEFT_EXPR_DIV:
	case WEFT_EXPR_REM:
		return divide(x, y, x_negative, y_negative, op == WEFT_EXPR_REM);
	case WEFT_EXPR_POW:
		return y_negative && x != 1 && x != ~0ull ? 0 : power(x, y);
	case WEFT_EXPR_MIN:
		return less ? x : y;
	case WEFT_EXPR_MAX:
		return less ? y : x;
	case WEFT_EXPR_AND:
		return x & y;
	case WEFT_EXPR_OR:
		return x | y;
	case WEFT_EXPR_XOR:
		return x ^ y;
	case WEFT_EXPR_SHL:
		return y < 64 ? x << y : 0;
	case WEFT_EXPR_SHR:
		return x_negative ? ~(y < 64 ? ~x >> y : 0) : y < 64 ? x >> y : 0;
	case WEFT_EXPR_EQ:
		return x == y;
	case WEFT_EXPR_LT:
		return less;
	default:
		return less || x == y;
	}
}

GPU_FN uint64_t float_to_integer(uint32_t type, double x)
{
	if (type == WEFT_CMD_U64)
		return x >= 0x1p64 ? ~0ull : x > 0 ? (uint64_t)x : 0;
	if (x >= -0x1p63 && x < 0x1p63)
		return (uint64_t)(int64_t)x;
	return x > 0 ? ~SIGN_F64 : x < 0 ? SIGN_F64 : 0;
}

template <class T> GPU_FN T to_float(uint32_t from, uint64_t x)
{
	if (is_float(from))
		return (T)as_double(from, x);
	return is_signed(from) ? (T)(int64_t)x : (T)x;
}

GPU_FN uint64_t cast(uint32_t to, uint32_t from, uint64_t x)
{
	if (to == WEFT_CMD_BOOL)
		return is_float(from) ? as_double(from, x) != 0 : x != 0;
	if (to == WEFT_CMD_F64)
		return bit_cast<uint64_t>(to_float<double>(from, x));
	if (is_single(to))
		return float_element(round_to(to, to_float<float>(from, x)));
	return element_from_bits(to, is_float(from) ? float_to_integer(to, as_double(from, x)) : x);
}

template <class T> GPU_FN T float_step(uint32_t op, T x, T y)
{
	with_float_op<T, true>(op, [&](auto f) { x = f(x, y); });
	return x;
}

/* A step of one or two arguments, which have type @from. */
GPU_FN uint64_t compute(uint32_t op, uint32_t to, uint32_t from, uint64_t x, uint64_t y)
{
	if (op == WEFT_EXPR_CAST)
		return cast(to, from, x);
	if (op == WEFT_EXPR_BITCAST)
		return element_from_bits(to, element_to_bits(from, x));
	if (from == WEFT_CMD_F64) {
		double result = float_step(op, bit_cast<double>(x), bit_cast<double>(y));

		return to == WEFT_CMD_BOOL ? result != 0 : bit_cast<uint64_t>(result);
	}
	if (is_single(from)) {
		float result = float_step(op, as_float(x), as_float(y));

		return to == WEFT_CMD_BOOL ? result != 0 : float_element(round_to(to, result));
	}
	return element_from_bits(to, integer_step(op, from, x, y));
}

GPU_FN uint32_t position_in(const hip_nest &nest, uint32_t item, uint32_t loop)
{
	if (loop >= nest.depth)
		return 0;
	for (uint32_t i = 0; i < loop; i++)
		take_digit(&item, nest.loops[i].length);
	return nest.loops[loop].first + take_digit(&item, nest.loops[loop].length);
}

GPU_FN uint64_t address_of(const hip_expr_args &args, uint32_t item, uint32_t view)
{
	const hip_nest &nest = args.nests[view / HIP_OPERANDS];
	uint64_t address = nest.address[view % HIP_OPERANDS];

	GPU_NO_UNROLL
	for (uint32_t i = 0; i < nest.depth; i++)
		address += (nest.loops[i].first + take_digit(&item, nest.loops[i].length)) *
			   nest.loops[i].strides[view % HIP_OPERANDS];
	return address;
}

GPU_KERNEL(expr, HIP_THREADS, 2, hip_expr_args)
{
	uint32_t item = gpu_block() * HIP_THREADS + gpu_thread(), count = args.nr_inputs;
	uint64_t values[WEFT_EXPR_MAX_INPUTS + WEFT_EXPR_MAX_STEPS], result = 0;

	if (item >= args.nests[0].count)
		return;
	GPU_NO_UNROLL
	for (uint32_t i = 0; i < count; i++)
		values[i] = load_element(args.types[i], address_of(args, item, 1 + i));
	GPU_NO_UNROLL
	for (uint32_t i = 0; i < args.nr_steps; i++) {
		const weft_expr_step &step = args.steps[i];

		if (step.op == WEFT_EXPR_CONST)
			result = element_from_bits(step.type, step.imm);
		else if (step.op == WEFT_EXPR_INDEX)
			result = position_in(args.nests[0], item, (uint32_t)step.imm);
		else if (step.op == WEFT_EXPR_SELECT)
			result = values[step.args[values[step.args[0]] ? 1 : 2]];
		else
			result = compute(step.op, step.type, args.types[step.args[0]],
					 values[step.args[0]], values[step.args[1]]);
		values[count++] = result;
	}
	store_element(args.types[count - 1], address_of(args, item, HIP_OUT), result);
}
