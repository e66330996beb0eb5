/* SPDX-License-Identifier: MIT */
/*
 * One table of kernel cases for every engine, and the means to run and judge them.
 *
 *	for (size_t i = 0; i < kernel_case_count(); i++) {
 *		if (!kernel_case_build(&kc, i, weft_device_engine(device)))
 *			continue;
 *		kernel_case_run(&kc, device, WEFT_BUFFER_ENGINE, &result);
 *		EXPECT_TRUE(kernel_case_check(&kc, &result)) TH_LOG("%s", kc.complaint);
 *		...
 *
 * A case is one command and the memory that it starts from. Its index alone decides its shapes and
 * values, and the engine's description only how its weights are packed. These functions abort when
 * out of memory.
 */
#ifndef WEFT_TEST_KERNEL_CASE_H
#define WEFT_TEST_KERNEL_CASE_H

#include "element.h"
#include "encode.h"

struct weft_device;

struct case_memory {
	uint8_t *data;
	size_t size;
};

/* What one element of the output must be. */
struct expected {
	union element value;
	double tolerance; /* 0 also fixes the sign of a zero, and INFINITY allows anything */
};

struct kernel_case {
	char name[48];
	char complaint[256]; /* from the last check that failed */

	uint16_t kernel;
	uint16_t nr_views;
	struct weft_cmd_view views[WEFT_CMD_MAX_VIEWS];
	union encode_params params;
	size_t params_size;

	/* One per view. Only slot 0 is written, and it has guard bytes where the output is not. */
	struct case_memory slots[WEFT_CMD_MAX_VIEWS];
	bool unspecified; /* operands overlap, so only the guard bytes can be checked */

	/* From the reference. */
	struct expected *expected; /* in row-major order */
	struct weft_fault fault;

	const struct weft_engine_desc *desc;
	uint64_t random;
	uint8_t type; /* of the output, for the families that come in several */
};

struct case_result {
	uint8_t *output; /* slot 0 afterwards; the caller frees it */
	struct weft_fault fault;
	bool fault_has_value; /* the public API gives a bad index only in its message */
};

size_t kernel_case_count(void);

/* Returns false, with nothing to free, if the case is beyond what @desc describes. */
bool kernel_case_build(struct kernel_case *kc, size_t index, const struct weft_engine_desc *desc);
void kernel_case_free(struct kernel_case *kc);

/* Initialises @encoder with the case's program, which has a slot per view. */
void kernel_case_encode(const struct kernel_case *kc, struct encoder *encoder);

/*
 * Runs the case on buffers made with @buffer_flags. Returns 0 if it ran, even to a bad index, and
 * otherwise the library's error.
 */
int kernel_case_run(const struct kernel_case *kc, struct weft_device *device, uint32_t buffer_flags,
		    struct case_result *result);

/* Compares with the reference, within tolerances that allow for any order of summation. */
bool kernel_case_check(struct kernel_case *kc, const struct case_result *result);

#endif
