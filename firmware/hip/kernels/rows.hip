// SPDX-License-Identifier: MIT
/* SOFTMAX and NORM. Threads share a row and hold it in registers, or else read it each pass. */
#include "maths.h"

/*
 * One thread's share of a row: QUADS quads, or with LONG as many runs of them as it takes. With
 * ALIGNED a quad's elements are neighbours, and otherwise neighbouring threads' elements are.
 */
template <uint32_t QUADS_, bool LONG_, bool ALIGNED_> struct share {
	static constexpr uint32_t QUADS = QUADS_;
	static constexpr bool LONG = LONG_, ALIGNED = ALIGNED_;

	place row;
	uint32_t lanes;
	uint32_t first; /* element */
	uint32_t length; /* 0 for a thread beyond the last row */
	float fill; /* for elements past the end */
	quad x[QUADS];
};

template <class S> GPU_FN uint32_t start_of(const S &s, uint32_t run, uint32_t i)
{
	return s.first + run + 4 * i * s.lanes;
}

template <class S> GPU_FN uint32_t element_of(const S &s, uint32_t start, uint32_t i)
{
	return S::ALIGNED ? start : start + i * s.lanes;
}

template <class S>
GPU_FN quad load_at(const hip_rows_args &args, const S &s, uint32_t operand, uint32_t start)
{
	uint64_t step = operand == HIP_IN ? 4 : args.quads.steps[operand];
	auto element = [&](uint32_t i) {
		uint32_t at = element_of(s, start, i);

		return at < s.length ? memory<float>(s.row.at[operand] + at * step) : s.fill;
	};

	if (S::ALIGNED)
		return start < s.length ? aligned_quad(s.row.at[operand] + start * 4ull) :
					  splat(s.fill);
	return { { element(0), element(1), element(2), element(3) } };
}

template <class S> GPU_FN void store_at(const S &s, uint32_t start, quad x)
{
	if constexpr (S::ALIGNED) {
		if (start < s.length)
			store_quad(s.row.at[HIP_OUT] + start * 4ull, 4, true, 4, x);
	} else {
		EACH(i, 4) {
			if (element_of(s, start, i) < s.length)
				memory<float>(s.row.at[HIP_OUT] + element_of(s, start, i) * 4ull) =
					x.v[i];
		}
	}
}

template <class S> GPU_FN void take_share(const hip_rows_args &args, S *s, float fill)
{
	uint32_t row = gpu_block() * (gpu_threads() >> args.lanes_log2) +
		       (gpu_thread() >> args.lanes_log2);

	s->row = locate(args.nest, row);
	s->lanes = 1u << args.lanes_log2;
	s->first = (gpu_thread() & (s->lanes - 1)) * (S::ALIGNED ? 4 : 1);
	s->length = row < args.nest.count ? args.quads.length : 0;
	s->fill = fill;
	if constexpr (!S::LONG) {
		EACH(i, S::QUADS)
			s->x[i] = load_at(args, *s, HIP_IN, start_of(*s, 0, i));
	}
}

/* Calls @f on each quad and its start, and sums what it returns. With STORE, the quads go out. */
template <bool STORE = false, class S, class F>
GPU_FN float pass(const hip_rows_args &args, S *s, F f)
{
	auto visit = [&](uint32_t run) {
		float sum = 0;

		EACH(i, S::QUADS) {
			sum += f(s->x[i], start_of(*s, run, i));
			if constexpr (STORE)
				store_at(*s, start_of(*s, run, i), s->x[i]);
		}
		return sum;
	};

	if constexpr (S::LONG) {
		double sum = 0;

		for (uint32_t run = 0; run < s->length; run += 4 * S::QUADS * s->lanes) {
			EACH(i, S::QUADS)
				s->x[i] = load_at(args, *s, HIP_IN, start_of(*s, run, i));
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

GPU_FN float row_max(float x, uint32_t lanes)
{
	return combine_threads<HIP_ROW_THREADS>(x, 1, lanes,
						[](float a, float b) { return gpu_max(a, b); });
}

template <class S> GPU_FN void softmax(const hip_rows_args &args)
{
	bool logarithm = args.flags & WEFT_SOFTMAX_LOG;
	float max = -INF_F32, sum;
	S s;

	take_share(args, &s, -INF_F32);
	pass(args, &s, [&](quad &x, uint32_t start) {
		EACH(i, 4)
			max = gpu_max(max, x.v[i]);
		return 0.0f;
	});
	max = row_max(max, s.lanes);
	sum = pass(args, &s, [&](quad &x, uint32_t start) {
		quad weights;

		EACH(i, 4) {
			weights.v[i] = weight_of(x.v[i] - max);
			x.v[i] = logarithm ? x.v[i] : weights.v[i];
		}
		return sum_of(weights);
	});
	sum = row_sum(sum, s.lanes);
	sum = logarithm ? log_of(sum) : 1 / sum;
	pass<true>(args, &s, [&](quad &x, uint32_t start) {
		EACH(i, 4) {
			if (logarithm)
				x.v[i] = x.v[i] - max - sum;
			else
				x.v[i] = (S::LONG ? weight_of(x.v[i] - max) : x.v[i]) * sum;
		}
		return 0.0f;
	});
}

template <class S> GPU_FN void norm(const hip_rows_args &args)
{
	float length = (float)args.quads.length, mean = 0, squares, factor;
	S s;

	take_share(args, &s, 0);
	if (!(args.flags & WEFT_NORM_RMS)) {
		mean = pass(args, &s, [&](quad &x, uint32_t start) { return sum_of(x); });
		mean = row_sum(mean, s.lanes) / length;
	}
	squares = pass(args, &s, [&](quad &x, uint32_t start) {
		EACH(i, 4)
			x.v[i] = element_of(s, start, i) < s.length ? x.v[i] - mean : 0;
		return add_dot(0, x, x);
	});
	factor = 1 / gpu_sqrt(row_sum(squares, s.lanes) / length + args.epsilon);
	pass<true>(args, &s, [&](quad &x, uint32_t start) {
		quad scale = splat(1), bias = splat(-0.0f);

		if (has_bit(args.present, HIP_NORM_SCALE))
			scale = load_at(args, s, HIP_NORM_SCALE, start);
		if (has_bit(args.present, HIP_NORM_BIAS))
			bias = load_at(args, s, HIP_NORM_BIAS, start);
		EACH(i, 4)
			x.v[i] = gpu_fma((S::LONG ? x.v[i] - mean : x.v[i]) * factor, scale.v[i],
					 bias.v[i]);
		return 0.0f;
	});
}

#define ROW_KERNEL(name, suffix, ...)                                                \
	GPU_KERNEL(name##_##suffix, HIP_ROW_THREADS, 1, hip_rows_args)               \
	{                                                                            \
		if (args.quads.vector == args.present && args.quads.length % 4 == 0) \
			name<share<__VA_ARGS__, true>>(args);                        \
		else                                                                 \
			name<share<__VA_ARGS__, false>>(args);                       \
	}

ROW_KERNEL(softmax, 1, 1, false)
ROW_KERNEL(softmax, 4, 4, false)
ROW_KERNEL(softmax, 8, 8, false)
ROW_KERNEL(softmax, long, 4, true)
ROW_KERNEL(norm, 1, 1, false)
ROW_KERNEL(norm, 4, 4, false)
ROW_KERNEL(norm, 8, 8, false)
ROW_KERNEL(norm, long, 4, true)
