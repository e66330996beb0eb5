// SPDX-License-Identifier: MIT
/*
 * ATTENTION, with no matrix of scores in memory. A block meets the keys a group at a time. Each
 * query keeps its greatest score so far, and sums of weights and of weighted values relative to
 * that, which are rescaled when a greater one comes.
 */
#include "maths.h"

#define THREADS HIP_ATTENTION_THREADS
#define QUERIES HIP_ATTENTION_QUERIES
#define KEYS 64u
#define LANES 16u /* threads that share four queries */
#define PAD 4u /* keeps the rows of a tile in different banks */

/* While every key so far is masked their weights are 0, since a later one may not be. */
GPU_FN float reference_for(float max)
{
	return max == -INF_F32 ? 0 : max;
}

/* The greatest score weighs 1, so a softmax is NaN exactly when the sum is not positive. */
GPU_FN float normalised(const hip_attention_args &args, float value, float sum)
{
	if (sum > 0)
		return value * (1 / sum);
	return !args.keys || args.flags & WEFT_ATTENTION_ZERO_MASKED ? 0 : NAN_F32;
}

/* The keys that a query sees. */
struct span {
	uint32_t first, end;
};

/* For a query of the block. */
GPU_FN span span_of(const hip_attention_args &args, const place &spans, uint32_t query)
{
	uint32_t bounds[] = { 0, args.keys };

	EACH(i, 2) {
		if (has_bit(args.present, HIP_OPERANDS + i)) {
			int32_t bound = memory<int32_t>(spans.at[i] + query * args.span_steps[i]);

			bounds[i] = bound < 0 ? 0 : lesser((uint32_t)bound, args.keys);
		}
	}
	return { bounds[0], bounds[1] };
}

GPU_FN span covering(span a, span b)
{
	return { lesser(a.first, b.first), a.end > b.end ? a.end : b.end };
}

/* Part of a matrix on its way to shared memory, with zeros beyond the matrix's edges. */
template <uint32_t ROWS, uint32_t COLS> struct staged {
	quad q[ROWS * COLS / 4 / THREADS];
};

template <uint32_t ROWS, uint32_t COLS>
GPU_FN staged<ROWS, COLS> fetch(const hip_attention_args &args, uint32_t operand, uint64_t corner,
				uint32_t rows, int32_t cols)
{
	uint32_t row = gpu_thread() / (COLS / 4), col = gpu_thread() % (COLS / 4) * 4;
	staged<ROWS, COLS> tile;

	EACH(i, ROWS * COLS / 4 / THREADS) {
		tile.q[i] = load_quad(corner + row * args.row_steps[operand] + col * 4, 4,
				      has_bit(args.vector, operand),
				      row < rows ? cols - (int32_t)col : 0);
		row += THREADS / (COLS / 4);
	}
	return tile;
}

template <uint32_t ROWS, uint32_t COLS> GPU_FN void commit(quad *to, const staged<ROWS, COLS> &tile)
{
	EACH(i, ROWS * COLS / 4 / THREADS) {
		uint32_t at = gpu_thread() + i * THREADS;

		to[at / (COLS / 4) * ((COLS + PAD) / 4) + at % (COLS / 4)] = tile.q[i];
	}
}

/* Adds to a thread's scores: its four queries against every LANES-th key. */
template <uint32_t SPAN> GPU_FN void add_scores(quad *scores, const quad *q, const quad *k)
{
	constexpr uint32_t PITCH = (SPAN + PAD) / 4;

	q += gpu_thread() / LANES * 4 * PITCH;
	k += gpu_thread() % LANES * PITCH;
	EACH(d, SPAN / 4) {
		quad keys[4];

		EACH(j, 4)
			keys[j] = k[j * LANES * PITCH + d];
		EACH(i, 4) {
			quad query = q[i * PITCH + d];

			EACH(j, 4)
				scores[i].v[j] = add_dot(scores[i].v[j], query, keys[j]);
		}
		EACH(i, 4)
			settle(&scores[i]);
	}
}

template <uint32_t COUNT> struct alignas(4 * COUNT) floats {
	float v[COUNT];
};

/* Adds to a thread's outputs: SPAN / LANES neighbouring columns for each of its four queries. */
template <uint32_t SPAN>
GPU_FN void add_values(floats<SPAN / LANES> *out, const quad *weights, const quad *v)
{
	typedef floats<SPAN / LANES> columns;
	const columns *values = (const columns *)v + gpu_thread() % LANES;

	weights += gpu_thread() / LANES * 4 * ((KEYS + PAD) / 4);
	EACH(key, KEYS / 4) {
		quad w[4];

		EACH(i, 4)
			w[i] = weights[i * ((KEYS + PAD) / 4) + key];
		EACH(j, 4) {
			columns value = values[(4 * key + j) * ((SPAN + PAD) / (SPAN / LANES))];

			EACH(i, 4) {
				EACH(c, SPAN / LANES)
					out[i].v[c] = gpu_fma(w[i].v[j], value.v[c], out[i].v[c]);
			}
		}
		EACH(i, 2 * SPAN / LANES)
			gpu_settle(out[i % 4].v[i / 4 * 2], out[i % 4].v[i / 4 * 2 + 1]);
	}
}

/* Takes the head's axis SPAN at a time, and gives SPANS * SPAN columns of the output. */
template <uint32_t SPAN, uint32_t SPANS> GPU_FN void attend(const hip_attention_args &args)
{
	GPU_SHARED quad q_tile[QUERIES * (SPAN + PAD) / 4];
	GPU_SHARED quad kv_tile[KEYS * (SPAN + PAD) / 4];
	GPU_SHARED quad weights[QUERIES * (KEYS + PAD) / 4];
	place at = locate<2>(args.nest, gpu_block());
	uint32_t queries = args.queries - at.position[0] * QUERIES;
	int32_t cols = (int32_t)(args.value_size - at.position[1] * SPANS * SPAN);
	uint32_t lane = gpu_thread() % LANES, query = gpu_thread() / LANES * 4;
	floats<SPAN / LANES> out[SPANS][4] = {};
	quad max = splat(-INF_F32), sum = {};
	span seen[4], all = { 0, args.keys };

	EACH(i, 4)
		seen[i] = all;
	if (args.present >> HIP_OPERANDS) {
		place spans = locate(args.spans, gpu_block());

		all = { args.keys, 0 };
		EACH(i, 4) {
			seen[i] = query + i < queries ? span_of(args, spans, query + i) : all;
			all = covering(all, seen[i]);
		}
		/* Every thread gets the same, even if the bounds change meanwhile. */
		all = combine_threads<THREADS>(all, 1, THREADS,
					       [](span a, span b) { return covering(a, b); });
	}
	GPU_NO_UNROLL
	for (uint32_t first = all.first; first < all.end; first += KEYS) {
		uint64_t k = at.at[HIP_K] + first * args.row_steps[HIP_K];
		uint64_t v = at.at[HIP_V] + first * args.row_steps[HIP_V];
		uint32_t keys = all.end - first;
		auto values = fetch<KEYS, SPAN>(args, HIP_V, v, keys, cols);
		quad scores[4] = {}, mask[4] = {};

		if (has_bit(args.present, HIP_MASK)) {
			uint64_t m = at.at[HIP_MASK] + (first + lane) * args.mask_step;
			int32_t count = (int32_t)(keys + LANES - 1 - lane) / (int32_t)LANES;

			EACH(i, 4)
				mask[i] = load_quad(m + (query + i) * args.row_steps[HIP_MASK],
						    LANES * args.mask_step, false,
						    query + i < queries ? count : 0);
		}
		GPU_NO_UNROLL
		for (uint32_t d = 0; d < args.key_size; d += SPAN) {
			int32_t left = (int32_t)(args.key_size - d);
			auto part = fetch<KEYS, SPAN>(args, HIP_K, k + d * 4, keys, left);

			gpu_barrier();
			if (first == all.first || args.key_size > SPAN)
				commit(q_tile,
				       fetch<QUERIES, SPAN>(args, HIP_Q, at.at[HIP_Q] + d * 4,
							    queries, left));
			commit(kv_tile, part);
			gpu_barrier();
			add_scores<SPAN>(scores, q_tile, kv_tile);
		}

		gpu_barrier();
		EACH(i, 4) {
			float greatest = max.v[i], reference, factor;

			EACH(j, 4) {
				float score = scores[i].v[j] * args.scale + mask[i].v[j];
				uint32_t key = first + lane + j * LANES;

				scores[i].v[j] = key >= seen[i].first && key < seen[i].end ?
							 score :
							 -INF_F32;
				greatest = gpu_max(greatest, scores[i].v[j]);
			}
			EACH(bit, 4)
				greatest = gpu_max(greatest, shuffle_xor(greatest, 1u << bit));
			reference = reference_for(greatest);
			factor = weight_of(max.v[i] - reference);
			max.v[i] = greatest;
			sum.v[i] *= factor;
			EACH(c, SPANS * SPAN / LANES)
				out[c % SPANS][i].v[c / SPANS] *= factor;
			EACH(j, 4) {
				float weight = weight_of(scores[i].v[j] - reference);

				sum.v[i] += weight;
				((float *)weights)[(query + i) * (KEYS + PAD) + lane + j * LANES] =
					weight;
			}
		}
		EACH(s, SPANS) {
			if (s)
				gpu_barrier();
			commit(kv_tile, values);
			gpu_barrier();
			if (s + 1 < SPANS)
				values = fetch<KEYS, SPAN>(args, HIP_V, v + (s + 1) * SPAN * 4,
							   keys, cols - (int32_t)((s + 1) * SPAN));
			add_values<SPAN>(out[s], weights, kv_tile);
		}
	}

	EACH(i, 4) {
		uint64_t row = at.at[HIP_OUT] + (query + i) * args.row_steps[HIP_OUT];

		EACH(bit, 4)
			sum.v[i] += shuffle_xor(sum.v[i], 1u << bit);
		EACH(c, SPANS * SPAN / LANES) {
			uint32_t col = c % SPANS * SPAN + lane * (SPAN / LANES) + c / SPANS;

			if (query + i < queries && (int32_t)col < cols)
				memory<float>(row + col * 4) =
					normalised(args, out[c % SPANS][i].v[c / SPANS], sum.v[i]);
		}
	}
}

GPU_KERNEL(attention_32, THREADS, 3, hip_attention_args)
{
	attend<32, 1>(args);
}

GPU_KERNEL(attention_64, THREADS, 2, hip_attention_args)
{
	attend<64, 1>(args);
}

GPU_KERNEL(attention_128, THREADS, 2, hip_attention_args)
{
	attend<64, 2>(args);
}

#define KEY_LANES 8u /* threads that share one key's dot product */

/* Leaves in @scores the dot products of @query with up to HIP_THREADS keys. */
GPU_FN void score_keys(const hip_attention_args &args, float *scores, const quad *query, uint64_t k,
		       uint32_t keys)
{
	constexpr uint32_t GROUPS = HIP_THREADS / KEY_LANES;
	uint32_t lane = gpu_thread() % KEY_LANES, group = gpu_thread() / KEY_LANES;
	float sums[KEY_LANES] = {};

	GPU_NO_UNROLL
	for (uint32_t d = 4 * lane; d < args.key_size; d += 4 * KEY_LANES) {
		quad parts[KEY_LANES];

		EACH(i, KEY_LANES) {
			uint32_t key = group + i * GROUPS;

			parts[i] = load_quad(k + key * args.row_steps[HIP_K] + d * 4, 4,
					     has_bit(args.vector, HIP_K),
					     key < keys ? (int32_t)(args.key_size - d) : 0);
		}
		EACH(i, KEY_LANES)
			sums[i] = add_dot(sums[i], query[d / 4], parts[i]);
	}
	EACH(i, KEY_LANES) {
		EACH(bit, 3)
			sums[i] += shuffle_xor(sums[i], 1u << bit);
		if (!lane)
			scores[group + i * GROUPS] = sums[i];
	}
}

/* A block takes one query, as when a decoder makes a token, and spreads its keys over threads. */
GPU_KERNEL(attention_single, HIP_THREADS, 2, hip_attention_args)
{
	GPU_SHARED quad query[HIP_MAX_HEAD_SIZE / 4];
	GPU_SHARED float weights[HIP_THREADS];
	GPU_SHARED span seen[1];
	place at = locate(args.nest, gpu_block());
	uint32_t thread = gpu_thread(), width = 1, stride;
	float max = -INF_F32, sum = 0;
	uint64_t column;
	quad out = {};
	int32_t cols;

	while (4 * width < args.value_size)
		width *= 2;
	stride = HIP_THREADS / width;
	column = 16 * (thread & (width - 1));
	cols = (int32_t)args.value_size - (int32_t)column / 4;
	if (thread < HIP_MAX_HEAD_SIZE / 4)
		query[thread] =
			load_quad(at.at[HIP_Q] + 16 * thread, 4, has_bit(args.vector, HIP_Q),
				  (int32_t)args.key_size - 4 * (int32_t)thread);
	/* Read once, so that all threads meet the same barriers. */
	if (!thread)
		seen[0] = span_of(args, locate(args.spans, gpu_block()), 0);
	gpu_barrier();

	GPU_NO_UNROLL
	for (uint32_t first = seen[0].first; first < seen[0].end; first += HIP_THREADS) {
		uint64_t v = at.at[HIP_V] + first * args.row_steps[HIP_V] + column;
		uint32_t keys = lesser(seen[0].end - first, HIP_THREADS);
		float score = thread < keys ? 0 : -INF_F32, greatest, factor;

		if (has_bit(args.present, HIP_MASK) && thread < keys)
			score = memory<float>(at.at[HIP_MASK] + (first + thread) * args.mask_step);
		gpu_barrier();
		score_keys(args, weights, query, at.at[HIP_K] + first * args.row_steps[HIP_K],
			   keys);
		gpu_barrier();
		if (thread < keys)
			score += weights[thread] * args.scale;
		greatest = combine_threads(gpu_max(max, score), 1, HIP_THREADS,
					   [](float a, float b) { return gpu_max(a, b); });
		factor = weight_of(max - reference_for(greatest));
		max = greatest;
		weights[thread] = weight_of(score - reference_for(greatest));
		sum = gpu_fma(sum, factor, weights[thread]);
		EACH(i, 4)
			out.v[i] *= factor;
		gpu_barrier();

		GPU_NO_UNROLL
		for (uint32_t key = thread / width; key < keys; key += 8 * stride) {
			quad values[8];

			EACH(i, 8)
				values[i] =
					load_quad(v + (key + i * stride) * args.row_steps[HIP_V], 4,
						  has_bit(args.vector, HIP_V),
						  key + i * stride < keys ? cols : 0);
			EACH(i, 8) {
				if (key + i * stride < keys)
					add_scaled(&out, weights[key + i * stride], values[i]);
			}
		}
	}

	sum = combine_threads(sum, 1, HIP_THREADS, [](float a, float b) { return a + b; });
	out = combine_threads(out, width, HIP_THREADS, [](quad a, quad b) {
		add_to(&a, b);
		return a;
	});
	EACH(i, 4)
		out.v[i] = normalised(args, out.v[i], sum);
	if (thread < width)
		store_quad(at.at[HIP_OUT] + column, 4, has_bit(args.vector, HIP_OUT), cols, out);
}
