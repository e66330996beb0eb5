// SPDX-License-Identifier: MIT
/* CONV over H and W with aligned channels, as a product that reads its rows through the window. */
#include "gemm.h"

template <class T> using a_windows = a_quads<T, true>;

#define DEFINE(unused, ...) GEMM_KERNEL(conv, a_windows, b_quads, __VA_ARGS__)
HIP_TILINGS(DEFINE, )
