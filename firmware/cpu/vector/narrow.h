/* SPDX-License-Identifier: MIT */
/*
 * What each instruction set does with numbers narrower than a lane, beyond simd.h:
 *   load_f16(in), load_bf16(in)  a vector of them, as floats
 *   add_nibble_dot(sum, a, b)    adds quad_dot(a, b), where @a is below 16, up to eight times over
 *   nibble_total(sum)            what those come to
 *   with_sign_of(a, b)           each byte of @a, negated where that of @b is negative; anything
 *                                where that is zero
 */
#ifndef WEFT_CPU_NARROW_H
#define WEFT_CPU_NARROW_H

#include "cpu/vector/simd.h"

typedef uint16_t loose_halves __attribute__((vector_size(LANES * 2), aligned(1)));
typedef uint32_t loose_uvec __attribute__((vector_size(LANES * 4), aligned(1)));
typedef int8_t signed_bytes __attribute__((vector_size(LANES * 4)));
typedef uint8_t unsigned_bytes __attribute__((vector_size(LANES * 4)));

static ALWAYS_INLINE vec to_floats(uvec integers)
{
	return __builtin_convertvector((ivec)integers, vec);
}

static ALWAYS_INLINE uvec splat_quad(const int8_t *bytes)
{
	uint32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word + (uvec){ 0 };
}

static ALWAYS_INLINE uvec negate_where_negative(uvec a, uvec b)
{
	unsigned_bytes negative = (unsigned_bytes)((signed_bytes)b < 0);

	return (uvec)(((unsigned_bytes)a ^ negative) - negative);
}

#if LANES == 16 && defined(__AVX512F__)

#define load_halves(in) ((uvec)_mm512_cvtepu16_epi32(_mm256_loadu_si256((const __m256i *)(in))))
#define load_f16(in) _mm512_cvtph_ps(_mm256_loadu_si256((const __m256i *)(in)))
#define add_nibble_dot(sum, a, b) \
	((uvec)_mm512_add_epi16((__m512i)(sum), _mm512_maddubs_epi16((__m512i)(a), (__m512i)(b))))
#define nibble_total(sum) ((uvec)_mm512_madd_epi16((__m512i)(sum), _mm512_set1_epi16(1)))
#define with_sign_of negate_where_negative

#elif LANES == 8 && defined(__AVX2__)

#define load_halves(in) ((uvec)_mm256_cvtepu16_epi32(_mm_loadu_si128((const __m128i *)(in))))
#define load_f16(in) _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)(in)))
#define add_nibble_dot(sum, a, b) \
	((uvec)_mm256_add_epi16((__m256i)(sum), _mm256_maddubs_epi16((__m256i)(a), (__m256i)(b))))
#define nibble_total(sum) ((uvec)_mm256_madd_epi16((__m256i)(sum), _mm256_set1_epi16(1)))
#define with_sign_of(a, b) ((uvec)_mm256_sign_epi8((__m256i)(a), (__m256i)(b)))

#else

#define load_halves(in) __builtin_convertvector(*(const loose_halves *)(in), uvec)
#define add_nibble_dot(sum, a, b) ((sum) + quad_dot(a, b))
#define nibble_total(sum) (sum)
#define with_sign_of negate_where_negative

static ALWAYS_INLINE vec load_f16(const uint16_t *in)
{
	uvec bits = load_halves(in), magnitude = bits & 0x7fff;
	uvec normal = (magnitude << 13) + ((127 - 15) << 23);

	normal |= (uvec)((ivec)magnitude >= 0x7c00) & 0x7f800000;
	return vec_with_sign(
		vec_select((ivec)magnitude < 0x400, to_floats(magnitude) * 0x1p-24f, (vec)normal),
		(vec)(bits << 16));
}

#endif

#define load_bf16(in) ((vec)(load_halves(in) << 16))

#endif
