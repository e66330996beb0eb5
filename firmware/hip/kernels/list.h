/* SPDX-License-Identifier: MIT */
/* Every kernel, as X(family, name): the symbol weft_NAME, which FAMILY.hip defines. */
#ifndef WEFT_HIP_LIST_H
#define WEFT_HIP_LIST_H

/* clang-format off */
#define WEFT_HIP_FAMILIES(X) \
	X(attention) X(conv) X(copy) X(expr) X(floats) X(matmul) X(mixed) X(ordered) X(product) \
	X(reduce) X(rows) X(scalar) X(window)

/* T(extra, name, the arguments of struct tiling in gemm_out.h, blocks that fit in a unit) */
#define HIP_TILINGS(T, extra) \
	T(extra, 256x128, 256, 128, 8, 16, 8, 1, 1) \
	T(extra, 128x128, 128, 128, 8, 8, 8, 1, 2) \
	T(extra, 128x64, 128, 64, 16, 8, 8, 1, 3) \
	T(extra, 64x64, 64, 64, 32, 8, 4, 2, 2) \
	T(extra, 32x32, 32, 32, 64, 4, 4, 4, 2)

#define HIP_GENERAL_TILINGS(T, extra) \
	T(extra, 128x64, 128, 64, 16, 8, 4, 1, 2) \
	T(extra, 32x32, 32, 32, 32, 4, 4, 4, 2)

#define HIP_MIXED_TILINGS(T, extra) \
	T(extra, 128x64, 128, 64, 16, 8, 4, 1, 2)

/* The tile of matmul_few and mixed_few is one panel wide. */
#define HIP_FEW_ROWS 4
#define HIP_FEW_DEPTH 256

#define HIP_LIST_ALIGNED(X, name, ...) X(matmul, matmul_##name) X(conv, conv_##name)
#define HIP_LIST_GENERAL(X, name, ...) X(product, product_##name)
#define HIP_LIST_MIXED(X, name, ...) X(mixed, mixed_##name)

#define WEFT_HIP_KERNELS(X) \
	X(attention, attention_32) X(attention, attention_64) X(attention, attention_128) \
	X(attention, attention_single) \
	X(copy, copy) X(copy, transpose) X(copy, gather) X(copy, pack) \
	X(expr, expr) X(floats, floats_lean) X(floats, floats_full) \
	HIP_TILINGS(HIP_LIST_ALIGNED, X) X(matmul, matmul_few) \
	HIP_GENERAL_TILINGS(HIP_LIST_GENERAL, X) \
	HIP_MIXED_TILINGS(HIP_LIST_MIXED, X) X(mixed, mixed_few) \
	X(ordered, scatter) X(ordered, scan) X(ordered, scan_shared) X(ordered, sort) \
	X(ordered, merge) X(ordered, suppress) \
	X(scalar, scalar_product) X(scalar, scalar_pool) X(scalar, scalar_softmax) \
	X(scalar, scalar_norm) \
	X(reduce, reduce) X(reduce, reduce_floats) \
	X(rows, softmax_1) X(rows, softmax_4) X(rows, softmax_8) X(rows, softmax_long) \
	X(rows, norm_1) X(rows, norm_4) X(rows, norm_8) X(rows, norm_long) \
	X(window, depthwise) X(window, pool) X(window, window_shared)
/* clang-format on */

#endif
