/* SPDX-License-Identifier: MIT */
/*
 * Elements of any type, held in 64 bits: an integer extended by its sign or by zeros, a BOOL as 0
 * or 1, an F64 as its bits, and the other floats as the bits of the F32 that has their value.
 */
#ifndef WEFT_HIP_ELEMENT_H
#define WEFT_HIP_ELEMENT_H

#include "common.h"

#define F32_INFINITY 0x7f800000u
#define F16_INFINITY 0x7c00u
#define F16_NAN 0x7e00u
#define F16_SMALLEST_NORMAL 0x0400u
#define F16_SHIFT 13 /* bits of the mantissa that it lacks */
#define F16_REBIAS ((127u - 15) << 23)
#define BF16_QUIET 0x40u

GPU_FN bool is_signed(uint32_t type)
{
	return has_bit(1u << WEFT_CMD_I8 | 1u << WEFT_CMD_I16 | 1u << WEFT_CMD_I32 |
			       1u << WEFT_CMD_I64,
		       type);
}

/* Whether arithmetic on @type is done in F32. */
GPU_FN bool is_single(uint32_t type)
{
	return has_bit(1u << WEFT_CMD_F32 | 1u << WEFT_CMD_F16 | 1u << WEFT_CMD_BF16, type);
}

GPU_FN bool is_float(uint32_t type)
{
	return is_single(type) || type == WEFT_CMD_F64;
}

GPU_FN uint32_t size_of(uint32_t type)
{
	if (has_bit(1u << WEFT_CMD_F32 | 1u << WEFT_CMD_I32 | 1u << WEFT_CMD_U32, type))
		return 4;
	if (has_bit(1u << WEFT_CMD_F64 | 1u << WEFT_CMD_I64 | 1u << WEFT_CMD_U64, type))
		return 8;
	return has_bit(1u << WEFT_CMD_BOOL | 1u << WEFT_CMD_I8 | 1u << WEFT_CMD_U8, type) ? 1 : 2;
}

GPU_FN float from_f16(uint32_t half)
{
	uint32_t sign = (half & 0x8000) << 16, rest = half & 0x7fff;
	uint32_t bits = (rest << F16_SHIFT) + (rest < F16_INFINITY ? F16_REBIAS : 2 * F16_REBIAS);

	if (rest < F16_SMALLEST_NORMAL)
		bits = bit_cast<uint32_t>((float)rest * 0x1p-24f);
	return bit_cast<float>(sign | bits);
}

/* Drops the low bits, rounding to nearest even. A carry moves into the exponent, as it should. */
GPU_FN uint32_t round_off(uint32_t bits, uint32_t shift)
{
	return (bits + (1u << (shift - 1)) - 1 + (bits >> shift & 1)) >> shift;
}

GPU_FN uint32_t to_f16(float x)
{
	uint32_t rest = bit_cast<uint32_t>(x) & 0x7fffffff;
	uint32_t half = round_off(rest - F16_REBIAS, F16_SHIFT);

	/* Floats just above 0.5 are as far apart as the subnormals of F16. */
	if (rest < bit_cast<uint32_t>(0x1p-14f))
		half = bit_cast<uint32_t>(gpu_abs(x) + 0.5f) - bit_cast<uint32_t>(0.5f);
	if (rest >= bit_cast<uint32_t>(0x1p16f))
		half = rest > F32_INFINITY ? F16_NAN : F16_INFINITY;
	return (bit_cast<uint32_t>(x) >> 16 & 0x8000) | half;
}

GPU_FN float from_bf16(uint32_t half)
{
	return bit_cast<float>(half << 16);
}

GPU_FN uint32_t to_bf16(float x)
{
	uint32_t bits = bit_cast<uint32_t>(x);

	return x != x ? bits >> 16 | BF16_QUIET : round_off(bits, 16);
}

/* Rounds to the values of @type, which is_single(). */
GPU_FN float round_to(uint32_t type, float x)
{
	if (type == WEFT_CMD_F16)
		return from_f16(to_f16(x));
	return type == WEFT_CMD_BF16 ? from_bf16(to_bf16(x)) : x;
}

GPU_FN float as_float(uint64_t element)
{
	return bit_cast<float>((uint32_t)element);
}

GPU_FN uint64_t float_element(float x)
{
	return bit_cast<uint32_t>(x);
}

/* The value of an element that is_float(). */
GPU_FN double as_double(uint32_t type, uint64_t element)
{
	return type == WEFT_CMD_F64 ? bit_cast<double>(element) : (double)as_float(element);
}

/* The element whose bytes in memory are the low ones of @bits. It also wraps an integer around. */
GPU_FN uint64_t element_from_bits(uint32_t type, uint64_t bits)
{
	uint32_t spare = 64 - 8 * size_of(type);

	if (type == WEFT_CMD_BOOL)
		return (uint8_t)bits != 0;
	if (type == WEFT_CMD_F16)
		return float_element(from_f16((uint32_t)bits));
	if (type == WEFT_CMD_BF16)
		return float_element(from_bf16((uint32_t)bits));
	bits <<= spare;
	return is_signed(type) ? (uint64_t)((int64_t)bits >> spare) : bits >> spare;
}

GPU_FN uint64_t element_to_bits(uint32_t type, uint64_t element)
{
	if (type == WEFT_CMD_F16)
		return to_f16(as_float(element));
	return type == WEFT_CMD_BF16 ? to_bf16(as_float(element)) : element;
}

GPU_FN uint64_t load_bits(uint32_t size, uint64_t address)
{
	if (size == 4)
		return memory<uint32_t>(address);
	if (size == 8)
		return memory<uint64_t>(address);
	return size == 2 ? memory<uint16_t>(address) : memory<uint8_t>(address);
}

GPU_FN uint64_t load_element(uint32_t type, uint64_t address)
{
	return element_from_bits(type, load_bits(size_of(type), address));
}

GPU_FN void store_element(uint32_t type, uint64_t address, uint64_t element)
{
	uint32_t size = size_of(type);

	element = element_to_bits(type, element);
	if (size == 4)
		memory<uint32_t>(address) = (uint32_t)element;
	else if (size == 8)
		memory<uint64_t>(address) = element;
	else if (size == 2)
		memory<uint16_t>(address) = (uint16_t)element;
	else
		memory<uint8_t>(address) = (uint8_t)element;
}

#endif
