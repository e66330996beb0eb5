/* SPDX-License-Identifier: MIT */
/*
 * A test double of the HIP runtime, and what a test can tell it and ask it.
 *
 * It has the calls that the engine makes, and runs the kernels' own source on fibers. Nothing runs
 * until the host waits, and then in any order that the events allow. Its GPU memory starts as
 * garbage, and only the operation that was given an allocation can touch it. Misuse of the API,
 * which a real runtime might let pass, aborts.
 *
 * Variables reach the double in another process:
 *   HIP_DOUBLE_GPUS	the GPUs' architectures, with commas between; "gfx90a" if unset. Warps
 *			have 64 lanes on gfx9 and else 32. There is code for gfx90a and gfx1100.
 *   HIP_DOUBLE_UNITS	their compute units; 4 if unset
 *   HIP_DOUBLE_FAULT	the GPU faults in the kernel that has this symbol
 */
#ifndef WEFT_TEST_HIP_DOUBLE_CONTROL_H
#define WEFT_TEST_HIP_DOUBLE_CONTROL_H

#include <stdbool.h>
#include <stddef.h>

struct hip_double {
	size_t memory_size;
	int version; /* below 6.0, beginning a capture aborts */

	/* Counting down calls of @failing_call (NULL: of any): the one that reaches 0 fails. */
	const char *failing_call;
	long calls_to_failure;
	int failure; /* a hipError_t */
	/* Counting down kernels and copies as they run: the one that reaches 0 faults the GPU. */
	long operations_to_fault;
	int fault; /* once set, nothing more runs, and every call that can fail does */

	long nr_objects; /* allocations, pinned ranges, streams, events, modules and graphs */
	long nr_graphs; /* those that can be launched */
	long nr_launches; /* calls that launched one kernel */
	long nr_graph_launches;
	long nr_registrations;
	long nr_side_copies; /* across the bus, on a stream that has never had a kernel */
	long nr_kernel_streams;
};

extern struct hip_double hip_double;

#endif
