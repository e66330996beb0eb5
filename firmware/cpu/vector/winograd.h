/* SPDX-License-Identifier: MIT */
/* Winograd's transforms of a patch, across channels, for variant.c. weft_cmd.h has the algebra. */
#ifndef WEFT_CPU_WINOGRAD_H
#define WEFT_CPU_WINOGRAD_H

#include "cpu/variant.h"
#include "cpu/vector/steps.h"

#define NEAR ((float)WEFT_WINOGRAD_NEAR)
#define FAR ((float)WEFT_WINOGRAD_FAR)

static ALWAYS_INLINE vec add_times(vec sum, float factor, vec x)
{
	return vec_fma(vec_splat(factor), x, sum);
}

/* One line of @side + 2 inputs. Opposite points share their even and odd parts. */
static ALWAYS_INLINE void spread_line(vec *x, size_t side)
{
	const float near2 = NEAR * NEAR, far2 = FAR * FAR;
	vec even, odd, far_even, far_odd;

	if (side == 2) {
		odd = x[1];
		x[0] = x[2] - x[0];
		x[1] = x[2] + odd;
		x[2] -= odd;
		x[3] -= odd;
		return;
	}
	even = add_times(x[4], -far2, x[2]);
	odd = add_times(x[3], -far2, x[1]);
	far_even = add_times(x[4], -near2, x[2]);
	far_odd = add_times(x[3], -near2, x[1]);
	x[0] = add_times(add_times(x[4], -(near2 + far2), x[2]), near2 * far2, x[0]);
	x[5] = add_times(add_times(x[5], -(near2 + far2), x[3]), near2 * far2, x[1]);
	x[1] = add_times(even, NEAR, odd);
	x[2] = add_times(even, -NEAR, odd);
	x[3] = add_times(far_even, FAR, far_odd);
	x[4] = add_times(far_even, -FAR, far_odd);
}

/* One line of @side + 2 sums becomes @side outputs. */
static ALWAYS_INLINE void gather_line(vec *x, size_t side)
{
	vec even = x[1] + x[2], odd = x[1] - x[2], far_even, far_odd;

	if (side == 2) {
		x[0] += even;
		x[1] = odd + x[3];
		return;
	}
	far_even = x[3] + x[4];
	far_odd = x[3] - x[4];
	x[0] += even + far_even;
	x[1] = add_times(NEAR * odd, FAR, far_odd);
	x[2] = add_times(NEAR * NEAR * even, FAR * FAR, far_even);
	x[3] = add_times(add_times(x[5], NEAR * NEAR * NEAR, odd), FAR * FAR * FAR, far_odd);
}

/* A part of a vector is stored whole, since the planes have room. */
static ALWAYS_INLINE void spread_vec(float *out, size_t plane, const float *const *in, size_t at,
				     size_t n, size_t side)
{
	vec half[MAX_PATCH][MAX_PATCH], x[MAX_PATCH];
	const size_t size = side + 2;

	EACH_OF(row, size) {
		EACH_OF(col, size)
			x[col] = vec_load(in[row * size + col] + at, n);
		spread_line(x, side);
		EACH_OF(col, size)
			half[col][row] = x[col];
	}
	EACH_OF(col, size) {
		spread_line(half[col], side);
		EACH_OF(row, size)
			vec_store(out + (row * size + col) * plane + at, half[col][row], LANES);
	}
}

static void spread_patch(float *out, size_t plane, const float *const *in, size_t channels,
			 uint32_t side)
{
	if (side == 2)
		EACH_VEC(i, n, channels, spread_vec(out, plane, in, i, n, 2));
	else
		EACH_VEC(i, n, channels, spread_vec(out, plane, in, i, n, 4));
}

static ALWAYS_INLINE void gather_vec(const struct patch_sums *patch, size_t at, size_t n,
				     size_t side)
{
	const struct weft_cmd_epilogue epilogue = *patch->epilogue;
	vec bias = patch->bias ? vec_load(patch->bias + at, n) : vec_splat(0);
	const float *sums = patch->sums + at;
	vec half[MAX_PATCH][MAX_PATCH], x[MAX_PATCH];
	const size_t size = side + 2, plane = patch->plane;
	const bool has_addend = patch->has_addend;

	EACH_OF(col, size) {
		EACH_OF(row, size)
			x[row] = vec_load(sums + (row * size + col) * plane, LANES);
		gather_line(x, side);
		EACH_OF(row, side)
			half[row][col] = x[row];
	}
	EACH_OF(row, side) {
		vec *y = half[row];

		gather_line(y, side);
		EACH_OF(col, side)
			y[col] += bias;
		if (has_addend) {
			EACH_OF(col, side)
				y[col] += vec_load(patch->addend[row * side + col] + at, n);
		}
		if (epilogue.activation == WEFT_ACTIVATION_CLAMP) {
			EACH_OF(col, side)
				y[col] = vec_clamp(y[col], &epilogue);
		}
		EACH_OF(col, side)
			vec_store(patch->out[row * side + col] + at, y[col], n);
	}
}

static void gather_patch(const struct patch_sums *patch, uint32_t side)
{
	if (side == 2)
		EACH_VEC(i, n, patch->cols, gather_vec(patch, i, n, 2));
	else
		EACH_VEC(i, n, patch->cols, gather_vec(patch, i, n, 4));
	activate_rows(patch->out, (size_t)side * side, 0, patch->cols, patch->epilogue);
}

#endif
