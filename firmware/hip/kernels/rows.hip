// SPDX-License-Identifier: MIT
/* SOFTMAX and NORM. Threads share a row and hold it in registers, or else read it each pass. */
#include "maths.h"

/* One thread's share of a row: QUADS quads, or with LONG as many runs of them as it takes. */
template <uint32_t QUADS, bool LONG> struct share {
	place row;
	uint32_t lanes;
	uint32_t first; /* element */
	uint32_t length; /* 0 for a thread beyond the last row */
	bool vector; /* a quad's elements are neighbours; else neighbouring threads' elements are */
	quad x[QUADS];
};

template <class Share> GPU_FN uint32_t start_of(const Share &s, uint32_t run, uint32_t i)
{
	return s.first + run + 4 * i * s.lanes;
}

/* Of the quad at @start, how many elements are inside the row. */
template <class Share>
GPU_FN int32_t count_at(const hip_rows_args &args, const Share &s, uint32_t start)
{
	int32_t left = (int32_t)s.length - (int32_t)start;

	return s.vector ? left : (left + (int32_t)s.lanes - 1) >> args.lanes_log2;
}

template <class Share>
GPU_FN quad load_at(const hip_rows_args &args, const Share &s, uint32_t operand, uint32_t start,
		    float fill)
{
	uint64_t step = operand == HIP_IN ? 4 : args.quads.steps[operand];

	return load_quad(s.row.at[operand] + start * step, s.vector ? step : step * s.lanes,
			 s.vector && has_bit(args.quads.vector, operand), count_at(args, s, start),
			 fill);
}

template <class Share>
GPU_FN void store_at(const hip_rows_args &args, const Share &s, uint32_t start, quad x)
{
	store_quad(s.row.at[HIP_OUT] + start * 4, s.vector ? 4 : 4 * s.lanes, s.vector,
		   count_at(args, s, start), x);
}

template <uint32_t QUADS, bool LONG>
GPU_FN void take_share(const hip_rows_args &args, share<QUADS, LONG> *s, float fill)
{
	uint32_t row = gpu_block() * (gpu_threads() >> args.lanes_log2) +
		       (gpu_thread() >> args.lanes_log2);

	s->row = locate(args.nest, row);
	s->lanes = 1u << args.lanes_log2;
	s->vector = has_bit(args.quads.vector, HIP_IN) && has_bit(args.quads.vector, HIP_OUT);
	s->first = (gpu_thread() & (s->lanes - 1)) * (s->vector ? 4 : 1);
	s->length = row < args.nest.count ? args.quads.length : 0;
	if constexpr (!LONG) {
		EACH(i, QUADS)
			s->x[i] = load_at(args, *s, HIP_IN, start_of(*s, 0, i), fill);
	}
}

/* Calls @f on each quad and its start, and gives the sum of what it returns. */
template <uint32_t QUADS, bool LONG, class F>
GPU_FN float pass(const hip_rows_args &args, share<QUADS, LONG> *s, float fill, F f)
{
	auto visit = [&](uint32_t run) {
		float sum = 0;

		EACH(i, QUADS)
			sum += f(s->x[i], start_of(*s, run, i));
		return sum;
	};

	if constexpr (LONG) {
		double sum = 0;

		for (uint32_t run = 0; run < s->length; run += 4 * QUADS * s->lanes) {
			EACH(i, QUADS)
				s->x[i] = load_at(args, *s, HIP_IN, start_of(*s, run, i), fill);
			sum += visit(run);
		}
		return (float)sum;
	} else {
		return visit(0);
	}
}

GPU_FN float sum_of(quad x)
{
	return (x.v[0] + x.v[1]) + (x.v[2] + x.v[3]);
}

GPU_FN float row_sum(float x, uint32_t lanes)
{
	return combine_threads<HIP_ROW_THREADS>(x, 1, lanes,
						[](float a, float b) { return a + b; });
}

template <uint32_t QUADS, bool LONG> GPU_FN void softmax(const hip_rows_args &args)
{
	bool logarithm = args.flags & WEFT_SOFTMAX_LOG;
	const float fill = -INF_F32;
	share<QUADS, LONG> s;
	float max = fill, sum;

	take_share(args, &s, fill);
	pass(args, &s, fill, [&](quad &x, uint32_t start) {
		EACH(i, 4)
			max = gpu_max(max, x.v[i]);
		return 0.0f;
	});
	max = combine_threads<HIP_ROW_THREADS>(max, 1, s.lanes,
					       [](float a, float b) { return gpu_max(a, b); });
	sum = pass(args, &s, fill, [&](quad &x, uint32_t start) {
		quad weights;

		EACH(i, 4)
			weights.v[i] = weight_of(x.v[i] - max);
		if (!logarithm)
			x = weights;
		return sum_of(weights);
	});
	sum = row_sum(sum, s.lanes);
	sum = logarithm ? log_of(sum) : 1 / sum;
	pass(args, &s, fill, [&](quad &x, uint32_t start) {
		EACH(i, 4) {
			if (logarithm)
				x.v[i] = x.v[i] - max - sum;
			else
				x.v[i] = (LONG ? weight_of(x.v[i] - max) : x.v[i]) * sum;
		}
		store_at(args, s, start, x);
		return 0.0f;
	});
}

template <uint32_t QUADS, bool LONG> GPU_FN void norm(const hip_rows_args &args)
{
	float length = (float)args.quads.length, mean = 0, squares, factor;
	share<QUADS, LONG> s;

	take_share(args, &s, 0);
	if (!(args.flags & WEFT_NORM_RMS)) {
		mean = pass(args, &s, 0, [&](quad &x, uint32_t start) { return sum_of(x); });
		mean = row_sum(mean, s.lanes) / length;
	}
	squares = pass(args, &s, 0, [&](quad &x, uint32_t start) {
		int32_t count = count_at(args, s, start);

		EACH(i, 4)
			x.v[i] = (int32_t)i < count ? x.v[i] - mean : 0;
		return add_dot(0, x, x);
	});
	factor = 1 / gpu_sqrt(row_sum(squares, s.lanes) / length + args.epsilon);
	pass(args, &s, 0, [&](quad &x, uint32_t start) {
		quad scale = splat(1), bias = splat(-0.0f);

		if (has_bit(args.present, HIP_NORM_SCALE))
			scale = load_at(args, s, HIP_NORM_SCALE, start, 0);
		if (has_bit(args.present, HIP_NORM_BIAS))
			bias = load_at(args, s, HIP_NORM_BIAS, start, 0);
		EACH(i, 4)
			x.v[i] = gpu_fma((LONG ? x.v[i] - mean : x.v[i]) * factor, scale.v[i],
					 bias.v[i]);
		store_at(args, s, start, x);
		return 0.0f;
	});
}

#define ROW_KERNELS(suffix, quads, is_long)                             \
	GPU_KERNEL(softmax_##suffix, HIP_ROW_THREADS, 1, hip_rows_args) \
	{                                                               \
		softmax<quads, is_long>(args);                          \
	}                                                               \
	GPU_KERNEL(norm_##suffix, HIP_ROW_THREADS, 1, hip_rows_args)    \
	{                                                               \
		norm<quads, is_long>(args);                             \
	}

ROW_KERNELS(1, 1, false)
ROW_KERNELS(4, 4, false)
ROW_KERNELS(8, 8, false)
ROW_KERNELS(long, 4, true)
