/* SPDX-License-Identifier: MIT */
/* The operations of an expression on a block of any type. */
#ifndef WEFT_CPU_ARITH_H
#define WEFT_CPU_ARITH_H

#include "cpu/kernels/convert.h"
#include "cpu/variant.h"

#define ARITH_SPARE_BLOCKS 3

/*
 * Any operation with arguments, of which the last has @arg_type. All three @args must be readable,
 * so repeat one for those that the operation lacks. @out may be one of them.
 */
void weft_cpu_arith(const struct cpu_variant *variant, const struct weft_expr_step *step,
		    uint32_t arg_type, void *out, const void *const *args, size_t count,
		    struct element_block *spare);

#endif
