// SPDX-License-Identifier: MIT
/* MATMUL and CONV with any strides, alignment and window. */
#include "gemm.h"

#define DEFINE(unused, ...) GEMM_KERNEL(product, a_elements, b_elements, __VA_ARGS__)
HIP_GENERAL_TILINGS(DEFINE, )
