/* SPDX-License-Identifier: MIT */
/* The activations that are too long to be done in a tile's registers, for variant.c. */
#ifndef WEFT_CPU_ACTIVATE_H
#define WEFT_CPU_ACTIVATE_H

#include "cpu/vector/maths.h"

static ALWAYS_INLINE bool activates_late(const struct weft_cmd_epilogue *epilogue)
{
	return epilogue->activation > WEFT_ACTIVATION_CLAMP;
}

/* Calls @body with a last argument that is @activation as a constant, if that is a late one. */
#define FOR_LATE_ACTIVATION(activation, body, ...)                     \
	do {                                                           \
		if ((activation) == WEFT_ACTIVATION_GELU)              \
			body(__VA_ARGS__, WEFT_ACTIVATION_GELU);       \
		else if ((activation) == WEFT_ACTIVATION_GELU_TANH)    \
			body(__VA_ARGS__, WEFT_ACTIVATION_GELU_TANH);  \
		else if ((activation) == WEFT_ACTIVATION_LEAKY)        \
			body(__VA_ARGS__, WEFT_ACTIVATION_LEAKY);      \
		else if ((activation) == WEFT_ACTIVATION_SWISH)        \
			body(__VA_ARGS__, WEFT_ACTIVATION_SWISH);      \
		else if ((activation) == WEFT_ACTIVATION_HARD_SWISH)   \
			body(__VA_ARGS__, WEFT_ACTIVATION_HARD_SWISH); \
	} while (0)

/* x / (1 + e^t). At 89 the power of two is infinite, which takes a finite x to 0. */
static ALWAYS_INLINE void vec_gates(vec *x, vec *t, int n)
{
	vec rounded[CHAINS];

	EACH_OF(v, n)
		t[v] = vec_min(vec_splat(89), vec_max(vec_splat(-88), t[v]));
	exp_splits(t, rounded, n);
	EACH_OF(v, n)
		x[v] /= vec_fma(t[v], power_of_two((uvec)rounded[v]), vec_splat(1));
}

/* Of @n vectors, in place. */
static ALWAYS_INLINE void vec_activate(vec *x, int n, uint32_t activation, float a, float b)
{
	vec gate[CHAINS];

	switch (activation) {
	case WEFT_ACTIVATION_GELU:
		vec_gelus(x, n);
		return;
	case WEFT_ACTIVATION_LEAKY:
		EACH_OF(v, n)
			x[v] = vec_select(x[v] < 0, x[v] * a, x[v]);
		return;
	case WEFT_ACTIVATION_SWISH:
		EACH_OF(v, n)
			gate[v] = x[v] * -a;
		vec_gates(x, gate, n);
		return;
	case WEFT_ACTIVATION_GELU_TANH:
		EACH_OF(v, n)
			gate[v] = x[v] * vec_fma(x[v] * x[v], vec_splat(-0.0713548163f),
						 vec_splat(-1.59576912f));
		vec_gates(x, gate, n);
		return;
	default:
		EACH_OF(v, n) {
			gate[v] = vec_max(vec_splat(0), vec_fma(x[v], vec_splat(a), vec_splat(b)));
			x[v] *= vec_min(vec_splat(1), gate[v]);
		}
	}
}

static ALWAYS_INLINE void activate_as(float *out, const float *in, size_t count, float a, float b,
				      uint32_t activation)
{
	vec x[CHAINS];

	for (; count >= CHAINS * LANES; count -= CHAINS * LANES) {
		EACH_OF(v, CHAINS)
			x[v] = vec_load(in + v * LANES, LANES);
		vec_activate(x, CHAINS, activation, a, b);
		EACH_OF(v, CHAINS)
			vec_store(out + v * LANES, x[v], LANES);
		in += CHAINS * LANES;
		out += CHAINS * LANES;
	}
	EACH_VEC(i, n, count, {
		x[0] = vec_load(in + i, n);
		vec_activate(x, 1, activation, a, b);
		vec_store(out + i, x[0], n);
	});
}

static inline void step_gelu(void *out, const float *a, const float *b, size_t count)
{
	activate_as(out, a, count, 0, 0, WEFT_ACTIVATION_GELU);
}

/* In place. Leaves alone what is not late. */
static void activate(float *x, size_t count, const struct weft_cmd_epilogue *epilogue)
{
	float a = f32_from_bits(epilogue->alpha), b = f32_from_bits(epilogue->beta);

	FOR_LATE_ACTIVATION(epilogue->activation, activate_as, x, x, count, a, b);
}

/* Rows that adjoin go as one. */
static inline void activate_rows(float *const *rows, size_t count, size_t col, size_t cols,
				 const struct weft_cmd_epilogue *epilogue)
{
	for (size_t row = 0, end; activates_late(epilogue) && row < count; row = end) {
		for (end = row + 1; end < count && rows[end] == rows[end - 1] + cols;)
			end++;
		activate(rows[row] + col, (end - row) * cols, epilogue);
	}
}

#endif
