/* SPDX-License-Identifier: MIT */
/* What the families of kernel cases and the reference share. */
#ifndef WEFT_TEST_CASE_BUILD_H
#define WEFT_TEST_CASE_BUILD_H

#include "kernel_case.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Cases that one function builds from their number, 0 to @count - 1. */
struct case_family {
	const char *name;
	uint16_t kernel;
	uint32_t count;
	void (*build)(struct kernel_case *kc, uint32_t number);
	uint8_t type; /* for the case; 0 is F32 */
};

/* Each list ends with an empty entry. */
extern const struct case_family typed_families[], product_families[], row_families[],
	mixed_families[], ordered_families[];

struct shape {
	uint8_t rank;
	uint32_t dims[WEFT_CMD_MAX_RANK];
};

#define SHAPE(...) \
	((struct shape){ sizeof((uint32_t[]){ __VA_ARGS__ }) / sizeof(uint32_t), { __VA_ARGS__ } })

/* How a view lies in memory. 0 is dense. An axis of length 1 may get any stride at all. */
enum layout {
	LAYOUT_GAPS = 1 << 0,
	LAYOUT_PERMUTED = 1 << 1,
	LAYOUT_REVERSED = 1 << 2,
	LAYOUT_BROADCAST = 1 << 3,
	LAYOUT_TRANSPOSED = 1 << 4, /* the last two axes change places */
	LAYOUT_UNIT = 1 << 5, /* whatever else is set, the last axis has stride 1 */
};

enum fill {
	FILL_PLAIN, /* floats in [-1, 1), and integers of any size */
	FILL_SPOILT, /* the same, with a NaN or an infinity or two */
	FILL_EDGES, /* limits, ties and special values, among others of every size */
};

uint64_t case_random(struct kernel_case *kc);
uint32_t case_between(struct kernel_case *kc, uint32_t low, uint32_t high);
bool case_one_in(struct kernel_case *kc, uint32_t odds);
/* A length up to @limit, more often small than large, and now and then 0. */
uint32_t case_length(struct kernel_case *kc, uint32_t limit);
/* Of about @limit elements at most. */
struct shape case_shape(struct kernel_case *kc, uint32_t rank, uint32_t limit);
struct shape shape_append(struct shape shape, uint32_t length);
/* Dense half the time. An output's layout never broadcasts. */
enum layout case_layout(struct kernel_case *kc);
/* The bits of an element. */
uint64_t case_value(struct kernel_case *kc, uint32_t type, enum fill fill);

/* These append an operand. The first is the output, which is left full of guard bytes. */
void case_add(struct kernel_case *kc, uint32_t type, struct shape shape, enum layout layout,
	      enum fill fill);
void case_add_packed(struct kernel_case *kc, uint32_t type, uint32_t groups, uint32_t depth,
		     uint32_t cols);
/* The bias and the addend of a product. */
void case_add_epilogue(struct kernel_case *kc, struct weft_cmd_epilogue *epilogue,
		       struct shape out);
void case_add_absent(struct kernel_case *kc);
void case_add_output_again(struct kernel_case *kc, enum fill fill);

/* By row-major position in view @index. */
uint64_t case_bits(const struct kernel_case *kc, uint32_t index, uint64_t position);
void case_set_bits(struct kernel_case *kc, uint32_t index, uint64_t position, uint64_t bits);
union element case_element(const struct kernel_case *kc, uint32_t index, uint64_t position);

/* Zeroed, and aligned as a region must be. */
void *case_alloc(size_t size);

/* The reference: these fill in the case's @expected, and its @fault. */
void reference_typed(struct kernel_case *kc);
void reference_float(struct kernel_case *kc);
void reference_ordered(struct kernel_case *kc);

/* One step of an expression on two elements of @type. */
struct expected reference_step(uint32_t op, uint32_t type, union element x, union element y);
/* What SORT gives for each row of view 1, one row after another. */
void reference_sort(const struct kernel_case *kc, uint32_t span, uint32_t keep,
		    uint64_t *positions);

/* The matrices of struct weft_cmd_winograd, with a row for each point. */
struct winograd_matrices {
	double input[6][6], filter[6][3], output[6][4];
};

struct winograd_matrices winograd_matrices(uint32_t side);

/* Where PACK puts an element, by row-major position in its output @view. */
uint64_t packed_position(const struct kernel_case *kc, const struct weft_cmd_view *view,
			 uint64_t group, uint32_t k, uint32_t col);

#endif
