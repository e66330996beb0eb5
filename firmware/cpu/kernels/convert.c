// SPDX-License-Identifier: MIT
/* Converts arrays between element types. */
#include "cpu/kernels/convert.h"

#define F32_SIGN 0x80000000u
#define F32_INFINITY 0x7f800000u
#define F16_SIGN 0x8000u
#define F16_INFINITY 0x7c00u
#define F16_NAN 0x7e00u
#define F16_SMALLEST_NORMAL 0x0400u
#define F16_SHIFT 13 /* bits of the mantissa that it lacks */
#define F16_REBIAS ((127u - 15) << 23)
#define BF16_QUIET 0x40u

/* Each element x of @in becomes @result in @out. */
#define MAP(out_type, in_type, result)                     \
	for (size_t i = 0; i < count; i++) {               \
		in_type x = ((const in_type *)in)[i];      \
                                                           \
		((out_type *)out)[i] = (out_type)(result); \
	}

static inline float f16_to_f32(uint32_t half)
{
	uint32_t sign = (half & F16_SIGN) << 16, rest = half & ~F16_SIGN;

	if (rest < F16_SMALLEST_NORMAL)
		return f32_from_bits(sign | f32_to_bits((float)(int32_t)rest * 0x1p-24f));
	if (rest >= F16_INFINITY)
		return f32_from_bits(sign | F32_INFINITY | rest << F16_SHIFT);
	return f32_from_bits(sign | ((rest << F16_SHIFT) + F16_REBIAS));
}

/* Drops the low bits, rounding to nearest even. A carry moves into the exponent, as it should. */
static inline uint32_t round_off(uint32_t bits, uint32_t shift)
{
	return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

static inline uint32_t f32_to_f16(float value)
{
	uint32_t sign = f32_to_bits(value) >> 16 & F16_SIGN, rest = f32_to_bits(value) & ~F32_SIGN;

	if (rest >= f32_to_bits(0x1p16f))
		return sign | (rest > F32_INFINITY ? F16_NAN : F16_INFINITY);
	/* Floats just above 0.5 are as far apart as the denormals of F16. */
	if (rest < f32_to_bits(0x1p-14f))
		return sign | (f32_to_bits(f32_from_bits(rest) + 0.5f) - f32_to_bits(0.5f));
	return sign | round_off(rest - F16_REBIAS, F16_SHIFT);
}

static inline uint32_t f32_to_bf16(float value)
{
	uint32_t bits = f32_to_bits(value);

	return (bits & ~F32_SIGN) > F32_INFINITY ? bits >> 16 | BF16_QUIET : round_off(bits, 16);
}

static inline int64_t float_to_i64(double x)
{
	if (x >= -0x1p63 && x < 0x1p63)
		return (int64_t)x;
	if (x > 0)
		return INT64_MAX;
	return x < 0 ? INT64_MIN : 0;
}

static inline uint64_t float_to_u64(double x)
{
	if (x >= 0x1p64)
		return UINT64_MAX;
	return x > 0 ? (uint64_t)x : 0;
}

const void *weft_cpu_widen(uint32_t type, const void *in, size_t count, struct element_block *spare)
{
	void *out = spare->data;

	switch (type) {
	case WEFT_CMD_BOOL:
		MAP(int64_t, uint8_t, x != 0)
		return out;
	case WEFT_CMD_U8:
		MAP(int64_t, uint8_t, x)
		return out;
	case WEFT_CMD_I8:
		MAP(int64_t, int8_t, x)
		return out;
	case WEFT_CMD_U16:
		MAP(int64_t, uint16_t, x)
		return out;
	case WEFT_CMD_I16:
		MAP(int64_t, int16_t, x)
		return out;
	case WEFT_CMD_U32:
		MAP(int64_t, uint32_t, x)
		return out;
	case WEFT_CMD_I32:
		MAP(int64_t, int32_t, x)
		return out;
	case WEFT_CMD_F16:
		MAP(float, uint16_t, f16_to_f32(x))
		return out;
	case WEFT_CMD_BF16:
		MAP(uint32_t, uint16_t, (uint32_t)x << 16)
		return out;
	default:
		return in;
	}
}

void weft_cpu_narrow(uint32_t type, void *out, const void *in, size_t count)
{
	switch (type) {
	case WEFT_CMD_U8:
	case WEFT_CMD_I8:
		MAP(uint8_t, uint64_t, x)
		break;
	case WEFT_CMD_U16:
	case WEFT_CMD_I16:
		MAP(uint16_t, uint64_t, x)
		break;
	case WEFT_CMD_F16:
		MAP(uint16_t, float, f32_to_f16(x))
		break;
	case WEFT_CMD_BF16:
		MAP(uint16_t, float, f32_to_bf16(x))
		break;
	default:
		MAP(uint32_t, uint64_t, x)
	}
}

/* From one wide type, to another or to BOOL. */
#define DEFINE_CAST(name, type, as_i64, as_u64)                                \
	static void name(uint32_t to, void *out, const void *in, size_t count) \
	{                                                                      \
		switch (to) {                                                  \
		case WEFT_CMD_BOOL:                                            \
			MAP(uint8_t, type, x != 0)                             \
			break;                                                 \
		case WEFT_CMD_F32:                                             \
			MAP(float, type, x)                                    \
			break;                                                 \
		case WEFT_CMD_F64:                                             \
			MAP(double, type, x)                                   \
			break;                                                 \
		case WEFT_CMD_I64:                                             \
			MAP(int64_t, type, as_i64)                             \
			break;                                                 \
		default:                                                       \
			MAP(uint64_t, type, as_u64)                            \
		}                                                              \
	}

DEFINE_CAST(cast_f32, float, float_to_i64(x), float_to_u64(x))
DEFINE_CAST(cast_f64, double, float_to_i64(x), float_to_u64(x))
DEFINE_CAST(cast_i64, int64_t, x, x)
DEFINE_CAST(cast_u64, uint64_t, x, x)

void weft_cpu_cast(uint32_t to, void *out, uint32_t from, const void *in, size_t count,
		   struct element_block *spare)
{
	uint32_t via = to == WEFT_CMD_BOOL ? to : wide_type(to);
	void *result = via == to ? out : spare[1].data;

	in = weft_cpu_widen(from, in, count, &spare[0]);
	switch (wide_type(from)) {
	case WEFT_CMD_F32:
		cast_f32(via, result, in, count);
		break;
	case WEFT_CMD_F64:
		cast_f64(via, result, in, count);
		break;
	case WEFT_CMD_I64:
		cast_i64(via, result, in, count);
		break;
	default:
		cast_u64(via, result, in, count);
	}
	if (via != to)
		weft_cpu_narrow(to, out, result, count);
}
