/* SPDX-License-Identifier: MIT */
/* What most kernels use: finding an item in a nest, moving quads, and combining across threads. */
#ifndef WEFT_HIP_COMMON_H
#define WEFT_HIP_COMMON_H

#include "args.h"
#include "gpu.h"

/* A loop with a constant count, unrolled so that the arrays it indexes stay in registers. */
#define EACH(i, count) GPU_UNROLL for (uint32_t i = 0; i < (count); i++)

template <class To, class From> GPU_FN To bit_cast(From from)
{
	static_assert(sizeof(To) == sizeof(From), "the sizes must agree");
	union {
		From from;
		To to;
	} both = { from };

	return both.to;
}

template <class T> GPU_FN T lesser(T a, T b)
{
	return a < b ? a : b;
}

template <class T> GPU_FN T &memory(uint64_t address)
{
	return *(T *)gpu_pointer(address);
}

GPU_FN bool has_bit(uint32_t mask, uint32_t bit)
{
	return mask >> bit & 1;
}

/* Returns *@n modulo @divisor, and leaves the quotient. */
GPU_FN uint32_t take_digit(uint32_t *n, const hip_divisor &divisor)
{
	uint32_t quotient = ((uint32_t)((uint64_t)*n * divisor.magic >> 32) + *n) >> divisor.shift;
	uint32_t digit = *n - quotient * divisor.value;

	*n = quotient;
	return digit;
}

struct place {
	uint64_t at[HIP_OPERANDS];
	uint32_t position[4];
};

/* Also gives the position in the first LOOPS loops, which must exist. */
template <uint32_t LOOPS = 0> GPU_FN place locate(const hip_nest &nest, uint32_t item)
{
	place found;
	auto enter = [&](const hip_loop &loop) {
		uint32_t position = loop.first + take_digit(&item, loop.length);

		EACH(i, HIP_OPERANDS)
			found.at[i] += position * loop.strides[i];
		return position;
	};

	EACH(i, HIP_OPERANDS)
		found.at[i] = nest.address[i];
	if constexpr (LOOPS > 0) {
		EACH(i, LOOPS)
			found.position[i] = enter(nest.loops[i]);
	}
	GPU_NO_UNROLL
	for (uint32_t i = LOOPS; i < nest.depth; i++)
		enter(nest.loops[i]);
	return found;
}

struct alignas(16) quad {
	float v[4];
};

GPU_FN quad splat(float x)
{
	return { { x, x, x, x } };
}

GPU_FN quad aligned_quad(uint64_t address)
{
	float x, y, z, w;

	gpu_load4(address, x, y, z, w);
	return { { x, y, z, w } };
}

/* An aligned quad, or else zeros. */
GPU_FN quad quad_if(bool wanted, uint64_t address)
{
	return wanted ? aligned_quad(address) : splat(0);
}

/* Elements from @count on, which may be any number, are not read and come as @fill. */
GPU_FN quad load_quad(uint64_t address, uint64_t step, bool vector, int32_t count, float fill = 0)
{
	auto element = [&](int32_t i) {
		return i < count ? memory<float>(address + i * step) : fill;
	};

	if (vector && count >= 4)
		return aligned_quad(address);
	return { { element(0), element(1), element(2), element(3) } };
}

GPU_FN void store_quad(uint64_t address, uint64_t step, bool vector, int32_t count, quad x)
{
	if (vector && count >= 4) {
		gpu_store4(address, x.v[0], x.v[1], x.v[2], x.v[3]);
		return;
	}
	EACH(i, 4) {
		if ((int32_t)i < count)
			memory<float>(address + i * step) = x.v[i];
	}
}

GPU_FN void settle(quad *x)
{
	gpu_settle(x->v[0], x->v[1]);
	gpu_settle(x->v[2], x->v[3]);
}

GPU_FN void add_to(quad *sum, quad x)
{
	EACH(i, 4)
		sum->v[i] += x.v[i];
}

GPU_FN void add_scaled(quad *sum, float factor, quad x)
{
	EACH(i, 4)
		sum->v[i] = gpu_fma(factor, x.v[i], sum->v[i]);
}

GPU_FN float add_dot(float sum, quad a, quad b)
{
	EACH(i, 4)
		sum = gpu_fma(a.v[i], b.v[i], sum);
	return sum;
}

template <class T> GPU_FN T shuffle_xor(T value, uint32_t mask)
{
	struct words {
		uint32_t v[sizeof(T) / 4];
	} parts = bit_cast<words>(value);

	EACH(i, sizeof(T) / 4)
		parts.v[i] = gpu_shuffle_xor(parts.v[i], mask);
	return bit_cast<T>(parts);
}

/*
 * Combines the values of threads whose numbers differ only in the bits from @low up to but not
 * including @high, both powers of two, and gives each the result. The whole block calls it.
 */
template <uint32_t THREADS = HIP_THREADS, class T, class Op>
GPU_FN T combine_threads(T value, uint32_t low, uint32_t high, Op op)
{
	GPU_SHARED T values[THREADS];
	uint32_t first;

	for (; low < high && low < GPU_WARP; low *= 2)
		value = op(value, shuffle_xor(value, low));
	if (low >= high)
		return value;

	gpu_barrier();
	values[gpu_thread()] = value;
	gpu_barrier();
	first = gpu_thread() & ~(high - low);
	value = values[first];
	for (uint32_t i = low; i < high; i += low)
		value = op(value, values[first + i]);
	return value;
}

/*
 * For @blocks that share a tile and have each written a partial result: true in the one that comes
 * last, which may then read them all. Summing those in order keeps results repeatable.
 */
GPU_FN bool arrives_last(uint64_t scratch, uint32_t tile, uint32_t blocks)
{
	uint32_t *counter = &memory<uint32_t>(scratch + tile * 4);
	GPU_SHARED uint32_t earlier[1];

	gpu_fence();
	gpu_barrier();
	if (!gpu_thread())
		earlier[0] = gpu_atomic_add(counter, 1u);
	gpu_barrier();
	if (earlier[0] != blocks - 1)
		return false;
	gpu_fence();
	if (!gpu_thread())
		*counter = 0;
	return true;
}

#endif
