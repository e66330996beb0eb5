/* SPDX-License-Identifier: MIT */
/* The activation functions, for the operators that choose one by an attribute. */
#ifndef WEFT_OPS_ACTIVATION_H
#define WEFT_OPS_ACTIVATION_H

#include "ops/ops.h"

enum {
	WEFT_CURVE_RELU,
	WEFT_CURVE_TANH,
	WEFT_CURVE_SIGMOID,
	WEFT_CURVE_AFFINE,
	WEFT_CURVE_LEAKY_RELU,
	WEFT_CURVE_THRESHOLDED_RELU,
	WEFT_CURVE_SCALED_TANH,
	WEFT_CURVE_HARD_SIGMOID,
	WEFT_CURVE_ELU,
	WEFT_CURVE_SOFTSIGN,
	WEFT_CURVE_SOFTPLUS,
	WEFT_CURVE_HARD_SWISH,
	WEFT_CURVE_SWISH,
	WEFT_CURVE_MISH,
	WEFT_CURVE_CELU,
	WEFT_NR_CURVES
};

struct weft_curve {
	const char *name;
	struct weft_prim *(*apply)(struct weft_prim *x, double alpha, double beta);
	int nr_parameters; /* 1 if it takes alpha, and 2 if beta too */
	float alpha, beta;
};

extern const struct weft_curve weft_curves[WEFT_NR_CURVES];

#endif
