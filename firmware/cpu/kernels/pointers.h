/* SPDX-License-Identifier: MIT */
/* Fills the tables of pointers through which convolutions read and write blocks of pixels. */
#ifndef WEFT_CPU_POINTERS_H
#define WEFT_CPU_POINTERS_H

#include "cpu/kernels/window.h"

#define NR_ZEROS 4096

/* What padding reads as. */
extern const float weft_cpu_zeros[NR_ZEROS];

/* Pixels of the output that follow one another, from @first on. */
struct pixel_block {
	struct pixel first;
	uint32_t count;
};

/* Some runs of a window. A run is one tap's channels, or those of a row of taps that adjoin. */
struct tap_runs {
	uint32_t first;
	uint32_t count;
	uint32_t run_taps; /* 1, or the window's width */
	uint64_t channel; /* at which a run begins */
	uint32_t start; /* the part of each run that is read: at most NR_ZEROS floats */
	uint32_t length;
	float *copies; /* takes the runs of several taps that are padding in part */
};

/* Points @table[run][pixel] into the input of a command whose parameters begin as CONV's. */
void weft_cpu_point_taps(const float *(*table)[STRIP_MAX_ROWS], const struct cpu_call *call,
			 const struct pixel_block *block, const struct tap_runs *runs);

/* Points @table[pixel] at the first channels of view @index, which has the output's shape. */
void weft_cpu_point_pixels(const float **table, const struct cpu_call *call, uint32_t index,
			   const struct pixel_block *block);

#endif
