/* SPDX-License-Identifier: MIT */
/*
 * Vectors of LANES floats, and the few operations on them that GCC's extensions lack.
 *
 * Each instruction set gives its name, the shape of the register tile, and:
 *   vec_fma(a, b, c)          a * b + c, fused if the processor can
 *   vec_max(a, b), vec_min()  the greater or lesser, and @b if either is NaN
 *   vec_sqrt(a)
 *   native_round(a)           optional: to nearest, with ties to even
 *   quad_dot(a, b)            in each lane, the sum of four unsigned bytes times four signed ones
 *   could_saturate(b, c)      whether quad_dot() may be wrong with either of these as its @b
 *   low_bytes(v)              of each lane
 *   load_lanes(in, count)     fewer than LANES floats, and zeros after them
 *   store_lanes(out, v, count)
 */
#ifndef WEFT_CPU_SIMD_H
#define WEFT_CPU_SIMD_H

#include "cpu/util.h"

/*
 * ALWAYS_INLINE bodies take constant sizes and loop with EACH_OF(), so that their arrays become
 * registers. Builds that only test define SMALL_CODE, which compiles several times faster.
 */
#ifdef SMALL_CODE
#undef ALWAYS_INLINE
#define ALWAYS_INLINE inline
#define UNROLL
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
#define EACH_OF(i, count) UNROLL for (size_t i = 0; i != (size_t)(count); i++)
#define EACH_CELL(r, v, rows, vecs) \
	EACH_OF(r, rows)            \
		EACH_OF(v, vecs)

#ifndef LANES
#if defined(__AVX512F__)
#define LANES 16
#elif defined(__AVX2__) && defined(__FMA__)
#define LANES 8
#else
#define LANES 4
#endif
#endif

typedef float vec __attribute__((vector_size(LANES * 4)));
typedef float loose_vec __attribute__((vector_size(LANES * 4), aligned(1)));
typedef int32_t ivec __attribute__((vector_size(LANES * 4)));
typedef uint32_t uvec __attribute__((vector_size(LANES * 4)));
typedef uint8_t bvec __attribute__((vector_size(LANES)));

#define SIGN_BIT 0x80000000u

static const int32_t lane_numbers[16] LINE_ALIGNED = { 0, 1, 2,	 3,  4,	 5,  6,	 7,
						       8, 9, 10, 11, 12, 13, 14, 15 };

/* Subtracting zero, unlike adding it, changes no value, so the compiler drops it. */
static ALWAYS_INLINE vec vec_splat(float value)
{
	return value - (vec){ 0 };
}

static ALWAYS_INLINE ivec first_lanes(size_t count)
{
	return *(const ivec *)lane_numbers < (int32_t)count;
}

/* Each lane of @mask is all ones or all zeros, as a comparison leaves it. */
static ALWAYS_INLINE vec vec_select(ivec mask, vec yes, vec no)
{
	return (vec)((mask & (ivec)yes) | (~mask & (ivec)no));
}

#if LANES == 16 && defined(__AVX512F__)

#include <immintrin.h>

#define SIMD_NAME "avx512"
#define TILE_ROWS 8
#define FLOP_PER_NS 130

#define vec_fma _mm512_fmadd_ps
#define vec_max _mm512_max_ps
#define vec_min _mm512_min_ps
#define vec_sqrt _mm512_sqrt_ps
#define low_bytes(v) __builtin_convertvector(v, bvec)
#define load_lanes(in, count) _mm512_maskz_loadu_ps((1u << (count)) - 1, in)
#define store_lanes(out, v, count) _mm512_mask_storeu_ps(out, (1u << (count)) - 1, v)

static ALWAYS_INLINE uvec quad_dot(uvec a, uvec b)
{
	return (uvec)_mm512_madd_epi16(_mm512_maddubs_epi16((__m512i)a, (__m512i)b),
				       _mm512_set1_epi16(1));
}

/* 255 times two neighbours fits in 16 bits if their sum is within 128 of zero. */
static ALWAYS_INLINE bool could_saturate(uvec b, uvec c)
{
	const __m512i ones = _mm512_set1_epi8(1);
	__m512i most = _mm512_max_epi16(_mm512_abs_epi16(_mm512_maddubs_epi16(ones, (__m512i)b)),
					_mm512_abs_epi16(_mm512_maddubs_epi16(ones, (__m512i)c)));

	return _mm512_cmpgt_epi16_mask(most, _mm512_set1_epi16(128));
}

#elif LANES == 8 && defined(__AVX2__)

#include <immintrin.h>

#define SIMD_NAME "avx2"
#define TILE_ROWS 6
#define FLOP_PER_NS 80

#define vec_fma _mm256_fmadd_ps
#define vec_max _mm256_max_ps
#define vec_min _mm256_min_ps
#define vec_sqrt _mm256_sqrt_ps
#define native_round(v) _mm256_round_ps(v, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC)
#define load_lanes(in, count) _mm256_maskload_ps(in, (__m256i)first_lanes(count))

static ALWAYS_INLINE uvec quad_dot(uvec a, uvec b)
{
	return (uvec)_mm256_madd_epi16(_mm256_maddubs_epi16((__m256i)a, (__m256i)b),
				       _mm256_set1_epi16(1));
}

/* 255 times two neighbours fits in 16 bits if their sum is within 128 of zero. */
static ALWAYS_INLINE bool could_saturate(uvec b, uvec c)
{
	const __m256i ones = _mm256_set1_epi8(1);
	__m256i most = _mm256_max_epi16(_mm256_abs_epi16(_mm256_maddubs_epi16(ones, (__m256i)b)),
					_mm256_abs_epi16(_mm256_maddubs_epi16(ones, (__m256i)c)));

	return _mm256_movemask_epi8(_mm256_cmpgt_epi16(most, _mm256_set1_epi16(128)));
}

static ALWAYS_INLINE bvec low_bytes(ivec v)
{
	__m256i halves = _mm256_shuffle_epi8((__m256i)v, _mm256_set1_epi32(0x0c080400));

	return (bvec)_mm_cvtsi128_si64(_mm_unpacklo_epi32(_mm256_castsi256_si128(halves),
							  _mm256_extracti128_si256(halves, 1)));
}

/* The masked store takes some 40 operations on AMD's processors. */
static ALWAYS_INLINE void store_lanes(float *out, vec v, size_t count)
{
	__m128 part = _mm256_castps256_ps128(v);

	if (count & 4) {
		_mm_storeu_ps(out, part);
		part = _mm256_extractf128_ps(v, 1);
		out += 4;
	}
	if (count & 2) {
		out[0] = part[0];
		out[1] = part[1];
		part = _mm_movehl_ps(part, part);
		out += 2;
	}
	if (count & 1)
		out[0] = part[0];
}

#else

#define SIMD_NAME (LANES == 4 ? "baseline" : "wide")
#define FLOP_PER_NS 24

#if defined(__aarch64__) && LANES == 4
#include <arm_neon.h>
#define TILE_ROWS 8
#define vec_fma(a, b, c) vfmaq_f32(c, a, b)
#else
#define TILE_ROWS (LANES == 4 ? 6 : 8)
#define vec_fma(a, b, c) ((a) * (b) + (c))
#endif

/* The product of two bytes fits in 16 bits. */
static ALWAYS_INLINE uvec quad_dot(uvec a, uvec b)
{
	typedef int16_t halves __attribute__((vector_size(LANES * 4)));
	uvec even = (uvec)((halves)(a & 0x00ff00ff) * ((halves)(b << 8) >> 8));
	uvec odd = (uvec)((halves)(a >> 8 & 0x00ff00ff) * ((halves)b >> 8));

	return (uvec)(((ivec)(even << 16) >> 16) + ((ivec)even >> 16) + ((ivec)(odd << 16) >> 16) +
		      ((ivec)odd >> 16));
}

#define could_saturate(b, c) false
#define low_bytes(v) __builtin_convertvector(v, bvec)

static ALWAYS_INLINE vec vec_max(vec a, vec b)
{
	return vec_select(a > b, a, b);
}

static ALWAYS_INLINE vec vec_min(vec a, vec b)
{
	return vec_select(a < b, a, b);
}

static inline vec vec_sqrt(vec a)
{
	for (int lane = 0; lane < LANES; lane++)
		a[lane] = __builtin_sqrtf(a[lane]);
	return a;
}

static inline vec load_lanes(const float *in, size_t count)
{
	vec v = { 0 };

	memcpy(&v, in, count * sizeof(float));
	return v;
}

static inline void store_lanes(float *out, vec v, size_t count)
{
	memcpy(out, &v, count * sizeof(float));
}

#endif

#define PANEL (2 * LANES)

/* 32 registers hold a tile of 6 rows by two panels, which loads a third less for each product. */
#define TILE_PANELS (LANES == 16 ? 2 : 1)
#define PAIR_ROWS 6
#define MAX_VECS (2 * TILE_PANELS)

/* Keeps a value in a register. Compilers otherwise reload it, or reorder and spill. */
#if defined(__x86_64__) && !defined(SMALL_CODE)
#define PIN(value) __asm__ volatile("" : "+v"(value))
#define PIN_POINTER(pointer) __asm__("" : "+r"(pointer))
#else
#define PIN(value) ((void)0)
#define PIN_POINTER(pointer) ((void)0)
#endif

/* With a constant @count of LANES, which is how loops call them, these are one instruction. */
static ALWAYS_INLINE vec vec_load(const float *in, size_t count)
{
	return count >= LANES ? *(const loose_vec *)in : (loose_vec)load_lanes(in, count);
}

static ALWAYS_INLINE void vec_store(float *out, vec v, size_t count)
{
	if (count >= LANES)
		*(loose_vec *)out = v;
	else
		store_lanes(out, v, count);
}

/* Replaces the lanes past @count. */
static ALWAYS_INLINE vec vec_pad(vec v, size_t count, float fill)
{
	return count >= LANES ? v : vec_select(first_lanes(count), v, vec_splat(fill));
}

/* Runs the body for each vector of @total floats: @n of them from @i, which is LANES but last. */
#define EACH_VEC(i, n, total, ...)                         \
	do {                                               \
		size_t i = 0;                              \
                                                           \
		for (; i + LANES <= (total); i += LANES) { \
			const size_t n = LANES;            \
			__VA_ARGS__;                       \
		}                                          \
		if (i < (total)) {                         \
			const size_t n = (total) % LANES;  \
			__VA_ARGS__;                       \
		}                                          \
	} while (0)

typedef float quad __attribute__((vector_size(16)));

union quads {
	vec whole;
	quad parts[LANES / 4];
};

static ALWAYS_INLINE float vec_sum_lanes(vec v)
{
	const union quads split = { v };
	quad sum = split.parts[0];

	EACH_OF(i, LANES / 4 - 1)
		sum += split.parts[i + 1];
	return (sum[0] + sum[2]) + (sum[1] + sum[3]);
}

static ALWAYS_INLINE float greater(float a, float b)
{
	return a > b ? a : b;
}

static ALWAYS_INLINE quad quad_max(quad a, quad b)
{
	typedef int32_t bits __attribute__((vector_size(sizeof(quad))));
	bits first = a > b;

	return (quad)((first & (bits)a) | (~first & (bits)b));
}

/* No lane may be NaN. */
static ALWAYS_INLINE float vec_max_lanes(vec v)
{
	const union quads split = { v };
	quad max = split.parts[0];

	EACH_OF(i, LANES / 4 - 1)
		max = quad_max(max, split.parts[i + 1]);
	return greater(greater(max[0], max[2]), greater(max[1], max[3]));
}

static ALWAYS_INLINE vec vec_abs(vec v)
{
	return (vec)((uvec)v & ~SIGN_BIT);
}

/* @magnitude must not be negative. */
static ALWAYS_INLINE vec vec_with_sign(vec magnitude, vec sign)
{
	return (vec)((uvec)magnitude | ((uvec)sign & SIGN_BIT));
}

/* NaN if either is. All ones is a NaN. */
static ALWAYS_INLINE vec vec_max_nan(vec a, vec b)
{
	return (vec)((ivec)vec_max(a, b) | (a != a));
}

static ALWAYS_INLINE vec vec_min_nan(vec a, vec b)
{
	return (vec)((ivec)vec_min(a, b) | (a != a));
}

#endif
