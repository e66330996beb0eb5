/* SPDX-License-Identifier: MIT */
/* Every kernel, as X(family, name): the symbol weft_NAME, which FAMILY.hip defines. */
#ifndef WEFT_HIP_LIST_H
#define WEFT_HIP_LIST_H

/* clang-format off */
#define WEFT_HIP_FAMILIES(X) X(copy)

#define WEFT_HIP_KERNELS(X) \
	X(copy, copy)
/* clang-format on */

#endif
