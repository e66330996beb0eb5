// SPDX-License-Identifier: MIT
/* Winograd's matrices, worked out from their points as weft_cmd.h says. */
#include <math.h>

#include "case_build.h"

/* The product of (x - p) over the points but the one at @skip. */
static void expand(double *coefficients, const double *points, uint32_t count, uint32_t skip)
{
	coefficients[0] = 1;
	for (uint32_t i = 0; i < count; i++)
		for (uint32_t power = count + 1; i != skip && power--;)
			coefficients[power] = (power ? coefficients[power - 1] : 0) -
					      points[i] * coefficients[power];
}

struct winograd_matrices winograd_matrices(uint32_t side)
{
	const double near = side == 2 ? 1 : WEFT_WINOGRAD_NEAR;
	const double points[] = { 0, near, -near, WEFT_WINOGRAD_FAR, -WEFT_WINOGRAD_FAR };
	const uint32_t count = side == 2 ? 3 : 5;
	struct winograd_matrices m = { 0 };

	for (uint32_t i = 0; i < count; i++) {
		double value = 0;

		expand(m.input[i], points, count, i);
		for (uint32_t power = 0; power < count; power++)
			value += m.input[i][power] * pow(points[i], power);
		for (uint32_t power = 0; power < 3; power++)
			m.filter[i][power] = pow(points[i], power) / value;
		for (uint32_t power = 0; power < count - 1; power++)
			m.output[i][power] = pow(points[i], power);
	}
	expand(m.input[count], points, count, count);
	m.filter[count][2] = m.output[count][count - 2] = 1;
	return m;
}
