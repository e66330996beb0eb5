// SPDX-License-Identifier: MIT
/* Single elements of any type, read and written the slow and obvious way. */
#include <math.h>
#include <string.h>

#include "element.h"
#include "encode.h"

const uint8_t element_types[NR_ELEMENT_TYPES] = {
	WEFT_CMD_F32, WEFT_CMD_F16, WEFT_CMD_BF16, WEFT_CMD_F64, WEFT_CMD_I8,
	WEFT_CMD_I16, WEFT_CMD_I32, WEFT_CMD_I64,  WEFT_CMD_U8,	 WEFT_CMD_U16,
	WEFT_CMD_U32, WEFT_CMD_U64, WEFT_CMD_BOOL,
};

static const struct format {
	int fraction_bits;
	int bias;
} formats[WEFT_CMD_BF16 + 1] = {
	[WEFT_CMD_F16] = { 10, 15 },
	[WEFT_CMD_BF16] = { 7, 127 },
	[WEFT_CMD_F32] = { 23, 127 },
	[WEFT_CMD_F64] = { 52, 1023 },
};

bool element_is_float(uint32_t type)
{
	return formats[type].bias;
}

bool element_is_signed(uint32_t type)
{
	return type == WEFT_CMD_I8 || type == WEFT_CMD_I16 || type == WEFT_CMD_I32 ||
	       type == WEFT_CMD_I64;
}

uint64_t element_mask(uint32_t type)
{
	uint32_t bits = 8 * weft_cmd_type_size(type);

	return bits < 64 ? (1ull << bits) - 1 : UINT64_MAX;
}

static int exponent_of(const struct format *format, double value)
{
	return fabs(value) >= ldexp(1, 1 - format->bias) && isfinite(value) ? ilogb(value) :
									      1 - format->bias;
}

double element_ulp(uint32_t type, double value)
{
	return ldexp(1, exponent_of(&formats[type], value) - formats[type].fraction_bits);
}

static double half_from_bits(const struct format *format, uint32_t bits)
{
	int one = 1 << format->fraction_bits, fraction = bits % one, field = (bits & 0x7fff) / one;
	int scale = -format->bias - format->fraction_bits;
	double value = field ? ldexp(one + fraction, field + scale) : ldexp(fraction, 1 + scale);

	if (field == 2 * format->bias + 1)
		value = fraction ? NAN : INFINITY;
	return bits & 0x8000 ? -value : value;
}

static uint32_t half_to_bits(const struct format *format, float value)
{
	uint32_t sign = signbit(value) ? 0x8000 : 0, one = 1u << format->fraction_bits;
	int exponent = exponent_of(format, value);
	double infinity = (2 * format->bias + 1) * one, steps;

	if (isnan(value))
		return 0x7fff;
	steps = nearbyint(ldexp(fabsf(value), format->fraction_bits - exponent));
	return sign | (uint32_t)fmin((exponent + format->bias - 1) * one + steps, infinity);
}

union element element_from_bits(uint32_t type, uint64_t bits)
{
	uint64_t mask = element_mask(type);
	union element value = { .u = bits & mask };
	float single;

	if (type == WEFT_CMD_F32) {
		memcpy(&single, &bits, sizeof(single));
		value.f = single;
	} else if (type == WEFT_CMD_F16 || type == WEFT_CMD_BF16) {
		value.f = half_from_bits(&formats[type], value.u);
	} else if (type == WEFT_CMD_BOOL) {
		value.u = value.u != 0;
	} else if (element_is_signed(type) && value.u > mask / 2) {
		value.u |= ~mask;
	}
	return value;
}

uint64_t element_to_bits(uint32_t type, union element value)
{
	if (type == WEFT_CMD_F32)
		return f32_bits((float)value.f);
	if (type == WEFT_CMD_F16 || type == WEFT_CMD_BF16)
		return half_to_bits(&formats[type], (float)value.f);
	return value.u & element_mask(type);
}

union element element_fit(uint32_t type, union element value)
{
	return element_from_bits(type, element_to_bits(type, value));
}

uint64_t element_offset(const struct weft_cmd_view *view, uint64_t position)
{
	int64_t offset = 0;

	/* The tests' time goes on these divisions, which are far slower in 64 bits. */
	for (int axis = view->rank - 1; axis >= 0 && position; axis--) {
		uint32_t length = view->shape[axis];
		uint64_t rest = position < length ? 0 :
				position >> 32	  ? position / length :
						    (uint32_t)position / length;

		offset += (int64_t)(position - rest * length) * view->strides[axis];
		position = rest;
	}
	return view->offset + offset * weft_cmd_type_size(view->type);
}
