/* SPDX-License-Identifier: MIT */
/* What the compiler knows of each kernel: its name, what it costs, and where it can be cut. */
#ifndef WEFT_COMPILE_COST_H
#define WEFT_COMPILE_COST_H

#include "base/util.h"

struct weft_draft;

struct weft_cost {
	double flops; /* arithmetic operations, on floats or integers */
	double bytes; /* read and written, taking an element that is broadcast once */
	double work; /* its time at worst, in the operations that the engine's job_mflop counts */
};

const char *weft_kernel_name(uint32_t kernel);

/* Whether the kernel updates its output, which earlier commands must therefore have written. */
bool weft_kernel_reads_output(uint32_t kernel);

struct weft_cost weft_draft_cost(const struct weft_draft *draft);

/* Whether ranges of the output along @axis can be made by separate commands, in any order. */
bool weft_draft_can_cut(const struct weft_draft *draft, int axis);

/* Narrows @draft to such a range. */
void weft_draft_cut(struct weft_draft *draft, int axis, uint32_t start, uint32_t length);

#endif
